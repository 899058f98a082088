//! What runs leave when they are killed. The stored file says where each run was killed.

use super::*;
use crate::machines::{edge_on, names, recorded};

/// No controller runs.
fn site() -> Site {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 30).create();
    site.metal3_pool("metal", 1, 10, 30).spec(json!({"clusterName": "edge"})).create();
    site.cluster("shop").no_endpoint().create();
    site.cluster("cafe").no_endpoint().create();
    let nic = merged(nic_without_ip(), json!({"nameservers": [site.ip(0, 2)]}));
    site.machine("edge", "m", &[nic]).create();
    site
}

fn stored_site() -> Site {
    let site = site();
    load(&site, include_str!("../../stored/1-c2c0b55/killed-runs.yaml"));
    site
}

#[test]
fn killed_runs_are_listed_and_finished() {
    let site = stored_site();
    let endpoint = site.ip(0, 12);
    assert_listed(&site, &endpoint, json!({"claim": "shop-endpoint"}));
    assert_listed(&site, &site.ip(0, 11), json!({"claim": "m-nic0"}));
    assert_listed(&site, &site.ip(1, 30), json!({"reason": "old"}));
    // The killed run had taken the usual name.
    assert_listed(&site, &site.ip(0, 15), json!({"claim": "cafe-endpoint-2", "cluster": "cafe"}));
    assert_unchanged(&site, &[format!("byo-endpoint cafe --address {}", site.ip(0, 15))]);

    run(&site, &format!("byo-endpoint shop --address {endpoint} -y")).success();
    for kind in ["Cluster", "VSphereCluster"] {
        let object = site.get(kind, "shop");
        assert_eq!(object["spec"]["controlPlaneEndpoint"]["host"], endpoint);
        assert_eq!(object["metadata"]["annotations"]["kubectl-netplan/endpoint-pending"], Value::Null);
    }
    run(&site, "reserve --pool metal --reason half -y").success().stdout_has(&site.ip(1, 29));
    for address in [site.ip(0, 11), site.ip(1, 30), site.ip(1, 29)] {
        run(&site, &format!("release {address} --min-age 0 -y")).success();
    }
    for kind in ["IPAddressClaim", "IPAddress"] {
        assert_eq!(names(&site, kind), ["cafe-endpoint-2", "shop-endpoint"]);
    }
}

#[test]
fn other_changes_take_over_from_killed_runs() {
    let site = stored_site();
    let endpoint = site.ip(0, 13);
    run(&site, &format!("byo-endpoint shop --address {endpoint} -y")).success();
    assert_eq!(site.get("Cluster", "shop")["spec"]["controlPlaneEndpoint"]["host"], endpoint);
    assert_listed(&site, &endpoint, json!({"cluster": "shop", "sources": ["record", "endpoint"]}));
    assert!(!recorded(&site).contains(&site.ip(0, 12)));

    // The VSphereMachine is still marked as touched, and its claim as withdrawn.
    run(&site, &format!("claim m --address {} -y", site.cidr(0, 16))).success();
    assert_listed(&site, &site.ip(0, 16), json!({"machine": "m", "sources": ["record", "static"]}));
}

#[test]
fn a_machine_gets_the_address_that_a_killed_run_was_releasing() {
    let site = stored_site();
    run(&site, &format!("claim m --address {} -y", site.cidr(0, 11))).success();
    assert_listed(&site, &site.ip(0, 11), json!({"machine": "m", "sources": ["record", "static"]}));
}
