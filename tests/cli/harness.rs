//! Tests of the harness itself.

use std::fs;
use std::path::Path;

use crate::support::tools::{Sources, envtest_archive, sha512};
use crate::support::*;

#[test]
fn immutable_fields_are_refused_and_devices_are_not() {
    let site = Site::new();
    let pool = site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    site.machine_template("t", &[nic_without_ip()]).create();
    site.claim("c", &pool).create();
    site.address("c", &pool, &site.ip(0, 10)).create();
    site.metal3_pool("metal", 1, 10, 20).create();
    let devices = json!({"network": {"devices": [dhcp_nic()]}});
    let routes = json!({"network": {"routes": [{"to": site.cidr(2, 0), "via": site.ip(0, 1), "metric": 1}]}});

    for (kind, name, spec) in [
        ("VSphereMachine", "m", json!({"template": "other"})),
        ("VSphereMachine", "m", routes),
        ("VSphereMachineTemplate", "t", json!({"template": {"spec": devices}})),
        ("IPAddressClaim", "c", json!({"poolRef": {"name": "other"}})),
        ("IPAddress", "c", json!({"address": site.ip(0, 11)})),
        ("IPPool", "metal", json!({"namePrefix": "other"})),
    ] {
        let refusal = site.try_patch(kind, name, json!({"spec": spec})).unwrap_err();
        assert!(refusal.message.contains("immutable"), "{refusal:?}");
    }
    let misspelt = json!({"spec": {"network": {"devices": [{"networkName": "a", "dhcp": true}]}}});
    let refusal = site.try_patch("VSphereMachine", "m", misspelt).unwrap_err();
    assert!(refusal.message.contains("unknown field"), "{refusal:?}");

    site.patch("VSphereMachine", "m", json!({"spec": devices}));
    assert_eq!(site.devices("m"), json!([dhcp_nic()]));
}

#[test]
fn every_fixture_suits_the_served_version() {
    let site = Site::new();
    site.cluster("edge").create();
    site.cluster("bare").no_endpoint().no_infrastructure().paused().create();
    let workers =
        site.machine_deployment("edge", "workers", 2, &[nic_without_ip()]).max_surge("50%").create();
    let control = site.control_plane("edge", "control", 3, &[dhcp_nic()]).max_surge(1).create();
    site.health_check("edge", "health", 600).create();
    site.ipam_provider("example", "v1.0.0").create();
    site.infoblox_pool("blox", 3).create();
    site.pool6("six", 0, 10, 20).touched().create();
    site.supervisor_machine("edge", "supervised");
    site.machine("edge", "up", &[dhcp_nic()]).in_group(&control).booted(&[&site.ip(4, 5)]).create();
    site.machine("edge", "on", &[dhcp_nic()]).in_group(&workers).powered_on().create();
    site.machine("edge", "early", &[nic_without_ip()]).infrastructure_name("early-x").without_vm().create();
    assert!(site.is_powered_on("up") && site.is_powered_on("on"));

    let zone = site.failure_domain("a", json!({"networks": ["front", "back"]}));
    let zoned = site.machine("edge", "zoned", &[dhcp_nic()]).failure_domain(&zone).create();
    assert_eq!(
        zoned.vm["spec"]["network"]["devices"],
        json!([{"networkName": "front", "dhcp4": true}, {"networkName": "back"}])
    );

    let global = site.global_pool("wide", 1, 10, 20).touched().create();
    let pooled = site.machine("edge", "pooled", &[pool_nic(&global)]).create();
    site.bind(&site.vm_claim(&pooled.vm, 0, 0).create(), &global, &site.ip(1, 12));
    assert_eq!(site.claimed_ip("pooled-0-0"), Some(site.ip(1, 12)));

    let metal = site.metal3_pool("metal", 2, 10, 20).touched().create();
    site.claim("failed", &metal).metal3_error("Exhausted IP Pools").create();
    let host = site.metal3_machine("edge", "host");
    site.bind(&site.data_claim(&host, &metal).create(), &metal, &site.ip(2, 12));
    assert_eq!(site.claimed_ip("host-data-0-metal"), Some(site.ip(2, 12)));
}

#[test]
fn the_watch_cache_shows_a_fleet_as_soon_as_it_is_created() {
    let site = Site::new();
    site.machines("edge", "m", 200, &[nic_without_ip()]);
    site.delete("VSphereVM", "m-000");
    let cached =
        site.request("GET", &format!("{}?resourceVersion=0", site.path("VSphereVM", "")), None).unwrap();
    assert_eq!(items(&cached["items"]).len(), 199);
}

