//! A guest's network in the style of `ip addr` and `ip route`.

use std::net::IpAddr;

use super::plain;
use crate::advice::words;
use crate::model::guest::{GuestLink, GuestNetwork, GuestSystem, LinkPart, LinkRoute, Reach, RouteState};
use crate::net::Family;

/// Each line has been through `plain`.
pub(super) fn lines(guest: &GuestNetwork) -> Vec<String> {
    let mut lines = Vec::new();
    if guest.is_rejected() {
        lines.push("no interface comes up, because netplan rejects the configuration:".to_owned());
        lines.extend(guest.rejections.iter().map(|rejection| format!("    {}", rejection.problem)));
    } else {
        lines.extend(guest.links.iter().flat_map(|link| link_lines(guest, link)));
        lines.extend(route_lines(guest));
        lines.extend(resolver_lines(guest));
        lines.extend(endpoint_line(guest));
    }
    lines.iter().map(plain).collect()
}

/// Says what configures the guest, unless that is cloud-init with netplan.
pub(super) fn system_note(guest: &GuestNetwork) -> Option<&'static str> {
    match guest.system {
        GuestSystem::Netplan => None,
        GuestSystem::Ignition => Some("as passed to Ignition; the Ignition configuration may change it"),
        GuestSystem::Talos => Some("as passed to Talos; the Talos machine configuration may change it"),
        GuestSystem::Unknown => Some("as passed to the guest OS, which may or may not use netplan"),
    }
}

fn inet(family: Family) -> &'static str {
    if family == Family::V4 { "inet" } else { "inet6" }
}

fn link_lines(guest: &GuestNetwork, link: &GuestLink) -> Vec<String> {
    let network = link.network.as_ref().map(|name| format!(" on network {name}")).unwrap_or_default();
    let mtu = link.mtu.map(|mtu| format!(" mtu {mtu}")).unwrap_or_default();
    let mut addresses = Vec::new();
    for address in &link.addresses {
        let family = address.subnets.first().map_or(Family::V4, |subnet| Family::of(subnet.addr()));
        let host = match address.host {
            Some(host) => host.to_string(),
            None => format!("to be assigned from {}", words::some_of(&address.subnets, 2)),
        };
        let pool = address.pool.as_ref().map(|pool| format!(" (pool {})", pool.name)).unwrap_or_default();
        addresses.push(format!("{} {host}{pool}", inet(family)));
    }
    for client in &link.dhcp {
        addresses.push(format!(
            "{} assigned by {}",
            inet(client.family),
            if client.is_slaac { "SLAAC" } else { "DHCP" }
        ));
    }
    if link.is_waiting {
        addresses.push("no IP configuration yet".into());
    } else if link.unread.contains(&LinkPart::Addresses) {
        addresses.push(format!("{}addresses unknown", if addresses.is_empty() { "" } else { "other " }));
    } else if addresses.is_empty() && !link.carries_others {
        let exception =
            if guest.may_get_slaac(link) { ", unless IPv6 router advertisements assign one" } else { "" };
        addresses.push(format!("no address{exception}"));
    }
    let heading = format!("{}:{mtu}{network}", link.name);
    [heading].into_iter().chain(addresses.iter().map(|line| format!("    {line}"))).collect()
}

fn route_lines(guest: &GuestNetwork) -> Vec<String> {
    let mut routes = Vec::from_iter(guest.routes());
    routes.sort_by_key(|it| (!it.route.is_used(), it.route.table, it.route.to, it.route.kernel_metric()));
    let mut lines = Vec::from_iter(routes.into_iter().map(route_line));
    for link in &guest.links {
        for client in link.dhcp.iter().filter(|client| client.takes_routes || client.family == Family::V6) {
            let source = if client.family == Family::V4 { "DHCP" } else { "router advertisements" };
            lines.push(format!("routes from {source} dev {} metric {}", link.name, client.metric));
        }
        if link.unread.contains(&LinkPart::Routes) || link.unread.contains(&LinkPart::RoutingRules) {
            lines.push(format!("unknown routes dev {}", link.name));
        }
    }
    if !Family::BOTH.into_iter().any(|family| guest.may_have_default_route(family)) {
        lines.insert(0, "no default route".into());
    }
    lines
}

fn route_line(LinkRoute { link, route, .. }: LinkRoute) -> String {
    let to = if route.to.prefix_len() == 0 { "default".to_owned() } else { route.to.to_string() };
    let table = route.table.map(|table| format!(" table {table}")).unwrap_or_default();
    let metric = match route.kernel_metric() {
        0 => String::new(),
        metric => format!(" metric {metric}"),
    };
    let remark = match route.why_unused() {
        Some(reason) => format!(" (not installed: {reason})"),
        None if route.state == RouteState::Uncertain && route.via.is_none() => " (next hop unknown)".into(),
        None if route.state == RouteState::Uncertain => {
            " (only if the next hop is reachable on this interface)".into()
        }
        None => String::new(),
    };
    format!("{to}{} dev {}{table}{metric}{remark}", via(route.via), link.name)
}

fn via(next_hop: Option<IpAddr>) -> String {
    next_hop.map(|address| format!(" via {address}")).unwrap_or_default()
}

fn resolver_lines(guest: &GuestNetwork) -> Vec<String> {
    let mut lines = Vec::from_iter(guest.nameservers().iter().map(|address| format!("nameserver {address}")));
    let clients = guest.links.iter().flat_map(|link| &link.dhcp).filter(|client| client.takes_nameservers);
    if let Some(client) = clients.min_by_key(|client| client.is_slaac) {
        let source = if client.is_slaac { "router advertisements" } else { "DHCP" };
        lines.push(format!("nameserver from {source}"));
    } else if guest.links.iter().any(|link| link.unread.contains(&LinkPart::Nameservers)) {
        lines.push("nameserver unknown".into());
    } else if lines.is_empty() && !guest.is_waiting() {
        lines.push("no name server".into());
    }
    let domains = guest.search_domains();
    if !domains.is_empty() {
        lines.push(format!("search {}", domains.join(" ")));
    }
    lines
}

fn endpoint_line(guest: &GuestNetwork) -> Option<String> {
    if guest.is_waiting() {
        return None;
    }
    let address = guest.endpoint.as_ref()?.address;
    let way = match guest.reach(address) {
        Reach::By(LinkRoute { link, route, .. }) => format!("{} dev {}", via(route.via), link.name),
        Reach::Unknown => ": route unknown".into(),
        Reach::OnlyInLease(link) => {
            format!(": no route, unless it is in the subnet that DHCP offers on {}", link.name)
        }
        Reach::OnlyByStrayAdvertisements => {
            ": no route, unless router advertisements on another interface provide one".into()
        }
        Reach::NoRoute | Reach::NoAddressOfFamily => ": no route".into(),
    };
    Some(format!("control-plane endpoint {address}{way}"))
}
