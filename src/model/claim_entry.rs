//! A claim together with its IPAddresses, either of which may be missing.

mod request;

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::advice::Command;
use crate::inventory::{CLUSTER_LABEL, Claim, Cluster, Fleet, Inventory, IpAddress, KnownAddresses};
use crate::object::marks::{self, Purpose, State};
use crate::object::{Key, Object, Scope};
use crate::providers::{self, FinalizerOwner, capi};

pub struct ClaimEntry<'a> {
    /// The claim's key, whether or not the claim exists.
    pub key: &'a Key,
    pub claim: Option<&'a Claim>,
    pub ip_addresses: &'a [&'a IpAddress],
    pub pool: &'a Key,
    /// The claim, or its IPAddress if there is no claim.
    pub claim_or_ip_address: &'a Object,
}

impl<'a> ClaimEntry<'a> {
    pub fn of(fleet: &'a Fleet<'a>, key: &Key) -> Option<Self> {
        let claim = fleet.inventory.claims.get(key);
        let ip_addresses = fleet.ip_addresses_of(key);
        let (key, pool, claim_or_ip_address) = match claim {
            Some(claim) => (&claim.object.key, &claim.pool, &claim.object),
            None => ip_addresses
                .first()
                .map(|ip_address| (&ip_address.claim, &ip_address.pool, &ip_address.object))?,
        };
        Some(Self { key, claim, ip_addresses, pool, claim_or_ip_address })
    }

    pub fn all(fleet: &'a Fleet<'a>) -> impl Iterator<Item = Self> {
        let inventory = fleet.inventory;
        let orphans = inventory.ip_addresses.iter().filter(|ip_address| {
            inventory.claims.get(&ip_address.claim).is_none()
                && fleet
                    .ip_addresses_of(&ip_address.claim)
                    .first()
                    .is_some_and(|first| std::ptr::eq(*first, *ip_address))
        });
        let claims = inventory.claims.iter().map(|claim| &claim.object.key);
        claims.chain(orphans.map(|ip_address| &ip_address.claim)).filter_map(|key| Self::of(fleet, key))
    }

    /// The entries that have an IPAddress for this address, on any network.
    pub fn at(known_addresses: &'a KnownAddresses<'a>, address: IpAddr) -> Vec<Self> {
        let ip_addresses = known_addresses
            .at(address)
            .iter()
            .filter_map(|address_use| known_addresses.ip_address_of(address_use));
        let mut claims: Vec<_> = ip_addresses.map(|ip_address| &ip_address.claim).collect();
        claims.sort();
        claims.dedup();
        claims.into_iter().filter_map(|key| Self::of(&known_addresses.fleet, key)).collect()
    }

    /// The reservations of an address in a pool, including those that have only requested it so far.
    pub fn reservations_at(
        known_addresses: &'a KnownAddresses<'a>,
        address: IpAddr,
        pool: &Key,
    ) -> Vec<Self> {
        let claims = BTreeSet::from_iter(
            known_addresses.at(address).iter().filter_map(|it| known_addresses.claim_of(it)),
        );
        let entries = claims.into_iter().filter_map(|key| Self::of(&known_addresses.fleet, key));
        entries.filter(|entry| entry.purpose() == Some(Purpose::Reservation) && entry.pool == pool).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let ip_addresses = self.ip_addresses.iter().map(|ip_address| &ip_address.object);
        self.claim.map(|claim| &claim.object).into_iter().chain(ip_addresses)
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.ip_addresses.first().map(|ip_address| ip_address.address)
    }

    pub fn purpose(&self) -> Option<Purpose> {
        Purpose::of(self.claim_or_ip_address)
    }