#[test]
fn stand_ins_serve_a_machine_once_no_nic_is_waiting() {
    let site = Site::new();
    site.cluster("edge").create();
    let pool = site.pool("nodes", 0, 0, 20).create();
    let metal = site.metal3_pool("metal", 1, 10, 20).create();
    site.machine("edge", "m", &[pool_nic(&pool), nic_without_ip()]).create();
    let capv = site.capv_stand_in();
    let _ipam = (site.in_cluster_stand_in(), site.metal3_stand_in());
    capv.settle();
    assert!(site.list("IPAddressClaim").is_empty());

    site.patch(
        "VSphereMachine",
        "m",
        json!({"spec": {"network": {"devices": [pool_nic(&pool), pool_nic(&metal)]}}}),
    );
    eventually("the VM is on", || site.is_powered_on("m"));
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 2)));
    assert_eq!(site.claimed_ip("m-1-0"), Some(site.ip(1, 10)));
}

#[test]
fn the_in_cluster_stand_in_adopts_and_releases() {
    let site = Site::new();
    let pool = site.global_pool("wide", 0, 10, 20).create();
    let ipam = site.in_cluster_stand_in();
    site.address("c", &pool, &site.ip(0, 20)).create();
    site.claim("c", &pool).create();
    ipam.settle();
    assert_eq!(site.claimed_ip("c"), Some(site.ip(0, 20)));
    assert_eq!(finalizers(&site.get("IPAddress", "c")), [PROTECT_ADDRESS]);
    assert_eq!(site.get("GlobalInClusterIPPool", name(&pool))["status"]["ipAddresses"]["free"], 10);

    site.delete("IPAddressClaim", "c");
    ipam.settle();
    assert!(site.list("IPAddress").is_empty() && site.list("IPAddressClaim").is_empty());
}

#[test]
fn the_metal3_stand_in_keeps_an_error_until_the_status_is_cleared() {
    let site = Site::new();
    let pool = site.metal3_pool("metal", 0, 10, 20).create();
    site.ip_claim("first", &pool).annotate("ipAddress", &site.ip(0, 15)).create();
    site.claim("second", &pool).annotate("ipAddress", &site.ip(0, 15)).create();
    let ipam = site.metal3_stand_in();
    ipam.settle();
    assert_eq!(site.claimed_ip("first"), Some(site.ip(0, 15)));

    site.delete("IPClaim", "first");
    ipam.settle();
    assert!(site.list(METAL3_ADDRESS).is_empty());
    assert!(
        site.get("IPAddressClaim", "second")["status"].to_string().contains("Requested IP not available")
    );

    site.patch_status("IPAddressClaim", "second", Value::Null);
    ipam.settle();
    assert_eq!(site.claimed_ip("second"), Some(site.ip(0, 15)));
}

