//! What the controller's reports mean, and which changes it cannot make.

use serde_json::json;

use crate::advice::{Code, Result};
use crate::fixture::metal3::*;
use crate::fixture::*;
use crate::inventory::switching::{Fabric, PortState};
use crate::model::port_list;
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Scope;
use crate::plan::Job;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec};
use crate::plan::tests::assert_refused;

const PORT: &str = "SwitchPort/p";

/// A port that is Active in VLAN 120, on a switch with this operating system.
fn active(os: &str) -> Rack {
    let switch = "spec: {provider: {name: s, namespace: t}, ports: {p: {physicalPortName: p1}}}";
    let port = "
        spec: {configuration: {name: c, namespace: t}}
        status: {state: Active, configuration: {untaggedVLAN: 120}}";
    Rack::of(0)
        .add(object(BMO, "AnsibleSwitch", "t/s", &format!("spec: {{os: {os}, bridge: br0}}")))
        .add(object(BMO, "Switch", "t/s", switch))
        .add(object(BMO, "SwitchPortConfiguration", "t/c", "spec: {untaggedVLAN: 120}"))
        .add(object(BMO, "SwitchPort", "t/p", port))
}

fn failing(rack: Rack, state: &str, log: &str) -> Rack {
    let status = json!({"status": {"state": state, "error": format!("{state} state handler error: {log}")}});
    rack.patch(PORT, &status.to_string())
}

fn ansible_log(message: &str) -> String {
    let result = json!({"changed": false, "msg": message});
    let traceback = "  File \"runner.py\", line 1\n".repeat(80);
    format!(
        "Traceback:\n{traceback}\u{1b}[0;31mfatal: [switch]: FAILED! => {result}\u{1b}[0m\nPLAY RECAP\n[exit status 1]"
    )
}

fn state(rack: &Rack) -> (PortState, String) {
    let inventory = rack.inventory();
    let fabric = Fabric::new(&inventory);
    let (state, reason) = port_list::state(&fabric, &fabric.ports_without_host[0]);
    (state, reason.unwrap_or_default())
}

/// Without a VLAN, it clears the port.
fn plan(rack: &Rack, native: Option<u16>, tagged: &str) -> Result<Vec<Job>> {
    let inventory = rack.inventory();
    let fabric = Fabric::new(&inventory);
    let scope = Scope::default();
    let mut planner = PortPlanner::new(&fabric, &scope);
    let target = planner.find(&"port/p".parse().unwrap())?;
    let request = PortRequest::default();
    let wanted = PortSpec {
        native: Some(native.map(Vlan)),
        tagged: VlanSet::read(tagged).ok(),
        ..PortSpec::default()
    };
    Ok(vec![if native.is_some() {
        planner.set(target, &request, &wanted)?
    } else {
        planner.clear(target, &request)?
    }])
}

#[test]
fn a_port_that_cannot_be_read_back_has_not_failed() {
    let unsupported =
        failing(active("eos"), "Active", &ansible_log("Get Port Conf is not implimented for eos"));
    assert_eq!(state(&unsupported).0, PortState::Applied);
    let without_secret = failing(active("fos"), "Active", "Secret \"login\" not found");
    assert_eq!(state(&without_secret).0, PortState::Unverified);
    assert_eq!(outline(&without_secret.check()), [""; 0]);
}

#[test]
fn a_failed_port_is_an_error_with_its_cause_on_one_line() {
    for (log, cause) in [
        (
            ansible_log("Invalid password:\r\nPermission \"denied\""),
            "Invalid password: Permission \"denied\"",
        ),
        ("Traceback:\n  File\nKeyError: 'untaggedVLAN'\n[exit status 1]".into(), "KeyError: 'untaggedVLAN'"),
    ] {
        let rack = failing(active("eos"), "Configuring", &log);
        assert_eq!(state(&rack), (PortState::Failed, cause.into()));
        assert_eq!(outline(&rack.check()), ["error port-failed"]);
    }
    assert_eq!(state(&failing(active("eos"), "Cleaning", &"é".repeat(5000))).1.chars().count(), 300);
}

#[test]
fn a_change_that_the_controller_cannot_make_is_refused() {
    assert!(plan(&active("eos"), Some(121), "5").is_ok());
    assert_refused(plan(&active("openvswitch"), Some(121), ""), "ovs-vsctl add-port br0 p1 tag=VLAN");
    assert!(plan(&active("openvswitch"), Some(120), "").unwrap()[0].steps.is_empty());
    assert_refused(plan(&failing(active("eos"), "Configuring", "timeout"), Some(121), ""), "still retrying");
    assert!(plan(&failing(active("openvswitch"), "Validating", "out of range"), Some(121), "").is_ok());
    for os in ["cumulus", "dellos10"] {
        assert_refused(plan(&active(os), Some(120), "5"), "cannot set a trunk");
    }
}

#[test]
fn clearing_a_port_of_open_vswitch_is_a_risk_and_has_no_undo() {
    let cleared = plan(&active("openvswitch"), None, "").unwrap().remove(0);
    assert_eq!(Vec::from_iter(cleared.risks().map(|risk| risk.code)), [Code::PortRemoved]);
    assert_eq!(cleared.undo, Some(Vec::new()));
    assert!(plan(&active("eos"), None, "").unwrap()[0].risks().next().is_none());

    let idle = active("openvswitch").patch(PORT, "{spec: {configuration: null}, status: {state: Idle}}");
    let undo = plan(&idle, Some(121), "").unwrap().remove(0).undo.unwrap();
    assert_eq!(command_line(&undo[0]), "netplan switch-port clear port/p -n t --allow port-removed");
}
