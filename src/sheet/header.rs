//! Finds the header line, its delimiter, and what each column means.

use super::Topic;
use super::records::{Record, Records};

/// How far down the header may stand, below titles and notes.
const MAX_HEADER_LINE: u64 = 200;
/// How much text one attempt to find the header reads. After a stray quote, all that follows is one CSV record.
const MAX_HEADER_BYTES: usize = 1 << 16;
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Machine,
    /// A bare-metal host, in a sheet that names no machines.
    Host,
    Namespace,
    Nic,
    Address,
    Prefix,
    Netmask,
    /// A gateway column with its number, as in "gateway 6". The number is 0 if the title has none.
    Gateway(u8),
    Dns(u8),
    Pool,
    Mac,
    Switch,
    Port,
}

impl Column {
    /// The column that a title names. "Name", "subnet" and "network" are left out, as each often means something
    /// else.
    fn named(title: &str, topic: Topic) -> Option<Self> {
        // A remark in brackets, as in "Address (CIDR)", only counts if it tells columns apart.
        let (name, remark) = title.split_once('(').unwrap_or((title, ""));
        let squeeze = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let is_neutral = ["optional", "required", "cidr", "bits"].contains(&squeeze(remark).as_str());
        let name = squeeze(if is_neutral { name } else { title });
        match topic {
            Topic::Addresses => Self::of_addresses(&name),
            Topic::Cabling => Self::of_cabling(&name),
        }
    }

    fn of_cabling(name: &str) -> Option<Self> {
        Some(match name {
            "host" | "hostname" | "bmh" | "baremetalhost" | "server" | "servername" | "node" => Self::Host,
            "namespace" => Self::Namespace,
            "nic" | "nicname" | "interface" | "hostnic" | "hostinterface" | "hostport" | "serverport" => {
                Self::Nic
            }
            "mac" | "macaddress" | "nicmac" => Self::Mac,
            "switch" | "switchname" | "tor" | "leaf" => Self::Switch,
            "port" | "portname" | "switchport" | "switchinterface" => Self::Port,
            _ => return None,
        })
    }

    fn of_addresses(name: &str) -> Option<Self> {
        Some(match name {
            "machine" | "machinename" | "hostname" | "vm" | "vmname" | "node" | "nodename" => Self::Machine,
            "host" | "bmh" | "baremetalhost" => Self::Host,
            "namespace" => Self::Namespace,
            "nic" | "nicindex" | "nicname" | "interface" => Self::Nic,
            "address" | "ip" | "ipaddress" | "ipaddr" | "ipv4" | "ipv4address" | "ipv6" | "ipv6address"
            | "staticip" => Self::Address,
            "prefix" | "prefixlength" | "prefixlen" => Self::Prefix,
            "netmask" | "mask" | "subnetmask" | "networkmask" => Self::Netmask,
            "gateway" | "gateways" | "defaultgateway" | "gw" | "gatewayip" | "gatewayaddress" => {
                Self::Gateway(0)
            }
            "gateway4" | "ipv4gateway" => Self::Gateway(4),
            "gateway6" | "ipv6gateway" => Self::Gateway(6),
            "dns" | "dnsserver" | "dnsservers" | "nameserver" | "nameservers" => Self::Dns(0),
            "dns1" | "dnsserver1" | "nameserver1" | "primarydns" => Self::Dns(1),
            "dns2" | "dnsserver2" | "nameserver2" | "secondarydns" => Self::Dns(2),
            "dns3" | "dnsserver3" | "nameserver3" => Self::Dns(3),
            "pool" | "poolname" | "ippool" | "addresspool" => Self::Pool,
            _ => return None,
        })
    }
}

pub struct Header {
    pub line: u64,
    pub delimiter: u8,
    pub titles: Vec<String>,
    /// The meaning of each column, or `None` for a column that the plugin does not read.
    pub columns: Vec<Option<Column>>,
}

impl Header {
    /// The record as a header, if it names the columns that a sheet on this topic needs.
    pub fn of(record: &Record, delimiter: u8, topic: Topic) -> Option<Self> {
        let columns = record.cells.iter().map(|title| Column::named(title, topic)).collect();
        let mut header = Self { line: record.line, delimiter, titles: record.cells.clone(), columns };
        let is_header = match topic {
            Topic::Addresses => header.fit_to_addresses(),
            Topic::Cabling => header.fit_to_cabling(),
        };
        (is_header && !record.unclosed_quote).then_some(header)
    }

