//! Reads a SwitchPort, and what its controller reports about it.

use serde::Deserialize;

use super::{CONFIGURATION, Configuration, DEFAULT_NAMESPACE, SWITCH, api};
use crate::advice::words;
use crate::inventory::switching::{PortSetting, SwitchPort};
use crate::inventory::{Entry, Inventory, Item, item};
use crate::object::{Body, Object};
use crate::providers::Decoded;
use crate::providers::contract::{Pointer, non_empty};

/// How the controller's error begins when its poll of a finished port fails.
const POLL_FAILURE: &str = "Active state handler error";

/// The status of a SwitchPort.
pub struct PortReport {
    object: Object,
    pub state: String,
    /// The setting that the controller has finished applying to the switch.
    pub applied: Option<PortSetting>,
    /// Why the controller cannot set or clear the port.
    pub error: Option<String>,
    /// Why the controller cannot read the port back, after it has set the port.
    pub poll_error: Option<String>,
}
item!(PortReport);

impl PortReport {
    /// Whether the controller retries a setting that the switch refuses. It then ignores a new reference.
    pub fn is_stuck(&self) -> bool {
        self.state == "Configuring" && self.error.is_some()
    }

    /// Whether the controller has begun to set the port, and so resets it before any other setting.
    pub fn is_configured(&self) -> bool {
        matches!(self.state.as_str(), "Configuring" | "Active" | "Cleaning")
    }
}

pub fn report<'a>(inventory: &'a Inventory, port: &SwitchPort) -> Option<&'a PortReport> {
    PortReport::all(inventory).get_live(&port.object.key)
}

pub fn read(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        state: String,
        error: String,
        physical_port_name: String,
        configuration: Option<Configuration>,
    }
    let status: Status = body.status()?;
    let is_active = status.state == "Active";
    let is_of_poll = status.error.starts_with(POLL_FAILURE);
    let cause = non_empty(cause(&status.error));
    let port = SwitchPort {
        api: api::NAME,
        switch: object.owner_keys().find(|owner| owner.kind == SWITCH),
        physical_name: non_empty(status.physical_port_name),
        config: None,
        attachment: body.field::<Pointer>("spec.configuration")?.key(CONFIGURATION, DEFAULT_NAMESPACE),
        is_idle: matches!(status.state.as_str(), "" | "Idle"),
        object: object.clone(),
    };
    let report = Entry::new(PortReport {
        object,
        state: status.state,
        applied: status.configuration.filter(|_| is_active).and_then(|it| it.setting().ok()),
        error: cause.clone().filter(|_| !is_of_poll),
        poll_error: cause.filter(|_| is_of_poll && is_active),
    });
    Ok(Entry::new(port).and(|inventory| report.add_to(inventory)))
}

/// The cause in a controller's error, which is usually a Python traceback around the whole log of Ansible.
fn cause(error: &str) -> String {
    #[derive(Deserialize)]
    struct TaskResult {
        msg: String,
    }
    let failed_task = error.rsplit_once("fatal: ").and_then(|(_, task)| {
        let (_, result) = task.split_once("=> ")?;
        serde_json::Deserializer::from_str(result).into_iter::<TaskResult>().next()?.ok()
    });
    let log = error.split_once("state handler error: ").map_or(error, |(_, log)| log);
    let last_line = log.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("[exit status"));
    let cause =
        words::one_line(failed_task.as_ref().map(|task| task.msg.as_str()).or(last_line).unwrap_or(log));
    if cause.ends_with("in table Port") {
        return format!(
            "{cause} (the switch's administrator must add the port to the bridge with `ovs-vsctl add-port \
             BRIDGE PORT tag=VLAN`)"
        );
    }
    cause
}
