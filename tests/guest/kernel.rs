//! Runs systemd-networkd on netplan's files, and reads what the kernel then has.

use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;
use std::path::Path;

use ipnet::IpNet;
use serde_json::Value;

use crate::netplan::Link;
use crate::objects::{items, text};
use crate::private_root::PrivateRoot;
use crate::route::{Route, everywhere, parse_destination};

/// The ranges from which `boot.sh` offers addresses.
const OFFERED: [&str; 2] = ["100.64.0.0/16", "fd00:64::/32"];

/// What the routers on the guest's links do, beside answering for every next hop and for the endpoint.
#[derive(Clone, Copy, Default, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum World {
    #[default]
    Silent,
    /// Every link has DHCP for both families, and router advertisements.
    Offering,
}

impl World {
    /// The worlds in which a guest with these links may differ.
    pub fn worth_running(links: &[Link], endpoint: IpAddr) -> Vec<World> {
        // Many kernels have no VRFs, and nothing can stand in for one.
        if links.is_empty() || links.iter().any(|link| link.is_in_vrf) {
            Vec::new()
        } else if links.iter().any(|link| link.dhcp4 || link.dhcp6 || link.is_dynamic(endpoint.is_ipv6())) {
            vec![World::Silent, World::Offering]
        } else {
            vec![World::Silent]
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{address} on {link}")]
pub struct LinkAddress {
    pub link: String,
    pub address: IpNet,
}

/// The state of a guest's network. Links have the plugin's names, and link-local addresses are left out.
#[derive(Default)]
pub struct Kernel {
    pub world: World,
    pub static_addresses: BTreeSet<LinkAddress>,
    /// The addresses from DHCP and router advertisements.
    pub dynamic_addresses: BTreeSet<LinkAddress>,
    /// The main table, without what DHCP and router advertisements added.
    pub routes: BTreeSet<Route>,
    pub way_to_endpoint: Option<Way>,
    pub endpoint_answered: bool,
}

#[derive(Debug, PartialEq)]
pub struct Way {
    pub link: String,
    pub via: Option<IpAddr>,
}

pub fn boot(root: &PrivateRoot, directory: &Path, links: &[Link], endpoint: IpAddr, world: World) -> Kernel {
    // Many kernels have no bonding or VLANs, so a veth of the same name stands in for each bond and VLAN.
    let lines = links.iter().filter(|link| !link.is_in_bond).enumerate().map(|(index, link)| {
        let hops = link.routes.iter().filter_map(|route| route.via).filter(|hop| !link.has_address(*hop));
        let hops: Vec<_> = hops.map(|hop| hop.to_string()).collect();
        let mac = link.mac.clone().unwrap_or(format!("02:00:00:00:00:{index:02x}"));
        format!("{} {mac} {}\n", link.name, hops.join(" "))
    });
    fs::write(directory.join("links"), String::from_iter(lines)).unwrap();
    root.run(directory, "boot.sh", &[world.to_string(), endpoint.to_string()]);
    Kernel { world, ..read(&directory.join(world.to_string()), links) }
}

fn read(result: &Path, links: &[Link]) -> Kernel {
    let json =
        |name: &str| -> Value { serde_json::from_slice(&fs::read(result.join(name)).unwrap()).unwrap() };
    let id_of = |name: &Value| links.iter().find(|link| link.name == text(name)).map(|link| link.id.clone());
    let mut kernel = Kernel { endpoint_answered: result.join("answered").exists(), ..Kernel::default() };

    for interface in items(&json("addresses.json")) {
        let Some(link) = id_of(&interface["ifname"]) else { continue };
        for entry in items(&interface["addr_info"]).iter().filter(|entry| entry["scope"] == "global") {
            let address: IpNet = format!("{}/{}", text(&entry["local"]), entry["prefixlen"]).parse().unwrap();
            let is_dynamic = OFFERED.iter().any(|range| range.parse::<IpNet>().unwrap().contains(&address));
            let set = if is_dynamic { &mut kernel.dynamic_addresses } else { &mut kernel.static_addresses };
            set.insert(LinkAddress { link: link.clone(), address });
        }
    }

    for (file, is_ipv6) in [("routes4.json", false), ("routes6.json", true)] {
        for entry in items(&json(file)) {
            let to = parse_destination(text(&entry["dst"])).unwrap_or(everywhere(is_ipv6));
            let is_of_a_lease = kernel.dynamic_addresses.iter().any(|it| it.address.trunc() == to);
            let is_to_itself = kernel.static_addresses.iter().any(|it| IpNet::from(it.address.addr()) == to);
            let is_implied = is_of_a_lease || is_to_itself || entry["dst"] == "fe80::/64";
            if is_implied || ["dhcp", "ra"].contains(&text(&entry["protocol"])) {
                continue;
            }
            // The kernel merges IPv6 routes of one destination and metric.
            let hops = entry["nexthops"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice);
            for hop in hops {
                kernel.routes.insert(Route {
                    link: id_of(&hop["dev"]).expect("a route is on one of the links"),
                    to,
                    via: text(&hop["gateway"]).parse().ok(),
                    metric: entry["metric"].as_u64().unwrap_or(0) as u32,
                });
            }
        }
    }

    let way = &json("way.json")[0];
    kernel.way_to_endpoint =
        id_of(&way["dev"]).map(|link| Way { link, via: text(&way["gateway"]).parse().ok() });
    kernel
}
