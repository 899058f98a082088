//! Free addresses for rolling updates and scale-ups, and the Machines that templates would create.

use super::*;
use crate::inventory::KnownAddresses;
use crate::model::scaling::Scaling;
use crate::model::{Pools, demand};

fn site(parts: &[Vec<Value>]) -> Vec<Value> {
    [vec![cluster("{}")], parts.concat()].concat()
}

#[test]
fn machines_without_claims_count_against_their_pool() {
    let pool = pool("t/p", 1, 4);
    for (replicas, rest, expected) in [
        (3, "{}", &[][..]),
        (4, "{}", &["warning no-headroom"]),
        (4, "spec: {strategy: {rollingUpdate: {maxSurge: 0}}}", &[]),
        (8, "spec: {strategy: {rollingUpdate: {maxSurge: 0}}}", &["warning no-headroom"]),
    ] {
        for existing in [0, 2, replicas] {
            let machines = (0..existing)
                .flat_map(|index| waiting_machine(&format!("m{index}"), &nic_on(&pool))[..2].to_vec());
            let objects =
                site(&[vec![pool.clone()], workers(replicas, &nic_on(&pool), rest), machines.collect()]);
            let mut found = outline(&check(&inventory(&objects)));
            found.retain(|it| !it.contains("not-provisioned") && !it.contains("no-route"));
            assert_eq!(found, expected, "{existing} of {replicas}, {rest}");
        }
    }
}

/// The hints of the one `no-headroom` finding.
fn stall_hints(findings: Vec<Finding>) -> String {
    let found = only(Code::NoHeadroom, findings);
    assert_eq!(found.len(), 1, "{found:?}");
    sentences(&found[0].hints)
}

fn stall_hints_with(addresses: u8, replicas: u32, kind: &str, rest: &str) -> String {
    let pool = pool("t/p", 1, addresses);
    let mut objects = workers(replicas, &nic_on(&pool), rest);
    if kind != "MachineDeployment" {
        let reference = &objects[0]["spec"]["template"]["spec"]["infrastructureRef"];
        let spec =
            format!("spec: {{replicas: {replicas}, machineTemplate: {{infrastructureRef: {reference}}}}}");
        objects[0] = with(object("controlplane.cluster.x-k8s.io/v1beta1", kind, "t/cp", &spec), rest);
    }
    stall_hints(check(&inventory(&site(&[vec![pool], objects]))))
}

#[test]
fn a_lower_surge_is_advised_in_a_form_that_the_webhooks_accept() {
    const SURGE_3: &str = "spec: {strategy: {rollingUpdate: {maxSurge: 3}}}";
    const OF_TOPOLOGY: &str = "metadata: {labels: {topology.cluster.x-k8s.io/owned: ''}}";
    for (addresses, replicas, kind, rest, advice) in [
        (
            4,
            4,
            "MachineDeployment",
            "{}",
            "set maxSurge to 0 and maxUnavailable to 1 in MachineDeployment t/",
        ),
        (6, 4, "MachineDeployment", SURGE_3, "lower maxSurge to 2 in MachineDeployment t/"),
        (4, 4, "MachineDeployment", OF_TOPOLOGY, "in its Cluster's topology"),
        (3, 3, "KubeadmControlPlane", "{}", "set maxSurge to 0 in KubeadmControlPlane t/cp"),
        (3, 3, "KubeadmControlPlane", OF_TOPOLOGY, "in the control plane template of its ClusterClass"),
    ] {
        assert_has(stall_hints_with(addresses, replicas, kind, rest), advice);
    }
}

#[test]
fn a_lower_surge_is_not_advised_where_it_is_refused_or_does_not_help() {
    let full_for_metal3 = "spec: {pools: [{start: 10.1.0.10, end: 10.1.0.11}]}";
    for hints in [
        stall_hints_with(1, 1, "KubeadmControlPlane", "{}"),
        stall_hints_with(3, 4, "MachineDeployment", "{}"),
        stall_hints(Rack::of(3).running(0).running(1).patch("IPPool/nodes", full_for_metal3).check()),
    ] {
        assert_has(&hints, "grow-pool");
        assert!(!hints.contains("maxSurge"), "{hints}");
    }
}

