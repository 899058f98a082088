//! Switches a NIC to another pool. The new claim needs the old claim's name, so the old claim must be
//! replaced.

use std::net::IpAddr;

use super::claim_steps::{allocate, allocate_for_pending_claim, delete_old_claim, step_for_pending_claim};
use super::work::MachinePlanner;
use crate::advice::{Result, refusal};
use crate::inventory::{Nic, Pool};
use crate::model::allocate_command;
use crate::object::Key;
use crate::plan::Step;
use crate::plan::fulfil::{self, ExistingClaim};

/// Replaces the claim, which is immutable. The old claim is deleted only after the VM has stopped referring
/// to the old pool, because the infrastructure provider would otherwise create it again.
pub(super) fn plan<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    index: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    if work.is_paused() {
        return Err(refusal!(
            "{claim} must be replaced, which is not safe while the Machine or its Cluster is paused"
        )
        .hint("Unpause the Machine or Cluster first, or use a static --address."));
    }
    let unallocated = work.allocator.known_addresses.in_use_but_not_allocated(pool);
    if work.provider_has_no_vm_object() && (address.is_some() || !unallocated.is_empty()) {
        return before_patch(work, nic, pool, claim, address);
    }
    let has_address = !work.fleet.ip_addresses_of(claim).is_empty();
    let guard = if has_address { work.require_unbooted("its old claim was not deleted") } else { None };
    let release = guard.into_iter().chain(delete_old_claim(work, claim)?);
    // As soon as the old claim is gone, the IPAM controller may allocate an address of its own choice for the
    // new claim. Where that matters, the NIC is left without a pool in between, which keeps the VM from
    // booting.
    let known_addresses = work.allocator.known_addresses;
    let before = work.view.nics.get(nic);
    let can_empty = before
        .is_some_and(|nic| nic.pools.len() <= 1 && Nic { pools: Vec::new(), ..nic.clone() }.is_unaddressed())
        && work.view.overrides.get(nic).is_none_or(|overrides| overrides.pools.is_empty());
    if can_empty && (address.is_some() || !unallocated.is_empty()) {
        work.emptied.push(nic);
        let is_shown = work.await_vm(nic, |nic| nic.pools.is_empty());
        work.after_emptying.extend(is_shown.into_iter().chain(release));
        return allocate(work, nic, pool, claim, address);
    }
    let reference = pool.key().clone();
    let next = pool
        .layout
        .as_ref()
        .and_then(|layout| layout.allocatable.without(&known_addresses.allocated(pool)).lowest());
    if let Some(address) = address {
        return Err(refusal!(
            "cannot guarantee that NIC {nic} gets {address}: {claim} must be replaced, and because the NIC \
             has other IP configuration, the IPAM controller could assign another address first"
        )
        .hint("Omit --address to accept any free address of the pool."));
    }
    if let Some(next) = next.filter(|next| unallocated.contains(*next)) {
        return Err(refusal!(
            "the IPAM controller could assign {next} from {reference} to the NIC, and that address is in \
             use but not allocated"
        )
        .suggest(
            "To allocate the addresses that are in use first, run",
            allocate_command(&claim.namespace),
        ));
    }

    let is_shown = work.await_vm(nic, move |nic| nic.pools.get(index) == Some(&reference));
    work.last.extend(is_shown.into_iter().chain(release));
    allocate_for_pending_claim(work, nic, pool, claim, None)
}

/// Replaces the claim before the patch, for a NIC that would boot if it had no pool. While the NIC refers to
/// the old pool, the provider cannot create a claim on the new pool. So the claim gets exactly the verified
/// address, or the job fails.
pub(super) fn before_patch<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    let guard = work.require_unbooted("its claim was not changed");
    let deletion = guard.into_iter().chain(delete_old_claim(work, claim)?);
    // A new temporary claim cannot get an address that the old IPAddress still has.
    let is_in_the_way = address.is_some()
        && work.fleet.address_in(claim, pool.key()) == address
        && work.allocator.allocated(&fulfil::temporary_claim_of(claim)).is_none();
    if is_in_the_way {
        work.first.extend(deletion);
    } else {
        work.before_patch.extend(deletion);
    }
    let mut fulfilment = step_for_pending_claim(work, nic, pool, claim, address, ExistingClaim::Deleted)?;
    if let Some(Step::HandOver(handover)) = &mut fulfilment {
        let named = work.view.nics.get(nic).into_iter().flat_map(|nic| &nic.pools);
        handover.former_pools = named.filter(|it| *it != pool.key()).cloned().collect();
    }
    work.before_patch.extend(fulfilment);
    Ok(())
}
