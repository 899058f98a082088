//! Each rule with what it must report, and what it must let pass. The endpoint is 10.9.0.5.

use super::*;

fn routed(pool: &Value, gateway: &str) -> Value {
    with(pool.clone(), &format!("spec: {{gateway: '{gateway}'}}"))
}

#[test]
fn a_gateway_must_be_on_the_subnet() {
    for (rest, count) in [
        ("{gateway: 10.2.0.1}", 1),
        ("{gateway: 10.1.0.1}", 0),
        ("{gateway: 10.2.0.1, prefix: 8}", 0),
        ("{addresses: [10.1.0.9], gateway: 10.2.0.1, prefix: 32}", 0),
        ("{addresses: ['fd00::10'], gateway: 'fe80::1', prefix: 64}", 0),
    ] {
        let pool = with(pool("t/p", 1, 5), &format!("spec: {rest}"));
        assert_eq!(found(Code::GatewayOutsideSubnet, &[vec![pool]]).len(), count, "{rest}");
    }
    for (nic, count) in [
        ("{ipAddrs: [10.1.0.9/24], gateway4: 10.2.0.1}", 1),
        ("{ipAddrs: [10.1.0.9/24], routes: [{to: 10.9.0.0/24, via: 10.2.0.1, metric: 1}]}", 1),
        ("{ipAddrs: [10.1.0.9/24, 10.2.0.9/24], gateway4: 10.2.0.1}", 0),
        ("{ipAddrs: [10.1.0.9/24], dhcp4: true, gateway4: 10.2.0.1}", 0),
        ("{gateway4: 10.2.0.1}", 0),
    ] {
        assert_eq!(found(Code::GatewayOutsideSubnet, &[waiting_machine("m", nic)]).len(), count, "{nic}");
    }
    for (gateway, count) in [("{string: 10.2.0.1}", 1), ("{fromIPPool: other}", 1), ("{string: 10.1.0.2}", 0)]
    {
        let route = format!("{{network: 0.0.0.0, gateway: {gateway}}}");
        let networks = format!("{{ipv4: [{{link: eno2, ipAddressFromIPPool: nodes, routes: [{route}]}}]}}");
        let rack = Rack::of(1).pool("other", 2).networks(&networks);
        assert_eq!(only(Code::GatewayOutsideSubnet, rack.check()).len(), count, "{gateway}");
    }
}

#[test]
fn a_vm_needs_a_way_to_its_endpoint() {
    let bare = pool("t/p", 1, 5);
    let beside_pool = nic_on(&bare).replace("net,", "net, gateway4: 10.1.0.1,");
    let route = |to| format!("{{ipAddrs: [10.1.0.9/24], routes: [{{to: {to}, via: 10.1.0.1, metric: 1}}]}}");
    for (nics, pool, count) in [
        ("{ipAddrs: [10.1.0.9/24]}".to_owned(), &bare, 1),
        ("{ipAddrs: [10.1.0.9/24], dhcp6: true, gateway6: 'fe80::1'}".into(), &bare, 1),
        (route("10.8.0.0/24"), &bare, 1),
        (nic_on(&bare), &bare, 1),
        (beside_pool.clone(), &bare, 1),
        (nic_on(&bare), &routed(&bare, "10.1.0.1"), 0),
        (route("10.9.0.0/16"), &bare, 0),
        (route("0.0.0.0/0"), &bare, 0),
        (route("default"), &bare, 0),
        ("{ipAddrs: [10.9.0.9/24]}".into(), &bare, 0),
        ("{ipAddrs: [10.1.0.9/24], gateway4: 10.1.0.1}".into(), &bare, 0),
        (format!("{{ipAddrs: [10.1.0.9/24]}}, {DHCP}"), &bare, 0),
        (format!("{{ipAddrs: [10.1.0.9/24]}}, {WITHOUT_IP}"), &bare, 0),
        (nic_on(&pool("t/unread", 1, 1)), &bare, 0),
    ] {
        for user in [waiting_machine("m", &nics), workers(1, &nics, "{}")] {
            let all = found(Code::NoRouteToEndpoint, &[vec![cluster("{}"), pool.clone()], user]);
            assert_eq!(all.len(), count, "{nics}");
        }
    }
    let site = vec![cluster("{}"), bare.clone()];
    let dropped = found(Code::NoRouteToEndpoint, &[site.clone(), waiting_machine("m", &beside_pool)]);
    assert_has(sentences(&dropped[0].hints), "10.1.0.1 is ignored");
    assert!(found(Code::NoRouteToEndpoint, &[site, running("joined", &bare, "10.1.0.10")]).is_empty());
}

#[test]
fn on_bare_metal_a_pools_gateway_is_no_route() {
    let rack = Rack::of(2).patch("Cluster/c", "spec: {controlPlaneEndpoint: {host: 10.9.0.5}}").waiting(0);
    let routeless = rack.clone().networks("{ipv4: [{link: eno2, ipAddressFromIPPool: nodes}]}");
    let all = |rack: &Rack| only(Code::NoRouteToEndpoint, rack.check());
    assert!(all(&rack).is_empty());
    assert_has(sentences(&all(&routeless)[0].hints), "gateway is used only if a route");
    assert!(all(&routeless.networks("{ipv4DHCP: [{link: eno1}]}")).is_empty());
}

