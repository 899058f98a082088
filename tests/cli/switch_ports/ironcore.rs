//! Ports under IronCore's network-operator. Its rules are tested as pure functions; these are the writes.

use super::rack::*;
use crate::support::*;

const IDLE: &str = "kubectl-netplan/idle-vlan";

/// The rack's switch, with idle VLAN 999, and Interfaces `p1` to `p3` in VLAN 100 for the NICs of host 1.
pub fn leaf(fabric: &Site, rack: &Rack) {
    device(fabric, "leaf", &format!("{}.example.com", rack.switch_name().to_uppercase()));
    for n in 1..=3 {
        interface(fabric, &format!("p{n}"), "leaf", &format!("Ethernet1/{n}")).create();
    }
}

fn device(fabric: &Site, name: &str, hostname: &str) {
    let device = fabric.draft("Device", name).spec(json!({"endpoint": {"address": "192.0.2.1:9339"}}));
    device.annotate(IDLE, "999").status(json!({"phase": "Running", "hostname": hostname})).create();
}

pub fn interface<'a>(fabric: &'a Site, name: &str, device: &str, port: &str) -> Draft<'a> {
    let switchport = json!({"mode": "Access", "accessVlan": 100});
    let spec =
        json!({"deviceRef": {"name": device}, "name": port, "type": "Physical", "switchport": switchport});
    fabric.draft("Interface", name).spec(spec)
}

/// Bonds `p2` with the only port of a second switch, `q`.
pub fn bond(fabric: &Site, rack: &Rack) {
    device(fabric, "peer", &format!("peer-{}", rack.switch_name()));
    interface(fabric, "q", "peer", "Ethernet1/2").create();
    for (device, member) in [("leaf", "p2"), ("peer", "q")] {
        let aggregation =
            json!({"memberInterfaceRefs": [{"name": member}], "multichassis": {"enabled": true, "id": 7}});
        let spec = json!({"type": "Aggregate", "aggregation": aggregation});
        interface(fabric, &format!("{device}-po7"), device, "port-channel7").spec(spec).create();
    }
}

/// A tenant with host `h1`, and the fabric's own namespace.
pub fn tenant_and_fabric(state: &str) -> (Rack, Site) {
    with_fabric(Rack::new(), state)
}

pub fn with_fabric(rack: Rack, state: &str) -> (Rack, Site) {
    let fabric = Site::on(&rack.lab);
    rack.host(1, state).create();
    leaf(&fabric, &rack);
    (rack, fabric)
}

pub fn spec(fabric: &Site, name: &str) -> Value {
    fabric.get("Interface", name)["spec"].take()
}

/// Says what the controller would of the object's present generation.
fn report(fabric: &Site, kind: &str, name: &str, conditions: &[(&str, &str, &str)]) {
    let generation = &fabric.get(kind, name)["metadata"]["generation"];
    let condition = |(kind, status, reason): &(&str, &str, &str)| json!({"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": now(), "observedGeneration": generation});
    fabric.patch_status(kind, name, json!({"conditions": Vec::from_iter(conditions.iter().map(condition))}));
}

const CONFIGURED: (&str, &str, &str) = ("Configured", "True", "Configured");

#[test]
fn a_hosts_port_is_set_followed_restored_and_cleared() {
    let (rack, fabric) = tenant_and_fabric("available");
    let before = spec(&fabric, "p2");
    report(&fabric, "Interface", "p2", &[CONFIGURED]);
    let mut waiting = rack.prepare("set h1 --nic eno2 --tagged 7,5-6 --mtu 9000 -y --wait -o json").spawn();
    eventually("the port is patched", || spec(&fabric, "p2")["mtu"] == 9000);
    let trunk = json!({"mode": "Trunk", "nativeVlan": 100, "allowedVlans": [5, 6, 7, 100], "allowedVlansMode": "Exact"});
    assert_eq!(spec(&fabric, "p2")["switchport"], trunk);
    assert_eq!(rack.row("h1", "eno2")["state"], "staged");
    assert!(waiting.is_running(), "it took the report on the generation before");
    // A host that is powered off is never Ready.
    report(
        &fabric,
        "Interface",
        "p2",
        &[CONFIGURED, ("Operational", "False", "Degraded"), ("Ready", "False", "NotReady")],
    );
    let changed = waiting.wait();
    let row = rack.row("h1", "eno2");
    assert_eq!(
        ["api", "switch", "port", "tagged", "state", "adminState", "linkState"]
            .map(|field| text(&row[field])),
        ["ironcore", "leaf", "Ethernet1/2", "5-7", "applied", "up", "down"]
    );
    rack.run("list --by-switch")
        .success()
        .stdout_has("leaf (3 ports)")
        .stdout_has("native VLAN 100, tagged VLANs 5-7");
    rack.run("set port/p2 --tagged 5-7 -y").success().stdout_has("(unchanged)");

    rack.undo(&changed);
    assert_eq!(spec(&fabric, "p2"), before);
    let cleared = rack.run("clear h1 --nic eno2 -y -o json");
    assert_eq!(spec(&fabric, "p2")["switchport"]["accessVlan"], 999);
    assert_eq!(rack.row("h1", "eno2")["idle"], true);
    rack.undo(&cleared);
    assert_eq!(spec(&fabric, "p2"), before);

    report(&fabric, "Interface", "p2", &[("Configured", "False", "InvalidArgument")]);
    rack.run("set h1 --nic eno2 --vlan 100 --wait -y").code(1).stderr_has("InvalidArgument");
    rack.run("list").success().stdout_has("failed");
}

