//! What the address protocol needs to know about a kind of pool.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::Value;

use crate::advice::{Command, Failure, Result};
use crate::inventory::{Assignment, Coverage, Inventory, Pool};
use crate::net::AddressSet;
use crate::net::parse_address;
use crate::object::{Draft, Edit, Key, Kind, Object, Owner, json};

/// A provider whose records the plugin can write itself.
pub trait Ipam: Sync {
    /// Every kind that its controller counts as a record.
    fn record_kinds(&self) -> &'static [Kind];

    /// Whether a record is named after its address, so that a second one cannot be created.
    /// Such a controller takes a request for an address; the other sort adopts a ready record.
    fn names_by_address(&self) -> bool;

    /// Whether its controller also serves the claims on a pool of another kind that has the same name.
    fn matches_pools_by_name(&self) -> bool {
        false
    }

    /// The objects that ask the controller for exactly this address, in the order of their creation.
    fn request(&self, order: &Order, assignment: &Assignment) -> Vec<Draft>;

    /// Adds the same request to a claim that exists.
    fn amend(&self, _claim: &mut Value, _pool: &Pool, _assignment: &Assignment) {}

    /// The text with which a claim asks for an address.
    fn request_text<'o>(&self, _claim: &'o Object) -> Option<&'o str> {
        None
    }

    fn requested(&self, claim: &Object) -> Option<IpAddr> {
        parse_address(self.request_text(claim)?).ok()
    }

    /// The record that the controller would write.
    fn record(&self, order: &Order, assignment: &Assignment) -> Draft;

    /// A second record, for a controller that would not see the first.
    fn twin(&self, _order: &Order, _assignment: &Assignment) -> Option<Draft> {
        None
    }

    fn needs_twin(&self, _inventory: &Inventory, _pool: &Pool, _claim: &Kind) -> bool {
        false
    }

    /// Points a claim's status at its record.
    fn answer(&self, claim: &mut Value, record: &Key);

    /// Whether its controller never retries a claim that has an error.
    fn errors_stick(&self) -> bool {
        false
    }

    /// Whether a claim's error means that someone else has the requested address.
    fn is_collision(&self, _error: &str) -> bool {
        false
    }

    /// The installed release, if it is too old to serve this kind of claim.
    fn too_old(&self, _inventory: &Inventory, _claim: &Kind) -> Option<Outdated> {
        None
    }

    /// Whether its manager's webhook must admit the record of this kind of claim.
    fn admits_records(&self, _claim: &Kind) -> bool {
        false
    }

    /// Set when a pool can set an address aside for a host.
    fn pinning(&self) -> Option<&'static Pinning> {
        None
    }

    /// Where a pool names the Cluster with which it pauses and moves, if its pools do.
    fn cluster_field(&self) -> Option<&'static str> {
        None
    }

    /// The name that `clusterctl init --ipam` knows it by.
    fn clusterctl_name(&self) -> &'static str;

    fn install_command(&self) -> Command {
        Command::clusterctl("init").option("--ipam", self.clusterctl_name())
    }

    /// The short word by which `create-pool --kind` knows one of its kinds of pool.
    fn pool_alias(&self, _kind: &Kind) -> &'static str {
        self.clusterctl_name()
    }

    fn new_pool(&self, pool: &NewPool) -> Draft;

    /// Adds ranges, on whichever object defines the pool.
    fn grow(&self, inventory: &Inventory, pool: &Pool, added: &AddressSet) -> Result<Edit>;
}

#[derive(Clone)]
pub struct NewPool {
    pub key: Key,
    /// All in one subnet.
    pub addresses: AddressSet,
    /// The part of them that must never be given out.
    pub withheld: AddressSet,
    pub prefix: u8,
    pub gateway: Option<IpAddr>,
}

impl NewPool {
    /// Adds the settings that every provider names alike.
    pub(super) fn draft(&self, api_version: &str, mut spec: Value) -> Draft {
        json::set(&mut spec, &["prefix"], self.prefix);
        self.gateway.iter().for_each(|gateway| json::set(&mut spec, &["gateway"], gateway.to_string()));
        let mut draft = Draft::new(self.key.clone(), api_version, spec);
        // The pool is the user's, and not the plugin's to look after.
        json::remove(&mut draft.document, &["metadata", "labels"]);
        if self.key.namespace.is_empty() {
            json::remove(&mut draft.document, &["metadata", "namespace"]);
        }
        draft
    }
}

pub struct Pinning {
    /// The kind of claim that a host gets.
    pub claim: Kind,
    /// What must be so for claims to be named after hosts.
    pub requirement: &'static str,
    /// Sets or removes the pin of a claim's name in a pool's document.
    pub write: fn(&mut Value, claim: &str, Option<IpAddr>),
}

/// Whether a pool's controller can be expected to answer a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    Expected,
    /// None has ever touched the pool.
    NeverSeen,
    /// This release ignores the claim's kind.
    TooOld(Outdated),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outdated {
    /// The provider's name and release.
    pub installed: String,
    pub needed: &'static str,
    pub upgrade: Command,
}

/// Who removes a finalizer of a claim or record.
pub enum Keeper {
    /// The IPAM provider that clusterctl knows by this name, once it has freed the address.
    Ipam(&'static str),
    /// The controller of this kind, once its object no longer needs the claim.
    Consumer(Kind),
}

pub(super) fn cannot_grow(pool: &Pool, problem: String) -> Failure {
    Failure::refused(problem)
        .about(pool.key())
        .hint("choose a range in its subnet, or make another pool with `create-pool`")
}

impl Controller {
    pub fn of(inventory: &Inventory, pool: &Pool, claim: &Kind) -> Self {
        match super::ipam(&pool.key().kind).map(|ipam| ipam.too_old(inventory, claim)) {
            Some(Some(release)) => Self::TooOld(release),
            Some(None) if !pool.was_reconciled => Self::NeverSeen,
            _ => Self::Expected,
        }
    }
}

/// What the objects that record one address have in common.
#[derive(Clone)]
pub struct Order<'a> {
    pub coverage: &'a Coverage,
    pub pool: &'a Pool,
    pub claim: &'a Key,
    pub owner: Option<Owner>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Order<'_> {
    pub(super) fn draft(&self, key: Key, api_version: &str, spec: Value) -> Draft {
        let mut draft = Draft::new(key, api_version, spec);
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            for (name, value) in entries {
                json::set(&mut draft.document, &["metadata", field, name], value.as_str());
            }
        }
        // A record's controller is its claim.
        let is_claim = draft.key == *self.claim;
        let owners = self
            .owner
            .iter()
            .map(|it| Owner { is_controller: it.is_controller && is_claim, ..it.clone() }.to_json());
        json::set_list(&mut draft.document, &["metadata", "ownerReferences"], owners);
        draft
    }
}
