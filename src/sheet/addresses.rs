//! The rows of an address sheet.

use std::net::IpAddr;

use super::header::Column;
use super::row::Fields;
use super::{SheetRow, Topic, cells};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub line: u64,
    /// The name of the Machine or BareMetalHost.
    pub name: String,
    pub namespace: Option<String>,
    pub nic: Option<String>,
    pub address: AddressCell,
    pub gateways: Vec<IpAddr>,
    pub dns: Vec<IpAddr>,
    pub pool: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressCell {
    Dhcp,
    NoIp,
    /// The cell is empty, and the address comes from a pool.
    NextFree,
    /// The prefix is only missing when the address comes from a pool.
    Fixed {
        address: IpAddr,
        prefix: Option<u8>,
    },
}

impl SheetRow for Row {
    const TOPIC: Topic = Topic::Addresses;

    fn line(&self) -> u64 {
        self.line
    }

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn read(fields: &Fields) -> Result<Option<Self>, String> {
        let pool = fields.name(Column::Pool, "pool")?;
        Ok(Some(Self {
            line: fields.record.line,
            name: fields.subject()?,
            namespace: fields.name(Column::Namespace, "namespace")?,
            nic: fields.get(Column::Nic).map(|nic| cells::whole_number(nic).to_owned()),
            address: fields.address(pool.is_some())?,
            gateways: fields.addresses("gateway", |column| matches!(column, Column::Gateway(_)))?,
            dns: fields.addresses("DNS server", |column| matches!(column, Column::Dns(_)))?,
            pool,
        }))
    }
}

pub(super) fn keyword(cell: &str) -> Option<AddressCell> {
    match cell.to_ascii_lowercase().as_str() {
        "dhcp" => Some(AddressCell::Dhcp),
        "none" => Some(AddressCell::NoIp),
        _ => None,
    }
}

impl Fields<'_> {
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
