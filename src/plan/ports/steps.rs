//! Turns the moves of one host or port into a job: steps, consequences, and what to wait for.

use super::{Move, Plan, Planner, Request, Target};
use crate::advice::{Failure, Result, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{Api, Host, Known, Needs, Phase, PortView, Reconciler};
use crate::object::{Edit, Key};
use crate::plan::{Check, Job, Step};
use crate::providers::switching::host::{BASIS, Change, unreadable_wiring};
use crate::providers::switching::refer;

impl<'f, 'a> Planner<'f, 'a> {
    pub(super) fn plan(
        &mut self,
        target: Target<'f, 'a>,
        request: &Request,
        moves: &[Move<'a>],
        needs: Option<&Needs>,
    ) -> Result<Plan> {
        let mut plan = Plan::new(target.job(summary(target, moves)));
        let changes: Vec<_> = moves.iter().filter(|step| step.is_change()).collect();
        let host = target.host.map(|view| view.host);
        if !changes.is_empty() {
            if host.is_some_and(|host| host.object.is_deleting()) && moves.iter().any(|it| it.after.is_some())
            {
                return Err(Failure::refused("it is being deleted"));
            }
            changes.iter().try_for_each(|step| self.guard(&mut plan.job, request, step))?;
            if !request.ignore_network_data {
                self.check_network_data(&mut plan.job, target, moves, needs)?;
            }
        }
        let mut provided: Vec<&Key> = Vec::new();
        for step in changes.iter().filter(|step| step.changes_reference()) {
            let Some((key, setting)) = step.after.as_ref().filter(|(key, _)| !provided.contains(&key)) else {
                continue;
            };
            provided.push(key);
            plan.job.steps.extend(self.provide(step.api, key, setting));
            if step.api == Api::Bmo && self.fabric.switching().attachments.get(key).is_some() {
                plan.reused = Some(key.clone());
            }
        }
        // The host goes first, so that `clear --unclaimed` never sees a new port on an unmarked host.
        if let Some(host) = host {
            self.edit_host(&mut plan.job, host, moves)?;
        }
        edit_ports(&mut plan.job, moves, needs)?;
        moves.iter().for_each(|step| self.explain(&mut plan, step));
        plan.undo = self.undo(target, request, &changes, needs);
        Ok(plan)
    }

    fn edit_host(&self, job: &mut Job, host: &Host, moves: &[Move]) -> Result<()> {
        let mut changes = Vec::new();
        for step in moves.iter().filter(|step| step.is_change()) {
            let nic = step.port.nic.clone();
            match (step.api, &step.after) {
                (Api::Bmo, Some((attachment, _))) => {
                    let typed = step.port.wiring.as_ref().filter(|wiring| wiring.known == Known::Typed);
                    let wiring = typed.and_then(|wiring| Some((wiring.chassis?, wiring.port.clone())));
                    changes.push(Change::Attach { nic: nic.clone(), attachment: attachment.clone(), wiring });
                    changes.push(Change::Remember(nic, None));
                }
                (Api::Bmo, None) => {
                    // An entry cannot stay without an attachment, and the wiring is to outlast it.
                    let wiring = step.port.interface.and_then(|interface| interface.wiring.clone());
                    changes.extend(wiring.map(|wiring| Change::Remember(nic.clone(), Some(wiring))));
                    changes.push(Change::Detach(nic));
                }
                (Api::NetworkOperator, _) => {
                    changes.extend(step.typed.clone().map(|typed| Change::Remember(nic, Some(typed))));
                }
            }
        }
        // A setting for the machine that has the host, or for the boot NIC, says nothing of the next use.
        let is_for_next_use = |step: &Move| {
            let is_staged = step.api == Api::Bmo && host.is_in_use() && step.is_change();
            let is_waiting =
                host.phase == Phase::Deprovisioning || !host.is_in_use() && host.consumer.is_none();
            step.after.is_some() && !step.port.is_boot && (is_staged || is_waiting)
        };
        let is_detached = |port: &PortView| {
            port.is_boot || port.api().is_none() || moves.iter().any(|step| step.port.nic.is(&port.nic))
        };
        let is_editable = !self.scope.files_only || host.object.is_from_file();
        if is_editable && moves.iter().any(is_for_next_use) {
            changes.push(Change::Prepare(host.last_use.clone()));
        } else if is_editable
            && moves.iter().any(|step| step.after.is_none() && step.is_change())
            && self.fabric.host(&host.object.key).is_some_and(|view| view.ports.iter().all(is_detached))
        {
            changes.push(Change::Unprepare);
        }
        let remembers = changes.iter().any(|change| matches!(change, Change::Remember(_, Some(_))));
        if let Some(annotation) = unreadable_wiring(&host.object).filter(|_| remembers) {
            return Err(refusal!("its annotation {annotation} cannot be read, and would be lost")
                .hint("mend or remove the annotation"));
        }
        let edit = Edit::new(&host.object, move |host| changes.iter().for_each(|change| change.apply(host)))?;
        job.steps.extend(Step::edit(BASIS.into_iter().fold(edit, Edit::relying_on)));
        Ok(())
    }

    /// Says what follows from a move, and what `--wait` is to wait for.
    fn explain(&self, plan: &mut Plan, step: &Move) {
        let (job, port) = (&mut plan.job, &step.port);
        if let Some(wiring) = port.wiring.as_ref().filter(|_| port.host.is_some() && step.is_change()) {
            let source = if wiring.known == Known::Lldp { "by LLDP" } else { "as typed" };
            job.effect(format!("{} is on {wiring} ({source}).", port.nic));
        }
        let is_in_use = port.host.is_some_and(Host::is_in_use);
        match (step.api, self.fabric.switching().reconciler) {
            (Api::Bmo, Reconciler::Inert) => {
job.obstacle = Some("this baremetal-operator applies no setting".into());
                return job.warn(format!("No switch will change: {}.", Reconciler::INERT));
            }
            (Api::Bmo, _) if is_in_use => {
                if port.host.is_some_and(|host| host.applied_to(&port.nic) != step.setting()) {
                    job.obstacle = Some("the change is staged for the host's next use".into());
                }
                return job.effect("Staged: nothing changes on the switch until the host is next available.");
            }
            (Api::Bmo, reconciler) => {
                job.effect("Ironic sets the switch when the host is provisioned.");
                if port.host.is_some_and(|host| host.consumer.is_some()) && step.is_change() {
                    job.warn("A machine has claimed the host. If provisioning starts first, the change waits for the next use.");
                }
                let has_spoken = port.host.is_some_and(|host| host.verdict.is_some());
                if reconciler == Reconciler::Unknown && self.fabric.inventory.coverage.is_live && !has_spoken {
                    job.warn("Whether this baremetal-operator acts on the setting is unverified: v0.14 only stores it.");
                }
            }
            (Api::NetworkOperator, _) if !step.changes_reference() => {}
            (Api::NetworkOperator, _) if is_in_use => job.warn(format!(
                "The host is provisioned, and the link will drop on {}: the network-operator resets a port to change it.",
                port.nic
            )),
            (Api::NetworkOperator, _) if port.host.is_none() => {
                job.warn("The link will drop while the port is reset, and it is not known what is cabled to it.");
            }
            (Api::NetworkOperator, _) => job.effect("The network-operator changes the switch at once."),
        }
        job.follow.extend(check(step, true));
        plan.verdicts.extend(check(step, false));
    }
}

fn edit_ports(job: &mut Job, moves: &[Move], needs: Option<&Needs>) -> Result<()> {
    let mut earlier: Vec<&Move> = Vec::new();
    for step in moves.iter().filter(|step| step.api == Api::NetworkOperator) {
        if let Some(port) = step.port.switch_port().filter(|_| step.changes_reference()) {
            // A running host stays reachable if only one member of a bond is down at a time.
            let is_running = step.port.host.is_some_and(Host::is_in_use) && step.after.is_some();
            let bonds = needs.iter().filter(|_| is_running).flat_map(|needs| &needs.bonds);
            let fellows: Vec<_> = bonds
                .filter(|bond| bond.members.contains(&step.port.nic))
                .flat_map(|bond| &bond.members)
                .collect();
            let previous = earlier.iter().rfind(|other| fellows.contains(&&other.port.nic));
            job.steps.extend(previous.and_then(|other| check(other, false)).map(Step::Await));
            let reference = step.after.as_ref().map(|(key, _)| key.clone());
            job.steps
                .extend(Step::edit(Edit::new(&port.object, move |port| refer(port, reference.as_ref()))?));
        }
        earlier.push(step);
    }
    Ok(())
}

/// Holds once the controller reports the setting. With `ends_on_error` it also holds on an error,
/// unless that is the one from before the change, which may be about to clear.
fn check(step: &Move, ends_on_error: bool) -> Option<Check> {
    let (api, nic, wanted) = (step.api, step.port.nic.clone(), step.setting().cloned());
    let (key, old_error) = match api {
        Api::Bmo => {
            step.port.host.map(|host| (&host.object.key, host.verdict.clone().and_then(Result::err)))?
        }
        Api::NetworkOperator => step.port.switch_port().map(|port| (&port.object.key, port.error.clone()))?,
    };
    let stale = old_error.filter(|_| step.is_change());
    let goal = match &wanted {
        Some(setting) => format!("{} has {setting}", step.port.name()),
        None => format!("{} is detached", step.port.name()),
    };
    Some(Check::new(key, goal, move |seen: &Inventory| {
        let (is_done, error, otherwise) =
            match (seen.switching.hosts.iter().next(), seen.switching.ports.iter().next()) {
                (Some(host), _) => (
                    host.applied_to(&nic) == wanted.as_ref(),
                    host.verdict.clone().and_then(Result::err),
                    "baremetal-operator has not recorded it".to_owned(),
                ),
                (_, Some(port)) => (
                    if wanted.is_some() { port.applied == wanted } else { port.is_idle },
                    port.error.clone(),
                    format!("the port is {}", if port.state.is_empty() { "untouched" } else { &port.state }),
                ),
                _ => return Some("it has been deleted".into()),
            };
        match error {
            Some(_) if ends_on_error && error != stale => None,
            Some(error) => Some(format!("its controller reports: {error}")),
            None => (!is_done).then_some(otherwise),
        }
    }))
}

/// Such as "eno2, eno3 on VLAN 100".
fn summary(target: Target, moves: &[Move]) -> String {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for step in moves {
        let outcome = step.setting().map_or("detached".into(), |setting| format!("on {setting}"));
        match groups.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, names)) => names.push(step.port.name()),
            None => groups.push((outcome, vec![step.port.name()])),
        }
    }
    let phrases = groups.into_iter().map(|(outcome, mut names)| {
        names.dedup();
        if target.port.is_some() { outcome } else { format!("{} {outcome}", names.join(", ")) }
    });
    if moves.is_empty() { "nothing to detach".into() } else { words::join(phrases, "; ") }
}
