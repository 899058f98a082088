//! `switch-port clear`: detach ports.

use super::flags::{Common, require_api};
use crate::advice::{Exit, Result, refusal, unusable};
use crate::cli::Context;
use crate::cli::session::Session;
use crate::cli::write::{self, Flags, WriteCommand};
use crate::inventory::Inventory;
use crate::inventory::switching::Fabric;
use crate::load::Need;
use crate::object::Name;
use crate::plan::Job;
use crate::plan::ports::{PortPlanner, PortTarget};

/// Detach a host's NICs, or a switch port, from their VLANs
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
        return Err(unusable!("say what to detach").hint("give a host, port/NAME, -l or --unclaimed"));
    }
    write::run(&Session::open_any(context, &common.files, &common.selection).await?, &args).await
}

impl WriteCommand for Args {
    fn flags(&self) -> Flags<'_> {
        self.common.flags()
    }

    fn needs(&self) -> Vec<Need<'_>> {
        vec![Need::Fabric]
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        require_api(inventory, self.common.api)?;
        let request = self.common.request();
        let fabric = Fabric::new(inventory);
        let mut planner = PortPlanner::new(&fabric, &session.scope);
        if let Some(name) = &self.target {
            let target = planner.find(name)?;
            return Ok(vec![planner.clear(target, &request).map_err(|it| it.about(target.job("").name))?]);
        }
        let mut jobs = Vec::new();
        for host in fabric.hosts.iter().filter(|host| host.is_in(&session.scope)) {
            let target = PortTarget::host(host);
            let job = match self.unclaimed {
                true => planner.clear_unclaimed(host, &request).transpose(),
                false => Some(planner.clear(target, &request)),
            };
            jobs.extend(job.map(|job| job.unwrap_or_else(|failure| target.job("refused").refused(failure))));
        }
        Ok(jobs)
    }

    fn review(&self, session: &Session, inventory: &Inventory, jobs: &[Job]) -> Result<()> {
        session.require_namespace(inventory)?;
        session.warn_of_gaps(inventory);
        match (jobs.is_empty(), session.scope.place()) {
            (false, _) => {}
            (true, place) if self.unclaimed => {
                session.ui.say(format!("No handed-back host {place} is attached."))
            }
            (true, place) => return Err(refusal!("there is no host {place}")),
        }
        Ok(())
    }
}