#[test]
fn a_pool_may_not_lie_in_the_cidrs_of_a_cluster_that_uses_it() {
    let pool = pool("t/p", 1, 5);
    for (cidr, nic, count) in [
        ("10.1.0.0/16", nic_on(&pool), 1),
        ("10.2.0.0/16", nic_on(&pool), 0),
        ("10.1.0.0/16", DHCP.into(), 0),
    ] {
        let cluster = cluster(&format!("spec: {{clusterNetwork: {{services: {{cidrBlocks: [{cidr}]}}}}}}"));
        let all = found(Code::CidrOverlap, &[vec![cluster, pool.clone()], workers(2, &nic, "{}")]);
        assert_eq!(all.len(), count, "{cidr} {nic}");
    }
}

#[test]
fn a_guest_must_have_what_it_was_given() {
    let statics = "{ipAddrs: [10.1.0.9/24]}";
    for (nics, reported, count) in [
        (statics.to_owned(), "10.1.0.140", 1),
        (statics.into(), "10.1.0.9, 10.1.0.140", 0),
        (statics.into(), "", 0),
        (statics.into(), "10.9.0.5", 0),
        (format!("{DHCP}, {statics}"), "10.2.0.140", 0),
        (format!("{DHCP}, {statics}"), "10.2.0.140, 10.1.0.140", 1),
    ] {
        let mut machine = waiting_machine("m", &nics);
        machine[0] = with(machine[0].clone(), "status: {ready: true}");
        machine[2] = with(machine[2].clone(), &format!("status: {{addresses: [{reported}]}}"));
        assert_eq!(
            found(Code::AddressNotApplied, &[vec![cluster("{}")], machine]).len(),
            count,
            "{nics} {reported}"
        );
    }
    let pool = pool("t/p", 1, 5);
    let mut machine = running("m", &pool, "10.1.0.10");
    machine[2] = with(machine[2].clone(), "status: {addresses: [10.1.0.140]}");
    assert_has(&found(Code::AddressNotApplied, &[vec![pool], machine])[0].message, "was given 10.1.0.10");
}

#[test]
fn an_address_is_not_reused_while_its_last_machine_exists() {
    let pool = pool("t/p", 1, 5);
    for (reported, count) in [("10.1.0.10", 1), ("10.1.0.11", 0), ("10.9.0.5", 0)] {
        let [_, old] = vsphere_machine("t/old", DHCP);
        let old =
            with(with(old, metal3::DELETING), &format!("status: {{addresses: [{{address: {reported}}}]}}"));
        let mut new = running("new", &pool, "10.1.0.10");
        new[2] = with(new[2].clone(), "status: {addresses: [10.1.0.10, 10.9.0.5]}");
        assert_eq!(
            found(Code::AddressReused, &[vec![cluster("{}"), pool.clone(), old], new]).len(),
            count,
            "{reported}"
        );
    }
}

#[test]
fn a_pool_serves_its_own_cluster_or_is_nobodys() {
    for (owner, count) in [("depot", 1), ("c", 0), ("null", 0)] {
        let rack = Rack::of(2).running(0).patch("IPPool/nodes", &format!("spec: {{clusterName: {owner}}}"));
        assert_eq!(only(Code::PoolOfAnotherCluster, rack.check()).len(), count, "{owner}");
    }
}

#[test]
fn without_surge_a_pool_that_never_retries_needs_a_spare() {
    const NO_SURGE: &str = "spec: {strategy: {rollingUpdate: {maxSurge: 0}}}";
    let count = |rack: Rack, last| {
        let range = format!("spec: {{pools: [{{start: 10.1.0.10, end: 10.1.0.{last}}}]}}");
        only(
            Code::NoHeadroom,
            rack.patch("MachineDeployment/w", NO_SURGE).patch("IPPool/nodes", &range).check(),
        )
        .len()
    };
    assert_eq!(count(Rack::of(1).running(0), 10), 1);
    assert_eq!(count(Rack::of(1).running(0), 11), 0);
    assert_eq!(count(Rack::of(1).running_as(0, "h0-nodes").preallocations("h0-nodes: 10.1.0.10"), 10), 0);
    let pool = pool("t/p", 1, 2);
    assert!(found(Code::NoHeadroom, &[vec![pool.clone()], workers(2, &nic_on(&pool), NO_SURGE)]).is_empty());
}

#[test]
fn a_pool_must_last_to_the_autoscalers_maximum() {
    let pool = pool("t/p", 1, 5);
    for (most, count) in [(6, 1), (5, 0)] {
        let marks = format!(
            "metadata: {{annotations: {{cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: '{most}'}}}}"
        );
        let site = [vec![pool.clone()], workers(1, &nic_on(&pool), &marks), running("m", &pool, "10.1.0.10")];
        assert_eq!(found(Code::NoHeadroom, &site).len(), count, "{most}");
    }
}
