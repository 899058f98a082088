//! Writes values as new YAML or JSON text.

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::scalar;
use crate::text;

/// Plain block YAML in kubectl's style, quoting whatever kubectl's YAML 1.1 reader would take for
/// another type.
pub fn to_yaml(value: &Value) -> String {
    let style = Style::KUBECTL;
    style.collection(value, 0).unwrap_or_else(|| inline(value, Context::Block)) + style.newline
}

#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Block,
    Flow,
}

/// The layout of block YAML. Text is returned without its first indentation and last line break.
#[derive(Clone, Copy)]
pub struct Style {
    pub newline: &'static str,
    /// How much further in a nested mapping stands than its key.
    pub mapping_indent: usize,
    /// How much further in a list's dashes stand than its key.
    pub sequence_indent: usize,
    /// Whether strings of several lines become `|` blocks.
    pub literals: bool,
}

impl Style {
    pub const KUBECTL: Self = Self { newline: "\n", mapping_indent: 2, sequence_indent: 0, literals: true };

    pub fn new_line(&self, column: usize) -> String {
        format!("{}{}", self.newline, " ".repeat(column))
    }

    /// A key with its value, or without a key a list item, standing at `column`.
    pub fn entry(&self, key: Option<&str>, value: &Value, column: usize) -> String {
        match key {
            Some(key) => format!("{}:{}", string(key, Context::Block), self.after_key(value, column)),
            None => format!("-{}", self.after_dash(value, column)),
        }
    }

    pub fn after_key(&self, value: &Value, column: usize) -> String {
        let inner = column + if value.is_array() { self.sequence_indent } else { self.mapping_indent };
        match self.collection(value, inner) {
            Some(block) => self.new_line(inner) + &block,
            None => format!(" {}", self.leaf(value, inner)),
        }
    }

    pub fn after_dash(&self, value: &Value, column: usize) -> String {
        let inner = column + "- ".len();
        format!(" {}", self.collection(value, inner).unwrap_or_else(|| self.leaf(value, inner)))
    }

    /// `None` for scalars and empty collections, which have no block form.
    fn collection(&self, value: &Value, column: usize) -> Option<String> {
        let entries: Vec<_> = match value {
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| self.entry(Some(key), value, column)).collect()
            }
            Value::Array(items) => items.iter().map(|item| self.entry(None, item, column)).collect(),
            _ => return None,
        };
        (!entries.is_empty()).then(|| entries.join(&self.new_line(column)))
    }

    fn leaf(&self, value: &Value, column: usize) -> String {
        match value.as_str() {
            Some(text)
                if self.literals && text.contains('\n') && fits_literal(text) && !text.ends_with("\n\n") =>
            {
                format!("|{}{}", chomping(text), self.literal_lines(text, column).concat())
            }
            _ => inline(value, Context::Block),
        }
    }

    /// The lines of a `|` block, each after its line break.
    pub fn literal_lines(&self, text: &str, column: usize) -> Vec<String> {
        text.lines().map(|line| self.new_line(if line.is_empty() { 0 } else { column }) + line).collect()
    }
}

/// Whether a `|` block can hold the text without an indentation indicator.
pub fn fits_literal(text: &str) -> bool {
    text.trim_start_matches('\n').starts_with(|c| c != ' ' && c != '\t')
        && text.chars().all(|c| matches!(c, '\n' | '\t') || is_printable(c))
}

/// The indicator that gives a `|` block the text's final line breaks.
pub fn chomping(text: &str) -> &'static str {
    match text.as_bytes() {
        [.., b'\n', b'\n'] => "+",
        [.., b'\n'] => "",
        _ => "-",
    }
}

/// Any value on one line.
pub fn inline(value: &Value, context: Context) -> String {
    match value {
        Value::String(text) => string(text, context),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| inline(item, Context::Flow)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| {
                format!("{}: {}", string(key, Context::Flow), inline(value, Context::Flow))
            };
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

pub fn string(text: &str, context: Context) -> String {
    if scalar::looks_typed(text) {
        double_quoted(text)
    } else if fits_plain(text, context) {
        text.to_owned()
    } else {
        single_quoted(text)
    }
}

fn fits_plain(text: &str, context: Context) -> bool {
    text.chars().all(is_printable)
        && !text.starts_with(|c| " ?:,[]{}#&*!|>'\"%@`".contains(c))
        && !["- ", "---", "..."].iter().any(|start| text.starts_with(start))
        && text != "-"
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && (context == Context::Block
            || !text.contains([',', '[', ']', '{', '}', ':', '?']) && !text.ends_with('-'))
}

/// Falls back to double quotes for text that needs escapes.
pub fn single_quoted(text: &str) -> String {
    if text.chars().all(is_printable) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        double_quoted(text)
    }
}

pub fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn is_printable(c: char) -> bool {
    !text::is_active(c) && !matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// JSON with `step` for each level, and `line_break` (which may indent too) between lines.
pub fn pretty_json(value: &Value, step: &str, line_break: &str) -> String {
    let mut json = Vec::new();
    let formatter = PrettyFormatter::with_indent(step.as_bytes());
    // A value always serializes, and writing to memory cannot fail.
    let _ = value.serialize(&mut Serializer::with_formatter(&mut json, formatter));
    text::inert_json(String::from_utf8_lossy(&json).replace('\n', line_break))
}
