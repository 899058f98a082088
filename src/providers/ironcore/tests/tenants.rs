use super::*;
use crate::model::leftover_vlans::AbandonedPort;
use crate::plan::ports::limit::{self, Sharing};

const HOST: &str = "BareMetalHost/h0";
const RETURNED: &str = "status: {operationHistory: {provision: {start: '2026-01-01T00:00:00Z'}}}";

fn namespace(name: &str, annotations: &str) -> Value {
    object("v1", "Namespace", name, &format!("metadata: {{annotations: {{{annotations}}}}}"))
}

fn in_vlan(rack: Rack, port: &str, vlan: u16) -> Rack {
    rack.patch(&format!("Interface/{port}"), &format!("spec: {{switchport: {{accessVlan: {vlan}}}}}"))
}

/// `h0` boots through `a2`, and VLAN 10 is the provisioning VLAN of that switch.
fn with_provisioning() -> Rack {
    let named = "metadata: {annotations: {kubectl-netplan/provisioning-vlan: '10'}}";
    limited(fabric(), "100-199").patch(LEAF, named).patch(HOST, "spec: {bootMACAddress: '02:00:00:00:00:02'}")
}

#[test]
fn reserved_vlans_go_to_no_tenant_but_the_boot_nic_may_have_the_provisioning_vlan() {
    let rack = with_provisioning();
    assert_eq!(names(&set(&rack, "h0 eno2", vlan(10)).unwrap()), ["a2"]);
    assert_refused(set(&rack, "h1 eno2", vlan(10)), "only for boot NICs");
    assert_refused(set(&fabric(), "h0 eno2", tagged("999")), "only for unused ports");
    assert_eq!(outline(&findings(&in_vlan(rack.clone(), "a2", 10))), [""; 0]);
    assert_eq!(outline(&findings(&in_vlan(rack.clone(), "a3", 10))), ["error vlan-outside-limit h1"]);

    let inventory = rack.inventory();
    let tenant = inventory.switching.tenant("t").unwrap();
    for range in ["5-199", "100-1000"] {
        let job = limit::set(&Fabric::new(&inventory), tenant, &range.parse().unwrap(), &Sharing::Implied);
        assert_refused(job.map(|job| vec![job]), "reserved VLAN");
    }
}

#[test]
fn clear_returns_the_boot_nic_to_the_provisioning_vlan_and_can_be_undone() {
    let jobs = plan(&with_provisioning(), "h0", None).unwrap();
    let vlans =
        Vec::from_iter(changed(&jobs).iter().map(|it| it["spec"]["switchport"]["accessVlan"].clone()));
    assert_eq!(vlans, [10, 999]);
    assert_eq!(undo(&jobs), ["set h0 -n t --vlan 100 --nic eno2 --nic eno3"]);

    let returned = in_vlan(with_provisioning(), "b2", 999).patch(HOST, RETURNED);
    assert_eq!(fixes(&findings(&returned)[0]), ["netplan switch-port clear h0 -n t --nic eno2"]);
    assert_eq!(outline(&findings(&in_vlan(returned, "a2", 10))), [""; 0]);
}

#[test]
fn a_host_in_another_tenants_vlan_is_reported_although_it_was_never_provisioned() {
    let rack = in_vlan(fabric(), "a2", 210).add(namespace("b", "kubectl-netplan/vlans: 200-299"));
    for state in ["available", "inspecting"] {
        let rack = rack.clone().patch(HOST, &format!("status: {{provisioning: {{state: {state}}}}}"));
        assert_eq!(
            outline(&findings(&rack)),
            ["warning port-left-attached h0", "error vlan-outside-limit h0"]
        );
    }
}

#[test]
fn a_port_without_a_host_is_cleared_only_if_nothing_may_be_running_on_it() {
    let risks = |rack: &Rack| {
        let inventory = inventory(rack.objects());
        let fabric = Fabric::new(&inventory);
        let scope = Scope::of("t");
        let mut planner = PortPlanner::new(&fabric, &scope);
        let ports = AbandonedPort::all(&fabric, &planner.tenancy, &scope);
        let jobs = ports.iter().map(|port| planner.clear_abandoned(port, &PortRequest::default()).unwrap());
        Vec::from_iter(jobs.map(|job| job.risks().count()))
    };
    let deleted = limited(fabric(), "100-199").without(HOST);
    assert_eq!(risks(&deleted), [0, 0]);
    assert_eq!(risks(&deleted.clone().patch(PORT, "status: {neighbors: [{systemName: filer}]}")), [1, 0]);
    let uncabled = "status: {provisioning: {state: provisioned}, hardware: {nics: [{name: eno2}]}}";
    assert_eq!(risks(&deleted.clone().patch("BareMetalHost/h1", uncabled)), [1; 4]);
    assert_eq!(
        risks(&deleted.clone().patch(PORT, "metadata: {annotations: {kubectl-netplan/tenant: t}}")),
        [0]
    );
    assert_eq!(risks(&deleted.patch("BareMetalHost/h1", "spec: {networkInterfaces: 5}")), [0; 0]);
    assert_eq!(risks(&fabric().without(HOST)), [0; 0]);
}

#[test]
fn shared_means_the_overlap_or_else_the_whole_limit() {
    let rack = fabric().add(namespace("a", "kubectl-netplan/vlans: '300,500'")).add(namespace("b", ""));
    let inventory = rack.inventory();
    let shared = |range: &str| {
        let tenant = inventory.switching.tenant("b").unwrap();
        let job = limit::set(&Fabric::new(&inventory), tenant, &range.parse().unwrap(), &Sharing::Implied);
        written(&[job.unwrap()])[0]["metadata"]["annotations"]["kubectl-netplan/shared-vlans"].clone()
    };
    assert_eq!(["200-300", "200-299"].map(shared), ["300", "200-299"]);
}

#[test]
fn limits_that_overlap_without_a_mark_keep_working() {
    let rack = limited(fabric(), "100-199").add(namespace("b", "kubectl-netplan/vlans: 150-250"));
    assert_eq!(names(&set(&rack, "h0 eno2", vlan(160)).unwrap()), ["a2"]);
    assert_eq!(outline(&findings(&rack)), ["warning vlan-limit-overlap"]);
}

#[test]
fn the_preview_says_when_sharing_opens_a_vlan_to_every_namespace() {
    let sharing = namespace("b", "kubectl-netplan/vlans: '150', kubectl-netplan/shared-vlans: '150'");
    let inventory = limited(fabric(), "100-199").add(sharing).inventory();
    let tenant = inventory.switching.tenant("t").unwrap();
    let job = limit::set(&Fabric::new(&inventory), tenant, &"100-199".parse().unwrap(), &Sharing::Implied);
    assert_has(notes(&[job.unwrap()]), "Every namespace that has no limit may use VLAN 150 too");
}

#[test]
fn clearing_the_port_of_a_deleted_host_can_be_undone() {
    let jobs = plan(&limited(fabric(), "100-199").without(HOST), "port/a2", None).unwrap();
    assert_eq!(undo(&jobs), ["set port/a2 -n fabric --vlan 100 --tenant t"]);
}
