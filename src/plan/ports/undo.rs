//! The commands that restore what a plan replaces.

use std::collections::BTreeSet;

use super::network_data::network_data_conflict;
use super::risks::Direction;
use super::{PortPlanner, PortRequest, PortTarget};
use crate::advice::{Code, Command, Failure, Note, words};
use crate::inventory::switching::{
    CablingSource, HostNeeds, NicId, PortConfig, PortMode, PortSetting, UpDown,
};
use crate::model::port_bonds;
use crate::plan::Job;
use crate::providers::switching::PortChange;

impl<'a> PortPlanner<'_, 'a> {
    /// The commands that undo the changes. NICs that had the same setting share a command, as the members
    /// of a bond must.
    pub(super) fn undo(
        &self,
        job: &mut Job,
        target: PortTarget,
        request: &PortRequest,
        port_changes: &[PortChange<'a>],
        needs: Option<&HostNeeds>,
    ) -> Vec<Command> {
        let changes = Vec::from_iter(port_changes.iter().filter(|step| step.is_change()));
        let mut groups: Vec<(Command, Vec<&NicId>)> = Vec::new();
        let mut allowed = BTreeSet::new();
        for step in &changes {
            if let Some(refusal) = self.why_undo_would_be_refused(step) {
                job.warn(format!(
                    "No command can undo this change on {}, because the previous setting would be \
                     refused: {refusal}.",
                    step.port.name()
                ));
                continue;
            }
            if step.setting().is_none() && step.api.loss_on_clearing(self.fabric, &step.port).is_some() {
                continue;
            }
            if step.api.capabilities().resets_ports && step.setting().is_some() && step.reference().is_some()
            {
                job.effect(
                    "If the switch refuses the new setting, the controller keeps retrying it. Clear the port \
                     before you undo the change in that case.",
                );
            }
            for note in self.risks(target, step, needs, Direction::Undo) {
                if let Note::Risk(risk) = note {
                    allowed.insert(risk.code);
                }
            }
            let commands = match step.port.config() {
                Some(config) if !step.api.capabilities().has_attachments() => {
                    self.undo_own_config(target, step, config, port_changes).unwrap_or_else(|cause| {
                        job.warn(format!(
                            "No command can undo this change on {}, because {cause}.",
                            step.port.name()
                        ));
                        Vec::new()
                    })
                }
                _ => vec![self.undo_attachment(target, request, step)],
            };
            for command in commands {
                match groups.iter_mut().find(|(known, _)| *known == command) {
                    Some((_, nics)) => nics.push(&step.port.nic),
                    None => groups.push((command, vec![&step.port.nic])),
                }
            }
        }
        // The change may be a fix, and then the undo breaks the host's network again.
        let breaks_host = changes.iter().any(|step| {
            let Some(needs) = needs else { return false };
            if step.goal.keeps_vlans && step.goal.keeps_mtu {
                return false;
            }
            let old = if step.port.is_attached() { step.before } else { None };
            let splits = |members: &[NicId]| {
                members.contains(&step.port.nic)
                    && !groups.iter().any(|(_, nics)| members.iter().all(|nic| nics.contains(&nic)))
            };
            needs
                .of(&step.port.nic)
                .is_some_and(|need| network_data_conflict(need, step, step.setting(), old).is_some())
                || needs.bonds.iter().any(|bond| splits(&bond.members))
        });
        if breaks_host {
            allowed.insert(Code::VlanMismatch);
        }
        let allowed = (!allowed.is_empty()).then(|| words::join(allowed, ","));
        let finish = |(command, nics): (Command, Vec<&NicId>)| {
            let command = if target.port.is_none() { command.options("--nic", nics) } else { command };
            command.options("--allow", &allowed)
        };
        groups.into_iter().map(finish).collect()
    }

    /// Why `set` would refuse to restore the current setting, such as for a VLAN outside the tenant's
    /// limit.
    fn why_undo_would_be_refused(&self, step: &PortChange) -> Option<Failure> {
        if !step.port.is_attached() {
            return None;
        }
        let old = step.before?;
        let admin = step.goal.admin.and(step.port.config()).map(|config| config.admin);
        if !step.must_be_within_limit(admin) {
            return None;
        }
        let of_attachment = step.reference().map(|key| key.namespace.clone());
        let tenant = of_attachment
            .or_else(|| self.tenant_without_host(step))
            .unwrap_or_else(|| self.tenant_of(&step.port));
        self.check_limit(&step.port, &tenant, old).and_then(|()| self.check_port_rules(&step.port, old)).err()
    }

    /// The namespace in whose VLANs a port without a host is now.
    fn tenant_without_host(&self, step: &PortChange) -> Option<String> {
        let port = step.port.switch_port().filter(|_| port_bonds::host(self.fabric, &step.port).is_none())?;
        let owner = || Some(self.tenancy.foreign("", &step.before?.vlans())?.namespace);
        port.declared_tenant().or_else(owner).map(str::to_owned)
    }

    /// The undo commands for a port that is configured on its own object. The members of a bond go back
    /// together.
    fn undo_own_config(
        &self,
        target: PortTarget,
        step: &PortChange,
        config: &PortConfig,
        port_changes: &[PortChange<'a>],
    ) -> Result<Vec<Command>, &'static str> {
        let commands = commands_to_restore(target, step, config, self.tenant_without_host(step))?;
        let is_alike = |other: &&PortChange| {
            other.port.config().is_some_and(|config| {
                commands_to_restore(target, other, config, self.tenant_without_host(other)).as_ref()
                    == Ok(&commands)
            })
        };
        match self.changes_in_same_bond(step, port_changes).iter().all(is_alike) {
            true => Ok(commands),
            false => Err("the ports of its bond have different settings now"),
        }
    }

    /// The undo command for a port that refers to an attachment.
    fn undo_attachment(&self, target: PortTarget, request: &PortRequest, step: &PortChange) -> Command {
        let mut command = match step.reference() {
            None => target.command("switch-port clear"),
            Some(key) => {
                let set = target.command("switch-port set");
                let is_expressible = |old: &PortSetting| {
                    let new = step.setting();
                    *old == PortSetting::new(old.native, old.tagged.clone(), old.mtu)
                        && old.native.is_some()
                        && (old.mtu.is_some() || new.is_none_or(|new| new.mtu.is_none()))
                        && (step.port.host.is_some() || new.is_some())
                        && step.goal.attachment.as_ref().is_none_or(|new| new.namespace == key.namespace)
                        && key.namespace == self.tenant_of(&step.port)
                };
                match step.before.filter(|old| is_expressible(old)) {
                    Some(old) => with_vlans(set, old).options("--mtu", old.mtu),
                    None => set.option("--attachment", key.path()),
                }
            }
        };
        let old_cabling = target.host.and_then(|host| host.port(&step.port.nic)?.cabling.as_ref());
        let was_rewired = step.typed.is_some() && step.before.is_some();
        if was_rewired
            && step.port.is_set_on_host(step.api.capabilities().name)
            && let Some(old) = old_cabling
            && (old.source == CablingSource::Typed
                || step.port.cabling.as_ref().is_some_and(|new| !new.is(old)))
            && let Some(chassis) = old.chassis
        {
            command = command.option("--switch", chassis).option("--port", &old.port);
        }
        // Once the port is detached, no object shows which API managed it.
        let could_be_either = step.setting().is_none()
            && target.port.is_none()
            && step.port.cabling.as_ref().is_some_and(|it| it.switch_port.is_some() && it.chassis.is_some());
        let api = request.api.or(could_be_either.then_some(step.api));
        command.options("--api", api.map(|api| api.capabilities().name.0)).flag_if(request.stage, "--stage")
    }
}

