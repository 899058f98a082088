//! `leaked-address` and `ownerless-in-use`.

use serde_json::json;

use super::Audit;
use crate::advice::Command;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::Item;
use crate::model::{ClaimRecords, Clock, RecordUse};
use crate::object::marks::KEEP;
use crate::object::{Key, Object};
use crate::providers;

pub(super) fn finding<'a>(
    audit: &Audit<'a>,
    entry: &ClaimRecords<'a>,
    record_use: &RecordUse,
) -> Option<Finding> {
    match record_use {
        RecordUse::Unused(why) if audit.clock.is_old(entry.created()) => Some(leaked(audit, entry, why)),
        RecordUse::Used { by, how } if is_ownerless(audit, entry) => Some(ownerless(audit, entry, by, how)),
        _ => None,
    }
}

/// A manifest cannot name an owner, and a claim that was not read may have one.
fn is_ownerless(audit: &Audit, entry: &ClaimRecords) -> bool {
    let is_known = entry.claim.is_some() || audit.inventory.is_missing(entry.key);
    is_known && entry.claim_or_record.created.is_some() && entry.owners().is_empty()
}

impl Audit<'_> {
    /// Offers a command that changes the cluster: as a fix, or with files alone as a hint.
    pub(super) fn offer(&self, finding: Finding, command: Command) -> Finding {
        if self.inventory.coverage.is_live {
            finding.fixes([command])
        } else {
            finding.suggest("On the cluster, run", command)
        }
    }

    /// `release`, with the age limit that made the finding.
    pub(super) fn release(&self, entry: &ClaimRecords) -> Command {
        let min_age = self.clock.min_age;
        let lowered = (min_age < Clock::DEFAULT_MIN_AGE).then(|| format!("{}s", min_age.as_secs()));
        entry.release_command(self.ledger).options("--min-age", lowered)
    }

    /// Files of one namespace leave out whoever uses the address from another.
    fn sees_one_namespace(&self) -> bool {
        let mut clusters = self.inventory.clusters.iter().map(|cluster| cluster.object.namespace());
        !self.inventory.coverage.is_live
            && clusters.next().is_none_or(|first| clusters.all(|other| other == first))
    }
}

fn leaked(audit: &Audit, entry: &ClaimRecords, why: &str) -> Finding {
    let finding = if audit.sees_one_namespace() {
        let message =
            format!("{} looks unused, which files of one namespace cannot prove: {why}", entry.label());
        Finding::of_entry(Code::LeakedAddress, entry, message).severity(Severity::Info)
    } else {
        let message = format!("nothing uses {}: {why}", entry.label());
        Finding::of_entry(Code::LeakedAddress, entry, message).warning()
    };
    if entry.claim.is_none() && providers::ipam(&entry.pool.kind).is_none() {
        return finding.hint(format!("Free it in the system behind {}, then delete the record.", entry.pool));
    }
    let finding = audit.offer(finding, audit.release(entry));
    if !entry.may_be_deliberate() {
        return finding;
    }
    let keep = Command::kubectl("annotate", &entry.claim_or_record.key).flag(format!("{KEEP}=true"));
    finding.suggest("If it is meant for something outside the cluster, keep it", keep)
}

fn ownerless<'a>(audit: &Audit<'a>, entry: &ClaimRecords<'a>, by: &Key, how: &str) -> Finding {
    let inventory = audit.inventory;
    let lack = if entry.claim.is_some() { "owner" } else { "claim" };
    let message =
        format!("{} has no {lack}, but is {how}; it is no leak, yet it will outlive its user", entry.label());
    let finding = Finding::of_entry(Code::OwnerlessInUse, entry, message).warning();
    let view = audit.fleet.view(by);
    let finding = match view {
        Some(view) => {
            finding.machine(view, audit.fleet.user_of(entry.claim_or_record).and_then(|(_, nic)| nic))
        }
        None => finding,
    };
    let is_traced = view.is_none() || audit.fleet.user_of(entry.claim_or_record).is_some();
    // A server that is yet to get its addresses has only the claim's name in common with it.
    let is_guess = view.is_some_and(|view| view.server.is_some() && !view.is_configured());
    let can_be_owned =
        is_traced && !is_guess && entry.claim.is_some() && entry.claim_or_record.owners.is_empty();
    let owner = match view {
        Some(view) => Some(view.claim_owner(&entry.key.name)),
        None => inventory.clusters.get(by).map(Item::object).or(inventory.links.get(by).map(Item::object)),
    };
    let owner = owner.filter(|owner| can_be_owned && owner.namespace() == entry.key.namespace);
    match owner.and_then(Object::as_owner) {
        Some(owner) => {
            let patch = json!({"metadata": {"ownerReferences": [owner.to_json()]}});
            finding.fixes([Command::merge_patch(&entry.claim_or_record.key, patch)])
        }
        None => finding.hint("Leave it in place, and release it once its user is gone."),
    }
}
