//! What `claim` refuses, always before any write.

use super::*;

#[track_caller]
fn refused(site: &Site, flags: &str, reason: &str) {
    without_writes(site, &format!("claim {flags} -y")).code(1).stderr_has(reason).stdout_is("");
}

#[test]
fn an_address_in_use_is_refused_with_its_user() {
    let site = edge();
    let elsewhere = edge();
    let pool = site.pool("nodes", 0, 10, 20).create();
    site.bind(&site.claim("taken", &pool).create(), &pool, &site.ip(0, 10));
    site.cluster("vip").endpoint(&site.ip(0, 11), 6443).create();
    elsewhere.machine("edge", "far", &[static_nic(&site.cidr(0, 12))]).create();
    site.machine("edge", "leased", &[dhcp_nic()]).booted(&[&site.ip(0, 13)]).create();
    site.machine("edge", "six", &[static_nic(&site.cidr6(0, 5).replace("::", ":0:0:0:0:000"))]).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();

    for (host, holder) in [
        (10, "taken"),
        (11, "endpoint of Cluster"),
        (12, "/far (NIC 0)"),
        (13, "reported as in use by Machine"),
        (1, "gateway of"),
    ] {
        refused(&site, &format!("m -c edge --address {}", site.cidr(0, host)), holder);
        refused(&site, &format!("m --pool nodes --address {}", site.ip(0, host)), holder);
    }
    refused(&site, &format!("m --address {}", site.cidr6(0, 5)), "/six");
}

#[test]
fn isolated_networks_may_reuse_an_address() {
    let site = edge();
    site.machine("edge", "first", &[static_nic(&site.cidr(0, 5))]).create();
    site.cluster("island")
        .merge(json!({"metadata": {"annotations": {"kubectl-netplan/network": "island"}}}))
        .create();
    site.machine("island", "second", &[nic_without_ip()]).create();
    run(&site, &format!("claim second --address {} --gateway {} -y", site.cidr(0, 5), site.ip(0, 1)))
        .success();
}

#[test]
fn a_pool_that_declares_no_network_respects_that_of_its_cluster() {
    let site = Site::new();
    site.cluster("island")
        .merge(json!({"metadata": {"annotations": {"kubectl-netplan/network": "island"}}}))
        .create();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("island", "by-hand", &[static_nic(&site.cidr(0, 20))]).create();
    site.machines("island", "m", 2, &[nic_without_ip()]);
    run(&site, "claim m-000 --pool nodes -y").success();
    assert_eq!(recorded(&site), [site.ip(0, 19)]);

    // The pool is now known to serve that network.
    run(&site, "check").code(1).stdout_has("unrecorded-address");
    run(&site, "reserve --unrecorded -y").success();
    run(&site, &format!("claim m-001 --address {} -y", site.cidr(0, 12))).success();
    assert_eq!(recorded(&site), [12, 19, 20].map(|host| site.ip(0, host)));
}

#[test]
fn a_gateway_is_never_a_machines_address() {
    let site = edge();
    site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 5))]).create();
    site.machines("edge", "m", 2, &[nic_without_ip()]);
    refused(&site, &format!("m-000 --address {} --gateway {}", site.cidr(0, 6), site.ip(0, 5)), "/by-hand");
    for (routed, other, reason) in [
        ("m-000", "m-001", "as the gateway of"),
        ("m-001", "m-000", "also the address that this command assigns to"),
    ] {
        let rows = format!("{routed},{},{}\n{other},{},", site.cidr(0, 6), site.ip(0, 7), site.cidr(0, 7));
        let sheet = site.file("sheet.csv", format!("machine,address,gateway\n{rows}\n"));
        refused(&site, &format!("--from-csv {sheet}"), reason);
    }
}

