//! A bare-metal host and its NICs.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use super::{ApiName, Setting};
use crate::inventory::item;
use crate::net::mac::Mac;
use crate::object::{Key, Object};

pub struct BareMetalHost {
    pub object: Object,
    /// The API that sets ports through its interfaces.
    pub api: ApiName,
    /// The provisioning state, in its controller's words.
    pub state: String,
    pub phase: Phase,
    pub consumer: Option<Key>,
    pub has_image: bool,
    /// Only this group's machines may take it.
    pub kept_for: Option<KeptFor>,
    /// It is paused, unmanaged or marked unhealthy, so no machine takes it.
    pub is_withheld: bool,
    pub error: Option<String>,
    pub bmc: Option<IpAddr>,
    /// Tells one provisioning of the host from the next. Absent until the first.
    pub last_use: Option<String>,
    /// When its last provisioning ended, or began if it is still under way.
    pub provisioned_at: Option<jiff::Timestamp>,
    /// `switch-port set` has run since the host was last provisioned.
    pub is_prepared: bool,
    pub boot_mac: Option<Mac>,
    /// The copy of its hardware data that older releases keep in the status.
    pub nics: Vec<PhysicalNic>,
    pub interfaces: Vec<Interface>,
    /// Wiring that was typed and is in no interface, by the NIC's MAC or else its name.
    pub remembered: BTreeMap<String, Typed>,
    /// What Ironic has been told.
    pub applied: Vec<(NicId, Setting)>,
    /// The controller's verdict on the interfaces, if it has given one.
    pub verdict: Option<Result<(), String>>,
}
item!(BareMetalHost in switching.hosts);

#[derive(Debug, PartialEq, Eq)]
pub struct KeptFor {
    pub name: String,
    pub is_control_plane: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Passes through `Available` before anything is deployed on it.
    Preparing,
    Available,
    Provisioned,
    /// Its consumer, if it still has one, is leaving.
    Deprovisioning,
}

impl BareMetalHost {
    /// Whether it runs a workload, or starts to at any moment.
    pub fn is_in_use(&self) -> bool {
        self.phase == Phase::Provisioned
            || self.phase == Phase::Available && self.has_image && !self.is_held()
    }

    /// Whether its controller waits for its interfaces to be mended before it provisions it.
    pub fn is_held(&self) -> bool {
        self.phase == Phase::Available && matches!(self.verdict, Some(Err(_)))
    }

    pub fn is_unclaimed(&self) -> bool {
        self.phase == Phase::Available
            && self.consumer.is_none()
            && !self.has_image
            && self.kept_for.is_none()
    }

    /// Whatever its ports carry would pass to the next tenant, and nobody has said that it should.
    pub fn is_handed_back(&self) -> bool {
        self.is_unclaimed() && !self.is_prepared && !self.object.is_deleting()
    }

    pub fn applied_to(&self, nic: &NicId) -> Option<&Setting> {
        self.applied.iter().find(|(id, _)| id.is(nic)).map(|(_, setting)| setting)
    }
}

/// What inspection found on the host of the same name.
pub struct Hardware {
    pub object: Object,
    pub nics: Vec<PhysicalNic>,
}
item!(Hardware in switching.hardware);

pub struct PhysicalNic {
    pub id: NicId,
    pub is_pxe: bool,
    pub lease: Option<IpAddr>,
    pub neighbour: Option<Neighbour>,
}

/// What a switch said of itself over LLDP. Any part but the port may be empty.
pub struct Neighbour {
    pub chassis: String,
    pub system_name: String,
    pub port: String,
}

/// A host's request for one NIC's port.
pub struct Interface {
    pub nic: NicId,
    pub attachment: Option<Key>,
    pub wiring: Option<Typed>,
}

/// Wiring as a person gave it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Typed {
    /// `NAME`, `NAMESPACE/NAME` or a MAC.
    pub switch: String,
    pub port: String,
}

/// A NIC's name, its MAC, or both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NicId {
    pub name: Option<String>,
    pub mac: Option<Mac>,
}

impl NicId {
    pub fn new(name: &str, mac: &str) -> Self {
        Self { name: (!name.is_empty()).then(|| name.to_owned()), mac: mac.parse().ok() }
    }

    pub fn is(&self, other: &Self) -> bool {
        match self.mac.zip(other.mac) {
            Some((own, theirs)) => own == theirs,
            None => self.name.is_some() && self.name == other.name,
        }
    }

    /// The keys under which its wiring may be remembered, best first.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.mac.map(|mac| mac.to_string()).into_iter().chain(self.name.clone())
    }
}

impl FromStr for NicId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_name =
            !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b));
        match text.parse() {
            Ok(mac) => Ok(Self { name: None, mac: Some(mac) }),
            Err(_) if is_name => Ok(Self::new(text, "")),
            Err(_) => Err("write a NIC's name, like eno1, or its MAC, like 00:00:5e:00:53:01".into()),
        }
    }
}

impl fmt::Display for NicId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => f.write_str(name),
            None => self.mac.iter().try_for_each(|mac| mac.fmt(f)),
        }
    }
}
