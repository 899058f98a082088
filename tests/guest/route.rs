//! A route, as the plugin, networkd's files and the kernel all have it.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub link: String,
    pub to: IpNet,
    pub via: Option<IpAddr>,
    pub metric: u32,
}

impl Route {
    /// The route that the kernel adds for an address. An address with a host prefix has no subnet.
    pub fn of_subnet(link: &str, address: IpNet) -> Option<Route> {
        let metric = if address.addr().is_ipv6() { 256 } else { 0 };
        let route = Route { link: link.to_owned(), to: address.trunc(), via: None, metric };
        (address.prefix_len() < address.max_prefix_len()).then_some(route)
    }

    pub fn is_ipv6(&self) -> bool {
        self.to.addr().is_ipv6()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let via = self.via.map(|via| format!(" via {via}")).unwrap_or_default();
        write!(out, "{}{via} dev {} metric {}", self.to, self.link, self.metric)
    }
}

/// Reads a prefix, or an address as the prefix of that one address.
pub fn parse_destination(text: &str) -> Option<IpNet> {
    let host = text.parse::<IpAddr>().map(IpNet::from);
    host.or(text.parse::<IpNet>()).ok().map(|destination| destination.trunc())
}

pub fn everywhere(is_ipv6: bool) -> IpNet {
    if is_ipv6 { IpNet::V6(Default::default()) } else { IpNet::V4(Default::default()) }
}
