//! What a class's patches make of a template's NICs, and where each setting would have to be changed.

mod data_template;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::member::TopologyEntry;
use super::slot;
use crate::advice::{Failure, Result, refusal};
use crate::inventory::ClusterClass;
use crate::object::json;
use crate::providers::MachineProvider;

/// Everything that determines the NICs of a topology entry's Machines.
#[derive(Clone)]
pub struct ClassInputs<'a> {
    pub member: TopologyEntry<'a>,
    pub class: &'a ClusterClass,
    /// The class's machine template.
    pub template: Value,
    /// Variable overrides, in addition to those that the topology entry already has.
    pub overrides: BTreeMap<String, Value>,
}

/// Where a value comes from: a JSON Pointer into the template or into a variable, or a patch that sets the
/// value itself.
#[derive(Clone)]
enum ValueOrigin {
    Template(String),
    Variable(String, String),
    Patch(String),
}

struct Operation {
    patch: String,
    path: String,
    /// Absent if the patch's value cannot be computed here.
    value: Option<Value>,
    origin: ValueOrigin,
}

struct Device {
    value: Value,
    origin: ValueOrigin,
    /// The origins of the fields that patches set individually.
    fields: BTreeMap<String, ValueOrigin>,
}

impl ValueOrigin {
    fn join(&self, rest: &str) -> Self {
        match self {
            Self::Template(pointer) => Self::Template(format!("{pointer}{rest}")),
            Self::Variable(name, pointer) => Self::Variable(name.clone(), format!("{pointer}{rest}")),
            Self::Patch(_) => self.clone(),
        }
    }
}

