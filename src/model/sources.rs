//! Which sources a NIC can be given.

use super::Pools;
use crate::inventory::{Fault, Inventory, MachineView, Nic, Pool};
use crate::object::{Key, Kind};
use crate::providers;

/// The flags that give a NIC of this kind of template a source.
pub fn source_flags(kind: &Kind) -> &'static str {
    if providers::takes_only_pools(kind) { "--pool" } else { "--pool, --dhcp or --no-ip" }
}

/// A pool that `after` has on top of those of `before`, and the generated one that serves its family already.
pub fn second_address<'n>(inventory: &Inventory, before: &Nic, after: &'n Nic) -> Option<(&'n Key, &'n Key)> {
    let (generated, own) = after.pools.split_at_checked(after.fixed_pools())?;
    let family = |pool: &Key| inventory.pool(pool).and_then(Pool::family);
    let mut added =
        own.iter().filter(|pool| after.pools.len() > before.pools.len() && !before.pools.contains(pool));
    added.find_map(|pool| Some((pool, generated.iter().find(|it| family(it) == family(pool))?)))
}

impl Pools<'_> {
    /// Whether the machine's provider could boot it with this pool on the NIC.
    pub fn suits(&self, view: &MachineView, index: usize, pool: &Pool) -> bool {
        let provider = view.infra.rules.as_ref().and_then(|_| providers::machines(&view.key().kind));
        let Some((provider, before)) = provider.zip(view.nics.get(index)) else { return true };
        let mut nics = view.nics.clone();
        let Some(after) = nics.get_mut(index) else { return true };
        let gives_way = |old: &&mut Key| {
            self.state(old, None).is_stuck()
                || self.inventory.pool(old).and_then(Pool::family) == pool.family()
        };
        after.no_ip = false;
        match after.pools.iter_mut().skip(before.fixed_pools()).find(gives_way) {
            Some(old) => *old = pool.key().clone(),
            None => after.pools.push(pool.key().clone()),
        }
        provider.suit_pools(before, after, &[pool]);
        provider.check(before, after).is_ok()
            && second_address(self.inventory, before, after).is_none()
            && !view.new_faults(self.inventory, &nics).iter().any(Fault::is_fatal)
    }
}
