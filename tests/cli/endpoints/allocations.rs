//! The IPAddress that reserves an endpoint's address.

use super::*;

const CLAIM: &str = "IPAddressClaim";

#[test]
fn the_cluster_owns_the_claim_until_it_is_kept() {
    let site = Site::new();
    let cluster = waiting_cluster(&site);
    site.pool("vips", 0, 10, 20).touched().create();
    let _controller = site.in_cluster_stand_in();
    byo(&site, "edge --pool vips -y").success().stdout_has(&site.ip(0, 20));
    assert_eq!(host_of(&site, "Cluster"), site.ip(0, 20));
    assert!(is_owned_by(&site.get(CLAIM, "edge-endpoint"), &cluster));
    byo(&site, "edge --pool vips").success().stdout_has("unchanged");

    byo(&site, "edge --pool vips --keep -y").success();
    byo(&site, "edge --pool vips").success().stdout_has("unchanged");
    let claim = site.get(CLAIM, "edge-endpoint");
    assert_eq!(claim["metadata"]["annotations"]["kubectl-netplan/keep"], "true");
    assert!(
        !is_owned_by(&claim, &cluster) && !is_owned_by(&site.get("IPAddress", "edge-endpoint"), &cluster)
    );
}

#[test]
fn the_filter_reserves_before_the_cluster_exists_and_attaches_it_later() {
    let site = Site::new();
    site.metal3_pool("vips", 0, 10, 20).touched().create();
    let _controller = site.metal3_stand_in();
    let flags = format!("-f {} --pool vips -y", site.file("edge.yaml", example("vsphere")));
    let first = byo(&site, &flags);
    assert_eq!(spec_of(&first, "Cluster")["controlPlaneEndpoint"]["host"], site.ip(0, 20));
    assert_eq!(site.claimed_ip("edge-endpoint"), Some(site.ip(0, 20)));
    assert!(site.get(CLAIM, "edge-endpoint")["metadata"]["ownerReferences"].is_null());
    byo(&site, &flags).success().stdout_is(&first.stdout);

    let cluster = site.cluster("edge").endpoint(&site.ip(0, 20), 6443).create();
    byo(&site, &flags).success().stdout_is(&first.stdout);
    let claim = site.get(CLAIM, "edge-endpoint");
    assert!(is_owned_by(&claim, &cluster));
    assert_eq!(claim["metadata"]["labels"][CLUSTER_LABEL], "edge");
}

#[test]
fn reserve_only_prints_the_same_variables_every_time() {
    let site = Site::new();
    site.pool("vips", 0, 10, 20).create();
    let flags = "edge --pool vips --reserve-only -y";
    let address = site.ip(0, 20);
    byo(&site, &format!("{flags} --dry-run")).success().stdout_lacks("export");
    byo(&site, &format!("{flags} --provider vsphere")).success().stdout_is(&format!(
        "export CONTROL_PLANE_ENDPOINT_IP={address}\nexport CONTROL_PLANE_ENDPOINT_PORT=6443\n"
    ));
    let again = byo(&site, &format!("{flags} --provider metal3 -o json"));
    assert_eq!(
        again.success().json(),
        json!({"CLUSTER_APIENDPOINT_HOST": address, "CLUSTER_APIENDPOINT_PORT": "6443"})
    );
    byo(&site, &format!("other --address {address} --reserve-only -y"))
        .code(1)
        .stderr_has("is allocated from InClusterIPPool")
        .stdout_lacks("export");

    let cluster = waiting_cluster(&site);
    byo(&site, flags).success();
    assert!(is_owned_by(&site.get(CLAIM, "edge-endpoint"), &cluster) && host_of(&site, "Cluster").is_null());
}

#[test]
fn a_running_clusters_endpoint_is_allocated_although_its_own_machine_reports_the_vip() {
    let site = Site::new();
    let vip = site.ip(0, 10);
    site.pool("vips", 0, 10, 10).create();
    site.cluster("edge").endpoint(&vip, 6443).create();
    let plane = site.control_plane("edge", "edge", 1, &[dhcp_nic()]).spec(kube_vip(&site.ip(0, 99))).create();
    site.machine("edge", "first", &[dhcp_nic()]).in_group(&plane).booted(&[&site.ip(1, 5), &vip]).create();
    byo(&site, &format!("edge -y --address {vip}")).success();
    assert_eq!(site.claimed_ip("edge-endpoint"), Some(vip));
    assert_eq!(site.get(PLANE, "edge"), plane);
    byo(&site, "edge --pool vips").success().stdout_has("unchanged");
}

