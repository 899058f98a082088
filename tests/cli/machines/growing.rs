//! `grow-pool`.

use super::*;

#[test]
fn an_in_cluster_pool_grows_and_serves_its_waiting_claim() {
    let site = edge();
    waiting_on(&site, "m", &exhausted_pool(&site, "tiny", 0));
    let ipam = site.in_cluster_stand_in();
    ipam.settle();
    let words = format!("grow-pool tiny {} --wait -y", site.range(0, 10, 15));
    run(&site, &words)
        .success()
        .stderr_has("gains 5 addresses")
        .stderr_has("1 of 1 pending claim")
        .stdout_has("for a total of 6 addresses");
    assert_eq!(
        site.get("InClusterIPPool", "tiny")["spec"]["addresses"],
        json!([site.range(0, 10, 10), site.range(0, 11, 15)])
    );
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 11)));
    without_writes(&site, &words).success().stdout_has("unchanged");
}

#[test]
fn a_metal3_pool_grows_and_its_failed_claims_are_retried() {
    let site = edge();
    let range = json!({"start": site.ip(1, 10), "end": site.ip(1, 10), "gateway": site.ip(1, 1)});
    let pool = site.metal3_pool("metal", 0, 10, 10).spec(json!({"pools": [range]})).touched().create();
    site.bind(&site.ip_claim("first", &pool).create(), &pool, &site.ip(1, 10));
    site.ip_claim("native", &pool).metal3_error("Exhausted IP Pools").create();
    site.claim("core", &pool).metal3_error("Exhausted IP Pools").create();
    let _ipam = site.metal3_stand_in();
    run(&site, &format!("grow-pool metal {} --wait -y", site.range(1, 20, 21))).success();
    assert_eq!(
        site.get("IPPool", "metal")["spec"]["pools"][1],
        json!({"start": site.ip(1, 20), "end": site.ip(1, 21), "gateway": site.ip(1, 1)})
    );
    assert!(causes(&site).is_empty());
}

#[test]
fn a_range_with_an_address_in_use_is_refused() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).spec(json!({"excludedAddresses": [site.ip(0, 15)]})).create();
    site.metal3_pool("metal", 0, 50, 60).create();
    site.infoblox_pool("blox", 2).create();
    site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 30))]).create();
    for (pool, range, reason) in [
        ("nodes", site.range(0, 21, 40), "by-hand"),
        ("nodes", site.ip(0, 15), "excludes"),
        ("nodes", site.range(0, 45, 55), "belongs to IPPool"),
        ("nodes", site.range(1, 10, 20), "outside the pool's subnet"),
        ("metal", site.range(0, 1, 5), "gateway"),
        ("metal", site.range(0, 250, 255), "broadcast"),
        ("blox", site.range(2, 10, 20), "external IPAM system"),
    ] {
        without_writes(&site, &format!("grow-pool {pool} {range} -y")).code(1).stderr_has(reason);
    }
}
