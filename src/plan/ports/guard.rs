//! What is refused before writing, because the controllers wipe a port first and validate later.

use super::{PortPlanner, PortRequest, PortTarget};
use crate::advice::{Command, Failure, Result, refusal, words};
use crate::inventory::switching::{
    ApiName, HostNeeds, NicId, NicNeeds, Phase, PortView, Setting, WiringSource,
};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Key;
use crate::plan::Job;
use crate::providers::switching::{PortChange, Terms};

const OVERRIDE: &str = "--ignore-network-data goes on anyway, and may cut the host off";

impl PortPlanner<'_, '_> {
    pub(super) fn guard(&self, job: &mut Job, request: &PortRequest, step: &PortChange) -> Result<()> {
        let port = &step.port;
        if let Some((attachment, setting)) = &step.after {
            self.warn_of_old_port(job, &step.port);
            check_setting(step, setting)?;
            let is_tagged =
                |vlan: &Vlan| !setting.tagged.intersection(&VlanSet::from_iter([*vlan])).is_empty();
            if let Some(native) = setting.native.filter(is_tagged) {
                job.warn(format!("VLAN {native} is both native and tagged; switches send it untagged."));
            }
            self.check_port_rules(port, setting)?;
            self.check_tenant(job, step, attachment, setting)?;
        }
        if step.after.is_some() || step.api.terms().is_immediate {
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
        if old.attachment.is_some() && port.switch_port().is_none_or(|new| new.object.key != *key) {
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
                return Err(refusal!("{wiring} is claimed by {claim}")
                    .hint("check the cabling; correct whichever is wrong with --switch and --port, or inspect it again"));
            }
        }
        Ok(())
    }

    fn check_port_rules(&self, view: &PortView, setting: &Setting) -> Result<()> {
        let Some(port) = view.switch_port() else { return Ok(()) };
        let objection = match self.fabric.switching().rules(port) {
            _ if port.object.is_deleting() => Some("is being deleted".into()),
            rules => rules.and_then(|(_, rules)| rules.objection(setting)),
        };
        let Some(objection) = objection else { return Ok(()) };
        Err(refusal!("port {} {objection}", port.object.name())
            .hint("the port's entry in its switch decides that; editing the entry resets the port"))
    }

    fn check_tenant(
        &self,
        job: &mut Job,
        step: &PortChange,
        attachment: &Key,
        setting: &Setting,
    ) -> Result<()> {
        let (inventory, tenant) = (self.fabric.inventory, attachment.namespace.as_str());
        if let Some(problem) = inventory.switching.beyond_limit(tenant, &setting.vlans()) {
            let show = Command::new("switch-port limit").target(tenant);
            return Err(Failure::refused(problem).suggest("choose VLANs within the limit, shown by", show));
        }

        if inventory.coverage.is_live && inventory.switching.tenants.named("", tenant).next().is_none() {
            job.warn(format!("Namespace {tenant} could not be read, so its VLAN limit was not checked."));
        }
        let home = step.port.host.map(|host| host.object.namespace()).filter(|home| *home != tenant);
        if let Some(problem) = home.and_then(|home| inventory.switching.beyond_limit(home, &setting.vlans()))
        {
            job.warn(format!("The limit of namespace {tenant} applies, since the attachment is there. The host's {problem}."));
        }
        if let Some(old) = step.reference().filter(|old| old.namespace != tenant) {
            job.warn(format!("{} passes from namespace {} to {tenant}.", step.port.name(), old.namespace));
        }
        Ok(())
    }

