//! A change to an object, and an object to create.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Key, NotEditable, Object, Origin, marks};

/// The part of an object that a write goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

#[derive(Clone)]
pub struct Edit {
    pub key: Key,
    pub origin: Origin,
    pub part: Part,
    /// The object as it was previewed.
    pub before: Rc<Value>,
    /// The change itself. It must be idempotent, because after a conflict it is applied again to the re-read
    /// object.
    change: Rc<dyn Fn(&mut Value)>,
    /// JSON Pointers to what must not have changed since the preview.
    pub basis: Vec<String>,
    /// A condition that is checked before every attempt at the patch.
    pub condition: Option<Precondition>,
    /// Whether the edit goes to the cluster even with `-f`.
    pub is_live: bool,
    /// Whether a webhook admits the edit only after the earlier steps, so that a dry run cannot try it.
    pub needs_earlier_steps: bool,
    /// The preview shows this item as a diff against its original.
    pub copied_item: Option<CopiedItem>,
}

/// An item that an edit appends to a list, as a changed copy of another item of that list.
#[derive(Clone)]
pub struct CopiedItem {
    /// The JSON Pointer to the item that is copied.
    pub original: String,
    /// The heading of the diff, such as "worker class large, a copy of small".
    pub title: String,
}

impl Edit {
    /// An edit that goes on after a conflict as long as the spec is as previewed.
    pub fn new(object: &Object, change: impl Fn(&mut Value) + 'static) -> Result<Self, NotEditable> {
        Ok(Self {
            key: object.key.clone(),
            origin: object.origin,
            part: Part::Main,
            before: Rc::new(object.document()?),
            change: Rc::new(change),
            basis: vec!["/spec".into(), "/metadata/deletionTimestamp".into()],
            condition: None,
            is_live: false,
            needs_earlier_steps: false,
            copied_item: None,
        })
    }

    /// A second edit of the same object, previewed from where this one ends.
    pub fn then(&self, change: impl Fn(&mut Value) + 'static) -> Self {
        Self { before: Rc::new(self.after()), change: Rc::new(change), ..self.clone() }
    }

    /// Merges this edit and a later edit of the same object into one.
    pub fn merged_with(self, later: Edit) -> Self {
        let earlier = self.change.clone();
        let both = move |document: &mut Value| {
            earlier(document);
            (later.change)(document);
        };
        Self { change: Rc::new(both), part: later.part, ..self }
    }

    pub fn live(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub fn after_earlier_steps(self, needs_earlier_steps: bool) -> Self {
        Self { needs_earlier_steps, ..self }
    }

    /// Says that the edit appends a changed copy of the item at `original`, a JSON Pointer into a list.
    pub fn copying_item(self, original: String, title: String) -> Self {
        Self { copied_item: Some(CopiedItem { original, title }), ..self }
    }

    pub fn only_if(self, condition: Precondition) -> Self {
        Self { condition: Some(condition), ..self }
    }

    pub fn of_status(self) -> Self {
        Self { part: Part::Status, ..self }
    }

    /// Also requires the value at a JSON Pointer to be as previewed.
    pub fn relying_on(mut self, pointer: &str) -> Self {
        self.basis.push(pointer.to_owned());
        self
    }

    pub fn applied_to(&self, document: &Value) -> Value {
        let mut edited = document.clone();
        (self.change)(&mut edited);
        edited
    }

    pub fn after(&self) -> Value {
        self.applied_to(&self.before)
    }

    pub fn is_change(&self) -> bool {
        self.after() != *self.before
    }
}

/// An annotation that another object must have.
#[derive(Clone)]
pub struct Precondition {
    pub key: Key,
    pub annotation: &'static str,
    pub value: String,
    pub otherwise: &'static str,
}

/// An object to create.
#[derive(Clone, Debug)]
pub struct Draft {
    pub key: Key,
    pub document: Value,
    /// The object that this is an edited copy of. The preview shows only the difference.
    pub original: Option<Value>,
}

impl Draft {
    /// A draft of exactly this document, without the plugin's label.
    pub fn of(key: Key, document: Value) -> Self {
        Self { key, document, original: None }
    }

    /// A new object, labelled as the plugin's.
    pub fn new(key: Key, api_version: &str, spec: Value) -> Self {
        let metadata = json!({"name": key.name, "namespace": key.namespace, "labels": {marks::MANAGED_BY: marks::MANAGER}});
        let document =
            json!({"apiVersion": api_version, "kind": key.kind.name(), "metadata": metadata, "spec": spec});
        Self::of(key, document)
    }
}
