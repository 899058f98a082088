//! One address has one user. If one command writes an address to a Machine while another frees it, one fails.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::faults::meddling;
use crate::machines::{edge, edge_on, line, recorded, run};

fn addresses(outcome: &Outcome) -> Value {
    outcome.success().json()["changes"][0]["addresses"].take()
}

#[test]
fn of_two_reservations_of_one_address_only_one_succeeds() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    let reserve = |reason| format!("reserve --pool nodes --address {} --reason {reason} -y", site.ip(0, 15));
    let rival = site.clone();
    let words = reserve("printer");
    let is_done = AtomicBool::new(false);
    let proxy = site.proxy(move |request| {
        if request.is_write() && !is_done.swap(true, Ordering::SeqCst) {
            run(&rival, &words).success();
        }
        Fault::Pass
    });
    line(&site, &reserve("NFS")).kubeconfig(&proxy.kubeconfig).run().code(1).stdout_lacks("(done)");
    run(&site, &reserve("printer")).success().stdout_has("unchanged");
}

#[test]
fn each_cluster_gets_its_own_reservation_and_a_rerun_names_it() {
    let site = edge();
    site.cluster("other").create();
    site.pool("nodes", 0, 10, 20).create();
    let reserve =
        |flags: &str| run(&site, &format!("reserve --pool nodes --reason ingress {flags} -o json -y"));
    for _ in 0..2 {
        assert_eq!(addresses(&reserve("-c edge")), json!([site.ip(0, 20)]));
        assert_eq!(addresses(&reserve("-c other")), json!([site.ip(0, 19)]));
    }
    reserve(&format!("-c edge --address {}", site.ip(0, 12))).success();
    reserve(&format!("-c other --address {}", site.ip(0, 12))).code(1);
}

#[test]
fn a_release_during_a_publication_makes_that_fail() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    let [first, _] =
        ["m0", "m1"].map(|name| site.machine("edge", name, &[nic_without_ip()]).without_vm().create());
    let proxy = meddling(&site, &first.vsphere_machine, |site, _| {
        run(site, "release claim/m0-nic0 --min-age 0s -y")
            .success()
            .stdout_has("free the address")
            .stdout_has("(done)");
        run(site, "claim m1 --pool nodes -y").success();
    });
    line(&site, "claim m0 --pool nodes -y").kubeconfig(&proxy.kubeconfig).run().code(1);
    assert_eq!(site.devices("m0"), json!([nic_without_ip()]));
    assert_eq!(site.devices("m1")[0]["ipAddrs"], json!([site.cidr(0, 20)]));
}

#[test]
fn a_publication_during_a_release_makes_that_fail() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).without_vm().create();
    let refuse = |request: &Request| request.is_write() && request.path.contains("/vspheremachines/");
    let broken = site.proxy(move |it| if refuse(it) { Fault::status(422, "no") } else { Fault::Pass });
    line(&site, "claim m --pool nodes -y").kubeconfig(&broken.kubeconfig).run().code(1);

    let proxy = meddling(&site, &site.get("IPAddressClaim", "m-nic0"), |site, _| {
        run(site, "claim m --pool nodes -y").success();
    });
    line(&site, "release claim/m-nic0 --min-age 0s -y").kubeconfig(&proxy.kubeconfig).run().code(1);
    assert_eq!(recorded(&site), [site.ip(0, 20)]);
    assert_healthy(&site);
}

#[test]
fn a_reservation_that_is_committed_during_a_release_stays() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    let reserve = "reserve --pool nodes --reason printer -y";
    assert!(site.kill_after_writes(line(&site, reserve), 2).is_none());
    let proxy = meddling(&site, &site.list("IPAddress")[0], move |site, _| {
        run(site, reserve).success();
    });
    line(&site, "release --leaked --min-age 0s -y")
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .code(1)
        .stderr_has("has just finished allocating");
    run(&site, reserve).success().stdout_has("unchanged");
}

#[test]
fn a_change_of_address_keeps_the_ip_address_that_another_user_needs() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).without_vm().create();
    run(&site, "claim m --pool nodes -y").success();
    site.machine("edge", "db", &[static_nic(&site.cidr(0, 20))]).powered_on().create();
    let words = format!("claim m --nic 0 --pool nodes --address {} -y", site.ip(0, 12));
    run(&site, &words).success().stderr_has("/db");
    assert_eq!(recorded(&site), [site.ip(0, 12), site.ip(0, 20)]);
}

#[test]
fn a_whole_ipv6_subnet_serves_a_machine() {
    let site = edge();
    let subnet = "2001:db8:1234:5678::/64";
    let gateway = "2001:db8:1234:5678::1";
    site.pool("nodes", 0, 10, 20)
        .spec(json!({"addresses": [subnet], "prefix": 64, "gateway": gateway}))
        .create();
    site.machine("edge", "m", &[nic_without_ip()]).without_vm().create();
    run(&site, "claim m --pool nodes --dhcp -y").success();
    assert_eq!(site.devices("m")[0]["ipAddrs"], json!([format!("{}/64", recorded(&site)[0])]));
}
