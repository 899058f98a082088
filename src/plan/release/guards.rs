//! Re-reads, just before a deletion, what the judgement "unused" rests on.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::inventory::{Check, Endpoint, InfraMachine, Inventory, Ledger, Nic, Vm};
use crate::model::{ClaimRecords, exists};
use crate::object::{Key, Object, marks};
use crate::plan::proof::consumers;
use crate::providers::{self, capi};

/// For the entry itself, and for whoever could have begun to use it.
pub(super) fn guards<'a>(ledger: &'a Ledger<'a>, entry: &ClaimRecords<'a>) -> Vec<Check> {
    let inventory = ledger.inventory();
    let mut keys = BTreeSet::from([entry.key.clone(), entry.claim_or_record.key.clone()]);
    keys.extend(entry.owners().into_iter().chain(providers::namesakes(entry.key, entry.pool)));
    if let Some((view, _)) = ledger.fleet.user_of(entry.claim_or_record) {
        keys.extend(view.objects().map(|object| object.key.clone()));
    }
    keys.extend(consumers(inventory, entry));
    if let Some(key) = entry.cluster().map(|name| entry.key.sibling(capi::CLUSTER, name)) {
        keys.extend(inventory.clusters.get(&key).and_then(|cluster| cluster.infrastructure.clone()));
        keys.insert(key);
    }
    keys.retain(|key| {
        !inventory.coverage.lacks_api(&key.kind)
            && (key == &entry.claim_or_record.key || exists(inventory, key).is_some())
    });
    keys.iter().map(|key| unchanged(inventory, key)).collect()
}

fn unchanged(inventory: &Inventory, key: &Key) -> Check {
    let before = Bearing::of(inventory, key);
    let own_key = key.clone();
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
        let is_mark = |(name, _): &(String, String)| name.starts_with(marks::MANAGER);
        let plain = |object: &Object| Self {
            uid: object.uid.clone(),
            owners: object.owner_keys().collect(),
            marks: object.annotations.clone().into_iter().filter(is_mark).collect(),
            ..Self::default()
        };

        if let Some(record) = inventory.records.get(key) {
            return Some(plain(&record.object));
        }
        let Some(object) = inventory.live_object(key) else {
            return inventory.malformed.contains_key(key).then(Self::default);
        };
        let mut it = plain(object);
        if let Some(other) = inventory.other_machines.get(key) {
            (it.addresses, it.is_running_or_paused) = (other.reported.clone(), other.is_provisioned);
        } else if let Some(machine) = inventory.machines.get(key) {
            (it.addresses, it.is_running_or_paused) = (machine.reported.clone(), machine.has_booted);
        } else if let Some(InfraMachine { nics, reported, has_booted, .. }) =
            inventory.infra_machines.get(key)
        {
            (it.nics, it.addresses, it.is_running_or_paused) = (nics.clone(), reported.clone(), *has_booted);
        } else if let Some(Vm { nics, reported, has_booted, .. }) = inventory.vms.get(key) {
            (it.nics, it.addresses, it.is_running_or_paused) = (nics.clone(), reported.clone(), *has_booted);
        } else if let Some(cluster) = inventory.clusters.get(key) {
            (it.endpoint, it.is_running_or_paused) = (cluster.endpoint.clone(), cluster.is_paused);
        } else if let Some(infra) = inventory.infra_clusters.get(key) {
            (it.endpoint, it.addresses) = (infra.endpoint.clone(), infra.other_addresses.clone());
        }
        Some(it)
    }
}
