//! A port that is configured on its own object, rather than through a shared attachment.

use serde::{Deserialize, Serialize};

use super::{PortState, Setting};
use crate::net::vlan::{Mapping, Vlan};
use crate::object::Key;

pub struct PortConfig {
    /// That of its bond, if it is in one. It has no VLAN if the port is not switched, or they are unknown.
    pub setting: Setting,
    /// Where its switch keeps ports that nobody uses.
    pub idle_vlan: Option<Vlan>,
    pub admin: UpDown,
    /// As its controller last saw it.
    pub link: Option<UpDown>,
    /// A cable can be plugged into it, unlike into a bond or a loopback.
    pub is_physical: bool,
    /// The bond that it is in, or is. One that spans two switches has an object on each.
    pub bond: Option<Key>,
    /// Those of its VLANs, on its switch.
    pub mappings: Vec<Mapping>,
    /// Why it is not for a host's VLANs. Completes "the port …".
    pub bar: Option<String>,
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
    pub fn is_idle_with(&self, setting: &Setting) -> bool {
        setting.tagged.is_empty() && self.idle_vlan.is_some() && setting.native == self.idle_vlan
    }

    /// What its VLANs alone do not tell.
    pub fn marks(&self) -> Vec<&'static str> {
        let marks = [self.is_idle().then_some("idle"), (self.admin == UpDown::Down).then_some("shut")];
        marks.into_iter().flatten().collect()
    }

    /// Whether it has VLANs that somebody means to use.
    pub fn is_attached(&self) -> bool {
        self.setting.has_vlans() && !self.is_idle()
    }
}
