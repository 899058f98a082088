//! `stuck-deleting`: a claim or IPAddress whose deletion a finalizer blocks.

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::model::{ClaimEntry, ClaimUse, finalizers_of};

pub(super) fn finding(audit: &Audit, entry: &ClaimEntry, claim_use: &ClaimUse) -> Option<Finding> {
    let object = entry.deleting()?;
    let clock = audit.clock;
    if clock.is_in_grace(entry) || !clock.is_old(clock.deletion_due(entry)) {
        return None;
    }
    let mut finalizers = finalizers_of(audit.inventory, entry);
    finalizers.retain(|item| item.object.key == object.key);
    let age = words::span(clock.seconds_since(object.deleting_since?));
    let finding = |why: String| {
        let message = format!("{} has been stuck in deletion for {age}: {why}", object.key);
        Finding { object: object.key.clone(), ..Finding::of_entry(Code::StuckDeleting, entry, message) }
            .warning()
    };
    let names = words::join(finalizers.iter().map(|item| item.finalizer), " and ");
    let remaining = if finalizers.len() == 1 {
        format!("the finalizer {names} remains")
    } else {
        format!("the finalizers {names} remain")
    };
    let reasons = finalizers
        .iter()
        .map(|item| format!("the finalizer {} remains because {}", item.finalizer, item.why));
    let reasons = words::join(reasons, "; ");
    Some(match claim_use {
        _ if finalizers.is_empty() => return None,
        ClaimUse::Used { how, .. } => {
            finding(format!("{remaining}, and the address is still {how}")).hint(
                "Do not remove any finalizer. Unless the Machine is already being deleted, replace it, \
                 because the pool may assign its address to another Machine.",
            )
        }
        ClaimUse::Unproven(doubt) | ClaimUse::Moved(doubt) => {
            finding(format!("{remaining}, and the address may be in use because {doubt}"))
                .hint("Do not remove any finalizer until you know that nothing uses the address.")
        }
        _ if finalizers.iter().any(|item| !item.is_stale && !item.awaits_controller) => finding(reasons).hint(
            "If the Cluster or pool is paused, unpause it. Otherwise check the logs of the controller that \
             owns the finalizer.",
        ),
        _ if finalizers.iter().any(|item| item.is_stale) => audit.offer(finding(reasons), audit.release(entry)).hint("`release` verifies that nothing uses the address, and then removes the finalizers that no \
             controller will remove."),
        _ => finding(reasons).suggest(
            "Start the IPAM controller. If it has been uninstalled, free the address without it by \
             running",
            audit.release(entry).flag("--without-controller"),
        ),
    })
}
