//! `switch-port sync`. What it plans is tested as pure functions; these are the writes and the watch.

use super::ironcore::{spec, tenant_and_fabric};
use super::rack::*;
use crate::support::*;

#[test]
fn a_watch_sets_a_claimed_host_clears_it_once_returned_and_is_otherwise_quiet() {
    let (rack, fabric) = tenant_and_fabric("available");
    let proxy = rack.proxy(|_| Fault::Pass);
    let watch = rack.prepare("sync -w -y").kubeconfig(&proxy.kubeconfig).spawn();
    watch.expect("Watching for changes");
    assert!(proxy.writes().is_empty());

    rack.claim_host("h1");
    let allowed = |port| spec(&fabric, port)["switchport"]["allowedVlans"].take();
    eventually("the ports are set", || ["p2", "p3"].map(allowed) == [(); 2].map(|()| json!([100, 110, 111])));
    watch.expect("(done)");
    assert_eq!(spec(&fabric, "p2")["mtu"], 9000);
    rack.run("sync -y").success().stdout_is("").stderr_has("needs a change");

    rack.patch(HOST, "h1", json!({"spec": {"consumerRef": null}}));
    let vlan = |port| spec(&fabric, port)["switchport"]["accessVlan"].take();
    eventually("the ports are cleared", || ["p1", "p2", "p3"].map(vlan) == [100, 999, 999]);
    watch.expect("boot NICs");
    watch.signal("INT");
    assert_eq!(watch.wait().code(130).stderr.matches("boot NICs of unclaimed hosts").count(), 1);
}

#[test]
fn a_watch_never_cuts_a_running_host_and_says_so_once() {
    let rack = Rack::new();
    rack.operator_switch(&[json!({}), json!({}), json!({})]);
    rack.host(1, "provisioned").create();
    rack.claim_host("h1");
    let line = "sync --native 100 --api network-operator -y";
    rack.run(line).code(1).stderr_has("traffic-cut");
    let watch = rack.prepare(&format!("{line} -w")).spawn();
    watch.expect("--allow traffic-cut");
    assert_eq!(rack.get("SwitchPort", "p2")["spec"]["configuration"], Value::Null);

    // While the host is being provisioned, only its boot NIC has traffic.
    rack.patch(HOST, "h1", json!({"metadata": {"labels": {"wakes": "the-watch"}}}));
    rack.patch_status(HOST, "h1", json!({"provisioning": {"state": "provisioning"}}));
    watch.expect("(done)");
    assert!(rack.get("SwitchPort", "p3")["spec"]["configuration"].is_object());
    assert_eq!(watch.stderr().matches("--allow traffic-cut").count(), 1, "{}", watch.stderr());
}

#[test]
fn baremetal_operator_gets_the_vlans_only_before_provisioning() {
    let rack = Rack::new();
    rack.host(1, "provisioning").create();
    rack.claim_host("h1");
    rack.run("sync -w").code(2).stderr_has("pass -y");
    rack.run("sync -y").code(1).stderr_has("the native VLAN for eno2 is unknown");
    rack.run("sync --native 100 -y").code(1).stderr_has("provisioning has begun");
    assert_eq!(rack.interfaces("h1"), Value::Null);
    rack.patch_status(HOST, "h1", json!({"provisioning": {"state": "available"}}));
    rack.run("sync --native 100 -y").success();
    assert_eq!(rack.row("h1", "eno3")["tagged"], "110-111");
}
