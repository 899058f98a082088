//! Turns one record into a row, or into the reason why it is bad.

use std::net::IpAddr;

use super::SheetRow;
use super::addresses::keyword;
use super::header::{Column, Header};
use super::records::Record;

/// Reads one CSV record as a row. An empty record or a comment gives `None`.
pub fn read<R: SheetRow>(header: &Header, record: &Record) -> Result<Option<R>, String> {
    if record.unclosed_quote || record.cells.iter().any(|cell| contains_rows(header, cell)) {
        return Err("a cell starts with a quote (\") that is never closed, so the cell includes the lines \
             below; close or remove the quote"
            .to_owned());
    }
    let fields = Fields { header, record };
    let is_empty = fields.all().next().is_none() && !record.cells.iter().any(|cell| mentions_address(cell));
    if is_empty || is_comment(header, record)? {
        return Ok(None);
    }
    if let Some(surplus) = record.cells.iter().skip(header.columns.len()).find(|cell| !cell.is_empty()) {
        return Err(format!(
            "the cell {surplus:?} is beyond the header's last column; put quotes around a cell that \
             has several values, or add the column to the header"
        ));
    }
    R::read(&fields)
}

fn is_comment(header: &Header, record: &Record) -> Result<bool, String> {
    if !record.is_commented() {
        return Ok(false);
    }
    let Some(first) = record.cells.first() else { return Ok(false) };
    if ["#N/A", "#REF!", "#VALUE!", "#NAME?"].contains(&first.as_str()) {
        return Err(format!(
            "the cell {first:?} is an error from a spreadsheet formula; correct the formula and \
                 export the file again"
        ));
    }
    let is_ours = header.columns.first().is_some_and(Option::is_some);
    if is_ours || first == "#" || first.starts_with("# ") {
        return Ok(true);
    }
    Err(format!(
        "{first:?} could be a value or the start of a comment; remove the # for a value, or put a \
                 space after the # for a comment"
    ))
}

/// Whether a cell contains whole rows. That happens when a second stray quote closes the first.
fn contains_rows(header: &Header, cell: &str) -> bool {
    let position = header.position(Column::Address).unwrap_or(0);
    cell.lines().skip(1).any(|line| {
        let parts: Vec<_> = line.split(char::from(header.delimiter)).map(str::trim).collect();
        let is_address_list = parts.iter().all(|part| part.is_empty() || part.parse::<IpAddr>().is_ok());
        let has_address =
            parts.get(position).is_some_and(|part| keyword(part).is_some() || mentions_address(part));
        !is_address_list && parts.len() > 1 && (has_address || parts.len() >= header.columns.len().max(3))
    })
}

fn is_name(cell: &str) -> bool {
    cell.chars().all(|c| c.is_ascii_alphanumeric() || "-._/:".contains(c))
        && cell.ends_with(|c: char| c.is_ascii_alphanumeric())
}

pub fn mentions_address(cell: &str) -> bool {
    cell.split('/').next().is_some_and(|address| address.parse::<IpAddr>().is_ok())
}

/// The cells of one record, by their columns.
pub struct Fields<'a> {
    pub(super) header: &'a Header,
    pub(super) record: &'a Record,
}

impl<'a> Fields<'a> {
    /// The filled cells of known columns. A dash in the address cell could mean `none`, and stays.
    pub(super) fn all(&self) -> impl Iterator<Item = (Column, &'a str)> {
        let cells = self.header.columns.iter().zip(&self.record.cells);
        cells.filter_map(|(column, cell)| Some(((*column)?, cell.as_str()))).filter(|(column, cell)| {
            let is_placeholder = matches!(*cell, "-" | "–" | "—") || cell.eq_ignore_ascii_case("n/a");
            !cell.is_empty() && (!is_placeholder || *column == Column::Address)
        })
    }

    pub(super) fn get(&self, wanted: Column) -> Option<&'a str> {
        self.all().find_map(|(column, cell)| (column == wanted).then_some(cell))
    }

    pub(super) fn name(&self, column: Column, what: &str) -> Result<Option<String>, String> {
        match self.get(column) {
            Some(name) if !is_name(name) => {
                Err(format!("the {what} {name:?} is not a Kubernetes name; write it as kubectl shows it"))
            }
            // Names are often typed in capitals, which the name of an object cannot contain.
            name => Ok(name.map(str::to_ascii_lowercase)),
        }
    }

    /// The name of the row's Machine or host.
    pub(super) fn subject(&self) -> Result<String, String> {
        let (column, noun) =
            if self.header.is_of_hosts() { (Column::Host, "host") } else { (Column::Machine, "machine") };
        self.name(column, noun)?.ok_or(format!("the {noun} cell is empty; name the {noun} on every row"))
    }
}
