//! Headroom, scaling, and what templates would make.

use super::*;
use crate::inventory::Ledger;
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
            let machines =
                (0..existing).flat_map(|index| held(&format!("m{index}"), &nic_on(&pool))[..2].to_vec());
            let objects =
                site(&[vec![pool.clone()], workers(replicas, &nic_on(&pool), rest), machines.collect()]);
            let mut found = outline(&check(&inventory(&objects)));
            found.retain(|it| !it.contains("not-provisioned") && !it.contains("no-route"));
            assert_eq!(found, expected, "{existing} of {replicas}, {rest}");
        }
    }
}

#[test]
fn a_scale_up_is_judged_in_every_pool_of_the_group() {
    let large = pool("t/large", 1, 20);
    let small = pool("t/small", 2, 5);
    let nics = format!("{}, {}", nic_on(&large), nic_on(&small));
    let group = workers(1, &nics, "spec: {strategy: {rollingUpdate: {maxSurge: 50%}}}");
    for (replicas, fits, can_roll) in [(3, true, true), (4, true, false), (5, true, false), (6, false, false)]
    {
        let mut inventory = inventory(&site(&[vec![large.clone(), small.clone()], group.clone()]));
        inventory.groups.get_mut(&key(&group[0])).unwrap().scale_to(replicas);
        let ledger = Ledger::new(&inventory);
        let all = Scaling::all(&Pools::new(&ledger), &demand(&ledger), &[key(&group[0])]);
        assert_eq!((Scaling::all_fit(&all), all[1].can_roll), (Some(fits), Some(can_roll)), "{replicas}");
    }
}

#[test]
fn a_template_in_use_is_audited() {
    for (nics, expected) in [
        (DHCP.to_owned(), &[][..]),
        (format!("{DHCP}, {{skipIPAllocation: true}}"), &[]),
        (format!("{DHCP}, {HELD}"), &["warning template-unaddressed"]),
        ("{ipAddrs: [10.9.0.10/24], nameservers: [10.8.0.53]}".into(), &["error template-static-address"]),
        (nic_on(&pool("t/gone", 1, 1)), &["warning no-headroom"]),
    ] {
        let objects = site(&[workers(2, &nics, "{}"), vec![template("superseded", HELD)]]);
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
    assert_eq!(found(HELD, DHCP), []);
    assert_eq!(found(DHCP, &format!("{HELD}, {HELD}")), [Some(1)]);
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
