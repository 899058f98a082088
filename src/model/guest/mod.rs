//! The network that a guest OS gets: the configuration that its provider renders, as cloud-init, netplan and
//! the kernel apply it. The model is the same for every provider, and for Machines and templates.
//! docs/guest-network.md has the rules.

#[cfg(test)]
mod agreement_tests;
pub mod changes;
mod problems;
pub mod routing;
mod sources;
pub mod subnets;
mod system;
#[cfg(test)]
mod tests;

use std::hash::Hash;
use std::net::IpAddr;

use indexmap::IndexSet;
use ipnet::IpNet;

pub use self::problems::{Problem, ProblemKind};
pub use self::routing::Reach;
use crate::inventory::{ConfigError, GuestConfig, GuestRoute};
pub use crate::inventory::{GuestLink, GuestSystem, LinkPart, RouteState};
use crate::net::Family;
use crate::object::Key;

pub struct GuestNetwork {
    pub system: GuestSystem,
    pub links: Vec<GuestLink>,
    /// Why netplan refuses the configuration, so that no link comes up. Empty for a Talos or Ignition guest.
    pub rejections: Vec<ConfigError>,
    omissions: Vec<ConfigError>,
    scripted_subnets: Vec<IpNet>,
    has_checked_routes: bool,
    pub endpoint: Option<ClusterEndpoint>,
}

/// Where a guest must reach its API server.
#[derive(Clone)]
pub struct ClusterEndpoint {
    pub cluster: Key,
    pub address: IpAddr,
    /// Nodes use a name, which may also resolve to an address of the other family.
    pub is_name: bool,
}

/// A route, and the link that it leaves by.
#[derive(Clone, Copy)]
pub struct LinkRoute<'a> {
    /// The link's place among the guest's links.
    pub position: usize,
    pub link: &'a GuestLink,
    pub route: &'a GuestRoute,
}

impl GuestNetwork {
    fn new(config: GuestConfig, system: GuestSystem, endpoint: Option<ClusterEndpoint>) -> Self {
        let GuestConfig { mut links, mut rejections, omissions, scripted_subnets, has_checked_routes } =
            config;
        for (position, link) in links.iter_mut().enumerate() {
            rejections.extend(netplan_rejections(position, link));
            routing::install(link, system);
        }
        routing::mark_routes_of_duplicate_addresses_uncertain(&mut links);
        if matches!(system, GuestSystem::Ignition | GuestSystem::Talos) {
            rejections.clear();
        }
        Self { system, links, rejections, omissions, scripted_subnets, has_checked_routes, endpoint }
    }

    /// Whether netplan accepts the configuration. Absent for another system, and where a value is not known.
    pub fn is_accepted(&self) -> Option<bool> {
        let is_read = |link: &GuestLink| link.unread.iter().all(|part| *part == LinkPart::RoutingRules);
        let is_fully_read = self.links.iter().all(|link| is_read(link) && !link.is_waiting);
        let is_known = self.system == GuestSystem::Netplan && (is_fully_read || !self.rejections.is_empty());
        is_known.then_some(self.rejections.is_empty())
    }

    /// Whether no link comes up.
    pub fn is_rejected(&self) -> bool {
        self.is_accepted() == Some(false)
    }

    /// Whether an address is in a subnet that a script may put the guest on.
    pub fn may_be_scripted(&self, address: IpAddr) -> bool {
        self.scripted_subnets.iter().any(|subnet| subnet.contains(&address))
    }

    /// Whether the machine cannot boot until a NIC gets an IP configuration.
    pub fn is_waiting(&self) -> bool {
        self.links.iter().any(|link| link.is_waiting)
    }

