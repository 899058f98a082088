//! What a group's rollout will take, and whether that is there.

use crate::advice::{Result, words};
use crate::inventory::{Group, Pool};
use crate::model::hosts::{self, HostSupply};
use crate::model::{grow_command, pins, record_command};
use crate::object::Key;
use crate::plan::{Allocator, Job};
use crate::providers::claims;

/// `pools` are those that the change names, and `old_pools` those that the NIC had.
pub(super) fn add(
    job: &mut Job,
    allocator: &Allocator,
    group: &Group,
    pools: &[&Pool],
    old_pools: &[Key],
) -> Result<()> {
    let machines = words::count(group.replicas, "machine");
    let how = if group.rolls_on_delete { ", each when you delete it" } else { " in a rolling update" };
    job.effect(format!("{machines} will be replaced{how}. Addresses set by hand do not carry over."));
    let fleet = allocator.fleet;
    match HostSupply::of(fleet, group) {
        Some(supply @ HostSupply { spare, needs }) if supply.is_short() => job.warn(format!(
            "The rollout needs {} and may take {spare}, so it will stall. Add a host, or set the group's maxSurge to 0.",
            words::count(needs, "more host")
        )),
        Some(HostSupply { spare, needs }) => {
            job.estimate(format!("There are enough hosts: the rollout needs {needs} of {spare} spare."));
        }
        None if fleet.inventory.placement_of(group).is_some() => {
            job.warn("Whether there are spare hosts for that cannot be seen from here.");
        }
        None => {}
    }
    for pool in pools {
        allocator.check_serves(pool, &group.object.key.sibling(claims::CLAIM, ""))?;
        let name = pool.object.name();
        let Some(free) = allocator.pools.free_count(pool) else {
            job.warn(format!("Whether pool {name} has room for that cannot be seen from here."));
            continue;
        };
        // A member that already draws on the pool gives its address back as it goes.
        let members = hosts::members(fleet, group);
        let returned = members.filter(|view| fleet.address_of(view, pool.key()).is_some()).count();
        let returned = if old_pools.contains(pool.key()) { group.replicas.into() } else { returned as u128 };
        let needed =
            u128::from(group.replicas).saturating_sub(returned) + u128::from(group.surge).min(returned);
        let needed = pins::need(fleet, group, pool).unwrap_or(needed);
        if free >= needed {
            job.estimate(format!(
                "Pool {name} has room: the rollout needs {needed} of its {free} free addresses."
            ));
        } else {
            let grow = grow_command(fleet.inventory, group.object.namespace(), pool.key());
            job.suggest(format!("Pool {name} has no room: the rollout needs {needed} and {free} are free, so it will stall. Add addresses"), grow);
        }
        if !allocator.ledger.used_but_unrecorded(pool).is_empty() {
            let reserve = record_command(&group.object.key.namespace);
            job.suggest(format!("Pool {name} could give the new machines addresses that are in use without a record. First run"), reserve);
        }
    }
    Ok(())
}
