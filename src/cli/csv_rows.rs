//! What every `--from-csv` does with its rows. Every row is checked before any is written.

use crate::advice::{Failure, FailureKind, Result, words};
use crate::object::Scope;
use crate::sheet::{Sheet, SheetRow};
use crate::ui::Ui;

/// Explaining an unknown name compares it with every object, so only this many names are explained.
const MOST_EXPLAINED: usize = 20;

/// The requests of the valid rows, and the failures of the other rows. `request` is told whether to explain
/// an unknown name.
pub(super) fn requests<R: SheetRow, T>(
    sheet: &Sheet<R>,
    scope: &Scope,
    request: impl Fn(&R, &Scope, bool) -> Result<T>,
) -> (Vec<T>, Vec<Failure>) {
    let at = |line, failure: Failure| failure.about(format!("line {line}")).at_line(Some(line));
    let mut failures =
        Vec::from_iter(sheet.bad_rows.iter().map(|it| at(it.line, Failure::unusable(&it.problem))));
    let mut requests = Vec::new();
    for row in &sheet.rows {
        let scope = Scope {
            namespace: row.namespace().map(str::to_owned).or_else(|| scope.namespace.clone()),
            ..scope.clone()
        };
        match request(row, &scope, failures.len() < sheet.bad_rows.len() + MOST_EXPLAINED) {
            Ok(request) => requests.push(request),
            Err(failure) => failures.push(at(row.line(), failure)),
        }
    }
    (requests, failures)
}

pub(super) fn refuse<R>(sheet: &Sheet<R>, mut failures: Vec<Failure>) -> Result<()> {
    failures.sort_by_key(|failure| failure.line);
    Failure::unless_empty(failures).map_err(|failure| match sheet.bad_rows.is_empty() {
        // The file could be parsed, so it is the requests in it that are refused.
        true => failure.of_kind(FailureKind::Refused),
        false => failure.hint("Fix the CSV file and run the command again. Nothing was written."),
    })
}

pub(super) fn warn_of_ignored_columns<R>(ui: &Ui, sheet: &Sheet<R>, supported: &str) {
    if !sheet.ignored.is_empty() {
        let ignored = words::some_of(sheet.ignored_names(), 20);
        ui.warn(format!(
            "These columns of the CSV file are ignored: {ignored}. The supported columns are {supported}."
        ));
    }
}
