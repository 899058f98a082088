//! The guest's network in `check`, `describe`, previews and the defaults of `claim` and `template`.

use super::manifests::{Manifests, Pool, Provider, ip};
use super::risk_codes;
use crate::support::*;

/// Machine `m`, whose second NIC waits, beside a pool `storage` that has a gateway.
fn with_storage_nic(first: Value) -> Manifests {
    let nics = [first, json!({"networkName": "storage"})];
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("storage", 2, 10, 20)).vsphere_machine("m", &nics).vm("m", &nics);
    site.vsphere_group("w", 2, &nics);
    site
}

fn first_nics() -> [Value; 3] {
    let by_route = json!([{"to": "0.0.0.0/0", "via": ip(0, 1), "metric": 100}]);
    [
        json!({"networkName": "lan", "dhcp4": true}),
        json!({"networkName": "lan", "ipAddrs": ["10.0.0.7/24"], "gateway4": ip(0, 1)}),
        json!({"networkName": "lan", "ipAddrs": ["10.0.0.7/24"], "routes": by_route}),
    ]
}

impl Manifests {
    pub fn guest(&self, machine: &str) -> Value {
        self.run(&format!("describe {machine} -o json")).success().json()["machine"]["guestNetwork"].clone()
    }

    /// The NICs of the template that a MachineDeployment or control plane has now.
    pub fn template_nics(&self, kind: &str, reference: &str) -> Value {
        let group = self.objects.iter().find(|object| object["kind"] == kind).unwrap();
        let wanted = text(&group.pointer(reference).unwrap()["name"]);
        let is_it =
            |object: &&Value| text(&object["kind"]).ends_with("MachineTemplate") && name(object) == wanted;
        let network = &self.objects.iter().find(is_it).unwrap()["spec"]["template"]["spec"]["network"];
        network.get("devices").unwrap_or(&network["networkDevices"]).clone()
    }

    pub fn worker_nics(&self) -> Value {
        self.template_nics("MachineDeployment", "/spec/template/spec/infrastructureRef")
    }
}

fn links_with_default_route(guest: &Value) -> Vec<&str> {
    let defaults = items(&guest["routes"]).iter().filter(|route| route["to"] == "0.0.0.0/0");
    defaults.map(|route| text(&route["link"])).collect()
}

#[test]
fn a_second_nic_gets_no_gateway_from_its_pool() {
    for first in first_nics() {
        for source in ["--pool storage", "--address 10.0.2.15/24"] {
            let after = with_storage_nic(first.clone()).after(&format!("claim m --nic 1 {source}"));
            let guest = after.guest("m");
            assert!(!links_with_default_route(&guest).contains(&"eth1"), "{first} {source}: {guest}");
            assert!(items(&guest["addresses"]).iter().any(|it| it["subnets"] == json!(["10.0.2.0/24"])));
            assert!(!after.codes().contains(&"multiple-default-routes".into()));
        }
    }
}

#[test]
fn a_second_nic_gets_no_gateway_when_the_same_command_gives_the_first_dhcp() {
    let site = with_storage_nic(json!({"networkName": "lan"}));
    let guest = site.after("claim m --nic 0 --dhcp --nic 1 --pool storage").guest("m");
    assert_eq!(links_with_default_route(&guest), [""; 0]);
}

#[test]
fn the_printed_fixes_for_two_nics_work_in_either_order() {
    let mut site = with_storage_nic(json!({"networkName": "lan"}));
    site.pool(&Pool::new("lan", 0, 10, 20));
    let storage_first = site.after("claim m --nic 1 --pool storage");
    let fixes = storage_first.run("status -o json").json()["findings"][0]["fixes"].to_string();
    assert!(fixes.contains("--nic 0 --pool lan") && !fixes.contains("--no-ip"), "{fixes}");
    assert_eq!(
        links_with_default_route(&storage_first.after("claim m --nic 0 --pool lan").guest("m")),
        ["eth0"]
    );
}

#[test]
fn a_second_nic_takes_the_default_route_when_asked_to() {
    let [dhcp, ..] = first_nics();
    let site = with_storage_nic(dhcp);
    site.run("claim m --nic 1 --pool storage").success().stderr_has("add --gateway 10.0.2.1");
    let asked = "claim m --nic 1 --address 10.0.2.15/24 --gateway 10.0.2.1";
    site.run(asked)
        .success()
        .stderr_has("takes precedence over any route from DHCP on NIC 0 [multiple-default-routes]");
    assert_eq!(links_with_default_route(&site.after(asked).guest("m")), ["eth1"]);
}

