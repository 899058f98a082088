//! `leaked-address`, `ownerless-in-use` and `stuck-deleting`.

use super::*;

/// What `kubectl get -o json` prints for these kinds in the sites.
fn export(sites: &[&Site], kinds: &[&str]) -> Vec<Value> {
    sites.iter().flat_map(|site| kinds.iter().flat_map(|kind| site.list(kind))).collect()
}

fn check_file(objects: &[Value]) -> Vec<Value> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let outcome = command(&["check", "-f", "-", "--local", "--min-age", "0", "-o", "json"]).stdin(list).run();
    items(&outcome.success().json()["findings"]).to_vec()
}

const WHOLE: [&str; 7] =
    ["Cluster", "Machine", "VSphereMachine", "VSphereVM", "InClusterIPPool", "IPAddressClaim", "IPAddress"];

#[test]
fn a_leak_needs_its_age_and_is_fixed_by_its_fix() {
    let (site, pool) = site_with_pool();
    leak(&site, "gone", &pool, &site.ip(0, 10));
    assert_eq!(site.netplan(&["check", "-o", "json"]).json()["findings"], json!([]));
    let _ipam = site.in_cluster_stand_in();
    run_fix(&site, &only(&site, "leaked-address"));
    assert!(site.list("IPAddressClaim").is_empty() && site.list("IPAddress").is_empty());
}

#[test]
fn what_is_deliberate_or_untraceable_is_not_released_as_a_leak() {
    let (site, pool) = site_with_pool();
    let stranger = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lb", "uid": "1"}});
    let claims = [
        site.claim("reserved", &pool).annotate(PURPOSE, "reservation"),
        site.claim("kept", &pool).annotate("kubectl-netplan/keep", "true"),
        site.claim("soon-endpoint", &pool)
            .annotate(PURPOSE, "endpoint")
            .annotate("kubectl-netplan/consumer", "Cluster/soon"),
        site.claim("foreign", &pool).owner(&stranger),
    ];
    for (claim, host) in claims.into_iter().zip(10..) {
        site.bind(&claim.create(), &pool, &site.ip(0, host));
    }
    assert_codes(&check(&site), &[&["leaked-address"][..], &["move-unsafe"; 4]].concat());
    let outcome = site.netplan(&["release", "--leaked", "--min-age", "0", "-y"]);
    outcome.success().stderr_has("No address is proven to have leaked");
    assert_eq!(site.list("IPAddress").len(), 4);
}

#[test]
fn ip_addresses_that_were_never_written_to_a_machine_are_leaks() {
    let (site, pool) = site_with_pool();
    let machine = site.machine("edge", "m", &[dhcp_nic()]).create();
    let unused = site.address("m-nic0", &pool, &site.ip(0, 20)).owner(&machine.vsphere_machine);
    unused.annotate(PURPOSE, "static").annotate(STATE, "committed").create();
    site.address("half", &pool, &site.ip(0, 19))
        .annotate(PURPOSE, "reservation")
        .annotate(STATE, "tentative")
        .create();
    assert_codes(&check(&site), &["leaked-address"; 2]);
}

#[test]
fn a_paused_cluster_has_no_leaks() {
    let (site, pool) = site_with_pool();
    leak(&site, "moving", &pool, &site.ip(0, 10));
    site.patch("Cluster", "edge", json!({"spec": {"paused": true}}));
    assert_healthy(&site);
}

#[test]
fn claims_restored_without_owners_are_no_leaks_and_get_them_back() {
    let (site, pool) = site_with_pool();
    let metal = site.metal3_pool("metal", 1, 10, 20).spec(json!({"clusterName": "edge"})).create();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[&site.ip(0, 10)]);
    site.bind(
        &site.data_claim(&site.metal3_machine("edge", "host"), &metal).create(),
        &metal,
        &site.ip(1, 10),
    );
    for (kind, name) in [
        ("IPAddressClaim", "m-0-0"),
        ("IPAddress", "m-0-0"),
        ("VSphereVM", "m"),
        ("IPClaim", "host-data-0-metal"),
    ] {
        site.patch(kind, name, json!({"metadata": {"ownerReferences": null}}));
    }
    let findings = check(&site);
    assert_codes(&findings, &["ownerless-in-use"; 2]);
    site.netplan(&["release", "--leaked", "--min-age", "0", "-y"])
        .success()
        .stderr_has("No address has leaked");
    findings.iter().for_each(|finding| run_fix(&site, finding));
    assert_healthy(&site);
}

