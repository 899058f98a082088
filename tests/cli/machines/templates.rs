//! `template`.

mod bonds;
mod previews;

use super::*;

fn template_of(site: &Site, kind: &str, group: &str) -> Value {
    let group = site.get(kind, group);
    let pointers = ["/spec/template/spec", "/spec/machineTemplate/spec", "/spec/machineTemplate"];
    let reference =
        pointers.iter().find_map(|pointer| group.pointer(pointer)?.get("infrastructureRef")).unwrap();
    site.get("VSphereMachineTemplate", name(&json!({"metadata": reference})))
}

#[test]
fn machine_deployments_and_control_planes_are_pointed_at_an_edited_copy() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 12).create();
    site.machine_deployment("edge", "workers", 5, &[nic_without_ip()]).create();
    let trunk = json!({"networkName": "trunk", "skipIPAllocation": true});
    site.control_plane("edge", "control", 3, &[trunk.clone(), nic_without_ip()]).create();
    without_writes(&site, "template md/workers --nic 0 --pool nodes -y").code(1).stderr_has("[no-headroom]");
    run(&site, &format!("grow-pool nodes {} -y", site.range(0, 13, 20))).success();
    run(&site, "template md/workers --nic 0 --pool nodes -y")
        .success()
        .stderr_has("5 Machines will be replaced");
    run(&site, "template KubeadmControlPlane/control --nic 1 --pool nodes -y")
        .success()
        .stderr_has("has enough free addresses");

    let devices = |template: Value| template["spec"]["template"]["spec"]["network"]["devices"].clone();
    assert_eq!(devices(template_of(&site, "MachineDeployment", "workers")), json!([pool_nic(&pool)]));
    assert_eq!(
        devices(template_of(&site, "KubeadmControlPlane", "control")),
        json!([trunk, pool_nic(&pool)])
    );
    assert_eq!(devices(site.get("VSphereMachineTemplate", "workers")), json!([nic_without_ip()]));
    without_writes(&site, "template md/workers --nic 0 --pool nodes -y").success().stdout_has("unchanged");

    run(&site, "template md/workers --nic 0 --dhcp -y").success();
    assert_eq!(name(&template_of(&site, "MachineDeployment", "workers")).len(), "workers-12345678".len());
}

#[test]
fn a_machine_deployment_of_a_class_gets_a_worker_class_of_its_own() {
    let site = Site::new();
    let template = site.machine_template("standard", &[nic_without_ip()]).create();
    let reference =
        |kind: &str| json!({"apiVersion": template["apiVersion"], "kind": kind, "name": "standard"});
    let machines = reference("VSphereMachineTemplate");
    let other = reference("OtherTemplate");
    let (field, mut topology) = match site.is_v1beta1("Cluster") {
        true => ("ref", json!({"class": "standard"})),
        false => ("templateRef", json!({"classRef": {"name": "standard"}})),
    };
    let parts = json!({"bootstrap": {field: other}, "infrastructure": {field: machines}});
    let worker =
        merged(if field == "ref" { json!({"template": parts}) } else { parts }, json!({"class": "worker"}));
    let class = json!({"infrastructure": {field: other}, "controlPlane": {field: other}, "workers": {"machineDeployments": [worker]}});
    site.draft("ClusterClass", "standard").spec(class).create();
    topology["version"] = "v1.34.0".into();
    topology["workers"] = json!({"machineDeployments": [{"name": "md-0", "class": "worker"}]});
    site.cluster("edge").merge(json!({"spec": {"topology": topology}})).create();
    site.machine_deployment("edge", "edge-md-0-x", 1, &[nic_without_ip()])
        .label("topology.cluster.x-k8s.io/owned", "")
        .label("topology.cluster.x-k8s.io/deployment-name", "md-0")
        .create();

    run(&site, "template md/edge-md-0-x --dhcp -y").success();
    let group = &site.get("Cluster", "edge")["spec"]["topology"]["workers"]["machineDeployments"][0];
    assert_eq!(group["class"], "worker-edge-md-0");
    assert_eq!(name(&template_of(&site, "MachineDeployment", "edge-md-0-x")), "edge-md-0-x");
    without_writes(&site, "template md/md-0 -c edge --dhcp -y").success().stdout_has("unchanged");
    run(&site, "template md/md-0 --dhcp --wait --timeout 1s").code(1).stderr_has("0 of 1 new Machines");
}

#[test]
fn waiting_shows_how_many_machines_are_replaced() {
    let site = edge();
    let name = "workers-with-a-name-that-is-so-long-that-the-line-has-to-wrap";
    site.machine_deployment("edge", name, 2, &[nic_without_ip()]).create();
    line(&site, &format!("template md/{name} --dhcp -y --wait --timeout 2s"))
        .pty()
        .expect("Waiting until the Machines of")
        .expect("0 of 2 new Machines provisioned")
        .expect("timed out")
        .wait()
        .code(1);
}

#[test]
fn several_nics_and_families_go_in_one_patch() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).create();
    let nics = [nic_without_ip(), dhcp_nic()];
    let flags = "--nic 0 --pool nodes --dhcp=6 --nic 1 --no-ip -y";
    site.machine_deployment("edge", "workers", 1, &nics).create();
    site.machine("edge", "m", &nics).create();
    let no_ip = merged(nic_without_ip(), json!({"skipIPAllocation": true}));
    let expected = json!([merged(pool_nic(&pool), json!({"dhcp6": true})), no_ip]);
    for command in ["template md/workers", "claim m"] {
        without_writes(&site, &format!("{command} --nic 0 --pool nodes --dhcp -y"))
            .code(2)
            .stderr_has("same family");
        run(&site, &format!("{command} {flags}")).success();
    }
    let template = template_of(&site, "MachineDeployment", "workers");
    assert_eq!(
        [&template["spec"]["template"]["spec"]["network"]["devices"], &site.devices("m")],
        [&expected; 2]
    );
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
fn a_machine_deployments_failure_domain_counts_before_it_has_machines() {
    let site = edge();
    let zoned = site.pool("zoned", 0, 10, 10).create();
    let plain = site.pool("plain", 1, 10, 10).create();
    let nics = json!([{"networkName": "zone", "addressesFromPools": [pool_ref(&zoned)]}]);
    let zone = site.failure_domain("a", json!({"networkConfigurations": nics}));
    site.machine_deployment("edge", "workers", 3, &[pool_nic(&plain)])
        .spec(json!({"template": {"spec": {"failureDomain": zone}}}))
        .create();
    without_writes(&site, "template md/workers --nic 0 --dhcp -y")
        .code(1)
        .stderr_has("overrides the pools of NIC 0");
    run(&site, "check").success().stdout_has("/zoned").stdout_lacks("/plain");
}
