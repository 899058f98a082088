//! The network configuration that an infrastructure provider passes to a guest OS, in terms that fit every
//! provider.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use super::{Assignment, BareMetalMachine, ClusterContext, DataTemplate, Nic, NicRules, Pool, item};
use crate::net::Family;
use crate::object::{Key, Object};

/// The metric that netplan gives the routes from DHCP.
const DHCP_METRIC: u32 = 100;

/// What turns the network data into the guest's configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GuestSystem {
    /// cloud-init and netplan, as in Cluster API's Ubuntu images.
    #[default]
    Netplan,
    Ignition,
    Talos,
    Unknown,
}

/// A bootstrap configuration or its template, such as a KubeadmConfigTemplate.
pub struct Bootstrap {
    pub object: Object,
    pub system: GuestSystem,
}
item!(Bootstrap in bootstraps);

/// The objects from which a provider renders the network of one guest.
pub struct Rendering<'a> {
    pub setting: ClusterContext<'a>,
    /// The NICs, with the failure domain's overrides and the cluster's pools.
    pub nics: &'a [Nic],
    pub rules: Option<&'a dyn NicRules>,
    /// The machine is in a failure domain that could not be read.
    pub has_unread_overrides: bool,
    pub data_template: Option<&'a DataTemplate>,
    /// Absent for a template, and for a machine that is not on bare metal.
    pub metal_machine: Option<&'a BareMetalMachine<'a>>,
    /// Whether the rules of cloud-init and netplan apply.
    pub is_netplan: bool,
    /// What a pool gives the NIC with an index, or a bare-metal machine. Absent where that is not known.
    pub allotment: &'a dyn Fn(Option<usize>, &Key) -> Option<PoolAllocation>,
}

/// What a pool has given a claim, or would give a new claim.
#[derive(Clone)]
pub struct PoolAllocation {
    pub address: GuestAddress,
    pub gateway: Option<IpAddr>,
    /// Some of the addresses that the claim may get have no gateway.
    pub may_lack_gateway: bool,
    pub nameservers: Vec<IpAddr>,
}

#[derive(Default)]
pub struct GuestConfig {
    pub links: Vec<GuestLink>,
    /// The values for which cloud-init or netplan refuses the whole configuration.
    pub rejections: Vec<ConfigError>,
    /// The mistakes that lose the guest an address or a route, and leave the rest of its configuration working.
    pub omissions: Vec<ConfigError>,
    /// The subnets of addresses that are only in the metadata, which the guest's own scripts may put on a link.
    pub scripted_subnets: Vec<IpNet>,
    /// The provider's controller compares the routes itself, and its [`NicRules`] report those that compete.
    pub has_checked_routes: bool,
}

#[derive(Clone)]
pub struct ConfigError {
    /// A position in [`GuestConfig::links`].
    pub link: Option<usize>,
    pub problem: String,
    pub advice: String,
}

