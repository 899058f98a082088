//! Tells Kubernetes objects, Lists and other documents apart by their top-level fields.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use super::error::Problem;

/// Type fields, such as those that the items of a typed list may leave out.
pub type TypeFields = Vec<(&'static str, String)>;

pub enum Envelope<'a> {
    Object { inherited: TypeFields },
    List { items: Vec<&'a str>, item_type: TypeFields },
    Other,
}

/// Classifies a JSON value. `item_type` is given for the items of a List, which must be objects.
pub fn open<'a>(json: &'a str, item_type: Option<&TypeFields>) -> Result<Envelope<'a>, Problem> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let mut inherited = TypeFields::new();
    let mut type_field = |name: &'static str| {
        let own = fields.get(name).and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
        own.filter(|value| !value.is_empty()).or_else(|| {
            let field = item_type?.iter().find(|(key, _)| *key == name && !fields.contains_key(name))?;
            inherited.push(field.clone());
            Some(field.1.clone())
        })
    };
    // Passing over an object with a misspelt type field would hide it without a word.
    let meant_as_object = fields.contains_key("metadata") || fields.contains_key("items");
    let (api_version, kind) = match (type_field("apiVersion"), type_field("kind")) {
        (Some(api_version), Some(kind)) => (api_version, kind),
        (None, Some(kind)) if kind == "Kustomization" => return Ok(Envelope::Other),
        (None, Some(_)) if meant_as_object => return Err(Problem::Missing("apiVersion")),
        (Some(_), None) if meant_as_object => return Err(Problem::Missing("kind")),
        _ if item_type.is_some() && json != "null" => {
            return Err(Problem::Missing("apiVersion or kind"));
        }
        _ => return Ok(Envelope::Other),
    };
    if api_version.starts_with("kustomize.config.k8s.io/") {
        return Ok(Envelope::Other);
    }
    // kubectl goes by `items` alone, so a nameless wrapper is a List however its kind is spelt.
    let is_nameless = || fields.get("metadata").is_none_or(|metadata| !metadata.get().contains("\"name\""));
    let item_kind =
        kind.strip_suffix("List").or_else(|| (fields.contains_key("items") && is_nameless()).then_some(""));
    let list = item_kind.and_then(|item_kind| {
        let items: Option<Vec<&RawValue>> = serde_json::from_str(fields.get("items")?.get()).ok()?;
        let item_type = match item_kind {
            "" => Vec::new(),
            _ => vec![("apiVersion", api_version), ("kind", item_kind.to_owned())],
        };
        Some(Envelope::List { items: items.into_iter().flatten().map(RawValue::get).collect(), item_type })
    });
    Ok(list.unwrap_or(Envelope::Object { inherited }))
}

/// The object's JSON with the inherited fields put first.
pub fn with_inherited(json: &str, inherited: &TypeFields) -> String {
    let own = json.strip_prefix('{').unwrap_or("}").trim_start();
    let fields: Vec<_> = inherited
        .iter()
        .map(|(key, value)| format!("\"{key}\":{}", serde_json::Value::from(value.as_str())))
        .collect();
    format!("{{{}{}{own}", fields.join(","), if own.starts_with('}') { "" } else { "," })
}

/// Where `part`, which was borrowed from `whole`, stands in it.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr().saturating_sub(whole.as_ptr().addr());
    start..start + part.len()
}
