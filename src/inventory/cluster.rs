//! Clusters, and what is defined per cluster.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::{ClusterClass, GuestSystem, Pool, item};
use crate::net::endpoint::{Endpoint, Host};
use crate::object::{Key, Object, Selector};

pub struct Cluster {
    pub object: Object,
    pub is_paused: bool,
    /// Its control plane has been initialised.
    pub has_started: bool,
    /// Its conditions say so.
    pub awaits_infrastructure: bool,
    pub awaits_control_plane: bool,
    /// When the last of those waits ended.
    pub ready_since: Option<jiff::Timestamp>,
    pub resumed_at: Option<jiff::Timestamp>,
    pub endpoint: Option<Endpoint>,
    /// The address behind an endpoint that is a name, or that a ClusterClass has yet to pass on.
    pub intended_address: Option<IpAddr>,
    /// An unspecified address that stands for the endpoint in its topology's variables.
    pub placeholder: Option<IpAddr>,
    /// The addresses in its topology's variables, by their paths. Only the class knows what they are for.
    pub variable_addresses: Vec<(String, IpAddr)>,
    pub api_server_port: Option<u16>,
    pub infrastructure: Option<Key>,
    pub control_plane: Option<Key>,
    /// A variable stands in for some of those two references.
    pub has_unfilled_parts: bool,
    /// The ClusterClass that manages it.
    pub class: Option<Key>,
    /// Its provider gives it a private network of its own.
    pub is_in_cloud: bool,
    /// Each with "pod" or "service".
    pub internal_cidrs: Vec<(&'static str, IpNet)>,
}
item!(Cluster in clusters);

/// A provider's half of a cluster, such as a VSphereCluster, or a hosted control plane.
pub struct InfraCluster {
    pub object: Object,
    pub endpoint: Option<Endpoint>,
    /// Addresses that its other fields claim for the API server, such as a floating IP.
    pub other_addresses: Vec<IpAddr>,
    /// Its address is that of a node of the management cluster, which others use too.
    pub borrows_address: bool,
    pub exposure: Option<Exposure>,
    pub stray: Option<Stray>,
    /// Those that its controller generates, as it would.
    pub pools: Vec<Pool>,
    /// The name servers of NICs that have none of their own. Absent where they could not be read.
    pub nameservers: Option<Vec<IpAddr>>,
}
item!(InfraCluster in infra_clusters);

impl InfraCluster {
    pub fn new(object: Object, endpoint: Option<Endpoint>) -> Self {
        Self {
            object,
            endpoint,
            other_addresses: Vec::new(),
            borrows_address: false,
            exposure: None,
            stray: None,
            pools: Vec::new(),
            nameservers: None,
        }
    }
}

/// A private frontend that its subnet cannot give.
pub struct Stray {
    pub address: IpAddr,
    pub problem: String,
    pub cure: &'static str,
    /// The provider cannot build it. Otherwise routing of the user's might reach it.
    pub is_fatal: bool,
}

/// A cloud's container for a cluster's resources, such as an Azure resource group.
pub struct ResourceGroup {
    pub object: Object,
    /// Its name in the cloud.
    pub name: String,
    /// The provider deletes it, and all that is in it, with the cluster. Absent until it has decided.
    pub is_managed: Option<bool>,
}
item!(ResourceGroup in resource_groups);

/// How teardown could reach an address that the user brought.
pub struct Exposure {
    pub problem: String,
    pub advice: String,
    pub address: Option<IpAddr>,
    /// `byo-endpoint` can still prevent it.
    pub can_protect: bool,
    /// It happens only if the provider manages this resource group.
    pub resource_group: Option<String>,
}

/// What a control plane says about the API servers.
#[derive(Clone, Default)]
pub struct ControlPlane {
    /// Of its distribution.
    pub name: &'static str,
    pub has_started: bool,
    /// The port on which the API servers listen.
    pub bind_port: u16,
    /// An endpoint that it uses in place of the Cluster's, and where that stands.
    pub endpoint: Option<(&'static str, Endpoint)>,
    pub is_endpoint_immutable: bool,
    /// A host that nodes join in place of the endpoint's, and where that stands.
    pub join_host: Option<(&'static str, Host)>,
    pub join_ports: Vec<JoinPort>,
    pub vips: Vec<Vip>,
    /// The program for a VIP that any file or command names, even where its settings cannot be read.
    pub vip_program: Option<&'static str>,
    /// Its texts speak of BGP or of routing tables, by which a VIP can be outside the nodes' subnet.
    pub may_route_vips: bool,
    /// The extra names in the API servers' certificate.
    pub sans: Vec<Host>,
    pub advertised: Option<Host>,
    pub has_replicas: bool,
    /// Where whatever holds the VIP has a load balancer listening.
    pub balanced_port: Option<u16>,
    /// By default, its health can be asked for without credentials.
    pub admits_anonymous: bool,
}

/// A further port that nodes must reach on the endpoint's host.
#[derive(Clone, Copy, serde::Serialize)]
pub struct JoinPort {
    pub name: &'static str,
    pub port: u16,
}

/// A port of a user's Service in front of the API servers.
#[derive(Clone)]
pub struct ServicePort {
    pub name: String,
    /// Its own, and its target's.
    pub numbers: Vec<u16>,
}

/// What a class makes its control planes from.
pub struct PlaneTemplate {
    pub object: Object,
    pub vips: Vec<Vip>,
    pub guest_system: GuestSystem,
}
item!(PlaneTemplate in plane_templates);

/// What the control-plane nodes announce.
#[derive(Clone, PartialEq)]
pub struct Vip {
    pub program: &'static str,
    pub host: Host,
}

impl Vip {
    /// Its program and its address, unless it is a name or a variable.
    pub fn with_address(&self) -> Option<(&'static str, IpAddr)> {
        Some((self.program, self.host.address()?))
    }
}

impl ControlPlane {
    pub fn new(name: &'static str, bind_port: u16) -> Self {
        Self { name, bind_port, ..Self::default() }
    }

    pub fn announces(&self, host: &Host) -> bool {
        self.vips.iter().any(|vip| vip.host == *host)
    }

    /// All that its nodes announce or are sent to.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let vips = self.vips.iter().map(|vip| &vip.host);
        vips.chain(self.join_host.iter().map(|(_, host)| host)).filter_map(Host::address)
    }

    /// Each with the program that announces it.
    pub fn vip_addresses(&self) -> Vec<(&'static str, IpAddr)> {
        self.vips.iter().filter_map(Vip::with_address).collect()
    }
}

/// The top-level fields that the versions of a custom kind have, such as `spec.paused`.
pub struct Definition {
    pub object: Object,
    pub fields: Vec<(String, String)>,
}
item!(Definition in definitions);

/// The whole objects that hold a cluster's endpoint: with `-f` those in the files, else the live ones.
#[derive(Clone)]
pub struct ClusterParts {
    pub cluster: Object,
    pub infra_key: Option<Key>,
    pub infra: Option<Object>,
    /// Whether the infrastructure cluster's kind has the contract's endpoint field.
    pub infra_takes_endpoint: bool,
    pub plane_key: Option<Key>,
    /// Only one that has a provider.
    pub plane: Option<Object>,
    /// The control plane's machine template, if the mode edits it.
    pub template_key: Option<Key>,
    pub template: Option<Object>,
    pub class_key: Option<Key>,
    pub class: Option<ClusterClass>,
    pub has_kubeconfig: bool,
    /// Whatever else may repeat the endpoint.
    pub others: Vec<Object>,
    /// What else may, but could not be read.
    pub unread: Vec<String>,
}

/// Machines that are made from one template: a MachineDeployment or a control plane.
#[derive(Clone)]
pub struct Group {
    pub object: Object,
    pub cluster: Option<String>,
    pub template: Option<Key>,
    /// The template of its machines' bootstrap configuration. A control plane has none.
    pub bootstrap: Option<Key>,
    /// Set for a control plane, which has its machines' bootstrap configuration in its own spec.
    pub guest_system: Option<GuestSystem>,
    /// Where all of its machines are placed.
    pub failure_domain: Option<String>,
    pub replicas: u32,
    /// The cluster autoscaler's limits, if the object leaves `replicas` to them.
    pub default_replicas: Option<RangeInclusive<u32>>,
    /// How far the cluster autoscaler may scale it.
    pub most_replicas: Option<u32>,
    /// Its replicas or its strategy are variables, and the numbers here are the defaults.
    pub is_unfilled: bool,
    /// How many machines above `replicas` a rollout creates.
    pub surge: u32,
    /// Set where that is given as a share of `replicas`.
    pub surge_percent: Option<u32>,
    /// Set where the machines that may be unavailable are given as a share of `replicas`.
    pub unavailable_percent: Option<u32>,
    /// A rollout may delete a machine before its replacement is ready.
    pub may_shrink: bool,
    /// A change of template replaces machines only as someone deletes them.
    pub rolls_on_delete: bool,
    pub is_paused: bool,
    /// Of Kubernetes.
    pub version: Option<String>,
    pub is_class_managed: bool,
    pub control_plane: Option<ControlPlane>,
}
item!(Group in groups);

impl Group {
    pub fn scale_to(&mut self, replicas: u32) {
        self.replicas = replicas;
        self.surge = self.surge_percent.map_or(self.surge, |it| replicas.saturating_mul(it).div_ceil(100));
        if let Some(percent) = self.unavailable_percent {
            self.may_shrink = replicas.saturating_mul(percent) >= 100 || self.surge == 0;
        }
    }

    /// How many machines it has at the height of a rollout.
    pub fn peak(&self) -> u128 {
        u128::from(self.replicas) + u128::from(self.surge.min(self.replicas))
    }
}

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
        self.internal_cidrs.iter().copied().find(|(_, cidr)| cidr.contains(&address))
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.endpoint.as_ref().and_then(Endpoint::address).or(self.intended_address)
    }
}

impl Installed {
    pub fn minor_release(&self) -> Option<(u32, u32)> {
        let mut parts = self.version.trim_start_matches('v').split('.').map(str::parse);
        Some((parts.next()?.ok()?, parts.next()?.ok()?))
    }
}

impl ClusterParts {
    pub fn is_class_managed(&self) -> bool {
        self.class_key.is_some()
    }

    /// The class and its templates.
    pub fn class_parts(&self) -> Vec<Key> {
        self.class.iter().flat_map(|class| &class.templates).chain(&self.class_key).cloned().collect()
    }
}
