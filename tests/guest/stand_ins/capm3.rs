//! A stand-in for the rendering of CAPM3 v1.13.

use std::net::{Ipv4Addr, Ipv6Addr};

use serde_json::{Value, json};

use crate::objects::{Objects, items, name_of, set_unless_empty, text};

/// The default that the API server gives a link.
const DEFAULT_MTU: u64 = 1500;

pub fn render(objects: &Objects) -> Value {
    let renderer = Renderer { objects };
    let spec = &objects.first("Metal3DataTemplate")["spec"]["networkData"];
    json!({
        "links": renderer.links(&spec["links"]),
        "networks": renderer.networks(&spec["networks"]),
        "services": renderer.services(&spec["services"]),
    })
}

struct Renderer<'a> {
    objects: &'a Objects,
}

impl Renderer<'_> {
    fn links(&self, spec: &Value) -> Vec<Value> {
        let mut links = Vec::new();
        for bond in items(&spec["bonds"]) {
            let mut link = self.link(bond, "bond", "ethernet_mac_address");
            link["bond_mode"] = bond["bondMode"].clone();
            link["bond_xmit_hash_policy"] = json!(text(&bond["bondXmitHashPolicy"]));
            link["bond_links"] = bond["bondLinks"].clone();
            // The parameters are a map in v1beta1, and a list in v1beta2.
            for (name, value) in bond["parameters"].as_object().into_iter().flatten() {
                link[format!("bond_{name}")] = value.clone();
            }
            for parameter in items(&bond["parameters"]) {
                link[format!("bond_{}", text(&parameter["name"]))] = parameter["value"].clone();
            }
            links.push(link);
        }
        for ethernet in items(&spec["ethernets"]) {
            links.push(self.link(ethernet, text(&ethernet["type"]), "ethernet_mac_address"));
        }
        for vlan in items(&spec["vlans"]) {
            let mut link = self.link(vlan, "vlan", "vlan_mac_address");
            link["vlan_link"] = vlan["vlanLink"].clone();
            link["vlan_id"] = vlan["vlanID"].clone();
            links.push(link);
        }
        links
    }

    fn link(&self, spec: &Value, kind: &str, mac_key: &str) -> Value {
        let mtu = spec["mtu"].as_u64().unwrap_or(DEFAULT_MTU);
        let mut link = json!({"type": kind, "id": spec["id"], "mtu": mtu});
        set_unless_empty(&mut link, "name", spec["name"].clone());
        set_unless_empty(&mut link, mac_key, self.mac(&spec["macAddress"]));
        link
    }

    fn mac<'a>(&'a self, spec: &'a Value) -> &'a str {
        if let Some(interface) = spec["fromHostInterface"].as_str() {
            let nics = items(&self.objects.first("BareMetalHost")["status"]["hardware"]["nics"]);
            let nic = nics.iter().find(|nic| nic["name"] == interface).expect("the host has the NIC");
            return text(&nic["mac"]);
        }
        self.annotation(&spec["fromAnnotation"]).unwrap_or(text(&spec["string"]))
    }

    fn annotation(&self, source: &Value) -> Option<&str> {
        let kind = match text(&source["object"]).to_lowercase().as_str() {
            "machine" => "Machine",
            "metal3machine" => "Metal3Machine",
            "baremetalhost" => "BareMetalHost",
            _ => return None,
        };
        self.objects.first(kind)["metadata"]["annotations"][text(&source["annotation"])].as_str()
    }

    fn networks(&self, spec: &Value) -> Vec<Value> {
        let lists = [
            ("ipv4", "ipv4"),
            ("ipv6", "ipv6"),
            ("ipv4DHCP", "ipv4_dhcp"),
            ("ipv6DHCP", "ipv6_dhcp"),
            ("ipv6SLAAC", "ipv6_slaac"),
        ];
        let mut networks = Vec::new();
        for (field, kind) in lists {
            let is_ipv6 = kind.starts_with("ipv6");
            for spec in items(&spec[field]) {
                let routes: Vec<_> =
                    items(&spec["routes"]).iter().map(|route| self.route(route, is_ipv6)).collect();
                let mut network =
                    json!({"type": kind, "id": spec["id"], "link": spec["link"], "routes": routes});
                if let Some(address) = self.allocated(spec, "ipAddressFromIPPool") {
                    // Only Cluster API's IPAddress tells an absent prefix from 0.
                    let default = text(&address["apiVersion"]).starts_with("ipam.metal3.io").then_some(0);
                    let prefix = address["spec"]["prefix"].as_u64().or(default);
                    network["ip_address"] = address["spec"]["address"].clone();
                    network["netmask"] = json!(prefix.map(|it| netmask(it, is_ipv6)).unwrap_or_default());
                }
                networks.push(network);
            }
        }
        networks
    }

    fn route(&self, spec: &Value, is_ipv6: bool) -> Value {
        let gateway = match self.allocated(&spec["gateway"], "fromIPPool") {
            Some(address) => &address["spec"]["gateway"],
            None => &spec["gateway"]["string"],
        };
        json!({
            "network": spec["network"],
            "netmask": netmask(spec["prefix"].as_u64().unwrap_or(0), is_ipv6),
            "gateway": text(gateway),
            "services": self.services(&spec["services"]),
        })
    }

    fn services(&self, spec: &Value) -> Vec<Value> {
        let mut servers = items(&spec["dns"]).to_vec();
        if let Some(address) = self.allocated(spec, "dnsFromIPPool") {
            servers.extend_from_slice(items(&address["spec"]["dnsServers"]));
        }
        servers.iter().map(|server| json!({"type": "dns", "address": server})).collect()
    }

    /// The machine's IPAddress from the pool that `spec` names, by annotation, by reference or in `name_field`.
    fn allocated(&self, spec: &Value, name_field: &str) -> Option<&Value> {
        let pool = self
            .annotation(&spec["fromPoolAnnotation"])
            .or(spec["fromPoolRef"]["name"].as_str())
            .or(spec[name_field].as_str())
            .filter(|name| !name.is_empty())?;
        let claim = format!("{}-{pool}", name_of(self.objects.first("Metal3Data")));
        Some(self.objects.address_of_claim(&claim))
    }
}

fn netmask(prefix: u64, is_ipv6: bool) -> String {
    let bits = !u128::MAX.checked_shr(prefix as u32).unwrap_or(0);
    if is_ipv6 {
        Ipv6Addr::from(bits).to_string()
    } else if prefix <= 32 {
        Ipv4Addr::from((bits >> 96) as u32).to_string()
    } else {
        // This is how Go prints the truncated address that CAPM3 builds.
        "?00000000000000000000ffff".to_owned()
    }
}
