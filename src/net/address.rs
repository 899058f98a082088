//! Single addresses, and the roles that they can play in a subnet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::Invalid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(prefix = "IP", serialize_all = "lowercase")]
pub enum Family {
    V4,
    V6,
}

impl Family {
    /// The destination of a default route.
    pub fn everywhere(self) -> IpNet {
        IpNet::new(self.last_address(), 0).unwrap_or_default().trunc()
    }

    pub const BOTH: [Family; 2] = [Family::V4, Family::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub fn bits(self) -> u8 {
        match self {
            Self::V4 => 32,
            Self::V6 => 128,
        }
    }

    pub(super) fn address(self, number: u128) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::from(u32::try_from(number).unwrap_or(u32::MAX)).into(),
            Self::V6 => Ipv6Addr::from(number).into(),
        }
    }

    pub fn last_address(self) -> IpAddr {
        self.address(u128::MAX)
    }
}

pub(super) fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// Reads an address by value: `::ffff:192.0.2.1` is `192.0.2.1`.
pub fn parse_address(text: &str) -> Result<IpAddr, Invalid> {
    let text = text.trim();
    text.parse::<IpAddr>().map(|address| address.to_canonical()).map_err(|_| {
        let padded = text.split('.').any(|part| part.len() > 1 && part.starts_with('0'));
        let advice = match text {
            _ if text.contains('/') => "write the address without a prefix length",
            _ if padded && !text.contains(':') => {
                "write the address without leading zeros, which some tools read as octal"
            }
            _ => "write an address such as 192.0.2.10 or 2001:db8::10",
        };
        Invalid(format!("{text:?} is not an IP address; {advice}"))
    })
}

/// Whether the address means nothing beyond one host or link, so that many may have it.
pub fn is_local_only(address: IpAddr) -> bool {
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    link_local || address.is_loopback() || address.is_unspecified() || address.is_multicast()
}

/// Whether the address is private, so that isolated networks may each use it (RFC 1918, 4193 and 6598).
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private() || address.to_bits() >> 22 == 0x191,
        IpAddr::V6(address) => address.is_unique_local(),
    }
}

/// Refuses an address that no interface can have in its subnet.
pub fn check_host(host: IpNet) -> Result<(), Invalid> {
    let address = host.addr();
    // Point-to-point and single-address subnets reserve nothing (RFC 3021, 6164).
    let has_reserved = host.max_prefix_len() - host.prefix_len() > 1;
    let problem = if is_local_only(address) {
        "is a loopback, link-local, multicast or unspecified address, which cannot be assigned".to_owned()
    } else if host.prefix_len() == 0 {
        "has a prefix length of 0; use the prefix length of its subnet".to_owned()
    } else if has_reserved && address == host.network() {
        format!("is the network address of {}, which cannot be assigned", host.trunc())
    } else if address == Ipv4Addr::BROADCAST
        || has_reserved && address.is_ipv4() && address == host.broadcast()
    {
        format!("is the broadcast address of {}, which cannot be assigned", host.trunc())
    } else {
        return Ok(());
    };
    Err(Invalid(format!("{address} {problem}")))
}

/// Refuses a gateway that an interface with these addresses could not reach.
pub fn check_gateway(gateway: IpAddr, hosts: &[IpNet]) -> Result<(), Invalid> {
    let family = Family::of(gateway);
    if hosts.iter().all(|host| Family::of(host.addr()) != family) {
        return Err(Invalid(format!(
            "gateway {gateway} is an {family} address, but the NIC gets no {family} address"
        )));
    }
    if hosts.iter().any(|host| host.addr() == gateway) {
        return Err(Invalid(format!("{gateway} cannot be both the NIC's address and its gateway")));
    }
    check_on_link(gateway, hosts)
}

/// Refuses a gateway that cannot be the router of any of these subnets, whose addresses are yet to be chosen.
pub fn check_on_link(gateway: IpAddr, subnets: &[IpNet]) -> Result<(), Invalid> {
    let family = Family::of(gateway);
    let mut same_family = subnets.iter().filter(|it| Family::of(it.addr()) == family).peekable();
    let Some(first) = same_family.peek().map(|it| it.trunc()) else {
        return Err(Invalid(format!(
            "gateway {gateway} is an {family} address, but the subnet is not {family}"
        )));
    };
    if matches!(gateway, IpAddr::V6(gateway) if gateway.is_unicast_link_local()) {
        return Ok(());
    }
    let subnet = same_family
        .find(|host| host.contains(&gateway))
        .and_then(|host| IpNet::new(gateway, host.prefix_len()).ok())
        .ok_or_else(|| Invalid(format!("gateway {gateway} is outside the subnet {first}")))?;
    // An IPv6 subnet's first address is its routers' anycast address.
    if family == Family::V6 && gateway == subnet.network() {
        return Ok(());
    }
    check_host(subnet).map_err(|problem| Invalid(format!("gateway {problem}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn net(text: &str) -> IpNet {
        text.parse().unwrap()
    }

    #[test]
    fn reserved_addresses_are_no_hosts() {
        for text in
            ["192.0.2.0/24", "192.0.2.255/24", "2001:db8::/64", "127.0.0.1/8", "fe80::1/64", "224.0.0.1/24"]
        {
            assert!(check_host(net(text)).is_err(), "{text}");
        }
        for text in ["192.0.2.0/31", "192.0.2.255/23", "192.0.2.7/32", "2001:db8::ff/120"] {
            assert_eq!(check_host(net(text)), Ok(()), "{text}");
        }
    }

    #[test]
    fn a_gateway_must_be_on_link() {
        let hosts = [net("192.0.2.10/24"), net("2001:db8::10/64")];
        for text in ["192.0.2.1", "2001:db8::1", "fe80::1"] {
            assert_eq!(check_gateway(text.parse().unwrap(), &hosts), Ok(()), "{text}");
        }
        for text in ["192.0.3.1", "192.0.2.10", "192.0.2.255", "2001:db9::1"] {
            assert!(check_gateway(text.parse().unwrap(), &hosts).is_err(), "{text}");
        }
        assert!(check_gateway("fe80::1".parse().unwrap(), &hosts[..1]).is_err());
    }

    #[test]
    fn carrier_grade_nat_is_private() {
        let private = |text: &str| is_private(text.parse().unwrap());
        assert!(private("100.64.0.0") && private("100.127.255.255") && private("fd00::1"));
        assert!(!private("100.128.0.0") && !private("100.63.255.255"));
    }
}
