//! What could not be read or awaited is never reported as fine.

use super::*;
use crate::machines::{exhausted_pool, waiting_on};
use crate::switch_ports::rack::Rack;

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

#[test]
fn an_api_group_whose_discovery_fails_counts_as_unread() {
    let site = edge_on(Lab::tidy());
    let pool = site.pool("nodes", 0, 10, 20).create();
    site.bind(&site.claim("ownerless", &pool).create(), &pool, &site.ip(0, 20));
    site.machine("edge", "m", &[static_nic(&site.cidr(0, 20))]).create();
    let mut stale = site.aggregated_discovery("/apis");
    let groups = stale["items"].as_array_mut().unwrap();
    let group = groups.iter_mut().find(|group| name(group) == INFRASTRUCTURE).unwrap();
    group["versions"] = json!([{"version": "v1beta2", "freshness": "Stale"}]);
    let mut unaggregated = site.request("GET", "/apis", None).unwrap();
    unaggregated["groups"].as_array_mut().unwrap().retain(|group| text(&group["name"]).contains("x-k8s"));

    for groups in [stale, unaggregated] {
        let proxy = site.proxy(move |request| match request.path.as_str() {
            "/apis" => Fault::Answer(groups.clone()),
            path if path.starts_with(&format!("/apis/{INFRASTRUCTURE}")) => Fault::status(503, "unavailable"),
            _ => Fault::Pass,
        });
        let through = |words: &str| line(&site, words).kubeconfig(&proxy.kubeconfig).run();
        through("release --leaked --min-age 0s -y").code(1).stderr_has(INFRASTRUCTURE);
        let report = through(&format!("addresses {} -o json", site.ip(0, 19))).json();
        assert!(report["complete"] == false && report["free"] != true, "{report}");
        through("reserve --pool nodes --reason printer -y").code(1).stderr_has("address-unverified");
        through("pools").success().stdout_has("nodes");
        assert!(proxy.writes().is_empty());
    }
}

#[test]
fn a_conversion_webhook_that_is_down_stops_a_write_only_for_a_kind_that_can_have_an_address() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    let without = |plural: &'static str, words: &str| {
        let proxy = site.proxy(move |request| {
            if request.is("GET", &format!("/{plural}?")) {
                return Fault::status(500, "conversion webhook for the kind failed: connection refused");
            }
            Fault::Pass
        });
        line(&site, words).kubeconfig(&proxy.kubeconfig).run()
    };
    let endpoint = "byo-endpoint new --pool nodes --reserve-only -y";
    let grow = format!("grow-pool nodes {} -y", site.ip(0, 21));
    for words in [endpoint, "reserve --pool nodes --reason printer -y", &grow] {
        let refused = without("vspheremachines", words);
        refused.code(1).stderr_has("conversion webhook").stderr_has("--allow address-unverified");
    }
    assert!(recorded(&site).is_empty());
    without("machinedeployments", endpoint).success();
    assert_eq!(recorded(&site), [site.ip(0, 20)]);
}

#[test]
fn a_missing_namespace_is_called_that() {
    let site = Site::new();
    for (command, status) in [("status", 0), ("check", 2)] {
        run(&site, &format!("{command} -n nowhere"))
            .code(status)
            .stdout_is("Namespace nowhere does not exist.\n");
    }
    run(&site, "release --leaked -n nowhere").code(1).stderr_has("namespace nowhere does not exist");
}

#[test]
fn an_empty_namespace_in_the_context_means_default() {
    let site = Site::new();
    let kubeconfig = site.lab.save_kubeconfig(&site.lab.kubeconfig(""));
    line(&site, "status").kubeconfig(kubeconfig).run().success().stdout_has("namespace default");
}

#[test]
fn an_all_clear_names_the_kinds_that_are_not_supported() {
    let site = Site::on(Lab::tidy());
    let reference = json!({"kind": "OpenNebulaCluster", "name": "edge"});
    let reference = merged(site.reference("VSphereCluster", "edge"), reference);
    site.cluster("edge")
        .no_infrastructure()
        .merge(json!({"spec": {"infrastructureRef": reference}}))
        .create();
    for command in ["status", "check"] {
        run(&site, command).success().stdout_has(
            "not checked, because the plugin does not support them or their API version: OpenNebulaCluster",
        );
        assert_eq!(
            run(&site, &format!("{command} -o json")).json()["notUnderstood"],
            json!(["OpenNebulaCluster"])
        );
    }
}

#[test]
fn a_wait_that_times_out_says_why() {
    let site = edge_on(Lab::tidy());
    let pool = exhausted_pool(&site, "nodes", 0);
    site.patch_status(
        "InClusterIPPool",
        "nodes",
        json!({"ipAddresses": {"total": 1, "used": 1, "free": 0, "outOfRange": 0}}),
    );
    waiting_on(&site, "m", &pool);
    let words = format!("grow-pool nodes {} --wait --timeout 1s -y", site.ip(0, 30));
    run(&site, &words).code(1).stdout_lacks("(done)");

    let stuck = json!({"type": "VMProvisioned", "status": "False", "severity": "Error", "reason": "CloningFailed", "message": "no space"});
    let status = site.old_style_condition("VSphereVM", stuck);
    site.machine("edge", "other", &[nic_without_ip()]).edit_vm(|vm| vm.status(status)).create();
    site.patch("VSphereVM", "other", json!({"spec": {"network": {"devices": [dhcp_nic()]}}}));
    run(&site, "claim other --dhcp --wait --timeout 1s -y").code(1).stderr_has("CloningFailed: no space");
}

#[test]
fn a_namespace_list_that_fails_is_not_swallowed() {
    let site = Site::on(Lab::tidy());
    Rack::at(&site).host(1, "available").create();
    let proxy = site.proxy(|request| match request.path.starts_with("/api/v1/namespaces?") {
        true => Fault::status(500, "etcd is unwell"),
        false => Fault::Pass,
    });
    let outcome = line(&site, "switch-port list -o json").kubeconfig(&proxy.kubeconfig).run();
    assert_eq!(outcome.stderr_has("etcd is unwell").json()["complete"], false);
}

#[test]
fn another_webhooks_denial_is_not_blamed_on_a_feature_gate() {
    let site = Site::on(Lab::tidy());
    Rack::at(&site).host(1, "available").create();
    let proxy = site.proxy(|request| match request.method == "POST" {
        true => {
            Fault::status(400, r#"admission webhook "policy.example.com" denied the request: no owner label"#)
        }
        false => Fault::Pass,
    });
    let outcome =
        line(&site, "switch-port set h1 --nic eno2 --vlan 100 -y").kubeconfig(&proxy.kubeconfig).run();
    outcome.code(1).stderr_has("no owner label").stderr_lacks("gate");
}

#[test]
fn an_odd_kubeconfig_gets_a_message() {
    let site = Site::new();
    let odd_servers = ["", "https://", "/path", "127.0.0.1:1", "https://a b"]
        .map(|server| ("/clusters/0/cluster/server", server));
    for (pointer, value) in odd_servers.into_iter().chain([("/users/0/user/token", "two\nlines")]) {
        let mut kubeconfig = site.lab.kubeconfig("default");
        *kubeconfig.pointer_mut(pointer).unwrap() = value.into();
        let outcome = line(&site, "status").kubeconfig(site.lab.save_kubeconfig(&kubeconfig)).run();
        outcome.code(2).stderr_has("error: ").stderr_has("hint: ");
    }
}
