//! `switch-port set`: put VLANs on ports.

use clap::builder::NonEmptyStringValueParser;

use super::flags::{CHECK_SELECTION, Common, require_api};
use super::wizard;
use crate::advice::{Exit, Result, refusal, unusable};
use crate::cli::Context;
use crate::cli::session::Session;
use crate::cli::write::{self, Flags, WriteCommand};
use crate::inventory::Inventory;
use crate::inventory::switching::{Fabric, Typed, UpDown};
use crate::load::Need;
use crate::net::Invalid;
use crate::net::vlan::{Vlan, VlanSet, Vni};
use crate::object::{Key, Name};
use crate::plan::Job;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec, PortTarget};

/// Set the VLANs of a host's switch ports, or shut the ports down
///
/// On a terminal, the command prompts for the host, NICs and VLANs that you leave out.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A BareMetalHost, the Machine that runs on it, or a switch port as port/NAME
    #[arg(value_name = "HOST", conflicts_with = "selector")]
    target: Option<Name>,
    /// Make the port an access port in this VLAN, with no tagged VLANs
    #[arg(long, value_name = "N", conflicts_with_all = ["native", "tagged", "from_template"])]
    vlan: Option<Vlan>,
    /// The native (untagged) VLAN of a trunk port, or `none` [default: keep the current native VLAN]
    #[arg(long, value_name = "N", value_parser = native)]
    native: Option<Clearable<Vlan>>,
    /// The complete list of tagged VLANs of a trunk port, such as 100-110,200 [default: keep the current
    /// list]
    #[arg(long, value_name = "LIST", group = "trunk")]
    tagged: Option<VlanSet>,
    /// Copy the tagged VLANs and the MTU from the data template of the host's Machine, or from the data
    /// template NAME
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, group = "trunk")]
    from_template: Option<Option<String>>,
    /// The port's MTU, or `default` for the switch's default [default: keep the current MTU]
    #[arg(long, value_name = "N", value_parser = mtu)]
    mtu: Option<Clearable<u32>>,
    /// Shut the port down, and keep its VLANs
    #[arg(long, conflicts_with = "up")]
    down: bool,
    /// Bring up a port that was shut down
    #[arg(long)]
    up: bool,
    /// Map the port's VLAN to this VXLAN network identifier. For a trunk port, write VLAN=N (repeatable)
    #[arg(long, value_name = "[VLAN=]N", value_delimiter = ',', value_parser = segment)]
    vni: Vec<(Option<Vlan>, Vni)>,
    /// Use this existing HostNetworkAttachment or SwitchPortConfiguration, without changing it
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with_all = ["vlan", "trunk", "native", "mtu", "tenant"])]
    attachment: Option<String>,
    /// The switch that the NICs are cabled to, if LLDP is missing or wrong. Give one for all NICs or one
    /// for each. The cabling is saved on the host
    #[arg(long, value_name = "NAME|MAC", requires_all = ["port", "target", "nic"], value_parser = word)]
    switch: Vec<String>,
    /// The switch port that a NIC is cabled to, as the switch's configuration names it (one for each --nic)
    #[arg(long, value_name = "NAME", requires = "switch", value_parser = word)]
    port: Vec<String>,
    /// With --api network-operator, the namespace for the SwitchPortConfiguration. That namespace's VLAN limit
    /// applies
    /// [default: the host's namespace]
    #[arg(long, value_name = "NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    tenant: Option<String>,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  # Choose a host, its NICs and their VLANs at prompts
  kubectl netplan switch-port set

  # Make an access port, and then a trunk for both NICs of a bond
  kubectl netplan switch-port set r1-07 --nic eno2 --vlan 120
  kubectl netplan switch-port set r1-07 --nic eno2,eno3 \\
      --native 100 --tagged 101-110,200

  # Say where a NIC is cabled, if LLDP does not report it
  kubectl netplan switch-port set r1-08 --nic eno2 --vlan 120 \\
      --switch tor-1 --port Ethernet1/8

  # Give a whole rack the VLANs of the data template `workers`
  kubectl netplan switch-port set -l rack=r1 --native 100 \\
      --from-template=workers

  # Set a switch port by its object's name, and wait for the switch
  kubectl netplan switch-port set port/tor-1-7 --vlan 120 --wait

  # Shut a port down, and wait until its link is down
  kubectl netplan switch-port set r1-07 --nic eno2 --down --wait

  # Extend a VLAN across racks with VXLAN
  kubectl netplan switch-port set r1-07 --nic eno2 --vlan 120 --vni 10120";

/// A flag's value, or `None` for the word that removes the current value. The alias is needed because clap
/// would take a nested `Option` for a flag whose value is optional.
type Clearable<T> = Option<T>;

fn native(text: &str) -> Result<Clearable<Vlan>, Invalid> {
    (text != "none").then(|| text.parse()).transpose()
}

fn mtu(text: &str) -> Result<Clearable<u32>, &'static str> {
    let number = || text.parse().ok().filter(|mtu| (68..=9216).contains(mtu));
    (text != "default").then(|| number().ok_or("expected a number from 68 to 9216, or `default`")).transpose()
}

fn segment(text: &str) -> Result<(Option<Vlan>, Vni), Invalid> {
    let (vlan, vni) = text.split_once('=').map_or((None, text), |(vlan, vni)| (Some(vlan), vni));
    Ok((vlan.map(str::parse).transpose()?, vni.parse()?))
}

