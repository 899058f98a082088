//! `switch-port clear`: remove the VLANs from switch ports.

use super::change::{Action, Change};
use super::flags::{Common, require_api};
use super::wizard::Wizard;
use crate::advice::{Exit, Result, unusable};
use crate::cli::Context;
use crate::cli::session::Session;
use crate::cli::write;
use crate::inventory::switching::Fabric;
use crate::object::Name;
use crate::plan::ports::PortPlanner;

/// Remove the VLANs from a host's switch ports
///
/// Without --nic, the ports of all the host's NICs are cleared. Under an API that keeps unused ports in an
/// idle VLAN, the ports move to that VLAN. A boot NIC returns to the provisioning VLAN, if one is named.
///
/// On a terminal, the command prompts for the hosts and NICs if you name none.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A BareMetalHost, the Machine that runs on it, or a switch port as port/NAME
    #[arg(value_name = "HOST", conflicts_with = "selector")]
    target: Option<Name>,
    /// Clear every available host that no Machine uses, and every port in a tenant's VLAN that has no host.
    /// Hosts that `switch-port set` has prepared for their next use are skipped
    #[arg(long, conflicts_with_all = ["target", "nic", "stage", "ignore_network_data"])]
    unclaimed: bool,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  # Clear the switch port of one NIC
  kubectl netplan switch-port clear r1-07 --nic eno2

  # Clear all unused hosts, so that their next tenants inherit no VLANs
  kubectl netplan switch-port clear --unclaimed -A";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let common = &args.common;
    let action = match &args.target {
        None if args.unclaimed => Action::ClearUnclaimed,
        None if common.selects_many() => Action::ClearAll,
        None if common.writing.yes || !context.ui.can_prompt() => {
            return Err(unusable!("no host or port to clear was given")
                .hint("Name a BareMetalHost or port/NAME, or select hosts with -l or --unclaimed."));
        }
        _ => Action::Clear,
    };
    let session = Session::open_any(context, &common.files, &common.selection).await?;
    let mut change = Change { common, action, targets: Vec::new() };
    let inventory = write::load(&session, &change).await?;
    require_api(&inventory, common.api)?;
    if matches!(change.action, Action::Clear) {
        let fabric = Fabric::new(&inventory);
        let planner = PortPlanner::new(&fabric, &session.scope);
        change.targets = match &args.target {
            Some(name) => vec![(planner.find(name)?.key().clone(), common.request())],
            None => {
                let mut wizard = Wizard::ask_for_hosts(session.ui, &planner, &common.request())?;
                wizard.ask_for_nics()?;
                wizard.ask_to_stage()?;
                wizard.into_targets()
            }
        };
    }
    write::run_on(&session, &inventory, &change).await
}
