//! Refuses a setting that the controller could not apply. It wipes a port first, and validates afterwards.

use super::api::NetworkOperator;
use super::port::report;
use super::system::System;
use super::{SYSTEM, system};
use crate::advice::{Note, Result, refusal};
use crate::inventory::Inventory;
use crate::inventory::switching::{Fabric, PortSetting, SwitchPort};
use crate::providers::switching::{PortChange, SwitchApi, clear_port_command, unread_quota};

/// Refuses a new setting that the controller would never apply in place of the present one.
pub fn check_changeable(fabric: &Fabric, change: &PortChange) -> Result<Option<Note>> {
    let inventory = fabric.inventory;
    let view = &change.port;
    let Some((port, setting)) = view.switch_port().zip(change.setting()) else { return Ok(None) };
    let Some(report) = report(inventory, port) else { return Ok(None) };
    let name = port.object.name();
    let clear = clear_port_command(&port.object.key);
    if let Some(system) = system_without_trunks(inventory, port, setting) {
        return Err(refusal!("port {name} cannot have tagged VLANs, because {}", no_trunks(system))
            .hint("Give the port one VLAN with --vlan, or configure the trunk on the switch itself."));
    }
    // The controller may take up a reference at any moment, unless it has found the reference invalid.
    let is_taken_up = port.attachment.is_some() && report.error.is_none();
    let is_reset = (report.is_configured() || is_taken_up)
        && report.applied.as_ref().or(change.before).is_none_or(|old| !old.has_vlans_of(setting));
    if is_reset && let Some(loss) = NetworkOperator.loss_on_clearing(fabric, view) {
        return Err(refusal!(
            "the VLANs of port {name} cannot be changed, because the controller first clears the port, \
             which {}",
            loss.problem
        )
        .suggest(
            "To change the VLANs, first clear the port. That requires --allow port-removed on this command",
            clear,
        )
        .hint(loss.repair));
    }
    if report.is_stuck() && port.attachment.is_some() {
        return Err(refusal!(
            "the controller is still retrying an earlier setting of port {name}, and ignores a new setting \
             until the port has been cleared"
        )
        .suggest("Clear the port first, and wait until the controller has finished", clear.flag("--wait")));
    }
    let system = system::key_of(inventory, port).filter(|_| system::of(inventory, port).is_none());
    let Some(system) = system.filter(|_| is_reset) else { return Ok(None) };
    if inventory.coverage.is_unread(&SYSTEM, &system.namespace) || inventory.malformed.contains_key(system) {
        return Err(refusal!(
            "cannot check whether port {name} survives a change, because {system} could not be read"
        )
        .hint(format!(
            "You need permission to list {}. The role netplan-viewer grants it.",
            SYSTEM.qualified()
        )));
    }
    let warning = format!(
        "{system} was not found, so the switch's operating system is unknown. On Open vSwitch, this change \
         removes port {name} from its bridge."
    );
    Ok(Some(Note::Warning(warning.into())))
}

pub fn check_attachable(fabric: &Fabric, change: &PortChange, tenant: &str) -> Result<Vec<Note>> {
    let inventory = fabric.inventory;
    let mut notes = NetworkOperator.check_cabling(fabric, &change.port)?;
    let Some(port) = change.port.switch_port() else { return Ok(notes) };
    if inventory.switching.rules(port).is_none() && !port.object.is_deleting() {
        let name = port.object.name();
        return Err(refusal!(
            "the VLANs that port {name} allows are unknown, because no Switch that could be read \
             lists the port"
        )
        .hint(
            "You need permission to list switches.metal3.io in the port's namespace. If you work \
             on files, add the Switch with -f.",
        ));
    }
    if unread_quota(inventory, tenant).is_some() {
        return Err(refusal!(
            "the VLAN limit of namespace {tenant} could not be read, and the controller leaves a \
             port without any VLAN if its new setting is outside the limit"
        )
        .hint("You need permission to list switchresourcelimits.metal3.io in that namespace."));
    }
    if change.changes_reference() {
        notes.extend(check_changeable(fabric, change)?);
    }
    Ok(notes)
}

pub fn system_without_trunks<'a>(
    inventory: &'a Inventory,
    port: &SwitchPort,
    setting: &PortSetting,
) -> Option<&'a System> {
    system::of(inventory, port).filter(|system| !system.sets_trunks() && !setting.tagged.is_empty())
}

pub fn no_trunks(system: &System) -> String {
    format!("the controller cannot set a trunk on a switch that runs {}", system.os)
}
