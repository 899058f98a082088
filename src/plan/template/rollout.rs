//! What a rollout will take, whether that is there, and when it is over.

use std::collections::{BTreeMap, BTreeSet};

use super::{Edited, obstacles};
use crate::advice::{Result, refusal, words};
use crate::inventory::{Check, Fleet, Group, Inventory, Machine, Nic, Pool, Template};
use crate::model::hosts::HostSupply;
use crate::model::{demand, draws_on, grow_command, pins, record_command};
use crate::object::Key;
use crate::plan::{Allocator, Impact, Job};
use crate::providers::cluster_class::member::Member;
use crate::providers::{capi, decode};

pub(super) struct Rollout<'a> {
    pub group: &'a Group,
    pub member: Option<&'a Member<'a>>,
    /// False if an earlier run has made the change.
    pub is_change: bool,
    /// Of the new machines.
    pub nics: Vec<Nic>,
    /// Once for each address that a new machine takes.
    pub pools: Vec<Key>,
    old_pools: Vec<Key>,
}

impl<'a> Rollout<'a> {
    pub fn new(
        inventory: &Inventory,
        group: &'a Group,
        member: Option<&'a Member<'a>>,
        before: &Template,
        edited: &Edited,
    ) -> Result<Self> {
        let after = decode::single(&before.object.key, Some(&edited.document));
        let nics = Vec::from_iter(after.templates.iter().flat_map(|template| template.nics.clone()));
        let setting = inventory.setting_of(group);
        let pools_of =
            |it: &Template| Vec::from_iter(it.nics_in(&setting).into_iter().flat_map(|nic| nic.pools));
        let pools = match before.placement {
            Some(_) => edited.pools.iter().map(|pool| pool.key().clone()).collect(),
            None => after.templates.iter().flat_map(pools_of).collect(),
        };
        let is_change = edited.document != before.object.document()?;
        Ok(Self { group, member, is_change, nics, pools, old_pools: pools_of(before) })
    }

    pub fn name(&self) -> String {
        self.member.map_or(self.group.object.key.to_string(), Member::to_string)
    }

    /// For a group that the user did not name, and whose namespace may lack the pool.
    pub fn require_pools(&self, inventory: &Inventory) -> Result<()> {
        let mut new = self.pools.iter().filter(|pool| !self.old_pools.contains(pool));
        let Some(pool) = new.find(|pool| inventory.pool(pool).is_none()) else { return Ok(()) };
        Err(refusal!("{} would draw on {pool}, and there is no such pool", self.name())
            .hint("make it with `create-pool`, choose a global pool, or leave --whole-class out"))
    }

    pub fn machines<'f>(&self, inventory: &'f Inventory) -> Vec<&'f Machine> {
        let all = inventory.machines.in_namespace(self.group.object.namespace());
        all.filter(|machine| capi::is_member(&machine.object, self.group)).collect()
    }

    /// How many more addresses it has at its height, how many once it is over, and what the next one adds.
    fn needs(&self, fleet: &Fleet, pool: &Pool) -> [u128; 3] {
        let (group, machines) = (self.group, self.machines(fleet.inventory));
        let (replicas, surge) = (u128::from(group.replicas), u128::from(group.surge.min(group.replicas)));
        // A member that already draws on the pool gives its address back as it goes.
        let returned = match machines.is_empty() && self.old_pools.contains(pool.key()) {
            true => replicas,
            false => machines.iter().filter(|machine| draws_on(fleet, machine, pool.key())).count() as u128,
        };
        let growth = replicas.saturating_sub(returned);
        let each =
            self.pools.iter().filter(|it| fleet.inventory.pool(it).is_some_and(|it| it.key() == pool.key()));
        let each = each.count() as u128;
        match pins::need(fleet, group, pool) {
            Some(unpinned) => [unpinned, 0, 0],
            None => [growth + surge.min(returned), growth, surge].map(|machines| machines * each),
        }
    }

    /// Over once the machines from earlier templates are gone, and as many others are provisioned.
    fn follow(&self, fleet: &Fleet) -> Check {
        let (inventory, key, replicas) =
            (fleet.inventory, self.group.object.key.clone(), self.group.replicas);
        let template = self.group.template.as_ref();
        // A class's change reaches the group only when Cluster API makes its template anew.
        let is_begun = !self.is_change
            && template.and_then(|it| inventory.templates.get(it)).is_some_and(|it| it.nics == self.nics);
        let is_old = |machine: &&Machine| {
            let infra = machine.infrastructure.as_ref().and_then(|it| inventory.infra_machines.get(it));
            !is_begun || infra.and_then(|it| it.template.as_ref()).is_some_and(|it| Some(it) != template)
        };
        let old: BTreeSet<_> =
            self.machines(inventory).into_iter().filter(is_old).map(|it| it.object.key.clone()).collect();
        let goal = format!("{} has rolled", self.name());
        Check::of_all(&capi::MACHINE, &key.namespace.clone(), goal, move |seen| {
            let (left, others): (Vec<_>, Vec<_>) =
                seen.machines.iter().partition(|it| old.contains(&it.object.key));
            let is_new = |it: &&&Machine| {
                it.has_booted
                    && !it.object.is_deleting()
                    && capi::group_key(&it.object).as_ref() == Some(&key)
            };
            let (left, new) = (left.len(), others.iter().filter(is_new).count());
            (left > 0 || new < replicas as usize)
                .then(|| format!("{new} of {replicas} new machines are provisioned, and {left} old remain"))
        })
    }
}

