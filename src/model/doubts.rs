//! What keeps an address for which no user was found from being proven unused.

use std::collections::{BTreeMap, HashSet};

use super::{ClaimRecords, RecordUse, moves};
use crate::inventory::{CLUSTER_LABEL, Completeness, Inventory};
use crate::object::{Key, Kind, marks};
use crate::providers::{KindGroup, capi, is_of};

/// What must have been listed everywhere before an address counts as unused.
const HOLDERS: [KindGroup; 5] = [
    KindGroup::Clusters,
    KindGroup::InfraClusters,
    KindGroup::InfraMachines,
    KindGroup::Claims,
    KindGroup::Records,
];

pub(super) struct Doubts<'a> {
    inventory: &'a Inventory,
    /// Why nothing at all can be proven unused.
    blind_spot: Option<String>,
    /// The objects that may have any address, by namespace.
    unknowns: BTreeMap<&'a str, Vec<Unknown<'a>>>,
    /// The names of the machines whose providers' claims cannot be traced, with their namespaces.
    untraced: HashSet<(&'a str, &'a str)>,
}

struct Unknown<'a> {
    key: &'a Key,
    why: String,
    /// The network that its Cluster declares.
    network: Option<&'a str>,
}

impl<'a> Doubts<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let blind_spot = blind_spot(inventory);
        let mut doubts = Self { inventory, blind_spot, unknowns: BTreeMap::new(), untraced: HashSet::new() };
        for (key, object) in inventory.malformed.iter().filter(|(key, _)| is_of(&key.kind, KindGroup::LEDGER))
        {
            doubts.note(key, object.cluster.as_deref(), format!("{key} is malformed"));
        }
        inventory.unfilled.iter().for_each(|key| doubts.note(key, None, format!("{key} has variables")));
        doubts.note_machines();
        doubts
    }

    fn note(&mut self, key: &'a Key, cluster: Option<&str>, why: String) {
        let cluster = cluster.and_then(|name| self.inventory.cluster(&key.namespace, name));
        let network = cluster.and_then(|cluster| cluster.object.annotation(marks::NETWORK));
        self.unknowns.entry(&key.namespace).or_default().push(Unknown { key, why, network });
    }

    /// Of a machine whose NICs cannot be read, only what it reports is known.
    fn note_machines(&mut self) {
        let inventory = self.inventory;
        let mut joined = HashSet::new();
        for machine in inventory.machines.iter_with_shadowed() {
            let Some(infra) = machine.infrastructure.as_ref() else { continue };
            let is_readable = is_of(&infra.kind, &[KindGroup::InfraMachines]);
            if is_readable && (!machine.has_booted || inventory.infra_machines.get(infra).is_some()) {
                continue;
            }
            joined.insert(infra);
            let key = &machine.object.key;
            self.untraced.extend([key, infra].map(|key| (key.namespace.as_str(), key.name.as_str())));
            let other = inventory.other_machines.get(infra);
            if machine.reported.is_empty() && other.is_none_or(|other| other.reported.is_empty()) {
                self.note(key, Some(&machine.cluster), silent(key, &infra.kind));
            }
        }
        for other in inventory.other_machines.iter().filter(|other| !joined.contains(&other.object.key)) {
            let key = &other.object.key;
            self.untraced.insert((&key.namespace, &key.name));
            if other.reported.is_empty() {
                self.note(key, other.object.label(CLUSTER_LABEL), silent(key, &key.kind));
            }
        }
    }

    pub fn about(&self, entry: &ClaimRecords, leaver: Option<&Key>) -> Option<RecordUse> {
        if let Some(why) = moves::left_by_move(self.inventory, entry) {
            return Some(RecordUse::Moved(why));
        }
        // A leaver answers for its own cluster, paused or not.
        let of_cluster = || self.namesake(entry).or_else(|| self.pause(entry)).filter(|_| leaver.is_none());
        let doubt = self.blind_spot.clone().or_else(|| self.unknown(entry, leaver));
        doubt.or_else(of_cluster).map(RecordUse::Unproven)
    }

    /// An object within the pool's scope that could have the address without saying so.
    fn unknown(&self, entry: &ClaimRecords, leaver: Option<&Key>) -> Option<String> {
        let pool = self.inventory.pool(entry.pool);
        let scope = pool.map_or(entry.pool.namespace.as_str(), |pool| pool.object.namespace());
        let declared = pool.and_then(|pool| pool.network());
        let could_have_it = |unknown: &&Unknown| {
            Some(unknown.key) != leaver && declared.zip(unknown.network).is_none_or(|(a, b)| a == b)
        };
        let found = match scope {
            "" => self.unknowns.values().flatten().find(could_have_it),
            namespace => self.unknowns.get(namespace)?.iter().find(could_have_it),
        };
        found.map(|unknown| unknown.why.clone())
    }

    /// Providers name a claim after its machine, and a guest need not report every NIC.
    fn namesake(&self, entry: &ClaimRecords) -> Option<String> {
        let Key { namespace, name, .. } = entry.key;
        let mut heads = name.rmatch_indices('-').map(|(end, _)| &name[..end]);
        let machine = heads.find(|head| self.untraced.contains(&(namespace.as_str(), *head)))?;
        let is_traceable = !entry.owners().is_empty() || entry.purpose().is_some();
        (!is_traceable)
            .then(|| format!("it is named after machine {namespace}/{machine}, whose NICs cannot be read"))
    }

    fn pause(&self, entry: &ClaimRecords) -> Option<String> {
        let cluster = entry.cluster_in(self.inventory)?;
        let key = &cluster.object.key;
        cluster.is_paused.then(|| format!("{key} is paused, as it is during a move"))
    }
}

fn silent(machine: &Key, kind: &Kind) -> String {
    format!("machine {} reports no address, and the NICs of its {kind} cannot be read", machine.path())
}

fn blind_spot(inventory: &Inventory) -> Option<String> {
    let coverage = &inventory.coverage;
    if !coverage.is_live {
        let is_partial = inventory.infra_machines.is_empty()
            || coverage.knows(&capi::CLUSTER, "") == Completeness::NotInFiles;
        return is_partial.then(|| "the files are a partial export".into());
    }
    let failed = coverage.gaps.iter().map(|gap| &gap.kind).filter(|kind| is_of(kind, KindGroup::LEDGER));
    let served = coverage.api_versions.keys().filter(|it| is_of(it, &HOLDERS));
    let kind = failed.chain(served.filter(|kind| coverage.is_unread(kind, ""))).next();
    let unlisted = kind.map(|kind| format!("{} could not be listed in every namespace", kind.qualified()));
    unlisted.or_else(|| inventory.peer_gap())
}
