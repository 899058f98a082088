//! Splits text into records of trimmed cells that know their true line.

use csv::{Reader, ReaderBuilder, StringRecord};

/// A spreadsheet has no more columns than this, so the rest of a longer record is not kept.
const MAX_CELLS: usize = 1 << 14;

pub struct Record {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether a quote opens a cell and is still open at the end of the text.
    pub unclosed_quote: bool,
}

impl Record {
    pub fn is_commented(&self) -> bool {
        self.cells.first().is_some_and(|cell| cell.starts_with('#'))
    }
}

/// Gives the text plain line ends and spaces, and drops invisible characters.
pub fn normalize(text: &str) -> String {
    let plain = |c| match c {
        '\r' => Some('\n'),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(' '),
        '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{1a}' => None,
        _ => Some(c),
    };
    let text: String = text.replace("\r\r\n", "\n").replace("\r\n", "\n").chars().filter_map(plain).collect();

    // A quote only counts directly after the delimiter, but people type `a, "b, c"`.
    let mut joined = String::with_capacity(text.len() + 1);
    for piece in text.split_inclusive('"') {
        let before_quote = piece.strip_suffix('"').map(|before| before.trim_end_matches(' '));
        match before_quote.filter(|before| before.ends_with([',', ';', '\t', '\n'])) {
            Some(before) => joined.extend([before, "\""]),
            None => joined.push_str(piece),
        }
    }
    // With a final line break, only an unclosed quote leaves one in the last cell.
    joined + "\n"
}

pub struct Records<'a> {
    text: &'a str,
    reader: Reader<&'a [u8]>,
    first_line: u64,
}

impl<'a> Records<'a> {
    /// Reads normalized text that starts on `first_line` of the file.
    pub fn new(text: &'a str, delimiter: u8, first_line: u64) -> Self {
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        Self { text, reader, first_line }
    }
}

impl Iterator for Records<'_> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let start = self.reader.position().clone();
        let mut record = StringRecord::new();
        // Flexible records from UTF-8 in memory cannot fail.
        if !self.reader.read_record(&mut record).ok()? {
            return None;
        }
        let end = self.reader.position();
        let raw = self.text.get(start.byte() as usize..end.byte() as usize).unwrap_or_default();
        let content = raw.trim_start_matches('\n');
        let skipped_lines = (raw.len() - content.len()) as u64;
        Some(Record {
            line: self.first_line + start.line() - 1 + skipped_lines,
            cells: record.iter().take(MAX_CELLS + 1).map(clean).collect(),
            unclosed_quote: record.as_slice().matches('\n').count() == content.matches('\n').count(),
        })
    }
}

/// Also removes `'…` and `="…"`, which keep a spreadsheet from reformatting a cell.
fn clean(cell: &str) -> String {
    let cell = cell.trim();
    let formula = cell.strip_prefix("=\"").and_then(|inner| inner.strip_suffix('"'));
    formula.unwrap_or(cell).trim_matches('\'').trim().to_owned()
}
