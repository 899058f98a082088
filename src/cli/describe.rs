//! `describe`: the network of one machine, cluster or host.

use serde_json::json;

use super::Context;
use super::flags::{Files, Selection, formats};
use super::session::Session;
use crate::advice::{Command, Exit, Hint, Result};
use crate::diagnose::FindingsReport;
use crate::diagnose::description::Description;
use crate::inventory::KnownAddresses;
use crate::inventory::switching::Fabric;
use crate::load::{Access, Need};
use crate::model::Clock;
use crate::object::Name;
use crate::providers::{KindGroup, capi};
use crate::ui::{Format, description};

/// Show the network configuration and problems of a Machine, Cluster or BareMetalHost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The object to describe: a Machine's name, cluster/NAME for a Cluster, or host/NAME for a BareMetalHost
    #[arg(value_name = "NAME")]
    described: Name,

    #[command(flatten)]
    files: Files,

    /// The output format
    #[arg(short, long, value_name = "FORMAT", value_parser = formats(&[]), help_heading = "Output")]
    output: Option<Format>,
}

const EXAMPLES: &str = "\
Examples:
  # Show a Machine's NICs, addresses and routes
  kubectl netplan describe edge-0 -n prod

  # Show a Cluster's control-plane endpoint and all of its Machines
  kubectl netplan describe cluster/edge -n prod

  # Show a BareMetalHost's switch ports and addresses, as JSON
  kubectl netplan describe host/r1-07 -n metal -o json";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let is_cluster = args.described.spells(&capi::CLUSTER);
    let mut needs = vec![
        Need::NearbyAddresses,
        Need::InScope(&[KindGroup::FailureDomains, KindGroup::HealthChecks]),
        Need::GuestSystems,
        Need::InScope(if is_cluster { KindGroup::ROLLOUTS } else { &[] }),
        Need::FabricOfHosts,
        Need::Optional(KindGroup::Installed),
    ];
    needs.extend(is_cluster.then_some(Need::Optional(KindGroup::ResourceGroups)));
    let inventory = session.load(Access::Read, &needs).await?;
    let known_addresses = KnownAddresses::new(&inventory);
    let fabric = Fabric::new(&inventory);
    let ui = session.ui;
    let described = Description::new(&known_addresses, &fabric, &session.scope, &args.described)?;
    let findings = described.findings(&known_addresses, &Clock::new(&inventory, Clock::DEFAULT_MIN_AGE));

    let is_site_wide = !inventory.coverage.is_unread(&capi::CLUSTER, "");
    let mut report =
        FindingsReport::new(&inventory, &session.scope, &findings).to_json(&ui.invocation.borrow());
    report["comparedWithOtherNamespaces"] = is_site_wide.into();
    if let (Some(report), serde_json::Value::Object(subject)) = (report.as_object_mut(), json!(described)) {
        report.extend(subject);
    }
    if !ui.structured(args.output, &report) {
        ui.data(&description::tree(ui, &described, &findings));
        if !is_site_wide && inventory.coverage.gaps.is_empty() {
            let check = Command::new("check").scope(&session.scope);
            let text =
                "Other namespaces were not searched for duplicates of these addresses. To search them, run";
            ui.say(Hint::run(text, check));
        }
    }
    session.warn_of_blind_spots(&inventory);
    Ok(Exit::Done)
}
