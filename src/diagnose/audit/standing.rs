//! Whether anything uses a claim or record. `release` deletes on this judgement, so "unused" needs
//! proof, and whatever could not be read leaves the question open.

use std::collections::HashMap;

use super::Entry;
use crate::diagnose::holds::is_stranded;
use crate::inventory::{Holding, Host, Inventory, Known, Ledger, MachineView, Nic};
use crate::object::marks::{Purpose, State};
use crate::object::{Key, Kind, Object, marks};
use crate::providers::finalizers::{self, Keeper};
use crate::providers::{self, Topic, capi};

/// What must have been listed everywhere before an address counts as unused.
const HOLDERS: [Topic; 5] =
    [Topic::Clusters, Topic::InfraClusters, Topic::InfraMachines, Topic::Claims, Topic::Records];

pub enum Standing {
    /// By this object; `how` completes "it is …".
    Used {
        by: Key,
        how: String,
    },
    Reserved,
    /// For this reason.
    Unused(String),
    /// No user was found, but for this reason there may be one.
    Unproven(String),
}

pub struct Judge<'a> {
    ledger: &'a Ledger<'a>,
    inventory: &'a Inventory,
    /// Why nothing at all can be proven unused.
    blind_spot: Option<String>,
    /// An object of each namespace whose addresses are unknown.
    unreadable: HashMap<&'a str, &'a Key>,
}

impl<'a> Judge<'a> {
    pub fn new(ledger: &'a Ledger<'a>) -> Self {
        let inventory = ledger.inventory();
        let unread = inventory.malformed.iter().filter(|(key, _)| is_of(&key.kind, Topic::LEDGER));
        let unreadable = unread.map(|(key, _)| (key.namespace.as_str(), key)).collect();
        Self { ledger, inventory, blind_spot: blind_spot(inventory), unreadable }
    }

    pub fn standing(&self, entry: &Entry<'a>) -> Standing {
        if self.is_reserved(entry) {
            return Standing::Reserved;
        }
        let by_reference = match self.ledger.fleet.user_of(entry.front) {
            Some((view, _)) => self.with_machine(entry, view),
            None => self.without_machine(entry),
        };
        if let Standing::Used { .. } = by_reference {
            return by_reference;
        }
        if let Some(user) = self.user_of_address(entry).filter(|user| !self.has_other_record(entry, user)) {
            return Standing::Used { by: user.holder.clone(), how: user.to_string() };
        }
        self.doubt(entry).map_or(by_reference, Standing::Unproven)
    }

    fn is_reserved(&self, entry: &Entry) -> bool {
        let has_cluster = || {
            entry.cluster().is_some_and(|name| self.inventory.cluster(&entry.key.namespace, name).is_some())
        };
        let is_deliberate = match entry.purpose() {
            Some(Purpose::Reservation) => true,
            Some(Purpose::Endpoint) => !has_cluster(),
            _ => false,
        };
        is_deliberate && !entry.is_unsettled() || entry.front.annotation(marks::KEEP) == Some("true")
    }

    /// Whoever has the entry's address, by a setting or by its guest's word.
    pub fn user_of_address(&self, entry: &Entry) -> Option<&'a Holding<'a>> {
        entry.records.iter().find_map(|record| {
            let all = self.ledger.at(record.address);
            let own = all.iter().find(|holding| holding.witness.key == record.object.key)?;
            let is_near = |other: &Holding| {
                other.network.meets(own.network)
                    || other.holder == own.holder
                    || other.shares_cluster_with(own)
            };
            all.iter()
                .filter(|other| other.entry.is_none() && is_near(other))
                .min_by_key(|other| other.source)
        })
    }

    /// Whether the user has a settled record of its own in the same pool, which makes this one spare.
    fn has_other_record(&self, entry: &Entry, user: &Holding) -> bool {
        let Some(address) = entry.address() else { return false };
        let fleet = &self.ledger.fleet;
        // Two equal records must not each count as the other's spare.
        let is_lesser = entry.purpose() == Some(Purpose::Handover)
            || entry.is_unsettled()
            || entry.purpose().is_none() && fleet.user_of(entry.front).is_none();
        let theirs = self.ledger.at(address).iter().filter(|holding| holding.holder == user.holder);
        let mut theirs =
            theirs.filter_map(|holding| Entry::of(fleet, &self.ledger.record_of(holding)?.claim));
        is_lesser
            && theirs.any(|other| {
                other.key != entry.key
                    && other.pool == entry.pool
                    && other.purpose() != Some(Purpose::Handover)
                    && (other.purpose().is_some() || fleet.user_of(other.front).is_some())
                    && !other.is_unsettled()
                    && other.deleting().is_none()
            })
    }

    fn with_machine(&self, entry: &Entry, view: &MachineView) -> Standing {
        let machine = format!("machine {}", view.face().key.path());
        let slot = view.vm.and_then(|vm| vm.slot_named(&entry.key.name));
        let refers = |nics: &[Nic]| {
            slot.is_some_and(|(nic, index)| nics.get(nic).is_some_and(|nic| index < nic.pools.len()))
        };
        let is_referenced = refers(&view.nics) || view.vm.is_some_and(|vm| refers(&vm.nics));
        let is_left = matches!(entry.purpose(), Some(Purpose::Static | Purpose::Handover))
            || entry.purpose() == Some(Purpose::Nic) && slot.is_some()
            || entry.claim.is_some_and(|claim| is_stranded(view, &view.nics, claim));
        if is_referenced || !is_left {
            return Standing::Used { by: view.key().clone(), how: format!("claimed by {machine}") };
        }
        let may_have_it = entry.purpose() != Some(Purpose::Handover)
            && !entry.has_state(State::Tentative)
            && !entry.records.is_empty();
        if may_have_it && view.has_booted() && view.reported().next().is_none() {
            return Standing::Unproven(format!("{machine} runs, and has not reported its addresses"));
        }
        Standing::Unused(format!("no NIC of {machine} has it"))
    }

