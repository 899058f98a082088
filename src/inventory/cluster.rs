//! Clusters, and what is defined per cluster.

use std::net::IpAddr;

use ipnet::IpNet;

use super::item;
use crate::net::endpoint::Endpoint;
use crate::object::{Key, Object, Selector};

pub struct Cluster {
    pub object: Object,
    pub is_paused: bool,
    /// Its control plane has been initialised.
    pub has_started: bool,
    pub endpoint: Option<Endpoint>,
    /// The address behind an endpoint that is a name, or that a ClusterClass has yet to pass on.
    pub intended_address: Option<IpAddr>,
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
    pub exposure: Option<Exposure>,
}
item!(InfraCluster in infra_clusters);

/// A cloud's container for a cluster's resources, such as an Azure resource group.
pub struct ResourceGroup {
    pub object: Object,
    /// Its name in the cloud.
    pub name: String,
    /// The provider deletes it, and all that is in it, with the cluster.
    pub is_managed: bool,
}
item!(ResourceGroup in resource_groups);

/// How teardown could reach an address that the user brought.
pub enum Exposure {
    /// The provider takes this floating IP for its own, because `field` does not name it.
    FloatingIp { address: IpAddr, field: &'static str, can_protect: bool },
    /// This public IP goes with its resource group, if that is managed.
    PublicIp { name: String, group: String },
}

/// What a control plane says about the API servers.
pub struct ControlPlane {
    pub has_started: bool,
    /// The port on which the API servers listen.
    pub bind_port: u16,
    /// The endpoint that kubeadm uses in place of the Cluster's.
    pub endpoint: Option<Endpoint>,
    /// The addresses that its nodes announce, each with the program that does so.
    pub vips: Vec<(&'static str, IpAddr)>,
}

/// A control-plane Machine, as a load balancer sees it.
pub struct ApiServer {
    pub object: Object,
    pub cluster: String,
    pub internal: Vec<IpAddr>,
    pub external: Vec<IpAddr>,
    /// Its node has joined, and is not known to be unhealthy.
    pub is_ready: bool,
}
item!(ApiServer in api_servers);

/// Machines that are made from one template: a MachineDeployment or a control plane.
pub struct Group {
    pub object: Object,
    pub cluster: Option<String>,
    pub template: Option<Key>,
    /// Where all of its machines are placed.
    pub failure_domain: Option<String>,
    pub replicas: u32,
    /// How many machines above `replicas` a rollout creates.
    pub surge: u32,
    /// A change of template replaces machines only as someone deletes them.
    pub rolls_on_delete: bool,
    pub is_class_managed: bool,
    pub control_plane: Option<ControlPlane>,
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