#[test]
fn an_address_that_a_machine_has_is_refused() {
    let site = Site::new();
    let other = Site::new();
    waiting_cluster(&site);
    other.machine("far", "m", &[static_nic(&site.cidr(0, 9))]).create();
    byo(&site, &format!("edge -y --address {}", site.ip(0, 9)))
        .code(1)
        .stderr_has("static address of Machine");
    assert!(host_of(&site, "VSphereCluster").is_null());
}

#[test]
fn choosing_another_address_frees_the_first() {
    let site = Site::new();
    site.cluster("edge").no_endpoint().paused().create();
    site.pool("vips", 0, 10, 20).touched().create();
    let _controller = site.in_cluster_stand_in();
    byo(&site, "edge --pool vips -y").success();
    byo(&site, &format!("edge -y --address {}", site.ip(0, 15))).success();
    assert_eq!(host_of(&site, "Cluster"), site.ip(0, 15));
    assert_eq!(site.claimed_ip("edge-endpoint-2"), Some(site.ip(0, 15)));
    assert!(site.find(CLAIM, "edge-endpoint").is_none_or(|claim| is_deleting(&claim)));
}

#[test]
fn another_systems_pool_chooses_the_address() {
    let site = Site::new();
    waiting_cluster(&site);
    let pool = site.infoblox_pool("blox", 0).create();
    let running = site.command(&words("byo-endpoint edge --pool blox -y")).spawn();
    let claim = eventually_some("the claim exists", || site.find(CLAIM, "edge-endpoint"));
    site.bind(&claim, &pool, &site.ip(0, 33));
    running.wait().success();
    assert_eq!(host_of(&site, "Cluster"), site.ip(0, 33));
    byo(&site, "edge --pool blox").success().stdout_has("unchanged");
}

#[test]
fn the_address_behind_a_name_is_in_use_although_no_pool_has_it() {
    let site = Site::new();
    site.cluster("edge").no_endpoint().paused().create();
    site.cluster("by-hand").endpoint("by-hand.example.com", 6443).create();
    site.control_plane("by-hand", "by-hand", 1, &[dhcp_nic()]).spec(kube_vip(&site.ip(0, 8))).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let claim = |host| site.netplan(&["claim", "m", "--address", &site.cidr(0, host), "--dry-run"]);

    // Tests share an API server, and another test's Cluster with the same name would be a duplicate endpoint.
    let name_only = format!("edge --host {}.example.com", site.namespace);
    let flags = format!("{name_only} --address {}", site.ip(0, 9));
    byo(&site, &format!("{flags} -y")).success();
    for again in [&flags, &name_only] {
        byo(&site, again).success().stdout_has("unchanged");
    }
    claim(9).code(1).stderr_has(&format!("endpoint of Cluster {}/edge", site.namespace));
    claim(8).code(1).stderr_has(&format!("endpoint of Cluster {}/by-hand", site.namespace));

    byo(&site, &format!("edge --host other.{}.example.com -y", site.namespace)).success();
    claim(9).success();
}

#[test]
fn an_address_in_topology_variables_is_in_use_before_the_class_passes_it_on() {
    let assert_in_use = |outcome: &Outcome| {
        let listed =
            command(&words("addresses 192.0.2.10 -f - --local")).stdin(&outcome.success().stdout).run();
        listed.success().stdout_has("endpoint");
    };
    assert_in_use(&offline(&example("topology"), "--address 192.0.2.10"));
    let own = example("topology").replace("controlPlaneIpAddr", "vip");
    assert_in_use(&offline(&own, "--address 192.0.2.10 --variable vip"));
}

#[test]
fn the_address_behind_a_name_stays_unless_another_is_given_in_time() {
    let site = Site::new();
    waiting_cluster(&site);
    let name = format!("{}.example.com", site.namespace);
    let with = |host| byo(&site, &format!("edge -y --host {name} --address {}", site.ip(0, host)));
    with(9).success();
    byo(&site, &format!("edge --host {name}")).success().stdout_has("unchanged");

    site.cluster("twin").no_endpoint().create();
    byo(&site, &format!("twin --host {name} --dry-run")).code(1).stderr_has("--allow duplicate-endpoint");
    control_plane_machine(&site, "first", &[]).create();
    with(8).code(1).stderr_has(&format!("kube-vip announces {}", site.ip(0, 9)));
}
