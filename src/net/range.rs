//! Inclusive address ranges, and the ways in which people write addresses.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use super::address::number;
use super::{Family, Invalid, parse_address};

/// One or more consecutive addresses of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddressRange {
    pub(super) first: IpAddr,
    pub(super) last: IpAddr,
}

impl AddressRange {
    pub fn new(first: IpAddr, last: IpAddr) -> Result<Self, Invalid> {
        if Family::of(first) != Family::of(last) {
            Err(Invalid(format!("range {first}-{last} mixes IPv4 and IPv6; use one range for each family")))
        } else if first > last {
            Err(Invalid(format!("range {first}-{last} is reversed; write the lower address first")))
        } else {
            Ok(Self { first, last })
        }
    }

    /// Parses a range, and rejects text such as `192.0.2.50/24`, which may mean one address or a whole subnet.
    pub fn exact(text: &str) -> Result<Self, Invalid> {
        match text.parse()? {
            AddressSpec::Host(host) if host != host.trunc() => {
                let address = host.addr();
                let subnet = host.trunc();
                Err(Invalid(format!(
                    "{text:?} is ambiguous; write {address} for one address, or {subnet} for the whole subnet"
                )))
            }
            _ => text.parse(),
        }
    }

    pub fn first(self) -> IpAddr {
        self.first
    }

    pub fn last(self) -> IpAddr {
        self.last
    }

    pub fn family(self) -> Family {
        Family::of(self.first)
    }

    pub fn contains(self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&address)
    }

    /// The number of addresses. It saturates for `::/0`, whose size needs 129 bits.
    pub fn size(self) -> u128 {
        (number(self.last) - number(self.first)).saturating_add(1)
    }

    /// The address `offset` places after the first, if the range is that long.
    pub fn nth(self, offset: u128) -> Option<IpAddr> {
        let position = number(self.first).checked_add(offset)?;
        (position <= number(self.last)).then(|| self.family().address(position))
    }

    pub fn addresses(self) -> impl Iterator<Item = IpAddr> {
        (0..).map_while(move |offset| self.nth(offset))
    }

    /// Parts of `size` addresses, of which the last may be shorter.
    pub fn chunks(self, size: u128) -> impl Iterator<Item = Self> {
        (0u128..)
            .map_while(move |index| Self { first: self.nth(index.checked_mul(size)?)?, ..self }.head(size))
    }

    /// The first `size` addresses.
    pub fn head(self, size: u128) -> Option<Self> {
        Some(Self { first: self.first, last: self.nth(size.checked_sub(1)?).unwrap_or(self.last) })
    }
}

impl From<IpAddr> for AddressRange {
    fn from(address: IpAddr) -> Self {
        Self { first: address, last: address }
    }
}

impl From<IpNet> for AddressRange {
    fn from(subnet: IpNet) -> Self {
        Self { first: subnet.network(), last: subnet.broadcast() }
    }
}

/// Reads `IP`, `FIRST-LAST` or a whole subnet in CIDR form.
impl FromStr for AddressRange {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.parse()? {
            AddressSpec::Bare(address) => Ok(address.into()),
            AddressSpec::Host(subnet) => Ok(subnet.into()),
            AddressSpec::Range(range, None) => Ok(range),
            AddressSpec::Range(range, Some(_)) => {
                Err(Invalid(format!("this range must not have a prefix length; write {range}")))
            }
        }
    }
}

impl fmt::Display for AddressRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.first == self.last { self.first.fmt(f) } else { write!(f, "{}-{}", self.first, self.last) }
    }
}

/// `IP`, `IP/PREFIX` or `FIRST-LAST[/PREFIX]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpec {
    Bare(IpAddr),
    Host(IpNet),
    Range(AddressRange, Option<u8>),
}

impl AddressSpec {
    pub fn range(self) -> AddressRange {
        match self {
            Self::Bare(address) => address.into(),
            Self::Host(host) => host.addr().into(),
            Self::Range(range, _) => range,
        }
    }

    pub fn prefix(self) -> Option<u8> {
        match self {
            Self::Bare(_) => None,
            Self::Host(host) => Some(host.prefix_len()),
            Self::Range(_, prefix) => prefix,
        }
    }
}

impl FromStr for AddressSpec {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (addresses, prefix) = text.rsplit_once('/').map_or((text, None), |(a, p)| (a, Some(p.trim())));
        let (first, last) = addresses.split_once('-').map_or((addresses, None), |(a, b)| (a, Some(b)));
        let first = parse_address(first)?;
        let subnet = |prefix: &str| {
            let bits = Family::of(first).bits();
            let subnet = prefix.parse().ok().and_then(|length| IpNet::new(first, length).ok());
            subnet
                .ok_or(Invalid(format!("{prefix:?} is not a prefix length; give a number from 0 to {bits}")))
        };
        let subnet = prefix.map(subnet).transpose()?;
        let Some(last) = last else {
            return Ok(subnet.map_or(Self::Bare(first), Self::Host));
        };
        let range = AddressRange::new(first, parse_address(last)?)?;
        match subnet {
            Some(subnet) if !subnet.contains(&range.last) => Err(Invalid(format!(
                "range {range} does not fit in the subnet {}; correct the range or the prefix length",
                subnet.trunc()
            ))),
            _ => Ok(Self::Range(range, subnet.map(|subnet| subnet.prefix_len()))),
        }
    }
}

impl fmt::Display for AddressSpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.range().fmt(f)?;
        self.prefix().map_or(Ok(()), |prefix| write!(f, "/{prefix}"))
    }
}
