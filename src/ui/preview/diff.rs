//! Renders the difference between two documents as lines of YAML.

use serde_json::Value;
use similar::{Change, ChangeTag, TextDiff};

use crate::manifest::to_yaml;
use crate::object::{LAST_APPLIED, json};
use crate::ui::{DIM, GREEN, RED, styled};

const CONTEXT_LINES: usize = 2;
/// An excerpt of at most this many lines is shown whole.
const SHORT_EXCERPT: usize = 16;

/// Every line of a document that has no original.
pub(super) fn all_new(document: &Value) -> String {
    to_yaml(document).lines().map(|text| diff_line(ChangeTag::Insert, text)).collect()
}

/// What a long diff shows beside the changed lines.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Neighbours,
    /// Also the lines that open the maps and list items around a change.
    NeighboursAndParents,
}

/// A diff of the changed parts of a document, under the keys that lead to them.
pub(super) fn between(mut before: Value, mut after: Value, context: Context) -> String {
    for document in [&mut before, &mut after] {
        json::remove(document, &["metadata", "managedFields"]);
        json::remove(document, &["metadata", "annotations", LAST_APPLIED]);
    }
    drop_equal_keys(&mut before, &mut after, false);
    let before = yaml(&before);
    let after = yaml(&after);
    let diff = TextDiff::from_lines(&before, &after);
    let lines = Vec::from_iter(diff.iter_all_changes());
    let distance = if after.lines().count() <= SHORT_EXCERPT { SHORT_EXCERPT } else { CONTEXT_LINES };
    let mut shown = near_changes(&lines, distance);
    if context == Context::NeighboursAndParents {
        show_parents(&lines, &mut shown);
    }
    let mut text = String::new();
    let mut has_gap = false;
    for (line, is_shown) in lines.iter().zip(shown) {
        if is_shown {
            if has_gap {
                text += &diff_line(ChangeTag::Equal, "...");
            }
            text += &diff_line(line.tag(), line.value());
        }
        has_gap = !is_shown && !text.is_empty();
    }
    text
}

fn yaml(document: &Value) -> String {
    if document.as_object().is_some_and(|map| map.is_empty()) { String::new() } else { to_yaml(document) }
}

/// For each line, whether it is at most `distance` lines from a change.
fn near_changes(lines: &[Change<&str>], distance: usize) -> Vec<bool> {
    let is_near = |index: usize| {
        let mut around = lines.iter().take(index + distance + 1).skip(index.saturating_sub(distance));
        around.any(|line| line.tag() != ChangeTag::Equal)
    };
    (0..lines.len()).map(is_near).collect()
}

fn show_parents(lines: &[Change<&str>], shown: &mut [bool]) {
    // Going upwards, a line that is less deep than this encloses a change.
    let mut change_depth = 0;
    for (line, is_shown) in lines.iter().zip(shown).rev() {
        let depth = depth(line.value());
        let is_parent = depth < change_depth && !line.value().trim().is_empty();
        if is_parent || line.tag() != ChangeTag::Equal {
            *is_shown = true;
            change_depth = depth;
        }
    }
}

/// A list item counts as deeper than the key of its list, which has the same indentation.
fn depth(line: &str) -> usize {
    let text = line.trim_start_matches(' ');
    line.len() - text.len() + usize::from(text.starts_with("- "))
}

/// Lists are kept whole, because an item is known by its neighbours and its other keys.
fn drop_equal_keys(before: &mut Value, after: &mut Value, is_nested: bool) {
    let Value::Object(before) = before else { return };
    let Value::Object(after) = after else { return };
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

pub(super) fn diff_line(tag: ChangeTag, text: &str) -> String {
    let (sign, style) = match tag {
        ChangeTag::Equal => (' ', DIM),
        ChangeTag::Delete => ('-', RED),
        ChangeTag::Insert => ('+', GREEN),
    };
    format!("  {}\n", styled(style, format!("{sign} {}", text.trim_end_matches('\n'))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_deep_in_a_long_list_is_shown_under_its_parents() {
        let network = |id: &str, mtu: u32| json!({"id": id, "a": 1, "b": 2, "c": 3, "d": 4, "mtu": mtu});
        let document = |mtu| json!({"networks": [network("x", 1500), network("y", 1500), network("z", mtu)]});
        let text = between(document(1500), document(9000), Context::NeighboursAndParents);
        let text = anstream::adapter::strip_str(&text).to_string();
        let lines = Vec::from_iter(text.lines().map(str::trim));
        let expected =
            ["networks:", "...", "- id: z", "...", "c: 3", "d: 4", "-   mtu: 1500", "+   mtu: 9000"];
        assert_eq!(lines, expected);
    }
}
