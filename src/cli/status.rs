//! `status`: what is waiting for an IP address, why, and the command that fixes it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::flags::{Listing, formats};
use super::session::Session;
use super::{Context, watch};
use crate::advice::{Command, Exit, Hint, Result};
use crate::diagnose::{self, FindingsReport};
use crate::inventory::KnownAddresses;
use crate::load::{Access, Need};
use crate::object::Scope;
use crate::providers::KindGroup;
use crate::ui::{Format, findings, plain};

/// How long to look for waiting machines in other namespaces before giving up.
const OTHER_NAMESPACES_TIMEOUT: Duration = Duration::from_secs(2);

/// Show which Machines are waiting for an IP address, why, and how to fix them
///
/// This is the default command. It also lists pending IPAddressClaims, Clusters that have no control-plane
/// endpoint, and Machines that are still not provisioned after five minutes. It changes nothing.
///
/// Below the table, a line that starts with "run" is a command that fixes the problem. "or" marks an
/// alternative, and "and" marks a further command of the same fix. The REMEDIATION column says when a
/// MachineHealthCheck will replace the Machine.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |output| output.value_parser(formats(&[Format::Csv, Format::Name]))))]
pub struct Args {
    /// Keep running, and update the output whenever something changes
    #[arg(short, long, conflicts_with = "manifests")]
    watch: bool,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # Show everything that is waiting, in all namespaces
  kubectl netplan status -A

  # Watch the waiting Machines of one Cluster
  kubectl netplan status -n prod -c edge -w

  # Describe each waiting Machine
  kubectl netplan status -o name | xargs -n 1 kubectl netplan describe

  # Read exported objects from a file, without contacting a cluster
  kubectl netplan status -f export.yaml --local";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    // A watch continues from a list, so every kind that can change the output must be listed.
    let listed = if args.watch || session.manifests.is_some() { KindGroup::KNOWN_ADDRESSES } else { &[] };
    let needs = [Need::InScope(listed), Need::Waiting];
    let mut shown = None;
    let mut refresh = async || {
        if shown.is_none() {
            session.ui.begin("Reading the cluster", 1);
        }
        let mut inventory = session.load_in(&session.scope, Access::Read, &needs).await?;
        session.ui.end();
        let mut found = diagnose::waiting::findings(&KnownAddresses::new(&inventory), &session.scope);
        found.extend(diagnose::malformed(&inventory, &session.scope));
        diagnose::subjects::locate(&inventory, &mut found);
        let verdict = FindingsReport::new(&inventory, &session.scope, &found);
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

fn print(session: &Session, verdict: &FindingsReport, listing: &Listing, is_first: bool) {
    let mut layout = listing.layout(session.ui);
    // A watch's CSV is one file.
    layout.has_headers &= is_first || !layout.is_csv;
    if listing.output == Some(Format::Name) {
        session.ui.data(&findings::names(verdict.findings));
    } else if !verdict.findings.is_empty() || layout.is_csv {
        session.ui.data(&findings::waiting(session.ui, verdict, &session.scope, layout));
    } else if !listing.no_headers {
        let summary = format!("Nothing is waiting for an IP address {}", session.scope.place());
        let sentence = verdict.sentence(&summary, ", but some objects could not be read");
        session.ui.data(&format!("{}\n", plain(sentence)));
    }
}

/// Says how many objects wait in other namespaces, if the user may read those and the fleet is small.
async fn tell_of_other_namespaces(session: &Session<'_>) {
    if session.manifests.is_some() {
        return;
    }
    let Some(own) = &session.scope.namespace else { return };
    let everywhere = Scope { namespace: None, ..session.scope.clone() };
    let load = session.load_in(&everywhere, Access::Read, &[Need::WaitingIfCheap]);
    let Ok(Ok(inventory)) = tokio::time::timeout(OTHER_NAMESPACES_TIMEOUT, load).await else { return };
    let found = diagnose::waiting::findings(&KnownAddresses::new(&inventory), &everywhere);
    let others = found.iter().filter(|finding| finding.object.namespace != *own);
    let count = BTreeSet::from_iter(others.map(|it| (&it.object.namespace, findings::subject(it)))).len();
    if count > 0 && inventory.is_fully_read() {
        let text = match count {
            1 => "1 Machine or other object is waiting in another namespace. To see it, run".to_owned(),
            _ => {
                format!("{count} Machines or other objects are waiting in other namespaces. To see them, run")
            }
        };
        session.ui.say(Hint::run(text, Command::new("status").scope(&everywhere)));
    }
}
