//! `move-unsafe`: what `clusterctl move` would leave behind, split or reallocate.
//!
//! The cluster-name label selects nothing, but keeps a moved claim paused until its record has arrived.

use std::collections::{BTreeMap, BTreeSet};

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{CLUSTER_LABEL, Pool};
use crate::model::moves::{follows_cluster, is_labelled, stays_on_source};
use crate::model::{ClaimRecords, RecordUse};
use crate::object::Key;
use crate::providers;
use crate::providers::capi::HIERARCHY_LABEL;

pub(super) fn of_pools(audit: &Audit) -> Vec<Finding> {
    let mut users: BTreeMap<&Key, BTreeSet<&str>> = BTreeMap::new();
    for claim in audit.inventory.claims.iter().filter(|claim| claim.cluster.is_some()) {
        users.entry(&claim.pool).or_default().insert(claim.object.namespace());
    }
    let finding = |(key, namespaces): (&Key, BTreeSet<&str>)| {
        let pool = audit.inventory.pool(key).filter(|pool| audit.covers_pool(pool))?;
        let finding = if follows_cluster(key)? { left_behind(audit, pool) } else { split(pool, namespaces) };
        Some(finding?.warning().pool(key))
    };
    users.into_iter().filter_map(finding).collect()
}

fn left_behind(audit: &Audit, pool: &Pool) -> Option<Finding> {
    if !stays_on_source(pool) {
        return None;
    }
    let message = format!("{} names no Cluster, so a move would leave it and its records behind", pool.key());
    let label = Command::kubectl("label", pool.key()).flag(format!("{HIERARCHY_LABEL}="));
    let finding = audit.offer(Finding::new(Code::MoveUnsafe, pool.key(), message), label);
    let field = providers::ipam(&pool.key().kind)?.cluster_field()?;
    let hint = format!("If it serves one cluster, set {field} instead, which also pauses it for the move.");
    Some(finding.hint(hint))
}

fn split(pool: &Pool, namespaces: BTreeSet<&str>) -> Option<Finding> {
    (namespaces.len() > 1).then(|| {
        let (key, names) = (pool.key(), words::some_of(namespaces, 3));
let message = format!("{key} serves the namespaces {names}; moving one leaves two copies, each blind to the other's records");
        Finding::new(Code::MoveUnsafe, pool.key(), message)
            .hint("Move those namespaces together, or give each a pool of its own first.")
    })
}

pub(super) fn of_reservation(entry: &ClaimRecords) -> Option<Finding> {
    let claim = entry.claim.filter(|claim| claim.object.created.is_some())?;
    (entry.owners().is_empty() && !is_labelled(&claim.object)).then(|| {
        let message =
            format!("no Cluster owns the reservation of {}, so a move leaves it behind", entry.label());
        let finding = Finding::of_entry(Code::MoveUnsafe, entry, message).severity(Severity::Info);
        finding.hint("After a move, reserve the address again on the target.")
    })
}

pub(super) fn of_entry<'a>(
    audit: &Audit<'a>,
    entry: &ClaimRecords<'a>,
    record_use: &RecordUse,
) -> Option<Finding> {
    if let RecordUse::Moved(why) = record_use {
        let finding =
            Finding::of_entry(Code::AddressMoved, entry, format!("{} is kept, as {why}", entry.label()));
        return Some(finding.severity(Severity::Info).hint(entry.way_out_of_move()));
    }
    let claim = entry.claim.filter(|claim| claim.object.created.is_some())?;
    let RecordUse::Used { by, .. } = record_use else { return None };
    let would_be_reallocated = claim.cluster.is_none() && follows_cluster(entry.pool) == Some(false);
    if !would_be_reallocated || entry.records.is_empty() || !audit.clock.is_old(entry.created()) {
        return None;
    }
    let cluster = audit.fleet.view(by).and_then(|view| view.cluster_name()).or(entry.cluster())?;
    let message = format!(
        "the claim of {} names no cluster, so the target of a move would give it another address",
        entry.label()
    );
    let finding = Finding::of_entry(Code::MoveUnsafe, entry, message).warning();
    let label = Command::kubectl("label", entry.key).flag(format!("{CLUSTER_LABEL}={cluster}"));
    Some(audit.offer(finding.cluster(Some(cluster)), label))
}
