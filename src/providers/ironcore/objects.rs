//! Reads the kinds around an Interface: Device, VLAN, EVPNInstance, EthernetSegment, and NX-OS's VPCDomain
//! and InterfaceConfig.

use std::net::IpAddr;

use serde_json::{Map, Value};

use super::interface::device_of;
use super::report::Report;
use super::{INTERFACE, PAUSED, VLAN};
use crate::inventory::switching::ReservedVlan;
use crate::inventory::{Entry, item};
use crate::net::parse_address;
use crate::net::vlan::{Vlan, Vni};
use crate::object::{Body, Key, Object};
use crate::providers::Decoded;
use crate::providers::contract::non_empty;

pub struct Device {
    pub object: Object,
    pub hostname: Option<String>,
    /// Absent until the controller has seen the Device.
    pub phase: Option<String>,
    is_paused: bool,
    is_unreachable: bool,
}
item!(Device);

pub struct VlanObject {
    pub object: Object,
    pub device: Key,
    pub id: Vlan,
    pub is_down: bool,
    pub bridged_by: Option<String>,
    pub report: Report,
}
item!(VlanObject);

/// An EVPNInstance.
pub struct EvpnInstance {
    pub object: Object,
    pub device: Key,
    pub vni: Vni,
    /// The VLAN object that is bridged. Absent for a routed EVPNInstance.
    pub vlan: Option<Key>,
    /// The fields on which all the switches of a segment must agree.
    pub shared: Map<String, Value>,
    pub report: Report,
}
item!(EvpnInstance);

/// One switch's part of a bond that spans several switches through EVPN multihoming.
pub struct EthernetSegment {
    pub object: Object,
    pub aggregate: Key,
    /// The identifier that all parts of the bond have. Absent until the switch has reported one that it derives.
    pub esi: Option<String>,
}
item!(EthernetSegment);

/// A VPCDomain: one switch's side of a pair that shares bonds.
pub struct VpcDomain {
    pub object: Object,
    pub device: Key,
    pub domain: u32,
    pub peer_link: Key,
    /// The keepalive addresses of this switch and of the other switch in the pair.
    pub keepalive: Option<(IpAddr, IpAddr)>,
}
item!(VpcDomain);

/// An InterfaceConfig.
pub struct InterfaceConfig {
    pub object: Object,
    /// The setting that only a link between switches has.
    pub uplink_setting: Option<&'static str>,
}
item!(InterfaceConfig);

impl Device {
    /// Why the controller does not reconcile the Device's objects. Completes "the Device …".
    pub fn why_not_reconciled(&self) -> Option<String> {
        match &self.phase {
            _ if self.object.is_deleting() => Some("is being deleted".into()),
            _ if self.is_paused || self.object.annotations.contains_key(PAUSED) => Some("is paused".into()),
            _ if self.is_unreachable => Some("is unreachable".into()),
            phase => phase
                .as_ref()
                .filter(|it| *it != "Running")
                .map(|it| format!("is in phase {it}, not Running")),
        }
    }
}

pub fn device(object: Object, body: Body) -> Decoded {
    let device = Device {
        hostname: non_empty(body.field("status.hostname")?),
        phase: non_empty(body.field("status.phase")?),
        is_paused: body.field("spec.paused")?,
        is_unreachable: Report::read(body)?.condition("Reachable").is_some_and(|it| it.status == "False"),
        object,
    };
    let flaws = ReservedVlan::flaws(&device.object);
    Ok(Entry::with_flaws(device, flaws))
}

pub fn vlan(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(VlanObject {
        device: device_of(&object, body)?,
        id: Vlan(body.field("spec.id")?),
        is_down: body.field::<String>("spec.adminState")? == "Down",
        bridged_by: non_empty(body.field("status.bridgedBy.name")?),
        report: Report::read(body)?,
        object,
    }))
}

pub fn segment(object: Object, body: Body) -> Decoded {
    let mut shared: Map<String, Value> = body.spec()?;
    shared.retain(|field, _| ["multicastGroupAddress", "routeTargets"].contains(&field.as_str()));
    let is_bridged = body.field::<String>("spec.type").is_ok_and(|it| it == "Bridged");
    let vlan = non_empty(body.field("spec.vlanRef.name")?).map(|name| object.key.sibling(VLAN, name));
    Ok(Entry::new(EvpnInstance {
        device: device_of(&object, body)?,
        vni: body.field("spec.vni")?,
        vlan: if is_bridged { vlan } else { None },
        shared,
        report: Report::read(body)?,
        object,
    }))
}

pub fn ethernet_segment(object: Object, body: Body) -> Decoded {
    let esi = non_empty(body.field("spec.esi")?).or(non_empty(body.field("status.esi")?));
    Ok(Entry::new(EthernetSegment {
        aggregate: object.key.sibling(INTERFACE, body.field::<String>("spec.interfaceRef.name")?),
        esi: esi.map(|esi| esi.to_ascii_lowercase()),
        object,
    }))
}

pub fn pairing(object: Object, body: Body) -> Decoded {
    let end = |path| body.field::<String>(path).map(|text| parse_address(&text).ok());
    Ok(Entry::new(VpcDomain {
        device: device_of(&object, body)?,
        domain: body.field("spec.domainId")?,
        peer_link: object.key.sibling(INTERFACE, body.field::<String>("spec.peer.interfaceRef.name")?),
        keepalive: end("spec.peer.keepalive.source")?.zip(end("spec.peer.keepalive.destination")?),
        object,
    }))
}

pub fn profile(object: Object, body: Body) -> Decoded {
    let is_network = body.field::<String>("spec.spanningTree.portType")? == "Network";
    let tracks_core: bool = body.field("spec.evpnMultihoming.coreTracking")?;
    let uplink_setting = is_network
        .then_some("spanning-tree port type Network")
        .or(tracks_core.then_some("EVPN core tracking"));
    Ok(Entry::new(InterfaceConfig { object, uplink_setting }))
}
