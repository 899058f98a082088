//! What `claim` says will follow.

use super::*;
use crate::fixture::vsphere::*;
use crate::plan::claim::{ClaimRequest, ClaimTarget, IpConfiguration, NicName};

/// Of `claim m --nic 1 --no-ip`.
fn said(machine: Vec<Value>, more: Vec<Value>) -> String {
    let nic = Some(NicName::Index(1));
    let intent = Some(IpConfiguration::NoIp.into());
    let request =
        ClaimRequest { target: ClaimTarget::Machine { infra: key(&machine[0]), nic, intent }, line: None };
    let inventory = inventory(&[vec![cluster("{}")], machine, more].concat());
    notes(&claim::plan(&mut Allocator::new(&KnownAddresses::new(&inventory), false), &[request]).unwrap())
}

#[test]
fn no_boot_is_promised_while_another_nic_waits_on_a_missing_pool() {
    let pool = pool("t/p", 1, 5);
    let machine = waiting_machine("m", &format!("{}, {WITHOUT_IP}", nic_on(&pool)));
    assert_has(said(machine.clone(), vec![]), "will still wait for an IP address for NIC 0");
    assert_has(said(machine, vec![pool]), "The VM will boot");
}

#[test]
fn a_new_machine_waits_for_an_appended_nic_too_and_a_class_has_a_fix() {
    let mut machine = waiting_machine("m", DHCP);
    machine[1] = with(machine[1].clone(), "spec: {failureDomain: a}");
    let domain = object(INFRA, "VSphereFailureDomain", "a", "spec: {topology: {networks: [net, storage]}}");
    let zone = object(INFRA, "VSphereDeploymentZone", "a", "spec: {failureDomain: a}");
    let group = workers(1, DHCP, "metadata: {labels: {topology.cluster.x-k8s.io/owned: ''}}");
    let said = said(machine, [group, vec![domain, zone, cluster("spec: {topology: {class: k}}")]].concat());
    assert_has(&said, "will wait too, because NIC 1 of ClusterClass k has no IP configuration");
    assert_has(&said, "template machinedeployment/w -n t --nic 1");
}

#[test]
fn a_new_machine_waits_for_a_missing_pool_of_its_template() {
    let nics = format!("{}, {DHCP}", nic_on(&pool("t/gone", 1, 5)));
    let said = said(waiting_machine("m", &format!("{DHCP}, {WITHOUT_IP}")), workers(1, &nics, "{}"));
    assert_has(&said, "New Machines will wait too, because NIC 0 of");
    assert_has(&said, "refers to a pool that does not exist");
}
