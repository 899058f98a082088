//! Claims with the names and marks that CAPMOX looks for, and the copy of a ProxmoxMachineTemplate.

use super::*;
use crate::machines::names;

const KINDS: [&str; 3] = ["ProxmoxCluster", "ProxmoxMachine", "ProxmoxMachineTemplate"];

/// The second NIC of the Machine and of the MachineDeployment names a pool that does not exist.
fn site(lab: &Lab) -> Site {
    let site = Site::on(lab);
    site.proxmox_cluster(19);
    let labels = json!({"topology.kubernetes.io/proxmox-zone": "default"});
    site.patch("InClusterIPPool", "pve-v4-icip", json!({"metadata": {"labels": labels}}));
    site.pool("storage", 1, 10, 20).spec(json!({"gateway": null})).touched().create();
    let missing = site.pool("missing", 1, 10, 20).object;
    site.proxmox_machine("m", &missing);
    site.proxmox_group("workers", &missing);
    site
}

/// CAPMOX up to v0.7 serves only v1alpha1, and gives claims other names.
fn v1alpha1_lab() -> Lab {
    let only_v1alpha1 = |crd: &mut Value| {
        let version = items(&crd["spec"]["versions"]).iter().find(|it| it["name"] == "v1alpha1").unwrap();
        crd["spec"]["versions"] = json!([merged(version.clone(), json!({"storage": true}))]);
    };
    let crds = Crds::only(&[&KINDS[..], &["cluster.x-k8s.io", "ipam.cluster.x-k8s.io"]].concat());
    Lab::private(KINDS.iter().fold(crds, |crds, kind| crds.tweak(kind, only_v1alpha1)))
}

/// The release ran these beside a stand-in for the pools' controller, which added finalizers and owners.
fn commands(site: &Site) -> Vec<String> {
    vec![
        format!("claim m --nic net1 --pool storage --address {}", site.ip(1, 17)),
        format!("claim m --nic 0 --pool pve-v4-icip --address {}", site.ip(10, 17)),
        "template md/workers --nic net1 --pool storage".into(),
    ]
}

#[test]
fn v1alpha2_claims_are_listed_left_unchanged_and_released() {
    let site = site(Lab::tidy());
    load(&site, include_str!("../../stored/1-c2c0b55/proxmox-v1alpha2.yaml"));
    is_listed_left_unchanged_and_released(&site, ["m-net0-00-inet", "m-net1-00-inet"]);
}

#[test]
fn v1alpha1_claims_are_listed_left_unchanged_and_released() {
    let site = site(&v1alpha1_lab());
    load(&site, include_str!("../../stored/1-c2c0b55/proxmox-v1alpha1.yaml"));
    is_listed_left_unchanged_and_released(&site, ["m-net0-inet", "m-net1-inet"]);
}

fn is_listed_left_unchanged_and_released(site: &Site, claims: [&str; 2]) {
    let addresses = [site.ip(10, 17), site.ip(1, 17)];
    for (nic, address) in addresses.iter().enumerate() {
        assert_listed(site, address, json!({"machine": "m", "nic": nic, "claim": claims[nic]}));
        assert_in_use(site, address);
    }
    run(site, "check").success();

    assert_unchanged(site, &commands(site));

    site.delete("ProxmoxMachine", "m");
    site.delete("Machine", "m");
    let _controller = site.in_cluster_stand_in();
    run(site, &format!("release {} --min-age 0 -y", addresses.join(" "))).success();
    eventually("every claim and IPAddress is deleted", || {
        names(site, "IPAddressClaim").is_empty() && names(site, "IPAddress").is_empty()
    });
}
