//! Sets ports through a host's interfaces, which Ironic applies when the host is provisioned.

use serde_json::{Value, json};

use super::edit::{HostChange, edit};
use super::{ATTACHMENT, HOST, SWITCH};
use crate::advice::{Failure, Note, Result, refusal, words};
use crate::inventory::switching::{
    ApiName, BareMetalHost, Cabling, CablingSource, Fabric, PortSetting, PortState, PortView,
};
use crate::inventory::{Completeness, Inventory};
use crate::object::{Key, json};
use crate::providers::switching::{Changes, GROUP, PortChange, SwitchApi, SwitchCapabilities, cabling};

use crate::providers::definition_key;

pub const NAME: ApiName = ApiName("bmo");
const DEFINITION: &str = "baremetalhosts.metal3.io";
const MAX_TAGGED_VLANS: usize = 100;
const INERT: &str = "the installed baremetal-operator stores port settings but never applies them (v0.15 is the \
    first release that does)";

static CAPABILITIES: SwitchCapabilities = SwitchCapabilities {
    name: NAME,
    controller: "baremetal-operator",
    kind: ATTACHMENT,
    attachment_spec: Some(attachment_spec),
    is_immediate: false,
    resets_ports: false,
    sets_mtu: true,
    shuts_ports: false,
    maps_vxlan: false,
    tags_boot_nic: false,
    needs_native_vlan: true,
    has_tenants: false,
    definition: Some(DEFINITION),
    requirement: "--api bmo requires baremetal-operator v0.15 or later with the IronicNetworking feature \
        gate. v0.14 has HostNetworkAttachment, but does not apply it.",
};

/// What the installed release does with a host's interfaces, according to its schema.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reconciler {
    Unknown,
    /// Hosts have no such field.
    Absent,
    /// The field is stored, and nothing reads it.
    Inert,
    Present,
}

/// Tells the releases apart by their fields. The status field was added with the reconciler, one release
/// after the spec field.
fn reconciler(inventory: &Inventory) -> Reconciler {
    let definition = inventory.definitions.get_live(&definition_key(DEFINITION));
    let has = |name| definition.map(|definition| definition.fields.iter().any(|(_, field)| field == name));
    match (has("spec.networkInterfaces"), has("status.appliedNetworkAttachmentConfigs")) {
        _ if inventory.coverage.lacks_api(&HOST) => Reconciler::Absent,
        (None, _) => Reconciler::Unknown,
        (Some(false), _) => Reconciler::Absent,
        (_, Some(true)) => Reconciler::Present,
        _ => Reconciler::Inert,
    }
}

pub fn explain_rejection(key: &Key, message: &str) -> Option<Failure> {
    let (webhook, reason) = message.split_once("denied the request")?;
    let is_gate = webhook.contains(GROUP) && (reason.contains("IronicNetworking") || reason.contains("gate"));
    let failure = refusal!("baremetal-operator rejected {key}: {message}");
    is_gate.then(|| {
        failure.hint("Check that baremetal-operator runs with the IronicNetworking feature gate enabled.")
    })
}

pub struct Bmo;

