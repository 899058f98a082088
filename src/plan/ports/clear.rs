//! Plans `switch-port clear`.

use super::{Job, PortPlanner, PortRequest, PortTarget};
use crate::advice::Result;
use crate::inventory::Check;
use crate::inventory::switching::{HostView, PortView};
use crate::plan::Step;
use crate::providers;
use crate::providers::switching::{PortChange, PortGoal};

impl<'f, 'a> PortPlanner<'f, 'a> {
    /// Detaches the named NICs, or all of them.
    pub fn clear(&mut self, target: PortTarget<'f, 'a>, request: &PortRequest) -> Result<Job> {
        let mut ports = self.named_ports(target, request)?;
        if ports.is_empty() {
            ports.extend(target.host.iter().flat_map(|host| host.ports.clone()));
        }
        self.detach(target, request, ports.iter().collect())
    }

    /// Detaches the ports whose VLANs the host's next tenant would inherit. Gives no job if there are none.
    pub fn clear_unclaimed(&mut self, host: &'f HostView<'a>, request: &PortRequest) -> Result<Option<Job>> {
        let mut job = self.detach(PortTarget::host(host), request, host.left_attached())?;
        // The resourceVersion of a SwitchPort does not show that a Machine has claimed the host meanwhile.
        let check = Check::new(&host.host.object.key, "the host is unclaimed", |seen| {
            let is_free = seen.switching.hosts.iter().any(|host| host.is_unclaimed_and_unprepared());
            (!is_free).then(|| {
                "the host was claimed or prepared after the preview, so its ports were not cleared".into()
            })
        });
        if job.steps.is_empty() {
            return Ok(None);
        }
        if !self.scope.files_only {
            job.steps.insert(0, Step::Require(check));
        }
        Ok(Some(job))
    }

    fn detach(
        &mut self,
        target: PortTarget<'f, 'a>,
        request: &PortRequest,
        ports: Vec<&PortView<'a>>,
    ) -> Result<Job> {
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
                    port_changes.push(PortChange::new(self.fabric, api, port.clone(), PortGoal::default()));
                }
            }
        }
        let needs = target.host.and_then(|host| self.fabric.needs(host));
        self.plan(target, request, &port_changes, needs.as_ref())
    }
}
