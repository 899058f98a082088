//! Edited copies of templates and classes, which are immutable or shared.

use serde_json::Value;

use crate::inventory::{Inventory, Item, MachineGroup};
use crate::object::{Draft, Object, json, marks};
use crate::plan::{Job, Step};
use crate::providers::capi;

/// Adds the step that creates the copy, unless the files have it already. Returns the copy's name.
pub(super) fn add_copy(job: &mut Job, inventory: &Inventory, copy: Draft) -> String {
    let key = &copy.key;
    let name = copy.key.name.clone();
    let existing = inventory.templates.get(key).map(Item::object);
    let existing = existing.or(inventory.data_templates.get(key).map(Item::object));
    if existing.is_none_or(|existing| !existing.is_from_file()) {
        job.steps.push(Step::Create(copy));
    }
    name
}

/// A copy that is also owned by the Cluster of the MachineDeployment or control plane.
pub(super) fn copy_for(
    inventory: &Inventory,
    group: &MachineGroup,
    original: &Object,
    edited: Value,
) -> Draft {
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(original.namespace(), name));
    copy_of(original, edited, cluster.map(|cluster| &cluster.object))
}

/// A copy whose name has a digest of its contents, so that a rerun finds the same copy.
pub(in crate::plan) fn copy_of(object: &Object, edited: Value, cluster: Option<&Object>) -> Draft {
    let spec = edited.get("spec").cloned().unwrap_or_default();
    let without_digest = if marks::is_ours(object) { object.name().rsplit_once('-') } else { None };
    let base = without_digest.map_or(object.name(), |(base, _)| base);
    let mut draft = named_copy(object, marks::derived_name(base, &marks::digest(&spec.to_string())), spec);
    if !object.is_from_file() && !cluster.is_some_and(Object::is_from_file) {
        let cluster = cluster
            .and_then(Object::as_owner)
            .filter(|it| object.owners.iter().all(|other| other.uid != it.uid));
        let owners = object.owners.iter().chain(&cluster).map(|owner| owner.to_json());
        json::set_list(&mut draft.document, &["metadata", "ownerReferences"], owners);
    }
    draft
}

pub(super) fn named_copy(object: &Object, name: String, spec: Value) -> Draft {
    let mut draft = Draft::new(object.key.sibling(object.key.kind.clone(), name), &object.api_version, spec);
    draft.original = object.document().ok();
    // Other labels may tell a GitOps tool to prune what it does not know.
    for (label, value) in object.labels.iter().filter(|(label, _)| label.contains(capi::CORE)) {
        json::set(&mut draft.document, &["metadata", "labels", label], value.as_str());
    }
    draft
}
