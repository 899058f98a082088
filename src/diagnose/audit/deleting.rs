//! `stuck-deleting`: a claim or record that a finalizer holds.

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::model::{ClaimRecords, RecordUse, finalizers_of};

pub(super) fn finding(audit: &Audit, entry: &ClaimRecords, record_use: &RecordUse) -> Option<Finding> {
    let object = entry.deleting()?;
    let clock = audit.clock;
    if clock.is_in_grace(entry) || !clock.is_old(clock.deletion_due(entry)) {
        return None;
    }
    let mut holds = finalizers_of(audit.inventory, entry);
    holds.retain(|hold| hold.object.key == object.key);
    let age = words::span(clock.seconds_since(object.deleting_since?));
    let finding = |why: String| {
        let message = format!("{} was deleted {age} ago, but {why}", object.key);
        Finding { object: object.key.clone(), ..Finding::of_entry(Code::StuckDeleting, entry, message) }
            .warning()
    };
    let names = words::join(holds.iter().map(|hold| hold.finalizer), " and ");
    let reasons =
        holds.iter().map(|hold| format!("the finalizer {} stays because {}", hold.finalizer, hold.why));
    let reasons = words::join(reasons, "; ");
    Some(match record_use {
        _ if holds.is_empty() => return None,
        RecordUse::Used { how, .. } => finding(format!("the finalizer {names} stays while it is {how}"))
            .hint("Leave the finalizer, and replace the machine: the pool may give its address to another."),
        RecordUse::Unproven(doubt) | RecordUse::Moved(doubt) => {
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
