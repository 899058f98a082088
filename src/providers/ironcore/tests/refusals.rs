use super::*;

const PREFIX: &str = "networking.metal.ironcore.dev";

#[track_caller]
fn assert_untouchable(rack: &Rack, why: &str) {
    for target in ["h0 eno2", "port/a2"] {
        for wanted in [Some(vlan(5)), Some(admin(UpDown::Down)), None] {
            assert_refused(plan(rack, target, wanted), why);
        }
    }
}

fn hearing(neighbour: &str) -> Rack {
    fabric().patch(
        PORT,
        &format!("status: {{neighbors: [{{expirationTime: '2026-01-01T02:00:00Z', {neighbour}}}]}}"),
    )
}

#[test]
fn an_interface_can_be_refused_for_its_own_fields() {
    let trunk = |rest: &str| format!("spec: {{switchport: {{mode: Trunk, accessVlan: null, {rest}}}}}");
    for (patch, why) in [
        ("spec: {switchport: null, ipv4: {addresses: [192.0.2.0/31]}}".into(), "routed port: it has ipv4"),
        ("spec: {switchport: null, ipv6: {}}".into(), "routed port: it has ipv6"),
        ("spec: {switchport: null, vrfRef: {name: red}}".into(), "routed port: it has vrfRef"),
        ("spec: {switchport: null, bfd: {enabled: false}}".into(), "routed port: it has bfd"),
        (format!("metadata: {{labels: {{{PREFIX}/interface-neighbor: spine}}}}"), "between switches"),
        (
            format!("metadata: {{annotations: {{{PREFIX}/interface-neighbor-raw: 'leaf-b::Eth1/9'}}}}"),
            "its LLDP neighbour is Device fabric/b",
        ),
        (format!("metadata: {{annotations: {{{PREFIX}/paused: 'false'}}}}"), "is paused"),
        ("status: {conditions: [{type: Paused, status: 'True', message: why}]}".into(), "is paused: why"),
        (trunk("nativeVlan: 1"), "carries every VLAN"),
        (trunk("allowedVlans: ['1..4094']"), "carries every VLAN"),
        (trunk("allowedVlansMode: Unmanaged"), "managed elsewhere"),
        ("spec: {switchport: {mode: Tunnel}}".into(), "unknown switchport mode"),
        (
            "metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Rack, name: r}]}".into(),
            "is owned by Rack",
        ),
        (
            format!(
                "spec: {{providerConfigRef: {{apiVersion: {NX_API}, kind: InterfaceConfig, name: gone}}}}"
            ),
            "cannot find InterfaceConfig",
        ),
        (DELETING.into(), "being deleted"),
    ] {
        assert_untouchable(&fabric().patch(PORT, &patch), why);
    }
    let owned = owned_by(port("a", 2), &device("a"));
    assert_eq!(names(&set(&fabric().without(PORT).add(owned), "h0 eno2", vlan(5)).unwrap()), ["a2"]);
}

#[test]
fn an_interface_can_be_refused_for_the_objects_around_it() {
    let profiled = |spec| {
        let reference =
            format!("spec: {{providerConfigRef: {{apiVersion: {NX_API}, kind: InterfaceConfig, name: c}}}}");
        fabric().patch(PORT, &reference).add(on("a", "InterfaceConfig", "c", spec))
    };
    for (rack, why) in [
        (profiled("spanningTree: {portType: Network}"), "type Network"),
        (profiled("evpnMultihoming: {coreTracking: true}"), "core tracking"),
        (fabric().add(on("a", "VPCDomain", "d", "peer: {interfaceRef: {name: a2}}")), "peer link"),
        (
            fabric().add(on(
                "a",
                "Interface",
                "s",
                "type: Subinterface, name: Eth1/2.5, parentInterfaceRef: {name: a2}",
            )),
            "subinterface",
        ),
        (fabric().add(on("a", "Interface", "z", "type: Physical, name: ETH1/2")), "second Interface"),
        (
            fabric()
                .patch("Interface/b3", &format!("metadata: {{labels: {{{PREFIX}/interface-neighbor: a2}}}}")),
            "between switches",
        ),
        (fabric().patch(LEAF, "spec: {paused: true}"), "is paused"),
        (fabric().patch(LEAF, "status: {phase: Provisioning}"), "not Running"),
        (fabric().patch(LEAF, "status: {conditions: [{type: Reachable, status: 'False'}]}"), "unreachable"),
        (fabric().patch("Interface/b3", "spec: {switchport: {allowedVlans: [x]}}"), "cannot be read"),
        (hearing("systemName: Leaf-B.example.com"), "its LLDP neighbour is Device"),
        (
            hearing("chassisId: '02:00:00:00:01:02'"),
            "has BareMetalHost t/h1 as the neighbour on port a Ethernet1/2, but BareMetalHost t/h0 was expected",
        ),
        (hearing("systemName: h0, portId: '0200.0000.0103'"), "has BareMetalHost t/h1 as the neighbour"),
        (hearing("systemName: h1.example.com"), "has BareMetalHost t/h1 as the neighbour"),
        (hearing("systemName: stranger"), "has stranger as the neighbour"),
        (hearing("systemName: h0, validation: PortMismatch"), "PortMismatch"),
    ] {
        assert_untouchable(&rack, why);
    }
    for rack in [
        profiled("spanningTree: {portType: Edge}"),
        hearing("systemName: x, chassisId: '02:00:00:00:00:03', validation: Verified"),
    ] {
        assert_eq!(names(&set(&rack, "h0 eno2", vlan(5)).unwrap()), ["a2"]);
    }
}

