//! The name servers of a data template.

use super::*;

fn with_services(rack: Rack, services: &str) -> Rack {
    let rack = rack.patch(DATA_TEMPLATE, "spec: {networkData: {services: null}}");
    rack.patch(DATA_TEMPLATE, &format!("spec: {{networkData: {{services: {services}}}}}"))
}

fn with_route_services(services: &str) -> Rack {
    let route = format!("{{network: 0.0.0.0, gateway: {{fromIPPool: nodes}}, services: {services}}}");
    let networks =
        format!("{{ipv4: [{{id: nodes, link: eno2, ipAddressFromIPPool: nodes, routes: [{route}]}}]}}");
    with_services(rack6(), "null").networks(&networks)
}

fn on_dhcp(services: &str) -> Rack {
    with_services(rack6(), services).networks("{ipv4: null, ipv4DHCP: [{id: nodes, link: eno2}]}")
}

#[test]
fn dns_replaces_every_name_server_and_needs_no_other_flag() {
    let rack = with_route_services("{dns: [10.0.0.53]}");
    let flags = "--dns 10.0.0.54 --dns 10.0.0.54";
    let jobs = run(&rack, flags).unwrap();
    let after = network_data(&jobs);
    assert_eq!(after["services"], json!({"dns": ["10.0.0.54"]}));
    assert_eq!(after["networks"]["ipv4"][0]["routes"][0].get("services"), None);
    assert!(steps(&run_on(&applied(rack.objects(), &jobs), flags).unwrap()).is_empty());
}

#[test]
fn a_link_with_two_pools_gets_the_name_servers_of_both() {
    let both = json!({"dnsFromIPPool": "nodes", "dns": ["2001:db8::53"]});
    for rack in [on_dhcp("null"), rack6()] {
        let flags = "--nic eno2 --pool nodes --pool nodes6";
        let jobs = run(&rack, flags).unwrap();
        assert_eq!(network_data(&jobs)["services"], both);
        assert_has(notes(&jobs), "name servers of pool nodes6 are copied into the data template");
        assert!(steps(&run_on(&applied(rack.objects(), &jobs), flags).unwrap()).is_empty());
    }
}

#[test]
fn the_second_pools_name_servers_go_on_a_route_where_the_first_pools_are() {
    let jobs = run(&with_route_services("{dnsFromIPPool: nodes}"), "--nic eno2 --pool nodes6").unwrap();
    let route = &network_data(&jobs)["networks"]["ipv6"][0]["routes"][0];
    assert_eq!(route["services"], json!({"dnsFromIPPool": "nodes6"}));
}

#[test]
fn an_empty_list_or_a_pool_without_servers_is_no_name_server() {
    for services in ["{dns: []}", "{dnsFromIPPool: other}"] {
        let rack = on_dhcp(services).patch("IPPool/other", "spec: {dnsServers: null}");
        let jobs = run(&rack, "--nic eno2 --pool nodes").unwrap();
        assert_eq!(network_data(&jobs)["services"]["dnsFromIPPool"], "nodes", "{services}");
    }
}

#[test]
fn a_pool_adds_nothing_to_name_servers_from_elsewhere() {
    let jobs = run(&on_dhcp("{dns: [10.0.0.54]}"), "--nic eno2 --pool nodes").unwrap();
    assert_eq!(network_data(&jobs)["services"], json!({"dns": ["10.0.0.54"]}));
    let jobs = run(&rack6(), "--nic eno1 --pool nodes6").unwrap();
    assert_eq!(network_data(&jobs)["services"], json!({"dnsFromIPPool": "nodes"}));
}
