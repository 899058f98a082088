//! `release`: give addresses back to their pools.

use std::time::Duration;

use super::Context;
use super::check::default_min_age;
use super::flags::{Files, Selection, Writing, duration};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result, refusal};
use crate::inventory::{Inventory, Ledger};
use crate::load::Need;
use crate::model::{Clock, UseChecker};
use crate::object::Scope;
use crate::plan::Job;
use crate::plan::release::{ReleasePlanner, ReleaseTarget};

/// Free a reservation, a pin, or addresses that nothing uses
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to free: IP, FIRST-LAST or CIDR, claims as claim/NAME, or a host's pins as host/NAME
    #[arg(value_name = "IP", required_unless_present = "leaked")]
    targets: Vec<ReleaseTarget>,
    /// Free everything that is shown to have leaked; never a reservation, or what a manifest may be waiting for
    #[arg(long, conflicts_with = "targets")]
    leaked: bool,
    /// Nothing younger than this counts as leaked
    #[arg(long, value_name = "DURATION", default_value = default_min_age(), value_parser = duration)]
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

  # Or a block of them
  kubectl netplan release 192.0.2.64/28 -n prod

  # Let a host take any address again
  kubectl netplan release host/r1-07 -n prod

  # See what has leaked anywhere, then free it
  kubectl netplan release --leaked -A --dry-run
  kubectl netplan release --leaked -A";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    write::run(&Session::open(context, &Files::default(), &args.selection).await?, &args).await
}

impl Args {
    fn planner<'a>(&self, ledger: &'a Ledger<'a>, scope: &'a Scope) -> ReleasePlanner<'a> {
        let clock = Clock::new(ledger.inventory(), self.min_age);
        let without_controller = self.without_controller;
        ReleasePlanner { ledger, checker: UseChecker::new(ledger), scope, clock, without_controller }
    }
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: false, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::Ledger.for_addresses(&[], &[])
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        session.require_namespace(inventory)?;
        let ledger = Ledger::new(inventory);
        let planner = self.planner(&ledger, &session.scope);
        if self.leaked { Ok(planner.leaked().0) } else { planner.named(&self.targets) }
    }

    fn review(&self, session: &Session, inventory: &Inventory, jobs: &[Job]) -> Result<()> {
        session.warn_of_unknown_cluster(inventory);
        if jobs.is_empty() && !inventory.coverage.gaps.is_empty() {
            session.warn_of_gaps(inventory);
            return Err(refusal!("not everything could be read, so nothing can be shown to have leaked")
                .hint("ask someone with the role netplan-viewer in all namespaces to run this command"));
        }
        let doubt =
            self.leaked.then(|| self.planner(&Ledger::new(inventory), &session.scope).leaked().1).flatten();
        doubt.iter().for_each(|doubt| session.ui.warn(format!("Some were left alone. {doubt}.")));
        if jobs.is_empty() {
            let verdict = if doubt.is_some() { "can be shown to have" } else { "has" };
            session.ui.say(format!("Nothing {verdict} leaked {}.", session.scope.place()));
        }
        Ok(())
    }
}
