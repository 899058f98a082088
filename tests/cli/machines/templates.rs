//! `template`.

use super::*;

fn template_of(site: &Site, kind: &str, group: &str) -> Value {
    let group = site.get(kind, group);
    let pointers = ["/spec/template/spec", "/spec/machineTemplate/spec", "/spec/machineTemplate"];
    let reference =
        pointers.iter().find_map(|pointer| group.pointer(pointer)?.get("infrastructureRef")).unwrap();
    site.get("VSphereMachineTemplate", name(&json!({"metadata": reference})))
}

#[test]
fn both_kinds_of_group_are_pointed_at_an_edited_copy() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 12).create();
    site.machine_deployment("edge", "workers", 5, &[held_nic()]).create();
    site.control_plane("edge", "control", 3, &[dhcp_nic(), held_nic()]).create();
    run(&site, "template md/workers --nic 0 --pool nodes -y")
        .success()
        .stderr_has("5 machines will be replaced")
        .stderr_has("has no room");
    run(&site, "template KubeadmControlPlane/control --nic 1 --pool nodes -y")
        .success()
        .stderr_has("has room");

    let devices = |template: Value| template["spec"]["template"]["spec"]["network"]["devices"].clone();
    assert_eq!(devices(template_of(&site, "MachineDeployment", "workers")), json!([pool_nic(&pool)]));
    assert_eq!(
        devices(template_of(&site, "KubeadmControlPlane", "control")),
        json!([dhcp_nic(), pool_nic(&pool)])
    );
    assert_eq!(devices(site.get("VSphereMachineTemplate", "workers")), json!([held_nic()]));
    without_writes(&site, "template md/workers --nic 0 --pool nodes -y").success().stdout_has("unchanged");

    run(&site, "template md/workers --nic 0 --dhcp -y").success();
    assert_eq!(name(&template_of(&site, "MachineDeployment", "workers")).len(), "workers-12345678".len());
}

#[test]
fn a_class_managed_group_is_refused_with_what_to_change() {
    let site = Site::new();
    let topology = if site.is_v1beta1("Cluster") {
        json!({"class": "standard"})
    } else {
        json!({"classRef": {"name": "standard"}})
    };
    site.cluster("edge")
        .merge(json!({"spec": {"topology": merged(topology, json!({"version": "v1.34.0"}))}}))
        .create();
    site.machine_deployment("edge", "workers", 1, &[held_nic()])
        .label("topology.cluster.x-k8s.io/owned", "")
        .create();
    site.patch(
        "VSphereMachineTemplate",
        "workers",
        json!({"metadata": {"annotations": {"cluster.x-k8s.io/cloned-from-name": "standard-worker"}}}),
    );
    without_writes(&site, "template md/workers --nic 0 --dhcp -y")
        .code(1)
        .stderr_has("ClusterClass standard")
        .stderr_has("standard-worker");
}

#[test]
fn the_last_nic_keeps_an_address() {
    let site = edge();
    site.machine_deployment("edge", "workers", 1, &[dhcp_nic()]).create();
    without_writes(&site, "template md/workers --nic 0 --no-ip -y")
        .code(1)
        .stderr_has("no NIC would be left");
}

#[test]
fn a_groups_failure_domain_counts_before_it_has_machines() {
    let site = edge();
    let (zoned, plain) = (site.pool("zoned", 0, 10, 10).create(), site.pool("plain", 1, 10, 10).create());
    let nics = json!([{"networkName": "zone", "addressesFromPools": [pool_ref(&zoned)]}]);
    let zone = site.failure_domain("a", json!({"networkConfigurations": nics}));
    site.machine_deployment("edge", "workers", 3, &[pool_nic(&plain)])
        .spec(json!({"template": {"spec": {"failureDomain": zone}}}))
        .create();
    without_writes(&site, "template md/workers --nic 0 --dhcp -y").code(1).stderr_has("overrides NIC 0");
    run(&site, "check").success().stdout_has("/zoned").stdout_lacks("/plain");
}
