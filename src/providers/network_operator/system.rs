//! The operating system of a switch, which decides what the controller can do to its ports.

use super::{DEFAULT_NAMESPACE, SYSTEM};
use crate::inventory::switching::SwitchPort;
use crate::inventory::{Entry, Inventory, Item, item};
use crate::object::{Body, Key, Object};
use crate::providers::Decoded;
use crate::providers::contract::Pointer;

/// An AnsibleSwitch.
pub struct System {
    pub object: Object,
    pub os: String,
    pub bridge: String,
}
item!(System);

impl System {
    /// Whether resetting a port deletes it from its bridge. No task of the controller adds a port.
    pub fn removes_cleared_ports(&self) -> bool {
        self.os == "openvswitch"
    }

    /// The trunk task for Dell OS10 always fails, and the task for Cumulus succeeds without setting any VLAN.
    pub fn sets_trunks(&self) -> bool {
        !matches!(self.os.as_str(), "dellos10" | "cumulus")
    }
}

/// A Switch's reference to its AnsibleSwitch.
pub struct SystemLink {
    object: Object,
    system: Option<Key>,
}
item!(SystemLink);

pub fn read(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(System { object, os: body.field("spec.os")?, bridge: body.field("spec.bridge")? }))
}

impl SystemLink {
    pub fn read(switch: &Object, body: Body) -> serde_json::Result<Self> {
        let key = |path| body.field::<Pointer>(path).map(|it| it.key(SYSTEM, DEFAULT_NAMESPACE));
        // The controller keeps the first provider in the status, and ignores later changes of the spec.
        Ok(Self { object: switch.clone(), system: key("status.provider")?.or(key("spec.provider")?) })
    }
}

/// The key of the AnsibleSwitch through which a port is configured.
pub fn key_of<'a>(inventory: &'a Inventory, port: &SwitchPort) -> Option<&'a Key> {
    let (switch, _) = inventory.switching.rules(port)?;
    SystemLink::all(inventory).get_live(&switch.object.key)?.system.as_ref()
}

pub fn of<'a>(inventory: &'a Inventory, port: &SwitchPort) -> Option<&'a System> {
    System::all(inventory).get(key_of(inventory, port)?)
}
