//! `claim --from-csv`: turns the rows of an address sheet into requests.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Args;
use crate::advice::{Failure, Result, refusal};
use crate::model::lookup;
use crate::net::AddressSpec;
use crate::object::{Name, Scope};
use crate::plan::Allocator;
use crate::plan::claim::{ClaimRequest, ClaimTarget, Dhcp, Intent, IpConfiguration};
use crate::sheet::{AddressCell, Row};

pub(super) fn of_machine<'a>(
    allocator: &Allocator<'a>,
    scope: &Scope,
    row: &Row,
    args: &Args,
    explains: bool,
) -> Result<ClaimRequest> {
    let fleet = allocator.fleet;
    let name = Name::bare(&row.name);
    if !explains && fleet.named(&name.name).next().is_none() {
        return Err(refusal!("there is no Machine {name} whose NICs the plugin can edit"));
    }
    let view = lookup::machine(fleet, scope, &name)?;
    let pools = Vec::from_iter(pool_of(row)?);
    let source = match row.address {
        AddressCell::Dhcp => IpConfiguration::Dhcp(Dhcp::V4),
        AddressCell::NoIp => IpConfiguration::NoIp,
        AddressCell::NextFree => IpConfiguration::Pools(pools, Vec::new()),
        AddressCell::Fixed { address, prefix } => {
            let specs = vec![address_spec(address, prefix)];
            if pools.is_empty() {
                IpConfiguration::Static(specs)
            } else {
                IpConfiguration::Pools(pools, specs)
            }
        }
    };
    // Flags fill in what a row leaves empty. Spreadsheets often repeat the gateway on rows that cannot use
    // it.
    let mut intent = if source == IpConfiguration::NoIp {
        Intent { mtu: args.options.mtu, ..source.into() }
    } else {
        args.with_options(source.into())
    };
    if !row.gateways.is_empty() {
        intent.gateways = row.gateways.clone();
    }
    if matches!(intent.source, IpConfiguration::NoIp | IpConfiguration::Dhcp(_)) {
        intent.gateways.clear();
    }
    if !row.dns.is_empty() && intent.source != IpConfiguration::NoIp {
        intent.nameservers = row.dns.clone();
    }
    let nic = row.nic.as_ref().and_then(|nic| nic.parse().ok()).or_else(|| args.nic.clone());
    let target = ClaimTarget::Machine { infra: view.key().clone(), nic, intent: Some(intent) };
    Ok(ClaimRequest { target, line: Some(row.line) })
}

pub(super) fn pool_of(row: &Row) -> Result<Option<Name>> {
    row.pool.as_ref().map(|pool| pool.parse()).transpose().map_err(Failure::unusable)
}

pub(super) fn address_spec(address: IpAddr, prefix: Option<u8>) -> AddressSpec {
    let host = prefix.and_then(|prefix| IpNet::new(address, prefix).ok());
    host.map_or(AddressSpec::Bare(address), AddressSpec::Host)
}