impl SwitchApi for Bmo {
    fn capabilities(&self) -> &'static SwitchCapabilities {
        &CAPABILITIES
    }

    fn is_served(&self, inventory: &Inventory) -> bool {
        !inventory.coverage.lacks_api(&ATTACHMENT) && reconciler(inventory) != Reconciler::Absent
    }

    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool {
        let is_anothers =
            port.cabling.as_ref().is_some_and(|it| it.switch_port.is_some() && it.chassis.is_none());
        port.host.is_some() && self.is_served(inventory) && !is_anothers
    }

    /// A release without the reconciler applies nothing. If there is a BareMetalSwitch for the port's switch,
    /// the user may still mean to store the setting for an upgrade.
    fn is_ineffective(&self, inventory: &Inventory, port: &PortView) -> bool {
        let mac = port.cabling.as_ref().and_then(|cabling| cabling.chassis);
        let may_have_switch = inventory.coverage.is_unread(&SWITCH, "")
            || inventory.switching.chassis.iter().any(|switch| switch.mac == mac);
        reconciler(inventory) == Reconciler::Inert && !may_have_switch
    }

    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes> {
        let host = change
            .port
            .host
            .ok_or_else(|| refusal!("no BareMetalHost is known to be cabled to this port"))?;
        let mut changes = Changes::default();
        let nic = change.port.nic.clone();
        if change.is_change()
            && let Some((attachment, setting)) = change.attachment()
        {
            changes.notes.extend(check_attachable(fabric, host, change, setting)?);
            let typed = change.port.cabling.as_ref().filter(|cabling| cabling.source == CablingSource::Typed);
            let cabling = typed.and_then(|cabling| Some((cabling.chassis?, cabling.port.clone())));
            let attach = HostChange::Attach { nic: nic.clone(), attachment: attachment.clone(), cabling };
            changes.edits.push(edit(&host.object, vec![attach, HostChange::StoreCabling(nic, None)])?);
            // With its feature gate off, baremetal-operator rejects new attachments but admits references
            // to existing ones.
            let is_reused =
                change.changes_reference() && fabric.switching().attachments.get(attachment).is_some();
            if is_reused {
                changes.probe = CAPABILITIES.draft(fabric.inventory, attachment, setting);
            }
        } else if change.is_change() {
            // The schema allows no entry without an attachment, so the entry's cabling moves to an
            // annotation.
            let cabling = change.port.interface.and_then(|interface| interface.cabling.clone());
            let remember = cabling.map(|cabling| HostChange::StoreCabling(nic.clone(), Some(cabling)));
            let detach = remember.into_iter().chain([HostChange::Detach(nic)]).collect();
            changes.edits.push(edit(&host.object, detach)?);
        }
        explain(&mut changes, fabric.inventory, host, change);
        Ok(changes)
    }

    fn check_cabling(&self, fabric: &Fabric, port: &PortView) -> Result<Vec<Note>> {
        let Cabling { switch, chassis, source, .. } = cabling(port)?;
        let known = &fabric.switching().chassis;
        let Some(mac) = chassis else {
            let guess = words::did_you_mean(switch, known.iter().map(|it| it.object.name()));
            return Err(refusal!(
                "baremetal-operator needs the MAC address of switch {switch}, but that address is unknown{guess}"
            )
            .hint(
                "Pass --switch with the name of a BareMetalSwitch or the switch's MAC address, and --port \
                 with the port's name.",
            ));
        };
        let coverage = &fabric.inventory.coverage;
        let is_unknown = *source == CablingSource::Typed
            && coverage.knows(&SWITCH, "") == Completeness::Complete
            && known.iter().all(|it| it.mac != *chassis);
        let warning = format!(
            "No {SWITCH} has the MAC address {mac}. Ironic cannot configure a switch that it does not know, so \
             check the address or create the {SWITCH}."
        );
        Ok(Vec::from_iter(is_unknown.then(|| Note::Warning(warning.into()))))
    }

    fn progress(&self, fabric: &Fabric, port: &PortView) -> (PortState, Option<String>) {
        let Some(host) = port.host else { return (PortState::Unattached, None) };
        let applied = host.applied_to(&port.nic);
        let meanwhile =
            applied.map(|setting| format!("; until then the port has {setting}")).unwrap_or_default();
        let (state, reason) = match (&host.verdict, reconciler(fabric.inventory)) {
            _ if port.api().is_none() && applied.is_none() => return (PortState::Unattached, None),
            (None, Reconciler::Inert | Reconciler::Absent) => (PortState::Inert, INERT.to_owned()),
            (Some(Err(message)), _) => (PortState::Failed, message.clone()),
            _ if applied.is_some() && applied == fabric.setting(port) => return (PortState::Applied, None),
            (None, Reconciler::Unknown) if applied.is_none() => (
                PortState::Unverified,
                "baremetal-operator has not reported on this setting, and releases before v0.15 never \
                 apply it"
                    .into(),
            ),
            _ if host.is_in_use() => (
                PortState::Staged,
                format!("the change applies after the host is deprovisioned and available again{meanwhile}"),
            ),
            (None, _) if applied.is_none() => (
                PortState::Pending,
                "waiting for baremetal-operator, which must run with the IronicNetworking \
                 feature gate"
                    .into(),
            ),
            _ => (PortState::Pending, format!("waiting for baremetal-operator{meanwhile}")),
        };
        (state, Some(reason))
    }
}

