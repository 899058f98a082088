//! Shows what a plan would change, before anything is written.

mod diff;
mod guest;

use std::collections::HashMap;

use serde_json::Value;

use self::diff::Context;
use super::{BOLD, CYAN, DIM, Ui, YELLOW, plain, styled, summary};
use crate::advice::{Hint, Note, Result, words};
use crate::guard::Forecast;
use crate::inventory::{Assignment, Host};
use crate::object::{Draft, Edit, Key, json};
use crate::plan::{AddressChoice, Allocation, Job, Step};

/// A larger batch shows this many jobs in full, and one line for each of the others.
const FULL_JOBS: usize = 5;
/// How many lines fit on a small terminal, besides the command and the prompt.
const SCREEN_LINES: usize = 22;

/// Where a command writes.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Cluster {
        context: &'a str,
    },
    Files,
    /// The manifests are edited, and their addresses are allocated in the cluster.
    FilesAndCluster {
        context: &'a str,
    },
}

/// Prints the preview. Returns whether it is so long that the caller should print its [`summary`] last.
pub fn show(
    ui: &Ui,
    jobs: &[&Job],
    forecast: &Forecast,
    destination: Destination,
    in_full: bool,
) -> Result<bool> {
    let heading = match destination {
        Destination::Cluster { context } => format!("Changes in context {context}:"),
        Destination::Files => "Changes to the files:".to_owned(),
        Destination::FilesAndCluster { context } => {
            format!("Changes to the files, with addresses allocated in context {context}:")
        }
    };
    let mut text = format!("{}\n", styled(BOLD, heading));
    for (position, job) in jobs.iter().enumerate() {
        let (steps, assignments) = job.expected_steps()?;
        if in_full || position < FULL_JOBS {
            text += &format!("\n{}", ui.paragraph(&format!("{}: ", plain(&job.name)), BOLD, &job.summary));
            text.extend(forecast.guests.get(&job.subject).and_then(|change| guest::comparison(ui, change)));
            text.extend(steps.iter().map(|step| describe(ui, step)));
        } else {
            let addresses = assignments
                .values()
                .map(Assignment::address)
                .filter(|it| !Host::Address(*it).is_in(&job.summary));
            let addresses: String = addresses.map(|address| format!(", currently {address}")).collect();
            let gap = if position == FULL_JOBS { "\n" } else { "" };
            text += &format!("{gap}{}: {}{addresses}\n", plain(&job.name), plain(&job.summary));
        }
    }
    if !in_full && jobs.len() > FULL_JOBS {
        text += &format!("{}\n", styled(DIM, "(-o wide shows every diff.)"));
    }
    text += &notes(ui, jobs);
    text.extend(forecast.estimates.iter().map(|estimate| ui.paragraph("", DIM, estimate)));
    text.push('\n');
    ui.show(&text);
    Ok(text.lines().count() > SCREEN_LINES)
}

/// Prints what the jobs do in total.
pub fn summary(ui: &Ui, jobs: &[&Job], destination: Destination) -> Result<()> {
    ui.show(&ui.paragraph("Summary: ", BOLD, summary::of(jobs, destination)?));
    Ok(())
}

