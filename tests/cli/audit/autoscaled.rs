//! A MachineDeployment that leaves `replicas` to the cluster autoscaler.

use super::*;

fn limits(minimum: u32, maximum: u32) -> Value {
    json!({"annotations": {
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": minimum.to_string(),
        "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": maximum.to_string(),
    }})
}

#[test]
fn a_manifest_without_replicas_has_the_minimum_or_the_live_count_within_the_limits() {
    let site = Site::new();
    site.cluster("edge").create();
    let pool = site.pool("nodes", 0, 10, 60).create();
    let live = site.machine_deployment("edge", "workers", 15, &[pool_nic(&pool)]).create();
    let template = site.list("VSphereMachineTemplate").remove(0);
    let replicas = |metadata: Value, flags: &[&str]| {
        let manifest = merged(live.clone(), json!({"metadata": metadata, "spec": {"replicas": null}}));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [manifest, template, pool]});
        let words = [&["pools", "nodes", "-n", &site.namespace, "-f", "-", "-o", "json"], flags].concat();
        site.command(&words).stdin(list.to_string()).run().success().json()["items"][0]["groups"][0]["replicas"].take()
    };
    assert_eq!(replicas(limits(10, 20), &["--local"]), 10);
    assert_eq!(replicas(limits(10, 20), &[]), 15);
    assert_eq!(replicas(limits(17, 20), &[]), 17);
    assert_eq!(replicas(limits(2, 12), &[]), 12);
    assert_eq!(replicas(json!({}), &[]), 1);

    let name = json!({"topology.cluster.x-k8s.io/deployment-name": "w"});
    site.patch("MachineDeployment", "workers", json!({"metadata": {"labels": name}}));
    let entry = json!({"name": "w", "class": "a", "metadata": limits(2, 12)});
    let topology = json!({"classRef": {"name": "k"}, "workers": {"machineDeployments": [entry]}});
    let cluster = merged(site.get("Cluster", "edge"), json!({"spec": {"topology": topology}}));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [cluster, pool]});
    let words = ["pools", "nodes", "-n", &site.namespace, "-f", "-", "-o", "json"];
    let report = site.command(&words).stdin(list.to_string()).run().success().json();
    assert_eq!(report["items"][0]["groups"][0]["replicas"], 12);
}
