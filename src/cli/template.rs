//! `template`: make a NIC setting last for a group's future machines.

use super::Context;
use super::flags::{EditedFiles, NicOptions, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result, unusable, words};
use crate::inventory::{Inventory, Ledger};
use crate::load::Need;
use crate::object::{Name, Scope};
use crate::plan::claim::{AddressSource, Dhcp, Intent, NicName};
use crate::plan::template::{self, TemplateRequest};
use crate::plan::{Allocator, Job};
use crate::providers::{self, KindGroup};

/// Make a NIC setting last for a group's future machines; this rolls the group
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "KIND/NAME", help = group_help())]
    group: Name,
    /// The NIC, by index, device name or network; on bare metal, the link (repeatable, each with its own flags)
    #[arg(long)]
    nic: Option<NicName>,
    /// Draw from a pool, NAME or KIND/NAME (twice for dual stack)
    #[arg(long)]
    pool: Vec<Name>,
    /// Use DHCP; beside --pool, for the other family
    #[arg(long, value_name = "FAMILY", num_args = 0..=1, require_equals = true, default_missing_value = "4")]
    dhcp: Option<Dhcp>,
    /// Attach the NIC without any address
    #[arg(long, conflicts_with_all = ["pool", "dhcp", "dns", "search", "route"])]
    no_ip: bool,
    /// Connect the NIC to another port group, or to another bridge as BRIDGE or BRIDGE.VLAN
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    network: Option<String>,
    #[command(flatten)]
    options: NicOptions,
    /// Copy the name servers, search domains, routes, MTU and network that the running machines agree on
    #[arg(long)]
    from_machines: bool,
    /// The cluster, where several topologies have a group of that name
    #[arg(short, long, value_name = "NAME")]
    cluster_name: Option<String>,
    /// Change the group's ClusterClass itself, which rolls every cluster of it
    #[arg(long)]
    whole_class: bool,
    /// Follow the rollout until every machine is replaced
    #[arg(long, help_heading = "Writing")]
    wait: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  kubectl netplan template md/workers --nic 0 --pool nodes -n prod

  # Two NICs in one rollout, the first with two families
  kubectl netplan template md/workers --nic 0 --pool nodes --dhcp=6 \\
    --nic 1 --no-ip --wait

  # From static addresses to a pool, keeping the machines' other settings
  kubectl netplan template md/workers --pool nodes --from-machines

  # Another port group and subnet, without a route of the old subnet
  kubectl netplan template md/workers --network dmz --pool dmz \\
    --remove-route 10.0.0.0/8

  # Jumbo frames, with the addresses as they are
  kubectl netplan template md/workers --nic 1 --mtu 9000

  # A group of a ClusterClass, by its name in the topology
  kubectl netplan template md/md-0 -c edge --pool nodes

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

/// `more` has the flags of each further `--nic`.
pub async fn run(context: &Context, args: Args, more: Vec<Args>) -> Result<Exit> {
    let setting = |args: &Args| {
        let pools = (!args.pool.is_empty()).then(|| AddressSource::Pools(args.pool.clone(), Vec::new()));
        let has_source = pools.is_some() || args.dhcp.is_some() || args.no_ip;
        let intent =
            if has_source { Intent::combined(pools, args.dhcp) } else { AddressSource::Present.into() };
        (args.nic.clone(), args.options.added_to(Intent { network: args.network.clone(), ..intent }))
    };
    let settings = Vec::from_iter([&args].into_iter().chain(&more).map(setting));
    if !args.from_machines && settings.iter().any(|(_, intent)| *intent == AddressSource::Present.into()) {
        return Err(unusable!("no change is named for the NIC").hint(
            "add --pool, --dhcp, --no-ip, --network, --dns, --search, --route, --remove-route, --mtu or --from-machines",
        ));
    }
    let selection = Selection { cluster_name: args.cluster_name.clone(), ..Selection::default() };
    let session = Session::open(context, &args.files, &selection).await?;
    let request = TemplateRequest {
        group: args.group,
        settings,
        whole_class: args.whole_class,
        from_machines: args.from_machines,
    };
    write::run(&session, &SetTemplate::new(session.scope.clone(), request, args.writing, args.wait)).await
}

pub(super) struct SetTemplate {
    scope: Scope,
    request: TemplateRequest,
    pools: Vec<Name>,
    writing: Writing,
    waits: bool,
}

impl SetTemplate {
    pub fn new(scope: Scope, request: TemplateRequest, writing: Writing, waits: bool) -> Self {
        let pools = request.settings.iter().flat_map(|(_, intent)| intent.pools()).cloned().collect();
        Self { scope, request, pools, writing, waits }
    }
}

impl WriteCommand for SetTemplate {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.writing, waits: self.waits, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        let mut needs = Need::Ledger.for_addresses(&self.pools, KindGroup::ROLLOUTS);
        needs.push(Need::Classes);
        needs.extend(self.request.whole_class.then_some(Need::Everywhere(KindGroup::ROLLOUTS)));
        needs
    }

    fn plan(&self, _: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let ledger = Ledger::new(inventory);
        Ok(vec![template::plan(&Allocator::new(&ledger, false), &self.scope, &self.request)?])
    }
}
