//! The commands that restore what a plan replaces.

use super::guard::disruption;
use super::{PortPlanner, PortRequest, PortTarget};
use crate::advice::Command;
use crate::inventory::switching::{HostNeeds, NicId, Setting, WiringSource};
use crate::providers::switching::PortChange;

impl PortPlanner<'_, '_> {
    /// NICs that had the same setting share a command, as the members of a bond must.
    pub(super) fn undo(
        &self,
        target: PortTarget,
        request: &PortRequest,
        changes: &[&PortChange],
        needs: Option<&HostNeeds>,
    ) -> Vec<Command> {
        let mut groups: Vec<(Command, Vec<&NicId>)> = Vec::new();
        for step in changes {
            let command = self.restoring(target, request, step);
            match groups.iter_mut().find(|(known, _)| *known == command) {
                Some((_, nics)) => nics.push(&step.port.nic),
                None => groups.push((command, vec![&step.port.nic])),
            }
        }
        // Going back may undo a repair, which the checks against the network data would stop.
        let is_in_use = target.host.is_some_and(|host| host.host.is_in_use());
        let breaks_host = changes.iter().any(|step| {
            let Some(needs) = needs else { return false };
            let old = step.before.map(|attachment| &attachment.setting);
            let splits = |members: &[NicId]| {
                members.contains(&step.port.nic)
                    && !groups.iter().any(|(_, nics)| members.iter().all(|nic| nics.contains(&nic)))
            };
            needs
                .of(&step.port.nic)
                .is_some_and(|need| disruption(need, is_in_use, step.setting(), old).is_some())
                || needs.bonds.iter().any(|bond| splits(&bond.members))
        });
        let finish = |(command, nics): (Command, Vec<&NicId>)| {
            let command = command.options("--nic", nics.into_iter().filter(|_| target.port.is_none()));
            command.flag_if(breaks_host, "--ignore-network-data")
        };
        groups.into_iter().map(finish).collect()
    }

    fn restoring(&self, target: PortTarget, request: &PortRequest, step: &PortChange) -> Command {
        let mut command = match step.reference() {
            None => target.command("switch-port clear"),
            Some(key) => {
                let set = target.command("switch-port set");
                let is_expressible = |old: &Setting| {
                    let new = step.setting();
                    *old == Setting::new(old.native, old.tagged.clone(), old.mtu)
                        && old.native.is_some()
                        && (old.mtu.is_some() || new.is_none_or(|new| new.mtu.is_none()))
                        && (step.port.host.is_some() || new.is_some())
                        && step.after.as_ref().is_none_or(|(new, _)| new.namespace == key.namespace)
                        && key.namespace == self.tenant_of(&step.port, step.api)
                };
                match step.before.map(|attachment| &attachment.setting).filter(|old| is_expressible(old)) {
                    Some(old) if old.tagged.is_empty() => {
                        set.options("--vlan", old.native).options("--mtu", old.mtu)
                    }
                    Some(old) => set
                        .options("--native", old.native)
                        .option("--tagged", &old.tagged)
                        .options("--mtu", old.mtu),
                    None => set.option("--attachment", key.path()),
                }
            }
        };
        let old_wiring = target.host.and_then(|host| host.port(&step.port.nic)?.wiring.as_ref());
        let was_rewired = step.typed.is_some() && step.before.is_some();
        if let Some(old) =
            old_wiring.filter(|_| was_rewired && step.port.is_set_on_host(step.api.terms().name))
            && (old.source == WiringSource::Typed
                || step.port.wiring.as_ref().is_some_and(|new| !new.is(old)))
            && let Some(chassis) = old.chassis
        {
            command = command.option("--switch", chassis).option("--port", &old.port);
        }
        // Once the port is detached, nothing says any more which API it was on.
        let could_be_either = step.after.is_none()
            && target.port.is_none()
            && step.port.wiring.as_ref().is_some_and(|it| it.switch_port.is_some() && it.chassis.is_some());
        let api = request.api.or(could_be_either.then_some(step.api));
        command.options("--api", api.map(|api| api.terms().name.0)).flag_if(request.stage, "--stage")
    }
}
