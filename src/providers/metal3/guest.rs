//! The network data that CAPM3 renders from a Metal3DataTemplate, as cloud-init in the guest OS interprets
//! it.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::inventory::{
    ConfigError, DataLink, DataNetwork, DataRoute, DataTemplate, DhcpClient, GuestConfig, GuestLink,
    GuestRoute, LinkKind, LinkPart, NextHop, PoolAllocation, PoolSource, Rendering, RouteState, Services,
};
use crate::net::Family;
use crate::net::vlan::Vlan;

/// The MTU that the CRD gives a link that sets none.
const DEFAULT_MTU: u32 = 1500;
/// The highest VLAN ID that netplan accepts. The CRD admits up to 4096.
const HIGHEST_VLAN: u16 = 4094;

struct Renderer<'a> {
    rendering: &'a Rendering<'a>,
    template: &'a DataTemplate,
    config: GuestConfig,
}

/// Renders the guest's configuration. A template without links gives no network data, so the guest uses the
/// defaults of its image.
pub(super) fn render(rendering: &Rendering) -> Option<GuestConfig> {
    let template = rendering.data_template.filter(|template| !template.has_unfilled_links)?;
    if template.links.is_empty() && template.networks.is_empty() {
        return None;
    }
    let mut renderer = Renderer { rendering, template, config: GuestConfig::default() };
    renderer.check_links();
    let links = template.links.iter().enumerate();
    let mut links = Vec::from_iter(links.map(|(position, link)| renderer.link(position, link)));

    let has_variables = template.object.is_unfilled_at("/spec/networkData");
    let is_left_to_scripts =
        template.has_scripted_routing || template.networks.is_empty() && !template.metadata_pools.is_empty();
    if has_variables || is_left_to_scripts {
        links.iter_mut().for_each(|link| link.unread.extend(LinkPart::IP_CONFIGURATION));
    }
    let scripted_subnets = renderer.scripted_subnets();
    let errors = if has_variables { GuestConfig::default() } else { renderer.config };
    Some(GuestConfig { links, scripted_subnets, ..errors })
}

