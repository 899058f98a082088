//! Setting, listing and clearing under the network-operator.

use super::rack::*;
use crate::support::*;

fn reference(rack: &Rack, port: &str) -> Value {
    rack.get("SwitchPort", port)["spec"]["configuration"].clone()
}

/// Does what the controller would once the switch has the setting.
fn activate(rack: &Rack, port: &str) {
    let spec = rack.get(CONFIGURATION, text(&reference(rack, port)["name"]))["spec"].clone();
    rack.patch_status("SwitchPort", port, json!({"state": "Active", "configuration": spec}));
}

#[test]
fn a_port_is_set_followed_restored_and_cleared() {
    let rack = Rack::new();
    rack.operator_switch(&[json!({})]);
    rack.draft(CONFIGURATION, "shut").spec(json!({"untaggedVLAN": 100, "disable": true})).create();
    let waiting = rack.prepare("set port/p1 --vlan 100 -y --wait").spawn();
    eventually("the port is patched", || reference(&rack, "p1").is_object());
    assert_eq!(reference(&rack, "p1"), json!({"name": "vlan-100", "namespace": rack.namespace}));
    activate(&rack, "p1");
    waiting.wait().success().stderr_has("link will drop");
    rack.run("list")
        .success()
        .stdout_has("applied")
        .stderr_has("sets `disable`")
        .stderr_has("[port-setting-ignored]");

    let changed = rack.run("set port/p1 --native 100 --tagged 7,5-6 -y -o json");
    rack.run("list port/p1").success().stdout_has("5-7").stdout_has("pending");
    rack.undo(&changed);
    assert_eq!(reference(&rack, "p1")["name"], "vlan-100");
    rack.patch_status("SwitchPort", "p1", json!({"error": "switch unreachable"}));
    rack.run("list").success().stdout_has("failed").stderr_has("switch unreachable");
    rack.run("clear port/p1 -y").success();
    assert_eq!(reference(&rack, "p1"), Value::Null);
}

#[test]
fn staging_is_refused_because_the_port_would_change_at_once() {
    let rack = Rack::new();
    rack.operator_switch(&[json!({})]);
    rack.run("set port/p1 --vlan 100 --stage -y").code(1).stderr_has("changes a port immediately");
    assert_eq!(reference(&rack, "p1"), Value::Null);

    rack.run("set port/p1 --vlan 100 -y").success();
    rack.run("clear port/p1 --stage -y").code(1).stderr_has("changes a port immediately");
    assert_eq!(reference(&rack, "p1")["name"], "vlan-100");
}

#[test]
fn port_and_tenant_limits_are_checked_before_the_port_is_touched() {
    let rack = Rack::alone();
    rack.operator_switch(&[
        json!({"disabled": true}),
        json!({"trunkDisable": true}),
        json!({"vlanRange": "2000-2050"}),
        json!({}),
    ]);
    let tenants = json!({"a": {"namespace": rack.namespace, "vlanRange": "2000-2089"}});
    rack.draft("SwitchResource", "all").status(json!({"tenantLimits": tenants})).create();
    let source = json!({"name": "all", "namespace": rack.namespace});
    rack.draft("SwitchResourceLimit", "user-limit")
        .status(json!({"vlanRange": "2000-2099", "switchResourceRef": source}))
        .create();
    for (line, problem) in [
        ("p1 --vlan 2000", "is disabled"),
        ("p2 --native 2000 --tagged 2001", "does not allow tagged VLANs"),
        ("p3 --vlan 2051", "does not allow VLAN 2051 (it allows only VLANs 2000-2050)"),
        ("p4 --vlan 2100", "user-limit"),
        ("p4 --vlan 2095", "allows only VLANs 2000-2089"),
        ("p4 --vlan 2000 --mtu 9000", "cannot set an MTU"),
    ] {
        rack.run(&format!("set port/{line} -y")).code(1).stderr_has(problem);
    }
    let blind = rack.user("blind").allow(&["*"], &["switches", "switchports", "switchportconfigurations"]);
    rack.prepare("set port/p4 --vlan 2000 -y")
        .kubeconfig(&blind.kubeconfig)
        .run()
        .code(1)
        .stderr_has("could not be read");
    assert!(rack.list(CONFIGURATION).is_empty());

    let other = rack.neighbour();
    rack.run(&format!("set port/p4 --vlan 5 --tenant {} -y", other.namespace)).success();
    rack.run("set port/p4 --vlan 6 -y").success();
    assert_eq!(reference(&rack, "p4"), json!({"name": "vlan-6", "namespace": other.namespace}));

    let back = format!("set port/p4 --vlan 2000 --tenant {} -y", rack.namespace);
    rack.run(&back).code(1).stderr_has("--allow tenant-boundary");
    rack.undo(&rack.run(&format!("{back} --allow tenant-boundary -o json")));
    assert_eq!(reference(&rack, "p4")["namespace"], other.namespace);
}

#[test]
fn a_host_reaches_its_ports_by_lldp_or_by_stored_cabling() {
    let rack = Rack::new();
    rack.operator_switch(&[json!({}), json!({}), json!({}), json!({})]);
    rack.host(1, "available").create();
    rack.bare_metal_switch();
    rack.run("set h1 --nic eno2 --vlan 100 -y").code(2).stderr_has("--api");
    rack.run("set h1 --nic eno2 --vlan 100 -y --api network-operator").success().stderr_has("LLDP");
    rack.run("set h1 --nic eno2 --vlan 100 -y --api bmo").code(1).stderr_has("two controllers");
    rack.run(&format!("set h1 --nic eno4 --vlan 100 --switch {} --port Eth1/4 -y", rack.switch_name()))
        .success();
    rack.run("set h1 --nic eno4 --vlan 101 -y").success();
    assert_eq!([&reference(&rack, "p2")["name"], &reference(&rack, "p4")["name"]], ["vlan-100", "vlan-101"]);
    rack.run("set port/p1 --native 5 --tagged 6 -y").code(1).stderr_has("boot NIC");
    assert_eq!(rack.interfaces("h1"), Value::Null);

    rack.run("clear --unclaimed -y").success().stdout_is("");
    rack.hand_back("h1");
    rack.run("clear --unclaimed -y").success();
    assert_eq!([reference(&rack, "p2"), reference(&rack, "p4")], [Value::Null, Value::Null]);
}

#[test]
fn a_running_host_loses_its_links_only_if_allowed_and_one_at_a_time() {
    let rack = Rack::new();
    rack.operator_switch(&[json!({}), json!({}), json!({})]);
    rack.host(1, "provisioned").create();
    rack.claim_host("h1");
    let set = "set h1 --from-template --native 100 --api network-operator";
    rack.run(&format!("{set} -y"))
        .code(1)
        .stderr_has("would lose its link")
        .stderr_has("--allow traffic-cut");
    assert_eq!(reference(&rack, "p2"), Value::Null);
    let set = format!("{set} --allow traffic-cut");

    rack.run(&format!("{set} -y --timeout 1s")).code(1).stderr_has("timed out");
    assert!(reference(&rack, "p2").is_object() && reference(&rack, "p3").is_null());
    activate(&rack, "p2");
    rack.run(&format!("{set} -y")).success();
    assert_eq!(reference(&rack, "p2"), reference(&rack, "p3"));
}
