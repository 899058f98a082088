//! The risk that a range frees more than the user meant.

use std::collections::BTreeSet;

use crate::advice::{Code, Note, words};
use crate::model::{ClaimEntry, UseChecker};
use crate::net::AddressRange;
use crate::object::marks::{self, Purpose};

/// A range may free leaked addresses and one block of reservations without a risk. A block is the
/// reservations with the same reason and the same Cluster, or with no Cluster.
pub(super) fn risk<'a>(
    checker: &UseChecker<'a>,
    range: AddressRange,
    entries: impl Iterator<Item = ClaimEntry<'a>>,
) -> Option<Note> {
    let mut blocks = BTreeSet::new();
    let mut others = Vec::new();
    for entry in entries.filter(|entry| !checker.is_going(entry)) {
        let label = entry.address().map_or_else(|| entry.label(), |address| address.to_string());
        let cluster = entry.cluster().map(|name| format!(" of Cluster {name}")).unwrap_or_default();
        match entry.purpose() {
            _ if entry.is_kept() => others.push(format!("{label} (annotated {})", marks::KEEP)),
            _ if entry.is_interrupted() => {}
            Some(Purpose::Reservation) => {
                let reason = match entry.reason() {
                    Some(reason) => format!("with the reason {reason:?}"),
                    None => "without a reason".to_owned(),
                };
                blocks.insert(format!("the reservations{cluster} {reason}"));
            }
            Some(Purpose::Endpoint) => others.push(format!("{label} (the endpoint{cluster})")),
            _ => others.extend(
                entry
                    .possible_external_user(&checker.known_addresses.fleet)
                    .map(|user| format!("{label} ({user})")),
            ),
        }
    }
    if blocks.len() <= 1 && others.is_empty() {
        return None;
    }
    let problem = format!(
        "releasing the range {range} would free {}",
        words::some_of(others.into_iter().chain(blocks), 5)
    );
    Some(Note::risk(
        Code::ReservationLost,
        problem,
        "Narrow the range to reservations that have the same reason, or list each address separately.",
    ))
}
