//! Load balancers' ranges that overlap a pool, or contain an address in use.

use super::{Audit, duplicates};
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Holding, Pool, Source};
use crate::net::{AddressRange, AddressSet};
use crate::object::marks::NETWORK;

pub(super) fn findings<'a>(audit: &Audit<'a>) -> Vec<Finding> {
    if audit.ledger.ranges.is_empty() {
        return Vec::new();
    }
    let mut found = Vec::from_iter(audit.inventory.pools.iter().flat_map(|pool| overlaps(audit, pool)));
    found.extend(audit.ledger.ranges.iter().flat_map(|(range, balancer)| exposed(audit, *range, balancer)));
    found
}

/// The load balancers' ranges that overlap the pool. Addresses that are reserved in the pool do not count,
/// because a reservation is how a pool leaves addresses to a load balancer.
fn overlaps(audit: &Audit, pool: &Pool) -> Vec<Finding> {
    let ledger = audit.ledger;
    let reach = pool.reach();
    let is_set_aside =
        |it: &Holding| it.machine.is_none() && it.entry.is_some_and(|(key, _)| key == pool.key());
    let open =
        reach.without(&ledger.within(&reach).filter(|(_, it)| is_set_aside(it)).map(|(it, _)| it).collect());
    let is_due = |it: &Holding| ledger.blocks(it, pool) && (audit.covers_pool(pool) || audit.covers(it));
    let finding = |(shared, balancer): (AddressSet, &Holding)| {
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
    ledger.ranges_within(&open).filter(|(_, balancer)| is_due(balancer)).map(finding).collect()
}

/// The addresses in use inside a load balancer's range. A range of one address does not count, because
/// that is how a Service is given a node's own address.
fn exposed<'a>(audit: &Audit<'a>, range: AddressRange, balancer: &Holding<'a>) -> Vec<Finding> {
    let is_exposed = |holding: &Holding<'a>| {
        (holding.source == Source::Static
            || holding.source == Source::Endpoint && duplicates::is_announced(audit, holding))
            && holding.network == balancer.network
            && (audit.covers(holding) || audit.covers(balancer))
    };
    let set = AddressSet::from_iter((range.size() > 1).then_some(range));
    let mut held = Vec::from_iter(audit.ledger.within(&set).filter(|(_, holding)| is_exposed(holding)));
    held.dedup_by_key(|(address, _)| *address);
    let finding = |(address, holding)| {
        let message =
            format!("{address} is {holding}, but {} could also assign it to a Service", balancer.holder);
        let finding = Finding::of_holding(Code::UnrecordedAddress, holding, message).warning();
        finding
            .address(address)
            .hint(format!("Split the load balancer's range {range} so that it leaves out {address}."))
    };
    held.into_iter().map(finding).collect()
}
