//! What is wrong with a guest's network.

use std::fmt::Display;
use std::net::IpAddr;

use super::routing::is_off_link;
use super::{GuestNetwork, LinkRoute, Reach};
use crate::advice::words;
use crate::inventory::{ConfigError, GuestLink, GuestRoute, GuestSystem, RouteSource, RouteState};
use crate::net::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    /// netplan refuses the configuration, or a part of it reaches no link.
    Invalid,
    /// Every link is without an IP configuration, on purpose.
    NoAddress,
    NoRouteToEndpoint,
    TiedDefaultRoutes,
    /// A later link takes the default route from an earlier one, which someone may have meant.
    DefaultRouteTaken,
    /// A route's next hop is on none of its link's subnets.
    DeadRoute,
    /// A gateway, route or name server is configured, but does not reach the guest.
    IgnoredSetting,
    NoNameServer,
}

/// Two guests with equal problems have them for the same reason.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub kind: ProblemKind,
    /// A position among the guest's links.
    pub link: Option<usize>,
    pub address: Option<IpAddr>,
    /// The message, before and after the name of the machine or template.
    opening: String,
    ending: String,
    pub advice: String,
}

impl Problem {
    /// `ending` follows the name of the machine or template.
    fn new(kind: ProblemKind, ending: String, advice: impl Into<String>) -> Self {
        Self { kind, link: None, address: None, opening: String::new(), ending, advice: advice.into() }
    }

    /// A problem whose message has a route's next hop as its subject.
    fn of_next_hop(kind: ProblemKind, at: LinkRoute, via: IpAddr, ending: String, advice: String) -> Self {
        let role = match at.route.is_default() {
            true => format!("the gateway {via}"),
            false => format!("the next hop {via} for {}", at.route.to),
        };
        let opening = format!("{role} of {} of ", at.link.title());
        Self { kind, link: Some(at.position), address: Some(via), opening, ending, advice }
    }

    fn on(self, link: impl Into<Option<usize>>) -> Self {
        Self { link: link.into(), ..self }
    }

    /// The whole message. `who` names the Machine, or the Machines of a template, in the singular.
    pub fn message(&self, who: impl Display) -> String {
        format!("{}{who} {}", self.opening, self.ending)
    }
}

