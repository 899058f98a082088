//! `switch-port list`: every NIC with its switch port, its VLANs and whether they are applied.

use std::collections::BTreeSet;

use serde_json::json;

use super::flags::{api_parser, require_api};
use crate::advice::{Code, Command, Exit, Hint, Result, refusal, words};
use crate::cli::Context;
use crate::cli::flags::Listing;
use crate::cli::session::Session;
use crate::diagnose::{self, Severity};
use crate::inventory::switching::{Fabric, PortView};
use crate::load::{Access, Need};
use crate::model::port_list::{self, PortRow};
use crate::net::vlan::VlanSet;
use crate::object::{Key, Name};
use crate::plan::ports::{PortPlanner, PortRequest};
use crate::providers::switching::SwitchApi;
use crate::providers::{KindGroup, is_of};
use crate::ui::{explanation, plain, ports};

const MOST_WARNINGS: usize = 8;

/// List hosts' NICs with their switch ports and VLANs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show only this BareMetalHost, the host of this Machine, or the switch port port/NAME
    #[arg(value_name = "HOST")]
    target: Option<Name>,
    /// Show each switch with its ports, arranged by VLAN
    #[arg(long)]
    by_switch: bool,
    /// Show only the ports that have one of these VLANs, such as 120 or 100-199
    #[arg(long, value_name = "LIST")]
    vlan: Option<VlanSet>,
    /// Show only the ports of this switch
    #[arg(long, value_name = "NAME|MAC")]
    switch: Option<String>,
    /// Show only the ports that this switch API manages or could manage
    #[arg(long, value_name = "API", value_parser = api_parser())]
    api: Option<&'static dyn SwitchApi>,

    #[command(flatten)]
    listing: Listing,
}

const EXAMPLES: &str = "\
Examples:
  # List the NICs of all hosts in a namespace
  kubectl netplan switch-port list -n metal

  # Show one host with its MTUs, VNIs, bonds and link states
  kubectl netplan switch-port list r1-07 -o wide

  # Show who is in VLAN 120 on one switch
  kubectl netplan switch-port list -A --vlan 120 --switch tor-1

  # Show which hosts are in which VLAN, switch by switch
  kubectl netplan switch-port list -A --by-switch";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let session = Session::open_any(context, &args.listing.files, &args.listing.selection).await?;
    let ui = session.ui;
    let scope = &session.scope;
    let listing = &args.listing;
    let inventory = session.load(Access::Read, &[Need::Fabric]).await?;
    require_api(&inventory, args.api)?;
    let fabric = Fabric::new(&inventory);
    let planner = PortPlanner::new(&fabric, scope);
    let target = args.target.as_ref().map(|name| planner.find(name)).transpose()?;
    // If the members of a named bond cannot be determined, the bond itself is shown.
    let named = target.and_then(|target| planner.named_ports(target, &PortRequest::default()).ok());
    let mut shown: Vec<&PortView> = match target {
        Some(target) if target.port.is_some() => {
            named.as_ref().map_or(Vec::from_iter(target.port), Vec::from_iter)
        }
        Some(target) => target.host.iter().flat_map(|host| &host.ports).collect(),
        None => {
            let is_in_scope = |view: &&PortView| {
                view.host.and_then(|host| fabric.host(&host.object.key)).is_some_and(|host| host.is_in(scope))
                    || view.switch_port().is_some_and(|port| scope.admits(&port.object, None))
            };
            fabric.ports().filter(is_in_scope).collect()
        }
    };
    shown.retain(|port| {
        args.api.is_none_or(|api| {
            planner.fitting_apis(port).iter().any(|it| it.capabilities().name == api.capabilities().name)
        })
    });
    if let Some(name) = &args.switch {
        let is_on_switch = |port: &PortView| port_list::is_on_switch(&fabric, port, name);
        if !fabric.ports().any(is_on_switch) && fabric.switches.switch(&session.home, name).is_none() {
            let cablings = fabric.ports().filter_map(|port| port.cabling.as_ref());
            let known = BTreeSet::from_iter(cablings.map(|cabling| fabric.switch_name(cabling)));
            return Err(refusal!("no port of a switch {name} is known{}", words::did_you_mean(name, known))
                .hint("`switch-port list -A --by-switch` shows all switches."));
        }
        shown.retain(|port| is_on_switch(port));
    }
    if let Some(vlans) = &args.vlan {
        shown.retain(|port| port_list::may_carry(&fabric, port, vlans));
    }
    let is_filtered = target.is_some() || args.switch.is_some() || args.vlan.is_some();
    let rows: Vec<_> = shown.iter().map(|port| PortRow::new(&fabric, port)).collect();

    let layout = listing.layout(ui);
    if ui.structured(listing.output, &json!({"complete": inventory.is_complete(), "items": rows})) {
    } else if rows.is_empty() && !layout.is_csv {
        let caveat = inventory.caveat();
        let matching = if is_filtered { "matching " } else { "" };
        ui.say(format!("No {matching}NICs or switch ports were found {}{caveat}.", plain(scope.place())));
    } else if args.by_switch && !layout.is_csv {
        ui.data(&ports::map(&rows, ui.width()));
    } else {
        let is_mixed = rows.windows(2).any(|pair| matches!(pair, [a, b] if a.namespace != b.namespace));
        ui.data(&ports::table(&rows, is_mixed || listing.selection.all_namespaces, layout));
        ui.show(&ports::reasons(ui, &rows));
    }

    let is_relevant = |kind| is_of(kind, KindGroup::FABRIC) || is_of(kind, &[KindGroup::Namespaces]);
    let malformed = diagnose::malformed(&inventory, scope);
    let mut found = diagnose::ports::findings(&inventory, scope);
    found.extend(malformed.iter().filter(|finding| is_relevant(&finding.object.kind)).cloned());
    // The table shows which ports have failed, and why.
    found.retain(|finding| finding.code != Code::PortFailed);
    let concerns = |key: &Key| rows.iter().any(|row| row.concerns(key));
    found.retain(|finding| finding.severity != Severity::Info && (!is_filtered || concerns(&finding.object)));
    for finding in found.iter().take(MOST_WARNINGS) {
        ui.warn(finding.sentence_with_code());
        ui.show(&explanation::next_steps(ui, finding));
    }
    if let Some(first) = found.first() {
        ui.say(explanation::pointer(ui, first.code));
    }
    if found.len() > MOST_WARNINGS {
        let check = Command::new("check").scope(scope);
        let text = format!(
            "Only {MOST_WARNINGS} of {} problems are shown. To see all of them with their fixes, run",
            found.len()
        );
        ui.warn(Hint::run(text, check));
    }
    session.warn_of_gaps(&inventory);
    Ok(Exit::Done)
}
