//! Whether a change of a NIC is fit to be printed as a fix. A fix must run without `--allow`, so this asks
//! the questions that the rules of `check` would ask of its result.

use super::{AddressSource, Addressing, Intent, NicEdit};
use crate::inventory::{Fault, MachineView, Network, Nic, Pool};
use crate::model::blind_spots::Wanted;
use crate::model::routes::{self, Routes};
use crate::model::{Pools, demand};
use crate::net::Family;
use crate::object::{Key, Name};

impl Pools<'_> {
    /// Whether the machine's provider could boot it with this pool on the NIC.
    pub fn can_take(&self, view: &MachineView, index: usize, pool: &Pool) -> bool {
        self.nics_with_pool(view, index, pool).is_some_and(|nics| !self.fails(view, &nics))
    }

    /// Whether the machine would also have a working network, and harm no other.
    pub fn suits(&self, view: &MachineView, index: usize, pool: &Pool) -> bool {
        self.nics_with_pool(view, index, pool).is_some_and(|nics| self.is_sound(view, &nics))
            && self.is_safe_for(view, pool)
            && !self.overlaps_another(pool)
            && routes::off_link_gateway(pool).is_none()
            && self.room_for(view, index, pool) != Some(0)
    }

    /// Whether the machine would have a working network with DHCP, or no IP, on the NIC.
    pub fn suits_source(&self, view: &MachineView, index: usize, source: AddressSource) -> bool {
        self.nics_with(view, index, &source.into(), &[]).is_some_and(|nics| self.is_sound(view, &nics))
    }

    /// Whether the machine can be given an address of the pool: one that nothing unread may have, and that is
    /// not in its cluster's pod or service CIDR.
    pub fn is_safe_for(&self, view: &MachineView, pool: &Pool) -> bool {
        let addresses = &pool.reach();
        let wanted = Wanted {
            addresses,
            network: Network::of_pool(pool),
            user: view.key(),
            cluster: view.cluster_name(),
        };
        view.cluster.is_none_or(|cluster| routes::cidr_overlap(cluster, addresses).is_none())
            && self.blind_spots().hiding(&wanted).is_none()
    }

    /// How many machines like this one the pool can serve before a claim waits, or a rollout that can go
    /// ahead now would stall. Absent where that is unknown.
    pub fn room_for(&self, view: &MachineView, index: usize, pool: &Pool) -> Option<u128> {
        let free = self.free_count(pool)?;
        let Some(demand) = self.demands().get(pool.key()) else { return Some(free) };
        // Such a NIC is counted among those that wait.
        if view.nics.get(index).is_some_and(|nic| nic.pools.contains(pool.key())) {
            return Some(free);
        }
        Some(demand.spare(free).saturating_sub(demand::kept_for_rollouts(demand, pool.key(), free, view)))
    }

    fn nics_with_pool(&self, view: &MachineView, index: usize, pool: &Pool) -> Option<Vec<Nic>> {
        let source = AddressSource::Pools(vec![Name::bare(pool.object.name())], Vec::new());
        self.nics_with(view, index, &source.into(), &[pool])
    }

    fn nics_with(
        &self,
        view: &MachineView,
        index: usize,
        intent: &Intent,
        pools: &[&Pool],
    ) -> Option<Vec<Nic>> {
        let mut nics = view.nics.clone();
        let edit = NicEdit::of_machine(self, view, index, intent).ok()?;
        *nics.get_mut(index)? = edit.build(Addressing::Pools(pools)).ok()?;
        Some(nics)
    }

    fn fails(&self, view: &MachineView, nics: &[Nic]) -> bool {
        view.new_faults(self.inventory, nics).iter().any(Fault::is_fatal)
    }

    fn is_sound(&self, view: &MachineView, nics: &[Nic]) -> bool {
        let inventory = self.inventory;
        if view.infra.rules.is_some() {
            return view.new_faults(inventory, nics).iter().all(Fault::is_harmless);
        }
        let not_given = |_: usize, _: &Key| None;
        let competing = |nics, family| routes::default_gateways(inventory, nics, family, not_given).len();
        let adds_gateway = |family| competing(nics, family) > competing(&view.nics, family).max(1);
        let endpoint = view.cluster.and_then(|cluster| inventory.endpoint_address(cluster));
        let misses_endpoint = endpoint.is_some_and(|endpoint| {
            Routes::of_nics(inventory, nics, Family::of(endpoint), not_given)
                .is_some_and(|it| it.miss(endpoint))
        });
        let mut changed = nics.iter().zip(&view.nics).filter(|(after, before)| after != before);
        !misses_endpoint
            && !Family::BOTH.into_iter().any(adds_gateway)
            && changed.all(|(nic, _)| routes::off_link_router(inventory, nic).is_none())
    }
}
