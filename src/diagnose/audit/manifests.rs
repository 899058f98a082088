//! Faults of the files themselves: `conflicting-definition` and `unknown-field`.

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{Files, UnknownField};
use crate::net::has_variable;
use crate::object::Key;

/// A field that is less similar than this to every known field may come from a newer version of its API.
const LIKENESS: f64 = 0.55;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let files = &audit.inventory.files;
    let conflicts = files.conflicts.iter().map(|key| conflict(files, key));
    let all = conflicts.chain(files.unknown_fields.iter().filter_map(unknown_field));
    all.filter(|finding| audit.scope.has_namespace(&finding.object.namespace)).collect()
}

fn conflict(files: &Files, key: &Key) -> Finding {
    let places = words::some_of(files.places(key), 4);
    let message =
        format!("{key} has different definitions at {places}, and only the last definition was checked");
    // Names with variables may well differ once they are filled in.
    Finding::new(Code::ConflictingDefinition, key, message)
        .severity(if has_variable(&key.path()) { Severity::Info } else { Severity::Warning })
        .hint(
            "If the definitions are for different sites, check each site separately with -f or -k. \
             Otherwise keep only one definition.",
        )
}

fn unknown_field(field: &UnknownField) -> Option<Finding> {
    let (parent, name) = field.pointer.rsplit_once('/')?;
    let scored = field.known.iter().rev().map(|known| (likeness(name, known), known));
    let (score, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let key = &field.object;
    let parent = parent.trim_start_matches('/').replace('/', ".");
    let lead = format!("{parent} of {key} has no field {name}");
    let finding = match score >= LIKENESS {
        true => {
            Finding::new(Code::UnknownField, key, format!("{lead}; did you mean {nearest}?")).warning().hint(
                "Correct the field's name. The API server rejects or drops an unknown field, so its value \
                 has no effect.",
            )
        }
        false => Finding::new(
            Code::UnknownField,
            key,
            format!("{lead} in any API version that this plugin knows; the most similar field is {nearest}"),
        )
        .severity(Severity::Info)
        .hint("Correct or remove the field, unless your version of the provider is newer and supports it."),
    };
    Some(Finding { location: field.place.clone(), ..finding })
}

/// How similar two field names are, from 0 to 1. A shortened name, such as `exclude`, counts as similar.
fn likeness(typed: &str, known: &str) -> f64 {
    let typed = typed.to_lowercase().replace(['_', '-'], "");
    let known = known.to_lowercase();
    let is_stem = typed.len() > 3 && known.starts_with(typed.trim_end_matches('s'));
    strsim::normalized_damerau_levenshtein(&typed, &known).max(if is_stem { LIKENESS } else { 0.0 })
}
