//! Turns an object's text into an entry of the inventory, through its kind's reader.

use serde_json::Value;

use super::Reader;
use crate::inventory::{CLUSTER_LABEL, Entry, Inventory};
use crate::object::{Body, Key, Kind, Object, Origin, json};

/// An inventory of one object, or of none.
pub fn single(key: &Key, document: Option<&Value>) -> Inventory {
    let mut inventory = Inventory::default();
    add_document(key, document, &mut inventory);
    super::derive(&mut inventory);
    inventory
}

pub fn add_document(key: &Key, document: Option<&Value>, inventory: &mut Inventory) {
    if let Some((reader, document)) = super::reader(&key.kind).zip(document) {
        decode_live(&reader, &document.to_string(), true).add_to(inventory);
    }
}

pub fn decode_live(reader: &Reader, text: &str, keeps_text: bool) -> Entry {
    match Object::parse(text, Origin::Cluster) {
        Ok((mut object, body)) => {
            // Items of built-in kinds do not say what they are.
            object.key.kind = reader.kind.clone();
            decode(reader, object, body, keeps_text, String::new)
        }
        Err(error) => {
            let (key, cluster) = identify(text);
            Entry::unreadable(Key { kind: reader.kind.clone(), ..key }, cluster, without_position(&error))
        }
    }
}

pub fn decode(
    reader: &Reader,
    mut object: Object,
    body: Body,
    keeps_text: bool,
    location: impl Fn() -> String,
) -> Entry {
    if keeps_text {
        object.keep(body);
    }
    let (key, cluster) = (object.key.clone(), object.label(CLUSTER_LABEL).map(str::to_owned));
    (reader.decode)(object, body)
        .unwrap_or_else(|error| Entry::unreadable(key, cluster, without_position(&error) + &location()))
}

/// The key and cluster of an object whose metadata has the wrong shape.
pub fn identify(text: &str) -> (Key, Option<String>) {
    let document: Value = serde_json::from_str(text).unwrap_or_default();
    let field = |pointer| json::text(&document, pointer).unwrap_or_default();
    let kind = Kind::from_api_version(field("/apiVersion"), field("/kind"));
    let cluster = document.pointer("/metadata/labels").and_then(|labels| labels.get(CLUSTER_LABEL)?.as_str());
    (Key::new(kind, field("/metadata/namespace"), field("/metadata/name")), cluster.map(str::to_owned))
}

/// The position is within JSON that the user has never seen.
pub fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem).to_owned()
}
