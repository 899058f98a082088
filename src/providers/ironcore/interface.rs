//! Reads an Interface.

use serde::Deserialize;
use serde::de::{Error, IgnoredAny};
use serde_json::Value;

use super::report::Report;
use super::{DEVICE, INTERFACE};
use crate::inventory::switching::{PortMode, PortSetting, UpDown};
use crate::inventory::{Entry, item};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::{Body, Key, Object};
use crate::providers::Decoded;
use crate::providers::contract::{Pointer, Reference};

pub struct Interface {
    pub object: Object,
    pub device: Key,
    pub spec: Spec,
    pub report: Report,
    pub neighbours: Vec<Neighbour>,
    /// The bond in the Interface's status. The field stays set after the port leaves the bond.
    pub member_of: Pointer,
}
item!(Interface);

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub name: String,
    pub r#type: String,
    pub admin_state: UpDown,
    pub mtu: Option<u32>,
    pub switchport: Option<Switchport>,
    aggregation: Aggregation,
    pub parent_interface_ref: Pointer,
    pub provider_config_ref: Reference,
    ipv4: Option<IgnoredAny>,
    ipv6: Option<IgnoredAny>,
    vrf_ref: Option<IgnoredAny>,
    bfd: Option<IgnoredAny>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Switchport {
    pub mode: String,
    access_vlan: Option<Vlan>,
    native_vlan: Option<Vlan>,
    /// Empty stands for every VLAN.
    #[serde(deserialize_with = "listed")]
    pub allowed_vlans: VlanSet,
    #[serde(rename = "allowedVlansMode", deserialize_with = "is_unmanaged")]
    pub is_unmanaged: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Aggregation {
    member_interface_refs: Vec<Pointer>,
    multichassis: Multichassis,
}

/// The controller ignores the field `enabled`, so only the ID is read.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Multichassis {
    id: Option<u16>,
}

/// A neighbour that the switch sees over LLDP.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Neighbour {
    pub chassis_id: String,
    pub port_id: String,
    pub system_name: String,
    pub expiration_time: Option<jiff::Timestamp>,
    pub validation: String,
}

/// Reads a list of VLAN numbers and of ranges such as `"100..200"`.
fn listed<'de, D: serde::Deserializer<'de>>(from: D) -> Result<VlanSet, D::Error> {
    let part = |item: Value| {
        let text = item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        let range = text.replace("..", "-").parse::<VlanSet>();
        range.map_err(|_| {
            Error::custom(format!("allowedVlans has {text:?}, which is not a VLAN ID or a range of VLAN IDs"))
        })
    };
    Vec::<Value>::deserialize(from)?
        .into_iter()
        .try_fold(VlanSet::default(), |all, item| Ok(all.union(&part(item)?)))
}

fn is_unmanaged<'de, D: serde::Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(String::deserialize(from)? != "Exact")
}

pub fn read(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(Interface {
        device: device_of(&object, body)?,
        spec: body.spec()?,
        report: Report::read(body)?,
        neighbours: body.field("status.neighbors")?,
        member_of: body.field("status.memberOf")?,
        object,
    }))
}

pub fn device_of(object: &Object, body: Body) -> serde_json::Result<Key> {
    Ok(object.key.sibling(DEVICE, body.field::<String>("spec.deviceRef.name")?))
}

/// Normalises a port's name. NX-OS accepts `Eth1/1` for `Ethernet1/1`, and `po1` for `port-channel1`.
pub fn spelling(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let short = |(long, short): (&str, &str)| {
        let rest = name.strip_prefix(long).filter(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))?;
        // SONiC has both `Ethernet0` and `eth0`.
        (short == "po" || rest.contains('/')).then(|| format!("{short}{rest}"))
    };
    [("ethernet", "eth"), ("port-channel", "po")].into_iter().find_map(short).unwrap_or(name)
}

impl Interface {
    pub fn key(&self) -> &Key {
        &self.object.key
    }

    pub fn is_physical(&self) -> bool {
        self.spec.r#type == "Physical"
    }

    pub fn is_bond(&self) -> bool {
        self.spec.r#type == "Aggregate"
    }

    pub fn members(&self) -> impl Iterator<Item = Key> {
        self.spec.aggregation.member_interface_refs.iter().map(|it| self.key().sibling(INTERFACE, &it.name))
    }

    pub fn has_member(&self, other: &Self) -> bool {
        self.spec.aggregation.member_interface_refs.iter().any(|it| it.name == other.object.name())
    }

    pub fn multichassis_id(&self) -> Option<u16> {
        self.spec.aggregation.multichassis.id
    }

    /// The field that makes the Interface a routed port.
    pub fn routing(&self) -> Option<&'static str> {
        let Spec { ipv4, ipv6, vrf_ref, bfd, .. } = &self.spec;
        let fields = [("ipv4", ipv4), ("ipv6", ipv6), ("vrfRef", vrf_ref), ("bfd", bfd)];
        fields.into_iter().find_map(|(name, value)| value.map(|_| name))
    }

    /// Whether the port's name has the form that IOS-XR uses, such as `TenGigE0/0/0/1`.
    pub fn is_on_ios_xr(&self) -> bool {
        self.spec.name.matches('/').count() >= 3
            || self.spec.name.to_ascii_lowercase().starts_with("bundle-ether")
    }

    pub fn is_on_nx_os(&self) -> bool {
        spelling(&self.spec.name)
            .strip_prefix("eth")
            .is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()) && it.contains('/'))
    }

    pub fn setting(&self) -> PortSetting {
        let vlans = match &self.spec.switchport {
            Some(port) if port.mode == "Access" => {
                PortSetting::new(port.access_vlan, VlanSet::default(), None)
            }
            Some(port) if port.mode == "Trunk" && !port.is_unmanaged => {
                let allowed =
                    if port.allowed_vlans.is_empty() { &VlanSet::all() } else { &port.allowed_vlans };
                let tagged = allowed.without(&port.native_vlan.into_iter().collect());
                PortSetting { mode: PortMode::Trunk, native: port.native_vlan, tagged, mtu: None }
            }
            _ => PortSetting::default(),
        };
        PortSetting { mtu: self.spec.mtu, ..vlans }
    }

    /// Whether the Interface has exactly these VLANs. NX-OS passes a native VLAN only if the allowed VLANs
    /// list it too.
    pub fn carries(&self, wanted: &PortSetting) -> bool {
        let own = self.setting();
        let is_listed = self.spec.switchport.as_ref().is_some_and(|it| it.allowed_vlans == wanted.vlans());
        own.mode == wanted.mode && own.has_vlans_of(wanted) && (own.mode == PortMode::Access || is_listed)
    }
}
