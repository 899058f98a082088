//! What is known of the manifests, beyond the objects in them.

use std::collections::BTreeMap;

use crate::object::{ItemId, Key, Place};

#[derive(Clone, Default)]
pub struct Files {
    /// Each place where an object is written. The last one counts.
    pub copies: BTreeMap<Key, Vec<(ItemId, Place)>>,
    /// The objects whose copies differ.
    pub conflicts: Vec<Key>,
    /// Those with a variable in their name or namespace.
    pub variably_named: Vec<Key>,
    pub unknown_fields: Vec<UnknownField>,
    /// The files that are not manifests.
    pub skipped: Vec<String>,
    /// A file that was named by itself is not YAML until its variables are filled in.
    pub names_template: bool,
}

/// One that no known release of its kind has.
#[derive(Clone)]
pub struct UnknownField {
    pub object: Key,
    pub pointer: String,
    /// Those that may stand in its place.
    pub known: Vec<&'static str>,
    pub place: Option<Place>,
}

impl Files {
    pub fn place(&self, key: &Key) -> Option<&Place> {
        Some(&self.copies.get(key)?.last()?.1)
    }

    pub fn items(&self, key: &Key) -> impl DoubleEndedIterator<Item = ItemId> + use<'_> {
        self.copies.get(key).into_iter().flatten().map(|(id, _)| *id)
    }

    pub fn places(&self, key: &Key) -> impl Iterator<Item = &Place> + use<'_> {
        self.copies.get(key).into_iter().flatten().map(|(_, place)| place)
    }
}