impl Renderer<'_> {
    fn reject(&mut self, link: impl Into<Option<usize>>, problem: String, advice: impl Into<String>) {
        self.config.rejections.push(ConfigError::new(link, problem, advice));
    }

    fn allotment(&self, source: &PoolSource) -> Option<PoolAllocation> {
        let pool = match self.rendering.metal_machine {
            Some(metal_machine) => metal_machine.pool_of(source)?,
            None => source.fixed()?.clone(),
        };
        (self.rendering.allotment)(None, &pool)
    }

    /// The subnets of the addresses that only the metadata passes to the guest. An address from an unknown
    /// pool may be in any subnet.
    fn scripted_subnets(&self) -> Vec<IpNet> {
        let template = self.template;
        let is_on_link =
            |source: &PoolSource| template.networks.iter().any(|it| it.pool.as_ref() == Some(source));
        let subnets = |source| match self.allotment(source) {
            Some(allotment) => allotment.address.subnets,
            None => Family::BOTH.map(Family::everywhere).into(),
        };
        template.metadata_pools.iter().filter(|source| !is_on_link(source)).flat_map(subnets).collect()
    }

    fn check_links(&mut self) {
        let template = self.template;
        let advice = format!(
            "The network data of {} cannot be edited. Correct the link's name in a copy, and use the \
             copy in the machine template.",
            template.object.key
        );
        for network in template.networks.iter().filter(|network| template.link(&network.link).is_none()) {
            let problem = format!(
                "an {} network refers to link {}, which is not defined",
                network.family, network.link
            );
            self.config.omissions.push(ConfigError::new(None, problem, &advice));
        }
        for (position, link) in template.links.iter().enumerate() {
            for parent in link.parents().iter().filter(|parent| template.link(parent).is_none()) {
                let problem = format!("link {} is built on link {parent}, which is not defined", link.id);
                self.reject(position, problem, &advice);
            }
            if let LinkKind::Vlan { id: Vlan(id), .. } = link.kind
                && id > HIGHEST_VLAN
            {
                let problem = format!("link {} has the VLAN ID {id}, which is too high", link.id);
                self.reject(position, problem, format!("Use a VLAN ID of at most {HIGHEST_VLAN}."));
            }
        }
    }

    fn link(&mut self, position: usize, data: &DataLink) -> GuestLink {
        let template = self.template;
        let mut above = template.links.iter().filter(|other| other.parents().contains(&data.id));
        let carries_others = above.clone().next().is_some();
        let is_in_bond = above.any(|other| matches!(other.kind, LinkKind::Bond { .. }));
        let mut link = GuestLink {
            name: data.id.clone(),
            mtu: data.mtu.or(Some(DEFAULT_MTU)),
            carries_others,
            takes_router_advertisements: !is_in_bond,
            ..GuestLink::default()
        };
        let mut has_static_network = false;
        for network in template.networks_on(&data.id) {
            match &network.pool {
                Some(source) => self.add_address(position, &mut link, network, source),
                None => link
                    .dhcp
                    .push(DhcpClient { is_slaac: network.is_slaac, ..DhcpClient::new(network.family) }),
            }
            has_static_network |= network.pool.is_some();
            for route in &network.routes {
                self.add_route(position, &mut link, network, route);
            }
        }
        if link.dhcp_of(Family::V6).is_some_and(|client| !client.is_slaac) {
            link.takes_router_advertisements = true;
        }

        // For netplan, cloud-init gives the template's name servers only to a link with a static address, and
        // only if that link's routes have none.
        let is_netplan = self.rendering.is_netplan;
        if has_static_network || !is_netplan && !link.dhcp.is_empty() {
            if link.nameservers.is_empty() || !is_netplan {
                self.add_nameservers(&mut link, &template.services);
            }
        } else if !link.dhcp.is_empty() && template.networks.iter().all(|network| network.pool.is_none()) {
            link.ignored_nameservers.extend(self.nameservers(&template.services).unwrap_or_default());
        }
        link
    }

    fn add_address(
        &mut self,
        position: usize,
        link: &mut GuestLink,
        network: &DataNetwork,
        source: &PoolSource,
    ) {
        if network.family == Family::V6 && self.rendering.is_netplan {
            link.takes_router_advertisements = false;
        }
        let Some(PoolAllocation { address, .. }) = self.allotment(source) else {
            link.unread.insert(LinkPart::Addresses);
            return;
        };
        let family = network.family;
        if address.subnets.iter().any(|subnet| Family::of(subnet.addr()) != family) {
            let pool = address.pool.as_ref().map_or("", |pool| &pool.name);
            let problem = format!(
                "the {family} network of link {} uses pool {pool}, which has no {family} addresses",
                link.name
            );
            let error = ConfigError::new(position, problem, format!("Use a pool of {family} addresses."));
            // No guest OS can use the address, and netplan also rejects the rest of the configuration.
            match self.rendering.is_netplan {
                true => self.config.rejections.push(error),
                false => self.config.omissions.push(error),
            }
        }
        link.addresses.push(address);
    }

    fn add_route(&mut self, position: usize, link: &mut GuestLink, network: &DataNetwork, data: &DataRoute) {
        let mut route = GuestRoute::new(data.to.trunc(), None, None);
        let mut lacks_next_hop = data.via.is_none();
        match &data.via {
            Some(NextHop::Address(address)) => route = GuestRoute::new(route.to, Some(*address), None),
            Some(NextHop::GatewayOf(source)) => match self.allotment(source) {
                Some(allotment) => {
                    route.via = allotment.gateway;
                    route.pool = allotment.address.pool;
                    lacks_next_hop = allotment.may_lack_gateway;
                }
                None => route.state = RouteState::Uncertain,
            },
            None => {}
        }
        if network.pool.is_none() && self.rendering.is_netplan {
            link.routes.push(GuestRoute { state: RouteState::OnDhcpNetwork, ..route });
            link.ignored_nameservers.extend(self.nameservers(&data.services).unwrap_or_default());
            return;
        }
        self.add_nameservers(link, &data.services);
        if lacks_next_hop {
            let subject = format!("the route to {} of link {}", route.to, link.name);
            let (problem, advice) = match &route.pool {
                Some(pool) => (
                    format!("{subject} gets its gateway from pool {}, which has no gateway", pool.name),
                    "Give the pool a gateway, or remove the route with `template --remove-route`.",
                ),
                None => (
                    format!("{subject} has no gateway"),
                    "Give the route a gateway with `template --route`, or remove it with `template \
                     --remove-route`.",
                ),
            };
            self.reject(position, problem, advice);
            if route.via.is_none() {
                return;
            }
            route.state = RouteState::Uncertain;
        }
        link.routes.push(route);
    }

    /// The name servers of `services`. Absent if they come from an unknown pool.
    fn nameservers(&self, services: &Services) -> Option<Vec<IpAddr>> {
        let mut nameservers = services.nameservers.clone();
        if let Some(source) = &services.pool {
            nameservers.extend(self.allotment(source)?.nameservers);
        }
        Some(nameservers)
    }

    fn add_nameservers(&self, link: &mut GuestLink, services: &Services) {
        let nameservers = self.nameservers(services).unwrap_or_else(|| {
            link.unread.insert(LinkPart::Nameservers);
            services.nameservers.clone()
        });
        link.has_pools_nameservers |= services.pool.is_some();
        for nameserver in nameservers {
            if !link.nameservers.contains(&nameserver) {
                link.nameservers.push(nameserver);
            }
        }
    }
}
