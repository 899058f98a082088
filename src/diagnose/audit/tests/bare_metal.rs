//! `check` on bare metal.

use super::NOTHING;
use crate::advice::Code;
use crate::fixture::metal3::*;
use crate::fixture::*;

fn healthy() -> Rack {
    Rack::of(3).running(0).running(1)
}

#[test]
fn no_inspection_lease_is_a_problem() {
    // The other host's lease, a free address of the pool, the other Machine's address, and the endpoint.
    for lease in ["10.9.0.100", "10.1.0.18", "10.1.0.10", "10.1.0.5"] {
        assert_eq!(outline(&healthy().leased(1, lease).check()), NOTHING, "{lease}");
    }
}

#[test]
fn a_lost_ip_address_is_the_one_that_its_claim_names() {
    let found = healthy().leased(1, "10.1.0.18").without("IPAddress/nodes-10-1-0-11").check();
    assert_eq!(outline(&found), ["error address-missing m1 h1 eno2"]);
    assert_eq!(found[0].address, "10.1.0.11".parse().ok());
}

#[test]
fn a_lost_ip_address_that_was_assigned_again_is_a_duplicate() {
    let address_ref = "status: {address: {name: nodes-10-1-0-10}}";
    let found =
        healthy().without("IPAddress/nodes-10-1-0-11").patch("IPClaim/w-1-nodes", address_ref).check();
    assert_has(outline(&found).join("\n"), "error duplicate-address");
    assert_eq!(Vec::from_iter(found.iter().flat_map(fixes)), NOTHING);
}

#[test]
fn a_provisioned_machine_whose_claim_is_gone_is_found() {
    let found = healthy().without("IPAddress/nodes-10-1-0-11").without("IPClaim/w-1-nodes").check();
    assert_eq!(outline(&found), ["error claim-missing m1 h1 eno2"]);
    assert_has(sentences(&found[0].hints), "m1-networkdata");
}

#[test]
fn preallocations_that_cannot_work_are_reported() {
    let by_host = Rack::of(3).running_as(0, "h0-nodes");
    for (rack, preallocations, expected) in [
        (&by_host, "h0-nodes: 10.1.0.10, h1-nodes: 10.1.0.11", &[][..]),
        (&by_host, "h0-nodes: 10.1.0.15", &[]),
        (&by_host, "h7-nodes: 10.1.0.15", &["warning pin-unmatched"]),
        (&by_host, "h1: 10.1.0.15", &["warning pin-unmatched"]),
        (&by_host, "w-4-nodes: 10.1.0.15", &["info pin-follows-index"]),
        (&by_host, "h1-nodes: 10.1.0.99", &["warning out-of-range h1"]),
        (&by_host, "h1-nodes: 10.1.0.10", &["error duplicate-address m0 h0 eno2"]),
        (&healthy(), "h0-nodes: 10.1.0.10", &[]),
        (&healthy(), "h0-nodes: 10.1.0.15", &["warning pin-ignored m0 h0"]),
    ] {
        assert_eq!(
            outline(&rack.clone().preallocations(preallocations).check()),
            expected,
            "{preallocations}"
        );
    }
}

#[test]
fn hosts_with_preallocations_need_no_free_address_for_a_rollout() {
    let rack = Rack::of(3).running_as(0, "h0-nodes").running_as(1, "h1-nodes");
    let rack = rack.patch("IPPool/nodes", "spec: {pools: [{start: 10.1.0.10, end: 10.1.0.12}]}");
    let rack = rack.preallocations("h0-nodes: 10.1.0.10, h1-nodes: 10.1.0.11, h2-nodes: 10.1.0.12");
    assert_eq!(outline(&rack.check()), NOTHING);
}

#[test]
fn a_rollout_needs_a_spare_host_unless_it_may_shrink() {
    for unfit in [
        "metadata: {labels: {role: other}}",
        "metadata: {labels: {infrastructure.cluster.x-k8s.io/node-reuse: md-other}}",
        "metadata: {annotations: {baremetalhost.metal3.io/paused: ''}}",
        "status: {errorMessage: no power}",
    ] {
        let rack = healthy().patch("BareMetalHost/h2", unfit);
        assert_eq!(outline(&rack.check()), ["warning no-headroom"], "{unfit}");
        let shrink = "spec: {rollout: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}";
        assert_eq!(outline(&rack.patch("MachineDeployment/w", shrink).check()), NOTHING, "{unfit}");
    }
}

#[test]
fn the_address_of_a_bmc_is_in_use() {
    let with_bmc =
        |address| healthy().patch("BareMetalHost/h2", &format!("spec: {{bmc: {{address: '{address}'}}}}"));
    for address in
        ["10.1.0.18", "10.1.0.18:623", "ipmi://10.1.0.18", "redfish+https://10.1.0.18:8443/redfish/v1"]
    {
        assert_eq!(outline(&with_bmc(address).check()), ["error unrecorded-address h2"], "{address}");
    }
    assert_eq!(outline(&with_bmc("ipmi://10.1.0.10").check()), ["error duplicate-address m0 h0 eno2"]);
    let chassis = "spec: {bmc: {address: 'redfish://10.7.0.1/redfish/v1/Systems/2'}}";
    let shared = with_bmc("redfish://10.7.0.1/redfish/v1/Systems/1").patch("BareMetalHost/h1", chassis);
    assert_eq!(outline(&shared.check()), NOTHING);
}

