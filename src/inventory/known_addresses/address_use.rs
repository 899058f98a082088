//! One piece of evidence that an address is in use.

use std::fmt;

use super::Network;
use crate::inventory::{ExternalRole, Peer};
use crate::object::{Key, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// A pool has an IPAddress for it.
    #[serde(rename = "record")]
    #[strum(to_string = "record")]
    Pool,
    /// The address is reserved with `reserve`, or preallocated in the pool.
    Reservation,
    /// A claim requests the address, or had it allocated and has lost its IPAddress.
    Claim,
    Static,
    Endpoint,
    Gateway,
    /// A host's management controller.
    Bmc,
    /// The address of a physical machine, in a bare-metal inventory outside Cluster API.
    Hardware,
    /// A Kubernetes Service has the address, or requests it.
    Service,
    /// A load balancer may give the address to a Service: see [`super::Ledger::ranges`].
    Range,
    /// An object names the address as a server to use, such as a name server.
    Server,
    Reported,
    /// The inspection lease of a link on which a running machine still uses DHCP.
    Dhcp,
    /// Any other inspection lease. It is shown, and never counts as in use: see [`super::Ledger::leases`].
    Lease,
}

impl Source {
    /// Whether the address's user is outside every cluster, so that only a reservation can protect it in a pool.
    pub fn is_outside_clusters(self) -> bool {
        matches!(self, Self::Bmc | Self::Hardware | Self::Service | Self::Range | Self::Server)
    }
}

#[derive(Clone)]
pub struct Holding<'a> {
    pub source: Source,
    /// The object in which the address was found.
    pub source_object: &'a Object,
    /// Who uses the address: an infrastructure machine, Machine, Cluster, claim or pool.
    pub holder: &'a Key,
    pub machine: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub nic: Option<usize>,
    pub host: Option<&'a str>,
    pub link: Option<&'a str>,
    /// The pool that has allocated or preallocated the address, and the name of the claim that it is for.
    pub entry: Option<(&'a Key, &'a str)>,
    /// The claim only requests the address, and has no IPAddress yet.
    pub is_request: bool,
    /// The reason that the user gave for a reservation.
    pub reason: Option<&'a str>,
    /// What a server is for.
    pub role: Option<ExternalRole>,
    pub network: Network<'a>,
    /// The claim is deleted, and the pool keeps the address from being reused at once.
    pub is_in_reuse_grace_period: bool,
    pub abroad: Option<InOtherCluster<'a>>,
}

/// The details of a use in another management cluster, whose keys mean nothing in this cluster.
#[derive(Clone, Copy)]
pub struct InOtherCluster<'a> {
    pub peer: &'a Peer,
    /// The pool and claim in the other cluster. The use's own `entry` is empty, because no pool here allocated
    /// it.
    pub entry: Option<(&'a Key, &'a str)>,
    /// This management cluster has a copy of the same Cluster.
    pub is_shared: bool,
}

pub type UserId<'a> = (&'a str, &'a str, Option<&'a str>);

