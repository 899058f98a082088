//! Turns one record into a row, or into the reason why it is bad.

use std::net::IpAddr;

use super::header::{Column, Header};
use super::records::Record;
use super::{AddressCell, Row, cells};

/// `None` for a record that asks for nothing: empty, or a comment.
pub fn read(header: &Header, record: &Record) -> Result<Option<Row>, String> {
    if record.unclosed_quote || record.cells.iter().any(|cell| holds_rows(header, cell)) {
        return Err(
            "a quote (\") opens a cell and is not closed, so it swallows the lines below; close or remove it"
                .to_owned(),
        );
    }
    let fields = Fields { header, record };
    let is_empty = fields.all().next().is_none() && !record.cells.iter().any(|cell| mentions_address(cell));
    if is_empty || is_comment(header, record)? {
        return Ok(None);
    }
    if let Some(surplus) = record.cells.iter().skip(header.columns.len()).find(|cell| !cell.is_empty()) {
        return Err(format!(
            "the cell {surplus:?} lies beyond the header's last column; put quotes around a cell that holds several values, or name the column"
        ));
    }

    let pool = fields.name(Column::Pool, "pool")?;
    let (column, noun) =
        if header.is_of_hosts() { (Column::Host, "host") } else { (Column::Machine, "machine") };
    Ok(Some(Row {
        line: record.line,
        name: fields
            .name(column, noun)?
            .ok_or(format!("the {noun} cell is empty; name the {noun} on every row"))?,
        namespace: fields.name(Column::Namespace, "namespace")?,
        nic: fields.get(Column::Nic).map(|nic| cells::whole_number(nic).to_owned()),
        address: fields.address(pool.is_some())?,
        gateways: fields.addresses("gateway", |column| matches!(column, Column::Gateway(_)))?,
        dns: fields.addresses("DNS server", |column| matches!(column, Column::Dns(_)))?,
        pool,
    }))
}

fn is_comment(header: &Header, record: &Record) -> Result<bool, String> {
    let Some(first) = record.cells.first().filter(|_| record.is_commented()) else { return Ok(false) };
    if ["#N/A", "#REF!", "#VALUE!", "#NAME?"].contains(&first.as_str()) {
        return Err(format!("the cell {first:?} is a formula's error; mend it in the spreadsheet"));
    }
    let is_ours = header.columns.first().is_some_and(Option::is_some);
    if is_ours || first == "#" || first.starts_with("# ") {
        return Ok(true);
    }
    Err(format!("{first:?} may be a value or comment the row out; remove the #, or put a space after it"))
}

/// A second stray quote closes the first, which leaves rows inside a well-formed cell.
fn holds_rows(header: &Header, cell: &str) -> bool {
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

fn keyword(cell: &str) -> Option<AddressCell> {
    match cell.to_ascii_lowercase().as_str() {
        "dhcp" => Some(AddressCell::Dhcp),
        "none" => Some(AddressCell::NoIp),
        _ => None,
    }
}

struct Fields<'a> {
    header: &'a Header,
    record: &'a Record,
}

impl<'a> Fields<'a> {
    /// The filled cells of known columns. A dash in the address cell could mean `none`, and stays.
    fn all(&self) -> impl Iterator<Item = (Column, &'a str)> {
        let cells = self.header.columns.iter().zip(&self.record.cells);
        cells.filter_map(|(column, cell)| Some(((*column)?, cell.as_str()))).filter(|(column, cell)| {
            let is_placeholder = matches!(*cell, "-" | "–" | "—") || cell.eq_ignore_ascii_case("n/a");
            !cell.is_empty() && (!is_placeholder || *column == Column::Address)
        })
    }

    fn get(&self, wanted: Column) -> Option<&'a str> {
        self.all().find_map(|(column, cell)| (column == wanted).then_some(cell))
    }

    fn name(&self, column: Column, what: &str) -> Result<Option<String>, String> {
        match self.get(column) {
            Some(name) if !is_name(name) => {
                Err(format!("the {what} {name:?} is not a Kubernetes name; write it as kubectl shows it"))
            }
            // Names are often typed in capitals, which no object's name can hold.
            name => Ok(name.map(str::to_ascii_lowercase)),
        }
    }

    fn addresses(&self, what: &str, is_wanted: fn(Column) -> bool) -> Result<Vec<IpAddr>, String> {
        let mut found = Vec::new();
        for (_, cell) in
            self.all().filter(|(column, cell)| is_wanted(*column) && !cell.eq_ignore_ascii_case("none"))
        {
            found.extend(cells::addresses(what, cell)?);
        }
        Ok(found)
    }

    fn address(&self, names_pool: bool) -> Result<AddressCell, String> {
        // A host's address is always a pool's.
        let has_pool = names_pool || self.header.is_of_hosts();
        let Some(cell) = self.get(Column::Address) else {
            return has_pool.then_some(AddressCell::NextFree).ok_or_else(|| {
                "the address cell is empty; give an address, dhcp or none, or name a pool".to_owned()
            });
        };
        match keyword(cell) {
            Some(_) if self.header.is_of_hosts() => {
                return Err(format!(
                    "a host is pinned to an address, not to {cell:?}; give one, or remove the row"
                ));
            }
            Some(_) if has_pool => {
                return Err(format!("the address {cell:?} contradicts the pool; empty one of the two cells"));
            }
            Some(keyword) => return Ok(keyword),
            None => {}
        }
        let (address, suffix) = cell
            .split_once('/')
            .filter(|(before, _)| before.len() > 1)
            .map_or((cell, None), |(address, suffix)| (address.trim(), Some(suffix)));
        let address = cells::address("address", address)?;
        let mut prefix = None;
        for stated in [suffix, self.get(Column::Prefix), self.get(Column::Netmask)].into_iter().flatten() {
            let length = cells::prefix(stated, address)?;
            if let Some(other) = prefix.replace(length).filter(|other| *other != length) {
                return Err(format!(
                    "the row gives both /{other} and /{length} for {address}; make them agree"
                ));
            }
        }
        if prefix.is_none() && !has_pool {
            return Err(format!(
                "the address {address} has no prefix; add one after a slash, fill a prefix or netmask column, or name a pool"
            ));
        }
        Ok(AddressCell::Fixed { address, prefix })
    }
}
