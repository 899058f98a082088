//! Setting, listing and clearing under baremetal-operator.

use super::rack::*;
use crate::support::*;

fn verdict(status: &str, message: &str) -> Value {
    json!([{"type": "NetworkInterfacesValid", "status": status, "reason": "Some", "message": message, "lastTransitionTime": now()}])
}

#[test]
fn a_trunk_is_created_once_and_other_entries_stay() {
    let rack = Rack::new();
    let other = json!({"macAddress": rack.mac(1, 1), "hostNetworkAttachment": {"name": "boot"}});
    rack.host(1, "available").spec(json!({"networkInterfaces": [other]})).create();
    let set = format!(
        "set h1 --nic eno2 --nic {} --native 100 --tagged 200,105-110,101-105 --mtu 9000",
        rack.mac(1, 3)
    );
    rack.run(&set).code(1).stderr_has("no terminal").stderr_has("Eth1/2 (according to LLDP)");
    rack.run(&format!("{set} --dry-run=server")).success().stdout_has("(dry run)");
    assert!(rack.list(ATTACHMENT).is_empty());

    rack.run(&format!("{set} -y")).success().stdout_has("switch-port clear h1");
    let [created] = &rack.list(ATTACHMENT)[..] else { panic!("expected one attachment") };
    assert_eq!(
        created["spec"],
        json!({"mode": "trunk", "nativeVLAN": 100, "allowedVLANs": ["101-110", "200"], "mtu": 9000})
    );
    assert_eq!(
        rack.interfaces("h1"),
        json!([other, attached("eno2", name(created)), attached("eno3", name(created))])
    );
    rack.run(&set).success().stdout_has("(unchanged)");
}

#[test]
fn an_equal_attachment_is_reused_and_none_is_edited() {
    let rack = Rack::new();
    rack.draft(ATTACHMENT, "blue").spec(access(100)).create();
    let misnamed = rack.draft(ATTACHMENT, "vlan-101").spec(access(7)).create();
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --vlan 100 -y").success();
    rack.run("set h1 --nic eno3 --vlan 101 -y").success();
    assert_eq!(rack.interfaces("h1"), json!([attached("eno2", "blue"), attached("eno3", "vlan-101-2")]));
    assert_eq!(rack.get(ATTACHMENT, "vlan-101"), misnamed);
}

#[test]
fn the_printed_commands_restore_the_previous_settings() {
    let rack = Rack::new();
    rack.draft(ATTACHMENT, "blue").spec(access(100)).create();
    rack.draft(ATTACHMENT, "odd")
        .spec(json!({"mode": "hybrid", "nativeVLAN": 5, "allowedVLANs": ["6"]}))
        .create();
    let before = json!([attached("eno2", "blue"), attached("eno3", "odd")]);
    rack.host(1, "available").spec(json!({"networkInterfaces": before})).create();
    for change in
        ["set h1 --nic eno1,eno2,eno3 --vlan 120", "set h1 --nic eno2 --vlan 9 --mtu 9000", "clear h1"]
    {
        rack.undo(&rack.run(&format!("{change} -y -o json")));
        assert_eq!(rack.interfaces("h1"), before, "{change}");
    }
}

#[test]
fn entered_cabling_outlasts_a_clear() {
    let rack = Rack::new();
    rack.bare_metal_switch();
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno4 --vlan 100 -y").code(1).stderr_has("--switch and --port");
    rack.run("set h1 --nic eno4 --vlan 100 --switch leef --port Eth9 -y")
        .code(1)
        .stderr_has("did you mean leaf");
    rack.run("set h1 --nic eno4 --vlan 100 --switch leaf --port Eth9 -y").success();
    rack.run("set h1 --nic eno4 --vlan 100 --switch leaf --port Eth9").success().stdout_has("(unchanged)");
    rack.run("clear h1 -y").success();
    assert_eq!((rack.interfaces("h1"), &rack.row("h1", "eno4")["wiring"]), (Value::Null, &json!("typed")));
    rack.run("clear h1").success().stdout_has("(unchanged)");
    rack.run("set h1 --nic eno4 --vlan 101 -y").success();
    assert_eq!(rack.interfaces("h1")[0]["switchPort"], json!({"switchID": rack.mac(0, 0), "portID": "Eth9"}));
}

