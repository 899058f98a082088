//! `claim --from-csv`: turns rows into requests. Every row is checked before any is written.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Args;
use crate::advice::{Failure, FailureKind, Result, refusal};
use crate::model::lookup;
use crate::net::AddressSpec;
use crate::object::{Name, Scope};
use crate::plan::Allocator;
use crate::plan::claim::{ClaimRequest, ClaimTarget, Dhcp, Intent, IpConfiguration};
use crate::sheet::{AddressCell, Row, Sheet};

/// Explaining an unknown name compares it with every Machine, so only this many names are explained.
const MOST_EXPLAINED: usize = 20;

/// The requests of the valid rows, and the failures of the other rows. `request` is told whether to explain
/// an unknown name.
pub(super) fn requests<T>(
    sheet: &Sheet,
    scope: &Scope,
    request: impl Fn(&Row, &Scope, bool) -> Result<T>,
) -> (Vec<T>, Vec<Failure>) {
    let at = |line, failure: Failure| failure.about(format!("line {line}")).at_line(Some(line));
    let mut failures =
        Vec::from_iter(sheet.bad_rows.iter().map(|it| at(it.line, Failure::unusable(&it.problem))));
    let mut requests = Vec::new();
    for row in &sheet.rows {
        let scope =
            Scope { namespace: row.namespace.clone().or_else(|| scope.namespace.clone()), ..scope.clone() };
        match request(row, &scope, failures.len() < sheet.bad_rows.len() + MOST_EXPLAINED) {
            Ok(request) => requests.push(request),
            Err(failure) => failures.push(at(row.line, failure)),
        }
    }
    (requests, failures)
}

pub(super) fn refuse(sheet: &Sheet, mut failures: Vec<Failure>) -> Result<()> {
    failures.sort_by_key(|failure| failure.line);
    Failure::unless_empty(failures).map_err(|failure| match sheet.bad_rows.is_empty() {
        // The file could be parsed, so it is the requests in it that are refused.
        true => failure.of_kind(FailureKind::Refused),
        false => failure.hint("Fix the CSV file and run the command again. Nothing was written."),
    })
}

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
