//! Findings as a table, with the fix for each cause printed once below it.

use std::collections::BTreeSet;

use anstyle::Style;

use super::table::{TableLayout, cell};
use super::{BOLD, CYAN, DIM, Table, Ui, plain, styled};
use crate::advice::{Hint, words};
use crate::diagnose::fixes::{SharedCause, by_cause, commands, has_enough_free_addresses};
use crate::diagnose::{Finding, FindingsReport};
use crate::object::Scope;

/// A longer table shows only the first rows of each cause.
const SCREEN_ROWS: usize = 16;
const ROWS_PER_CAUSE: usize = 3;
const MOST_CAUSES: usize = 10;

/// The name of what is waiting: the finding's machine, or else its object.
pub fn subject(finding: &Finding) -> String {
    finding.machine.clone().unwrap_or_else(|| {
        let kind = finding.object.kind.name().to_lowercase();
        format!("{}/{}", if kind.ends_with("claim") { "claim" } else { &kind }, finding.object.name)
    })
}

/// The names of the waiting machines, each once, for `-o name`.
pub fn names(findings: &[Finding]) -> String {
    let machines = findings.iter().filter_map(|it| Some((&it.object.namespace, it.machine.as_ref()?)));
    BTreeSet::from_iter(machines).into_iter().map(|(_, name)| plain(name) + "\n").collect()
}

pub fn waiting(ui: &Ui, verdict: &FindingsReport, scope: &Scope, layout: TableLayout) -> String {
    let TableLayout { is_wide, is_csv, has_headers, .. } = layout;
    let findings = verdict.findings;
    let groups = by_cause(verdict.findings);
    let is_abridged = !is_wide && has_headers && findings.len() > SCREEN_ROWS;
    let shown = groups.iter().take(if is_abridged { MOST_CAUSES } else { usize::MAX });
    let namespaces = findings.iter().map(|it| &*it.object.namespace);
    let has_hosts = is_csv || findings.iter().any(|finding| finding.host.is_some());
    let has_deadlines = is_csv || findings.iter().any(|finding| finding.replaced_at.is_some());
    let headers = format!(
        "MACHINE{} CLUSTER NIC CAUSE AGE{}",
        if has_hosts { " HOST" } else { "" },
        if has_deadlines { " REPLACED" } else { "" }
    );
    let mut table = Table::of_objects(&headers, "CODE MESSAGE", layout, scope, namespaces)
        .with_headings(&[("REPLACED", "REMEDIATION")])
        .dropping_if_narrow(&["CLUSTER", "AGE", "HOST"])
        .truncating_if_narrow("CAUSE");

    for group in shown.clone() {
        let limit =
            if is_abridged && group.all.len() > ROWS_PER_CAUSE + 1 { ROWS_PER_CAUSE } else { usize::MAX };
        for finding in group.all.iter().take(limit) {
            let first = [finding.object.namespace.clone(), subject(finding)].into_iter();
            table.row(
                first
                    .chain(has_hosts.then(|| finding.host.clone().unwrap_or_default()))
                    .chain([
                        finding.cluster.clone().unwrap_or_default(),
                        finding.link.clone().unwrap_or_else(|| cell(finding.nic)),
                        finding.cause.clone(),
                        cell(
                            finding
                                .since
                                .map(|since| words::span(verdict.now.as_second() - since.as_second())),
                        ),
                    ])
                    .chain(
                        has_deadlines
                            .then(|| cell(finding.replaced_at.map(|it| words::due(it, verdict.now)))),
                    )
                    .chain([finding.code.to_string(), finding.placed(&finding.message)]),
            );
        }
        if let Some(rest) = group.all.len().checked_sub(limit) {
            table.remark(styled(DIM, format!("... and {rest} more with this cause (-o wide lists them)")));
        }
    }
    let mut text = table.print(layout);
    let unshown: usize = groups.iter().skip(shown.len()).map(|group| group.all.len()).sum();
    if unshown > 0 {
        text += &styled(DIM, format!("... and {unshown} more with other causes (-o wide lists them)"));
        text.push('\n');
    }
    if has_headers && !is_csv {
        text.extend(shown.map(|group| advice(ui, group, findings, scope)));
    }
    text
}

fn advice(ui: &Ui, group: &SharedCause, findings: &[Finding], scope: &Scope) -> String {
    let first = group.first;
    let place =
        |finding: &Finding| finding.location.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    let who = words::some_of(group.all.iter().map(|finding| subject(finding) + &place(finding)), 2);
    let is_alike = group.all.iter().all(|finding| finding.message == first.message);
    let headline = match &first.detail {
        _ if is_alike => format!("{who}: {}", first.message),
        Some(detail) => format!("{who}: {}: {detail}", first.cause),
        None => format!("{who}: {}", first.cause),
    };
    let headline = format!("{headline} [{}]", first.code);
    let headline = format!("\n{BOLD}{}{BOLD:#}", ui.data_paragraph("", Style::new(), headline));
    let (roomy, cramped): (Vec<_>, Vec<_>) =
        (0..first.commands().count()).partition(|alternative| has_enough_free_addresses(group, *alternative));
    let (fixes, unconfirmed_fixes) = roomy.split_at(roomy.partition_point(|it| *it < first.fixes.len()));
    let lines = |alternatives: &[usize], opening| {
        let mut text = String::new();
        for (rank, alternative) in alternatives.iter().enumerate() {
            for (position, command) in commands(group, *alternative, findings, scope).iter().enumerate() {
                let label = match (rank, position) {
                    (0, 0) => opening,
                    (_, 0) => " or",
                    _ => "and",
                };
                text += &format!("  {} {}\n", styled(DIM, label), styled(CYAN, ui.command_line(command)));
            }
        }
        text
    };
    let mut command_text = lines(fixes, "run");
    if !unconfirmed_fixes.is_empty() {
        let condition = "The plugin cannot tell whether the fix below suits the NIC's network. Check that before you run it:";
        command_text += &ui.data_paragraph("  ", DIM, condition);
        command_text += &lines(unconfirmed_fixes, "   ");
    }
    let partial = cramped.into_iter().filter_map(|alternative| {
        let fix = first.commands().nth(alternative)?;
        let room = fix.room?;
        let advice = format!(
            "The pool in the following command has enough free addresses for only {room} of these {} \
             Machines. To fix the first Machine, run",
            group.all.len()
        );
        Some(Hint::run(advice, fix.clone()))
    });
    // Hints can differ between the findings, because a hint may name one machine's host or MachineDeployment.
    let mut hints = first.hints.clone();
    for hint in group.all.iter().take(ROWS_PER_CAUSE).flat_map(|finding| &finding.hints) {
        if !hints.contains(hint) {
            hints.push(hint.clone());
        }
    }
    hints.extend(first.fix_condition.map(Hint::from));
    let advice: String = partial.chain(hints).map(|hint| ui.data_paragraph("  ", DIM, hint)).collect();
    if first.fix_condition.is_some() {
        headline + &advice + &command_text
    } else {
        headline + &command_text + &advice
    }
}
