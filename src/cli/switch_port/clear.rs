//! `switch-port clear`: detach ports.

use super::change::{self, Common};
use super::load;
use crate::advice::{Exit, Failure, Result, refusal};
use crate::cli::Context;
use crate::cli::session::Session;
use crate::inventory::Inventory;
use crate::inventory::switching::Fabric;
use crate::load::Access;
use crate::object::Name;
use crate::plan::ports::{Plan, Planner, Target};

/// Detach a host's NICs, or a SwitchPort, from their VLANs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The host, the machine on it, or port/NAME
    #[arg(value_name = "HOST", conflicts_with = "selector")]
    target: Option<Name>,
    /// Every host that was handed back, except for its boot NIC
    #[arg(long, conflicts_with_all = ["target", "nic", "stage", "ignore_network_data"])]
    unclaimed: bool,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  # One NIC; without --nic, all of them
  kubectl netplan switch-port clear r1-07 --nic eno2

  # Leave nothing for the next tenants to inherit
  kubectl netplan switch-port clear --unclaimed -A";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let common = &args.common;
    if args.target.is_none() && !args.unclaimed && !common.selects_many() {
        return Err(Failure::unusable("say what to detach").hint("give a host, port/NAME, -l or --unclaimed"));
    }
    let session = Session::open(context, &common.files, &common.selection).await?;
    let inventory = load::fabric(&session, Access::Write, common.api).await?;
    let plans = plan(&session, &inventory, &args)?;
    session.require_namespace(&inventory)?;
    session.warn_of_gaps(&inventory);
    match (plans.is_empty(), session.scope.place()) {
        (false, _) => {}
        (true, place) if args.unclaimed => {
            session.ui.say(format!("No handed-back host {place} is attached."))
        }
        (true, place) => return Err(refusal!("there is no host {place}")),
    }
    let replan = async || plan(&session, &load::fabric(&session, Access::Write, common.api).await?, &args);
    change::execute(&session, &inventory, plans, common, replan).await
}

fn plan(session: &Session, inventory: &Inventory, args: &Args) -> Result<Vec<Plan>> {
    let request = args.common.request();
    let fabric = Fabric::new(inventory);
    let mut planner = Planner::new(&fabric, &session.scope);
    let mut plans = Vec::new();
    if let Some(name) = &args.target {
        let target = planner.find(name)?;
        plans.push(planner.clear(target, &request).map_err(|it| it.about(target.job("").name))?);
    }
    for host in fabric.hosts.iter().filter(|host| args.target.is_none() && host.is_in(&session.scope)) {
        let target = Target::host(host);
        let plan = match args.unclaimed {
            true => planner.clear_unclaimed(host, &request).transpose(),
            false => Some(planner.clear(target, &request)),
        };
        plans.extend(plan.map(|plan| change::or_refused(target, plan)));
    }
    Ok(plans)
}
