//! Plans `reserve`: allocates an address that no Machine's claim requests.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::ownership::MoveMarks;
use super::stored_reason::stored_reason;
use super::{Allocation, Allocator, Consumer, Job, Step};
use crate::advice::{Command, Failure, Result, refusal, words};
use crate::inventory::{AddressUse, Cluster, KnownAddresses, Pool, UseKind};
use crate::model::{ClaimEntry, UnallocatedAddress, find_unallocated, pool_argument};
use crate::net::{AddressRange, AddressSet};
use crate::object::marks::{self, Purpose};
use crate::object::{Key, Scope};
use crate::providers::claims;

/// The limit exists because each address requires a claim and an IPAddress.
const LONGEST_RANGE: u128 = 1024;

pub struct Reservation<'a> {
    pub pool: &'a Pool,
    pub namespace: &'a str,
    pub address: Option<IpAddr>,
    pub reason: &'a str,
    /// The Cluster that owns the reservation, which is then moved and deleted with the Cluster.
    pub cluster: Option<&'a Cluster>,
    /// Whether the address may be reserved although a guest OS reports it.
    pub is_in_use: bool,
}

impl Reservation<'_> {
    /// Whether an existing reservation satisfies this request. A reservation that has no Cluster yet can be
    /// given to any Cluster in its namespace.
    fn is_met_by(&self, entry: &ClaimEntry) -> bool {
        let is_for_reason = entry.reason().is_none_or(|reason| reason == self.reason);
        let is_for_cluster = match (self.cluster, entry.cluster()) {
            (None, present) => present.is_none(),
            (Some(cluster), present) => {
                entry.key.namespace == self.namespace
                    && present.is_none_or(|name| name == cluster.object.name())
            }
        };
        is_for_reason && is_for_cluster
    }

    fn lifetime(&self) -> String {
        match self.cluster {
            Some(cluster) => {
                format!(
                    "The address stays reserved until you free it with `release`, or until {} is deleted.",
                    cluster.object.key
                )
            }
            None => "The address stays reserved until you free it with `release`.".into(),
        }
    }
}

pub struct ReservePlanner<'a> {
    allocator: Allocator<'a>,
    known_addresses: &'a KnownAddresses<'a>,
    /// The claims that this plan creates.
    named: BTreeSet<Key>,
}

impl<'a> ReservePlanner<'a> {
    pub fn new(known_addresses: &'a KnownAddresses<'a>, without_controller: bool) -> Self {
        Self {
            allocator: Allocator::new(known_addresses, without_controller),
            known_addresses,
            named: BTreeSet::new(),
        }
    }

    /// Plans one job for each address of the range that the pool could assign, or refuses the whole range.
    pub fn range(&mut self, wanted: &Reservation<'a>, range: AddressRange) -> Result<Vec<Job>> {
        let key = wanted.pool.key();
        let named = AddressSet::from_iter([range]);
        self.allocator.ensure_pool_can_allocate(wanted.pool, &self.claim_for(wanted))?;
        let Some(layout) = &wanted.pool.layout else {
            return Err(refusal!(
                "{key} is managed by an external IPAM system, so the plugin cannot reserve a range"
            )
            .hint("Reserve the addresses in that system."));
        };
        let within = named.intersection(&layout.usable);
        if within.is_empty() {
            return Err(refusal!("{range} contains no address that {key} can assign").suggest(
                "To see the pool's ranges, run",
                Command::new("pools")
                    .target(pool_argument(self.known_addresses.inventory(), wanted.namespace, key))
                    .namespace(wanted.namespace),
            ));
        }
        if within.size() > LONGEST_RANGE {
            let size = words::amount(within.size());
            return Err(refusal!(
                "{range} contains {size} addresses of the pool, but at most {LONGEST_RANGE} can be \
                 reserved at once"
            )
            .hint("For a block of that size, edit the pool and remove the block from its ranges instead."));
        }
        let mut jobs = Vec::new();
        let mut failures = Vec::new();
        for address in within.ranges().flat_map(AddressRange::addresses) {
            match self.reserve_one(&Reservation { address: Some(address), ..*wanted }) {
                Ok(job) => jobs.push(job),
                Err(failure) => failures.push(failure),
            }
        }
        Failure::unless_empty(failures)?;
        let rest = named.without(&within);
        if !rest.is_empty() {
            let rest = words::some_of(rest.ranges(), 4);
            jobs.iter_mut().for_each(|job| {
                job.warn(format!(
                    "These addresses are not reserved, because the pool never assigns them: {rest}."
                ))
            });
        }
        Ok(jobs)
    }

