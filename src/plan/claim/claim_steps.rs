//! Plans the steps that create, complete or delete the claim behind one pool reference of a NIC.

use std::net::IpAddr;

use super::work::MachinePlanner;
use super::{leftovers, own_claims};
use crate::advice::{Result, refusal};
use crate::inventory::Pool;
use crate::object::Key;
use crate::object::marks::Purpose;
use crate::plan::Step;
use crate::plan::fulfil::{self, ExistingClaim};
use crate::providers::claims;

/// The step that deletes a NIC's claim, so that a new claim can have its name.
pub(super) fn delete_old_claim(work: &MachinePlanner, claim: &Key) -> Result<Option<Step>> {
    leftovers::release(work, claim, true).map_err(|kept| {
        kept.about("cannot replace the NIC's IPAddressClaim")
            .hint("Use a static --address or --dhcp instead. Neither needs to replace the claim.")
    })
}

/// Allocates an address under the claim's name, before the NIC refers to the claim.
pub(super) fn allocate<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    if address.is_none() && work.allocator.cannot_read_addresses_of(pool) {
        return leave_to_controller(work, pool, claim, None);
    }
    if let Some(note) = work.allocator.overridden_request(claim, pool, address) {
        // The plugin never rewrites the manifest of a claim that nothing is waiting for.
        if work.fleet.claim_or_ip_address(claim).is_some_and(|claim| claim.is_from_file()) {
            return Err(refusal!("the manifest of {claim} requests a different address than --address")
                .hint("Omit --address, or remove the claim's manifest first."));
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

/// Allocates an address, after the patch, for a claim that the infrastructure provider is waiting for.
pub(super) fn allocate_for_pending_claim<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    let step = step_for_pending_claim(work, nic, pool, claim, address, ExistingClaim::Kept)?;
    work.last.extend(step);
    Ok(())
}

/// The step that gives the claim its address, unless the choice is left to the IPAM controller.
pub(super) fn step_for_pending_claim<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
    earlier: ExistingClaim,
) -> Result<Option<Step>> {
    if address.is_none() && work.allocator.cannot_read_addresses_of(pool) {
        return leave_to_controller(work, pool, claim, None).map(|()| None);
    }
    let consumer = own_claims::consumer(work, nic);
    let fulfilment = fulfil::fulfil(work.allocator, pool, claim, address, &consumer, earlier)?;

    if fulfilment.reuses_temporary_claim {
        work.kept.insert(fulfil::temporary_claim_of(claim));
    }
    if let Step::Allocate(allocations) = &fulfilment.step {
        allocations.iter().for_each(|it| fulfil::note_old_controller(&mut work.job, it.controller.clone()));
    }
    work.allocations.extend(fulfilment.temporary_claim);
    work.job.notes.extend(fulfilment.notes);
    Ok(Some(fulfilment.step))
}

/// Lets the IPAM controller choose the address, where the plugin cannot allocate one before the NIC refers to
/// the pool.
pub(super) fn leave_to_controller(
    work: &mut MachinePlanner,
    pool: &Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    if let Some(address) = address {
        return Err(refusal!(
            "this command cannot allocate {address} from {} in advance, so the IPAM controller must choose \
             the address",
            pool.key()
        )
        .hint("Omit --address, or run the command against the cluster without -f."));
    }
    work.allocator.ensure_pool_can_allocate(pool, &claim.sibling(claims::CLAIM, ""))?;
    if work.allocator.pools.state(pool.key(), None).is_stuck() {
        return Err(refusal!("{} has no free addresses", pool.key())
            .hint("Choose another pool, or add addresses to this pool with `grow-pool`."));
    }
    work.job.effect(format!("The IPAM controller will choose the address from pool {}.", pool.object.name()));
    Ok(())
}
