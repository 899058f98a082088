//! The faults and edge cases that every run has. Each starts from a plan whose only way to the endpoint is the gateway
//! of NIC 0. No twist says what should happen: the real tools decide that.

use serde_json::{Value, json};

use super::metal3::push;
use super::plan::{Address, Family, Nic, Plan, Route};
use crate::stand_ins::Provider::{self, Metal3, Proxmox, VSphere};

pub struct Twist {
    pub name: &'static str,
    pub providers: &'static [Provider],
    pub families: &'static [Family],
    pub change: fn(&mut Plan),
}

/// A twist for both families.
fn twist(name: &'static str, providers: &'static [Provider], change: fn(&mut Plan)) -> Twist {
    Twist { name, providers, families: &[Family::V4, Family::V6], change }
}

fn ipv4_twist(name: &'static str, providers: &'static [Provider], change: fn(&mut Plan)) -> Twist {
    Twist { families: &[Family::V4], ..twist(name, providers, change) }
}

pub fn all() -> impl Iterator<Item = Twist> {
    [next_hops(), destinations(), invalid_values(), vsphere(), dhcp_overrides(), metal3(), proxmox()]
        .into_iter()
        .flatten()
}

fn next_hops() -> Vec<Twist> {
    let all = &Provider::ALL;
    vec![
        twist("gateway-outside-the-subnet", all, |plan| plan.set_gateway(plan.family.host(9, 1))),
        twist("link-local-gateway", all, |plan| plan.set_gateway(plan.family.pick("169.254.0.1", "fe80::1"))),
        twist("host-prefix", all, |plan| plan.first_address().prefix = plan.family.pick(32, 128)),
        twist("point-to-point", all, |plan| {
            plan.first_address().prefix = plan.family.pick(31, 127);
            plan.set_gateway(plan.family.host(0, 11));
        }),
        twist("gateway-on-another-nic", all, |plan| {
            plan.set_gateway(plan.family.host(1, 1));
            plan.set_second_nic(Address::unrouted(plan.family, 1));
        }),
        twist("gateway-in-a-second-subnet-of-the-nic", all, |plan| {
            plan.set_gateway(plan.family.host(8, 1));
            plan.nics[0].addresses.push(Address::unrouted(plan.family, 8));
        }),
        twist("gateway-behind-a-router", all, |plan| {
            plan.set_gateway(plan.family.host(9, 1));
            plan.add_route(plan.family.pick("10.1.9.0/24", "2001:db8:1:a::/64"), plan.family.host(0, 1));
        }),
        twist("gateway-in-an-on-link-route", all, |plan| {
            plan.set_gateway(plan.family.host(9, 1));
            plan.add_route(
                plan.family.pick("10.1.9.0/24", "2001:db8:1:a::/64"),
                plan.family.pick("0.0.0.0", "::"),
            );
        }),
        twist("gateway-is-the-own-address", &[VSphere, Metal3], |plan| {
            plan.set_gateway(plan.family.host(0, 10));
            plan.pending = false;
        }),
        ipv4_twist("gateway-is-the-broadcast-address", all, |plan| plan.set_gateway("10.1.0.255")),
        twist("one-dead-route", all, |plan| {
            plan.add_route(plan.family.remote_subnet(), plan.family.host(9, 1))
        }),
        ipv4_twist("one-address-on-two-nics", &[VSphere], |plan| {
            plan.set_second_nic(Address::unrouted(Family::V4, 0));
            plan.pending = false;
        }),
        twist("two-gateways", all, |plan| plan.set_second_nic(Address::routed(plan.family, 1))),
        twist("route-without-an-address-of-its-family", &[VSphere, Proxmox], |plan| {
            let other = plan.family.other();
            plan.nics.truncate(1);
            plan.add_route(other.everywhere(), other.pick("10.1.0.1", "fe80::1"));
            plan.endpoint = other.remote_endpoint().to_owned();
        }),
        twist("route-on-a-nic-without-addresses", &[VSphere, Proxmox], |plan| {
            let route =
                Route { to: plan.family.remote_subnet().to_owned(), via: plan.family.host(1, 1), metric: 0 };
            plan.nics.truncate(1);
            plan.nics.push(Nic { routes: vec![route], ..Nic::default() });
        }),
        twist("route-on-a-dhcp-nic", &[VSphere, Metal3], |plan| {
            plan.nics[0].addresses.clear();
            plan.nics[0].dhcp.push(plan.family);
            plan.add_route(plan.family.everywhere(), plan.family.host(0, 1));
        }),
        twist("next-hop-that-only-a-lease-reaches", &[VSphere, Metal3], |plan| {
            plan.nics[0].dhcp.push(plan.family);
            plan.set_gateway(plan.family.pick("100.64.0.2", "fd00:64::2"));
        }),
        twist("dhcp-beside-a-gateway-on-another-nic", &[VSphere, Metal3], |plan| {
            plan.nics[0].addresses.clear();
            plan.nics[0].dhcp.push(plan.family);
            plan.set_second_nic(Address::routed(plan.family, 1));
        }),
    ]
}

