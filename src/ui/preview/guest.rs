//! A guest's network before and after a change.

use similar::TextDiff;

use super::diff::diff_line;
use crate::guard::GuestChange;
use crate::ui::{CYAN, Ui, guest};

/// The diff of the guest's network. Absent if the network does not change.
pub(super) fn comparison(ui: &Ui, change: &GuestChange) -> Option<String> {
    let before = change.before.as_ref().map_or_else(|| vec!["not known".to_owned()], guest::lines);
    let after = guest::lines(&change.after);
    if before == after {
        return None;
    }
    let of_machine =
        change.example.as_ref().map(|name| format!(", as on Machine {name}")).unwrap_or_default();
    let note = guest::system_note(&change.after).map(|note| format!(", {note}")).unwrap_or_default();
    let mut text = ui.paragraph(
        "  ",
        CYAN,
        format!("network of the guest OS before (-{of_machine}) and after (+){note}"),
    );
    let before = Vec::from_iter(before.iter().map(String::as_str));
    let after = Vec::from_iter(after.iter().map(String::as_str));
    let changes = TextDiff::from_slices(&before, &after);
    text.extend(changes.iter_all_changes().map(|change| diff_line(change.tag(), change.value())));
    Some(text)
}
