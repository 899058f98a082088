//! Pools, the claims on them, and the records that answer those claims.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;

use super::{Entry, Gateway, item};
use crate::net::{AddressRange, AddressSet, Family, check_host};
use crate::object::{Key, Object, marks};

/// The top of an IPv6 subnet is longer, written out, than providers' address fields allow.
const SHORT_ADDRESSES: u128 = 1 << 32;

#[derive(Clone)]
pub struct Pool {
    pub object: Object,
    /// Absent where the addresses live in another system.
    pub layout: Option<Layout>,
    /// Why its controller cannot serve from it.
    pub invalid: Option<String>,
    /// A variable stands in for some of its ranges or their settings, so its layout has only what is certain.
    pub is_unfilled: bool,
    /// It gives each claim a whole subnet.
    pub delegates: bool,
    pub is_paused: bool,
    /// The Cluster whose pause, or absence, halts it.
    pub cluster: Option<String>,
    /// A controller has left a finalizer or a status on it.
    pub was_reconciled: bool,
    /// Addresses set aside for claims, by claim name.
    pub pinned: BTreeMap<String, IpAddr>,
    /// For how long its controller keeps a deleted claim, so that the address is not reused at once.
    pub reuse_grace_seconds: Option<i64>,
    /// What the names of its records begin with, where they are computed.
    pub record_prefix: String,
    pub generator: Option<Box<Generator>>,
}
item!(Pool in pools);

/// The infrastructure cluster whose controller makes a pool, and reverts every edit of it.
#[derive(Clone)]
pub struct Generator {
    pub key: Key,
    /// Absent if it was not read.
    pub definer: Option<Definer>,
    /// The pool is in neither the cluster nor the files.
    pub is_foreseen: bool,
    /// Its controller generates nothing until it has an endpoint.
    pub awaits_endpoint: bool,
    /// What the pool's own object says, where the same source has both.
    pub present: Option<Layout>,
}

/// The part of an infrastructure cluster that defines a pool.
#[derive(Clone)]
pub struct Definer {
    /// The JSON Pointer to its list of ranges.
    pub ranges: String,
    pub zone: Option<String>,
    pub family: Family,
    pub layout: Layout,
}

#[derive(Clone, Default)]
pub struct Layout {
    /// In the order in which the controller draws on them.
    pub segments: Vec<Segment>,
    /// What the controller would hand out.
    pub allocatable: AddressSet,
    /// The part of that which a host can use.
    pub usable: AddressSet,
    /// The part of that from which the next free address is chosen.
    pub preferred: AddressSet,
}

#[derive(Clone)]
pub struct Segment {
    pub range: AddressRange,
    pub prefix: u8,
    pub gateway: Option<Gateway>,
    pub nameservers: Vec<IpAddr>,
}

/// An address with the settings that its pool gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub host: IpNet,
    pub gateway: Option<Gateway>,
    pub nameservers: Vec<IpAddr>,
}

pub struct Claim {
    pub object: Object,
    pub pool: Key,
    pub cluster: Option<String>,
    /// The Cluster that it is marked as being for, or that owns it.
    pub consumer_cluster: Option<String>,
    /// It is labelled [`marks::NO_CLUSTER`].
    pub is_parked: bool,
    /// The record that it has been answered with.
    pub answer: Option<Key>,
    /// The address that it asks its pool for, whether or not it has been answered since.
    pub requested: Option<IpAddr>,
    /// What its controller says is wrong.
    pub error: Option<String>,
}
item!(Claim in claims);

/// An address object.
pub struct Record {
    pub object: Object,
    pub address: IpAddr,
    /// Absent when it does not fit the address.
    pub prefix: Option<u8>,
    pub gateway: Option<Gateway>,
    pub pool: Key,
    pub claim: Key,
    pub consumer_cluster: Option<String>,
    /// It mirrors the claim's real record in another API group.
    pub is_twin: bool,
}
item!(Record in records);

impl Pool {
    pub const NAME_CLASH_CURE: &str = "A namePrefix cannot be changed. Replace one pool with a pool that has a namePrefix of its own, or take the shared range out of one pool.";

    /// Says what is wrong with a pool that `Ledger::name_rivals` gives.
    pub fn name_clash_with(&self, other: &Pool) -> String {
        format!(
            "{} and {} have the same namePrefix, {}, and overlap, so each address that one pool allocates takes an object name that the other pool needs",
            self.key(),
            other.key(),
            self.record_prefix
        )
    }

    pub fn reuse_grace(&self) -> Duration {
        Duration::from_secs(self.reuse_grace_seconds.and_then(|it| it.try_into().ok()).unwrap_or(0))
    }

    /// One of which nothing is known but that it exists.
    pub fn new(object: Object) -> Self {
        Self {
            layout: None,
            invalid: None,
            is_unfilled: false,
            delegates: false,
            is_paused: super::is_paused(&object),
            cluster: None,
            was_reconciled: true,
            pinned: BTreeMap::new(),
            reuse_grace_seconds: None,
            record_prefix: String::new(),
            generator: None,
            object,
        }
    }

    /// With the first of these problems that no variable explains.
    pub fn with_problems(self, mut problems: Vec<String>) -> Self {
        super::table::drop_variables(&self.object, &mut problems);
        Self { invalid: problems.into_iter().next(), ..self }
    }

