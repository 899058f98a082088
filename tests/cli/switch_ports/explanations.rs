//! Cases in which the obvious message would mislead, or a usage error would be needless.

use super::ironcore::leaf;
use super::rack::*;
use crate::support::*;

const RACK_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/switch-ports/rack.yaml");

fn on_example(line: &str) -> Outcome {
    let words = ["switch-port"].into_iter().chain(line.split(' ')).chain(["-f", RACK_FILE, "--local"]);
    netplan(&Vec::from_iter(words))
}

/// Host `h1`, cabled to an IronCore switch in another namespace.
fn ironcore_site() -> (Rack, Site) {
    let rack = Rack::new();
    let fabric = Site::on(&rack.lab);
    rack.host(1, "available").create();
    leaf(&fabric, &rack);
    (rack, fabric)
}

#[test]
fn a_port_that_waits_for_its_controller_is_pending_for_people_and_staged_for_scripts() {
    let (rack, _fabric) = ironcore_site();
    rack.run("list h1")
        .success()
        .stdout_has("pending")
        .stdout_lacks("staged")
        .stdout_has("CABLING")
        .stderr_has("waiting for IronCore's network-operator");
    rack.run("list h1 -o csv")
        .success()
        .stdout_has(",staged,")
        .stdout_lacks("pending")
        .stdout_has(",WIRING,");
    assert_eq!(rack.row("h1", "eno2")["state"], "staged");
}

#[test]
fn a_change_for_the_next_provisioning_is_staged_for_people_too() {
    let rack = Rack::reconciling();
    rack.host(1, "provisioned").create();
    rack.run("set h1 --nic eno2 --vlan 100 --stage -y").success();
    rack.run("list h1").success().stdout_has("staged").stderr_has("after the host is deprovisioned");
}

#[test]
fn clearing_does_not_say_that_ironic_will_set_the_port() {
    let rack = Rack::reconciling();
    rack.host(1, "available").create();
    let will_set = "Ironic configures the switch port";
    rack.run("set h1 --nic eno2 --vlan 100 -y").success().stderr_has(will_set);
    rack.run("clear h1 -y").success().stderr_has("Ironic will no longer apply").stderr_lacks(will_set);
}

#[test]
fn shutting_a_nic_without_lldp_asks_for_the_cabling() {
    let (rack, fabric) = ironcore_site();
    rack.run("set h1 --nic eno4 --down -y")
        .code(1)
        .stderr_has("the switch port of eno4 is unknown")
        .stderr_has("--switch and --port")
        .stderr_lacks("baremetal-operator");
    rack.run("set h1 --nic eno4 --down --api bmo -y")
        .code(1)
        .stderr_has("baremetal-operator, which cannot shut");

    let port = json!({"deviceRef": {"name": "leaf"}, "name": "Ethernet1/4", "type": "Physical"});
    fabric.draft("Interface", "p4").spec(port).create();
    rack.run(&format!("set h1 --nic eno4 --down --switch {}/leaf --port Eth1/4 -y", fabric.namespace))
        .success();
    assert_eq!(fabric.get("Interface", "p4")["spec"]["adminState"], "Down");
}

#[test]
fn no_api_must_be_chosen_if_baremetal_operator_would_apply_nothing() {
    let crds = Crds::only(&["metal3.io"]).with_host_field("networkInterfaces").without_field(APPLIED);
    let rack = Rack::on(&Lab::private(crds));
    rack.operator_switch(&[json!({}), json!({}), json!({})]);
    rack.host(1, "available").create();
    let choice = "Add --api bmo to use baremetal-operator, or --api network-operator to use Metal3's";
    // Only baremetal-operator can stage a change.
    rack.run("set h1 --nic eno2 --vlan 100 --stage -y").code(2).stderr_has(choice);
    rack.run("set h1 --nic eno2 --vlan 100 -y").success();
    assert_eq!(rack.get("SwitchPort", "p2")["spec"]["configuration"]["name"], "vlan-100");
    assert_eq!(rack.interfaces("h1"), Value::Null);

    rack.patch_status(HOST, "h1", json!({"provisioning": {"state": "provisioned"}}));
    rack.run("set h1 --nic eno3 --vlan 100 -y").code(1).stderr_has("--allow traffic-cut");
    rack.bare_metal_switch();
    rack.run("set h1 --nic eno3 --vlan 100 -y").code(2).stderr_has(choice);
}

#[test]
fn an_api_must_be_chosen_if_baremetal_operator_could_apply_the_setting() {
    let rack = Rack::reconciling();
    rack.operator_switch(&[json!({}), json!({})]);
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --vlan 100 -y").code(2).stderr_has("Add --api bmo");
}

#[test]
fn a_tenant_sees_its_own_limit_and_that_its_usage_is_unknown() {
    let (rack, _fabric) = ironcore_site();
    rack.limit("3700-3709");
    let namespace = &rack.namespace;
    let tenant = rack.user("tenant").allow(&["*"], &["*"]);
    let run = |line: &str| rack.prepare(line).kubeconfig(&tenant.kubeconfig).run();
    for line in [format!("limit {namespace}"), format!("limit -n {namespace}")] {
        run(&line).success().stdout_has("3700-3709   unknown");
        run(&format!("{line} -o csv")).success().stdout_has("3700-3709,,annotation");
    }
    rack.run(&format!("limit {namespace}")).success().stdout_has("3700-3709   100 ");
    rack.draft(ATTACHMENT, "own").spec(access(3700)).create();
    run(&format!("limit {namespace}")).success().stdout_has("3700-3709   at least 3700");
}

#[test]
fn a_native_vlan_alone_keeps_the_tagged_vlans_of_a_trunk() {
    let rack = Rack::alone();
    rack.limit("100-199");
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --native 100 --tagged 110-111 --mtu 9000 -y").success();
    rack.run("set h1 --nic eno2 --native 200 -y").code(1).stderr_has("may not use VLAN 200");
    rack.run("set h1 --nic eno2 --native 101 -y").success();
    let row = rack.row("h1", "eno2");
    assert_eq!(json!([row["native"], row["tagged"], row["mtu"]]), json!([101, "110-111", 9000]));
    rack.run("set h1 --nic eno2 --native 101").success().stdout_has("(unchanged)");
}

#[test]
fn a_native_vlan_alone_is_refused_unless_the_port_is_known_to_be_a_trunk() {
    let rack = Rack::new();
    rack.draft(ATTACHMENT, "plain").spec(access(100)).create();
    let interfaces = json!([attached("eno1", "plain"), attached("eno2", "missing")]);
    rack.host(1, "available").spec(json!({"networkInterfaces": interfaces})).create();
    for nic in ["eno1", "eno2", "eno3"] {
        rack.run(&format!("set h1 --nic {nic} --native 101 -y"))
            .code(2)
            .stderr_has("use --vlan 101 instead")
            .stderr_has("add --tagged");
    }
    assert_eq!(rack.interfaces("h1"), interfaces);
}

#[test]
fn a_trunks_attachment_has_the_name_that_earlier_versions_gave_it() {
    on_example("set r1-02 --nic eno2 --native 100 --tagged 120-121 --mtu 9000")
        .success()
        .stdout_has("name: trunk-9065bad3-mtu-9000");
}
