//! Spares a large fleet the lists that only repeat another, which are most of the API server's work.
//!
//! A Machine's addresses are copied from its infrastructure machine, and that one's from its VM. Their
//! names, which cost little, show whether any stands alone. On any doubt the kind is listed after all.

use std::collections::BTreeSet;

use futures::future::{join, join_all};

use super::Loader;
use crate::advice::Result;
use crate::inventory::{InfraMachine, Inventory, is_paused};
use crate::object::{Key, Kind, marks};
use crate::providers::{self, Ipam, KindGroup, capi};

/// Up to this many Machines, everything is listed in about half a second.
const SMALL_FLEET: u64 = 500;
const COPIES: [KindGroup; 3] = [KindGroup::Machines, KindGroup::Vms, KindGroup::Claims];

impl Loader<'_> {
    /// Absent if the Machines cannot be counted.
    async fn is_large(&self) -> Option<bool> {
        Some(self.api?.count(&capi::MACHINE).await.ok()?? > SMALL_FLEET)
    }

    pub(super) async fn is_small_fleet(&self) -> bool {
        self.is_large().await == Some(false)
    }

    /// Lists the ledger, but the copies only in the scope's namespace, and spares those that add nothing elsewhere.
    pub(super) async fn add_originals(&mut self) -> Result<()> {
        let Some((api, home)) =
            self.api.zip(self.scope.namespace.as_ref()).filter(|_| self.manifests.is_none())
        else {
            return Ok(());
        };
        if self.is_large().await != Some(true) {
            return Ok(());
        }
        let readers = self.readers(KindGroup::LEDGER);
        let named = self.readers(&[KindGroup::Machines, KindGroup::Vms]);
        let lists = readers.into_iter().map(|it| (COPIES.contains(&it.kind_group).then(|| home.clone()), it));
        let names = join_all(named.iter().map(|reader| api.names(&reader.kind)));
        let (names, listed) = join(names, self.add_lists(lists.map(|(place, it)| (it, place)))).await;
        listed?;
        // Which network a holding is on is told by its claim or its Machine.
        if declares_networks(&self.inventory) || !self.inventory.coverage.gaps.is_empty() {
            return Ok(());
        }
        for (reader, names) in named.iter().zip(names) {
            if names.is_ok_and(|names| self.are_all_owned(&reader.kind, &names)) {
                let ahead = self.inventory.infra_machines.iter().filter(|it| may_lag(it));
                let vms =
                    ahead.filter_map(|it| copy_of(it, &reader.kind)).filter(|key| key.kind != capi::MACHINE);
                self.add_by_name(&Vec::from_iter(vms), None).await?;
                self.spare(&reader.kind);
            }
        }
        // A claim holds an address only where its answer spells one, or a bare-metal machine runs on it.
        let spells = self
            .inventory
            .pools
            .iter()
            .filter_map(|it| providers::ipam(&it.key().kind))
            .any(Ipam::names_by_address);
        if !spells && self.inventory.infra_machines.iter().all(|machine| machine.bare_metal.is_none()) {
            self.readers(&[KindGroup::Claims]).iter().for_each(|reader| self.spare(&reader.kind));
        }
        Ok(())
    }

    fn spare(&mut self, kind: &Kind) {
        if self.inventory.coverage.gap(kind).is_none() {
            self.inventory.coverage.spared.insert(kind.clone());
        }
    }

    /// Adds these kinds, and the Machines unless each has an infrastructure machine that speaks for it.
    pub(super) async fn add_with_machines(
        &mut self,
        kind_groups: &[KindGroup],
        namespace: Option<&str>,
    ) -> Result<()> {
        if let Some(api) =
            self.api.filter(|_| namespace.is_none() && self.inventory.coverage.is_unread(&capi::MACHINE, ""))
            && self.is_large().await == Some(true)
        {
            let (names, listed) = join(api.names(&capi::MACHINE), self.add(kind_groups, None)).await;
            listed?;
            let has_servers =
                self.inventory.infra_machines.iter().any(|machine| machine.bare_metal.is_some());
            if !has_servers
                && self.scope.selector.is_none()
                && names.is_ok_and(|it| self.are_all_owned(&capi::MACHINE, &it))
            {
                return Ok(());
            }
        }
        self.add(&[kind_groups, &[KindGroup::Machines]].concat(), namespace).await
    }

    /// Whether each name is that of a known infrastructure machine's copy. The names have no namespaces,
    /// but come in the order of their keys.
    fn are_all_owned(&self, kind: &Kind, names: &[String]) -> bool {
        let of_others = self.inventory.other_machines.iter().flat_map(|it| it.object.owner_keys());
        let copies = self.inventory.infra_machines.iter().filter_map(|it| copy_of(it, kind)).chain(of_others);
        let expected =
            BTreeSet::from_iter(copies.filter(|key| key.kind == *kind).map(|key| (key.path(), key.name)));
        let mut expected = expected.iter();
        names.iter().all(|name| expected.any(|(_, own)| own == name))
    }
}

fn declares_networks(inventory: &Inventory) -> bool {
    let clusters = inventory.clusters.iter().map(|it| &it.object);
    let pools = inventory.pools.iter().map(|it| &it.object);
    clusters.chain(pools).any(|it| it.annotation(marks::NETWORK).is_some())
}

/// Its Machine, or its VM.
fn copy_of(infra: &InfraMachine, kind: &Kind) -> Option<Key> {
    let machine = infra.object.key.sibling(capi::MACHINE, infra.owner.as_ref()?);
    let vm = providers::habits(&infra.object.key.kind).and_then(|habits| habits.vm_of(&machine));
    [Some(machine), vm].into_iter().flatten().find(|key| key.kind == *kind)
}

/// Whether its VM may know of an address that it does not. A failure domain adds none, only pools.
fn may_lag(infra: &InfraMachine) -> bool {
    !infra.is_provisioned
        || infra.reported.is_empty()
        || is_paused(&infra.object)
        || infra.object.is_deleting()
}
