//! Shows what a plan would change, before anything is written.

use std::collections::HashMap;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{BOLD, CYAN, DIM, GREEN, RED, Ui, YELLOW, plain, styled, summary};
use crate::advice::{Hint, Note, Result, words};
use crate::inventory::{Assignment, Host};
use crate::manifest::to_yaml;
use crate::object::{Edit, Key, LAST_APPLIED, json};
use crate::plan::{AddressChoice, Allocation, Job, Step};

/// A larger batch shows this many jobs in full, and one line for each of the others.
const FULL_JOBS: usize = 5;
const CONTEXT_LINES: usize = 2;
/// What a small terminal shows beside the command and the question.
const SCREEN_LINES: usize = 22;

/// `place` completes "Changes …". A long preview gives its summary, which is to come last.
pub fn show(
    ui: &Ui,
    jobs: &[&Job],
    estimates: &[String],
    place: &str,
    in_full: bool,
) -> Result<Option<String>> {
    let mut text = format!("{}\n", styled(BOLD, format!("Changes {place}:")));
    for (position, job) in jobs.iter().enumerate() {
        let (steps, assignments) = job.expected_steps()?;
        if in_full || position < FULL_JOBS {
            text += &format!("\n{}", ui.paragraph(&format!("{}: ", plain(&job.name)), BOLD, &job.summary));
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
    text.extend(estimates.iter().map(|estimate| ui.paragraph("", DIM, estimate)));
    text.push('\n');
    ui.show(&text);
    let summary = (text.lines().count() > SCREEN_LINES).then(|| summary::of(jobs, place)).transpose()?;
    Ok(summary.map(|summary| ui.paragraph("In all: ", BOLD, summary)))
}

/// Each note once, with the jobs that it is about unless it is about all.
fn notes(ui: &Ui, jobs: &[&Job]) -> String {
    let (mut notes, mut positions) = (Vec::<(&Note, Vec<&str>)>::new(), HashMap::new());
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
            // Risks come last, with those that the guard has found.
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
        Step::Create(draft) => {
            let spec = draft.document.get("spec").map(to_yaml).unwrap_or_default();
            line(format!("create {}", draft.key))
                + &spec.lines().map(|text| diff_line(ChangeTag::Insert, text)).collect::<String>()
        }
        Step::Edit(edit) => line(format!("patch {}", edit.key)) + &diff(edit),
        Step::Allocate(allocations) => allocations.iter().map(|it| line(reservation(it))).collect(),
        Step::HandOver(it) => {
            line(format!("answer {} with {}", it.target.claim, address(&it.target).trim_end_matches(',')))
        }
        Step::Release(release) => {
            let records = release.records.iter().map(|(key, _)| key);
            let keys = release.uid.iter().map(|_| &release.claim).chain(records);
            let touches = release.publishers.iter().map(|publisher| line(touch(&publisher.key)));
            touches.chain(keys.map(|key| line(format!("delete {key}")))).collect()
        }
        Step::Announce(edit) => line(format!("annotate {} meanwhile, to hold off other runs", edit.key)),
        Step::Touch(key) => line(touch(key)),
        Step::Await(check) => line(format!("wait until {}", check.goal)),
        Step::Answered(..) | Step::Require(_) | Step::WithAssignments(_) => String::new(),
    }
}

fn touch(key: &Key) -> String {
    format!("touch {key}, to hold off other runs")
}

fn address(allocation: &Allocation) -> String {
    let host =
        allocation.expected_assignment().map_or(String::new(), |assignment| assignment.host.to_string());
    match allocation.choice {
        AddressChoice::Exact(_) => host,
        AddressChoice::Next(_) => format!("the next free, currently {host},"),
        AddressChoice::ProvidersChoice => "an address".into(),
    }
}

fn reservation(allocation: &Allocation) -> String {
    format!(
        "reserve {} in {}, as claim {}",
        address(allocation),
        allocation.pool.key(),
        allocation.claim.name
    )
}

/// A diff of the changed part of an object, under the keys that lead to it.
fn diff(edit: &Edit) -> String {
    let (mut before, mut after) = (Value::clone(&edit.before), edit.after());
    for document in [&mut before, &mut after] {
        json::remove(document, &["metadata", "managedFields"]);
        json::remove(document, &["metadata", "annotations", LAST_APPLIED]);
    }
    drop_equal_keys(&mut before, &mut after, false);
    let yaml = |value: &Value| {
        if value.as_object().is_some_and(|map| map.is_empty()) { String::new() } else { to_yaml(value) }
    };
    let (before, after) = (yaml(&before), yaml(&after));
    let diff = TextDiff::from_lines(&before, &after);
    // A short excerpt is shown whole, so that the path to the change stays visible.
    let context = if after.lines().count() <= 16 { 16 } else { CONTEXT_LINES };
    let hunks = diff.grouped_ops(context).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        changes.map(|change| diff_line(change.tag(), change.value())).collect::<String>()
    });
    hunks.collect::<Vec<_>>().join(&diff_line(ChangeTag::Equal, "..."))
}

/// Lists are kept whole, because an item is known by its neighbours and its other keys.
fn drop_equal_keys(before: &mut Value, after: &mut Value, is_nested: bool) {
    let (Value::Object(before), Value::Object(after)) = (before, after) else { return };
    let equal = before.iter().filter(|(key, value)| after.get(*key) == Some(value));
    let mut equal: Vec<_> = equal.map(|(key, value)| (value.to_string().len(), key.clone())).collect();
    // `{}` would read as if the map were emptied, so its shortest entry stays.
    equal.sort();
    let kept = usize::from(is_nested && equal.len() == before.len().min(after.len()));
    for (_, key) in equal.iter().skip(kept) {
        before.shift_remove(key);
        after.shift_remove(key);
    }
    for (key, old) in before {
        if let Some(new) = after.get_mut(key).filter(|new| *new != old) {
            drop_equal_keys(old, new, true);
        }
    }
}

fn diff_line(tag: ChangeTag, text: &str) -> String {
    let (sign, style) = match tag {
        ChangeTag::Equal => (' ', DIM),
        ChangeTag::Delete => ('-', RED),
        ChangeTag::Insert => ('+', GREEN),
    };
    format!("  {}\n", styled(style, format!("{sign} {}", text.trim_end_matches('\n'))))
}
