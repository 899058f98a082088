//! Servers, load balancers and hardware, beside a pool of 10.1.0.10-19.

use super::*;
use crate::inventory::KnownAddresses;

fn metallb(range: &str) -> Value {
    object("metallb.io/v1beta1", "IPAddressPool", "lb/a", &format!("spec: {{addresses: [{range}]}}"))
}

fn service(address: &str) -> Value {
    object("v1", "Service", "web/a", &format!("spec: {{type: LoadBalancer, loadBalancerIP: {address}}}"))
}

fn hardware(name: &str, address: &str) -> Value {
    let spec = format!("spec: {{interfaces: [{{dhcp: {{ip: {{address: {address}}}}}}}]}}");
    object("tinkerbell.org/v1alpha1", "Hardware", &format!("t/{name}"), &spec)
}

fn name_server(address: &str) -> Value {
    template("w", &format!("{{dhcp4: true, nameservers: [{address}]}}"))
}

#[test]
fn what_the_objects_show_to_be_in_use_is_reported_and_not_free() {
    let pool = pool("t/p", 1, 10);
    for (used_by, code) in [
        (service as fn(&str) -> Value, "unrecorded-address"),
        (name_server, "unrecorded-address"),
        (|address| hardware("a", address), "unrecorded-address"),
        (|address| metallb(&format!("{address}/32")), "pool-overlap"),
    ] {
        let inside = inventory(&[pool.clone(), used_by("10.1.0.19")]);
        assert_eq!(outline(&check(&inside)), [format!("error {code}")]);
        let free = KnownAddresses::new(&inside).free(inside.pools.iter().next().unwrap());
        assert_eq!(free.highest(), "10.1.0.18".parse().ok());

        assert_eq!(outline(&check(&inventory(&[pool.clone(), used_by("10.1.0.20")]))), NOTHING);
        let reserved = ours("r", &pool, "10.1.0.19", "reservation", "{}");
        let all = check(&inventory(&[vec![pool.clone(), used_by("10.1.0.19")], reserved].concat()));
        assert!(all.iter().all(|it| it.code == Code::MoveUnsafe), "{all:?}");
    }
}

#[test]
fn sharing_is_a_fault_only_where_it_cannot_be_meant() {
    let pool = pool("t/p", 1, 10);
    let pooled = running("m", &pool, "10.1.0.10");
    let fixed = waiting_machine("m", "{ipAddrs: [10.2.0.9/24]}");
    let mut own = machine("TinkerbellMachine", "t/m", "{}").to_vec();
    own[1] = with(own[1].clone(), "status: {addresses: [{address: 10.2.0.9}]}");
    for (used_by, others, count) in [
        (hardware("a", "10.2.0.9"), vec![hardware("b", "10.2.0.9")], 1),
        (hardware("a", "10.2.0.9"), fixed.clone(), 1),
        (hardware("a", "10.2.0.9"), own, 0),
        (name_server("10.1.0.10"), pooled.clone(), 1),
        (name_server("10.2.0.9"), fixed.clone(), 0),
        (service("10.1.0.10"), pooled, 0),
        (service("10.9.0.5"), Vec::new(), 0),
    ] {
        let about = used_by.to_string();
        let all = found(Code::DuplicateAddress, &[vec![cluster("{}"), pool.clone(), used_by], others]);
        assert_eq!(all.len(), count, "{about}");
    }
    for (range, count) in [("10.2.0.0/28", 1), ("10.2.0.9/32", 0), ("10.9.0.0/28", 0)] {
        let all = found(Code::UnrecordedAddress, &[vec![cluster("{}"), metallb(range)], fixed.clone()]);
        assert_eq!(all.len(), count, "{range}");
    }
}

#[test]
fn the_advice_for_a_duplicate_can_be_followed_in_the_state_of_the_machine() {
    const OF_WORKERS: &str = "metadata: {labels: {cluster.x-k8s.io/deployment-name: w}}";
    const STANDALONE: &str = "metadata: {labels: {cluster.x-k8s.io/deployment-name: null}}";
    let pool = pool("t/p", 1, 10);
    let advice = |owner: &str, status: &str| {
        let other = waiting_machine("db", "{ipAddrs: [10.1.0.10/24]}")
            .into_iter()
            .map(|it| with(with(it, owner), status));
        let site = [vec![cluster("{}"), pool.clone()], running("m", &pool, "10.1.0.10"), other.collect()];
        sentences(&found(Code::DuplicateAddress, &site)[0].hints)
    };
    assert_has(advice(OF_WORKERS, "{}"), "claim db -n t --nic 0 --address IP/PREFIX");
    let booted = "status: {ready: true}";
    assert_has(advice(OF_WORKERS, booted), "Delete Machine t/db, which has no IPAddress for 10.1.0.10");
    // Nothing would create this Machine again.
    let alone = advice(STANDALONE, booted);
    assert_has(&alone, "must be replaced");
    assert!(!alone.contains("Delete"), "{alone}");
}
