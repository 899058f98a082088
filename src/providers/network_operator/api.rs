//! Sets a SwitchPort. The controller wipes the port immediately, and validates the new setting only
//! afterwards.

use serde_json::{Value, json};

use super::port::PortReport;
use super::system::System;
use super::{CONFIGURATION, SYSTEM, system};
use crate::advice::{Command, Note, Result, quoted, refusal, words};
use crate::inventory::switching::{
    ApiName, CablingSource, Fabric, PortSetting, PortState, PortView, SwitchPort,
};
use crate::inventory::{Inventory, Item};
use crate::net::vlan::Vlan;
use crate::object::{Edit, Key, json};
use crate::providers::switching::{
    Changes, ClearingLoss, GIVE_NAMESPACED_SWITCH, PortChange, SwitchApi, SwitchCapabilities, cabling,
    unread_quota,
};

pub const NAME: ApiName = ApiName("network-operator");
/// Part of the error of every switch system that cannot be read. The word that follows is misspelled upstream.
const READING_IS_UNSUPPORTED: &str = "Get Port Conf is not";

static CAPABILITIES: SwitchCapabilities = SwitchCapabilities {
    name: NAME,
    controller: "Metal3's network-operator",
    kind: CONFIGURATION,
    attachment_spec: Some(attachment_spec),
    is_immediate: true,
    resets_ports: true,
    sets_mtu: false,
    shuts_ports: false,
    maps_vxlan: false,
    tags_boot_nic: false,
    needs_native_vlan: false,
    has_tenants: true,
    definition: None,
    requirement: "--api network-operator requires the last revision (January 2022) of Metal3's \
        network-operator prototype, which has the SwitchPort CRD.",
};

pub struct NetworkOperator;

impl SwitchApi for NetworkOperator {
    fn capabilities(&self) -> &'static SwitchCapabilities {
        &CAPABILITIES
    }

    fn fits(&self, _: &Inventory, port: &PortView) -> bool {
        port.switch_port().is_some_and(|port| port.api == NAME)
    }

    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes> {
        let view = &change.port;
        let mut changes = Changes::default();
        if change.is_change()
            && let Some((attachment, _)) = change.attachment()
        {
            changes.notes.extend(check_attachable(fabric, change, &attachment.namespace)?);
        }
        changes.edits.extend(change.store_entered_cabling()?);
        let Some(port) = view.switch_port() else { return Ok(changes) };
        if change.changes_reference() {
            let reference = change.goal.attachment.clone();
            changes.edits.push(Edit::new(&port.object, move |port| refer(port, reference.as_ref()))?);
            changes.notes.push(match view.host {
                Some(_) => Note::Effect("Metal3's network-operator changes the switch immediately.".into()),
                None => Note::Warning(
                    "The link will drop while the port is reset. No known host is cabled to this port, \
                     so check what uses it."
                        .into(),
                ),
            });
        }
        let old_error = report(fabric.inventory, port).and_then(|report| report.error.clone());
        changes.follow.push(change.check(&port.object.key, old_error, |seen, wanted| {
            let port = seen.switching.ports.iter().next()?;
            let report = report(seen, port)?;
            let is_done = if wanted.is_some() { report.applied.as_ref() == wanted } else { port.is_idle };
            let state = if report.state.is_empty() { "not reported yet" } else { &report.state };
            Some((report.error.clone(), (!is_done).then(|| format!("the SwitchPort's state is {state}"))))
        }));
        Ok(changes)
    }

    fn check_without_editing(&self, fabric: &Fabric, change: &PortChange) -> Result<()> {
        check_changeable(fabric, change).map(drop)
    }

    fn check_cabling(&self, fabric: &Fabric, view: &PortView) -> Result<Vec<Note>> {
        let cabling = cabling(view)?;
        if cabling.switch_port.is_none() {
            let namespace = view.host.map_or("", |host| host.object.namespace());
            let hint = match fabric.switching().switch(namespace, &cabling.switch) {
                Some(switch) => format!(
                    "Give one of the switch's ports with --switch and --port: {}.",
                    words::some_of(switch.ports.values().map(|it| &it.physical_name), 8)
                ),
                None => GIVE_NAMESPACED_SWITCH.to_owned(),
            };
            return Err(refusal!("no SwitchPort was found for {cabling}").hint(hint));
        }
        let warning = format!(
            "{} was matched to its SwitchPort by LLDP data from the host's last inspection. Check that \
             the NIC is still cabled to that port.",
            view.name()
        );
        Ok(Vec::from_iter((cabling.source == CablingSource::Lldp).then(|| Note::Warning(warning.into()))))
    }

    fn loss_on_clearing(&self, fabric: &Fabric, view: &PortView) -> Option<ClearingLoss> {
        let system =
            system::of(fabric.inventory, view.switch_port()?).filter(|it| it.removes_cleared_ports())?;
        let bridge = &system.bridge;
        let port = &view.cabling.as_ref()?.port;
        Some(ClearingLoss {
            problem: format!(
                "removes port {port} from the Open vSwitch bridge {bridge}, and the controller cannot add it \
                 back"
            ),
            repair: format!(
                "Before the port can be set again, the switch's administrator must run `ovs-vsctl add-port {} \
                 {} tag=VLAN` on the switch, with the port's next VLAN. Without a tag, the port carries every \
                 VLAN.",
                quoted(bridge),
                quoted(port)
            ),
        })
    }

    fn progress(&self, fabric: &Fabric, view: &PortView) -> (PortState, Option<String>) {
        let Some(port) = view.switch_port() else { return (PortState::Unattached, None) };
        let Some(report) = report(fabric.inventory, port) else { return (PortState::Unattached, None) };
        let wanted = fabric.setting(view);
        let is_applied = wanted.is_some() && report.applied.as_ref() == wanted;
        let (state, reason) = match (&report.error, &report.poll_error) {
            (Some(error), _) => (PortState::Failed, error.clone()),
            _ if port.attachment.is_none() && port.is_idle => return (PortState::Unattached, None),
            _ if !is_applied => (PortState::Pending, "waiting for Metal3's network-operator".into()),
            _ if let Some(system) =
                wanted.and_then(|it| system_without_trunks(fabric.inventory, port, it)) =>
            {
                (PortState::Failed, no_trunks(system))
            }
            (_, None) => return (PortState::Applied, None),
            (_, Some(error)) if error.contains(READING_IS_UNSUPPORTED) => (
                PortState::Applied,
                "the controller has set the port, but cannot read ports back from this kind of switch".into(),
            ),
            (_, Some(error)) => (
                PortState::Unverified,
                format!("the controller has set the port, but now cannot read it back: {error}"),
            ),
        };
        (state, Some(reason))
    }
}

