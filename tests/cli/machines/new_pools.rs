//! `create-pool`.

use super::*;

fn create(site: &Site, name: &str, first: u8, last: u8) -> String {
    format!("create-pool {name} {} --prefix 24 --gateway {} -y", site.range(0, first, last), site.ip(0, 1))
}

#[test]
fn a_waiting_claim_gets_no_address_of_the_static_fleet() {
    let site = edge();
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 10))]).create();
    let far = edge();
    far.machine("edge", "far", &[dhcp_nic()]).booted(&[&site.ip(0, 11)]).create();
    waiting_on(&site, "m", &site.pool("nodes", 0, 10, 20).object);
    let hint = format!(
        "create-pool nodes FIRST-LAST -n {} --prefix N --gateway IP --kind in-cluster",
        site.namespace
    );
    run(&site, "status").stdout_has(&hint);

    let _ipam = site.in_cluster_stand_in();
    let words = create(&site, "nodes", 10, 20) + " --wait";
    run(&site, &words)
        .success()
        .stderr_has("can assign 9 addresses")
        .stderr_has("1 pending claim")
        .stderr_has(&format!("{} is the static address of Machine {}/static", site.ip(0, 10), site.namespace))
        .stderr_has(&format!("{} is reported as in use by Machine {}/far", site.ip(0, 11), far.namespace));
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 12)));
    run(&site, "check").success();
    without_writes(&site, &words).success().stdout_has("unchanged");
    without_writes(&site, &create(&site, "nodes", 10, 30)).code(1).stderr_has("grow-pool nodes");
}

#[test]
fn a_metal3_pool_goes_round_its_gateway_and_what_is_in_use_and_is_chosen_by_its_claims() {
    let site = edge();
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 10))]).create();
    site.ip_claim("c", &site.metal3_pool("metal", 0, 10, 20).object).create();
    let words = format!("create-pool metal {} --prefix 24 --gateway {} -y", site.cidr(0, 0), site.ip(0, 1));
    run(&site, &words).success();
    let spec = &site.get("IPPool", "metal")["spec"];
    let range = |a, b| json!({"start": site.ip(0, a), "end": site.ip(0, b)});
    assert_eq!(
        (&spec["pools"], &spec["namePrefix"]),
        (&json!([range(2, 9), range(11, 254)]), &json!("metal"))
    );
    without_writes(&site, &words).success().stdout_has("unchanged");
}

#[test]
fn the_preview_names_the_user_of_each_excluded_address() {
    let pool = "create-pool low 192.0.2.2-192.0.2.9 --prefix 24 --gateway 192.0.2.1 -n prod";
    let words = format!("{pool} -f docs/examples/site.yaml --local --dry-run");
    netplan(&Vec::from_iter(words.split(' '))).success().matches_snapshot("create_pool_with_exclusions");
}

#[test]
fn a_global_pool_is_printed_without_a_namespace() {
    let words = "create-pool wide 2001:db8:7::/64 --prefix 64 --kind GlobalInClusterIPPool -f docs/examples/site.yaml --local";
    let all = netplan(&Vec::from_iter(words.split(' '))).success().stderr_has("no gateway").yaml();
    let pool = all.last().unwrap();
    assert_eq!(
        (&pool["kind"], &pool["metadata"]),
        (&json!("GlobalInClusterIPPool"), &json!({"name": "wide"}))
    );
}

#[test]
fn the_first_address_of_an_ipv6_subnet_may_be_its_gateway() {
    let words = "create-pool six 2001:db8:7::/64 --prefix 64 --gateway 2001:db8:7:: -f docs/examples/site.yaml --local";
    let all = netplan(&Vec::from_iter(words.split(' '))).success().yaml();
    assert_eq!(all.last().unwrap()["spec"]["gateway"], "2001:db8:7::");
}

#[test]
fn an_overlap_or_a_mistake_is_refused() {
    let site = edge();
    let far = Site::new();
    far.pool("theirs", 0, 0, 0)
        .spec(json!({"addresses": [site.range(0, 40, 50)], "gateway": site.ip(0, 1)}))
        .create();
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 10))]).create();
    let range = site.range(0, 20, 30);
    let far = site.ip(1, 1);
    for (words, status, reason) in [
        (create(&site, "p", 30, 45), 1, "belongs to InClusterIPPool"),
        (create(&site, "p", 10, 10), 1, "is in use, or is a gateway"),
        (create(&site, "P_", 20, 30), 2, "lower-case"),
        (format!("create-pool p {range} --prefix 24 --gateway {far}"), 2, "outside the subnet"),
        (format!("create-pool p {range} --prefix 24 --gateway {}", site.ip(0, 10)), 1, "static address"),
        (format!("create-pool p {range} --prefix 24 --gateway {}", site.ip(0, 0)), 2, "network address"),
        (format!("create-pool p {range} --prefix 24 --gateway fe80::1"), 2, "the subnet is not IPv6"),
        (format!("create-pool p {range} {far} --prefix 24"), 2, "outside the subnet"),
        (format!("create-pool p {range} 2001:db8::1 --prefix 24"), 2, "outside the subnet"),
        (format!("create-pool p {range} --prefix 33"), 2, "not a valid prefix length"),
        (format!("create-pool p {} --prefix 24", site.cidr(0, 20)), 2, "for the whole subnet"),
        ("create-pool p 127.0.0.0/24 --prefix 24".into(), 2, "Correct the range"),
    ] {
        without_writes(&site, &words).code(status).stderr_has(reason);
    }
}

#[test]
fn a_pool_of_prefixes_uses_them_whole_and_gives_no_address() {
    let site = Site::new();
    let file = site.file(
        "prefixes.yaml",
        "{apiVersion: ipam.cluster.x-k8s.io/v1alpha2, kind: InClusterPrefixPool, metadata: {name: pods},
          spec: {prefixes: ['2001:db8:7::/56'], allocationPrefixLength: 64}}",
    );
    let on_file = |words: &str| netplan(&Vec::from_iter(words.split(' ').chain(["-f", &file, "--local"])));
    on_file("addresses 2001:db8:7:3::9").success().stdout_has("in the prefixes of InClusterPrefixPool");
    on_file("reserve --pool pods --reason x").code(1).stderr_has("whole prefixes");
    on_file("create-pool p 2001:db8:7:3::/64 --prefix 64").code(1).stderr_has("in the prefixes of");
    on_file("check").success();
}
