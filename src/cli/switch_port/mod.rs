//! `switch-port`: hosts' switch ports, their VLANs, and tenants' ranges.

mod change;
mod clear;
mod flags;
mod from_sheet;
mod limit;
mod list;
mod set;
mod sync;
mod wizard;

use super::Context;
use crate::advice::{Exit, Result};

/// Show and change the VLANs on the switch ports of BareMetalHosts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    List(list::Args),
    Set(Box<set::Args>),
    Clear(clear::Args),
    Sync(sync::Args),
    Limit(limit::Args),
}

const EXAMPLES: &str = "\
Examples:
  # List every NIC with its switch port and VLANs
  kubectl netplan switch-port list -n metal

  # Choose a host, its NICs and their VLANs at prompts
  kubectl netplan switch-port set -n metal

  # Keep the ports in line with the hosts' data templates
  kubectl netplan switch-port sync -A -w -y";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.action {
        Action::List(args) => list::run(context, args).await,
        Action::Set(args) => set::run(context, *args).await,
        Action::Clear(args) => clear::run(context, args).await,
        Action::Sync(args) => sync::run(context, args).await,
        Action::Limit(args) => limit::run(context, args).await,
    }
}
