//! Reads a ClusterClass: its templates, its variables, and the patches that carry an endpoint.

pub mod member;
pub mod patches;
pub mod slot;

use std::collections::BTreeSet;

use serde_json::Value;

use super::Decoded;
use super::contract::Reference;
use super::topology::host_and_port_fields;
use crate::inventory::{ClusterClass, Declaration, Entry, Role, Variable};
use crate::object::{Body, Kind, Object, fields, json};

pub const CLASS: Kind = Kind::known("cluster.x-k8s.io", "ClusterClass");

/// The ends of the paths at which a class's patches put an endpoint.
const PATCHED: [(Role, &str); 6] = [
    (Role::Host, "/controlPlaneEndpoint/host"),
    (Role::Port, "/controlPlaneEndpoint/port"),
    (Role::Address, "/apiServerFloatingIP"),
    (Role::Address, "/apiServerFixedIP"),
    (Role::Address, "/apiServer/floatingIP"),
    (Role::Address, "/apiServer/fixedIP"),
];

pub fn decode(object: Object, body: Body) -> Decoded {
    let class: Value = body.whole()?;
    let fields = fields::texts(&class);
    let references = fields.iter().filter_map(|field| field.pointer.strip_suffix("/kind"));
    let references =
        references.filter(|pointer| pointer.ends_with("/ref") || pointer.ends_with("/templateRef"));
    let templates = references.filter_map(|pointer| Reference::at(&class, pointer)?.key(object.namespace()));
    let templates = BTreeSet::from_iter(templates).into_iter().collect();
    let mut declarations = Vec::new();
    // External patches declare their variables in the status.
    for list in ["/spec/variables", "/status/variables"] {
        for (index, declared) in json::items(&class, list).iter().enumerate() {
            let schema =
                declared.pointer("/definitions/0").unwrap_or(declared).pointer("/schema/openAPIV3Schema");
            let name = json::text(declared, "/name").unwrap_or_default().to_owned();
            let pointer = format!("{list}/{index}/");
            let schema = schema.cloned().unwrap_or_default();
            declarations.push(Declaration { name, pointer, schema });
        }
    }
    let definitions =
        json::items(&class, "/spec/patches").iter().flat_map(|it| json::items(it, "/definitions"));
    let operations = definitions.flat_map(|definition| json::items(definition, "/jsonPatches"));
    let patches =
        operations.filter_map(|it| Some((json::text(it, "/path")?.to_owned(), patched(it)))).collect();
    let generation = |pointer| class.pointer(pointer).and_then(Value::as_i64);
    let is_reconciled =
        generation("/status/observedGeneration").map(|it| Some(it) >= generation("/metadata/generation"));
    Ok(Entry::new(ClusterClass { object, templates, declarations, patches, is_reconciled }))
}

fn patched(operation: &Value) -> Vec<Variable> {
    let path = json::text(operation, "/path").unwrap_or_default();
    let variable = json::text(operation, "/valueFrom/variable");
    let template = json::text(operation, "/valueFrom/template").unwrap_or_default();
    if let Some((role, _)) = PATCHED.iter().find(|(_, end)| path.ends_with(end)) {
        let path = variable.or_else(|| sole_reference(template));
        return Vec::from_iter(path.map(|path| Variable::new(*role, path)));
    }
    if !path.ends_with("/controlPlaneEndpoint") || path.contains("/clusterConfiguration/") {
        return Vec::new();
    }
    let in_template = |(role, key)| {
        let value = template.split_once(key)?.1.split_once(':')?.1;
        Some(Variable::new(role, sole_reference(value.split(['\n', ',']).next()?)?))
    };
    match variable {
        Some(path) => host_and_port_fields(path).into(),
        None => [(Role::Host, "host"), (Role::Port, "port")].into_iter().filter_map(in_template).collect(),
    }
}

/// `name` in `{{ .name }}` or `"{{ .name | quote }}"`. Nothing if the template adds text to it.
fn sole_reference(template: &str) -> Option<&str> {
    let (before, rest) = template.split_once("{{")?;
    let (action, after) = rest.split_once("}}")?;
    let is_bare = |text: &str| text.chars().all(|c| c.is_whitespace() || "\"'}".contains(c));
    let path = action.trim_matches(['-', ' ']).split([' ', '|']).next()?.strip_prefix('.')?;
    (is_bare(before) && is_bare(after)).then_some(path)
}
