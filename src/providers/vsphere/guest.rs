//! The netplan configuration that CAPV writes into a VM's metadata.

use ipnet::IpNet;
use serde_json::{Value, json};

use crate::inventory::{
    ConfigError, DhcpClient, DhcpOverrides, GuestConfig, GuestLink, GuestRoute, Inventory, LinkPart, Nic,
    NicField, Rendering, RouteState,
};
use crate::net::{Family, has_variable, parse_address};

/// CAPV's name in clusterctl's inventory.
const INSTALLED_NAME: &str = "infrastructure-vsphere";
/// The first release that no longer writes a machine's own routes where netplan rejects them.
const MACHINE_ROUTES_FIXED: (u32, u32) = (1, 17);

/// How netplan spells booleans, in any case.
const TRUE: [&str; 4] = ["true", "yes", "on", "y"];
const FALSE: [&str; 4] = ["false", "no", "off", "n"];
const ROUTE_HINT: &str =
    "A route needs a destination in CIDR form, and a next hop of the same address family.";

pub(super) fn render(rendering: &Rendering) -> Option<GuestConfig> {
    let first = rendering.nics.first()?;
    let mut config = GuestConfig::default();
    for (index, nic) in rendering.nics.iter().enumerate() {
        let mut link = link(rendering, index, nic);
        let mut unread = Vec::<LinkPart>::new();
        for (field, text) in &nic.unreadable {
            match field {
                NicField::Gateway(family) if is_dropped_for_pools(nic, &link, *family) => continue,
                NicField::Route if is_skipped_by_networkd(text) => {
                    let problem = format!("the route {text:?} of NIC {index} has an invalid prefix length");
                    config.omissions.push(ConfigError::new(index, problem, ROUTE_HINT));
                    continue;
                }
                _ => {}
            }
            let is_overridable = *field == NicField::Nameserver && rendering.has_unread_overrides;
            let is_known = !has_variable(text) && !is_overridable;
            if is_known {
                config.rejections.extend(rejection(index, *field, text));
            }
            unread.extend(parts_of(*field));
        }
        link.unread.extend(unread);
        if rendering.has_unread_overrides {
            link.unread.extend(LinkPart::IP_CONFIGURATION);
        } else {
            config.rejections.extend(rejection_of_overrides(index, nic));
        }
        config.links.push(link);
    }
    if first.has_unreadable(NicField::MachineRoute) && !places_machine_routes(rendering.setting.inventory) {
        config.rejections.push(ConfigError::new(
            None,
            "CAPV passes network.routes on as a key that netplan does not support".into(),
            "Move the routes from network.routes to the routes of an entry in network.devices. The field \
             is immutable, so this requires a new template or Machine.",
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
            json!(!FALSE.contains(&text.to_lowercase().as_str()))
        }
        _ => written.cloned().unwrap_or_default(),
    }
}

/// netplan reads a family's overrides even where that family does not use DHCP.
fn rejection_of_overrides(index: usize, nic: &Nic) -> Option<ConfigError> {
    for DhcpOverrides { family, fields } in &nic.dhcp_overrides {
        let name = if *family == Family::V4 { "dhcp4Overrides" } else { "dhcp6Overrides" };
        // CAPV writes the key with no value.
        if fields.as_object().is_some_and(|fields| fields.values().all(Value::is_null)) {
            return Some(ConfigError::new(
                index,
                format!("the {name} of NIC {index} are empty"),
                format!("Remove {name} from the NIC."),
            ));
        }
        let is_boolean = |text: &str| [TRUE, FALSE].concat().contains(&text.to_lowercase().as_str());
        let use_routes = fields.get("useRoutes").and_then(Value::as_str);
        if let Some(text) = use_routes.filter(|text| !is_boolean(text) && !has_variable(text)) {
            return Some(ConfigError::new(
                index,
                format!("{name}.useRoutes of NIC {index} is {text:?}, which is not a boolean"),
                "Set useRoutes to \"true\" or \"false\".",
            ));
        }
    }
    (nic.dhcp4 && nic.dhcp6 && has_unequal_overrides(nic)).then(|| {
        ConfigError::new(
            index,
            format!(
                "NIC {index} uses DHCP for both families, and its dhcp4Overrides and dhcp6Overrides differ"
            ),
            "Give the NIC the same overrides for both families.",
        )
    })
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

/// Whether CAPV drops the NIC's own gateway of a family without reading it, as none of the NIC's pools has one.
fn is_dropped_for_pools(nic: &Nic, link: &GuestLink, family: Family) -> bool {
    let is_pools_gateway = |route: &GuestRoute| route.pool.is_some() && route.family() == family;
    !nic.pools.is_empty() && link.unread.is_empty() && !link.routes.iter().any(is_pools_gateway)
}

/// Whether the only mistake in a route, quoted as `TO via VIA`, is a prefix length. netplan does not check
/// prefix lengths, so systemd-networkd gets the route and skips it.
fn is_skipped_by_networkd(route: &str) -> bool {
    let family_of = |text: &str| parse_address(text.split('/').next()?).ok().map(Family::of);
    if has_variable(route) {
        return false;
    }
    let Some((to, via)) = route.split_once(" via ") else { return false };
    let is_of_one_family = family_of(via).is_some() && (to == "default" || family_of(to) == family_of(via));
    is_of_one_family && (via.contains('/') || to.contains('/') && to.parse::<IpNet>().is_err())
}

/// The parts of a link that an unreadable value leaves unknown.
fn parts_of(field: NicField) -> &'static [LinkPart] {
    match field {
        NicField::Address | NicField::Prefix => &[LinkPart::Addresses],
        NicField::Gateway(_) | NicField::Route | NicField::MachineRoute => &[LinkPart::Routes],
        NicField::Nameserver => &[LinkPart::Nameservers],
        NicField::Mtu => &[],
        NicField::Dhcp(_) | NicField::NoIp | NicField::Sources => &LinkPart::IP_CONFIGURATION,
    }
}

/// Why netplan rejects an unreadable value. CAPV passes every value on as it is written.
fn rejection(index: usize, field: NicField, text: &str) -> Option<ConfigError> {
    let (problem, advice) = match field {
        NicField::Address | NicField::Prefix => (
            format!("the address {text:?} of NIC {index} is not in CIDR form"),
            "Write the address like 192.0.2.10/24.",
        ),
        NicField::Gateway(family) => (
            format!("the {family} gateway {text:?} of NIC {index} is not an {family} address"),
            "Correct the gateway.",
        ),
        NicField::Nameserver => return Some(ConfigError::unreadable_nameserver(index, text)),
        NicField::Route => (format!("the route {text:?} of NIC {index} is not valid"), ROUTE_HINT),
        NicField::Mtu => {
            (format!("the MTU of NIC {index} is {text}, which is negative"), "Set the MTU with --mtu.")
        }
        NicField::MachineRoute | NicField::Dhcp(_) | NicField::NoIp | NicField::Sources => return None,
    };
    Some(ConfigError::new(index, problem, advice))
}

fn places_machine_routes(inventory: &Inventory) -> bool {
    let mut installed =
        inventory.installed.iter().filter(|provider| provider.object.name() == INSTALLED_NAME);
    installed.any(|provider| provider.minor_release() >= Some(MACHINE_ROUTES_FIXED))
}
