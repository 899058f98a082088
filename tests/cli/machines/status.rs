//! Every cause that `status` names, and how it shows them.

use super::*;

#[test]
fn a_healthy_site_gets_one_line() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    let up = site.machine("edge", "up", &[pool_nic(&pool)]).booted(&[&site.ip(0, 10)]).create();
    site.bind(&site.vm_claim(&up.vm, 0, 0).create(), &pool, &site.ip(0, 10));
    site.machine(
        "edge",
        "cloning",
        &[dhcp_nic(), merged(nic_without_ip(), json!({"skipIPAllocation": true}))],
    )
    .create();
    site.netplan(&[])
        .success()
        .stdout_is(&format!("Nothing is waiting for an IP address in namespace {}.\n", site.namespace));
}

#[test]
fn a_finding_has_the_documented_shape() {
    let site = edge();
    site.machine("edge", "multus", &[dhcp_nic(), nic_without_ip()]).infrastructure_name("multus-x7").create();
    let report = run(&site, "-o json status --as-group system:masters --as someone").success().json();
    let finding = &report["findings"][0];
    assert_eq!(report["complete"], true);
    assert_eq!(
        finding["object"],
        json!({"kind": "VSphereMachine", "namespace": site.namespace, "name": "multus-x7"})
    );
    let fields = ["code", "severity", "cluster", "machine", "nic"].map(|field| finding[field].clone());
    assert_eq!(json!(fields), json!(["nic-unaddressed", "error", "edge", "multus", 1]));
    let fix = format!(
        "kubectl netplan claim multus -n {} --nic 1 --no-ip --as someone --as-group system:masters",
        site.namespace
    );
    assert_eq!(finding["fixes"][0], fix);
}

#[test]
fn pool_faults_are_told_apart() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    waiting_on(&site, "typo", &site.pool("nodez", 0, 10, 20).object);
    waiting_on(&site, "full", &exhausted_pool(&site, "tiny", 1));
    waiting_on(&site, "reversed", &site.pool("backwards", 2, 20, 10).create());
    waiting_on(&site, "halted", &site.pool("resting", 3, 10, 20).touched().paused().create());
    waiting_on(&site, "ignored", &site.pool("quiet", 4, 10, 20).touched().create());
    waiting_on(
        &site,
        "alien",
        &json!({"apiVersion": "ipam.example.com/v1", "kind": "NetBoxIPPool", "metadata": {"name": "box"}}),
    );
    let expected = [
        "alien provider-missing",
        "full pool-exhausted",
        "halted pool-paused",
        "ignored provider-silent",
        "reversed pool-invalid",
        "typo pool-missing",
    ];
    assert_eq!(causes(&site), expected);
    run(&site, "status")
        .success()
        .stdout_has("did you mean nodes?")
        .stdout_has("claim typo")
        .stdout_has("is reversed");
}

#[test]
fn the_advice_to_check_a_silent_controller_comes_before_the_command_that_bypasses_it() {
    let site = edge();
    waiting_on(&site, "m", &site.pool("nodes", 0, 10, 20).touched().create());
    let order = ["Check the IPAM controller first", "only if the IPAM controller is stopped", "claim m -n"];
    for words in ["status", "describe m"] {
        let text = run(&site, words).success().stdout.clone();
        let places = order.map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in\n{text}")));
        assert!(places.is_sorted(), "{text}");
    }
    let finding = findings(&site).remove(0);
    let fix = format!("kubectl netplan claim m -n {} --nic 0 --without-controller", site.namespace);
    assert_eq!(finding["fixes"], json!([fix]));
    assert!(text(&finding["hints"][1]).contains(order[1]), "{finding}");
}