    pub fn reserve_one(&mut self, wanted: &Reservation<'a>) -> Result<Job> {
        let pool = wanted.pool;
        let known_addresses = self.known_addresses;
        let claim = self.claim_for(wanted);
        let earlier = self.allocator.entry(&claim);
        let owner =
            wanted.cluster.and_then(|cluster| known_addresses.inventory().live_object(&cluster.object.key));
        let consumer = Consumer::new(&claim, owner, wanted.cluster.map(|cluster| cluster.object.name()));
        let already_allocated = self.allocator.address_of(&claim, pool);
        let summary = match wanted.address.or(already_allocated) {
            Some(address) => format!("reserve {address} for {}", wanted.reason),
            None => format!("reserve an address for {}", wanted.reason),
        };
        let mut job = Job::new(&claim, pool.key().to_string(), summary);
        match &earlier {
            Some(entry) if entry.purpose() != Some(Purpose::Reservation) || entry.pool != pool.key() => {
                return Err(refusal!(
                    "the reservation needs the name of {claim}, which already exists for another purpose"
                )
                .hint("Use a different --reason."));
            }
            Some(entry) if self.allocator.checker.is_going(entry) => {
                job.steps.extend(self.allocator.plan_deletion(&claim, &claim)?.map(Step::Release));
            }
            Some(entry) => {
                // Two people who each want the address must not both be told that it is theirs.
                if !wanted.is_met_by(entry) {
                    let reason = entry.reason().unwrap_or("no reason was given");
                    let of_cluster = |name| format!(", for Cluster {}/{name}", entry.key.namespace);
                    let cluster = entry.cluster().map(of_cluster).unwrap_or_default();
                    return Err(refusal!(
                        "{} is already reserved (reason: {reason}){cluster}",
                        entry.label()
                    )
                    .hint("Choose another address, or free this address with `release` first."));
                }
                job.already_allocated.extend(self.allocator.allocated(&claim));
                if !job.already_allocated.is_empty() || entry.claim_or_ip_address.is_from_file() {
                    // The Cluster that `-c` names becomes the owner, if it is not the owner yet.
                    if let Some(owner) = &consumer.owner {
                        job.steps.extend(MoveMarks::to(owner).edits(known_addresses, entry.key)?);
                        job.effect(wanted.lifetime());
                    }
                    return Ok(job);
                }
            }
            None => {}
        }
        let protected =
            wanted.address.filter(|address| self.protects_address_in_use(wanted, &claim, *address));
        // With --in-use, the user says that a guest OS has the address and wants to protect it.
        if protected.is_none()
            && !wanted.is_in_use
            && let Some(address) = wanted.address
        {
            let consumer = Consumer { own_claims: vec![claim.name.clone()], ..consumer.clone() };
            job.notes.extend(self.allocator.risks_of(address, &consumer, Some(pool)));
        }
        let allocation = match protected {
            Some(address) => self.allocator.allocate_address_in_use(
                pool,
                claim,
                address,
                &consumer,
                Purpose::Reservation,
            )?,
            None => self.allocator.allocate(pool, claim, wanted.address, &consumer, Purpose::Reservation)?,
        };
        let mut allocation = allocation.marked(marks::REASON, wanted.reason);
        let cluster = wanted.cluster.map(|cluster| marks::consumer(&cluster.object.key));
        allocation.annotations.extend(cluster.map(|mark| (marks::CONSUMER.into(), mark)));
        job.effect(wanted.lifetime());
        job.notes.extend(allocation.move_note());
        if wanted.cluster.is_none()
            && let Some(generator) = &pool.generator
        {
            let key = &generator.key;
            job.warn(format!(
                "This reservation will block the deletion of {key}, which owns the pool. Release the reservation \
                 before you delete the Cluster, or reserve with -c CLUSTER, which deletes it with that Cluster."
            ));
        }
        job.steps.push(Step::Allocate(vec![allocation]));
        Ok(job)
    }

    /// The claim of the reservation that an earlier run made, or else a new name that the next run will find
    /// again.
    fn claim_for(&self, wanted: &Reservation) -> Key {
        let key = |subject: &str| reservation_key(wanted.pool, wanted.namespace, subject);
        if let Some(address) = wanted.address {
            let existing = ClaimEntry::reservations_at(self.known_addresses, address, wanted.pool.key())
                .into_iter()
                .next();
            return existing.map_or_else(|| key(&address.to_string()), |entry| entry.key.clone());
        }
        // The first reservation with a reason is named after the reason alone. Each further Cluster gets its
        // own name.
        let cluster = wanted.cluster.map_or("", |cluster| cluster.object.name());
        let plain = key(wanted.reason);
        let own = key(&format!("{}\n{cluster}", wanted.reason));
        let is_anothers = self.allocator.entry(&plain).is_some_and(|entry| !wanted.is_met_by(&entry));
        if is_anothers || self.allocator.entry(&own).is_some() { own } else { plain }
    }

