//! `template`: changes NICs in the machine template of a MachineDeployment or control plane.

use super::Context;
use super::flags::{EditedFiles, NicOptions, Selection, Writing};
use super::session::Session;
use super::write::{self, Flags, WriteCommand};
use crate::advice::{Exit, Result, unusable, words};
use crate::inventory::{Inventory, KnownAddresses};
use crate::load::Need;
use crate::object::{Name, Scope};
use crate::plan::claim::{Dhcp, Intent, IpConfiguration, NicName};
use crate::plan::template::{self, TemplateRequest};
use crate::plan::{Allocator, Job};
use crate::providers::{self, KindGroup};

/// Change a NIC in a machine template, and replace its Machines
///
/// Machine templates are immutable, so this command creates an edited copy of the template and points the
/// MachineDeployment or control plane at the copy. Cluster API then replaces all of its Machines in a rolling
/// update. To fix only a Machine that is waiting for an IP address, use `claim`.
///
/// --dns and --search replace the NIC's present lists. --route adds to the NIC's routes. These flags also
/// work alone, without --pool or --dhcp.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(value_name = "KIND/NAME", help = group_help())]
    group: Name,
    /// The NIC to change, by index, device name or network; on bare metal, the link. To change several NICs,
    /// repeat --nic and put each NIC's flags after it
    #[arg(long)]
    nic: Option<NicName>,
    /// Get addresses from this pool, given as NAME or KIND/NAME. For dual stack, pass the flag twice
    #[arg(long)]
    pool: Vec<Name>,
    /// Use DHCP, for IPv4 by default. For dual stack, combine --dhcp=6 with an IPv4 --pool
    #[arg(long, value_name = "FAMILY", num_args = 0..=1, require_equals = true, default_missing_value = "4")]
    dhcp: Option<Dhcp>,
    /// Attach the NIC without an IP address, for example for Multus
    #[arg(long, conflicts_with_all = ["pool", "dhcp", "dns", "search", "route"])]
    no_ip: bool,
    /// Connect the NIC to another port group, or to another bridge as BRIDGE or BRIDGE.VLAN
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    network: Option<String>,
    #[command(flatten)]
    options: NicOptions,
    /// Copy into the template the name servers, search domains, routes, MTU and network that all running
    /// Machines have in common
    #[arg(long)]
    from_machines: bool,
    /// The Cluster, if the topologies of several Clusters have a MachineDeployment with the same name
    #[arg(short, long, value_name = "NAME")]
    cluster_name: Option<String>,
    /// Change the ClusterClass itself. This replaces Machines in every Cluster that uses the class
    #[arg(long)]
    whole_class: bool,
    /// Wait until the rolling update has replaced every Machine
    #[arg(long, help_heading = "Writing")]
    wait: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Make NIC 0 of new Machines get its address from the pool nodes
  kubectl netplan template md/workers --nic 0 --pool nodes -n prod

  # Change two NICs in one rolling update, and wait until it has finished
  kubectl netplan template md/workers --nic 0 --pool nodes --dhcp=6 \\
    --nic 1 --no-ip --wait

  # Switch from static addresses to a pool, and keep the other settings
  kubectl netplan template md/workers --pool nodes --from-machines

  # Move to another port group and subnet, and remove an old route
  kubectl netplan template md/workers --network dmz --pool dmz \\
    --remove-route 10.0.0.0/8

  # Replace only the name servers
  kubectl netplan template md/workers --dns 192.0.2.53,192.0.2.54

  # Enable jumbo frames on NIC 1, and keep its IP configuration
  kubectl netplan template md/workers --nic 1 --mtu 9000

  # With a ClusterClass, use the name from the Cluster's topology
  kubectl netplan template md/md-0 -c edge --pool nodes

  # On bare metal, change a link in the data template
  kubectl netplan template md/workers --nic bond0.120 --pool nodes -n prod

  # Print an edited manifest instead of changing the cluster, for GitOps
  kubectl netplan template kcp/edge --nic 1 --no-ip -f edge.yaml --local";

fn group_help() -> String {
    let readers = providers::named_readers()
        .filter(|it| matches!(it.kind_group, KindGroup::Deployments | KindGroup::ControlPlanes));
    let kinds =
        readers.map(|it| it.short_name.map_or(it.kind.to_string(), |short| format!("{} ({short})", it.kind)));
    format!("The object whose machine template to change. Supported kinds: {}", words::join(kinds, ", "))
}

/// `more` has the flags of each `--nic` after the first.
pub async fn run(context: &Context, args: Args, more: Vec<Args>) -> Result<Exit> {
    let setting = |args: &Args| {
        let pools = (!args.pool.is_empty()).then(|| IpConfiguration::Pools(args.pool.clone(), Vec::new()));
        let has_source = pools.is_some() || args.dhcp.is_some() || args.no_ip;
        let intent =
            if has_source { Intent::combined(pools, args.dhcp) } else { IpConfiguration::Present.into() };
        (args.nic.clone(), args.options.added_to(Intent { network: args.network.clone(), ..intent }))
    };
    let settings = Vec::from_iter([&args].into_iter().chain(&more).map(setting));
    if !args.from_machines && settings.iter().any(|(_, intent)| *intent == IpConfiguration::Present.into()) {
        return Err(unusable!("no flag says what to change on the NIC").hint(
            "Add --pool, --dhcp, --no-ip, --network, --dns, --search, --route, --remove-route, --mtu or \
             --from-machines.",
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
        let mut needs = Need::KnownAddresses.for_addresses(&self.pools, KindGroup::ROLLOUTS);
        needs.push(Need::Classes);
        needs.extend(self.request.whole_class.then_some(Need::Everywhere(KindGroup::ROLLOUTS)));
        needs
    }

    fn plan(&self, _: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let known_addresses = KnownAddresses::new(inventory);
        Ok(vec![template::plan(&Allocator::new(&known_addresses, false), &self.scope, &self.request)?])
    }
}
