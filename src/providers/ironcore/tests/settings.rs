use super::*;

const RANGES: &str =
    "spec: {switchport: {mode: Trunk, accessVlan: null, nativeVlan: 100, allowedVlans: ['100..102', 7]}}";
const IDLE: &str = "spec: {switchport: {accessVlan: 999}}";

fn switchport(jobs: &[Job]) -> Value {
    changed(jobs)[0]["spec"]["switchport"].take()
}

#[test]
fn a_trunk_lists_integers_and_an_access_port_has_no_list() {
    let jobs = set(&fabric(), "h0 eno2", tagged("110-111")).unwrap();
    assert_eq!(
        switchport(&jobs),
        json!({"mode": "Trunk", "nativeVlan": 100, "allowedVlans": [100, 110, 111]})
    );
    assert_eq!(undo(&jobs), ["set h0 -n t --vlan 100 --nic eno2"]);

    let trunk = fabric().patch(PORT, RANGES);
    assert_eq!(row(&trunk, PORT)["tagged"], "7,101-102");
    assert_eq!(names(&set(&trunk, "h0 eno2", tagged("7,101-102")).unwrap()), [""; 0]);
    let jobs = set(&trunk, "port/a2", vlan(5)).unwrap();
    assert_eq!(switchport(&jobs), json!({"mode": "Access", "accessVlan": 5}));
    assert_eq!(undo(&jobs), ["set port/a2 -n fabric --native 100 --tagged 7,101-102"]);
}

#[test]
fn a_native_vlan_that_is_not_listed_is_added() {
    let unlisted = fabric().patch(PORT, &RANGES.replace("100..", "101.."));
    assert_eq!(
        switchport(&set(&unlisted, "h0 eno2", tagged("7,101-102")).unwrap())["allowedVlans"],
        json!([7, 100, 101, 102])
    );
}

#[test]
fn shutting_keeps_the_vlans_whatever_the_limit_says() {
    let rack = limited(fabric().patch(PORT, RANGES), "200-299");
    let jobs = set(&rack, "h0 eno2", admin(UpDown::Down)).unwrap();
    assert_eq!(changed(&jobs)[0]["spec"]["adminState"], "Down");
    assert_eq!(switchport(&jobs)["allowedVlans"], json!([7, 100, 101, 102]));
    assert_eq!((written(&jobs).len(), undo(&jobs)), (1, vec![]));
    assert_has(notes(&jobs), "No command can undo this change");
    assert_has(notes(&jobs), "On NX-OS");

    let shut = rack.patch(PORT, "spec: {adminState: Down}");
    assert_refused(set(&shut, "h0 eno2", admin(UpDown::Up)), "namespace t may not use");
    assert_has(notes(&set(&shut, "h0 eno2", vlan(200)).unwrap()), "stays down. To bring it up");
}

#[test]
fn the_hosts_limit_applies_however_the_port_is_named() {
    let rack = limited(fabric(), "100-199");
    for target in ["h0 eno2", "port/a2", "interface/a2"] {
        assert_refused(
            set(&rack, target, vlan(200)),
            "namespace t may not use VLAN 200, because its VLAN limit allows only VLANs 100-199",
        );
    }
    assert_eq!(outline(&findings(&rack.clone().patch(PORT, IDLE))), [""; 0]);
    assert_eq!(outline(&findings(&rack.patch(PORT, RANGES))), ["error vlan-outside-limit h0"]);
}

#[test]
fn clearing_needs_an_idle_vlan() {
    let jobs = plan(&limited(fabric().patch(PORT, RANGES), "100-199"), "h0 eno2", None).unwrap();
    assert_eq!(switchport(&jobs), json!({"mode": "Access", "accessVlan": 999}));
    assert_eq!(names(&plan(&fabric().patch(PORT, IDLE), "h0", None).unwrap()), ["b2"]);
    for (value, problem) in
        [("null", "has no idle VLAN"), ("ten", "is not valid"), ("'4095'", "is not valid")]
    {
        let rack = fabric()
            .patch(LEAF, &format!("metadata: {{annotations: {{kubectl-netplan/idle-vlan: {value}}}}}"));
        assert_refused(plan(&rack, "h0 eno2", None), problem);
    }
}

