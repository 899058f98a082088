//! Changes the routes on the links of a Metal3DataTemplate, and chooses the link with the default route.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Editor, Network, NewPool, nameservers, point_at};
use crate::advice::{Result, refusal, words};
use crate::inventory::{Pool, PoolSource};
use crate::net::{Family, RouteSelector};
use crate::object::json;
use crate::providers::LinkChange;
use crate::providers::metal3::data_template::{GATEWAY_FIELD, destination};

/// Why a link gets no default route through the gateway of its new pool.
enum NoDefaultRoute {
    /// The link of this name has the default route.
    OnOtherLink(String),
    /// The link of this name uses DHCP or SLAAC, whose default route any static route would beat.
    DynamicLink(String),
    NoneWithOldPool,
}

impl Editor<'_> {
    pub(super) fn remove_routes(&mut self, change: &LinkChange) {
        let mut networks = self.networks();
        networks.retain(|network| network.link() == change.link);
        let routes = Vec::from_iter(networks.iter().flat_map(Network::routes));
        for selector in change.removed_routes {
            if routes.iter().any(|route| self.is_selected(route, selector)) {
                continue;
            }
            let present = if routes.is_empty() {
                "The link has no static routes".to_owned()
            } else {
                format!(
                    "The link's routes are {}",
                    words::join(routes.iter().map(|it| self.describe(it)), "; ")
                )
            };
            self.warnings.push(format!("Link {} has no route {selector} to remove. {present}.", change.link));
        }
        for network in &networks {
            // A route that is given again keeps its place in the list, so that a rerun changes nothing.
            let stays = |route: &&Value| {
                is_given_again(route, change)
                    || !change.removed_routes.iter().any(|selector| self.is_selected(route, selector))
            };
            let kept = network.routes().iter().filter(stays).cloned().collect();
            self.set_routes(network, kept);
        }
    }

    pub(super) fn add_routes(&mut self, change: &LinkChange) -> Result<()> {
        for route in change.routes {
            let family = Family::of(route.via);
            let Some(network) = self.on_link(change.link, family).into_iter().next() else {
                let link = change.link;
                return Err(refusal!("link {link} has no {family} network for the route to {}", route.to)
                    .hint(
                        "Leave out that --route, or give the link an IP configuration of the same \
                         family with --pool or --dhcp.",
                    ));
            };
            let is_replaced = |old: &Value| destination(old) == Some(route.to);
            let mut routes = network.routes().to_vec();
            let index = routes.iter().position(is_replaced).unwrap_or(routes.len());
            let mut entry = routes.get(index).cloned().unwrap_or_else(|| route_to(route.to));
            json::set(&mut entry, &["gateway"], json!({"string": route.via}));
            routes.retain(|old| !is_replaced(old));
            routes.insert(index, entry);
            self.set_routes(&network, routes);
        }
        Ok(())
    }

    /// Adapts the routes of a network that no longer uses the pool `old`. Without `pool`, the network now
    /// uses DHCP.
    pub(super) fn carry_over_routes(
        &self,
        network: &mut Value,
        change: &LinkChange,
        old: Option<&PoolSource>,
        pool: Option<&Pool>,
    ) -> Result<()> {
        let mut routes = Vec::new();
        for mut route in json::items(network, "/routes").to_vec() {
            if let Some(old) = old {
                nameservers::follow(&mut route, old, pool);
            }
            if is_given_again(&route, change) {
                routes.push(route);
            } else {
                routes.extend(self.carry_over(route, old, pool)?);
            }
        }
        json::set_list(network, &["routes"], routes);
        Ok(())
    }

    /// The route as it will be on the new network. Absent if the route cannot stay.
    fn carry_over(
        &self,
        mut route: Value,
        old: Option<&PoolSource>,
        pool: Option<&Pool>,
    ) -> Result<Option<Value>> {
        let is_from_old = old.is_some() && self.gateway_pool(&route).as_ref() == old;
        let Some(pool) = pool else {
            return Ok((!is_default(&route) && !is_from_old).then_some(route));
        };
        let is_off_subnet = literal_next_hop(&route).is_some_and(|via| is_unreachable(via, pool));
        if !is_from_old && !is_off_subnet {
            return Ok(Some(route));
        }
        if let Some(to) = destination(&route).filter(|to| is_off_subnet && to.prefix_len() > 0) {
            return Err(refusal!("the route to {to} uses a gateway outside the subnets of {}", pool.key())
                .hint(format!(
                    "Give the route a gateway in those subnets with --route {to},GATEWAY, or remove the \
                     route with --remove-route {to}."
                )));
        }
        json::set(&mut route, &["gateway"], gateway_of(pool));
        Ok(may_have_gateway(pool).then_some(route))
    }

    /// Gives a link the default route of its new pool, unless that would take it from another link.
    pub(super) fn add_default_routes(&mut self, new_pools: &[NewPool], original_networks: &[Network]) {
        let mut new_pools = Vec::from_iter(new_pools.iter().filter(|new| may_have_gateway(new.pool)));
        new_pools.sort_by_key(|new| !was_first_dynamic_link(new, original_networks));
        for new in new_pools {
            let Some(network) = self.on_link(new.change.link, new.family).pop() else { continue };
            let mut route = route_to(new.family.everywhere());
            json::set(&mut route, &["gateway"], gateway_of(new.pool));
            let is_unwanted = new.change.removed_routes.iter().any(|it| self.is_selected(&route, it));
            if is_unwanted || network.routes().iter().any(is_default) {
                continue;
            }
            match self.why_no_default_route(new, original_networks) {
                Some(reason) => self.effects.push(reason.explain(new)),
                None => self.set_routes(&network, [network.routes(), &[route]].concat()),
            }
        }
    }

    fn why_no_default_route(&self, new: &NewPool, original_networks: &[Network]) -> Option<NoDefaultRoute> {
        let link = new.change.link;
        let mut others = self.networks();
        others.retain(|network| network.family() == new.family && network.link() != link);
        if let Some(other) = others.iter().find(|network| network.routes().iter().any(is_default)) {
            return Some(NoDefaultRoute::OnOtherLink(other.link().to_owned()));
        }
        if was_first_dynamic_link(new, original_networks) {
            return None;
        }
        if let Some(other) = others.iter().find(|network| network.is_dynamic()) {
            return Some(NoDefaultRoute::DynamicLink(other.link().to_owned()));
        }
        let mut own = original_networks.iter().filter(|it| it.family() == new.family && it.link() == link);
        own.any(|network| !network.is_dynamic()).then_some(NoDefaultRoute::NoneWithOldPool)
    }

    fn gateway_pool(&self, route: &Value) -> Option<PoolSource> {
        self.pool_in(route.get("gateway")?, GATEWAY_FIELD)
    }

    /// The next hops that a route has on different Machines. Empty if they are not known.
    fn next_hops(&self, route: &Value) -> BTreeSet<IpAddr> {
        if let Some(via) = literal_next_hop(route) {
            return [via].into();
        }
        let pool = self.gateway_pool(route).and_then(|source| self.inventory.pool(source.fixed()?));
        pool.into_iter().flat_map(Pool::gateways).collect()
    }

    fn is_selected(&self, route: &Value, selector: &RouteSelector) -> bool {
        let Some(to) = destination(route) else { return false };
        selector.selects(to, None, None)
            || self.next_hops(route).into_iter().any(|via| selector.selects(to, Some(via), None))
    }

    fn describe(&self, route: &Value) -> String {
        let to = destination(route).map_or("an unreadable destination".to_owned(), |to| to.to_string());
        let next_hops = self.next_hops(route);
        if next_hops.is_empty() { to } else { format!("{to} via {}", words::join(next_hops, " or ")) }
    }
}

