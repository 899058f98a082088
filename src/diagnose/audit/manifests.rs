//! Faults of the files themselves: `conflicting-definition` and `unknown-field`.

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{Files, UnknownField};
use crate::net::has_variable;
use crate::object::Key;

/// A field that is less like any known one may be a newer release's.
const LIKENESS: f64 = 0.55;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let files = &audit.inventory.files;
    let conflicts = files.conflicts.iter().map(|key| conflict(files, key));
    let all = conflicts.chain(files.unknown_fields.iter().filter_map(unknown_field));
    all.filter(|finding| audit.scope.has_namespace(&finding.object.namespace)).collect()
}

fn conflict(files: &Files, key: &Key) -> Finding {
    let places = words::some_of(files.places(key), 4);
    let message = format!(
        "{key} is defined differently at {places}; the last hides the others, which were not checked"
    );
    // Names with variables may well differ once they are filled in.
    Finding::new(Code::ConflictingDefinition, key, message)
        .severity(if has_variable(&key.path()) { Severity::Info } else { Severity::Warning })
        .hint("If they are for different sites, check each by itself, with -f or -k. Otherwise keep one.")
}

fn unknown_field(field: &UnknownField) -> Option<Finding> {
    let (parent, name) = field.pointer.rsplit_once('/')?;
    let scored = field.known.iter().rev().map(|known| (likeness(name, known), known));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let key = &field.object;
    let parent = parent.trim_start_matches('/').replace('/', ".");
    let lead = format!("{parent} of {key} has no field {name}");
    let finding = match score >= LIKENESS {
        true => Finding::new(Code::UnknownField, key, format!("{lead}; did you mean {nearest}?"))
            .warning()
            .hint("Mend it: the API server refuses or drops such a field, so its value has no effect."),
        false => Finding::new(
            Code::UnknownField,
            key,
            format!("{lead} in any release that this plugin knows; the nearest is {nearest}"),
        )
        .severity(Severity::Info)
        .hint("Unless your provider is newer and has it, mend it or take it out."),
    };
    Some(Finding { location: field.place.clone(), ..finding })
}

/// From 0 to 1. A name that was cut short, as `exclude` is, counts as alike.
fn likeness(typed: &str, known: &str) -> f64 {
    let typed = typed.to_lowercase().replace(['_', '-'], "");
    let known = known.to_lowercase();
    let is_stem = typed.len() > 3 && known.starts_with(typed.trim_end_matches('s'));
    strsim::normalized_damerau_levenshtein(&typed, &known).max(if is_stem { LIKENESS } else { 0.0 })
}
