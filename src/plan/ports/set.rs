//! Plans `switch-port set`.

use super::attachment::gives;
use super::target::nic_list;
use super::{Job, PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::advice::{Failure, Result, refusal, unusable, words};
use crate::inventory::switching::{HostNeeds, PortView, Setting, Typed, WiringSource};
use crate::providers::switching::{DATA_TEMPLATE, PortChange, SwitchApi, Terms};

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
            let api = self.api_for(target, &port, request)?;
            let typed = self.new_wiring(target, &port, request);
            let before = self.fabric.attachment(&port, api.terms().name);
            let mut step = PortChange { before, after: None, typed, api, port };
            self.choose(&mut step, wanted, template.as_ref())?;
            moves.push(step);
        }
        // The template that is about to be used counts where no machine has brought one yet.
        let needs = target.host.and_then(|host| self.fabric.needs(host)).or(template);
        self.plan(target, request, &moves, needs.as_ref())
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

    /// The namespace in which a port's attachment lives, and whose limits therefore apply.
    pub fn tenant_of(&self, port: &PortView, api: &dyn SwitchApi) -> String {
        let host = port.host.map(|host| &host.object.key);
        let key =
            host.or(port.reference(api.terms().name)).or(port.switch_port().map(|port| &port.object.key));
        key.map(|key| key.namespace.clone()).unwrap_or_default()
    }

    fn choose(
        &self,
        step: &mut PortChange<'a>,
        wanted: &PortSpec,
        template: Option<&HostNeeds>,
    ) -> Result<()> {
        let Terms { controller, has_tenants, .. } = step.api.terms();
        if !has_tenants && wanted.tenant.is_some() {
            return Err(
                unusable!("under {controller} the tenant is the host's namespace").hint("leave --tenant out")
            );
        }
        let tenant = wanted.tenant.clone().unwrap_or_else(|| self.tenant_of(&step.port, step.api));
        if let Some(name) = &wanted.attachment {
            let attachment = self.named_attachment(step.api, &tenant, name)?;
            step.after = Some((attachment.object.key.clone(), attachment.setting.clone()));
            if !attachment.ignored.is_empty() && step.changes_reference() {
                let fields = words::join(&attachment.ignored, " and ");
                return Err(refusal!("{} sets {fields}, which no switch gets", attachment.object.key)
                    .hint("give the VLANs with --vlan, or with --native and --tagged"));
            }
            return Ok(());
        }
        let setting = setting(step, wanted, template)?;
        let is_own = |namespace: &str| wanted.tenant.is_none() || namespace == tenant;
        let kept = step.before.filter(|it| gives(it, &setting) && is_own(it.object.namespace()));
        let key =
            kept.map_or_else(|| self.attachment_for(step.api, &tenant, &setting), |it| it.object.key.clone());
        step.after = Some((key, setting));
        Ok(())
    }
}

fn setting(step: &PortChange, wanted: &PortSpec, template: Option<&HostNeeds>) -> Result<Setting> {
    let (name, present) = (step.port.name(), step.before.map(|attachment| &attachment.setting));
    let unused =
        |needs: &HostNeeds| refusal!("{} does not use {name}", needs.template).hint("leave that NIC out");
    let need = template.map(|needs| needs.of(&step.port.nic).ok_or_else(|| unused(needs))).transpose()?;
    let tagged = need.map(|need| &need.tagged).or(wanted.tagged.as_ref());
    let tagged = tagged.or(present.map(|setting| &setting.tagged)).cloned().unwrap_or_default();
    let native = wanted.native.or(present.and_then(|setting| setting.native));
    let Terms { controller, sets_mtu, needs_native_vlan, .. } = *step.api.terms();
    if native.is_none() && (needs_native_vlan || tagged.is_empty()) {
        return Err(unusable!("{name} has no native VLAN yet").hint("give it with --native"));
    }
    if wanted.mtu.is_some() && !sets_mtu {
        return Err(
            refusal!("the {controller} cannot set an MTU").hint("leave --mtu out, and set it on the switch")
        );
    }
    let mtu = wanted.mtu.or(need.and_then(|need| need.mtu)).or(present.and_then(|setting| setting.mtu));
    Ok(Setting::new(native, tagged, mtu.filter(|_| sets_mtu)))
}
