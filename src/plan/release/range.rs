//! What a range frees without the user having named it.

use std::collections::BTreeSet;

use crate::advice::{Code, Note, words};
use crate::model::{ClaimRecords, UseChecker};
use crate::net::AddressRange;
use crate::object::marks::{self, Purpose};

/// A range may take leaks, and one block of reservations: those with one reason, for one cluster or none.
pub(super) fn risk<'a>(
    checker: &UseChecker<'a>,
    range: AddressRange,
    entries: impl Iterator<Item = ClaimRecords<'a>>,
) -> Option<Note> {
    let mut blocks = BTreeSet::new();
    let mut others = Vec::new();
    for entry in entries.filter(|entry| !checker.is_going(entry)) {
        let label = entry.address().map_or_else(|| entry.label(), |address| address.to_string());
        let cluster = entry.cluster().map(|name| format!(" of cluster {name}")).unwrap_or_default();
        match entry.purpose() {
            _ if entry.is_kept() => others.push(format!("{label} (annotated {})", marks::KEEP)),
            _ if entry.is_unsettled() => {}
            Some(Purpose::Reservation) => {
                blocks.insert(format!(
                    "the reservations for {}{cluster}",
                    entry.reason().unwrap_or("no reason")
                ));
            }
            Some(Purpose::Endpoint) => others.push(format!("{label} (the endpoint{cluster})")),
            _ => others
                .extend(entry.unseen_user(&checker.ledger.fleet).map(|user| format!("{label} ({user})"))),
        }
    }
    if blocks.len() <= 1 && others.is_empty() {
        return None;
    }
    let problem = format!("the range {range} frees {}", words::some_of(others.into_iter().chain(blocks), 5));
    Some(Note::risk(
        Code::ReservationLost,
        problem,
        "Narrow the range to one reason's addresses, or name each address.",
    ))
}
