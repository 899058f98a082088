//! Rewrites a document's text to hold a new value, copying everything that need not change.

mod align;
mod block;
mod flow;
mod literal;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::ScalarStyle;

use super::emit::{self, Context, Style};
use super::input::Syntax;
use super::layout::{column, line_end, slice};
use super::parse::{Items, with_tree};
use super::scalar::same;
use super::tree::{Content, Entry, Key, Node};

/// Objects by their paths, which lead through nested `items`.
pub type Changes = BTreeMap<Vec<usize>, Value>;

/// The text with those objects in their places.
/// `None` unless the result reads back as exactly that.
pub fn rewrite(text: &str, syntax: Syntax, newline: &'static str, changes: &Changes) -> Option<String> {
    let edit = |root: &Node| {
        let mut document = root.to_value();
        for (path, wanted) in changes {
            *path.iter().try_fold(&mut document, |list, index| list.get_mut("items")?.get_mut(index))? =
                wanted.clone();
        }
        let style = Style { newline, ..style_of(text, root) };
        // A new `|` block can swallow a comment below it; a quoted string cannot.
        [true, false].into_iter().find_map(|literals| {
            let editor = Editor {
                text,
                syntax,
                style: Style { literals, ..style },
                stale_anchors: HashSet::new(),
                out: String::new(),
            };
            Some(editor.document(root, &document)).filter(|edited| reads_as(edited, syntax, &document))
        })
    };
    with_tree(text, Items::AsTrees, 0, |parsed| edit(&parsed.root)).ok()?
}

fn reads_as(text: &str, syntax: Syntax, wanted: &Value) -> bool {
    let value = match syntax {
        Syntax::Json => serde_json::from_str(text).ok(),
        Syntax::Yaml => with_tree(text, Items::AsTrees, 0, |parsed| parsed.root.to_value()).ok(),
    };
    value.is_some_and(|value| same(&value, wanted))
}

/// Takes the indentation from the first nested mapping and the first nested list.
fn style_of(text: &str, root: &Node) -> Style {
    let is_mapping = |node: &Node| matches!(node.content, Content::Mapping { flow: false, .. });
    let is_sequence = |node: &Node| matches!(node.content, Content::Sequence { flow: false, .. });
    Style {
        mapping_indent: first_indent(text, root, is_mapping).unwrap_or(2).max(1),
        sequence_indent: first_indent(text, root, is_sequence).unwrap_or(0),
        ..Style::KUBECTL
    }
}

fn first_indent(text: &str, node: &Node, matches: fn(&Node) -> bool) -> Option<usize> {
    node.entries().iter().find_map(|entry| {
        if entry.key != Key::Item && matches(&entry.value) {
            column(text, entry.value.start).checked_sub(column(text, entry.start))
        } else {
            first_indent(text, &entry.value, matches)
        }
    })
}

/// What happens at one position of a collection.
enum Step<'n> {
    Keep(&'n Entry<'n>, &'n Value),
    /// A merge key, or a duplicate key that a later one overrides.
    Copy(&'n Entry<'n>),
    Remove(&'n Entry<'n>),
    Insert(Option<&'n str>, &'n Value),
}

struct Editor<'a> {
    text: &'a str,
    syntax: Syntax,
    style: Style,
    /// Anchors whose value has changed or gone. Their aliases must be written out.
    stale_anchors: HashSet<usize>,
    out: String,
}

impl Editor<'_> {
    fn document(mut self, root: &Node, wanted: &Value) -> String {
        self.copy(0..root.start);
        if block::is_editable(root, wanted) {
            self.block_collection(root, wanted);
            self.copy(line_end(self.text, root.end)..self.text.len());
        } else {
            self.flow_value(root, wanted, None);
            self.copy(root.end..self.text.len());
        }
        self.out
    }

    fn copy(&mut self, range: Range<usize>) {
        self.out.push_str(slice(self.text, range));
    }

    /// Whether the node's text can stay as it is.
    fn is_current(&self, node: &Node, wanted: &Value) -> bool {
        same(&node.to_value(), wanted) && !self.has_stale_alias(node)
    }

    fn has_stale_alias(&self, node: &Node) -> bool {
        match &node.content {
            Content::Alias(target) => target.anchor.is_some_and(|id| self.stale_anchors.contains(&id)),
            _ => node.entries().iter().any(|entry| self.has_stale_alias(&entry.value)),
        }
    }

    fn note_change(&mut self, node: &Node, wanted: &Value) {
        if let Some(anchor) = node.anchor
            && !same(&node.to_value(), wanted)
        {
            self.stale_anchors.insert(anchor);
        }
    }

    fn note_removal(&mut self, node: &Node) {
        self.stale_anchors.extend(node.anchor);
        for entry in node.entries() {
            self.note_removal(&entry.value);
        }
    }

    fn steps<'n>(&mut self, node: &'n Node<'n>, wanted: &'n Value) -> Vec<Step<'n>> {
        self.note_change(node, wanted);
        match wanted {
            Value::Array(items) => align::items(node.entries(), items),
            Value::Object(fields) => align::fields(node.entries(), fields, |merged| {
                // An anchor in this very mapping is only marked later, when its entry is edited.
                let local = |source: &Node| (node.start..node.end).contains(&source.target().start);
                let is_alias = |source: &Node| matches!(source.content, Content::Alias(_));
                let changes_later = |source: &Node| is_alias(source) && local(source);
                self.has_stale_alias(merged)
                    || changes_later(merged)
                    || merged.entries().iter().any(|entry| changes_later(&entry.value))
            }),
            _ => Vec::new(),
        }
    }
}

/// A one-line replacement for `old`, in the same quotes.
fn inline_like(old: &Node, wanted: &Value, context: Context) -> String {
    match (&old.content, wanted) {
        (Content::Scalar { style: ScalarStyle::DoubleQuoted, .. }, Value::String(text)) => {
            emit::double_quoted(text)
        }
        (Content::Scalar { style: ScalarStyle::SingleQuoted, .. }, Value::String(text)) => {
            emit::single_quoted(text)
        }
        _ => emit::inline(wanted, context),
    }
}