/// Renders each note once. A note that applies to only some of the jobs begins with their names.
fn notes(ui: &Ui, jobs: &[&Job]) -> String {
    let mut notes = Vec::<(&Note, Vec<&str>)>::new();
    let mut positions = HashMap::new();
    for (note, job) in jobs.iter().flat_map(|job| job.notes.iter().map(move |note| (note, job))) {
        let position = *positions.entry(note).or_insert(notes.len());
        match notes.get_mut(position) {
            Some((_, names)) if names.last() == Some(&job.name.as_str()) => {}
            Some((_, names)) => names.push(&job.name),
            None => notes.push((note, vec![&job.name])),
        }
    }
    notes.sort_by_key(|(note, _)| matches!(note, Note::Warning(_)));
    let lines = notes.into_iter().filter_map(|(note, names)| {
        let about =
            if names.len() == jobs.len() { String::new() } else { format!("{}: ", words::some_of(names, 2)) };
        let (label, style, hint) = match note {
            Note::Effect(hint) | Note::Estimate(hint) => ("", DIM, hint),
            Note::Warning(hint) => ("Warning: ", YELLOW, hint),
            // Risks are shown last, together with the risks that the guard predicts.
            Note::Risk(_) => return None,
        };
        Some(ui.paragraph(label, style, Hint { text: about + &hint.text, command: hint.command.clone() }))
    });
    let lines: String = lines.collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

fn describe(ui: &Ui, step: &Step) -> String {
    let line = |text: String| ui.paragraph("  ", CYAN, &text);
    match step {
        Step::Create(draft) => creation(ui, draft),
        Step::Edit(edit) => patch(ui, edit),
        Step::Allocate(allocations) => allocations.iter().map(|it| line(reservation(it))).collect(),
        Step::HandOver(it) => line(format!("allocate {} for {}", address(&it.target), it.target.claim)),
        Step::Release(release) => {
            let ip_addresses = release.ip_addresses.iter().map(|(key, _)| key);
            let keys = release.uid.iter().map(|_| &release.claim).chain(ip_addresses);
            let touches = release.publishers.iter().map(|publisher| line(touch(&publisher.key)));
            touches.chain(keys.map(|key| line(format!("delete {key}")))).collect()
        }
        Step::Announce(edit) => line(format!(
            "annotate {} temporarily, so that other runs of this plugin do not interfere",
            edit.key
        )),
        Step::Touch(key) => line(touch(key)),
        Step::Await(check) => line(format!("wait until {}", check.goal)),
        Step::Bound(..) | Step::Require(_) | Step::Verify(_) | Step::WithAssignments(_) => String::new(),
    }
}

fn creation(ui: &Ui, draft: &Draft) -> String {
    let Some(original) = &draft.original else {
        let heading = ui.paragraph("  ", CYAN, format!("create {}", draft.key));
        return heading + &draft.document.get("spec").map(diff::all_new).unwrap_or_default();
    };
    let name = json::text(original, "/metadata/name").unwrap_or_default();
    let heading = ui.paragraph("  ", CYAN, format!("create {}, a copy of {name} with:", draft.key));
    heading + &diff::between(only_spec(original), only_spec(&draft.document), Context::NeighboursAndParents)
}

fn only_spec(document: &Value) -> Value {
    let mut part = Value::Null;
    json::set(&mut part, &["spec"], document.get("spec").cloned());
    part
}

fn patch(ui: &Ui, edit: &Edit) -> String {
    let mut text = ui.paragraph("  ", CYAN, format!("patch {}", edit.key));
    let mut after = edit.after();
    let copy = edit.copied_item.as_ref().and_then(|item| {
        let original = edit.before.pointer(&item.original)?.clone();
        let (list, _) = item.original.rsplit_once('/')?;
        let copy = after.pointer_mut(list)?.as_array_mut()?.pop()?;
        let heading = ui.paragraph("  ", CYAN, format!("and add {} with:", item.title));
        Some(heading + &diff::between(original, copy, Context::NeighboursAndParents))
    });
    let context = if copy.is_some() { Context::NeighboursAndParents } else { Context::Neighbours };
    text += &diff::between(Value::clone(&edit.before), after, context);
    text.extend(copy);
    text
}

fn touch(key: &Key) -> String {
    format!("touch {key}, so that a concurrent run of this plugin has to read it again")
}

fn address(allocation: &Allocation) -> String {
    let host =
        allocation.expected_assignment().map_or(String::new(), |assignment| assignment.host.to_string());
    match allocation.choice {
        AddressChoice::Exact(_) => host,
        AddressChoice::Next(_) => format!("the next free address ({host} at the moment)"),
        AddressChoice::ProvidersChoice => "an address".into(),
    }
}

fn reservation(allocation: &Allocation) -> String {
    format!(
        "allocate {} from {}, with {} {}",
        address(allocation),
        allocation.pool.key(),
        allocation.claim.kind,
        allocation.claim.name
    )
}