#[test]
fn without_a_spare_host_a_machine_deployment_can_reuse_its_hosts() {
    let rack = Rack::of(3).running(0).running(1).without("BareMetalHost/h2");
    assert_has(stall_hints(rack.check()), "set maxSurge to 0 and maxUnavailable to 1");
}

#[test]
fn a_scale_up_is_judged_in_every_pool_of_the_machine_deployment() {
    let large = pool("t/large", 1, 20);
    let small = pool("t/small", 2, 5);
    let nics = format!("{}, {}", nic_on(&large), nic_on(&small));
    let group = workers(1, &nics, "spec: {strategy: {rollingUpdate: {maxSurge: 50%}}}");
    for (replicas, fits, can_roll) in [(3, true, true), (4, true, false), (5, true, false), (6, false, false)]
    {
        let mut inventory = inventory(&site(&[vec![large.clone(), small.clone()], group.clone()]));
        inventory.groups.get_mut(&key(&group[0])).unwrap().scale_to(replicas);
        let known_addresses = KnownAddresses::new(&inventory);
        let all = Scaling::all(&Pools::new(&known_addresses), &demand(&known_addresses), &[key(&group[0])]);
        assert_eq!((Scaling::all_fit(&all), all[1].can_roll), (Some(fits), Some(can_roll)), "{replicas}");
    }
}

#[test]
fn a_template_in_use_is_audited() {
    for (nics, expected) in [
        (DHCP.to_owned(), &[][..]),
        (format!("{DHCP}, {{skipIPAllocation: true}}"), &[]),
        (format!("{DHCP}, {WITHOUT_IP}"), &["warning template-unaddressed"]),
        ("{ipAddrs: [10.9.0.10/24], nameservers: [10.8.0.53]}".into(), &["error template-static-address"]),
        (nic_on(&pool("t/gone", 1, 1)), &["warning no-headroom"]),
    ] {
        let objects = site(&[workers(2, &nics, "{}"), vec![template("superseded", WITHOUT_IP)]]);
        assert_eq!(outline(&check(&inventory(&objects))), expected, "{nics}");
    }
}

#[test]
fn a_failure_domain_may_supply_what_a_template_lacks_or_append_what_it_lacks() {
    let found = |nics: &str, overrides: &str| {
        let domain = object(
            INFRA,
            "VSphereFailureDomain",
            "a",
            &format!("spec: {{topology: {{networkConfigurations: [{overrides}]}}}}"),
        );
        let zone = object(INFRA, "VSphereDeploymentZone", "a", "spec: {failureDomain: a}");
        let group = workers(2, nics, "spec: {template: {spec: {failureDomain: a}}}");
        Vec::from_iter(check(&inventory(&site(&[group, vec![domain, zone]]))).iter().map(|it| it.nic))
    };
    assert_eq!(found(WITHOUT_IP, DHCP), []);
    assert_eq!(found(DHCP, &format!("{WITHOUT_IP}, {WITHOUT_IP}")), [Some(1)]);
}

#[test]
fn a_placeholder_is_no_endpoint() {
    let in_variables = "spec: {controlPlaneEndpoint: null, topology: {class: k, variables: [{name: controlPlaneIpAddr, value: 0.0.0.0}]}}";
    for rest in [
        "spec: {controlPlaneEndpoint: {host: 0.0.0.0}}",
        "spec: {controlPlaneEndpoint: {host: '::'}}",
        in_variables,
    ] {
        assert_eq!(outline(&check(&inventory(&[cluster(rest)]))), ["error endpoint-placeholder"], "{rest}");
    }
}
