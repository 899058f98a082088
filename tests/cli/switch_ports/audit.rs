//! What `check` finds about switch ports.

use super::rack::*;
use crate::support::*;

fn fix(rack: &Rack, finding: &Value) {
    rack.shell(&format!("{} -y", text(&finding["fixes"][0]))).run().success();
}

#[test]
fn vlan_mismatch_fires_until_its_fix_has_run_and_never_for_unmanaged_ports() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.claim_host("h1");
    assert!(rack.found("vlan-mismatch").is_empty());
    rack.run("set h1 --nic eno2,eno3 --native 100 --tagged 110 --ignore-network-data -y").success();
    let findings = rack.found("vlan-mismatch");
    assert_eq!((&findings[0]["severity"], &findings[0]["machine"]), (&json!("error"), &json!("worker")));
    fix(&rack, &findings[0]);
    assert!(rack.found("vlan-mismatch").is_empty());
}

#[test]
fn vlan_outside_limit_fires_for_tenants_and_ports() {
    let rack = Rack::alone();
    rack.operator_switch(&[json!({"vlanRange": "700-710"})]);
    rack.run("set port/p1 --vlan 700 -y").success();
    rack.limit("700-799");
    assert!(rack.found("vlan-outside-limit").is_empty());
    rack.patch(CONFIGURATION, "vlan-700", json!({"spec": {"untaggedVLAN": 800}}));
    let findings = rack.found("vlan-outside-limit");
    let mut kinds: Vec<_> = findings.iter().map(|finding| text(&finding["object"]["kind"])).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["SwitchPort", CONFIGURATION]);
}

#[test]
fn port_left_attached_fires_only_once_a_prepared_host_has_been_used() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno1,eno2 --vlan 100 -y").success();
    assert!(rack.found("port-left-attached").is_empty());
    rack.hand_back("h1");
    let findings = rack.found("port-left-attached");
    assert_eq!(findings[0]["severity"], "warning");
    fix(&rack, &findings[0]);
    // Without a provisioning VLAN, the boot NIC is only named.
    assert_eq!(rack.interfaces("h1"), json!([attached("eno1", "vlan-100")]));
    assert_eq!(rack.found("port-left-attached")[0]["fixes"], json!([]));
    rack.run("clear --unclaimed -y").success().stdout_is("").stderr_has("/h1 (VLAN 100)");
}

#[test]
fn port_setting_ignored_fires_for_shutdown_and_acls_that_are_set() {
    let rack = Rack::new();
    rack.draft(CONFIGURATION, "plain")
        .spec(json!({"untaggedVLAN": 5, "disable": false, "acls": []}))
        .create();
    assert!(rack.found("port-setting-ignored").is_empty());
    rack.draft(CONFIGURATION, "shut").spec(json!({"untaggedVLAN": 5, "disable": true})).create();
    rack.draft(CONFIGURATION, "filtered")
        .spec(json!({"untaggedVLAN": 5, "acls": [{"action": "deny"}]}))
        .create();
    assert_eq!(rack.found("port-setting-ignored").len(), 2);
}
