//! A bare-metal host and its NICs.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use super::{ApiName, PortSetting};
use crate::inventory::item;
use crate::net::mac::Mac;
use crate::object::{Key, Object};

pub struct BareMetalHost {
    pub object: Object,
    /// The API that configures switch ports through the host's `interfaces`.
    pub api: ApiName,
    /// The provisioning state, as the host's controller reports it.
    pub state: String,
    pub phase: Phase,
    pub consumer: Option<Key>,
    pub has_image: bool,
    /// The MachineDeployment or control plane for which node reuse keeps the host.
    pub node_reuse: Option<NodeReuse>,
    /// Whether the host is paused, unmanaged or marked unhealthy, so that no Machine can select it.
    pub is_unselectable: bool,
    pub error: Option<String>,
    pub bmc: Option<IpAddr>,
    /// When the host's last provisioning began, which identifies that provisioning. Absent until the first.
    pub last_provisioning_start: Option<String>,
    /// When the host's last provisioning ended, or when it began if it is still under way.
    pub provisioned_at: Option<jiff::Timestamp>,
    /// Whether `switch-port set` has run since the host was last provisioned.
    pub is_prepared: bool,
    /// Whether a Machine or an image has had the host, so that its ports may have been set for that use.
    pub has_been_used: bool,
    /// Whether the host has booted its image. Before that, only its boot NIC carries traffic.
    pub has_booted: bool,
    pub boot_mac: Option<Mac>,
    /// The copy of the hardware data that older releases keep in the host's status.
    pub nics: Vec<PhysicalNic>,
    pub interfaces: Vec<Interface>,
    /// Cabling that a user entered and that no interface stores, by the NIC's MAC or else its name.
    pub stored_cabling: BTreeMap<String, Typed>,
    /// The settings that the controller has passed to Ironic.
    pub applied: Vec<(NicId, PortSetting)>,
    /// Whether the controller finds the interfaces valid, if it has reported on them.
    pub verdict: Option<Result<(), String>>,
}
item!(BareMetalHost in switching.hosts);

#[derive(Debug, PartialEq, Eq)]
pub struct NodeReuse {
    pub name: String,
    pub is_control_plane: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The host must still become `Available` before anything is deployed on it.
    Preparing,
    Available,
    Provisioned,
    /// The host is being taken away from its consumer, if it still has one.
    Deprovisioning,
}

impl BareMetalHost {
    /// Whether the host runs a workload, or may start to at any moment.
    pub fn is_in_use(&self) -> bool {
        self.phase == Phase::Provisioned
            || self.phase == Phase::Available && self.has_image && !self.is_blocked_by_invalid_interfaces()
    }

    /// Whether the controller refuses to provision the host until its interfaces are fixed.
    pub fn is_blocked_by_invalid_interfaces(&self) -> bool {
        self.phase == Phase::Available && matches!(self.verdict, Some(Err(_)))
    }

    pub fn is_unclaimed(&self) -> bool {
        self.phase == Phase::Available
            && self.consumer.is_none()
            && !self.has_image
            && self.node_reuse.is_none()
    }

    /// Whether nothing runs on the host or is about to, also while it is registered and inspected.
    pub fn is_vacant(&self) -> bool {
        matches!(self.phase, Phase::Available | Phase::Preparing)
            && self.consumer.is_none()
            && !self.has_image
            && !self.object.is_deleting()
    }

    /// Whether the host is unclaimed, and nobody has prepared its ports for the next tenant.
    pub fn is_unclaimed_and_unprepared(&self) -> bool {
        self.is_unclaimed() && !self.is_prepared && !self.object.is_deleting()
    }

    pub fn applied_to(&self, nic: &NicId) -> Option<&PortSetting> {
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

/// What a switch announced over LLDP. Any field but the port may be empty.
pub struct Neighbour {
    pub chassis: String,
    pub system_name: String,
    pub port: String,
}

/// A host's request for one NIC's port.
pub struct Interface {
    pub nic: NicId,
    pub attachment: Option<Key>,
    pub cabling: Option<Typed>,
}

/// Cabling as a user entered it.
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

    /// The keys under which the NIC's cabling may be stored, best first.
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
            Err(_) => {
                Err("expected a NIC's name, such as eno1, or its MAC address, such as 00:00:5e:00:53:01"
                    .into())
            }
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
