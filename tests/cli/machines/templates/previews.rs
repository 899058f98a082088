//! A copy is shown as a diff against its original.

use super::*;

const CLASS: &str = "
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge, namespace: site}
spec:
  topology:
    classRef: {name: standard}
    version: v1.34.0
    workers:
      machineDeployments: [{class: worker, name: md-0, replicas: 1}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: standard, namespace: site}
spec:
  controlPlane:
    machineInfrastructure:
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachineTemplate, name: small}
  workers:
    machineDeployments:
    - class: worker
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: join}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachineTemplate, name: small}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: small, namespace: site}
spec:
  template:
    spec:
      numCPUs: 2
      network:
        devices: [{networkName: nodes, dhcp4: true}]
";

fn preview(group: &str) -> Outcome {
    let words = ["template", group, "--mtu", "9000", "-n", "site", "-f", "-", "--local", "--dry-run"];
    command(&words).stdin(CLASS).run()
}

/// The added and removed lines of a preview's steps, without their indentation or the digest in a copy's name.
fn changed_lines(outcome: &Outcome) -> Vec<String> {
    let steps = outcome.stderr.lines().skip_while(|line| !line.starts_with("  create "));
    let lines = steps.filter(|line| line.starts_with("  +") || line.starts_with("  -"));
    let without_digest = |line: &str| {
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        line.split_once("small-").map_or(line.clone(), |(start, _)| format!("{start}small-DIGEST"))
    };
    lines.map(without_digest).collect()
}

#[test]
fn copies_of_a_template_and_a_class_show_only_what_differs() {
    let outcome = preview("kcp/edge");
    outcome.success().stderr_has("a copy of small with:").stderr_has("a copy of standard with:");
    assert_eq!(
        changed_lines(&outcome),
        ["+ mtu: 9000", "- name: small", "+ name: small-DIGEST", "- name: standard", "+ name: standard-edge"]
    );
}

#[test]
fn a_copied_worker_class_shows_only_what_differs() {
    let outcome = preview("md/md-0");
    outcome.success().stderr_has("worker class worker-edge-md-0, a copy of worker with:");
    assert_eq!(
        changed_lines(&outcome),
        [
            "+ mtu: 9000",
            "- class: worker",
            "+ class: worker-edge-md-0",
            "- name: small",
            "+ name: small-DIGEST",
            "- - class: worker",
            "+ - class: worker-edge-md-0",
        ]
    );
}
