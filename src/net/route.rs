//! Static routes.

use std::net::IpAddr;
use std::str::FromStr;

use derive_more::Display;
use ipnet::IpNet;

use super::{AddressSpec, Family, Invalid, parse_address};

const DEFAULT_METRIC: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[display("{to},{via},{metric}")]
pub struct Route {
    pub to: IpNet,
    pub via: IpAddr,
    pub metric: u32,
}

/// Reads `CIDR,VIA[,METRIC]`, also as `to=…,via=…,metric=…` and as `ip route` prints it.
impl FromStr for Route {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_value = |field: &&str| !matches!(*field, "" | "to" | "via" | "metric");
        let fields: Vec<_> = text.split([',', '=', ' ']).filter(is_value).collect();
        let (to, via, metric) = match fields[..] {
            [to, via] => (to, via, None),
            [to, via, metric] => (to, via, Some(metric)),
            _ => return Err(Invalid("write a route as CIDR,VIA[,METRIC], like 10.0.0.0/8,192.0.2.1".into())),
        };
        let to = match to.parse()? {
            AddressSpec::Bare(address) => IpNet::from(address),
            AddressSpec::Host(subnet) if subnet == subnet.trunc() => subnet,
            AddressSpec::Host(subnet) => {
                return Err(Invalid(format!("{subnet} has host bits set; did you mean {}?", subnet.trunc())));
            }
            AddressSpec::Range(..) => return Err(Invalid("a route leads to a CIDR, not a range".into())),
        };
        let via = parse_address(via)?;
        if Family::of(via) != Family::of(to.addr()) {
            return Err(Invalid(format!("the route to {to} and its next hop {via} differ in family")));
        }
        let metric = metric.map_or(Ok(DEFAULT_METRIC), |metric| {
            metric.parse::<i32>().ok().and_then(|metric| u32::try_from(metric).ok()).ok_or_else(|| {
                Invalid(format!("{metric:?} is not a metric; give a number from 0 to {}", i32::MAX))
            })
        })?;
        Ok(Self { to, via, metric })
    }
}