fn commands_to_restore(
    target: PortTarget,
    step: &PortChange,
    config: &PortConfig,
    tenant: Option<String>,
) -> Result<Vec<Command>, &'static str> {
    let old = &config.setting;
    let new = step.setting();
    let plain = target.command("switch-port set");
    let mut commands = Vec::new();
    let mut set = plain.clone();
    match new.map_or(config.is_idle(), |new| new.has_vlans_of(old) && new.mode == old.mode) {
        true => {}
        false if config.is_attached() => set = with_vlans(set, old).options("--tenant", tenant),
        false if step.is_clearing() => {}
        false if config.idle_vlan.is_some() => commands.push(target.command("switch-port clear")),
        false => return Err("the port has no VLAN now, and its switch has no idle VLAN to return it to"),
    }
    if new.is_some_and(|new| new.mtu != old.mtu) {
        set = set.option("--mtu", old.mtu.map_or("default".into(), |mtu| mtu.to_string()));
    }
    if step.goal.admin.is_some_and(|admin| admin != config.admin) {
        set = set.flag(if config.admin == UpDown::Up { "--up" } else { "--down" });
    }
    commands.extend(Some(set).filter(|set| *set != plain));
    Ok(commands)
}

fn with_vlans(set: Command, setting: &PortSetting) -> Command {
    if setting.mode == PortMode::Access {
        return set.options("--vlan", setting.native);
    }
    let tagged = if setting.tagged.is_empty() { setting.vlans() } else { setting.tagged.clone() };
    set.option("--native", setting.native.map_or("none".into(), |vlan| vlan.to_string()))
        .option("--tagged", tagged)
}
