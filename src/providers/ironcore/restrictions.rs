//! Finds the Interfaces that must not be set as a host's port. The API itself admits any change to any
//! Interface.

use std::collections::{HashMap, HashSet};

use super::cabling::{lldp_neighbours, names_of};
use super::interface::{Interface, spelling};
use super::objects::{InterfaceConfig, VpcDomain};
use super::{DEVICE, INTERFACE, INTERFACE_CONFIG, NEIGHBOUR_INTERFACE_LABEL};
use crate::inventory::switching::is_management_port;
use crate::inventory::{Inventory, Item};
use crate::net::is_same_host;
use crate::net::vlan::VlanSet;
use crate::object::Key;

pub struct PortRestrictions<'a> {
    inventory: &'a Inventory,
    /// The Interfaces that another names as the far end of its cable.
    far_ends: HashMap<Key, &'a str>,
    peer_links: HashSet<&'a Key>,
    hostnames: Vec<(&'a str, &'a Key)>,
}

impl<'a> PortRestrictions<'a> {
    pub fn new(inventory: &'a Inventory, hostnames: Vec<(&'a str, &'a Key)>) -> Self {
        let far_ends = Interface::all(inventory).iter_with_shadowed().filter_map(|it| {
            Some((it.key().sibling(INTERFACE, it.object.label(NEIGHBOUR_INTERFACE_LABEL)?), it.object.name()))
        });
        let peer_links = VpcDomain::all(inventory).iter_with_shadowed().map(|it| &it.peer_link).collect();
        Self { inventory, far_ends: far_ends.collect(), peer_links, hostnames }
    }

    /// Why the port must not be set. Completes "the port …". `siblings` are all the Interfaces of the
    /// port's Device.
    pub fn of(&self, port: &Interface, siblings: &[&Interface]) -> Option<String> {
        if is_management_port(&port.spec.name) {
            return Some("is the switch's management port".into());
        }
        let uplink = || self.uplink(port).map(|why| format!("is a link between switches: {why}"));
        let peer_link =
            self.peer_links.contains(port.key()).then(|| "is the vPC peer link between two switches".into());
        peer_link.or_else(uplink).or_else(|| routed(port, siblings)).or_else(|| foreign(port, siblings))
    }

    fn uplink(&self, port: &Interface) -> Option<String> {
        let labelled =
            port.object.label(NEIGHBOUR_INTERFACE_LABEL).or(self.far_ends.get(port.key()).copied());
        if let Some(other) = labelled {
            return Some(format!("it is cabled to Interface {other}"));
        }
        let is_switch = |name: &str| self.hostnames.iter().find(|(hostname, _)| is_same_host(hostname, name));
        if let Some((_, device)) =
            lldp_neighbours(self.inventory, port).iter().flat_map(names_of).find_map(is_switch)
        {
            return Some(format!("its LLDP neighbour is {device}"));
        }
        let key = profile_key(port)?;
        Some(format!("{key} gives it {}", InterfaceConfig::all(self.inventory).get(&key)?.uplink_setting?))
    }
}

pub fn profile_key(port: &Interface) -> Option<Key> {
    port.spec.provider_config_ref.key(port.object.namespace()).filter(|key| key.kind == INTERFACE_CONFIG)
}

fn routed(port: &Interface, siblings: &[&Interface]) -> Option<String> {
    if !port.is_physical() && !port.is_bond() {
        return Some(format!("is of type {}, which is not a switched port", port.spec.r#type));
    }
    let child = || siblings.iter().find(|it| it.spec.parent_interface_ref.name == port.object.name());
    let cause = port
        .routing()
        .map(str::to_owned)
        .or_else(|| Some(format!("the subinterface {}", child()?.spec.name)));
    cause.map(|cause| format!("is a routed port: it has {cause}"))
}

/// Why something else decides what the port carries, or why nothing can.
fn foreign(port: &Interface, siblings: &[&Interface]) -> Option<String> {
    let own = spelling(&port.spec.name);
    if let Some(double) = siblings.iter().find(|it| it.key() != port.key() && spelling(&it.spec.name) == own)
    {
        return Some(format!(
            "also has a second Interface object, {}, and the two overwrite each other",
            double.object.name()
        ));
    }
    if let Some(owner) = port.object.owner_keys().find(|owner| owner.kind != DEVICE) {
        return Some(format!("is owned by {owner}, which may revert any change"));
    }
    if port.is_on_ios_xr() {
        return Some(
            "is named like an IOS-XR port, and IronCore's IOS-XR provider ignores VLANs although it \
             reports success"
                .into(),
        );
    }
    let switchport = port.spec.switchport.as_ref()?;
    match switchport.mode.as_str() {
        _ if switchport.is_unmanaged => {
            Some("has a VLAN list that is managed elsewhere (allowedVlansMode is Unmanaged)".into())
        }
        "Trunk" if port.setting().vlans() == VlanSet::all() => {
            Some("is a trunk that carries every VLAN, so it is probably a link between switches".into())
        }
        "Access" | "Trunk" => None,
        mode => Some(format!("has the unknown switchport mode {mode:?}")),
    }
}
