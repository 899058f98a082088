//! What is refused before writing, because the controllers wipe a port first and validate later.

use super::{Move, Planner, Request, Target};
use crate::advice::{Command, Failure, Hint, Result, refusal, words};
use crate::inventory;
use crate::inventory::switching::{Api, Known, Need, Needs, NicId, PortView, Setting};
use crate::object::Key;
use crate::plan::Job;
use crate::providers::switching;

const MOST_TAGGED_IN_IRONIC: usize = 100;
const GIVE_WIRING: &str = "say where the NIC is cabled with --switch and --port";
const OVERRIDE: &str = "--ignore-network-data goes on anyway, and may cut the host off";

impl Planner<'_, '_> {
    pub(super) fn guard(&self, job: &mut Job, request: &Request, step: &Move) -> Result<()> {
        let port = &step.port;
        if let Some((attachment, setting)) = &step.after {
            self.check_wiring(job, step)?;
            check_setting(step, setting)?;
            if let Some(native) = setting
                .native
                .filter(|vlan| !setting.tagged.intersection(&[*vlan].into_iter().collect()).is_empty())
            {
                job.warn(format!("VLAN {native} is both native and tagged; switches send it untagged."));
            }
            self.check_port_rules(step, setting)?;
            self.check_tenant(job, step, attachment, setting)?;
        }
        if step.after.is_some() || step.api == Api::NetworkOperator {
            self.check_rivals(port)?;
        }
        if port.is_boot {
            job.warn(format!(
                "{} is the boot NIC. Inspection, cleaning and provisioning fail unless they can still reach the provisioning network through it.",
                port.nic
            ));
        }
        let Some(host) = port.host.filter(|host| host.is_in_use()) else { return Ok(()) };
        match step.api {
            Api::Bmo if !request.stage => {
                let state = if host.state == "available" { "about to be provisioned" } else { "provisioned" };
                Err(refusal!(
                    "it is {state}, and baremetal-operator changes ports only while a host is available"
                )
                .hint("--stage stores the change for the host's next use"))
            }
            _ => Ok(()),
        }
    }

