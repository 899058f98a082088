//! Control-plane endpoints whose copies disagree, or that teardown would delete.

use super::{Code, Finding, Severity};
use crate::advice::{Command, Hint};
use crate::inventory::{Cluster, ControlPlane, Endpoint, InfraCluster, Inventory};
use crate::object::Scope;
use crate::providers;

pub fn findings(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let mut found = Vec::new();
    for cluster in inventory.clusters_in(scope) {
        let name = Some(cluster.object.name());
        let infra = cluster.infrastructure.as_ref().and_then(|key| inventory.infra_clusters.get(key));
        let doomed = infra.and_then(|infra| will_be_deleted(inventory, cluster, infra));
        let mismatch = mismatch(inventory, cluster, infra).filter(|_| !cluster.object.is_deleting());
        found.extend(placeholder(inventory, cluster).map(|finding| finding.cluster(name)));
        found.extend(mismatch.into_iter().chain(doomed).map(|finding| finding.cluster(name)));
    }
    found
}

/// Such as the 0.0.0.0 that `clusterctl generate` was given, and that nothing has replaced.
fn placeholder(inventory: &Inventory, cluster: &Cluster) -> Option<Finding> {
    let infra = cluster.infrastructure.as_ref().and_then(|key| inventory.infra_clusters.get(key));
    let endpoints = cluster.endpoint.iter().chain(infra.and_then(|infra| infra.endpoint.as_ref()));
    let mut addresses = endpoints.filter_map(Endpoint::address).chain(cluster.placeholder);
    let address = addresses.find(|address| address.is_unspecified() && !cluster.object.is_deleting())?;
    let key = &cluster.object.key;
    let message = format!("the endpoint of {key} is the placeholder {address}, which no node can join");
    let finding = Finding::new(Code::EndpointPlaceholder, key, message);
    Some(match cluster.has_started {
        true => {
            finding.hint("Its certificates name it: create the cluster again, through `byo-endpoint -f -`.")
        }
        false => finding.suggest(
            "Set a real one, with --pool POOL or --host NAME in place of an address",
            Command::on("byo-endpoint", key).option("--address", "IP"),
        ),
    })
}

/// A name may well resolve to the other's address, so only what is certain counts.
fn disagree(one: &Endpoint, other: &Endpoint) -> bool {
    if one.host == other.host {
        one.port.zip(other.port).is_some_and(|(one, other)| one != other)
    } else {
        one.host.address().is_some() && other.host.address().is_some()
    }
}

fn mismatch(inventory: &Inventory, cluster: &Cluster, infra: Option<&InfraCluster>) -> Option<Finding> {
    let providers_copy = infra.and_then(|infra| Some((&infra.object.key.kind, infra.endpoint.as_ref()?)));
    // Cluster API overwrites a host that has no port.
    let own = cluster.endpoint.as_ref().filter(|endpoint| endpoint.port.is_some());
    let endpoint = own.or(providers_copy.map(|(_, endpoint)| endpoint))?;
    let plane = inventory.control_plane(cluster);
    // In a cloud, one address is commonly translated to another.
    let is_direct =
        cluster.infrastructure.as_ref().is_some_and(|infra| providers::needs_endpoint(&infra.kind));

    let mut others = Vec::new();
    if let Some((kind, copy)) = providers_copy.filter(|(_, copy)| disagree(endpoint, copy)) {
        others.push(format!("its {kind} has {copy}"));
    }
    if let Some((place, copy)) =
        plane.and_then(|plane| plane.endpoint.as_ref()).filter(|(_, copy)| disagree(endpoint, copy))
    {
        others.push(format!("{place} has {copy}"));
    }
    let vips = plane.map(ControlPlane::vip_addresses).unwrap_or_default();
    if let Some(address) = endpoint.host.address().or(cluster.intended_address).filter(|_| is_direct)
        && vips.iter().all(|(_, vip)| *vip != address)
    {
        others.extend(vips.first().map(|(program, vip)| format!("{program} announces {vip}")));
    }
    if others.is_empty() {
        return None;
    }
    let hint = if cluster.has_started || plane.is_some_and(|plane| plane.has_started) {
        "Change the other copies to the address in the cluster's kubeconfig, which its certificates name. A change of the control plane replaces its machines.".into()
    } else {
        let set = Command::on("byo-endpoint", &cluster.object.key).option("--address", "IP");
        Hint::run("Choose one, and write it everywhere", set)
    };
    let message = format!("its endpoint is {endpoint}, but {}", others.join(", and "));
    let finding = Finding::new(Code::EndpointMismatch, &cluster.object.key, message)
        .severity(if is_direct { Severity::Error } else { Severity::Warning })
        .cause("copies of the endpoint disagree")
        .hint(hint);
    Some(Finding { address: endpoint.host.address(), ..finding })
}

