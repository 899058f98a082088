//! What `clusterctl move` takes: what a Cluster or an in-cluster pool owns, transitively, and what carries
//! a move label. An object goes only once all its owners have gone, so a claim arrives before its record.

use super::{ClaimRecords, exists};
use crate::advice::{Command, Hint};
use crate::inventory::{CLUSTER_LABEL, Claim, Cluster, Fleet, Inventory, Item, Peer, Pool};
use crate::object::{Key, Object, marks};
use crate::providers::capi::{DELETED_FOR_MOVE, HIERARCHY_LABEL, MOVE_LABEL};
use crate::providers::{self, capi};

/// Why a record would not arrive as it is.
#[derive(Debug, PartialEq, Eq)]
pub enum Hazard {
    LeftBehind,
    /// The same, while it is on its way out.
    Going,
    /// The same, because this owns its claim.
    ForeignOwner(Key),
    /// Nothing pauses its claim, so the target's controller serves that before the record is there.
    Reallocated,
}

pub fn is_labelled(object: &Object) -> bool {
    [MOVE_LABEL, HIERARCHY_LABEL].iter().any(|label| object.labels.contains_key(*label))
}

/// Metal3's pools move only with a Cluster, and pause with it; the in-cluster ones move by themselves.
pub fn follows_cluster(pool: &Key) -> Option<bool> {
    Some(providers::ipam(&pool.kind)?.cluster_field().is_some())
}

/// A global pool is copied, and a Metal3 pool that nothing takes along is not moved at all.
pub fn stays_on_source(pool: &Pool) -> bool {
    let is_taken_along =
        pool.cluster.is_some() || is_labelled(&pool.object) || !pool.object.owners.is_empty();
    pool.scope().is_none() || follows_cluster(pool.key()) == Some(true) && !is_taken_along
}

/// Such a pool is deleted from the source, which its webhook refuses while it has a record.
pub fn must_be_emptied(pool: &Pool) -> bool {
    pool.scope().is_some() && follows_cluster(pool.key()) == Some(false)
}

/// Nothing for a manifest, a pool whose addresses live in another system, or one that no move concerns.
pub fn hazard(inventory: &Inventory, entry: &ClaimRecords) -> Option<Hazard> {
    let pool = inventory.pool(entry.pool)?;
    let object = entry.claim_or_record;
    let is_paused_with_cluster = follows_cluster(entry.pool)?;
    let is_known = entry.claim.is_some() || inventory.is_missing(entry.key);
    if entry.records.is_empty() || object.created.is_none() || !is_known {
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
        return Some(Hazard::ForeignOwner(owner.clone()));
    }
    let has_lost_owner = owners.iter().any(|owner| exists(inventory, owner) == Some(false));
    let is_taken = |object: &Object| is_labelled(object) || !object.owners.is_empty();
    // A controller's own records always have their claim and pool as owners.
    let mut own_records = entry.records.iter().filter(|it| marks::is_ours(&it.object) && !it.is_twin);
    if has_lost_owner || !is_taken(object) || !own_records.all(|record| is_taken(&record.object)) {
        let is_going = has_lost_owner || entry.deleting().is_some();
        return Some(if is_going { Hazard::Going } else { Hazard::LeftBehind });
    }
    let is_held_back = entry.claim.is_none_or(|claim| claim.cluster.is_some() || claim.is_parked);
    let hazard = if entry.deleting().is_some() { Hazard::Going } else { Hazard::Reallocated };
    (!is_held_back && !is_paused_with_cluster && !pool.is_paused).then_some(hazard)
}

/// The object that should own an ownerless claim whose address `user` has.
pub fn rightful_owner<'a>(fleet: &Fleet<'a>, entry: &ClaimRecords<'a>, user: &Key) -> Option<&'a Object> {
    let inventory = fleet.inventory;
    let owner = match fleet.view(user) {
        // A server that is yet to get its addresses has only the claim's name in common with it.
        Some(view) if view.server.is_some() && !view.is_configured() => None,
        Some(view) => fleet.user_of(entry.claim_or_record).map(|_| view.claim_owner(&entry.key.name)),
        None => {
            inventory.clusters.get(user).map(Item::object).or(inventory.links.get(user).map(Item::object))
        }
    };
    owner.filter(|it| {
        entry.claim.is_some() && entry.owners().is_empty() && it.namespace() == entry.key.namespace
    })
}

/// The paused Cluster with which an object may be moving. What belongs to no cluster moves when all of its
/// namespace's do.
pub fn pausing_cluster<'a>(
    inventory: &'a Inventory,
    namespace: &str,
    name: Option<&str>,
) -> Option<&'a Cluster> {
    let clusters = inventory.clusters.in_namespace(namespace);
    let own = Vec::from_iter(clusters.filter(|it| name.is_none_or(|name| name == it.object.name())));
    own.first().copied().filter(|_| own.iter().all(|cluster| cluster.is_paused))
}

/// Whether another management cluster has the same pool, as one side of a move that is under way.
pub fn is_in_transit(inventory: &Inventory, pool: &Pool, peer: &Peer) -> bool {
    let is_paused = |side| pausing_cluster(side, pool.object.namespace(), None).is_some();
    peer.inventory.pools.get(pool.key()).is_some() && (is_paused(inventory) || is_paused(&peer.inventory))
}

pub fn attach_command(namespace: &str) -> Command {
    Command::new("reserve").live().flag("--attach").namespace(namespace)
}

/// Why an entry looks like one whose user a move has taken to another management cluster. There it
/// still has the address, and here only this record keeps the pool from giving it out.
pub fn left_by_move(inventory: &Inventory, entry: &ClaimRecords) -> Option<String> {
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

impl ClaimRecords<'_> {
    /// Nothing for a record that does not look moved by itself.
    pub fn way_out_of_move(&self) -> Option<Hint> {
        let marks = |object: &Object| match object.annotations.contains_key(DELETED_FOR_MOVE) {
            true => Command::kubectl("annotate", &object.key).flag(format!("{DELETED_FOR_MOVE}-")),
            false => Command::kubectl("label", &object.key).flag(format!("{CLUSTER_LABEL}-")),
        };
        let advice = "Once nothing has the address, wherever that cluster is managed, let `release` free it";
        let object = self.claim_or_record;
        (self.claim.is_none() || object.annotations.contains_key(DELETED_FOR_MOVE))
            .then(|| Hint::run(advice, marks(object)))
    }
}