impl GuestNetwork {
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::from_iter(self.rejections.iter().map(rejected));
        for ConfigError { link, problem, advice } in &self.omissions {
            let ending = format!("does not get part of its network configuration: {problem}");
            problems.push(Problem::new(ProblemKind::Invalid, ending, advice).on(*link));
        }
        // The other rules would only repeat the consequences.
        if !problems.is_empty() {
            return problems;
        }
        if self.links.iter().all(GuestLink::has_no_ip) {
            problems.extend(self.no_address());
            return problems;
        }
        problems.extend(self.no_route_to_endpoint());
        problems.extend(Family::BOTH.into_iter().filter_map(|family| self.competing_routes(family)));
        problems.extend(self.routes().filter_map(|route| self.unused_route(route)));
        problems.extend(
            self.links.iter().enumerate().filter_map(|(position, link)| ignored_nameservers(position, link)),
        );
        problems.extend(self.no_name_server());
        problems
    }

    /// Reports a guest without any address. Talos and Ignition are exempt, because they can configure links
    /// themselves.
    fn no_address(&self) -> Option<Problem> {
        let may_have_slaac =
            self.endpoint.as_ref().is_some_and(|it| matches!(self.reach(it.address), Reach::Unknown));
        (self.system == GuestSystem::Netplan && !may_have_slaac && !self.links.is_empty()).then(|| {
            let advice = "Configure a pool, a static address or DHCP on one of the NICs.";
            Problem::new(ProblemKind::NoAddress, "gets no IP address on any link".into(), advice)
        })
    }

    fn no_route_to_endpoint(&self) -> Option<Problem> {
        let endpoint = self.endpoint.as_ref()?;
        let family = Family::of(endpoint.address);
        let goal = format!("{}, the control-plane endpoint of {}", endpoint.address, endpoint.cluster);
        let (ending, advice) = match self.reach(endpoint.address) {
            Reach::By(_) | Reach::Unknown => return None,
            Reach::NoAddressOfFamily if endpoint.is_name || self.system != GuestSystem::Netplan => {
                return None;
            }
            Reach::NoAddressOfFamily => (
                format!("has no {family} address, and so cannot reach {goal}"),
                format!(
                    "Configure an {family} address on one of the NICs, from a pool, from DHCP or as a static \
                     address. A Machine that has booted cannot be changed, so fix its template and replace it."
                ),
            ),
            Reach::OnlyInLease(link) => (
                format!(
                    "ignores the routes from DHCP on {}, and has no gateway or route to {goal}",
                    link.title()
                ),
                "Add a route, or let the NIC use the routes from DHCP. Neither is needed if the endpoint \
                 is in the subnet that DHCP offers."
                    .into(),
            ),
            Reach::NoRoute | Reach::OnlyByStrayAdvertisements => {
                let subnets = words::some_of(self.links.iter().flat_map(|link| link.subnets_of(family)), 3);
                (
                    format!("is on {subnets}, and has no gateway or route to {goal}"),
                    self.hint_for_no_route(family),
                )
            }
        };
        Some(Problem {
            address: Some(endpoint.address),
            ..Problem::new(ProblemKind::NoRouteToEndpoint, ending, advice)
        })
    }

    fn hint_for_no_route(&self, family: Family) -> String {
        let unused = self.routes().find(|it| it.route.is_default() && it.route.family() == family);
        match unused.and_then(|it| Some((it.route.state, it.route.via?))) {
            Some((RouteState::ReplacedByPool, gateway)) => format!(
                "The gateway {gateway} is ignored, because a NIC with a pool gets only the pool's gateway. \
                 Set the gateway on the pool, or add a route."
            ),
            Some((RouteState::OffLink, gateway)) => {
                format!(
                    "The gateway {gateway} is not on the link's subnet. Correct the gateway or the prefix \
                     length."
                )
            }
            _ if self.links.iter().all(|link| link.nic.is_none()) => {
                "Add a route with `template --route`. The pool's gateway is used only if a route in the \
                 data template refers to it."
                    .into()
            }
            _ => "Set a gateway on a NIC or on its pool, or add a route.".into(),
        }
    }

    fn competing_routes(&self, family: Family) -> Option<Problem> {
        const HINT: &str = "Keep the gateway on only one NIC. Give the other NICs a pool or address \
                            without a gateway, and use --route for the networks behind them.";
        let describe = |LinkRoute { link, route, .. }: &LinkRoute| match route.via {
            Some(via) => format!("{via} on {}", link.title()),
            None => link.title(),
        };
        let tied = self.tied_default_routes(family);
        if let Some(second) = tied.get(1) {
            let ending = format!(
                "has competing {family} default routes: {}",
                words::join(tied.iter().map(describe), ", ")
            );
            return Some(Problem::new(ProblemKind::TiedDefaultRoutes, ending, HINT).on(second.position));
        }
        let (winner, loser) = self.taken_default_route(family)?;
        let source = if loser.dhcp_of(family).is_some() { "any route from DHCP" } else { "the route" };
        let ending = format!(
            "has competing {family} default routes: {} takes precedence over {source} on {}",
            describe(&winner),
            loser.title()
        );
        Some(Problem::new(ProblemKind::DefaultRouteTaken, ending, HINT).on(winner.position))
    }

    fn unused_route(&self, at: LinkRoute) -> Option<Problem> {
        let LinkRoute { link, route, .. } = at;
        let via = route.via?;
        let (kind, ending, advice) = match route.state {
            RouteState::Installed | RouteState::Uncertain => return None,
            RouteState::OffLink if is_fault_of_pool(link, route, via) => return None,
            RouteState::OffLink => {
                let ending = match words::some_of(link.subnets_of(route.family()), 1) {
                    subnet if subnet.is_empty() => {
                        format!(
                            "is an {family} address, but the link has no {family} address",
                            family = route.family()
                        )
                    }
                    subnet => format!("is outside the subnet {subnet}"),
                };
                let advice = match route.source {
                    RouteSource::Route => format!(
                        "The guest OS cannot install this route. Correct it with --route, or remove it \
                         with --remove-route {}.",
                        route.to
                    ),
                    _ => "Correct the gateway or the prefix length. The guest OS can use only a router in \
                          its own subnet."
                        .into(),
                };
                (ProblemKind::DeadRoute, ending, advice)
            }
            RouteState::NoRouter => (
                ProblemKind::DeadRoute,
                "is the link's own address or its broadcast address".into(),
                "The guest OS cannot install this route. Use the address of a router.".into(),
            ),
            RouteState::ReplacedByPool if self.may_have_default_route(route.family()) => return None,
            RouteState::ReplacedByPool => (
                ProblemKind::IgnoredSetting,
                "is ignored, because a NIC with a pool gets only the pool's gateway".into(),
                format!("Set the gateway on the pool, or use --route {},{via}.", route.to),
            ),
            RouteState::OnDhcpNetwork => {
                (ProblemKind::IgnoredSetting, format!("is {ON_DHCP_NETWORK}"), FROM_DHCP.into())
            }
        };
        Some(Problem::of_next_hop(kind, at, via, ending, advice))
    }

    /// Reports a guest without a name server. Talos and Flatcar are exempt, because they have fallback name
    /// servers.
    fn no_name_server(&self) -> Option<Problem> {
        let has_none = self.system == GuestSystem::Netplan
            && self.nameservers().is_empty()
            && !self.may_gain_nameservers();
        has_none.then(|| {
            let advice =
                "Set a name server with the --dns flag of `template` or `claim`, unless the OS image or the \
                 bootstrap configuration already sets one.";
            Problem::new(ProblemKind::NoNameServer, "gets no name server".into(), advice)
        })
    }
}

const ON_DHCP_NETWORK: &str = "ignored if the OS image uses netplan, because the link uses DHCP";
const FROM_DHCP: &str = "Configure this setting on the DHCP server, or give the link a pool instead of DHCP.";

fn rejected(ConfigError { link, problem, advice }: &ConfigError) -> Problem {
    let ending = format!(
        "gets no network at all, because the guest OS's netplan rejects its configuration: {problem}"
    );
    Problem::new(ProblemKind::Invalid, ending, advice).on(*link)
}

fn ignored_nameservers(position: usize, link: &GuestLink) -> Option<Problem> {
    let address = *link.ignored_nameservers.first()?;
    Some(Problem {
        opening: format!("the name server {address} of {} of ", link.title()),
        address: Some(address),
        ..Problem::new(ProblemKind::IgnoredSetting, format!("is {ON_DHCP_NETWORK}"), FROM_DHCP).on(position)
    })
}

/// Whether the gateway is outside its pool's own subnet. That is reported once for the pool, not for each
/// user.
fn is_fault_of_pool(link: &GuestLink, route: &GuestRoute, via: IpAddr) -> bool {
    let mut addresses = link.addresses.iter();
    route.pool.is_some()
        && addresses.any(|address| address.pool == route.pool && is_off_link(via, &address.subnets))
}
