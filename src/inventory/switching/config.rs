//! A port that is configured on its own object, rather than through a shared attachment.

use serde::{Deserialize, Serialize};

use super::{PortSetting, PortState};
use crate::net::vlan::{Mapping, Vlan, VlanSet};
use crate::object::Key;

pub struct PortConfig {
    /// The port's setting, or its bond's if it is in one. The setting has no VLAN if the port is not
    /// switched or if its VLANs are unknown.
    pub setting: PortSetting,
    /// The VLAN in which the switch keeps unused ports.
    pub idle_vlan: Option<Vlan>,
    pub admin: UpDown,
    /// The link state that the switch's controller last saw.
    pub link: Option<UpDown>,
    /// Whether the switch has recently heard from a device at the other end of the cable.
    pub has_neighbour: bool,
    /// Whether a cable can be plugged into the port, which is not so for a bond or a loopback.
    pub is_physical: bool,
    /// The bond that the port belongs to, or the port itself if it is a bond. A bond that spans two
    /// switches has an object on each.
    pub bond: Option<Key>,
    /// What the bond's object and the port's own object ask for. Empty for a port that is in no bond.
    pub bond_parts: Vec<BondPart>,
    /// The VXLAN mappings that the switch has for the port's VLANs.
    pub mappings: Vec<Mapping>,
    /// Why the port must not be given a host's VLANs. Completes "the port …".
    pub restriction: Option<String>,
    pub progress: (PortState, Option<String>),
}

/// One of the objects that make up a bond. They are written one after another, so they can disagree.
pub struct BondPart {
    pub key: Key,
    pub is_member: bool,
    pub setting: PortSetting,
    pub admin: UpDown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all(serialize = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum UpDown {
    #[default]
    Up,
    Down,
}

impl PortConfig {
    pub fn is_idle(&self) -> bool {
        self.is_idle_with(&self.setting)
    }

    /// Whether a setting has nothing but the idle VLAN of this port's switch.
    pub fn is_idle_with(&self, setting: &PortSetting) -> bool {
        setting.tagged.is_empty() && self.idle_vlan.is_some() && setting.native == self.idle_vlan
    }

    /// The VLANs that the port or its bond is set to, apart from the idle VLAN of an unused port.
    pub fn vlans_in_use(&self) -> VlanSet {
        let settings = self.bond_parts.iter().map(|part| &part.setting).chain([&self.setting]);
        let in_use = settings.filter(|setting| !self.is_idle_with(setting));
        in_use.fold(VlanSet::default(), |all, setting| all.union(&setting.vlans()))
    }

    /// The words that are shown beside the port's state.
    pub fn marks(&self) -> Vec<&'static str> {
        let marks = [self.is_idle().then_some("idle"), (self.admin == UpDown::Down).then_some("shut")];
        marks.into_iter().flatten().collect()
    }

    /// Whether the port has VLANs other than the idle VLAN.
    pub fn is_attached(&self) -> bool {
        self.setting.has_vlans() && !self.is_idle()
    }
}