#[test]
fn only_a_cluster_makes_a_pool_fit_to_move() {
    let label = "metadata: {labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ''}, annotations: {cluster.x-k8s.io/paused: ''}}";
    let loose = healthy().patch("IPPool/nodes", "spec: {clusterName: null}");
    for rack in [loose.clone(), loose.patch("IPPool/nodes", label)] {
        let found = rack.check();
        assert_eq!(outline(&found), ["warning move-unsafe"]);
        assert_has(&fixes(&found[0])[0], r#"{"spec":{"clusterName":"c"}}"#);
    }
}

/// Host h1 was provisioned at 00:10, and its claim got a new IPAddress at 00:30.
fn replaced() -> Rack {
    let rack = healthy().provisioned(0, "00:10").provisioned(1, "00:10").without("IPAddress/nodes-10-1-0-11");
    rack.ip_address("w-1-nodes", "10.1.0.12").created("IPAddress/nodes-10-1-0-12", "00:30")
}

#[test]
fn an_address_that_is_younger_than_its_hosts_provisioning_is_an_error() {
    let found = replaced().check();
    assert_eq!(outline(&found), ["error address-drift m1 h1 eno2"]);
    assert_has(sentences(&found[0].hints), "claim m1 -n t --pool nodes --address IP");

    let confirmed = "metadata: {annotations: {kubectl-netplan/state: committed}}";
    assert_eq!(outline(&replaced().patch("IPAddress/nodes-10-1-0-12", confirmed).check()), NOTHING);
    assert_eq!(outline(&replaced().provisioned(1, "00:31").check()), NOTHING);
}

#[test]
fn a_move_replaces_no_address_but_a_later_loss_does() {
    let moved = replaced().created("Metal3Machine/m1", "00:28").created("Metal3Data/w-1", "00:29");
    assert_eq!(outline(&moved.check()), NOTHING);
    let later = moved.created("IPAddress/nodes-10-1-0-12", "05:00");
    assert_eq!(outline(&later.check()), ["error address-drift m1 h1 eno2"]);
}

#[test]
fn a_running_machines_claim_that_has_lost_its_address_and_status_is_an_error() {
    let rack = healthy().without("IPAddress/nodes-10-1-0-11").patch("IPClaim/w-1-nodes", "status: null");
    assert_eq!(outline(&rack.check()), ["error address-missing m1 h1 eno2"]);
    assert_eq!(Vec::from_iter(rack.status().iter().flat_map(fixes)), NOTHING);
}

#[test]
fn a_request_that_cannot_be_met_is_explained() {
    const REFUSED: &str = "status: {errorMessage: Requested IP not available}";
    for (address, why) in [
        ("10.1.0.10", "Machine t/m0"),
        ("10.1.0.15", "preallocated for BareMetalHost h2"),
        ("10.1.0.99", "outside IPPool t/nodes"),
    ] {
        let rack = healthy()
            .preallocations("h2-nodes: 10.1.0.15")
            .requesting("b", address)
            .patch("IPClaim/b", REFUSED);
        let found = rack.status();
        assert_eq!(outline(&found), ["error request-conflict"], "{address}");
        assert_has(&found[0].message, why);
        assert_eq!(fixes(&found[0]), NOTHING);
        assert!(rack.check().iter().all(|finding| finding.code != Code::DuplicateAddress));
    }
}

#[test]
fn two_requests_for_one_address_are_a_duplicate() {
    let found = healthy().requesting("a", "10.1.0.18").requesting("b", "10.1.0.18").check();
    assert_has(outline(&found).join("\n"), "error duplicate-address");
}

#[test]
fn a_request_for_the_last_free_address_does_not_exhaust_its_own_pool() {
    let rack = healthy().patch("IPPool/nodes", "spec: {pools: [{start: 10.1.0.10, end: 10.1.0.12}]}");
    assert_eq!(outline(&rack.requesting("b", "10.1.0.12").status()), ["error provider-silent"]);
}

#[test]
fn pools_may_share_a_name_prefix_only_if_they_do_not_overlap() {
    let same_prefix = "{metadata: {annotations: {kubectl-netplan/network: b}}, spec: {namePrefix: nodes}}";
    let with_second = |subnet| healthy().pool("second", subnet).patch("IPPool/second", same_prefix);
    assert_eq!(outline(&with_second(2).check()), NOTHING);
    assert_eq!(outline(&with_second(1).check()), ["error name-prefix-shared"]);
    let claim = object(METAL3_IPAM, "IPClaim", "t/b", "spec: {pool: {name: second}}");
    assert_eq!(outline(&with_second(1).add(claim).status()), ["error name-prefix-shared"]);
}

#[test]
fn a_pool_of_another_kind_must_not_have_the_name_of_an_ip_pool() {
    let spec = "spec: {addresses: [10.2.0.10-10.2.0.20], prefix: 24}";
    let has_finding = |rack: Rack| rack.check().iter().any(|finding| finding.code == Code::PoolNameShared);
    assert!(has_finding(healthy().add(object(
        "ipam.cluster.x-k8s.io/v1alpha2",
        "InClusterIPPool",
        "t/nodes",
        spec
    ))));
    assert!(!has_finding(healthy().add(object(
        "ipam.cluster.x-k8s.io/v1alpha2",
        "InClusterIPPool",
        "u/nodes",
        spec
    ))));

    let global =
        healthy().add(object("ipam.cluster.x-k8s.io/v1alpha2", "GlobalInClusterIPPool", "nodes", spec));
    let on_global =
        "spec: {poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: GlobalInClusterIPPool, name: nodes}}";
    assert!(!has_finding(global.clone()));
    assert!(has_finding(global.add(object(IPAM, "IPAddressClaim", "t/x", on_global))));
}
