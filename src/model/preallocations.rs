//! Addresses that a pool preallocates for hosts, and what stops a host from getting its address.

use std::net::IpAddr;

use super::{hosts, pool_argument};
use crate::advice::Command;
use crate::inventory::{AddressUse, Claim, Fleet, Inventory, KnownAddresses, MachineGroup, Pool, claim_user};
use crate::object::marks;

/// Why a pending claim does not get a preallocated address.
pub enum PreallocationFault<'a> {
    Outside,
    Taken(&'a AddressUse<'a>),
    /// The claim is not named after this host, which has the preallocation.
    Ignored(&'a str),
}

pub fn fault<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    pool: &Pool,
    claim: &Claim,
) -> Option<(IpAddr, PreallocationFault<'a>)> {
    if claim.address_ref.is_some() || claim.object.is_deleting() {
        return None;
    }
    let Some(&address) = pool.preallocated.get(claim.object.name()) else {
        if marks::is_ours(&claim.object) {
            return None;
        }
        let (view, _) = known_addresses
            .fleet
            .user_of(&known_addresses.inventory().claims.get(&claim.object.key)?.object)?;
        let host = view.host_name()?;
        return Some((pool.preallocation_of(host)?, PreallocationFault::Ignored(host)));
    };
    if !pool.can_allocate(address) {
        return Some((address, PreallocationFault::Outside));
    }
    let is_rival = |address_use: &&AddressUse| {
        known_addresses
            .ip_address_of(address_use)
            .is_some_and(|it| it.pool == *pool.key() && it.claim != claim.object.key)
    };
    Some((address, PreallocationFault::Taken(known_addresses.at(address).iter().find(is_rival)?)))
}

/// The claim whose preallocated address is allocated to another claim. The IPAM controller stops each pass
/// at that claim, before it reaches any IPAddressClaim.
pub fn blocking<'a>(known_addresses: &'a KnownAddresses<'a>, pool: &Pool) -> Option<&'a Claim> {
    let mut claims = pool
        .preallocated
        .keys()
        .flat_map(|name| known_addresses.inventory().claims.named(pool.object.namespace(), name));
    claims.find(|claim| {
        claim.pool == *pool.key()
            && claim.error.is_none()
            && matches!(fault(known_addresses, pool, claim), Some((_, PreallocationFault::Taken(_))))
    })
}

/// The newest claim that could have been named after its host, if it was not. The setting applies
/// to the whole controller, and old claims keep their names.
pub fn not_named_by_host<'a>(fleet: &Fleet<'a>) -> Option<&'a Claim> {
    let claims = fleet.views().filter_map(|view| view.metal_machine.as_deref()).flat_map(|metal_machine| {
        metal_machine.pool_uses.iter().filter(|pool_use| pool_use.source.is_native).filter_map(|pool_use| {
            let claim =
                fleet.inventory.claims.get(&pool_use.claim).filter(|it| !marks::is_ours(&it.object))?;
            Some((claim, claim_user(&pool_use.claim.name, &pool_use.pool) == metal_machine.host_name()))
        })
    });
    let (claim, is_by_host) = claims.max_by_key(|(claim, is_by_host)| (claim.object.created, *is_by_host))?;
    (!is_by_host).then_some(claim)
}

/// How many more free addresses a rolling update can need, if some of its hosts have preallocations.
pub fn need(fleet: &Fleet, group: &MachineGroup, pool: &Pool) -> Option<u128> {
    if pool.preallocated.is_empty() {
        return None;
    }
    let spare = hosts::of_group(fleet.inventory, group)?;
    let spare = spare.into_iter().filter(|(_, it)| it.is_spare()).map(|(host, _)| host.object.name());
    let servers =
        Vec::from_iter(hosts::members(fleet, group).filter_map(|view| view.metal_machine.as_deref()));
    let names =
        Vec::from_iter(servers.iter().filter_map(|metal_machine| metal_machine.host_name()).chain(spare));
    let unpinned = names.iter().filter(|host| pool.preallocation_of(host).is_none()).count();
    if unpinned == names.len() || not_named_by_host(fleet).is_some() {
        return None;
    }
    // These Machines free their addresses as they are replaced.
    let using_pool = servers.iter().filter(|metal_machine| {
        metal_machine.use_of_pool(pool.key()).is_some()
            && metal_machine.host_name().is_some_and(|it| pool.preallocation_of(it).is_none())
    });
    Some(group.peak().min(unpinned as u128).saturating_sub(using_pool.count() as u128))
}

/// Counts the unused preallocations for the indexes that the data template will use next.
pub fn idle_by_index(inventory: &Inventory, group: &MachineGroup, pool: &Pool) -> u128 {
    let Some(template) = inventory.data_template_of(group) else { return 0 };
    let is_idle = |claim: &&String| {
        let index = claim_user(claim, pool.key()).and_then(|data| template.index_in(data));
        index.is_some_and(|index| u128::from(index) < group.peak())
            && inventory.claims.named(pool.object.namespace(), claim).next().is_none()
    };
    pool.preallocated.keys().filter(is_idle).count() as u128
}

/// The command that changes a preallocation, with a placeholder for the address.
pub fn repin_command(inventory: &Inventory, pool: &Pool, claim: &str) -> Command {
    let key = pool.key();
    let namespace = pool.object.namespace();
    let Some(host) = inventory.preallocated_host(pool, claim) else { return Command::kubectl("edit", key) };
    let command = Command::new("claim").target(format!("host/{host}")).namespace(namespace);
    command.option("--pool", pool_argument(inventory, namespace, key)).option("--address", "IP")
}

pub fn remove_preallocation_command(namespace: &str, host: &str) -> Command {
    Command::new("release").live().target(format!("host/{host}")).namespace(namespace)
}
