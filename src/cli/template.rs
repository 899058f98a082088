//! `template`: make a NIC setting last for a group's future machines.

use super::flags::{Files, NicOptions, Selection, Writing};
use super::session::Session;
use super::{Context, write};
use crate::advice::{Exit, Result};
use crate::inventory::Ledger;
use crate::model::lookup;
use crate::object::Name;
use crate::plan::claim::{Dhcp, Intent, NicName, Source};
use crate::plan::{Allocator, template};
use crate::providers::{Topic, capi};

/// Make a NIC setting last for a group's future machines; this rolls the group
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// A MachineDeployment (md) or KubeadmControlPlane (kcp)
    #[arg(value_name = "KIND/NAME")]
    group: Name,
    /// The NIC, by index, device name or network
    #[arg(long)]
    nic: Option<NicName>,
    /// Draw from a pool, NAME or KIND/NAME (twice for dual stack)
    #[arg(long, group = "source")]
    pool: Vec<Name>,
    /// Use DHCP
    #[arg(long, group = "source", value_name = "FAMILY", num_args = 0..=1, require_equals = true, default_missing_value = "4")]
    dhcp: Option<Dhcp>,
    /// Attach the NIC without any address
    #[arg(long, group = "source", conflicts_with = "nic_options")]
    no_ip: bool,
    #[command(flatten)]
    options: NicOptions,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: Files,
}

const EXAMPLES: &str = "\
Examples:
  kubectl netplan template md/workers --nic 0 --pool nodes -n prod

  # In a manifest, for GitOps
  kubectl netplan template kcp/edge --nic 1 --no-ip -f edge.yaml --local";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let source = match args.dhcp {
        Some(dhcp) => Source::Dhcp(dhcp),
        None if args.no_ip => Source::NoIp,
        None => Source::Pools(args.pool, Vec::new()),
    };
    let kind = args.group.kind.map(|kind| match kind.to_lowercase().as_str() {
        "md" => capi::MACHINE_DEPLOYMENT.qualified(),
        "kcp" => capi::KUBEADM_CONTROL_PLANE.qualified(),
        _ => kind,
    });
    let group = Name { kind, name: args.group.name };
    change(&session, &session.scope, &group, args.nic.as_ref(), &args.options.with(source), &args.writing)
        .await
}

pub(super) async fn change(
    session: &Session<'_>,
    scope: &crate::object::Scope,
    group: &Name,
    nic: Option<&NicName>,
    intent: &Intent,
    writing: &Writing,
) -> Result<Exit> {
    let plan = async || {
        let topics = [Topic::Groups, Topic::Templates, Topic::FailureDomains];
        let inventory = session.load_for_write(&topics, intent.pools()).await?;
        let group = lookup::one(&inventory, scope, ("group", Topic::Groups), group, inventory.groups.iter())?;
        let job = template::plan(&Allocator::new(&Ledger::new(&inventory), false), group, nic, intent)?;
        Ok((inventory, vec![job]))
    };
    write::plan_and_execute(session, plan, writing, write::Options::default()).await
}
