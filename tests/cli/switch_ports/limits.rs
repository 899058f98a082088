//! `switch-port limit`.

use super::rack::*;
use crate::support::*;

#[test]
fn a_limit_is_set_shown_and_removed_and_overlaps_need_shared() {
    let rack = Rack::alone();
    let other = rack.neighbour();
    let own = &rack.namespace;
    let theirs = &other.namespace;
    rack.draft(ATTACHMENT, "old").spec(access(7)).create();
    rack.run(&format!("limit {own}")).success().stdout_has("any");
    rack.run(&format!("limit {own} 3300,3000-3099 -y")).success().stderr_has("vlan-outside-limit");
    assert_eq!(
        rack.lab.get("Namespace", own)["metadata"]["annotations"]["kubectl-netplan/vlans"],
        "3000-3099,3300"
    );
    rack.run("limit").success().stdout_has("3000-3099,3300");
    rack.run("list").success().stderr_has("[vlan-outside-limit]");

    rack.run(&format!("limit {theirs} 3090-3199 -y")).code(1).stderr_has(&format!("{own} (3090-3099)"));
    rack.run(&format!("limit {theirs} 3090-3199 --shared -y")).success();
    rack.run(&format!("limit {theirs} 3090-3199")).success().stdout_has("(unchanged)");
    rack.run(&format!("limit {own} --remove -y")).success();
    assert!(rack.run(&format!("limit {own} -o json")).json()["items"][0]["vlans"].is_null());
    rack.run("limit nowhere 3500 -y").code(1).stderr_has("there is no namespace nowhere");
}

#[test]
fn a_tenant_who_cannot_list_namespaces_must_still_obey_its_own_limit() {
    let rack = Rack::alone();
    rack.limit("3600-3609");
    rack.host(1, "available").create();
    let tenant = rack.user("tenant").allow(&["*"], &["*"]);
    let run = |line: &str| rack.prepare(line).kubeconfig(&tenant.kubeconfig).run();
    run("set h1 --nic eno2 --vlan 5 --api bmo -y").code(1).stderr_has("3600-3609");
    run("set h1 --nic eno2 --vlan 3600 --api bmo -y").success();
    run(&format!("limit {}", rack.namespace)).success().stdout_has("3600-3609");
    run(&format!("limit {} 3600-3700 -y", rack.namespace))
        .code(1)
        .stderr_has("could not be read, so the new limit might overlap");
}

#[test]
fn a_range_is_closed_to_a_namespace_without_a_limit_unless_it_is_shared() {
    let rack = Rack::alone();
    let owner = rack.neighbour();
    let limit = |flags: &str| rack.run(&format!("limit {} 100-199 -y{flags}", owner.namespace));
    rack.host(1, "available").create();
    rack.run("set h1 --nic eno2 --vlan 110 -y").success();
    limit("").code(1).stderr_has("--allow tenant-boundary").stderr_has("/h1");
    limit(" --allow tenant-boundary").success();
    rack.run("set h1 --nic eno3 --vlan 111 -y").code(1).stderr_has("has to itself");
    assert_eq!(rack.found("vlan-outside-limit")[0]["severity"], "error");
    rack.run("limit").success().stdout_has("any unassigned");

    limit(" --shared=110-111").success();
    rack.run("set h1 --nic eno3 --vlan 111 -y").success();
    rack.run("set h1 --nic eno3 --vlan 112 -y").code(1);
    assert!(rack.found("vlan-outside-limit").is_empty());

    let blind = rack.user("blind").allow(&["*"], &["*"]);
    let set = rack.prepare("set h1 --nic eno3 --vlan 112 --api bmo -y").kubeconfig(&blind.kubeconfig);
    set.run().code(1).stderr_has("--allow limit-unverified");
}

#[test]
fn the_ports_of_a_deleted_host_are_found_from_its_tenants_namespace_and_cleared() {
    let rack = Rack::alone();
    let tenant = rack.neighbour();
    tenant.limit("200-299");
    rack.operator_switch(&[json!({}), json!({}), json!({}), json!({})]);
    tenant.host(1, "available").create();
    tenant.run("set h1 --nic eno2 --vlan 210 --api network-operator -y").success();
    rack.run("set port/p4 --vlan 220 -y").code(1).stderr_has("--tenant");
    rack.run(&format!("set port/p4 --vlan 220 --tenant {} -y", tenant.namespace)).success();
    assert!(tenant.found("port-left-attached").is_empty());

    tenant.delete(HOST, "h1");
    for namespace in [&tenant, &rack] {
        let found = namespace.found("port-left-attached");
        assert_eq!(Vec::from_iter(found.iter().map(|it| text(&it["object"]["name"]))), ["p2"]);
    }
    tenant.run("clear --unclaimed -y").success();
    let is_attached = |port| rack.get("SwitchPort", port)["spec"]["configuration"].is_object();
    assert_eq!(["p2", "p4"].map(is_attached), [false, true]);
}
