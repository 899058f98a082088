//! What the user wants for a NIC. Flags, CSV files and prompts all produce an [`Intent`].

use std::net::IpAddr;
use std::str::FromStr;

use derive_more::Display;

use crate::advice::{Command, Failure, Result, refusal, unusable, words};
use crate::inventory::Nic;
use crate::model::guest::changes::short_network_name;
use crate::net::{AddressSpec, DnsName, Family, Route, RouteSelector};
use crate::object::Name;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intent {
    pub source: IpConfiguration,
    /// DHCP for the address family that the pools or static addresses do not cover.
    pub dhcp_for_other_family: Option<Dhcp>,
    pub gateways: Vec<IpAddr>,
    pub nameservers: Vec<IpAddr>,
    pub search_domains: Vec<DnsName>,
    pub routes: Vec<Route>,
    /// The routes to remove, before `routes` are added.
    pub removed_routes: Vec<RouteSelector>,
    /// The port group or bridge.
    pub network: Option<String>,
    pub mtu: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum IpConfiguration {
    /// Pools, and any specific addresses. Each address comes from the pool that contains it.
    Pools(Vec<Name>, Vec<AddressSpec>),
    Static(Vec<AddressSpec>),
    Dhcp(Dhcp),
    #[default]
    NoIp,
    /// Keeps the NIC's present IP configuration.
    Present,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, strum::VariantArray, strum::EnumMessage)]
pub enum Dhcp {
    #[display("4")]
    V4,
    #[display("6")]
    V6,
    #[display("both")]
    Both,
}

/// `INDEX`, `DEVICE` or `NETWORK`.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum NicName {
    Index(usize),
    Name(String),
}

impl Dhcp {
    pub fn covers(self, family: Family) -> bool {
        !matches!((self, family), (Self::V4, Family::V6) | (Self::V6, Family::V4))
    }
}

impl From<IpConfiguration> for Intent {
    fn from(source: IpConfiguration) -> Self {
        Self { source, ..Self::default() }
    }
}

impl Intent {
    /// Combines pools or static addresses (`fixed`) with DHCP. With neither, the NIC gets no IP.
    pub fn combined(fixed: Option<IpConfiguration>, dhcp: Option<Dhcp>) -> Self {
        match fixed {
            Some(source) => Self { dhcp_for_other_family: dhcp, ..source.into() },
            None => dhcp.map_or(IpConfiguration::NoIp, IpConfiguration::Dhcp).into(),
        }
    }

    pub fn addresses(&self) -> &[AddressSpec] {
        match &self.source {
            IpConfiguration::Pools(_, addresses) | IpConfiguration::Static(addresses) => addresses,
            _ => &[],
        }
    }

    pub fn pools(&self) -> &[Name] {
        if let IpConfiguration::Pools(pools, _) = &self.source { pools } else { &[] }
    }

    /// The DHCP that is asked for, alone or beside a pool or address.
    pub fn dhcp(&self) -> Option<Dhcp> {
        if let IpConfiguration::Dhcp(dhcp) = self.source { Some(dhcp) } else { self.dhcp_for_other_family }
    }

    /// Whether the user wants this NIC to have the default route. A route with a high metric is only a
    /// fallback.
    pub fn asks_for_default_route(&self, family: Family) -> bool {
        self.gateways.iter().any(|gateway| Family::of(*gateway) == family)
            || self.routes.iter().any(|it| it.to == family.everywhere() && it.metric <= Route::DEFAULT_METRIC)
    }

    /// Such as " at MTU 9000", to follow a summary of the IP configuration.
    pub fn mtu_phrase(&self) -> String {
        self.mtu.map(|mtu| format!(" at MTU {mtu}")).unwrap_or_default()
    }

    /// Adds the flags that mean this intent.
    pub fn as_flags(&self, command: Command) -> Command {
        let command = match &self.source {
            IpConfiguration::Pools(pools, _) => command.options("--pool", pools),
            IpConfiguration::NoIp => command.flag("--no-ip"),
            IpConfiguration::Static(_) | IpConfiguration::Present | IpConfiguration::Dhcp(_) => command,
        };
        let command = match self.dhcp() {
            Some(Dhcp::V4) => command.flag("--dhcp"),
            Some(dhcp) => command.flag(format!("--dhcp={dhcp}")),
            None => command,
        };
        command
            .options("--address", self.addresses())
            .options("--gateway", &self.gateways)
            .options("--dns", &self.nameservers)
            .options("--search", &self.search_domains)
            .options("--route", &self.routes)
            .options("--remove-route", &self.removed_routes)
            .options("--network", &self.network)
            .options("--mtu", self.mtu)
    }
}

impl NicName {
    pub fn find(&self, nics: &[Nic]) -> Result<usize> {
        let matching = |matches: &dyn Fn(usize, &Nic) -> bool| -> Vec<usize> {
            (0..nics.len())
                .zip(nics)
                .filter_map(|(index, nic)| matches(index, nic).then_some(index))
                .collect()
        };
        let typed = self.to_string();
        let mut found =
            matching(&|index, nic| *self == Self::Index(index) || nic.device_name(index) == typed);
        if found.is_empty() {
            // A network is also known by the last part of its inventory path, and may be named by a number.
            found = matching(&|_, nic| {
                nic.network == typed
                    || short_network_name(&nic.network) == typed
                    || nic.aliases.contains(&typed)
            });
        }
        match found[..] {
            [index] => Ok(index),
            [] => Err(refusal!("there is no NIC {typed}; the NICs are {}", describe(nics, 0..nics.len()))
                .hint("Choose one of these NICs with --nic.")),
            _ => Err(ambiguous(&format!("--nic {typed} matches several NICs"), nics, found)),
        }
    }
}

pub fn ambiguous(problem: &str, nics: &[Nic], indexes: impl IntoIterator<Item = usize>) -> Failure {
    unusable!("{problem}: {}", describe(nics, indexes)).hint("Choose a NIC with --nic INDEX.")
}

fn describe(nics: &[Nic], indexes: impl IntoIterator<Item = usize>) -> String {
    let described = indexes.into_iter().filter_map(|index| {
        nics.get(index).map(|nic| format!("{index} ({}, {})", nic.device_name(index), nic.network))
    });
    words::join(described, ", ")
}

impl FromStr for NicName {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.parse().map_or_else(|_| Self::Name(text.to_owned()), Self::Index))
    }
}
