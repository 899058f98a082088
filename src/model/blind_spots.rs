//! What could use an address without the plugin being able to tell.

use crate::advice::Hint;
use crate::inventory::{Inventory, Network};
use crate::net::AddressSet;
use crate::object::Key;
use crate::providers::{KindGroup, is_of};

/// Addresses that are about to be put to use, or to be called free.
pub struct Wanted<'a> {
    pub addresses: &'a AddressSet,
    pub network: Network<'a>,
    /// The infrastructure machine, Cluster, claim or pool that gets them.
    pub user: &'a Key,
    /// The name of the user's Cluster.
    pub cluster: Option<&'a str>,
}

pub struct BlindSpot {
    /// Completes "the address may be in use, because …".
    pub reason: String,
    pub cure: Hint,
}

pub struct BlindSpots(Vec<BlindSpot>);

impl BlindSpots {
    pub fn new(inventory: &Inventory) -> Self {
        let gaps = inventory.coverage.gaps.iter().filter(|gap| is_of(&gap.kind, KindGroup::LEDGER));
        let spots = gaps.map(|gap| BlindSpot {
            reason: format!("{} could not be listed: {}", gap.kind.qualified(), gap.reason),
            cure: "Run the command with the role netplan-viewer in all namespaces.".into(),
        });
        Self(spots.collect())
    }

    /// The first thing that could hide a user of the addresses.
    pub fn hiding(&self, wanted: &Wanted) -> Option<&BlindSpot> {
        let Wanted { addresses, network: _, user: _, cluster: _ } = wanted;
        self.0.first().filter(|_| !addresses.is_empty())
    }
}
