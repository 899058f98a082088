//! Faults of pools: `pool-overlap`, `pool-invalid`, `out-of-range`, and a deletion that hangs.

use std::collections::{BTreeSet, HashSet};

use super::Audit;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::{CLUSTER_LABEL, Network, Pool, Record};
use crate::net::AddressRange;
use crate::object::marks::NETWORK;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = overlaps(audit);
    for pool in audit.inventory.pools.iter().filter(|pool| audit.covers_pool(pool)) {
        found.extend(invalid(pool));
        found.extend(open_gateways(audit, pool));
        found.extend(super::pins::findings(audit, pool));
        found.extend(stuck(audit, pool));
    }
    found.extend(audit.inventory.records.iter().filter_map(|record| out_of_range(audit, record)));
    found
}

fn finding(code: Code, pool: &Pool, message: String) -> Finding {
    Finding::new(code, pool.key(), message).pool(pool.key())
}

/// One sweep over all ranges, each compared with the earlier one that reaches furthest.
fn overlaps(audit: &Audit) -> Vec<Finding> {
    let mut ranges = Vec::new();
    for pool in audit.inventory.pools.iter() {
        let own = pool.layout.iter().flat_map(|layout| layout.allocatable.ranges());
        ranges.extend(own.map(|range| (Network::of_pool(pool), range, pool)));
    }
    ranges.sort_by_key(|(network, range, _)| (*network, *range));
    let (mut found, mut pairs) = (Vec::new(), HashSet::new());
    let mut furthest: Option<(Network, AddressRange, &Pool)> = None;
    for (network, range, pool) in ranges {
        let earlier = furthest.filter(|(other, reach, _)| *other == network && reach.last() >= range.first());
        if let Some((_, _, other)) = earlier {
            let is_new = pairs.insert((pool.key().min(other.key()), pool.key().max(other.key())));
            let pair =
                [(pool, other), (other, pool)].into_iter().find(|(own, _)| is_new && audit.covers_pool(own));
            found.extend(pair.and_then(|(own, other)| overlap(own, other)));
        }
        if earlier.is_none_or(|(_, reach, _)| reach.last() < range.last()) {
            furthest = Some((network, range, pool));
        }
    }
    found
}

fn overlap(pool: &Pool, other: &Pool) -> Option<Finding> {
    let shared = pool.layout.as_ref()?.allocatable.intersection(&other.layout.as_ref()?.allocatable);
    let ranges = words::some_of(shared.ranges(), 3);
    let message = format!("{} and {} can both hand out {ranges}", pool.key(), other.key());
    let hint = format!(
        "Take the range out of one. If their networks are separate, annotate the pools {NETWORK}=NAME."
    );
    Some(finding(Code::PoolOverlap, pool, message).hint(hint))
}

fn invalid(pool: &Pool) -> Option<Finding> {
    let message = format!("{} is invalid: {}", pool.key(), pool.invalid.as_ref()?);
    Some(finding(Code::PoolInvalid, pool, message).suggest("Mend it", Command::kubectl("edit", pool.key())))
}

/// Metal3 hands out a gateway that lies in a range.
fn open_gateways(audit: &Audit, pool: &Pool) -> Vec<Finding> {
    let mut gateways: BTreeSet<_> = pool.gateways().filter(|gateway| pool.can_allocate(*gateway)).collect();
    gateways.retain(|gateway| {
        audit.pools.free_count(pool).is_some() && !audit.ledger.recorded(pool).contains(*gateway)
    });

    let open = |gateway| {
        let reserve = audit.reserve(pool, pool.object.namespace(), gateway).option("--reason", "gateway");
        finding(Code::PoolInvalid, pool, format!("{} could hand out its own gateway, {gateway}", pool.key()))
            .address(gateway)
            .fixes(pool.invalid.is_none().then_some(reserve))
            .hint("Taking the gateway out of the pool's ranges also cures it.")
    };
    gateways.into_iter().map(open).collect()
}

fn out_of_range(audit: &Audit, record: &Record) -> Option<Finding> {
    let pool =
        audit.inventory.pool(&record.pool).filter(|pool| pool.layout.is_some() && pool.invalid.is_none())?;
    let (address, cluster) = (record.address, record.object.label(CLUSTER_LABEL));
    // A manifest that shrinks a pool puts live records outside it.
    let is_covered = audit.scope.admits(&record.object, cluster)
        || pool.object.is_from_file() && audit.covers_pool(pool) && !record.object.is_from_file();
    if pool.can_allocate(address) || record.is_twin || !is_covered {
        return None;
    }
    let message = format!("{address} ({}) is not among the addresses of {}", record.object.key, pool.key());
    let finding = Finding::new(Code::OutOfRange, &record.object.key, message).warning();
    let finding = finding.cluster(cluster).pool(pool.key()).address(address);
    Some(
        finding
            .suggest("Replace its machine, or make the pool cover it", Command::kubectl("edit", pool.key())),
    )
}

fn stuck(audit: &Audit, pool: &Pool) -> Option<Finding> {
    let since = pool.object.deleting_since.filter(|since| audit.clock.is_old(Some(*since)))?;
    let why = match audit.ledger.recorded(pool).size() {
        0 => "its controller has not removed it".to_owned(),
        left => format!("it still records {}", words::count(left, "address")),
    };
    let (key, age) = (pool.key(), words::span(audit.clock.seconds_since(since)));
    let names = words::join(&pool.object.finalizers, " and ");
    let message = format!("{key} was deleted {age} ago, but the finalizer {names} stays because {why}");
    let hint = "Move its machines to another pool, release the rest, and see that its controller runs.";
    Some(finding(Code::StuckDeleting, pool, message).warning().hint(hint))
}
