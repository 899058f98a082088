//! `no-headroom`: a group whose next rollout or scale-up will stall on its pool, or for want of a host.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Group, Pool};
use crate::model::hosts::HostSupply;
use crate::model::{Demand, Draw, Pools, create_command, grow_command};
use crate::object::Key;

pub(super) fn findings(audit: &Audit, demands: &BTreeMap<&Key, Demand>) -> Vec<Finding> {
    let mut found = Vec::new();
    for (&key, demand) in demands {
        let in_scope = |draw: &&Draw| audit.scope.admits(&draw.group.object, draw.group.cluster.as_deref());
        for draw in demand.draws.iter().filter(in_scope) {
            let group = &draw.group.object.key;
            found.extend(match audit.inventory.pool(key) {
                Some(_) if draw.group.is_unfilled => None,
                Some(pool) => stall(&audit.pools, pool, demand, draw, group)
                    .or_else(|| short_for_autoscaler(&audit.pools, pool, demand, draw)),
                None => missing(audit, key, group, group)
                    .map(|finding| finding.cluster(draw.group.cluster.as_deref()).affecting([group])),
            });
        }
    }
    let groups =
        audit.inventory.groups.iter().filter(|group| !group.object.is_deleting() && !group.is_unfilled);
    let in_scope = groups.filter(|group| audit.scope.admits(&group.object, group.cluster.as_deref()));
    for group in in_scope {
        let supply = HostSupply::of(audit.fleet, group).filter(|supply| supply.is_short());
        found.extend(supply.map(|supply| short_of_hosts(group, &group.object.key, supply)));
    }
    found
}

pub(super) fn short_of_hosts(group: &Group, name: impl Display, supply: HostSupply) -> Finding {
    let needs = words::count(supply.needs, "more host");
    let message =
        format!("the next rollout of {name} will stall: it needs {needs}, and may take {}", supply.spare);
    Finding::new(Code::NoHeadroom, &group.object.key, message)
        .warning()
        .cluster(group.cluster.as_deref())
        .hint("Add a host that its selector matches, or set its maxSurge to 0 so that it reuses its own.")
}

/// A rollout that the pool has too few addresses for. `name` is that of its group.
pub(super) fn stall(
    pools: &Pools,
    pool: &Pool,
    demand: &Demand,
    draw: &Draw,
    name: impl Display,
) -> Option<Finding> {
    let makes_machines = draw.needs > 0 || draw.group.replicas > 0;
    let free = pools
        .free_count(pool)
        .filter(|free| pool.invalid.is_none() && makes_machines && !demand.can_roll(draw, *free))?;
    let mut needs = shortage(pool, demand, draw.needs, free);
    if demand.has_room_for(draw.needs, free) {
        needs += &format!(", but the replicas of other groups need {}", demand.growth_beside(draw));
    }
    let finding = if draw.may_ask_early {
        let why =
            "a replacement may ask before the old address is free, and a failed claim is never tried again";
        let message = format!("a rollout of {name} can stall even without surge, as {why}: {needs}");
        lack(pools, pool, draw, message, "Add addresses")
    } else {
        let message = format!("the next rollout of {name} will stall: {needs}");
        lack(pools, pool, draw, message, "Lower its maxSurge, or add addresses")
    };
    Some(finding.affecting([&draw.group.object.key]))
}

fn short_for_autoscaler(pools: &Pools, pool: &Pool, demand: &Demand, draw: &Draw) -> Option<Finding> {
    let free =
        pools.free_count(pool).filter(|free| pool.invalid.is_none() && !demand.can_scale(draw, *free))?;
    let message = format!(
        "the autoscaler may grow {} to {} machines, for which {}",
        draw.group.object.key,
        draw.group.most_replicas?,
        shortage(pool, demand, draw.at_most, free)
    );
    Some(lack(pools, pool, draw, message, "Lower its maximum, or add addresses"))
}

fn shortage(pool: &Pool, demand: &Demand, needs: u128, free: u128) -> String {
    let supply = match demand.waiting {
        0 => format!("{free} to spare"),
        waiting => format!("{free} free, and {waiting} already awaited"),
    };
    format!("it needs {} of {}, which has {supply}", words::count(needs, "more address"), pool.key())
}

fn lack(pools: &Pools, pool: &Pool, draw: &Draw, message: String, cure: &str) -> Finding {
    let group = &draw.group.object.key;
    Finding::new(Code::NoHeadroom, group, message)
        .warning()
        .cluster(draw.group.cluster.as_deref())
        .pool(pool.key())
        .suggest(cure, grow_command(pools.inventory, &group.namespace, pool.key()))
}

pub(super) fn missing(audit: &Audit, pool: &Key, subject: &Key, group: impl Display) -> Option<Finding> {
    audit.inventory.is_missing(pool).then(|| {
        let absent = if audit.inventory.coverage.is_live { "does not exist" } else { "is not in the files" };
        let message =
            format!("the next rollout of {group} will stall: its template names {pool}, which {absent}");
        let finding = Finding::new(Code::NoHeadroom, subject, message).warning().pool(pool);
        let advice = "Name another pool with `template`, or create this one";
        match create_command(pool) {
            Some(create) => finding.suggest(advice, create),
            None => finding.hint(format!("{advice}.")),
        }
    })
}
