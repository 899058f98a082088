//! `reserve`.

use super::*;

fn reserve(site: &Site, args: &[&str]) -> Outcome {
    site.netplan(&[&["reserve", "-y"], args].concat())
}

#[test]
fn a_reservation_is_made_once_shown_and_released() {
    let (site, _) = site_with_pool();
    site.metal3_pool("metal", 1, 10, 20).touched().create();
    let _ipam = (site.in_cluster_stand_in(), site.metal3_stand_in());
    for (pool, ip) in [("nodes", site.ip(0, 20)), ("metal", site.ip(1, 20))] {
        reserve(&site, &["--pool", pool, "--reason", "NFS"]).success().stdout_has(&ip).stdout_has("done");
        reserve(&site, &["--pool", pool, "--reason", "NFS"])
            .success()
            .stdout_has(&ip)
            .stdout_has("unchanged");
        reserve(&site, &["--pool", pool, "--reason", "NFS", "--address", &ip])
            .success()
            .stdout_has("unchanged");
        reserve(&site, &["--pool", pool, "--reason", "DNS", "--address", &ip])
            .code(1)
            .stderr_has("already reserved (reason: NFS)");
        let row = site.netplan(&["addresses", &ip, "-o", "json"]).json()["items"][0].take();
        assert_eq!((&row["source"], &row["reason"]), (&json!("reservation"), &json!("NFS")));
        site.netplan(&["check", "--move"]).success().stdout_has("is ready for clusterctl move");
        site.netplan(&["release", &ip, "-y"]).success().stdout_has("done");
        assert!(site.list("IPAddressClaim").is_empty() && site.list("IPAddress").is_empty());
    }
}

#[test]
fn a_cluster_can_own_a_reservation() {
    let (site, _) = site_with_pool();
    let _ipam = site.in_cluster_stand_in();
    reserve(&site, &["--pool", "nodes", "--reason", "ingress", "-c", "egde"])
        .code(1)
        .stderr_has("did you mean edge");
    reserve(&site, &["--pool", "nodes", "--reason", "ingress", "-c", "edge"]).success();
    assert!(is_owned_by(&site.list("IPAddressClaim")[0], &site.get("Cluster", "edge")));
    assert_codes(&check(&site), &[]);
}

#[test]
fn what_is_in_use_or_outside_the_pool_is_refused() {
    let (site, _) = site_with_pool();
    site.machine("edge", "fixed", &[static_nic(&site.cidr(0, 10))]).create();
    site.machine("edge", "leased", &[dhcp_nic()]).booted(&[&site.ip(0, 11)]).create();
    for (host, why) in
        [(10, "static address"), (11, "reported as in use by"), (21, "is outside"), (1, "gateway")]
    {
        reserve(&site, &["--pool", "nodes", "--reason", "x", "--address", &site.ip(0, host)])
            .code(1)
            .stderr_has(why);
    }
    reserve(&site, &["--pool", "nodes"]).code(2).stderr_has("--reason");
    reserve(&site, &["--pool", "nodes", "--reason", " "]).code(2);
    reserve(&site, &["--pool", "nodes", "--reason", "x", "-A"]).code(2);
    assert!(site.list("IPAddress").is_empty());
}

#[test]
fn unallocated_addresses_in_use_get_the_claims_that_claim_would_create() {
    let (site, _) = site_with_pool();
    let vip = site.ip(0, 11);
    let cluster = site.cluster("new").endpoint(&vip, 6443).create();
    let nic =
        merged(nic_without_ip(), json!({"ipAddrs": [site.cidr(0, 10), site.cidr(0, 12), site.cidr(0, 99)]}));
    let machine = site
        .machine("new", "m", &[dhcp_nic(), nic])
        .infrastructure_name("m-x")
        .booted(&[&site.ip(0, 10), &site.ip(0, 12), &site.ip(0, 99), &vip])
        .create();
    let _ipam = site.in_cluster_stand_in();
    let findings = check(&site);
    assert_codes(&findings, &["unrecorded-address"; 3]);
    run_fix(&site, &findings[0]);

    for (claim, host, purpose, owner) in [
        ("m-x-nic1", 10, "static", &machine.vsphere_machine),
        ("m-x-nic1-2", 12, "static", &machine.vsphere_machine),
        ("new-endpoint", 11, "endpoint", &cluster),
    ] {
        assert_eq!(site.claimed_ip(claim), Some(site.ip(0, host)));
        let claim = site.get("IPAddressClaim", claim);
        assert!(is_owned_by(&claim, owner));
        assert_eq!(claim["metadata"]["annotations"][PURPOSE], purpose);
        assert_eq!(claim["metadata"]["labels"][CLUSTER_LABEL], "new");
    }
    assert_codes(&check(&site), &[]);
    reserve(&site, &["--unrecorded"]).success().stderr_has("No address that is in use lacks an IPAddress");
}

#[test]
fn an_address_in_another_namespaces_pool_gets_a_reservation_there() {
    let (site, _) = site_with_pool();
    let other = Site::new();
    other.cluster("far").create();
    other.machine("far", "m", &[routed_nic(&site.cidr(0, 10))]).create();
    let _ipam = site.in_cluster_stand_in();
    run_fix(&other, &only(&other, "unrecorded-address"));
    assert_eq!(site.list("IPAddress")[0]["spec"]["address"], site.ip(0, 10));
    assert_healthy(&site);
    assert_healthy(&other);
}

#[test]
fn a_rerun_finishes_what_a_silent_controller_interrupted() {
    let (site, _) = site_with_pool();
    site.machine("edge", "m", &[static_nic(&site.cidr(0, 10))]).create();
    let commands = [&["--unrecorded"][..], &["--pool", "nodes", "--reason", "NFS"]];
    for args in commands {
        reserve(&site, &[args, &["--timeout", "1s"]].concat()).code(1).stderr_has("has not responded");
    }
    let _ipam = site.in_cluster_stand_in();
    for args in commands {
        reserve(&site, args).success().stdout_has("done");
    }
    let records = site.list("IPAddress");
    let states: Vec<_> = records.iter().map(|record| &record["metadata"]["annotations"][STATE]).collect();
    assert_eq!(states, ["committed"; 2]);
}

#[test]
fn files_get_the_new_objects_appended() {
    let recorded = on_example(&["reserve", "--unrecorded"]);
    recorded
        .success()
        .stderr_has("The addresses are allocated only in these files")
        .stdout_has("name: edge-endpoint");
    let again =
        |args: &[&str]| command(&[args, &["-f", "-", "--local"]].concat()).stdin(&recorded.stdout).run();
    again(&["check"])
        .stdout_has("duplicate-address")
        .stdout_lacks("unrecorded-address")
        .stdout_lacks("provider-silent");
    again(&["reserve", "--unrecorded"]).success().stdout_is(&recorded.stdout);
}
