//! Reports how each job of a writing command ended.

use serde::Serialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::{DIM, GREEN, Ui, plain, styled};
use crate::advice::{Failure, FailureKind, words};
use crate::apply::{Outcome, Run};
use crate::guard::Forecast;
use crate::inventory::Host;
use crate::object::Key;
use crate::plan::Step;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report<'a> {
    dry_run: bool,
    changes: Vec<JobResult<'a>>,
    /// The outages and losses that the changes would cause, whether or not they were allowed.
    risks: Vec<Value>,
    /// What else `check` will report after the changes, and did not before.
    findings: Vec<Value>,
}

#[derive(Serialize)]
struct JobResult<'a> {
    object: &'a Key,
    #[serde(skip)]
    name: &'a str,
    summary: &'a str,
    outcome: Outcome,
    /// The addresses that are allocated for the object. In a dry run, the addresses that it would get now.
    addresses: Vec<std::net::IpAddr>,
    steps: Vec<Value>,
    done: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<Vec<String>>,
    #[serde(skip)]
    failure: Option<&'a Failure>,
    #[serde(skip)]
    wait_has_failed: bool,
    #[serde(skip)]
    must_finish: bool,
}

impl<'a> Report<'a> {
    pub fn new(ui: &Ui, runs: &'a [Run], forecast: &Forecast, dry_run: bool) -> Self {
        let invocation = ui.invocation.borrow();
        Self {
            dry_run,
            changes: runs.iter().map(|run| JobResult::new(ui, run, dry_run)).collect(),
            risks: forecast.risks.iter().map(|risk| risk.finding.to_json(&invocation)).collect(),
            findings: forecast.findings.iter().map(|finding| finding.to_json(&invocation)).collect(),
        }
    }

    /// The report as JSON, with the files that were rewritten.
    pub fn with_files(&self, files: &[&str]) -> Value {
        let mut report = json!(self);
        report["files"] = json!(files);
        report
    }

    fn count(&self, outcome: Outcome) -> usize {
        self.changes.iter().filter(|change| change.outcome == outcome).count()
    }

    /// One line for each job that succeeded.
    pub fn lines(&self) -> String {
        let line = |change: &JobResult| {
            let addresses =
                change.addresses.iter().filter(|address| !Host::Address(**address).is_in(change.summary));
            let addresses = match Vec::from_iter(addresses).as_slice() {
                [] => String::new(),
                [address] => format!("; address: {address}"),
                several => format!("; addresses: {}", words::join(several, ", ")),
            };
            let verdict = match change.outcome {
                Outcome::Changed => styled(GREEN, "done"),
                Outcome::Unchanged => styled(DIM, "unchanged"),
                Outcome::Planned => styled(DIM, "dry run"),
                Outcome::Failed | Outcome::Interrupted => return None,
            };
            Some(format!("{}: {}{addresses} ({verdict})\n", plain(change.name), plain(change.summary)))
        };
        self.changes.iter().filter_map(line).collect()
    }

    pub fn undo_lines(&self) -> String {
        if self.dry_run {
            return String::new();
        }
        let commands = self.changes.iter().flat_map(|it| it.undo.iter().flatten());
        let lines: String = commands.map(|command| format!("  {}\n", plain(command))).collect();
        if lines.is_empty() { lines } else { format!("To restore the previous setting, run:\n{lines}") }
    }

    pub fn explain_failures(&self, ui: &Ui) {
        let mut hints = Vec::new();
        for change in self.changes.iter().filter(|it| it.outcome == Outcome::Failed || !it.done.is_empty()) {
            let Some(failure) = change.failure else { continue };
            let done = (!change.done.is_empty())
                .then(|| format!("These steps were already done: {}.", change.done.join("; ")));
            let mut failure = failure.clone().about(change.name).details(done);
            failure.hints.retain(|hint| !hints.contains(hint));
            hints.extend(failure.hints.clone());
            ui.fail(&failure);
        }
    }

