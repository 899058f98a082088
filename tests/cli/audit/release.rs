//! `release`.

use super::*;

#[test]
fn only_leaks_are_freed() {
    let (site, pool) = site_with_pool();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[&site.ip(0, 10)]);
    leak(&site, "gone", &pool, &site.ip(0, 11));
    site.address("orphan", &pool, &site.ip(0, 12)).finalizer(PROTECT_ADDRESS).create();
    site.bind(&site.claim("held", &pool).annotate(PURPOSE, "reservation").create(), &pool, &site.ip(0, 13));
    let _ipam = site.in_cluster_stand_in();
    let names = || site.list("IPAddress").iter().map(|record| name(record).to_owned()).collect::<Vec<_>>();

    site.netplan(&["release", "--leaked", "-y"]).success().stderr_has("No address has leaked");
    site.netplan(&["release", "--leaked", "--min-age", "0"]).code(1).stderr_has("pass -y");
    site.netplan(&["release", "--leaked", "--min-age", "0", "--dry-run=server"])
        .success()
        .stderr_has(CAPV_CLAIM_FINALIZER);
    assert_eq!(names().len(), 4);
    site.netplan(&["release", "--leaked", "--min-age", "0", "-y"]).success();
    assert_eq!(names(), ["held", "m-0-0", "orphan"]);
    site.netplan(&["release", &site.ip(0, 12), "--min-age", "0", "-y"]).success().stderr_has("has no owner");
    assert_eq!(names(), ["held", "m-0-0"]);
}

#[test]
fn what_is_used_young_or_elsewhere_is_refused() {
    let (site, pool) = site_with_pool();
    let other = Site::new();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[]);
    leak(&site, "young", &pool, &site.ip(0, 11));
    site.bind(&site.claim("vip", &pool).annotate(PURPOSE, "reservation").create(), &pool, &site.ip(0, 12));
    site.cluster("new").endpoint(&site.ip(0, 12), 6443).create();
    let release = |host| site.netplan(&["release", &site.ip(0, host), "-y"]);
    release(10)
        .code(1)
        .stderr_has("is in use")
        .stderr_has(&format!("delete Machine {}/m first", site.namespace));
    release(11).code(1).stderr_has("--min-age 0s");
    release(12).code(1).stderr_has("control-plane endpoint");
    release(1).code(1).stderr_has("gateway");
    release(13).success().stdout_has("unchanged");
    other.netplan(&["release", &site.ip(0, 11), "--min-age", "0", "-y"]).code(1).stderr_has(&site.namespace);
    site.netplan(&["release", "claim/m-0-0", "-y"]).code(1).stderr_has("is in use");
    site.netplan(&["release", "nodes"]).code(2).stderr_has("expected an IP address");
    assert!(!site.list("IPAddressClaim").iter().any(is_deleting));
}

#[test]
fn an_owner_that_returns_during_the_question_keeps_its_address() {
    let (site, pool) = site_with_pool();
    leak(&site, "m", &pool, &site.ip(0, 10));
    let mut terminal = site.command(&["release", "--leaked", "--min-age", "0"]).pty();
    terminal.expect("Apply these changes?");
    site.machine("edge", "m", &[pool_nic(&pool)]).create();
    terminal.line("y").expect("since the preview").wait().code(1);
    assert!(!is_deleting(&site.get("IPAddressClaim", "m-0-0")));
}

#[test]
fn an_owner_that_returns_after_the_listing_keeps_its_address() {
    let (site, pool) = site_with_pool();
    leak(&site, "m", &pool, &site.ip(0, 10));
    let other = site.clone();
    let once = std::sync::Once::new();
    let proxy = site.proxy(move |request| {
        if request.path.contains("/namespaces/") && request.path.ends_with("/m") {
            once.call_once(|| drop(other.machine("edge", "m", &[pool_nic(&pool)]).create()));
        }
        Fault::Pass
    });
    let release = site.command(&["release", "--leaked", "--min-age", "0", "-y"]);
    release.kubeconfig(&proxy.kubeconfig).run().code(1).stderr_has("has been created since the safety check");
    assert!(!is_deleting(&site.get("IPAddressClaim", "m-0-0")));
}

#[test]
fn a_controllers_own_finalizer_goes_only_on_request_and_an_unknown_one_never() {
    let (site, pool) = site_with_pool();
    leak(&site, "gone", &pool, &site.ip(0, 10));
    let release = |more: &[&str]| {
        site.netplan(&[&["release", "--leaked", "--min-age", "0", "-y", "--timeout", "1s"], more].concat())
    };
    release(&[]).code(1).stderr_has(RELEASE_ADDRESS);
    assert!(text(&only(&site, "stuck-deleting")["hints"][0]).contains("--without-controller"));
    release(&["--without-controller"]).success();
    assert!(site.list("IPAddress").is_empty());

    let guarded = site.claim("guarded", &pool).finalizer(CAPV_CLAIM_FINALIZER).finalizer("example.com/audit");
    site.bind(&guarded.create(), &pool, &site.ip(0, 11));
    release(&["--without-controller"]).code(1);
    assert_eq!(finalizers(&site.get("IPAddressClaim", "guarded")), ["example.com/audit"]);
    assert!(!is_deleting(&site.get("IPAddress", "guarded")));
}

