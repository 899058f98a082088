//! `move-unsafe`: what `clusterctl move` would fail on, lose, or leave unprotected.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::waiting::unpause;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{PAUSED_ANNOTATION, Pool};
use crate::model::moves::{self, MoveHazard, attach_command, moves_only_with_cluster, stays_on_source};
use crate::model::{ClaimEntry, ClaimUse};
use crate::object::{Key, json};
use crate::providers;

pub(super) fn of_pools(audit: &Audit) -> Vec<Finding> {
    let mut users: BTreeMap<&Key, BTreeSet<&str>> = BTreeMap::new();
    let is_global = |pool: &Key| pool.namespace.is_empty();
    for claim in audit.inventory.claims.iter().filter(|it| it.cluster.is_some() || is_global(&it.pool)) {
        users.entry(&claim.pool).or_default().insert(claim.object.namespace());
    }
    let finding = |(key, namespaces): (&Key, BTreeSet<&str>)| {
        let pool = audit.inventory.pool(key).filter(|pool| audit.covers_pool(pool))?;
        let finding = if moves_only_with_cluster(key)? {
            without_cluster(audit, pool)
        } else {
            copied(audit, pool, namespaces)
        };
        Some(finding?.pool(key))
    };
    users.into_iter().filter_map(finding).collect()
}

/// A pool that is paused and moved only with a Cluster, but names none. If it has only the move label, the
/// target allocates new addresses for its claims.
fn without_cluster(audit: &Audit, pool: &Pool) -> Option<Finding> {
    let key = pool.key();
    if pool.cluster.is_some() {
        return None;
    }
    let field = providers::ipam(&key.kind)?.cluster_field()?;
    let harm = match stays_on_source(pool) {
        true => "`clusterctl move` would leave the pool and its IPAddresses behind",
        false => "its claims would get different addresses after `clusterctl move`",
    };
    let finding =
        audit.hazard(Finding::new(Code::MoveUnsafe, key, format!("{key} has no {field}, so {harm}")));
    let claims = audit.inventory.claims.in_namespace(&key.namespace).filter(|claim| claim.pool == *key);
    let clusters = BTreeSet::from_iter(claims.filter_map(|claim| claim.cluster.as_deref()));
    let name = |cluster: &str| {
        let mut patch = Value::Null;
        json::set(&mut patch, &Vec::from_iter(field.split('.')), cluster);
        Command::merge_patch(key, patch)
    };
    let finding = match Vec::from_iter(clusters)[..] {
        [only] => audit.offer(finding, name(only)),
        _ => finding.suggest(
            "Several Clusters use the pool. Replace CLUSTER with the one that will exist longest, and run",
            name("CLUSTER"),
        ),
    };
    Some(finding.hint(format!(
        "Once {field} is set, the pool is paused and moved with that Cluster, and is also deleted with \
         it."
    )))
}

/// A move copies a global pool to the target. Sharing such a pool between namespaces is its purpose, so this
/// is reported only to someone who is about to move.
fn copied(audit: &Audit, pool: &Pool, namespaces: BTreeSet<&str>) -> Option<Finding> {
    let key = pool.key();
    if !audit.is_preflight || pool.scope().is_some() || pool.is_paused {
        return None;
    }
    if namespaces.len() == 1 {
        let message = format!(
            "`clusterctl move` copies {key}, so both management clusters can then assign the same free \
             addresses"
        );
        let finding = Finding::new(Code::MoveUnsafe, key, message).severity(Severity::Info);
        return Some(finding.hint("After the move, use the pool in only one management cluster."));
    }
    let names = words::some_of(namespaces, 3);
    let message = format!(
        "the namespaces {names} share {key}. After moving only one namespace, both management clusters can \
         assign the same address"
    );
    let finding = Finding::new(Code::MoveUnsafe, key, message).hint(
        "Pause the pool and move all of these namespaces, or first give each namespace its own \
               pool.",
    );
    let pause = Command::kubectl("annotate", key).flag(format!("{PAUSED_ANNOTATION}="));
    let advice = "A paused pool arrives paused, and Machines that use it are not Ready until you unpause \
                  it. After moving all of these namespaces, unpause it in only one management cluster by \
                  running";
    Some(audit.offer(finding, pause).suggest(advice, unpause(&pool.object)))
}

