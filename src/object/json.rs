//! Editing raw documents. Unlike indexing a `Value`, none of this panics on an odd shape.

use serde_json::{Map, Value};

/// The text at a JSON Pointer, unless it is absent or empty.
pub fn text<'a>(document: &'a Value, pointer: &str) -> Option<&'a str> {
    document.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

pub fn items<'a>(document: &'a Value, pointer: &str) -> &'a [Value] {
    document.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// What is left of a JSON Pointer that is at or below another.
pub fn below<'a>(pointer: &'a str, root: &str) -> Option<&'a str> {
    pointer.strip_prefix(root).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Sets the value at a path of keys, creating the maps on the way.
pub fn set(document: &mut Value, path: &[&str], value: impl Into<Value>) {
    let Some((key, rest)) = path.split_first() else {
        *document = value.into();
        return;
    };
    if !document.is_object() {
        *document = Value::Object(Map::new());
    }
    if let Some(map) = document.as_object_mut() {
        set(map.entry(*key).or_insert(Value::Null), rest, value);
    }
}

/// Sets the value at a JSON Pointer, creating the maps on the way. The pointer may lead through existing list
/// items.
pub fn set_at(document: &mut Value, pointer: &str, value: impl Into<Value>) {
    match document.pointer_mut(pointer) {
        Some(present) => *present = value.into(),
        None => set(document, &Vec::from_iter(pointer.split('/').skip(1)), value),
    }
}

/// Adds an item to the list at a JSON Pointer, creating it if need be.
pub fn push(document: &mut Value, pointer: &str, item: impl Into<Value>) {
    let all = [items(document, pointer), &[item.into()]].concat();
    set_at(document, pointer, all);
}

/// Removes the value at a path of keys, keeping the order of its neighbours.
pub fn remove(document: &mut Value, path: &[&str]) {
    let Some((last, parents)) = path.split_last() else { return };
    let parent = parents.iter().try_fold(document, |value, key| value.get_mut(*key));
    if let Some(map) = parent.and_then(Value::as_object_mut) {
        map.shift_remove(*last);
    }
}

/// Sets or removes the field at a JSON Pointer, or with a final `-` adds an item, if its parent exists.
pub fn write(document: &mut Value, pointer: &str, value: Option<&Value>) {
    let Some((parent, last)) = pointer.rsplit_once('/') else {
        return *document = value.cloned().unwrap_or_default();
    };
    match (document.pointer_mut(parent), value) {
        (Some(Value::Array(items)), Some(value)) if last == "-" => items.push(value.clone()),
        (Some(parent @ Value::Object(_)), Some(value)) => set(parent, &[last], value.clone()),
        (Some(parent), None) => remove(parent, &[last]),
        _ => {}
    }
}

/// Gives the field at a JSON Pointer the value that it has in `earlier`, or removes the field.
pub fn restore(document: &mut Value, earlier: &Value, pointer: &str) {
    let names = Vec::from_iter(pointer.split('/').skip(1).map(|name| name.replace("~1", "/")));
    let path = Vec::from_iter(names.iter().map(String::as_str));
    match earlier.pointer(pointer) {
        Some(value) => set(document, &path, value.clone()),
        None => remove(document, &path),
    }
}

/// Sets a list, or removes it when it is empty: newer schemas refuse `[]`.
pub fn set_list(document: &mut Value, path: &[&str], items: impl IntoIterator<Item: Into<Value>>) {
    let items: Vec<Value> = items.into_iter().map(Into::into).collect();
    if items.is_empty() { remove(document, path) } else { set(document, path, items) }
}

pub fn annotation<'a>(document: &'a Value, key: &str) -> Option<&'a str> {
    document.pointer("/metadata/annotations")?.get(key)?.as_str()
}

pub fn annotation_pointer(key: &str) -> String {
    format!("/metadata/annotations/{}", key.replace('/', "~1"))
}

/// Sets or removes an annotation, leaving no empty map behind.
pub fn annotate(document: &mut Value, key: &str, value: Option<String>) {
    let present = document.pointer("/metadata/annotations").and_then(Value::as_object);
    match value {
        Some(value) => set(document, &["metadata", "annotations", key], value),
        None if present.is_some_and(|all| all.len() == 1 && all.contains_key(key)) => {
            remove(document, &["metadata", "annotations"]);
        }
        None => remove(document, &["metadata", "annotations", key]),
    }
}

/// The path of a text that an edit turns into a list or a map, such as an unfilled `${VARIABLE}`.
pub fn overwritten_text(before: &Value, after: &Value) -> Option<String> {
    match (before, after) {
        (Value::String(text), Value::Array(_) | Value::Object(_)) if !text.is_empty() => Some(String::new()),
        (Value::Object(before), Value::Object(after)) => before
            .iter()
            .find_map(|(key, old)| Some(format!(".{key}{}", overwritten_text(old, after.get(key)?)?))),
        (Value::Array(before), Value::Array(after)) if before.len() <= after.len() => {
            let mut pairs = before.iter().zip(after).enumerate().filter(|(_, (old, _))| !after.contains(old));
            pairs.find_map(|(index, (old, new))| Some(format!("[{index}]{}", overwritten_text(old, new)?)))
        }
        _ => None,
    }
}

pub fn remove_finalizer(document: &mut Value, finalizer: &str) {
    let present = items(document, "/metadata/finalizers");
    let kept: Vec<_> = present.iter().filter(|name| *name != finalizer).cloned().collect();
    if kept.len() < present.len() {
        set_list(document, &["metadata", "finalizers"], kept);
    }
}

pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
