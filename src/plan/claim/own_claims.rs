//! The claims that the plugin has created for a Machine's NICs, and whether the Machine uses them.

use std::net::IpAddr;

use super::work::MachinePlanner;
use crate::inventory::{Fleet, MachineView, Nic};
use crate::object::Key;
use crate::object::marks::{self, Purpose};
use crate::plan::Consumer;

/// The NIC as the consumer of an address.
pub(super) fn consumer(work: &MachinePlanner, nic: usize) -> Consumer {
    let live = work.fleet.inventory.live_object(work.view.key());
    Consumer {
        nic: Some(nic),
        own_claims: unpublished(work, nic),
        ..Consumer::new(work.view.key(), live, work.view.cluster_name())
    }
}

/// The claims that the plugin has created for a NIC, each with its purpose.
pub(super) fn own<'a>(
    work: &MachinePlanner<'_, 'a>,
    nic: usize,
) -> impl Iterator<Item = (&'a Key, Purpose)> + use<'a> {
    let fleet = work.fleet;
    fleet.claims_of(work.view).iter().filter_map(move |key| {
        let marked = fleet
            .claim_or_ip_address(key)
            .filter(|it| it.annotation(marks::NIC) == Some(&nic.to_string()))?;
        Some((*key, Purpose::of(marked)?))
    })
}

pub(super) fn static_address_claims<'a>(
    work: &MachinePlanner<'_, 'a>,
    nic: usize,
) -> impl Iterator<Item = &'a Key> + use<'a> {
    own(work, nic).filter(|(_, purpose)| *purpose == Purpose::Static).map(|(key, _)| key)
}

/// The names of the NIC's own claims that nothing refers to. A change reuses or deletes them.
fn unpublished(work: &MachinePlanner, nic: usize) -> Vec<String> {
    own(work, nic).filter(|(key, _)| !is_published(work, key)).map(|(key, _)| key.name.clone()).collect()
}

pub(super) fn addresses(fleet: &Fleet, claim: &Key) -> Vec<IpAddr> {
    fleet.ip_addresses_of(claim).iter().map(|allocate| allocate.address).collect()
}

/// Whether the Machine or its VM refers to the claim, or has the claim's address.
pub(super) fn is_published(work: &MachinePlanner, claim: &Key) -> bool {
    let view = work.view;
    let fleet = work.fleet;
    let live = fleet.inventory.infra_machines.get_live(view.key()).map(|infra| &infra.nics);
    let mut versions = [&view.nics].into_iter().chain(live).chain(view.vm.map(|vm| &vm.nics));
    versions.any(|nics| is_used(view, nics, claim, &addresses(fleet, claim)))
}

pub(super) fn is_used(view: &MachineView, nics: &[Nic], claim: &Key, addresses: &[IpAddr]) -> bool {
    match view.slot_named(&claim.name) {
        Some((nic, index)) => nics.get(nic).is_some_and(|nic| index < nic.pools.len()),
        None => nics.iter().flat_map(|nic| &nic.addresses).any(|host| addresses.contains(&host.addr())),
    }
}
