//! Waits that end by themselves: a controller that is at work, or a move.

use jiff::Timestamp;

use super::pause;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{self, Claim, Vm};
use crate::model::Pools;
use crate::model::moves::{self, pausing_cluster};

/// Whether the controller has had no time yet to create the claim or allocate its address, or is still working on
/// other claims of the pool.
pub(super) fn is_pending(pools: &Pools, claim: Option<&Claim>, vm: Option<&Vm>) -> bool {
    let inventory = pools.inventory;
    let is_recent =
        |moment: Timestamp| inventory.now.as_second() - moment.as_second() < inventory.patience_seconds;
    let Some(claim) = claim else { return vm.and_then(|vm| vm.object.created).is_some_and(is_recent) };
    let cluster = claim.cluster.as_ref().and_then(|name| inventory.cluster(claim.object.namespace(), name));
    let starts =
        [claim.object.created, pools.last_binding(&claim.pool), cluster.and_then(|it| it.resumed_at)];
    claim.error.is_none()
        && !inventory::is_paused(&claim.object)
        && starts.into_iter().flatten().any(is_recent)
}

/// Drops or softens a finding that `clusterctl move` explains. A move copies a claim without its status, and
/// before its IPAddress or even its pool.
pub(super) fn unless_moving(pools: &Pools, claim: &Claim, finding: Finding) -> Option<Finding> {
    let inventory = pools.inventory;
    let key = &claim.object.key;
    let is_allocated = !pools.known_addresses.fleet.ip_addresses_of(key).is_empty();
    let has_booted =
        pools.known_addresses.fleet.user_of(&claim.object).is_some_and(|(view, _)| view.has_booted());
    // A claim with the move label is copied first and deleted last, when the namespace has no Cluster to pause.
    let is_early = moves::is_labelled(&claim.object) || claim.is_parked;
    let is_early =
        is_early && inventory.clusters.in_namespace(&key.namespace).all(|cluster| cluster.is_paused);
    match (finding.code, pausing_cluster(inventory, &key.namespace, claim.cluster.as_deref())) {
        (Code::ClusterPaused | Code::PoolPaused, _) if is_allocated => None,
        (Code::ProviderSilent, _) if is_allocated && has_booted => None,
        (Code::AddressMissing | Code::PoolMissing, Some(cluster)) => {
            pause::cluster_paused_or_missing(inventory, key, cluster.object.name())
        }
        (Code::AddressMissing | Code::PoolMissing | Code::ClusterMissing, None) if is_early => {
            let finding = Finding { fixes: Vec::new(), ..finding }.severity(Severity::Info);
            Some(finding.hint(
                "If `clusterctl move` is running, wait for it to finish. This is normal during a move.",
            ))
        }
        _ => Some(finding),
    }
}