    /// Whether the reservation keeps the pool from assigning an address that a gateway, an external device or
    /// a guest OS uses.
    fn protects_address_in_use(&self, wanted: &Reservation, claim: &Key, address: IpAddr) -> bool {
        let is_own = |address_use: &AddressUse<'a>| self.known_addresses.claim_of(address_use) == Some(claim);
        let mut others = self
            .known_addresses
            .covering(address)
            .filter(|address_use| {
                self.known_addresses.blocks(address_use, wanted.pool) && !is_own(address_use)
            })
            .peekable();
        wanted.pool.can_allocate(address)
            && others.peek().is_some()
            && others.all(|address_use| {
                address_use.source == UseKind::Gateway
                    || address_use.source.is_outside_clusters()
                    || address_use.in_other_cluster.is_some() && wanted.is_in_use
                    || matches!(address_use.source, UseKind::Reported | UseKind::Dhcp) && wanted.is_in_use
            })
    }

    /// Plans one job for each static address and endpoint that a pool, or just the pool `only`, could still
    /// assign.
    pub fn unallocated(&mut self, scope: &Scope, only: Option<&Pool>) -> Vec<Job> {
        let mut all = find_unallocated(self.known_addresses, scope);
        all.retain(|one| only.is_none_or(|pool| pool.key() == one.pool.key()));
        all.iter().map(|one| self.allocate(one)).collect()
    }

    fn allocate(&mut self, one: &UnallocatedAddress<'a>) -> Job {
        let &UnallocatedAddress { address, pool, address_use, .. } = one;
        let name = match address_use.source {
            _ if address_use.in_other_cluster.is_some() => format!("address {address}"),
            UseKind::Endpoint => {
                format!(
                    "Cluster {}/{}",
                    address_use.namespace(),
                    address_use.cluster.unwrap_or(&address_use.used_by.name)
                )
            }
            UseKind::Bmc => address_use.used_by.to_string(),
            source if source.is_outside_clusters() => format!("address {address}"),
            _ => format!("Machine {}/{}", address_use.namespace(), address_use.who().1),
        };
        let namespace = one.namespace.as_str();
        let claim = reservation_key(pool, namespace, &address.to_string());
        let subject = if address_use.in_other_cluster.is_some() { &claim } else { address_use.used_by };
        let mut job = Job::new(subject, name, format!("allocate {address} in pool {}", pool.object.name()));
        let is_own = namespace == address_use.namespace()
            && !address_use.source.is_outside_clusters()
            && address_use.in_other_cluster.is_none();
        let allocation = match is_own {
            true => self.allocate_for_user(one),
            // An ownerReference cannot cross namespaces, and a device keeps its address when its object is
            // deleted.
            false => {
                job.warn(
                    "The address is reserved, and is not freed automatically when the object that uses it is \
                     deleted. It stays reserved until you free it with the `release` command.",
                );
                let consumer = Consumer::new(&claim, None, None);
                let reservation = self.allocator.allocate_address_in_use(
                    pool,
                    claim,
                    address,
                    &consumer,
                    Purpose::Reservation,
                );
                reservation.map(|it| it.marked(marks::REASON, stored_reason(address_use)))
            }
        };
        match allocation {
            Ok(allocation) => job.steps.push(Step::Allocate(vec![allocation])),
            Err(failure) => job.refusal = Some(failure),
        }
        job
    }

    /// The allocation that `claim` or `byo-endpoint` would have made for the address's user.
    fn allocate_for_user(&mut self, one: &UnallocatedAddress<'a>) -> Result<Allocation> {
        let &UnallocatedAddress { address, pool, address_use, .. } = one;
        let inventory = self.known_addresses.inventory();
        let user = address_use.used_by;
        let live = inventory.live_object(user);
        let consumer = Consumer { nic: address_use.nic, ..Consumer::new(user, live, address_use.cluster) };
        let (purpose, suffix) = match address_use.nic {
            Some(nic) => (Purpose::Static, format!("nic{nic}")),
            None => (Purpose::Endpoint, "endpoint".into()),
        };

        let is_available = |claim: &Key| match ClaimEntry::of(&self.known_addresses.fleet, claim) {
            Some(_) => {
                !self.allocator.is_going(claim) && self.allocator.address_of(claim, pool) == Some(address)
            }
            None => !self.named.contains(claim),
        };
        let claim = claims::numbered(user, &suffix, is_available);
        self.named.insert(claim.clone());
        self.allocator.allocate_address_in_use(pool, claim, address, &consumer, purpose)
    }
}

/// `<pool>-reserved-<digest>`, of the address if one is named and otherwise of the reason.
fn reservation_key(pool: &Pool, namespace: &str, subject: &str) -> Key {
    let suffix = format!("reserved-{}", marks::digest(&format!("{}/{subject}", pool.key().kind)));
    Key::new(claims::CLAIM, namespace, marks::derived_name(pool.object.name(), &suffix))
}