#[test]
fn a_health_checks_deadline_has_a_heading_for_people_and_a_header_for_csv() {
    let created = "creationTimestamp: '2020-01-01T00:00:00Z'";
    let input = format!(
        "apiVersion: v1
kind: List
items:
- {{apiVersion: cluster.x-k8s.io/v1beta1, kind: Cluster, metadata: {{name: c}}, spec: {{}}}}
- {{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, spec: {{clusterName: c}},
   metadata: {{name: m, labels: {{rack: a}}, {created}}}}}
- {{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineHealthCheck, metadata: {{name: h}},
   spec: {{clusterName: c, selector: {{matchLabels: {{rack: a}}}}, nodeStartupTimeout: 20m}}}}
"
    );
    let status =
        |flags: &[&str]| command(&[&["status", "-f", "-", "--local"], flags].concat()).stdin(&*input).run();
    status(&[]).success().stdout_has("AGE").stdout_has("REMEDIATION").stdout_has("at any moment");
    status(&["-o", "csv"])
        .success()
        .stdout_has("NAMESPACE,MACHINE,HOST,CLUSTER,NIC,CAUSE,AGE,REPLACED,CODE,MESSAGE\n");
}

#[test]
fn pauses_and_missing_clusters_are_named() {
    let site = edge();
    site.cluster("frozen").paused().create();
    site.cluster("bare").no_endpoint().create();
    site.machine("frozen", "cold", &[dhcp_nic()]).without_vm().create();
    site.machine("gone", "orphan", &[dhcp_nic()]).create();
    site.machine("edge", "resting", &[dhcp_nic()]).edit_vm(|vm| vm.paused()).create();
    assert_eq!(
        causes(&site),
        ["bare endpoint-missing", "cold cluster-paused", "orphan cluster-missing", "resting machine-paused"]
    );
}

#[test]
fn ip_addresses_that_cannot_be_used_are_found() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    waiting_on(&site, "dangling", &pool);
    site.patch_status("IPAddressClaim", "dangling-0-0", json!({"addressRef": {"name": "dangling-0-0"}}));
    let clash = site
        .machine("edge", "clash", &[merged(pool_nic(&pool), json!({"gateway4": site.ip(0, 254)}))])
        .create();
    site.bind(&site.vm_claim(&clash.vm, 0, 0).create(), &pool, &site.ip(0, 11));
    site.claim("loose", &pool).create();
    assert_eq!(
        causes(&site),
        ["clash address-unusable", "dangling address-missing", "loose provider-silent"]
    );
    run(&site, "status").stdout_has("claim/loose");
}

#[test]
fn a_stale_condition_is_not_believed() {
    let site = edge();
    site.machine("edge", "fixed", &[static_nic(&site.cidr(0, 5))]).create();
    site.patch_status("VSphereVM", "fixed", site.waiting_status("VSphereVM", "WaitingForStaticIPAllocation"));
    site.machine("edge", "on", &[dhcp_nic()]).powered_on().create();
    site.supervisor_machine("edge", "supervised");
    let found: Vec<_> = findings(&site)
        .iter()
        .map(|finding| json!([finding["machine"], finding["code"], finding["severity"]]))
        .collect();
    assert_eq!(found, [json!(["on", "guest-silent", "info"]), json!(["supervised", "guest-silent", "info"])]);
}

#[test]
fn a_failure_domain_can_configure_a_nic_and_add_an_unconfigured_one() {
    let site = edge();
    let nics = json!([{"networkName": "front", "dhcp4": true}, {"networkName": "storage"}]);
    let zone = site.failure_domain("a", json!({"networkConfigurations": nics}));
    site.machine("edge", "zoned", &[nic_without_ip()]).failure_domain(&zone).create();
    let found = findings(&site);
    assert_eq!((found.len(), &found[0]["nic"]), (1, &json!(1)));

    without_writes(&site, &format!("claim zoned --nic 0 --address {} -y", site.cidr(0, 5)))
        .code(1)
        .stderr_has("overrides the DHCP setting");
    run(&site, "claim zoned --no-ip -y").success();
    assert_eq!(
        site.devices("zoned"),
        json!([nic_without_ip(), {"networkName": "storage", "skipIPAllocation": true}])
    );
}

