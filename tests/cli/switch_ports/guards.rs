//! What is refused before anything is written.

use super::rack::*;
use crate::support::*;

#[test]
fn bad_values_are_usage_errors() {
    for (flags, problem) in [
        ("--vlan 0", "1 to 4094"),
        ("--vlan 4095", "1 to 4094"),
        ("--native 1 --tagged 4000-4095", "so 4095 cannot be used"),
        ("--native 1 --tagged 20-10", "reversed"),
        ("--vlan 5 --tagged 6", "cannot be used with"),
        ("--vlan 5 --mtu 10000", "68 to 9216"),
        ("--vlan 5 --switch a", "--port"),
        ("--vlan 5 --switch a --port b\nshutdown", "one line"),
        ("--vlan 5 --nic eno3 --switch a --port b", "one --port for each --nic"),
        ("-y", "the VLANs to set"),
    ] {
        let words: Vec<_> = "switch-port set h1 --nic eno2".split(' ').chain(flags.split(' ')).collect();
        netplan(&words).code(2).stderr_has(problem);
    }
}

#[test]
fn what_ironic_or_a_limit_would_reject_writes_nothing() {
    let rack = Rack::alone();
    rack.limit("1000-1199");
    let before = rack.host(1, "available").create();
    let neighbour = rack.neighbour();
    neighbour.host(2, "available").create();
    let taken = format!("--nic eno4 --vlan 1000 --switch {} --port eth2/2", rack.mac(0, 0));
    for (flags, problem) in [
        ("--nic eno1 --native 1000 --tagged 1001", "boot NIC"),
        ("--nic eno2 --native 1000 --tagged 1001-1101", "at most 100"),
        ("--nic eno2 --vlan 998", "may not use VLAN 998, because its VLAN limit allows only VLANs 1000-1199"),
        ("--nic eno2 --native 1000 --tagged 1190-1201", "may not use VLANs 1200-1201"),
        ("--nic eno22 --vlan 1000", "did you mean eno2"),
        (&taken.replace("eth2", "Ethernet2"), "already cabled to eno2"),
        (&taken, &format!("already cabled to eno2 of BareMetalHost {}/h2", neighbour.namespace)),
    ] {
        rack.run(&format!("set h1 {flags} -y")).code(1).stderr_has(problem);
    }
    rack.limit("lots");
    rack.run("set h1 --nic eno2 --vlan 1000 -y")
        .code(1)
        .stderr_has("the VLAN limit in Namespace")
        .stderr_has("is not valid");
    assert_eq!((rack.get(HOST, "h1"), rack.list(ATTACHMENT)), (before, vec![]));
    rack.limit("1000-1199");
    rack.run("set h1 --nic eno2 --native 1000 --tagged 1001-1100 -y").success();
}

#[test]
fn a_provisioned_host_needs_stage_unless_it_is_already_so() {
    let rack = Rack::new();
    rack.host(1, "provisioned").create();
    rack.run("set h1 --nic eno2 --vlan 100 -y").code(1).stderr_has("--stage");
    rack.run("set h1 --nic eno2 --vlan 100 -y --stage").success().stdout_has("--stage");
    rack.run("set h1 --nic eno2 --vlan 100").success().stdout_has("(unchanged)");
    rack.run("clear h1 -y").code(1).stderr_has("--stage");
}

#[test]
fn the_network_data_gives_the_vlans_and_guards_them() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.claim_host("h1");
    rack.run("set worker --from-template -y").code(2).stderr_has("--native");
    rack.run("set worker --from-template --native 100 -y")
        .success()
        .stdout_has("eno2, eno3 on native VLAN 100, tagged VLANs 110-111, MTU 9000");
    rack.run("list machine/worker").success().stderr_lacks("vlan-mismatch");
    for (line, problem) in [
        ("set h1 --nic eno2,eno3 --tagged 110", "needs VLAN 111 tagged on eno2"),
        ("set h1 --nic eno2,eno3 --native 110 --tagged 110-111", "needs VLAN 110 tagged"),
        (
            "set h1 --nic eno2 --tagged 110-112",
            "defines bond bond0, but the switch ports of the bond's NICs have different VLANs",
        ),
        ("clear h1", "needs VLANs 110-111 tagged"),
    ] {
        rack.run(&format!("{line} -y")).code(1).stderr_has(problem).stderr_has("--allow vlan-mismatch");
    }
    rack.run("set h1 --nic eno2 --tagged 110 --ignore-network-data -y").success();
    rack.run("list")
        .success()
        .stderr_has("needs VLAN 111 tagged on eno2")
        .stderr_has("bond0, but the switch ports of the bond's NICs have different VLANs");
    rack.undo(&rack.run("set h1 --from-template -y -o json"));
    assert_eq!(rack.row("h1", "eno2")["tagged"], "110");

    rack.patch_status(HOST, "h1", json!({"provisioning": {"state": "provisioned"}}));
    rack.run("set h1 --from-template --native 101 --stage -y")
        .code(1)
        .stderr_has("uses the current native VLAN 100 for untagged traffic on eno2");

    rack.host(2, "available").create();
    rack.run("set h2 --from-template --native 100 -y").code(1).stderr_has("--from-template=NAME");
    rack.run("set h2 --from-template=workers --native 100 -y").success();
    assert_eq!(rack.row("h2", "eno3")["tagged"], "110-111");
}

#[test]
fn another_tenants_attachment_outside_the_hosts_own_limit_is_a_risk() {
    let rack = Rack::alone();
    rack.limit("1300-1399");
    rack.host(1, "available").create();
    let neighbour = rack.neighbour();
    neighbour.draft(ATTACHMENT, "theirs").spec(access(250)).create();
    let set = format!("set h1 --nic eno2 --attachment {}/theirs -y", neighbour.namespace);
    rack.run(&set)
        .code(1)
        .stderr_has("may not use VLAN 250, because its VLAN limit allows only VLANs 1300-1399")
        .stderr_has("--allow tenant-boundary");
    rack.run(&format!("{set} --allow tenant-boundary")).success();
    // The way back into the host's own namespace is no risk, but undoing that is.
    rack.undo(&rack.run("set h1 --nic eno2 --vlan 1300 -y -o json"));
    assert_eq!(rack.row("h1", "eno2")["native"], 250);
}

#[test]
fn a_limit_that_cannot_be_read_is_a_risk() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    let resources = ["baremetalhosts", "hardwaredata", "hostnetworkattachments", "switchresourcelimits"];
    let user = rack.user("blind").allow(&["*"], &resources);
    let set = |flags: &str| {
        rack.prepare(&format!("set h1 --nic eno2 --api bmo -y {flags}")).kubeconfig(&user.kubeconfig).run()
    };
    set("--vlan 5").code(1).stderr_has("--allow limit-unverified");
    assert_eq!(rack.interfaces("h1"), Value::Null);
    set("--vlan 5 --allow limit-unverified").success().stdout_lacks("--allow");
    set("--vlan 6 --allow limit-unverified")
        .success()
        .stdout_has("--vlan 5 --api bmo --nic eno2 --allow limit-unverified");
}

#[test]
fn an_mtu_alone_keeps_the_vlans_and_an_access_vlan_drops_the_tags() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --mtu 9000 -y").code(2).stderr_has("no native VLAN yet");
    rack.run("set h1 --nic eno2 --native 100 --tagged 110 -y").success();
    rack.run("set h1 --nic eno2 --mtu 9000 -y")
        .success()
        .stdout_has("native VLAN 100, tagged VLAN 110, MTU 9000");
    rack.run("set h1 --nic eno2 --vlan 100 -y").success().stdout_has("eno2 on VLAN 100");
}