    /// Every route that is configured or follows from an address, whether or not the guest installs it.
    pub fn routes(&self) -> impl Iterator<Item = LinkRoute<'_>> {
        let links = self.links.iter().enumerate();
        links.flat_map(|(position, link)| {
            link.routes.iter().map(move |route| LinkRoute { position, link, route })
        })
    }

    /// The default routes of a family that the guest installs, without those that DHCP may add.
    pub fn default_routes(&self, family: Family) -> impl Iterator<Item = LinkRoute<'_>> {
        self.routes().filter(move |LinkRoute { route, .. }| route.is_used_default(family))
    }

    /// Whether the guest has a default route of the family, or may get one that is not known.
    pub fn may_have_default_route(&self, family: Family) -> bool {
        self.default_routes(family).next().is_some()
            || self.links.iter().any(|link| routing::may_gain_routes(link, family))
    }

    /// The link before this one that has the default route of a family, or may get it from DHCP.
    pub fn earlier_default_route(&self, position: usize, family: Family) -> Option<&GuestLink> {
        let is_routed =
            |link: &GuestLink| routing::may_gain_routes(link, family) || link.has_default_route(family);
        self.links.iter().take(position).find(|link| !link.is_waiting && is_routed(link))
    }

    /// The configured name servers, each once.
    pub fn nameservers(&self) -> Vec<IpAddr> {
        without_repeats(self.links.iter().flat_map(|link| &link.nameservers).copied())
    }

    pub fn search_domains(&self) -> Vec<&str> {
        without_repeats(self.links.iter().flat_map(|link| &link.search_domains).map(String::as_str))
    }

    /// Whether the guest may get name servers besides the configured ones.
    pub fn may_gain_nameservers(&self) -> bool {
        self.links.iter().any(|link| {
            link.may_have_more(LinkPart::Nameservers)
                || link.dhcp.iter().any(|client| client.takes_nameservers)
        })
    }

    /// Whether a link without an IP configuration may still get an IPv6 address from its network.
    pub fn may_get_slaac(&self, link: &GuestLink) -> bool {
        self.system == GuestSystem::Netplan && link.takes_router_advertisements && link.has_no_ip()
    }

    /// What the objects do not reveal about the network. Each item completes "It is not known …".
    pub fn unknowns(&self) -> Vec<String> {
        let mut unknowns = Vec::new();
        for link in &self.links {
            let name = &link.name;
            if link.is_waiting {
                unknowns.push(format!("what IP configuration {name} will get"));
            }
            if link.dhcp.iter().any(|client| !client.is_slaac) {
                unknowns.push(format!("what DHCP offers on {name}"));
            }
            if link.takes_router_advertisements {
                unknowns.push(format!("what router advertisements offer on {name}"));
            }
            unknowns.extend(link.unread.iter().map(|part| format!("what other {part} {name} has")));
        }
        if !self.scripted_subnets.is_empty() {
            unknowns.push("whether a script puts an address from the metadata on a link".into());
        }
        unknowns
    }
}

fn without_repeats<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    Vec::from_iter(IndexSet::<T>::from_iter(items))
}

/// What netplan refuses in a link of any provider.
fn netplan_rejections(position: usize, link: &GuestLink) -> Vec<ConfigError> {
    let mut rejections = Vec::new();
    for address in
        link.addresses.iter().filter(|address| address.subnets.iter().any(|it| it.prefix_len() == 0))
    {
        let title = link.title();
        rejections.push(match &address.pool {
            Some(pool) => ConfigError::new(
                position,
                format!("pool {} gives {title} an address with prefix length 0", pool.name),
                format!("Set the prefix of {pool}."),
            ),
            None => ConfigError::new(
                position,
                format!("an address of {title} has prefix length 0"),
                "Give the address the prefix length of its subnet.",
            ),
        });
    }
    for route in link.routes.iter().filter(|route| route.is_used()) {
        if let Some(via) = route.via.filter(|via| Family::of(*via) != route.family()) {
            rejections.push(ConfigError::new(
                position,
                format!(
                    "the {} route to {} of {} has the next hop {via}, which is of the other address family",
                    route.family(),
                    route.to,
                    link.title()
                ),
                "Give the route a next hop of the same address family.",
            ));
        }
    }
    rejections
}
