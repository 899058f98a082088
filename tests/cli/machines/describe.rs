//! `describe`.

use super::*;
use crate::switch_ports::rack::{HOST, Rack};

fn codes(report: &Value) -> Vec<&str> {
    items(&report["findings"]).iter().map(|finding| text(&finding["code"])).collect()
}

#[test]
fn a_machine_has_each_ip_configuration_and_only_its_own_findings_in_their_places() {
    let site = edge_on(Lab::tidy());
    let far = edge_on(Lab::tidy());
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    let fixed = merged(static_nic(&site.cidr(1, 5)), json!({"nameservers": [site.ip(1, 53)], "mtu": 9000}));
    let vm = site.machine("edge", "m", &[pool_nic(&pool), nic_without_ip(), fixed]).create().vm;
    site.bind(&site.vm_claim(&vm, 0, 0).create(), &pool, &site.ip(0, 11));
    site.machine("edge", "other", &[nic_without_ip()]).create();
    far.machine("edge", "twin", &[static_nic(&site.cidr(1, 5))]).create();

    let report = without_writes(&site, "describe m -o json").success().json();
    let nics = &report["machine"]["nics"];
    let drawn = &nics[0]["sources"][0];
    assert_eq!([&drawn["claim"]["name"], &drawn["pool"]["name"]], ["m-0-0", "nodes"]);
    assert_eq!([&drawn["address"], &drawn["gateway"]], [&json!(site.ip(0, 11)), &json!(site.ip(0, 1))]);
    assert_eq!((&nics[1]["sources"], &nics[2]["nameservers"]), (&json!([]), &json!([site.ip(1, 53)])));
    assert_eq!(codes(&report).iter().filter(|code| **code == "nic-unaddressed").count(), 1);

    let tree = run(&site, "describe m").success().stdout_lacks("claim other").stdout.clone();
    let order = ["NIC 0", "claim: m-0-0", "NIC 1", "[nic-unaddressed]", "NIC 2", "MTU 9000", "name servers"];
    let places = order.map(|part| tree.find(part).unwrap_or_else(|| panic!("no {part} in\n{tree}")));
    assert!(places.is_sorted(), "{tree}");
    assert!(tree[places[4]..].contains("[duplicate-address]"), "{tree}");
    assert_eq!(report["comparedWithOtherNamespaces"], true);
}

#[test]
fn a_cluster_has_each_copy_of_its_endpoint_and_machines_of_any_provider() {
    let site = Site::new();
    site.cluster("edge").endpoint(&site.ip(3, 9), 6443).create();
    site.patch("Cluster", "edge", json!({"spec": {"controlPlaneEndpoint": {"host": site.ip(3, 8)}}}));
    site.machine("edge", "m", &[dhcp_nic()]).booted(&[&site.ip(0, 7)]).create();
    let foreign = json!({"spec": {"infrastructureRef": {"kind": "OpenStackMachine"}}});
    site.core_machine("edge", "cloudy", "VSphereMachine").merge(foreign).create();
    site.machine("else", "stranger", &[nic_without_ip()]).create();
    run(&site, "describe cluster/edge")
        .success()
        .stdout_has(&format!("Endpoint {}:6443", site.ip(3, 8)))
        .stdout_has(&format!(
            "VSphereCluster edge: {}:6443 (differs from the Cluster's endpoint)",
            site.ip(3, 9)
        ))
        .stdout_has("│  └─ error: the endpoint of Cluster")
        .stdout_has(&format!("reported addresses: {}", site.ip(0, 7)))
        .stdout_lacks("stranger");
    let report = run(&site, "describe cloudy -o json").success().json();
    assert_eq!((&report["machine"]["name"], &report["machine"]["nics"]), (&json!("cloudy"), &Value::Null));
    run(&site, "describe edge").code(1).stderr_has("write cluster/edge");
    run(&site, "describe pool/nodes")
        .code(2)
        .stderr_has("supports only Machines, Clusters and BareMetalHosts");
}

#[test]
fn search_domains_are_shown_on_their_nic() {
    let site = edge();
    let nic = merged(dhcp_nic(), json!({"searchDomains": ["a.example", "b.example"]}));
    site.machine("edge", "m", &[nic]).create();
    for name in ["m", "cluster/edge"] {
        run(&site, &format!("describe {name}")).success().stdout_has("search domains: a.example, b.example");
    }
    let report = run(&site, "describe m -o json").success().json();
    assert_eq!(report["machine"]["guestNetwork"]["searchDomains"], json!(["a.example", "b.example"]));
}

#[test]
fn a_bare_metal_machine_is_traced_from_its_switch_port_to_its_address() {
    let rack = Rack::new();
    rack.cluster("edge").create();
    rack.host(1, "available").create();
    run(&rack, "switch-port set h1 --nic eno2 --tagged 120 --native 100 --api bmo -y").success();
    let pool = rack.metal3_pool("metal", 3, 5, 9).create();
    let data = rack.metal3_machine("edge", "m");
    rack.bind(&rack.data_claim(&data, &pool).create(), &pool, &rack.ip(3, 5));
    let mac = json!({"fromHostInterface": "eno2"});
    let links = json!({
        "ethernets": [{"id": "eno2", "type": "phy", "macAddress": mac}],
        "vlans": [{"id": "nodes", "vlanID": 120, "vlanLink": "eno2", "macAddress": mac}],
    });
    let route = json!({"network": "0.0.0.0", "prefix": 0, "gateway": {"fromIPPool": "metal"}});
    let network = json!({"id": "nodes", "link": "nodes", "ipAddressFromIPPool": "metal", "routes": [route]});
    let data =
        json!({"links": links, "networks": {"ipv4": [network]}, "services": {"dns": [rack.ip(3, 53)]}});
    rack.patch("Metal3DataTemplate", "m-data", json!({"spec": {"networkData": data}}));
    let kind = "Metal3Machine";
    let namespace = &rack.namespace;
    let consumer =
        json!({"apiVersion": rack.api_version(kind), "kind": kind, "name": "m", "namespace": namespace});
    rack.patch(HOST, "h1", json!({"spec": {"consumerRef": consumer}}));
    for name in ["m", "host/h1"] {
        run(&rack, &format!("describe {name}"))
            .success()
            .stdout_has("Eth1/2")
            .stdout_has("VLANs: native VLAN 100, tagged VLAN 120")
            .stdout_has("Link nodes (VLAN 120 on eno2")
            .stdout_has(&format!("address: {}", rack.cidr(3, 5)))
            .stdout_has(&format!("gateway: {}", rack.ip(3, 1)))
            .stdout_has(&format!("name servers: {}", rack.ip(3, 53)));
    }
    assert_eq!(items(&run(&rack, "describe bmh/h1 -o json").json()["host"]["ports"]).len(), 4);
}
