//! Load balancers' ranges that overlap a pool, or contain an address in use.

use super::{Audit, duplicates};
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{AddressUse, Pool, UseKind};
use crate::net::{AddressRange, AddressSet};
use crate::object::marks::NETWORK;

pub(super) fn findings<'a>(audit: &Audit<'a>) -> Vec<Finding> {
    if audit.known_addresses.ranges.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::from_iter(audit.inventory.pools.iter().flat_map(|pool| overlaps(audit, pool)));
    found.extend(
        audit.known_addresses.ranges.iter().flat_map(|(range, balancer)| exposed(audit, *range, balancer)),
    );
    found
}

/// The load balancers' ranges that overlap the pool. Addresses that are reserved in the pool do not count,
/// because a reservation is how a pool leaves addresses to a load balancer.
fn overlaps(audit: &Audit, pool: &Pool) -> Vec<Finding> {
    let known_addresses = audit.known_addresses;
    let reach = pool.reach();
    let is_set_aside =
        |it: &AddressUse| it.machine.is_none() && it.entry.is_some_and(|(key, _)| key == pool.key());
    let open = reach.without(
        &known_addresses.within(&reach).filter(|(_, it)| is_set_aside(it)).map(|(it, _)| it).collect(),
    );
    let is_due =
        |it: &AddressUse| known_addresses.blocks(it, pool) && (audit.covers_pool(pool) || audit.covers(it));
    let finding = |(shared, balancer): (AddressSet, &AddressUse)| {
        let message = format!(
            "{} can assign {}, which is also {balancer}",
            pool.key(),
            words::some_of(shared.ranges(), 3)
        );
        Finding::new(Code::PoolOverlap, pool.key(), message)
            .pool(pool.key())
            .context(balancer.context())
            .hint(format!(
                "Remove these addresses from the pool or from the load balancer's range. If the two are on \
                 isolated networks, annotate one of them with {NETWORK}=NAME instead."
            ))
    };
    known_addresses.ranges_within(&open).filter(|(_, balancer)| is_due(balancer)).map(finding).collect()
}

/// The addresses in use inside a load balancer's range. A range of one address does not count, because
/// that is how a Service is given a node's own address.
fn exposed<'a>(audit: &Audit<'a>, range: AddressRange, balancer: &AddressUse<'a>) -> Vec<Finding> {
    let is_exposed = |address_use: &AddressUse<'a>| {
        (address_use.source == UseKind::Static
            || address_use.source == UseKind::Endpoint && duplicates::is_announced(audit, address_use))
            && address_use.network == balancer.network
            && (audit.covers(address_use) || audit.covers(balancer))
    };
    let set = AddressSet::from_iter((range.size() > 1).then_some(range));
    let mut in_use =
        Vec::from_iter(audit.known_addresses.within(&set).filter(|(_, address_use)| is_exposed(address_use)));
    in_use.dedup_by_key(|(address, _)| *address);
    let finding = |(address, address_use)| {
        let message =
            format!("{address} is {address_use}, but {} could also assign it to a Service", balancer.used_by);
        let finding = Finding::of_address_use(Code::UnrecordedAddress, address_use, message).warning();
        finding
            .address(address)
            .hint(format!("Split the load balancer's range {range} so that it leaves out {address}."))
    };
    in_use.into_iter().map(finding).collect()
}
