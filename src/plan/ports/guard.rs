//! What is refused before writing, because the controllers wipe a port first and validate later.

use super::{PortPlanner, PortRequest};
use crate::advice::{Command, Failure, Result, refusal};
use crate::inventory::switching::{ApiName, Phase, PortView, Setting, WiringSource};
use crate::object::Key;
use crate::plan::Job;
use crate::providers::switching::{CHECK_CABLING, PortChange, Terms};

impl PortPlanner<'_, '_> {
    pub(super) fn guard(&self, job: &mut Job, request: &PortRequest, step: &PortChange) -> Result<()> {
        let port = &step.port;
        if let Some(setting) = step.setting() {
            self.warn_of_old_port(job, &step.port);
            if !step.goal.keeps_vlans {
                check_setting(step, setting)?;
                if let Some(native) = setting.native.filter(|vlan| setting.tagged.contains(*vlan)) {
                    job.warn(format!("VLAN {native} is both native and tagged; switches send it untagged."));
                }
                self.check_port_rules(port, setting)?;
            }
            if step.is_held_to_limit(step.goal.admin) {
                self.check_limit(step, step.goal.attachment.as_ref(), setting)?;
            }
        }
        if step.setting().is_some() || step.api.terms().is_immediate {
            self.check_rivals(port)?;
        }
        if port.is_boot {
            job.warn(format!(
                "{} is the boot NIC. Inspection, cleaning and provisioning fail unless they can still reach the provisioning network through it.",
                port.nic
            ));
        }
        let Some(host) = port.host.filter(|host| host.is_in_use()) else { return Ok(()) };
        let Terms { controller, is_immediate, .. } = step.api.terms();
        if *is_immediate || request.stage {
            return Ok(());
        }
        let state = if host.phase == Phase::Available { "about to be provisioned" } else { "provisioned" };
        Err(refusal!("it is {state}, and {controller} changes ports only while a host is available")
            .hint("--stage stores the change for the host's next use"))
    }

    /// It would keep its VLANs, with nothing to say whose they are.
    fn warn_of_old_port(&self, job: &mut Job, port: &PortView) {
        let Some(host) = port.host.and_then(|host| self.fabric.host(&host.object.key)) else { return };
        let Some(old) = host.port(&port.nic).and_then(PortView::switch_port) else { return };
        let key = &old.object.key;
        if old.is_attached() && port.switch_port().is_none_or(|new| new.object.key != *key) {
            let clear = Command::new("switch-port clear").target(format!("port/{}", key.name));
            let warning =
                format!("The port that {} was known to be on stays attached. To detach it", port.name());
            job.suggest(warning, clear.namespace(&key.namespace));
        }
    }

    fn check_rivals(&self, port: &PortView) -> Result<()> {
        let (Some(wiring), Some(host)) = (&port.wiring, port.host) else { return Ok(()) };
        for other in self.fabric.ports() {
            let (Some(theirs), Some(rival)) = (&other.wiring, other.host) else { continue };
            // The partitions of one card all see the same port over LLDP.
            let is_own = || {
                rival.object.key == host.object.key
                    && (other.nic.is(&port.nic)
                        || wiring.source == WiringSource::Lldp && theirs.source == WiringSource::Lldp)
            };
            if theirs.is(wiring) && !is_own() {
                let source = theirs.evidence();
                let claim = format!("{} of host {} ({source})", other.nic, rival.object.key.path());
                return Err(refusal!("{wiring} is claimed by {claim}").hint(CHECK_CABLING));
            }
        }
        Ok(())
    }

    pub(super) fn check_port_rules(&self, view: &PortView, setting: &Setting) -> Result<()> {
        let Some(port) = view.switch_port() else { return Ok(()) };
        let objection = match self.fabric.switching().rules(port) {
            _ if port.object.is_deleting() => Some("is being deleted".into()),
            rules => rules.and_then(|(_, rules)| rules.objection(setting)),
        };
        let Some(objection) = objection else { return Ok(()) };
        Err(refusal!("port {} {objection}", port.object.name())
            .hint("the port's entry in its switch decides that; editing the entry resets the port"))
    }

    /// The limit is that of the attachment's namespace, under an API that has attachments.
    pub(super) fn check_limit(
        &self,
        step: &PortChange,
        attachment: Option<&Key>,
        setting: &Setting,
    ) -> Result<()> {
        let own = self.tenant_of(&step.port, step.api);
        let tenant = attachment.map_or(own.as_str(), |key| &key.namespace);
        let Some(problem) = self.fabric.switching().beyond_limit(tenant, &setting.vlans()) else {
            return Ok(());
        };
        let show = Command::new("switch-port limit").target(tenant);
        Err(Failure::refused(problem).suggest("choose VLANs within the limit, shown by", show))
    }
}

fn check_setting(step: &PortChange, setting: &Setting) -> Result<()> {
    let port = &step.port;
    let may_not_tag = !setting.tagged.is_empty() && !step.api.terms().tags_boot_nic;
    if !setting.has_vlans() {
        return Err(refusal!("that attachment has no VLAN").hint("to detach, use `switch-port clear`"));
    }
    if may_not_tag && port.is_boot {
        return Err(refusal!("{} is the boot NIC, whose port cannot have tagged VLANs", port.nic)
            .hint("give it one VLAN with --vlan, and tag on another NIC"));
    }
    if may_not_tag && port.nic.mac.is_none() && port.host.is_some_and(|host| host.boot_mac.is_some()) {
        return Err(refusal!("{} is in no hardware data, so it could be the boot NIC", port.nic)
            .hint("give --nic its MAC"));
    }

    Ok(())
}

pub(super) fn check_sole_api(step: &PortChange) -> Result<()> {
    let other = step.port.apis().find(|api| *api != step.api.terms().name);
    let Some(name @ ApiName(other)) = other.filter(|_| step.setting().is_some()) else { return Ok(()) };
    let advice = match step.port.reference(name) {
        Some(_) => format!("detach it first with `switch-port clear --api {other}`"),
        None => format!("set it with --api {other}"),
    };
    Err(refusal!("{} is attached through {other}, and two controllers would fight", step.port.name())
        .hint(advice))
}
