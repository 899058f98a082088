//! Reads the address sheet that a network team hands over, as spreadsheets save it.

mod cells;
mod header;
mod records;
mod row;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::path::Path;

use crate::text::{self, Legacy, TextError};

/// The size of a sheet. 50,000 rows take about 5 MiB.
const MAX_SHEET_BYTES: u64 = 256 << 20;

/// What one line of the sheet asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub line: u64,
    pub machine: String,
    pub namespace: Option<String>,
    pub nic: Option<String>,
    pub address: AddressCell,
    pub gateways: Vec<IpAddr>,
    pub dns: Vec<IpAddr>,
    pub pool: Option<String>,
}

/// The address that a row asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressCell {
    Dhcp,
    NoIp,
    /// The cell is empty and a pool is given.
    NextFree,
    /// The prefix is only missing when a pool is given.
    Fixed {
        address: IpAddr,
        prefix: Option<u8>,
    },
}

/// A line that could not be understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    pub line: u64,
    pub problem: String,
}

/// Every row of a sheet, in the file's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sheet {
    pub rows: Vec<Row>,
    pub bad_rows: Vec<BadRow>,
}

/// Why a sheet as a whole cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SheetError {
    /// The input gave no text.
    #[error("{input} {cause}")]
    Unreadable { input: String, cause: TextError },
    /// The input is a workbook or other binary file.
    #[error("{input} is not a text file; in the spreadsheet, use Save As and choose CSV")]
    NotCsv { input: String },
    /// No line names both required columns.
    #[error(
        "{input} has no header; put a line above the rows that names the columns machine and address, separated by commas, semicolons or tabs"
    )]
    NoHeader { input: String },
    /// Two columns have one meaning.
    #[error("{input}, line {line}: the columns {first:?} and {second:?} mean the same; remove or rename one")]
    DuplicateColumn { input: String, line: u64, first: String, second: String },
    /// Nothing follows the header.
    #[error("{input} has no rows below its header on line {line}; add one for each NIC")]
    NoRows { input: String, line: u64 },
}

/// Reads a sheet from a file, or from standard input for `-`.
pub fn read(path: &Path) -> Result<Sheet, SheetError> {
    let input = text::input_name(path);
    match text::read(path, MAX_SHEET_BYTES, Legacy::Windows1252) {
        Ok(text) => parse(input, &text.content),
        Err(TextError::Binary) => Err(SheetError::NotCsv { input }),
        Err(cause) => Err(SheetError::Unreadable { input, cause }),
    }
}

fn parse(input: String, text: &str) -> Result<Sheet, SheetError> {
    let text = records::normalize(text);
    let Some((header, records)) = header::find(&text) else {
        return Err(SheetError::NoHeader { input });
    };
    let line = header.line;
    if let Some((first, second)) = header.duplicate() {
        return Err(SheetError::DuplicateColumn { input, line, first, second });
    }
    let mut sheet = Sheet::default();
    for record in records {
        match row::read(&header, &record) {
            Ok(row) => sheet.rows.extend(row),
            Err(problem) => sheet.bad_rows.push(BadRow { line: record.line, problem }),
        }
    }
    if sheet.rows.is_empty() && sheet.bad_rows.is_empty() {
        return Err(SheetError::NoRows { input, line });
    }
    Ok(sheet)
}
