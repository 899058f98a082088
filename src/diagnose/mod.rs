//! From an inventory to findings. Does no I/O.

pub mod audit;
pub mod endpoints;
mod finding;
pub mod holds;
pub mod ports;

use std::collections::BTreeSet;

pub use finding::{Code, Finding, Severity};

use crate::advice::Command;
use crate::inventory::{CLUSTER_LABEL, Inventory};
use crate::object::Scope;
use crate::providers;

/// Objects that could not be understood, so that none is silently left out.
pub fn malformed(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let in_scope = inventory.malformed.iter().filter(|(key, object)| {
        scope.has_namespace(&key.namespace) && scope.has_cluster(object.cluster.as_deref())
    });
    in_scope
        .map(|(key, object)| {
            let consequence = if object.is_unread { ", so whatever it holds is unknown" } else { "" };
            let inspect = Command::kubectl("get", key).option("-o", "yaml");
            Finding::new(
                Code::MalformedObject,
                key,
                format!("{key} is malformed{consequence}: {}", object.problem),
            )
            .cause(format!("malformed {}", key.kind))
            .cluster(object.cluster.as_deref())
            .suggest("Find the value and mend it", inspect)
        })
        .collect()
}

/// The kinds in scope of which little or nothing is checked, so that no all-clear speaks for them.
pub fn not_understood(inventory: &Inventory, scope: &Scope) -> BTreeSet<String> {
    let clusters = inventory.clusters.iter().filter(|it| scope.admits(&it.object, Some(it.object.name())));
    let of_clusters =
        clusters.flat_map(|cluster| cluster.infrastructure.iter().chain(&cluster.control_plane));
    let machines = inventory.machines.iter().filter(|it| scope.admits(&it.object, Some(&it.cluster)));
    let others = inventory.other_machines.iter().map(|machine| &machine.object);
    let others = others.chain(inventory.pools.iter().map(|pool| &pool.object));
    let others = others.filter(|object| scope.admits(object, object.label(CLUSTER_LABEL)));
    let claims = inventory.claims.iter().filter(|it| scope.admits(&it.object, it.cluster.as_deref()));
    let undecoded = inventory.undecoded.iter().filter(|key| scope.has_namespace(&key.namespace));
    of_clusters
        .chain(machines.filter_map(|machine| machine.infrastructure.as_ref()))
        .chain(others.map(|object| &object.key))
        .chain(claims.map(|claim| &claim.pool))
        .chain(undecoded)
        .map(|key| &key.kind)
        .filter(|kind| !providers::understands(kind))
        .map(ToString::to_string)
        .collect()
}
