//! A data template that has no links.

use super::*;

fn without_links(rack: Rack) -> Rack {
    rack.patch(
        DATA_TEMPLATE,
        "spec: {networkData: null, metaData: {objectNames: [{key: name, object: machine}]}}",
    )
}

#[test]
fn the_first_link_is_for_the_hosts_nic_and_gets_all_of_its_pool() {
    let rack = without_links(Rack::of(2));
    let flags = "--nic eno2 --pool nodes --mtu 9000";
    let jobs = run(&rack, flags).unwrap();
    let link = json!({"id": "eno2", "type": "phy", "macAddress": {"fromHostInterface": "eno2"}, "mtu": 9000});
    let route = json!({"network": "0.0.0.0", "prefix": 0, "gateway": {"fromIPPool": "nodes"}});
    let network = json!({"id": "eno2", "link": "eno2", "ipAddressFromIPPool": "nodes", "routes": [route]});
    assert_eq!(
        network_data(&jobs),
        json!({
            "links": {"ethernets": [link]},
            "networks": {"ipv4": [network]},
            "services": {"dnsFromIPPool": "nodes"},
        })
    );
    assert_eq!(written(&jobs)[0]["spec"]["metaData"], rack.get(DATA_TEMPLATE)["spec"]["metaData"]);
    assert_has(notes(&jobs), "New Machines will configure only eno2");
    assert!(steps(&run_on(&applied(rack.objects(), &jobs), flags).unwrap()).is_empty());
}

#[test]
fn one_command_adds_several_links() {
    let jobs = run(&without_links(Rack::of(2)), "--nic eno2 --pool nodes --nic eno1 --dhcp").unwrap();
    let after = network_data(&jobs);
    assert_eq!(json::items(&after, "/links/ethernets").len(), 2);
    assert_eq!(after["networks"]["ipv4"][0].get("routes"), None);
}

#[test]
fn a_nic_that_no_host_has_is_refused_with_the_hosts_nics() {
    let rack = without_links(Rack::of(2));
    for flags in ["--nic ens9 --dhcp", "--nic 0 --dhcp", "--dhcp"] {
        assert_refused(run(&rack, flags), "BareMetalHosts: eno1, eno2");
    }
    assert_refused(run(&rack, "--nic eno1 --mtu 9000"), "no link would be left with an IP address");
}

#[test]
fn a_nic_that_a_host_may_lack_is_a_warning() {
    let odd = Rack::of(2).patch("BareMetalHost/h1", "status: {hardware: {nics: [{name: ens9}]}}");
    assert_has(warnings(&run(&without_links(odd), "--nic eno1 --dhcp").unwrap()), "provisioned on them: h1.");
    assert_has(warnings(&run(&without_links(Rack::of(0)), "--nic eno1 --dhcp").unwrap()), "was not checked");
}