#[test]
fn a_malformed_object_is_a_finding_and_its_text_stays_inert() {
    // An address that cannot be read would stop the other tests' writes in a shared lab.
    let site = edge_on(&Lab::private(Crds::all()));
    site.machine(
        "edge",
        "odd",
        &[merged(static_nic("ten.0.0.1"), json!({"networkName": "a"})), json!({"networkName": "\u{1b}[2Jx"})],
    )
    .create();
    assert_eq!(causes(&site), ["odd malformed-object", "odd nic-unaddressed"]);
    run(&site, "status").success().stdout_has(r"\u{1b}[2Jx").stdout_lacks("\u{1b}");
}

#[test]
fn selectors_narrow_the_view() {
    let site = edge();
    site.cluster("lab").create();
    site.machine("edge", "a", &[nic_without_ip()])
        .edit_machine(|machine| machine.label("rack", "7"))
        .create();
    site.machine("lab", "b", &[nic_without_ip()]).create();
    for (flags, machine) in [("-c lab", "b"), ("-l rack=7", "a")] {
        let rows = run(&site, &format!("status --no-headers {flags}")).success().stdout.clone();
        assert_eq!(rows.lines().map(|row| &row[..2]).collect::<Vec<_>>(), [format!("{machine} ")]);
    }
    run(&site, "status -c egde").success().stderr_has("did you mean edge?");
}

#[test]
fn two_hundred_waiting_machines_fit_a_screen_and_one_command_fixes_them() {
    let site = edge_on(&Lab::private(Crds::all()));
    site.machines("edge", "m", 200, &[dhcp_nic(), nic_without_ip()]);
    site.machine("edge", "other", &[nic_without_ip()]).create();
    let screen = run(&site, "status").success().stdout.clone();
    assert!(screen.lines().count() <= 24, "{screen}");
    assert_eq!(run(&site, "status --no-headers").stdout.lines().count(), 201);

    let fix = screen.lines().find(|line| line.contains("--no-ip")).unwrap().trim_start_matches("  run ");
    site.shell(&format!("{fix} -y")).run().success().stderr_has("200 changed");
    assert_eq!(causes(&site), ["other nic-unaddressed"]);
}

#[test]
fn a_watch_sees_a_wait_end_and_outlives_its_connections() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let watches = std::sync::atomic::AtomicUsize::new(0);
    let proxy = site.proxy(move |request| {
        let count = || watches.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        match request.path.contains("vspheremachines?watch").then(count) {
            Some(0) => Fault::Cut,
            Some(1) => Fault::status(410, "too old resource version"),
            _ => Fault::Pass,
        }
    });
    let watch = line(&site, "status -w").kubeconfig(&proxy.kubeconfig).spawn();
    watch.expect("NIC has no IP configuration");
    eventually("the watch is renewed twice", || {
        proxy.requests().iter().filter(|request| request.path.contains("vspheremachines?watch")).count() > 2
    });
    run(&site, "claim m --dhcp -y").success();
    watch.expect("Nothing is waiting");
    watch.signal("INT");
    watch.wait().code(130);
}

#[test]
fn a_watch_in_csv_has_one_header() {
    let site = edge();
    site.machine("edge", "first", &[nic_without_ip()]).create();
    let watch = line(&site, "status -w -o csv").spawn();
    watch.expect("first");
    site.machine("edge", "second", &[nic_without_ip()]).create();
    watch.expect("second");
    watch.signal("INT");
    assert_eq!(watch.wait().code(130).stdout.matches("NAMESPACE,MACHINE").count(), 1);
}

#[test]
fn what_cannot_be_read_is_unknown_and_not_missing() {
    let site = edge();
    waiting_on(&site, "m", &site.pool("nodes", 0, 10, 20).create());
    let proxy = site.proxy(|request| match request.path.contains("/inclusterippools") {
        true => Fault::status(403, "User \"x\" cannot list resource \"inclusterippools\""),
        false => Fault::Pass,
    });
    let outcome = line(&site, "status -o json").kubeconfig(&proxy.kubeconfig).run();
    let report = outcome.success().stderr_has("do not have permission to list inclusterippools").json();
    assert_eq!(json!([report["complete"], report["findings"][0]["code"]]), json!([false, "cause-unknown"]));
}
