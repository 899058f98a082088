//! `check`: an audit of addresses, pools, endpoints and switch ports.

use std::time::Duration;

use super::Context;
use super::flags::{Listing, duration};
use super::session::Session;
use crate::advice::{Exit, Result};
use crate::diagnose::{Code, Severity, Verdict, audit};
use crate::inventory::Ledger;
use crate::load::{Access, Need};
use crate::model::Clock;
use crate::providers::KindGroup;
use crate::ui;

/// Audit for duplicates, leaks, drift and VLAN mismatches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only whether `clusterctl move` would fail on a record, lose an address, or leave one unprotected
    #[arg(long = "move", conflicts_with_all = ["cluster_name", "selector"])]
    is_preflight: bool,
    /// Nothing younger than this counts as leaked or stuck
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    min_age: Duration,
    /// Leave out the findings with this code (repeatable, or separated by commas)
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Code>,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # The whole management cluster
  kubectl netplan check -A

  # Before a namespace goes to another management cluster
  kubectl netplan check --move -n prod

  # Manifests in a pipeline, alone and then against what the cluster holds
  kubectl netplan check -R -f clusters/ --local
  kubectl netplan check -R -f clusters/

Exit status: 0 no error was found, 1 one was, 2 not everything could be read.";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    let needs = [
        Need::Ledger,
        Need::AroundPools(KindGroup::ROLLOUTS),
        Need::AroundPools(KindGroup::FABRIC),
        Need::LimitsOfAttachments,
        Need::Optional(KindGroup::Installed),
        Need::Optional(KindGroup::ResourceGroups),
    ];
    let inventory = session.load(Access::Read, &needs).await?;
    let clock = Clock::new(&inventory, args.min_age);
    let audit = if args.is_preflight { audit::preflight } else { audit::findings };
    let mut findings = audit(&Ledger::new(&inventory), &session.scope, &clock);
    findings.retain(|finding| !args.ignore.contains(&finding.code));

    let verdict = Verdict::new(&inventory, &session.scope, &findings);
    let complete = verdict.complete;
    session.warn_of_blind_spots(&inventory);
    // A slip in -n would otherwise look like a healthy namespace.
    let is_empty = |namespace: &&str| complete && findings.is_empty() && inventory.is_empty_in(namespace);
    if let Some(namespace) = session.scope.namespace.as_deref().filter(is_empty) {
        session
            .ui
            .warn(format!("Namespace {namespace} has no cluster, pool or host; -A checks all namespaces."));
    }
    if !session.ui.structured(args.listing.output, &verdict.to_json(&session.ui.invocation.borrow())) {
        session.ui.data(&if args.listing.no_headers {
            ui::audit::rows(&findings)
        } else {
            {
                let purpose = if args.is_preflight { " for a move" } else { "" };
                ui::audit::report(
                    session.ui,
                    &verdict,
                    &(session.scope.place() + purpose),
                    args.listing.is_wide(),
                )
            }
        });
    }
    Ok(match findings.iter().any(|finding| finding.severity == Severity::Error) {
        _ if !complete => Exit::Unusable,
        true => Exit::Refused,
        false => Exit::Done,
    })
}