/// Parses the name of a switch or port. The name ends up in a switch's configuration, where a line break
/// would start a new command.
pub fn word(text: &str) -> Result<String, String> {
    let is_fit = !text.trim().is_empty() && !text.contains(char::is_control);
    is_fit
        .then(|| text.trim().to_owned())
        .ok_or_else(|| "expected a name on one line, such as Ethernet1/8".into())
}

impl Args {
    fn wanted(&self) -> PortSpec {
        PortSpec {
            native: self.vlan.map(Some).or(self.native),
            tagged: self.tagged.clone().or(self.vlan.map(|_| VlanSet::default())),
            mtu: self.mtu,
            admin: self.down.then_some(UpDown::Down).or(self.up.then_some(UpDown::Up)),
            vnis: self.vni.clone(),
            template: self.from_template.clone(),
            attachment: self.attachment.clone(),
            tenant: self.tenant.clone(),
        }
    }

    /// Whether there is no need to prompt for VLANs, because the flags give them or ask for something else.
    fn needs_no_vlan_prompt(&self) -> bool {
        self.down
            || self.up
            || !self.vni.is_empty()
            || self.vlan.is_some()
            || self.native.is_some()
            || self.tagged.is_some()
            || self.from_template.is_some()
            || self.attachment.is_some()
    }

    fn request(&self) -> Result<PortRequest> {
        let mut request = self.common.request();
        let count = request.nics.len();
        if !self.port.is_empty() && (self.port.len() != count || ![1, count].contains(&self.switch.len())) {
            return Err(unusable!(
                "the number of --switch and --port flags does not match the number of NICs"
            )
            .hint(
                "Give one --port for each --nic, in the same order. Give one --switch for all \
                 NICs, or one for each.",
            ));
        }
        for ((_, cabling), (switch, port)) in
            request.nics.iter_mut().zip(self.switch.iter().cycle().zip(&self.port))
        {
            *cabling = Some(Typed { switch: switch.clone(), port: port.clone() });
        }
        Ok(request)
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let common = &args.common;
    let mut command = SetPorts { common, target: None, request: args.request()?, wanted: args.wanted() };
    let is_batch = args.target.is_none() && common.selects_many();
    let may_ask = !is_batch && !common.writing.yes && context.ui.can_prompt();
    if !may_ask && (!args.needs_no_vlan_prompt() && args.mtu.is_none() || args.target.is_none() && !is_batch)
    {
        return Err(unusable!("the command needs both the ports to change and the VLANs to set")
            .hint(
                "Name a BareMetalHost or port/NAME, or select hosts with -l. Then add --vlan, \
                 --native, --tagged, --from-template, --mtu, --down or --up.",
            )
            .hint("To be prompted instead, run the command on a terminal without -y and -l."));
    }
    let session = Session::open_any(context, &common.files, &common.selection).await?;
    let inventory = write::load(&session, &command).await?;
    require_api(&inventory, common.api)?;
    let SetPorts { request, wanted, .. } = &mut command;
    let fabric = Fabric::new(&inventory);
    let planner = PortPlanner::new(&fabric, &session.scope);
    let target = match &args.target {
        Some(name) => Some(planner.find(name)?),
        None if is_batch => None,
        None => Some(wizard::target(session.ui, &planner)?),
    };
    if let Some(target) = target {
        let lacks_nics = target.port.is_none() && request.nics.is_empty() && wanted.template.is_none();
        if may_ask && (lacks_nics || !args.needs_no_vlan_prompt()) {
            let ports = wizard::ports(session.ui, &planner, target, request)?;
            if !args.needs_no_vlan_prompt() {
                wizard::vlans(session.ui, &planner, target, &ports, request, wanted)?;
            }
        }
    }
    command.target = target.map(|target| target.key().clone());
    write::run_on(&session, &inventory, &command).await
}

struct SetPorts<'a> {
    common: &'a Common,
    /// The host or port to change. Without a target, every host in scope changes.
    target: Option<Key>,
    request: PortRequest,
    wanted: PortSpec,
}

impl WriteCommand for SetPorts<'_> {
    fn flags(&self) -> Flags<'_> {
        self.common.flags()
    }

    fn needs(&self) -> Vec<Need<'_>> {
        [Need::Fabric].into_iter().chain(self.wanted.tenant.as_deref().map(Need::Tenant)).collect()
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let fabric = Fabric::new(inventory);
        let request = &self.request;
        let wanted = &self.wanted;
        let mut planner = PortPlanner::new(&fabric, &session.scope);
        if let Some(key) = &self.target {
            let target = planner.find_again(key)?;
            return Ok(vec![
                planner.set(target, request, wanted).map_err(|it| it.about(target.job("").name))?,
            ]);
        }
        let targets = fabric.hosts.iter().filter(|host| host.is_in(&session.scope)).map(PortTarget::host);
        let job = |target| {
            planner.set(target, request, wanted).unwrap_or_else(|it| target.job("refused").refused(it))
        };
        let jobs: Vec<_> = targets.map(job).collect();
        if jobs.is_empty() {
            session.warn_of_gaps(inventory);
            return Err(refusal!("there is no BareMetalHost {}", session.scope.place()).hint(CHECK_SELECTION));
        }
        Ok(jobs)
    }
}
