//! `status`: what is waiting, why, and the command that cures it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::flags::{Listing, formats};
use super::session::Session;
use super::{Context, watch};
use crate::advice::{Command, Exit, Hint, Result};
use crate::diagnose::{self, Verdict};
use crate::inventory::Ledger;
use crate::load::{Access, Need};
use crate::object::Scope;
use crate::providers::KindGroup;
use crate::ui::{Format, findings, plain};

/// A look at the other namespaces is given up after this long.
const GLANCE: Duration = Duration::from_secs(2);

/// Show what is waiting, why, and the command that cures it (the default)
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |output| output.value_parser(formats(&[Format::Csv, Format::Name]))))]
pub struct Args {
    /// Keep the table current
    #[arg(short, long, conflicts_with = "manifests")]
    watch: bool,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # Everything that waits, in every namespace
  kubectl netplan status -A

  # Watch one cluster's machines clear
  kubectl netplan status -n prod -c edge -w

  # Each held machine in full
  kubectl netplan status -o name | xargs -n 1 kubectl netplan describe

  # From an export, with no cluster at hand
  kubectl netplan status -f export.yaml --local";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    // A watch goes on from lists, so it needs one of every kind that can change the picture.
    let listed = if args.watch || session.manifests.is_some() { KindGroup::LEDGER } else { &[] };
    let needs = [Need::InScope(listed), Need::Waiting];
    let mut shown = None;
    let mut refresh = async || {
        if shown.is_none() {
            session.ui.begin("Reading the cluster", 1);
        }
        let mut inventory = session.load_in(&session.scope, Access::Read, &needs).await?;
        session.ui.end();
        let mut found = diagnose::waiting::findings(&Ledger::new(&inventory), &session.scope);
        found.extend(diagnose::malformed(&inventory, &session.scope));
        diagnose::subjects::locate(&inventory, &mut found);
        let verdict = Verdict::new(&inventory, &session.scope, &found);
        let report = verdict.to_json(&session.ui.invocation.borrow());
        if shown.as_ref() != Some(&report) {
            if args.watch && matches!(args.listing.output, None | Some(Format::Wide)) {
                session.ui.next_frame(shown.is_none());
            } else if shown.is_some() && args.listing.output == Some(Format::Yaml) {
                session.ui.bytes(b"---\n");
            }
            if !session.ui.structured(args.listing.output, &report) {
                print(&session, &verdict, &args.listing, shown.is_none());
            }
            session.warn_of_blind_spots(&inventory);
            shown = Some(report);
            let is_for_a_person =
                matches!(args.listing.output, None | Some(Format::Wide)) && !args.listing.no_headers;
            if found.is_empty() && is_for_a_person && !args.watch {
                tell_of_other_namespaces(&session).await;
            }
        }
        let coverage = std::mem::take(&mut inventory.coverage);
        // Freeing a large fleet takes longer than leaving it to the exit.
        if !args.watch {
            std::mem::forget(inventory);
        }
        Ok(coverage)
    };
    if args.watch { watch::repeat(&session, refresh).await } else { refresh().await.map(|_| Exit::Done) }
}

fn print(session: &Session, verdict: &Verdict, listing: &Listing, is_first: bool) {
    let mut layout = listing.layout(session.ui);
    // A watch's CSV is one file.
    layout.has_headers &= is_first || !layout.is_csv;
    if listing.output == Some(Format::Name) {
        session.ui.data(&findings::names(verdict.findings));
    } else if !verdict.findings.is_empty() || layout.is_csv {
        session.ui.data(&findings::waiting(session.ui, verdict, &session.scope, layout));
    } else if !listing.no_headers {
        let claim = format!("Nothing is waiting {}", session.scope.place());
        session.ui.data(&format!("{}\n", plain(verdict.sentence(&claim, ", as far as could be read"))));
    }
}

/// Says nothing unless the user may look, and the fleet is small.
async fn tell_of_other_namespaces(session: &Session<'_>) {
    let Some(own) = session.scope.namespace.as_ref().filter(|_| session.manifests.is_none()) else { return };
    let everywhere = Scope { namespace: None, ..session.scope.clone() };
    let load = session.load_in(&everywhere, Access::Read, &[Need::WaitingIfCheap]);
    let Ok(Ok(inventory)) = tokio::time::timeout(GLANCE, load).await else { return };
    let found = diagnose::waiting::findings(&Ledger::new(&inventory), &everywhere);
    let others = found.iter().filter(|finding| finding.object.namespace != *own);
    let count = BTreeSet::from_iter(others.map(|it| (&it.object.namespace, findings::subject(it)))).len();
    if count > 0 && inventory.is_read_whole() {
        let verb = if count == 1 { "waits in another namespace" } else { "wait in other namespaces" };
        session.ui.say(Hint::run(format!("{count} {verb}"), Command::new("status").scope(&everywhere)));
    }
}
