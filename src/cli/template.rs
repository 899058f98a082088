//! `template`: make a NIC setting last for a group's future machines.

use super::Context;
use super::flags::{Files, NicOptions, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result, words};
use crate::inventory::{Group, Inventory, Ledger};
use crate::load::Need;
use crate::model::lookup;
use crate::object::{Name, Scope};
use crate::plan::claim::{AddressSource, Dhcp, Intent, NicName};
use crate::plan::{Allocator, Job, template};
use crate::providers::{self, KindGroup};

/// Make a NIC setting last for a group's future machines; this rolls the group
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    #[arg(value_name = "KIND/NAME", help = group_help())]
    group: Name,
    /// The NIC, by index, device name or network; on bare metal, the link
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

  # On bare metal, a link of the data template
  kubectl netplan template md/workers --nic bond0.120 --pool nodes -n prod

  # In a manifest, for GitOps
  kubectl netplan template kcp/edge --nic 1 --no-ip -f edge.yaml --local";

fn group_help() -> String {
    let readers = providers::named_readers()
        .filter(|it| matches!(it.kind_group, KindGroup::Deployments | KindGroup::ControlPlanes));
    let kinds =
        readers.map(|it| it.short_name.map_or(it.kind.to_string(), |short| format!("{} ({short})", it.kind)));
    format!("A {}", words::join(kinds, " or "))
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let source = match args.dhcp {
        Some(dhcp) => AddressSource::Dhcp(dhcp),
        None if args.no_ip => AddressSource::NoIp,
        None => AddressSource::Pools(args.pool, Vec::new()),
    };

    let (scope, intent) = (session.scope.clone(), args.options.with(source));
    let command = SetTemplate { scope, group: args.group, nic: args.nic, intent, writing: args.writing };
    write::run(&session, &command).await
}

pub(super) struct SetTemplate {
    pub scope: Scope,
    pub group: Name,
    pub nic: Option<NicName>,
    pub intent: Intent,
    pub writing: Writing,
}

impl WriteCommand for SetTemplate {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: false, without_controller: false }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        Need::for_addresses(self.intent.pools(), KindGroup::ROLLOUTS)
    }

    fn plan(&self, _: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let (group, ledger) =
            (lookup::one::<Group>(inventory, &self.scope, &self.group)?, Ledger::new(inventory));
        Ok(vec![template::plan(&Allocator::new(&ledger, false), group, self.nic.as_ref(), &self.intent)?])
    }
}
