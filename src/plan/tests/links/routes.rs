//! The routes of a data template's links.

use super::*;

/// A rack whose links both use DHCP, `eno2` first.
fn on_dhcp() -> Rack {
    rack().networks("{ipv4: null, ipv4DHCP: [{id: nodes, link: eno2}, {id: storage, link: eno1}]}")
}

/// A rack whose link `eno2` also has two routes to 10.5.0.0/16 and 10.6.0.0/16.
fn routed() -> Rack {
    let routes = "[{network: 0.0.0.0, prefix: 0, gateway: {fromIPPool: nodes}},
        {network: 10.5.0.0, prefix: 16, gateway: {string: 10.1.0.2}},
        {network: 10.6.0.0, prefix: 16, gateway: {fromIPPool: nodes}}]"
        .replace('\n', "");
    rack().networks(&format!(
        "{{ipv4: [{{id: nodes, link: eno2, ipAddressFromIPPool: nodes, routes: {routes}}}]}}"
    ))
}

/// Each route of the copy as its link, its destination and its gateway or pool.
fn routes(jobs: &[Job]) -> Vec<String> {
    let network_data = network_data(jobs);
    let lists = network_data["networks"].as_object().unwrap().values();
    let mut routes = Vec::new();
    for network in lists.flat_map(|list| list.as_array().unwrap()) {
        for route in json::items(network, "/routes") {
            let gateway = route["gateway"].as_object().unwrap().values().next().unwrap();
            let line = format!("{} {}/{} {gateway}", network["link"], route["network"], route["prefix"]);
            routes.push(line.replace('"', ""));
        }
    }
    routes
}

#[test]
fn a_second_link_does_not_take_the_default_route_from_dhcp() {
    let jobs = run(&on_dhcp(), "--nic eno1 --pool other").unwrap();
    assert_eq!(routes(&jobs), [""; 0]);
    assert_has(notes(&jobs), "because link eno2 uses DHCP");
    assert_has(notes(&jobs), "add --route 0.0.0.0/0,10.2.0.1");

    let jobs = run(&on_dhcp(), "--nic eno1 --pool other --route 0.0.0.0/0,10.2.0.1").unwrap();
    assert_eq!(routes(&jobs), ["eno1 0.0.0.0/0 10.2.0.1"]);
    assert!(!notes(&jobs).contains("no default route"));
}

#[test]
fn a_new_network_beside_dhcp_or_slaac_gets_no_default_route() {
    let rack = rack6().networks("{ipv6SLAAC: [{id: auto, link: eno2}]}");
    let jobs = run(&rack, "--nic eno1 --pool nodes6").unwrap();
    assert_eq!(routes(&jobs), ["eno2 0.0.0.0/0 nodes"]);
    assert_has(notes(&jobs), "add --route ::/0,2001:db8:1::1");
}

#[test]
fn the_first_dhcp_link_keeps_the_default_route_in_any_order_of_the_flags() {
    for flags in [
        "--nic eno2 --pool nodes",
        "--nic eno2 --pool nodes --nic eno1 --pool other",
        "--nic eno1 --pool other --nic eno2 --pool nodes",
    ] {
        assert_eq!(routes(&run(&on_dhcp(), flags).unwrap()), ["eno2 0.0.0.0/0 nodes"], "{flags}");
    }
    let jobs = run(&on_dhcp(), "--nic eno1 --pool other --nic eno2 --no-ip").unwrap();
    assert_eq!(routes(&jobs), ["eno1 0.0.0.0/0 other"]);
}

#[test]
fn a_default_route_that_the_user_gives_or_removes_takes_precedence() {
    let flags = "--nic eno2 --pool nodes --nic eno1 --pool other --route 0.0.0.0/0,10.2.0.1";
    assert_eq!(routes(&run(&on_dhcp(), flags).unwrap()), ["eno1 0.0.0.0/0 10.2.0.1"]);
    let flags = "--nic eno2 --pool nodes --remove-route 0.0.0.0/0";
    assert_eq!(routes(&run(&on_dhcp(), flags).unwrap()), [""; 0]);
}

