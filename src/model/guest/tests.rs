use serde_json::Value;

use super::changes::{Change, LinkIntent, flags_to_keep};
use super::{GuestNetwork, ProblemKind, Reach};
use crate::fixture::metal3::Rack;
use crate::fixture::vsphere::{cluster, pool, waiting_machine, workers};
use crate::fixture::{inventory, object, with};
use crate::inventory::{Fleet, GuestSystem};
use crate::model::nic::{Intent, IpConfiguration};

use ProblemKind::*;

const DNS: &str = "nameservers: [10.8.0.53]";
const STATIC: &str = "ipAddrs: [10.1.0.7/24], nameservers: [10.8.0.53]";
const ROUTED: &str = "ipAddrs: [10.1.0.7/24], gateway4: 10.1.0.1, nameservers: [10.8.0.53]";
const ON_POOL: &str =
    "addressesFromPools: [{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: bare}]";

fn first_guest(objects: &[Value]) -> GuestNetwork {
    let inventory = inventory(objects);
    let fleet = Fleet::new(&inventory);
    GuestNetwork::of_machine(&fleet, fleet.views().next().unwrap()).unwrap()
}

/// A machine with these NICs in a cluster whose endpoint is 10.9.0.5, beside a pool without a gateway.
fn site(nics: &str) -> Vec<Value> {
    [waiting_machine("m", nics), vec![cluster("{}"), pool("t/bare", 1, 5)]].concat()
}

fn guest(nics: &str) -> GuestNetwork {
    first_guest(&site(nics))
}

fn kinds(guest: &GuestNetwork) -> Vec<ProblemKind> {
    guest.problems().iter().map(|problem| problem.kind).collect()
}

fn with_bootstrap(nics: &str, kind: &str, spec: &str) -> GuestNetwork {
    let reference = format!("{{apiGroup: bootstrap.cluster.x-k8s.io, kind: {kind}, name: w}}");
    let group = format!("spec: {{template: {{spec: {{bootstrap: {{configRef: {reference}}}}}}}}}");
    let version = if kind.starts_with("Talos") { "v1alpha3" } else { "v1beta2" };
    let template = format!("spec: {{template: {{spec: {spec}}}}}");
    let template = object(&format!("bootstrap.cluster.x-k8s.io/{version}"), kind, "t/w", &template);
    first_guest(&[site(nics), workers(1, nics, &group), vec![template]].concat())
}

fn losses(before: &str, after: &str, intent: Intent) -> String {
    let intents = [LinkIntent { link: None, intent }];
    let change = Change { before: &guest(before), after: &guest(after), intents: &intents };
    flags_to_keep(&change.losses())
}

#[test]
fn each_fault_of_a_vsphere_nic_has_its_problem() {
    let route = |via: &str| format!("routes: [{{to: 10.7.0.0/16, via: '{via}', metric: 1}}]");
    for (nic, expected) in [
        (ROUTED.to_owned(), &[][..]),
        ("dhcp4: true".into(), &[]),
        ("ipAddrs: [10.9.0.7/24]".into(), &[NoNameServer]),
        (STATIC.into(), &[NoRouteToEndpoint]),
        (format!("{DNS}, ipAddrs: [10.1.0.7/32], gateway4: 10.1.0.1"), &[NoRouteToEndpoint, DeadRoute]),
        (format!("{STATIC}, gateway4: 169.254.0.1"), &[NoRouteToEndpoint, DeadRoute]),
        (format!("{DNS}, ipAddrs: ['fd00::7/64'], gateway6: 'fe80::1'"), &[NoRouteToEndpoint]),
        (format!("{DNS}, {ON_POOL}, gateway4: 10.1.0.1"), &[NoRouteToEndpoint, IgnoredSetting]),
        (format!("{ROUTED}, {}", route("10.2.0.1")), &[DeadRoute]),
        (format!("{ROUTED}, {}", route("fd00::1")), &[Invalid]),
        ("dhcp4: true, nameservers: [dns.example.com]".into(), &[Invalid]),
        ("dhcp4: true, dhcp4Overrides: {useRoutes: 'false'}".into(), &[NoRouteToEndpoint]),
        ("dhcp4: true, dhcp4Overrides: {useDNS: false}".into(), &[NoNameServer]),
        ("dhcp4: true, dhcp6: true, dhcp4Overrides: {useNTP: false}".into(), &[Invalid]),
        ("dhcp4: true, dhcp6: true, dhcp4Overrides: {useNTP: true}".into(), &[]),
        ("skipIPAllocation: true".into(), &[NoAddress]),
    ] {
        assert_eq!(kinds(&guest(&format!("{{{nic}}}"))), expected, "{nic}");
    }
}

