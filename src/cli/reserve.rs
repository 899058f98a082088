//! `reserve`: hold an address by hand, or record those that are in use without a record.

use std::net::IpAddr;

use super::flags::{Files, Recording, Selection, Writing};
use super::session::Session;
use super::{Context, write};
use crate::advice::{Exit, Failure, Result};
use crate::inventory::{Inventory, Ledger};
use crate::model::lookup;
use crate::net::parse_address;
use crate::object::{Name, Scope};
use crate::plan::Job;
use crate::plan::reserve::{Planner, Reservation};
use crate::providers::Topic;

const LONGEST_REASON: usize = 256;

/// Hold an address of a pool, so that no machine gets it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The pool, as NAME or KIND/NAME
    #[arg(long, required_unless_present = "unrecorded")]
    pool: Option<Name>,
    /// The address to hold [default: the highest free one]
    #[arg(long, value_name = "IP", value_parser = parse_address)]
    address: Option<IpAddr>,
    /// What it is for; without --address, the same reason gets the same address
    #[arg(long, value_name = "TEXT", value_parser = reason, required_unless_present = "unrecorded")]
    reason: Option<String>,
    /// Hold the address although a machine reports it
    #[arg(long, requires = "address")]
    in_use: bool,
    /// Record every static address and endpoint that a pool could still hand out
    #[arg(long, conflicts_with_all = ["address", "reason", "in_use"])]
    unrecorded: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    files: Files,
}

const EXAMPLES: &str = "\
Examples:
  kubectl netplan reserve --pool nodes --address 192.0.2.50 --reason NFS

  # Any free address, which moves with cluster edge and is freed with it
  kubectl netplan reserve --pool nodes --reason ingress -n prod -c edge

  # Keep every pool from handing out static addresses and endpoints
  kubectl netplan reserve --unrecorded -A";

fn reason(text: &str) -> Result<String, String> {
    let text = text.trim();
    let fits = (1..=LONGEST_REASON).contains(&text.chars().count());
    fits.then(|| text.to_owned())
        .ok_or_else(|| format!("say what it is for, in 1 to {LONGEST_REASON} characters"))
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    if !args.unrecorded && (args.selection.all_namespaces || args.selection.selector.is_some()) {
        return Err(Failure::unusable("-A and -l go only with --unrecorded")
            .hint("give the pool's namespace with -n"));
    }
    let session = Session::open(context, &args.files, &args.selection).await?;
    let inventory = session.load_for_write(&[], args.pool.as_slice()).await?;
    let jobs = plan(&session, &inventory, &args)?;
    if jobs.is_empty() {
        session.require_namespace(&inventory)?;
        session.warn_of_blind_spots(&inventory);
        let caveat = if inventory.is_complete() { "" } else { ", as far as could be read" };
        session.ui.say(format!("No address is unrecorded {}{caveat}.", session.scope.place()));
    }
    let plan_again =
        async || plan(&session, &session.load_for_write(&[], args.pool.as_slice()).await?, &args);
    let options = write::Options { recording: args.recording, ..Default::default() };
    write::execute(&session, &inventory, jobs, plan_again, &args.writing, options).await
}

fn plan(session: &Session, inventory: &Inventory, args: &Args) -> Result<Vec<Job>> {
    let ledger = Ledger::new(inventory);
    let mut planner = Planner::new(&ledger, args.recording.without_controller);
    // The pool and the Cluster may be in the cluster rather than in the files.
    let reach = Scope { files_only: false, ..session.scope.clone() };
    let find = |name| lookup::one(inventory, &reach, ("pool", Topic::Pools), name, inventory.pools.iter());
    let pool =
        args.pool.as_ref().map(find).transpose()?.and_then(|pool| inventory.pools.get_live(pool.key()));
    Ok(match pool.zip(args.reason.as_deref()) {
        Some((pool, reason)) => {
            let namespace = pool.scope().unwrap_or(&session.home);
            let here = Scope::of(namespace);
            let cluster = session.scope.cluster.as_deref().map(|name| {
                lookup::one(
                    inventory,
                    &here,
                    ("cluster", Topic::Clusters),
                    &Name::bare(name),
                    inventory.clusters.iter(),
                )
            });
            let (cluster, address, is_in_use) = (cluster.transpose()?, args.address, args.in_use);
            vec![planner.by_hand(&Reservation { pool, namespace, address, reason, cluster, is_in_use })?]
        }
        None => planner.unrecorded(&session.scope, pool),
    })
}