#[test]
fn an_external_systems_ip_address_is_left_to_its_provider() {
    let site = Site::new();
    site.cluster("edge").create();
    leak(&site, "gone", &site.infoblox_pool("blox", 0).create(), &site.ip(0, 10));
    site.netplan(&[
        "release",
        &site.ip(0, 10),
        "--min-age",
        "0",
        "-y",
        "--timeout",
        "1s",
        "--without-controller",
    ])
    .code(1);
    assert_eq!(finalizers(&site.get("IPAddressClaim", "gone-0-0")), [RELEASE_ADDRESS]);
    assert!(!is_deleting(&site.get("IPAddress", "gone-0-0")));
}

#[test]
fn an_address_that_gets_a_user_while_the_question_is_open_stays() {
    let (site, pool) = site_with_pool();
    site.bind(&site.claim("held", &pool).annotate(PURPOSE, "reservation").create(), &pool, &site.ip(0, 13));
    let mut terminal = site.command(&["release", &site.ip(0, 13)]).pty();
    terminal.expect("Apply these changes?");
    site.machine("edge", "quicker", &[static_nic(&site.cidr(0, 13))]).create();
    terminal.line("y").wait().code(1).stderr_has("since the preview").stderr_has("quicker");
    assert_eq!(site.claimed_ip("held"), Some(site.ip(0, 13)));
}

#[test]
fn the_address_of_a_manifest_in_review_is_freed_only_by_name() {
    for is_in_cluster in [false, true] {
        let (site, _) = site_with_pool();
        let _ipam = site.in_cluster_stand_in();
        if is_in_cluster {
            site.machine("edge", "m", &[nic_without_ip()]).create();
        }
        let manifest = machine_manifest("m", &["networkName: nodes"]).replace("prod", &site.namespace);
        site.command(&["claim", "m", "--pool", "nodes", "-f", "-", "-y"]).stdin(manifest).run().success();
        let findings = check(&site);
        let leak = findings.iter().find(|finding| finding["code"] == "leaked-address").unwrap();
        assert_eq!(leak["fixes"], json!([]));
        site.netplan(&["release", "--leaked", "--min-age", "0", "-y"])
            .success()
            .stderr_has("pass it to `release`");
        assert_eq!(site.list("IPAddress").len(), 1);
        site.netplan(&["release", &site.ip(0, 20), "--min-age", "0", "-y"]).success().stderr_has("manifest");
        assert!(site.list("IPAddress").is_empty());
    }
}

#[test]
fn a_killed_release_of_young_reservations_is_finished_by_its_rerun() {
    for is_metal3 in [false, true] {
        let stop_at = |stop: &usize| {
            let site = Site::on(Lab::tidy());
            let pool =
                if is_metal3 { site.metal3_pool("nodes", 0, 10, 20) } else { site.pool("nodes", 0, 10, 20) };
            pool.touched().create();
            let _ipam = site.pool_stand_in();
            let range = site.range(0, 12, 13);
            site.netplan(&["reserve", "--pool", "nodes", "--reason", "x", "--address", &range, "-y"])
                .success();
            let release = || site.command(&["release", &range, "-y"]);
            let was_stopped = site.kill_after_writes(release(), *stop).is_none();
            release().run().success();
            assert!(
                site.list("IPAddress").is_empty() && site.list("IPAddressClaim").is_empty(),
                "after write {stop}"
            );
            was_stopped
        };
        let batches =
            (0..).map(|batch| concurrently(&[batch * 3 + 1, batch * 3 + 2, batch * 3 + 3], stop_at));
        assert!(batches.flatten().take_while(|was_stopped| *was_stopped).count() >= 3);
    }
}

#[test]
fn a_machine_that_only_announces_a_reserved_address_is_not_advised_to_be_deleted() {
    let (site, pool) = site_with_pool();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[&site.ip(0, 10), &site.ip(0, 12)]);
    site.bind(&site.claim("vip", &pool).annotate(PURPOSE, "reservation").create(), &pool, &site.ip(0, 12));
    let release = |host| site.netplan(&["release", &site.ip(0, host), "-y"]);
    release(12).code(1).stderr_has("reported as in use by Machine").stderr_lacks("delete Machine");
    release(10).code(1).stderr_has("delete Machine");
}
