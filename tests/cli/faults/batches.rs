//! Faults that need a batch, a long list, or a machine that moves on.

use std::time::Duration;

use super::*;

#[test]
fn ctrl_c_during_a_batch_says_what_was_done() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 100).create();
    site.machines("edge", "m", 40, &[nic_without_ip()]);
    let is_publishing = |request: &Request| request.is_write() && request.is("PATCH", "/vspheremachines/");
    let proxy = site.proxy(move |request| {
        if is_publishing(request) {
            std::thread::sleep(Duration::from_secs(1));
        }
        Fault::Pass
    });
    let process = line(&site, "claim --all --pool nodes -y -o json").kubeconfig(&proxy.kubeconfig).spawn();
    eventually("the first machines are patched", || proxy.requests().iter().any(is_publishing));
    process.signal("INT");
    let report = process.wait().code(130).stderr_has("interrupted").json();

    for change in items(&report["changes"]) {
        let is_patched = site.devices(text(&change["object"]["name"])) != json!([nic_without_ip()]);
        let done = change["done"].to_string();
        if !done.contains("started to change") {
            assert_eq!(
                [done.contains("patched"), change["outcome"] == "changed"],
                [is_patched; 2],
                "{change}"
            );
        }
    }
    run(&site, "claim --all --pool nodes -y").success();
    assert_eq!(recorded(&site).into_iter().collect::<HashSet<_>>().len(), 40);
    assert!(crate::machines::causes(&site).is_empty());
}

#[test]
fn an_expired_continuation_does_not_shorten_the_list() {
    let site = edge_on(&Lab::private(Crds::all()));
    let pool = site.pool("nodes", 0, 10, 20).create();
    let fillers: Vec<_> = (0..1000u16).collect();
    let other = site.pool6("other", 0, 1, 2000).object;
    concurrently(&fillers, |index| {
        site.address(&format!("a-{index}"), &other, &site.ip6(0, index + 2)).create()
    });
    site.address("on-the-second-page", &pool, &site.ip(0, 20)).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let is_continued = |request: &Request| request.path.contains("continue=");
    let proxy = site.proxy(move |request| {
        if is_continued(request) { Fault::status(410, "the continue token is too old") } else { Fault::Pass }
    });

    line(&site, "claim m --pool nodes -y").kubeconfig(&proxy.kubeconfig).run().success();
    assert!(proxy.requests().iter().any(is_continued));
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 19)));
}

#[test]
fn a_machine_that_changes_or_boots_after_the_preview_is_left_alone() {
    let site = edge_on(Lab::tidy());
    let edited = site.machine("edge", "edited", &[nic_without_ip()]).create();
    let proxy = meddling(&site, &edited.vsphere_machine, |site, _| {
        site.patch(
            "VSphereMachine",
            "edited",
            json!({"spec": {"network": {"devices": [{"networkName": "other"}, nic_without_ip()]}}}),
        );
    });
    line(&site, "claim edited --dhcp -y")
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .code(1)
        .stderr_has("changed since the preview");

    site.machine("edge", "quick", &[dhcp_nic()]).create();
    let mut terminal =
        line(&site, &format!("claim quick --address {} --gateway {}", site.cidr(0, 5), site.ip(0, 1))).pty();
    terminal.expect("Apply these changes?");
    site.patch("VSphereVM", "quick", json!({"spec": {"biosUUID": "4217a0c2-5f0e-4b0c-9d61-0e2f6a1b7c33"}}));
    terminal
        .line("y")
        .wait()
        .code(1)
        .stderr_has("since the preview")
        .stderr_has("booted, so its guest OS would keep");
    assert_eq!(site.devices("quick"), json!([dhcp_nic()]));
}

#[test]
fn a_list_that_keeps_failing_blocks_writes_and_marks_listings_incomplete() {
    let site = edge_on(Lab::tidy());
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let proxy = site.proxy(|request| {
        if request.path.contains("/ipaddresses?") {
            Fault::status(500, "etcd is unwell")
        } else {
            Fault::Pass
        }
    });
    line(&site, "claim m --dhcp -y").kubeconfig(&proxy.kubeconfig).run().code(2).stderr_has("etcd is unwell");
    assert_eq!(
        line(&site, "status -o json").kubeconfig(&proxy.kubeconfig).run().success().json()["complete"],
        false
    );
    assert!(proxy.writes().is_empty());
}

#[test]
fn a_watch_cache_that_is_still_filling_is_not_waited_for() {
    let site = edge_on(Lab::tidy());
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let proxy = site.proxy(|request| match request.path.contains("resourceVersion=0") {
        true => Fault::status(429, "storage is (re)initializing").header("retry-after", "600"),
        false => Fault::Pass,
    });
    let report = line(&site, "status -o json").kubeconfig(&proxy.kubeconfig).run().success().json();
    assert_eq!(json!([report["complete"], report["findings"][0]["machine"]]), json!([true, "m"]));
}
