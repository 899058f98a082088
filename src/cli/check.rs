//! `check`: an audit of addresses, pools, endpoints and switch ports.

use std::time::Duration;

use super::Context;
use super::flags::{Files, Listing, Selection, duration};
use super::session::Session;
use crate::advice::{Exit, Result};
use crate::diagnose::{Code, Severity, Verdict, audit};
use crate::inventory::{Inventory, Ledger};
use crate::load::Access;
use crate::model::Clock;
use crate::providers::Topic;
use crate::providers::switching::NAMESPACE;
use crate::ui;

/// Audit for duplicates, leaks, drift and VLAN mismatches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Nothing younger than this counts as leaked or stuck
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    min_age: Duration,
    /// Leave out the findings with this code (repeatable, or separated by commas)
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Code>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # The whole management cluster
  kubectl netplan check -A

  # Manifests in a pipeline, alone and then against what the cluster holds
  kubectl netplan check -R -f clusters/ --local
  kubectl netplan check -R -f clusters/

Exit status: 0 no error was found, 1 one was, 2 not everything could be read.";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &args.selection).await?;
    let topics = [Topic::Groups, Topic::Templates, Topic::FailureDomains, Topic::Hosts, Topic::Switching];
    let inventory = load(&session, &topics).await?;
    let clock = Clock::new(&inventory, args.min_age);
    let mut findings = audit::findings(&Ledger::new(&inventory), &session.scope, &clock);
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
            ui::audit::report(session.ui, &verdict, &session.scope, args.listing.is_wide())
        });
    }
    Ok(match findings.iter().any(|finding| finding.severity == Severity::Error) {
        _ if !complete => Exit::Unusable,
        true => Exit::Refused,
        false => Exit::Done,
    })
}

/// The ledger of every namespace, since an address clashes across them, and `extra` within the scope.
pub(super) async fn load(session: &Session<'_>, extra: &[Topic]) -> Result<Inventory> {
    session.require_cluster_api()?;
    session.ui.begin("Reading the cluster", 1);
    let mut loader = session.loader(Access::Read)?;
    loader.add_ledger().await?;
    // The groups that draw on a global pool are in every namespace.
    let has_global_pool = loader.inventory.pools.in_namespace("").next().is_some();
    let namespace = session.scope.namespace.clone().filter(|_| !has_global_pool);
    let (tenants, others): (Vec<_>, Vec<_>) =
        loader.readers(extra).into_iter().partition(|reader| reader.kind == NAMESPACE);
    loader.add_lists(others.into_iter().map(|reader| (reader, namespace.clone()))).await?;
    // Namespaces carry VLAN limits, and need no permission where there is no VLAN to limit.
    if loader.inventory.switching.attachments.iter().next().is_some() {
        loader.add_lists(tenants.into_iter().map(|reader| (reader, None))).await?;
    }
    loader.add_optional(Topic::Installed).await?;
    loader.add_optional(Topic::ResourceGroups).await?;
    loader.look_for_namespace(session.scope.namespace.as_deref()).await?;
    session.ui.end();
    Ok(loader.inventory)
}
