//! `template` on bare metal.

mod first;
mod nameservers;
mod routes;

use super::*;
use crate::plan::claim::{Dhcp, Intent, IpConfiguration, NicName};

/// Reads flags such as `--nic eno1 --pool nodes`.
fn settings(flags: &str) -> Vec<(Option<NicName>, Intent)> {
    let mut settings = Vec::new();
    for flag in flags.split("--").skip(1) {
        let (name, value) = flag.split_once(' ').unwrap_or((flag, ""));
        let value = value.trim();
        if name == "nic" || settings.is_empty() {
            settings.push((None, Intent::from(IpConfiguration::Present)));
        }
        let (nic, intent) = settings.last_mut().unwrap();
        match name {
            "nic" => *nic = value.parse().ok(),
            "pool" => {
                let pools = [intent.pools(), &[Name::bare(value)]].concat();
                intent.source = IpConfiguration::Pools(pools, Vec::new());
            }
            "dhcp" => intent.source = IpConfiguration::Dhcp(Dhcp::V4),
            "no-ip" => intent.source = IpConfiguration::NoIp,
            "dns" => intent.nameservers.push(value.parse().unwrap()),
            "route" => intent.routes.push(value.parse().unwrap()),
            "remove-route" => intent.removed_routes.push(value.parse().unwrap()),
            "network" => intent.network = Some(value.into()),
            "mtu" => intent.mtu = value.parse().ok(),
            _ => panic!("there is no --{name}"),
        }
    }
    settings
}

pub(super) fn plan_template(objects: &[Value], group: &str, flags: &str) -> Result<Vec<Job>> {
    let request = template::TemplateRequest {
        from_machines: false,
        group: group.parse().unwrap(),
        settings: settings(flags),
        whole_class: false,
    };
    let inventory = inventory(objects);
    Ok(vec![template::plan(
        &Allocator::new(&KnownAddresses::new(&inventory), false),
        &Scope::of("t"),
        &request,
    )?])
}

fn run_on(objects: &[Value], flags: &str) -> Result<Vec<Job>> {
    plan_template(objects, "md/w", flags)
}

fn run(rack: &Rack, flags: &str) -> Result<Vec<Job>> {
    run_on(rack.objects(), flags)
}

fn rack() -> Rack {
    Rack::of(2).running(0).pool("other", 2)
}

/// [`rack`] with the IPv6 pool `nodes6`.
fn rack6() -> Rack {
    let spec = "spec: {prefix: 64, gateway: '2001:db8:1::1', dnsServers: ['2001:db8::53'],
        pools: [{start: '2001:db8:1::10', end: '2001:db8:1::20'}]}";
    rack().pool("nodes6", 6).patch("IPPool/nodes6", spec)
}

fn network_data(jobs: &[Job]) -> Value {
    written(jobs)[0]["spec"]["networkData"].clone()
}

#[test]
fn both_templates_are_copied_and_nothing_of_the_old_pool_is_left() {
    let jobs = run(&rack(), "--nic eno2 --pool other").unwrap();
    let [data, machine, group] = &written(&jobs)[..] else { panic!("there are not three writes") };
    assert_eq!(machine["spec"]["template"]["spec"]["dataTemplate"]["name"], data["metadata"]["name"]);
    assert_eq!(group["spec"]["template"]["spec"]["infrastructureRef"]["name"], machine["metadata"]["name"]);
    let expected =
        rack().get(DATA_TEMPLATE)["spec"].to_string().replace(r#"Pool":"nodes"#, r#"Pool":"other"#);
    assert_eq!((data["spec"].to_string(), warnings(&jobs)), (expected, String::new()));
    assert!(steps(&run(&rack(), "--nic eno2 --pool nodes").unwrap()).is_empty());
}

#[test]
fn dhcp_takes_the_place_of_the_pools_address_gateway_and_name_servers() {
    let after = network_data(&run(&rack(), "--nic eno2 --dhcp").unwrap());
    assert_eq!(after["networks"], json!({"ipv4DHCP": [{"id": "nodes", "link": "eno2"}]}));
    assert!(!after.to_string().contains("Pool"), "{after}");
}

#[test]
fn a_second_network_brings_no_second_default_route() {
    let after = network_data(&run(&rack(), "--nic eno1 --pool other").unwrap());
    assert_eq!(
        after["networks"]["ipv4"][1],
        json!({"id": "eno1", "link": "eno1", "ipAddressFromIPPool": "other"})
    );
}

#[test]
fn no_ip_keeps_the_link_without_a_network() {
    let rack = rack().networks("{ipv4DHCP: [{id: boot, link: eno1}]}");
    let after = network_data(&run(&rack, "--nic eno2 --no-ip").unwrap());
    assert_eq!(after["networks"], json!({"ipv4DHCP": [{"id": "boot", "link": "eno1"}]}));
    assert_eq!(after["links"], rack.get(DATA_TEMPLATE)["spec"]["networkData"]["links"]);
}

#[test]
fn a_change_that_would_break_the_hosts_is_refused() {
    let bonded =
        rack().patch(DATA_TEMPLATE, "spec: {networkData: {links: {bonds: [{id: b, bondLinks: [eno1]}]}}}");
    let route = "{network: 10.5.0.0, prefix: 16, gateway: {string: 10.1.0.2}}";
    let routed = rack()
        .networks(&format!("{{ipv4: [{{link: eno2, ipAddressFromIPPool: nodes, routes: [{route}]}}]}}"));
    assert_refused(run(&rack(), "--nic eno2 --no-ip"), "no link would be left");
    assert_refused(run(&rack(), "--nic eno1 --pool nodes"), "the same address");
    assert_refused(run(&rack(), "--nic ens9 --pool other"), "its links are eno1");
    assert_refused(run(&bonded, "--nic eno1 --pool other"), "with --nic b.");
    assert_refused(run(&routed, "--nic eno2 --pool other"), "route to 10.5.0.0/16");
}

#[test]
fn a_rollout_without_a_spare_host_is_a_risk() {
    let jobs = run(&rack().running(1), "--nic eno2 --pool other").unwrap();
    assert_has(
        forecast_text(&rack().running(1).inventory(), &jobs),
        "needs 1 spare BareMetalHost, and has 0 available",
    );
}

#[test]
fn a_links_network_is_changed_on_the_switch() {
    assert_refused(run(&rack(), "--nic eno2 --network storage"), "switch-port set");
}

#[test]
fn v1beta1_gets_the_field_that_it_requires_of_an_ipv6_network() {
    let spec = "spec: {addresses: ['2001:db8:2::10-2001:db8:2::20'], prefix: 64}";
    let rack = rack()
        .add(object("ipam.cluster.x-k8s.io/v1alpha2", "InClusterIPPool", "t/v6", spec))
        .patch(DATA_TEMPLATE, "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1");
    let network = &network_data(&run(&rack, "--nic eno2 --pool v6").unwrap())["networks"]["ipv6"][0];
    assert_eq!([&network["fromPoolRef"]["name"], &network["ipAddressFromIPPool"]], ["v6", ""]);
}
