//! The effects and warnings that the preview shows for a change.

use super::INTERFACE;
use super::edit::InterfaceChange;
use super::interface::Interface;
use super::objects::Device;
use crate::advice::{Note, words};
use crate::inventory::Item;
use crate::inventory::switching::{BareMetalHost, Fabric, UpDown};
use crate::providers::gitops;
use crate::providers::switching::PortChange;

pub fn of(
    fabric: &Fabric,
    change: &PortChange,
    host: Option<&BareMetalHost>,
    whole: &[&Interface],
    wanted: &InterfaceChange,
) -> Vec<Note> {
    let edited = Vec::from_iter(whole.iter().filter(|port| !wanted.is_met_by(port)));
    let mut effects = Vec::new();
    let mut warnings = Vec::new();
    let is_down = wanted.admin == Some(UpDown::Down);
    let loss = if is_down { "The link goes down immediately" } else { "The switch changes immediately" };
    match host {
        _ if edited.is_empty() => {}
        Some(_) => effects.push(format!("{loss}.")),
        None => {
            warnings.push(format!("{loss}. No known host is cabled to this port, so check what uses it."))
        }
    }
    if whole.len() > 1 && !edited.is_empty() {
        let bonds =
            whole.iter().filter(|it| it.is_bond()).map(|it| format!("{} {}", it.device.name, it.spec.name));
        effects.push(format!(
            "The change applies to the whole bond, including all member ports: {}.",
            words::join(bonds, " and ")
        ));
    }
    if change.setting().is_none()
        && let Some(idle) = &wanted.vlans
    {
        effects.push(format!(
            "The port moves to {idle}, the switch's idle VLAN for unused ports. The port's \
             {INTERFACE} is not deleted."
        ));
    }
    if wanted.admin.is_none() && change.port.config().is_some_and(|it| it.admin == UpDown::Down) {
        warnings.push(format!(
            "The port {} is shut down and stays down. To bring it up, use `switch-port set` with --up.",
            change.port.name()
        ));
    }
    for port in edited {
        let key = port.key();
        let is_alone = whole.len() == 1;
        if is_down && is_alone && port.is_on_nx_os() {
            warnings.push(
                "On NX-OS, IronCore's network-operator may report success although the link stays up. \
                 Use --wait to check that the link goes down."
                    .into(),
            );
        }
        if is_alone && !port.member_of.name.is_empty() {
            warnings.push(format!(
                "{key} was a member of bond {}, which no longer lists it. The port may still be in that \
                 bond on the switch.",
                port.member_of.name
            ));
        }
        if !port.object.is_from_file()
            && let Some(manager) = gitops::manager(&port.object)
        {
            warnings.push(format!(
                "{key} is managed by {manager}, which may revert this change. To make the change \
                 last, edit the Interface's manifest with -f."
            ));
        }
        if Device::all(fabric.inventory)
            .get(&port.device)
            .is_some_and(|it| it.phase.is_none() && !it.object.is_from_file())
        {
            warnings.push(format!(
                "{} has no status, so the change may not reach the switch. Check that IronCore's \
                 network-operator is running.",
                port.device
            ));
        }
    }
    let effects = effects.into_iter().map(|text| Note::Effect(text.into()));
    effects.chain(warnings.into_iter().map(|text| Note::Warning(text.into()))).collect()
}