    /// Holds the ports, as they will be, against the host's own network configuration.
    pub(super) fn check_network_data(
        &self,
        job: &mut Job,
        target: PortTarget,
        moves: &[PortChange],
        needs: Option<&HostNeeds>,
    ) -> Result<()> {
        let Some(host) = target.host else { return Ok(()) };
        let Some(needs) = needs else {
            if host.host.consumer.is_some() || host.host.is_in_use() {
                job.warn("The host's own VLANs were not checked: no data template was found for it.");
            }
            return Ok(());
        };
        let template = &needs.template;
        if needs.is_unfilled {
            job.warn(format!(
                "The host's own VLANs were not checked: those of {template} are still variables."
            ));
        }
        if !needs.unresolved.is_empty() {
            let links = words::join(&needs.unresolved, ", ");
            job.warn(format!("Not checked, because their NICs are unknown: links {links} of {template}."));
        }
        for step in moves.iter().filter(|step| step.is_change()) {
            let Some(need) = needs.of(&step.port.nic) else { continue };
            let before = step.before.map(|attachment| &attachment.setting);
            if let Some(problem) = disruption(need, host.host.is_in_use(), before, step.setting()) {
                let advice =
                    step.after.as_ref().map_or("delete the machine first", |_| "keep the VLANs that it uses");
                return Err(refusal!("the host's network data ({template}) {problem}")
                    .hint(format!("{advice}; {OVERRIDE}")));
            }
            if let Some(problem) = step.setting().and_then(|setting| need.mtu_beyond(setting)) {
                job.warn(format!("{template} {problem}, so large frames will be lost."));
            }
        }
        let step_of = |nic: &NicId| moves.iter().find(|step| step.port.nic.is(nic));
        let outcome = |nic: &NicId| match step_of(nic) {
            Some(step) => step.setting(),
            None => host.port(nic).and_then(|port| self.fabric.setting(port)),
        };
        let changes = |members: &[NicId]| members.iter().filter_map(step_of).any(PortChange::is_change);
        for bond in needs.bonds.iter().filter(|bond| changes(&bond.members)) {
            if bond.members.windows(2).any(|pair| matches!(pair, [a, b] if outcome(a) != outcome(b))) {
                let flags = words::join(bond.members.iter().map(|nic| format!("--nic {nic}")), " ");
                return Err(refusal!("the members of bond {} would differ", bond.name)
                    .hint(format!("change them together, on host {}: {flags}", host.host.object.name())));
            }
            if bond.needs_aggregation {
                let name = &bond.name;
                job.warn(format!(
                    "Bond {name} needs link aggregation on the switch, which the API does not set."
                ));
            }
        }
        Ok(())
    }
}

/// Completes "the network data …".
pub(super) fn disruption(
    need: &NicNeeds,
    is_in_use: bool,
    before: Option<&Setting>,
    after: Option<&Setting>,
) -> Option<String> {
    need.unmet_by(after).or_else(|| {
        let native = before?.native.filter(|native| Some(*native) != after.and_then(|it| it.native))?;
        (need.is_untagged && is_in_use).then(|| format!("runs untagged on {}, in VLAN {native}", need.nic))
    })
}

fn check_setting(step: &PortChange, setting: &Setting) -> Result<()> {
    let (port, count) = (&step.port, setting.tagged.len());
    if setting.vlans().is_empty() {
        return Err(refusal!("that attachment has no VLAN").hint("to detach, use `switch-port clear`"));
    }
    if count > 0 && port.is_boot {
        return Err(refusal!("{} is the boot NIC, whose port cannot have tagged VLANs", port.nic)
            .hint("give it one VLAN with --vlan, and tag on another NIC"));
    }
    if count > 0 && port.nic.mac.is_none() && port.host.is_some_and(|host| host.boot_mac.is_some()) {
        return Err(refusal!("{} is in no hardware data, so it could be the boot NIC", port.nic)
            .hint("give --nic its MAC"));
    }

    Ok(())
}

pub(super) fn check_sole_api(step: &PortChange) -> Result<()> {
    let other = step.port.apis().find(|api| *api != step.api.terms().name);
    let Some(ApiName(other)) = other.filter(|_| step.after.is_some()) else { return Ok(()) };
    Err(refusal!("{} is attached through {other}, and two controllers would fight", step.port.name())
        .hint(format!("detach it first with `switch-port clear --api {other}`")))
}
