//! Which routes a guest installs, and which route it uses for an address.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::{GuestNetwork, LinkRoute};
use crate::inventory::{GuestLink, GuestRoute, GuestSystem, LinkPart, RouteSource, RouteState};
use crate::net::{Family, is_local_only};

/// How a guest gets to an address.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    By(LinkRoute<'a>),
    /// The route depends on DHCP, on router advertisements, or on a value that could not be read.
    Unknown,
    /// The guest takes no routes from DHCP, so the address must be in the subnet of the link's lease.
    OnlyInLease(&'a GuestLink),
    /// The links with an IPv6 address ignore router advertisements, so only advertisements on another link
    /// could provide a route.
    OnlyByStrayAdvertisements,
    NoRoute,
    /// The guest has no address of that family to send from.
    NoAddressOfFamily,
}

/// Whether a router is unreachable from these subnets on every guest OS. Some systems use an on-link route to
/// reach a link-local router, or the router of a /32 or /128 address.
pub fn is_off_link(router: IpAddr, subnets: &[IpNet]) -> bool {
    let mut own = subnets.iter().filter(|it| Family::of(it.addr()) == Family::of(router)).peekable();
    own.peek().is_some()
        && !is_local_only(router)
        && own.all(|it| !it.contains(&router) && it.prefix_len() < it.max_prefix_len())
}

/// Adds the routes to the link's own subnets, and marks the routes whose next hop the link cannot reach.
pub(super) fn install(link: &mut GuestLink, system: GuestSystem) {
    let states = Vec::from_iter(link.routes.iter().map(|route| state_of(link, route, system)));
    for (route, state) in link.routes.iter_mut().zip(states) {
        route.state = state;
    }
    let mut subnets =
        Vec::from_iter(link.subnets().filter(|subnet| subnet.prefix_len() < subnet.max_prefix_len()));
    subnets.sort();
    subnets.dedup();
    for subnet in subnets {
        let route = GuestRoute::new(subnet, None, None);
        link.routes.push(GuestRoute { source: RouteSource::Subnet, table: link.table, ..route });
    }
}

fn state_of(link: &GuestLink, route: &GuestRoute, system: GuestSystem) -> RouteState {
    if route.state != RouteState::Installed {
        return route.state;
    }
    let Some(via) = route.via else { return route.state };
    let is_on_link_route = |other: &GuestRoute| other.via.is_none() && other.to.prefix_len() > 0;
    let is_on_link = link.subnets().any(|subnet| subnet.contains(&via))
        || link.routes.iter().any(|other| is_on_link_route(other) && other.to.contains(&via))
        || via.is_ipv6() && is_local_only(via);
    let family = Family::of(via);
    if is_refused_by_kernel(link, via) {
        RouteState::NoRouter
    } else if is_on_link {
        RouteState::Installed
    } else if link.may_have_more(LinkPart::Addresses) {
        RouteState::Uncertain
    } else if link.addresses.is_empty() {
        // On a link with no static address, systemd-networkd takes every next hop to be on the link.
        if system == GuestSystem::Netplan { RouteState::Installed } else { RouteState::Uncertain }
    } else if may_gain_address(link, family)
        || system != GuestSystem::Netplan && !is_off_link(via, &Vec::from_iter(link.subnets()))
    {
        RouteState::Uncertain
    } else {
        RouteState::OffLink
    }
}

/// The kernel takes no route through a broadcast address, nor through an IPv6 address of its own.
fn is_refused_by_kernel(link: &GuestLink, via: IpAddr) -> bool {
    match via {
        IpAddr::V4(_) => link.subnets().any(|subnet| subnet.prefix_len() < 31 && subnet.broadcast() == via),
        IpAddr::V6(_) => link.has_address(via),
    }
}

/// Where two links have the same address, systemd-networkd installs their routes only in some boots.
pub(super) fn mark_routes_of_duplicate_addresses_uncertain(links: &mut [GuestLink]) {
    let hosts = |link: &GuestLink| BTreeSet::from_iter(link.addresses.iter().filter_map(|it| it.host));
    let all = Vec::from_iter(links.iter().flat_map(hosts));
    for link in links {
        if hosts(link).iter().any(|own| all.iter().filter(|host| *host == own).count() > 1) {
            let routes = link.routes.iter_mut().filter(|route| route.via.is_some() && route.is_used());
            routes.for_each(|route| route.state = RouteState::Uncertain);
        }
    }
}

