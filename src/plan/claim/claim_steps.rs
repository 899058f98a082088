//! Plans the steps that create, complete or delete the claim behind one pool reference of a NIC.

use std::net::IpAddr;

use super::work::Work;
use super::{own_claims, tidy};
use crate::advice::{Result, refusal};
use crate::inventory::Pool;
use crate::object::Key;
use crate::object::marks::Purpose;
use crate::plan::Step;
use crate::plan::answer::{self, Earlier};
use crate::providers::claims;

/// Frees the name of a NIC's claim for a new one.
pub(super) fn replaced(work: &Work, claim: &Key) -> Result<Option<Step>> {
    tidy::release(work, claim, true).map_err(|kept| {
        kept.about("its claim cannot be replaced")
            .hint("a static --address or --dhcp leaves that claim alone")
    })
}

pub(super) fn record<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    if address.is_none() && work.allocator.is_blind_to(pool) {
        return leave_to_controller(work, pool, claim, None);
    }
    if let Some(note) = work.allocator.overridden_request(claim, pool, address) {
        // The manifest of a claim that nothing waits on is never rewritten.
        if work.fleet.claim_or_record(claim).is_some_and(|claim| claim.is_from_file()) {
            return Err(refusal!("the manifest of claim {} asks for another address", claim.name)
                .hint("leave --address out, or remove that manifest first"));
        }
        work.job.notes.push(note);
    }
    let mut consumer = own_claims::consumer(work, nic);
    consumer.own_claims.push(claim.name.clone());
    if let Some(named) = address {
        work.job.notes.extend(work.allocator.risks_of(named, &consumer, Some(pool)));
    }
    work.allocations.push(work.allocator.allocate(pool, claim.clone(), address, &consumer, Purpose::Nic)?);
    Ok(())
}

pub(super) fn answer_exposed<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    let step = answering(work, nic, pool, claim, address, Earlier::Kept)?;
    work.last.extend(step);
    Ok(())
}

/// The step that gives the claim its address, unless that is left to the pool's controller.
pub(super) fn answering<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
    earlier: Earlier,
) -> Result<Option<Step>> {
    if address.is_none() && work.allocator.is_blind_to(pool) {
        return leave_to_controller(work, pool, claim, None).map(|()| None);
    }
    let consumer = own_claims::consumer(work, nic);
    let answer = answer::answer(work.allocator, pool, claim, address, &consumer, earlier)?;

    if answer.reuses_holder {
        work.kept.insert(answer::holder_of(claim));
    }
    if let Step::Allocate(allocations) = &answer.step {
        allocations.iter().for_each(|it| answer::note_old_controller(&mut work.job, it.controller.clone()));
    }
    work.allocations.extend(answer.holder);
    work.job.notes.extend(answer.notes);
    Ok(Some(answer.step))
}

/// Only refers to the pool, where no address can be recorded ahead of the reference.
pub(super) fn leave_to_controller(
    work: &mut Work,
    pool: &Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    if let Some(address) = address {
        return Err(refusal!("{address} cannot be reserved in {} from here", pool.key())
            .hint("leave --address out, or run the command on the cluster without -f"));
    }
    work.allocator.check_serves(pool, &claim.sibling(claims::CLAIM, ""))?;
    if work.allocator.pools.state(pool.key(), None).is_stuck() {
        return Err(refusal!("{} is exhausted: it has no free address", pool.key())
            .hint("choose another pool, or grow this one"));
    }
    work.job.effect(format!("The controller of pool {} chooses the address.", pool.object.name()));
    Ok(())
}