#[test]
fn a_forbidden_list_proves_nothing() {
    let (site, pool) = site_with_pool();
    leak(&site, "gone", &pool, &site.ip(0, 10));
    let tenant = site.user("tenant").allow(&["*"], &["*"]);
    let run = |args: &[&str]| site.command(args).kubeconfig(&tenant.kubeconfig).run();
    let report = run(&["check", "--min-age", "0", "-o", "json"]).code(2).stderr_has("not checked").json();
    assert_eq!(report, json!({"complete": false, "findings": []}));
    assert_eq!(run(&["addresses", &site.ip(0, 11), "-o", "json"]).success().json()["free"], Value::Null);
    run(&["release", "--leaked", "--min-age", "0", "-y"]).code(1);
    run(&["release", &site.ip(0, 10), "--min-age", "0", "-y"]).code(1).stderr_has("may be in use");
    assert!(!is_deleting(&site.get("IPAddressClaim", "gone-0-0")));
}

#[test]
fn files_prove_a_leak_only_if_they_show_the_whole_site() {
    let (site, pool) = site_with_pool();
    let (other, _) = site_with_pool();
    pooled(&site, "m", &pool, &site.ip(0, 11), &[&site.ip(0, 11)]);
    leak(&site, "gone", &pool, &site.ip(0, 10));
    for (sites, severity) in [(&[&site, &other][..], "warning"), (&[&site], "info")] {
        let findings = check_file(&export(sites, &WHOLE));
        assert_codes(&findings, &["leaked-address"]);
        assert_eq!(findings[0]["severity"], severity);
    }
    for left_out in ["VSphereVM", "VSphereMachine", "IPAddressClaim", "Cluster"] {
        let kinds: Vec<_> = WHOLE.into_iter().filter(|kind| *kind != left_out).collect();
        assert_codes(&check_file(&export(&[&site, &other], &kinds)), &[]);
    }
}

#[test]
fn the_other_providers_finalizer_is_named_and_removed() {
    let site = Site::new();
    site.cluster("edge").create();
    let pool = site.metal3_pool("metal", 0, 10, 20).spec(json!({"clusterName": "edge"})).touched().create();
    site.bind(&site.claim("old", &pool).finalizer(RELEASE_ADDRESS).create(), &pool, &site.ip(0, 10));
    site.delete("IPAddressClaim", "old");
    let _ipam = site.metal3_stand_in();
    let finding = only(&site, "stuck-deleting");
    assert!(
        text(&finding["message"])
            .contains("ReleaseAddress remains because the in-cluster IPAM provider added it")
    );
    run_fix(&site, &finding);
    assert!(site.list("IPAddressClaim").is_empty() && site.list("IPAddress").is_empty());
}

#[test]
fn the_finalizer_of_a_claim_in_use_gets_no_fix() {
    let (site, pool) = site_with_pool();
    pooled(&site, "m", &pool, &site.ip(0, 10), &[&site.ip(0, 10)]);
    site.delete("IPAddressClaim", "m-0-0");
    assert_eq!(site.netplan(&["check", "-o", "json"]).json()["findings"], json!([]));
    assert_eq!(only(&site, "stuck-deleting")["fixes"], json!([]));
}

#[test]
fn a_claim_inside_its_reuse_grace_period_is_not_stuck() {
    let (site, pool) = site_with_pool();
    site.bind(&site.claim("old", &pool).create(), &pool, &site.ip(0, 10));
    site.delete("IPAddressClaim", "old");
    let mut objects = export(&[&site], &["InClusterIPPool", "IPAddressClaim", "IPAddress"]);
    assert_codes(&check_file(&objects), &["stuck-deleting"]);
    objects[0]["spec"]["addressReuseGracePeriodSeconds"] = json!(3600);
    assert_codes(&check_file(&objects), &[]);
}

#[test]
fn an_address_that_is_released_into_its_grace_period_is_done_and_raises_nothing() {
    const GRACE: &str = "addressReuseGracePeriodSeconds";
    let crds = Crds::only(&["cluster.x-k8s.io", "ipam.cluster.x-k8s.io"]).tweak("InClusterIPPool", |crd| {
        for version in crd["spec"]["versions"].as_array_mut().unwrap() {
            let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
            spec["properties"][GRACE] = json!({"type": "integer"});
        }
    });
    let site = Site::on(&Lab::private(crds));
    let pool = site.pool("nodes", 0, 10, 20).spec(json!({GRACE: 86_400 * 365})).touched().create();
    site.bind(&site.claim("old", &pool).create(), &pool, &site.ip(0, 10));
    site.netplan(&["release", "claim/old", "--min-age=0s", "-y"])
        .success()
        .stderr_has("reuse grace period of 365d")
        .stderr_lacks("finalizer");
    assert!(is_deleting(&site.get("IPAddressClaim", "old")));
    assert!(!is_deleting(&site.get("IPAddress", "old")));
    assert_codes(&check_file(&export(&[&site], &["InClusterIPPool", "IPAddressClaim", "IPAddress"])), &[]);
}