fn attachment_spec(setting: &PortSetting) -> Value {
    let mut spec = json!({"mode": setting.mode, "nativeVLAN": setting.native});
    json::set_list(&mut spec, &["allowedVLANs"], setting.tagged.parts());
    setting.mtu.into_iter().for_each(|mtu| json::set(&mut spec, &["mtu"], mtu));
    spec
}

fn check_attachable(
    fabric: &Fabric,
    host: &BareMetalHost,
    change: &PortChange,
    setting: &PortSetting,
) -> Result<Vec<Note>> {
    let count = setting.tagged.len();
    if count > MAX_TAGGED_VLANS {
        return Err(refusal!(
            "Ironic allows at most {MAX_TAGGED_VLANS} tagged VLANs on a port, but {count} were requested"
        )
        .hint("Tag only the VLANs that the host uses."));
    }
    if change.port.cabling.is_none() && fabric.host(&host.object.key).is_some_and(|host| !host.is_inspected) {
        let warning =
            "The host has not been inspected yet, so the NIC names and their cabling were not checked.";
        return Ok(vec![Note::Warning(warning.into())]);
    }
    Bmo.check_cabling(fabric, &change.port)
}

/// Adds the notes about what a change causes, and the check that `--wait` follows.
fn explain(changes: &mut Changes, inventory: &Inventory, host: &BareMetalHost, change: &PortChange) {
    let notes = &mut changes.notes;
    let reconciler = reconciler(inventory);
    let nic = change.port.nic.clone();
    if reconciler == Reconciler::Inert {
        changes.obstacle = Some("the installed baremetal-operator never applies port settings".into());
        return notes.push(Note::Warning(format!("No switch will change, because {INERT}.").into()));
    }
    if host.is_in_use() {
        let is_due = host.applied_to(&nic) != change.setting();
        changes.obstacle =
            is_due.then(|| "the change is staged, and applies only after the host is deprovisioned".into());
        let effect = "The change is staged. The switch port does not change until the host has been \
            deprovisioned and is available again.";
        return notes.push(Note::Effect(effect.into()));
    }
    let effect = match change.setting() {
        Some(_) => "Ironic configures the switch port when the host is provisioned.",
        None => {
            "The switch does not change now. Ironic will no longer apply these VLANs when the host is \
             provisioned."
        }
    };
    notes.push(Note::Effect(effect.into()));
    if host.is_blocked_by_invalid_interfaces() && host.has_image {
        notes.push(Note::Effect(
            "Invalid network interfaces are blocking the host's provisioning. Provisioning starts as \
             soon as all of them are valid."
                .into(),
        ));
    } else if host.consumer.is_some() && change.is_change() {
        notes.push(Note::Warning(
            "A Machine has already claimed the host. If provisioning starts before \
             baremetal-operator sees this change, the change applies only to the host's next use."
                .into(),
        ));
    }
    if reconciler == Reconciler::Unknown && inventory.coverage.is_live && host.verdict.is_none() {
        notes.push(Note::Warning(
            "The version of baremetal-operator could not be determined. Check that it is v0.15 or \
             later, because v0.14 stores port settings but never applies them to the switch."
                .into(),
        ));
    }
    let error = |host: &BareMetalHost| host.verdict.clone().and_then(Result::err);
    changes.follow.push(change.check(&host.object.key, error(host), move |seen, wanted| {
        let host = seen.switching.hosts.iter().next()?;
        let is_pending = host.applied_to(&nic) != wanted;
        Some((
            error(host),
            is_pending.then(|| "baremetal-operator has not passed the change to Ironic yet".into()),
        ))
    }));
}