pub(super) fn add(job: &mut Job, allocator: &Allocator, rollouts: &[Rollout]) {
    let (fleet, inventory) = (allocator.fleet, allocator.inventory);
    let mut needs: BTreeMap<&Key, (&Pool, [u128; 3])> = BTreeMap::new();
    for rollout in rollouts {
        let (group, obstacles) = (rollout.group, obstacles::all(fleet, rollout));
        job.follow.push(rollout.follow(fleet));
        let by_hand = group
            .rolls_on_delete
            .then(|| format!("{} replaces machines only as you delete them", rollout.name()));
        job.obstacle = job.obstacle.take().or(obstacles.first().map(|it| it.problem.clone())).or(by_hand);
        if !rollout.is_change {
            continue;
        }
        let how = match (group.rolls_on_delete, obstacles.is_empty()) {
            (true, _) => ", each when you delete it",
            (false, true) => " in a rolling update",
            (false, false) => ", but not before what follows is mended",
        };
        let machines = words::count(group.replicas, "machine");
        let whose = rollout.member.map(|member| format!(" of {member}")).unwrap_or_default();
        job.effect(format!("{machines}{whose} will be replaced{how}."));
        job.impacts.push((Impact::Replacement, group.replicas.try_into().unwrap_or(usize::MAX)));
        job.warn_of_all(obstacles.into_iter().map(obstacles::Obstacle::into_hint));
        add_hosts(job, fleet, group);
        let pools = BTreeMap::from_iter(
            rollout.pools.iter().filter_map(|it| inventory.pool(it)).map(|it| (it.key(), it)),
        );
        for (key, pool) in pools {
            let ([peak, growth, next], own) =
                (&mut needs.entry(key).or_insert((pool, [0; 3])).1, rollout.needs(fleet, pool));
            (*peak, *growth, *next) = (*peak + own[0], *growth + own[1], own[2].max(*next));
        }
    }
    if let Some(rollout) = rollouts.iter().find(|rollout| rollout.is_change) {
        job.effect("Addresses set by hand do not carry over.");
        let demand = demand(allocator.ledger);
        for (key, (pool, needs)) in needs {
            let namespace = pool.scope().unwrap_or(rollout.group.object.namespace());
            add_room(job, allocator, pool, namespace, needs, demand.get(key).map_or(0, |it| it.waiting));
        }
    }
}

fn add_hosts(job: &mut Job, fleet: &Fleet, group: &Group) {
    match HostSupply::of(fleet, group) {
        Some(supply @ HostSupply { spare, needs, .. }) if supply.is_short() => job.warn(format!(
            "The rollout needs {} and may take {spare}, so it will stall. Add a host, or set the group's maxSurge to 0.",
            words::count(needs, "more host")
        )),
        Some(HostSupply { spare, needs, .. }) => {
            job.estimate(format!("There are enough hosts: the rollout needs {needs} of {spare} spare."));
        }
        None if fleet.inventory.placement_of(group).is_some() => {
            job.warn("Whether there are spare hosts for that cannot be seen from here.");
        }
        None => {}
    }
}

fn add_room(
    job: &mut Job,
    allocator: &Allocator,
    pool: &Pool,
    namespace: &str,
    needs: [u128; 3],
    waiting: u128,
) {
    let ([peak, growth, next], name) = (needs, pool.object.name());
    let Some(free) = allocator.pools.free_count(pool).map(|free| free.saturating_sub(waiting)) else {
        return job.warn(format!("Whether pool {name} has room for that cannot be seen from here."));
    };
    let grow = grow_command(allocator.inventory, namespace, pool.key());
    if free < peak {
        job.suggest(format!("Pool {name} has no room: the rollout needs {peak} and {free} are free, so it will stall. Add addresses"), grow);
    } else {
        job.estimate(format!("Pool {name} has room: the rollout needs {peak} of its {free} free addresses."));
        if free < growth + next {
            job.suggest(
                format!("Pool {name} then has too few left for the next rollout. Add addresses"),
                grow,
            );
        }
    }
    if !allocator.ledger.used_but_unrecorded(pool).is_empty() {
        job.suggest(format!("Pool {name} could give the new machines addresses that are in use without a record. First run"), record_command(namespace));
    }
}
