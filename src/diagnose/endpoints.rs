//! Control-plane endpoints whose copies disagree, or that teardown would delete.

use super::{Code, Finding, Severity};
use crate::command::Command;
use crate::inventory::{Cluster, Endpoint, Exposure, InfraCluster, Inventory, Scope};
use crate::providers;

pub fn findings(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let mut found = Vec::new();
    for cluster in inventory.clusters.iter() {
        let name = Some(cluster.object.name());
        if !scope.admits(&cluster.object, name) {
            continue;
        }
        let infra = cluster.infrastructure.as_ref().and_then(|key| inventory.infra_clusters.get(key));
        let doomed = infra.and_then(|infra| will_be_deleted(inventory, cluster, infra));
        let mismatch = mismatch(inventory, cluster, infra).filter(|_| !cluster.object.is_deleting());
        found.extend(mismatch.into_iter().chain(doomed).map(|finding| finding.cluster(name)));
    }
    found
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
    let plane =
        cluster.control_plane.as_ref().and_then(|key| inventory.groups.get(key)?.control_plane.as_ref());
    // In a cloud, one address is commonly translated to another.
    let is_direct =
        cluster.infrastructure.as_ref().is_some_and(|infra| providers::needs_endpoint(&infra.kind));

    let mut others = Vec::new();
    if let Some((kind, copy)) = providers_copy.filter(|(_, copy)| disagree(endpoint, copy)) {
        others.push(format!("its {kind} has {copy}"));
    }
    if let Some(copy) =
        plane.and_then(|plane| plane.endpoint.as_ref()).filter(|copy| disagree(endpoint, copy))
    {
        others.push(format!("kubeadm's clusterConfiguration has {copy}"));
    }
    if let Some((plane, address)) = plane.zip(endpoint.host.address()).filter(|_| is_direct)
        && plane.vips.iter().all(|(_, vip)| *vip != address)
    {
        others.extend(plane.vips.first().map(|(program, vip)| format!("{program} announces {vip}")));
    }
    if others.is_empty() {
        return None;
    }
    let hint = if cluster.has_started || plane.is_some_and(|plane| plane.has_started) {
        "Change the other copies to the address in the cluster's kubeconfig, which its certificates name. A change of the control plane replaces its machines.".to_owned()
    } else {
        let set =
            Command::new("byo-endpoint").target(cluster.object.name()).namespace(cluster.object.namespace());
        format!("Choose one, and write it everywhere: {}", set.option("--address", "IP"))
    };
    let message = format!("its endpoint is {endpoint}, but {}", others.join(", and "));
    let finding = Finding::new(Code::EndpointMismatch, &cluster.object.key, message)
        .severity(if is_direct { Severity::Error } else { Severity::Warning })
        .cause("copies of the endpoint disagree")
        .hint(hint);
    Some(Finding { address: endpoint.host.address(), ..finding })
}

fn will_be_deleted(inventory: &Inventory, cluster: &Cluster, infra: &InfraCluster) -> Option<Finding> {
    let key = &infra.object.key;
    let finding = |message: String| {
        Finding::new(Code::EndpointWillBeDeleted, key, message)
            .severity(Severity::Warning)
            .cause("teardown deletes the endpoint's address")
    };
    match infra.exposure.as_ref()? {
        Exposure::FloatingIp { address, field, can_protect } => {
            let message = format!(
                "floating IP {address} was brought, but {field} does not name it, so CAPO will delete it"
            );
            let finding = finding(message).address(*address);
            let protect =
                Command::new("byo-endpoint").target(cluster.object.name()).namespace(&key.namespace);
            Some(if *can_protect && cluster.class.is_none() {
                finding.fixes([protect.option("--address", address)])
            } else {
                finding.hint(format!("Set {field} in the manifest before the cluster is created. Afterwards, disassociate the floating IP before its machine or load balancer is deleted."))
            })
        }
        Exposure::PublicIp { name, group } => inventory.resource_group(key, group)?.is_managed.then(|| {
            finding(format!(
                "public IP {name} is in resource group {group}, which CAPZ deletes whole with the cluster"
            ))
            .hint("To keep the IP, move it to another resource group before you delete the cluster.")
        }),
    }
}
