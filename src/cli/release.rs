//! `release`: give addresses back to their pools.

use std::time::Duration;

use super::flags::{Files, Selection, Writing, duration};
use super::session::Session;
use super::{Context, write};
use crate::advice::{Exit, Failure, Result};
use crate::inventory::{Inventory, Ledger};
use crate::model::{Clock, Judge};
use crate::plan::Job;
use crate::plan::release::{Planner, Target};

/// Free a reservation, or addresses that nothing uses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The addresses to free, or claims as claim/NAME
    #[arg(value_name = "IP", required_unless_present = "leaked")]
    targets: Vec<Target>,
    /// Free everything that `check` reports as leaked; never a reservation
    #[arg(long, conflicts_with = "targets")]
    leaked: bool,
    /// Nothing younger than this counts as leaked
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    min_age: Duration,
    /// Also remove the finalizer of the pool's controller; only for one that is stopped
    #[arg(long)]
    without_controller: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
}

const EXAMPLES: &str = "\
Examples:
  # Give back a reservation
  kubectl netplan release 192.0.2.50 -n prod

  # See what has leaked anywhere, then free it
  kubectl netplan release --leaked -A --dry-run
  kubectl netplan release --leaked -A";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &Files::default(), &args.selection).await?;
    let inventory = session.load_for_write(&[], &[]).await?;
    session.require_namespace(&inventory)?;
    let (jobs, doubt) = plan(&session, &inventory, &args)?;
    session.warn_of_unknown_cluster(&inventory);
    if jobs.is_empty() && !inventory.coverage.gaps.is_empty() {
        session.warn_of_gaps(&inventory);
        return Err(Failure::refused("not everything could be read, so nothing can be shown to have leaked")
            .hint("ask someone with the role netplan-viewer in all namespaces to run this command"));
    }
    doubt.iter().for_each(|doubt| session.ui.warn(format!("Some were left alone. {doubt}.")));
    if jobs.is_empty() {
        let verdict = if doubt.is_some() { "can be shown to have" } else { "has" };
        session.ui.say(format!("Nothing {verdict} leaked {}.", session.scope.place()));
    }
    let plan_again = async || Ok(plan(&session, &session.load_for_write(&[], &[]).await?, &args)?.0);
    write::execute(&session, &inventory, jobs, plan_again, &args.writing, write::Options::default()).await
}

/// The jobs, and why something that may have leaked was left.
fn plan(session: &Session, inventory: &Inventory, args: &Args) -> Result<(Vec<Job>, Option<String>)> {
    let clock = Clock::new(inventory, args.min_age);
    let ledger = Ledger::new(inventory);
    let planner = Planner {
        ledger: &ledger,
        judge: Judge::new(&ledger),
        scope: &session.scope,
        clock: &clock,
        without_controller: args.without_controller,
    };
    Ok(if args.leaked { planner.leaked() } else { (planner.named(&args.targets)?, None) })
}