fn report<'a>(inventory: &'a Inventory, port: &SwitchPort) -> Option<&'a PortReport> {
    PortReport::all(inventory).get_live(&port.object.key)
}

fn system_without_trunks<'a>(
    inventory: &'a Inventory,
    port: &SwitchPort,
    setting: &PortSetting,
) -> Option<&'a System> {
    system::of(inventory, port).filter(|system| !system.sets_trunks() && !setting.tagged.is_empty())
}

fn no_trunks(system: &System) -> String {
    format!("the controller cannot set a trunk on a switch that runs {}", system.os)
}

fn attachment_spec(setting: &PortSetting) -> Value {
    let mut spec = json!({});
    setting.native.into_iter().for_each(|Vlan(id)| json::set(&mut spec, &["untaggedVLAN"], id));
    if !setting.tagged.is_empty() {
        json::set(&mut spec, &["taggedVLANRange"], setting.tagged.to_string());
    }
    spec
}

/// Refuses a new setting that the controller would never apply in place of the present one.
fn check_changeable(fabric: &Fabric, change: &PortChange) -> Result<Option<Note>> {
    let inventory = fabric.inventory;
    let view = &change.port;
    let Some((port, setting)) = view.switch_port().zip(change.setting()) else { return Ok(None) };
    let Some(report) = report(inventory, port) else { return Ok(None) };
    let name = port.object.name();
    let clear = Command::new("switch-port clear").target(format!("port/{name}"));
    let clear = clear.namespace(port.object.namespace());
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

fn check_attachable(fabric: &Fabric, change: &PortChange, tenant: &str) -> Result<Vec<Note>> {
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

/// Points a SwitchPort at a configuration, or at none.
fn refer(port: &mut Value, configuration: Option<&Key>) {
    let path = ["spec", "configuration"];
    match configuration {
        Some(key) => json::set(port, &path, json!({"name": key.name, "namespace": key.namespace})),
        None => json::remove(port, &path),
    }
}