/// Whether the link may get an address of the family that is not known.
fn may_gain_address(link: &GuestLink, family: Family) -> bool {
    link.may_have_more(LinkPart::Addresses)
        || link.dhcp_of(family).is_some()
        || family == Family::V6 && link.takes_router_advertisements
}

/// Whether the link asks the network for routes of the family, or has some that are not known.
pub fn may_gain_routes(link: &GuestLink, family: Family) -> bool {
    // An IPv6 default route comes from router advertisements, whatever is taken from DHCP.
    let is_offered = link.dhcp_of(family).is_some_and(|client| client.takes_routes || family == Family::V6);
    is_offered || link.may_have_more(LinkPart::Routes)
}

impl GuestNetwork {
    pub fn reach(&self, address: IpAddr) -> Reach<'_> {
        if self.is_rejected() {
            return Reach::NoAddressOfFamily;
        }
        if self.may_be_scripted(address)
            && !self.links.iter().flat_map(GuestLink::subnets).any(|it| it.contains(&address))
        {
            return Reach::Unknown;
        }
        let family = Family::of(address);
        let has_source = |link: &GuestLink| link.has_family(family);
        if !self.links.iter().any(|link| has_source(link) || may_gain_address(link, family)) {
            return Reach::NoAddressOfFamily;
        }
        let candidates = self.routes().filter(|LinkRoute { route, .. }| {
            route.is_used() && route.table.is_none() && route.to.contains(&address)
        });
        let best = candidates.min_by_key(|it| (Reverse(it.route.to.prefix_len()), it.route.kernel_metric()));
        if let Some(best) = best {
            // Through its own address, a guest gets only to hosts that happen to be on the same wire.
            let is_own_router = best.route.via.is_some_and(|via| best.link.has_address(via));
            let is_certain = best.route.state == RouteState::Installed
                && !is_own_router
                && has_source(best.link)
                && !(best.route.is_default() && self.may_be_outranked(best));
            return if is_certain { Reach::By(best) } else { Reach::Unknown };
        }
        let takes_advertisements =
            |link: &GuestLink| family == Family::V6 && link.takes_router_advertisements;
        let is_open = |link: &GuestLink| {
            may_gain_routes(link, family)
                || link.may_have_more(LinkPart::Addresses)
                || takes_advertisements(link) && has_source(link)
                // Programs that are bound to a VRF use its routes.
                || link.table.is_some()
        };
        if self.links.iter().any(is_open) {
            return Reach::Unknown;
        }
        if self.links.iter().any(takes_advertisements) {
            let has_own_address = self.links.iter().any(has_source);
            return if has_own_address { Reach::OnlyByStrayAdvertisements } else { Reach::Unknown };
        }
        self.links
            .iter()
            .find(|link| link.dhcp_of(family).is_some())
            .map_or(Reach::NoRoute, Reach::OnlyInLease)
    }

    /// Whether the default route that DHCP may offer would be used in place of this one.
    fn may_be_outranked(&self, own: LinkRoute) -> bool {
        let family = own.route.family();
        let clients = self.links.iter().filter(|link| may_gain_routes(link, family));
        clients
            .filter_map(|link| link.dhcp_of(family))
            .any(|client| client.metric <= own.route.kernel_metric())
    }

    /// A default route with no metric of its own that wins over that of an earlier link, and that link.
    pub fn taken_default_route(&self, family: Family) -> Option<(LinkRoute<'_>, &GuestLink)> {
        let winner = self.default_routes(family).min_by_key(|it| it.route.kernel_metric())?;
        if self.has_checked_routes || winner.route.metric.is_some() {
            return None;
        }
        let had_it = |link: &&GuestLink| {
            let is_offered = link.dhcp_of(family).is_some_and(|client| {
                may_gain_routes(link, family) && client.metric > winner.route.kernel_metric()
            });
            is_offered || link.has_default_route(family)
        };
        Some((winner, self.links.iter().take(winner.position).find(had_it)?))
    }

    /// The default routes of a family that share the lowest metric, if there are several.
    pub fn tied_default_routes(&self, family: Family) -> Vec<LinkRoute<'_>> {
        let lowest = self.default_routes(family).map(|it| it.route.kernel_metric()).min();
        let mut tied =
            Vec::from_iter(self.default_routes(family).filter(|it| Some(it.route.kernel_metric()) == lowest));
        tied.dedup_by_key(|it| (it.position, it.route.via));
        if tied.len() < 2 || self.has_checked_routes { Vec::new() } else { tied }
    }
}
