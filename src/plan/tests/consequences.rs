//! What `claim` says will follow.

use super::*;
use crate::fixture::vsphere::*;
use crate::plan::claim::{AddressSource, ClaimRequest, ClaimTarget, NicName};

/// Of `claim m --nic 1 --no-ip`.
fn said(machine: Vec<Value>, more: Vec<Value>) -> String {
    let nic = Some(NicName::Index(1));
    let intent = Some(AddressSource::NoIp.into());
    let request =
        ClaimRequest { target: ClaimTarget::Machine { infra: key(&machine[0]), nic, intent }, line: None };
    let inventory = inventory(&[vec![cluster("{}")], machine, more].concat());
    notes(&claim::plan(&mut Allocator::new(&Ledger::new(&inventory), false), &[request]).unwrap())
}

#[test]
fn no_boot_is_promised_while_another_nic_waits_on_a_missing_pool() {
    let pool = pool("t/p", 1, 5);
    let machine = held("m", &format!("{}, {HELD}", nic_on(&pool)));
    assert_has(said(machine.clone(), vec![]), "stays held by NIC 0");
    assert_has(said(machine, vec![pool]), "The VM boots");
}

#[test]
fn a_replacement_is_held_by_an_appended_nic_too_and_a_class_has_a_cure() {
    let mut machine = held("m", DHCP);
    machine[1] = with(machine[1].clone(), "spec: {failureDomain: a}");
    let domain = object(INFRA, "VSphereFailureDomain", "a", "spec: {topology: {networks: [net, storage]}}");
    let zone = object(INFRA, "VSphereDeploymentZone", "a", "spec: {failureDomain: a}");
    let group = workers(1, DHCP, "metadata: {labels: {topology.cluster.x-k8s.io/owned: ''}}");
    let said = said(machine, [group, vec![domain, zone, cluster("spec: {topology: {class: k}}")]].concat());
    assert_has(&said, "held again, by NIC 1 of ClusterClass k");
    assert_has(&said, "template machinedeployment/w -n t --nic 1");
}
