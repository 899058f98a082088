//! Hides clusterctl's `${VARIABLES}` from the parser where they are not valid YAML: alone on a
//! line, or inside `[…]` and `{…}`. Masks have the variables' length, so offsets stay true.

use std::ops::Range;

use super::layout::{BREAKS, line_end, rest, slice};

/// An ordinary letter to YAML, two bytes long, that no manifest is likely to hold.
const MASK_START: char = '\u{7f7}';

pub struct Masked {
    pub text: String,
    pub variables: Vec<Range<usize>>,
}

/// The text with its variables masked, if it has any.
pub fn mask(source: &str) -> Option<Masked> {
    let mut text = String::new();
    let mut variables = Vec::new();
    for (start, _) in source.match_indices("${") {
        let is_inside_earlier_variable = start < text.len();
        if is_inside_earlier_variable {
            continue;
        }
        let Some(end) = variable_end(source, start) else {
            continue;
        };
        text.push_str(slice(source, text.len()..start));
        let opens_line = text.is_empty() || text.ends_with(BREAKS);
        if opens_line && slice(source, end..line_end(source, end)).trim().is_empty() {
            text.push_str(&"#".repeat(end - start));
        } else {
            text.push_str(&mask_of_length(end - start));
            variables.push(start..end);
        }
    }
    if text.is_empty() {
        return None;
    }
    text.push_str(rest(source, text.len()));
    Some(Masked { text, variables })
}

fn variable_end(source: &str, start: usize) -> Option<usize> {
    let name = start + "${".len();
    // Quotes and backslashes would need unescaping when the variable is restored.
    let stop = name + rest(source, name).find(['}', '{', '\'', '\\', '\n', '\r'])?;
    rest(source, stop).starts_with('}').then_some(stop + 1)
}

fn mask_of_length(length: usize) -> String {
    format!("{MASK_START}{}", "_".repeat(length - MASK_START.len_utf8()))
}

/// Puts the variables back into a scalar that was parsed from `span` of the masked text.
pub fn restore(scalar: &str, span: Range<usize>, source: &str, variables: &[Range<usize>]) -> String {
    let first = variables.partition_point(|variable| variable.start < span.start);
    let within = variables.iter().skip(first).take_while(|variable| variable.end <= span.end);
    let mut restored = String::new();
    let mut remaining = scalar;
    for variable in within {
        if let Some((before, after)) = remaining.split_once(&mask_of_length(variable.len())) {
            restored.extend([before, slice(source, variable.clone())]);
            remaining = after;
        }
    }
    restored + remaining
}