    pub fn reason(&self) -> Option<&'a str> {
        self.claim_or_ip_address.annotation(marks::REASON)
    }

    pub fn is_kept(&self) -> bool {
        self.claim_or_ip_address.annotation(marks::KEEP) == Some("true")
    }

    pub fn has_state(&self, state: State) -> bool {
        self.objects().any(|object| State::of(object) == Some(state))
    }

    /// Whether the plugin began to allocate or withdraw the address, and has not finished.
    pub fn is_interrupted(&self) -> bool {
        self.has_state(State::Tentative) || self.has_state(State::Withdrawn)
    }

    /// The first of the entry's objects that is being deleted.
    pub fn deleting(&self) -> Option<&'a Object> {
        self.objects().find(|object| object.is_deleting())
    }

    /// When the newest of the entry's objects was created.
    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.objects().filter_map(|object| object.created).max()
    }

    pub fn cluster(&self) -> Option<&'a str> {
        let (named, consumer) = match self.claim {
            Some(claim) => (claim.cluster.as_deref(), &claim.consumer_cluster),
            None => {
                (self.claim_or_ip_address.label(CLUSTER_LABEL), &self.ip_addresses.first()?.consumer_cluster)
            }
        };
        named.or(consumer.as_deref())
    }

    pub fn cluster_in<'i>(&self, inventory: &'i Inventory) -> Option<&'i Cluster> {
        inventory.cluster(&self.key.namespace, self.cluster()?)
    }

    /// The key of an endpoint's Cluster, if that Cluster does not exist and the entry is not marked to be
    /// kept.
    pub fn missing_endpoint_cluster(&self, inventory: &Inventory) -> Option<Key> {
        let key = self.key.sibling(capi::CLUSTER, self.cluster()?);
        let is_absent = inventory.clusters.get(&key).is_none() && inventory.is_missing(&key);
        (is_absent && self.purpose() == Some(Purpose::Endpoint) && !self.is_kept()).then_some(key)
    }

    /// The entry's owners, without its claim and its pool, which say nothing about what uses the address.
    pub fn owners(&self) -> Vec<Key> {
        let is_pool = |owner: &Key| owner.kind == self.pool.kind && owner.name == self.pool.name;
        self.claim_or_ip_address.owner_keys().filter(|owner| owner != self.key && !is_pool(owner)).collect()
    }

    /// Why something outside the management cluster may rely on an entry that nothing inside uses.
    /// Such an entry is freed only by name.
    pub fn possible_external_user(&self, fleet: &'a Fleet<'a>) -> Option<String> {
        if self.is_interrupted() || self.deleting().is_some() || self.purpose() == Some(Purpose::Handover) {
            return None;
        }
        if let Some(user) = self.awaited_manifest(fleet) {
            return Some(format!(
                "it was allocated for {user}, whose manifest may not have been applied yet"
            ));
        }
        let is_unexplained = self.may_be_deliberate() && fleet.user_of(self.claim_or_ip_address).is_none();
        is_unexplained.then(|| {
            "it has no ownerReference, so it may have been created for something outside Kubernetes".into()
        })
    }

    /// With `-f`, the plugin allocates an address in the cluster and writes it only to a manifest. Returns
    /// the Machine or Cluster for which it did so, as long as that object can still use the address.
    fn awaited_manifest(&self, fleet: &'a Fleet<'a>) -> Option<String> {
        let claim = &self.claim?.object;
        self.address()?;
        let can_take_it = match self.purpose()? {
            Purpose::Nic | Purpose::Static => match fleet.user_of(claim) {
                Some((view, _)) => !view.is_configured() && !view.is_deleting(),
                // A machine that existed when the claim was made would own it.
                None => self.owners().is_empty(),
            },
            Purpose::Endpoint => {
                fleet.inventory.endpoint_address(self.cluster_in(fleet.inventory)?).is_none()
            }
            Purpose::Reservation | Purpose::Handover => false,
        };
        if !can_take_it {
            return None;
        }
        let consumer = claim.annotation(marks::CONSUMER)?;
        Some(consumer.replacen('/', " ", 1))
    }

    /// Whether nothing says what the entry was created for, so that something outside Kubernetes may rely
    /// on it.
    fn may_be_deliberate(&self) -> bool {
        let mut keepers =
            self.claim_or_ip_address.finalizers.iter().filter_map(|finalizer| providers::keeper(finalizer));
        let was_consumed = keepers.any(|keeper| matches!(keeper, FinalizerOwner::Consumer(_)));
        self.owners().is_empty()
            && !was_consumed
            && (self.claim.is_some()
                || self.claim_or_ip_address.owners.is_empty()
                || marks::is_ours(self.claim_or_ip_address))
    }

    /// Whether only its IPAddress is left, which still names the deleted claim as an owner.
    pub fn has_lost_claim(&self) -> bool {
        self.claim.is_none() && self.claim_or_ip_address.owner_keys().any(|owner| owner == *self.key)
    }

    pub fn is_in(&self, fleet: &'a Fleet<'a>, scope: &Scope) -> bool {
        scope.admits(self.claim_or_ip_address, self.cluster())
            || scope.reaches(self.claim_or_ip_address)
                && fleet.user_of(self.claim_or_ip_address).is_some_and(|(view, _)| view.is_in(scope))
    }

    /// The entry as messages name it, such as "192.0.2.7 (IPAddressClaim prod/edge-0-0)".
    pub fn label(&self) -> String {
        let key = &self.claim_or_ip_address.key;
        self.address().map_or_else(|| key.to_string(), |address| format!("{address} ({key})"))
    }

    /// The command that frees this entry and no other.
    pub fn release_command(&self, known_addresses: &KnownAddresses) -> Command {
        let is_alone = |address: &IpAddr| {
            let mut address_uses = known_addresses.at(*address).iter();
            address_uses.all(|address_use| {
                known_addresses
                    .ip_address_of(address_use)
                    .is_some_and(|ip_address| ip_address.claim == *self.key)
            })
        };
        let by_name = || self.key.kind_and_name();
        let target = self.address().filter(is_alone).map_or_else(by_name, |address| address.to_string());
        Command::new("release").live().target(target).namespace(&self.key.namespace)
    }
}
