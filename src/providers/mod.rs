//! One module per upstream API: it decodes that API's objects and expresses intents as edits of
//! them. Every field path and version difference lives here.

mod azure;
mod bmo;
pub mod capi;
pub mod claims;
pub mod endpoint;
pub mod finalizers;
mod in_cluster;
mod ipam;
pub mod kubeadm;
mod metal3;
mod network_operator;
mod nics;
mod openstack;
mod other_ipam;
mod other_machines;
pub mod switching;
pub mod topology;
mod vsphere;
mod wire;

pub use ipam::{Controller, Ipam, Order};
pub use nics::{NicChange, NicProvider};

use self::endpoint::EndpointProvider;
use crate::inventory::Entry;
use crate::object::{Body, Kind, Object};

static PROVIDERS: &[&Provider] = &[
    &capi::PROVIDER,
    &claims::PROVIDER,
    &in_cluster::PROVIDER,
    &metal3::PROVIDER,
    &vsphere::PROVIDER,
    &azure::PROVIDER,
    &openstack::PROVIDER,
    &network_operator::PROVIDER,
    &bmo::PROVIDER,
];

pub struct Provider {
    pub readers: &'static [Reader],
    /// Set when the plugin can record addresses in its pools.
    pub ipam: Option<&'static dyn Ipam>,
    /// Set when the plugin can edit its machines' NICs.
    pub nics: Option<&'static dyn NicProvider>,
    /// Its infrastructure cluster kinds on which the plugin can set an endpoint.
    pub endpoints: &'static [(Kind, &'static dyn EndpointProvider)],
}

impl Provider {
    /// A provider that is only read; override the other fields as needed.
    pub const fn reading(readers: &'static [Reader]) -> Self {
        Self { readers, ipam: None, nics: None, endpoints: &[] }
    }
}

type Decoded = serde_json::Result<Entry>;

/// How to decode one kind.
#[derive(Clone)]
pub struct Reader {
    pub kind: Kind,
    pub topic: Topic,
    pub is_namespaced: bool,
    pub decode: fn(Object, Body) -> Decoded,
}

impl Reader {
    pub const fn new(kind: Kind, topic: Topic, decode: fn(Object, Body) -> Decoded) -> Self {
        Self { kind, topic, is_namespaced: true, decode }
    }

    pub const fn cluster_scoped(kind: Kind, topic: Topic, decode: fn(Object, Body) -> Decoded) -> Self {
        Self { kind, topic, is_namespaced: false, decode }
    }
}

/// Kinds that play the same part, so that a command can ask for what it needs without naming providers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Clusters,
    InfraClusters,
    /// What a cloud provider deletes whole with a cluster.
    ResourceGroups,
    Groups,
    Templates,
    HealthChecks,
    Installed,
    Machines,
    InfraMachines,
    /// Machines of providers that have no module. Their Machines stand in where they cannot be read.
    OtherMachines,
    Vms,
    Links,
    FailureDomains,
    Pools,
    Claims,
    Records,
    /// Bare-metal hosts, and what they say about their NICs.
    Hosts,
    /// Switch ports, their settings and their limits.
    Switching,
}

impl Topic {
    /// Everything that can hold an address, and what attributes it to its holder.
    pub const LEDGER: &[Topic] = &[
        Self::Clusters,
        Self::InfraClusters,
        Self::Machines,
        Self::InfraMachines,
        Self::Vms,
        Self::Links,
        Self::Pools,
        Self::Claims,
        Self::Records,
    ];
}

/// The readers of the kinds that providers name, as opposed to those recognised by a pattern.
pub fn named_readers() -> impl Iterator<Item = &'static Reader> {
    PROVIDERS.iter().flat_map(|provider| provider.readers)
}

pub fn reader(kind: &Kind) -> Option<Reader> {
    let named = named_readers().find(|reader| reader.kind == *kind).cloned();
    named.or_else(|| other_ipam::reader(kind)).or_else(|| other_machines::reader(kind))
}

/// Whether more is known of a kind than the contract says, or than its name does.
pub fn understands(kind: &Kind) -> bool {
    provider_of(kind).is_some()
}

/// Reads any kind as a pool, because a claim or a user says that it is one.
pub fn pool_reader(kind: &Kind) -> Reader {
    reader(kind).filter(|reader| reader.topic == Topic::Pools).unwrap_or_else(|| other_ipam::as_pool(kind))
}

fn provider_of(kind: &Kind) -> Option<&'static Provider> {
    PROVIDERS.iter().copied().find(|provider| provider.readers.iter().any(|reader| reader.kind == *kind))
}

/// Absent for a pool whose records live in another system.
pub fn ipam(pool: &Kind) -> Option<&'static dyn Ipam> {
    provider_of(pool)?.ipam
}

pub fn nics(machine_or_template: &Kind) -> Option<&'static dyn NicProvider> {
    provider_of(machine_or_template)?.nics.filter(|nics| nics.edits(machine_or_template))
}

/// Every infrastructure cluster kind whose endpoint the plugin knows more of than the contract says.
pub fn endpoint_providers() -> impl Iterator<Item = &'static (Kind, &'static dyn EndpointProvider)> {
    PROVIDERS.iter().flat_map(|provider| provider.endpoints)
}

pub fn endpoints(infra_cluster: &Kind) -> Option<&'static dyn EndpointProvider> {
    endpoint_providers().find(|(kind, _)| kind == infra_cluster).map(|(_, provider)| *provider)
}

/// Whether clusters of this kind wait for the user to bring an endpoint.
pub fn needs_endpoint(infra_cluster: &Kind) -> bool {
    endpoints(infra_cluster).is_some_and(|provider| provider.awaits_endpoint())
}

/// Whether a kind is a pool, a claim or a record.
pub fn is_of_ipam(kind: &Kind) -> bool {
    kind.group().starts_with("ipam.")
}
