//! Bonds, VXLAN mappings and limits under Ctrl-C, kills and a second run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::ironcore::{bond, spec, tenant_and_fabric};
use super::rack::*;
use crate::support::*;

const BOND: [&str; 4] = ["leaf-po7", "p2", "peer-po7", "q"];

fn bonded() -> (Rack, Site) {
    let (rack, fabric) = tenant_and_fabric("available");
    bond(&fabric, &rack);
    (rack, fabric)
}

fn vlans(fabric: &Site) -> [Value; 4] {
    BOND.map(|name| spec(fabric, name)["switchport"]["accessVlan"].take())
}

/// Runs a command, and holds its write number `count` of those that match until `meanwhile` has run.
fn held_at(
    rack: &Rack,
    line: &str,
    (method, resource, count): (&'static str, &'static str, usize),
    meanwhile: impl FnOnce(&Running),
) -> Outcome {
    let seen = AtomicUsize::new(0);
    let is_held = Arc::new(AtomicBool::new(false));
    let held = is_held.clone();
    let proxy = rack.proxy(move |request| {
        if request.is_write()
            && request.is(method, resource)
            && seen.fetch_add(1, Ordering::SeqCst) + 1 == count
        {
            held.store(true, Ordering::SeqCst);
            eventually("the write is let through", || !held.load(Ordering::SeqCst));
        }
        Fault::Pass
    });
    let running = rack.prepare(line).kubeconfig(&proxy.kubeconfig).spawn();
    eventually("the write is held", || is_held.load(Ordering::SeqCst));
    meanwhile(&running);
    is_held.store(false, Ordering::SeqCst);
    running.wait()
}

#[test]
fn the_first_ctrl_c_finishes_the_bond() {
    let (rack, fabric) = bonded();
    let outcome = held_at(&rack, "set port/leaf-po7 --vlan 120 -y", ("PATCH", "interfaces", 2), |running| {
        running.signal("INT");
        running.expect("press Ctrl-C again");
    });
    outcome.success();
    assert_eq!(vlans(&fabric), [120; 4]);
}

#[test]
fn after_a_kill_at_any_write_check_reports_the_split_and_the_same_command_finishes() {
    let (rack, fabric) = bonded();
    rack.hand_back("h1");
    let before = BOND.map(|name| spec(&fabric, name));
    let commands = ["clear --unclaimed -y", "set port/leaf-po7 --down -y", "set port/leaf-po7 --mtu 9000 -y"];
    fabric.patch("Interface", "p3", json!({"spec": {"switchport": {"accessVlan": 999}}}));
    for line in commands {
        for count in 1..BOND.len() {
            assert!(rack.kill_after_writes(rack.prepare(line), count).is_none(), "{line} {count}");
            assert_eq!(rack.found("vlan-mismatch").len(), 1, "{line} {count}");
            rack.run(line).success();
            let settings =
                BOND.map(|name| ["switchport", "adminState", "mtu"].map(|it| spec(&fabric, name)[it].take()));
            assert!(settings.iter().all(|it| *it == settings[0]), "{line} {count}: {settings:?}");
            assert_ne!(spec(&fabric, "q"), before[3]);
            for (name, spec) in BOND.iter().zip(&before) {
                let mut spec = spec.clone();
                spec["mtu"] = Value::Null;
                fabric.patch("Interface", name, json!({"spec": spec}));
            }
        }
    }
}

#[test]
fn of_two_runs_on_one_bond_the_loser_fails_and_the_bond_is_whole() {
    for count in 1..=BOND.len() {
        let (rack, fabric) = bonded();
        let first = held_at(&rack, "set port/leaf-po7 --vlan 120 -y", ("PATCH", "interfaces", count), |_| {
            rack.run("set port/leaf-po7 --vlan 130 -y").success();
        });
        first.code(1);
        assert_eq!(vlans(&fabric), [130; 4], "{count}");
    }
}

#[test]
fn a_run_that_is_overtaken_within_a_bond_takes_its_edits_back() {
    let (rack, fabric) = bonded();
    let outcome = held_at(&rack, "set port/leaf-po7 --vlan 120 -y", ("PATCH", "interfaces", 3), |_| {
        fabric.patch("Interface", "q", json!({"spec": {"description": "by hand"}}));
    });
    outcome.code(1).stderr_has("has changed since the preview").stderr_lacks("patched Interface");
    assert_eq!(vlans(&fabric), [100; 4]);
}

#[test]
fn two_runs_cannot_both_map_one_vlan() {
    let first = "set h1 --nic eno2 --vlan 120 --vni 10120 -y";
    let second = "set h1 --nic eno3 --vlan 120 --vni 20120 -y";
    for (resource, instances) in [("vlans", 1), ("evpninstances", 2)] {
        let (rack, fabric) = tenant_and_fabric("available");
        held_at(&rack, first, ("POST", resource, 1), |_| _ = rack.run(second).success())
            .code(1)
            .stderr_has("at the same time");
        rack.run(first).code(1).stderr_has("already maps VLAN 120 to VNI 20120");
        assert_eq!(spec(&fabric, "p2")["switchport"]["accessVlan"], 100);
        assert_eq!(fabric.list("EVPNInstance").len(), instances);
        assert_eq!(fabric.netplan(&["check"]).stdout.contains("vni-conflict"), instances == 2);
    }
}

#[test]
fn of_two_overlapping_limits_the_second_is_taken_back() {
    let rack = Rack::alone();
    let other = rack.neighbour();
    let first = format!("limit {} 100-199 -y", rack.namespace);
    let second = format!("limit {} 150-250 -y", other.namespace);
    held_at(&rack, &first, ("PATCH", "namespaces", 1), |_| _ = rack.run(&second).success())
        .code(1)
        .stderr_has("set at the same time");
    assert_eq!(rack.lab.get("Namespace", &rack.namespace)["metadata"]["annotations"], Value::Null);

    // A loser that is killed before it looks leaves the overlap.
    rack.limit("100-199");
    assert!(text(&rack.found("vlan-limit-overlap")[0]["message"]).contains("VLANs 150-199"));
    rack.run(&format!("{first} --shared")).success().stdout_has("shares VLANs 150-199");
    assert!(rack.found("vlan-limit-overlap").is_empty());
}
