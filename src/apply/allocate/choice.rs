//! Finds other IPAddresses for an address, and chooses the address to try after a collision.

use std::collections::HashMap;
use std::net::IpAddr;

use super::attempt::{Attempt, Stage};
use crate::advice::refusal;
use crate::inventory::{Inventory, IpAddress, Pool};
use crate::net::AddressSet;
use crate::object::Key;
use crate::object::marks::State;
use crate::plan::Allocation;

/// Contenders spread over this many of the highest addresses for each one that they need.
const SPREAD: u128 = 32;

/// One consistent read of pools and their IPAddresses.
pub struct CurrentAllocations<'a> {
    current: &'a Inventory,
    planned: &'a Inventory,
    by_address: HashMap<IpAddr, Vec<&'a IpAddress>>,
}

impl<'a> CurrentAllocations<'a> {
    pub fn new(current: &'a Inventory, planned: &'a Inventory) -> Self {
        let mut by_address: HashMap<_, Vec<_>> = HashMap::new();
        current
            .ip_addresses
            .iter()
            .for_each(|ip_address| by_address.entry(ip_address.address).or_default().push(ip_address));
        Self { current, planned, by_address }
    }

    pub fn get(&self, key: &Key) -> Option<&'a IpAddress> {
        self.current.ip_addresses.get(key)
    }

    /// The allocation's pool as it is now, or as it was planned if the cluster does not have the pool.
    pub fn pool<'g>(&'g self, allocation: &'g Allocation) -> &'g Pool {
        self.current.pools.get(allocation.pool.key()).unwrap_or(&allocation.pool)
    }

    fn competes(&self, ip_address: &IpAddress, pool: &Pool) -> bool {
        ip_address.pool == *pool.key()
            || self.planned.pool(&ip_address.pool).and_then(Pool::network) == pool.network()
    }

    /// The IPAddresses that other claims have for an address.
    pub fn rivals(&self, address: IpAddr, allocation: &Allocation) -> Vec<&'a IpAddress> {
        let all = self.by_address.get(&address).into_iter().flatten().copied();
        let is_ally = |ip_address: &IpAddress| {
            ip_address.pool != *allocation.pool.key()
                && ip_address.claim.namespace == allocation.claim.namespace
                && allocation.own_claims.contains(&ip_address.claim.name)
        };
        all.filter(|ip_address| {
            ip_address.claim != allocation.claim
                && !is_ally(ip_address)
                && self.competes(ip_address, &allocation.pool)
        })
        .collect()
    }

    fn free(&self, allocation: &Allocation) -> AddressSet {
        let pool = self.pool(allocation);
        let mut free = pool
            .layout
            .as_ref()
            .map(|layout| layout.preferred.without(&allocation.taken))
            .unwrap_or_default();
        let allocated =
            self.current.ip_addresses.iter().filter(|it| self.competes(it, pool)).map(|it| it.address);
        allocated.chain(pool.preallocated.values().copied()).for_each(|address| free.remove(address));
        free
    }
}

/// Whether an IPAddress may still be withdrawn.
pub fn is_interrupted(ip_address: &IpAddress) -> bool {
    ip_address.object.is_deleting()
        || matches!(State::of(&ip_address.object), Some(State::Tentative | State::Withdrawn))
}

/// Chooses the next address for each attempt that has withdrawn after a collision.
pub fn choose_again(attempts: &mut [Attempt], ip_addresses: &CurrentAllocations) {
    let open = attempts.iter().filter(|attempt| matches!(attempt.stage, Stage::Open)).count();
    let named: AddressSet = attempts.iter().filter_map(|attempt| attempt.allocation.choice.named()).collect();
    let mut stocks: HashMap<Key, AddressSet> = HashMap::new();
    for attempt in attempts.iter_mut().filter(|attempt| matches!(attempt.stage, Stage::Open)) {
        let pool = ip_addresses.pool(&attempt.allocation);
        let free = || ip_addresses.free(&attempt.allocation).without(&named);
        let next = || {
            take_random_high_address(
                stocks.entry(pool.key().clone()).or_insert_with(free),
                open,
                &mut fastrand::Rng::new(),
            )
        };
        let address = attempt.allocation.choice.named().or_else(next);
        let may_give_way =
            |ip_address: &IpAddress| ip_address.pool == *pool.key() && is_interrupted(ip_address);
        if let Some(assignment) = address.and_then(|address| pool.assignment(address)) {
            attempt.assignment = Some(assignment);
            attempt.stage = Stage::Chosen;
        } else if !ip_addresses.current.ip_addresses.iter().any(may_give_way) {
            let failure = refusal!(
                "{} has no free addresses, because other claims took the last ones while this command was \
                 running",
                pool.key()
            );
            attempt.stage = Stage::Failed(
                failure.hint("Choose another pool, or add addresses to this pool with `grow-pool`."),
            );
        }
    }
}

/// Takes one of the highest free addresses at random. IPAM controllers take the lowest, and other runs that
/// have just collided are choosing too.
fn take_random_high_address(
    free: &mut AddressSet,
    needed: usize,
    random: &mut fastrand::Rng,
) -> Option<IpAddr> {
    let window = free.size().min(SPREAD.saturating_mul(needed.max(1) as u128));
    let address = free.nth_highest(random.u128(..window.max(1)))?;
    free.remove(address);
    Some(address)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::net::AddressRange;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn chooses_high_free_addresses_and_none_twice(
            subnet in prop::sample::select(vec!["192.0.2.0/28", "10.0.0.0/8", "2001:db8::/64", "2001:db8::/48"]),
            in_use in prop::collection::btree_set(0..64u128, 0..40),
            needed in 1..40usize,
            seed: u64,
        ) {
            let range: AddressRange = subnet.parse().unwrap();
            let all: AddressSet = [range].into_iter().collect();
            let in_use: AddressSet = in_use.into_iter().filter_map(|rank| all.nth_highest(rank)).collect();
            let before = all.without(&in_use);
            let mut free = before.clone();
            let mut random = fastrand::Rng::with_seed(seed);
            let drawn: BTreeSet<_> = (0..needed).filter_map(|_| take_random_high_address(&mut free, needed, &mut random)).collect();

            prop_assert_eq!(drawn.len() as u128, before.size().min(needed as u128));
            let floor = before.nth_highest((SPREAD + 1) * needed as u128).unwrap_or(range.first());
            prop_assert!(drawn.iter().all(|address| before.contains(*address) && *address >= floor));
            prop_assert!(free.ranges().count() <= in_use.ranges().count() + needed + 1);
        }
    }
}