#[test]
fn addresses_and_gateways_that_cannot_work_are_refused() {
    let site = edge();
    let elsewhere = edge();
    site.pool("nodes", 0, 10, 20).create();
    exhausted_pool(&site, "tiny", 2);
    elsewhere.pool("theirs", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    site.machine("edge", "routed", &[merged(nic_without_ip(), json!({"gateway4": site.ip(9, 1)}))]).create();
    let host = site.cidr(1, 5);
    for (flags, reason) in [
        (format!("m --address {}", site.cidr(1, 0)), "network address"),
        (format!("m --address {}", site.cidr(1, 255)), "broadcast address"),
        (format!("m --address {host} --gateway {}", site.ip(1, 5)), "both the NIC's address and its gateway"),
        (format!("m --address {host} --gateway {}", site.ip(3, 1)), "outside the subnet"),
        (format!("m --address {host} --gateway fe80::1"), "is an IPv6 address"),
        (format!("routed --address {host}"), "outside the subnet"),
        (format!("m --pool nodes --gateway {}", site.ip(0, 2)), "would be overridden"),
        (format!("m --pool nodes --address {}", site.ip(0, 99)), "is outside"),
        (format!("m --address {}", elsewhere.cidr(0, 12)), "could assign the address to something else"),
        ("m --address fd00:aaaa:bbbb:cccc:dddd:eeee:ffff:1234/64".into(), "39 characters"),
        ("m --pool tiny".into(), "has no free addresses"),
        ("m --pool nodes --pool tiny".into(), "different gateways"),
        ("m --pool nodez".into(), "did you mean nodes?"),
        ("m --no-ip".into(), "no NIC would be left"),
        ("m --nic 3 --dhcp".into(), "the NICs are 0 (eth0, VM Network)"),
        ("m nobody --dhcp".into(), "there is no Machine nobody"),
    ] {
        refused(&site, &flags, reason);
    }
}

#[test]
fn a_booted_machine_is_refused_unless_it_is_already_so() {
    let site = edge();
    site.machine("edge", "on", &[dhcp_nic()]).powered_on().create();
    site.supervisor_machine("edge", "supervised");
    refused(&site, &format!("on --address {}", site.cidr(0, 5)), "has already booted");
    refused(&site, "on --dhcp --search example.com", "has already booted");
    refused(&site, "supervised --dhcp", "supervisor mode");
    without_writes(&site, "claim on --dhcp -y").success().stdout_has("unchanged");
}

#[test]
fn ambiguity_is_an_error_that_lists_the_choices() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.metal3_pool("nodes", 1, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip(), json!({"networkName": "storage"})]).create();
    without_writes(&site, "claim m --dhcp -y").code(2).stderr_has("0 (eth0, VM Network), 1 (eth1, storage)");
    without_writes(&site, "claim m --nic 0 --pool nodes -y")
        .code(2)
        .stderr_has("InClusterIPPool")
        .stderr_has("KIND/NAME");
    run(&site, "claim m --nic 0 --pool InClusterIPPool/nodes --allow pool-name-shared -y").success();
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 20)));
}

#[test]
fn wrong_usage_needs_no_cluster_to_be_named() {
    for (words, reason) in [
        ("claim", "no Machine is named"),
        ("claim m --dhcp --no-ip", "cannot be used with"),
        ("claim m --address 192.0.2.5", "prefix length"),
        ("claim m --address 192.0.2.005/24", "leading zeros"),
        ("claim m --address 192.0.2.9-192.0.2.5/24", "reversed"),
        ("claim a b --address 192.0.2.5/24", "cannot be given to several"),
        ("claim m --dhcp --search $(reboot)", "not a DNS name"),
        ("claim m --gateway 192.0.2.1", "require an IP configuration"),
        ("claim claim/c --dhcp", "name the Machine instead of the claim"),
        ("status --local", "--filename"),
    ] {
        netplan(&words.split(' ').collect::<Vec<_>>()).code(2).stderr_has(reason);
    }
}

#[test]
fn an_old_capv_is_told_which_release_has_no_ip() {
    let kinds = ["Cluster", "Machine", "VSphereCluster", "VSphereMachine", "VSphereVM"];
    let site = edge_on(&Lab::private(Crds::only(&kinds).without_field("skipIPAllocation")));
    site.machine("edge", "m", &[dhcp_nic(), nic_without_ip()]).create();
    refused(&site, "m --no-ip", "v1.10");
    run(&site, "claim m --dhcp -y").success();
}
