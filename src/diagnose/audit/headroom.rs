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
            let finding = match audit.inventory.pool(key) {
                Some(_) if draw.group.is_unfilled => None,
                Some(pool) => short(&audit.pools, pool, demand, draw),
                None => missing(audit, key, &draw.group.object.key, &draw.group.object.key),
            };
            let cluster = draw.group.cluster.as_deref();
            found.extend(finding.map(|finding| finding.warning().cluster(cluster).pool(key)));
        }
    }
    let groups =
        audit.inventory.groups.iter().filter(|group| !group.object.is_deleting() && !group.is_unfilled);
    let in_scope = groups.filter(|group| audit.scope.admits(&group.object, group.cluster.as_deref()));
    found.extend(in_scope.filter_map(|group| short_of_hosts(audit, group)));
    found
}

fn short_of_hosts(audit: &Audit, group: &Group) -> Option<Finding> {
    let HostSupply { spare, needs, .. } = HostSupply::of(audit.fleet, group).filter(|it| it.is_short())?;
    let (key, needs) = (&group.object.key, words::count(needs, "more host"));
    let message = format!("the next rollout of {key} will stall: it needs {needs}, and may take {spare}");
    let finding = Finding::new(Code::NoHeadroom, key, message).warning().cluster(group.cluster.as_deref());
    Some(
        finding.hint(
            "Add a host that its selector matches, or set its maxSurge to 0 so that it reuses its own.",
        ),
    )
}

fn short(pools: &Pools, pool: &Pool, demand: &Demand, draw: &Draw) -> Option<Finding> {
    let free = pools.free_count(pool).filter(|_| pool.invalid.is_none())?;
    let group = &draw.group.object.key;
    let supply = match demand.waiting {
        0 => format!("{free} to spare"),
        waiting => format!("{free} free, and {waiting} already awaited"),
    };
    let needs = |count| {
        format!("it needs {} of {}, which has {supply}", words::count(count, "more address"), pool.key())
    };
    let (message, cure) = if demand.has_room_for(draw.needs, free) {
        let most = draw.group.most_replicas.filter(|_| !demand.can_scale(draw, free))?;
        let message =
            format!("the autoscaler may grow {group} to {most} machines, for which {}", needs(draw.at_most));
        (message, "Lower its maximum, or add addresses")
    } else if draw.may_ask_early {
        let why =
            "a replacement may ask before the old address is free, and a failed claim is never tried again";
        (
            format!("a rollout of {group} can stall even without surge, as {why}: {}", needs(draw.needs)),
            "Add addresses",
        )
    } else {
        (
            format!("the next rollout of {group} will stall: {}", needs(draw.needs)),
            "Lower its maxSurge, or add addresses",
        )
    };
    let grow = grow_command(pools.inventory, &group.namespace, pool.key());
    Some(Finding::new(Code::NoHeadroom, group, message).suggest(cure, grow))
}

pub(super) fn missing(audit: &Audit, pool: &Key, subject: &Key, group: impl Display) -> Option<Finding> {
    audit.inventory.is_missing(pool).then(|| {
        let absent = if audit.inventory.coverage.is_live { "does not exist" } else { "is not in the files" };
        let message =
            format!("the next rollout of {group} will stall: its template names {pool}, which {absent}");
        let (finding, advice) = (
            Finding::new(Code::NoHeadroom, subject, message).warning().pool(pool),
            "Name another pool with `template`, or create this one",
        );
        match create_command(pool) {
            Some(create) => finding.suggest(advice, create),
            None => finding.hint(format!("{advice}.")),
        }
    })
}
