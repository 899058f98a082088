//! What `clusterctl move` takes: what a Cluster or an in-cluster pool owns, transitively, and what carries
//! a move label. An object goes only once all its owners have gone, so a claim arrives before its IPAddress.

use super::{ClaimEntry, exists};
use crate::advice::{Command, Hint};
use crate::inventory::{CLUSTER_LABEL, Claim, Cluster, Fleet, Inventory, Item, Peer, Pool};
use crate::object::{Key, Object, marks};
use crate::providers::capi::{DELETED_FOR_MOVE, HIERARCHY_LABEL, MOVE_LABEL};
use crate::providers::{self, capi};

/// Why an IPAddress would not arrive unchanged.
#[derive(Debug, PartialEq, Eq)]
pub enum MoveHazard {
    LeftBehind,
    /// Left behind, and also being deleted or without its owner.
    BeingRemoved,
    /// Left behind, because this object owns the claim and is never moved.
    ForeignOwner(Key),
    /// Nothing pauses the claim, so the target's IPAM controller allocates before the IPAddress arrives.
    Reallocated,
}

pub fn is_labelled(object: &Object) -> bool {
    [MOVE_LABEL, HIERARCHY_LABEL].iter().any(|label| object.labels.contains_key(*label))
}

/// Metal3's pools move only with a Cluster, and pause with it; the in-cluster ones move by themselves.
pub fn moves_only_with_cluster(pool: &Key) -> Option<bool> {
    Some(providers::ipam(&pool.kind)?.cluster_field().is_some())
}

/// Whether the pool remains in the source cluster. A global pool is copied, and a Metal3 pool that has no
/// Cluster, owner or move label is not moved at all.
pub fn stays_on_source(pool: &Pool) -> bool {
    let is_taken_along =
        pool.cluster.is_some() || is_labelled(&pool.object) || !pool.object.owners.is_empty();
    pool.scope().is_none() || moves_only_with_cluster(pool.key()) == Some(true) && !is_taken_along
}

/// Whether a move deletes the pool from the source, which its webhook refuses while it has an IPAddress.
pub fn must_be_emptied(pool: &Pool) -> bool {
    pool.scope().is_some() && moves_only_with_cluster(pool.key()) == Some(false)
}

/// What a move would do wrong to the entry. `None` also for a manifest, for a pool of an external IPAM
/// system, and for a pool that no move affects.
pub fn hazard(inventory: &Inventory, entry: &ClaimEntry) -> Option<MoveHazard> {
    let pool = inventory.pool(entry.pool)?;
    let object = entry.claim_or_ip_address;
    let is_paused_with_cluster = moves_only_with_cluster(entry.pool)?;
    let is_known = entry.claim.is_some() || inventory.is_missing(entry.key);
    if entry.ip_addresses.is_empty() || object.created.is_none() || !is_known {
        return None;
    }
    let is_of_cluster = |claim: &Claim| claim.pool == *entry.pool && claim.cluster.is_some();
    if is_paused_with_cluster
        && stays_on_source(pool)
        && !inventory.claims.in_namespace(&entry.key.namespace).any(is_of_cluster)
    {
        return None;
    }
    let owners = entry.owners();
    if let Some(owner) = owners.iter().find(|owner| !capi::is_movable(&owner.kind)) {
        return Some(MoveHazard::ForeignOwner(owner.clone()));
    }
    let has_lost_owner = owners.iter().any(|owner| exists(inventory, owner) == Some(false));
    let is_taken = |object: &Object| is_labelled(object) || !object.owners.is_empty();
    // A controller's own IPAddresses always have their claim and pool as owners.
    let mut own_ip_addresses =
        entry.ip_addresses.iter().filter(|it| marks::is_ours(&it.object) && !it.is_twin);
    if has_lost_owner || !is_taken(object) || !own_ip_addresses.all(|ip_address| is_taken(&ip_address.object))
    {
        let is_going = has_lost_owner || entry.deleting().is_some();
        return Some(if is_going { MoveHazard::BeingRemoved } else { MoveHazard::LeftBehind });
    }
    let is_not_reconciled_on_arrival =
        entry.claim.is_none_or(|claim| claim.cluster.is_some() || claim.is_parked);
    let hazard = if entry.deleting().is_some() { MoveHazard::BeingRemoved } else { MoveHazard::Reallocated };
    (!is_not_reconciled_on_arrival && !is_paused_with_cluster && !pool.is_paused).then_some(hazard)
}

