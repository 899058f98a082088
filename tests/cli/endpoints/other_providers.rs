//! Nutanix, and providers of which only the contract is known.

use super::*;

fn on(kind: &str, old: &str) -> String {
    cluster(old, PLANE, kube_vip(old)).replace("VSphereCluster", kind)
}

fn cloud_config(ignored: &str) -> Value {
    json!({"data": {"ccm.yaml": format!("config.json: |-\n  {{\"ignoredNodeIPs\": [{ignored}]}}\n")}})
}

#[test]
fn nutanix_s_cloud_controller_ignores_the_new_vip() {
    for (before, after) in [
        (r#""0.0.0.0""#, r#""192.0.2.9""#),
        ("", r#""192.0.2.9""#),
        (r#""192.0.2.77""#, r#""192.0.2.77", "192.0.2.9""#),
    ] {
        let input = on("NutanixCluster", "0.0.0.0")
            + &document("v1", "ConfigMap", "nutanix-ccm", cloud_config(before));
        let outcome = offline(&input, "--address 192.0.2.9");
        outcome.success().stdout_lacks("0.0.0.0").stderr_lacks("no specific support");
        assert_eq!(outcome.yaml()[3]["data"], cloud_config(after)["data"]);
        offline(&outcome.stdout, "--address 192.0.2.9").success().stdout_is(&outcome.stdout);
    }
}

#[test]
fn a_live_nutanix_cluster_gets_the_endpoint_in_every_object() {
    let site = Site::new();
    let central = json!({"prismCentral": {"address": "prism.example.com", "port": 9440}});
    site.cluster("edge").no_endpoint().infrastructure("NutanixCluster", central).create();
    site.control_plane("edge", "edge", 3, &[dhcp_nic()]).spec(kube_vip("0.0.0.0")).create();
    site.draft("ConfigMap", "nutanix-ccm").merge(cloud_config(r#""0.0.0.0""#)).create();
    let address = site.ip(0, 9);
    byo(&site, &format!("edge --address {address} -y")).success();
    assert_eq!(host_of(&site, "NutanixCluster"), address);
    assert_eq!(site.get("ConfigMap", "nutanix-ccm")["data"], cloud_config(&format!("\"{address}\""))["data"]);
    assert!(site.get(PLANE, "edge")["spec"].to_string().contains(&address));
}

#[test]
fn any_infrastructure_clusters_endpoint_is_taken() {
    let site = Site::new();
    let address = site.ip(0, 9);
    let spec = json!({"controlPlaneEndpoint": {"host": address, "port": 6443}});
    site.draft("ExampleCluster", "other").spec(spec).create();
    waiting_cluster(&site);
    byo(&site, &format!("edge --address {address} -y")).code(1).stderr_has("ExampleCluster");
}

#[test]
fn a_provider_that_overwrites_the_endpoint_is_refused() {
    for (kind, field) in [("AWSCluster", "controlPlaneLoadBalancer"), ("GCPCluster", "internalLoadBalancer")]
    {
        let outcome = offline(&on(kind, ""), "--address 192.0.2.9");
        outcome.code(1).stdout_is("").stderr_has("overwrites the endpoint").stderr_has(field);
    }
}

/// A Cluster whose class puts the variable `front.door` in this field of an infrastructure cluster.
fn with_patch(kind: &str, field: &str, vip: &str) -> String {
    let selector = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": format!("{kind}Template"), "matchResources": {"infrastructureCluster": true}});
    let patch = json!({"op": "add", "path": format!("/spec/template/spec/{field}"), "valueFrom": {"variable": "front.door"}});
    let version = "controlplane.cluster.x-k8s.io/v1beta2";
    let template = "KubeadmControlPlaneTemplate";
    let class = json!({"spec": {
        "variables": [{"name": "front", "schema": {"openAPIV3Schema": {"type": "object"}}}],
        "patches": [{"name": "front", "definitions": [{"selector": selector, "jsonPatches": [patch]}]}],
        "controlPlane": {"templateRef": {"apiVersion": version, "kind": template, "name": "t"}},
    }});
    let variables = json!([{"name": "front", "value": {"door": "192.0.2.5"}}]);
    let topology = json!({"spec": {"topology": {"classRef": {"name": "own"}, "variables": variables}}});
    document("cluster.x-k8s.io/v1beta2", "Cluster", "edge", topology)
        + &document("cluster.x-k8s.io/v1beta2", "ClusterClass", "own", class)
        + &document(version, template, "t", json!({"spec": {"template": {"spec": kube_vip(vip)}}}))
}

#[test]
fn a_class_variable_of_any_name_counts_as_in_use_and_is_written() {
    let input = with_patch("NutanixCluster", "controlPlaneEndpoint/host", "unset");
    command(&words("addresses -f - --local")).stdin(&input).run().success().stdout_has("192.0.2.5");
    let topology = &spec_of(&offline(&input, "--address 192.0.2.9"), "Cluster")["topology"];
    assert_eq!(topology["variables"][0]["value"], json!({"door": "192.0.2.9"}));
}

#[test]
fn a_vip_that_stands_in_a_class_s_template_is_not_left_behind() {
    let input = |vip| with_patch("Metal3Cluster", "controlPlaneEndpoint/host", vip);
    offline(&input("192.0.2.5"), "--address 192.0.2.9")
        .code(1)
        .stderr_has("still contains the old endpoint 192.0.2.5");
    assert_eq!(endpoint_findings(&input("192.0.2.5")), []);
    assert_finding(&input("192.0.2.6"), "endpoint-mismatch", "kube-vip announces 192.0.2.6");
}

#[test]
fn a_class_variable_for_a_floating_ip_takes_no_name() {
    let input = with_patch("OpenStackCluster", "apiServerFloatingIP", "unset");
    offline(&input, "--address 203.0.113.7").success().stdout_has("203.0.113.7");
    for flags in ["--host api.example.com", "--host api.example.com --address 203.0.113.7"] {
        offline(&input, flags).code(1).stdout_is("").stderr_has("front.door");
    }
}
