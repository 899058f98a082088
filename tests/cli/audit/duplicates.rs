//! `duplicate-address`, and all that merely looks like it.

use super::*;

fn fixed(site: &Site, cluster: &str, name: &str, cidr: &str) {
    site.machine(cluster, name, &[routed_nic(cidr)]).create();
}

#[test]
fn a_static_address_clashes_with_an_ip_address_in_another_namespace() {
    let (site, pool) = site_with_pool();
    let other = Site::new();
    let ip = site.ip(0, 10);
    pooled(&site, "m", &pool, &ip, &[&ip]);
    assert_healthy(&site);
    other.cluster("far").create();
    fixed(&other, "far", "squatter", &site.cidr(0, 10));

    for (side, machine) in [(&site, "m"), (&other, "squatter")] {
        let finding = only(side, "duplicate-address");
        assert_eq!((&finding["address"], &finding["machine"]), (&json!(ip), &json!(machine)));
        assert_eq!(finding["severity"], "error");
    }
    other.patch("Cluster", "far", json!({"metadata": {"annotations": {NETWORK: other.global_name("lab")}}}));
    assert_healthy(&site);
    assert_healthy(&other);
}

#[test]
fn ipv6_addresses_are_compared_by_value() {
    let (site, _) = site_with_pool();
    fixed(&site, "edge", "a", &site.cidr6(1, 0xab));
    fixed(&site, "edge", "b", &site.cidr6(1, 0xab).replace("::ab", ":0:0:0:00AB"));
    let findings = check(&site);
    // The cluster's endpoint is an IPv4 address, which neither machine can reach.
    assert_codes(&findings, &["duplicate-address", "no-route-to-endpoint", "no-route-to-endpoint"]);
    assert_eq!(findings[0]["address"], site.ip6(1, 0xab));
}

#[test]
fn two_nics_of_one_machine_are_two_users() {
    let (site, _) = site_with_pool();
    site.machine("edge", "m", &[routed_nic(&site.cidr(1, 5)), static_nic(&site.cidr(1, 5))]).create();
    only(&site, "duplicate-address");
}

#[test]
fn a_preallocation_clashes_only_with_another_claim() {
    let site = Site::new();
    site.cluster("edge").create();
    let pins = json!({"a-data-0-metal": site.ip(0, 10), "future": site.ip(0, 11)});
    let pool = site
        .metal3_pool("metal", 0, 10, 20)
        .spec(json!({"clusterName": "edge", "preAllocations": pins}))
        .create();
    site.bind(&site.data_claim(&site.metal3_machine("edge", "a"), &pool).create(), &pool, &site.ip(0, 10));
    only(&site, "pin-follows-index");
    site.bind(&site.data_claim(&site.metal3_machine("edge", "b"), &pool).create(), &pool, &site.ip(0, 11));
    let findings = check(&site);
    assert_codes(&findings, &["duplicate-address", "pin-follows-index"]);
    assert_eq!(findings[0]["machine"], "b");
}

#[test]
fn a_vip_may_be_on_its_own_control_plane_but_on_no_other_machine() {
    let site = Site::new();
    let vip = site.ip(1, 5);
    site.cluster("edge").endpoint(&vip, 6443).create();
    let control = site.control_plane("edge", "control", 2, &[dhcp_nic()]).create();
    site.machine("edge", "a", &[dhcp_nic()]).in_group(&control).booted(&[&site.ip(1, 6), &vip]).create();
    site.machine("edge", "b", &[static_nic(&site.cidr(1, 5))]).in_group(&control).booted(&[&vip]).create();
    assert_healthy(&site);
    fixed(&site, "edge", "worker", &site.cidr(1, 5));
    only(&site, "duplicate-address");
}

#[test]
fn clusters_may_share_a_load_balancer_but_not_its_port() {
    let site = Site::new();
    site.cluster("a").endpoint(&site.ip(1, 5), 6443).create();
    site.cluster("b").endpoint(&site.ip(1, 5), 6444).create();
    assert_healthy(&site);
    site.cluster("c").endpoint(&site.ip(1, 5), 6443).create();
    only(&site, "duplicate-address");
}

#[test]
fn bridges_are_no_duplicates_but_cloned_guests_are() {
    let (site, _) = site_with_pool();
    let bridge = site.ip(9, 1);
    let cni = site.ip(9, 77);
    for host in 5..8 {
        let reported = [&site.ip(1, host), bridge.as_str(), &cni, "169.254.20.10", "fe80::1"];
        site.machine("edge", &format!("m{host}"), &[dhcp_nic()]).booted(&reported).create();
    }
    assert_healthy(&site);
    site.machine("edge", "clone", &[dhcp_nic()]).booted(&[&site.ip(1, 5), &bridge]).create();
    assert_eq!(only(&site, "duplicate-address")["address"], site.ip(1, 5));
}

#[test]
fn private_addresses_of_cloud_clusters_are_their_own() {
    let (site, pool) = site_with_pool();
    let ip = site.ip(0, 10);
    pooled(&site, "m", &pool, &ip, &[&ip]);
    for cluster in ["east", "west"] {
        let infrastructure = merged(site.reference("VSphereCluster", cluster), json!({"kind": "AWSCluster"}));
        let endpoint = json!({"host": site.ip(0, 11), "port": 6443});
        site.draft("Cluster", cluster)
            .spec(json!({"infrastructureRef": infrastructure, "controlPlaneEndpoint": endpoint}))
            .create();
        site.core_machine(cluster, cluster, "VSphereMachine")
            .spec(json!({"infrastructureRef": {"kind": "AWSMachine"}}))
            .status(json!({"addresses": [{"type": "InternalIP", "address": ip}]}))
            .create();
    }
    assert_healthy(&site);
}

#[test]
fn a_matching_metal3_address_and_a_temporary_claim_are_no_duplicates() {
    let (site, pool) = site_with_pool();
    let metal = site.metal3_pool("metal", 1, 10, 20).spec(json!({"clusterName": "edge"})).create();
    pooled(&site, "twinned", &metal, &site.ip(1, 10), &[&site.ip(1, 10)]);
    site.metal3_address("nobody", &metal, &site.ip(1, 10))
        .annotate("kubectl-netplan/twin-of", "ipam.cluster.x-k8s.io/IPAddressClaim/twinned-0-0")
        .create();
    assert_healthy(&site);

    let ip = site.ip(0, 10);
    pooled(&site, "m", &pool, &ip, &[&ip]);
    site.address("holder", &pool, &ip).annotate(PURPOSE, "handover").annotate(STATE, "committed").create();
    run_fix(&site, &only(&site, "leaked-address"));
    assert!(site.find("IPAddress", "holder").is_none());
    assert_eq!(site.claimed_ip("m-0-0"), Some(ip));
}

#[test]
fn one_cluster_never_has_an_address_twice_whatever_is_declared() {
    let site = Site::new();
    site.cluster("edge").merge(json!({"metadata": {"annotations": {NETWORK: "one"}}})).create();
    let pool = site.pool("nodes", 0, 10, 20).annotate(NETWORK, "two").touched().create();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[]);
    site.machine("edge", "held", &[nic_without_ip()]).create();
    site.netplan(&["claim", "held", "--address", &site.cidr(0, 10), "-y"])
        .code(1)
        .stderr_has("is allocated from");

    site.cluster("plain").create();
    site.machine("plain", "other", &[nic_without_ip()]).create();
    site.netplan(&["claim", "other", "--address", &site.cidr(0, 1), "-y"]).code(1).stderr_has("the gateway");

    site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 10))]).create();
    assert_eq!(check(&site)[0]["code"], "duplicate-address");
}
