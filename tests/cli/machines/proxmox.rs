//! Proxmox machines and the pools that their clusters generate.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// A pool in subnet 1 that adds no default route.
fn storage(site: &Site) -> Value {
    site.pool("storage", 1, 10, 20).spec(json!({"gateway": null})).touched().create()
}

fn misspelt(site: &Site) -> Value {
    site.pool("storaeg", 1, 10, 20).object
}

fn proxmox() -> Site {
    let site = Site::new();
    site.proxmox_cluster(19);
    site
}

/// The address that machine `m` takes for a NIC.
fn taken(site: &Site, nic: usize) -> Value {
    let address = || site.get("ProxmoxMachine", "m")["status"]["ipAddresses"][nic]["ipv4"].get(0).cloned();
    eventually_some("the machine takes its addresses", address)
}

#[test]
fn the_printed_fix_for_a_missing_pool_works() {
    let site = proxmox();
    storage(&site);
    site.proxmox_machine("m", &misspelt(&site));
    let _controllers = (site.capmox_stand_in(), site.in_cluster_stand_in());
    eventually("the first NIC has its address", || site.claimed_ip("m-net0-00-inet").is_some());
    assert_eq!(causes(&site), ["m pool-missing"]);
    for (flags, way) in [("--nic net1 --dhcp", "--pool"), ("--nic vmbr0 --pool storage", "second address")] {
        without_writes(&site, &format!("claim m {flags} -y")).code(1).stderr_has(way);
    }
    site.shell(&format!("{} -y --wait", text(&findings(&site)[0]["fixes"][0]))).run().success();
    assert_eq!(taken(&site, 1), site.claimed_ip("m-net1-00-inet").unwrap());
    assert_eq!(causes(&site), [""; 0]);
    run(&site, "addresses").success().stdout_has(text(&taken(&site, 1)));
    without_writes(&site, "release claim/m-net1-00-inet -y").code(1).stderr_has("in use");
}

#[test]
fn an_exact_address_replaces_the_claim_on_an_exhausted_pool() {
    let site = proxmox();
    storage(&site);
    let machine = site.proxmox_machine("m", &exhausted_pool(&site, "tiny", 2));
    let _controllers = (site.capmox_stand_in(), site.in_cluster_stand_in());
    eventually("it has its claim", || site.find("IPAddressClaim", "m-net1-00-inet").is_some());
    run(&site, &format!("claim m --nic 1 --pool storage --address {} -y --wait", site.ip(1, 17))).success();
    assert_eq!(taken(&site, 1), site.ip(1, 17));
    assert!(is_owned_by(&site.get("IPAddressClaim", "m-net1-00-inet"), &machine));
}

#[test]
fn a_killed_claim_is_finished_by_one_rerun() {
    for (is_missing, is_exact) in [(false, false), (false, true), (true, false), (true, true)] {
        let stop_at = |stop: &usize| {
            let site = Site::on(Lab::tidy());
            site.proxmox_cluster(19);
            storage(&site);
            let old = if is_missing { misspelt(&site) } else { exhausted_pool(&site, "tiny", 2) };
            site.proxmox_machine("m", &old);
            let _controllers = (site.capmox_stand_in(), site.in_cluster_stand_in());
            eventually("the first NIC has its address", || site.claimed_ip("m-net0-00-inet").is_some());
            eventually("it has its claim", || {
                is_missing || site.find("IPAddressClaim", "m-net1-00-inet").is_some()
            });
            let address = if is_exact { format!("--address {}", site.ip(1, 17)) } else { String::new() };
            let words = format!("claim m --nic 1 --pool storage {address} -y");
            let was_stopped = site.kill_after_writes(line(&site, &words), *stop).is_none();
            let rerun = run(&site, &words);
            assert_eq!(rerun.status, 0, "after write {stop}: {rerun}");
            let taken = taken(&site, 1);
            assert!(!is_exact || taken == site.ip(1, 17), "{taken} after write {stop}");
            eventually(&format!("no temporary claim is left after write {stop}: {rerun}"), || {
                site.find("IPAddressClaim", "m-net1-00-inet-handover").is_none()
                    && site.find("IPAddress", "m-net1-00-inet-handover").is_none()
            });
            without_writes(&site, &words).success();
            was_stopped
        };
        let batches =
            (0..).map(|batch| concurrently(&[batch * 3 + 1, batch * 3 + 2, batch * 3 + 3], stop_at));
        assert!(batches.flatten().take_while(|was_stopped| *was_stopped).count() >= 1);
    }
}

