//! Groups findings by cause, and finds the fewest commands that fix each group.

use std::collections::{BTreeMap, BTreeSet};

use super::{Code, Finding};
use crate::advice::Command;
use crate::object::Scope;

/// For more machines than this, a fix selects them with `--all` instead of naming them.
const MOST_NAMES: usize = 3;

/// Findings with the same cause and the same fixes.
pub struct SharedCause<'a> {
    pub first: &'a Finding,
    pub all: Vec<&'a Finding>,
}

pub fn by_cause(findings: &[Finding]) -> Vec<SharedCause<'_>> {
    let mut groups = BTreeMap::new();
    for finding in findings {
        let shapes = (Vec::from_iter(finding.commands().map(Command::shape)), finding.fixes.len());
        let key = (finding.severity, finding.code, &finding.cause, finding.nic, shapes, &finding.detail);
        let group = groups.entry(key).or_insert_with(|| SharedCause { first: finding, all: Vec::new() });
        group.all.push(finding);
    }
    groups.into_values().collect()
}

/// Whether the pool of one alternative fix has enough free addresses for all the findings.
pub fn has_enough_free_addresses(group: &SharedCause, alternative: usize) -> bool {
    let mut needed = BTreeMap::new();
    group.all.iter().filter_map(|finding| finding.commands().nth(alternative)).all(|fix| {
        let count = needed.entry(&fix.namespace).and_modify(|count| *count += 1).or_insert(1);
        fix.room.is_none_or(|room| *count <= room)
    })
}

/// The fewest commands that apply one alternative fix to all the findings of a cause, and to nothing else.
pub fn commands(
    group: &SharedCause,
    alternative: usize,
    findings: &[Finding],
    scope: &Scope,
) -> Vec<Command> {
    let fixes: Vec<_> = group.all.iter().filter_map(|finding| finding.commands().nth(alternative)).collect();
    let Some(shape) = fixes.first().map(|fix| fix.shape()).filter(|shape| shape.verb() == "claim") else {
        return fixes.into_iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    };
    let first = group.first;
    let in_namespace = Scope { namespace: Some(first.object.namespace.clone()), ..scope.clone() };
    let in_cluster = Scope { cluster: first.cluster.clone(), ..in_namespace.clone() };
    let narrowings = [scope.clone(), in_namespace, in_cluster];
    let selects_group = |narrowed: &&Scope| {
        let is_inside = |finding: &Finding| {
            narrowed.has_namespace(&finding.object.namespace)
                && narrowed.has_cluster(finding.cluster.as_deref())
        };
        // Without --nic, the selection takes every NIC.
        let is_like = |finding: &Finding| {
            finding.code == first.code && (finding.nic == first.nic || first.nic.is_none())
        };
        group.all.iter().all(|finding| is_inside(finding))
            && findings.iter().filter(|finding| is_like(finding) && is_inside(finding)).count()
                == group.all.len()
    };
    let is_selectable = group.all.len() > MOST_NAMES && first.code != Code::AddressMissing;
    if is_selectable && let Some(narrowed) = narrowings.iter().find(selects_group) {
        return vec![shape.target("--all").scope(narrowed).option("--cause", first.code)];
    }
    let mut by_namespace = BTreeMap::new();
    for fix in fixes {
        let command = by_namespace
            .entry(&fix.namespace)
            .or_insert_with(|| shape.clone().namespace(fix.namespace.as_deref().unwrap_or_default()));
        let new_targets: Vec<_> =
            fix.targets.iter().filter(|target| !command.targets.contains(target)).cloned().collect();
        command.targets.extend(new_targets);
    }
    by_namespace.into_values().collect()
}