fn destinations() -> Vec<Twist> {
    let all = &Provider::ALL;
    vec![
        twist("no-gateway", &[VSphere, Metal3], |plan| plan.first_address().gateway = None),
        twist("endpoint-of-the-other-family", all, |plan| {
            plan.endpoint = plan.family.other().remote_endpoint().to_owned();
        }),
        twist("host-bits-in-a-destination", all, |plan| {
            plan.add_route(plan.family.pick("203.0.113.77/24", "2001:db8:e::77/64"), plan.family.host(0, 2));
        }),
        twist("destination-without-a-prefix", &[VSphere, Proxmox], |plan| {
            plan.add_route(plan.family.remote_endpoint(), plan.family.host(0, 2));
        }),
        twist("destination-default", &[VSphere, Proxmox], |plan| {
            plan.add_route("default", plan.family.host(0, 2));
            plan.nics[0].routes[0].metric = 5;
        }),
        ipv4_twist("destination-of-zeros-without-a-prefix", &[VSphere], |plan| {
            plan.first_address().gateway = None;
            plan.add_route("0.0.0.0", "10.1.0.1");
        }),
        ipv4_twist("destination-with-too-long-a-prefix", &[VSphere], |plan| {
            plan.add_route("203.0.113.0/33", "10.1.0.2");
        }),
        ipv4_twist("gateway-repeated-as-a-route", &[VSphere, Metal3], |plan| {
            plan.add_route("0.0.0.0/0", "10.1.0.1");
        }),
    ]
}

fn invalid_values() -> Vec<Twist> {
    let all = &Provider::ALL;
    vec![
        twist("prefix-zero", all, |plan| plan.first_address().prefix = 0),
        twist("next-hop-of-the-other-family", all, |plan| {
            plan.add_route(plan.family.remote_subnet(), plan.family.other().host(0, 1));
        }),
        ipv4_twist("name-server-by-name", &[VSphere, Proxmox], |plan| {
            plan.nics[0].nameservers.push("dns.example.com".to_owned());
        }),
        ipv4_twist("name-server-with-a-port", &[VSphere, Proxmox], |plan| {
            plan.nics[0].nameservers.push("10.1.0.53:53".to_owned());
        }),
        ipv4_twist("next-hop-by-name", &[VSphere], |plan| plan.add_route("172.16.0.0/12", "router")),
        ipv4_twist("next-hop-with-a-prefix", &[VSphere], |plan| {
            plan.add_route("172.16.0.0/12", "10.1.0.1/24")
        }),
        ipv4_twist("empty-next-hop", &[VSphere], |plan| plan.add_route("172.16.0.0/12", "")),
        ipv4_twist("destination-by-name", &[VSphere], |plan| plan.add_route("storage", "10.1.0.1")),
        ipv4_twist("negative-metric", &[VSphere], |plan| {
            plan.add_route("172.16.0.0/12", "10.1.0.1");
            plan.nics[0].routes[0].metric = -1;
        }),
        ipv4_twist("negative-mtu", &[VSphere], |plan| plan.nics[0].mtu = Some(-1)),
        ipv4_twist("small-mtu", &[VSphere], |plan| plan.nics[0].mtu = Some(1000)),
    ]
}

