//! Plans `switch-port clear`.

use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Code, Result, refusal};
use crate::inventory::Check;
use crate::inventory::switching::{BareMetalHost, HostView, PortView};
use crate::model::leftover_vlans::{self, AbandonedPort, HostLeftovers};
use crate::model::port_bonds;
use crate::object::marks;
use crate::plan::Step;
use crate::providers;
use crate::providers::switching::{PortChange, PortGoal, SwitchApi};

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// Detaches the named NICs, or all of them.
    pub fn clear(&mut self, target: PortTarget<'f, 'a>, request: &PortRequest) -> Result<Job> {
        let mut ports = self.named_ports(target, request)?;
        if ports.is_empty() {
            ports.extend(target.host.iter().flat_map(|host| host.ports.clone()));
        }
        self.detach(target, request, ports.iter().collect())
    }

    /// Clears the ports whose VLANs the host's next tenant would inherit. Gives no job if there are none.
    pub fn clear_unclaimed(&mut self, host: &'f HostView<'a>, request: &PortRequest) -> Result<Option<Job>> {
        let leftovers = HostLeftovers::of(&self.tenancy, host);
        if leftovers.clearable.is_empty() {
            return Ok(None);
        }
        let target = PortTarget::host(host);
        let mut ports = leftovers.clearable;
        // A bond can have a member whose cabling is unknown.
        let members = ports.iter().filter_map(|port| port_bonds::members(self.fabric, port).ok()).flatten();
        ports.extend(Vec::from_iter(members.filter(|member| member.host.is_none())));
        let job = self.detach(target, request, ports)?;
        let was_prepared = host.host.is_prepared;
        let is_unchanged = move |host: &BareMetalHost| host.is_vacant() && host.is_prepared == was_prepared;
        let otherwise = "the host was claimed or prepared after the preview, so its ports were not cleared";
        Ok(self.only_while(job, host.host, is_unchanged, otherwise))
    }

    /// Clears a port in a tenant's VLAN that has no host.
    pub fn clear_abandoned(&mut self, port: &AbandonedPort<'f, 'a>, request: &PortRequest) -> Result<Job> {
        let mut job = self.clear(self.find_again(port.key)?, request)?;
        if let Some(sign) = port.sign_of_use(self.fabric).filter(|_| !job.steps.is_empty()) {
            job.risk(
                Code::TrafficCut,
                format!("{} {sign}", port.key),
                "Find out what uses the port. Enter the cabling of a host with `switch-port set`, or set the port \
                 of any other device with --tenant.",
            );
        }
        Ok(job)
    }

    /// Makes a job stop unless its host is still as planned. The resourceVersion of a SwitchPort does not show
    /// that the host has changed meanwhile. Gives no job if there is nothing to do.
    pub(super) fn only_while(
        &self,
        mut job: Job,
        host: &BareMetalHost,
        is_as_planned: impl Fn(&BareMetalHost) -> bool + 'static,
        otherwise: &'static str,
    ) -> Option<Job> {
        if job.steps.is_empty() {
            return None;
        }
        let check = Check::new(&host.object.key, "the host is as planned", move |seen| {
            (!seen.switching.hosts.iter().any(&is_as_planned)).then(|| otherwise.into())
        });
        if !self.scope.files_only {
            job.steps.insert(0, Step::Require(check));
        }
        Some(job)
    }

    /// Detaches a port, or returns it to the provisioning VLAN if it is that of a boot NIC.
    fn cleared(&self, api: &'static dyn SwitchApi, port: &PortView<'a>) -> Result<PortGoal> {
        if let Some(Err(problem)) = self.fabric.switching().provisioning_vlan(port).filter(|_| port.is_boot) {
            return Err(refusal!(
                "the provisioning VLAN for the boot NIC {} is not valid: {problem}",
                port.nic
            )
            .hint(format!(
                "Correct the annotation {} of the switch or Namespace.",
                marks::PROVISIONING_VLAN
            )));
        }
        let capabilities = api.capabilities();
        let can_be_changed =
            port.is_managed_by(capabilities.name) && api.loss_on_clearing(self.fabric, port).is_none();
        let setting = leftover_vlans::setting_after_clearing(&self.tenancy, port);
        let Some(setting) = setting.filter(|_| can_be_changed) else { return Ok(PortGoal::default()) };
        let spec =
            PortSpec { native: Some(setting.native), tagged: Some(setting.tagged), ..PortSpec::default() };
        Ok(PortGoal { tenant: None, ..self.goal(api, port, &spec, None)? })
    }

    fn detach(
        &mut self,
        target: PortTarget<'f, 'a>,
        request: &PortRequest,
        ports: Vec<&PortView<'a>>,
    ) -> Result<Job> {
        let port_changes = self.clearing(target, request, ports)?;
        let needs = target.host.and_then(|host| self.fabric.needs(host));
        self.plan(target, request, &port_changes, needs.as_ref())
    }

    /// The changes that clear these ports, under each API that manages them.
    pub(super) fn clearing(
        &self,
        target: PortTarget,
        request: &PortRequest,
        ports: Vec<&PortView<'a>>,
    ) -> Result<Vec<PortChange<'a>>> {
        let only = target.api().or(request.api.map(|api| api.capabilities().name));
        let mut port_changes = Vec::new();
        for port in ports {
            // A controller may still be working on an earlier `clear`, which `--wait` then follows.
            let lingering = [
                port.switch_port().filter(|it| !it.is_idle).map(|it| it.api),
                port.host.filter(|host| host.applied_to(&port.nic).is_some()).map(|host| host.api),
            ];
            for api in providers::switch_apis() {
                let name = api.capabilities().name;
                if only.is_none_or(|it| it == name)
                    && (port.is_managed_by(name)
                        || api.may_manage(self.fabric.inventory, port)
                        || lingering.contains(&Some(name)))
                {
                    port_changes.push(PortChange::new(
                        self.fabric,
                        api,
                        port.clone(),
                        self.cleared(api, port)?,
                    ));
                }
            }
        }
        Ok(port_changes)
    }
}
