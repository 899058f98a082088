//! Switches, their ports, and what a port can be set to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::PortConfig;
use crate::inventory::item;
use crate::net::mac::Mac;
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::{Key, Object};

/// As `--api` spells it.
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
pub struct Setting {
    pub mode: PortMode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native: Option<Vlan>,
    #[serde(skip_serializing_if = "VlanSet::is_empty")]
    pub tagged: VlanSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu: Option<u32>,
}

impl Setting {
    pub fn new(native: Option<Vlan>, tagged: VlanSet, mtu: Option<u32>) -> Self {
        Self { mode: if tagged.is_empty() { PortMode::Access } else { PortMode::Trunk }, native, tagged, mtu }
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
    pub setting: Setting,
    /// The fields that it sets although they never reach a switch.
    pub ignored: Vec<String>,
}
item!(Attachment in switching.attachments);

/// A switch that is known by its MAC, and without ports.
pub struct Chassis {
    pub object: Object,
    pub mac: Option<Mac>,
}
item!(Chassis in switching.chassis);

/// A switch that lists its ports.
pub struct Switch {
    pub object: Object,
    pub api: ApiName,
    /// What it calls itself over LLDP, under an API that knows. Otherwise that is the object's name.
    pub hostname: Option<String>,
    /// What all the names that it takes for one port have in common.
    pub spelling: fn(&str) -> String,
    /// By the name of the SwitchPort.
    pub ports: BTreeMap<String, PortRules>,
}
item!(Switch in switching.switches);

pub struct PortRules {
    pub physical_name: String,
    pub is_disabled: bool,
    pub forbids_tags: bool,
    /// Or why the range cannot be read.
    pub range: Result<VlanSet, String>,
}

impl PortRules {
    /// Those of a port that takes any setting.
    pub fn open(physical_name: String) -> Self {
        Self { physical_name, is_disabled: false, forbids_tags: false, range: Ok(VlanSet::all()) }
    }

    /// Completes "the port …".
    pub fn objection(&self, setting: &Setting) -> Option<String> {
        match &self.range {
            _ if self.is_disabled => Some("is disabled".into()),
            _ if self.forbids_tags && !setting.tagged.is_empty() => Some("forbids tagged VLANs".into()),
            Err(problem) => Some(format!("has a range that cannot be read: {problem}")),
            Ok(range) => {
                let outside = setting.vlans().without(range);
                (!outside.is_empty()).then(|| format!("permits {}, not {outside}", range.phrase()))
            }
        }
    }
}

pub struct SwitchPort {
    pub object: Object,
    pub api: ApiName,
    pub switch: Option<Key>,
    pub physical_name: Option<String>,
    /// Under an API without attachments. The fields below are for the others.
    pub config: Option<PortConfig>,
    pub attachment: Option<Key>,
    /// In its controller's words.
    pub state: String,
    /// What its controller has finished putting on the switch.
    pub applied: Option<Setting>,
    /// Its controller has no setting on it, and is not working on one.
    pub is_idle: bool,
    pub error: Option<String>,
}
item!(SwitchPort in switching.ports);

impl SwitchPort {
    pub fn is_attached(&self) -> bool {
        self.attachment.is_some() || self.config.as_ref().is_some_and(PortConfig::is_attached)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.native {
            _ if self.tagged.is_empty() => f.write_str(&self.vlans().phrase())?,
            Some(native) => write!(f, "native {native}, tagged {}", self.tagged)?,
            None => write!(f, "tagged {}", self.tagged)?,
        }
        self.mtu.iter().try_for_each(|mtu| write!(f, ", MTU {mtu}"))
    }
}

/// How far a port's setting has come, going only by what its controller has reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PortState {
    Unattached,
    Applied,
    Staged,
    Failed,
    Inert,
    Unverified,
}
