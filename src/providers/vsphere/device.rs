//! Reads and writes `spec.network.devices`.

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{MACHINE, TEMPLATE, VM, guest};
use crate::advice::{Result, refusal};
use crate::inventory::{DhcpOverrides, Flaws, Nic, NicField, NicOverride, Pool};
use crate::net::{AddressSpec, Family, Route, parse_address};
use crate::object::{Kind, Object, json};
use crate::providers::contract::{self, Reference, non_empty};
use crate::providers::machine::{edit_list, write_nameservers, write_routes};
use crate::providers::manifests::KnownFields;
use crate::providers::{ControllerBehaviour, MachineProvider, NicChange, claims};

/// v1beta2's limit on an address, which also binds what is written as v1beta1.
const LONGEST_ADDRESS: usize = 39;
pub const MACHINE_NICS: &str = "/spec/network/devices";
pub const TEMPLATE_NICS: &str = "/spec/template/spec/network/devices";

pub const SHAPES: &[KnownFields] = &[
    ("network", "devices routes preferredAPIServerCidr"),
    (
        "network/devices/*",
        "networkName deviceName dhcp4 dhcp6 dhcp4Overrides dhcp6Overrides skipIPAllocation ipAddrs \
         addressesFromPools gateway4 gateway6 nameservers searchDomains routes mtu macAddr",
    ),
    ("network/devices/*/addressesFromPools/*", "apiGroup kind name"),
    ("network/devices/*/routes/*", "to via metric"),
];

