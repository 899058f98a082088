//! `template` compares the new machines with the running ones, and `--from-machines` copies their settings.

use super::manifests::{Manifests, Pool, Provider, ip};
use crate::support::*;

fn route(to: &str, via: u8) -> Value {
    json!({"to": to, "via": ip(0, via), "metric": 50})
}

/// MachineDeployment `w`, whose template has only the networks. Each machine has a static address on its
/// first NIC, and what it is given here.
fn fleet(pool: Pool, machines: &[Vec<Value>]) -> Manifests {
    let networks = ["lan", "trunk"];
    let bare = Vec::from_iter(networks.iter().take(machines[0].len()).map(|it| json!({"networkName": it})));
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&pool).vsphere_group("w", 2, &bare);
    for (host, settings) in (100..).zip(machines) {
        let mut nics = bare.clone();
        nics[0]["ipAddrs"] = json!([format!("{}/24", ip(0, host))]);
        nics[0]["gateway4"] = ip(0, 1).into();
        nics.iter_mut().zip(settings).for_each(|(nic, settings)| json_patch::merge(nic, settings));
        let name = format!("m{host}");
        site.vsphere_machine(&name, &nics).join_group(&name, "w").boot(&name, &[ip(0, host)]);
    }
    site
}

fn nodes() -> Pool {
    Pool::new("nodes", 0, 10, 20)
}

#[test]
fn each_setting_that_the_replacements_lack_is_a_risk_which_from_machines_fixes() {
    for (field, value) in [
        ("nameservers", json!(["10.9.0.53", "10.9.0.54"])),
        ("searchDomains", json!(["corp.example.com"])),
        ("routes", json!([route("10.7.0.0/16", 2)])),
        ("mtu", json!(1450)),
        ("networkName", json!("other")),
    ] {
        let machine = vec![json!({field: value})];
        let site = fleet(nodes(), &[machine.clone(), machine]);
        site.refusal_for_risk("template md/w --pool nodes", "setting-lost").stderr_has("add --from-machines");
        let command = "template md/w --pool nodes --from-machines";
        let after = site.after(command);
        assert_eq!(after.worker_nics()[0][field], value);
        assert_eq!(after.after(command).objects, after.objects, "a second run changes nothing");
    }
}

#[test]
fn a_gateway_that_the_pool_lacks_is_copied_as_a_route() {
    let site = fleet(nodes().without_gateway(), &[vec![json!({})]]);
    site.assert_risk("template md/w --pool nodes", "setting-lost");
    let nics = site.after("template md/w --pool nodes --from-machines").worker_nics();
    assert_eq!(nics[0]["routes"], json!([{"to": "0.0.0.0/0", "via": "10.0.0.1", "metric": 0}]));
}

#[test]
fn settings_on_which_the_machines_differ_are_named_and_not_copied() {
    let shared = route("10.7.0.0/16", 2);
    let site = fleet(
        nodes(),
        &[
            vec![json!({"mtu": 9000, "nameservers": ["10.9.0.53", "10.9.0.54"], "routes": [shared]})],
            vec![
                json!({"mtu": 1450, "nameservers": ["10.9.0.54", "10.9.0.53"], "routes": [route("10.8.0.0/16", 3), shared]}),
            ],
        ],
    );
    let command = "template md/w --pool nodes --from-machines";
    site.refusal_for_risk(command, "setting-lost")
        .stderr_has("differ in the MTU of NIC 0, so that setting is not copied: 9000 on m100; 1450 on m101")
        .stderr_has("differ in the route to 10.8.0.0/16")
        .stderr_has("some Machines of")
        .stderr_has("add these flags: --route 10.8.0.0/16,10.0.0.3,50\n");
    let nic = &site.after(&format!("{command} --mtu 9000 --remove-route 10.8.0.0/16")).worker_nics()[0];
    assert_eq!(nic["mtu"], 9000);
    assert_eq!(nic["nameservers"], json!(["10.9.0.53", "10.9.0.54"]));
    assert_eq!(nic["routes"], json!([shared]));
}

