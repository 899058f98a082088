//! `status`: what is waiting, why, and the command that cures it.

use super::flags::Listing;
use super::session::Session;
use super::{Context, watch};
use crate::advice::{Exit, Result};
use crate::diagnose::{self, Verdict};
use crate::inventory::Ledger;
use crate::load::{Access, Need};
use crate::providers::KindGroup;
use crate::ui::{Format, findings, plain};

/// Show what is waiting, why, and the command that cures it (the default)
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
        let inventory = session.load_in(&session.scope, Access::Read, &needs).await?;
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
                print(&session, &verdict, &args.listing);
            }
            session.warn_of_blind_spots(&inventory);
            shown = Some(report);
        }
        Ok(inventory.coverage)
    };
    if args.watch { watch::repeat(&session, refresh).await } else { refresh().await.map(|_| Exit::Done) }
}

fn print(session: &Session, verdict: &Verdict, listing: &Listing) {
    if !verdict.findings.is_empty() {
        let (is_wide, has_headers) = (listing.is_wide(), !listing.no_headers);
        session.ui.data(&findings::waiting(session.ui, verdict, &session.scope, is_wide, has_headers));
    } else if !listing.no_headers {
        let claim = format!("Nothing is waiting {}", session.scope.place());
        session.ui.data(&format!("{}\n", plain(verdict.sentence(&claim, ", as far as could be read"))));
    }
}
