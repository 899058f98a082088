//! The netplan configuration that CAPMOX gives a guest.

use super::network::{Device, Network};
use crate::inventory::{
    ConfigError, Generated, GuestConfig, GuestLink, LinkPart, Nic, NicField, Pool, Rendering,
};
use crate::net::has_variable;

pub(super) fn render(network: &Network, rendering: &Rendering) -> GuestConfig {
    let mut config = GuestConfig { has_checked_routes: true, ..GuestConfig::default() };
    for (index, (nic, device)) in rendering.nics.iter().zip(&network.devices).enumerate() {
        config.links.push(link(network, rendering, index, nic, device));
        for (field, text) in &nic.unreadable {
            if *field == NicField::Nameserver && !has_variable(text) {
                config.rejections.push(ConfigError::unreadable_nameserver(index, text));
            }
        }
    }
    config
}

fn link(network: &Network, rendering: &Rendering, index: usize, nic: &Nic, device: &Device) -> GuestLink {
    let inventory = rendering.setting.inventory;
    let mut link = GuestLink { takes_router_advertisements: true, ..GuestLink::of_nic(index, nic) };
    for pool in &nic.pools {
        match (rendering.allotment)(Some(index), pool) {
            Some(allotment) => link.addresses.push(allotment.address),
            None => drop(link.unread.insert(LinkPart::Addresses)),
        }
    }
    if network.is_unfilled || nic.generated == Generated::Unknown || nic.has_unreadable(NicField::Sources) {
        link.unread.extend([LinkPart::Addresses, LinkPart::Routes]);
    }

    let default_route = |pool: &Pool| (rendering.allotment)(Some(index), pool.key())?.default_route();
    let routes = device.routing.routes(inventory, nic, network.is_legacy(inventory), default_route);
    link.routes = routes.routes;
    link.table = device.routing.table;
    if !routes.is_complete {
        link.unread.insert(LinkPart::Routes);
    }
    if device.routing.has_policy {
        link.unread.insert(LinkPart::RoutingRules);
    }

    if nic.has_unreadable(NicField::Nameserver) {
        link.unread.insert(LinkPart::Nameservers);
    } else if nic.nameservers.is_empty() {
        match rendering.setting.cluster.and_then(|cluster| cluster.nameservers.as_ref()) {
            Some(nameservers) => link.nameservers.clone_from(nameservers),
            None => drop(link.unread.insert(LinkPart::Nameservers)),
        }
    }
    link
}