#[test]
fn a_later_nic_competes_for_the_default_route_unless_its_metric_is_chosen() {
    let second = |rest: &str| format!("{{ipAddrs: [10.2.0.7/24], {rest}}}");
    let by_route =
        |via: &str, metric: u32| format!("routes: [{{to: 0.0.0.0/0, via: {via}, metric: {metric}}}]");
    for (first, second, expected) in [
        ("dhcp4: true".to_owned(), second("gateway4: 10.2.0.1"), &[DefaultRouteTaken][..]),
        (
            format!("{STATIC}, {}", by_route("10.1.0.1", 100)),
            second("gateway4: 10.2.0.1"),
            &[DefaultRouteTaken],
        ),
        (ROUTED.into(), second("gateway4: 10.2.0.1"), &[TiedDefaultRoutes]),
        (ROUTED.into(), second(&by_route("10.2.0.1", 0)), &[TiedDefaultRoutes]),
        (ROUTED.into(), second(&by_route("10.2.0.1", 200)), &[]),
        ("dhcp4: true".into(), second(&by_route("10.2.0.1", 50)), &[]),
        (ROUTED.into(), "{dhcp4: true}".into(), &[]),
        (ROUTED.into(), format!("{{{ON_POOL}, gateway4: 10.1.0.2}}"), &[]),
    ] {
        assert_eq!(kinds(&guest(&format!("{{{first}}}, {second}"))), expected, "{first}; {second}");
    }
}

#[test]
fn the_endpoint_is_reached_by_the_longest_prefix_and_dhcp_is_unknown() {
    let endpoint = "10.9.0.5".parse().unwrap();
    let two = guest(&format!(
        "{{{ROUTED}}}, {{ipAddrs: [10.2.0.7/24], routes: [{{to: 10.9.0.0/16, via: 10.2.0.1, metric: 500}}]}}"
    ));
    assert!(matches!(two.reach(endpoint), Reach::By(way) if way.link.name == "eth1"));
    assert!(matches!(guest("{dhcp4: true}").reach(endpoint), Reach::Unknown));
    assert!(matches!(guest("{networkName: net}").reach(endpoint), Reach::Unknown));
}

#[test]
fn the_rules_of_netplan_spare_talos_and_ignition() {
    let systems = [
        ("KubeadmConfigTemplate", "{format: ignition}", GuestSystem::Ignition),
        ("RKE2ConfigTemplate", "{agentConfig: {format: ignition}}", GuestSystem::Ignition),
        ("TalosConfigTemplate", "{generateType: worker}", GuestSystem::Talos),
    ];
    for nic in [
        "{dhcp4: true, nameservers: [dns.example.com]}",
        "{ipAddrs: [10.1.0.7/32], gateway4: 10.1.0.1}",
        "{dhcp4: true, dhcp4Overrides: {useRoutes: 'false'}}",
        "{skipIPAllocation: true}",
    ] {
        assert_ne!(kinds(&with_bootstrap(nic, "KubeadmConfigTemplate", "{}")), [], "{nic}");
        for (kind, spec, system) in systems {
            let guest = with_bootstrap(nic, kind, spec);
            assert_eq!((guest.system, kinds(&guest)), (system, Vec::new()), "{kind}: {nic}");
        }
    }
    let routeless = with_bootstrap("{ipAddrs: [10.1.0.7/24]}", "TalosConfigTemplate", "{}");
    assert_eq!(kinds(&routeless), [NoRouteToEndpoint]);
}

