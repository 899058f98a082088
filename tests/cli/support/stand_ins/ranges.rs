//! The stand-ins' address arithmetic, kept apart from the plugin's so that they share no mistake.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;

/// Numbers both families on one line, with IPv4 in its mapped range.
pub fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().into(),
        IpAddr::V6(ip) => ip.into(),
    }
}

pub fn address(number: u128) -> IpAddr {
    Ipv6Addr::from(number).to_canonical()
}

pub fn parse(text: &str) -> Option<u128> {
    text.trim().parse().ok().map(number)
}

/// An address, `first-last` or a CIDR; `None` if it is malformed or reversed.
pub fn parse_range(text: &str) -> Option<RangeInclusive<u128>> {
    if let Ok(net) = text.parse::<IpNet>() {
        return Some(number(net.network())..=number(net.broadcast()));
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(parse(first)?..=parse(last)?).filter(|range| !range.is_empty())
}