#[test]
fn a_nic_that_every_machine_has_without_an_ip_is_copied_too() {
    let machine = vec![json!({}), json!({"skipIPAllocation": true, "mtu": 9000})];
    let site = fleet(nodes(), &[machine.clone(), machine]);
    let nics = site.after("template md/w --nic lan --pool nodes --from-machines").worker_nics();
    assert_eq!(nics[1], json!({"networkName": "trunk", "skipIPAllocation": true, "mtu": 9000}));
}

#[test]
fn the_machines_win_over_their_template() {
    let mut site = fleet(nodes(), &[vec![json!({"nameservers": ["10.9.0.53"], "mtu": 1450})]]);
    let nic = json!({"networkName": "lan", "nameservers": ["10.9.0.99"], "mtu": 9000});
    site.patch(
        "VSphereMachineTemplate",
        "w",
        json!({"spec": {"template": {"spec": {"network": {"devices": [nic]}}}}}),
    );
    site.run("template md/w --from-machines").code(1).stderr_has("--pool, --dhcp or --no-ip");
    let nic = &site.after("template md/w --pool nodes --from-machines").worker_nics()[0];
    assert_eq!((&nic["nameservers"], &nic["mtu"]), (&json!(["10.9.0.53"]), &json!(1450)));
}

#[test]
fn what_no_template_flag_can_copy_stays_a_risk() {
    let command = "template md/w --pool nodes --from-machines";
    let dual_stack = json!({"ipAddrs": ["10.0.0.100/24", "fd00::7/64"], "gateway6": "fd00::1"});
    for (nic, loss) in [
        (dual_stack, "an IPv6 address on NIC 0"),
        (json!({"gateway4": ip(0, 254)}), "the gateway 10.0.0.254 (the pool has 10.0.0.1)"),
    ] {
        fleet(nodes(), &[vec![nic]]).refusal_for_risk(command, "setting-lost").stderr_has(loss);
    }

    let mut site = fleet(nodes(), &[vec![json!({}), json!({"ipAddrs": ["10.0.2.7/24"]})]]);
    let network = json!({"network": {"devices": [{"networkName": "lan"}]}});
    site.patch("VSphereMachineTemplate", "w", json!({"spec": {"template": {"spec": network}}}));
    site.refusal_for_risk(command, "setting-lost").stderr_has("have NIC 1 on trunk");
}

#[test]
fn without_a_running_machine_there_is_nothing_to_copy() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&nodes()).vsphere_group("w", 2, &[json!({"networkName": "lan"})]);
    site.run("template md/w --pool nodes --from-machines").code(1).stderr_has("has no running Machine");
}

#[test]
fn name_servers_and_search_domains_replace_and_routes_add_without_an_address_flag() {
    let mut nic = nodes().nic();
    nic["searchDomains"] = json!(["old.example.com"]);
    nic["routes"] = json!([route("10.7.0.0/16", 2)]);
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&nodes()).vsphere_group("w", 2, std::slice::from_ref(&nic));
    for (flag, field, expected) in [
        ("--dns 10.9.0.54", "nameservers", json!(["10.9.0.54"])),
        ("--search new.example.com", "searchDomains", json!(["new.example.com"])),
        (
            "--route 10.8.0.0/16,10.0.0.3,50",
            "routes",
            json!([route("10.7.0.0/16", 2), route("10.8.0.0/16", 3)]),
        ),
        ("--remove-route 10.7.0.0/16", "routes", Value::Null),
    ] {
        let mut wanted = nic.clone();
        json_patch::merge(&mut wanted, &json!({field: expected}));
        assert_eq!(site.after(&format!("template md/w {flag}")).worker_nics(), json!([wanted]), "{flag}");
    }
    site.run("template md/w --remove-route 10.7.0.0/16,10.0.0.9")
        .success()
        .stderr_has("has no static route to");
}

#[test]
fn a_bare_metal_route_through_the_old_pools_gateway_is_spelled_out() {
    let old = nodes().of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&old).pool(&Pool::new("bare", 0, 30, 40).of_metal3().without_gateway()).host("spare");
    site.metal3_group("w", 1, [Some(&old), None]).metal3_machine("m", "w", &[(&old, Some(12))]);
    let command = "template md/w --nic eno1 --pool bare";
    site.assert_risk(command, "setting-lost");
    site.run(&format!("{command} --from-machines")).success().stdout_has(r#""string": "10.0.0.1""#);
}
