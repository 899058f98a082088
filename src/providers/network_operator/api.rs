//! Sets a SwitchPort. The controller wipes the port immediately, and validates the new setting only
//! afterwards.

use serde_json::{Value, json};

use super::checks::{check_attachable, check_changeable, no_trunks, system_without_trunks};
use super::port::report;
use super::{CONFIGURATION, system};
use crate::advice::{Note, Result, quoted, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{ApiName, CablingSource, Fabric, PortSetting, PortState, PortView};
use crate::net::vlan::Vlan;
use crate::object::{Edit, Key, json};
use crate::providers::switching::{
    Changes, ClearingLoss, GIVE_NAMESPACED_SWITCH, PortChange, SwitchApi, SwitchCapabilities, cabling,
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
            let hint = match fabric.switches.switch(namespace, &cabling.switch) {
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

fn attachment_spec(setting: &PortSetting) -> Value {
    let mut spec = json!({});
    setting.native.into_iter().for_each(|Vlan(id)| json::set(&mut spec, &["untaggedVLAN"], id));
    if !setting.tagged.is_empty() {
        json::set(&mut spec, &["taggedVLANRange"], setting.tagged.to_string());
    }
    spec
}

/// Points a SwitchPort at a configuration, or at none.
fn refer(port: &mut Value, configuration: Option<&Key>) {
    let path = ["spec", "configuration"];
    match configuration {
        Some(key) => json::set(port, &path, json!({"name": key.name, "namespace": key.namespace})),
        None => json::remove(port, &path),
    }
}