#[test]
fn the_proxy_injects_each_fault() {
    let site = Site::new();
    let proxy = site.proxy(|request| match name(&request.json()) {
        "cut" => Fault::Cut,
        "lost" => Fault::LoseReply,
        "half" => Fault::CutMidBody,
        "stalled" => Fault::Stall,
        "refused" => Fault::status(403, "not today").header("warning", r#"299 - "mind""#),
        _ => Fault::Pass,
    });
    let create = |name: &str, timeout: u8| {
        site.shell(&format!(
            "kubectl create --request-timeout {timeout}s --raw {} -f -",
            site.path("ConfigMap", "")
        ))
        .kubeconfig(&proxy.kubeconfig)
        .stdin(site.draft("ConfigMap", name).object.to_string())
        .run()
    };
    create("passed", 0).success();
    create("refused", 0).code(1).stderr_has("not today").stderr_has("mind");
    create("stalled", 2).code(1);
    for name in ["cut", "lost", "half"] {
        create(name, 0).code(1).stderr_has("EOF");
    }
    assert_eq!(site.list("ConfigMap").iter().map(name).collect::<Vec<_>>(), ["half", "lost", "passed"]);
    assert_eq!(proxy.writes().len(), 6);
}

#[test]
fn the_proxy_streams_a_watch() {
    let site = Site::new();
    let proxy = site.proxy(|_| Fault::Pass);
    let line =
        format!("exec kubectl get --raw '{}?watch=1&resourceVersion=0'", site.path("InClusterIPPool", ""));
    let watch = site.shell(&line).kubeconfig(&proxy.kubeconfig).spawn();
    for pool in ["early", "late"] {
        site.pool(pool, 0, 10, 20).create();
        watch.expect(pool);
    }
    watch.signal("KILL");
    watch.wait().code(-9);
}

#[test]
fn a_user_has_only_the_rights_given() {
    let site = Site::new();
    let user = site.user("reader").allow(&["list"], &["machines"]).allow_everywhere(&["list"], &["ippools"]);
    let get = |what: &str| site.shell(&format!("kubectl get {what}")).kubeconfig(&user.kubeconfig).run();
    get("machines").success();
    get("ippools -A").success();
    get("machines -A").code(1).stderr_has("forbidden");
}

#[test]
fn a_private_lab_serves_what_was_chosen_and_leaves_nothing_behind() {
    let lab = Lab::private(Crds::only(&["Cluster", "VSphereMachine"]).without_field("skipIPAllocation"));
    assert!(lab.serves("Cluster") && !lab.serves("IPPool"));
    let site = Site::on(&lab);
    let spec = json!({"template": "linux", "network": {"devices": [{"networkName": "a", "skipIPAllocation": true}]}});
    let refusal = site.try_create(site.draft("VSphereMachine", "m").spec(spec).object).unwrap_err();
    assert!(refusal.message.contains("skipIPAllocation"), "{refusal:?}");

    // The folder is removed only after both servers have ended.
    let dir = lab.dir();
    drop((site, lab));
    assert!(!dir.exists());
}

#[test]
fn a_run_has_no_terminal_and_no_inherited_environment() {
    let script = r#"cat; echo "[$CARGO_MANIFEST_DIR]"; (: </dev/tty) || exit 7"#;
    Run::new("/bin/sh", &["-c", script]).stdin("input").run().code(7).stdout_is("input[]\n");
}

#[test]
fn the_pty_answers_prompts_and_interrupts() {
    let script =
        r#"stty size; printf '\033[1mNa\033[0mme? '; read -r name </dev/tty; echo "hello $name"; exec cat"#;
    let mut pty = Run::new("/bin/sh", &["-c", script]).pty();
    pty.expect("24 80").expect("Name?").line("edge").expect("hello edge");
    // Once typed and once repeated: only then has `cat` replaced the shell.
    pty.line("echo").expect("echo").expect("echo").key(Key::CtrlC);
    pty.wait().code(-2);

    let mut filter =
        Run::new("/bin/sh", &["-c", "cat; echo asked >/dev/tty"]).stdin("data").pty_capturing_stdout();
    filter.wait().success().stdout_is("data").stderr_has("asked");
}

#[test]
fn the_envtest_archive_is_installed_once_and_only_with_the_right_checksum() {
    let root = tempfile::tempdir().unwrap();
    let archive = root.path().join("releases").join(envtest_archive());
    pack_envtest(root.path(), &archive);
    let checksum = format!("{}.sha512", archive.display());
    let sources = Sources {
        search: Vec::new(),
        cache: root.path().join("cache"),
        envtest_url: format!("file://{}/releases", root.path().display()),
    };

    fs::write(&checksum, format!("{}  archive.tar.gz\n", "0".repeat(128))).unwrap();
    let refusal = sources.provide().unwrap_err();
    assert!(refusal.contains("published checksum") && refusal.contains("KUBEBUILDER_ASSETS"), "{refusal}");

    fs::write(&checksum, format!("{}  archive.tar.gz\n", sha512(&archive).unwrap())).unwrap();
    for tools in concurrently(&[(); 4], |()| sources.provide().unwrap()) {
        assert_eq!(fs::read_to_string(tools.apiserver).unwrap(), "kube-apiserver");
    }

    fs::remove_file(archive).unwrap();
    assert_eq!(fs::read_to_string(sources.provide().unwrap().etcd).unwrap(), "etcd");
}

/// Packs files that hold their own names, laid out as in a release.
fn pack_envtest(root: &Path, archive: &Path) {
    let programs = root.join("controller-tools/envtest");
    fs::create_dir_all(&programs).unwrap();
    fs::create_dir_all(archive.parent().unwrap()).unwrap();
    for program in ["etcd", "kube-apiserver", "kubectl"] {
        fs::write(programs.join(program), program).unwrap();
    }
    Run::new("tar", &["-czf", archive.to_str().unwrap(), "controller-tools"]).cwd(root).run().success();
}
