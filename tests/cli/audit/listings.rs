//! `addresses` and `pools`.

use super::*;

#[test]
fn every_type_of_use_is_listed_with_its_user() {
    let (site, pool) = site_with_pool();
    pooled(&site, "pooled", &pool, &site.ip(0, 10), &[&site.ip(0, 10)]);
    site.machine("edge", "fixed", &[dhcp_nic(), static_nic(&site.cidr(1, 5))])
        .booted(&[&site.ip(2, 5)])
        .create();
    let own = format!("{}/16", site.ip(0, 0));
    let report = site.netplan(&["addresses", &own, "-o", "json"]).success().json();
    let rows: Vec<_> = items(&report["items"])
        .iter()
        .map(|row| json!([row["address"], row["source"], row["machine"], row["nic"], row["pool"]]))
        .collect();
    let expected = [
        json!([site.ip(0, 1), "gateway", null, null, null]),
        json!([site.ip(0, 10), "record", "pooled", 0, "nodes"]),
        json!([site.ip(1, 5), "static", "fixed", 1, null]),
        json!([site.ip(2, 5), "reported", "fixed", null, null]),
        json!([site.ip(255, 10), "endpoint", null, null, null]),
    ];
    assert_eq!(rows, expected);
    let narrowed = site.netplan(&["addresses", &site.cidr(1, 0), "--no-headers"]);
    assert_eq!(narrowed.success().stdout_has("fixed").stdout.lines().count(), 1);
    Site::new()
        .netplan(&["addresses", &site.ip(0, 10)])
        .success()
        .stdout_has("VSphereVM")
        .stdout_has("IPAddressClaim");
}

#[test]
fn a_gateway_that_two_namespaces_share_is_listed_in_both() {
    let site = Site::new();
    let other = Site::new();
    for (tenant, host) in [(&site, 5), (&other, 6)] {
        tenant.cluster("edge").create();
        let nic = merged(static_nic(&site.cidr(0, host)), json!({"gateway4": site.ip(0, 1)}));
        tenant.machine("edge", "m", &[nic]).create();
    }
    for tenant in [&site, &other] {
        let report = tenant.netplan(&["addresses", &site.range(0, 1, 2), "-o", "json"]).success().json();
        let rows = items(&report["items"]).iter().map(|row| [&row["source"], &row["holder"]["namespace"]]);
        assert_eq!(json!(Vec::from_iter(rows)), json!([["gateway", tenant.namespace]]));
        assert_healthy(tenant);
    }
}

#[test]
fn one_address_is_free_in_use_or_in_no_pool() {
    on_example(&["addresses", "192.0.2.13"])
        .success()
        .stdout_is("192.0.2.13 is free in InClusterIPPool prod/nodes.\n");
    on_example(&["addresses", "192.0.2.12"])
        .success()
        .stdout_has("endpoint of Cluster prod/edge")
        .stdout_has("is not allocated in");
    on_example(&["addresses", "192.0.2.99"]).success().stdout_has("no pool can assign it");
    assert_eq!(on_example(&["addresses", "::ffff:192.0.2.10", "-o", "json"]).json()["free"], false);
    on_example(&["addresses", "192.0.2.256"]).code(2).stderr_has("is not an IP address");
}

#[test]
fn pools_are_counted_from_ip_addresses_and_rollouts_may_have_to_take_turns() {
    let site = Site::new();
    site.cluster("edge").create();
    // Its status says that all are free.
    let pool = site.pool("nodes", 0, 10, 14).touched().create();
    pooled(&site, "m", &pool, &site.ip(0, 11), &[&site.ip(0, 11)]);
    site.machine("edge", "fixed", &[static_nic(&site.cidr(0, 14))]).create();
    site.claim("waits", &pool).create();
    site.machine_deployment("edge", "a", 1, &[pool_nic(&pool)]).create();
    site.control_plane("edge", "b", 1, &[pool_nic(&pool)]).create();
    let usage = site.netplan(&["pools", "nodes", "-o", "json"]).success().json()["items"][0].take();
    let counts =
        ["total", "used", "free", "waiting", "unrecorded", "rolloutNeeds"].map(|field| usage[field].clone());
    assert_eq!(counts, [5, 2, 3, 1, 1, 4]);
    assert_eq!(usage["headroom"], "short");
    assert_eq!(usage["freeRanges"], json!([site.ip(0, 10), site.range(0, 12, 13)]));
    // There is now room for the replicas of both, and for the surge of one.
    site.patch("InClusterIPPool", "nodes", json!({"spec": {"addresses": [site.range(0, 10, 15)]}}));
    let report = site.netplan(&["pools", "nodes", "-o", "json"]).success().json();
    assert_eq!(report["items"][0]["headroom"], "one-at-a-time");
    site.netplan(&["pools", "nodez"]).code(1).stderr_has("did you mean nodes");
}

#[test]
fn huge_foreign_and_unreadable_pools_are_not_miscounted() {
    let (site, _) = site_with_pool();
    site.pool6("six", 0, 1, 2).spec(json!({"addresses": [site.cidr6(0, 0)]})).create();
    site.infoblox_pool("blox", 1).create();
    site.netplan(&["pools"]).success().stdout_has("2^64");
    assert_eq!(site.netplan(&["pools", "six", "-o", "yaml"]).success().yaml()[0]["items"][0]["used"], 0);
    assert_eq!(site.netplan(&["pools", "blox", "-o", "json"]).json()["items"][0]["free"], Value::Null);
    let blind = site.user("blind").allow(&["list"], &["inclusterippools"]);
    let report =
        site.command(&["pools", "nodes", "-o", "json"]).kubeconfig(&blind.kubeconfig).run().success().json();
    assert_eq!((&report["complete"], &report["items"][0]["free"]), (&json!(false), &Value::Null));
}

#[test]
fn a_reason_stays_text_on_a_terminal() {
    let (site, pool) = site_with_pool();
    let claim = site
        .claim("odd", &pool)
        .annotate(PURPOSE, "reservation")
        .annotate("kubectl-netplan/reason", "a\x1b[2Jb");
    site.bind(&claim.create(), &pool, &site.ip(0, 10));
    for args in [&["addresses"][..], &["addresses", &site.ip(0, 10)]] {
        site.netplan(args).success().stdout_has(r"a\u{1b}[2Jb");
    }
}