#[test]
fn each_nic_may_be_on_a_switch_of_its_own() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    let first = rack.mac(0, 1);
    let second = rack.mac(0, 2);
    let set = format!("set h1 --nic eno3,eno4 --vlan 100 -y --port e1 --port e1 --switch {first}");
    rack.run(&set).code(1).stderr_has("two NICs cannot both be cabled to switch port");
    rack.run(&format!("{set} --switch {second}")).success();
    assert_eq!(
        [&rack.row("h1", "eno3")["switch"], &rack.row("h1", "eno4")["switch"]],
        [&json!(first), &json!(second)]
    );
}

#[test]
fn a_selection_goes_on_past_a_refused_host() {
    let rack = Rack::new();
    for (number, state) in [(1, "available"), (2, "provisioned"), (3, "available")] {
        rack.host(number, state).label("rack", "r1").create();
    }
    rack.host(4, "available").create();
    rack.run("set -l rack=r1 --nic eno2 --vlan 100 -y")
        .code(1)
        .stderr_has("2 changed, 1 failed")
        .stderr_has("--stage");
    assert_eq!(
        ["h1", "h2", "h3", "h4"].map(|host| rack.interfaces(host).is_array()),
        [true, false, true, false]
    );
    assert_eq!(rack.list(ATTACHMENT).len(), 1);
    rack.run("list --by-switch")
        .success()
        .stdout_has("  VLAN 100\n    Eth1/2 h1")
        .stdout_has("Switch port unknown: 4 NICs");
}

#[test]
fn only_unclaimed_hosts_that_were_not_prepared_are_cleared() {
    let rack = Rack::new();
    rack.draft(ATTACHMENT, "old").spec(access(100)).create();
    let both = json!([attached("eno1", "old"), attached("eno2", "old")]);
    let image = json!({"image": {"url": "http://192.0.2.1/os.img"}});
    for (number, state, spec) in [
        (1, "available", json!({})),
        (2, "provisioned", json!({})),
        (3, "available", json!({"consumerRef": {"name": "m"}})),
        (4, "available", image),
        (5, "available", json!({})),
        (6, "inspecting", json!({})),
    ] {
        rack.host(number, state).spec(spec).spec(json!({"networkInterfaces": both})).create();
    }
    rack.hand_back("h1");
    rack.run("set h5 --nic eno2 --vlan 100 -y").success();
    rack.run("list")
        .success()
        .stderr_has("h1 is not in use, but")
        .stderr_has("[port-left-attached]")
        .stderr_lacks("h5 is not in use, but");
    rack.run("clear --unclaimed -y").success();
    assert_eq!(rack.interfaces("h1"), json!([attached("eno1", "old")]));
    for host in ["h2", "h3", "h4", "h5", "h6"] {
        assert_eq!(rack.interfaces(host), both, "{host}");
    }
    rack.hand_back("h5");
    rack.run("clear --unclaimed -y")
        .success()
        .stdout_has(&format!("BareMetalHost {}/h5: eno2 cleared", rack.namespace));
    rack.run("clear --unclaimed").success().stdout_is("");
}

