//! Edge cases on which tests/guest has shown what the real tools do. These tests need neither root nor the tools.

use serde_json::Value;

use super::{GuestNetwork, LinkPart, ProblemKind, Reach, RouteState};
use crate::fixture::metal3::Rack;
use crate::fixture::vsphere::{cluster, pool, waiting_machine};
use crate::fixture::{INFRA, inventory, machine, part, with};
use crate::inventory::Fleet;

const ROUTED: &str = "ipAddrs: [10.1.0.7/24], gateway4: 10.1.0.1, nameservers: [10.8.0.53]";

fn first_guest(objects: &[Value]) -> GuestNetwork {
    let inventory = inventory(objects);
    let fleet = Fleet::new(&inventory);
    GuestNetwork::of_machine(&fleet, fleet.views().next().unwrap()).unwrap()
}

/// A vSphere machine with these NICs, beside the pool `bare`, which has no gateway, and the pool `routed`.
fn vsphere(nics: &str) -> GuestNetwork {
    let routed = with(pool("t/routed", 2, 5), "spec: {gateway: 10.2.0.1}");
    first_guest(&[waiting_machine("m", nics), vec![cluster("{}"), pool("t/bare", 1, 5), routed]].concat())
}

/// The states of the routes that have a next hop.
fn states(guest: &GuestNetwork) -> Vec<RouteState> {
    guest.routes().filter(|it| it.route.via.is_some()).map(|it| it.route.state).collect()
}

fn reach(guest: &GuestNetwork) -> Reach<'_> {
    guest.reach(guest.endpoint.as_ref().unwrap().address)
}

#[test]
fn the_kernel_refuses_a_broadcast_address_and_an_own_ipv6_address_as_next_hop() {
    assert_eq!(states(&vsphere("{ipAddrs: [10.1.0.7/24], gateway4: 10.1.0.255}")), [RouteState::NoRouter]);
    assert_eq!(states(&vsphere("{ipAddrs: ['fd00::7/64'], gateway6: 'fd00::7'}")), [RouteState::NoRouter]);
    assert_eq!(states(&vsphere("{ipAddrs: [10.1.0.6/31], gateway4: 10.1.0.7}")), [RouteState::Installed]);
}

#[test]
fn a_route_through_an_own_ipv4_address_is_installed_and_may_lead_nowhere() {
    let guest = vsphere("{ipAddrs: [10.1.0.7/24], gateway4: 10.1.0.7}");
    assert_eq!(states(&guest), [RouteState::Installed]);
    assert!(matches!(reach(&guest), Reach::Unknown));
}

#[test]
fn the_routes_of_links_with_the_same_address_are_uncertain() {
    let beside = |address: &str| vsphere(&format!("{{{ROUTED}}}, {{ipAddrs: [{address}]}}"));
    assert_eq!(states(&beside("10.1.0.7/24")), [RouteState::Uncertain]);
    assert_eq!(states(&beside("10.1.0.8/24")), [RouteState::Installed]);
}

#[test]
fn netplan_rejects_empty_overrides_and_use_routes_that_is_no_boolean() {
    let is_accepted = |overrides: &str| vsphere(&format!("{{dhcp4: true, {overrides}}}")).is_accepted();
    assert_eq!(is_accepted("dhcp4Overrides: {}"), Some(false));
    assert_eq!(is_accepted("dhcp6Overrides: {useRoutes: route}"), Some(false));
    assert_eq!(is_accepted("dhcp4Overrides: {useRoutes: 'Off'}"), Some(true));
    assert_ne!(is_accepted("dhcp4Overrides: {useRoutes: '${USE_ROUTES}'}"), Some(false));
}

#[test]
fn a_bad_prefix_length_in_a_route_loses_only_that_route() {
    let with_route = |route: &str| vsphere(&format!("{{{ROUTED}, routes: [{{{route}}}]}}"));
    for route in ["to: 10.7.0.0/33, via: 10.1.0.2", "to: 10.7.0.0/16, via: 10.1.0.2/24"] {
        let guest = with_route(route);
        assert_eq!(guest.is_accepted(), Some(true), "{route}");
        assert!(matches!(reach(&guest), Reach::By(_)), "{route}");
        assert_eq!(Vec::from_iter(guest.problems().iter().map(|it| it.kind)), [ProblemKind::Invalid]);
    }
    for route in ["to: 10.7.0.0/33, via: 'fd00::1'", "to: 10.7.0.0/16, via: 10.1.0.2, metric: -1"] {
        assert_eq!(with_route(route).is_accepted(), Some(false), "{route}");
    }
}

#[test]
fn an_invalid_gateway_is_harmless_where_the_pools_drop_it() {
    let on_pool = |name: &str| {
        let pool = format!("{{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: {name}}}");
        vsphere(&format!("{{addressesFromPools: [{pool}], gateway4: router}}"))
    };
    assert_eq!(on_pool("bare").is_accepted(), Some(true));
    assert_eq!(on_pool("routed").is_accepted(), Some(false));
}

#[test]
fn a_metal3_route_through_the_unspecified_address_is_on_the_link() {
    let routes = "[{network: 10.7.0.0, prefix: 24, gateway: {string: 0.0.0.0}}, {network: 0.0.0.0, gateway: {string: 10.7.0.1}}]";
    let networks =
        format!("{{ipv4: [{{id: nodes, link: eno2, ipAddressFromIPPool: nodes, routes: {routes}}}]}}");
    let guest = first_guest(Rack::of(1).waiting(0).networks(&networks).objects());
    assert_eq!(states(&guest), [RouteState::Installed]);
}

#[test]
fn netplan_rejects_the_two_highest_vlan_ids_that_metal3_admits() {
    let is_accepted = |id: u16| {
        let patch =
            format!("spec: {{networkData: {{links: {{vlans: [{{id: v, vlanID: {id}, vlanLink: eno1}}]}}}}}}");
        first_guest(Rack::of(1).waiting(0).patch("Metal3DataTemplate/w", &patch).objects()).is_accepted()
    };
    assert_eq!(is_accepted(4094), Some(true));
    assert_eq!(is_accepted(4095), Some(false));
}

#[test]
fn a_routing_policy_leaves_the_routes_open_and_the_acceptance_known() {
    let device = "{name: net0, defaultIPv4: true, routingPolicy: [{from: 10.1.0.0/24, table: 100}]}";
    let spec = format!("spec: {{network: {{networkDevices: [{device}]}}}}");
    let version = "apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2";
    let [infra, machine] = machine("ProxmoxMachine", "t/m", &spec);
    let config = "spec: {dnsServers: [10.8.0.53], ipv4Config: {addresses: [10.1.0.10-10.1.0.20], prefix: 24, gateway: 10.1.0.1}}";
    let proxmox_cluster = part(INFRA, "ProxmoxCluster", "t/c", config);
    let reference = "spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxCluster, name: c}}";
    let generated = with(pool("t/c-v4-icip", 1, 11), "spec: {gateway: 10.1.0.1}");
    let guest = first_guest(&[
        with(infra, version),
        machine,
        with(proxmox_cluster, version),
        cluster(reference),
        generated,
    ]);
    assert_eq!(guest.is_accepted(), Some(true));
    assert!(guest.links[0].may_have_more(LinkPart::Routes));
}

#[test]
fn netplan_rejects_a_negative_mtu() {
    assert_eq!(vsphere("{dhcp4: true, mtu: -1}").is_accepted(), Some(false));
}
