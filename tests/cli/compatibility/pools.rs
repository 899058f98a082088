//! Pools from `create-pool`, and the marks that make a claim without an owner move with its pool.

use super::*;
use crate::machines::{edge_on, names};

/// The global pools have fixed names, so they need a lab of their own.
fn site() -> Site {
    let groups = ["cluster.x-k8s.io", "ipam.cluster.x-k8s.io", "ipam.metal3.io"];
    let vsphere = ["VSphereCluster", "VSphereMachine", "VSphereVM"];
    let site = edge_on(&Lab::private(Crds::only(&[groups, vsphere].concat())));
    site.cluster("shop").no_endpoint().create();
    site.pool("nodes", 0, 10, 30).label("cluster.x-k8s.io/watch-filter", "blue").touched().create();
    site.pool("wide", 1, 10, 30).merge(json!({"kind": "GlobalInClusterIPPool"})).touched().create();
    site.metal3_pool("metal", 2, 10, 30).spec(json!({"clusterName": "edge"})).touched().create();
    // Each new pool has to leave out one address.
    for subnet in 3..=5 {
        let settings = json!({"gateway4": site.ip(subnet, 1), "nameservers": [site.ip(9, 2)]});
        let nic = merged(static_nic(&site.cidr(subnet, 15)), settings);
        site.machine("edge", &format!("static-{subnet}"), &[nic]).create();
    }
    site
}

/// The release ran these beside stand-ins for the controllers, which added finalizers and owners.
fn commands(site: &Site) -> Vec<String> {
    let create_pool = |kind: &str, subnet: u8| {
        let range = site.range(subnet, 10, 20);
        let gateway = site.ip(subnet, 1);
        format!("create-pool new-{kind} {range} --prefix 24 --gateway {gateway} --kind {kind}")
    };
    vec![
        "reserve --pool nodes --reason NFS".into(),
        "reserve --pool wide --reason NFS".into(),
        "reserve --pool metal --reason NFS".into(),
        format!("byo-endpoint shop --address {} --keep", site.ip(0, 12)),
        create_pool("in-cluster", 3),
        create_pool("global", 4),
        create_pool("metal3", 5),
    ]
}

#[test]
fn pools_and_claims_that_move_are_listed_left_unchanged_and_released() {
    let site = site();
    load(&site, include_str!("../../stored/1-c2c0b55/pools.yaml"));
    for (pool, subnet) in [("nodes", 0), ("wide", 1), ("metal", 2)] {
        let fields = json!({"source": "reservation", "pool": pool, "reason": "NFS"});
        assert_listed(&site, &site.ip(subnet, 30), fields);
    }
    assert_listed(
        &site,
        &site.ip(0, 12),
        json!({"claim": "shop-endpoint", "sources": ["record", "endpoint"]}),
    );
    let pools = run(&site, "pools -o json").success().json();
    for new in ["new-in-cluster", "new-global", "new-metal3"] {
        let row = items(&pools["items"]).iter().find(|row| row["name"] == new);
        assert_eq!(row.map(|row| &row["free"]), Some(&json!(10)), "{pools}");
    }
    run(&site, "check --move").success();

    assert_unchanged(&site, &commands(&site));
    without_writes(&site, "reserve --attach -y").success();

    assert_in_use(&site, &site.ip(0, 12));
    site.delete("VSphereCluster", "shop");
    site.delete("Cluster", "shop");
    without_writes(&site, "release --leaked --min-age 0 -y").success();
    let _controllers = (site.in_cluster_stand_in(), site.metal3_stand_in());
    let addresses = [site.ip(0, 30), site.ip(1, 30), site.ip(2, 30), site.ip(0, 12)];
    run(&site, &format!("release {} -y", addresses.join(" "))).success();
    eventually("every claim and IPAddress is deleted", || {
        ["IPAddressClaim", "IPAddress", METAL3_ADDRESS].iter().all(|kind| names(&site, kind).is_empty())
    });
}