impl ClassInputs<'_> {
    fn variable(&self, name: &str) -> Option<&Value> {
        let default = || self.class.declaration(name)?.schema.get("default");
        self.overrides.get(name).or_else(|| self.member.variable(name)).or_else(default)
    }

    /// Whether a patch is enabled. Absent if telling that requires evaluating a Go template.
    fn is_enabled(&self, patch: &Value) -> Option<bool> {
        let Some(condition) = json::text(patch, "/enabledIf") else { return Some(true) };
        let (name, pointer) = split_variable(&tested_variable(condition)?);
        let value = self.variable(&name).and_then(|value| value.pointer(&pointer));
        let falsehoods = ["null", "false", "0", r#""""#, "[]", "{}"];
        (name != "builtin").then(|| value.is_some_and(|it| !falsehoods.contains(&it.to_string().as_str())))
    }

    /// The patch operations that write at, above or below a JSON Pointer of the template, in their order.
    fn operations(&self, pointer: &str) -> Result<Vec<Operation>> {
        let class = self.class.object.document()?;
        let worker_class = self.member.worker_class();
        let reference = slot::pointer(&class, worker_class).and_then(|it| class.pointer(&it));
        let mut found = Vec::new();
        for patch in json::items(&class, "/spec/patches") {
            let name = json::text(patch, "/name").unwrap_or_default();
            let is_enabled = self.is_enabled(patch);
            let opaque = |path: &str| Operation {
                patch: name.to_owned(),
                path: path.to_owned(),
                value: None,
                origin: ValueOrigin::Patch(name.to_owned()),
            };
            if is_enabled == Some(false) {
                continue;
            }
            let generators = ["/external/generatePatchesExtension", "/external/generateExtension"];
            found.extend(generators.iter().find_map(|it| patch.pointer(it)).map(|_| opaque("")));
            for definition in
                json::items(patch, "/definitions").iter().filter(|it| slot::selects(it, worker_class))
            {
                let agrees = |field| {
                    definition.get("selector").and_then(|it| it.get(field))
                        == reference.and_then(|it| it.get(field))
                };
                if !agrees("kind") {
                    continue;
                }
                for step in json::items(definition, "/jsonPatches") {
                    let mut operation = opaque(json::text(step, "/path").unwrap_or_default());
                    match json::text(step, "/valueFrom/variable").map(split_variable) {
                        _ if is_enabled.is_none() || !agrees("apiVersion") => {}
                        Some((name, inner)) => {
                            operation.value = self.variable(&name).and_then(|it| it.pointer(&inner)).cloned();
                            operation.origin = ValueOrigin::Variable(name, inner);
                        }
                        None => operation.value = step.get("value").cloned(),
                    }
                    if below(pointer, &operation.path).or(below(&operation.path, pointer)).is_some() {
                        found.push(operation);
                    }
                }
            }
        }
        Ok(found)
    }

    fn obstacle(&self, patch: &str) -> Failure {
        refusal!(
            "patch {patch} of {} can set the network of {}, in a way that the plugin cannot change",
            self.class.object.key,
            self.member
        )
        .hint(
            "A patch overrides the machine template. Edit the patch, or the variables that it reads, by \
             hand.",
        )
    }

    fn nic_list(&self, provider: &dyn MachineProvider) -> Result<&'static str> {
        provider.template_nics(&self.template).ok_or_else(|| {
            refusal!(
                "this plugin cannot predict how {} patches a machine template of this API version",
                self.class.object.key
            )
            .hint("Edit the ClusterClass or the Cluster's variables by hand.")
        })
    }

    /// The NICs after all patches, and the origin of the list itself.
    fn devices(&self, provider: &dyn MachineProvider) -> Result<(Vec<Device>, ValueOrigin)> {
        let list = self.nic_list(provider)?;
        let listed = |document: &Value, pointer: &str, origin: ValueOrigin| {
            let device = |(index, value): (usize, &Value)| Device {
                value: value.clone(),
                origin: origin.join(&format!("/{index}")),
                fields: BTreeMap::new(),
            };
            (Vec::from_iter(json::items(document, pointer).iter().enumerate().map(device)), origin)
        };
        let mut state = Ok(listed(&self.template, list, ValueOrigin::Template(list.into())));
        for Operation { patch, path, value, origin } in self.operations(list)? {
            if let Some(rest) = below(&path, list) {
                state = value.map(|value| listed(&value, rest, origin.join(rest))).ok_or(patch);
                continue;
            }
            let Ok((devices, _)) = &mut state else { continue };
            let steps = Vec::from_iter(below(list, &path).unwrap_or_default().split('/').skip(1));
            match (&steps[..], value, devices.first_mut()) {
                (&[end @ ("0" | "-")], Some(value), _) => {
                    let index = if end == "0" { 0 } else { devices.len() };
                    devices.insert(index, Device { value, origin, fields: BTreeMap::new() });
                }
                (&["0", field], Some(value), Some(device)) => {
                    json::set(&mut device.value, &[field], value);
                    device.fields.insert(field.to_owned(), origin);
                }
                (&["0", field, ..], _, Some(device)) if !provider.is_ip_configuration_field(field) => {
                    device.fields.insert(field.to_owned(), ValueOrigin::Patch(patch));
                }
                _ => state = Err(patch),
            }
        }
        state.map_err(|patch| self.obstacle(&patch))
    }

    /// The template with the patches of its NICs applied.
    pub fn rendered(&self, provider: Option<&dyn MachineProvider>) -> Result<Value> {
        let mut template = self.template.clone();
        json::set(&mut template, &["metadata", "namespace"], self.member.cluster.object.namespace());
        if let Some(provider) = provider {
            let devices = Vec::from_iter(self.devices(provider)?.0.into_iter().map(|device| device.value));
            json::set(&mut template, &Vec::from_iter(self.nic_list(provider)?.split('/').skip(1)), devices);
        }
        Ok(template)
    }

    /// The inputs from which the NICs of `wanted` would come.
    pub fn changed_to(&self, provider: &dyn MachineProvider, wanted: &Value) -> Result<Self> {
        let (devices, list) = self.devices(provider)?;
        let mut changed = self.clone();
        for (index, after) in json::items(wanted, self.nic_list(provider)?).iter().enumerate() {
            let Some(before) = devices.get(index) else {
                changed.write(&list.join("/-"), Some(after))?;
                continue;
            };
            let names =
                [after, &before.value].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
            let mut seen = BTreeSet::new();
            for field in names.filter(|it| seen.insert(*it) && after.get(it) != before.value.get(it)) {
                match before.fields.get(field) {
                    // A field that the patch reads cannot be removed, so it is set to false.
                    Some(origin) => changed.write(origin, after.get(field).or(Some(&Value::Bool(false))))?,
                    None => changed.write(&before.origin.join(&format!("/{field}")), after.get(field))?,
                }
            }
        }
        Ok(changed)
    }

    fn write(&mut self, origin: &ValueOrigin, value: Option<&Value>) -> Result<()> {
        let (name, pointer) = match origin {
            ValueOrigin::Patch(patch) => return Err(self.obstacle(patch)),
            ValueOrigin::Template(pointer) => {
                json::write(&mut self.template, pointer, value);
                return Ok(());
            }
            ValueOrigin::Variable(name, pointer) => (name, pointer),
        };
        let mut whole = self.variable(name).cloned().unwrap_or_default();
        json::write(&mut whole, pointer, value);
        if let Some(schema_violation) =
            self.class.declaration(name).and_then(|it| schema_violation(&it.schema, &whole))
        {
            return Err(refusal!(
                "{} takes the network from variable {name}, whose schema does not allow {schema_violation}",
                self.class.object.key
            )
            .hint("Extend the variable's schema, or choose a setting that the schema allows."));
        }
        self.overrides.insert(name.clone(), whole);
        Ok(())
    }

    /// Inputs that produce the same NICs through a variable that is unset now, and whose only effect is to
    /// replace the list of NICs.
    pub fn through_optional_variable(&self, provider: &dyn MachineProvider) -> Option<Self> {
        let list = self.nic_list(provider).ok()?;
        let nics = self.rendered(Some(provider)).ok()?.pointer(list)?.clone();
        self.unset_variables_only_for(list).into_iter().find_map(|name| {
            let mut seeded = self.clone();
            seeded.overrides.insert(name.clone(), nics.clone());
            let origin = seeded.devices(provider).ok()?.1;
            matches!(origin, ValueOrigin::Variable(read, inner) if read == *name && inner.is_empty())
                .then_some(seeded)
        })
    }

    /// The variables without a value whose patches write nowhere but at this JSON Pointer.
    fn unset_variables_only_for(&self, pointer: &str) -> Vec<&String> {
        let Ok(class) = self.class.object.document() else { return Vec::new() };
        let patches = json::items(&class, "/spec/patches");
        let is_only_for_pointer = |name: &str| {
            let users = patches.iter().filter(|patch| patch.to_string().contains(&format!(".{name}")));
            let definitions = users.flat_map(|patch| json::items(patch, "/definitions"));
            let mut steps = definitions.flat_map(|definition| json::items(definition, "/jsonPatches"));
            steps.all(|step| json::text(step, "/path") == Some(pointer))
        };
        let names = self.class.declarations.iter().map(|declaration| &declaration.name);
        names.filter(|name| self.variable(name).is_none() && is_only_for_pointer(name)).collect()
    }
}

