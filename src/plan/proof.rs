//! The safety check that every plan must pass to delete an IPAddress or to remove a finalizer.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use super::Release;
use crate::inventory::{Check, Inventory, KnownAddresses, Nic, UseKind};
use crate::model::{ClaimEntry, ClaimUse, UseChecker, finalizers_of};
use crate::object::Key;
use crate::object::marks::{self, Purpose, State};
use crate::providers::{self, FinalizerOwner, capi};

/// Why an address is to be freed.
#[derive(Clone, Copy)]
pub enum DeletionReason<'k> {
    /// The user asked for it with `release`. The flag says that the IPAM controllers are stopped.
    Request { without_controller: bool },
    /// This Machine, Cluster or claim stops using the address in the same job.
    GivenUpBy(&'k Key),
}

impl Release {
    /// The deletion of a claim and its IPAddresses if nothing uses them, or else the reason why they must
    /// stay.
    pub fn if_proven_unused<'a>(
        checker: &UseChecker<'a>,
        entry: &ClaimEntry<'a>,
        ground: DeletionReason,
    ) -> Result<Self, ClaimUse> {
        let departing_user = if let DeletionReason::GivenUpBy(key) = ground { Some(key) } else { None };
        match checker.use_of(entry, departing_user) {
            ClaimUse::Unused(_) => {}
            ClaimUse::Reserved if departing_user.is_none() => {}
            kept => return Err(kept),
        }
        let inventory = checker.known_addresses.inventory();
        let (stale, lasting): (Vec<_>, Vec<_>) =
            finalizers_of(inventory, entry).into_iter().partition(|finalizer| match ground {
                DeletionReason::Request { without_controller } => {
                    finalizer.is_stale || finalizer.awaits_controller && without_controller
                }
                // The user has not asked to bypass the IPAM controller.
                DeletionReason::GivenUpBy(_) => {
                    let is_consumers =
                        matches!(providers::keeper(finalizer.finalizer), Some(FinalizerOwner::Consumer(_)));
                    finalizer.is_stale && (is_consumers || finalizer.object.key != *entry.key)
                }
            });
        let rests = !lasting.is_empty()
            && lasting.iter().all(|finalizer| finalizer.awaits_controller || finalizer.is_stale);
        // Only the IPAM provider can free an address in an external system, and the provider then deletes the
        // IPAddress.
        let is_writable = providers::ipam(&entry.pool.kind).is_some();
        let ip_addresses = entry.ip_addresses.iter().map(|ip_address| &ip_address.object);
        let ip_addresses = ip_addresses.filter(|ip_address| is_writable && !ip_address.is_from_file());
        let unfinished =
            entry.objects().filter(|it| State::of(it).is_some_and(|state| state != State::Committed));
        Ok(Self {
            claim: entry.key.clone(),
            uid: inventory.claims.get_live(entry.key).and_then(|claim| claim.object.uid.clone()),
            is_parked: entry.claim.is_some_and(|claim| claim.is_parked),
            ip_addresses: ip_addresses
                .map(|ip_address| (ip_address.key.clone(), ip_address.uid.clone()))
                .collect(),
            stale_finalizers: stale.iter().map(|finalizer| finalizer.finalizer.to_owned()).collect(),
            must_finish: true,
            rest: match inventory.pool(entry.pool) {
                Some(pool) if rests => pool.reuse_grace(),
                _ => Duration::ZERO,
            },
            unfinished: unfinished.map(|object| object.key.clone()).collect(),
            publishers: publishers(checker.known_addresses, entry),
        })
    }
}

/// The objects that `claim` or `byo-endpoint` would patch to publish an address that it has allocated.
fn publishers<'a>(known_addresses: &'a KnownAddresses<'a>, entry: &ClaimEntry<'a>) -> Vec<Check> {
    let fleet = &known_addresses.fleet;
    let inventory = known_addresses.inventory();
    let view = fleet.user_of(entry.claim_or_ip_address).map(|(view, _)| view);
    let mut keys = BTreeSet::new();
    match entry.purpose() {
        Some(Purpose::Nic | Purpose::Static) => {
            keys.extend(view.map(|view| view.key().clone()).into_iter().chain(consumers(inventory, entry)));
            keys.retain(|key| providers::machines(&key.kind).is_some());
        }
        Some(Purpose::Endpoint) => {
            keys.extend(entry.cluster().map(|name| entry.key.sibling(capi::CLUSTER, name)));
            let cluster = keys.first().and_then(|key| inventory.clusters.get_live(key));
            let parts = cluster.iter().flat_map(|it| it.infrastructure.iter().chain(&it.control_plane));
            keys.extend(parts.filter(|part| providers::reader(&part.kind).is_some()).cloned());
        }
        _ => {}
    }
    // If the NIC already refers to the pool, its claim is being replaced.
    let slot = view.and_then(|view| {
        let (nic, index) = view.slot_named(&entry.key.name)?;
        let (reference, fixed) =
            view.nics.get(nic).map_or((None, 0), |it| (it.pools.get(index), it.fixed_pools()));
        // An infrastructure machine that is read by itself has none of its cluster's pools.
        (reference != Some(entry.pool)).then_some((nic, index.checked_sub(fixed)?))
    });
    let addresses: Vec<_> = entry.ip_addresses.iter().map(|ip_address| ip_address.address).collect();
    let check = |key: &Key| {
        let subject = key.clone();
        let addresses = addresses.clone();
        let pool = entry.pool.clone();
        Check::new(key, "no other command is assigning the address", move |seen| {
            let machines = seen.infra_machines.iter().zip(slot);
            let mut nics =
                machines.filter_map(|(machine, (nic, index))| Some((machine.nics.get(nic)?, index)));
            let names_pool = |(nic, index): (&Nic, usize)| match nic.pool_families {
                Some(_) => nic.pools.contains(&pool),
                None => nic.pools.get(index) == Some(&pool),
            };
            (nics.any(names_pool) || has_any(seen, &addresses))
                .then(|| format!("the address has just been assigned to {subject}, so it was not freed"))
        })
    };
    keys.iter().map(check).collect()
}

fn has_any(seen: &Inventory, addresses: &[IpAddr]) -> bool {
    let known_addresses = KnownAddresses::new(seen);
    addresses
        .iter()
        .flat_map(|address| known_addresses.at(*address))
        .any(|address_use| address_use.source != UseKind::Gateway)
}

/// The objects that a claim's consumer annotation can mean. There may be several, because the annotation has
/// no API group.
pub(super) fn consumers(inventory: &Inventory, entry: &ClaimEntry) -> Vec<Key> {
    let Some((kind, name)) =
        entry.claim_or_ip_address.annotation(marks::CONSUMER).and_then(|mark| mark.split_once('/'))
    else {
        return Vec::new();
    };
    let kinds = inventory.coverage.api_versions.keys().filter(|served| served.name() == kind);
    kinds.map(|kind| entry.key.sibling(kind.clone(), name)).collect()
}

#[cfg(test)]
mod tests;