#[test]
fn a_port_is_down_only_once_its_link_is() {
    let (rack, fabric) = tenant_and_fabric("provisioned");
    let before = spec(&fabric, "p2");
    let down = "set h1 --nic eno2 --down";
    rack.prepare(down)
        .pty()
        .expect("eno2 would be shut down")
        .expect("Accept the risk above (traffic-cut)")
        .line("n")
        .wait()
        .code(1);
    rack.run(&format!("{down} -y")).code(1).stderr_has("--allow traffic-cut");
    assert_eq!(spec(&fabric, "p2"), before);
    let shut = rack.run(&format!("{down} -y -o json --allow traffic-cut"));
    assert_eq!(spec(&fabric, "p2"), merged(before.clone(), json!({"adminState": "Down"})));

    report(&fabric, "Interface", "p2", &[CONFIGURED, ("Operational", "True", "Operational")]);
    rack.run(&format!("{down} -y --wait --timeout 1s"))
        .code(1)
        .stderr_has("still reported up")
        .stderr_has("NX-OS");
    rack.run("list").success().stdout_has("unverified,shut").stderr_has("[port-setting-ignored]");
    // The controller reads the link again only when the object changes.
    let version = || fabric.get("Interface", "p2")["metadata"]["resourceVersion"].take();
    let untouched = version();
    let waiting = rack.prepare(&format!("{down} -y --wait")).spawn();
    eventually("the port is touched", || version() != untouched);
    report(&fabric, "Interface", "p2", &[CONFIGURED, ("Operational", "False", "Degraded")]);
    waiting.wait().success();
    assert_eq!(fabric.get("Interface", "p2")["metadata"]["annotations"], Value::Null);
    rack.undo(&shut);
    assert_eq!(spec(&fabric, "p2"), before);
}

#[test]
fn a_running_host_gains_a_vlan_freely_and_loses_one_only_if_allowed() {
    let (rack, fabric) = tenant_and_fabric("provisioned");
    let before = spec(&fabric, "p2");
    rack.undo(&rack.run("set h1 --nic eno2 --tagged 110 -y -o json"));
    rack.run("set h1 --nic eno2 --vlan 120 -y").code(1).stderr_has("eno2 would lose VLAN 100");
    assert_eq!(spec(&fabric, "p2"), before);
    rack.undo(&rack.run("clear h1 --nic eno2 --ignore-network-data -y -o json"));
    assert_eq!(spec(&fabric, "p2"), before);
}

#[test]
fn a_bond_changes_on_both_switches_and_gets_its_segment_on_each() {
    let (rack, fabric) = tenant_and_fabric("available");
    bond(&fabric, &rack);
    let vlans =
        || ["leaf-po7", "p2", "peer-po7", "q"].map(|it| spec(&fabric, it)["switchport"]["accessVlan"].take());
    rack.run("set h1 --nic eno2 --vlan 120 -y")
        .code(1)
        .stderr_has("only part of a bond")
        .stderr_has("port/leaf-po7");
    assert_eq!(vlans(), [100; 4]);

    let wiring = "--switch leaf --port eth1/2 --switch peer --port Eth1/2";
    let wiring = wiring.replace("--switch ", &format!("--switch {}/", fabric.namespace));
    let changed = rack.run(&format!("set h1 --nic eno2,eno4 --vlan 120 --vni 10120 {wiring} -y -o json"));
    assert_eq!(vlans(), [120; 4], "{changed}");
    assert_eq!(fabric.get("VLAN", "peer-vlan-120")["spec"]["id"], 120);
    assert_eq!(
        fabric.get("EVPNInstance", "peer-vni-10120")["spec"],
        json!({"deviceRef": {"name": "peer"}, "type": "Bridged", "vni": 10120, "vlanRef": {"name": "peer-vlan-120"}})
    );
    rack.run("list port/peer-po7 -o wide")
        .success()
        .stdout_has("eno2")
        .stdout_has("10120")
        .stdout_has("peer-po7");
    rack.run("set port/peer-po7 --vni 10121 -y").code(1).stderr_has("maps VLAN 120 to VNI 10120");
    report(&fabric, "EVPNInstance", "leaf-vni-10120", &[("Ready", "False", "NotImplemented")]);
    ["leaf-po7", "p2", "peer-po7", "q"].iter().for_each(|it| report(&fabric, "Interface", it, &[CONFIGURED]));
    rack.run("set port/peer-po7 --vni 10120 -y --wait")
        .code(1)
        .stderr_has("is stored but will never reach the switch");
    rack.undo(&changed);
    assert_eq!((vlans(), fabric.list("EVPNInstance").len()), ([100; 4].map(Value::from), 2));
}

