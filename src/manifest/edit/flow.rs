//! Edits `{…}` and `[…]`, which is also all of JSON.

use serde_json::Value;

use super::{Editor, Step, inline_like};
use crate::manifest::emit::{self, Context};
use crate::manifest::input::Syntax;
use crate::manifest::layout::{BLANKS, BREAKS, comments, indentation, rest, slice};
use crate::manifest::tree::{Content, Entry, Key, Node};

/// The layout of a collection that has each entry on its own line.
pub struct Lines {
    /// A line break and the entries' indentation.
    line_break: String,
    /// One level of indentation.
    step: String,
}

impl Editor<'_> {
    pub(super) fn is_editable_flow(&self, node: &Node, wanted: &Value) -> bool {
        match (&node.content, wanted) {
            (Content::Mapping { flow: true, .. }, Value::Object(_)) => {
                rest(self.text, node.start).starts_with('{')
            }
            (Content::Sequence { flow: true, .. }, Value::Array(_)) => true,
            _ => false,
        }
    }

    /// Writes what replaces the node's content. `lines` is the layout of its parent.
    pub(super) fn flow_value(&mut self, node: &Node, wanted: &Value, lines: Option<&Lines>) {
        let is_empty_json = self.syntax == Syntax::Json && node.entries().is_empty();
        if self.is_current(node, wanted) {
            self.copy(node.start..node.end);
        } else if self.is_editable_flow(node, wanted) && !is_empty_json {
            self.flow_collection(node, wanted);
        } else {
            self.note_removal(node);
            self.out += &match self.syntax {
                Syntax::Json => json(wanted, lines),
                Syntax::Yaml => inline_like(node, wanted, Context::Flow),
            };
        }
    }

    pub(super) fn flow_collection(&mut self, node: &Node, wanted: &Value) {
        let entries = node.entries();
        let close = node.end.saturating_sub(1);
        // Gap `i` precedes entry `i`; the last one precedes the closing bracket.
        let text = self.text;
        let gap = |index: usize| {
            let previous = index.checked_sub(1).and_then(|previous| entries.get(previous));
            let from = previous.map_or(node.start + 1, |entry| entry.value.end);
            slice(text, from..entries.get(index).map_or(close, |entry| entry.start))
        };
        let lines = self.lines_of(node, gap(0));
        let lead = trailing_space(gap(0));
        let separator = match &lines {
            Some(lines) => &lines.line_break,
            None if entries.len() > 1 => trailing_space(gap(1)),
            None if self.syntax == Syntax::Json && !slice(text, node.start..node.end).contains(": ") => "",
            None => " ",
        };

        self.copy(node.start..node.start + 1);
        let mut next = 0;
        let mut written = 0;
        let mut gaps_used = 0;
        let mut undisturbed = true;
        let mut pending = Vec::new();
        for step in self.steps(node, wanted) {
            let is_kept = matches!(step, Step::Keep(..) | Step::Copy(_));
            if gaps_used == next {
                gaps_used += 1;
                pending.extend(comments(gap(next)));
            }
            if is_kept && undisturbed {
                pending.clear();
                self.out += gap(next);
            } else if !matches!(step, Step::Remove(_)) {
                self.out += if written > 0 { "," } else { "" };
                self.flush_comments(&mut pending, if written > 0 { separator } else { lead }, node);
            }
            match step {
                Step::Keep(entry, value) => self.flow_entry(entry, value, lines.as_ref()),
                Step::Copy(entry) => self.copy(entry.start..entry.value.end),
                Step::Remove(entry) => self.note_removal(&entry.value),
                Step::Insert(key, value) => {
                    self.new_flow_entry(key, value, lines.as_ref(), separator.is_empty())
                }
            }
            next += usize::from(!matches!(step, Step::Insert(..)));
            written += usize::from(!matches!(step, Step::Remove(_)));
            undisturbed = is_kept;
        }
        if undisturbed {
            self.out += gap(next);
        } else {
            if gaps_used == next {
                pending.extend(comments(gap(next)));
            }
            if written > 0 && gap(next).starts_with(',') {
                self.out.push(',');
            }
            let is_bare = written == 0 && pending.is_empty();
            self.flush_comments(&mut pending, if is_bare { "" } else { trailing_space(gap(next)) }, node);
        }
        self.copy(close..node.end);
    }

    fn lines_of(&self, node: &Node, first_gap: &str) -> Option<Lines> {
        if !first_gap.contains(BREAKS) {
            return None;
        }
        let first = node.entries().first()?;
        let inner = indentation(self.text, first.start);
        let step = inner.strip_prefix(indentation(self.text, node.start)).unwrap_or("  ");
        Some(Lines { line_break: format!("{}{inner}", self.style.newline), step: step.to_owned() })
    }

    /// Writes the comments and then `space`, which must break the line if there were any.
    fn flush_comments(&mut self, pending: &mut Vec<&str>, space: &str, node: &Node) {
        let line_break = || format!("{}{}   ", self.style.newline, indentation(self.text, node.start));
        for (index, comment) in pending.iter().enumerate() {
            if index > 0 && !comment.contains(BREAKS) {
                self.out += &line_break();
            }
            self.out += comment;
        }
        if pending.is_empty() || space.contains(BREAKS) {
            self.out += space;
        } else {
            self.out += &line_break();
        }
        pending.clear();
    }

    fn flow_entry(&mut self, entry: &Entry, wanted: &Value, lines: Option<&Lines>) {
        let node = &entry.value;
        let is_omitted = node.start == node.end;
        if (is_omitted || node.tagged)
            && !self.is_current(node, wanted)
            && !self.is_editable_flow(node, wanted)
        {
            self.copy(entry.start..entry.slot);
            if entry.key != Key::Item {
                self.out += if self.out.ends_with(':') { " " } else { ": " };
            }
        } else {
            self.copy(entry.start..node.start);
        }
        self.flow_value(node, wanted, lines);
    }

    fn new_flow_entry(&mut self, key: Option<&str>, value: &Value, lines: Option<&Lines>, compact: bool) {
        if let Some(key) = key {
            self.out += &match self.syntax {
                Syntax::Json => format!("{}:{}", Value::from(key), if compact { "" } else { " " }),
                Syntax::Yaml => emit::string(key, Context::Flow) + ": ",
            };
        }
        self.out += &match self.syntax {
            Syntax::Json => json(value, lines),
            Syntax::Yaml => emit::inline(value, Context::Flow),
        };
    }
}

fn json(value: &Value, lines: Option<&Lines>) -> String {
    lines.map_or_else(
        || crate::text::inert_json(value.to_string()),
        |lines| emit::pretty_json(value, &lines.step, &lines.line_break),
    )
}

fn trailing_space(gap: &str) -> &str {
    rest(gap, gap.trim_end_matches(BLANKS).len())
}