impl NoDefaultRoute {
    fn explain(&self, new: &NewPool) -> String {
        let link = new.change.link;
        let everywhere = new.family.everywhere();
        let gateway = match Vec::from_iter(BTreeSet::from_iter(new.pool.gateways()))[..] {
            [only] => only.to_string(),
            _ => "GATEWAY".to_owned(),
        };
        let reason = match self {
            Self::OnOtherLink(other) => format!("link {other} has the default route"),
            Self::DynamicLink(other) if new.family == Family::V4 => format!("link {other} uses DHCP"),
            Self::DynamicLink(other) => format!("link {other} uses DHCPv6 or SLAAC"),
            Self::NoneWithOldPool => "the link had no default route with its old pool".to_owned(),
        };
        let removal = match self {
            Self::OnOtherLink(other) => format!(" --nic {other} --remove-route {everywhere}"),
            _ => String::new(),
        };
        format!(
            "Link {link} gets no default route through the gateway of pool {}, because {reason}. \
             To give it the default route, add --route {everywhere},{gateway}{removal}",
            new.pool.object.name()
        )
    }
}

/// Whether the link had the first network with DHCP or SLAAC, and so probably had the default route.
fn was_first_dynamic_link(new: &NewPool, original_networks: &[Network]) -> bool {
    let first = original_networks.iter().find(|it| it.family() == new.family && it.is_dynamic());
    first.is_some_and(|network| network.link() == new.change.link)
}

fn is_default(route: &Value) -> bool {
    destination(route).is_some_and(|to| to.prefix_len() == 0)
}

fn is_given_again(route: &Value, change: &LinkChange) -> bool {
    change.routes.iter().any(|given| destination(route) == Some(given.to))
}

fn literal_next_hop(route: &Value) -> Option<IpAddr> {
    json::text(route, "/gateway/string")?.parse().ok()
}

fn is_unreachable(next_hop: IpAddr, pool: &Pool) -> bool {
    let is_link_local = matches!(next_hop, IpAddr::V6(address) if address.is_unicast_link_local());
    pool.layout.is_some() && !is_link_local && !pool.is_on_link(next_hop)
}

fn may_have_gateway(pool: &Pool) -> bool {
    pool.layout.is_none() || pool.gateways().next().is_some()
}

fn route_to(to: IpNet) -> Value {
    json!({"network": to.addr(), "prefix": to.prefix_len()})
}

fn gateway_of(pool: &Pool) -> Value {
    let mut gateway = json!({});
    point_at(&mut gateway, GATEWAY_FIELD, Some(pool));
    gateway
}
