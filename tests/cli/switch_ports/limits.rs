//! `switch-port limit`. Ranges span the lab, so these tests keep to VLANs from 3000.

use super::rack::*;

#[test]
fn a_limit_is_set_shown_and_removed_and_overlaps_need_shared() {
    let rack = Rack::new();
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
    let rack = Rack::new();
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
