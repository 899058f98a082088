//! Whether anything uses a claim or IPAddress. Every deletion depends on this check, so "unused" needs
//! proof, and anything that could not be read leaves the question open.

use super::possible_users::PossibleUsers;
use super::{ClaimEntry, bare_metal};
use crate::inventory::{
    AddressUse, Claim, Completeness, Host, Inventory, KnownAddresses, MachineView, Nic, UseKind,
};
use crate::object::marks::{self, Purpose, State};
use crate::object::{Key, Kind, Object};
use crate::providers::{self, FinalizerOwner, KindGroup, capi, is_of};

/// Whether an address is in use. As text, it is a clause that gives the reason, in which "it" is the address.
#[derive(Debug, derive_more::Display)]
pub enum ClaimUse {
    /// The object `by` uses the address. `how` completes "the address is …".
    #[display("it is {how}")]
    Used {
        by: Key,
        how: String,
    },
    /// No user was found, but for this reason there may be one.
    Unproven(String),
    /// The address's user has probably been moved to another management cluster.
    Moved(String),
    /// Nothing here uses the address, but it is marked to be kept.
    #[display("it has the annotation {}", marks::KEEP)]
    Reserved,

    Unused(String),
}

pub struct UseChecker<'a> {
    pub known_addresses: &'a KnownAddresses<'a>,
    inventory: &'a Inventory,
    possible_users: PossibleUsers<'a>,
}

impl<'a> UseChecker<'a> {
    pub fn new(known_addresses: &'a KnownAddresses<'a>) -> Self {
        Self {
            known_addresses,
            inventory: known_addresses.inventory(),
            possible_users: PossibleUsers::new(known_addresses.inventory()),
        }
    }

    /// Looks for users, then for what could hide one, and only then at marks. `leaver` is the
    /// machine, Cluster or claim that gives the address up, so its own settings do not count.
    pub fn use_of(&self, entry: &ClaimEntry<'a>, departing_user: Option<&Key>) -> ClaimUse {
        if departing_user.is_none()
            && let Some(waiting) = self.temporary_claim_in_use(entry)
        {
            return waiting;
        }
        let by_reference = match self.known_addresses.fleet.user_of(entry.claim_or_ip_address) {
            Some((view, _)) => self.with_machine(entry, view, departing_user),
            None => self.without_machine(entry, departing_user),
        };
        if let ClaimUse::Used { .. } = by_reference {
            return by_reference;
        }
        let is_redundant = self.is_redundant(entry, departing_user);
        if !is_redundant && let Some(user) = self.user_of_address(entry, departing_user) {
            return match user.in_other_cluster {
                Some(_) => ClaimUse::Moved(format!("it is {user}")),
                None => ClaimUse::Used { by: user.used_by.clone(), how: user.to_string() },
            };
        }
        // No hidden user can rely on an IPAddress that was never confirmed, or on the lesser of two for one
        // address.
        let frees_nothing = entry.ip_addresses.is_empty() || entry.is_interrupted() || is_redundant;
        if (departing_user.is_none() || !frees_nothing)
            && let Some(doubt) = self.possible_users.about(entry, departing_user)
        {
            return doubt;
        }
        let is_marked = if departing_user.is_some() { entry.is_kept() } else { self.is_reserved(entry) };
        match by_reference {
            ClaimUse::Unused(_) if is_marked => ClaimUse::Reserved,
            claim_use => claim_use,
        }
    }

    /// Whether the entry is meant to be kept although nothing in the cluster uses it.
    pub fn is_reserved(&self, entry: &ClaimEntry) -> bool {
        let is_deliberate = match entry.purpose() {
            Some(Purpose::Reservation) => true,
            Some(Purpose::Endpoint) => entry.cluster_in(self.inventory).is_none(),
            _ => false,
        };
        is_deliberate && !entry.is_interrupted() || entry.is_kept()
    }

    /// Whether something relies on the entry, so that not even the command that created it may withdraw it.
    pub fn is_relied_on(&self, entry: &ClaimEntry<'a>) -> bool {
        matches!(self.use_of(entry, None), ClaimUse::Used { .. })
            && entry.purpose() != Some(Purpose::Handover)
    }

    /// Whether a command has begun to delete the entry. A withdrawal stops if the entry turns out to be in
    /// use.
    pub fn is_going(&self, entry: &ClaimEntry<'a>) -> bool {
        entry.deleting().is_some() || entry.has_state(State::Withdrawn) && !self.is_relied_on(entry)
    }

