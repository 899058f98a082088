//! Finds lines, comments and indentation in YAML text. Offsets out of range give empty text.

use std::ops::Range;

pub const BREAKS: [char; 2] = ['\n', '\r'];
pub const BLANKS: [char; 4] = [' ', '\t', '\n', '\r'];

pub fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

pub fn rest(text: &str, offset: usize) -> &str {
    text.get(offset..).unwrap_or_default()
}

pub fn line_start(text: &str, offset: usize) -> usize {
    slice(text, 0..offset).rfind(BREAKS).map_or(0, |found| found + 1)
}

/// The offset of the next line break, or of the end.
pub fn line_end(text: &str, offset: usize) -> usize {
    rest(text, offset).find(BREAKS).map_or(text.len(), |found| offset + found)
}

pub fn column(text: &str, offset: usize) -> usize {
    offset - line_start(text, offset)
}

/// The white space that opens the line.
pub fn indentation(text: &str, offset: usize) -> &str {
    let line = slice(text, line_start(text, offset)..offset);
    slice(line, 0..line.len() - line.trim_start_matches(BLANKS).len())
}

/// The first offset that is neither white space nor comment.
pub fn skip_trivia(text: &str, mut offset: usize) -> usize {
    loop {
        match text.as_bytes().get(offset) {
            Some(b' ' | b'\t' | b'\n' | b'\r') => offset += 1,
            Some(b'#') => offset = line_end(text, offset),
            _ => return offset,
        }
    }
}

/// The offset after `indicator`, if that is the next token.
pub fn after_indicator(text: &str, offset: usize, indicator: u8) -> Option<usize> {
    let next = skip_trivia(text, offset);
    (text.as_bytes().get(next) == Some(&indicator)).then_some(next + 1)
}

pub fn token_end(text: &str, offset: usize) -> usize {
    let ends_token = |c| BLANKS.contains(&c) || matches!(c, ',' | ']' | '}');
    rest(text, offset).find(ends_token).map_or(text.len(), |found| offset + found)
}

/// The line ending that the text uses first.
pub fn newline(text: &str) -> Option<&'static str> {
    match rest(text, line_end(text, 0)).as_bytes() {
        [] => None,
        [b'\r', b'\n', ..] => Some("\r\n"),
        [b'\r', ..] => Some("\r"),
        _ => Some("\n"),
    }
}

/// The text before its last line break.
pub fn without_last_line(text: &str) -> &str {
    let kept = slice(text, 0..line_start(text, text.len()));
    let kept = kept.strip_suffix('\n').unwrap_or(kept);
    kept.strip_suffix('\r').unwrap_or(kept)
}

/// The comments in a gap between values, each with the white space or line break before it.
pub fn comments(gap: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut remaining = gap;
    while let Some(hash) = remaining.find('#') {
        let start = slice(remaining, 0..hash).trim_end_matches(BLANKS).len();
        let end = line_end(remaining, hash);
        found.push(slice(remaining, start..end));
        remaining = rest(remaining, end);
    }
    found
}

/// Turns offsets into line numbers, in linear time overall when they ascend.
pub struct LineCounter<'a> {
    text: &'a [u8],
    terminator: u8,
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), terminator: terminator(text), offset: 0, line: 1 }
    }

    pub fn line_at(&mut self, offset: usize) -> usize {
        if offset < self.offset {
            (self.offset, self.line) = (0, 1);
        }
        let offset = offset.min(self.text.len());
        let passed = self.text.get(self.offset..offset).unwrap_or_default();
        self.line += passed.iter().filter(|byte| **byte == self.terminator).count();
        self.offset = offset;
        self.line
    }
}

/// The byte that ends every line.
pub fn terminator(text: &str) -> u8 {
    if text.contains('\n') { b'\n' } else { b'\r' }
}
