//! The only way from a plan to the deletion of a record, or the removal of a finalizer.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::Release;
use crate::inventory::{Check, Inventory, Ledger, Nic, Pool, Source};
use crate::model::{ClaimRecords, RecordUse, UseChecker, finalizers_of};
use crate::object::Key;
use crate::object::marks::{self, Purpose, State};
use crate::providers::{self, Keeper, capi};

/// On whose word an address is freed.
#[derive(Clone, Copy)]
pub enum Ground<'k> {
    /// The user's, through `release`. The flag says that the pools' controllers are gone.
    Request { without_controller: bool },
    /// That of the machine, Cluster or claim which gives it up in the same job.
    GivenUpBy(&'k Key),
}

impl Release {
    /// The deletion of an entry that nothing uses, or else the reason why it must stay.
    pub fn proven<'a>(
        checker: &UseChecker<'a>,
        entry: &ClaimRecords<'a>,
        ground: Ground,
    ) -> Result<Self, RecordUse> {
        let leaver = if let Ground::GivenUpBy(key) = ground { Some(key) } else { None };
        match checker.use_of(entry, leaver) {
            RecordUse::Unused(_) => {}
            RecordUse::Reserved if leaver.is_none() => {}
            kept => return Err(kept),
        }
        let inventory = checker.ledger.inventory();
        let (stale, lasting): (Vec<_>, Vec<_>) =
            finalizers_of(inventory, entry).into_iter().partition(|hold| match ground {
                Ground::Request { without_controller } => {
                    hold.is_stale || hold.awaits_controller && without_controller
                }
                // Nobody has asked for a pool's controller to be passed over.
                Ground::GivenUpBy(_) => {
                    let is_consumers = matches!(providers::keeper(hold.finalizer), Some(Keeper::Consumer(_)));
                    hold.is_stale && (is_consumers || hold.object.key != *entry.key)
                }
            });
        let rests = !lasting.is_empty() && lasting.iter().all(|hold| hold.awaits_controller || hold.is_stale);
        // Only its provider can free an address in another system, and it deletes the record then.
        let is_writable = providers::ipam(&entry.pool.kind).is_some();
        let records = entry.records.iter().map(|record| &record.object);
        let records = records.filter(|record| is_writable && !record.is_from_file());
        let unfinished =
            entry.objects().filter(|it| State::of(it).is_some_and(|state| state != State::Committed));
        Ok(Self {
            claim: entry.key.clone(),
            uid: inventory.claims.get_live(entry.key).and_then(|claim| claim.object.uid.clone()),
            is_parked: entry.claim.is_some_and(|claim| claim.is_parked),
            records: records.map(|record| (record.key.clone(), record.uid.clone())).collect(),
            stale_finalizers: stale.iter().map(|hold| hold.finalizer.to_owned()).collect(),
            must_finish: true,
            rest: inventory.pool(entry.pool).filter(|_| rests).map(Pool::reuse_grace).unwrap_or_default(),
            unfinished: unfinished.map(|object| object.key.clone()).collect(),
            publishers: publishers(checker.ledger, entry),
        })
    }
}

/// The objects that `claim` or `byo-endpoint` would patch to publish one of their own records.
fn publishers<'a>(ledger: &'a Ledger<'a>, entry: &ClaimRecords<'a>) -> Vec<Check> {
    let fleet = &ledger.fleet;
    let inventory = ledger.inventory();
    let view = fleet.user_of(entry.claim_or_record).map(|(view, _)| view);
    let mut keys = BTreeSet::new();
    match entry.purpose() {
        Some(Purpose::Nic | Purpose::Static) => {
            keys.extend(view.map(|view| view.key().clone()).into_iter().chain(consumers(inventory, entry)));
            keys.retain(|key| providers::machines(&key.kind).is_some());
        }
        Some(Purpose::Endpoint) => {
            keys.extend(entry.cluster().map(|name| entry.key.sibling(capi::CLUSTER, name)));
            let cluster = keys.first().and_then(|key| inventory.clusters.get_live(key));
            let parts = cluster.iter().flat_map(|it| it.infrastructure.iter().chain(&it.control_plane));
            keys.extend(parts.filter(|part| providers::reader(&part.kind).is_some()).cloned());
        }
        _ => {}
    }
    // A NIC that names the pool already is having its claim replaced.
    let slot = view.and_then(|view| {
        let (nic, index) = view.slot_named(&entry.key.name)?;
        let (reference, fixed) =
            view.nics.get(nic).map_or((None, 0), |it| (it.pools.get(index), it.fixed_pools()));
        // The machine alone has none of its cluster's pools.
        (reference != Some(entry.pool)).then_some((nic, index.checked_sub(fixed)?))
    });
    let addresses: Vec<_> = entry.records.iter().map(|record| record.address).collect();
    let check = |key: &Key| {
        let subject = key.clone();
        let addresses = addresses.clone();
        let pool = entry.pool.clone();
        Check::new(key, "no other run is giving it the address", move |seen| {
            let machines = seen.infra_machines.iter().zip(slot);
            let mut nics =
                machines.filter_map(|(machine, (nic, index))| Some((machine.nics.get(nic)?, index)));
            let names_pool = |(nic, index): (&Nic, usize)| match nic.pool_families {
                Some(_) => nic.pools.contains(&pool),
                None => nic.pools.get(index) == Some(&pool),
            };
            (nics.any(names_pool) || has_any(seen, &addresses))
                .then(|| format!("{subject} has just been given the address, so it stays recorded"))
        })
    };
    keys.iter().map(check).collect()
}

fn has_any(seen: &Inventory, addresses: &[IpAddr]) -> bool {
    let ledger = Ledger::new(seen);
    addresses.iter().flat_map(|address| ledger.at(*address)).any(|holding| holding.source != Source::Gateway)
}

/// The objects that an entry's consumer mark can mean, which names no API group.
pub(super) fn consumers(inventory: &Inventory, entry: &ClaimRecords) -> Vec<Key> {
    let Some((kind, name)) =
        entry.claim_or_record.annotation(marks::CONSUMER).and_then(|mark| mark.split_once('/'))
    else {
        return Vec::new();
    };
    let kinds = inventory.coverage.api_versions.keys().filter(|served| served.name() == kind);
    kinds.map(|kind| entry.key.sibling(kind.clone(), name)).collect()
}

#[cfg(test)]
mod tests;
