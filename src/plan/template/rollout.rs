//! The rolling updates that a change starts, and when they have finished. The guard judges whether there are
//! enough free addresses for them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Edited, obstacles};
use crate::advice::{Result, words};
use crate::inventory::{Check, Fleet, Inventory, Machine, MachineGroup, Nic, Template};
use crate::model::hosts;
use crate::object::{Draft, Key};
use crate::plan::{Impact, Job, StartedRollout, TopologyChange};
use crate::providers::cluster_class::member::TopologyEntry;
use crate::providers::{capi, decode};

pub(super) struct Rollout<'a> {
    pub group: &'a MachineGroup,
    pub member: Option<&'a TopologyEntry<'a>>,
    /// False if an earlier run has made the change.
    pub is_change: bool,
    /// The machine template before the change. `document` and `nics` have its contents after the change.
    template: Key,
    old_document: Value,
    document: Value,
    nics: Vec<Nic>,
    data_template: Option<String>,
    new_pools: Vec<Key>,
}

impl<'a> Rollout<'a> {
    pub fn new(
        group: &'a MachineGroup,
        member: Option<&'a TopologyEntry<'a>>,
        before: &Template,
        edited: &Edited,
    ) -> Result<Self> {
        let after = decode::single(&before.object.key, Some(&edited.document));
        let old_document = before.object.document()?;
        Ok(Self {
            group,
            member,
            is_change: edited.document != old_document,
            old_document,
            template: before.object.key.clone(),
            document: edited.document.clone(),
            nics: after.templates.iter().flat_map(|template| template.nics.clone()).collect(),
            data_template: after.templates.iter().find_map(data_template_name),
            new_pools: edited.new_pools.clone(),
        })
    }

    pub fn name(&self) -> String {
        self.member.map_or(self.group.object.key.to_string(), TopologyEntry::to_string)
    }

    pub fn machines<'f>(&self, inventory: &'f Inventory) -> Vec<&'f Machine> {
        let all = inventory.machines.in_namespace(self.group.object.namespace());
        all.filter(|machine| capi::is_member(&machine.object, self.group)).collect()
    }

    fn started(&self) -> StartedRollout {
        StartedRollout {
            group: self.group.object.key.clone(),
            name: self.name(),
            new_pools: self.new_pools.clone(),
            old_template: Draft::of(
                self.group.object.key.sibling(self.template.kind.clone(), &self.template.name),
                self.old_document.clone(),
            ),
            topology: self.member.map(|member| TopologyChange {
                member: member.key(),
                cluster: member.cluster.object.key.clone(),
                group: self.group.clone(),
                template: Draft::of(
                    member.key().sibling(self.template.kind.clone(), member.key().name),
                    self.document.clone(),
                ),
            }),
        }
    }

    /// The check for `--wait`. The rolling update has finished when all Machines from earlier templates are
    /// gone, and enough new Machines are provisioned.
    fn follow(&self, fleet: &Fleet) -> Check {
        let inventory = fleet.inventory;
        let key = self.group.object.key.clone();
        let replicas = self.group.replicas;
        let template = self.group.template.as_ref();
        // With a ClusterClass, the change takes effect only when Cluster API regenerates the machine
        // template.
        let is_begun = !self.is_change
            && template
                .and_then(|it| inventory.templates.get(it))
                .is_some_and(|it| it.nics == self.nics && data_template_name(it) == self.data_template);
        let is_old = |machine: &&Machine| {
            let infra = machine.infrastructure.as_ref().and_then(|it| inventory.infra_machines.get(it));
            !is_begun || infra.and_then(|it| it.template.as_ref()).is_some_and(|it| Some(it) != template)
        };
        let old: BTreeSet<_> =
            self.machines(inventory).into_iter().filter(is_old).map(|it| it.object.key.clone()).collect();
        let goal = format!("the Machines of {} are replaced", self.name());
        Check::of_all(&capi::MACHINE, &key.namespace.clone(), goal, move |seen| {
            let (left, others): (Vec<_>, Vec<_>) =
                seen.machines.iter().partition(|it| old.contains(&it.object.key));
            let is_new = |it: &&&Machine| {
                it.has_booted
                    && !it.object.is_deleting()
                    && capi::group_key(&it.object).as_ref() == Some(&key)
            };
            let left = left.len();
            let new = others.iter().filter(is_new).count();
            let remaining = words::count(left, "old Machine");
            (left > 0 || new < replicas as usize)
                .then(|| format!("{new} of {replicas} new Machines provisioned, {remaining} left"))
        })
    }
}

fn data_template_name(template: &Template) -> Option<String> {
    Some(template.placement.as_ref()?.data_template.as_ref()?.name.clone())
}

pub(super) fn add(job: &mut Job, fleet: &Fleet, rollouts: &[Rollout]) {
    for rollout in rollouts {
        let group = rollout.group;
        let obstacles = obstacles::all(fleet, rollout);
        job.follow.push(rollout.follow(fleet));
        let by_hand = group.rolls_on_delete.then(|| {
            format!(
                "{} has the OnDelete strategy, so its Machines are replaced only when you delete them",
                rollout.name()
            )
        });
        job.obstacle = job.obstacle.take().or(obstacles.first().map(|it| it.problem.clone())).or(by_hand);
        if !rollout.is_change {
            continue;
        }
        let how = match (group.rolls_on_delete, obstacles.is_empty()) {
            (true, _) => ", each when you delete it (OnDelete strategy)",
            (false, true) => " in a rolling update",
            (false, false) => ", but only after the problem in the warning below is resolved",
        };
        let machines = words::count(group.replicas, "Machine");
        let whose = rollout.member.map(|member| format!(" of {member}")).unwrap_or_default();
        job.effect(format!("{machines}{whose} will be replaced{how}."));
        job.impacts.push((Impact::Replacement, group.replicas.try_into().unwrap_or(usize::MAX)));
        job.warn_of_all(obstacles.into_iter().map(obstacles::Obstacle::into_hint));
        job.rollouts.push(rollout.started());
    }
    let changed = rollouts.iter().filter(|rollout| rollout.is_change);
    let mut nics =
        changed.flat_map(|rollout| hosts::members(fleet, rollout.group)).flat_map(|view| &view.nics);
    if nics.any(|nic| !nic.addresses.is_empty()) {
        job.effect("The new Machines will not get the static addresses of the Machines that they replace.");
    }
}