    /// Whether the header names a host, a NIC, a switch and a port.
    fn fit_to_cabling(&mut self) -> bool {
        // In the output of `switch-port list`, the column SWITCHPORT names an object, and PORT the port.
        if self.titles.iter().any(|title| title == "PORT") {
            let columns = self.columns.iter_mut().zip(&self.titles);
            columns.filter(|(_, title)| *title == "SWITCHPORT").for_each(|(column, _)| *column = None);
        }
        let has = |column| self.position(column).is_some();
        has(Column::Host)
            && (has(Column::Nic) || has(Column::Mac))
            && has(Column::Switch)
            && has(Column::Port)
    }

    /// Whether the header names a machine and an address column, or a host and an address or pool. Drops the
    /// columns that do not apply to that kind of sheet.
    fn fit_to_addresses(&mut self) -> bool {
        let has = |column| self.position(column).is_some();
        let is_of_machines = has(Column::Machine);
        let is_header = match is_of_machines {
            true => has(Column::Address),
            false => has(Column::Host) && (has(Column::Address) || has(Column::Pool)),
        };
        // Beside a machine column, a host column often names the hypervisor. A BareMetalHost gets its other
        // settings from its pool.
        let is_foreign = |column: &mut Column| match column {
            Column::Host => is_of_machines,
            Column::Nic | Column::Gateway(_) | Column::Dns(_) => !is_of_machines,
            _ => false,
        };
        self.columns.iter_mut().for_each(|column| _ = column.take_if(is_foreign));
        is_header
    }

    pub fn is_of_hosts(&self) -> bool {
        self.position(Column::Host).is_some()
    }

    /// Whether the header is commented out. A lone `#` is only the title of a column of numbers.
    pub fn is_commented(&self) -> bool {
        self.titles.first().is_some_and(|title| title.starts_with('#') && title != "#")
    }

    /// Whether each column means what it does in the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let meaning = |header: &Self, index| header.columns.get(index).copied().flatten();
        (0..self.columns.len().max(other.columns.len()))
            .all(|index| meaning(self, index) == meaning(other, index))
    }

    pub fn position(&self, column: Column) -> Option<usize> {
        self.columns.iter().position(|found| *found == Some(column))
    }

    /// The titles of the first two columns that mean the same.
    pub fn duplicate(&self) -> Option<(String, String)> {
        self.columns.iter().zip(&self.titles).enumerate().find_map(|(index, (column, title))| {
            let first = self.position((*column)?).filter(|first| *first < index)?;
            Some((self.titles.get(first)?.clone(), title.clone()))
        })
    }
}

/// Finds the header, and the CSV records below it. A header that is commented out counts only if no other
/// follows.
pub fn find(text: &str, topic: Topic) -> Option<(Header, Records<'_>)> {
    let declared = declared_delimiter(text);
    let mut remaining = text;
    let mut found = None;
    // Each line is tried afresh, so that a stray quote in a title cannot hide the header.
    for line in 1..=MAX_HEADER_LINE {
        let head = &remaining[..remaining.floor_char_boundary(MAX_HEADER_BYTES)];
        let (this, rest) = remaining.split_once('\n').unwrap_or((remaining, ""));
        let as_header =
            |delimiter| Header::of(&Records::new(head, delimiter, line).next()?, delimiter, topic);
        match declared.into_iter().chain(DELIMITERS).find_map(as_header) {
            Some(header) => {
                let is_final = !header.is_commented();
                found = Some((header, remaining, line));
                if is_final {
                    break;
                }
            }
            None if found.is_some() && is_row(this) => break,
            None => {}
        }
        remaining = rest;
    }
    let (header, from, line) = found?;
    let mut records = Records::new(from, header.delimiter, line);
    records.next();
    Some((header, records))
}

fn is_row(line: &str) -> bool {
    line.contains(char::is_alphanumeric) && !line.trim_start_matches([' ', '"']).starts_with('#')
}

/// Excel's `sep=;` first line.
fn declared_delimiter(text: &str) -> Option<u8> {
    match text.trim_start_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] if delimiter.is_ascii_punctuation() => {
            Some(*delimiter)
        }
        _ => None,
    }
}
