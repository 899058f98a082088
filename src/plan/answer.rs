//! Answering a claim that a consumer already waits on.

use std::net::IpAddr;

use super::{Allocation, Allocator, Consumer, HandOver, Job, Step};
use crate::advice::{Command, Failure, Result, refusal, unusable};
use crate::inventory::{Claim, Pool};
use crate::model::PoolState;
use crate::object::Key;
use crate::object::marks::{self, Purpose};
use crate::providers::{self, Controller, Outdated, claims};

pub(super) struct Answer {
    /// Allocates the address first, where the claim's own record would be published unverified.
    pub holder: Option<Allocation>,
    pub step: Step,
    /// Whatever an earlier run has left under the holder's name can stay.
    pub reuses_holder: bool,
}

/// The temporary holder of the address that a claim is to get.
pub(super) fn holder_of(claim: &Key) -> Key {
    claim.sibling(claims::CLAIM, marks::derived_name(&claim.name, "handover"))
}

pub(super) fn answer<'a>(
    allocator: &mut Allocator<'a>,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
    consumer: &Consumer,
) -> Result<Answer> {
    let holder = holder_of(claim);
    let mut consumer = consumer.clone();
    consumer.own_claims.extend([claim.name.clone(), holder.name.clone()]);
    let recorded = allocator.fleet.address_in(claim, pool.key());
    let uses_holder = providers::ipam(&pool.key().kind).is_some_and(|ipam| !ipam.names_by_address());
    if let Some((recorded, address)) = recorded.zip(address).filter(|(recorded, address)| recorded != address)
    {
        let name = &claim.name;
        return Err(refusal!("claim {name} already has a record of {recorded}, so it cannot have {address}")
            .hint("leave --address out"));
    }
    if !uses_holder || recorded.is_some() {
        let mut allocation =
            allocator.allocate(pool, claim.clone(), recorded.or(address), &consumer, Purpose::Nic)?;
        allocation.is_exposed = true;
        let step = if uses_holder {
            Step::HandOver(Box::new(HandOver { holder, target: allocation }))
        } else {
            Step::Allocate(vec![allocation])
        };
        return Ok(Answer { holder: None, step, reuses_holder: true });
    }
    let allocated = allocator.allocate(pool, holder.clone(), address, &consumer, Purpose::Handover)?;
    let target = Allocation { claim: claim.clone(), is_exposed: true, ..allocated.clone() };
    let target = target.marked(marks::PURPOSE, Purpose::Nic);
    // The holder never moves with its cluster, and a paused Cluster must not keep it from going.
    let allocated = Allocation { cluster: None, ..allocated };
    let reuses_holder = allocator.address_of(&holder, pool) == allocated.choice.address();
    let step = Step::HandOver(Box::new(HandOver { holder, target }));
    Ok(Answer { holder: Some(allocated), step, reuses_holder })
}

/// The pool that a waiting claim names, if it can be drawn on.
pub(super) fn pool_of<'a>(allocator: &Allocator<'a>, reference: &Key) -> Result<&'a Pool> {
    let inventory = allocator.inventory;
    inventory.pool(reference).and_then(|pool| inventory.pools.get_live(pool.key())).ok_or_else(|| {
        let problem = match allocator.pools.state(reference, None) {
            PoolState::NoApi => "the cluster has no API for that kind".to_owned(),
            PoolState::Invalid(problem) => format!("it is malformed: {problem}"),
            PoolState::Unknown => "it cannot be read".to_owned(),
            _ => "it does not exist".to_owned(),
        };
        refusal!("the claim names {reference}, but {problem}").hint(
            "provide that pool, or give the machine another source with --pool, --address, --dhcp or --no-ip",
        )
    })
}

/// The job for `claim claim/NAME`.
pub(super) fn job<'a>(
    allocator: &mut Allocator<'a>,
    claim: &'a Claim,
    address: Option<IpAddr>,
) -> Result<Job> {
    let (fleet, key) = (allocator.fleet, &claim.object.key);
    let mut job =
        Job::new(key, format!("claim {}", key.name), format!("answered from pool {}", claim.pool.name));
    job.follow.extend(fleet.user_of(&claim.object).map(|(view, _)| super::claim::boot_check(view)));
    let holder = holder_of(key);
    let leftover = allocator.give_up(&holder, key).map(|release| release.map(Step::Release));
    if let Some(record) = fleet.answer_of(claim) {
        if let Some(address) = address.filter(|address| *address != record.address) {
            let present = record.address;
            return Err(refusal!(
                "it already has {present}, which may be in use, so it cannot have {address}"
            )
            .hint("replace its machine to change the address"));
        }
        job.summary = format!("has {} from pool {}", record.address, claim.pool.name);
        job.held.extend(allocator.allocated(key));
        match leftover {
            Ok(step) => job.steps.extend(step),
            Err(kept) => job.warn(format!("{kept}.")),
        }
        return Ok(job);
    }
    if claim.object.is_deleting() {
        return Err(refusal!("it is being deleted")
            .suggest("if it stays, see why", Command::new("check").namespace(&key.namespace)));
    }
    if claim.object.is_from_file() && allocator.inventory.coverage.is_live {
        return Err(not_from_files());
    }
    let pool = pool_of(allocator, &claim.pool)?;
    let user = fleet.user_of(&claim.object);
    let mut address = address;
    if let Some((view, _)) = user.filter(|(view, _)| view.has_booted() && claim.answer.is_some()) {
        let mut in_use = view.reported().filter(|reported| pool.can_allocate(*reported));
        let name = view.name();
        address = match (address, in_use.next()) {
            (None, None) => {
                return Err(refusal!("machine {name} has booted, and reports no address of the pool")
                    .hint("name the address that it uses with --address"));
            }
            (Some(named), Some(used)) if named != used && !in_use.any(|other| other == named) => {
                return Err(refusal!("machine {name} has booted and uses {used}, not {named}")
                    .hint("leave --address out"));
            }
            (named, used) => named.or(used),
        };
    }
    let consumer = Consumer {
        key: user.map_or(key, |(view, _)| view.key()).clone(),
        nic: user.and_then(|(_, nic)| nic),
        ..Consumer::new(key, Some(&claim.object), claim.cluster.as_deref())
    };
    let answer = answer(allocator, pool, key, address, &consumer)?;

    if !answer.reuses_holder {
        job.steps.extend(leftover?);
    }
    job.steps.extend(answer.holder.map(|it| Step::Allocate(vec![it])));
    job.steps.push(answer.step);
    note_old_controller(&mut job, Controller::of(allocator.inventory, pool, &key.kind));
    job.effect("Whatever waits on the claim goes on with that address.");
    Ok(job)
}

pub(super) fn not_from_files() -> Failure {
    unusable!("answering a claim is a change to the cluster, which -f never makes")
        .hint("leave -f out, or add --local")
}

pub(super) fn note_old_controller(job: &mut Job, controller: Controller) {
    if let Controller::TooOld(Outdated { installed, needed, upgrade }) = controller {
        job.suggest(format!("{installed} ignores Cluster API claims, so the plugin answers, and adds a native twin for it to count. {needed} serves them"), upgrade);
    }
}
