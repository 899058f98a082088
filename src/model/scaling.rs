//! Whether MachineDeployments and control planes can be scaled to the replica counts in an inventory.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pool_usage::Count;
use super::{Demand, Pools};
use crate::object::Key;

/// The result for one of the pools that the scaled objects get addresses from.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scaling<'a> {
    pub pool: &'a Key,
    pub needs: Count,
    /// The addresses left once pending claims have theirs. If this is unknown, it and the verdicts are null.
    pub spare: Option<Count>,
    pub lacks_hosts: bool,
    pub fits: Option<bool>,
    /// Whether each scaled object could still have a rolling update afterwards.
    pub can_roll: Option<bool>,
}

impl<'a> Scaling<'a> {
    pub fn all(pools: &Pools, demand: &BTreeMap<&'a Key, Demand>, groups: &[Key]) -> Vec<Self> {
        let of_pool = |(&pool, demand): (&&'a Key, &Demand)| {
            let pool_uses =
                Vec::from_iter(demand.pool_uses.iter().filter(|it| groups.contains(&it.group.object.key)));
            let surge = pool_uses.iter().map(|pool_need| pool_need.surge()).max()?;
            // The pool's other users that are still short of replicas need their addresses too.
            let needs = demand.growth;
            let free = match pools.inventory.pool(pool) {
                Some(pool) => {
                    pools.free_count(pool).map(|free| if pool.invalid.is_some() { 0 } else { free })
                }
                None => pools.inventory.is_missing(pool).then_some(0),
            };
            let lacks_hosts = pool_uses
                .iter()
                .filter_map(|pool_need| pool_need.hosts)
                .any(|hosts| hosts.growth > hosts.spare);
            let hosts_roll = !pool_uses.iter().any(|pool_need| pool_need.lacks_hosts());
            Some(Self {
                pool,
                needs: Count(needs),
                spare: free.map(|free| Count(demand.spare(free))),
                lacks_hosts,
                fits: if lacks_hosts { Some(false) } else { free.map(|it| demand.has_room_for(needs, it)) },
                can_roll: free.map(|free| hosts_roll && demand.has_room_for(needs + surge, free)),
            })
        };
        demand.iter().filter_map(of_pool).collect()
    }

    pub fn all_fit(all: &[Self]) -> Option<bool> {
        let is_short = all.iter().any(|it| it.fits == Some(false));
        (is_short || all.iter().all(|it| it.fits.is_some())).then_some(!is_short)
    }
}
