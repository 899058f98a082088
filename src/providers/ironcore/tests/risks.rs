use super::*;

const TRUNK: &str =
    "spec: {switchport: {mode: Trunk, accessVlan: null, nativeVlan: 100, allowedVlans: [100, 130]}}";

fn running() -> Rack {
    fabric().running(0).without("BareMetalHost/h1")
}

/// The risks of setting `eno2` of host `h0`, or of clearing it.
fn risks(rack: &Rack, wanted: Option<PortSpec>) -> String {
    let jobs = plan(rack, "h0 eno2", wanted).unwrap();
    String::from_iter(jobs[0].risks().map(|risk| format!("{} [{}]", risk.problem, risk.code)))
}

#[test]
fn a_running_host_is_cut_off_by_whatever_its_port_loses() {
    let trunk = running().patch(PORT, TRUNK);
    let native_becomes_tagged = PortSpec { native: Some(Some(Vlan(130))), ..tagged("100") };
    for (wanted, loss) in [
        (Some(admin(UpDown::Down)), "would be shut down"),
        (Some(vlan(100)), "would lose VLAN 130"),
        (Some(native_becomes_tagged), "would lose VLANs 100,130"),
        (None, "would lose VLANs 100,130"),
    ] {
        assert_has(risks(&trunk, wanted.clone()), &format!("eno2 {loss} [traffic-cut]"));
        assert_eq!(risks(&fabric().patch(PORT, TRUNK), wanted), "");
    }
    let unswitched = running().patch(PORT, "spec: {switchport: null}");
    assert_has(risks(&unswitched, Some(vlan(5))), "default VLAN [traffic-cut]");
}

#[test]
fn a_port_that_only_gains_or_that_carries_nothing_cuts_nobody_off() {
    assert_eq!(risks(&running().patch(PORT, TRUNK), Some(tagged("130-131"))), "");
    assert_eq!(risks(&running().patch(PORT, "spec: {switchport: {accessVlan: 999}}"), Some(vlan(5))), "");
    assert_eq!(risks(&running().patch(PORT, "spec: {adminState: Down}"), Some(vlan(5))), "");
}

#[test]
fn an_mtu_below_the_hosts_own_cuts_its_large_frames() {
    let jumbo = "spec: {networkData: {links: {ethernets: [{id: eno2, mtu: 9000, macAddress: {fromHostInterface: eno2}}]}}}";
    let rack = running().patch(DATA_TEMPLATE, jumbo);
    let mtu = |mtu| Some(PortSpec { mtu: Some(Some(mtu)), ..PortSpec::default() });
    assert_has(risks(&rack, mtu(1500)), "larger than MTU 1500 [traffic-cut]");
    assert_eq!(risks(&rack, mtu(9000)), "");
}

#[test]
fn an_undo_names_its_own_risks_and_is_left_out_if_it_would_be_refused() {
    let undo_of = |rack: &Rack, wanted| undo(&set(rack, "h0 eno2", wanted).unwrap());
    assert_eq!(undo_of(&running(), tagged("110")), ["set h0 -n t --vlan 100 --nic eno2 --allow traffic-cut"]);
    assert_eq!(undo_of(&running(), admin(UpDown::Down)), ["set h0 -n t --up --nic eno2"]);
    let shut = running().patch(PORT, "spec: {adminState: Down}");
    assert_eq!(undo_of(&shut, admin(UpDown::Up)), ["set h0 -n t --down --nic eno2 --allow traffic-cut"]);

    let jobs = set(&limited(fabric(), "200-299"), "h0 eno2", vlan(200)).unwrap();
    assert_eq!(undo(&jobs), [""; 0]);
    assert_has(
        notes(&jobs),
        "No command can undo this change on eno2, because the previous setting would be refused: namespace t may not use VLAN 100",
    );
}

#[test]
fn a_fix_that_would_cut_a_running_host_off_is_a_hint() {
    let needs = "spec: {networkData: {links: {vlans: [{id: v, vlanID: 120, vlanLink: eno2}]}}}";
    let found = findings(&running().patch(PORT, TRUNK).patch(DATA_TEMPLATE, needs));
    assert_eq!(fixes(&found[0]), [""; 0]);
    assert_has(
        sentences(&found[0].hints),
        "eno2 would lose VLAN 130. Drain the host's Node first. Then accept the interruption by adding --allow traffic-cut",
    );
}

#[test]
fn clearing_a_spare_host_is_no_risk_although_a_deployment_can_select_it() {
    let needs = "spec: {networkData: {links: {vlans: [{id: v, vlanID: 130, vlanLink: eno2}]}}}";
    let rack = fabric().patch(PORT, TRUNK).patch(DATA_TEMPLATE, needs);
    let jobs = plan(&rack, "h0 eno2", None).unwrap();
    let inventory = inventory(rack.objects());
    let forecast =
        crate::guard::forecast(&crate::inventory::KnownAddresses::new(&inventory), &[(0, &jobs[0])], false)
            .unwrap();
    assert!(forecast.risks.is_empty());
    assert_eq!(outline(&forecast.findings), ["warning vlan-mismatch h0"]);
}