    /// What uses the entry's address, according to its configuration or to what its guest OS reports.
    pub fn user_of_address(
        &self,
        entry: &ClaimEntry,
        departing_user: Option<&Key>,
    ) -> Option<&'a AddressUse<'a>> {
        let is_being_garbage_collected = |other: &AddressUse| {
            Some(other.used_by) == departing_user
                && other.in_other_cluster.is_none()
                && matches!(other.source, UseKind::Static | UseKind::Endpoint)
        };
        // Another management cluster reserves an address only to avoid assigning it, which is not a use.
        let is_user = |other: &AddressUse| other.entry.is_none() && other.source != UseKind::Reservation;
        entry.ip_addresses.iter().find_map(|ip_address| {
            let all = self.known_addresses.at(ip_address.address);
            let own =
                all.iter().find(|address_use| address_use.source_object.key == ip_address.object.key)?;
            let pool = self.inventory.pool(&ip_address.pool);
            let is_near = |other: &AddressUse| {
                other.network.meets(own.network)
                    || other.used_by == own.used_by
                    || other.shares_cluster_with(own)
                    || pool.is_some_and(|pool| self.known_addresses.serves(pool, other.network))
            };
            all.iter()
                .filter(|other| is_user(other) && !is_being_garbage_collected(other) && is_near(other))
                .min_by_key(|other| (other.in_other_cluster.is_some(), other.source))
        })
    }

    /// Whether a better IPAddress in the same pool stops the address from being assigned again.
    fn is_redundant(&self, entry: &ClaimEntry, departing_user: Option<&Key>) -> bool {
        let Some(address) = entry.address() else { return false };
        // Two equal IPAddresses must not each count as the other's spare.
        let is_lesser = |entry: &ClaimEntry| {
            entry.purpose() == Some(Purpose::Handover)
                || entry.is_interrupted()
                || entry.purpose().is_none()
                    && self.known_addresses.fleet.user_of(entry.claim_or_ip_address).is_none()
        };
        (departing_user.is_some() || is_lesser(entry))
            && ClaimEntry::at(self.known_addresses, address).iter().any(|other| {
                other.key != entry.key
                    && other.pool == entry.pool
                    && !is_lesser(other)
                    && other.deleting().is_none()
            })
    }

    fn with_machine(&self, entry: &ClaimEntry, view: &MachineView, departing_user: Option<&Key>) -> ClaimUse {
        let machine = format!("Machine {}", view.machine_or_infra().key.path());
        let slot = view.slot_named(&entry.key.name);
        let refers = |nics: &[Nic]| {
            slot.is_some_and(|(nic, index)| nics.get(nic).is_some_and(|nic| index < nic.pools.len()))
        };
        let is_referenced = refers(&view.nics) || view.vm.is_some_and(|vm| refers(&vm.nics));
        let is_left = matches!(entry.purpose(), Some(Purpose::Static | Purpose::Handover))
            || entry.purpose() == Some(Purpose::Nic) && slot.is_some()
            || entry.claim.is_some_and(|claim| is_for_removed_pool_reference(view, &view.nics, claim));

        if (is_referenced || !is_left) && departing_user != Some(view.key()) {
            return ClaimUse::Used { by: view.key().clone(), how: format!("claimed by {machine}") };
        }
        let may_have_it = entry.purpose() != Some(Purpose::Handover)
            && !entry.has_state(State::Tentative)
            && !entry.ip_addresses.is_empty()
            // A plan gives up a replaced IPAddress only after the user has named the Machine's real address.
            && bare_metal::loss_of_claim(&self.known_addresses.fleet, view, entry.key).is_none();
        if may_have_it && view.is_configured() && view.reported().next().is_none() {
            return ClaimUse::Unproven(format!("{machine} is running but has not reported its addresses"));
        }
        ClaimUse::Unused(format!("no NIC of {machine} is configured with it"))
    }

    /// A temporary claim is in use while a command may be about to copy its address to the pending claim.
    fn temporary_claim_in_use(&self, entry: &ClaimEntry) -> Option<ClaimUse> {
        let name = entry.key.name.strip_suffix("-handover")?;
        let mut claims = self.inventory.claims.named(&entry.key.namespace, name);
        let claim =
            claims.find(|claim| self.known_addresses.fleet.ip_addresses_of(&claim.object.key).is_empty())?;
        let by = claim.object.key.clone();
        (entry.purpose() == Some(Purpose::Handover) && !claim.object.is_deleting())
            .then(|| ClaimUse::Used { how: format!("being allocated to {by}"), by })
    }

