//! Pending claims, and IPAM controllers that do not respond.

use super::*;

#[test]
fn a_claim_gets_an_address_where_no_controller_exists() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).create();
    let claim = waiting_on(&site, "m", &pool);
    site.claim("loose", &pool).create();
    run(&site, "claim m -y").success();
    run(&site, &format!("claim claim/loose --address {} -y", site.ip(0, 12))).success();

    assert_eq!(
        [site.claimed_ip("m-0-0"), site.claimed_ip("loose")],
        [Some(site.ip(0, 20)), Some(site.ip(0, 12))]
    );
    assert!(is_owned_by(&site.get("IPAddress", "m-0-0"), &claim));
    assert_eq!([names(&site, "IPAddress"), names(&site, "IPAddressClaim")], [["loose", "m-0-0"]; 2]);
    without_writes(&site, "claim m claim/loose -y").success();
    without_writes(&site, &format!("claim claim/loose --address {} -y", site.ip(0, 13)))
        .code(1)
        .stderr_has("already has");
}

#[test]
fn a_silent_controller_is_bypassed_only_on_request() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    run(&site, "claim m --pool nodes --timeout 1s -y")
        .code(1)
        .stderr_has("has not responded")
        .stderr_has("--without-controller");
    assert_eq!((site.devices("m"), site.claimed_ip("m-0-0")), (json!([nic_without_ip()]), None));

    // The request changes, so the unconfirmed IPAddress is withdrawn.
    run(&site, &format!("claim m --pool nodes --address {} --without-controller -y", site.ip(0, 12)))
        .success();
    assert_eq!((recorded(&site), site.claimed_ip("m-0-0")), (vec![site.ip(0, 12)], Some(site.ip(0, 12))));
}

#[test]
fn an_unconfirmed_address_is_freed_when_the_nic_gets_another_ip_configuration() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    run(&site, "claim m --pool nodes --timeout 1s -y").code(1);
    run(&site, "claim m --dhcp -y").success();
    assert!(recorded(&site).is_empty() && names(&site, "IPAddressClaim").is_empty());
}

#[test]
fn a_paused_pool_needs_the_flag() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().paused().create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    without_writes(&site, "claim m --pool nodes -y").code(1).stderr_has("is paused");
    run(&site, "claim m --pool nodes --without-controller -y").success();
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 20)));
}

#[test]
fn a_paused_clusters_claim_gets_an_exact_address_past_a_running_controller() {
    let site = Site::new();
    site.cluster("edge").paused().create();
    waiting_on(&site, "m", &site.pool("nodes", 0, 10, 20).touched().create());
    let ipam = site.in_cluster_stand_in();
    run(&site, &format!("claim claim/m-0-0 --address {} -y", site.ip(0, 15))).success();
    ipam.settle();
    assert_eq!(
        (site.claimed_ip("m-0-0"), names(&site, "IPAddress")),
        (Some(site.ip(0, 15)), vec!["m-0-0".to_owned()])
    );
}

#[test]
fn a_lost_ip_address_object_is_restored_with_the_address_in_use() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).create();
    let up = site.machine("edge", "up", &[pool_nic(&pool)]).booted(&[&site.ip(0, 14)]).create();
    site.vm_claim(&up.vm, 0, 0).status(json!({"addressRef": {"name": "up-0-0"}})).create();
    without_writes(&site, &format!("claim claim/up-0-0 --address {} -y", site.ip(0, 15)))
        .code(1)
        .stderr_has(&format!("Machine {}/up uses {}", site.namespace, site.ip(0, 14)));
    run(&site, "claim claim/up-0-0 -y").success();
    assert_eq!(site.claimed_ip("up-0-0"), Some(site.ip(0, 14)));
}

#[test]
fn a_moved_claim_is_linked_to_the_ip_address_that_came_with_it() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 10).create();
    waiting_on(&site, "m", &pool);
    site.address("m-0-0", &pool, &site.ip(0, 10)).create();
    run(&site, "claim m -y").success();
    assert_eq!((site.claimed_ip("m-0-0"), recorded(&site).len()), (Some(site.ip(0, 10)), 1));
}