pub(super) fn already_moved(entry: &ClaimEntry, why: &str) -> Finding {
    let finding = Finding::of_entry(
        Code::AddressMoved,
        entry,
        format!("{} may still be in use, so it is not treated as leaked: {why}", entry.label()),
    );
    finding.severity(Severity::Info).hints(entry.unmark_as_moved_hint())
}

pub(super) fn of_entry(audit: &Audit, entry: &ClaimEntry, claim_use: &ClaimUse) -> Option<Finding> {
    let pool = audit.inventory.pool(entry.pool)?;
    let label = entry.label();
    let Some(hazard) = moves::hazard(audit.inventory, entry) else { return in_another_system(entry) };
    let is_unused = matches!(claim_use, ClaimUse::Unused(_));
    let harm = match &hazard {
        MoveHazard::Reallocated => {
            "the claim does not name a Cluster, so the target management cluster may allocate a new address \
             for the claim before its IPAddress is copied"
                .into()
        }
        // A deletion normally ends within moments. If it does not, `stuck-deleting` reports it.
        MoveHazard::BeingRemoved if !audit.is_preflight => return None,
        _ if moves::must_be_emptied(pool) => {
            format!(
                "the IPAddress would be left behind, and the move would fail halfway because {} could not \
                 be deleted",
                pool.key()
            )
        }
        _ if is_unused => return None,
        _ => "the IPAddress would be left behind, so the target management cluster could assign the \
              address again"
            .into(),
    };
    let finding = Finding::of_entry(
        Code::MoveUnsafe,
        entry,
        format!("{label} is not ready for `clusterctl move`: {harm}"),
    );
    let finding = audit.hazard(finding);
    Some(match hazard {
        MoveHazard::LeftBehind | MoveHazard::Reallocated => {
            audit.offer(finding, attach_command(&entry.key.namespace))
        }
        MoveHazard::ForeignOwner(owner) => finding.suggest(
            format!(
                "clusterctl does not move objects that a {} owns. To remove that ownerReference, run",
                owner.kind
            ),
            Command::kubectl("edit", entry.key),
        ),
        MoveHazard::BeingRemoved if audit.clock.is_in_grace(entry) => finding.hint(
            "The address was freed, but the pool keeps it during its reuse grace period. Wait until that \
             period has ended.",
        ),
        MoveHazard::BeingRemoved if is_unused => {
            audit.offer(finding, entry.release_command(audit.known_addresses).option("--min-age", "0s"))
        }
        MoveHazard::BeingRemoved => finding.suggest(
            "The claim or its IPAddress is being deleted, or its owner no longer exists. For details, run",
            Command::new("check").namespace(&entry.key.namespace),
        ),
    })
}

fn in_another_system(entry: &ClaimEntry) -> Option<Finding> {
    let claim = entry
        .claim
        .filter(|it| it.object.created.is_some() && moves_only_with_cluster(entry.pool).is_none())?;
    let is_deliberate = entry.is_kept() || entry.purpose().is_some();
    (is_deliberate && entry.owners().is_empty() && !moves::is_labelled(&claim.object)).then(|| {
        let message = format!("no Cluster owns {}, so `clusterctl move` will leave it behind", entry.label());
        let finding = Finding::of_entry(Code::MoveUnsafe, entry, message).severity(Severity::Info);
        finding.hint(format!("The address stays allocated in the external IPAM system of {}.", entry.pool))
    })
}

impl Audit<'_> {
    /// Makes the finding a warning, unless the user is about to move.
    fn hazard(&self, finding: Finding) -> Finding {
        if self.is_preflight { finding } else { finding.warning() }
    }
}