#[derive(Clone, Default)]
pub struct GuestLink {
    /// The interface's name, or on bare metal the link's id.
    pub name: String,
    /// Absent on bare metal.
    pub nic: Option<usize>,
    /// The port group or bridge.
    pub network: Option<String>,
    pub mtu: Option<u32>,
    /// The link has no IP configuration yet, and its machine waits for one.
    pub is_waiting: bool,
    /// The link is a member of a bond, or carries VLANs.
    pub carries_others: bool,
    pub addresses: Vec<GuestAddress>,
    pub dhcp: Vec<DhcpClient>,
    pub takes_router_advertisements: bool,
    /// The routing table of the link's VRF. Absent for the main table.
    pub table: Option<i64>,
    pub routes: Vec<GuestRoute>,
    pub nameservers: Vec<IpAddr>,
    /// The name servers are a pool's, and so change with the pool.
    pub has_pools_nameservers: bool,
    /// Name servers that are written down for the link, and that the guest does not get on it.
    pub ignored_nameservers: Vec<IpAddr>,
    pub search_domains: Vec<String>,
    /// The parts of which the link may have more than is listed here.
    pub unread: BTreeSet<LinkPart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum LinkPart {
    #[strum(to_string = "addresses")]
    Addresses,
    #[strum(to_string = "routes")]
    Routes,
    /// The rules that choose among routing tables. They are valid, and are not evaluated.
    #[strum(to_string = "routing rules")]
    RoutingRules,
    #[strum(to_string = "name servers")]
    Nameservers,
}

impl LinkPart {
    /// What is unknown about a link whose IP configuration cannot be read.
    pub const IP_CONFIGURATION: [Self; 3] = [Self::Addresses, Self::Routes, Self::Nameservers];
}

#[derive(Clone)]
pub struct GuestAddress {
    /// Absent until the pool has allocated the address.
    pub host: Option<IpNet>,
    /// The subnet of the address, or each subnet that the pool may choose.
    pub subnets: Vec<IpNet>,
    pub pool: Option<Key>,
}

/// A link that asks the network for its address, by DHCP or SLAAC.
#[derive(Clone, Copy)]
pub struct DhcpClient {
    pub family: Family,
    pub is_slaac: bool,
    pub takes_routes: bool,
    pub takes_nameservers: bool,
    /// The metric of the routes that the link is offered.
    pub metric: u32,
}

#[derive(Clone)]
pub struct GuestRoute {
    pub to: IpNet,
    /// Absent where the destination is on the link.
    pub via: Option<IpAddr>,
    /// The metric as it is written. Absent where nobody has chosen one.
    pub metric: Option<u32>,
    pub source: RouteSource,
    /// The pool whose gateway is the next hop.
    pub pool: Option<Key>,
    /// Absent for the main routing table.
    pub table: Option<i64>,
    pub state: RouteState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RouteSource {
    /// The kernel adds the route for the subnet of an address.
    Subnet,
    /// The gateway of a NIC or a pool.
    Gateway,
    Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteState {
    Installed,
    /// The guest may install the route, as when an address that is not known puts the next hop on the link.
    Uncertain,
    /// The next hop is on none of the link's subnets.
    OffLink,
    /// The next hop is a broadcast address, or one of the link's own IPv6 addresses.
    NoRouter,
    /// The provider passes on the gateways of the NIC's pools in its place.
    ReplacedByPool,
    /// cloud-init leaves the route out, because the route's network uses DHCP.
    OnDhcpNetwork,
}

impl PoolAllocation {
    pub fn given(pool: &Key, assignment: Assignment) -> Self {
        let gateway = assignment.gateway.map(|gateway| gateway.address);
        Self {
            address: GuestAddress { pool: Some(pool.clone()), ..assignment.host.into() },
            gateway,
            may_lack_gateway: gateway.is_none(),
            nameservers: assignment.nameservers,
        }
    }

    /// What any new claim on the pool gets. Absent unless the pool's ranges are all known.
    pub fn expected(pool: &Pool) -> Option<Self> {
        if !pool.is_known() {
            return None;
        }
        let segments = &pool.layout.as_ref()?.segments;
        let nameservers = segments.first()?.nameservers.clone();
        let subnets = BTreeSet::from_iter(pool.subnets().map(|subnet| subnet.trunc()));
        Some(Self {
            address: GuestAddress {
                host: None,
                subnets: subnets.into_iter().collect(),
                pool: Some(pool.key().clone()),
            },
            gateway: pool.gateways().next(),
            may_lack_gateway: segments.iter().any(|segment| segment.gateway.is_none()),
            nameservers,
        })
    }

    /// What a new claim gets from each range of the pool, without repeats. Empty unless the ranges are all known.
    pub fn of_each_range(pool: &Pool) -> Vec<Self> {
        if !pool.is_known() {
            return Vec::new();
        }
        let segments = pool.layout.iter().flat_map(|layout| &layout.segments);
        let mut seen = BTreeSet::new();
        let mut allotments = Vec::new();
        for segment in segments {
            let Some(subnet) = segment.subnet().map(|subnet| subnet.trunc()) else { continue };
            let gateway = segment.gateway.as_ref().map(|gateway| gateway.address);
            if seen.insert((subnet, gateway, &segment.nameservers)) {
                allotments.push(Self {
                    address: GuestAddress {
                        host: None,
                        subnets: vec![subnet],
                        pool: Some(pool.key().clone()),
                    },
                    gateway,
                    may_lack_gateway: gateway.is_none(),
                    nameservers: segment.nameservers.clone(),
                });
            }
        }
        allotments
    }

    /// The default route through the pool's gateway.
    pub fn default_route(&self) -> Option<GuestRoute> {
        Some(GuestRoute { pool: self.address.pool.clone(), ..GuestRoute::gateway(self.gateway?) })
    }
}

impl ConfigError {
    pub fn new(link: impl Into<Option<usize>>, problem: String, advice: impl Into<String>) -> Self {
        Self { link: link.into(), problem, advice: advice.into() }
    }

    pub fn unreadable_nameserver(index: usize, text: &str) -> Self {
        Self::new(
            index,
            format!("the name server {text:?} of NIC {index} is not an IP address"),
            "Set the name servers as IP addresses, with --dns.",
        )
    }
}

impl GuestLink {
    /// A virtual machine's NIC, without its addresses and routes.
    pub fn of_nic(index: usize, nic: &Nic) -> Self {
        Self {
            name: nic.device_name(index),
            nic: Some(index),
            network: Some(nic.network.clone()).filter(|name| !name.is_empty()),
            mtu: nic.mtu,
            nameservers: nic.nameservers.clone(),
            search_domains: nic.search_domains.clone(),
            ..Self::default()
        }
    }

    /// How messages name the link.
    pub fn title(&self) -> String {
        self.nic.map_or_else(|| format!("link {}", self.name), |index| format!("NIC {index}"))
    }

    pub fn subnets(&self) -> impl Iterator<Item = IpNet> {
        self.addresses.iter().flat_map(|address| address.subnets.iter().copied())
    }

    pub fn subnets_of(&self, family: Family) -> impl Iterator<Item = IpNet> {
        self.subnets().filter(move |subnet| Family::of(subnet.addr()) == family)
    }

    pub fn dhcp_of(&self, family: Family) -> Option<&DhcpClient> {
        self.dhcp.iter().find(|client| client.family == family)
    }

    /// Whether the link is configured to get an address of the family, written down or from DHCP.
    pub fn has_family(&self, family: Family) -> bool {
        self.subnets_of(family).next().is_some() || self.dhcp_of(family).is_some()
    }

    /// Whether the link has a default route of the family, apart from one that DHCP may add.
    pub fn has_default_route(&self, family: Family) -> bool {
        self.routes.iter().any(|route| route.is_used_default(family))
    }

    /// Whether the link may have more of a part than is listed.
    pub fn may_have_more(&self, part: LinkPart) -> bool {
        let may_be_rerouted = part == LinkPart::Routes && self.unread.contains(&LinkPart::RoutingRules);
        self.is_waiting || self.unread.contains(&part) || may_be_rerouted
    }

    pub fn has_address(&self, address: IpAddr) -> bool {
        self.addresses.iter().any(|own| own.host.is_some_and(|host| host.addr() == address))
    }

    /// Whether the link is known to have no IP configuration, on purpose.
    pub fn has_no_ip(&self) -> bool {
        self.addresses.is_empty() && self.dhcp.is_empty() && !self.may_have_more(LinkPart::Addresses)
    }
}

impl From<IpNet> for GuestAddress {
    fn from(host: IpNet) -> Self {
        Self { host: Some(host), subnets: vec![host.trunc()], pool: None }
    }
}

impl DhcpClient {
    pub fn new(family: Family) -> Self {
        Self { family, is_slaac: false, takes_routes: true, takes_nameservers: true, metric: DHCP_METRIC }
    }
}

impl GuestRoute {
    pub fn new(to: IpNet, via: Option<IpAddr>, metric: Option<u32>) -> Self {
        let via = via.filter(|via| !via.is_unspecified());
        Self {
            to,
            via,
            metric,
            source: RouteSource::Route,
            pool: None,
            table: None,
            state: RouteState::Installed,
        }
    }

    pub fn gateway(address: IpAddr) -> Self {
        let to = Family::of(address).everywhere();
        Self { source: RouteSource::Gateway, ..Self::new(to, Some(address), None) }
    }

    pub fn family(&self) -> Family {
        Family::of(self.to.addr())
    }

    pub fn is_default(&self) -> bool {
        self.to.prefix_len() == 0 && self.table.is_none()
    }

    /// Whether it is a default route of the family that the guest installs, or may.
    pub fn is_used_default(&self, family: Family) -> bool {
        self.is_default() && self.is_used() && self.family() == family
    }

    /// Whether the guest installs the route, or may.
    pub fn is_used(&self) -> bool {
        matches!(self.state, RouteState::Installed | RouteState::Uncertain)
    }

    /// Absent for a route that the guest installs, or may.
    pub fn why_unused(&self) -> Option<&'static str> {
        match self.state {
            RouteState::Installed | RouteState::Uncertain => None,
            RouteState::OffLink => Some("the next hop is not on the link's subnet"),
            RouteState::NoRouter => Some("the next hop is the link's own address or its broadcast address"),
            RouteState::ReplacedByPool => Some("a NIC with a pool gets only the pool's gateway"),
            RouteState::OnDhcpNetwork => Some("cloud-init ignores the routes of a network that uses DHCP"),
        }
    }

    /// The metric in the guest's routing table. For IPv6 the kernel has defaults other than 0.
    pub fn kernel_metric(&self) -> u32 {
        match (self.metric.unwrap_or(0), self.family(), self.source) {
            (0, Family::V6, RouteSource::Subnet) => 256,
            (0, Family::V6, _) => 1024,
            (metric, ..) => metric,
        }
    }
}
