//! Just before a deletion, re-reads the objects that showed the address to be unused.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::inventory::{Check, Endpoint, Inventory, KnownAddresses, Nic};
use crate::model::{ClaimEntry, exists};
use crate::object::{Key, Object, marks};
use crate::plan::proof::consumers;
use crate::providers::{self, capi};

/// One check for the claim itself, and one for each object that could have started to use the address.
pub(super) fn guards<'a>(known_addresses: &'a KnownAddresses<'a>, entry: &ClaimEntry<'a>) -> Vec<Check> {
    let inventory = known_addresses.inventory();
    let mut keys = BTreeSet::from([entry.key.clone(), entry.claim_or_ip_address.key.clone()]);
    keys.extend(entry.owners().into_iter().chain(providers::namesakes(entry.key, entry.pool)));
    if let Some((view, _)) = known_addresses.fleet.user_of(entry.claim_or_ip_address) {
        keys.extend(view.objects().map(|object| object.key.clone()));
    }
    keys.extend(consumers(inventory, entry));
    if let Some(key) = entry.cluster().map(|name| entry.key.sibling(capi::CLUSTER, name)) {
        keys.extend(inventory.clusters.get(&key).and_then(|cluster| cluster.infrastructure.clone()));
        keys.insert(key);
    }
    keys.retain(|key| {
        !inventory.coverage.lacks_api(&key.kind)
            && (key == &entry.claim_or_ip_address.key || exists(inventory, key).is_some())
    });
    keys.iter().map(|key| unchanged(inventory, key)).collect()
}

fn unchanged(inventory: &Inventory, key: &Key) -> Check {
    let before = UsageState::of(inventory, key);
    let own_key = key.clone();
    Check::new(key, format!("{key} is unchanged since the preview"), move |now| {
        // An object that has been deleted since then uses nothing.
        let now = UsageState::of(now, &own_key)?;
        let change = if before.is_some() { "changed" } else { "been created" };
        (before.as_ref() != Some(&now)).then(|| {
            format!(
                "{own_key} has {change} since the safety check, so the address may be in use and was not \
                 freed"
            )
        })
    })
}

/// The parts of an object that decide whether it uses an address.
#[derive(Default, PartialEq)]
struct UsageState {
    uid: Option<String>,
    owners: Vec<Key>,
    marks: Vec<(String, String)>,
    nics: Vec<Nic>,
    addresses: Vec<IpAddr>,
    endpoint: Option<Endpoint>,
    is_running_or_paused: bool,
}

impl UsageState {
    fn of(inventory: &Inventory, key: &Key) -> Option<Self> {
        let is_mark = |(name, _): &(String, String)| name.starts_with(marks::MANAGER);
        let plain = |object: &Object| Self {
            uid: object.uid.clone(),
            owners: object.owner_keys().collect(),
            marks: object.annotations.clone().into_iter().filter(is_mark).collect(),
            ..Self::default()
        };

        if let Some(ip_address) = inventory.ip_addresses.get(key) {
            return Some(plain(&ip_address.object));
        }
        let Some(object) = inventory.live_object(key) else {
            return inventory.malformed.contains_key(key).then(Self::default);
        };
        let mut it = plain(object);
        if let Some(other) = inventory.other_machines.get(key) {
            it.addresses = other.reported.clone();
            it.is_running_or_paused = other.is_provisioned;
        } else if let Some(machine) = inventory.machines.get(key) {
            it.addresses = machine.reported.clone();
            it.is_running_or_paused = machine.has_booted;
        } else if let Some(machine) = inventory.infra_machines.get(key) {
            it.nics = machine.nics.clone();
            it.addresses = machine.reported.clone();
            it.is_running_or_paused = machine.has_booted;
        } else if let Some(vm) = inventory.vms.get(key) {
            it.nics = vm.nics.clone();
            it.addresses = vm.reported.clone();
            it.is_running_or_paused = vm.has_booted;
        } else if let Some(cluster) = inventory.clusters.get(key) {
            it.endpoint = cluster.endpoint.clone();
            it.is_running_or_paused = cluster.is_paused;
        } else if let Some(infra) = inventory.infra_clusters.get(key) {
            it.endpoint = infra.endpoint.clone();
            it.addresses = infra.other_addresses.clone();
        }
        Some(it)
    }
}
