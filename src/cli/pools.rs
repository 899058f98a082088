//! `pools`: the usage of every pool, and whether it has enough free addresses for a rolling update.

use serde_json::json;

use super::Context;
use super::flags::Listing;
use super::session::Session;
use crate::advice::{Command, Exit, Result, refusal};
use crate::inventory::{KnownAddresses, Pool};
use crate::load::{Access, Need};
use crate::model::pool_map::PoolMap;
use crate::model::pool_usage::{PoolUsage, addresses_by_cluster};
use crate::model::scaling::Scaling;
use crate::model::{Pools, demand, lookup, pool_argument};
use crate::object::{Key, Name};
use crate::providers::KindGroup;
use crate::ui::usage::pools;

/// Show pool usage, and whether a rolling update has enough free addresses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A pool to show in detail, as NAME or KIND/NAME, with a map of its addresses and its users
    #[arg(value_name = "NAME")]
    pool: Option<Name>,
    /// Check whether the pool has enough addresses to scale a MachineDeployment or control plane to N
    /// replicas. Changes nothing (repeatable)
    #[arg(long, value_name = "[KIND/]NAME=N", value_parser = replicas, requires = "pool")]
    replicas: Vec<(Name, u32)>,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # List the pools of all namespaces
  kubectl netplan pools -A

  # Show one pool, with a map of its addresses and its users
  kubectl netplan pools nodes -n prod

  # Check whether the pool has enough addresses for 20 workers
  kubectl netplan pools nodes --replicas edge-workers=20 -n prod";

fn replicas(text: &str) -> Result<(Name, u32), String> {
    let parsed = text.rsplit_once('=').and_then(|(group, count)| group.parse().ok().zip(count.parse().ok()));
    parsed.ok_or_else(|| {
        "expected a MachineDeployment or control plane and a number, such as workers=20 or kcp/edge=5".into()
    })
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    let mut inventory =
        session.load(Access::Read, &[Need::KnownAddresses, Need::AroundPools(KindGroup::ROLLOUTS)]).await?;
    let mut scaled = Vec::new();
    for (name, replicas) in &args.replicas {
        let key = lookup::group(&inventory, &session.scope, name)?.object.key.clone();
        inventory.groups.get_mut(&key).into_iter().for_each(|group| group.scale_to(*replicas));
        scaled.push(key);
    }
    let known_addresses = KnownAddresses::new(&inventory);
    let scope = &session.scope;
    let ui = session.ui;
    let states = Pools::new(&known_addresses);
    let demand = demand(&known_addresses);
    let addresses_by_cluster = addresses_by_cluster(&known_addresses);
    let usage = |pool| {
        PoolUsage::new(&states, pool, demand.get(Pool::key(pool)), addresses_by_cluster.get(Pool::key(pool)))
    };
    let items: Vec<_> = match &args.pool {
        Some(name) => vec![usage(lookup::one(&inventory, scope, name)?)],
        None => {
            let selected =
                inventory.pools.iter().filter(|pool| scope.admits(&pool.object, scope.cluster.as_deref()));
            selected.map(usage).filter(|usage| usage.serves(scope)).collect()
        }
    };

    let is_stranger = |key: &&Key| items.iter().flat_map(|it| &it.groups).all(|group| group.key != *key);
    if let Some((group, pool)) = scaled.iter().find(is_stranger).zip(items.first()) {
        let show = Command::new("pools")
            .target(pool_argument(&inventory, &group.namespace, pool.key))
            .namespace(&group.namespace);
        return Err(refusal!("{group} does not get addresses from {}{}", pool.key, inventory.caveat())
            .suggest("To see which MachineDeployments and control planes use the pool, run", show));
    }
    let scaling = Scaling::all(&states, &demand, &scaled);

    let mut report = json!({"complete": inventory.is_complete(), "items": items});
    if !scaled.is_empty() {
        (report["fits"], report["scaling"]) = (json!(Scaling::all_fit(&scaling)), json!(scaling));
    }
    session.warn_of_blind_spots(&inventory);
    if ui.structured(args.listing.output, &report) {
        return Ok(Exit::Done);
    }
    let layout = args.listing.layout(ui);
    match &items[..] {
        [] if !layout.is_csv => ui.say(format!("No pools were found {}.", scope.place())),
        [usage] if args.pool.is_some() && layout.has_headers && !layout.is_csv => {
            let map = inventory.pools.get(usage.key).and_then(|pool| PoolMap::new(&states, pool));
            ui.data(&(pools::detail(ui, usage, map.as_ref(), layout) + &pools::scaling(ui, &scaling)))
        }
        _ => ui.data(&pools::table(&items, scope, layout).print(layout)),
    }
    Ok(Exit::Done)
}
