//! `check`: an audit of addresses, pools, endpoints and switch ports.

use std::mem::ManuallyDrop;
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use strum::VariantArray;

use super::Context;
use super::flags::{Listing, duration, formats};
use super::session::Session;
use crate::advice::{Exit, Result};
use crate::diagnose::{Code, Finding, FindingsReport, Severity, audit, subjects};
use crate::inventory::KnownAddresses;
use crate::load::{Access, Need};
use crate::model::Clock;
use crate::providers::KindGroup;
use crate::ui::{self, Format, pipelines};

/// Check for duplicate and leaked addresses, VLAN mismatches and other problems
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |output| output.value_parser(formats(&[Format::Csv, Format::Github, Format::Sarif]))))]
pub struct Args {
    /// Check only whether `clusterctl move` would fail on an IPAddress, lose an address,
    /// or let a pool assign an address twice
    #[arg(long = "move", conflicts_with_all = ["cluster_name", "selector"])]
    is_preflight: bool,
    /// Ignore objects newer than this when looking for leaks and stuck deletions
    #[arg(long, value_name = "DURATION", default_value = default_min_age(), value_parser = duration)]
    min_age: Duration,
    /// Do not report findings with this code (repeatable, or separated by commas)
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    ignore: Vec<Code>,
    /// Also exit 1 for findings of this severity (`warning`, `info`) or worse, or with this code
    /// (repeatable, or separated by commas)
    #[arg(long, value_name = "SEVERITY|CODE", value_delimiter = ',', value_parser = fail_on_values(), hide_possible_values = true)]
    fail_on: Vec<String>,

    #[command(flatten)]
    listing: Listing,
}

const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Info];

pub(super) fn default_min_age() -> String {
    format!("{}m", Clock::DEFAULT_MIN_AGE.as_secs() / 60)
}

fn fail_on_values() -> PossibleValuesParser {
    let severities = SEVERITIES.iter().map(Severity::to_string);
    severities.chain(Code::VARIANTS.iter().map(Code::to_string)).into()
}

impl Args {
    fn fails_on(&self, finding: &Finding) -> bool {
        let milder = SEVERITIES.iter().filter(|it| **it >= finding.severity).map(Severity::to_string);
        let mut fail_on_values = milder.chain([finding.code.to_string()]);
        finding.severity == Severity::Error || fail_on_values.any(|it| self.fail_on.contains(&it))
    }
}

const EXAMPLES: &str = "\
Examples:
  # Check all namespaces of the management cluster
  kubectl netplan check -A

  # Check that a namespace is ready for clusterctl move
  kubectl netplan check --move -n prod

  # Check manifests by themselves, and then against the live management cluster
  kubectl netplan check -R -f clusters/ --local
  kubectl netplan check -R -f clusters/

  # In GitHub Actions, check a kustomize overlay and annotate the pull request
  kubectl netplan check -k sites/east --local -o github --fail-on warning

Exit status: 0 if the check passed, 1 if it found an error or a finding that
matches --fail-on, 2 if not everything could be read.";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.listing.files, &args.listing.selection).await?;
    let needs = [
        Need::KnownAddresses,
        Need::AroundPools(KindGroup::ROLLOUTS),
        Need::SharedSwitches,
        Need::AroundPools(KindGroup::FABRIC),
        Need::Tenancy,
        Need::Optional(KindGroup::Installed),
        Need::Optional(KindGroup::ResourceGroups),
    ];
    // Freeing a large fleet takes longer than leaving it to the exit.
    let inventory = ManuallyDrop::new(session.load(Access::Read, &needs).await?);
    let clock = Clock::new(&inventory, args.min_age);
    let audit = if args.is_preflight { audit::preflight } else { audit::findings };
    let mut findings = audit(&KnownAddresses::new(&inventory), &session.scope, &clock);
    let found = findings.len();
    findings.retain(|finding| !args.ignore.contains(&finding.code));
    let silenced = subjects::silence(&inventory, &mut findings);
    subjects::locate(&inventory, &mut findings);

    let mut verdict = FindingsReport::new(&inventory, &session.scope, &findings);
    verdict.silenced = silenced;
    let complete = verdict.complete;
    session.warn_of_unread(&inventory);
    subjects::unknown_codes(&inventory, &session.scope).into_iter().for_each(|slip| session.ui.warn(slip));
    // A typo in -n would otherwise look like a healthy namespace.
    let is_empty = |namespace: &&str| complete && findings.is_empty() && inventory.is_empty_in(namespace);
    if let Some(namespace) = session.scope.namespace.as_deref().filter(is_empty) {
        session.ui.warn(format!(
            "Namespace {namespace} has no Cluster, pool or BareMetalHost. Use -A to check all namespaces."
        ));
    }
    let ui = session.ui;
    let summary = ui::audit::summary(&verdict, &session.scope, args.is_preflight, findings.len() < found);
    let report = || verdict.to_json(&ui.invocation.borrow());
    match args.listing.output {
        Some(Format::Json | Format::Yaml) => _ = ui.structured(args.listing.output, &report()),
        Some(Format::Sarif) => _ = ui.structured(Some(Format::Json), &pipelines::sarif(ui, &verdict)),
        Some(Format::Github) => {
            ui.data(&pipelines::github(ui, &findings));
            ui.say(summary);
        }
        output if args.listing.no_headers || output == Some(Format::Csv) => {
            ui.data(&ui::audit::rows(&findings).print(args.listing.layout(ui)))
        }
        output => ui.data(&ui::audit::report(ui, &verdict, summary, output == Some(Format::Wide))),
    }
    Ok(match findings.iter().any(|finding| args.fails_on(finding)) {
        _ if !complete => Exit::Unusable,
        true => Exit::Refused,
        false => Exit::Done,
    })
}
