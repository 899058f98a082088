//! Rewording messages must not change the text that is stored in clusters.

use crate::support::*;

#[test]
fn a_reservation_for_a_machine_of_another_namespace_keeps_the_reason_of_earlier_releases() {
    let manifests = "
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod}
spec: {addresses: [192.0.2.10-192.0.2.20], prefix: 24, gateway: 192.0.2.1}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: db-0, namespace: test}
spec: {network: {devices: [{networkName: nodes, ipAddrs: [192.0.2.12/24]}]}}
";
    let outcome = command(&["reserve", "--unrecorded", "-A", "-f", "-", "--local"]).stdin(manifests).run();
    let documents = outcome.success().yaml();
    let address = documents.iter().find(|document| document["kind"] == "IPAddress").unwrap();
    let reason = &address["metadata"]["annotations"]["kubectl-netplan/reason"];
    assert_eq!(reason, "the static address of machine test/db-0 (NIC 0)");
}
