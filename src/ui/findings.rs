//! Findings as a table, with the cure for each cause said once underneath.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use jiff::Timestamp;

use super::{BOLD, CYAN, DIM, Table, Ui, styled};
use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding};
use crate::object::Scope;

/// A longer table shows only the first rows of each cause.
const SCREEN_ROWS: usize = 16;
const ROWS_PER_CAUSE: usize = 3;
const MOST_CAUSES: usize = 10;
/// For more machines than this, a cure selects them instead of naming them.
const MOST_NAMES: usize = 3;

/// Findings with the same cause and the same cures.
struct Group<'a> {
    first: &'a Finding,
    all: Vec<&'a Finding>,
}

fn groups(findings: &[Finding]) -> Vec<Group<'_>> {
    let mut groups = BTreeMap::new();
    for finding in findings {
        let shapes: Vec<_> = finding.fixes.iter().map(Command::shape).collect();
        // A provider's own words are all that there is to say of these.
        let words = (finding.code == Code::NotProvisioned).then_some(&finding.message);
        let key = (finding.severity, finding.code, &finding.cause, finding.nic, shapes, words);
        groups.entry(key).or_insert_with(|| Group { first: finding, all: Vec::new() }).all.push(finding);
    }
    groups.into_values().collect()
}

/// What waits: its machine, or else the object itself.
fn subject(finding: &Finding) -> String {
    finding.machine.clone().unwrap_or_else(|| {
        let kind = finding.object.kind.name().to_lowercase();
        format!("{}/{}", if kind.ends_with("claim") { "claim" } else { &kind }, finding.object.name)
    })
}

pub fn waiting(ui: &Ui, findings: &[Finding], scope: &Scope, is_wide: bool, has_headers: bool) -> String {
    let groups = groups(findings);
    let is_abridged = !is_wide && has_headers && findings.len() > SCREEN_ROWS;
    let shown = groups.iter().take(if is_abridged { MOST_CAUSES } else { usize::MAX });
    let namespaces: BTreeSet<_> = findings.iter().map(|finding| &finding.object.namespace).collect();
    let has_namespaces = scope.namespace.is_none() && (!scope.files_only || namespaces.len() > 1);
    let headers = has_namespaces
        .then_some("NAMESPACE")
        .into_iter()
        .chain(["MACHINE", "CLUSTER", "NIC", "CAUSE", "AGE"]);
    let mut table = Table::new(headers.chain(["CODE", "MESSAGE"].into_iter().filter(|_| is_wide)));
    let now = Timestamp::now();
    for group in shown.clone() {
        let limit =
            if is_abridged && group.all.len() > ROWS_PER_CAUSE + 1 { ROWS_PER_CAUSE } else { usize::MAX };
        for finding in group.all.iter().take(limit) {
            let cells = [
                subject(finding),
                finding.cluster.clone().unwrap_or_default(),
                finding.nic.map(|nic| nic.to_string()).unwrap_or_default(),
                finding.cause.clone(),
                finding
                    .since
                    .map(|since| words::span(now.as_second() - since.as_second()))
                    .unwrap_or_default(),
            ];
            let namespace = has_namespaces.then(|| finding.object.namespace.clone());
            table.row(
                namespace.into_iter().chain(cells).chain(
                    [finding.code.to_string(), finding.message.clone()].into_iter().filter(|_| is_wide),
                ),
            );
        }
        if let Some(rest) = group.all.len().checked_sub(limit) {
            table.styled_row([styled(
                DIM,
                format!("... and {rest} more with this cause (-o wide lists them)"),
            )]);
        }
    }
    let mut text = table.render(has_headers);
    let unshown: usize = groups.iter().skip(shown.len()).map(|group| group.all.len()).sum();
    if unshown > 0 {
        text += &format!(
            "{}\n",
            styled(DIM, format!("... and {unshown} more with other causes (-o wide lists them)"))
        );
    }
    if has_headers {
        text.extend(shown.map(|group| cure(ui, group, findings, scope)));
    }
    text
}

fn cure(ui: &Ui, group: &Group, findings: &[Finding], scope: &Scope) -> String {
    let first = group.first;
    let who = words::some_of(group.all.iter().map(|finding| subject(finding)), 2);
    let is_alike = group.all.iter().all(|finding| finding.message == first.message);
    let headline = format!("{who}: {}", if is_alike { &first.message } else { &first.cause });
    let mut text = format!("\n{BOLD}{}{BOLD:#}", ui.data_paragraph("", Style::new(), headline));
    let (roomy, cramped): (Vec<_>, Vec<_>) =
        (0..first.fixes.len()).partition(|alternative| has_room(group, *alternative));
    for (rank, alternative) in roomy.into_iter().enumerate() {
        for (position, command) in commands(group, alternative, findings, scope).iter().enumerate() {
            let label = match (rank, position) {
                (0, 0) => "run",
                (_, 0) => " or",
                _ => "and",
            };
            text += &format!("  {} {}\n", styled(DIM, label), styled(CYAN, ui.command_line(command)));
        }
    }
    let partial = cramped.into_iter().filter_map(|alternative| {
        let fix = first.fixes.get(alternative)?;
        Some(Hint::run(
            format!("One pool has room for only {} of them; for the first", fix.room?),
            fix.clone(),
        ))
    });
    text.extend(partial.chain(first.hints.iter().cloned()).map(|hint| ui.data_paragraph("  ", DIM, hint)));
    text
}

/// Whether the pool that an alternative draws on can serve the whole group.
fn has_room(group: &Group, alternative: usize) -> bool {
    let mut needed = BTreeMap::new();
    group.all.iter().filter_map(|finding| finding.fixes.get(alternative)).all(|fix| {
        let count = needed.entry(&fix.namespace).and_modify(|count| *count += 1).or_insert(1);
        fix.room.is_none_or(|room| *count <= room)
    })
}

/// The fewest commands that apply one alternative to a whole group, and to nothing else.
fn commands(group: &Group, alternative: usize, findings: &[Finding], scope: &Scope) -> Vec<Command> {
    let fixes: Vec<_> = group.all.iter().filter_map(|finding| finding.fixes.get(alternative)).collect();
    let Some(shape) = fixes.first().map(|fix| fix.shape()).filter(|shape| shape.verb() == "claim") else {
        return fixes.into_iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    };
    let first = group.first;
    let narrowings = [
        scope.clone(),
        Scope { namespace: Some(first.object.namespace.clone()), ..scope.clone() },
        Scope {
            namespace: Some(first.object.namespace.clone()),
            cluster: first.cluster.clone(),
            ..scope.clone()
        },
    ];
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
    if let Some(narrowed) = narrowings.iter().find(selects_group).filter(|_| is_selectable) {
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