    fn without_machine(&self, entry: &ClaimEntry, departing_user: Option<&Key>) -> ClaimUse {
        let inventory = self.inventory;
        if entry.claim.is_none() && !inventory.is_missing(entry.key) && departing_user.is_none() {
            return ClaimUse::Unproven(format!("the plugin did not read {}", entry.key));
        }

        let mut owners = entry.owners();
        let mut namesakes = providers::namesakes(entry.key, entry.pool);
        // The plugin's own entries have owners only so that they are deleted with them. That is not a use.
        let is_own =
            matches!(entry.purpose(), Some(Purpose::Handover | Purpose::Reservation | Purpose::Endpoint));
        if is_own {
            namesakes.clear();
            owners.retain(|owner| owner.kind != capi::CLUSTER && !is_of(&owner.kind, &[KindGroup::Claims]));
        }
        if entry.purpose() == Some(Purpose::Endpoint) {
            owners.retain(|owner| !is_of(&owner.kind, &[KindGroup::InfraClusters, KindGroup::OtherClusters]));
        }
        if let Some(user) = owners.iter().chain(&namesakes).find(|key| exists(inventory, key) == Some(true)) {
            return ClaimUse::Used { by: user.clone(), how: format!("claimed by {user}") };
        }
        // A VM that a restore has left out comes back under its Machine's name.
        let mut machines =
            namesakes.iter().flat_map(|key| inventory.machines.named(&key.namespace, &key.name));
        if let Some(user) = machines.next().map(|machine| &machine.object.key) {
            return ClaimUse::Used { by: user.clone(), how: format!("named after {user}") };
        }
        if let Some(user) = owners.iter().chain(&namesakes).find(|key| exists(inventory, key).is_none()) {
            return ClaimUse::Unproven(format!("it may belong to {user}, which the plugin did not read"));
        }
        if entry.purpose() == Some(Purpose::Endpoint) {
            return self.as_endpoint(entry, departing_user);
        }
        if is_own {
            return ClaimUse::Unused("an interrupted command left it behind".into());
        }
        if inventory.pool(entry.pool).is_some_and(|pool| pool.preallocated.contains_key(&entry.key.name)) {
            return ClaimUse::Reserved;
        }
        match (owners.first(), entry.claim) {
            (Some(owner), _) => {
                ClaimUse::Unused(format!("its owner, {} {}, no longer exists", owner.kind, owner.name))
            }
            (None, None) => ClaimUse::Unused(format!("its {} no longer exists", entry.key.kind)),
            (None, Some(claim)) => match self.untraceable_consumer(&claim.object) {
                Some(kind) => ClaimUse::Unproven(format!(
                    "it has no ownerReference, but its finalizer shows that a {kind} may use it"
                )),
                None => ClaimUse::Unused(
                    "it has no ownerReference, and no Machine or Cluster is configured with it".into(),
                ),
            },
        }
    }

    fn as_endpoint(&self, entry: &ClaimEntry, departing_user: Option<&Key>) -> ClaimUse {
        let Some(cluster) = entry.cluster_in(self.inventory) else {
            return ClaimUse::Unused("its Cluster does not exist".into());
        };
        let key = &cluster.object.key;
        let unread = cluster.infrastructure.as_ref().filter(|infra| exists(self.inventory, infra).is_none());
        match (cluster.endpoint.as_ref().map(|endpoint| &endpoint.host), unread) {
            _ if departing_user == Some(key) || entry.is_interrupted() => {}
            (Some(Host::Name(name)), _) => {
                let how = format!("reserved for {name}, the endpoint of {key}");
                return ClaimUse::Used { by: key.clone(), how };
            }
            (None, Some(infra)) => {
                return ClaimUse::Unproven(format!(
                    "it may be the endpoint in {infra}, which the plugin did not read"
                ));
            }
            _ => {}
        }
        ClaimUse::Unused(format!("it is not the endpoint of {key}"))
    }

    /// The kind whose finalizer is on an ownerless claim, if one of that kind may still use it.
    fn untraceable_consumer(&self, claim: &Object) -> Option<Kind> {
        claim.finalizers.iter().find_map(|finalizer| {
            let FinalizerOwner::Consumer(kind) = providers::keeper(finalizer)? else { return None };
            // The claim need not be named after its consumer: Metal3 can use the host's name.
            let mut links = self.inventory.links.in_namespace(claim.namespace());
            let may_exist = self.inventory.coverage.knows(kind, claim.namespace()) != Completeness::Complete
                || links.any(|link| link.object.key.kind == *kind);
            may_exist.then(|| kind.clone())
        })
    }
}

/// Whether an object exists, if that is known.
pub fn exists(inventory: &Inventory, key: &Key) -> Option<bool> {
    if !is_of(&key.kind, KindGroup::KNOWN_ADDRESSES)
        || is_of(&key.kind, &[KindGroup::ControlPlanes, KindGroup::IpAddresses])
    {
        return None;
    }
    let is_present = inventory.live_object(key).is_some() || inventory.malformed.contains_key(key);
    (is_present || inventory.is_missing(key)).then_some(is_present)
}

/// Whether the VM's controller made this claim for a pool reference that `nics` no longer have.
/// Once the VM has booted, its guest may still use the address.
pub fn is_for_removed_pool_reference(view: &MachineView, nics: &[Nic], claim: &Claim) -> bool {
    let Some((nic, index)) = view.slot_named(claim.object.name()) else { return false };
    let is_referenced = nics.get(nic).is_some_and(|nic| index < nic.pools.len());
    let is_adopted = !marks::is_ours(&claim.object)
        || claim.object.owner_keys().any(|owner| owner == view.claim_owner(claim.object.name()).key);
    !is_referenced && is_adopted && (claim.address_ref.is_none() || !view.has_booted())
}