    fn without_machine(&self, entry: &Entry) -> Standing {
        let inventory = self.inventory;
        let cluster = entry.cluster().and_then(|name| inventory.cluster(&entry.key.namespace, name));
        if let Some(cluster) = cluster.filter(|_| entry.purpose() == Some(Purpose::Endpoint)) {
            let key = &cluster.object.key;
            return match cluster.endpoint.as_ref().map(|endpoint| &endpoint.host) {
                Some(Host::Name(name)) if !entry.is_unsettled() => {
                    Standing::Used { by: key.clone(), how: format!("behind {name}, the endpoint of {key}") }
                }
                _ => Standing::Unused(format!("it is not the endpoint of {key}")),
            };
        }
        if entry.claim.is_none() && !inventory.is_missing(entry.key) {
            return Standing::Unproven(format!("{} was not read", entry.key));
        }
        if matches!(entry.purpose(), Some(Purpose::Handover | Purpose::Reservation)) {
            return Standing::Unused("an interrupted command left it".into());
        }
        let (owners, namesakes) = (entry.owners(), finalizers::namesakes(entry.key, entry.pool));
        if let Some(user) = owners.iter().chain(&namesakes).find(|key| exists(inventory, key) == Some(true)) {
            return Standing::Used { by: user.clone(), how: format!("claimed by {user}") };
        }
        // A VM that a restore has left out comes back under its Machine's name.
        let mut machines =
            namesakes.iter().flat_map(|key| inventory.machines.named(&key.namespace, &key.name));
        if let Some(user) = machines.next().map(|machine| &machine.object.key) {
            return Standing::Used { by: user.clone(), how: format!("named after {user}") };
        }
        if let Some(user) = owners.iter().chain(&namesakes).find(|key| exists(inventory, key).is_none()) {
            return Standing::Unproven(format!("it may belong to {user}, which was not read"));
        }
        if inventory.pool(entry.pool).is_some_and(|pool| pool.pinned.contains_key(&entry.key.name)) {
            return Standing::Reserved;
        }
        match (owners.first(), entry.claim) {
            (Some(owner), _) => Standing::Unused(format!("its {} {} is gone", owner.kind, owner.name)),
            (None, None) => Standing::Unused("its claim is gone".into()),
            (None, Some(claim)) => match self.untraceable_consumer(&claim.object) {
                Some(kind) => Standing::Unproven(format!("it has lost its owner, which is some {kind}")),
                None => Standing::Unused("it has no owner, and no machine or cluster has it".into()),
            },
        }
    }

    /// The kind whose finalizer is on an ownerless claim, if one of that kind may still use it.
    fn untraceable_consumer(&self, claim: &Object) -> Option<Kind> {
        claim.finalizers.iter().find_map(|finalizer| {
            let Keeper::Consumer(kind) = finalizers::keeper(finalizer)? else { return None };
            let mut links = self.inventory.links.in_namespace(claim.namespace());
            let may_exist = self.inventory.coverage.knows(&kind, claim.namespace()) != Known::Wholly
                || finalizers::may_name_freely(&kind) && links.any(|link| link.object.key.kind == kind);
            may_exist.then_some(kind)
        })
    }

    fn doubt(&self, entry: &Entry) -> Option<String> {
        let namespace = entry.key.namespace.as_str();
        let malformed = || Some(format!("{} is malformed", self.unreadable.get(namespace)?));
        let paused = || {
            let cluster = self.inventory.cluster(namespace, entry.cluster()?)?;
            cluster.is_paused.then(|| format!("{} is paused, as it is during a move", cluster.object.key))
        };
        self.blind_spot.clone().or_else(malformed).or_else(paused)
    }
}

fn is_of(kind: &Kind, topics: &[Topic]) -> bool {
    providers::reader(kind).is_some_and(|reader| topics.contains(&reader.topic))
}

fn blind_spot(inventory: &Inventory) -> Option<String> {
    let coverage = &inventory.coverage;
    if !coverage.is_live {
        let is_partial =
            inventory.infra_machines.is_empty() || coverage.knows(&capi::CLUSTER, "") == Known::NotInFiles;
        return is_partial.then(|| "the files are a partial export".into());
    }
    let failed = coverage.gaps.iter().map(|gap| &gap.kind).filter(|kind| is_of(kind, Topic::LEDGER));
    let served = coverage.api_versions.keys().filter(|kind| is_of(kind, &HOLDERS));
    let kind = failed.chain(served.filter(|kind| coverage.knows(kind, "") == Known::Unread)).next()?;
    Some(format!("{} could not be listed in every namespace", kind.qualified()))
}

/// Whether an object exists, if that is known.
pub fn exists(inventory: &Inventory, key: &Key) -> Option<bool> {
    let is_present = match providers::reader(&key.kind)?.topic {
        Topic::Clusters => inventory.clusters.get(key).is_some(),
        Topic::InfraClusters => inventory.infra_clusters.get(key).is_some(),
        Topic::Machines => inventory.machines.get(key).is_some(),
        Topic::InfraMachines => inventory.infra_machines.get(key).is_some(),
        Topic::Vms => inventory.vms.get(key).is_some(),
        Topic::Links => inventory.links.get(key).is_some(),
        Topic::Claims => inventory.claims.get(key).is_some(),
        Topic::Pools => inventory.pool(key).is_some(),
        _ => return None,
    };
    let is_present = is_present || inventory.malformed.contains_key(key);
    (is_present || inventory.is_missing(key)).then_some(is_present)
}
