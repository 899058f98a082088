use super::*;

const WHOLE: [&str; 4] = ["a-po", "a2", "b-po", "b2"];

fn aggregate(device: &str, member: &str) -> Value {
    let aggregation = format!(
        "aggregation: {{memberInterfaceRefs: [{{name: {member}}}], multichassis: {{id: 7, enabled: false}}}}"
    );
    on(
        device,
        "Interface",
        &format!("{device}-po"),
        &format!("type: Aggregate, name: po7, {ACCESS}, {aggregation}"),
    )
}

/// The two ports of `h0`.
fn bonded() -> Rack {
    fabric().add(aggregate("a", "a2")).add(aggregate("b", "b2"))
}

fn pairing(device: &str, own: u8, peer: u8) -> Value {
    let keepalive = format!("keepalive: {{source: 192.0.2.{own}, destination: 192.0.2.{peer}}}");
    on(
        device,
        "VPCDomain",
        device,
        &format!("domainId: 1, peer: {{interfaceRef: {{name: link}}, {keepalive}}}"),
    )
}

#[test]
fn a_bond_changes_whole_or_not_at_all() {
    for target in ["h0 eno2 eno3", "port/a-po", "port/b-po"] {
        for wanted in [Some(tagged("5")), Some(admin(UpDown::Down)), None] {
            assert_eq!(names(&plan(&bonded(), target, wanted).unwrap()), WHOLE);
        }
    }
    assert_eq!(
        undo(&set(&bonded(), "h0 eno2 eno3", vlan(5)).unwrap()),
        ["set h0 -n t --vlan 100 --nic eno2 --nic eno3"]
    );
    for wanted in [Some(vlan(5)), Some(admin(UpDown::Down)), None] {
        assert_refused(plan(&bonded(), "h0 eno3", wanted.clone()), "--nic eno3,eno2");
        assert_refused(plan(&bonded(), "port/a2", wanted), "port/a-po -n fabric");
    }
    assert_refused(set(&limited(bonded(), "100"), "port/a-po", vlan(5)), "namespace t may not use VLAN 5");
}

#[test]
fn a_run_that_stopped_halfway_is_found_and_finished() {
    let five = "spec: {switchport: {accessVlan: 5}}";
    let half = bonded().patch("Interface/a-po", five).patch(PORT, five);
    assert_eq!(outline(&findings(&half)), ["error vlan-mismatch h0"]);
    assert_refused(set(&half, "h0 eno2", vlan(5)), "only part of a bond");
    assert_refused(set(&half, "h0 eno2 eno3", tagged("6")), "would have different VLANs");
    let jobs = set(&half, "h0 eno2 eno3", vlan(5)).unwrap();
    assert_eq!((names(&jobs), undo(&jobs)), (vec!["b-po".into(), "b2".into()], vec![]));
}

#[test]
fn a_bond_that_is_not_understood_is_left_alone() {
    let members = |list| format!("spec: {{aggregation: {{memberInterfaceRefs: [{list}]}}}}");
    for (rack, why) in [
        (bonded().without("Interface/b-po"), "on the other switch (multichassis ID 7) was not found"),
        (bonded().without("Interface/b2"), "does not exist"),
        (
            bonded().patch("Interface/b-po", &members("{name: b2}, {name: a3}")),
            "not a physical port of the same switch",
        ),
        (bonded().patch("Interface/b-po", &members("{name: b3}")), "cabled to several hosts"),
        (
            bonded().patch("Interface/b-po", "spec: {switchport: null, vrfRef: {name: red}}"),
            "is a routed port",
        ),
        (bonded().add(on("b", "VPCDomain", "d", "peer: {interfaceRef: {name: b-po}}")), "peer link"),
        (bonded().patch("Device/b", "spec: {paused: true}"), "is paused"),
    ] {
        assert_refused(set(&rack, "port/a-po", vlan(5)), why);
        assert_refused(set(&rack, "h0 eno2 eno3", vlan(5)), why);
    }
}

#[test]
fn the_other_half_of_a_bond_is_found_by_the_cables_or_the_vpc_domains() {
    let crowded = bonded().add(device("c")).add(port("c", 2)).add(aggregate("c", "c2"));
    assert_eq!(names(&set(&crowded, "port/a-po", vlan(5)).unwrap()), WHOLE);
    let hostless = crowded.without("BareMetalHost/h0");
    assert_refused(set(&hostless, "port/a-po", vlan(5)), "could be any of b-po, c-po");
    let paired = hostless.add(pairing("a", 1, 2)).add(pairing("b", 2, 1)).add(pairing("c", 3, 4));
    assert_eq!(names(&set(&paired, "port/a-po", vlan(5)).unwrap()), WHOLE);
    assert_refused(set(&paired.without("Interface/b-po"), "port/a-po", vlan(5)), "was not found");
}

#[test]
fn a_port_that_left_its_bond_stands_alone() {
    let jobs =
        set(&bonded().patch("Interface/a3", "status: {memberOf: {name: a-po}}"), "h1 eno2", vlan(5)).unwrap();
    assert_eq!(names(&jobs), ["a3"]);
    assert_has(notes(&jobs), "no longer lists it");
}

/// The two ports of `h0`, bonded by EVPN multihoming. The second ESI is one that the switch derived.
fn multihomed() -> Rack {
    let single = "spec: {aggregation: {multichassis: null}}";
    let segment = |device: &str| {
        on(
            device,
            "EthernetSegment",
            &format!("{device}-es"),
            &format!("interfaceRef: {{name: {device}-po}}"),
        )
    };
    (bonded().patch("Interface/a-po", single).patch("Interface/b-po", single))
        .add(with(segment("a"), "spec: {esi: '03:AA:00:00:00:00:00:00:07:01'}"))
        .add(with(segment("b"), "status: {esi: '03:aa:00:00:00:00:00:00:07:01'}"))
}

#[test]
fn the_halves_of_an_ethernet_segment_change_together_or_are_refused() {
    assert_eq!(names(&set(&multihomed(), "port/b-po", vlan(5)).unwrap()), WHOLE);
    assert_refused(set(&multihomed(), "h0 eno2", vlan(5)), "--nic eno2,eno3");
    let split = multihomed().patch("Interface/b-po", "spec: {adminState: Down}");
    assert_eq!(outline(&findings(&split)), ["error vlan-mismatch h0"]);
    for (rack, why) in [
        (multihomed().without("EthernetSegment/b-es"), "no EthernetSegment on another switch"),
        (multihomed().without("Interface/b-po"), "was not found"),
        (multihomed().patch("EthernetSegment/a-es", "spec: {esi: null}"), "is not known yet"),
    ] {
        for wanted in [Some(vlan(5)), Some(admin(UpDown::Down)), None] {
            assert_refused(plan(&rack, "port/a-po", wanted), why);
        }
    }
}

#[test]
fn members_that_all_leave_their_setting_to_the_bond_are_not_a_split() {
    let bare = "spec: {switchport: null}";
    let jumbo = "spec: {mtu: 9000}";
    let one_bare = bonded().patch(PORT, bare).patch("Interface/a-po", jumbo).patch("Interface/b-po", jumbo);
    assert_eq!(outline(&findings(&one_bare)), ["error vlan-mismatch h0"]);
    assert_eq!(outline(&findings(&one_bare.patch("Interface/b2", bare))), [""; 0]);
}

#[test]
fn no_nic_is_cabled_to_an_aggregate() {
    let rack = fabric().add(on("a", "Interface", "po9", &format!("type: Aggregate, name: po9, {ACCESS}")));
    assert_refused(set(&rack, "h1 eno2@a:po9", vlan(5)), "not a physical port");
}
