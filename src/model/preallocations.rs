//! Addresses that a pool preallocates for hosts, and what stops a host from getting its address.

use std::net::IpAddr;

use super::{hosts, pool_argument};
use crate::advice::Command;
use crate::inventory::{Claim, Fleet, Holding, Inventory, Ledger, MachineGroup, Pool, claim_user};
use crate::object::marks;

/// Why a pending claim does not get a preallocated address.
pub enum PinFault<'a> {
    Outside,
    Taken(&'a Holding<'a>),
    /// The claim is not named after this host, which has the preallocation.
    Ignored(&'a str),
}

pub fn fault<'a>(ledger: &'a Ledger<'a>, pool: &Pool, claim: &Claim) -> Option<(IpAddr, PinFault<'a>)> {
    if claim.address_ref.is_some() || claim.object.is_deleting() {
        return None;
    }
    let Some(&address) = pool.pinned.get(claim.object.name()) else {
        if marks::is_ours(&claim.object) {
            return None;
        }
        let (view, _) = ledger.fleet.user_of(&ledger.inventory().claims.get(&claim.object.key)?.object)?;
        let host = view.host_name()?;
        return Some((pool.pin_of(host)?, PinFault::Ignored(host)));
    };
    if !pool.can_allocate(address) {
        return Some((address, PinFault::Outside));
    }
    let is_rival = |holding: &&Holding| {
        ledger.ip_address_of(holding).is_some_and(|it| it.pool == *pool.key() && it.claim != claim.object.key)
    };
    Some((address, PinFault::Taken(ledger.at(address).iter().find(is_rival)?)))
}

/// The claim whose preallocated address is allocated to another claim. The IPAM controller stops each pass
/// at that claim, before it reaches any IPAddressClaim.
pub fn blocking<'a>(ledger: &'a Ledger<'a>, pool: &Pool) -> Option<&'a Claim> {
    let mut claims =
        pool.pinned.keys().flat_map(|name| ledger.inventory().claims.named(pool.object.namespace(), name));
    claims.find(|claim| {
        claim.pool == *pool.key()
            && claim.error.is_none()
            && matches!(fault(ledger, pool, claim), Some((_, PinFault::Taken(_))))
    })
}

/// The newest claim that could have been named after its host, if it was not. The setting applies
/// to the whole controller, and old claims keep their names.
pub fn not_named_by_host<'a>(fleet: &Fleet<'a>) -> Option<&'a Claim> {
    let claims = fleet.views().filter_map(|view| view.server.as_deref()).flat_map(|server| {
        server.draws.iter().filter(|draw| draw.source.is_native).filter_map(|draw| {
            let claim = fleet.inventory.claims.get(&draw.claim).filter(|it| !marks::is_ours(&it.object))?;
            Some((claim, claim_user(&draw.claim.name, &draw.pool) == server.host_name()))
        })
    });
    let (claim, is_by_host) = claims.max_by_key(|(claim, is_by_host)| (claim.object.created, *is_by_host))?;
    (!is_by_host).then_some(claim)
}

/// How many more free addresses a rolling update can need, if some of its hosts have preallocations.
pub fn need(fleet: &Fleet, group: &MachineGroup, pool: &Pool) -> Option<u128> {
    if pool.pinned.is_empty() {
        return None;
    }
    let spare = hosts::of_group(fleet.inventory, group)?;
    let spare = spare.into_iter().filter(|(_, it)| it.is_spare()).map(|(host, _)| host.object.name());
    let servers = Vec::from_iter(hosts::members(fleet, group).filter_map(|view| view.server.as_deref()));
    let names = Vec::from_iter(servers.iter().filter_map(|server| server.host_name()).chain(spare));
    let unpinned = names.iter().filter(|host| pool.pin_of(host).is_none()).count();
    if unpinned == names.len() || not_named_by_host(fleet).is_some() {
        return None;
    }
    // These Machines free their addresses as they are replaced.
    let drawing = servers.iter().filter(|server| {
        server.use_of_pool(pool.key()).is_some()
            && server.host_name().is_some_and(|it| pool.pin_of(it).is_none())
    });
    Some(group.peak().min(unpinned as u128).saturating_sub(drawing.count() as u128))
}

/// Counts the unused preallocations for the indexes that the data template will use next.
pub fn idle_by_index(inventory: &Inventory, group: &MachineGroup, pool: &Pool) -> u128 {
    let Some(template) = inventory.data_template_of(group) else { return 0 };
    let is_idle = |claim: &&String| {
        let index = claim_user(claim, pool.key()).and_then(|data| template.index_in(data));
        index.is_some_and(|index| u128::from(index) < group.peak())
            && inventory.claims.named(pool.object.namespace(), claim).next().is_none()
    };
    pool.pinned.keys().filter(is_idle).count() as u128
}

/// The command that changes a preallocation, with a placeholder for the address.
pub fn repin_command(inventory: &Inventory, pool: &Pool, claim: &str) -> Command {
    let key = pool.key();
    let namespace = pool.object.namespace();
    let Some(host) = inventory.pinned_host(pool, claim) else { return Command::kubectl("edit", key) };
    let command = Command::new("claim").target(format!("host/{host}")).namespace(namespace);
    command.option("--pool", pool_argument(inventory, namespace, key)).option("--address", "IP")
}

pub fn unpin_command(namespace: &str, host: &str) -> Command {
    Command::new("release").live().target(format!("host/{host}")).namespace(namespace)
}
