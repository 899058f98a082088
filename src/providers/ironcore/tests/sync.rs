use super::*;

const TAGS_120: &str = "spec: {networkData: {links: {vlans: [{id: v, vlanID: 120, vlanLink: eno2}]}}}";
const RUNNING: &str = "status: {provisioning: {state: provisioned}}";

/// Both hosts are claimed, and need a native VLAN and VLAN 120 on `eno2`.
fn claimed() -> Rack {
    fabric().waiting(0).waiting(1).patch(DATA_TEMPLATE, TAGS_120)
}

fn switchport(rack: Rack, port: &str, fields: &str) -> Rack {
    let name = format!("Interface/{port}");
    rack.patch(&name, "spec: {switchport: null}").patch(&name, &format!("spec: {{switchport: {{{fields}}}}}"))
}

fn sync(rack: &Rack, native: Option<u16>) -> Vec<Job> {
    let inventory = rack.inventory();
    PortPlanner::new(&Fabric::new(&inventory), &Scope::default())
        .sync(&PortRequest::default(), native.map(Vlan))
}

fn allowed(jobs: &[Job]) -> Vec<String> {
    changed(jobs).iter().map(|it| it["spec"]["switchport"]["allowedVlans"].to_string()).collect()
}

#[test]
fn only_a_host_that_is_not_in_use_loses_the_vlans_that_it_does_not_need() {
    let stale = "mode: Trunk, nativeVlan: 100, allowedVlans: [100, 130]";
    let rack = switchport(switchport(claimed(), "a2", stale), "a3", stale).patch("BareMetalHost/h1", RUNNING);
    let jobs = sync(&rack, None);
    assert_eq!(allowed(&jobs), ["[100,120]", "[100,120,130]"]);
    assert!(jobs.iter().all(|job| job.risks().next().is_none()));
}

#[test]
fn a_new_host_gets_the_native_vlan_of_the_running_hosts_with_its_template() {
    let right = "mode: Trunk, nativeVlan: 105, allowedVlans: [105, 120]";
    let rack = switchport(switchport(claimed(), "a2", right), "a3", "mode: Access, accessVlan: 999");
    let refusal = sync(&rack, None).remove(0).refusal.unwrap();
    assert_has(refusal, "the native VLAN for eno2 is unknown");
    assert_eq!(allowed(&sync(&rack, Some(107))), ["[107,120]"]);

    let rack = rack.patch("BareMetalHost/h0", RUNNING);
    assert_eq!(allowed(&sync(&rack, Some(107))), ["[105,120]"]);
    assert!(sync(&switchport(rack, "a3", right), None).is_empty());
}

#[test]
fn sync_obeys_the_limit_and_leaves_hosts_that_never_had_a_tenant() {
    assert!(sync(&fabric(), None).is_empty());
    let jobs = sync(&limited(claimed(), "100-110"), None);
    assert!(jobs.len() == 2 && jobs.iter().all(|job| job.refusal.is_some()));
}

#[test]
fn a_running_host_in_the_idle_vlan_is_an_error() {
    let idle = switchport(fabric().waiting(0), "a2", "mode: Access, accessVlan: 999");
    assert_eq!(outline(&findings(&idle)), ["warning vlan-mismatch m0 h0"]);
    assert_eq!(outline(&findings(&idle.patch("BareMetalHost/h0", RUNNING))), ["error vlan-mismatch m0 h0"]);
}

#[test]
fn a_claimed_host_does_not_keep_the_native_vlan_of_another_tenant() {
    let other = object("v1", "Namespace", "b", "metadata: {annotations: {kubectl-netplan/vlans: '100'}}");
    let rack = claimed().add(other).without("Interface/b2").without("Interface/b3");
    assert_eq!(allowed(&sync(&rack, Some(107))), ["[107,120]"; 2]);
}

#[test]
fn a_claimed_hosts_other_ports_leave_another_tenants_vlans_unless_the_host_is_in_use() {
    let right = "mode: Trunk, nativeVlan: 105, allowedVlans: [105, 120]";
    let other = object("v1", "Namespace", "b", "metadata: {annotations: {kubectl-netplan/vlans: '100'}}");
    let rack = switchport(fabric().waiting(0).patch(DATA_TEMPLATE, TAGS_120), "a2", right);
    let rack = rack.without("BareMetalHost/h1").add(other);
    assert_eq!(names(&sync(&rack, None)), ["b2"]);
    assert_eq!(names(&sync(&rack.clone().without(DATA_TEMPLATE), None)), ["b2"]);
    let refusal = sync(&rack.patch("BareMetalHost/h0", RUNNING), None).remove(0).refusal.unwrap();
    assert_has(refusal, "eno3 is in VLAN 100 of namespace b");
}

#[test]
fn a_shut_port_of_a_claimed_host_is_reported_and_stays_down() {
    let rack = fabric().waiting(0).patch(PORT, "spec: {adminState: Down}");
    assert_eq!(outline(&findings(&rack)), ["warning vlan-mismatch m0 h0"]);
    assert!(sync(&rack, None).is_empty());
}
