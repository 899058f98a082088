//! Plans `switch-port clear`.

use super::{Move, Plan, Planner, Request, Target};
use crate::advice::Result;
use crate::inventory::switching::{Api, HostView, PortView};
use crate::plan::{Check, Step};

impl<'f, 'a> Planner<'f, 'a> {
    /// Detaches the named NICs, or all of them.
    pub fn clear(&mut self, target: Target<'f, 'a>, request: &Request) -> Result<Plan> {
        let mut ports = self.named_ports(target, request)?;
        if ports.is_empty() {
            ports.extend(target.host.iter().flat_map(|host| host.ports.clone()));
        }
        self.detach(target, request, ports.iter())
    }

    /// Nothing for a host that leaves nothing to its next tenant.
    pub fn clear_unclaimed(&mut self, host: &'f HostView<'a>, request: &Request) -> Result<Option<Plan>> {
        let mut plan = self.detach(Target::host(host), request, host.left_attached().into_iter())?;
        // A SwitchPort's own version does not tell that a machine has taken the host since.
        let check = Check::new(&host.host.object.key, "the host is unclaimed", |seen| {
            let is_free = seen.switching.hosts.iter().any(|host| host.is_handed_back());
            (!is_free)
                .then(|| "it has been claimed or prepared since the preview, so it was left alone".into())
        });
        if plan.job.steps.is_empty() {
            return Ok(None);
        }
        plan.job.steps.insert(0, Step::Require(check));
        Ok(Some(plan))
    }

    fn detach<'p>(
        &mut self,
        target: Target<'f, 'a>,
        request: &Request,
        ports: impl Iterator<Item = &'p PortView<'a>>,
    ) -> Result<Plan>
    where
        'a: 'p,
    {
        let only = target.port.map(|_| Api::NetworkOperator).or(request.api);
        let mut moves = Vec::new();
        for port in ports {
            // A controller may still be working on an earlier `clear`, which `--wait` then follows.
            let lingering = [
                port.switch_port().filter(|it| !it.is_idle).map(|_| Api::NetworkOperator),
                port.host.and_then(|host| host.applied_to(&port.nic)).map(|_| Api::Bmo),
            ];
            let apis =
                [Api::Bmo, Api::NetworkOperator].into_iter().filter(|api| only.is_none_or(|it| it == *api));
            for api in apis.filter(|api| port.reference(*api).is_some() || lingering.contains(&Some(*api))) {
                let before = self.fabric.attachment(port, api);
                moves.push(Move { port: port.clone(), typed: None, api, before, after: None });
            }
        }
        let needs = target.host.and_then(|host| self.fabric.needs(host));
        self.plan(target, request, &moves, needs.as_ref())
    }
}
