//! Turns the port changes of one host or port into a job.

use std::collections::BTreeSet;

use super::cabling::check_is_for_a_nic;
use super::guard::check_sole_api;
use super::risks::Direction;
use super::{PortPlanner, PortRequest, PortTarget};
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::{BareMetalHost, HostNeeds, Phase, PortSetting, PortView};
use crate::model::port_bonds;
use crate::object::{Edit, json, marks};
use crate::plan::{Impact, Job, Step};
use crate::providers::switching::host::{self, HostChange};
use crate::providers::switching::{Changes, PortChange};

impl<'f, 'a> PortPlanner<'f, 'a> {
    pub(super) fn plan(
        &mut self,
        target: PortTarget<'f, 'a>,
        request: &PortRequest,
        port_changes: &[PortChange<'a>],
        needs: Option<&HostNeeds>,
    ) -> Result<Job> {
        let mut job = target.job(summary(target, port_changes));
        let host = target.host.map(|view| view.host);
        let changed: Vec<_> = port_changes.iter().filter(|step| step.is_change()).collect();
        if host.is_some_and(|host| host.object.is_deleting()) && changed.iter().any(|it| !it.is_clearing()) {
            return Err(refusal!("the BareMetalHost is being deleted, so its ports cannot be set")
                .hint("You can still remove the ports' VLANs with `switch-port clear`."));
        }
        if let Some(capabilities) =
            changed.iter().map(|it| it.api.capabilities()).find(|it| request.stage && it.is_immediate)
        {
            return Err(refusal!(
                "--stage cannot be used, because {} changes a port immediately",
                capabilities.controller
            )
            .hint("Run the command without --stage at a time when the port may change."));
        }
        changed.iter().copied().try_for_each(check_sole_api)?;
        changed
            .iter()
            .filter(|step| step.setting().is_some())
            .try_for_each(|step| check_is_for_a_nic(&step.port))?;
        let mut parts =
            port_changes.iter().map(|step| step.api.set(self.fabric, step)).collect::<Result<Vec<_>>>()?;
        self.declare_tenants(port_changes, &mut parts)?;
        changed.iter().try_for_each(|step| self.check_whole_bond(target, step, port_changes))?;
        changed.iter().try_for_each(|step| self.guard(&mut job, request, step))?;
        for step in &changed {
            job.notes.extend(self.risks(target, step, needs, Direction::Forward));
        }
        if !changed.is_empty() {
            self.check_network_data(&mut job, target, port_changes, needs);
        }
        let mut provided = BTreeSet::new();
        for step in changed.iter().filter(|step| step.changes_reference()) {
            if let Some((key, setting)) = step.attachment().filter(|(key, _)| provided.insert(*key)) {
                job.steps.extend(self.ensure_attachment(step.api, key, setting));
            }
        }
        for (draft, verification) in parts.iter().flat_map(|part| &part.drafts) {
            if provided.insert(&draft.key) && self.is_first_draft(&draft.key) {
                job.steps.extend([Step::Create(draft.clone()), Step::Verify(verification.clone())]);
            }
        }
        // The host goes first, so that `clear --unclaimed` never sees a new port on an unmarked host.
        let is_hosts = |edit: &Edit| host.is_some_and(|host| host.object.key == edit.key);
        let mark = host.and_then(|host| Some(host::edit(&host.object, vec![self.mark(host, port_changes)?])));
        let of_host = parts.iter().flat_map(|part| &part.edits).filter(|edit| is_hosts(edit)).cloned();
        job.steps.extend(of_host.chain(mark.transpose()?).reduce(Edit::merged_with).and_then(Step::edit));
        for (position, (step, part)) in port_changes.iter().zip(&parts).enumerate() {
            for edit in part.edits.iter().filter(|edit| !is_hosts(edit) && provided.insert(&edit.key)) {
                let mut earlier = port_changes.iter().zip(&parts).take(position);
                let fellow =
                    earlier.rfind(|(other, _)| !self.scope.files_only && must_wait_for(step, other, needs));
                job.steps
                    .extend(fellow.into_iter().flat_map(|(_, part)| part.follow.clone()).map(Step::Await));
                job.steps.extend(Step::edit(edit.clone()));
            }
        }
        let edited_ports =
            job.steps.iter().filter(|step| matches!(step, Step::Edit(edit) if !is_hosts(edit)));
        job.must_finish = edited_ports.count() > 1;
        for verification in parts.iter().flat_map(|part| &part.after_edits) {
            if !verification.keys.iter().all(|key| job.all_or_none.contains(key)) {
                job.all_or_none.extend(verification.keys.clone());
                job.steps.push(Step::Verify(verification.clone()));
            }
        }
        let mut followed = BTreeSet::new();
        for (step, part) in port_changes.iter().zip(parts) {
            if step.port.host.is_some()
                && step.is_change()
                && let Some(cabling) = &step.port.cabling
            {
                job.effect(format!(
                    "{} is cabled to switch port {cabling} ({}).",
                    step.port.nic,
                    cabling.evidence()
                ));
            }
            job.notes.extend(part.notes);
            job.probes.extend(part.probe);
            job.follow.extend(
                part.follow.into_iter().filter(|it| followed.insert((it.key.clone(), it.goal.clone()))),
            );
            job.obstacle = part.obstacle.or(job.obstacle);
        }
        let immediate =
            changed.iter().filter(|step| step.api.capabilities().is_immediate && !self.scope.files_only);
        job.impacts.push((Impact::TrafficDrop, immediate.count()));
        job.undo = Some(self.undo(&mut job, target, request, port_changes, needs));
        Ok(job)
    }

    /// Marks each port without a host that gets a tenant's VLANs, so that it is not taken for the port of a
    /// deleted host. Removes the mark from every other port whose VLANs are set or cleared.
    fn declare_tenants(&self, port_changes: &[PortChange<'a>], parts: &mut [Changes]) -> Result<()> {
        for (position, step) in port_changes.iter().enumerate().filter(|(_, step)| !step.goal.keeps_vlans) {
            let own = step.port.switch_port().filter(|port| port.api == step.api.capabilities().name);
            let Some(port) = own else { continue };
            let has_tenants_vlans = |tenant: &String| {
                let range = self.tenancy.range(tenant).zip(step.setting());
                range.is_some_and(|(range, setting)| range.vlans.overlaps(&setting.vlans()))
            };
            let tenant = step.goal.tenant.clone().filter(has_tenants_vlans);
            let tenant = tenant.filter(|_| port_bonds::host(self.fabric, &step.port).is_none());
            if port.declared_tenant() == tenant.as_deref() {
                continue;
            }
            let mark =
                Edit::new(&port.object, move |port| json::annotate(port, marks::TENANT, tenant.clone()))?;
            let pointer = json::annotation_pointer(marks::TENANT);
            match parts.iter_mut().flat_map(|part| &mut part.edits).find(|edit| edit.key == mark.key) {
                Some(edit) => *edit = edit.clone().merged_with(mark).relying_on(&pointer),
                None => parts[position].edits.push(mark.relying_on(&pointer)),
            }
        }
        Ok(())
    }

    /// The change that marks the host as prepared for its next use, or that removes the mark.
    fn mark(&self, host: &BareMetalHost, port_changes: &[PortChange]) -> Option<HostChange> {
        if self.scope.files_only && !host.object.is_from_file() {
            return None;
        }
        // A boot NIC that is, or may be, in the provisioning network has no tenant's VLANs.
        let is_for_booting =
            |port: &PortView, setting: Option<&PortSetting>| match self.tenancy.provisioning_vlan_for(port) {
                Some(vlan) => setting.is_some_and(|setting| setting.has_vlans_of(&PortSetting::access(vlan))),
                None => port.is_boot,
            };
        // A setting for the host's current Machine says nothing about the next use.
        let is_for_next_use = |step: &PortChange| {
            let is_staged = step.is_staged() && step.is_change();
            let is_waiting =
                host.phase == Phase::Deprovisioning || !host.is_in_use() && host.consumer.is_none();
            !step.is_clearing()
                && !step.goal.keeps_vlans
                && !is_for_booting(&step.port, step.setting())
                && (is_staged || is_waiting)
        };
        if port_changes.iter().any(is_for_next_use) {
            return Some(HostChange::Prepare(host.last_provisioning_start.clone()));
        }
        let is_detached = |port: &PortView| {
            is_for_booting(port, self.fabric.setting(port))
                || !port.is_attached()
                || port_changes.iter().any(|step| step.port.nic.is(&port.nic))
        };
        let detaches = port_changes.iter().any(|step| step.is_clearing() && step.is_change());
        // The mark that `sync` leaves must stay, so that a rerun after a kill still finds the host.
        let is_marked_claimed = host.has_been_used && host.last_provisioning_start.is_none();
        (detaches && !is_marked_claimed && self.fabric.host(&host.object.key)?.ports.iter().all(is_detached))
            .then_some(HostChange::Unprepare)
    }
}

/// Whether `step` must wait for `earlier` to finish. A running host stays reachable only if one member of a
/// bond is down at a time.
fn must_wait_for(step: &PortChange, earlier: &PortChange, needs: Option<&HostNeeds>) -> bool {
    let mut bonds = needs.iter().flat_map(|needs| &needs.bonds);
    let is_running = step.port.host.is_some_and(BareMetalHost::is_in_use) && step.setting().is_some();
    is_running
        && step.api.capabilities().resets_ports
        && bonds.any(|bond| [step, earlier].iter().all(|it| bond.members.contains(&it.port.nic)))
}

/// The job's summary, such as "eno2, eno3 on VLAN 100".
fn summary(target: PortTarget, port_changes: &[PortChange]) -> String {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for step in port_changes {
        let outcome = step.goal.to_string();
        match groups.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, names)) => names.push(step.port.name()),
            None => groups.push((outcome, vec![step.port.name()])),
        }
    }
    let phrases = groups.into_iter().map(|(outcome, mut names)| {
        names.dedup();
        if target.port.is_some() { outcome } else { format!("{} {outcome}", names.join(", ")) }
    });
    if port_changes.is_empty() { "has no VLANs to remove".into() } else { words::join(phrases, "; ") }
}