#[test]
fn a_template_cannot_leave_a_pools_gateway_out_so_taking_the_route_is_a_risk() {
    let [dhcp, ..] = first_nics();
    let site = with_storage_nic(dhcp);
    site.refusal_for_risk("template md/w --nic 1 --pool storage", "multiple-default-routes")
        .stderr_has("replaces the default route on NIC 0");
    site.assert_risk(
        "template md/w --nic 1 --pool storage --route default,10.0.2.1,500",
        "multiple-default-routes",
    );
    // Once the NIC has the default route, that blocks no later change.
    let taken = site.after("template md/w --nic 1 --pool storage --route default,10.0.2.1");
    taken.run("template md/w --nic 1 --mtu 9000").success();
}

#[test]
fn a_new_pool_does_not_take_the_default_route_but_one_that_has_it_keeps_it() {
    let [dhcp, ..] = first_nics();
    let storage = Pool::new("storage", 2, 10, 20);
    let mut site = Manifests::new(Provider::VSphere);
    site.vsphere_group("w", 0, &[dhcp, storage.nic()]);
    let create = format!("create-pool storage {} --prefix 24", storage.range());
    site.assert_risk(&format!("{create} --gateway 10.0.2.1"), "multiple-default-routes");
    site.run(&create).success();

    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&storage).vsphere_group("w", 0, &[json!({"networkName": "lan"}), storage.nic()]);
    site.run("template md/w --nic 0 --dhcp").success().stderr_has("[multiple-default-routes]");
}

#[test]
fn dhcp_for_both_families_gets_the_same_overrides() {
    let overrides = json!({"useDNS": false, "routeMetric": 50});
    let nic = json!({"networkName": "lan", "dhcp4": true, "dhcp4Overrides": overrides, "nameservers": ["10.9.0.53"]});
    let mut site = Manifests::new(Provider::VSphere);
    site.vsphere_machine("m", std::slice::from_ref(&nic)).vsphere_group("w", 2, &[nic]);
    assert_eq!(site.after("claim m --nic 0 --dhcp=both").guest("m")["accepted"], true);
    assert_eq!(site.after("template md/w --dhcp=both").worker_nics()[0]["dhcp6Overrides"], overrides);
}

#[test]
fn booting_into_a_configuration_that_netplan_rejects_is_a_risk() {
    let mut site = Manifests::new(Provider::VSphere);
    let nodes = Pool::new("lan", 0, 10, 20);
    let bad_route = json!([{"to": "10.7.0.0/16", "via": "fd00::1", "metric": 1}]);
    let nic = json!({"networkName": "lan", "nameservers": ["dns.example.com"], "routes": bad_route});
    site.pool(&nodes).vsphere_machine("m", &[nic]);
    let status = site.run("status -o json").json();
    assert_eq!(status["findings"][0]["fixes"], json!([]));
    assert!(status["findings"][0]["hints"].to_string().contains("netplan will reject"));

    site.assert_risk("claim m --pool lan", "network-invalid");
    site.assert_risk("claim m --pool lan --dns 10.9.0.53", "network-invalid");
    let guest = site.after("claim m --pool lan --dns 10.9.0.53 --remove-route 10.7.0.0/16").guest("m");
    assert_eq!((&guest["accepted"], &guest["nameservers"]), (&json!(true), &json!(["10.9.0.53"])));
}

#[test]
fn a_pool_without_a_gateway_is_not_created_for_a_route_that_needs_one() {
    let nodes = Pool::new("nodes", 0, 10, 20).of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.metal3_group("w", 1, [Some(&nodes), None]);
    let create = format!("create-pool nodes {} --prefix 24 --kind metal3", nodes.range());
    site.refusal_for_risk(&create, "network-invalid").stderr_has("from pool nodes, which has no gateway");
    site.run(&format!("{create} --gateway 10.0.0.1")).success();
}

#[test]
fn a_gateway_that_a_pool_would_hide_is_a_risk_and_that_pool_is_no_fix() {
    let nic = json!({"networkName": "lan", "gateway4": ip(0, 1), "nameservers": ["10.9.0.53"]});
    let nics = std::slice::from_ref(&nic);
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("lan", 0, 10, 20).without_gateway()).vsphere_machine("m", nics).vm("m", nics);
    site.vsphere_group("w", 0, nics);
    for command in ["claim m --pool lan", "template md/w --pool lan"] {
        site.refusal_for_risk(command, "setting-lost").stderr_has("--route 0.0.0.0/0,10.0.0.1");
        site.run(&format!("{command} --route 0.0.0.0/0,10.0.0.1")).success();
    }
    assert_eq!(site.run("status -o json").json()["findings"][0]["fixes"], json!([]));

    let nics = [nic, json!({"networkName": "trunk"})];
    site.vsphere_machine("two", &nics).vm("two", &nics);
    site.assert_risk("claim two --nic 0 --pool lan", "setting-lost");
}