#[test]
fn a_node_that_has_joined_is_not_taken_to_be_rejected() {
    let mut objects = site("{dhcp4: true, nameservers: [dns.example.com]}");
    assert!(first_guest(&objects).is_rejected());
    objects[1] = with(objects[1].clone(), "status: {nodeRef: {name: m}}");
    assert_eq!(first_guest(&objects).is_accepted(), None);
}

#[test]
fn each_fault_of_a_data_template_has_its_problem() {
    let rack = Rack::of(1).waiting(0);
    let problems = |rack: Rack| kinds(&first_guest(rack.objects()));
    let far = rack.clone().patch("Cluster/c", "spec: {controlPlaneEndpoint: {host: 'fd09::5'}}");
    let ipv6 = "spec: {prefix: 64, gateway: 'fd00::1', pools: [{start: 'fd00::10', end: 'fd00::20'}]}";
    let on_dhcp = "{ipv4: null, ipv4DHCP: [{link: eno1, routes: [{network: 10.7.0.0, prefix: 16, gateway: {string: 10.1.0.2}}]}]}";
    assert_eq!(problems(rack.clone()), []);
    assert_eq!(problems(rack.clone().patch("IPPool/nodes", "spec: {gateway: null}")), [Invalid]);
    assert_eq!(problems(rack.clone().patch("IPPool/nodes", "spec: {prefix: null}")), [Invalid]);
    assert_eq!(problems(rack.clone().patch("IPPool/nodes", "spec: {dnsServers: null}")), [NoNameServer]);
    assert_eq!(
        problems(rack.clone().networks("{ipv6: [{link: eno1, ipAddressFromIPPool: nodes}]}")),
        [Invalid]
    );
    assert_eq!(problems(rack.clone().networks("{ipv4DHCP: [{link: eno9}]}")), [Invalid]);
    assert_eq!(problems(rack.clone().networks("{ipv4DHCP: [{link: eno1}]}")), [DefaultRouteTaken]);
    assert_eq!(problems(rack.networks(on_dhcp)), [IgnoredSetting, IgnoredSetting]);
    // Router advertisements may give a link without IPv6 an address and a route.
    assert_eq!(problems(far.clone()), []);
    let static_ipv6 = "{ipv4: null, ipv6: [{link: eno2, ipAddressFromIPPool: nodes}]}";
    assert_eq!(problems(far.patch("IPPool/nodes", ipv6).networks(static_ipv6)), [NoRouteToEndpoint]);
}

#[test]
fn a_loss_is_what_goes_without_being_asked_to() {
    let full = format!(
        "{{{ROUTED}, mtu: 9000, searchDomains: [example.com], routes: [{{to: 10.7.0.0/16, via: 10.1.0.2, metric: 5}}]}}"
    );
    let bare = format!("{{{ON_POOL}}}");
    let unasked = || Intent::from(IpConfiguration::Present);
    assert_eq!(losses(&full, &full, unasked()), "");
    assert_eq!(
        losses(&full, &bare, unasked()),
        "--route 0.0.0.0/0,10.1.0.1 --dns 10.8.0.53 --search example.com --mtu 9000 --route 10.7.0.0/16,10.1.0.2,5"
    );

    let replaced =
        format!("{{{ON_POOL}, mtu: 1400, nameservers: [10.8.0.54], searchDomains: [example.org]}}");
    let asked = Intent {
        nameservers: vec!["10.8.0.54".parse().unwrap()],
        search_domains: vec!["example.org".parse().unwrap()],
        removed_routes: vec!["10.7.0.0/16".parse().unwrap(), "0.0.0.0/0".parse().unwrap()],
        mtu: Some(1400),
        ..unasked()
    };
    assert_eq!(losses(&full, &replaced, asked), "");
}

#[test]
fn dhcp_stands_in_for_name_servers_only_where_it_is_new() {
    let unasked = || Intent::from(IpConfiguration::Present);
    assert_eq!(losses(&format!("{{{ROUTED}}}"), "{dhcp4: true}", unasked()), "");
    assert_eq!(losses(&format!("{{dhcp4: true, {DNS}}}"), "{dhcp4: true}", unasked()), "--dns 10.8.0.53");
    assert_eq!(
        losses("{dhcp4: true}", &format!("{{{ON_POOL}}}"), unasked()),
        "--route default,GATEWAY --dns IP"
    );
}
