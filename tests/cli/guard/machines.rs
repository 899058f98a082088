//! What `claim` and `reserve` may not do by default, and what they may.

use super::manifests::{Manifests, Pool, Provider, ip};
use crate::support::*;

fn waiting() -> Value {
    json!({"networkName": "lan"})
}

fn static_address(subnet: u8, host: u8) -> Value {
    json!({"networkName": "lan", "ipAddrs": [format!("{}/24", ip(subnet, host))], "gateway4": ip(subnet, 1)})
}

/// With the machine `m`, which has these NICs and a VM.
fn site(pools: &[Pool], nics: &[Value]) -> Manifests {
    let mut site = Manifests::new(Provider::VSphere);
    pools.iter().for_each(|pool| _ = site.pool(pool));
    site.vsphere_machine("m", nics).vm("m", nics);
    site
}

fn fixes(site: &Manifests) -> String {
    let report = site.run("status -o json").success().json();
    Vec::from_iter(items(&report["findings"]).iter().map(|finding| finding["fixes"].to_string())).join("\n")
}

#[test]
fn a_machine_that_could_not_reach_its_endpoint_is_a_risk() {
    let site = site(&[Pool::new("lan", 1, 10, 20).without_gateway()], &[waiting()]);
    site.assert_risk("claim m --address 10.0.1.50/24", "no-route-to-endpoint");
    site.assert_risk("claim m --pool lan", "no-route-to-endpoint");
    site.run("claim m --address 10.0.1.50/24 --gateway 10.0.1.1").success();
    site.run("claim m --pool lan --route 10.0.0.0/24,10.0.1.1").success();
    assert!(!fixes(&site).contains("--pool lan"));
}

#[test]
fn a_machine_on_its_endpoints_subnet_needs_no_gateway_or_name_server() {
    let site = site(&[], &[json!({"networkName": "lan", "dhcp4": true})]);
    let outcome = site.run("claim m --nic 0 --address 10.0.0.50/24");
    outcome.success().stderr_has("will no longer get a default route from DHCP and name servers from DHCP");
    self::site(&[], &[waiting()])
        .run("claim m --address 10.0.0.50/24")
        .success()
        .stderr_has("can reach only its own subnet");
}

#[test]
fn an_address_in_the_pod_cidr_is_a_risk_even_beside_another() {
    let mut site = site(&[Pool::new("lan", 2, 10, 20)], &[waiting()]);
    site.pod_cidr("10.0.2.0/24");
    site.assert_risk("claim m --pool lan", "cidr-overlap");
    assert!(!fixes(&site).contains("--pool lan"));
    site.vsphere_machine("old", &[static_address(2, 30)]);
    site.assert_risk("claim m --address 10.0.2.50/24 --gateway 10.0.2.1", "cidr-overlap");
}

#[test]
fn another_prefix_than_the_pools_is_a_risk() {
    let site = site(&[Pool::new("lan", 0, 10, 20)], &[waiting()]);
    site.refusal_for_risk("claim m --address 10.0.0.15/16", "prefix-mismatch")
        .stderr_has("--address 10.0.0.15/24");
}

#[test]
fn using_a_pool_that_overlaps_another_is_a_risk_and_the_overlap_alone_is_none() {
    let pools = [Pool::new("lan", 0, 10, 20), Pool::new("twin", 0, 15, 25), Pool::new("apart", 0, 30, 40)];
    let site = site(&pools, &[waiting()]);
    site.assert_risk("claim m --pool lan", "pool-overlap");
    site.assert_risk("claim m --pool twin", "pool-overlap");
    site.run("claim m --pool apart").success().stderr_lacks("pool-overlap");
    assert!(!fixes(&site).contains("--pool lan"));
}

