//! Edits block mappings and lists. An entry's text runs to the end of its last line.

use serde_json::Value;
use serde_saphyr::granit_parser::ScalarStyle;

use super::{Editor, Step, inline_like};
use crate::manifest::emit::Context;
use crate::manifest::layout::{BLANKS, column, comments, line_end, rest, slice, without_last_line};
use crate::manifest::tree::{Content, Entry, Key, Node};

/// Whether the node is a block collection and can stay one.
pub fn is_editable(node: &Node, wanted: &Value) -> bool {
    match (&node.content, wanted) {
        (Content::Mapping { flow: false, .. }, Value::Object(fields)) => !fields.is_empty(),
        (Content::Sequence { flow: false, .. }, Value::Array(items)) => !items.is_empty(),
        _ => false,
    }
}

impl<'a> Editor<'a> {
    pub(super) fn block_collection(&mut self, node: &Node, wanted: &Value) {
        let column = column(self.text, node.start);
        let new_line = self.style.new_line(column);
        let out_start = self.out.len();
        let mut previous_end = None;
        for step in self.steps(node, wanted) {
            let entry = match step {
                Step::Keep(entry, _) | Step::Copy(entry) | Step::Remove(entry) => entry,
                Step::Insert(key, value) => {
                    self.out += &new_line;
                    self.out += &self.style.entry(key, value, column);
                    continue;
                }
            };
            let end = line_end(self.text, entry.value.end);
            let gap = previous_end
                .replace(end)
                .map_or(new_line.as_str(), |from| slice(self.text, from..entry.start));
            match step {
                Step::Keep(_, value) => {
                    self.out += gap;
                    self.copy(entry.start..entry.slot);
                    self.block_value(entry, value, column);
                }
                Step::Remove(_) => {
                    self.out += without_last_line(gap);
                    // A merge key that is removed is replaced with its values, so its comments still apply.
                    if entry.key == Key::Merge {
                        for remark in comments(slice(self.text, entry.value.end..end)) {
                            self.out += &new_line;
                            self.out += remark.trim_start();
                        }
                    }
                    self.note_removal(&entry.value);
                }
                _ => {
                    self.out += gap;
                    self.copy(entry.start..end);
                }
            }
        }
        // The first line continues what is already written: indentation, or a list's dash.
        let written = rest(&self.out, out_start);
        let lead = written.len() - written.trim_start_matches(BLANKS).len();
        self.out.drain(out_start..out_start + lead);
    }

    fn block_value(&mut self, entry: &Entry, wanted: &Value, column: usize) {
        let node = &entry.value;
        let end = line_end(self.text, node.end);
        let has_content =
            || !node.entries().is_empty() || slice(self.text, node.start..node.end).contains('#');
        if self.is_current(node, wanted) {
            self.copy(entry.slot..end);
        } else if is_editable(node, wanted) {
            self.copy(entry.slot..node.start);
            self.block_collection(node, wanted);
        } else if self.is_editable_flow(node, wanted) && has_content() {
            self.copy(entry.slot..node.start);
            self.flow_collection(node, wanted);
            self.copy(node.end..end);
        } else if let Some(literal) = self.edited_literal(node, wanted) {
            self.note_change(node, wanted);
            self.copy(entry.slot..node.start);
            self.out += &literal;
        } else {
            self.note_removal(node);
            self.replace_block_value(entry, wanted, column);
        }
    }

    fn replace_block_value(&mut self, entry: &Entry, wanted: &Value, column: usize) {
        let node = &entry.value;
        let fresh = match entry.key {
            Key::Item => self.style.after_dash(wanted, column),
            _ => self.style.after_key(wanted, column),
        };
        let was_inline_scalar =
            matches!(node.content, Content::Scalar { style, .. } if !is_block_scalar(style));
        let stays_inline = !wanted.is_array() && !wanted.is_object() && !fresh.contains(self.style.newline);
        if was_inline_scalar && stays_inline && !node.tagged && node.start < node.end {
            self.copy(entry.slot..node.start);
            self.out += &inline_like(node, wanted, Context::Block);
            self.copy(node.end..line_end(self.text, node.end));
            return;
        }
        let first_line_end = line_end(&fresh, 0);
        self.out += slice(&fresh, 0..first_line_end);
        for (index, comment) in self.comments_around(entry).into_iter().enumerate() {
            if index > 0 && !comment.starts_with(['\r', '\n']) {
                self.out += self.style.newline;
            }
            self.out += comment;
        }
        self.out += rest(&fresh, first_line_end);
    }

    /// The comments that outlive an entry's value.
    fn comments_around(&self, entry: &Entry) -> Vec<&'a str> {
        let node = &entry.value;
        let to_line_end = |from| from..line_end(self.text, from);
        let before_value = entry.slot..node.start;
        let mut gaps = vec![before_value];
        match &node.content {
            Content::Scalar { style, .. } if is_block_scalar(*style) => gaps.push(to_line_end(node.start)),
            Content::Mapping { flow: false, entries } | Content::Sequence { flow: false, entries } => {
                let neighbours = entries.iter().zip(entries.iter().skip(1));
                gaps.extend(
                    neighbours.map(|(above, below)| line_end(self.text, above.value.end)..below.start),
                );
            }
            _ => gaps.push(to_line_end(node.end)),
        }
        gaps.into_iter().flat_map(|gap| comments(slice(self.text, gap))).collect()
    }
}

fn is_block_scalar(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Literal | ScalarStyle::Folded)
}
