//! Load balancers' ranges that reach into a pool, or over an address in use.

use super::{Audit, duplicates};
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Holding, Pool, Source};
use crate::net::{AddressRange, AddressSet};
use crate::object::marks::NETWORK;

pub(super) fn findings<'a>(audit: &Audit<'a>) -> Vec<Finding> {
    let pools = audit.inventory.pools.iter().filter(|_| !audit.ledger.ranges.is_empty());
    let mut found = Vec::from_iter(pools.flat_map(|pool| overlaps(audit, pool)));
    found.extend(audit.ledger.ranges.iter().flat_map(|(range, balancer)| exposed(audit, *range, balancer)));
    found
}

/// What the pool has reserved is the load balancer's to use.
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
            "{} can hand out {}, which is {balancer}",
            pool.key(),
            words::some_of(shared.ranges(), 3)
        );
        Finding::new(Code::PoolOverlap, pool.key(), message)
            .pool(pool.key())
            .context(balancer.context())
            .hint(format!(
                "Take the range out of one. If their networks are separate, annotate one {NETWORK}=NAME."
            ))
    };
    ledger.ranges_within(&open).filter(|(_, balancer)| is_due(balancer)).map(finding).collect()
}

/// A range of one address is how a node's own is lent to a Service.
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
        let message = format!("{address} is {holding}, and {} could give it out", balancer.holder);
        let finding = Finding::of_holding(Code::UnrecordedAddress, holding, message).warning();
        finding.address(address).hint(format!("Split the range {range} around it."))
    };
    held.into_iter().map(finding).collect()
}
