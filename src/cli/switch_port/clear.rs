//! `switch-port clear`: remove the VLANs from switch ports.

use super::flags::{CHECK_SELECTION, Common, require_api};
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

/// Remove the VLANs from a host's switch ports
///
/// Without --nic, the ports of all the host's NICs are cleared. Under an API that keeps unused ports in an
/// idle VLAN, the ports move to that VLAN.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A BareMetalHost, the Machine that runs on it, or a switch port as port/NAME
    #[arg(value_name = "HOST", conflicts_with = "selector")]
    target: Option<Name>,
    /// Clear every available host that no Machine uses, except for its boot NIC. Hosts that `switch-port
    /// set` has prepared for their next use are skipped
    #[arg(long, conflicts_with_all = ["target", "nic", "stage", "ignore_network_data"])]
    unclaimed: bool,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  # Clear the switch port of one NIC
  kubectl netplan switch-port clear r1-07 --nic eno2

  # Clear all unused hosts, so that their next tenants inherit no VLANs
  kubectl netplan switch-port clear --unclaimed -A";

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let common = &args.common;
    if args.target.is_none() && !args.unclaimed && !common.selects_many() {
        return Err(unusable!("no host or port to clear was given")
            .hint("Name a BareMetalHost or port/NAME, or select hosts with -l or --unclaimed."));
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
            (true, place) if self.unclaimed => session.ui.say(format!(
                "Nothing to clear: no unclaimed BareMetalHost {place} has leftover VLANs. Boot \
                 NICs and hosts that were prepared for their next use are never cleared by \
                 --unclaimed."
            )),
            (true, place) => return Err(refusal!("there is no BareMetalHost {place}").hint(CHECK_SELECTION)),
        }
        Ok(())
    }
}