#[test]
fn the_state_is_what_the_controller_reports() {
    let rack = Rack::reconciling();
    rack.host(1, "available").create();
    let waiting = rack.prepare("set h1 --nic eno2 --vlan 100 -y --wait").spawn();
    eventually("the host is patched", || rack.interfaces("h1").is_array());
    assert_eq!(rack.row("h1", "eno2")["state"], "staged");
    let applied = json!([{"name": "eno2", "switchPortConfig": access(100)}]);
    rack.patch_status(HOST, "h1", json!({APPLIED: applied, "conditions": verdict("True", "")}));
    waiting.wait().success();
    assert_eq!(rack.row("h1", "eno2")["state"], "applied");

    rack.run("set h1 --nic eno2 --vlan 101 -y --wait --timeout 1s").code(1).stderr_has("timed out");
    rack.run("list h1").success().stdout_has("pending").stderr_has("until then the port has VLAN 100");
    let waiting = rack.prepare("set h1 --nic eno2 --vlan 102 -y --wait").spawn();
    eventually("the host is patched", || rack.interfaces("h1") == json!([attached("eno2", "vlan-102")]));
    rack.patch_status(HOST, "h1", json!({"conditions": verdict("False", "no such \u{1b}[2J interface")}));
    waiting.wait().code(1).stderr_has("no such").stdout_has("--vlan 101");
    rack.run("list h1").success().stdout_has("failed").stderr_has("no such interface");
    assert_eq!(rack.found("port-failed").len(), 1);
}

#[test]
fn a_release_without_the_controller_is_called_inert_and_needs_no_cluster_api() {
    let crds = Crds::only(&[HOST, ATTACHMENT, "HardwareData"]).with_host_field("networkInterfaces");
    let rack = Rack::on(&Lab::private(crds.without_field(APPLIED)));
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --vlan 100 -y").success().stderr_has("No switch will change");
    rack.run("set h1 --nic eno2 --vlan 101 -y --wait").code(1).stderr_has("--wait cannot succeed");
    assert_eq!(rack.row("h1", "eno2")["state"], "inert");
    let tenant = rack.user("tenant").allow(&["list"], &["*"]);
    rack.prepare("list").kubeconfig(&tenant.kubeconfig).run().success().stdout_has("unverified");
    rack.run("list --api network-operator").code(2);
}

#[test]
fn a_cluster_with_neither_api_is_told_the_releases() {
    let rack = Rack::on(&Lab::private(Crds::only(&[HOST]).without_field("networkInterfaces")));
    for line in ["list", "set h1 --nic eno2 --vlan 5 -y", "clear h1 -y"] {
        rack.run(line).code(2).stderr_has("v0.14").stderr_has("v0.15").stderr_has("network-operator");
    }
}

#[test]
fn a_host_that_starts_provisioning_after_the_preview_is_left_alone() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    let mut terminal = rack.prepare("set h1 --nic eno2 --vlan 100").pty();
    terminal.expect("Apply these changes?");
    rack.patch_status(HOST, "h1", json!({"provisioning": {"state": "provisioning"}}));
    terminal.line("y").wait().code(1);
    assert_eq!(rack.interfaces("h1"), Value::Null);
}

#[test]
fn a_closed_feature_gate_is_noticed_when_an_attachment_is_reused() {
    let rack = Rack::new();
    rack.draft(ATTACHMENT, "blue").spec(access(100)).create();
    rack.host(1, "available").create();
    let proxy = rack.proxy(|request| match request.is("POST", "hostnetworkattachments") {
        true => Fault::status(403, "admission webhook \"hna.metal3.io\" denied the request: gate is off"),
        false => Fault::Pass,
    });
    rack.prepare("set h1 --nic eno2 --vlan 100 -y")
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .code(1)
        .stderr_has("IronicNetworking");
    assert!(proxy.writes().is_empty());
}

#[test]
fn files_get_a_shared_attachment_once() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/switch-ports/rack.yaml");
    let outcome = netplan(&[
        "switch-port",
        "set",
        "-l",
        "rack=r1",
        "--nic",
        "eno2",
        "--vlan",
        "150",
        "-f",
        file,
        "--local",
    ]);
    let documents = outcome.success().stdout_has("# A tenant").yaml();
    assert_eq!(documents.iter().filter(|document| name(document) == "vlan-150").count(), 1);
    assert_eq!(outcome.stdout.matches("vlan-150").count(), 3);
}