    /// Whether its layout has all its addresses, subnets and gateways.
    pub fn is_known(&self) -> bool {
        self.layout.is_some() && self.invalid.is_none() && !self.is_unfilled
    }

    pub fn into_entry(self) -> Entry {
        let unfilled = self.is_unfilled.then(|| self.key().clone());
        Entry::new(self).unfilled(unfilled)
    }

    pub fn gateways(&self) -> impl Iterator<Item = IpAddr> {
        let segments = self.layout.iter().flat_map(|layout| &layout.segments);
        segments.filter_map(|segment| Some(segment.gateway.as_ref()?.address))
    }

    pub fn key(&self) -> &Key {
        &self.object.key
    }

    /// The object on which its ranges are changed.
    pub fn defined_by(&self) -> &Key {
        self.generator.as_ref().map_or(self.key(), |generator| &generator.key)
    }

    pub fn definer(&self) -> Option<&Definer> {
        self.generator.as_ref()?.definer.as_ref()
    }

    /// Its generator, if no claim can be served before that has made it.
    pub fn awaited_generator(&self) -> Option<&Generator> {
        let is_due = |it: &&Generator| it.is_foreseen && (it.awaits_endpoint || !self.object.is_from_file());
        self.generator.as_deref().filter(is_due)
    }

    /// What it can hand out, now or once its generator has passed its ranges on.
    pub fn reach(&self) -> AddressSet {
        let layouts = self.layout.iter().chain(self.definer().map(|definer| &definer.layout));
        layouts.flat_map(|layout| layout.allocatable.ranges()).collect()
    }

    pub fn network(&self) -> Option<&str> {
        self.object.annotation(marks::NETWORK)
    }

    pub fn family(&self) -> Option<Family> {
        Some(self.layout.as_ref()?.segments.first()?.range.family())
    }

    pub fn can_allocate(&self, address: IpAddr) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.allocatable.contains(address))
    }

    pub fn assignment(&self, address: IpAddr) -> Option<Assignment> {
        let segment =
            self.layout.as_ref()?.segments.iter().find(|segment| segment.range.contains(address))?;
        Some(Assignment {
            host: IpNet::new(address, segment.prefix).ok()?,
            gateway: segment.gateway.clone(),
            nameservers: segment.nameservers.clone(),
        })
    }

    /// Those of its ranges.
    pub fn subnets(&self) -> impl Iterator<Item = IpNet> {
        self.layout.iter().flat_map(|layout| &layout.segments).filter_map(Segment::subnet)
    }

    pub fn is_on_link(&self, address: IpAddr) -> bool {
        self.subnets().any(|subnet| subnet.contains(&address))
    }

    /// The address that a record's name spells, where names are computed.
    pub fn address_named(&self, record: &str) -> Option<IpAddr> {
        let spelled = record.strip_prefix(&self.record_prefix)?.strip_prefix('-')?;
        // A name cannot end in a dash, so it loses a final `::`.
        let readings =
            [spelled.replace('-', "."), spelled.replace('-', ":"), spelled.replace('-', ":") + "::"];
        readings.iter().find_map(|text| text.parse().ok())
    }

    /// What it sets aside for a host.
    pub fn pin_of(&self, host: &str) -> Option<IpAddr> {
        self.pinned.get(&super::claim_name(host, self.key())).copied()
    }

    /// Where its records can be: one namespace, or all.
    pub fn scope(&self) -> Option<&str> {
        Some(self.object.namespace()).filter(|namespace| !namespace.is_empty())
    }
}

impl Layout {
    pub fn new(segments: Vec<Segment>, allocatable: AddressSet) -> Self {
        let mut usable = allocatable.clone();
        for segment in &segments {
            segment.gateway.iter().for_each(|gateway| usable.remove(gateway.address));
            let ends = [segment.range.first(), segment.range.last()];
            for subnet in ends.into_iter().filter_map(|end| IpNet::new(end, segment.prefix).ok()) {
                for reserved in [subnet.network(), subnet.broadcast()] {
                    if IpNet::new(reserved, segment.prefix).is_ok_and(|host| check_host(host).is_err()) {
                        usable.remove(reserved);
                    }
                }
            }
        }
        let heads = segments.iter().filter_map(|segment| segment.range.head(SHORT_ADDRESSES));
        let short = usable.intersection(&heads.collect());
        let preferred = if short.is_empty() { usable.clone() } else { short };
        Self { segments, allocatable, usable, preferred }
    }

    /// Its ranges, with what is excluded or reserved.
    pub fn listed(&self) -> AddressSet {
        self.segments.iter().map(|segment| segment.range).collect()
    }
}

impl Segment {
    pub fn subnet(&self) -> Option<IpNet> {
        IpNet::new(self.range.first(), self.prefix).ok()
    }
}

impl Assignment {
    pub fn address(&self) -> IpAddr {
        self.host.addr()
    }
}

impl Record {
    pub fn assignment(&self) -> Option<Assignment> {
        let host = IpNet::new(self.address, self.prefix?).ok()?;
        Some(Assignment { host, gateway: self.gateway.clone(), nameservers: Vec::new() })
    }
}