#[test]
fn an_old_claim_that_is_made_again_is_deleted_again_unless_it_has_an_address() {
    for is_allocated in [false, true] {
        let site = proxmox();
        storage(&site);
        let tiny = exhausted_pool(&site, "tiny", 2);
        let machine = site.proxmox_machine("m", &tiny);
        let old = site.claim("m-net1-00-inet", &tiny).in_cluster("pve").controller(&machine).object;
        site.create(old.clone());
        let _ipam = site.in_cluster_stand_in();
        let rival = site.clone();
        let has_struck = AtomicBool::new(false);
        let proxy = site.proxy(move |request| {
            let is_gap = request.method == "GET"
                && request.path.contains("ipaddressclaims/m-net1-00-inet-handover")
                && rival.find("IPAddressClaim", "m-net1-00-inet").is_none();
            if is_gap && !has_struck.swap(true, Ordering::SeqCst) {
                if is_allocated {
                    rival.address("m-net1-00-inet", &tiny, &rival.ip(2, 11)).create();
                }
                rival.create(old.clone());
            }
            Fault::Pass
        });
        let words = format!("claim m --nic 1 --pool storage --address {} -y", site.ip(1, 17));
        let outcome = line(&site, &words).kubeconfig(&proxy.kubeconfig).run();
        let deletions =
            proxy.writes().into_iter().filter(|it| it.method == "DELETE" && !it.path.contains("handover"));
        assert_eq!(deletions.count(), if is_allocated { 1 } else { 2 }, "{outcome}");
        outcome.code(i32::from(is_allocated));
        let address = if is_allocated { site.ip(2, 11) } else { site.ip(1, 17) };
        assert_eq!(site.get("IPAddress", "m-net1-00-inet")["spec"]["address"], address);
    }
}

#[test]
fn an_exact_address_of_the_generated_pool_has_the_name_owner_and_marks_that_are_adopted() {
    let site = proxmox();
    let machine = site.proxmox_machine("m", &storage(&site));
    let _ipam = site.in_cluster_stand_in();
    let words = format!("claim m --nic 0 --pool pve-v4-icip --address {} -y", site.ip(10, 17));
    run(&site, &words).success();
    let metadata = &site.get("IPAddressClaim", "m-net0-00-inet")["metadata"];
    assert_eq!(metadata["ownerReferences"][0]["uid"], machine["metadata"]["uid"]);
    assert_eq!(metadata["ownerReferences"][0]["controller"], true);
    assert_eq!(metadata["labels"][CLUSTER_LABEL], "pve");
    assert_eq!(metadata["annotations"]["ipam.capmox.cluster.x-k8s.io/pool-ref-counter"], "0");
    assert_eq!(metadata["annotations"]["ipam.capmox.cluster.x-k8s.io/default-gateway"], "true");
    assert_eq!(site.get("ProxmoxMachine", "m")["spec"], machine["spec"]);
    let _capmox = site.capmox_stand_in();
    assert_eq!(taken(&site, 0), site.ip(10, 17));
}

#[test]
fn a_generated_pool_grows_through_its_cluster() {
    let site = Site::new();
    let pool = site.proxmox_cluster(10);
    site.bind(&site.claim("first", &pool).create(), &pool, &site.ip(10, 10));
    site.proxmox_machine("m", &storage(&site));
    let _controllers = (site.capmox_stand_in(), site.in_cluster_stand_in());
    eventually("the pool is exhausted", || causes(&site) == ["m pool-exhausted"]);
    let grow = |first, last| format!("grow-pool pve-v4-icip {} -y --wait", site.range(10, first, last));
    without_writes(&site, &grow(4, 9)).code(1).stderr_has(&site.ip(10, 5));
    run(&site, &grow(11, 15)).success();
    assert_eq!(taken(&site, 0), site.ip(10, 11));
    run(&site, "pools").success().stdout_has("pve-v4-icip");
}

#[test]
fn a_restored_claim_gets_its_owner_back() {
    let site = proxmox();
    let machine = site.proxmox_machine("m", &storage(&site));
    let controllers = (site.capmox_stand_in(), site.in_cluster_stand_in());
    taken(&site, 1);
    drop(controllers);
    site.patch("IPAddressClaim", "m-net1-00-inet", json!({"metadata": {"ownerReferences": null}}));
    let found = run(&site, "check -o json").json();
    let found = items(&found["findings"]).iter().find(|it| it["code"] == "ownerless-in-use").unwrap();
    site.shell(text(&found["fixes"][0])).run().success();
    assert!(is_owned_by(&site.get("IPAddressClaim", "m-net1-00-inet"), &machine));
    run(&site, "check").success().stdout_lacks("ownerless-in-use");
}