static BEHAVIOUR: ControllerBehaviour = ControllerBehaviour {
    takes_only_pools: false,
    vm: Some(VM),
    claim_finalizer: Some(super::CLAIM_FINALIZER),
    boot_fields: &[],
    claims_need_pool: false,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Network {
    devices: Vec<Device>,
    /// The routes of the whole machine, as opposed to those of one device.
    routes: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Device {
    network_name: String,
    device_name: String,
    dhcp4: Option<bool>,
    dhcp6: Option<bool>,
    dhcp4_overrides: Value,
    dhcp6_overrides: Value,
    #[serde(rename = "skipIPAllocation")]
    skip_ip_allocation: bool,
    ip_addrs: Vec<String>,
    addresses_from_pools: Vec<Reference>,
    gateway4: String,
    gateway6: String,
    nameservers: Vec<String>,
    search_domains: Vec<String>,
    routes: Vec<DeviceRoute>,
    /// A number, or text in a template whose variables are not filled in.
    mtu: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceRoute {
    to: String,
    via: String,
    metric: i64,
}

impl Network {
    /// The NICs at a JSON Pointer of an object, and what is wrong with them.
    pub fn read(self, object: &Object, list: &str) -> (Vec<Nic>, Flaws) {
        let mut all_flaws = Flaws::of(object);
        let nics = self.devices.into_iter().enumerate().map(|(index, device)| {
            let mut flaws = Flaws::of(object);
            let variables = object.variables_below(&format!("{list}/{index}"));
            let mut nic = device.into_nic(object.namespace(), &variables, &mut flaws);
            let machine_route = self.routes.first().map(|route| (NicField::MachineRoute, route.to_string()));
            nic.unreadable.extend(machine_route);
            all_flaws.add_part(&format!("NIC {index}"), flaws);
            nic
        });
        (nics.collect(), all_flaws)
    }
}

impl Device {
    fn into_nic(self, namespace: &str, variables: &[(&str, &str)], flaws: &mut Flaws) -> Nic {
        let unknown =
            variables.iter().filter_map(|(pointer, text)| Some((field_at(pointer)?, text.to_string())));
        let mut unreadable = Vec::from_iter(unknown);
        let mut routes = Vec::new();
        for (index, route) in self.routes.iter().enumerate() {
            let place = format!("/routes/{index}");
            let variable = variables.iter().find(|(pointer, _)| json::below(pointer, &place).is_some());
            match (route.read(), variable) {
                (_, Some((_, text))) => unreadable.push((NicField::Route, text.to_string())),
                (Some(route), None) => routes.push(route),
                (None, None) => unreadable.push((NicField::Route, route.text())),
            }
        }
        for text in self.ip_addrs.iter().filter(|text| !matches!(text.parse(), Ok(AddressSpec::Host(_)))) {
            flaws.add_for_value(text, format!("address {text:?} is not in CIDR form"));
            let field = if host(text).is_some() { NicField::Prefix } else { NicField::Address };
            unreadable.push((field, text.clone()));
        }
        let dhcp_overrides = self.dhcp_overrides();
        let mut gateways = Vec::new();
        for (family, text) in Family::BOTH.into_iter().zip([self.gateway4, self.gateway6]) {
            match contract::gateway(&text, flaws).filter(|gateway| Family::of(gateway.address) == family) {
                Some(gateway) => gateways.push(gateway),
                None => unreadable.extend(non_empty(text).map(|text| (NicField::Gateway(family), text))),
            }
        }
        let negative_mtu = self.mtu.as_i64().filter(|mtu| *mtu < 0);
        unreadable.extend(negative_mtu.map(|mtu| (NicField::Mtu, mtu.to_string())));
        let odd_servers = self.nameservers.iter().filter(|text| parse_address(text).is_err());
        unreadable.extend(odd_servers.map(|text| (NicField::Nameserver, text.clone())));
        Nic {
            network: self.network_name,
            device: non_empty(self.device_name),
            dhcp4: self.dhcp4.unwrap_or_default(),
            dhcp6: self.dhcp6.unwrap_or_default(),
            no_ip: self.skip_ip_allocation,
            addresses: self.ip_addrs.iter().filter_map(|text| host(text)).collect(),
            pools: contract::pool_keys(
                &self.addresses_from_pools,
                namespace,
                "/addressesFromPools",
                variables,
            ),
            gateways,
            nameservers: contract::addresses(&self.nameservers),
            search_domains: self.search_domains,
            dhcp_overrides,
            routes,
            mtu: u32::deserialize(self.mtu).ok().filter(|mtu| *mtu > 0),
            unreadable,
            ..Nic::default()
        }
    }

    fn dhcp_overrides(&self) -> Vec<DhcpOverrides> {
        let written = Family::BOTH.into_iter().zip([&self.dhcp4_overrides, &self.dhcp6_overrides]);
        let written = written.filter(|(_, fields)| !fields.is_null());
        written.map(|(family, fields)| DhcpOverrides { family, fields: fields.clone() }).collect()
    }

    pub fn into_override(self) -> NicOverride {
        NicOverride {
            dhcp_overrides: self.dhcp_overrides(),
            network: non_empty(self.network_name),
            dhcp4: self.dhcp4,
            dhcp6: self.dhcp6,
            pools: self.addresses_from_pools.iter().map(|pool| pool.pool_key("")).collect(),
            nameservers: (!self.nameservers.is_empty()).then(|| contract::addresses(&self.nameservers)),
            search_domains: Some(self.search_domains).filter(|domains| !domains.is_empty()),
        }
    }
}

/// The field that a variable at this JSON Pointer of a device leaves unknown, for the cases that parsing the
/// field's text would not reveal.
fn field_at(pointer: &str) -> Option<NicField> {
    Some(match pointer {
        "" | "/ipAddrs" | "/addressesFromPools" => NicField::Sources,
        "/dhcp4" => NicField::Dhcp(Family::V4),
        "/dhcp6" => NicField::Dhcp(Family::V6),
        "/skipIPAllocation" => NicField::NoIp,
        "/routes" => NicField::Route,
        "/nameservers" => NicField::Nameserver,
        _ => return None,
    })
}

impl DeviceRoute {
    /// How a route that cannot be read is quoted.
    fn text(&self) -> String {
        format!("{} via {}", self.to, self.via)
    }

    fn read(&self) -> Option<Route> {
        // The guest ignores the host bits of a destination.
        let to = self.to.parse::<IpNet>().map_or_else(|_| self.to.clone(), |to| to.trunc().to_string());
        if to.is_empty() || self.via.is_empty() {
            return None;
        }
        format!("{to},{},{}", self.via, self.metric).parse().ok()
    }
}

/// Parses a static address. An address with a bad or missing prefix still counts as used by its Machine.
fn host(text: &str) -> Option<IpNet> {
    match text.parse() {
        Ok(AddressSpec::Host(host)) => Some(host),
        _ => parse_address(text.split('/').next()?).ok().map(IpNet::from),
    }
}

pub struct Devices;

impl MachineProvider for Devices {
    fn edits(&self, kind: &Kind) -> bool {
        [MACHINE, TEMPLATE].contains(kind)
    }

    fn set_nic(&self, document: &mut Value, change: &NicChange) {
        let is_template = json::text(document, "/kind") == Some(TEMPLATE.name());
        let list = if is_template { TEMPLATE_NICS } else { MACHINE_NICS };
        let mut devices = json::items(document, list).to_vec();
        let padding = change.networks.iter().take(change.index + 1).skip(devices.len());
        devices.extend(padding.map(|network| json!({"networkName": network})));
        if let Some(device) = devices.get_mut(change.index) {
            write_device(device, change);
        }
        json::set(document, &Vec::from_iter(list.split('/').skip(1)), devices);
    }

    fn behaviour(&self) -> &'static ControllerBehaviour {
        &BEHAVIOUR
    }

    fn template_nics(&self, _: &Value) -> Option<&'static str> {
        Some(TEMPLATE_NICS)
    }

    fn is_ip_configuration_field(&self, field: &str) -> bool {
        ["dhcp4", "dhcp6", "skipIPAllocation", "ipAddrs", "addressesFromPools", "gateway4", "gateway6"]
            .contains(&field)
    }

    fn check(&self, _: &Nic, nic: &Nic) -> Result<()> {
        let mut subnets = nic.addresses.iter().copied().chain(nic.routes.iter().map(|route| route.to));
        let Some(long) = subnets.find(|subnet| subnet.to_string().len() > LONGEST_ADDRESS) else {
            return Ok(());
        };
        Err(refusal!(
            "CAPV accepts at most {LONGEST_ADDRESS} characters for an address, and {long} is longer"
        )
        .hint("Choose an address whose written form is shorter."))
    }

    /// netplan requires the same overrides for both families of DHCP.
    fn complete(&self, before: &Nic, nic: &mut Nic) {
        if !nic.dhcp4 || !nic.dhcp6 || !guest::has_unequal_overrides(nic) {
            return;
        }
        let is_in_use = |overrides: &&DhcpOverrides| before.dhcp(overrides.family);
        let in_use = Vec::from_iter(nic.dhcp_overrides.iter().filter(is_in_use));
        let fields = match (&in_use[..], &nic.dhcp_overrides[..]) {
            (&[only], _) | (_, [only]) => only.fields.clone(),
            _ => return,
        };
        for family in Family::BOTH {
            nic.set_dhcp_overrides(DhcpOverrides { family, fields: fields.clone() });
        }
    }

    /// Drops the NIC's gateway unless it is spelled exactly as the pool's, because CAPV stalls on any
    /// difference.
    fn adapt_nic_to_pools(&self, _: &Nic, nic: &mut Nic, pools: &[&Pool]) {
        for pool in pools {
            let segments = pool.layout.iter().flat_map(|layout| &layout.segments);
            let gateways = segments.filter_map(|segment| segment.gateway.as_ref());
            nic.gateways.retain(|own| {
                Some(Family::of(own.address)) != pool.family() || gateways.clone().all(|it| it == own)
            });
        }
    }
}

fn write_device(device: &mut Value, NicChange { before, after, .. }: &NicChange) {
    if before.network != after.network {
        json::set(device, &["networkName"], after.network.as_str());
    }
    let flags = [
        ("dhcp4", NicField::Dhcp(Family::V4), before.dhcp4, after.dhcp4),
        ("dhcp6", NicField::Dhcp(Family::V6), before.dhcp6, after.dhcp6),
        ("skipIPAllocation", NicField::NoIp, before.no_ip, after.no_ip),
    ];
    for (field, variable, was, is) in flags {
        let is_settled = before.has_unreadable(variable) && !after.has_unreadable(variable);
        match is {
            true if !was => json::set(device, &[field], true),
            false if was || is_settled => json::remove(device, &[field]),
            _ => {}
        }
    }
    if after.has_no_ip() {
        let pools = before.has_unreadable(NicField::Sources).then_some("addressesFromPools");
        ["ipAddrs", "routes"].into_iter().chain(pools).for_each(|list| json::remove(device, &[list]));
    }
    edit_list(device, "ipAddrs", &after.addresses, |entry| host(entry.as_str()?), |host| json!(host));
    if before.pools != after.pools {
        json::set_list(device, &["addressesFromPools"], after.pools.iter().map(claims::pool_reference));
    }
    for (field, family) in [("gateway4", Family::V4), ("gateway6", Family::V6)] {
        match after.gateway(family) {
            Some(gateway) => json::set(device, &[field], gateway.spelling.as_str()),
            None if after.no_ip || before.gateway(family).is_some() => json::remove(device, &[field]),
            None => {}
        }
    }
    if after.mtu != before.mtu
        && let Some(mtu) = after.mtu
    {
        json::set(device, &["mtu"], mtu);
    }
    for (field, family) in [("dhcp4Overrides", Family::V4), ("dhcp6Overrides", Family::V6)] {
        if let Some(overrides) = after.dhcp_overrides(family)
            && before.dhcp_overrides(family) != Some(overrides)
        {
            json::set(device, &[field], overrides.fields.clone());
        }
    }
    write_nameservers(device, "nameservers", before, after);
    if before.search_domains != after.search_domains {
        json::set_list(device, &["searchDomains"], after.search_domains.clone());
    }
    let is_removed = |entry: &Value| {
        let invalid = (NicField::Route, DeviceRoute::deserialize(entry).unwrap_or_default().text());
        before.unreadable.contains(&invalid) && !after.unreadable.contains(&invalid)
    };
    let routes = json::items(device, "/routes").to_vec();
    if routes.iter().any(is_removed) {
        json::set_list(device, &["routes"], routes.into_iter().filter(|entry| !is_removed(entry)));
    }
    write_routes(device, after, |entry| DeviceRoute::deserialize(entry).ok()?.read());
}