#[test]
fn a_second_gateway_is_a_risk_unless_its_pool_drops_it() {
    let pools = [Pool::new("lan", 1, 10, 20), Pool::new("storage", 2, 10, 20).without_gateway()];
    let site = site(&pools, &[static_address(0, 50), waiting()]);
    site.assert_risk("claim m --pool lan --gateway 10.0.1.1", "multiple-default-routes");

    let mut nic = pools[1].nic();
    nic["gateway4"] = "10.0.2.1".into();
    let codes = self::site(&pools, &[static_address(0, 50), nic]).codes();
    assert!(!codes.contains(&"multiple-default-routes".into()), "{codes:?}");
}

#[test]
fn a_next_hop_outside_the_pools_subnet_is_refused_for_machines_and_templates() {
    let mut site = site(&[Pool::new("lan", 0, 10, 20)], &[waiting()]);
    site.vsphere_group("workers", 1, &[waiting()]);
    for target in ["claim m", "template md/workers"] {
        let outcome = site.run(&format!("{target} --pool lan --route 10.8.0.0/16,10.0.1.1"));
        outcome.code(1).stderr_has("the next hop 10.0.1.1 is outside the NIC's subnet 10.0.0.0/24");
        site.run(&format!("{target} --pool lan --route 10.8.0.0/16,10.0.0.2")).success();
    }
}

#[test]
fn taking_the_address_that_a_rollout_needs_is_a_risk() {
    let pool = Pool::new("lan", 0, 10, 12);
    let mut site = site(std::slice::from_ref(&pool), &[waiting()]);
    site.vsphere_group("workers", 2, &[pool.nic()]);
    site.assert_risk("reserve --pool lan --reason printer", "no-headroom");
    site.assert_risk("claim m --pool lan", "no-headroom");
    assert!(!fixes(&site).contains("--pool lan"));
}

#[test]
fn problems_that_were_there_before_do_not_block() {
    let mut site = site(&[Pool::new("lan", 0, 10, 20)], &[waiting()]);
    site.vsphere_machine("a", &[static_address(0, 12)]).vsphere_machine("b", &[static_address(0, 12)]);
    site.vsphere_group("workers", 3, &[waiting()]);
    let codes = site.codes();
    for code in ["duplicate-address", "unrecorded-address", "template-unaddressed"] {
        assert!(codes.contains(&code.into()), "{codes:?}");
    }
    site.run("claim m --pool lan").success().stderr_lacks("duplicate-address");
}

#[test]
fn a_pause_hides_no_risk() {
    let pool = Pool::new("lan", 0, 10, 11);
    let mut site = site(std::slice::from_ref(&pool), &[waiting()]);
    site.vsphere_group("workers", 1, &[pool.nic()]).patch(
        "Cluster",
        "edge",
        json!({"spec": {"paused": true}}),
    );
    site.assert_risk("reserve --pool lan --reason printer", "no-headroom");
}

#[test]
fn all_changes_two_machines_that_go_by_one_name() {
    let mut site = Manifests::new(Provider::VSphere);
    site.vsphere_machine("new", &[waiting()]).patch("Machine", "new", json!({"metadata": {"name": "m"}}));
    site.add("VSphereMachine", "m", json!({"spec": {"network": {"devices": [waiting()]}}}));
    assert_eq!(site.codes(), ["nic-unaddressed", "nic-unaddressed"]);
    assert!(site.after("claim --all --dhcp").codes().is_empty());

    let report = site.run("status -o json").success().json();
    let mut fixed = site.clone();
    for finding in items(&report["findings"]) {
        let words = text(&finding["fixes"][0]).trim_start_matches("kubectl netplan ");
        fixed = fixed.after(&words.replace(" -n site", "").replace(" -f site.json --local", ""));
    }
    assert!(fixed.codes().is_empty());
}

#[test]
fn the_last_address_is_no_fix_for_one_of_several_waiting_machines() {
    let pool = Pool::new("lan", 0, 10, 10);
    let mut site = site(std::slice::from_ref(&pool), &[pool.nic()]);
    site.vm("m", &[pool.nic()]).claim("m-0-0", ("VSphereVM", "m"), &pool, None);
    assert!(fixes(&site).contains("claim m"));
    site.vsphere_machine("other", &[pool.nic()]);
    assert!(!fixes(&site).contains("claim m"));
}

