//! Reads addresses and prefixes from cells, and says what is wrong rather than guess.

use std::net::{IpAddr, Ipv4Addr};

pub fn address(what: &str, cell: &str) -> Result<IpAddr, String> {
    let bare = cell.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(cell);
    bare.parse().map_err(|_| format!("the {what} {cell:?} {}", doubt(bare)))
}

fn doubt(cell: &str) -> &'static str {
    let octets: Vec<_> = cell.split('.').collect();
    let is_dotted = octets.len() == 4 && octets.iter().all(|octet| octet.parse::<u8>().is_ok());
    let is_number = cell.replace([',', ' ', '\''], "").parse::<f64>().is_ok()
        && cell.contains(|c: char| c.is_ascii_digit());
    if is_dotted && octets.iter().any(|octet| octet.len() > 1 && octet.starts_with('0')) {
        "has leading zeros, which some tools read as octal; write it without them"
    } else if is_number {
        "is a number, not an IP address; format the column as text and type it again"
    } else {
        "is not an IP address; write an address such as 192.0.2.10"
    }
}

pub fn addresses(what: &str, cell: &str) -> Result<Vec<IpAddr>, String> {
    let parts = cell.split(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|'));
    parts.filter(|part| !matches!(*part, "" | "/")).map(|part| address(what, part)).collect()
}

/// The prefix length of `address`, from `24`, `/24` or `255.255.255.0`.
pub fn prefix(cell: &str, address: IpAddr) -> Result<u8, String> {
    let bare = cell.strip_prefix('/').unwrap_or(cell).trim();
    let length = match bare.parse::<Ipv4Addr>() {
        Ok(_) if address.is_ipv6() => {
            return Err(format!(
                "the netmask {cell:?} does not fit an IPv6 address; give a prefix such as 64"
            ));
        }
        Ok(mask) => ipnet::ipv4_mask_to_prefix(mask)
            .map_err(|_| format!("{cell:?} is not a netmask; write a netmask such as 255.255.255.0"))?,
        Err(_) => whole_number(bare)
            .parse()
            .map_err(|_| format!("{cell:?} is neither a prefix nor a netmask; write 24 or 255.255.255.0"))?,
    };
    let longest = if address.is_ipv4() { 32 } else { 128 };
    if !(1..=longest).contains(&length) {
        return Err(format!("the prefix {cell:?} is out of range; write a number from 1 to {longest}"));
    }
    Ok(length)
}

/// Drops the decimals that a spreadsheet adds to `24`. Three zeros could be thousands, and stay.
pub fn whole_number(cell: &str) -> &str {
    match cell.split_once(['.', ',']) {
        Some((whole, "0" | "00")) if whole.parse::<u8>().is_ok() => whole,
        _ => cell,
    }
}