#[test]
fn an_interface_can_be_refused_for_its_name_or_type() {
    for (spec, why) in [
        ("type: Physical, name: MGMT0", "management port"),
        ("type: Physical, name: Management1", "management port"),
        ("type: Loopback, name: lo0", "not a switched port"),
        ("type: RoutedVLAN, name: vlan5", "not a switched port"),
        ("type: Physical, name: TenGigE0/0/0/1", "IOS-XR"),
    ] {
        assert_refused(set(&fabric().add(on("a", "Interface", "x", spec)), "port/x", vlan(5)), why);
    }
}

#[test]
fn cabling_must_lead_to_one_interface() {
    assert_refused(set(&fabric().without(PORT), "h0 eno2", vlan(5)), "has no Interface for port eth1/2");
    assert_refused(set(&fabric().without(LEAF), "port/a2", vlan(5)), "cannot find Device fabric/a");
    assert_refused(
        set(&fabric(), "h0 eno2@a:Ethernet1/3", vlan(5)),
        "is already cabled to eno2 of BareMetalHost t/h1",
    );
    let namesakes = fabric().add(with(device("a"), "metadata: {namespace: other}"));
    for wanted in [Some(vlan(5)), None] {
        assert_refused(plan(&namesakes, "h0 eno2", wanted), "several switches");
    }
    assert_eq!(names(&set(&namesakes, "h0 eno2@fabric/a:eth1/2", vlan(5)).unwrap()), ["a2"]);
    let elsewhere = fabric().patch(LEAF, "status: {hostname: leaf-a.example.org}");
    assert_eq!(row(&elsewhere, PORT)["host"], Value::Null);
}

#[test]
fn entered_cabling_overrides_an_unknown_neighbour_but_not_a_host_that_is_still_seen() {
    let jobs = set(&hearing("systemName: stranger"), "h0 eno2@leaf-a:Eth1/2", vlan(5)).unwrap();
    assert_has(notes(&jobs), "Check that this is the right port");
    assert_refused(
        set(&hearing("systemName: h1"), "h0 eno2@a:Eth1/2", vlan(5)),
        "has BareMetalHost t/h1 as the neighbour",
    );
}

#[test]
fn what_is_so_already_is_never_refused() {
    let jobs = set(&fabric().patch(LEAF, "spec: {paused: true}"), "h0 eno2", vlan(100)).unwrap();
    assert_eq!(names(&jobs), [""; 0]);
}

#[test]
fn a_vlan_must_be_on_a_switch_that_has_objects_for_them() {
    assert_has(notes(&set(&fabric(), "h0 eno2", vlan(5)).unwrap()), "Check that switch a has VLAN 5");
    let rack =
        fabric().add(on("a", "VLAN", "v5", "id: 5")).add(on("a", "VLAN", "v6", "id: 6, adminState: Down"));
    assert_eq!(names(&set(&rack, "h0 eno2", tagged("5")).unwrap()), ["a2"]);
    assert_eq!(names(&plan(&rack, "h0 eno2", None).unwrap()), ["a2"]);
    assert_refused(set(&rack, "h0 eno2", vlan(6)), "VLAN 6 is Down");
    assert_refused(set(&rack, "h0 eno2", tagged("5,7-8")), "has no VLAN object for VLANs 7-8");
    let stored =
        with(on("a", "VLAN", "v5", "id: 5"), "status: {conditions: [{type: Ready, reason: NotImplemented}]}");
    assert_eq!(names(&set(&fabric().add(stored), "h0 eno2", vlan(7)).unwrap()), ["a2"]);
}

#[test]
fn a_port_of_another_fabrics_switch_of_the_same_name_is_no_rival() {
    let namesake = object(API, "Device", "other/a", "status: {phase: Running, hostname: far}");
    let rack = cabled(fabric().add(namesake), 1, [("far", "Ethernet1/2"), ("leaf-b", "Eth1/3")]);
    assert_eq!(names(&set(&rack, "h0 eno2@fabric/a:Eth1/2", vlan(5)).unwrap()), ["a2"]);
}
