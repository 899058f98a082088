//! Plans `switch-port set`.

use super::choice::check_flags;
use super::target::nic_list;
use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::switching::{HostNeeds, PortView, Typed, WiringSource};
use crate::providers::switching::{DATA_TEMPLATE, PortChange};

impl<'f, 'a> PortPlanner<'f, 'a> {
    pub fn set(
        &mut self,
        target: PortTarget<'f, 'a>,
        request: &PortRequest,
        wanted: &PortSpec,
    ) -> Result<Job> {
        let template =
            wanted.template.as_ref().map(|name| self.template(target, name.as_deref())).transpose()?;
        let mut ports = self.named_ports(target, request)?;
        if let Some(host) = target.host.filter(|_| ports.is_empty()) {
            let tagged = template.iter().flat_map(|needs| &needs.nics).filter(|need| !need.tagged.is_empty());
            ports.extend(tagged.filter_map(|need| host.port(&need.nic).cloned()));
            if ports.is_empty() {
                let cause = template.map(|needs| format!("{} tags no VLAN on its NICs, so ", needs.template));
                let message = format!("{}name the NICs with --nic", cause.unwrap_or_default());
                return Err(Failure::unusable(message).hint(nic_list(host)));
            }
        }
        let mut moves = Vec::new();
        for port in ports {
            let api = self.api_for(target, &port, request).map_err(|several| {
                // Choosing among them is of no use if none takes the flags.
                let objections =
                    self.fitting_apis(&port).into_iter().map(|api| check_flags(api, wanted).err());
                objections.reduce(|first, next| next.and(first)).flatten().unwrap_or(several)
            })?;
            check_flags(api, wanted)?;
            let typed = self.new_wiring(target, &port, request);
            let goal = self.goal(api, &port, wanted, template.as_ref())?;
            let mut step = PortChange::new(self.fabric, api, port, goal);
            step.typed = typed;
            moves.push(step);
        }
        let mut mapped = self.mapped.clone();
        for mapping in moves.iter().flat_map(|step| &step.goal.mappings) {
            if let Some(other) = mapped.iter().find(|other| other.clashes_with(*mapping)) {
                return Err(refusal!("this would map both {other} and {mapping}")
                    .hint("give each VLAN a VNI of its own, as --vni VLAN=VNI"));
            }
            mapped.extend(Some(*mapping).filter(|it| !mapped.contains(it)));
        }
        // The template that is about to be used counts where no machine has brought one yet.
        let needs = target.host.and_then(|host| self.fabric.needs(host)).or(template);
        self.plan(target, request, &moves, needs.as_ref()).inspect(|_| self.mapped = mapped)
    }

    fn template(&self, target: PortTarget, name: Option<&str>) -> Result<HostNeeds> {
        let no_host = || refusal!("no host is known to be cabled to it").hint("give the VLANs with --tagged");
        let host = target.host.ok_or_else(no_host)?;
        let named = name.map(|name| host.host.object.key.sibling(DATA_TEMPLATE, name));
        let advice = "name one with --from-template=NAME";
        let Some(key) = named.as_ref().or(host.template) else {
            return Err(refusal!("no machine with a {DATA_TEMPLATE} is known to have it").hint(advice));
        };
        let template = self.fabric.inventory.data_templates.get(key);
        let template = template.ok_or_else(|| refusal!("cannot find {key}").hint(advice))?;
        if template.has_unfilled_links {
            return Err(refusal!("the VLANs of {key} are still variables")
                .hint("fill them in, or give them with --tagged"));
        }
        Ok(HostNeeds::new(template, host))
    }

    fn new_wiring(&self, target: PortTarget, port: &PortView, request: &PortRequest) -> Option<Typed> {
        let typed = request.nics.iter().find(|(nic, _)| nic.is(&port.nic))?.1.clone()?;
        let present = target.host?.port(&port.nic).and_then(|port| port.wiring.as_ref());
        let is_known = present.zip(port.wiring.as_ref()).is_some_and(|(old, new)| {
            old.source == WiringSource::Typed
                && old.is(new)
                && old.port == new.port
                && old.chassis == new.chassis
        });
        (!is_known).then_some(typed)
    }
}
