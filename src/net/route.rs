//! Static routes.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use derive_more::Display;
use ipnet::IpNet;

use super::{AddressSpec, Family, Invalid, parse_address};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{to},{via},{metric}")]
pub struct Route {
    pub to: IpNet,
    pub via: IpAddr,
    pub metric: u32,
}

/// The routes to one destination, or only the one with a certain next hop or metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RouteSelector {
    pub to: IpNet,
    pub via: Option<IpAddr>,
    pub metric: Option<u32>,
}

impl Route {
    /// The metric of a route that is typed without one.
    pub const DEFAULT_METRIC: u32 = 100;
}

impl RouteSelector {
    /// `via` and `metric` are absent where the route does not state them.
    pub fn selects(&self, to: IpNet, via: Option<IpAddr>, metric: Option<u32>) -> bool {
        let has_next_hop = self.via.is_none() || self.via == via;
        let has_metric = self.metric.is_none() || metric.is_none() || self.metric == metric;
        self.to == to && has_next_hop && has_metric
    }
}

/// Reads `CIDR,VIA[,METRIC]`, also as `to=…,via=…,metric=…` and as `ip route` prints it.
impl FromStr for Route {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let usage = || Invalid("write a route as CIDR,VIA[,METRIC], such as 10.0.0.0/8,192.0.2.1".into());
        if !(2..=3).contains(&fields(text).len()) {
            return Err(usage());
        }
        let RouteSelector { to, via, metric } = text.parse()?;
        Ok(Self { to, via: via.ok_or_else(usage)?, metric: metric.unwrap_or(Self::DEFAULT_METRIC) })
    }
}

/// Reads the same forms as a [`Route`], or a destination alone.
impl FromStr for RouteSelector {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let fields = fields(text);
        let ([to] | [to, _] | [to, _, _]) = fields.as_slice() else {
            return Err(Invalid("write the route as CIDR or CIDR,VIA, such as 10.0.0.0/8".into()));
        };
        let via = fields.get(1).map(|via| parse_address(via)).transpose()?;
        let to = match *to {
            "default" => via.map_or(Family::V4, Family::of).everywhere(),
            to => parse_destination(to)?,
        };
        if let Some(via) = via.filter(|via| Family::of(*via) != Family::of(to.addr())) {
            return Err(Invalid(format!(
                "the destination {to} and the next hop {via} must both be IPv4 or both be IPv6"
            )));
        }
        let metric = fields.get(2).map(|metric| parse_metric(metric)).transpose()?;
        Ok(Self { to, via, metric })
    }
}

impl fmt::Display for RouteSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.to)?;
        self.via.iter().try_for_each(|via| write!(formatter, ",{via}"))?;
        self.metric.iter().try_for_each(|metric| write!(formatter, ",{metric}"))
    }
}

fn fields(text: &str) -> Vec<&str> {
    text.split([',', '=', ' ']).filter(|field| !matches!(*field, "" | "to" | "via" | "metric")).collect()
}

fn parse_destination(text: &str) -> Result<IpNet, Invalid> {
    match text.parse()? {
        AddressSpec::Bare(address) => Ok(IpNet::from(address)),
        AddressSpec::Host(subnet) if subnet == subnet.trunc() => Ok(subnet),
        AddressSpec::Host(subnet) => {
            Err(Invalid(format!("{subnet} has host bits set; did you mean {}?", subnet.trunc())))
        }
        AddressSpec::Range(..) => {
            Err(Invalid("the destination of a route must be a CIDR such as 10.0.0.0/8, not a range".into()))
        }
    }
}

fn parse_metric(text: &str) -> Result<u32, Invalid> {
    let metric = text.parse::<i32>().ok().and_then(|metric| u32::try_from(metric).ok());
    metric.ok_or_else(|| Invalid(format!("{text:?} is not a metric; give a number from 0 to {}", i32::MAX)))
}
