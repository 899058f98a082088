//! Sets ports through a host's interfaces, which Ironic applies when the host is provisioned.

use serde_json::{Value, json};

use super::edit::{HostChange, edit};
use super::{ATTACHMENT, HOST};
use crate::advice::{Failure, Note, Result, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{
    ApiName, BareMetalHost, Fabric, PortState, PortView, Setting, Wiring, WiringSource,
};
use crate::object::{Key, json};
use crate::providers::switching::{Changes, GROUP, PortChange, SwitchApi, Terms};

use crate::providers::definition_key;

pub const NAME: ApiName = ApiName("bmo");
const DEFINITION: &str = "baremetalhosts.metal3.io";
const MOST_TAGGED: usize = 100;
const INERT: &str =
    "this release of baremetal-operator stores the setting and does nothing; v0.15 is the first to apply it";

static TERMS: Terms = Terms {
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
    requirement: "baremetal-operator has HostNetworkAttachment from v0.14, and applies it from v0.15 with the IronicNetworking feature gate",
};

/// What the installed release does with a host's interfaces, going by its schema.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reconciler {
    Unknown,
    /// Hosts have no such field.
    Absent,
    /// The field is stored, and nothing reads it.
    Inert,
    Present,
}

/// The status field came with the controller, one release after the spec field.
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
    let failure = refusal!("baremetal-operator would not act on {key}: {message}");
    is_gate.then(|| failure.hint("see whether its IronicNetworking feature gate is on"))
}

pub struct Bmo;

impl SwitchApi for Bmo {
    fn terms(&self) -> &'static Terms {
        &TERMS
    }

    fn is_served(&self, inventory: &Inventory) -> bool {
        !inventory.coverage.lacks_api(&ATTACHMENT) && reconciler(inventory) != Reconciler::Absent
    }

    fn fits(&self, inventory: &Inventory, port: &PortView) -> bool {
        let is_anothers =
            port.wiring.as_ref().is_some_and(|it| it.switch_port.is_some() && it.chassis.is_none());
        port.host.is_some() && self.is_served(inventory) && !is_anothers
    }

    fn set(&self, fabric: &Fabric, change: &PortChange) -> Result<Changes> {
        let host = change.port.host.ok_or_else(|| refusal!("no host is known to be cabled to it"))?;
        let mut changes = Changes::default();
        let nic = change.port.nic.clone();
        if let Some((attachment, setting)) = change.attachment().filter(|_| change.is_change()) {
            changes.notes.extend(check_attachable(fabric, host, change, setting)?);
            let typed = change.port.wiring.as_ref().filter(|wiring| wiring.source == WiringSource::Typed);
            let wiring = typed.and_then(|wiring| Some((wiring.chassis?, wiring.port.clone())));
            let attach = HostChange::Attach { nic: nic.clone(), attachment: attachment.clone(), wiring };
            changes.edits.push(edit(&host.object, vec![attach, HostChange::Remember(nic, None)])?);
            // With its feature gate off, it refuses new attachments, but admits references to old ones.
            let is_reused =
                change.changes_reference() && fabric.switching().attachments.get(attachment).is_some();
            changes.probe = TERMS.draft(fabric.inventory, attachment, setting).filter(|_| is_reused);
        } else if change.is_change() {
            // An entry cannot stay without an attachment, and the wiring is to outlast it.
            let wiring = change.port.interface.and_then(|interface| interface.wiring.clone());
            let remember = wiring.map(|wiring| HostChange::Remember(nic.clone(), Some(wiring)));
            let detach = remember.into_iter().chain([HostChange::Detach(nic)]).collect();
            changes.edits.push(edit(&host.object, detach)?);
        }
        explain(&mut changes, fabric.inventory, host, change);
        Ok(changes)
    }

    fn progress(&self, fabric: &Fabric, port: &PortView) -> (PortState, Option<String>) {
        let Some(host) = port.host else { return (PortState::Unattached, None) };
        let applied = host.applied_to(&port.nic);
        let meanwhile = applied.map(|setting| format!("; until then it has {setting}")).unwrap_or_default();
        let (state, reason) = match (&host.verdict, reconciler(fabric.inventory)) {
            _ if port.api().is_none() && applied.is_none() => return (PortState::Unattached, None),
            (None, Reconciler::Inert | Reconciler::Absent) => (PortState::Inert, INERT.to_owned()),
            (Some(Err(message)), _) => (PortState::Failed, message.clone()),
            _ if applied.is_some() && applied == fabric.setting(port) => return (PortState::Applied, None),
            (None, Reconciler::Unknown) if applied.is_none() => (
                PortState::Unverified,
                "no controller has reported on it, and not every release has one".into(),
            ),
            _ if host.is_in_use() => {
                (PortState::Staged, format!("waits until the host is next available{meanwhile}"))
            }
            (None, _) if applied.is_none() => (
                PortState::Staged,
                "waits for baremetal-operator, whose IronicNetworking gate must be on".into(),
            ),
            _ => (PortState::Staged, format!("waits for baremetal-operator{meanwhile}")),
        };
        (state, Some(reason))
    }
}