#[test]
fn the_address_that_one_nic_waits_for_is_no_fix_for_another() {
    let fixes_with = |pool: Pool| {
        let pool = pool.without_gateway();
        fixes(&site(std::slice::from_ref(&pool), &[waiting(), pool.nic()]))
    };
    assert!(fixes_with(Pool::new("lan", 0, 10, 11)).contains("--nic 0 --pool lan"));
    assert!(!fixes_with(Pool::new("lan", 0, 10, 10)).contains("--nic 0 --pool lan"));
}

#[test]
fn a_reservation_is_a_risk_only_where_another_pool_could_assign_the_address() {
    let site = site(&[Pool::new("lan", 0, 10, 20), Pool::new("twin", 0, 15, 25)], &[waiting()]);
    site.assert_risk("reserve --pool lan --reason printer", "pool-overlap");
    site.run("reserve --pool lan --address 10.0.0.12 --reason printer").success();
}

#[test]
fn a_hidden_request_or_range_is_not_taken_for_empty() {
    let encrypted = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]";
    let metal = Pool::new("metal", 0, 10, 20).of_metal3();
    for request in [encrypted, "${DB_IP}"] {
        let mut site = site(std::slice::from_ref(&metal), &[waiting()]);
        site.claim("db", ("VSphereVM", "db"), &metal, None);
        site.patch("IPAddressClaim", "db", json!({"metadata": {"annotations": {"ipAddress": request}}}));
        site.assert_risk("reserve --pool metal --reason printer", "address-unverified");
        site.run("claim claim/db").code(1).stderr_has("is encrypted or is a variable");
    }
    let mut site = site(&[Pool::new("lan", 0, 10, 20), Pool::new("secret", 1, 10, 20)], &[waiting()]);
    site.patch("InClusterIPPool", "secret", json!({"spec": {"addresses": [encrypted]}}));
    site.assert_risk("claim m --pool lan", "address-unverified");
}

#[test]
fn a_pool_whose_controller_could_choose_an_address_in_use_is_no_fix_in_files() {
    let lan = Pool::new("lan", 0, 10, 20);
    let absent = Pool::new("lam", 0, 10, 20);
    let mut site = site(&[lan], &[absent.nic()]);
    site.claim("m-0-0", ("VSphereVM", "m"), &absent, None);
    assert!(fixes(&site).contains("--pool lan"));
    site.vsphere_machine("db", &[static_address(0, 10)]);
    assert!(!fixes(&site).contains("--pool lan"));
}

#[test]
fn a_preallocation_takes_over_its_own_hosts_reservation_in_files() {
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&Pool::new("metal", 0, 10, 20).of_metal3()).host("r1-07");
    let reserved = site.after("reserve --pool metal --address 10.0.0.15 --reason r1-07");
    let pinned = reserved.after("claim host/r1-07 --pool metal --address 10.0.0.15");
    assert!(!pinned.codes().contains(&"duplicate-address".into()));
}

#[test]
fn allocating_from_a_pool_that_overlaps_another_is_no_fix() {
    let pool = Pool::new("lan", 0, 10, 20);
    let mut site = site(&[pool.clone(), Pool::new("twin", 0, 15, 25)], &[pool.nic()]);
    site.claim("m-0-0", ("VSphereVM", "m"), &pool, None);
    assert!(!fixes(&site).contains("claim m"));
}

#[test]
fn a_machines_second_address_from_a_pool_must_leave_enough_for_its_own_rollout() {
    let fixes_with = |last: u8| {
        let pool = Pool::new("lan", 0, 10, last).without_gateway();
        let mut site = site(std::slice::from_ref(&pool), &[waiting(), pool.nic()]);
        site.vsphere_group("workers", 2, &[pool.nic()]).join_group("m", "workers");
        fixes(&site)
    };
    assert!(fixes_with(13).contains("--nic 0 --pool lan"));
    assert!(!fixes_with(12).contains("--nic 0 --pool lan"));
}
