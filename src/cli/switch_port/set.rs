//! `switch-port set`: put VLANs on ports.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use super::change::{Action, Change};
use super::flags::{Common, require_api};
use super::from_sheet;
use super::wizard::Wizard;
use crate::advice::{Exit, Result, unusable};
use crate::cli::Context;
use crate::cli::session::Session;
use crate::cli::write;
use crate::inventory::switching::{Fabric, Typed, UpDown};
use crate::net::Invalid;
use crate::net::vlan::{Vlan, VlanSet, Vni};
use crate::object::Name;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec, PortTarget};

/// Set the VLANs of a host's switch ports, shut the ports down, or record their cabling
///
/// On a terminal, the command prompts for the hosts, NICs and VLANs that you leave out.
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
    /// Add these tagged VLANs, and keep the port's other VLANs (repeatable)
    #[arg(long, value_name = "LIST", conflicts_with_all = ["vlan", "trunk", "attachment"])]
    add_tagged: Vec<VlanSet>,
    /// Remove these tagged VLANs, and keep the port's other VLANs (repeatable)
    #[arg(long, value_name = "LIST", conflicts_with_all = ["vlan", "trunk", "attachment"])]
    remove_tagged: Vec<VlanSet>,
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
    /// for each. The cabling is saved on the host, also if you give no VLAN
    #[arg(long, value_name = "NAME|MAC", requires_all = ["port", "target", "nic"], value_parser = word)]
    switch: Vec<String>,
    /// The switch port that a NIC is cabled to, as the switch's configuration names it (one for each --nic)
    #[arg(long, value_name = "NAME", requires = "switch", value_parser = word)]
    port: Vec<String>,
    /// Record the cabling in a CSV file, or - for stdin, with the columns host, nic (or mac), switch and port.
    /// This sets no VLAN
    #[arg(long, value_name = "FILE", conflicts_with_all = NOT_WITH_CSV)]
    from_csv: Option<PathBuf>,
    /// The namespace whose VLANs the port gets, for a port without a host or with --api network-operator
    /// [default: the host's namespace]
    #[arg(long, value_name = "NAMESPACE", value_parser = NonEmptyStringValueParser::new())]
    tenant: Option<String>,
    #[command(flatten)]
    common: Common,
}

const NOT_WITH_CSV: [&str; 17] = [
    "target",
    "selector",
    "cluster_name",
    "nic",
    "switch",
    "port",
    "vlan",
    "native",
    "trunk",
    "add_tagged",
    "remove_tagged",
    "mtu",
    "down",
    "up",
    "vni",
    "attachment",
    "tenant",
];

const EXAMPLES: &str = "\
Examples:
  # Choose a host, its NICs and their VLANs at prompts
  kubectl netplan switch-port set

  # Make an access port, and then a trunk for both NICs of a bond
  kubectl netplan switch-port set r1-07 --nic eno2 --vlan 120
  kubectl netplan switch-port set r1-07 --nic eno2,eno3 \\
      --native 100 --tagged 101-110,200

  # Add one tagged VLAN to a whole rack, whatever its trunks carry now
  kubectl netplan switch-port set -l rack=r1 --nic eno2 --add-tagged 130

  # Say where a NIC is cabled, if LLDP does not report it, or where all NICs are
  kubectl netplan switch-port set r1-08 --nic eno2 \\
      --switch tor-1 --port Ethernet1/8
  kubectl netplan switch-port set --from-csv cabling.csv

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
    fn wanted(&self) -> Result<PortSpec> {
        let union = |lists: &[VlanSet]| lists.iter().fold(VlanSet::default(), |all, list| all.union(list));
        let added = union(&self.add_tagged);
        let removed = union(&self.remove_tagged);
        if added.overlaps(&removed) {
            let both = added.intersection(&removed).phrase();
            return Err(unusable!("--add-tagged and --remove-tagged both name {both}")
                .hint("Name each VLAN in only one of the two flags."));
        }
        Ok(PortSpec {
            added,
            removed,
            native: self.vlan.map(Some).or(self.native),
            tagged: self.tagged.clone().or(self.vlan.map(|_| VlanSet::default())),
            mtu: self.mtu,
            admin: self.down.then_some(UpDown::Down).or(self.up.then_some(UpDown::Up)),
            vnis: self.vni.clone(),
            template: self.from_template.clone(),
            attachment: self.attachment.clone(),
            tenant: self.tenant.clone(),
        })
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
    if let Some(path) = &args.from_csv {
        return from_sheet::run(context, common, path).await;
    }
    let request = args.request()?;
    let wanted = args.wanted()?;
    let is_batch = args.target.is_none() && common.selects_many();
    let may_ask = !common.writing.yes && context.ui.can_prompt();
    let has_setting = wanted.changes_vlans() || wanted.admin.is_some() || !wanted.vnis.is_empty();
    let has_anything = has_setting || wanted.mtu.is_some() || !args.switch.is_empty();
    if !may_ask && (!has_anything || args.target.is_none() && !is_batch) {
        return Err(unusable!("the command needs both the ports to change and the VLANs to set")
            .hint(
                "Name a BareMetalHost or port/NAME, or select hosts with -l. Then add --vlan, --native, \
                 --tagged, --add-tagged, --remove-tagged, --from-template, --mtu, --down or --up.",
            )
            .hint("To be prompted instead, run the command on a terminal without -y."));
    }
    let session = Session::open_any(context, &common.files, &common.selection).await?;
    let mut change = Change { common, action: Action::SetAll(wanted.clone()), targets: Vec::new() };
    let inventory = write::load(&session, &change).await?;
    require_api(&inventory, common.api)?;
    let fabric = Fabric::new(&inventory);
    let planner = PortPlanner::new(&fabric, &session.scope);
    let named = args.target.as_ref().map(|name| planner.find(name)).transpose()?;
    let names_port = named.is_some_and(|target| target.port.is_some());
    let lacks_nics = !names_port && request.nics.is_empty() && wanted.template.is_none();
    let lacks_setting = if is_batch { !has_anything } else { !has_setting };
    let selected =
        Vec::from_iter(fabric.hosts.iter().filter(|it| it.is_in(&session.scope)).map(PortTarget::host));
    let mut wizard = match named {
        Some(target) => Wizard::new(session.ui, &planner, [target], &request),
        None if !is_batch => Wizard::ask_for_hosts(session.ui, &planner, &request)?,
        None if may_ask && (lacks_nics || lacks_setting) && !selected.is_empty() => {
            Wizard::new(session.ui, &planner, selected, &request)
        }
        None => return write::run_on(&session, &inventory, &change).await,
    };
    change.action = if may_ask && (lacks_nics || lacks_setting) {
        if lacks_nics {
            wizard.ask_for_nics()?;
        }
        wizard.ask_for_change(wanted, lacks_setting)?
    } else if has_setting || wanted.mtu.is_some() {
        Action::Set(wanted)
    } else {
        Action::RecordCabling
    };
    change.targets = wizard.into_targets();
    write::run_on(&session, &inventory, &change).await
}
