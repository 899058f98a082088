//! Re-reads, just before a deletion, what the judgement "unused" rests on.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::inventory::{Endpoint, Inventory, Ledger, Nic};
use crate::model::{ClaimRecords, exists};
use crate::object::{Key, Object, marks};
use crate::plan::Check;
use crate::plan::proof::consumers;
use crate::providers::{capi, finalizers};

/// For the entry itself, and for whoever could have begun to use it.
pub(super) fn guards<'a>(ledger: &'a Ledger<'a>, entry: &ClaimRecords<'a>) -> Vec<Check> {
    let inventory = ledger.inventory();
    let mut keys = BTreeSet::from([entry.key.clone(), entry.front.key.clone()]);
    keys.extend(entry.owners().into_iter().chain(finalizers::namesakes(entry.key, entry.pool)));
    if let Some((view, _)) = ledger.fleet.user_of(entry.front) {
        keys.extend(view.objects().map(|object| object.key.clone()));
    }
    keys.extend(consumers(inventory, entry));
    if let Some(key) = entry.cluster().map(|name| entry.key.sibling(capi::CLUSTER, name)) {
        keys.extend(inventory.clusters.get(&key).and_then(|cluster| cluster.infrastructure.clone()));
        keys.insert(key);
    }
    keys.retain(|key| {
        !inventory.coverage.lacks_api(&key.kind)
            && (key == &entry.front.key || exists(inventory, key).is_some())
    });
    keys.iter().map(|key| unchanged(inventory, key)).collect()
}

fn unchanged(inventory: &Inventory, key: &Key) -> Check {
    let (before, own_key) = (Bearing::of(inventory, key), key.clone());
    Check::new(key, format!("{key} is as previewed"), move |now| {
        // What has gone since uses nothing.
        let now = Bearing::of(now, &own_key)?;
        let change = if before.is_some() { "changed" } else { "appeared" };
        (before.as_ref() != Some(&now))
            .then(|| format!("{own_key} has {change} since it was read, so the address may be in use"))
    })
}

/// All of an object that bears on whether an address is used.
#[derive(Default, PartialEq)]
struct Bearing {
    uid: Option<String>,
    owners: Vec<Key>,
    marks: Vec<(String, String)>,
    nics: Vec<Nic>,
    addresses: Vec<IpAddr>,
    endpoint: Option<Endpoint>,
    is_running_or_paused: bool,
}

impl Bearing {
    fn of(inventory: &Inventory, key: &Key) -> Option<Self> {
        let plain = |object: &Object| Self {
            uid: object.uid.clone(),
            owners: object.owner_keys().collect(),
            marks: object
                .annotations
                .clone()
                .into_iter()
                .filter(|(name, _)| name.starts_with(marks::MANAGER))
                .collect(),
            ..Self::default()
        };
        let guest = |object, nics: &[Nic], reported: &[IpAddr], has_booted| Self {
            nics: nics.to_vec(),
            addresses: reported.to_vec(),
            is_running_or_paused: has_booted,
            ..plain(object)
        };
        let it = inventory;
        (it.claims.get(key).map(|claim| plain(&claim.object)))
            .or_else(|| it.records.get(key).map(|record| plain(&record.object)))
            .or_else(|| it.links.get(key).map(|link| plain(&link.object)))
            .or_else(|| {
                it.other_machines.get(key).map(|m| guest(&m.object, &[], &m.reported, m.is_provisioned))
            })
            .or_else(|| it.machines.get(key).map(|m| guest(&m.object, &[], &m.reported, m.has_booted)))
            .or_else(|| {
                it.infra_machines.get(key).map(|m| guest(&m.object, &m.nics, &m.reported, m.has_booted))
            })
            .or_else(|| it.vms.get(key).map(|vm| guest(&vm.object, &vm.nics, &vm.reported, vm.has_booted)))
            .or_else(|| {
                let cluster = it.clusters.get(key)?;
                let endpoint = cluster.endpoint.clone();
                Some(Self { endpoint, is_running_or_paused: cluster.is_paused, ..plain(&cluster.object) })
            })
            .or_else(|| {
                let infra = it.infra_clusters.get(key)?;
                let (endpoint, addresses) = (infra.endpoint.clone(), infra.other_addresses.clone());
                Some(Self { endpoint, addresses, ..plain(&infra.object) })
            })
            .or_else(|| it.malformed.contains_key(key).then(Self::default))
    }
}
