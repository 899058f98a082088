//! Spares `status` the list of a large fleet's Machines, which only repeat their infrastructure machines.

use std::collections::BTreeSet;

use futures::future::join;

use super::Loader;
use crate::advice::Result;
use crate::inventory::InfraMachine;
use crate::object::{Key, Kind};
use crate::providers::{self, KindGroup, capi};

/// Up to this many Machines, everything is listed in about half a second.
const SMALL_FLEET: u64 = 500;

impl Loader<'_> {
    /// Absent if the Machines cannot be counted.
    async fn is_large(&self) -> Option<bool> {
        Some(self.api?.count(&capi::MACHINE).await.ok()?? > SMALL_FLEET)
    }

    pub(super) async fn is_small_fleet(&self) -> bool {
        self.is_large().await == Some(false)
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

/// Its Machine, or its VM.
fn copy_of(infra: &InfraMachine, kind: &Kind) -> Option<Key> {
    let machine = infra.object.key.sibling(capi::MACHINE, infra.owner.as_ref()?);
    let vm = providers::habits(&infra.object.key.kind).and_then(|habits| habits.vm_of(&machine));
    [Some(machine), vm].into_iter().flatten().find(|key| key.kind == *kind)
}
