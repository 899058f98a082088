//! The change that `switch-port set` and `clear` make, as their flags or prompts have described it.

use super::flags::{CHECK_SELECTION, Common};
use crate::advice::{Failure, Result, refusal, words};
use crate::cli::session::Session;
use crate::cli::write::{Flags, WriteCommand};
use crate::inventory::Inventory;
use crate::inventory::switching::Fabric;
use crate::load::Need;
use crate::model::leftover_vlans::{self, AbandonedPort, HostLeftovers};
use crate::model::tenancy::Tenancy;
use crate::object::Key;
use crate::plan::ports::{HostCabling, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::plan::{self, Job};

pub struct Change<'a> {
    pub common: &'a Common,
    pub action: Action,
    /// The hosts or ports to change, each with its NICs.
    pub targets: Vec<(Key, PortRequest)>,
}

pub enum Action {
    Set(PortSpec),
    /// Like `Set`, for every host in the scope.
    SetAll(PortSpec),
    Clear,
    ClearAll,
    ClearUnclaimed,
    RecordCabling,
}

impl Change<'_> {
    /// One job for each host or port, which may be a refusal.
    pub fn plan_each(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let fabric = Fabric::new(inventory);
        let mut planner = PortPlanner::new(&fabric, &session.scope);
        let request = self.common.request();
        let selected = fabric.hosts.iter().filter(|host| host.is_in(&session.scope));
        let mut targets = Vec::new();
        for (key, request) in &self.targets {
            targets.push((planner.find_again(key)?, request));
        }
        if matches!(self.action, Action::SetAll(_) | Action::ClearAll) {
            targets.extend(selected.clone().map(|host| (PortTarget::host(host), &request)));
        }
        let mut planned: Vec<(PortTarget, Result<Job>)> = Vec::new();
        match &self.action {
            Action::Set(wanted) | Action::SetAll(wanted) => {
                planned.extend(targets.iter().map(|(it, request)| (*it, planner.set(*it, request, wanted))));
            }
            Action::Clear | Action::ClearAll => {
                planned.extend(targets.iter().map(|(it, request)| (*it, planner.clear(*it, request))));
            }
            Action::ClearUnclaimed => {
                for host in selected {
                    let job = planner.clear_unclaimed(host, &request).transpose();
                    planned.extend(job.map(|job| (PortTarget::host(host), job)));
                }
                for port in AbandonedPort::all(&fabric, &planner.tenancy, &session.scope) {
                    planned.push((planner.find_again(port.key)?, planner.clear_abandoned(&port, &request)));
                }
            }
            Action::RecordCabling => {
                let hosts = targets
                    .iter()
                    .map(|(it, request)| HostCabling { target: *it, request: (*request).clone() });
                let jobs = planner.record_cabling(&Vec::from_iter(hosts));
                planned.extend(targets.iter().map(|(target, _)| *target).zip(jobs));
            }
        }
        let job = |(target, job): (PortTarget, Result<Job>)| {
            job.unwrap_or_else(|failure| target.job("refused").refused(failure))
        };
        Ok(planned.into_iter().map(job).collect())
    }
}

impl WriteCommand for Change<'_> {
    fn flags(&self) -> Flags<'_> {
        self.common.flags()
    }

    fn needs(&self) -> Vec<Need<'_>> {
        let tenant = match &self.action {
            Action::Set(wanted) | Action::SetAll(wanted) => wanted.tenant.as_deref(),
            _ => None,
        };
        [Need::Fabric].into_iter().chain(tenant.map(Need::Tenant)).collect()
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let jobs = self.plan_each(session, inventory)?;
        if self.targets.len() == 1 {
            Failure::unless_empty(plan::refusals(&jobs))?;
        }
        Ok(jobs)
    }

    fn review(&self, session: &Session, inventory: &Inventory, jobs: &[Job]) -> Result<()> {
        session.require_namespace(inventory)?;
        let place = session.scope.place();
        if jobs.is_empty() || matches!(self.action, Action::Clear | Action::ClearAll | Action::ClearUnclaimed)
        {
            session.warn_of_gaps(inventory);
        }
        if matches!(self.action, Action::ClearUnclaimed) {
            if let Some(warning) = boot_nic_warning(session, &Tenancy::new(&Fabric::new(inventory))) {
                session.ui.warn(warning);
            } else if jobs.is_empty() {
                session.ui.say(format!(
                    "Nothing to clear: no unclaimed BareMetalHost and no port without a host {place} is known to \
                     have leftover VLANs. Hosts that were prepared for their next use keep their VLANs."
                ));
            }
        } else if jobs.is_empty() {
            return Err(refusal!("there is no BareMetalHost {place}").hint(CHECK_SELECTION));
        }
        Ok(())
    }
}

/// Names the returned hosts whose boot NICs keep their VLANs.
pub fn boot_nic_warning(session: &Session, tenancy: &Tenancy) -> Option<String> {
    let fabric = tenancy.fabric;
    let mut kept = Vec::new();
    for host in fabric.hosts.iter().filter(|host| host.is_in(&session.scope)) {
        let leftovers = HostLeftovers::of(tenancy, host);
        for port in leftovers.boot_ports.iter().filter(|_| leftovers.is_inherited) {
            let vlans = fabric.vlans_in_use(port).phrase();
            kept.push(format!("{} of {} ({vlans})", port.nic, host.host.object.key.path()));
        }
    }
    (!kept.is_empty()).then(|| {
        format!(
            "These boot NICs of unclaimed hosts are not cleared, although they may be in a tenant's VLAN: {}. {}",
            words::some_of(kept, 8),
            leftover_vlans::provisioning_vlan_advice()
        )
    })
}
