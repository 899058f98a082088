//! A stand-in for the rendering of CAPV v1.16.

use serde_json::{Map, Value, json};

use super::Refusal;
use crate::objects::{Objects, items, name_of, set_unless_empty, text};

pub fn render(objects: &Objects) -> Result<Value, Refusal> {
    let vm = objects.first("VSphereVM");
    let spec = &vm["spec"]["network"];
    let mut ethernets = Map::new();
    for (index, device) in items(&spec["devices"]).iter().enumerate() {
        let claims = (0..items(&device["addressesFromPools"]).len())
            .map(|position| format!("{}-{index}-{position}", name_of(vm)));
        let allocated: Vec<_> = claims.map(|claim| &objects.address_of_claim(&claim)["spec"]).collect();
        let device = with_allocated(device, &allocated)?;
        let mac = &vm["status"]["network"][index]["macAddr"];
        ethernets.insert(format!("id{index}"), ethernet(&device, index, mac));
    }
    let mut network = json!({"version": 2, "ethernets": ethernets});
    set_unless_empty(&mut network, "routes", spec["routes"].clone());
    Ok(json!({"network": network}))
}

/// Adds the IPAddresses to the device's own addresses. Their gateways replace both of the device's.
fn with_allocated(device: &Value, allocated: &[&Value]) -> Result<Value, Refusal> {
    let mut merged = device.clone();
    if allocated.is_empty() {
        return Ok(merged);
    }
    merged["gateway4"] = Value::Null;
    merged["gateway6"] = Value::Null;
    let mut addresses = items(&device["ipAddrs"]).to_vec();
    for spec in allocated {
        let address = text(&spec["address"]);
        addresses.push(json!(format!("{address}/{}", spec["prefix"].as_u64().unwrap_or(0))));
        let gateway = text(&spec["gateway"]);
        if gateway.is_empty() {
            continue;
        }
        if gateway.contains(':') != address.contains(':') {
            return Err(Refusal("an IPAddress has a gateway of the other family"));
        }
        let key = if gateway.contains(':') { "gateway6" } else { "gateway4" };
        if [&device[key], &merged[key]].iter().any(|other| !["", gateway].contains(&text(other))) {
            return Err(Refusal("a device has two gateways of one family"));
        }
        merged[key] = json!(gateway);
    }
    merged["ipAddrs"] = json!(addresses);
    Ok(merged)
}

fn ethernet(device: &Value, index: usize, mac: &Value) -> Value {
    let mut ethernet = json!({
        "match": {"macaddress": mac},
        "set-name": format!("eth{index}"),
        "wakeonlan": true,
        "dhcp4": device["dhcp4"] == true,
        "dhcp6": device["dhcp6"] == true,
        "accept-ra": device["dhcp6"] == true,
    });
    let copied = [
        ("deviceName", "set-name"),
        ("ipAddrs", "addresses"),
        ("gateway4", "gateway4"),
        ("gateway6", "gateway6"),
        ("mtu", "mtu"),
        ("routes", "routes"),
    ];
    for (field, key) in copied {
        set_unless_empty(&mut ethernet, key, device[field].clone());
    }
    for (field, key) in [("dhcp4Overrides", "dhcp4-overrides"), ("dhcp6Overrides", "dhcp6-overrides")] {
        if device[field].is_object() {
            ethernet[key] = overrides(&device[field]);
        }
    }
    let mut nameservers = Value::Null;
    set_unless_empty(&mut nameservers, "addresses", device["nameservers"].clone());
    set_unless_empty(&mut nameservers, "search", device["searchDomains"].clone());
    set_unless_empty(&mut ethernet, "nameservers", nameservers);
    ethernet
}

/// Gives null for overrides without any field, because CAPV then writes the key alone.
fn overrides(spec: &Value) -> Value {
    let keys = [
        ("hostname", "hostname"),
        ("routeMetric", "route-metric"),
        ("sendHostname", "send-hostname"),
        ("useDNS", "use-dns"),
        ("useHostname", "use-hostname"),
        ("useMTU", "use-mtu"),
        ("useNTP", "use-ntp"),
        ("useRoutes", "use-routes"),
    ];
    let mut overrides = Value::Null;
    for (field, key) in keys {
        if !spec[field].is_null() {
            overrides[key] = spec[field].clone();
        }
    }
    // CAPV does not quote this string.
    if let Some(domains) = spec["useDomains"].as_str() {
        overrides["use-domains"] = domains.parse().map_or(json!(domains), Value::Bool);
    }
    overrides
}
