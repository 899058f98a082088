//! What `status` and `check` found, with the limits of what they could see.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::advice::{Invocation, words};
use crate::diagnose::Finding;
use crate::inventory::{CLUSTER_LABEL, Inventory};
use crate::object::{Key, Scope, json, marks};
use crate::providers::{self, versions};

pub struct FindingsReport<'a> {
    pub complete: bool,
    pub now: jiff::Timestamp,
    pub findings: &'a [Finding],
    /// How many more findings there are, which annotations hide.
    pub silenced: usize,
    not_understood: BTreeSet<String>,
    unfilled: &'a BTreeSet<Key>,
    skipped: &'a [String],
    encrypted: &'a [String],
    missing_namespace: Option<&'a str>,
}

impl<'a> FindingsReport<'a> {
    pub fn new(inventory: &'a Inventory, scope: &Scope, findings: &'a [Finding]) -> Self {
        let missing_namespace = inventory.coverage.missing_namespace.as_deref();
        Self {
            complete: inventory.is_fully_read() && missing_namespace.is_none(),
            findings,
            now: inventory.now,
            not_understood: not_understood(inventory, scope),
            silenced: 0,
            unfilled: &inventory.unfilled,
            skipped: &inventory.files.skipped,
            encrypted: &inventory.files.encrypted,
            missing_namespace,
        }
    }

    pub fn to_json(&self, run: &Invocation) -> Value {
        let findings = self.findings.iter().map(|finding| finding.to_json(run));
        let mut object = json!({"complete": self.complete, "findings": Vec::from_iter(findings)});
        json::set_list(&mut object, &["notUnderstood"], self.not_understood.iter().cloned());
        json::set_list(&mut object, &["unfilled"], self.unfilled.iter().map(|key| json!(key)));
        json::set_list(&mut object, &["skipped"], self.skipped.iter().cloned());
        json::set_list(&mut object, &["encrypted"], self.encrypted.iter().cloned());
        if self.silenced > 0 {
            object["silenced"] = self.silenced.into();
        }
        object
    }

    /// The summary line. `claim` says what was found. `if_incomplete` continues that sentence if something could
    /// not be read.
    pub fn sentence(&self, claim: &str, if_incomplete: &str) -> String {
        if self.findings.is_empty()
            && let Some(namespace) = self.missing_namespace
        {
            return format!("Namespace {namespace} does not exist.");
        }
        let caveat = match (self.complete, self.unfilled.is_empty() && self.encrypted.is_empty()) {
            (false, _) => if_incomplete,
            (true, false) => ", but values that are variables, patched or encrypted were not checked",
            (true, true) => "",
        };
        let silenced = match self.silenced {
            0 => String::new(),
            count => format!(" The annotation {} hides {}.", marks::IGNORE, words::count(count, "finding")),
        };
        let unchecked = match words::join(&self.not_understood, ", ") {
            kinds if kinds.is_empty() => kinds,
            kinds => format!(
                " These kinds were not checked, because the plugin does not support them or \
                 their API version: {kinds}."
            ),
        };
        format!("{claim}{caveat}.{silenced}{unchecked}")
    }
}

/// The kinds in scope of which little or nothing is checked. The summary names them, so that it does not seem to
/// cover them.
fn not_understood(inventory: &Inventory, scope: &Scope) -> BTreeSet<String> {
    let of_clusters =
        inventory.clusters_in(scope).flat_map(|it| it.infrastructure.iter().chain(&it.control_plane));
    let machines = inventory.machines.iter().filter(|it| scope.admits(&it.object, Some(&it.cluster)));
    let others = inventory.other_machines.iter().map(|machine| &machine.object);
    let others = others.chain(inventory.infra_clusters.iter().map(|infra| &infra.object));
    let others = others.chain(inventory.pools.iter().map(|pool| &pool.object));
    let others = Vec::from_iter(others.filter(|object| scope.admits(object, object.label(CLUSTER_LABEL))));
    let claims = inventory.claims.iter().filter(|it| scope.admits(&it.object, it.cluster.as_deref()));
    let undecoded = inventory.undecoded.iter().filter(|key| scope.has_namespace(&key.namespace));
    let of_unknown_kinds = of_clusters
        .chain(machines.filter_map(|machine| machine.infrastructure.as_ref()))
        .chain(others.iter().map(|object| &object.key))
        .chain(claims.map(|claim| &claim.pool))
        .chain(undecoded)
        .filter(|key| !providers::understands(&key.kind));
    let of_namesakes =
        others.iter().filter(|object| !versions::is_known(&object.key.kind, &object.api_version));
    let of_unknown_versions =
        inventory.coverage.unknown_versions.keys().filter(|key| scope.has_namespace(&key.namespace));
    of_unknown_kinds
        .chain(of_namesakes.map(|object| &object.key))
        .chain(of_unknown_versions)
        .map(|key| key.kind.to_string())
        .collect()
}
