//! Where an API server is reached: a host, and perhaps a port.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use derive_more::Display;

use super::{DnsName, Invalid, parse_address};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Host {
    Address(IpAddr),
    Name(String),
}

impl Endpoint {
    pub fn address(&self) -> Option<IpAddr> {
        self.host.address()
    }

    /// Cluster API acts on an endpoint only when it has a port. Until then it may overwrite the host.
    pub fn is_complete(&self) -> bool {
        self.port.is_some()
    }
}

impl Host {
    /// Reads the host from a field of an object, which may contain any text.
    pub fn read(text: &str) -> Self {
        match parse_address(text.trim_matches(['[', ']'])) {
            Ok(address) => Self::Address(address),
            Err(_) => Self::Name(text.parse().map_or(text.to_owned(), |name: DnsName| name.to_string())),
        }
    }

    /// Whether the host is a name or address that every machine uses for itself, such as `localhost`.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Address(address) => address.is_loopback(),
            Self::Name(name) => name == "localhost",
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            Self::Name(_) => None,
        }
    }

    /// Whether the host may have the same address family as `other`. A DNS name may have either family.
    pub fn may_share_family(&self, other: Option<IpAddr>) -> bool {
        self.address().zip(other).is_none_or(|(own, other)| own.is_ipv4() == other.is_ipv4())
    }
}

impl FromStr for Host {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
        let is_numeric = text.chars().all(|c| c.is_ascii_digit() || "./".contains(c));
        if bare.is_some() || is_numeric || text.contains(':') {
            parse_address(bare.unwrap_or(text)).map(Self::Address)
        } else {
            text.parse::<DnsName>().map(|name| Self::Name(name.to_string()))
        }
    }
}

/// Reads `HOST`, `HOST:PORT`, `[IPV6]:PORT`, or the server URL of a kubeconfig.
impl FromStr for Endpoint {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let (authority, implied_port) = match text.split_once("://") {
            None => (text, None),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => {
                let authority = rest.strip_suffix('/').unwrap_or(rest);
                if authority.contains(['/', '?', '#', '@']) {
                    return Err(Invalid(format!(
                        "the URL {text:?} has more than a host and a port; write only HOST or HOST:PORT"
                    )));
                }
                (authority, Some(443))
            }
            Some(_) => {
                return Err(Invalid(format!(
                    "the URL {text:?} does not use https; write only HOST or HOST:PORT"
                )));
            }
        };
        match authority.rsplit_once(':').filter(|(host, _)| host.ends_with(']') || !host.contains(':')) {
            Some((host, port)) => Ok(Self { host: host.parse()?, port: Some(parse_port(port)?) }),
            None => Ok(Self { host: authority.parse()?, port: implied_port }),
        }
    }
}

pub fn parse_port(text: &str) -> Result<u16, Invalid> {
    let port = text.trim().parse().ok().filter(|port| *port != 0);
    port.ok_or_else(|| Invalid(format!("{text:?} is not a port; write a number from 1 to 65535")))
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.host, self.port) {
            (host, None) => host.fmt(f),
            (Host::Address(IpAddr::V6(address)), Some(port)) => write!(f, "[{address}]:{port}"),
            (host, Some(port)) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn understands_what_people_paste() {
        for (typed, meant) in [
            ("API.Example.com.", "api.example.com"),
            ("api.example.com:8443", "api.example.com:8443"),
            ("https://api.example.com:6443/", "api.example.com:6443"),
            ("https://192.0.2.1", "192.0.2.1:443"),
            ("2001:DB8::0:1", "2001:db8::1"),
            ("[2001:db8::1]", "2001:db8::1"),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443"),
        ] {
            assert_eq!(typed.parse::<Endpoint>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (typed, problem) in [
            ("http://api.example.com", "does not use https"),
            ("https://api.example.com/k8s", "more than a host"),
            ("api.example.com:65536", "1 to 65535"),
            ("192.0.2.1:0", "1 to 65535"),
            ("192.0.2.1/24", "prefix length"),
            ("192.0.2.300", "not an IP address"),
            ("a b", "not a DNS name"),
            ("", "not an IP address"),
        ] {
            let error = typed.parse::<Endpoint>().unwrap_err().0;
            assert!(error.contains(problem), "{typed}: {error}");
        }
    }
}
