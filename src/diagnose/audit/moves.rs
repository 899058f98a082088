//! `move-unsafe`: what `clusterctl move` would leave behind, split or reallocate.
//!
//! It takes what a Cluster owns, transitively, and what carries a move label. The cluster-name
//! label selects nothing, but it is what keeps a moved claim paused until its record has arrived.

use std::collections::{BTreeMap, BTreeSet};

use super::{Audit, Entry, Standing, kubectl};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{CLUSTER_LABEL, Pool};
use crate::object::{Key, Object};
use crate::{providers, words};

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const HIERARCHY_LABEL: &str = "clusterctl.cluster.x-k8s.io/move-hierarchy";

fn is_labelled(object: &Object) -> bool {
    [MOVE_LABEL, HIERARCHY_LABEL].iter().any(|label| object.labels.contains_key(*label))
}

/// Metal3's pools move only with a Cluster, and pause with it; the in-cluster ones move by themselves.
fn follows_cluster(pool: &Key) -> Option<bool> {
    Some(providers::ipam(&pool.kind)?.names_by_address())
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
    if pool.cluster.is_some() || is_labelled(&pool.object) || !pool.object.owners.is_empty() {
        return None;
    }
    let message = format!("{} names no Cluster, so a move would leave it and its records behind", pool.key());
    let label = kubectl("label", pool.key()).flag(format!("{HIERARCHY_LABEL}="));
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

pub(super) fn of_entry<'a>(audit: &Audit<'a>, entry: &Entry<'a>, standing: &Standing) -> Option<Finding> {
    let claim = entry.claim.filter(|claim| claim.object.created.is_some())?;
    match standing {
        Standing::Reserved if entry.owners().is_empty() && !is_labelled(&claim.object) => {
            let message =
                format!("no Cluster owns the reservation of {}, so a move leaves it behind", entry.label());
            let finding = entry.finding(Code::MoveUnsafe, message).severity(Severity::Info);
            Some(finding.hint("After a move, reserve the address again on the target."))
        }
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
            let label = kubectl("label", entry.key).flag(format!("{CLUSTER_LABEL}={cluster}"));
            Some(audit.offer(finding.cluster(Some(cluster)), label))
        }
        _ => None,
    }
}
