//! `grow-pool`: add addresses to a pool.

use super::flags::{Files, Selection, Writing};
use super::session::Session;
use super::{Context, write};
use crate::advice::{Exit, Result};
use crate::inventory::Ledger;
use crate::model::lookup;
use crate::net::AddressRange;
use crate::object::Name;
use crate::providers::Topic;

/// Add addresses to a pool, and revive the claims that were stuck on it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The pool, as NAME or KIND/NAME
    pool: Name,
    /// The addresses to add: IP, FIRST-LAST or CIDR
    range: AddressRange,
    /// Follow the stuck claims until they are answered
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: Files,
}

const EXAMPLES: &str = "\
Examples:
  kubectl netplan grow-pool nodes 192.0.2.100-192.0.2.150 -n prod

  # In a manifest, checked against what the cluster holds
  kubectl netplan grow-pool nodes 192.0.2.128/26 -f pools.yaml > pools.new.yaml";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let plan = async || {
        let inventory = session.load_for_write(&[], std::slice::from_ref(&args.pool)).await?;
        let pool = lookup::one(
            &inventory,
            &session.scope,
            ("pool", Topic::Pools),
            &args.pool,
            inventory.pools.iter(),
        )?;
        let job = crate::plan::grow::plan(&Ledger::new(&inventory), pool, args.range)?;
        Ok((inventory, vec![job]))
    };
    write::plan_and_execute(
        &session,
        plan,
        &args.writing,
        write::Options { wait: args.wait, ..Default::default() },
    )
    .await
}
