//! The listings of `addresses` and `pools`.

pub mod addresses;
pub mod pools;

use std::collections::BTreeSet;

use crate::object::Scope;

/// Whether a table needs a column for the namespace, as kubectl's has with `-A`.
fn spans_namespaces<'a>(scope: &Scope, namespaces: impl Iterator<Item = &'a str>) -> bool {
    scope.namespace.is_none() && (!scope.files_only || namespaces.collect::<BTreeSet<_>>().len() > 1)
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