    fn check_wiring(&self, job: &mut Job, step: &Move) -> Result<()> {
        let (port, name, switching) = (&step.port, step.port.name(), self.fabric.switching());
        if let Some(other) = port.apis().find(|api| *api != step.api) {
            return Err(refusal!("{name} is attached through {other}, and two controllers would fight")
                .hint(format!("detach it first with `switch-port clear --api {other}`")));
        }
        let host = port.host.and_then(|host| self.fabric.host(&host.object.key));
        let Some(wiring) = &port.wiring else {
            if step.api == Api::Bmo && host.is_some_and(|host| !host.is_inspected) {
                job.warn("The host has no hardware data yet, so its NICs and their wiring were not checked.");
                return Ok(());
            }
            return Err(refusal!("LLDP does not say which port {name} is on").hint(GIVE_WIRING));
        };
        // The old SwitchPort would keep its VLANs, with nothing to say whose they are.
        let old =
            host.and_then(|host| host.port(&port.nic)?.switch_port()).filter(|old| old.attachment.is_some());
        if let Some(old) =
            old.filter(|old| wiring.switch_port.is_none_or(|new| new.object.key != old.object.key))
        {
            let clear = Command::new("switch-port clear").target(format!("port/{}", old.object.name()));
            job.warn(Hint::run(
                format!("The port that {name} was known to be on stays attached. To detach it"),
                clear.namespace(old.object.namespace()),
            ));
        }
        match step.api {
            Api::Bmo if wiring.chassis.is_none() => {
                let known = switching.chassis.iter().map(|chassis| chassis.object.name());
                let guess = words::did_you_mean(&wiring.switch, known);
                Err(refusal!("the MAC of switch {} is not known{guess}", wiring.switch)
                    .hint("give --switch a BareMetalSwitch's name or the switch's MAC, and --port the port"))
            }
            Api::NetworkOperator if wiring.switch_port.is_none() => {
                let namespace = port.host.map_or("", |host| host.object.namespace());
                let ports = switching.switch(namespace, &wiring.switch).map(|switch| {
                    let names = switch.ports.values().map(|rules| &rules.physical_name);
                    format!("that switch lists: {}", words::some_of(names, 8))
                });
                Err(refusal!("no SwitchPort is known for {wiring}")
                    .hint(ports.unwrap_or_else(|| format!("{GIVE_WIRING}; --switch takes [NAMESPACE/]NAME"))))
            }
            Api::NetworkOperator if wiring.known == Known::Lldp => {
                job.warn(format!("{name} was matched to its SwitchPort by the names that LLDP gave at inspection. Be sure that it is still cabled there."));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_rivals(&self, port: &PortView) -> Result<()> {
        let (Some(wiring), Some(host)) = (&port.wiring, port.host) else { return Ok(()) };
        for other in self.fabric.ports() {
            let (Some(theirs), Some(rival)) = (&other.wiring, other.host) else { continue };
            // The partitions of one card all see the same port over LLDP.
            let is_own = || {
                rival.object.key == host.object.key
                    && (other.nic.is(&port.nic) || wiring.known == Known::Lldp && theirs.known == Known::Lldp)
            };
            if theirs.is(wiring) && !is_own() {
                let source = if theirs.known == Known::Lldp { "by LLDP" } else { "as typed" };
                let claim = format!("{} of host {} ({source})", other.nic, rival.object.key.path());
                return Err(refusal!("{wiring} is claimed by {claim}")
                    .hint("check the cabling; correct whichever is wrong with --switch and --port, or inspect it again"));
            }
        }
        Ok(())
    }

    fn check_port_rules(&self, step: &Move, setting: &Setting) -> Result<()> {
        let Some(port) = step.port.switch_port() else { return Ok(()) };
        let name = port.object.name();
        let objection = match self.fabric.switching().rules(port) {
            _ if port.object.is_deleting() => Some("is being deleted".into()),
            Some((_, rules)) => rules.objection(setting),
            None if step.api == Api::Bmo => None,
            None => {
                return Err(refusal!("the limits of port {name} are unknown: no readable Switch lists it")
                    .hint(
                        "you need to list switches.metal3.io in its namespace, or to add the Switch with -f",
                    ));
            }
        };
        objection.map_or(Ok(()), |objection| {
            Err(refusal!("port {name} {objection}")
                .hint("the port's entry in its Switch decides that; editing the entry resets the port"))
        })
    }

    fn check_tenant(&self, job: &mut Job, step: &Move, attachment: &Key, setting: &Setting) -> Result<()> {
        let (inventory, tenant) = (self.fabric.inventory, attachment.namespace.as_str());
        if let Some(problem) = inventory.switching.beyond_limit(tenant, &setting.vlans()) {
            let show = Command::new("switch-port limit").target(tenant);
            return Err(Failure::refused(problem).suggest("choose VLANs within the limit, shown by", show));
        }
        let is_unread = inventory.coverage.knows(&switching::QUOTA, tenant) == inventory::Known::Unread
            || inventory.malformed.keys().any(|key| key.kind == switching::QUOTA && key.namespace == tenant);
        if is_unread && step.api == Api::NetworkOperator {
            return Err(refusal!(
                "the limit of namespace {tenant} could not be read, and a VLAN outside it would leave the port wiped"
            )
            .hint("you need to list switchresourcelimits.metal3.io there"));
        }
        if inventory.coverage.is_live && inventory.switching.tenants.named("", tenant).next().is_none() {
            job.warn(format!("Namespace {tenant} could not be read, so its VLAN limit was not checked."));
        }
        let home = step.port.host.map(|host| host.object.namespace()).filter(|home| *home != tenant);
        if let Some(problem) = home.and_then(|home| inventory.switching.beyond_limit(home, &setting.vlans()))
        {
            job.warn(format!("The limit of namespace {tenant} applies, since the attachment is there. The host's {problem}."));
        }
        if let Some(old) = step.port.reference(step.api).filter(|old| old.namespace != tenant) {
            job.warn(format!("{} passes from namespace {} to {tenant}.", step.port.name(), old.namespace));
        }
        Ok(())
    }

    /// Holds the ports, as they will be, against the host's own network configuration.
    pub(super) fn check_network_data(
        &self,
        job: &mut Job,
        target: Target,
        moves: &[Move],
        needs: Option<&Needs>,
    ) -> Result<()> {
        let Some(host) = target.host else { return Ok(()) };
        let Some(needs) = needs else {
            if host.host.consumer.is_some() || host.host.is_in_use() {
                job.warn("The host's own VLANs were not checked: no Metal3DataTemplate was found for it.");
            }
            return Ok(());
        };
        let template = &needs.template;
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
        for bond in needs.bonds.iter().filter(|it| it.members.iter().filter_map(step_of).any(Move::is_change))
        {
            if bond.members.windows(2).any(|pair| matches!(pair, [a, b] if outcome(a) != outcome(b))) {
                let flags = words::join(bond.members.iter().map(|nic| format!("--nic {nic}")), " ");
                return Err(refusal!("the members of bond {} would differ", bond.name)
                    .hint(format!("change them together, on host {}: {flags}", host.host.object.name())));
            }
            if bond.needs_aggregation {
                job.warn(format!(
                    "Bond {} needs link aggregation on the switch, which neither API sets.",
                    bond.name
                ));
            }
        }
        Ok(())
    }
}

/// Completes "the network data …".
pub(super) fn disruption(
    need: &Need,
    is_in_use: bool,
    before: Option<&Setting>,
    after: Option<&Setting>,
) -> Option<String> {
    need.unmet_by(after).or_else(|| {
        let native = before?.native.filter(|native| Some(*native) != after.and_then(|it| it.native))?;
        (need.is_untagged && is_in_use).then(|| format!("runs untagged on {}, in VLAN {native}", need.nic))
    })
}

fn check_setting(step: &Move, setting: &Setting) -> Result<()> {
    let (port, count) = (&step.port, setting.tagged.len());
    if setting.vlans().is_empty() {
        return Err(
            Failure::refused("that attachment has no VLAN").hint("to detach, use `switch-port clear`")
        );
    }
    if count > 0 && port.is_boot {
        return Err(refusal!("{} is the boot NIC, whose port cannot have tagged VLANs", port.nic)
            .hint("give it one VLAN with --vlan, and tag on another NIC"));
    }
    if count > 0 && port.nic.mac.is_none() && port.host.is_some_and(|host| host.boot_mac.is_some()) {
        return Err(refusal!("{} is in no hardware data, so it could be the boot NIC", port.nic)
            .hint("give --nic its MAC"));
    }
    if step.api == Api::Bmo && count > MOST_TAGGED_IN_IRONIC {
        return Err(refusal!(
            "Ironic takes at most {MOST_TAGGED_IN_IRONIC} tagged VLANs on a port, not {count}"
        )
        .hint("tag only those that the host uses"));
    }
    Ok(())
}
