//! `addresses`: what uses each address.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Context;
use super::flags::Listing;
use super::session::Session;
use crate::advice::{Exit, Result};
use crate::inventory::{KnownAddresses, UseKind};
use crate::load::{Access, Need};
use crate::model::addresses_in_use::{AddressInUse, Availability};
use crate::net::{AddressRange, AddressSet};
use crate::object::Scope;
use crate::ui::usage::addresses;

/// Show what uses each IP address
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An address to look up in all namespaces, or a range (CIDR or FIRST-LAST) to list
    #[arg(value_name = "IP|CIDR")]
    range: Option<AddressRange>,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # Show what uses an address, or in which pool it is free
  kubectl netplan addresses 192.0.2.11

  # List the addresses in use in one subnet, across all namespaces
  kubectl netplan addresses 192.0.2.0/24 -A

  # List the addresses of one Cluster
  kubectl netplan addresses -n prod -c edge";

#[derive(Serialize)]
struct Report<'a> {
    complete: bool,
    #[serde(flatten)]
    verdict: Option<&'a Availability<'a>>,
    items: &'a [AddressInUse<'a>],
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    let inventory = session.load(Access::Read, &[Need::KnownAddresses]).await?;
    let known_addresses = KnownAddresses::new(&inventory);
    let ui = session.ui;
    let single = args.range.filter(|range| range.size() == 1).map(AddressRange::first);
    // To call one address unused, every namespace must be searched.
    let scope = if single.is_some() { Scope::default() } else { session.scope.clone() };
    let wanted: Option<AddressSet> = args.range.map(|range| [range].into_iter().collect());
    let leases = known_addresses.leases();
    let known =
        BTreeSet::from_iter(known_addresses.iter().map(|(address, _)| address).chain(leases.keys().copied()));
    let in_use = known.into_iter().filter(|address| wanted.as_ref().is_none_or(|set| set.contains(*address)));
    let leased = |address| leases.get(&address).map_or(&[][..], Vec::as_slice);
    let mut rows: Vec<_> = in_use
        .flat_map(|address| AddressInUse::all_at(&known_addresses, leased(address), &scope, address))
        .collect();
    // Name servers and the like are listed only if they are inside a pool, which leaves out public ones.
    let is_near = |address| single.is_some() || inventory.pools.iter().any(|pool| pool.can_allocate(address));
    rows.retain(|row| row.source != UseKind::Server || is_near(row.address));
    rows.extend(AddressInUse::of_ranges(&known_addresses, &scope, args.range));
    rows.sort_by_key(|row| row.address);
    if single.is_some() {
        rows.iter_mut().for_each(|row| row.trace(&known_addresses));
    }
    let verdict = single.map(|address| Availability::new(&known_addresses, address));

    let complete = inventory.is_complete();
    session.warn_of_blind_spots(&inventory);
    if let Some(Availability { address, unverified: Some(reason), .. }) = &verdict {
        ui.warn(format!("{address} may be in use, because {reason}. Do not treat the address as free."));
    }
    if ui.structured(args.listing.output, &Report { complete, verdict: verdict.as_ref(), items: &rows }) {
        return Ok(Exit::Done);
    }
    let layout = args.listing.layout(ui);
    match verdict {
        Some(verdict) if layout.has_headers && !layout.is_csv => {
            ui.data(&addresses::detail(ui, &verdict, &rows))
        }
        _ if rows.is_empty() && !layout.is_csv => {
            ui.say(format!("No addresses are in use {}{}.", scope.place(), inventory.caveat()));
        }
        _ => ui.data(&addresses::table(&rows, &scope, layout).print(layout)),
    }
    Ok(Exit::Done)
}
