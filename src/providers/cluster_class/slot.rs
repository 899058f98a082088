//! Where a class names the machine template of its control plane, or of one of its worker classes.

use serde_json::Value;

use crate::object::{Key, json};
use crate::providers::contract::Reference;

const WORKERS: &str = "/spec/workers/machineDeployments";
const SELECTED: &str = "/selector/matchResources/machineDeploymentClass/names";

/// What Cluster API's webhook says to an update of a class that lacks a worker class which is in use.
pub const REMOVAL_ERROR: &str = "MachineDeploymentClass ... cannot be deleted";

fn position(class: &Value, worker_class: &str) -> Option<usize> {
    json::items(class, WORKERS).iter().position(|entry| json::text(entry, "/class") == Some(worker_class))
}

/// The JSON Pointer to a worker class, or to the control plane's part of the class.
pub fn worker_class_pointer(class: &Value, worker_class: Option<&str>) -> Option<String> {
    match worker_class {
        Some(name) => Some(format!("{WORKERS}/{}", position(class, name)?)),
        None => Some("/spec/controlPlane".into()),
    }
}

/// Whether the class has the machine template inline, where it otherwise names an object.
pub fn is_inline(class: &Value, worker_class: Option<&str>) -> bool {
    let Some(worker_class_pointer) = worker_class_pointer(class, worker_class) else { return false };
    let shapes = ["infrastructure/template", "machineInfrastructure/template"];
    shapes.iter().any(|shape| class.pointer(&format!("{worker_class_pointer}/{shape}/kind")).is_some())
}

pub(super) fn pointer(class: &Value, worker_class: Option<&str>) -> Option<String> {
    let worker_class_pointer = worker_class_pointer(class, worker_class)?;
    let shapes = [
        "infrastructure/templateRef",
        "template/infrastructure/ref",
        "machineInfrastructure/templateRef",
        "machineInfrastructure/ref",
    ];
    shapes
        .iter()
        .map(|shape| format!("{worker_class_pointer}/{shape}"))
        .find(|pointer| class.pointer(pointer).is_some())
}

pub fn template(class: &Value, namespace: &str, worker_class: Option<&str>) -> Option<Key> {
    Reference::at(class, &pointer(class, worker_class)?)?.key(namespace)
}

pub fn set_template(class: &mut Value, worker_class: Option<&str>, name: &str) {
    let reference = pointer(class, worker_class).and_then(|pointer| class.pointer_mut(&pointer));
    reference.into_iter().for_each(|reference| json::set(reference, &["name"], name));
}

/// Whether a patch's definition is for the templates of a worker class, or of the control plane.
pub(super) fn selects(definition: &Value, worker_class: Option<&str>) -> bool {
    let Some(name) = worker_class else {
        return definition.pointer("/selector/matchResources/controlPlane").is_some_and(|it| it == true);
    };
    json::items(definition, SELECTED).iter().filter_map(Value::as_str).any(|pattern| {
        pattern == name
            || pattern.strip_prefix('*').is_some_and(|end| name.ends_with(end))
            || pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start))
    })
}

/// Whether a worker class would be patched the same under another name.
pub fn can_copy_worker_class(class: &Value, original: &str, copy: &str) -> bool {
    let patches = json::items(class, "/spec/patches");
    let mut definitions = patches.iter().flat_map(|patch| json::items(patch, "/definitions"));
    definitions.all(|it| selects(it, Some(original)) || !selects(it, Some(copy)))
        && !patches.iter().any(|patch| patch.to_string().contains("machineDeployment.class"))
}

/// The first patch that would give a Cluster other templates if its class had another name.
pub fn patch_reading_class_name(class: &Value) -> Option<&str> {
    let mut patches = json::items(class, "/spec/patches").iter();
    let patch = patches.find(|patch| reads_class_name(&patch.to_string()))?;
    Some(json::text(patch, "/name").unwrap_or_default())
}

/// A Go template can reach the name in several steps, with `with` or `index`. So the words count
/// wherever they stand after `builtin`, unless they are part of another variable.
fn reads_class_name(patch: &str) -> bool {
    let others = patch.replace("topology.version", "").replace("topologyName", "");
    let mut after_builtin = others.split("builtin").skip(1);
    after_builtin.any(|rest| rest.contains("topology") && rest.contains("class"))
}

/// Adds or updates a copy of a worker class, and makes the original's patches select the copy too.
pub fn copy_worker_class(class: &mut Value, original: &str, copy: &str) {
    let mut entries = json::items(class, WORKERS).to_vec();
    let Some(mut entry) = position(class, original).and_then(|index| entries.get(index).cloned()) else {
        return;
    };
    json::set(&mut entry, &["class"], copy);
    match position(class, copy).and_then(|index| entries.get_mut(index)) {
        Some(earlier) => *earlier = entry,
        None => entries.push(entry),
    }
    json::set(class, &["spec", "workers", "machineDeployments"], entries);
    let patches = class.pointer_mut("/spec/patches").and_then(Value::as_array_mut).into_iter().flatten();
    for definition in patches.filter_map(|patch| patch.get_mut("definitions")?.as_array_mut()).flatten() {
        if selects(definition, Some(original)) && !selects(definition, Some(copy)) {
            let names = definition.pointer_mut(SELECTED).and_then(Value::as_array_mut);
            names.into_iter().for_each(|names| names.push(copy.into()));
        }
    }
}
