//! Another management cluster, which is only read, and only for the addresses that it holds.

use super::{Cluster, Inventory};

#[derive(Clone)]
pub struct Peer {
    pub context: String,
    pub inventory: Inventory,
    /// Why nothing of it could be read.
    pub failure: Option<String>,
}

impl Peer {
    /// Why it may hold more than is known.
    pub fn gap(&self) -> Option<String> {
        let unlisted = || self.inventory.coverage.gaps.first().map(|gap| gap.reason.clone());
        let mut unread = self.inventory.malformed.iter().filter(|(_, object)| object.is_unread);
        let malformed = || unread.next().map(|(key, _)| format!("{key} is malformed"));
        let reason = self.failure.clone().or_else(unlisted).or_else(malformed)?;
        Some(format!("context {} could not be read in full: {reason}", self.context))
    }

    /// Its copy of a Cluster, as during a move, which changes UIDs but neither names nor endpoints.
    pub fn copy_of(&self, cluster: &Cluster) -> Option<&Cluster> {
        let copy = self.inventory.clusters.get(&cluster.object.key)?;
        cluster.endpoint.iter().zip(&copy.endpoint).all(|(own, other)| own == other).then_some(copy)
    }
}