impl<'a> Holding<'a> {
    pub fn namespace(&self) -> &'a str {
        self.source_object.namespace()
    }

    /// Whether the pool itself preallocates the address, as with Metal3's `preAllocations`.
    pub fn is_pinned(&self) -> bool {
        self.entry.is_some_and(|(pool, _)| *pool == self.source_object.key)
    }

    pub fn context(&self) -> Option<&'a str> {
        self.abroad.map(|abroad| abroad.peer.context.as_str())
    }

    /// The context in which the user's name is unique. Absent for this management cluster, and for a Cluster that
    /// is in both.
    pub fn site(&self) -> Option<&'a str> {
        if self.abroad?.is_shared { None } else { self.context() }
    }

    /// The address's pool and claim, in whichever management cluster they are.
    pub fn entry_anywhere(&self) -> Option<(&'a Key, &'a str)> {
        self.abroad.map_or(self.entry, |abroad| abroad.entry)
    }

    /// The namespace, name and site of the machine or other user of the address. All objects of one machine give
    /// the same result, even where some of them were not read.
    pub fn who(&self) -> UserId<'a> {
        (self.namespace(), self.machine.unwrap_or(&self.holder.name), self.site())
    }

    /// Whether this is a preallocation for a host, and `other` is a reservation with that host's name as its
    /// reason.
    pub fn takes_over(&self, other: &Holding) -> bool {
        self.is_pinned()
            && self.host.is_some()
            && self.host == other.reason
            && (self.namespace(), self.site()) == (other.namespace(), other.site())
    }

    /// Whether this is the preallocation for the claim or host that `other` belongs to.
    pub fn is_pin_for(&self, other: &Holding) -> bool {
        let is_same_host = self.host.is_some() && self.host == other.host;
        let is_same_claim = match other.source {
            Source::Pool => other.entry == self.entry,
            _ => self.entry.is_some_and(|(_, claim)| claim == other.source_object.name()),
        };
        self.is_pinned()
            && matches!(other.source, Source::Pool | Source::Claim)
            && (self.namespace(), self.site()) == (other.namespace(), other.site())
            && (is_same_host || is_same_claim)
    }

    pub fn shares_cluster_with(&self, other: &Holding) -> bool {
        self.cluster.is_some()
            && (self.cluster, self.namespace(), self.site())
                == (other.cluster, other.namespace(), other.site())
    }
}

/// Completes "the address is …".
impl fmt::Display for Holding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut holder = match self.machine {
            Some(name) => format!("Machine {}/{name}", self.holder.namespace),
            None => self.holder.to_string(),
        };
        holder.extend(self.nic.map(|nic| format!(" (NIC {nic})")));
        holder.extend(self.machine.and(self.host).map(|host| format!(" on BareMetalHost {host}")));
        holder.extend(self.link.map(|link| format!(" (link {link})")));
        match (self.source, self.entry_anywhere()) {
            (Source::Reservation, Some((pool, claim))) => match (self.host, self.reason) {
                (Some(host), _) if self.is_pinned() => {
                    write!(f, "preallocated for BareMetalHost {host} in {pool}")
                }
                (_, Some(reason)) => write!(f, "reserved in {pool} ({reason})"),
                _ if self.is_pinned() => write!(f, "preallocated for claim {claim} in {pool}"),
                _ => write!(f, "reserved in {pool} for claim {claim}"),
            },
            (Source::Claim, Some((pool, _))) => write!(f, "requested from {pool} by {holder}"),
            (Source::Claim, _) => write!(f, "the address of {holder}, whose IPAddress is missing"),
            (Source::Bmc, _) => write!(f, "the BMC address of {holder}"),
            (Source::Hardware | Source::Service, _) => write!(f, "the address of {holder}"),
            (Source::Range, _) if let Some(role) = self.role => write!(f, "in the {role} of {holder}"),
            (Source::Range, _) => write!(f, "in the load-balancer range of {holder}"),
            (Source::Server, _) => {
                write!(f, "the {} of {holder}", self.role.unwrap_or(ExternalRole::Named("server")))
            }
            (Source::Dhcp, _) => write!(f, "probably the DHCP lease of {holder}"),
            (Source::Lease, _) => write!(f, "an old DHCP lease from the hardware inspection of {holder}"),
            (_, Some((pool, _))) => write!(f, "allocated from {pool} to {holder}"),
            (Source::Endpoint, _) => write!(f, "the control-plane endpoint of {holder}"),
            (Source::Gateway, _) => write!(f, "the gateway of {holder}"),
            (Source::Reported, _) => write!(f, "reported as in use by {holder}"),
            _ => write!(f, "the static address of {holder}"),
        }?;
        if self.is_in_reuse_grace_period {
            write!(f, ", until the pool's reuse grace period ends")?;
        }
        self.context().map_or(Ok(()), |context| write!(f, " in context {context}"))
    }
}
