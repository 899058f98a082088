//! `move-unsafe`: what `clusterctl move` would leave behind, split or reallocate.
//!
//! It takes what a Cluster owns, transitively, and what carries a move label. The cluster-name
//! label selects nothing, but it is what keeps a moved claim paused until its record has arrived.

use std::collections::{BTreeMap, BTreeSet};

use super::{Audit, Entry, Standing};
use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{CLUSTER_LABEL, Inventory, Pool};
use crate::object::{Key, Object};
use crate::providers::{self, capi};

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const DELETED_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
const HIERARCHY_LABEL: &str = "clusterctl.cluster.x-k8s.io/move-hierarchy";

fn is_labelled(object: &Object) -> bool {
    [MOVE_LABEL, HIERARCHY_LABEL].iter().any(|label| object.labels.contains_key(*label))
}

/// Metal3's pools move only with a Cluster, and pause with it; the in-cluster ones move by themselves.
fn follows_cluster(pool: &Key) -> Option<bool> {
    Some(providers::ipam(&pool.kind)?.names_by_address())
}

/// A global pool is copied, and a Metal3 pool that nothing takes along is not moved at all.
fn stays_on_source(pool: &Pool) -> bool {
    let is_taken_along =
        pool.cluster.is_some() || is_labelled(&pool.object) || !pool.object.owners.is_empty();
    pool.scope().is_none() || follows_cluster(pool.key()) == Some(true) && !is_taken_along
}

/// Why an entry looks like one whose user a move has taken to another management cluster. There it
/// still has the address, and here only this record keeps the pool from giving it out.
pub(super) fn left_by_move(inventory: &Inventory, entry: &Entry) -> Option<String> {
    if entry.objects().any(|object| object.annotations.contains_key(DELETED_FOR_MOVE)) {
        return Some("it was probably moved: clusterctl has marked it so".into());
    }
    let cluster = entry.key.sibling(capi::CLUSTER, entry.cluster()?);
    let is_left = entry.claim.is_none()
        && entry.deleting().is_none()
        && !entry.is_unsettled()
        && inventory.pool(entry.pool).is_some_and(stays_on_source)
        && inventory.clusters.get(&cluster).is_none();
    is_left.then(|| {
        format!("{cluster} was probably moved: it is gone with the claim, and a move leaves the record")
    })
}

impl Entry<'_> {
    pub fn way_out_of_move(&self) -> Hint {
        let marks = |object: &Object| match object.annotations.contains_key(DELETED_FOR_MOVE) {
            true => Command::kubectl("annotate", &object.key).flag(format!("{DELETED_FOR_MOVE}-")),
            false => Command::kubectl("label", &object.key).flag(format!("{CLUSTER_LABEL}-")),
        };
        Hint::run(
            "Once nothing has the address, wherever that cluster is managed, let `release` free it",
            marks(self.front),
        )
    }
}

pub(super) fn of_pools(audit: &Audit) -> Vec<Finding> {
    let mut users: BTreeMap<&Key, BTreeSet<&str>> = BTreeMap::new();
    for claim in audit.inventory.claims.iter().filter(|claim| claim.cluster.is_some()) {
        users.entry(&claim.pool).or_default().insert(claim.object.namespace());
    }
    let finding = |(key, namespaces): (&Key, BTreeSet<&str>)| {
        let pool = audit.inventory.pool(key).filter(|pool| audit.covers_pool(pool))?;
        let finding = if follows_cluster(key)? { left_behind(audit, pool) } else { split(pool, namespaces) };
        Some(finding?.severity(Severity::Warning).pool(key))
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
    Some(
        finding.hint(
            "If it serves one cluster, set spec.clusterName instead, which also pauses it for the move.",
        ),
    )
}

fn split(pool: &Pool, namespaces: BTreeSet<&str>) -> Option<Finding> {
    (namespaces.len() > 1).then(|| {
        let message = format!(
            "{} serves the namespaces {}; moving one leaves two copies, each blind to the other's records",
            pool.key(),
            words::some_of(namespaces, 3)
        );
        Finding::new(Code::MoveUnsafe, pool.key(), message)
            .hint("Move those namespaces together, or give each a pool of its own first.")
    })
}

pub(super) fn of_reservation(entry: &Entry) -> Option<Finding> {
    let claim = entry.claim.filter(|claim| claim.object.created.is_some())?;
    (entry.owners().is_empty() && !is_labelled(&claim.object)).then(|| {
        let message =
            format!("no Cluster owns the reservation of {}, so a move leaves it behind", entry.label());
        let finding = entry.finding(Code::MoveUnsafe, message).severity(Severity::Info);
        finding.hint("After a move, reserve the address again on the target.")
    })
}

pub(super) fn of_entry<'a>(audit: &Audit<'a>, entry: &Entry<'a>, standing: &Standing) -> Option<Finding> {
    if let Standing::Moved(why) = standing {
        let finding = entry.finding(Code::AddressMoved, format!("{} is kept, as {why}", entry.label()));
        return Some(finding.severity(Severity::Info).hint(entry.way_out_of_move()));
    }
    let claim = entry.claim.filter(|claim| claim.object.created.is_some())?;
    match standing {
        Standing::Used { by, .. }
            if claim.cluster.is_none()
                && !entry.records.is_empty()
                && follows_cluster(entry.pool) == Some(false)
                && audit.clock.is_old(entry.created()) =>
        {
            let of_machine = audit.ledger.fleet.view(by).and_then(|view| view.cluster_name());
            let cluster = of_machine.or(entry.cluster())?;
            let message = format!(
                "the claim of {} names no cluster, so the target of a move would give it another address",
                entry.label()
            );
            let finding = entry.finding(Code::MoveUnsafe, message).severity(Severity::Warning);
            let label = Command::kubectl("label", entry.key).flag(format!("{CLUSTER_LABEL}={cluster}"));
            Some(audit.offer(finding.cluster(Some(cluster)), label))
        }
        _ => None,
    }
}