fn attachment_spec(setting: &Setting) -> Value {
    let mut spec = json!({"mode": setting.mode, "nativeVLAN": setting.native});
    json::set_list(&mut spec, &["allowedVLANs"], setting.tagged.parts());
    setting.mtu.into_iter().for_each(|mtu| json::set(&mut spec, &["mtu"], mtu));
    spec
}

fn check_attachable(
    fabric: &Fabric,
    host: &BareMetalHost,
    change: &PortChange,
    setting: &Setting,
) -> Result<Option<Note>> {
    let count = setting.tagged.len();
    if count > MOST_TAGGED {
        return Err(refusal!("Ironic takes at most {MOST_TAGGED} tagged VLANs on a port, not {count}")
            .hint("tag only those that the host uses"));
    }
    if change.port.wiring.is_none() && fabric.host(&host.object.key).is_some_and(|host| !host.is_inspected) {
        let warning = "The host has no hardware data yet, so its NICs and their wiring were not checked.";
        return Ok(Some(Note::Warning(warning.into())));
    }
    let Wiring { switch, chassis: None, .. } = change.wiring()? else { return Ok(None) };
    let guess = words::did_you_mean(switch, fabric.switching().chassis.iter().map(|it| it.object.name()));
    Err(refusal!("the MAC of switch {switch} is not known{guess}")
        .hint("give --switch a BareMetalSwitch's name or the switch's MAC, and --port the port"))
}

/// Says what follows from a change, and what `--wait` is to wait for.
fn explain(changes: &mut Changes, inventory: &Inventory, host: &BareMetalHost, change: &PortChange) {
    let notes = &mut changes.notes;
    let reconciler = reconciler(inventory);
    let nic = change.port.nic.clone();
    if reconciler == Reconciler::Inert {
        changes.obstacle = Some("this baremetal-operator applies no setting".into());
        return notes.push(Note::Warning(format!("No switch will change: {INERT}.").into()));
    }
    if host.is_in_use() {
        let is_due = host.applied_to(&nic) != change.setting();
        changes.obstacle = is_due.then(|| "the change is staged for the host's next use".into());
        let effect = "Staged: nothing changes on the switch until the host is next available.";
        return notes.push(Note::Effect(effect.into()));
    }
    notes.push(Note::Effect("Ironic sets the switch when the host is provisioned.".into()));
    if host.is_held() && host.has_image {
        notes.push(Note::Effect(
            "The host waits for its interfaces, and is provisioned as soon as they are all valid.".into(),
        ));
    } else if host.consumer.is_some() && change.is_change() {
        notes.push(Note::Warning("A machine has claimed the host. If provisioning starts first, the change waits for the next use.".into()));
    }
    if reconciler == Reconciler::Unknown && inventory.coverage.is_live && host.verdict.is_none() {
        notes.push(Note::Warning(
            "Whether this baremetal-operator acts on the setting is unverified: v0.14 only stores it.".into(),
        ));
    }
    let error = |host: &BareMetalHost| host.verdict.clone().and_then(Result::err);
    changes.follow.push(change.check(&host.object.key, error(host), move |seen, wanted| {
        let host = seen.switching.hosts.iter().next()?;
        let is_pending = host.applied_to(&nic) != wanted;
        Some((error(host), is_pending.then(|| "baremetal-operator has not recorded it".into())))
    }));
}
