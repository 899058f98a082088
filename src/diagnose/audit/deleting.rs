//! `stuck-deleting`: which finalizers hold a claim or record, and whether anyone will remove them.

use super::{Audit, Clock, Entry, Standing};
use crate::advice::words;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{Inventory, Pool};
use crate::object::Object;
use crate::providers::finalizers::{self, Keeper};
use crate::providers::{self, Controller};

/// One finalizer of a claim or record that nothing uses.
pub struct Hold<'a> {
    pub object: &'a Object,
    pub finalizer: &'a str,
    /// Completes "the finalizer stays because …".
    pub why: String,
    /// Nobody will remove it, and nothing is lost by doing so.
    pub is_stale: bool,
    /// The pool's controller would remove it, if it ran.
    pub awaits_controller: bool,
}

pub fn holds_of<'a>(inventory: &Inventory, entry: &Entry<'a>) -> Vec<Hold<'a>> {
    let all = entry.objects().flat_map(|object| object.finalizers.iter().map(move |name| (object, name)));
    all.map(|(object, finalizer)| hold(inventory, entry, object, finalizer)).collect()
}

fn hold<'a>(inventory: &Inventory, entry: &Entry, object: &'a Object, finalizer: &'a str) -> Hold<'a> {
    let lasting = |why| Hold { object, finalizer, why, is_stale: false, awaits_controller: false };
    let stale = |why| Hold { is_stale: true, ..lasting(why) };
    let (key, pool) = (entry.pool, inventory.pool(entry.pool));
    match (finalizers::keeper(finalizer), providers::ipam(&key.kind)) {
        (None, _) => lasting("its controller, which this plugin does not know, has not removed it".into()),
        (Some(Keeper::Consumer(kind)), _) => stale(format!("no {kind} refers to the claim any more")),
        (_, None) => lasting(format!("the provider of {key} has not freed the address in its own system")),
        (Some(Keeper::Ipam(name)), Some(ipam)) if name != ipam.clusterctl_name() => {
            stale(format!("the {name} provider put it on a claim of {key}, which it does not serve"))
        }
        // A record is deleted after its claim, by when its controller has done all that it will.
        _ if object.key != *entry.key => stale("its controller frees a record only through its claim".into()),
        _ if pool.is_none() && inventory.is_missing(key) => stale(format!("{key} is gone")),
        _ if pool
            .is_some_and(|pool| Controller::of(inventory, pool, &entry.key.kind) != Controller::Expected) =>
        {
            stale(format!("no controller serves {key}"))
        }
        _ => match pool.and_then(|pool| pause(inventory, entry, pool)) {
            Some(paused) => lasting(format!("{paused} is paused")),
            None => {
                Hold { awaits_controller: true, ..lasting(format!("the controller of {key} has not acted")) }
            }
        },
    }
}

fn pause(inventory: &Inventory, entry: &Entry, pool: &Pool) -> Option<String> {
    let cluster = pool.cluster.as_deref().or(entry.cluster());
    let cluster = cluster.and_then(|name| inventory.cluster(&entry.key.namespace, name));
    let cluster = cluster.filter(|cluster| cluster.is_paused).map(|cluster| &cluster.object.key);
    cluster.or(pool.is_paused.then(|| pool.key())).map(ToString::to_string)
}

impl Clock {
    /// When the entry's deletion was due to finish, which a pool can put off before it reuses an address.
    pub fn deletion_due(&self, entry: &Entry) -> Option<jiff::Timestamp> {
        let grace = self.reuse_grace.get(entry.pool).copied().unwrap_or_default().max(0);
        let since = entry.deleting()?.deleting_since?;
        Some(since.checked_add(jiff::SignedDuration::from_secs(grace)).unwrap_or(jiff::Timestamp::MAX))
    }

    pub fn is_in_grace(&self, entry: &Entry) -> bool {
        self.reuse_grace.contains_key(entry.pool)
            && self.deletion_due(entry).is_some_and(|due| due > self.now)
    }
}

pub(super) fn finding(audit: &Audit, entry: &Entry, standing: &Standing) -> Option<Finding> {
    let (object, clock) = (entry.deleting()?, audit.clock);
    if clock.is_in_grace(entry) || !clock.is_old(clock.deletion_due(entry)) {
        return None;
    }
    let mut holds = holds_of(audit.inventory, entry);
    holds.retain(|hold| hold.object.key == object.key);
    let age = words::span(clock.seconds_since(object.deleting_since?));
    let finding = |why: String| {
        let message = format!("{} was deleted {age} ago, but {why}", object.key);
        Finding { object: object.key.clone(), ..entry.finding(Code::StuckDeleting, message) }
            .severity(Severity::Warning)
    };
    let names = words::join(holds.iter().map(|hold| hold.finalizer), " and ");
    let reasons =
        holds.iter().map(|hold| format!("the finalizer {} stays because {}", hold.finalizer, hold.why));
    let reasons = words::join(reasons, "; ");
    Some(match standing {
        _ if holds.is_empty() => return None,
        Standing::Used { how, .. } => finding(format!("the finalizer {names} stays while it is {how}"))
            .hint("Leave the finalizer, and replace the machine: the pool may give its address to another."),
        Standing::Unproven(doubt) | Standing::Moved(doubt) => {
            finding(format!("the finalizer {names} stays; it may be in use, as {doubt}"))
        }
        _ if holds.iter().any(|hold| !hold.is_stale && !hold.awaits_controller) => {
            finding(reasons).hint("End the pause, or see to the controller that owns the finalizer.")
        }
        _ if holds.iter().any(|hold| hold.is_stale) => audit.offer(finding(reasons), audit.release(entry)),
        _ => finding(reasons).suggest(
            "Start the provider's manager. If it is gone for good, run",
            audit.release(entry).flag("--without-controller"),
        ),
    })
}
