//! Deletes a claim and its IPAddresses, in an order that leaves no address unaccounted for.

use std::cell::Cell;
use std::time::Duration;

use serde_json::Value;

use super::writer::{Poll, Writer, infallible, rejection, uid};
use crate::advice::{Failure, FailureKind, Result, words};
use crate::inventory::CLUSTER_LABEL;
use crate::object::marks::{self, State};
use crate::object::{Key, Part, json};
use crate::plan::Release;
use crate::store::Commit;
use crate::store::timeouts::Timeouts;

pub async fn release(writer: &Writer<'_>, release: &Release) -> Result<()> {
    let claim = release.uid.as_deref().map(|uid| (&release.claim, Some(uid)));
    let objects: Vec<_> = claim
        .into_iter()
        .chain(release.ip_addresses.iter().map(|(key, uid)| (key, uid.as_deref())))
        .collect();
    withdraw(writer, release, &objects).await?;
    // The claim is deleted first: while it exists, the IPAM controller would replace a missing IPAddress.
    for (key, uid) in objects {
        if release.is_parked {
            // Before v1.0.2, the in-cluster controller does not let go of a claim whose Cluster is missing.
            let unpark = |claim: &mut Value| json::remove(claim, &["metadata", "labels", CLUSTER_LABEL]);
            change_if_present(writer, key, uid, unpark).await?;
        }
        writer.api.delete(key, uid, Commit::Real).await.map_err(|error| rejection("delete", key, error))?;
        if !release.stale_finalizers.is_empty() {
            let strip = |document: &mut Value| {
                release.stale_finalizers.iter().for_each(|name| json::remove_finalizer(document, name))
            };
            change_if_present(writer, key, uid, strip).await?;
        }
        let Timeouts { glance, step, follow, .. } = writer.timeouts;
        let timeout = match release.must_finish {
            true => step.saturating_add(release.rest).min(follow),
            false if release.rest.is_zero() => glance,
            false => Duration::ZERO,
        };
        if let Some(finalizers) = await_deletion(writer, key, uid, timeout).await? {
            let hint = match release.rest.is_zero() {
                true => {
                    "Make sure that the controller that added the finalizer is running. If that controller \
                     is gone for good, run `check` to see the fix."
                }
                false => "Run the command again after the pool's reuse grace period has ended.",
            };
            if release.must_finish {
                let message =
                    format!("{key} is being deleted, but its finalizers ({finalizers}) block the deletion");
                return Err(Failure::refused(message).hint(hint));
            }
            if release.rest.is_zero() {
                writer.observer.warn(&format!(
                    "The plugin has deleted {key}, which is no longer needed, but the object stays until its \
                     finalizers ({finalizers}) are removed. If the object still exists in a few minutes, check \
                     that the controller that added them is running."
                ));
            }
            break;
        }
    }
    Ok(())
}

/// Marks the objects as withdrawn, so that publishing and freeing an address cannot both succeed. A publisher
/// reads its IPAddress before every attempt at a guarded patch. So once the IPAddress is marked and the
/// target has a new resourceVersion, each attempt has either succeeded, which shows here, or will conflict
/// and then see the mark.
async fn withdraw(writer: &Writer<'_>, release: &Release, objects: &[(&Key, Option<&str>)]) -> Result<()> {
    let mut marked = Vec::new();
    let Some(objection) = mark_and_look(writer, release, objects, &mut marked).await? else { return Ok(()) };
    for (key, uid, state) in marked {
        let restore =
            |document: &mut Value| json::annotate(document, marks::STATE, state.map(|it| it.to_string()));
        change_if_present(writer, key, uid, restore).await?;
    }
    let hint =
        "Leaving the address allocated is safe. To see what uses it now, run `addresses` for that address.";
    Err(Failure::refused(objection).of_kind(FailureKind::Overtaken).hint(hint))
}

/// Returns the reason to stop, if there is one. Adds each marked object to `marked`, with its earlier state.
async fn mark_and_look<'a>(
    writer: &Writer<'_>,
    release: &Release,
    objects: &[(&'a Key, Option<&'a str>)],
    marked: &mut Vec<(&'a Key, Option<&'a str>, Option<State>)>,
) -> Result<Option<String>> {
    for &(key, uid) in objects {
        let has_finished = |state| release.unfinished.contains(key) && state == Some(State::Committed);
        let is_due = |state: Option<State>| {
            state != Some(State::Withdrawn)
                && !has_finished(state)
                && (state.is_some() || !release.publishers.is_empty())
        };
        let earlier = Cell::new(None);
        change_if_present(writer, key, uid, |document| {
            earlier.set(Some(state_of(document)));
            if is_due(state_of(document)) {
                set_state(document, State::Withdrawn);
            }
        })
        .await?;
        if earlier.get().is_some_and(has_finished) {
            return Ok(Some(format!(
                "another run of the plugin has just finished allocating {key}, so it was not deleted"
            )));
        }
        marked.extend(earlier.get().filter(|state| is_due(*state)).map(|state| (key, uid, state)));
    }
    for publisher in &release.publishers {
        let objection = writer.touch(&publisher.key, Commit::Real, |seen| publisher.objection(seen)).await?;
        if objection.is_some() {
            return Ok(objection);
        }
    }
    Ok(None)
}

async fn read(writer: &Writer<'_>, key: &Key, expected: Option<&str>) -> Result<Option<Value>> {
    Ok(writer.api.get(key).await?.filter(|document| expected.is_none() || uid(document) == expected))
}

async fn change_if_present(
    writer: &Writer<'_>,
    key: &Key,
    uid: Option<&str>,
    change: impl Fn(&mut Value),
) -> Result<()> {
    let Some(document) = read(writer, key, uid).await? else { return Ok(()) };
    writer.try_modify(key, Part::Main, &document, Commit::Real, infallible(change)).await.map(drop)
}

/// Waits until the object is gone. Returns the finalizers that still block the deletion after the timeout.
async fn await_deletion(
    writer: &Writer<'_>,
    key: &Key,
    uid: Option<&str>,
    timeout: Duration,
) -> Result<Option<String>> {
    let mut poll = Poll::new(writer);
    while let Some(document) = read(writer, key, uid).await? {
        if !poll.again_within(timeout).await? {
            let finalizers = json::items(&document, "/metadata/finalizers").iter().filter_map(Value::as_str);
            return Ok(Some(words::join(finalizers, " and ")));
        }
    }
    Ok(None)
}

pub fn state_of(document: &Value) -> Option<State> {
    json::annotation(document, marks::STATE)?.parse().ok()
}

pub fn set_state(document: &mut Value, state: State) {
    json::annotate(document, marks::STATE, Some(state.to_string()));
}
