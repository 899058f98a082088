//! Finds the keys and values of embedded YAML line by line, because template variables keep it from parsing.

use std::ops::Range;

use super::lines;
use crate::net::template_length;

pub struct Pair<'a> {
    pub key: &'a str,
    /// The offset of the key, including its opening quote.
    pub start: usize,
    pub line_start: usize,
    /// The range of the value, without quotes. It is empty if a map or a list follows.
    pub value: Range<usize>,
}

const QUOTES: [char; 2] = ['"', '\''];

pub fn all(text: &str) -> Vec<Pair<'_>> {
    let mut pairs = Vec::new();
    for (line_start, line) in lines(text) {
        let line = line.trim_end();
        let mut at = 0;
        let mut is_flow = false;
        while let Some(colon) = line[at..].find(':').map(|index| at + index) {
            let head = line[..colon].trim_end_matches(QUOTES);
            let before = head.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_.".contains(c));
            let key = &head[before.len()..];
            let start = before.trim_end_matches(QUOTES).len();
            is_flow |= line.get(at..start).is_some_and(|gap| gap.contains('{'));
            at = colon + 1;
            if !key.is_empty() && (head.len() < colon || line[at..].chars().next().is_none_or(|c| c == ' ')) {
                let value = scalar(line, at, is_flow);
                at = value.end;
                let value = line_start + value.start..line_start + value.end;
                pairs.push(Pair { key, start: line_start + start, line_start, value });
            }
        }
    }
    pairs
}

fn scalar(line: &str, from: usize, is_flow: bool) -> Range<usize> {
    let rest = line[from..].trim_start();
    let start = line.len() - rest.len();
    if let Some(quote) = rest.chars().next().filter(|c| QUOTES.contains(c)) {
        return start + 1..rest[1..].find(quote).map_or(line.len(), |length| start + 1 + length);
    }
    let skipped = template_length(rest).unwrap_or(0);
    if skipped == 0 && rest.starts_with(['{', '[', '#']) {
        return from..from;
    }
    let tail = rest[skipped..].split(" #").next().unwrap_or_default();
    let tail = if is_flow { tail.split(['}', ',']).next().unwrap_or_default() } else { tail };
    start..start + skipped + tail.trim_end().len()
}

impl Pair<'_> {
    pub fn column(&self) -> usize {
        self.start - self.line_start
    }

    /// Whether this is the first pair of a list item or of a map in braces.
    pub fn opens_item(&self, text: &str) -> bool {
        text[..self.start].trim_end().ends_with(['-', '{'])
    }
}