#[test]
fn undoing_takes_away_what_was_not_there() {
    let wanted = PortSpec { mtu: Some(Some(9000)), ..tagged("110") };
    let jobs = set(&fabric().patch(PORT, IDLE), "h0 eno2", wanted).unwrap();
    assert_eq!(switchport(&jobs), json!({"mode": "Trunk", "allowedVlans": [110]}));
    assert_eq!(undo(&jobs), ["clear h0 -n t --nic eno2", "set h0 -n t --mtu default --nic eno2"]);

    let no_native = fabric().patch(PORT, RANGES).patch(PORT, "spec: {switchport: {nativeVlan: null}}");
    assert_eq!(
        undo(&set(&no_native, "port/a2", vlan(5)).unwrap()),
        ["set port/a2 -n fabric --native none --tagged 7,100-102"]
    );

    let bare = fabric().patch(PORT, "spec: {switchport: null}").patch(LEAF, "metadata: {annotations: null}");
    let jobs = set(&bare, "h0 eno2", vlan(5)).unwrap();
    assert_eq!(undo(&jobs), [""; 0]);
    assert_has(notes(&jobs), "No command can undo this change");
}

#[test]
fn only_a_report_on_this_generation_counts() {
    for (condition, state) in [
        ("type: Configured, status: 'True', observedGeneration: 2", "applied"),
        ("type: Configured, status: 'True', observedGeneration: 1", "staged"),
        ("type: Configured, status: 'False', reason: Error, observedGeneration: 2", "failed"),
        ("type: Configured, status: 'False', reason: Error, observedGeneration: 1", "staged"),
        ("type: Ready, status: 'True', observedGeneration: 2", "staged"),
        ("type: Ready, status: 'False', reason: NotImplemented", "inert"),
    ] {
        let report = format!("{{metadata: {{generation: 2}}, status: {{conditions: [{{{condition}}}]}}}}");
        assert_eq!(row(&fabric().patch(PORT, &report), PORT)["state"], state, "{condition}");
    }
}

#[test]
fn a_fix_is_printed_only_if_it_would_run() {
    let needs = "spec: {networkData: {links: {vlans: [{id: v, vlanID: 120, vlanLink: eno2}]}}}";
    let rack = fabric().running(0).without("BareMetalHost/h1").patch(DATA_TEMPLATE, needs);
    assert_eq!(fixes(&findings(&rack)[0]), ["netplan switch-port set h0 -n t --nic eno2 --from-template"]);
    for hindered in
        [rack.clone().patch(LEAF, "spec: {paused: true}"), rack.add(on("a", "VLAN", "v", "id: 100"))]
    {
        let found = findings(&hindered);
        assert_eq!((outline(&found), fixes(&found[0])), (vec!["error vlan-mismatch m0 h0".into()], vec![]));
        assert_has(sentences(&found[0].hints), "cannot fix this yet");
    }
}

#[test]
fn a_native_vlan_alone_replaces_the_old_one_and_keeps_the_tagged_vlans() {
    let native = |vlan: Option<u16>| PortSpec { native: Some(vlan.map(Vlan)), ..PortSpec::default() };
    let trunk = fabric().patch(PORT, RANGES);
    assert_eq!(
        switchport(&set(&trunk, "h0 eno2", native(Some(5))).unwrap()),
        json!({"mode": "Trunk", "nativeVlan": 5, "allowedVlans": [5, 7, 101, 102]})
    );
    assert_eq!(
        switchport(&set(&trunk, "h0 eno2", native(None)).unwrap()),
        json!({"mode": "Trunk", "allowedVlans": [7, 101, 102]})
    );
    assert_refused(set(&fabric(), "h0 eno2", native(Some(5))), "use --vlan 5 instead");
    assert_refused(set(&fabric(), "h0 eno2", native(None)), "must have a native VLAN");

    let running = trunk.running(0).without("BareMetalHost/h1");
    let jobs = set(&running, "h0 eno2", native(Some(5))).unwrap();
    assert_has(String::from_iter(jobs[0].risks().map(|risk| risk.problem.as_str())), "would lose VLAN 100");
}