#[test]
fn the_questions_take_in_the_whole_bond() {
    let (rack, fabric) = with_fabric(Rack::alone(), "available");
    let aggregation = json!({"memberInterfaceRefs": [{"name": "p2"}, {"name": "p3"}]});
    interface(&fabric, "po1", "leaf", "po1")
        .spec(json!({"type": "Aggregate", "aggregation": aggregation}))
        .create();
    rack.limit("100-199");
    let mut terminal = rack.prepare("set h1").pty();
    terminal.expect("Which NICs?").expect("bond po1").key(Key::Down).send(" ").line("");
    terminal.expect("also applies to eno3").expect("Shut the port down").line("");
    terminal.expect("Allowed VLANs: 100-199").line("");
    terminal.expect("Tagged VLANs").line("110").expect("Apply these changes?").line("y").wait().success();
    for name in ["po1", "p2", "p3"] {
        assert_eq!(spec(&fabric, name)["switchport"]["allowedVlans"], json!([100, 110]));
    }
}

#[test]
fn a_tenants_audit_reaches_its_ports_and_its_fixes_run() {
    let (rack, fabric) = with_fabric(Rack::alone(), "provisioned");
    rack.claim_host("h1");
    let fix = |code: &str| {
        let report = rack.netplan(&["check", "-o", "json"]).json();
        let finding = items(&report["findings"]).iter().find(|it| it["code"] == code)?.clone();
        rack.shell(&format!("{} -y", text(&finding["fixes"][0]))).run().success();
        Some(())
    };
    assert_eq!([fix("vlan-mismatch"), fix("vlan-mismatch")], [Some(()), None]);
    assert_eq!(spec(&fabric, "p3")["switchport"]["allowedVlans"], json!([100, 110, 111]));

    rack.limit("100-110");
    rack.netplan(&["check"]).stdout_has("vlan-outside-limit").stdout_has("may not use VLAN 111");
    rack.run(&format!("limit {}", rack.namespace)).success().stdout_has("100,110-111");
    rack.patch(HOST, "h1", json!({"spec": {"consumerRef": null}}));
    rack.hand_back("h1");
    rack.annotate_namespace("provisioning-vlan", "10");
    assert_eq!([fix("port-left-attached"), fix("port-left-attached")], [Some(()), None]);
    assert_eq!(["p1", "p3"].map(|it| spec(&fabric, it)["switchport"]["accessVlan"].take()), [10, 999]);
}

#[test]
fn who_cannot_read_the_fabric_changes_and_learns_nothing() {
    let (rack, fabric) = tenant_and_fabric("available");
    let resources = ["baremetalhosts", "hardwaredata", "hostnetworkattachments", "devices", "interfaces"];
    let tenant = rack.user("tenant").allow(&["*"], &["*"]);
    let half_blind = rack.user("half-blind").allow_everywhere(&["*"], &resources);
    let run = |user: &User, line: &str| rack.prepare(line).kubeconfig(&user.kubeconfig).run();
    run(&tenant, "set h1 --nic eno2 --vlan 5 -y").code(2).stderr_has("--api ironcore");
    run(&tenant, "clear h1 -y").code(1).stderr_has("cannot check whether the port is safe to change");
    run(&tenant, "list").success().stdout_has("unverified");
    run(&half_blind, "set h1 --nic eno2 --vlan 5 -y")
        .code(1)
        .stderr_has("cannot check whether the port is safe to change")
        .stderr_has("netplan-viewer");
    assert_eq!(spec(&fabric, "p2")["switchport"]["accessVlan"], 100);
    assert_eq!(rack.interfaces("h1"), Value::Null);
}

#[test]
fn the_other_apis_name_the_one_that_has_the_flags() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.host(2, "available").create();
    rack.operator_switch(&[json!({}), json!({})]);
    for target in ["h2 --nic eno2", "h1 --nic eno2", "port/p1"] {
        for flags in ["--down", "--up", "--vlan 5 --vni 5"] {
            rack.run(&format!("set {target} {flags} -y")).code(1).stderr_has("--api ironcore");
        }
    }
    assert!(rack.list(ATTACHMENT).is_empty() && rack.list(CONFIGURATION).is_empty());
}
