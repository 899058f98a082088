//! Static addresses, endpoints, and addresses from outside the clusters, that a pool could assign again.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::moves::is_in_transit;
use super::{ClaimEntry, pool_argument};
use crate::advice::Command;
use crate::inventory::{AddressUse, Inventory, KnownAddresses, Network, Pool, UseKind};
use crate::object::Scope;
use crate::object::marks::State;

pub struct UnallocatedAddress<'a> {
    pub address: IpAddr,
    pub pool: &'a Pool,
    pub address_use: &'a AddressUse<'a>,
    /// The namespace in which its IPAddress belongs.
    pub namespace: String,
    /// An interrupted command created the IPAddress, but did not confirm it.
    pub is_begun: bool,
}

/// The addresses that are in use but not allocated, and whose user or pool is in scope. If a pool's
/// IPAddresses could not be read, its addresses are included although they may be allocated.
pub fn find_unallocated<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    scope: &Scope,
) -> Vec<UnallocatedAddress<'a>> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    for pool in known_addresses.inventory().pools.iter() {
        let Some(layout) = &pool.layout else { continue };
        let network = Network::of_pool(pool);
        let is_pool_in_scope = pool.scope().is_some() && scope.admits(&pool.object, None);
        for (address, address_use) in known_addresses.within(&layout.allocatable) {
            let is_due = match address_use.in_other_cluster {
                // A Cluster that is being moved here brings its IPAddresses.
                Some(in_other_cluster) => {
                    !in_other_cluster.is_shared
                        && address_use.source != UseKind::Dhcp
                        && !is_in_transit(known_addresses.inventory(), pool, in_other_cluster.peer)
                        && scope.admits(&pool.object, None)
                }
                None => {
                    (matches!(address_use.source, UseKind::Static | UseKind::Endpoint)
                        || address_use.source.is_outside_clusters())
                        && (is_pool_in_scope || known_addresses.is_in(address_use, scope))
                }
            };
            let is_due = is_due
                && (address_use.network == network || known_addresses.serves(pool, address_use.network));
            // If a name server or the like is also a Machine or an endpoint, it is allocated for that.
            let is_own = |it: &AddressUse| {
                matches!(it.source, UseKind::Static | UseKind::Endpoint) && it.network == network
            };
            let is_due = is_due
                && !(address_use.source.is_outside_clusters()
                    && known_addresses.at(address).iter().any(is_own));
            if !is_due || !seen.insert((address, network)) {
                continue;
            }
            // An IPAddress in an overlapping pool counts: the overlap is then the fault.
            let mut ip_addresses = known_addresses.at(address).iter().filter(|other| {
                // A manifest can only ask for an address. A claim in a cluster must also have been given it.
                let is_pending = other.is_request && other.source_object.uid.is_some();
                !is_pending
                    && other.entry.is_some_and(|(key, _)| key == pool.key() || other.network == network)
            });
            let is_begun = ip_addresses.clone().next().is_some();
            if ip_addresses.all(|ip_address| is_unconfirmed(known_addresses, ip_address)) {
                let near = match address_use.in_other_cluster {
                    Some(_) => scope.namespace.as_deref().unwrap_or("default"),
                    None => address_use.namespace(),
                };
                let namespace = pool.scope().unwrap_or(near).to_owned();
                found.push(UnallocatedAddress { address, pool, address_use, namespace, is_begun });
            }
        }
    }
    found
}

fn is_unconfirmed<'a>(known_addresses: &'a KnownAddresses<'a>, address_use: &AddressUse) -> bool {
    let entry = known_addresses
        .ip_address_of(address_use)
        .and_then(|ip_address| ClaimEntry::of(&known_addresses.fleet, &ip_address.claim));
    entry.is_some_and(|entry| {
        let is_pending = entry.claim.is_some_and(|claim| claim.address_ref.is_none());
        entry.has_state(State::Tentative) || entry.has_state(State::Committed) && is_pending
    })
}

pub fn reserve_command(inventory: &Inventory, pool: &Pool, namespace: &str, address: IpAddr) -> Command {
    let pool = pool_argument(inventory, namespace, pool.key());
    Command::new("reserve").namespace(namespace).option("--pool", pool).option("--address", address)
}

pub fn allocate_command(namespace: &str) -> Command {
    Command::new("reserve").flag("--unrecorded").namespace(namespace)
}
