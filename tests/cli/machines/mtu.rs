//! `--mtu`.

use super::*;

#[test]
fn each_nic_of_a_machine_gets_its_own_with_or_without_an_address() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip(), nic_without_ip(), nic_without_ip()]).create();
    let address = site.cidr(1, 5);
    let words = format!(
        "claim m --nic 0 --pool nodes --mtu 1400 --nic 1 --no-ip --mtu 9000 --nic 2 --address {address} --mtu 1450 -y"
    );
    run(&site, &words).success().stdout_has("at MTU 9000");
    assert_eq!(Vec::from_iter(items(&site.devices("m")).iter().map(|it| &it["mtu"])), [1400, 9000, 1450]);
    without_writes(&site, &words).success().stdout_has("unchanged");
    without_writes(&site, "claim m --nic 1 --no-ip --mtu 90 -y").code(2).stderr_has("1280");
}

#[test]
fn a_template_may_change_in_nothing_else() {
    let site = edge();
    site.machine_deployment("edge", "workers", 1, &[dhcp_nic()]).create();
    run(&site, "template md/workers --mtu 9000 -y").success();
    let copy = &site.list("VSphereMachineTemplate")[1]["spec"]["template"]["spec"];
    assert_eq!(copy["network"]["devices"], json!([merged(dhcp_nic(), json!({"mtu": 9000}))]));
    without_writes(&site, "template md/workers --mtu 9000 -y").success().stdout_has("unchanged");
}

#[test]
fn a_proxmox_device_gets_an_mtu() {
    let site = Site::new();
    site.proxmox_cluster(19);
    site.proxmox_machine("p", &site.pool("gone", 1, 10, 20).object);
    run(&site, "claim p --nic 1 --no-ip --mtu 9000 -y").success();
    assert!(site.get("ProxmoxMachine", "p")["spec"].to_string().contains(r#""mtu":9000"#));
}

#[test]
fn a_links_mtu_is_never_above_that_of_its_parent_interfaces() {
    let site = edge();
    site.metal3_group("edge", "workers");
    site.patch("MachineDeployment", "workers", json!({"spec": {"replicas": 0}}));
    let vlan =
        json!({"id": "v", "vlanID": 120, "vlanLink": "eno2", "macAddress": {"fromHostInterface": "eno2"}});
    site.patch(
        "Metal3DataTemplate",
        "workers",
        json!({"spec": {"networkData": {"links": {"vlans": [vlan]}}}}),
    );
    without_writes(&site, "template md/workers --nic eno2 --mtu 1400 -y")
        .code(1)
        .stderr_has("link v is built on link eno2");
    without_writes(&site, "template md/workers --nic v --mtu 9216 -y")
        .code(1)
        .stderr_has("cannot be larger than 9000");
    run(&site, "template md/workers --nic v --mtu 9000 -y")
        .success()
        .stderr_has("switch ports must also allow MTU 9000");
    let links = &site.list("Metal3DataTemplate")[1]["spec"]["networkData"]["links"];
    assert_eq!([&links["ethernets"][0]["mtu"], &links["vlans"][0]["mtu"]], [9000, 9000]);
}
