//! A NIC that refers to pools. Its claims are created with the names that the infrastructure provider
//! expects.

use std::net::IpAddr;

use super::work::MachinePlanner;
use super::{leftovers, range, slot};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{Nic, Pool};
use crate::net::AddressSpec;
use crate::providers::claims;

/// A pool, and the address in it if one was named.
pub(super) type PoolAddress<'a> = (&'a Pool, Option<IpAddr>);

/// Pairs each named address with its pool.
pub(super) fn pool_uses<'a>(
    work: &MachinePlanner<'_, 'a>,
    nic: usize,
    pools: &[&'a Pool],
    specs: &[AddressSpec],
) -> Result<Vec<PoolAddress<'a>>> {
    let mut pool_uses: Vec<PoolAddress> = pools.iter().map(|pool| (*pool, None)).collect();
    for spec in specs {
        let range = spec.range();
        let open = pool_uses.iter_mut().filter(|(_, address)| address.is_none());
        let misfit = |pool: &Pool| (!pool.can_allocate(range.first()), pool.family() != Some(range.family()));
        let Some((pool, address)) = open.min_by_key(|(pool, _)| misfit(pool)) else {
            return Err(unusable!("there are more --address values than --pool values")
                .hint("Give at most one --address for each --pool."));
        };
        let chosen = range::choose_from_range(work, nic, *spec, Some(pool), &[])?;
        let prefix = pool.assignment(chosen).map(|it| it.host.prefix_len());
        if let Some((typed, actual)) = spec.prefix().zip(prefix).filter(|(typed, actual)| typed != actual) {
            return Err(refusal!(
                "the addresses of {} have the prefix length /{actual}, not /{typed}",
                pool.key()
            )
            .hint("Omit the prefix length from --address."));
        }
        *address = Some(chosen);
    }
    Ok(pool_uses)
}

pub(super) fn plan<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    after: &Nic,
    pool_uses: &[PoolAddress<'a>],
) -> Result<()> {
    for (index, reference) in after.pools.iter().enumerate() {
        if let Some((pool, address)) = pool_uses.iter().find(|(pool, _)| pool.key() == reference) {
            slot::plan_slot(work, nic, index, pool, *address)?;
        }
    }
    Ok(())
}

/// Whether an IPAddress from an earlier run has the name of the NIC's claim, and must stay because something
/// else uses the address.
pub(super) fn is_blocked(work: &MachinePlanner, nic: usize, before: &Nic) -> bool {
    if !before.pools.is_empty() {
        return false;
    }
    let Some(name) = work.view.claim_name(nic, 0) else { return false };
    let claim = work.view.key().sibling(claims::CLAIM, name);
    if leftovers::release(work, &claim, true).is_ok() {
        return false;
    }
    let entry = work.allocator.entry(&claim);
    entry.is_some_and(|entry| work.allocator.checker.user_of_address(&entry, Some(work.view.key())).is_some())
}
