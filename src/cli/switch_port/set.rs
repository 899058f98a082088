//! `switch-port set`: put VLANs on ports.

use clap::builder::NonEmptyStringValueParser;

use super::flags::{Common, require_api};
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

/// Put a host's NICs, or a switch port, into VLANs, or shut them down
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The host, the machine on it, or port/NAME
    #[arg(value_name = "HOST", conflicts_with = "selector")]
    target: Option<Name>,
    /// Make it an access port in this VLAN
    #[arg(long, value_name = "N", conflicts_with_all = ["native", "tagged", "from_template"])]
    vlan: Option<Vlan>,
    /// The untagged VLAN of a trunk, or `none` [default: the present one]
    #[arg(long, value_name = "N", requires = "trunk", value_parser = native)]
    native: Option<Clearable<Vlan>>,
    /// All tagged VLANs of a trunk, like 100-110,200
    #[arg(long, value_name = "LIST", group = "trunk")]
    tagged: Option<VlanSet>,
    /// Take the tagged VLANs and the MTU from the host's data template, or the named one
    #[arg(long, value_name = "NAME", num_args = 0..=1, require_equals = true, group = "trunk")]
    from_template: Option<Option<String>>,
    /// The port's MTU, or `default` for the switch's own [default: the present one]
    #[arg(long, value_name = "N", value_parser = mtu)]
    mtu: Option<Clearable<u32>>,
    /// Shut the port down, and keep its VLANs
    #[arg(long, conflicts_with = "up")]
    down: bool,
    /// Bring a port that was shut down up again
    #[arg(long)]
    up: bool,
    /// Stretch the port's VLAN, or the named one of a trunk, over this VXLAN segment (repeatable)
    #[arg(long, value_name = "[VLAN=]N", value_delimiter = ',', value_parser = segment)]
    vni: Vec<(Option<Vlan>, Vni)>,
    /// Use this attachment or configuration as it is
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with_all = ["vlan", "trunk", "native", "mtu", "tenant"])]
    attachment: Option<String>,
    /// The switch that the NICs are cabled to, or one for each; it is remembered
    #[arg(long, value_name = "NAME|MAC", requires_all = ["port", "target", "nic"], value_parser = word)]
    switch: Vec<String>,
    /// The port, as the switch's own configuration names it (one for each NIC)
    #[arg(long, value_name = "NAME", requires = "switch", value_parser = word)]
    port: Vec<String>,
    /// The namespace that holds a port's configuration and limits it [default: the host's]
    #[arg(long, value_name = "NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    tenant: Option<String>,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  # Choose step by step
  kubectl netplan switch-port set

  # An access port, and a trunk on both members of a bond
  kubectl netplan switch-port set r1-07 --nic eno2 --vlan 120
  kubectl netplan switch-port set r1-07 --nic eno2,eno3 \\
      --native 100 --tagged 101-110,200

  # Where there is no LLDP
  kubectl netplan switch-port set r1-08 --nic eno2 --vlan 120 \\
      --switch tor-1 --port Ethernet1/8

  # A whole rack, with what its machines will use
  kubectl netplan switch-port set -l rack=r1 --native 100 \\
      --from-template=workers

  # A port that is an object of its own
  kubectl netplan switch-port set port/tor-1-7 --vlan 120 --wait

  # Shut a port, and see its link go down
  kubectl netplan switch-port set r1-07 --nic eno2 --down --wait

  # A VLAN that spans racks
  kubectl netplan switch-port set r1-07 --nic eno2 --vlan 120 --vni 10120";

/// A value, or a word that takes the present one away. clap would take a bare `Option` for a flag without a value.
type Clearable<T> = Option<T>;

fn native(text: &str) -> Result<Clearable<Vlan>, Invalid> {
    (text != "none").then(|| text.parse()).transpose()
}

fn mtu(text: &str) -> Result<Clearable<u32>, &'static str> {
    let number = || text.parse().ok().filter(|mtu| (68..=9216).contains(mtu));
    (text != "default").then(|| number().ok_or("use a number from 68 to 9216, or `default`")).transpose()
}

fn segment(text: &str) -> Result<(Option<Vlan>, Vni), Invalid> {
    let (vlan, vni) = text.split_once('=').map_or((None, text), |(vlan, vni)| (Some(vlan), vni));
    Ok((vlan.map(str::parse).transpose()?, vni.parse()?))
}

/// The text ends up in a switch's configuration, where a line break would start a new command.
pub fn word(text: &str) -> Result<String, String> {
    let is_fit = !text.trim().is_empty() && !text.contains(char::is_control);
    is_fit
        .then(|| text.trim().to_owned())
        .ok_or_else(|| "write the name on one line, like Ethernet1/8".into())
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

    /// Whether it gives the VLANs, or is about something else.
    fn settles_vlans(&self) -> bool {
        self.down
            || self.up
            || !self.vni.is_empty()
            || self.vlan.is_some()
            || self.tagged.is_some()
            || self.from_template.is_some()
            || self.attachment.is_some()
    }

    fn request(&self) -> Result<PortRequest> {
        let mut request = self.common.request();
        let count = request.nics.len();
        if !self.port.is_empty() && (self.port.len() != count || ![1, count].contains(&self.switch.len())) {
            return Err(unusable!("the wiring does not pair up with the NICs")
                .hint("give one --port for each --nic, in order, and one --switch for all or for each"));
        }
        for ((_, wiring), (switch, port)) in
            request.nics.iter_mut().zip(self.switch.iter().cycle().zip(&self.port))
        {
            *wiring = Some(Typed { switch: switch.clone(), port: port.clone() });
        }
        Ok(request)
    }
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let common = &args.common;
    let mut command = SetPorts { common, target: None, request: args.request()?, wanted: args.wanted() };
    let is_batch = args.target.is_none() && common.selects_many();
    let may_ask = !is_batch && !common.writing.yes && context.ui.can_prompt();
    if !may_ask && (!args.settles_vlans() && args.mtu.is_none() || args.target.is_none() && !is_batch) {
        return Err(unusable!("say which ports to set, and to which VLANs")
            .hint("give a host, port/NAME or -l, and --vlan, --tagged, --from-template, --down or --up")
            .hint("on a terminal, and without -y and -l, you are asked instead"));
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
        if may_ask && (lacks_nics || !args.settles_vlans()) {
            let ports = wizard::ports(session.ui, &planner, target, request)?;
            if !args.settles_vlans() {
                wizard::vlans(session.ui, &planner, target, &ports, request, wanted)?;
            }
        }
    }
    command.target = target.map(|target| target.key().clone());
    write::run_on(&session, &inventory, &command).await
}

struct SetPorts<'a> {
    common: &'a Common,
    /// Without one, every host in scope.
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
            return Err(refusal!("there is no host {}", session.scope.place()));
        }
        Ok(jobs)
    }
}
