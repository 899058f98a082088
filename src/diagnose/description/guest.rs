//! A guest's network as `describe -o json` gives it. docs/scripting.md has the fields.

use serde::Serializer;
use serde_json::{Value, json};

use crate::inventory::{GuestLink, LinkPart, RouteState};
use crate::model::guest::{GuestNetwork, LinkRoute, Reach};
use crate::net::Family;

pub(super) fn serialize<S: Serializer>(guest: &Option<GuestNetwork>, to: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&guest.as_ref().map(to_json), to)
}

fn to_json(guest: &GuestNetwork) -> Value {
    let mut object = json!({
        "configuredBy": guest.system,
        "accepted": guest.is_accepted(),
        "rejections": Vec::from_iter(guest.rejections.iter().map(|rejection| &rejection.problem)),
        "links": Vec::from_iter(guest.links.iter().map(link)),
        "addresses": [],
        "routes": [],
        "unusedRoutes": [],
        "nameservers": [],
        "searchDomains": [],
        "unknown": [],
        "endpoint": endpoint(guest),
    });
    if guest.is_rejected() {
        return object;
    }
    let in_main_table = || guest.routes().filter(|it| it.route.table.is_none());
    let mut unknown = guest.unknowns();
    for LinkRoute { link, route, .. } in in_main_table().filter(|it| it.route.state == RouteState::Uncertain)
    {
        unknown.push(format!("whether {} gets its route to {}", link.name, route.to));
    }
    object["addresses"] = guest.links.iter().flat_map(addresses).collect();
    object["routes"] =
        in_main_table().filter(|it| it.route.state == RouteState::Installed).map(route).collect();
    object["unusedRoutes"] = guest.routes().filter(|it| !it.route.is_used()).map(route).collect();
    object["nameservers"] = json!(guest.nameservers());
    object["searchDomains"] = json!(guest.search_domains());
    object["unknown"] = unknown.into();
    object
}

fn link(link: &GuestLink) -> Value {
    json!({
        "name": link.name,
        "network": link.network,
        "mtu": link.mtu,
        "routerAdvertisements": link.takes_router_advertisements,
    })
}

fn addresses(link: &GuestLink) -> Vec<Value> {
    let entry = |family: Option<Family>, source: &str| {
        let family = family.map(|family| family.to_string());
        json!({"link": link.name, "family": family, "address": null, "source": source, "pool": null, "subnets": []})
    };
    let mut entries = Vec::new();
    for address in &link.addresses {
        let family = address.subnets.first().map(|subnet| Family::of(subnet.addr()));
        let mut entry = entry(family, if address.pool.is_some() { "pool" } else { "static" });
        entry["address"] = json!(address.host);
        entry["pool"] = json!(address.pool.as_ref().map(|pool| &pool.name));
        entry["subnets"] = json!(address.subnets);
        entries.push(entry);
    }
    for client in &link.dhcp {
        entries.push(entry(Some(client.family), if client.is_slaac { "slaac" } else { "dhcp" }));
    }
    if link.unread.contains(&LinkPart::Addresses) {
        entries.push(entry(None, "unknown"));
    }
    entries
}

fn route(LinkRoute { link, route, .. }: LinkRoute) -> Value {
    let mut object = json!({
        "link": link.name,
        "to": route.to,
        "via": route.via,
        "metric": route.kernel_metric(),
        "source": route.source,
    });
    if let Some(reason) = route.why_unused() {
        object["reason"] = reason.into();
    }
    object
}

fn endpoint(guest: &GuestNetwork) -> Option<Value> {
    let address = guest.endpoint.as_ref()?.address;
    let (is_reachable, way) = match guest.reach(address) {
        Reach::By(way) => (Some(true), Some(way)),
        Reach::Unknown | Reach::OnlyInLease(_) | Reach::OnlyByStrayAdvertisements => (None, None),
        Reach::NoRoute | Reach::NoAddressOfFamily => (Some(false), None),
    };
    Some(json!({
        "address": address,
        "reachable": is_reachable,
        "link": way.map(|way| &way.link.name),
        "via": way.and_then(|way| way.route.via),
    }))
}
