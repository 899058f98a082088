//! The netplan configuration that CAPV writes into a VM's metadata.

use serde_json::{Value, json};

use crate::inventory::{
    ConfigError, DhcpClient, GuestConfig, GuestLink, GuestRoute, Inventory, LinkPart, Nic, NicField,
    Rendering, RouteState,
};
use crate::net::{Family, has_variable};

/// CAPV's name in clusterctl's inventory.
const INSTALLED_NAME: &str = "infrastructure-vsphere";
/// The first release that no longer writes a machine's own routes where netplan rejects them.
const MACHINE_ROUTES_FIXED: (u32, u32) = (1, 17);

pub(super) fn render(rendering: &Rendering) -> Option<GuestConfig> {
    let first = rendering.nics.first()?;
    let mut config = GuestConfig::default();
    for (index, nic) in rendering.nics.iter().enumerate() {
        let mut link = link(rendering, index, nic);
        for (field, text) in &nic.unreadable {
            let is_overridable = *field == NicField::Nameserver && rendering.has_unread_overrides;
            let is_known = !has_variable(text) && !is_overridable;
            config.rejections.extend(rejection(index, *field, text).filter(|_| is_known));
            link.unread.extend(parts_of(*field));
        }
        if rendering.has_unread_overrides {
            link.unread.extend([LinkPart::Addresses, LinkPart::Routes, LinkPart::Nameservers]);
        } else if nic.dhcp4 && nic.dhcp6 && has_unequal_overrides(nic) {
            config.rejections.push(ConfigError::new(
                index,
                format!("NIC {index} uses DHCP for both families, and its dhcp4Overrides and dhcp6Overrides differ"),
                "Give the NIC the same overrides for both families.",
            ));
        }
        config.links.push(link);
    }
    if first.has_unreadable(NicField::MachineRoute) && !places_machine_routes(rendering.setting.inventory) {
        config.rejections.push(ConfigError::new(
            None,
            "CAPV writes network.routes where netplan knows no such key".into(),
            "Move those routes to a device's own routes. The field cannot be changed, so this needs a new template or Machine.",
        ));
    }
    Some(config)
}

fn link(rendering: &Rendering, index: usize, nic: &Nic) -> GuestLink {
    let mut link = GuestLink::of_nic(index, nic);
    link.is_waiting = nic.is_unaddressed();
    link.takes_router_advertisements = nic.dhcp6 || !rendering.is_netplan;
    link.addresses.extend(nic.addresses.iter().map(|host| (*host).into()));
    for family in Family::BOTH.into_iter().filter(|family| nic.dhcp(*family)) {
        link.dhcp.push(if rendering.is_netplan { dhcp_client(nic, family) } else { DhcpClient::new(family) });
    }

    for pool in &nic.pools {
        let Some(allotment) = (rendering.allotment)(Some(index), pool) else {
            link.unread.extend([LinkPart::Addresses, LinkPart::Routes]);
            continue;
        };
        // A NIC has one gateway for each family, however many pools it has.
        let is_first = |route: &GuestRoute| link.routes.iter().all(|other| other.to != route.to);
        let route = allotment.default_route().filter(is_first);
        link.routes.extend(route);
        link.addresses.push(allotment.address);
    }
    // The pools' gateways replace both of the NIC's own, even where the pools have none.
    let state = if nic.pools.is_empty() { RouteState::Installed } else { RouteState::ReplacedByPool };
    for gateway in nic.gateway_addresses() {
        if link.routes.iter().all(|route| route.via != Some(gateway)) {
            link.routes.push(GuestRoute { state, ..GuestRoute::gateway(gateway) });
        }
    }
    let routes =
        nic.routes.iter().map(|route| GuestRoute::new(route.to, Some(route.via), Some(route.metric)));
    link.routes.extend(routes);
    link
}

fn dhcp_client(nic: &Nic, family: Family) -> DhcpClient {
    let standard = DhcpClient::new(family);
    let metric = dhcp_setting(nic, family, "routeMetric").as_u64().and_then(|metric| metric.try_into().ok());
    DhcpClient {
        takes_routes: dhcp_setting(nic, family, "useRoutes") != false,
        takes_nameservers: dhcp_setting(nic, family, "useDNS") != false,
        metric: metric.unwrap_or(standard.metric),
        ..standard
    }
}

/// The value of one of a NIC's DHCP overrides, as netplan takes it.
fn dhcp_setting(nic: &Nic, family: Family, field: &str) -> Value {
    let written = nic.dhcp_overrides(family).and_then(|overrides| overrides.fields.get(field));
    let is_switch = field != "useDomains" && (field.starts_with("use") || field.starts_with("send"));
    match written {
        None | Some(Value::Null) if is_switch => json!(true),
        Some(Value::String(text)) if is_switch => {
            json!(!["false", "no", "off", "n"].contains(&text.to_lowercase().as_str()))
        }
        _ => written.cloned().unwrap_or_default(),
    }
}

/// Whether the NIC's overrides for DHCPv4 and for DHCPv6 are known to differ.
pub(super) fn has_unequal_overrides(nic: &Nic) -> bool {
    if nic.dhcp_overrides.iter().any(|overrides| has_variable(&overrides.fields.to_string())) {
        return false;
    }
    let written = nic.dhcp_overrides.iter().filter_map(|overrides| overrides.fields.as_object());
    let mut fields = written.flat_map(|fields| fields.keys());
    fields.any(|field| dhcp_setting(nic, Family::V4, field) != dhcp_setting(nic, Family::V6, field))
}

/// The parts of a link that an unreadable value leaves unknown.
fn parts_of(field: NicField) -> &'static [LinkPart] {
    match field {
        NicField::Address | NicField::Prefix => &[LinkPart::Addresses],
        NicField::Gateway(_) | NicField::Route | NicField::MachineRoute => &[LinkPart::Routes],
        NicField::Nameserver => &[LinkPart::Nameservers],
        NicField::Dhcp(_) | NicField::NoIp | NicField::Sources => {
            &[LinkPart::Addresses, LinkPart::Routes, LinkPart::Nameservers]
        }
    }
}

/// CAPV passes every value on as it is written.
fn rejection(index: usize, field: NicField, text: &str) -> Option<ConfigError> {
    let (problem, cure) = match field {
        NicField::Address | NicField::Prefix => (
            format!("the address {text:?} of NIC {index} is not in CIDR form"),
            "Write the address like 192.0.2.10/24.",
        ),
        NicField::Gateway(family) => (
            format!("the {family} gateway {text:?} of NIC {index} is not an {family} address"),
            "Correct the gateway.",
        ),
        NicField::Nameserver => (
            format!("the name server {text:?} of NIC {index} is not an IP address"),
            "Give the name servers by address, with --dns.",
        ),
        NicField::Route => (
            format!("the route {text:?} of NIC {index} is not valid"),
            "A route needs a destination in CIDR form, and a next hop of the same address family.",
        ),
        NicField::MachineRoute | NicField::Dhcp(_) | NicField::NoIp | NicField::Sources => return None,
    };
    Some(ConfigError::new(index, problem, cure))
}

fn places_machine_routes(inventory: &Inventory) -> bool {
    let mut installed =
        inventory.installed.iter().filter(|provider| provider.object.name() == INSTALLED_NAME);
    installed.any(|provider| provider.minor_release() >= Some(MACHINE_ROUTES_FIXED))
}
