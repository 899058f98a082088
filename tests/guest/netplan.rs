//! Passes rendered data through cloud-init and netplan, and reads the files that they write for systemd-networkd.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::path::Path;

use ipnet::IpNet;
use serde_json::Value;

use crate::Case;
use crate::objects::{items, text};
use crate::private_root::PrivateRoot;
use crate::route::{Route, everywhere, parse_destination};
use crate::stand_ins::Provider;

pub enum Verdict {
    Accepted(Vec<Link>),
    /// The last error that cloud-init or netplan printed.
    Rejected(String),
}

/// The settings of one `.network` file.
#[derive(Default)]
pub struct Link {
    /// The name that the plugin uses, which on Metal3 is the link's ID.
    pub id: String,
    /// The name in the guest.
    pub name: String,
    pub mac: Option<String>,
    pub mtu: Option<u64>,
    pub addresses: Vec<IpNet>,
    pub dhcp4: bool,
    pub dhcp6: bool,
    pub router_advertisements: bool,
    /// The gateways and routes for the main table that networkd can parse.
    pub routes: Vec<Route>,
    pub nameservers: Vec<IpAddr>,
    pub search_domains: Vec<String>,
    pub is_in_bond: bool,
    pub is_in_vrf: bool,
}

impl Link {
    pub fn has_address(&self, address: IpAddr) -> bool {
        self.addresses.iter().any(|own| own.addr() == address)
    }

    /// Whether another link has one of this link's addresses. networkd then installs its routes only in some runs.
    pub fn shares_an_address(&self, links: &[Link]) -> bool {
        let mut others = links.iter().filter(|other| other.id != self.id);
        others.any(|other| self.addresses.iter().any(|own| other.has_address(own.addr())))
    }

    /// Whether the network can give the link an address of the family.
    pub fn is_dynamic(&self, is_ipv6: bool) -> bool {
        if is_ipv6 { self.dhcp6 || self.router_advertisements } else { self.dhcp4 }
    }
}

pub fn convert(root: &PrivateRoot, case: &Case, directory: &Path) -> Verdict {
    fs::write(directory.join("data"), case.data.to_string()).unwrap();
    let kind = if case.provider == Provider::Metal3 { "network_data.json" } else { "yaml" };
    let mut arguments = vec![kind.to_owned()];
    // The guest names each Metal3 ethernet after its ID.
    for link in items(&case.data["links"]).iter().filter(|link| link["type"] != "bond") {
        if let Some(mac) = link["ethernet_mac_address"].as_str() {
            arguments.push(format!("--mac={},{}", text(&link["id"]), mac.to_lowercase()));
        }
    }
    root.run(directory, "convert.sh", &arguments);

    if let Ok(log) = fs::read_to_string(directory.join("rejection")) {
        let signs =
            ["Error in network definition", "ERROR: ", "ValueError: ", "KeyError: ", "Segmentation fault"];
        let reason = log.lines().rfind(|line| signs.iter().any(|sign| line.contains(sign)));
        let reason =
            reason.unwrap_or_else(|| panic!("{}: the tools failed, but not on the data:\n{log}", case.name));
        return Verdict::Rejected(reason.to_owned());
    }
    let ids = metal3_ids(&case.data);
    let mut links = Vec::new();
    for file in fs::read_dir(directory.join("networkd")).unwrap() {
        let path = file.unwrap().path();
        let file_name = path.file_name().unwrap().to_str().unwrap();
        let Some(key) = file_name.strip_prefix("10-netplan-").and_then(|it| it.strip_suffix(".network"))
        else {
            continue;
        };
        if case.data["network"]["vrfs"][key].is_null() {
            links.push(read_link(key, &fs::read_to_string(&path).unwrap(), &ids));
        }
    }
    links.sort_by_key(|link| link.id.clone());
    Verdict::Accepted(links)
}

/// The ID of each Metal3 link, by the name that cloud-init gives the link.
fn metal3_ids(data: &Value) -> BTreeMap<String, String> {
    let mut names: BTreeMap<&str, String> = BTreeMap::new();
    // Bonds come first in the data, and VLANs last.
    for (index, link) in items(&data["links"]).iter().enumerate() {
        let name = match text(&link["type"]) {
            "bond" => format!("bond{index}"),
            "vlan" => format!("{}.{}", names[text(&link["vlan_link"])], link["vlan_id"]),
            _ => text(link.get("name").unwrap_or(&link["id"])).to_owned(),
        };
        names.insert(text(&link["id"]), name);
    }
    names.into_iter().map(|(id, name)| (name, id.to_owned())).collect()
}

/// A section of a networkd file, with its header as the first line.
struct Section<'a>(&'a str);

impl<'a> Section<'a> {
    fn all(&self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
    }

    fn get(&self, key: &str) -> Option<&'a str> {
        self.all(key).next()
    }
}

fn read_link(key: &str, file: &str, ids: &BTreeMap<String, String>) -> Link {
    let sections =
        |header: &'static str| file.split("\n[").filter(move |it| it.starts_with(header)).map(Section);
    let whole = Section(file);
    let network = sections("Network]").next().expect("netplan writes a [Network] section");
    let name = whole.get("Name").unwrap_or(key).to_owned();
    let id = ids.get(&name).unwrap_or(&name).clone();
    let is_in_vrf = network.get("VRF").is_some();

    let gateways = network.all("Gateway").map(|gateway| {
        let to = everywhere(gateway.contains(':'));
        Route { link: id.clone(), to, via: gateway.parse().ok(), metric: kernel_metric(to, 0) }
    });
    let in_main_table = |route: &Section| route.get("Table").map_or(!is_in_vrf, |table| table == "254");
    let routes = sections("Route]").filter(in_main_table).filter_map(|route| read_route(&id, &route));
    let has_link_local = network.get("LinkLocalAddressing") != Some("no");
    Link {
        routes: gateways.chain(routes).collect(),
        mac: whole.get("PermanentMACAddress").map(str::to_owned),
        mtu: whole.get("MTUBytes").map(|mtu| mtu.parse().unwrap()),
        addresses: network.all("Address").map(|address| address.parse().unwrap()).collect(),
        dhcp4: matches!(network.get("DHCP"), Some("yes" | "ipv4")),
        dhcp6: matches!(network.get("DHCP"), Some("yes" | "ipv6")),
        router_advertisements: has_link_local && network.get("IPv6AcceptRA") != Some("no"),
        nameservers: network.all("DNS").map(|server| server.parse().unwrap()).collect(),
        search_domains: network.all("Domains").flat_map(str::split_whitespace).map(str::to_owned).collect(),
        is_in_bond: network.get("Bond").is_some(),
        is_in_vrf,
        id,
        name,
    }
}

fn read_route(link: &str, section: &Section) -> Option<Route> {
    let to = parse_destination(section.get("Destination")?)?;
    let via = section.get("Gateway").map(str::parse::<IpAddr>).transpose().ok()?;
    let metric = section.get("Metric").map_or(0, |metric| metric.parse().unwrap());
    let via = via.filter(|via| !via.is_unspecified());
    Some(Route { link: link.to_owned(), to, via, metric: kernel_metric(to, metric) })
}

fn kernel_metric(to: IpNet, metric: u32) -> u32 {
    if metric == 0 && to.addr().is_ipv6() { 1024 } else { metric }
}
