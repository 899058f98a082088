use super::*;
use crate::plan::claim::{AddressSource, Dhcp};

fn template(rack: &Rack, link: &str, source: AddressSource) -> Result<Vec<Job>> {
    jobs(rack, |allocator| {
        let group = allocator.inventory.groups.iter().next().unwrap();
        let (group, settings) = (Name::bare(group.object.name()), vec![(link.parse().ok(), source.into())]);
        let request = template::TemplateRequest { group, settings, whole_class: false };
        Ok(vec![template::plan(allocator, &Scope::default(), &request)?])
    })
}

fn pool(name: &str) -> AddressSource {
    AddressSource::Pools(vec![name.parse().unwrap()], Vec::new())
}

fn rack() -> Rack {
    Rack::of(2).running(0).pool("other", 2)
}

fn network_data(jobs: &[Job]) -> Value {
    written(jobs)[0]["spec"]["networkData"].clone()
}

#[test]
fn both_templates_are_copied_and_nothing_of_the_old_pool_is_left() {
    let jobs = template(&rack(), "eno2", pool("other")).unwrap();
    let [data, machine, group] = &written(&jobs)[..] else { panic!("there are not three writes") };
    assert_eq!(machine["spec"]["template"]["spec"]["dataTemplate"]["name"], data["metadata"]["name"]);
    assert_eq!(group["spec"]["template"]["spec"]["infrastructureRef"]["name"], machine["metadata"]["name"]);
    let expected =
        rack().get(DATA_TEMPLATE)["spec"].to_string().replace(r#"Pool":"nodes"#, r#"Pool":"other"#);
    assert_eq!((data["spec"].to_string(), warnings(&jobs)), (expected, String::new()));
    assert!(steps(&template(&rack(), "eno2", pool("nodes")).unwrap()).is_empty());
}

#[test]
fn dhcp_takes_the_place_of_the_pools_address_gateway_and_name_servers() {
    let after = network_data(&template(&rack(), "eno2", AddressSource::Dhcp(Dhcp::V4)).unwrap());
    assert_eq!(after["networks"], json!({"ipv4DHCP": [{"id": "nodes", "link": "eno2"}]}));
    assert!(!after.to_string().contains("Pool"), "{after}");
}

#[test]
fn a_second_network_brings_no_second_default_route() {
    let after = network_data(&template(&rack(), "eno1", pool("other")).unwrap());
    assert_eq!(
        after["networks"]["ipv4"][1],
        json!({"id": "eno1", "link": "eno1", "ipAddressFromIPPool": "other"})
    );
}

#[test]
fn no_ip_keeps_the_link_without_a_network() {
    let rack = rack().networks("{ipv4DHCP: [{id: boot, link: eno1}]}");
    let after = network_data(&template(&rack, "eno2", AddressSource::NoIp).unwrap());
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
    assert_refused(template(&rack(), "eno2", AddressSource::NoIp), "no link would be left");
    assert_refused(template(&rack(), "eno1", pool("nodes")), "the same address");
    assert_refused(template(&rack(), "ens9", pool("other")), "its links are eno1");
    assert_refused(template(&bonded, "eno1", pool("other")), "use --nic b");
    assert_refused(template(&routed, "eno2", pool("other")), "route to 10.5.0.0/16");
}

#[test]
fn a_rollout_without_a_spare_host_is_a_risk() {
    let jobs = template(&rack().running(1), "eno2", pool("other")).unwrap();
    assert_has(foretold(&rack().running(1).inventory(), &jobs), "needs 1 more host, and may take 0");
}
