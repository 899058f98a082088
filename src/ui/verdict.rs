//! What `status` and `check` found, with the limits of what they could see.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::diagnose::{self, Finding};
use crate::inventory::{Inventory, Scope};
use crate::words;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict<'a> {
    pub complete: bool,
    pub findings: &'a [Finding],
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    not_understood: BTreeSet<String>,
    #[serde(skip)]
    missing_namespace: Option<&'a str>,
}

impl<'a> Verdict<'a> {
    pub fn new(inventory: &'a Inventory, scope: &Scope, findings: &'a [Finding]) -> Self {
        let missing_namespace = inventory.coverage.missing_namespace.as_deref();
        Self {
            complete: inventory.is_complete() && missing_namespace.is_none(),
            findings,
            not_understood: diagnose::not_understood(inventory, scope),
            missing_namespace,
        }
    }

    /// `claim` says what was found; `if_incomplete` goes on with it where something could not be read.
    pub fn sentence(&self, claim: &str, if_incomplete: &str) -> String {
        if let Some(namespace) = self.missing_namespace.filter(|_| self.findings.is_empty()) {
            return format!("Namespace {namespace} does not exist.");
        }
        let caveat = if self.complete { "" } else { if_incomplete };
        let unchecked = match words::join(&self.not_understood, ", ") {
            kinds if kinds.is_empty() => kinds,
            kinds => format!(" Not understood, and so not checked: {kinds}."),
        };
        format!("{claim}{caveat}.{unchecked}")
    }
}
