//! `leaked-address` and `ownerless-in-use`.

use serde_json::json;

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::CLUSTER_LABEL;
use crate::model::adoption::{Adoption, is_unadopted};
use crate::model::moves::{attach_command, rightful_owner};
use crate::model::{ClaimEntry, ClaimUse, Clock, claim_command};
use crate::object::marks::KEEP;
use crate::object::{Key, Object};
use crate::providers::{self, capi};

pub(super) fn finding<'a>(
    audit: &Audit<'a>,
    entry: &ClaimEntry<'a>,
    claim_use: &ClaimUse,
) -> Option<Finding> {
    match claim_use {
        ClaimUse::Unused(why) if audit.clock.is_old(entry.created()) => Some(leaked(audit, entry, why)),
        ClaimUse::Used { by, how } if is_ownerless(audit, entry) => Some(ownerless(audit, entry, by, how)),
        _ => None,
    }
}

/// An endpoint's address whose Cluster does not exist. `release --leaked` keeps it, because the Cluster's
/// manifests may still be applied.
pub(super) fn abandoned_endpoint(audit: &Audit, entry: &ClaimEntry) -> Option<Finding> {
    if !audit.clock.is_old(entry.created()) {
        return None;
    }
    let cluster = entry.missing_endpoint_cluster(audit.inventory)?;
    let age = words::span(audit.clock.seconds_since(entry.created()?));
    let label = entry.label();
    let message = format!(
        "{label} has probably leaked: it was reserved {age} ago as the endpoint of {cluster}, which does \
         not exist"
    );
    let finding = Finding::of_entry(Code::LeakedAddress, entry, message).warning();
    let finding = finding.suggest(
        "If that Cluster will not be created, free the address by running",
        entry.release_command(audit.known_addresses),
    );
    Some(
        finding.suggest(
            "If the Cluster will be created later, keep the address by running",
            keep_command(entry),
        ),
    )
}

fn keep_command(entry: &ClaimEntry) -> Command {
    Command::kubectl("annotate", &entry.claim_or_ip_address.key).flag(format!("{KEEP}=true"))
}

/// Whether the entry is known to have no owner. A manifest cannot name an owner, and a claim that was not
/// read may have one.
fn is_ownerless(audit: &Audit, entry: &ClaimEntry) -> bool {
    let is_known = entry.claim.is_some() || audit.inventory.is_missing(entry.key);
    is_known && entry.claim_or_ip_address.created.is_some() && entry.owners().is_empty()
}

impl Audit<'_> {
    /// Offers a command that changes the cluster: as a fix, or with files alone as a hint.
    pub(super) fn offer(&self, finding: Finding, command: Command) -> Finding {
        if self.inventory.coverage.is_live {
            finding.fixes([command])
        } else {
            finding.suggest("To fix this in the management cluster, run", command)
        }
    }

    /// `release`, with the age limit that made the finding.
    pub(super) fn release(&self, entry: &ClaimEntry) -> Command {
        let min_age = self.clock.min_age;
        let lowered = (min_age < Clock::DEFAULT_MIN_AGE).then(|| format!("{}s", min_age.as_secs()));
        entry.release_command(self.known_addresses).options("--min-age", lowered)
    }

    /// Whether the input is files of one namespace, which cannot show users in other namespaces.
    fn sees_one_namespace(&self) -> bool {
        let mut clusters = self.inventory.clusters.iter().map(|cluster| cluster.object.namespace());
        !self.inventory.coverage.is_live
            && clusters.next().is_none_or(|first| clusters.all(|other| other == first))
    }
}

fn leaked<'a>(audit: &Audit<'a>, entry: &ClaimEntry<'a>, why: &str) -> Finding {
    let finding = if audit.sees_one_namespace() {
        let message = format!(
            "{} may have leaked: {why}. The files cover only one namespace, so an object in another \
             namespace may still use the address",
            entry.label()
        );
        Finding::of_entry(Code::LeakedAddress, entry, message).severity(Severity::Info)
    } else {
        let message = format!("{} is allocated, but nothing uses it: {why}", entry.label());
        Finding::of_entry(Code::LeakedAddress, entry, message).warning()
    };
    if entry.claim.is_none() && providers::ipam(&entry.pool.kind).is_none() {
        return finding.hint(format!(
            "Free the address in the external IPAM system of {}, and then delete the IPAddress.",
            entry.pool
        ));
    }
    let Some(doubt) = entry.possible_external_user(audit.fleet) else {
        return audit.offer(finding, audit.release(entry));
    };
    let finding = Finding {
        message: format!("nothing in the management cluster uses {}, but {doubt}", entry.label()),
        ..finding
    };
    finding
        .suggest("If nothing needs the address, free it by running", audit.release(entry))
        .suggest("If something needs the address, mark it to be kept by running", keep_command(entry))
}

fn ownerless<'a>(audit: &Audit<'a>, entry: &ClaimEntry<'a>, by: &Key, how: &str) -> Finding {
    let lack = if entry.claim.is_some() { "ownerReference" } else { "claim" };
    let message = format!(
        "{} is {how}, but has no {lack}, so it will not be freed when the object that uses it is deleted",
        entry.label()
    );
    let finding = Finding::of_entry(Code::OwnerlessInUse, entry, message).warning();
    let view = audit.fleet.view(by);
    let finding = match view {
        Some(view) => {
            finding.machine(view, audit.fleet.user_of(entry.claim_or_ip_address).and_then(|(_, nic)| nic))
        }
        None => finding,
    };
    let owner = rightful_owner(audit.fleet, entry, by).and_then(Object::as_owner);
    let adoption = view.and_then(|view| Adoption::of(audit.inventory, view, &entry.key.name, entry.pool));
    if owner.is_some()
        && let Some((view, adoption)) = view.zip(adoption)
    {
        if entry.claim.is_some_and(|claim| is_unadopted(view, claim)) && !view.has_booted() {
            return finding
                .fixes([claim_command(view)])
                .hint("The Machine waits for its IP address until the claim has an ownerReference.");
        }
        let mut patch = json!({});
        adoption.mark(&mut patch);
        return finding.fixes([Command::merge_patch(entry.key, patch)]);
    }
    match owner {
        Some(_) if by.kind == capi::CLUSTER => finding.fixes([attach_command(&by.namespace)]),
        Some(owner) => {
            let mut patch = json!({"metadata": {"ownerReferences": [owner.to_json()]}});
            if let Some(cluster) = view.and_then(|view| view.cluster_name()) {
                patch["metadata"]["labels"] = json!({CLUSTER_LABEL: cluster});
            }
            finding.fixes([Command::merge_patch(&entry.claim_or_ip_address.key, patch)])
        }
        None => finding.hint(
            "Do not delete it while the address is in use. After its user is deleted, free the address \
             with the `release` command.",
        ),
    }
}
