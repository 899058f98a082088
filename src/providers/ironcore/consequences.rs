//! What the preview says will follow from a change.

use super::INTERFACE;
use super::edit::Wanted;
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
    wanted: &Wanted,
) -> Vec<Note> {
    let edited = Vec::from_iter(whole.iter().filter(|port| !wanted.is_met_by(port)));
    let mut effects = Vec::new();
    let mut warnings = Vec::new();
    let is_down = wanted.admin == Some(UpDown::Down);
    let loss = if is_down { "The link goes down at once" } else { "The switch changes at once" };
    match host {
        _ if edited.is_empty() => {}
        Some(_) => effects.push(format!("{loss}.")),
        None => warnings.push(format!("{loss}, and it is not known what is cabled to the port.")),
    }
    if whole.len() > 1 && !edited.is_empty() {
        let bonds =
            whole.iter().filter(|it| it.is_bond()).map(|it| format!("{} {}", it.device.name, it.spec.name));
        effects.push(format!("The whole bond changes, with its members: {}.", words::join(bonds, " and ")));
    }
    if let Some(idle) = wanted.vlans.as_ref().filter(|_| change.setting().is_none()) {
        effects.push(format!("The port moves to the switch's idle {idle}, and its {INTERFACE} stays."));
    }
    if wanted.admin.is_none()
        && change.setting().is_some()
        && change.port.config().is_some_and(|it| it.admin == UpDown::Down)
    {
        warnings.push(format!("{} is shut down, and stays so without --up.", change.port.name()));
    }
    for port in edited {
        let key = port.key();
        let is_alone = whole.len() == 1;
        if is_down && is_alone && port.is_on_nx_os() {
            warnings.push(
                "On NX-OS the controller may report success and leave the link up. Only --wait tells.".into(),
            );
        }
        if is_alone && !port.member_of.name.is_empty() {
            warnings.push(format!(
                "{key} was in bond {}, which no longer lists it. The switch may still have it there.",
                port.member_of.name
            ));
        }
        warnings.extend(gitops::manager(&port.object).filter(|_| !port.object.is_from_file()).map(
            |manager| {
                format!("{key} is managed by {manager}, which may set it back. Change its manifest with -f.")
            },
        ));
        if Device::all(fabric.inventory)
            .get(&port.device)
            .is_some_and(|it| it.phase.is_none() && !it.object.is_from_file())
        {
            warnings.push(format!("No controller has reported on {}.", port.device));
        }
    }
    let effects = effects.into_iter().map(|text| Note::Effect(text.into()));
    effects.chain(warnings.into_iter().map(|text| Note::Warning(text.into()))).collect()
}