fn vsphere() -> Vec<Twist> {
    let only = &[VSphere];
    vec![
        ipv4_twist("machine-routes", only, |plan| {
            plan.edit = |network| {
                network["routes"] = json!([{"to": "172.16.0.0/12", "via": "10.1.0.1", "metric": 5}])
            };
        }),
        ipv4_twist("address-without-a-prefix", only, |plan| {
            plan.edit = |network| network["devices"][0]["ipAddrs"] = json!(["10.1.0.11"]);
        }),
        twist("gateway-of-the-other-family", only, |plan| {
            plan.first_address().from_pool = false;
            plan.set_gateway(plan.family.other().host(0, 1));
        }),
        ipv4_twist("gateway-with-a-prefix", only, |plan| {
            plan.first_address().from_pool = false;
            plan.set_gateway("10.1.0.1/24");
        }),
        twist("pool-beside-a-static-address-of-the-other-family", only, |plan| {
            plan.first_address().from_pool = false;
            plan.nics[0].addresses.push(Address::routed(plan.family.other(), 0));
        }),
        ipv4_twist("own-gateway-beside-a-pool-without-one", only, |plan| {
            *plan.first_address() = Address::unrouted(Family::V4, 0);
            plan.edit = |network| network["devices"][0]["gateway4"] = json!("10.1.0.1");
        }),
        ipv4_twist("invalid-gateway-that-a-pool-replaces", only, |plan| {
            plan.first_address().from_pool = true;
            plan.edit = |network| network["devices"][0]["gateway6"] = json!("router");
        }),
        twist("skip-ip-allocation-with-an-address", only, |plan| {
            plan.edit = |network| network["devices"][0]["skipIPAllocation"] = json!(true);
        }),
    ]
}

fn dhcp_overrides() -> Vec<Twist> {
    /// Makes the machine one NIC with DHCP for IPv4, and these other fields.
    fn dhcp(network: &mut Value, mut device: Value) {
        device["networkName"] = json!("nodes");
        device["dhcp4"] = json!(true);
        network["devices"] = json!([device]);
    }
    fn both(network: &mut Value, overrides: Value) {
        dhcp(network, json!({"dhcp6": true, "dhcp4Overrides": overrides}));
    }
    let only = &[VSphere];
    vec![
        ipv4_twist("overrides-differ-in-dns", only, |plan| {
            plan.edit = |it| both(it, json!({"useDNS": false}))
        }),
        ipv4_twist("overrides-differ-in-metric", only, |plan| {
            plan.edit = |it| both(it, json!({"routeMetric": 100}))
        }),
        ipv4_twist("overrides-differ-in-hostname", only, |plan| {
            plan.edit = |it| both(it, json!({"hostname": "a"}))
        }),
        ipv4_twist("overrides-differ-in-domains", only, |plan| {
            plan.edit = |it| both(it, json!({"useDomains": "false"}));
        }),
        ipv4_twist("overrides-repeat-the-defaults", only, |plan| {
            plan.edit = |it| both(it, json!({"useDNS": true, "useMTU": true, "useRoutes": "yes"}));
        }),
        ipv4_twist("overrides-of-an-unused-family", only, |plan| {
            plan.edit = |it| dhcp(it, json!({"dhcp6Overrides": {"useDNS": false}}));
        }),
        ipv4_twist("overrides-without-a-field", only, |plan| {
            plan.edit = |it| dhcp(it, json!({"dhcp4Overrides": {}}))
        }),
        ipv4_twist("use-routes-off", only, |plan| {
            plan.edit = |it| dhcp(it, json!({"dhcp4Overrides": {"useRoutes": "Off"}}));
        }),
        ipv4_twist("use-routes-is-no-boolean", only, |plan| {
            plan.edit = |it| dhcp(it, json!({"dhcp6Overrides": {"useRoutes": "route"}}));
        }),
        twist("use-routes-false-for-both-families", only, |plan| {
            plan.edit = |it| {
                let overrides = json!({"useRoutes": "false"});
                dhcp(it, json!({"dhcp6": true, "dhcp4Overrides": overrides, "dhcp6Overrides": overrides}));
            };
        }),
    ]
}

