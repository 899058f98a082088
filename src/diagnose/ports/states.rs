//! `port-failed` and `port-setting-ignored`: settings that have not reached the switch.

use super::PortInScope;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{Attachment, Fabric, PortState, UpDown};
use crate::model::port_list;

pub(super) fn failed(fabric: &Fabric, port: &PortInScope) -> Option<Finding> {
    let view = port.view;
    let is_for_hosts = port.host.is_some() || view.config().is_none_or(|config| config.restriction.is_none());
    let (PortState::Failed, Some(reason)) = port_list::state(fabric, view) else { return None };
    let finding = Finding::new(Code::PortFailed, port.key, format!("{} has failed: {reason}", port.name()));
    is_for_hosts.then(|| {
        finding.hint(
            "The switch may still have the port's earlier VLANs. Correct the cause, or give the port another \
             setting with `switch-port set` or `switch-port clear`.",
        )
    })
}

pub(super) fn link_up_despite_shutdown(port: &PortInScope) -> Option<Finding> {
    let config = port.view.config().filter(|it| it.admin == UpDown::Down && it.link == Some(UpDown::Up))?;
    let message = format!("{} is set to be shut down, but its link is still reported as up", port.name());
    let hint = "To make the controller read the link again, run `switch-port set` for the port with --down \
        --wait. If the link stays up, shut the port down on the switch itself.";
    (config.progress.0 != PortState::Pending)
        .then(|| Finding::new(Code::PortSettingIgnored, port.key, message).warning().hint(hint))
}

pub(super) fn ignored_setting(attachment: &Attachment) -> Option<Finding> {
    let key = &attachment.object.key;
    let fields = Some(&attachment.ignored).filter(|it| !it.is_empty())?;
    let message = format!(
        "{key} sets {}, which the controller never applies to a switch, so the setting has no effect",
        words::join(fields.iter().map(|field| format!("`{field}`")), " and ")
    );
    let finding = Finding::new(Code::PortSettingIgnored, key, message).warning();
    Some(finding.hint(
        "Configure this on the switch itself. Then use `switch-port set` to give the ports a setting \
         that has only VLANs. Do not edit the object, because that resets every port that uses it.",
    ))
}