#[test]
fn the_flags_that_the_preview_names_move_the_default_route() {
    let more = "--route 0.0.0.0/0,10.2.0.1 --nic eno2 --remove-route 0.0.0.0/0";
    assert_has(notes(&run(&rack(), "--nic eno1 --pool other").unwrap()), more);
    let jobs = run(&rack(), &format!("--nic eno1 --pool other {more}")).unwrap();
    assert_eq!(routes(&jobs), ["eno1 0.0.0.0/0 10.2.0.1"]);
}

#[test]
fn routes_are_added_replaced_and_removed_without_an_address_flag() {
    let default = "eno2 0.0.0.0/0 nodes";
    let literal = "eno2 10.5.0.0/16 10.1.0.2";
    let of_pool = "eno2 10.6.0.0/16 nodes";
    for (flags, expected) in [
        ("--route 10.7.0.0/16,10.1.0.3", vec![default, literal, of_pool, "eno2 10.7.0.0/16 10.1.0.3"]),
        ("--route 10.6.0.0/16,10.1.0.3", vec![default, literal, "eno2 10.6.0.0/16 10.1.0.3"]),
        ("--remove-route 10.5.0.0/16", vec![default, of_pool]),
        ("--remove-route 10.6.0.0/16,10.1.0.1", vec![default, literal]),
        (
            "--remove-route 10.5.0.0/16 --route 10.5.0.0/16,10.1.0.3",
            vec![default, "eno2 10.5.0.0/16 10.1.0.3", of_pool],
        ),
    ] {
        let flags = format!("--nic eno2 {flags}");
        let jobs = run(&routed(), &flags).unwrap();
        assert_eq!(routes(&jobs), expected, "{flags}");
        assert!(steps(&run_on(&applied(routed().objects(), &jobs), &flags).unwrap()).is_empty(), "{flags}");
    }
}

#[test]
fn removing_a_route_that_is_not_there_lists_the_routes() {
    let jobs = run(&routed(), "--nic eno2 --remove-route 10.5.0.0/16,10.1.0.9").unwrap();
    assert!(steps(&jobs).is_empty());
    assert_eq!(
        warnings(&jobs),
        "Link eno2 has no route 10.5.0.0/16,10.1.0.9 to remove. \
         The link's routes are 0.0.0.0/0 via 10.1.0.1; 10.5.0.0/16 via 10.1.0.2; 10.6.0.0/16 via 10.1.0.1."
    );
}

#[test]
fn a_route_through_the_old_subnet_is_removed_or_replaced_together_with_the_pool() {
    assert_refused(run(&routed(), "--nic eno2 --pool other"), "--remove-route 10.5.0.0/16");
    let jobs = run(&routed(), "--nic eno2 --pool other --remove-route 10.5.0.0/16").unwrap();
    assert_eq!(routes(&jobs), ["eno2 0.0.0.0/0 other", "eno2 10.6.0.0/16 other"]);
    let jobs = run(&routed(), "--nic eno2 --pool other --route 10.5.0.0/16,10.2.0.2").unwrap();
    assert_eq!(routes(&jobs)[1], "eno2 10.5.0.0/16 10.2.0.2");
}

#[test]
fn a_route_that_the_guest_would_not_get_is_refused() {
    assert_refused(
        run(&rack(), "--nic eno2 --route 10.5.0.0/16,10.1.0.2,500"),
        "has no field for route metrics",
    );
    assert_refused(run(&rack(), "--nic eno2 --route 10.5.0.0/16,10.2.0.2"), "outside the pool's subnets");
    assert_refused(run(&rack(), "--nic eno1 --route 10.5.0.0/16,10.1.0.2"), "has no IPv4 network");
    let jobs = run(&rack6(), "--nic eno2 --pool nodes6 --route ::/0,fe80::1").unwrap();
    assert_eq!(routes(&jobs)[1], "eno2 ::/0 fe80::1");
}
