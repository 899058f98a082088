//! `template` with another subnet or another network.

use super::manifests::{Manifests, Pool, Provider, ip};
use crate::support::*;

fn old() -> Pool {
    Pool::new("old", 0, 10, 20)
}

/// A worker that runs on network `lan` in 10.0.0.0/24, and a pool `new` of 10.0.1.0/24.
fn site(nic: Value) -> Manifests {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&old()).pool(&Pool::new("new", 1, 10, 20)).vsphere_group("w", 1, std::slice::from_ref(&nic));
    site.vsphere_machine("m", &[nic]).join_group("m", "w").boot("m", &[ip(0, 100)]);
    site
}

fn add_neighbour(site: &mut Manifests, name: &str, network: &str, subnet: u8) {
    let nic = json!({"networkName": network, "ipAddrs": [format!("{}/24", ip(subnet, 200))], "gateway4": ip(subnet, 1)});
    site.vsphere_machine(name, &[nic]).boot(name, &[ip(subnet, 200)]);
}

#[test]
fn a_subnet_that_the_networks_machines_do_not_use_is_a_risk() {
    let on_dhcp = json!({"networkName": "lan", "dhcp4": true, "nameservers": ["10.9.0.53"]});
    for nic in [old().nic(), on_dhcp] {
        let mut site = site(nic);
        site.assert_risk("template md/w --pool new", "subnet-changed");
        site.run("template md/w --pool old").success();
        add_neighbour(&mut site, "other", "/dc/network/lan", 1);
        site.run("template md/w --pool new").success();
    }
}

#[test]
fn another_network_must_carry_the_subnet() {
    let mut site = site(old().nic());
    site.run("template md/w --network dmz --pool new")
        .success()
        .stderr_has("where no Machine is known to run");
    add_neighbour(&mut site, "other", "dmz", 1);
    site.assert_risk("template md/w --network dmz", "subnet-changed");
    assert_eq!(site.after("template md/w --network dmz --pool new").worker_nics()[0]["networkName"], "dmz");
}

#[test]
fn a_route_of_the_old_subnet_must_be_removed() {
    let mut nic = old().nic();
    nic["routes"] = json!([{"to": "10.7.0.0/16", "via": ip(0, 2), "metric": 100}]);
    let site = site(nic);
    let command = "template md/w --network dmz --pool new";
    site.refusal_for_risk(command, "gateway-outside-subnet").stderr_has("--remove-route 10.7.0.0/16");
    site.run(&format!("{command} --remove-route 10.7.0.0/16")).success();
    site.run(&format!("{command} --route 10.7.0.0/16,10.0.1.2")).success();
}

#[test]
fn a_network_that_the_failure_domain_sets_is_refused() {
    let mut site = site(old().nic());
    site.failure_domain("w", json!({}));
    site.run("template md/w --network dmz").code(1).stderr_has("overrides the network of NIC 0");
}

#[test]
fn a_control_plane_may_not_leave_the_subnet_of_its_vip() {
    for nic in [old().nic(), json!({"networkName": "lan", "dhcp4": true, "nameservers": ["10.9.0.53"]})] {
        assert_keeps_subnet_of_vip(site(nic));
    }
}

#[track_caller]
fn assert_keeps_subnet_of_vip(mut site: Manifests) {
    let manifest = "kind: Pod\nspec:\n  containers:\n  - image: ghcr.io/kube-vip/kube-vip:v1.0.0\n    env:\n    - name: cp_enable\n      value: \"true\"\n    - name: address\n      value: 10.0.0.5\n";
    let reference =
        json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "VSphereMachineTemplate", "name": "w"});
    let spec = json!({
        "replicas": 3,
        "machineTemplate": {"spec": {"infrastructureRef": reference}},
        "kubeadmConfigSpec": {"files": [{"path": "/etc/kubernetes/manifests/kube-vip.yaml", "content": manifest}]},
    });
    site.add(
        "KubeadmControlPlane",
        "edge",
        json!({"apiVersion": "controlplane.cluster.x-k8s.io/v1beta2", "spec": spec}),
    );
    site.refusal_for_risk("template kcp/edge --network dmz --pool new", "endpoint-unreachable")
        .stderr_has("not be on the subnet of 10.0.0.5");
    site.run("template md/w --network dmz --pool new").success();
}

#[test]
fn a_proxmox_nic_keeps_its_vlan_on_another_bridge() {
    let config = json!({"addresses": ["10.0.0.10-10.0.0.20"], "prefix": 24, "gateway": ip(0, 1)});
    let mut site = Manifests::new(Provider::Proxmox);
    site.patch(
        "ProxmoxCluster",
        "edge",
        json!({"spec": {"ipv4Config": config, "dnsServers": ["10.9.0.53"]}}),
    );
    site.group(
        "w",
        1,
        json!({"network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0", "vlan": 20}]}}),
    );
    for (network, vlan) in [("vmbr1", 20), ("vmbr1.30", 30)] {
        let nics = site.after(&format!("template md/w --network {network}")).worker_nics();
        assert_eq!(nics, json!([{"name": "net0", "bridge": "vmbr1", "vlan": vlan}]));
    }
    site.run("template md/w --network vmbr1.5000").code(1).stderr_has("VLAN from 1 to 4094");
}
