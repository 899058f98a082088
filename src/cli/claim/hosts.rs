//! `claim host/NAME`, and sheets of hosts: turns them into requests for pins.

use super::{Args, from_sheet};
use crate::advice::{Failure, Result, unusable};
use crate::inventory::Inventory;
use crate::inventory::switching::BareMetalHost;
use crate::model::lookup;
use crate::net::AddressSpec;
use crate::object::{Key, Name, Scope};
use crate::plan::pin::PinRequest;
use crate::sheet::{AddressCell, Row};

/// Rejects what cannot work before any connection is made.
pub(super) fn check(args: &Args) -> Result<()> {
    if !args.targets.iter().all(Name::is_host) {
        return Err(unusable!("hosts cannot be named together with machines or claims")
            .hint("run one command for each"));
    }
    if args.has_options() || args.dhcp.is_some() || args.no_ip || args.nic.is_some() {
        return Err(unusable!("a host takes only --pool and --address")
            .hint("its links, routes and name servers are those of its group: see `template`"));
    }
    if args.from_csv.is_some() && args.pool.len() > 1 {
        return Err(unusable!("a sheet takes one --pool").hint("give the sheet a pool column"));
    }
    if args.from_csv.is_none() && args.pool.is_empty() && args.address.is_empty() {
        return Err(unusable!("a host's address comes from a pool").hint("name it with --pool"));
    }
    let is_range = |spec: &AddressSpec| matches!(spec, AddressSpec::Range(..));
    if args.address.iter().any(is_range) || !args.address.is_empty() && args.targets.len() > 1 {
        return Err(unusable!("--address gives one host one address")
            .hint("for many, use --from-csv with a host column"));
    }
    if !args.address.is_empty() && args.pool.len() > 1 && args.pool.len() != args.address.len() {
        return Err(unusable!("each --pool needs its --address")
            .hint("give both, in the same order, or run one command for each"));
    }
    Ok(())
}

pub(super) fn named(inventory: &Inventory, scope: &Scope, args: &Args) -> Result<Vec<PinRequest>> {
    let mut requests = Vec::new();
    let mut failures = Vec::new();
    for name in &args.targets {
        match find(inventory, scope, &name.name) {
            Ok(host) => {
                requests.extend((0..args.pool.len().max(args.address.len())).map(|index| PinRequest {
                    host: host.clone(),
                    pool: args.pool.get(index).or(args.pool.first()).cloned(),
                    address: args.address.get(index).copied(),
                    line: None,
                }))
            }
            Err(failure) => failures.push(failure),
        }
    }
    Failure::unless_empty(failures).map(|()| requests)
}

pub(super) fn of_row(inventory: &Inventory, scope: &Scope, row: &Row, args: &Args) -> Result<PinRequest> {
    let address = match row.address {
        AddressCell::Fixed { address, prefix } => Some(from_sheet::address_spec(address, prefix)),
        _ => None,
    };
    let pool = from_sheet::pool_of(row)?.or(args.pool.first().cloned());
    Ok(PinRequest { host: find(inventory, scope, &row.name)?, pool, address, line: Some(row.line) })
}

/// With `-f` it is the pool that is edited, so the host may be a live one.
fn find(inventory: &Inventory, scope: &Scope, name: &str) -> Result<Key> {
    let scope = Scope { files_only: !inventory.coverage.is_live, ..scope.clone() };
    Ok(lookup::one::<BareMetalHost>(inventory, &scope, &Name::bare(name))?.object.key.clone())
}
