//! Turns `claim host/NAME`, and CSV files of hosts, into requests for preallocations.

use super::{Args, from_sheet};
use crate::advice::{Failure, Result, unusable};
use crate::inventory::Inventory;
use crate::inventory::switching::BareMetalHost;
use crate::model::lookup;
use crate::net::AddressSpec;
use crate::object::{Key, Name, Scope};
use crate::plan::preallocation::PreallocationRequest;
use crate::sheet::{AddressCell, Row};

/// Rejects what cannot work before any connection is made.
pub(super) fn check(args: &Args) -> Result<()> {
    if !args.targets.iter().all(Name::is_host) {
        return Err(unusable!("BareMetalHosts cannot be named in the same command as Machines or claims")
            .hint("Run a separate command for the BareMetalHosts."));
    }
    if args.has_options() || args.dhcp.is_some() || args.no_ip || args.nic.is_some() {
        return Err(unusable!("only --pool and --address can be used with a BareMetalHost").hint(
            "A host's links, routes and name servers come from its MachineDeployment or control plane. \
             Change them with `template`.",
        ));
    }
    if args.from_csv.is_some() && args.pool.len() > 1 {
        return Err(unusable!("only one --pool can be used with --from-csv")
            .hint("To use several pools, add a pool column to the CSV file."));
    }
    if args.from_csv.is_none() && args.pool.is_empty() && args.address.is_empty() {
        return Err(unusable!("a pool is required to preallocate an address for a BareMetalHost")
            .hint("Name the pool with --pool."));
    }
    let is_range = |spec: &AddressSpec| matches!(spec, AddressSpec::Range(..));
    if args.address.iter().any(is_range) || !args.address.is_empty() && args.targets.len() > 1 {
        return Err(unusable!(
            "with BareMetalHosts, --address accepts only a single address for a single host"
        )
        .hint("To give addresses to several hosts, use --from-csv with a host column."));
    }
    if !args.address.is_empty() && args.pool.len() > 1 && args.pool.len() != args.address.len() {
        return Err(unusable!("the numbers of --pool and --address values differ").hint(
            "Give one --address for each --pool, in the same order, or run one command for each pool.",
        ));
    }
    Ok(())
}

pub(super) fn named(inventory: &Inventory, scope: &Scope, args: &Args) -> Result<Vec<PreallocationRequest>> {
    let mut requests = Vec::new();
    let mut failures = Vec::new();
    for name in &args.targets {
        match find(inventory, scope, &name.name) {
            Ok(host) => requests.extend((0..args.pool.len().max(args.address.len())).map(|index| {
                PreallocationRequest {
                    host: host.clone(),
                    pool: args.pool.get(index).or(args.pool.first()).cloned(),
                    address: args.address.get(index).copied(),
                    line: None,
                }
            })),
            Err(failure) => failures.push(failure),
        }
    }
    Failure::unless_empty(failures).map(|()| requests)
}

pub(super) fn of_row(
    inventory: &Inventory,
    scope: &Scope,
    row: &Row,
    args: &Args,
) -> Result<PreallocationRequest> {
    let address = match row.address {
        AddressCell::Fixed { address, prefix } => Some(from_sheet::address_spec(address, prefix)),
        _ => None,
    };
    let pool = from_sheet::pool_of(row)?.or(args.pool.first().cloned());
    Ok(PreallocationRequest { host: find(inventory, scope, &row.name)?, pool, address, line: Some(row.line) })
}

/// With `-f`, only the pool is edited, so the BareMetalHost may be in the cluster and not in the files.
fn find(inventory: &Inventory, scope: &Scope, name: &str) -> Result<Key> {
    let scope = Scope { files_only: !inventory.coverage.is_live, ..scope.clone() };
    Ok(lookup::one::<BareMetalHost>(inventory, &scope, &Name::bare(name))?.object.key.clone())
}