    /// Explains a failure with `-f`. The edits exist only in the output, so none of them has taken effect.
    pub fn explain_no_output(&self, ui: &Ui, outcome: &str) {
        self.explain_failures(ui);
        let cause = if self.count(Outcome::Interrupted) > 0 { "The command was interrupted. " } else { "" };
        ui.say(format!("{cause}{outcome} To finish the job, run the same command again."));
    }

    /// Says what went wrong, and what was and was not done.
    pub fn explain(&self, ui: &Ui) {
        self.explain_failures(ui);
        let counts = Outcome::VARIANTS.iter().map(|outcome| (self.count(*outcome), outcome));
        if self.changes.len() > 1 || self.count(Outcome::Interrupted) > 0 {
            let counts = counts.filter(|(count, _)| *count > 0);
            let counts = words::join(counts.map(|(count, word)| format!("{count} {word}")), ", ");
            ui.say(format!("Result: {counts}."));
        }
        if self.changes.iter().any(|change| change.wait_has_failed && !change.done.is_empty()) {
            ui.say(
                "The changes stay in place, although --wait has failed. Correct the cause of the error, or undo \
                 the changes.",
            );
        }
        let is_unfinished = |change: &JobResult| {
            change.outcome == Outcome::Interrupted
                || change.failure.is_some_and(|failure| failure.kind != FailureKind::Overtaken)
                    && !change.done.is_empty()
                    && !change.wait_has_failed
        };
        if self.changes.iter().any(|it| is_unfinished(it) && it.must_finish && !it.done.is_empty()) {
            ui.say(
                "Ports that belong together may now differ. To finish the job, run the same command again.",
            );
        } else if self.changes.iter().any(is_unfinished) {
            ui.say("It is safe to stop here. To finish the job, run the same command again.");
        }
    }
}

impl<'a> JobResult<'a> {
    fn new(ui: &Ui, run: &'a Run, dry_run: bool) -> Self {
        let (steps, expected) = run.job.expected_steps().unwrap_or_default();
        let outcome = run.outcome(dry_run);
        let is_undoable = !run.done.is_empty() || dry_run && run.failure.is_none();
        let undo = run.job.undo.as_ref().map(|commands| {
            if is_undoable { commands.iter().map(|it| ui.command_line(it)).collect() } else { Vec::new() }
        });
        let assignments = if dry_run { &expected } else { &run.assignments };
        let steps = if dry_run { steps } else { run.job.steps_given(assignments).unwrap_or(steps) };
        Self {
            object: &run.job.subject,
            name: &run.job.name,
            summary: &run.job.summary,
            outcome,
            addresses: assignments.values().map(|it| it.address()).collect(),
            steps: steps.iter().flat_map(step_as_json).collect(),
            done: &run.done,
            error: run.failure.as_ref().map(Failure::to_string),
            undo,
            failure: run.failure.as_ref(),
            wait_has_failed: run.wait_has_failed,
            must_finish: run.job.must_finish,
        }
    }
}

fn step_as_json(step: &Step) -> Vec<Value> {
    match step {
        Step::Create(draft) => vec![json!({"action": "create", "object": draft.key})],
        Step::Edit(edit) => vec![
            json!({"action": "patch", "object": edit.key, "patch": json_patch::diff(&edit.before, &edit.after())}),
        ],
        Step::Allocate(allocations) => allocations
            .iter()
            .map(|it| json!({"action": "reserve", "object": it.claim, "pool": it.pool.key()}))
            .collect(),
        Step::HandOver(handover) => vec![json!({"action": "answer", "object": handover.target.claim})],
        Step::Release(release) => vec![json!({"action": "delete", "object": release.claim})],
        Step::Announce(_)
        | Step::Bound(..)
        | Step::Touch(_)
        | Step::Require(_)
        | Step::Verify(_)
        | Step::Await(_)
        | Step::WithAssignments(_) => Vec::new(),
    }
}