fn metal3() -> Vec<Twist> {
    fn add_vlan(network: &mut Value, parent: &str, id: u16) {
        let mac = json!({"fromHostInterface": "eno1"});
        push(
            &mut network["links"]["vlans"],
            json!({"id": "extra", "vlanID": id, "vlanLink": parent, "macAddress": mac}),
        );
    }
    fn move_network(network: &mut Value, from: &str, to: &str) {
        let mut moved = network["networks"][from].as_array_mut().unwrap().remove(0);
        moved.as_object_mut().unwrap().remove("routes");
        push(&mut network["networks"][to], moved);
    }
    fn add_to_first_link(network: &mut Value, list: &str) {
        let link = network["networks"]["ipv6"][0]["link"].clone();
        push(&mut network["networks"][list], json!({"id": "extra", "link": link}));
    }
    let only = &[Metal3];
    let ipv6_twist = |name, change| Twist { families: &[Family::V6], ..twist(name, only, change) };
    vec![
        twist("route-through-a-pool-without-a-gateway", only, |plan| plan.set_gateway("")),
        ipv4_twist("route-without-a-gateway", only, |plan| {
            plan.edit = |it| it["networks"]["ipv4"][0]["routes"][0]["gateway"] = json!({});
        }),
        ipv4_twist("dhcp-route-without-a-gateway", only, |plan| {
            plan.edit = |it| {
                let routes = json!([{"network": "0.0.0.0", "gateway": {}}]);
                let link = it["networks"]["ipv4"][0]["link"].clone();
                it["networks"]["ipv4DHCP"] = json!([{"id": "extra", "link": link, "routes": routes}]);
            };
        }),
        ipv4_twist("route-without-a-prefix", only, |plan| {
            plan.edit = |it| {
                it["networks"]["ipv4"][0]["routes"] =
                    json!([{"network": "172.16.0.0", "gateway": {"string": "10.1.0.1"}}]);
            };
        }),
        ipv4_twist("ipv4-pool-under-ipv6", only, |plan| plan.edit = |it| move_network(it, "ipv4", "ipv6")),
        ipv6_twist("ipv6-pool-under-ipv4", |plan| plan.edit = |it| move_network(it, "ipv6", "ipv4")),
        ipv4_twist("network-on-no-link", only, |plan| {
            plan.edit = |it| it["networks"]["ipv4"][0]["link"] = json!("eno9");
        }),
        ipv4_twist("vlan-on-no-link", only, |plan| plan.edit = |it| add_vlan(it, "eno9", 200)),
        ipv4_twist("vlan-id-too-high", only, |plan| plan.edit = |it| add_vlan(it, "eno1", 4095)),
        ipv4_twist("bond-of-no-link", only, |plan| {
            plan.edit = |it| {
                let mac = json!({"fromHostInterface": "eno1"});
                let bond = json!({"id": "extra", "bondMode": "active-backup", "bondLinks": ["eno9"], "macAddress": mac});
                push(&mut it["links"]["bonds"], bond);
            };
        }),
        ipv4_twist("name-servers-with-only-dhcp", only, |plan| {
            plan.nics.truncate(1);
            plan.nics[0].addresses.clear();
            plan.nics[0].dhcp.push(Family::V4);
            plan.edit = |it| it["services"] = json!({"dns": ["10.1.0.53"]});
        }),
        ipv4_twist("name-servers-of-a-route", only, |plan| {
            plan.nics.truncate(1);
            plan.edit = |it| {
                it["services"] = json!({"dns": ["10.1.0.53"]});
                it["networks"]["ipv4"][0]["routes"][0]["services"] = json!({"dns": ["10.1.0.54"]});
            };
        }),
        ipv6_twist("static-address-beside-slaac", |plan| {
            plan.first_address().gateway = None;
            plan.nics.truncate(1);
            plan.edit = |it| add_to_first_link(it, "ipv6SLAAC");
        }),
        ipv6_twist("static-address-beside-dhcpv6", |plan| {
            plan.first_address().gateway = None;
            plan.nics.truncate(1);
            plan.edit = |it| add_to_first_link(it, "ipv6DHCP");
        }),
    ]
}

fn proxmox() -> Vec<Twist> {
    fn set_route(network: &mut Value, route: Value) {
        network["networkDevices"][0]["routes"] = json!([route]);
    }
    let only = &[Proxmox];
    vec![
        ipv4_twist("route-without-a-next-hop", only, |plan| {
            plan.edit = |it| set_route(it, json!({"to": "203.0.113.0/24"}));
        }),
        ipv4_twist("destination-all", only, |plan| {
            plan.edit = |it| set_route(it, json!({"to": "all", "via": "10.1.0.2", "metric": 5}));
        }),
        ipv4_twist("route-in-another-table", only, |plan| {
            plan.edit = |it| set_route(it, json!({"to": "203.0.113.0/24", "via": "10.1.0.2", "table": 100}));
        }),
        ipv4_twist("route-that-names-the-main-table", only, |plan| {
            plan.edit = |it| set_route(it, json!({"to": "203.0.113.0/24", "via": "10.1.0.2", "table": 254}));
        }),
        twist("second-nic-in-a-vrf", only, |plan| {
            plan.set_second_nic(Address::routed(plan.family, 1));
            plan.edit = |it| it["vrfs"] = json!([{"name": "storage", "table": 500, "interfaces": ["net1"]}]);
        }),
    ]
}
