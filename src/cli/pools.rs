//! `pools`: the use and rollout headroom of every pool.

use serde_json::json;

use super::Context;
use super::flags::Listing;
use super::session::Session;
use crate::advice::{Exit, Result};
use crate::inventory::{Ledger, Pool};
use crate::load::{Access, Need};
use crate::model::pool_usage::{Usage, holders};
use crate::model::{Pools, demand, lookup};
use crate::object::Name;
use crate::providers::KindGroup;
use crate::ui::usage::pools;

/// Show how full each pool is, and whether its groups can roll
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One pool, as NAME or KIND/NAME, with its free ranges and who draws on it
    #[arg(value_name = "NAME")]
    pool: Option<Name>,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  kubectl netplan pools -A

  # One pool's free ranges, and who draws on it
  kubectl netplan pools nodes -n prod";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    let inventory =
        session.load(Access::Read, &[Need::Ledger, Need::AroundPools(KindGroup::ROLLOUTS)]).await?;
    let (ledger, scope, ui) = (Ledger::new(&inventory), &session.scope, session.ui);
    let (states, demand, holders) = (Pools::new(&ledger), demand(&ledger), holders(&ledger));
    let usage = |pool| Usage::new(&states, pool, demand.get(Pool::key(pool)), holders.get(Pool::key(pool)));
    let items: Vec<_> = match &args.pool {
        Some(name) => vec![usage(lookup::one(&inventory, scope, name)?)],
        None => {
            let selected =
                inventory.pools.iter().filter(|pool| scope.admits(&pool.object, scope.cluster.as_deref()));
            selected.map(usage).filter(|usage| usage.serves(scope)).collect()
        }
    };

    let complete = inventory.is_complete();
    session.warn_of_blind_spots(&inventory);
    if ui.structured(args.listing.output, &json!({"complete": complete, "items": items})) {
        return Ok(Exit::Done);
    }
    match &items[..] {
        [] => ui.say(format!("No pool was found {}.", scope.place())),
        [usage] if args.pool.is_some() && !args.listing.no_headers => {
            ui.data(&pools::detail(ui, usage, args.listing.is_wide()))
        }
        _ => ui.data(&pools::table(&items, scope, args.listing.is_wide()).render(!args.listing.no_headers)),
    }
    Ok(Exit::Done)
}
