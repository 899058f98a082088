//! What `status` and `check` found, with the limits of what they could see.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Ui;
use crate::advice::words;
use crate::diagnose::{self, Finding};
use crate::inventory::Inventory;
use crate::object::{Scope, json};

pub struct Verdict<'a> {
    pub complete: bool,
    pub findings: &'a [Finding],
    not_understood: BTreeSet<String>,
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

    pub fn to_json(&self, ui: &Ui) -> Value {
        let run = ui.invocation.borrow();
        let findings = self.findings.iter().map(|finding| {
            let mut object = json!(finding);
            json::set(
                &mut object,
                &["fixes"],
                Vec::from_iter(finding.fixes.iter().map(|it| run.command_line(it))),
            );
            json::set(
                &mut object,
                &["hints"],
                Vec::from_iter(finding.hints.iter().map(|it| run.sentence(it))),
            );
            object
        });
        let mut object = json!({"complete": self.complete, "findings": Vec::from_iter(findings)});
        json::set_list(&mut object, &["notUnderstood"], self.not_understood.iter().cloned());
        object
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
