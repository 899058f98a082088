//! Moves an allocated address from its temporary claim to a claim that a consumer is already waiting for.

use std::time::Instant;

use serde_json::Value;

use super::Run;
use super::release::{release, set_state};
use super::writer::{Writer, gone, uid};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::{Assignment, Coverage};
use crate::object::marks::State;
use crate::object::{Key, Object, Origin, Owner, Part};
use crate::plan::{Allocation, HandOver, Release};
use crate::providers::{Ipam, claims, decode};

pub async fn hand_over(
    writer: &Writer<'_>,
    coverage: &Coverage,
    HandOver { temporary_claim, target, former_pools }: &HandOver,
    run: &mut Run,
) -> Result<()> {
    let assignment = run.assignments.get(temporary_claim).cloned().or_else(|| target.expected_assignment());
    let Some((ipam, assignment)) = target.ipam().zip(assignment) else {
        return Err(Failure::overtaken(format!(
            "no address of {} was allocated for {}",
            target.pool.key(),
            target.claim
        )));
    };
    let has_temporary_claim = run.assignments.contains_key(temporary_claim);
    if has_temporary_claim {
        writer.ensure_still_allocated(temporary_claim, &assignment).await?;
    }
    let may_evict = has_temporary_claim && !former_pools.is_empty();
    let started = Instant::now();
    let given = loop {
        let given = give(writer, coverage, ipam, target, &assignment, has_temporary_claim).await;
        let may_retry = given.is_err() && may_evict && started.elapsed() < writer.timeouts.step;
        if !may_retry || !evict(writer, &target.claim, former_pools, &assignment).await? {
            break given?;
        }
    };
    run.assignments.remove(temporary_claim);
    run.done.push(format!("assigned {} to {}", given.address(), target.claim));
    let is_other = target.choice.named().is_some_and(|named| named != given.address());
    let address = given.address();
    run.assignments.insert(target.claim.clone(), given);

    // The temporary claim is deleted last, so that the address has an IPAddress at every moment.
    let temporary_ip_address = ipam
        .ip_address(
            &Allocation { claim: temporary_claim.clone(), ..target.clone() }.order(coverage),
            &assignment,
        )
        .key;
    let claim = writer.api.get(temporary_claim).await?;
    let uid = claim.as_ref().and_then(uid).map(str::to_owned);
    let ip_addresses = vec![(temporary_ip_address, None)];
    let rest = target.pool.reuse_grace();
    release(
        writer,
        &Release { claim: temporary_claim.clone(), uid, ip_addresses, rest, ..Release::default() },
    )
    .await?;
    if is_other {
        return Err(refusal!(
            "the IPAM controller was faster and assigned {address} instead of the requested address, and \
             the Machine may already be using it"
        )
        .hint("If the Machine must have the address that you requested, replace the Machine."));
    }
    Ok(())
}

/// Returns the address that the claim ends up with. The IPAM controller may have assigned another address
/// first.
async fn give(
    writer: &Writer<'_>,
    coverage: &Coverage,
    ipam: &dyn Ipam,
    target: &Allocation,
    assignment: &Assignment,
    is_allocated: bool,
) -> Result<Assignment> {
    let mut order = target.final_order(coverage);
    let claim_draft = claims::claim_draft(&order);
    let claim = writer.api.get(&target.claim).await?;
    if let Some(claim) = &claim {
        check_claim(target, claim)?;
        order.owner = owner_for(claim);
    } else if target.owner.as_ref().is_some_and(|owner| owner.key(&target.claim.namespace) == target.claim) {
        return Err(gone(&target.claim));
    }
    let mut draft = ipam.ip_address(&order, assignment);
    set_state(&mut draft.document, State::Committed);
    let ip_address =
        if is_allocated { Some(writer.ensure(&draft).await?) } else { writer.api.get(&draft.key).await? };
    let given = assignment_of(&draft.key, &ip_address.ok_or_else(|| gone(&draft.key))?, target)?;
    let claim = match claim {
        Some(claim) => claim,
        None => writer.ensure(&claim_draft).await?,
    };
    check_claim(target, &claim)?;
    writer
        .modify(&target.claim, Part::Status, &claim, |claim| ipam.set_address_ref(claim, &draft.key))
        .await?;
    Ok(given)
}

/// Deletes the claim if its consumer has created it again on a former pool, and the claim has no other
/// address yet.
async fn evict(writer: &Writer<'_>, key: &Key, former_pools: &[Key], ours: &Assignment) -> Result<bool> {
    let seen = writer.look_at(key).await?;
    let Some(claim) = seen.claims.iter().find(|claim| former_pools.contains(&claim.pool)) else {
        return Ok(false);
    };
    let seen = writer.look_at(&key.sibling(claims::ADDRESS, &key.name)).await?;
    if !seen.malformed.is_empty()
        || seen.ip_addresses.iter().any(|ip_address| ip_address.address != ours.address())
    {
        return Ok(false);
    }
    let uid = claim.object.uid.clone();
    release(writer, &Release { claim: key.clone(), uid, must_finish: true, ..Release::default() }).await?;
    Ok(true)
}

/// Refuses a claim that is not the claim that the plan was made for.
pub fn check_claim(allocation: &Allocation, document: &Value) -> Result<()> {
    let seen = decode::single(&allocation.claim, Some(document));
    let is_named =
        |pool: &Key| pool.name == allocation.pool.key().name && pool.kind == allocation.pool.key().kind;
    match seen.claims.iter().next() {
        Some(claim) if claim.object.is_deleting() || State::of(&claim.object) == Some(State::Withdrawn) => {
            Err(refusal!("{} is being deleted", allocation.claim)
                .hint("Wait until the claim is gone, and run the command again."))
        }
        Some(claim) if is_named(&claim.pool) => Ok(()),
        _ => Err(Failure::overtaken(format!(
            "something else has created {} while this command was running, and that claim does not refer to {}",
            allocation.claim,
            allocation.pool.key()
        ))),
    }
}

pub fn owner_for(document: &Value) -> Option<Owner> {
    Object::parse(&document.to_string(), Origin::Cluster).ok()?.0.as_owner()
}

fn assignment_of(key: &Key, document: &Value, target: &Allocation) -> Result<Assignment> {
    let seen = decode::single(key, Some(document));
    let ip_address = seen
        .ip_addresses
        .iter()
        .find(|ip_address| ip_address.pool == *target.pool.key() && !ip_address.object.is_deleting());
    ip_address.and_then(|ip_address| ip_address.assignment()).ok_or_else(|| {
        refusal!("{key} already exists, but belongs to another pool or is being deleted")
            .hint("If nothing uses that IPAddress, delete it and run the command again.")
    })
}
