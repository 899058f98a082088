//! Pauses, and clusters that are gone. Ending a pause is always left to the user: it may belong
//! to a `clusterctl move` under way.

use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::{self, Inventory, PAUSED_ANNOTATION};
use crate::object::{Key, Object};
use crate::providers::capi;

/// Why nothing of a cluster is reconciled.
pub fn halted_cluster(inventory: &Inventory, subject: &Key, name: &str) -> Option<Finding> {
    let key = subject.sibling(capi::CLUSTER, name);
    let Some(cluster) = inventory.clusters.get(&key) else {
        let message = format!("its Cluster {name} does not exist, so no controller acts on it");
        let finding = Finding::new(Code::ClusterMissing, subject, message)
            .cause(format!("cluster {name} does not exist"))
            .hint(format!("Create or restore Cluster {name}, or delete what it left behind."));
        return inventory.is_missing(&key).then_some(finding);
    };
    let resume = if inventory::is_paused(&cluster.object) {
        unpause(&cluster.object)
    } else {
        Command::merge_patch(&key, capi::RESUME_PATCH)
    };
    let message = format!("Cluster {name} is paused, so no controller acts on it");
    let finding = Finding::new(Code::ClusterPaused, subject, message)
        .cause(format!("cluster {name} is paused"))
        .suggest("Unless a clusterctl move is under way, resume it", resume);
    cluster.is_paused.then_some(finding)
}

pub fn paused_object(code: Code, subject: &Key, object: &Object) -> Finding {
    Finding::new(code, subject, format!("{} is paused by the annotation {PAUSED_ANNOTATION}", object.key))
        .cause(format!("{} is paused", object.key.kind))
        .suggest("Once the reason for the pause has passed, end it", unpause(object))
}

pub fn unpause(object: &Object) -> Command {
    Command::kubectl("annotate", &object.key).flag(format!("{PAUSED_ANNOTATION}-"))
}
