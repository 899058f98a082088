//! Sets a SwitchPort. The controller wipes the port immediately, and validates the new setting only
//! afterwards.

use serde_json::{Value, json};

use super::CONFIGURATION;
use crate::advice::{Note, Result, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{ApiName, CablingSource, Fabric, PortSetting, PortState, PortView};
use crate::net::vlan::Vlan;
use crate::object::{Edit, Key, json};
use crate::providers::switching::{
    Changes, GIVE_NAMESPACED_SWITCH, PortChange, SwitchApi, SwitchCapabilities, unread_quota,
};

pub const NAME: ApiName = ApiName("network-operator");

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
        changes.follow.push(change.check(&port.object.key, port.error.clone(), |seen, wanted| {
            let port = seen.switching.ports.iter().next()?;
            let is_done = if wanted.is_some() { port.applied.as_ref() == wanted } else { port.is_idle };
            let state = if port.state.is_empty() { "not reported yet" } else { &port.state };
            Some((port.error.clone(), (!is_done).then(|| format!("the SwitchPort's state is {state}"))))
        }));
        Ok(changes)
    }

    fn progress(&self, fabric: &Fabric, view: &PortView) -> (PortState, Option<String>) {
        let Some(port) = view.switch_port() else { return (PortState::Unattached, None) };
        let wanted = fabric.setting(view);
        match &port.error {
            Some(message) => (PortState::Failed, Some(message.clone())),
            None if port.attachment.is_none() && port.is_idle => (PortState::Unattached, None),
            None if wanted.is_some() && port.applied.as_ref() == wanted => (PortState::Applied, None),
            None => (PortState::Pending, Some("waiting for Metal3's network-operator".into())),
        }
    }
}

fn attachment_spec(setting: &PortSetting) -> Value {
    let mut spec = json!({});
    setting.native.into_iter().for_each(|Vlan(id)| json::set(&mut spec, &["untaggedVLAN"], id));
    if !setting.tagged.is_empty() {
        json::set(&mut spec, &["taggedVLANRange"], setting.tagged.to_string());
    }
    spec
}

fn check_attachable(fabric: &Fabric, change: &PortChange, tenant: &str) -> Result<Option<Note>> {
    let inventory = fabric.inventory;
    let cabling = change.cabling()?;
    let Some(port) = cabling.switch_port else {
        let namespace = change.port.host.map_or("", |host| host.object.namespace());
        let hint = match inventory.switching.switch(namespace, &cabling.switch) {
            Some(switch) => format!(
                "Give one of the switch's ports with --switch and --port: {}.",
                words::some_of(switch.ports.values().map(|it| &it.physical_name), 8)
            ),
            None => GIVE_NAMESPACED_SWITCH.to_owned(),
        };
        return Err(refusal!("no SwitchPort was found for {cabling}").hint(hint));
    };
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
    let warning = format!(
        "{} was matched to its SwitchPort by LLDP data from the host's last inspection. Check that \
         the NIC is still cabled to that port.",
        change.port.name()
    );
    Ok((cabling.source == CablingSource::Lldp).then(|| Note::Warning(warning.into())))
}

/// Points a SwitchPort at a configuration, or at none.
fn refer(port: &mut Value, configuration: Option<&Key>) {
    let path = ["spec", "configuration"];
    match configuration {
        Some(key) => json::set(port, &path, json!({"name": key.name, "namespace": key.namespace})),
        None => json::remove(port, &path),
    }
}
