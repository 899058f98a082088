//! What `clusterctl move` takes: what a Cluster owns, transitively, and what carries a move label.

use super::ClaimRecords;
use crate::advice::{Command, Hint};
use crate::inventory::{CLUSTER_LABEL, Inventory, Pool};
use crate::object::{Key, Object};
use crate::providers::capi::{DELETED_FOR_MOVE, HIERARCHY_LABEL, MOVE_LABEL};
use crate::providers::{self, capi};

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
    pub fn way_out_of_move(&self) -> Hint {
        let marks = |object: &Object| match object.annotations.contains_key(DELETED_FOR_MOVE) {
            true => Command::kubectl("annotate", &object.key).flag(format!("{DELETED_FOR_MOVE}-")),
            false => Command::kubectl("label", &object.key).flag(format!("{CLUSTER_LABEL}-")),
        };
        let advice = "Once nothing has the address, wherever that cluster is managed, let `release` free it";
        Hint::run(advice, marks(self.claim_or_record))
    }
}
