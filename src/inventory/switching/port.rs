//! Switches, their ports, and what a port can be set to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::PortConfig;
use crate::inventory::item;
use crate::net::mac::Mac;
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::{Key, Object, marks};

/// The name of an API, as `--api` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ApiName(pub &'static str);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PortMode {
    #[default]
    Access,
    Trunk,
    Hybrid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PortSetting {
    pub mode: PortMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Vlan>,
    #[serde(skip_serializing_if = "VlanSet::is_empty")]
    pub tagged: VlanSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
}

impl PortSetting {
    pub fn new(native: Option<Vlan>, tagged: VlanSet, mtu: Option<u32>) -> Self {
        Self { mode: if tagged.is_empty() { PortMode::Access } else { PortMode::Trunk }, native, tagged, mtu }
    }

    pub fn access(vlan: Vlan) -> Self {
        Self::new(Some(vlan), VlanSet::default(), None)
    }

    pub fn has_vlans(&self) -> bool {
        self.native.is_some() || !self.tagged.is_empty()
    }

    pub fn has_vlans_of(&self, other: &Self) -> bool {
        self.native == other.native && self.vlans() == other.vlans()
    }

    pub fn vlans(&self) -> VlanSet {
        self.tagged.union(&self.native.into_iter().collect())
    }
}

/// A setting that ports refer to.
pub struct Attachment {
    pub object: Object,
    pub api: ApiName,
    pub setting: PortSetting,
    /// The fields that the attachment sets although no controller applies them to a switch.
    pub ignored: Vec<String>,
}
item!(Attachment in switching.attachments);

/// A switch that is known by its MAC and does not list its ports.
pub struct Chassis {
    pub object: Object,
    pub mac: Option<Mac>,
}
item!(Chassis in switching.chassis);

/// A switch that lists its ports.
pub struct Switch {
    pub object: Object,
    pub api: ApiName,
    /// The name that the switch announces over LLDP, if its API reports one. Otherwise the object's name is
    /// used.
    pub hostname: Option<String>,
    /// Normalises a port's name, so that all spellings that the switch accepts compare equal.
    pub spelling: fn(&str) -> String,
    /// The rules of each port, by the name of its SwitchPort.
    pub ports: BTreeMap<String, PortRules>,
}
item!(Switch in switching.switches);

pub struct PortRules {
    pub physical_name: String,
    pub is_disabled: bool,
    pub forbids_tags: bool,
    /// The allowed VLANs, or why they cannot be read.
    pub range: Result<VlanSet, String>,
}

impl PortRules {
    /// The rules of a port that accepts any setting.
    pub fn open(physical_name: String) -> Self {
        Self { physical_name, is_disabled: false, forbids_tags: false, range: Ok(VlanSet::all()) }
    }

    /// Why the rules forbid a setting. Completes "the port …".
    pub fn objection(&self, setting: &PortSetting) -> Option<String> {
        match &self.range {
            _ if self.is_disabled => Some("is disabled".into()),
            _ if self.forbids_tags && !setting.tagged.is_empty() => {
                Some("does not allow tagged VLANs".into())
            }
            Err(problem) => Some(format!("has a VLAN range that is not valid: {problem}")),
            Ok(range) => {
                let outside = setting.vlans().without(range);
                (!outside.is_empty())
                    .then(|| format!("does not allow {} (it allows {})", outside.phrase(), range.only()))
            }
        }
    }
}

pub struct SwitchPort {
    pub object: Object,
    pub api: ApiName,
    pub switch: Option<Key>,
    pub physical_name: Option<String>,
    /// The port's own configuration, under an API without attachments.
    pub config: Option<PortConfig>,
    pub attachment: Option<Key>,
    /// Whether the controller has applied no attachment to the port, and is not working on one.
    pub is_idle: bool,
}
item!(SwitchPort in switching.ports);

impl SwitchPort {
    /// The namespace for which `switch-port set` has set the port while it had no host.
    pub fn declared_tenant(&self) -> Option<&str> {
        self.object.annotation(marks::TENANT)
    }

    pub fn is_attached(&self) -> bool {
        self.attachment.is_some() || self.config.as_ref().is_some_and(PortConfig::is_attached)
    }
}

impl fmt::Display for PortSetting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.native {
            _ if self.tagged.is_empty() => f.write_str(&self.vlans().phrase())?,
            Some(native) => write!(f, "native VLAN {native}, tagged {}", self.tagged.phrase())?,
            None => write!(f, "tagged {}", self.tagged.phrase())?,
        }
        self.mtu.iter().try_for_each(|mtu| write!(f, ", MTU {mtu}"))
    }
}

/// Whether the switch has a port's setting, according to the port's controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PortState {
    Unattached,
    Applied,
    /// The setting is stored for the next time that the host is provisioned.
    Staged,
    /// The controller has yet to apply the setting. Scripts know this state as `staged` too.
    #[serde(rename = "staged")]
    Pending,
    Failed,
    Inert,
    Unverified,
}

impl PortState {
    /// The state as CSV spells it, which is the same as in JSON.
    pub fn keyword(self) -> String {
        if self == Self::Pending { Self::Staged.to_string() } else { self.to_string() }
    }
}