fn will_be_deleted(inventory: &Inventory, cluster: &Cluster, infra: &InfraCluster) -> Option<Finding> {
    let (key, exposure) = (&infra.object.key, infra.exposure.as_ref()?);
    if let Some(group) = &exposure.resource_group {
        inventory.resource_group(key, group).filter(|group| group.is_managed)?;
    }
    let mut finding = Finding::new(Code::EndpointWillBeDeleted, key, &exposure.problem)
        .warning()
        .cause("teardown deletes the endpoint's address");
    finding.address = exposure.address;
    Some(if exposure.can_protect && cluster.class.is_none() {
        finding
            .fixes([Command::on("byo-endpoint", &cluster.object.key).options("--address", exposure.address)])
    } else {
        finding.hint(&exposure.advice)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::object::{Object, Origin};
    use crate::providers::decode;

    const INFRA: &str = "infrastructure.cluster.x-k8s.io";

    fn object(group: &str, kind: &str, patch: Value) -> Value {
        let mut object = json!({"apiVersion": format!("{group}/v1beta1"), "kind": kind, "metadata": {"name": "c", "namespace": "n"}});
        json_patch::merge(&mut object, &patch);
        object
    }

    fn endpoint(host: &str, port: u16) -> Value {
        json!({"spec": {"controlPlaneEndpoint": {"host": host, "port": port}}})
    }

    /// The findings for a Cluster at 192.0.2.1:6443, whose infrastructure is the first of `parts`.
    fn codes(parts: &[Value]) -> Vec<Code> {
        let mut cluster = object("cluster.x-k8s.io", "Cluster", endpoint("192.0.2.1", 6443));
        cluster["spec"]["infrastructureRef"] =
            json!({"apiGroup": INFRA, "kind": parts[0]["kind"], "name": "c"});
        cluster["spec"]["controlPlaneRef"] =
            json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "c"});
        let mut inventory = Inventory::default();
        for document in parts.iter().chain([&cluster]) {
            let key = Object::parse(&document.to_string(), Origin::Cluster).unwrap().0.key;
            decode::add_document(&key, Some(document), &mut inventory);
        }
        findings(&inventory, &Scope::default()).iter().map(|finding| finding.code).collect()
    }

    #[test]
    fn only_certain_disagreement_is_a_mismatch() {
        let infra = |host, port| object(INFRA, "VSphereCluster", endpoint(host, port));
        let plane = |vip: &str| {
            let files = json!([{"content": format!("name: kube-vip\n- name: address\n  value: {vip}\n")}]);
            object(
                "controlplane.cluster.x-k8s.io",
                "KubeadmControlPlane",
                json!({"spec": {"kubeadmConfigSpec": {"files": files}}}),
            )
        };
        assert_eq!(codes(&[infra("192.0.2.1", 6443), plane("192.0.2.1")]), []);
        assert_eq!(codes(&[infra("api.example.com", 443), plane("${VIP}")]), []);
        assert_eq!(codes(&[infra("192.0.2.2", 6443)]), [Code::EndpointMismatch]);
        assert_eq!(codes(&[infra("192.0.2.1", 443)]), [Code::EndpointMismatch]);
        assert_eq!(codes(&[infra("192.0.2.1", 6443), plane("192.0.2.2")]), [Code::EndpointMismatch]);
    }

    #[test]
    fn a_floating_ip_is_at_risk_only_if_a_user_brought_it() {
        let codes_with = |patch: Value| {
            let mut infra = object(INFRA, "OpenStackCluster", endpoint("192.0.2.1", 6443));
            json_patch::merge(&mut infra, &patch);
            codes(&[infra])
        };
        let written_by = |manager| {
            let fields = json!({"f:spec": {"f:controlPlaneEndpoint": {"f:host": {}}}});
            json!({"status": {"ready": true}, "metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}})
        };
        assert_eq!(codes_with(json!({})), [Code::EndpointWillBeDeleted]);
        assert_eq!(codes_with(written_by("kubectl-create")), [Code::EndpointWillBeDeleted]);
        assert_eq!(codes_with(written_by("manager")), []);
        assert_eq!(codes_with(json!({"spec": {"apiServerFloatingIP": "192.0.2.1"}})), []);
        assert_eq!(codes_with(json!({"spec": {"disableAPIServerFloatingIP": true}})), []);
    }

    #[test]
    fn a_public_ip_is_at_risk_only_in_a_managed_group() {
        let codes_with = |ip, policy| {
            let balancer = json!({"frontendIPs": [{"publicIP": {"name": ip}}]});
            let infra =
                object(INFRA, "AzureCluster", json!({"spec": {"networkSpec": {"apiServerLB": balancer}}}));
            let owners = json!([{"apiVersion": infra["apiVersion"], "kind": "AzureCluster", "name": "c"}]);
            let metadata = json!({"annotations": {"serviceoperator.azure.com/reconcile-policy": policy}, "ownerReferences": owners});
            codes(&[infra, object("resources.azure.com", "ResourceGroup", json!({"metadata": metadata}))])
        };
        assert_eq!(codes_with("mine", "manage"), [Code::EndpointWillBeDeleted]);
        assert_eq!(codes_with("mine", "skip"), []);
        assert_eq!(codes_with("pip-c-apiserver", "manage"), []);
    }
}
