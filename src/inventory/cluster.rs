//! Clusters, and what is defined per cluster.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;

use super::item;
use crate::net::parse_address;
use crate::object::{Key, Object, Selector};

pub struct Cluster {
    pub object: Object,
    pub is_paused: bool,
    pub endpoint: Option<Endpoint>,
    pub infrastructure: Option<Key>,
    pub control_plane: Option<Key>,
    /// The ClusterClass that manages it.
    pub class: Option<String>,
    pub pod_cidrs: Vec<IpNet>,
    pub service_cidrs: Vec<IpNet>,
}
item!(Cluster in clusters);

/// A provider's half of a cluster, such as a VSphereCluster.
pub struct InfraCluster {
    pub object: Object,
    pub endpoint: Option<Endpoint>,
    /// Addresses that its other fields claim for the API server, such as a floating IP.
    pub other_addresses: Vec<IpAddr>,
}
item!(InfraCluster in infra_clusters);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    Address(IpAddr),
    Name(String),
}

/// Machines that are made from one template: a MachineDeployment or a control plane.
pub struct Group {
    pub object: Object,
    pub cluster: Option<String>,
    pub template: Option<Key>,
    pub replicas: u32,
    /// How many machines above `replicas` a rollout creates.
    pub surge: u32,
    /// A change of template replaces machines only as someone deletes them.
    pub rolls_on_delete: bool,
    pub is_class_managed: bool,
}
item!(Group in groups);

pub struct HealthCheck {
    pub object: Object,
    pub cluster: String,
    pub selector: Option<Selector>,
    /// Zero turns the check off.
    pub startup_timeout_seconds: i64,
}
item!(HealthCheck in health_checks);

/// A provider in clusterctl's inventory, named like `ipam-metal3`.
pub struct Installed {
    pub object: Object,
    pub version: String,
}
item!(Installed in installed);

impl Cluster {
    /// The pod or service CIDR that contains the address.
    pub fn internal_cidr(&self, address: IpAddr) -> Option<(&'static str, IpNet)> {
        let pods = self.pod_cidrs.iter().map(|cidr| ("pod", *cidr));
        pods.chain(self.service_cidrs.iter().map(|cidr| ("service", *cidr)))
            .find(|(_, cidr)| cidr.contains(&address))
    }
}

impl Installed {
    pub fn minor_release(&self) -> Option<(u32, u32)> {
        let mut parts = self.version.trim_start_matches('v').split('.').map(str::parse);
        Some((parts.next()?.ok()?, parts.next()?.ok()?))
    }
}

impl Host {
    pub fn read(text: &str) -> Self {
        parse_address(text.trim_matches(['[', ']']))
            .map_or_else(|_| Self::Name(text.to_owned()), Self::Address)
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            Self::Name(_) => None,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.host, self.port) {
            (host, None) => host.fmt(f),
            (Host::Address(IpAddr::V6(address)), Some(port)) => write!(f, "[{address}]:{port}"),
            (host, Some(port)) => write!(f, "{host}:{port}"),
        }
    }
}
