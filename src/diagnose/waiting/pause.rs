//! Paused objects, and Clusters that are gone. Unpausing is always left to the user, because the pause may belong
//! to a running `clusterctl move`.

use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::{self, Inventory, PAUSED_ANNOTATION};
use crate::object::{Key, Object};
use crate::providers::capi;

/// Why no controller reconciles the objects of a Cluster: the Cluster is missing or paused.
pub fn cluster_paused_or_missing(inventory: &Inventory, subject: &Key, name: &str) -> Option<Finding> {
    let key = subject.sibling(capi::CLUSTER, name);
    let Some(cluster) = inventory.clusters.get(&key) else {
        let message = format!("{key} does not exist, so the controllers do not reconcile its objects");
        let finding = Finding::new(Code::ClusterMissing, subject, message)
            .cause(format!("Cluster {name} does not exist"))
            .hint(format!("Create or restore {key}, or delete the objects that it left behind."));
        return inventory.is_missing(&key).then_some(finding);
    };
    let resume = if inventory::is_paused(&cluster.object) {
        unpause(&cluster.object)
    } else {
        Command::merge_patch(&key, capi::UNPAUSE_PATCH)
    };
    let message = format!("{key} is paused, so the controllers do not reconcile its objects");
    let finding = Finding::new(Code::ClusterPaused, subject, message)
        .cause(format!("Cluster {name} is paused"))
        .suggest("Make sure that no `clusterctl move` is running, and then unpause the Cluster", resume);
    cluster.is_paused.then_some(finding)
}

pub fn paused_object(code: Code, subject: &Key, object: &Object) -> Finding {
    Finding::new(code, subject, format!("{} is paused by the annotation {PAUSED_ANNOTATION}", object.key))
        .cause(format!("{} is paused", object.key.kind))
        .suggest("If the pause is no longer needed, remove the annotation", unpause(object))
}

pub fn unpause(object: &Object) -> Command {
    Command::kubectl("annotate", &object.key).flag(format!("{PAUSED_ANNOTATION}-"))
}