#[test]
fn a_preview_begins_with_the_guest_and_a_missing_name_server_only_warns() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("lan", 1, 10, 20)).vsphere_machine("m", &[json!({"networkName": "lan"})]);
    let expected = "\
Machine site/m: NIC 0 gets its address from pool lan
  network of the guest OS before (-) and after (+)
    eth0: on network lan
  -     no IP configuration yet
  +     inet 10.0.1.20/24
  + default via 10.0.1.1 dev eth0
  + 10.0.1.0/24 dev eth0
  + no name server
  + control-plane endpoint 10.0.0.5 via 10.0.1.1 dev eth0
";
    site.run("claim m --pool lan").success().stderr_has(expected).stderr_has("[no-name-server]");
    site.after("claim m --pool lan").run("check").success().stdout_has("no-name-server");
}

#[test]
fn a_bare_metal_link_without_an_address_still_takes_router_advertisements() {
    let nodes = Pool::new("nodes", 0, 10, 20).of_metal3();
    let storage = Pool::new("storage", 2, 10, 20).of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&nodes).pool(&storage).metal3_group("w", 0, [Some(&nodes), Some(&storage)]);
    site.run("template md/w --nic eno2 --no-ip")
        .success()
        .stderr_has("from router advertisements")
        .stderr_has("two minutes");
}

#[test]
fn describe_gives_the_guest_of_a_bare_metal_machine() {
    let nodes = Pool::new("nodes", 1, 10, 20).of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&nodes).metal3_group("w", 1, [Some(&nodes), None]).metal3_machine(
        "m",
        "w",
        &[(&nodes, Some(12))],
    );
    let guest = site.guest("m");
    assert_eq!(guest["addresses"][0]["address"], "10.0.1.12/24");
    assert_eq!(links_with_default_route(&guest), ["eno1"]);
    assert_eq!(guest["nameservers"], json!(["10.9.0.53"]));
    assert_eq!(
        guest["endpoint"],
        json!({"address": "10.0.0.5", "reachable": true, "link": "eno1", "via": "10.0.1.1"})
    );
}

#[test]
fn an_address_in_the_metadata_hides_only_the_way_through_its_own_subnet() {
    let nodes = Pool::new("nodes", 1, 10, 20).of_metal3();
    let site_with_metadata = |subnet| {
        let mut site = Manifests::new(Provider::Metal3);
        site.pool(&nodes).pool(&Pool::new("bare", 1, 30, 40).of_metal3().without_gateway());
        site.pool(&Pool::new("boot", subnet, 10, 20).of_metal3()).metal3_group("w", 1, [Some(&nodes), None]);
        let metadata = json!({"ipAddressesFromPool": [{"key": "provisioningIP", "name": "boot"}]});
        site.patch("Metal3DataTemplate", "w", json!({"spec": {"metaData": metadata}}));
        site
    };
    let command = "template md/w --nic eno1 --pool bare -o json";
    assert_eq!(
        risk_codes(site_with_metadata(3).run(command).code(1)),
        ["no-route-to-endpoint", "setting-lost"]
    );
    assert_eq!(risk_codes(site_with_metadata(0).run(command).code(1)), ["setting-lost"]);
}

#[test]
fn each_range_of_a_pool_is_judged_by_itself() {
    let nodes = Pool::new("nodes", 1, 10, 20).of_metal3();
    let range = |subnet| json!({"start": ip(subnet, 10), "end": ip(subnet, 20), "gateway": ip(subnet, 1)});
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&nodes).metal3_group("w", 1, [Some(&nodes), None]);
    site.patch("IPPool", "nodes", json!({"spec": {"pools": [range(1), range(2)]}}));
    site.run("template md/w --nic eno1 --mtu 9000").success();
    site.refusal_for_risk("template md/w --nic eno1 --route 10.7.0.0/16,10.0.1.2", "gateway-outside-subnet")
        .stderr_has("of a Machine created from")
        .stderr_has("outside the subnet 10.0.2.0/24");
}

#[test]
fn a_talos_guest_is_not_rejected_for_a_route_without_a_gateway_but_lacks_that_route() {
    let nodes = Pool::new("nodes", 1, 10, 20).of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.metal3_group("w", 1, [Some(&nodes), None]);
    let reference =
        json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "TalosConfigTemplate", "name": "w"});
    site.patch(
        "MachineDeployment",
        "w",
        json!({"spec": {"template": {"spec": {"bootstrap": {"configRef": reference}}}}}),
    );
    site.assert_risk(
        &format!("create-pool nodes {} --prefix 24 --kind metal3", nodes.range()),
        "no-route-to-endpoint",
    );
}
