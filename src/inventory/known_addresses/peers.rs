//! Adds the addresses that are in use in other management clusters.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::address_use::InOtherCluster;
use super::{Holding, Source, collect};
use crate::inventory::{Fleet, Inventory};
use crate::net::AddressRange;

pub(super) fn add<'a>(
    inventory: &'a Inventory,
    holdings: &mut BTreeMap<IpAddr, Vec<Holding<'a>>>,
    ranges: &mut Vec<(AddressRange, Holding<'a>)>,
) {
    for peer in &inventory.peers {
        let fleet = Fleet::new(&peer.inventory);
        for (range, holding) in collect::ranges(&fleet) {
            let abroad = Some(InOtherCluster { peer, entry: None, is_shared: false });
            ranges.push((range, Holding { abroad, ..holding }));
        }
        for (address, theirs) in collect::holdings(&fleet) {
            let known = holdings.entry(address).or_default();
            let earlier = known.len();
            for holding in theirs {
                let namesake = holding.cluster.and_then(|name| inventory.cluster(holding.namespace(), name));
                let is_shared = namesake.is_some_and(|cluster| peer.copy_of(inventory, cluster).is_some());
                let abroad = Some(InOtherCluster { peer, entry: holding.entry, is_shared });
                let holding = Holding { entry: None, abroad, ..holding };
                if !known.iter().take(earlier).any(|original| is_copy(&holding, original)) {
                    known.push(holding);
                }
            }
            known.sort_by_key(|holding| holding.source == Source::Reported);
        }
    }
}

/// Whether two uses are the same object in two management clusters. A move copies objects, and leaves the
/// IPAddresses of a global pool behind without their machines.
fn is_copy(holding: &Holding, original: &Holding) -> bool {
    let is_left = holding.entry_anywhere().is_some() && holding.machine.is_none();
    let is_same_object = holding.source_object.uid == original.source_object.uid;
    (holding.source, &holding.source_object.key) == (original.source, &original.source_object.key)
        && (is_left || is_same_object || holding.source == Source::Gateway || holding.site().is_none())
}
