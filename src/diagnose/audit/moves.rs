//! `move-unsafe`: what `clusterctl move` would fail on, lose, or leave unprotected.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::waiting::unpause;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{PAUSED_ANNOTATION, Pool};
use crate::model::moves::{self, Hazard, attach_command, follows_cluster, stays_on_source};
use crate::model::{ClaimRecords, RecordUse};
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
        let finding = if follows_cluster(key)? {
            without_cluster(audit, pool)
        } else {
            copied(audit, pool, namespaces)
        };
        Some(finding?.pool(key))
    };
    users.into_iter().filter_map(finding).collect()
}

/// Only a Cluster pauses such a pool. With the move label alone, its claims are served afresh on the target.
fn without_cluster(audit: &Audit, pool: &Pool) -> Option<Finding> {
    let key = pool.key();
    let field = providers::ipam(&key.kind)?.cluster_field().filter(|_| pool.cluster.is_none())?;
    let harm = match stays_on_source(pool) {
        true => "a move would leave it and its records behind",
        false => "the target of a move would give its claims other addresses",
    };
    let finding =
        audit.hazard(Finding::new(Code::MoveUnsafe, key, format!("{key} names no Cluster, so {harm}")));
    let claims = audit.inventory.claims.in_namespace(&key.namespace).filter(|claim| claim.pool == *key);
    let clusters = BTreeSet::from_iter(claims.filter_map(|claim| claim.cluster.as_deref()));
    let name = |cluster: &str| {
        let mut patch = Value::Null;
        json::set(&mut patch, &Vec::from_iter(field.split('.')), cluster);
        Command::merge_patch(key, patch)
    };
    let finding = match Vec::from_iter(clusters)[..] {
        [only] => audit.offer(finding, name(only)),
        _ => finding.suggest("Name the one of its clusters that will last longest", name("CLUSTER")),
    };
    Some(
        finding.hint(format!(
            "With {field}, the pool pauses and moves with that Cluster, and is deleted with it."
        )),
    )
}

/// A global pool ends up on both sides.
fn copied(audit: &Audit, pool: &Pool, namespaces: BTreeSet<&str>) -> Option<Finding> {
    let key = pool.key();
    if pool.scope().is_some() || pool.is_paused {
        return None;
    }
    if namespaces.len() == 1 {
        let message = format!("a move copies {key}, and both copies can then hand out its free addresses");
        let finding = Finding::new(Code::MoveUnsafe, key, message).severity(Severity::Info);
        return audit.is_preflight.then(|| finding.hint("Afterwards, draw on only one of them."));
    }
    let names = words::some_of(namespaces, 3);
    let message = format!(
        "{key} serves the namespaces {names}; moving one leaves two copies, each blind to the other's records"
    );
    let finding = audit.hazard(Finding::new(Code::MoveUnsafe, key, message));
    // A pause stops every new machine, so it is a fix only for someone who is about to move.
    if !audit.is_preflight {
        return Some(finding.hint("Move those namespaces together, or give each a pool of its own first."));
    }
    let pause = Command::kubectl("annotate", key).flag(format!("{PAUSED_ANNOTATION}="));
    let advice = "The pause moves too. End it on one side, once all those namespaces are there";
    Some(audit.offer(finding, pause).suggest(advice, unpause(&pool.object)))
}

pub(super) fn already_moved(entry: &ClaimRecords, why: &str) -> Finding {
    let finding =
        Finding::of_entry(Code::AddressMoved, entry, format!("{} is kept, as {why}", entry.label()));
    finding.severity(Severity::Info).hints(entry.way_out_of_move())
}

pub(super) fn of_entry(audit: &Audit, entry: &ClaimRecords, record_use: &RecordUse) -> Option<Finding> {
    let pool = audit.inventory.pool(entry.pool)?;
    let label = entry.label();
    let Some(hazard) = moves::hazard(audit.inventory, entry) else { return in_another_system(entry) };
    let is_unused = matches!(record_use, RecordUse::Unused(_));
    let harm = match &hazard {
        Hazard::Reallocated => {
            "its claim names no cluster, so the target would give it another address".into()
        }
        // It lasts moments, or `stuck-deleting` reports it.
        Hazard::Going if !audit.is_preflight => return None,
        _ if moves::must_be_emptied(pool) => {
            format!("it would stay behind, and the move fail half-way, as {} cannot be deleted", pool.key())
        }
        _ if is_unused => return None,
        _ => "it would stay behind, and be free on the target".into(),
    };
    let finding =
        Finding::of_entry(Code::MoveUnsafe, entry, format!("{label} is not fit for a move: {harm}"));
    let finding = audit.hazard(finding);
    Some(match hazard {
        Hazard::LeftBehind | Hazard::Reallocated => {
            audit.offer(finding, attach_command(&entry.key.namespace))
        }
        Hazard::ForeignOwner(owner) => finding.suggest(
            format!("clusterctl moves nothing that a {} owns. Take that owner off the claim", owner.kind),
            Command::kubectl("edit", entry.key),
        ),
        Hazard::Going if audit.clock.is_in_grace(entry) => {
            finding.hint("It is inside its pool's reuse grace period. Wait until that has ended.")
        }
        Hazard::Going if is_unused => {
            audit.offer(finding, entry.release_command(audit.ledger).option("--min-age", "0s"))
        }
        Hazard::Going => {
            finding.hint("It is being deleted, or has lost its owner: see `check` without --move.")
        }
    })
}

fn in_another_system(entry: &ClaimRecords) -> Option<Finding> {
    let claim =
        entry.claim.filter(|it| it.object.created.is_some() && follows_cluster(entry.pool).is_none())?;
    let is_deliberate = entry.is_kept() || entry.purpose().is_some();
    (is_deliberate && entry.owners().is_empty() && !moves::is_labelled(&claim.object)).then(|| {
        let message = format!("no Cluster owns {}, so a move leaves it behind", entry.label());
        let finding = Finding::of_entry(Code::MoveUnsafe, entry, message).severity(Severity::Info);
        finding.hint(format!("The system behind {} goes on holding the address.", entry.pool))
    })
}

impl Audit<'_> {
    /// An error only for someone who is about to move.
    fn hazard(&self, finding: Finding) -> Finding {
        if self.is_preflight { finding } else { finding.warning() }
    }
}
