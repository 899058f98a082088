//! What the plugin needs to know about a kind of pool to allocate addresses in it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::Value;

use crate::advice::{Command, Failure, Hint, Result};
use crate::inventory::{Assignment, Coverage, Inventory, Pool};
use crate::net::AddressSet;
use crate::net::parse_address;
use crate::object::{Draft, Edit, Key, Kind, Object, Owner, json};

/// An IPAM provider whose IPAddresses the plugin can create itself.
pub trait Ipam: Sync {
    /// Every kind that the IPAM controller counts as an allocated address.
    fn ip_address_kinds(&self) -> &'static [Kind];

    /// Whether an IPAddress is named after its address, so that a duplicate cannot be created. If so, a claim
    /// can request an address. If not, the IPAM controller adopts an IPAddress that already exists.
    fn names_by_address(&self) -> bool;

    /// Whether the IPAM controller also serves claims for a pool of another kind that has the same name.
    fn matches_pools_by_name(&self) -> bool {
        false
    }

    /// The objects that ask the controller for exactly this address, in the order of their creation.
    fn request(&self, order: &AllocationOrder, assignment: &Assignment) -> Vec<Draft>;

    /// Makes an existing claim request exactly this address.
    fn amend(&self, _claim: &mut Value, _pool: &Pool, _assignment: &Assignment) {}

    /// The text with which a claim asks for an address.
    fn request_text<'o>(&self, _claim: &'o Object) -> Option<&'o str> {
        None
    }

    fn requested(&self, claim: &Object) -> Option<IpAddr> {
        parse_address(self.request_text(claim)?).ok()
    }

    /// The IPAddress that the IPAM controller would create.
    fn ip_address(&self, order: &AllocationOrder, assignment: &Assignment) -> Draft;

    /// The matching IPAddress in the provider's other API group, for a controller that would not see the
    /// first.
    fn twin(&self, _order: &AllocationOrder, _assignment: &Assignment) -> Option<Draft> {
        None
    }

    fn needs_matching_address(&self, _inventory: &Inventory, _pool: &Pool, _claim: &Kind) -> bool {
        false
    }

    /// Points a claim's status at its IPAddress.
    fn set_address_ref(&self, claim: &mut Value, ip_address: &Key);

    /// Whether the IPAM controller never retries a claim that has an error.
    fn never_retries_failed_claims(&self) -> bool {
        false
    }

    /// Whether a claim's error means that someone else has the requested address.
    fn is_collision(&self, _error: &str) -> bool {
        false
    }

    /// The installed version of the provider, if it is too old to serve this kind of claim.
    fn too_old(&self, _inventory: &Inventory, _claim: &Kind) -> Option<OutdatedProvider> {
        None
    }

    /// Whether the provider's webhook must admit the IPAddress for this kind of claim.
    fn has_address_webhook(&self, _claim: &Kind) -> bool {
        false
    }

    /// How a pool preallocates an address for a BareMetalHost. Absent if the provider has no preallocations.
    fn preallocation_support(&self) -> Option<&'static PreallocationSupport> {
        None
    }

    /// The field in which a pool names the Cluster that it is paused and moved with, if there is such a
    /// field.
    fn cluster_field(&self) -> Option<&'static str> {
        None
    }

    /// The provider's name in `clusterctl init --ipam`.
    fn clusterctl_name(&self) -> &'static str;

    fn install_command(&self) -> Command {
        Command::clusterctl("init").option("--ipam", self.clusterctl_name())
    }

    /// The short name of one of the provider's kinds of pool, for `create-pool --kind`.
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
    /// The pool's addresses, which are all in one subnet.
    pub addresses: AddressSet,
    /// The addresses that the pool must never assign.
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
        // The pool belongs to the user, so it does not get the plugin's managed-by label.
        json::remove(&mut draft.document, &["metadata", "labels"]);
        if self.key.namespace.is_empty() {
            json::remove(&mut draft.document, &["metadata", "namespace"]);
        }
        draft
    }
}

pub struct PreallocationSupport {
    /// The kind of claim that a host gets.
    pub claim: Kind,
    /// The setting that is required for claims to be named after BareMetalHosts.
    pub requirement: &'static str,
    /// Sets or removes the preallocation for a claim's name in a pool's document.
    pub write: fn(&mut Value, claim: &str, Option<IpAddr>),
}

/// Whether the IPAM controller can be expected to allocate an IPAddress for a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    Expected,
    /// No controller has ever reconciled the pool.
    NeverSeen,
    /// The installed version ignores this kind of claim.
    TooOld(OutdatedProvider),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutdatedProvider {
    /// The provider's name and installed version.
    pub installed: String,
    pub needed: &'static str,
    /// How to get a version that is new enough.
    pub upgrade: Hint,
}

/// The controller that removes a finalizer from a claim or an IPAddress.
pub enum FinalizerOwner {
    /// The IPAM provider that clusterctl knows by this name, once it has freed the address.
    Ipam(&'static str),
    /// The controller of this kind, once its object no longer needs the claim.
    Consumer(Kind),
}

pub(super) fn cannot_grow(pool: &Pool, problem: String) -> Failure {
    Failure::refused(problem)
        .about(pool.key())
        .hint("Choose a range inside the pool's subnet, or create another pool with `create-pool`.")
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

/// What the claim and the IPAddress of one allocation have in common.
#[derive(Clone)]
pub struct AllocationOrder<'a> {
    pub coverage: &'a Coverage,
    pub pool: &'a Pool,
    pub claim: &'a Key,
    pub owner: Option<Owner>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl AllocationOrder<'_> {
    pub(super) fn draft(&self, key: Key, api_version: &str, spec: Value) -> Draft {
        let mut draft = Draft::new(key, api_version, spec);
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            for (name, value) in entries {
                json::set(&mut draft.document, &["metadata", field, name], value.as_str());
            }
        }
        // Only the claim gets a controller ownerReference, because an IPAddress is controlled by its claim.
        let is_claim = draft.key == *self.claim;
        let owners = self
            .owner
            .iter()
            .map(|it| Owner { is_controller: it.is_controller && is_claim, ..it.clone() }.to_json());
        json::set_list(&mut draft.document, &["metadata", "ownerReferences"], owners);
        draft
    }
}
