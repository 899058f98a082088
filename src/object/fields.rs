//! Every text in a document, with where it stands.

use std::borrow::Cow;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;

use super::json;

pub struct Field<'a> {
    /// The field's path as people write it: `spec.files[0].content`.
    pub path: String,
    pub pointer: String,
    /// The field's key and, in a list of names and values, the name that goes with the value.
    pub label: String,
    /// The field's text, decoded if the document says that it is base64.
    pub text: Cow<'a, str>,
}

impl Field<'_> {
    pub fn is_encoded(&self) -> bool {
        matches!(self.text, Cow::Owned(_))
    }
}

/// The text fields at or below any of these JSON Pointers.
pub fn texts_below<'a>(document: &'a Value, roots: &[&str]) -> Vec<Field<'a>> {
    let is_below = |field: &Field| roots.iter().any(|root| json::below(&field.pointer, root).is_some());
    texts(document).into_iter().filter(is_below).collect()
}

pub fn texts(document: &Value) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    let is_secret = json::text(document, "/kind") == Some("Secret");
    let mut pending = vec![(document, document, String::new(), String::new(), "")];
    while let Some((value, parent, path, pointer, key)) = pending.pop() {
        match value {
            Value::Object(map) => pending.extend(map.iter().rev().map(|(key, inner)| {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                (
                    inner,
                    value,
                    path,
                    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                    key.as_str(),
                )
            })),
            Value::Array(items) => pending.extend(items.iter().enumerate().rev().map(|(index, item)| {
                (item, parent, format!("{path}[{index}]"), format!("{pointer}/{index}"), key)
            })),
            Value::String(text) => {
                let is_encoded = is_secret && pointer.starts_with("/data/")
                    || key == "content" && json::text(parent, "/encoding") == Some("base64");
                let decoded = is_encoded.then(|| decoded(text)).flatten();
                let name = if key == "value" { json::text(parent, "/name").unwrap_or_default() } else { "" };
                let text = decoded.map_or(Cow::from(text), Cow::from);
                fields.push(Field { path, pointer, label: format!("{name} {key}"), text });
            }
            _ => {}
        }
    }
    fields
}

fn decoded(text: &str) -> Option<String> {
    let bytes = ByteString::deserialize(Value::from(text.split_whitespace().collect::<String>())).ok()?;
    Some(String::from_utf8_lossy(&bytes.0).into_owned())
}