/// The rest of `path` after `top`, if `path` is `top` or lies below it.
fn below<'p>(top: &str, path: &'p str) -> Option<&'p str> {
    path.strip_prefix(top).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `a.b[0]` is variable `a` and the pointer `/b/0`.
fn split_variable(path: &str) -> (String, String) {
    let mut parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
    (parts.next().unwrap_or_default().to_owned(), parts.map(|part| format!("/{part}")).collect())
}

/// `a.b` in `{{ if .a.b }}true{{ end }}` or `{{ .a.b }}`.
fn tested_variable(condition: &str) -> Option<String> {
    let bare = String::from_iter(condition.split_whitespace()).replace("{{-", "{{").replace("-}}", "}}");
    let shapes = [("{{if.", "}}true{{end}}"), ("{{if.", "}}true{{else}}false{{end}}"), ("{{.", "}}")];
    let is_path = |path: &&str| path.chars().all(|it| it.is_alphanumeric() || "._".contains(it));
    let path =
        shapes.iter().find_map(|(start, end)| bare.strip_prefix(start)?.strip_suffix(end).filter(is_path));
    path.map(str::to_owned)
}

/// The first part of a value that its JSON Schema does not admit, going by fields, types and enums.
fn schema_violation(schema: &Value, value: &Value) -> Option<String> {
    let is_open =
        schema.is_null() || schema.get("x-kubernetes-preserve-unknown-fields").is_some_and(|it| it == true);
    match value {
        Value::Array(items) => items.iter().find_map(|item| schema_violation(schema.get("items")?, item)),
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            match schema.get("properties").and_then(|it| it.get(name)).or(schema.get("additionalProperties"))
            {
                Some(schema) => schema_violation(schema, value),
                None => (!is_open).then(|| name.clone()),
            }
        }),
        Value::Bool(_) => json::text(schema, "/type")
            .filter(|it| *it != "boolean")
            .map(|it| format!("a boolean in place of a value of type {it}")),
        Value::String(_) => {
            let allowed = schema.get("enum")?.as_array()?;
            (!allowed.contains(value)).then(|| format!("the value {value}"))
        }
        _ => None,
    }
}
