//! The objects that the machines of all providers have.

use serde_json::{Value, json};

use super::plan::{Address, Plan};
use crate::objects::{Objects, name_of, set_unless_empty};

pub const NAMESPACE: &str = "site";
pub const CLUSTER: &str = "edge";
pub const MACHINE: &str = "edge-0";
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta2";

const CORE: &str = "cluster.x-k8s.io/v1beta2";
const IPAM: &str = "ipam.cluster.x-k8s.io/v1beta2";

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({
        "name": name,
        "namespace": NAMESPACE,
        "uid": format!("{kind}-{name}"),
        "labels": {"cluster.x-k8s.io/cluster-name": CLUSTER},
    });
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// Gives the object with its owners, of which the first is its controller.
pub fn owned(mut object: Value, owners: &[&Value]) -> Value {
    let references = owners.iter().enumerate().map(|(index, owner)| {
        json!({
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": name_of(owner),
            "uid": owner["metadata"]["uid"],
            "controller": index == 0,
        })
    });
    object["metadata"]["ownerReferences"] = references.collect();
    object
}

pub fn mac(index: usize) -> String {
    format!("00:00:5e:00:53:{:02x}", index + 1)
}

/// The Cluster and the Machine. The provider's kinds start with `kind_prefix`.
pub fn cluster_and_machine(plan: &Plan, kind_prefix: &str) -> Objects {
    let reference = |kind: &str, name: &str| {
        let kind = format!("{kind_prefix}{kind}");
        json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": kind, "name": name})
    };
    let cluster = json!({
        "controlPlaneEndpoint": {"host": plan.endpoint, "port": 6443},
        "infrastructureRef": reference("Cluster", CLUSTER),
    });
    let machine = json!({
        "clusterName": CLUSTER,
        "bootstrap": {"configRef": {"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": MACHINE}},
        "infrastructureRef": reference("Machine", MACHINE),
    });
    Objects(vec![
        object(CORE, "Cluster", CLUSTER, cluster),
        object(CORE, "Machine", MACHINE, machine),
        object(
            "bootstrap.cluster.x-k8s.io/v1beta2",
            "KubeadmConfig",
            MACHINE,
            json!({"format": "cloud-config"}),
        ),
    ])
}

/// An InClusterIPPool that has only this address.
pub fn in_cluster_pool(name: &str, address: &Address) -> Value {
    let mut spec = json!({"addresses": [address.address], "prefix": address.prefix});
    set_unless_empty(&mut spec, "gateway", address.gateway.clone());
    object("ipam.cluster.x-k8s.io/v1alpha2", "InClusterIPPool", name, spec)
}

pub fn pool_reference(pool: &Value) -> Value {
    json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": pool["kind"], "name": name_of(pool)})
}

/// An IPAddressClaim, and the IPAddress that the InClusterIPPool has allocated for it.
pub fn allocation(name: &str, pool: &Value, owner: &Value) -> [Value; 2] {
    let claim = object(IPAM, "IPAddressClaim", name, json!({"poolRef": pool_reference(pool)}));
    let mut claim = owned(claim, &[owner]);
    claim["status"] = json!({"addressRef": {"name": name}});
    let mut spec = json!({
        "address": pool["spec"]["addresses"][0],
        "prefix": pool["spec"]["prefix"],
        "claimRef": {"name": name},
        "poolRef": pool_reference(pool),
    });
    set_unless_empty(&mut spec, "gateway", pool["spec"]["gateway"].clone());
    let address = owned(object(IPAM, "IPAddress", name, spec), &[&claim, pool]);
    [claim, address]
}