/// The object that should own an ownerless claim whose address `user` has.
pub fn rightful_owner<'a>(fleet: &Fleet<'a>, entry: &ClaimEntry<'a>, user: &Key) -> Option<&'a Object> {
    let inventory = fleet.inventory;
    let owner = match fleet.view(user) {
        // A bare-metal Machine that has no addresses yet is tied to the claim by nothing but a name.
        Some(view) if view.metal_machine.is_some() && !view.is_configured() => None,
        Some(view) => fleet.user_of(entry.claim_or_ip_address).map(|_| view.claim_owner(&entry.key.name)),
        None => {
            inventory.clusters.get(user).map(Item::object).or(inventory.links.get(user).map(Item::object))
        }
    };
    owner.filter(|it| {
        entry.claim.is_some() && entry.owners().is_empty() && it.namespace() == entry.key.namespace
    })
}

/// The paused Cluster with which an object may be moving. An object that belongs to no Cluster may be moving
/// if all Clusters in its namespace are paused.
pub fn pausing_cluster<'a>(
    inventory: &'a Inventory,
    namespace: &str,
    name: Option<&str>,
) -> Option<&'a Cluster> {
    let clusters = inventory.clusters.in_namespace(namespace);
    let own = Vec::from_iter(clusters.filter(|it| name.is_none_or(|name| name == it.object.name())));
    if own.iter().all(|cluster| cluster.is_paused) { own.first().copied() } else { None }
}

/// Whether another management cluster has the same pool, as one side of a move that is under way.
pub fn is_in_transit(inventory: &Inventory, pool: &Pool, peer: &Peer) -> bool {
    let is_paused = |side| pausing_cluster(side, pool.object.namespace(), None).is_some();
    peer.inventory.pools.get(pool.key()).is_some() && (is_paused(inventory) || is_paused(&peer.inventory))
}

pub fn attach_command(namespace: &str) -> Command {
    Command::new("reserve").live().flag("--attach").namespace(namespace)
}

/// Why an entry looks like one whose user a move has taken to another management cluster. The user
/// still has the address there, and only this IPAddress stops the pool here from assigning it again.
pub fn left_by_move(inventory: &Inventory, entry: &ClaimEntry) -> Option<String> {
    if entry.objects().any(|object| object.annotations.contains_key(DELETED_FOR_MOVE)) {
        return Some(
            "`clusterctl move` has marked it for deletion here, so it was probably moved to another \
             management cluster"
                .into(),
        );
    }
    let cluster = entry.key.sibling(capi::CLUSTER, entry.cluster()?);
    let is_left = entry.claim.is_none()
        && entry.deleting().is_none()
        && !entry.is_interrupted()
        && inventory.pool(entry.pool).is_some_and(stays_on_source)
        && inventory.clusters.get(&cluster).is_none();
    is_left.then(|| {
        format!(
            "{cluster} and the claim no longer exist here, so `clusterctl move` probably took them to \
             another management cluster and left this IPAddress behind"
        )
    })
}

impl ClaimEntry<'_> {
    /// How to remove the label or annotation that makes the entry look moved. `None` if it has neither.
    pub fn unmark_as_moved_hint(&self) -> Option<Hint> {
        let marks = |object: &Object| match object.annotations.contains_key(DELETED_FOR_MOVE) {
            true => Command::kubectl("annotate", &object.key).flag(format!("{DELETED_FOR_MOVE}-")),
            false => Command::kubectl("label", &object.key).flag(format!("{CLUSTER_LABEL}-")),
        };
        let advice = "When no management cluster uses the address any more, allow the `release` \
                      command to free it by running";
        let object = self.claim_or_ip_address;
        (self.claim.is_none() || object.annotations.contains_key(DELETED_FOR_MOVE))
            .then(|| Hint::run(advice, marks(object)))
    }
}
