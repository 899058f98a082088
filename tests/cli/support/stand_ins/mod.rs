//! Stand-ins for controllers. They imitate what the real ones are known to do, so that a test has
//! something to answer it, and prove nothing about the real ones.

mod capmox;
mod capv;
mod in_cluster;
mod metal3;
mod ranges;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub(super) use in_cluster::status as in_cluster_status;

use super::api::must;
use super::*;

type Step<T = ()> = Result<T, ApiError>;

/// A thread that reconciles one site until it is dropped.
#[must_use = "a stand-in stops when it is dropped"]
pub struct StandIn {
    stopped: Arc<AtomicBool>,
    passes: Arc<AtomicUsize>,
    thread: Option<JoinHandle<()>>,
}

impl StandIn {
    /// Repeats `pass`, which looks at the whole site.
    pub fn start(site: &Site, pass: impl Fn(&Site) + Send + 'static) -> Self {
        let stopped = Arc::<AtomicBool>::default();
        let passes = Arc::<AtomicUsize>::default();
        let site = site.clone();
        let stop = stopped.clone();
        let count = passes.clone();
        let thread = thread::spawn(move || {
            while !stop.load(Ordering::SeqCst) {
                let start = Instant::now();
                pass(&site);
                count.fetch_add(1, Ordering::SeqCst);
                // Resting in proportion leaves processor time for the program under test.
                thread::park_timeout(
                    start.elapsed().clamp(Duration::from_millis(50), Duration::from_millis(500)),
                );
            }
        });
        Self { stopped, passes, thread: Some(thread) }
    }

    /// Waits until it has acted on everything written so far, so that inaction can be asserted.
    #[track_caller]
    pub fn settle(&self) {
        // The pass under way may have read too early.
        let target = self.passes.load(Ordering::SeqCst) + 2;
        eventually("a stand-in has made a full pass", || self.passes.load(Ordering::SeqCst) >= target);
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let failed = self.thread.take().is_some_and(|worker| {
            worker.thread().unpark();
            worker.join().is_err()
        });
        assert!(!failed || thread::panicking(), "a stand-in failed");
    }
}

/// Leaves a lost race to the next pass. Any other error fails the test.
#[track_caller]
fn tolerate_races(step: Step) {
    if !matches!(step, Err(ApiError { code: 404 | 409, .. })) {
        must(step);
    }
}

fn list_if_served(api: &Api, kind: &str) -> Vec<Value> {
    if api.serves(kind) { api.list(kind) } else { Vec::new() }
}

fn named<'a>(objects: &'a [Value], wanted: &str) -> Option<&'a Value> {
    objects.iter().find(|object| name(object) == wanted)
}

fn cluster_of(object: &Value) -> Option<&str> {
    object["spec"]["clusterName"].as_str().or(object["metadata"]["labels"][CLUSTER_LABEL].as_str())
}

fn guarded(object: &Value, mut patch: Value) -> Value {
    patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
    patch
}

/// Patches the object as it was read, unless that would change nothing.
fn update(site: &Site, object: &Value, patch: Value) -> Step<Value> {
    if merged(object.clone(), patch.clone()) == *object {
        return Ok(object.clone());
    }
    site.try_patch(&qualified_kind(object), name(object), guarded(object, patch))
}

fn update_status(site: &Site, object: &Value, status: Value) -> Step {
    if merged(object["status"].clone(), status.clone()) != object["status"] {
        site.try_patch_status(
            &qualified_kind(object),
            name(object),
            guarded(object, json!({"status": status})),
        )?;
    }
    Ok(())
}

/// Ensures a finalizer, some owners and a cluster label.
fn adopt(
    site: &Site,
    object: &Value,
    finalizer: &str,
    owners: &[&Value],
    cluster: Option<&str>,
) -> Step<Value> {
    let mut all = finalizers(object);
    if !all.contains(&finalizer) && !is_deleting(object) {
        all.push(finalizer);
    }
    let mut metadata = json!({"finalizers": all});
    if !owners.is_empty() {
        let new = owners.iter().filter(|owner| !is_owned_by(object, owner)).map(|owner| owner_ref(owner));
        metadata["ownerReferences"] =
            items(&object["metadata"]["ownerReferences"]).iter().cloned().chain(new).collect();
    }
    if let Some(cluster) = cluster {
        metadata["labels"] = json!({CLUSTER_LABEL: cluster});
    }
    update(site, object, json!({"metadata": metadata}))
}

fn remove_finalizer(site: &Site, object: &Value, finalizer: &str) -> Step {
    let (ours, others): (Vec<_>, Vec<_>) = finalizers(object).into_iter().partition(|it| *it == finalizer);
    if !ours.is_empty() {
        update(site, object, json!({"metadata": {"finalizers": others}}))?;
    }
    Ok(())
}

fn delete_address(site: &Site, address: &Value, finalizer: &str) -> Step {
    remove_finalizer(site, address, finalizer)?;
    site.try_delete(address)
}

impl Site {
    /// The stand-in for the site's Metal3 pools if it has any, or else for its in-cluster pools.
    pub fn pool_stand_in(&self) -> StandIn {
        if list_if_served(self, "IPPool").is_empty() {
            self.in_cluster_stand_in()
        } else {
            self.metal3_stand_in()
        }
    }
}
