//! A port that is configured on its own object, rather than through a shared attachment.

use serde::{Deserialize, Serialize};

use super::{PortSetting, PortState};
use crate::net::vlan::{Mapping, Vlan};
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
    /// Whether a cable can be plugged into the port, which is not so for a bond or a loopback.
    pub is_physical: bool,
    /// The bond that the port belongs to, or the port itself if it is a bond. A bond that spans two
    /// switches has an object on each.
    pub bond: Option<Key>,
    /// The VXLAN mappings that the switch has for the port's VLANs.
    pub mappings: Vec<Mapping>,
    /// Why the port must not be given a host's VLANs. Completes "the port …".
    pub restriction: Option<String>,
    pub progress: (PortState, Option<String>),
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
