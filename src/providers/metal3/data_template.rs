//! Reads a Metal3DataTemplate, which is nearly alike in every version.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

use super::{CLAIM, POOL};
use crate::inventory::switching::NicId;
use crate::inventory::{
    Annotation, DataLink, DataNetwork, DataRoute, DataTemplate, Entry, LinkKind, MacSource, NextHop,
    PoolSource, Services,
};
use crate::net::vlan::Vlan;
use crate::net::{Family, parse_address};
use crate::object::{Body, Key, Kind, Object, json};
use crate::providers::manifests::KnownFields;
use crate::providers::{self, Decoded, claims};

/// The fields that name a Metal3 pool: of a network, of a route's gateway, and of services.
pub(super) const ADDRESS_FIELD: &str = "ipAddressFromIPPool";
pub(super) const GATEWAY_FIELD: &str = "fromIPPool";
pub(super) const DNS_FIELD: &str = "dnsFromIPPool";

const STATIC_NETWORK: &str = "id link ipAddressFromIPPool fromPoolRef fromPoolAnnotation routes";
const ROUTE: &str = "network prefix gateway services";
const GATEWAY: &str = "string fromIPPool fromPoolRef fromPoolAnnotation";
pub const SHAPES: &[KnownFields] = &[
    ("networkData", "links networks services"),
    ("networkData/links", "ethernets bonds vlans"),
    ("networkData/links/ethernets/*", "id name type mtu macAddress"),
    ("networkData/links/bonds/*", "id name mtu macAddress bondMode bondLinks bondXmitHashPolicy parameters"),
    ("networkData/links/vlans/*", "id name mtu macAddress vlanID vlanLink"),
    ("networkData/networks", "ipv4 ipv6 ipv4DHCP ipv6DHCP ipv6SLAAC"),
    ("networkData/networks/ipv4/*", STATIC_NETWORK),
    ("networkData/networks/ipv6/*", STATIC_NETWORK),
    ("networkData/networks/ipv4/*/routes/*", ROUTE),
    ("networkData/networks/ipv6/*/routes/*", ROUTE),
    ("networkData/networks/ipv4/*/routes/*/gateway", GATEWAY),
    ("networkData/networks/ipv6/*/routes/*/gateway", GATEWAY),
    ("networkData/services", "dns dnsFromIPPool"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct NetworkData {
    links: Links,
    /// The lists of networks, by how they get their addresses.
    networks: BTreeMap<String, Vec<Value>>,
    services: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Links {
    ethernets: Vec<Link>,
    bonds: Vec<Link>,
    vlans: Vec<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    id: String,
    /// A number, or text in a template whose variables are not filled in.
    mtu: Value,
    mac_address: MacAddress,
    bond_mode: String,
    bond_links: Vec<String>,
    #[serde(rename = "vlanID")]
    vlan_id: u16,
    vlan_link: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MacAddress {
    string: String,
    from_host_interface: String,
    from_annotation: Annotation,
}

impl Links {
    fn read(self) -> Vec<DataLink> {
        let link = |id, mtu: Value, kind| DataLink { id, mtu: u32::deserialize(mtu).ok(), kind };
        let ethernets = self.ethernets.into_iter().map(|Link { id, mtu, mac_address: mac, .. }| {
            let source = match mac.from_annotation {
                annotation if !annotation.annotation.is_empty() => MacSource::Annotation(annotation),
                _ => MacSource::Nic(NicId::new(&mac.from_host_interface, &mac.string)),
            };
            link(id, mtu, LinkKind::Ethernet(source))
        });
        let bonds = self.bonds.into_iter().map(|Link { id, mtu, bond_mode, bond_links, .. }| {
            let needs_aggregation = matches!(bond_mode.as_str(), "802.3ad" | "balance-rr" | "balance-xor");
            link(id, mtu, LinkKind::Bond { members: bond_links, needs_aggregation })
        });
        let vlans = self.vlans.into_iter().map(|Link { id, mtu, vlan_id, vlan_link, .. }| {
            link(id, mtu, LinkKind::Vlan { id: Vlan(vlan_id), parent: vlan_link })
        });
        ethernets.chain(bonds).chain(vlans).collect()
    }
}

pub fn decode(object: Object, body: Body) -> Decoded {
    let NetworkData { links, networks: lists, services } = body.field("spec.networkData")?;
    let namespace = object.namespace();
    let mut networks = Vec::new();
    let mut pools = Vec::new();
    let mut metadata_pools = Vec::new();
    let mut all_services = vec![&services];
    for (list, network) in lists.iter().flat_map(|(list, all)| all.iter().map(move |it| (list, it))) {
        let routes = json::items(network, "/routes");
        pools.extend(routes.iter().filter_map(|it| pool_in(it.get("gateway")?, GATEWAY_FIELD, namespace)));
        all_services.extend(routes.iter().filter_map(|route| route.get("services")));
        networks.push(DataNetwork {
            link: json::text(network, "/link").unwrap_or_default().to_owned(),
            family: family_of(list),
            pool: pool_in(network, ADDRESS_FIELD, namespace),
            is_slaac: list.ends_with("SLAAC"),
            routes: routes.iter().filter_map(|route| read_route(route, namespace)).collect(),
        });
    }
    let mut has_scripted_routing = false;
    for (list, entries) in body.field::<BTreeMap<String, Value>>("spec.metaData")? {
        if !is_pool_list(&list) {
            continue;
        }
        let entries = json::items(&entries, "").iter();
        let named = Vec::from_iter(entries.filter_map(|entry| reference(entry, namespace)));
        has_scripted_routing |=
            !named.is_empty() && (list.starts_with("gateways") || list.starts_with("dnsServers"));
        if list.starts_with("ipAddresses") { metadata_pools.extend(named) } else { pools.extend(named) }
    }
    pools.extend(all_services.iter().filter_map(|services| pool_in(services, DNS_FIELD, namespace)));
    pools.extend(networks.iter().filter_map(|network| network.pool.clone()).chain(metadata_pools.clone()));
    pools.sort_by(|a, b| a.key.cmp(&b.key));
    pools.dedup();
    let services = read_services(&services, namespace);
    let links = links.read();
    let of_links = object.variables_below("/spec/networkData/links");
    let is_structural = |field: &str| {
        field.matches('/').count() < 3 || field.ends_with("/vlanID") || field.ends_with("/bondLinks")
    };
    let has_unfilled_links = object.is_unfilled_at("/spec/networkData/links")
        && (of_links.is_empty() || of_links.iter().any(|(field, _)| is_structural(field)));
    Ok(Entry::new(DataTemplate {
        object,
        links,
        has_unfilled_links,
        networks,
        pools,
        metadata_pools,
        has_scripted_routing,
        services,
    }))
}

pub(super) fn family_of(list: &str) -> Family {
    if list.starts_with("ipv6") { Family::V6 } else { Family::V4 }
}

/// Whether a metadata list refers to pools, as `gatewaysFromPool` does. v1beta1 calls that list
/// `gatewaysFromIPPool`.
pub(super) fn is_pool_list(list: &str) -> bool {
    list.ends_with("Pool")
}

fn read_route(route: &Value, namespace: &str) -> Option<DataRoute> {
    let given = json::text(route, "/gateway/string").and_then(|it| it.parse().ok()).map(NextHop::Address);
    let of_pool = || pool_in(route.get("gateway")?, GATEWAY_FIELD, namespace).map(NextHop::GatewayOf);
    let services = read_services(&route["services"], namespace);
    Some(DataRoute { to: destination(route)?, via: given.or_else(of_pool), services })
}

fn read_services(services: &Value, namespace: &str) -> Services {
    let written = json::items(services, "/dns").iter();
    Services {
        nameservers: written.filter_map(|text| parse_address(text.as_str()?).ok()).collect(),
        pool: pool_in(services, DNS_FIELD, namespace),
    }
}

pub(super) fn destination(route: &Value) -> Option<IpNet> {
    let prefix = route.get("prefix").map_or(Ok(0), u8::deserialize).ok()?;
    IpNet::new(json::text(route, "/network")?.parse().ok()?, prefix).ok()
}

/// The pool that a network, a gateway or services name, in the controller's order of precedence.
pub(super) fn pool_in(place: &Value, field: &str, namespace: &str) -> Option<PoolSource> {
    let annotation = place.get("fromPoolAnnotation").and_then(|it| Annotation::deserialize(it).ok());
    if let Some(annotation) = annotation.filter(|it| !it.annotation.is_empty()) {
        return Some(PoolSource { annotation: Some(annotation), ..source(Key::new(POOL, namespace, "")) });
    }
    let by_name = || Some(source(Key::new(POOL, namespace, json::text(place.get(field)?, "")?)));
    place.get("fromPoolRef").and_then(|it| reference(it, namespace)).or_else(by_name)
}

fn reference(reference: &Value, namespace: &str) -> Option<PoolSource> {
    let field = |pointer, default: &str| json::text(reference, pointer).unwrap_or(default).to_owned();
    let kind = Kind::new(field("/apiGroup", POOL.group()), field("/kind", POOL.name()));
    let namespace = if providers::pool_reader(&kind).is_namespaced { namespace } else { "" };
    Some(source(Key::new(kind, namespace, json::text(reference, "/name")?)))
}

fn source(key: Key) -> PoolSource {
    let is_native = key.kind == POOL;
    PoolSource { key, annotation: None, claim: if is_native { CLAIM } else { claims::CLAIM }, is_native }
}
