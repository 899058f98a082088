//! Claims that ask for an address, and pools whose names clash.

use super::*;

const POOL: &str = "apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata: {name: nodes, namespace: prod}
spec: {namePrefix: nodes, prefix: 24, gateway: 192.0.2.1, pools: [{start: 192.0.2.10, end: 192.0.2.12}]}
";

fn local(words: &str, manifests: &str) -> Outcome {
    command(&Vec::from_iter(words.split(' ').chain(["--local", "-f", "-"]))).stdin(manifests).run()
}

#[test]
fn in_manifests_each_reservation_gets_another_address_until_the_pool_is_full() {
    let mut manifests = POOL.to_owned();
    for (reason, address) in [("nfs", "192.0.2.12"), ("printer", "192.0.2.11"), ("dns", "192.0.2.10")] {
        let reserve = format!("reserve --pool nodes --reason {reason}");
        manifests = local(&reserve, &manifests).success().stdout_has(address).stdout.clone();
        local(&reserve, &manifests).success().stdout_is(&manifests);
        assert_eq!(local(&format!("addresses {address} -o json"), &manifests).json()["free"], false);
    }
    local("reserve --pool nodes --reason more", &manifests).code(1).stderr_has("has no free addresses");
    local("reserve --pool nodes --reason more --address 192.0.2.11", &manifests)
        .code(1)
        .stderr_has("printer");
    let pool = &local("pools -o json", &manifests).json()["items"][0];
    assert_eq!(json!([pool["used"], pool["waiting"], pool["unrecorded"]]), json!([3, 0, 0]));
    local("check", &manifests).success().stdout_has("No problems");

    let doubled = manifests.replace("ipAddress: 192.0.2.11", "ipAddress: 192.0.2.12");
    local("check", &doubled).code(1).stdout_has("duplicate-address");
}

#[test]
fn a_request_for_a_taken_address_is_changed_only_when_the_user_names_another() {
    let site = edge();
    let pool = site.metal3_pool("metal", 0, 10, 20).touched().create();
    site.bind(&site.ip_claim("first", &pool).create(), &pool, &site.ip(0, 10));
    let second = site.ip_claim("second", &pool).annotate("ipAddress", &site.ip(0, 10));
    second.metal3_error("Requested IP not available").create();
    let _ipam = site.metal3_stand_in();
    assert_eq!(causes(&site), ["second request-conflict"]);
    run(&site, "status").stdout_has("first");
    without_writes(&site, "claim claim/second -y").code(1).stderr_has("request-conflict");
    let other = format!("claim claim/second --address {} -y", site.ip(0, 15));
    run(&site, &other).success().stderr_has("The request will be changed");
    assert_eq!(site.claimed_ip("second"), Some(site.ip(0, 15)));
}

#[test]
fn no_pool_is_created_beside_an_ip_pool_of_the_same_name() {
    let create = "create-pool nodes 198.51.100.10-198.51.100.20 --prefix 24 --kind in-cluster -n prod";
    local(create, POOL)
        .code(1)
        .stderr_has("--allow pool-name-shared")
        .stderr_lacks("to tell the two pools apart");
    let both = local(&format!("{create} --allow pool-name-shared"), POOL).success().stdout.clone();
    local("check", &both).code(1).stdout_has("error: pool-name-shared");
}

#[test]
fn a_static_address_or_an_endpoint_on_a_dhcp_lease_is_a_risk() {
    let manifests = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: Metal3Machine
metadata: {name: running, namespace: prod}
status: {ready: true, addresses: [{type: InternalIP, address: 192.0.2.50}]}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereMachine
metadata: {name: m, namespace: prod}
spec: {network: {devices: [{networkName: nodes}]}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: new, namespace: prod}
spec: {infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VSphereCluster, name: new}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: VSphereCluster
metadata: {name: new, namespace: prod}
spec: {server: vcenter.example}
";
    for words in ["claim m --address 192.0.2.50/24", "byo-endpoint new --address 192.0.2.50"] {
        local(&format!("{words} -n prod"), manifests).code(1).stderr_has("address-leased");
    }
    local("claim m --address 192.0.2.50/24 --allow address-leased", manifests).success();
    local("claim m --address 192.0.2.50-192.0.2.51/24", manifests).success().stdout_has("192.0.2.51/24");
}