#[test]
fn a_template_is_copied_and_a_generated_pool_gives_reservations_but_no_endpoint() {
    let site = proxmox();
    storage(&site);
    site.proxmox_group("workers", &misspelt(&site));
    run(&site, "template md/workers --nic net1 --pool storage -y").success();
    let copies = site.list("ProxmoxMachineTemplate");
    assert_eq!(copies.iter().filter(|it| it["spec"].to_string().contains("\"storage\"")).count(), 1);

    let _ipam = site.in_cluster_stand_in();
    run(&site, "reserve --pool pve-v4-icip --reason printer -y").success();
    assert_eq!(recorded(&site), [site.ip(10, 19)]);
    run(&site, &format!("release {} -y", site.ip(10, 19))).success();
    assert_eq!(recorded(&site), [""; 0]);

    site.patch("Cluster", "pve", json!({"spec": {"paused": true}}));
    for source in ["--pool pve-v4-icip".into(), format!("--address {}", site.ip(10, 12))] {
        without_writes(&site, &format!("byo-endpoint pve {source} -y")).code(1).stderr_has("generate");
    }
    run(&site, &format!("byo-endpoint pve --address {} -y", site.ip(10, 6))).success();
    assert_eq!(site.get("ProxmoxCluster", "pve")["spec"]["controlPlaneEndpoint"]["host"], site.ip(10, 6));
}

#[test]
fn a_release_that_serves_only_v1alpha1_has_its_own_fields_and_names() {
    let only_earlier = |crd: &mut Value| {
        let earlier = items(&crd["spec"]["versions"]).iter().find(|it| it["name"] == "v1alpha1").unwrap();
        crd["spec"]["versions"] = json!([merged(earlier.clone(), json!({"storage": true}))]);
    };
    let kinds = ["ProxmoxCluster", "ProxmoxMachine", "ProxmoxMachineTemplate"];
    let crds = Crds::only(&[&kinds[..], &["cluster.x-k8s.io", "ipam.cluster.x-k8s.io"]].concat());
    let lab = Lab::private(kinds.iter().fold(crds, |crds, kind| crds.tweak(kind, only_earlier)));
    let site = Site::on(&lab);
    site.proxmox_cluster(19);
    storage(&site);
    site.proxmox_machine("m", &misspelt(&site));
    assert_eq!(causes(&site), ["m pool-missing"]);
    let _ipam = site.in_cluster_stand_in();
    run(&site, &format!("claim m --nic net1 --pool storage --address {} -y", site.ip(1, 17))).success();
    let network = &site.get("ProxmoxMachine", "m")["spec"]["network"];
    assert_eq!(network["additionalDevices"][0]["ipv4PoolRef"]["name"], "storage");
    assert_eq!(site.get("IPAddress", "m-net1-inet")["spec"]["address"], site.ip(1, 17));
}

fn manifest(name: &str, range: &str, more: &str) -> String {
    format!(
        "apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata: {{name: {name}, namespace: prod}}
spec:
  controlPlaneEndpoint: {{host: {name}.example, port: 6443}}
  ipv4Config:
    addresses: [{range}] # Rack A
    prefix: 24
{more}---
"
    )
}

#[test]
fn pools_are_derived_in_files() {
    let local = |words: &str, text: String| {
        command(&Vec::from_iter(words.split(' ').chain(["--local", "-f", "-"]))).stdin(text).run()
    };
    let red = manifest("red", "192.0.2.10-192.0.2.40", "");
    let both = red.clone() + &manifest("blue", "192.0.2.30-192.0.2.60", "");
    local("check -A", both).code(1).stdout_has("pool-overlap").stdout_has("192.0.2.30-192.0.2.40");
    let grown = local("grow-pool red-v4-icip 192.0.2.50 -n prod", red);
    grown.success().stdout_has("192.0.2.50").stdout_has("# Rack A").stdout_lacks("InClusterIPPool");

    let stock = manifest("red", "${RANGE}", "  allowedNodes: [${NODES}]\n");
    local("check -A", stock).code(2).stderr_has("clusterctl generate").stderr_has("line 7");
}
