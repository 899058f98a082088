//! IronCore's VLANs and EVPNInstances, and the annotation `idle-vlan`.

use super::*;
use crate::switch_ports::ironcore::leaf;
use crate::switch_ports::rack::{HOST, Rack};

/// The names of the objects that are made for this Device have a digest in place of its name.
const LONG_DEVICE: &str = "leaf-in-the-third-rack-of-the-second-row-of-hall-b";

/// Host `h1` is on the Device `leaf`, and the Interface `q` is on a second Device.
fn site() -> Rack {
    let rack = Rack::on(Lab::tidy());
    rack.host(1, "available").create();
    let history = json!({"provision": {"start": "2026-01-05T09:00:00Z"}});
    rack.patch_status(HOST, "h1", json!({"operationHistory": history}));
    leaf(&rack, &rack);
    rack.patch("Device", "leaf", json!({"metadata": {"annotations": null}}));
    rack.draft("Device", LONG_DEVICE)
        .spec(json!({"endpoint": {"address": "192.0.2.2:9339"}}))
        .status(json!({"phase": "Running"}))
        .create();
    let spec =
        merged(rack.get("Interface", "p1")["spec"].take(), json!({"deviceRef": {"name": LONG_DEVICE}}));
    rack.draft("Interface", "q").spec(spec).create();
    rack
}

fn commands() -> Vec<String> {
    vec![
        "switch-port set h1 --nic eno2 --vlan 120 --vni 10120".into(),
        "switch-port set port/q --vlan 120 --vni 10120".into(),
    ]
}

#[test]
fn vlans_and_segments_are_listed_left_unchanged_and_cleared() {
    let rack = site();
    load(&rack, include_str!("../../stored/1-c2c0b55/ironcore.yaml"));
    for port in ["p2", "q"] {
        rack.run(&format!("list port/{port} -o wide")).success().stdout_has("120").stdout_has("10120");
    }

    assert_unchanged(&rack, &commands());
    // The host is marked as prepared after its last provisioning, so its port is not left over from a tenant.
    without_writes(&rack, "switch-port clear --unclaimed -y").success();

    // A VLAN that the plugin made does not mean that the Device lacks the VLANs that have no object.
    rack.run("set port/q --vlan 130 -y").success();
    rack.run("clear h1 --nic eno2 -y").success();
    assert_eq!(rack.get("Interface", "p2")["spec"]["switchport"]["accessVlan"], 999);
}
