//! A stand-in for the rendering of CAPMOX v0.9.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::Refusal;
use crate::objects::{Objects, items, name_of, set_unless_empty, text};

const MAIN_TABLE: u64 = 254;

pub fn render(objects: &Objects) -> Result<Value, Refusal> {
    let spec = &objects.first("ProxmoxMachine")["spec"]["network"];
    let devices = items(&spec["networkDevices"]);
    let mut ethernets = Map::new();
    for (index, device) in devices.iter().enumerate() {
        ethernets.insert(format!("eth{index}"), ethernet(objects, device));
    }
    let mut network = json!({"version": 2, "renderer": "networkd", "ethernets": ethernets});
    for vrf in items(&spec["vrfs"]) {
        let members = items(&vrf["interfaces"]).iter().map(|member| {
            let index = devices.iter().position(|device| device["name"] == *member);
            index.map_or(member.clone(), |index| json!(format!("eth{index}")))
        });
        let mut rendered = json!({"table": vrf["table"]});
        set_unless_empty(&mut rendered, "interfaces", Value::from_iter(members));
        set_unless_empty(&mut rendered, "routes", Value::from_iter(items(&vrf["routes"]).iter().map(route)));
        set_unless_empty(&mut rendered, "routing-policy", vrf["routingPolicy"].clone());
        network["vrfs"][text(&vrf["name"])] = rendered;
    }
    validate(&network)?;
    Ok(json!({"network": network}))
}

fn ethernet(objects: &Objects, device: &Value) -> Value {
    let name = text(&device["name"]);
    let claim_prefix = format!("{}-{name}-", name_of(objects.first("ProxmoxMachine")));
    let claims: BTreeSet<_> =
        objects.of_kind("IPAddressClaim").map(name_of).filter(|it| it.starts_with(&claim_prefix)).collect();
    let mut addresses = Vec::new();
    let mut routes = Vec::new();
    for claim in claims {
        let spec = &objects.address_of_claim(claim)["spec"];
        let address = text(&spec["address"]);
        addresses.push(format!("{address}/{}", spec["prefix"].as_u64().unwrap_or(0)));
        if !text(&spec["gateway"]).is_empty() {
            let mut route = json!({"to": everywhere(address.contains(':')), "via": spec["gateway"]});
            set_unless_empty(&mut route, "metric", gateway_metric(objects, &spec["poolRef"]));
            routes.push(route);
        }
    }
    routes.extend(items(&device["routes"]).iter().map(route));

    let mut servers = items(&device["dnsServers"]);
    if servers.is_empty() {
        servers = items(&objects.first("ProxmoxCluster")["spec"]["dnsServers"]);
    }
    let mut ethernet = json!({"match": {"macaddress": mac(name)}, "dhcp4": false, "dhcp6": false});
    set_unless_empty(&mut ethernet, "addresses", addresses);
    set_unless_empty(&mut ethernet, "routes", routes);
    set_unless_empty(&mut ethernet, "routing-policy", device["routingPolicy"].clone());
    set_unless_empty(&mut ethernet, "mtu", device["linkMtu"].clone());
    if !servers.is_empty() {
        ethernet["nameservers"] = json!({"addresses": servers});
    }
    ethernet
}

/// No object has the MAC address that Proxmox chooses. This is the one that the recordings have.
fn mac(device: &str) -> String {
    let number: u8 = device.trim_start_matches("net").parse().expect("a device is named netN");
    format!("00:00:5E:00:53:{:02X}", number + 1)
}

fn gateway_metric(objects: &Objects, reference: &Value) -> Option<u64> {
    let pool = objects.find(text(&reference["kind"]), text(&reference["name"])).expect("the pool exists");
    let keys = ["ipam.capmox.cluster.x-k8s.io/gateway-metric", "metric"];
    keys.iter().find_map(|key| text(&pool["metadata"]["annotations"][key]).parse().ok())
}

fn route(spec: &Value) -> Value {
    let to = match text(&spec["to"]) {
        "default" | "all" => {
            everywhere(spec["is6"].as_bool().unwrap_or(text(&spec["via"]).contains(':'))).to_owned()
        }
        prefix if prefix.contains('/') => prefix.to_owned(),
        host if host.contains(':') => format!("{host}/128"),
        host => format!("{host}/32"),
    };
    let mut route = json!({"to": to});
    for key in ["via", "metric", "table"] {
        set_unless_empty(&mut route, key, spec[key].clone());
    }
    route
}

fn everywhere(is_ipv6: bool) -> &'static str {
    if is_ipv6 { "::/0" } else { "0.0.0.0/0" }
}

fn validate(network: &Value) -> Result<(), Refusal> {
    let section = |key: &str| network[key].as_object().into_iter().flatten();
    let mut seen = BTreeSet::new();
    let mut has_default_route = false;
    for (name, link) in section("ethernets").chain(section("vrfs")) {
        let vrf = section("vrfs").find(|(_, vrf)| items(&vrf["interfaces"]).contains(&json!(name)));
        let link_table = vrf.map_or(link, |(_, vrf)| vrf)["table"].as_u64();
        for route in items(&link["routes"]) {
            let to = text(&route["to"]);
            let table = route["table"].as_u64().or(link_table).unwrap_or(MAIN_TABLE);
            if !seen.insert(format!("{table} {to} {}", route["metric"].as_u64().unwrap_or(0))) {
                return Err(Refusal("two routes have the same destination and metric"));
            }
            has_default_route |= to == everywhere(to.contains(':'));
        }
    }
    if has_default_route { Ok(()) } else { Err(Refusal("there is no default route")) }
}
