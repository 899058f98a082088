//! Plans `switch-port set`.

use super::choice::check_flags;
use super::target::nic_list;
use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::switching::{CablingSource, HostNeeds, PortView, Typed};
use crate::providers;
use crate::providers::switching::{DATA_TEMPLATE, PortChange, SwitchApi, unknown_cabling};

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
        if ports.is_empty()
            && let Some(host) = target.host
        {
            let tagged = template.iter().flat_map(|needs| &needs.nics).filter(|need| !need.tagged.is_empty());
            ports.extend(tagged.filter_map(|need| host.port(&need.nic).cloned()));
            if ports.is_empty() {
                let failure = match template {
                    Some(needs) => unusable!(
                        "no NIC was given, and {} has no tagged VLAN on any NIC of this host",
                        needs.template
                    ),
                    None => unusable!("no NIC was given"),
                };
                return Err(failure.hint(nic_list(host)));
            }
        }
        let mut port_changes = Vec::new();
        for port in ports {
            // There is nothing to remove from a port that has no VLANs.
            if wanted.removed.is_empty() || !wanted.added.is_empty() || port.is_attached() {
                port_changes.push(self.port_change(target, port, request, wanted, template.as_ref())?);
            }
        }
        let mut mapped = self.mapped.clone();
        for mapping in port_changes.iter().flat_map(|step| &step.goal.mappings) {
            if let Some(other) = mapped.iter().find(|other| other.clashes_with(*mapping)) {
                return Err(refusal!(
                    "VLAN {} would be mapped to VNI {} and VLAN {} to VNI {}, but VLANs and VNIs \
                     must be mapped one to one",
                    other.vlan,
                    other.vni,
                    mapping.vlan,
                    mapping.vni
                )
                .hint("Give each VLAN its own VNI, with one --vni VLAN=VNI for each."));
            }
            mapped.extend(Some(*mapping).filter(|it| !mapped.contains(it)));
        }
        // If no Machine uses the host yet, the ports are compared with the template from `--from-template`.
        let needs = target.host.and_then(|host| self.fabric.needs(host)).or(template);
        let mut job = self.plan(target, request, &port_changes, needs.as_ref())?;
        self.mapped = mapped;
        for step in &port_changes {
            if let Some(native) =
                step.setting().and_then(|it| it.native).filter(|it| wanted.removed.contains(*it))
            {
                job.warn(format!(
                    "{} stays in VLAN {native}, because that is its native VLAN and not a tagged VLAN.",
                    step.port.name()
                ));
            }
        }
        Ok(job)
    }

    pub(super) fn port_change(
        &self,
        target: PortTarget,
        port: PortView<'a>,
        request: &PortRequest,
        wanted: &PortSpec,
        template: Option<&HostNeeds>,
    ) -> Result<PortChange<'a>> {
        self.check_cabling_is_known(&port, request, wanted)?;
        let api = self.api_for(target, &port, request).map_err(|several| {
            // If no API supports the flags, asking the user to choose an API would not help.
            let objections = self.fitting_apis(&port).into_iter().map(|api| check_flags(api, wanted).err());
            objections.reduce(|first, next| next.and(first)).flatten().unwrap_or(several)
        })?;
        check_flags(api, wanted)?;
        let typed = self.newly_entered_cabling(target, &port, request);
        let goal = self.goal(api, &port, wanted, template)?;
        let mut step = PortChange::new(self.fabric, api, port, goal);
        step.typed = typed;
        Ok(step)
    }

    /// Without cabling, a NIC falls to the API that is set on the host. If that API lacks a flag that the API of a
    /// known switch has, then the missing cabling is the real obstacle.
    fn check_cabling_is_known(
        &self,
        port: &PortView,
        request: &PortRequest,
        wanted: &PortSpec,
    ) -> Result<()> {
        if port.cabling.is_some() || port.api().is_some() || request.api.is_some() {
            return Ok(());
        }
        let has_flags = |api: &dyn SwitchApi| check_flags(api, wanted).is_ok();
        let mut apis_of_switches =
            self.fabric.switching().switches.iter().filter_map(|switch| providers::switch_api(switch.api));
        if !self.fitting_apis(port).into_iter().any(has_flags) && apis_of_switches.any(has_flags) {
            return Err(unknown_cabling(port));
        }
        Ok(())
    }

    fn template(&self, target: PortTarget, name: Option<&str>) -> Result<HostNeeds> {
        let no_host = || {
            refusal!("--from-template needs a host, but no host is known to be cabled to this port")
                .hint("Give the VLANs with --tagged instead.")
        };
        let host = target.host.ok_or_else(no_host)?;
        let named = name.map(|name| host.host.object.key.sibling(DATA_TEMPLATE, name));
        let advice = "Name an existing data template in the host's namespace with --from-template=NAME.";
        let Some(key) = named.as_ref().or(host.template) else {
            return Err(refusal!("no Machine with a {DATA_TEMPLATE} is known to use this host").hint(advice));
        };
        let template = self.fabric.inventory.data_templates.get(key);
        let template = template.ok_or_else(|| refusal!("cannot find {key}").hint(advice))?;
        if template.has_unfilled_links {
            return Err(refusal!("the VLANs of {key} are still variables").hint(
                "Replace the variables with values, or give the VLANs with --tagged instead of \
                 --from-template.",
            ));
        }
        Ok(HostNeeds::new(template, host))
    }

    pub(super) fn newly_entered_cabling(
        &self,
        target: PortTarget,
        port: &PortView,
        request: &PortRequest,
    ) -> Option<Typed> {
        let typed = request.nics.iter().find(|(nic, _)| nic.is(&port.nic))?.1.clone()?;
        let present = target.host?.port(&port.nic).and_then(|port| port.cabling.as_ref());
        let is_known = present.zip(port.cabling.as_ref()).is_some_and(|(old, new)| {
            old.source == CablingSource::Typed
                && old.is(new)
                && old.port == new.port
                && old.chassis == new.chassis
        });
        (!is_known).then_some(typed)
    }
}
