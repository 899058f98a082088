//! Reads the address and cabling sheets that a network team hands over, as spreadsheets save them.

mod addresses;
mod cabling;
mod cells;
mod header;
mod records;
mod row;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::addresses::{AddressCell, Row};
pub use self::cabling::CablingRow;
use self::header::Header;
use self::records::Record;
use self::row::Fields;
use crate::text::{self, TextError};

/// The largest sheet that is read. 50,000 rows take about 5 MiB.
const MAX_SHEET_BYTES: u64 = 256 << 20;

/// The longest line that is read. A row that fills every column of a spreadsheet is far shorter.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Reading stops after this many bad rows.
const MAX_BAD_ROWS: usize = 1000;

/// What a sheet lists, which decides the columns that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Addresses,
    Cabling,
}

/// What one line of a sheet asks for.
pub trait SheetRow: Sized {
    const TOPIC: Topic;

    fn line(&self) -> u64;

    fn namespace(&self) -> Option<&str>;

    /// Reads a row that is neither empty nor a comment. A row that asks for nothing gives `None`.
    fn read(fields: &Fields) -> Result<Option<Self>, String>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    pub line: u64,
    pub problem: String,
}

/// Every row of a sheet, in the file's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet<R = Row> {
    pub is_of_hosts: bool,
    pub rows: Vec<R>,
    pub bad_rows: Vec<BadRow>,
    /// The columns that have cells but no meaning here, by position.
    pub ignored: BTreeMap<usize, IgnoredColumn>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IgnoredColumn {
    pub title: String,
    pub has_addresses: bool,
}

impl<R> Sheet<R> {
    fn note_ignored(&mut self, header: &Header, record: &Record) {
        for (position, (title, cell)) in header.titles.iter().zip(&record.cells).enumerate() {
            if !cell.is_empty() && header.columns.get(position) == Some(&None) {
                let new = || IgnoredColumn { title: title.clone(), has_addresses: false };
                self.ignored.entry(position).or_insert_with(new).has_addresses |=
                    cell.split([' ', ',', ';']).any(row::mentions_address);
            }
        }
    }

    /// Names the ignored columns, those with addresses first.
    pub fn ignored_names(&self) -> Vec<String> {
        let mut columns: Vec<_> = self.ignored.iter().collect();
        columns.sort_by_key(|(_, column)| !column.has_addresses);
        let names = columns.iter().map(|(position, IgnoredColumn { title, has_addresses })| {
            let name =
                if title.is_empty() { format!("column {}", *position + 1) } else { format!("{title:?}") };
            if *has_addresses { format!("{name} (contains addresses)") } else { name }
        });
        names.collect()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SheetError {
    #[error("{input} {cause}")]
    Unreadable { input: String, cause: TextError },
    #[error(
        "{input} is not a text file, or is UTF-16 without a byte order mark; in the spreadsheet, use Save As and choose CSV UTF-8"
    )]
    NotCsv { input: String },
    #[error(
        "{input} has no header; put a line above the rows that names the columns {columns}, separated by commas, semicolons or tabs"
    )]
    NoHeader { input: String, columns: &'static str },
    #[error(
        "{input}, line {line}: the columns {first:?} and {second:?} have the same meaning; remove \
             or rename one of them"
    )]
    DuplicateColumn { input: String, line: u64, first: String, second: String },
    #[error(
        "{input}, line {line}: this header differs from the header on line {first}; give all rows \
         the same columns, or split the file"
    )]
    ChangedHeader { input: String, line: u64, first: u64 },
    #[error("{input}, line {line}: the line is longer than {} MiB, which is too long for a CSV row; \
             check that this is the right file", MAX_LINE_BYTES >> 20)]
    LongLine { input: String, line: usize },
    #[error("{input} has no rows below its header on line {line}; add a row for each NIC or host")]
    NoRows { input: String, line: u64 },
}

/// Reads a sheet from a file, or from standard input for `-`.
pub fn read<R: SheetRow>(path: &Path) -> Result<Sheet<R>, SheetError> {
    let input = text::input_name(path);
    match text::read(path, MAX_SHEET_BYTES) {
        Ok(text) => parse(input, &text.content),
        Err(TextError::Binary) => Err(SheetError::NotCsv { input }),
        Err(cause) => Err(SheetError::Unreadable { input, cause }),
    }
}

fn parse<R: SheetRow>(input: String, text: &str) -> Result<Sheet<R>, SheetError> {
    let text = records::normalize(text);
    if let Some(index) = text.lines().position(|line| line.len() > MAX_LINE_BYTES) {
        return Err(SheetError::LongLine { input, line: index + 1 });
    }
    let Some((header, records)) = header::find(&text, R::TOPIC) else {
        let columns = match R::TOPIC {
            Topic::Addresses => "machine (or host) and address",
            Topic::Cabling => "host, nic (or mac), switch and port",
        };
        return Err(SheetError::NoHeader { input, columns });
    };
    let line = header.line;
    if let Some((first, second)) = header.duplicate() {
        return Err(SheetError::DuplicateColumn { input, line, first, second });
    }
    let mut sheet = Sheet {
        is_of_hosts: header.is_of_hosts(),
        rows: Vec::new(),
        bad_rows: Vec::new(),
        ignored: BTreeMap::new(),
    };
    for record in records {
        if let Some(other) = Header::of(&record, header.delimiter, R::TOPIC) {
            let is_comment = other.is_commented() && !header.is_commented();
            if is_comment || other.agrees_with(&header) {
                continue;
            }
            return Err(SheetError::ChangedHeader { input, line: other.line, first: line });
        }
        match legible(&header, &record).and_then(|()| row::read(&header, &record)) {
            Ok(None) => {}
            Ok(Some(row)) => {
                sheet.note_ignored(&header, &record);
                sheet.rows.push(row);
            }
            Err(_) if sheet.bad_rows.len() == MAX_BAD_ROWS => {
                let problem =
                    "the file has too many invalid rows, so the rows after this one were not read".into();
                sheet.bad_rows.push(BadRow { line: record.line, problem });
                break;
            }
            Err(problem) => sheet.bad_rows.push(BadRow { line: record.line, problem }),
        }
    }
    if sheet.rows.is_empty() && sheet.bad_rows.is_empty() {
        return Err(SheetError::NoRows { input, line });
    }
    Ok(sheet)
}

/// Fails if a cell that matters is not UTF-8. A Windows code page spoils only cells that are not ASCII, which
/// are mostly notes.
fn legible(header: &Header, record: &Record) -> Result<(), String> {
    let mut read = record.cells.iter().zip(&header.columns).filter(|(_, column)| column.is_some());
    match read.find(|(cell, _)| cell.contains(char::REPLACEMENT_CHARACTER) && !record.is_commented()) {
        Some((cell, _)) => {
            Err(format!("{cell:?} has a character that is not UTF-8; save the sheet as CSV UTF-8"))
        }
        None => Ok(()),
    }
}
