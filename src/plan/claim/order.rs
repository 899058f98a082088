//! Puts a Machine's steps in order: deleting old claims, allocating addresses, the one patch, and the steps
//! that follow the patch.

use serde_json::Value;

use super::consequences;
use super::request::MachineRequest;
use super::work::{MachinePlanner, NicBuilder, check_changeable};
use crate::advice::{Result, words};
use crate::inventory::Nic;
use crate::model::guest::changes::LinkIntent;
use crate::model::nic::{self, Intent, IpConfiguration, NicName};
use crate::object::{Edit, Key};
use crate::plan::{Assignments, Job, Step, expected_assignments, fulfil};
use crate::providers::{self, NicChange};

pub(super) fn finish(
    mut work: MachinePlanner,
    wanted: &MachineRequest,
    outcomes: Vec<NicBuilder>,
    nics: &[Nic],
) -> Result<Job> {
    let view = work.view;
    let mut steps = std::mem::take(&mut work.first);
    let mut patch = Vec::new();
    if !wanted.changes.is_empty() {
        let networks: Vec<_> = view.nics.iter().map(|nic| nic.network.clone()).collect();
        let mut changes = Vec::new();
        for (&index, intent) in &wanted.changes {
            let Some(before) = view.nics.get(index).cloned() else { continue };
            let mut after = before.clone();
            let networks = networks.clone();
            if work.emptied.contains(&index) {
                after.pools.clear();
            }
            changes.push(NicChange { index, networks, before, after });
            work.job.intents.push(LinkIntent { link: Some(NicName::Index(index)), intent: intent.clone() });
        }
        let emptying: Vec<_> =
            changes.iter().filter(|change| change.before != change.after).cloned().collect();
        let emptying = Edit::new(&view.infra.object, writer(view.key(), emptying))?;
        let boot_fields = providers::behaviour(&view.key().kind).into_iter().flat_map(|it| it.boot_fields);
        let emptying = boot_fields.fold(emptying, |edit, field| edit.relying_on(field));
        let guard = work.require_unbooted("its NICs were not changed");
        if let Some(step) = Step::edit(emptying.clone()) {
            steps.extend(guard.clone().into_iter().chain([step]));
        }
        let key = view.key().clone();
        let publish = move |assignments: &Assignments| {
            let changes = changes.iter().zip(&outcomes).map(|(change, outcome)| {
                let before = change.after.clone();
                let after = outcome(assignments)?;
                Ok(NicChange { before, after, ..change.clone() })
            });
            let mut changes = changes.collect::<Result<Vec<_>>>()?;
            changes.retain(|change| change.before != change.after);
            let edit = Step::edit(emptying.then(writer(&key, changes)));
            Ok(edit.map(|edit| guard.clone().into_iter().chain([edit]).collect()).unwrap_or_default())
        };
        let expected_steps: Vec<Step> = publish(&expected_assignments(&work.allocations))?;
        if !expected_steps.is_empty() {
            check_changeable(work.allocator, view)?;
            patch.push(Step::with_assignments(publish));
        }
        let describe = |(index, intent): (&usize, &Intent)| match (&intent.source, nics.get(*index)) {
            (IpConfiguration::Pools(pools, _), _) => {
                format!(
                    "NIC {index} gets its address from pool {}",
                    words::join(pools.iter().map(|pool| &pool.name), " and ")
                )
            }
            (_, nic) => format!("NIC {index} uses {}", nic.map(nic::describe).unwrap_or_default()),
        };
        let phrases = wanted.changes.iter().map(|change| describe(change) + &change.1.mtu_phrase());
        work.job.summary = words::join(phrases, ", ");
    }
    steps.append(&mut work.after_emptying);
    let controller = work.allocations.first().map(|it| it.controller.clone());
    controller.into_iter().for_each(|controller| fulfil::note_old_controller(&mut work.job, controller));
    steps.extend(
        (!work.allocations.is_empty()).then(|| Step::Allocate(std::mem::take(&mut work.allocations))),
    );
    steps.append(&mut work.before_patch);
    steps.extend(patch);
    steps.append(&mut work.last);
    if work.job.summary.is_empty() {
        let was_asked = !wanted.fulfilments.is_empty() || view.nics.is_empty();
        let is_idle = was_asked && steps.is_empty();
        work.job.summary = if is_idle {
            "has no pending IPAddressClaim; nothing to do"
        } else {
            "delete the claims that it no longer uses"
        }
        .into();
    }
    work.job.steps = steps;
    consequences::add(&mut work, nics);
    Ok(work.job)
}

fn writer(machine: &Key, changes: Vec<NicChange>) -> impl Fn(&mut Value) + use<> {
    let provider = providers::machines(&machine.kind);
    move |document| {
        changes.iter().for_each(|change| provider.iter().for_each(|it| it.set_nic(document, change)))
    }
}
