//! Holds the plugin's prediction against what the real tools did.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::Case;
use crate::kernel::{Kernel, LinkAddress, Way, World};
use crate::netplan::{Link, Verdict};
use crate::objects::items;
use crate::plugin::{Address, Endpoint, Prediction};
use crate::route::Route;

pub fn disagreements(
    case: &Case,
    prediction: &Prediction,
    verdict: &Verdict,
    kernels: &[Kernel],
) -> Vec<String> {
    let mut comparison = Comparison { case, prediction, disagreements: Vec::new() };
    comparison.with_netplan(verdict);
    if let Verdict::Accepted(links) = verdict
        && prediction.accepted == Some(true)
    {
        for kernel in kernels {
            comparison.with_kernel(links, kernel);
        }
    }
    comparison.disagreements
}

struct Comparison<'a> {
    case: &'a Case,
    prediction: &'a Prediction,
    disagreements: Vec<String>,
}

impl Comparison<'_> {
    fn with_netplan(&mut self, verdict: &Verdict) {
        let prediction = self.prediction;
        match verdict {
            Verdict::Rejected(reason) if prediction.accepted != Some(false) => {
                self.disagree(format!("accepted is {:?}, but the tools say: {reason}", prediction.accepted));
            }
            Verdict::Rejected(_) => {
                let is_empty = prediction.addresses.is_empty()
                    && prediction.routes.is_empty()
                    && prediction.nameservers.is_empty();
                let is_reachable = prediction.endpoint.as_ref().is_some_and(|it| it.reachable != Some(false));
                if prediction.rejections.is_empty() || !is_empty || is_reachable {
                    self.disagree("a rejected file must have a reason, and give no network");
                }
            }
            Verdict::Accepted(_) if prediction.accepted != Some(true) => {
                let reasons = &prediction.rejections;
                self.disagree(format!(
                    "the tools accept it, but accepted is {:?}: {reasons:?}",
                    prediction.accepted
                ));
            }
            Verdict::Accepted(links) => {
                self.links(links);
                let addresses = links.iter().flat_map(|link| {
                    link.addresses.iter().map(|&address| LinkAddress { link: link.id.clone(), address })
                });
                self.static_addresses("netplan", &addresses.collect());
                self.written_routes(links);
                let servers = links.iter().flat_map(|link| &link.nameservers);
                self.same("name server", &prediction.nameservers, "netplan", servers);
                let domains = links.iter().flat_map(|link| &link.search_domains);
                self.same("search domain", &prediction.search_domains, "netplan", domains);
            }
        }
    }

    fn links(&mut self, links: &[Link]) {
        let prediction = self.prediction;
        let names = prediction.links.iter().map(|link| &link.name);
        self.same("link", names, "netplan", links.iter().map(|link| &link.id));
        for link in links {
            let id = &link.id;
            let Some(predicted) = prediction.links.iter().find(|predicted| predicted.name == *id) else {
                continue;
            };
            let mtu = link.mtu.or(self.mtu_of_proxmox_device(id));
            if predicted.mtu != mtu {
                self.disagree(format!("{id} has MTU {mtu:?}, not {:?}", predicted.mtu));
            }
            if predicted.router_advertisements != link.router_advertisements {
                self.disagree(format!("router advertisements on {id} are {}", link.router_advertisements));
            }
            let has = |family: &str, source: &str| {
                prediction
                    .addresses
                    .iter()
                    .any(|it| it.link == *id && it.family.as_deref() == Some(family) && it.source == source)
            };
            // netplan writes SLAAC as DHCPv6. Without router advertisements, neither gives an address.
            let expects_ipv6 = link.dhcp6 && link.router_advertisements;
            let has_ipv6 = has("IPv6", "dhcp") || has("IPv6", "slaac");
            if has("IPv4", "dhcp") != link.dhcp4
                || (expects_ipv6 && !has_ipv6)
                || (has_ipv6 && !link.is_dynamic(true))
            {
                self.disagree(format!("{id} has dhcp4 {} and dhcp6 {}", link.dhcp4, link.dhcp6));
            }
            if (link.dhcp4 || expects_ipv6) && !prediction.unknown.iter().any(|it| it.contains(id)) {
                self.disagree(format!("{id} uses DHCP, but nothing about it is called unknown"));
            }
        }
    }

    /// Proxmox gives this MTU to the guest through the virtual device, and not through netplan.
    fn mtu_of_proxmox_device(&self, link: &str) -> Option<u64> {
        let machine = self.case.objects.of_kind("ProxmoxMachine").next()?;
        let index: usize = link.strip_prefix("eth")?.parse().ok()?;
        items(&machine["spec"]["network"]["networkDevices"]).get(index)?["mtu"].as_u64()
    }

    /// An address that a pool has yet to allocate must be predicted as being in one of the pool's subnets.
    fn static_addresses(&mut self, witness: &str, real: &BTreeSet<LinkAddress>) {
        let is_pending = self.case.objects.of_kind("IPAddress").next().is_none();
        let matches = |predicted: &Address, real: &LinkAddress| {
            let is_in_subnets = is_pending && predicted.subnets.contains(&real.address.trunc());
            predicted.link == real.link && predicted.address.map_or(is_in_subnets, |it| it == real.address)
        };
        let is_static = |address: &&Address| !["dhcp", "slaac"].contains(&address.source.as_str());
        let predicted: Vec<_> = self.prediction.addresses.iter().filter(is_static).collect();
        for address in real.iter().filter(|real| !predicted.iter().any(|it| matches(it, real))) {
            self.disagree(format!("only {witness} has the address {address}"));
        }
        for it in predicted.iter().filter(|it| !real.iter().any(|real| matches(it, real))) {
            self.disagree(format!(
                "{witness} lacks the address {:?} in {:?} on {}",
                it.address, it.subnets, it.link
            ));
        }
    }

    /// Each route in networkd's files must be predicted as installed or as unused, unless a lease or chance decides.
    fn written_routes(&mut self, links: &[Link]) {
        let prediction = self.prediction;
        let mut written = BTreeSet::new();
        for link in links {
            if !link.is_in_vrf {
                written
                    .extend(link.addresses.iter().filter_map(|&address| Route::of_subnet(&link.id, address)));
            }
            written.extend(link.routes.iter().cloned());
        }
        for route in self.predicted_routes().difference(&written) {
            self.disagree(format!("netplan lacks the route {route}"));
        }
        for route in written.difference(&self.predicted_routes()) {
            let lease_decides =
                links.iter().any(|link| link.id == route.link && link.is_dynamic(route.is_ipv6()));
            let is_open = lease_decides || is_left_to_chance(route, links);
            let is_called_unknown = is_open && prediction.unknown.iter().any(|it| it.contains(&route.link));
            if !prediction.calls_unused(route) && !is_called_unknown {
                self.disagree(format!("only netplan has the route {route}"));
            }
        }
    }

    fn predicted_routes(&self) -> BTreeSet<Route> {
        self.prediction.routes.iter().cloned().collect()
    }

    fn with_kernel(&mut self, links: &[Link], kernel: &Kernel) {
        let world = kernel.world;
        let prediction = self.prediction;
        let witness = &format!("the kernel ({world} network)");
        self.static_addresses(witness, &kernel.static_addresses);
        for leased in &kernel.dynamic_addresses {
            let is_ipv6 = leased.address.addr().is_ipv6();
            if !links.iter().any(|link| link.id == leased.link && link.is_dynamic(is_ipv6)) {
                self.disagree(format!("{witness} has the unexpected address {leased}"));
            }
        }
        match world {
            World::Silent => {
                let certain = kernel.routes.iter().filter(|route| !is_left_to_chance(route, links));
                self.same("route", &prediction.routes, witness, certain);
            }
            World::Offering => {
                for route in self.predicted_routes().difference(&kernel.routes) {
                    self.disagree(format!("{witness} lacks the route {route}"));
                }
                for route in kernel.routes.iter().filter(|route| prediction.calls_unused(route)) {
                    self.disagree(format!("{witness} has the route {route}, which is called unused"));
                }
            }
        }
        match &prediction.endpoint {
            Some(endpoint) if endpoint.address == self.case.endpoint() => {
                self.endpoint(endpoint, links, kernel)
            }
            _ => self.disagree("the endpoint is missing or wrong"),
        }
    }

    fn endpoint(&mut self, endpoint: &Endpoint, links: &[Link], kernel: &Kernel) {
        let world = kernel.world;
        let is_ipv6 = endpoint.address.is_ipv6();
        let has_address = |link: &Link| link.addresses.iter().any(|it| it.addr().is_ipv6() == is_ipv6);
        let way = kernel.way_to_endpoint.as_ref();
        let way_link = links.iter().find(|link| way.is_some_and(|way| way.link == link.id));
        match endpoint.reachable {
            Some(false) if kernel.endpoint_answered => {
                self.disagree(format!(
                    "the endpoint is called unreachable, but answers in the {world} network"
                ));
            }
            Some(true) if !kernel.endpoint_answered => {
                // The plugin trusts that a link with DHCP gets an address, which the silent network withholds.
                let awaits_lease = way_link
                    .is_some_and(|link| !has_address(link) && if is_ipv6 { link.dhcp6 } else { link.dhcp4 });
                if world == World::Offering || !awaits_lease {
                    self.disagree(format!(
                        "the endpoint is called reachable, but not so in the {world} network"
                    ));
                }
            }
            Some(true) if world == World::Silent => self.way(endpoint, kernel),
            None => {
                // A router may or may not answer a guest that borrows the address of another link.
                let borrows =
                    way_link.is_some_and(|link| !has_address(link)) && links.iter().any(has_address);
                // Through its own address, a guest gets only to an endpoint that happens to be on the same wire.
                let is_own_router = way_link.is_some_and(|link| {
                    link.routes.iter().filter_map(|route| route.via).any(|via| link.has_address(via))
                });
                let is_open = |link: &Link| link.is_dynamic(is_ipv6) || link.shares_an_address(links);
                if !borrows && !is_own_router && !links.iter().any(is_open) {
                    self.disagree(
                        "the way to the endpoint is called unknown, although the objects decide it",
                    );
                }
            }
            Some(_) => {}
        }
    }

    /// The kernel must take the predicted way, or one of the same destination and metric.
    fn way(&mut self, endpoint: &Endpoint, kernel: &Kernel) {
        let predicted = endpoint.link.clone().map(|link| Way { link, via: endpoint.via });
        let route_of = |way: &Option<Way>| {
            let way = way.as_ref()?;
            let routes = kernel.routes.iter().filter(|it| it.link == way.link && it.via == way.via);
            let routes = routes.filter(|route| route.to.contains(&endpoint.address));
            routes.min_by_key(|route| (std::cmp::Reverse(route.to.prefix_len()), route.metric))
        };
        let rank = |way| route_of(way).map(|route| (route.to, route.metric));
        if rank(&predicted).is_none() || rank(&predicted) != rank(&kernel.way_to_endpoint) {
            self.disagree(format!(
                "the way to the endpoint is {:?}, not {predicted:?}",
                kernel.way_to_endpoint
            ));
        }
    }

    fn same<T: Ord + Display>(
        &mut self,
        what: &str,
        predicted: impl IntoIterator<Item = T>,
        witness: &str,
        real: impl IntoIterator<Item = T>,
    ) {
        let predicted = BTreeSet::from_iter(predicted);
        let real = BTreeSet::from_iter(real);
        for item in predicted.difference(&real) {
            self.disagree(format!("{witness} lacks the {what} {item}"));
        }
        for item in real.difference(&predicted) {
            self.disagree(format!("only {witness} has the {what} {item}"));
        }
    }

    fn disagree(&mut self, disagreement: impl Into<String>) {
        self.disagreements.push(disagreement.into());
    }
}

fn is_left_to_chance(route: &Route, links: &[Link]) -> bool {
    route.via.is_some() && links.iter().any(|link| link.id == route.link && link.shares_an_address(links))
}
