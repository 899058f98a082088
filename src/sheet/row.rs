//! Turns one record into a row, or into the reason why it is bad.

use std::net::IpAddr;

use super::header::{Column, Header};
use super::records::Record;
use super::{AddressCell, Row, cells};

/// Reads one CSV record as a row. An empty record or a comment gives `None`.
pub fn read(header: &Header, record: &Record) -> Result<Option<Row>, String> {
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
            // Names are often typed in capitals, which the name of an object cannot contain.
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
        // The address of a BareMetalHost always comes from a pool.
        let has_pool = names_pool || self.header.is_of_hosts();
        let Some(cell) = self.get(Column::Address) else {
            return has_pool.then_some(AddressCell::NextFree).ok_or_else(|| {
                "the address cell is empty; give an address, dhcp or none, or name a pool".to_owned()
            });
        };
        match keyword(cell) {
            Some(_) if self.header.is_of_hosts() => {
                return Err(format!(
                    "a BareMetalHost needs a fixed IP address here, not {cell:?}; write an address, or remove \
                 the row"
                ));
            }
            Some(_) if has_pool => {
                return Err(format!(
                    "the address cell says {cell:?}, but the row also names a pool; empty one of \
                 the two cells"
                ));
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
                    "the row gives two prefix lengths for {address}, /{other} and /{length}; correct one of them"
                ));
            }
        }
        if prefix.is_none() && !has_pool {
            return Err(format!(
                "the address {address} has no prefix length; add it after a slash, fill in a prefix or \
                 netmask column, or name a pool"
            ));
        }
        Ok(AddressCell::Fixed { address, prefix })
    }
}
