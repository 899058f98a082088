//! Moves a NIC's pool reference to another pool. Its claim keeps its name, and so must be replaced.

use std::net::IpAddr;

use super::claim_steps::{answer_exposed, answering, record, replaced};
use super::work::Work;
use crate::advice::{Result, refusal};
use crate::inventory::{Nic, Pool};
use crate::model::record_command;
use crate::object::Key;
use crate::plan::Step;
use crate::plan::answer::{self, Earlier};

/// The old claim has the name that the new one needs, and cannot be changed. It is deleted only
/// once the VM no longer names its pool, or the VM's controller would make it again.
pub(super) fn plan<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    index: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    let name = &claim.name;
    if work.is_paused() {
        return Err(refusal!(
            "claim {name} must be replaced, which is not safe while the machine or its cluster is paused"
        )
        .hint("resume it first, or give a static --address"));
    }
    let unrecorded = work.allocator.ledger.used_but_unrecorded(pool);
    if work.has_no_vm() && (address.is_some() || !unrecorded.is_empty()) {
        return before_patch(work, nic, pool, claim, address);
    }
    let has_address = !work.fleet.records_of(claim).is_empty();
    let guard = work.require_unbooted("its old claim was kept").filter(|_| has_address);
    let release = guard.into_iter().chain(replaced(work, claim)?);
    // From the moment the old claim is gone, the pool's controller may answer the new one with
    // an address of its own choice. Where that matters, the NIC is held without a pool meanwhile.
    let ledger = work.allocator.ledger;
    let before = work.view.nics.get(nic);
    let can_empty = before
        .is_some_and(|nic| nic.pools.len() <= 1 && Nic { pools: Vec::new(), ..nic.clone() }.is_unaddressed())
        && work.view.overrides.get(nic).is_none_or(|overrides| overrides.pools.is_empty());
    if can_empty && (address.is_some() || !unrecorded.is_empty()) {
        work.emptied.push(nic);
        let is_shown = work.await_vm(nic, |nic| nic.pools.is_empty());
        work.after_emptying.extend(is_shown.into_iter().chain(release));
        return record(work, nic, pool, claim, address);
    }
    let reference = pool.key().clone();
    let next =
        pool.layout.as_ref().and_then(|layout| layout.allocatable.without(&ledger.recorded(pool)).lowest());
    if let Some(address) = address {
        return Err(refusal!("{address} cannot be guaranteed while NIC {nic} keeps its other sources and claim {name} is replaced").hint("leave --address out"));
    }
    if let Some(next) = next.filter(|next| unrecorded.contains(*next)) {
        return Err(refusal!(
            "the controller of {reference} could answer first, with {next}, which is not free"
        )
        .suggest("record what is in use", record_command(&claim.namespace)));
    }

    let is_shown = work.await_vm(nic, move |nic| nic.pools.get(index) == Some(&reference));
    work.last.extend(is_shown.into_iter().chain(release));
    answer_exposed(work, nic, pool, claim, None)
}

/// For a NIC that would boot without a pool. As long as it names the old one, the controller can make no claim
/// on the new, so the claim is swapped first: it gets exactly the verified address, or the job fails.
pub(super) fn before_patch<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
) -> Result<()> {
    let guard = work.require_unbooted("its claim was left as it was");
    let deletion = guard.into_iter().chain(replaced(work, claim)?);
    // A new temporary claim cannot get an address that the old IPAddress still has.
    let is_in_the_way = address.is_some()
        && work.fleet.address_in(claim, pool.key()) == address
        && work.allocator.allocated(&answer::holder_of(claim)).is_none();
    if is_in_the_way {
        work.first.extend(deletion);
    } else {
        work.before_patch.extend(deletion);
    }
    let mut answer = answering(work, nic, pool, claim, address, Earlier::Deleted)?;
    if let Some(Step::HandOver(handover)) = &mut answer {
        let named = work.view.nics.get(nic).into_iter().flat_map(|nic| &nic.pools);
        handover.former_pools = named.filter(|it| *it != pool.key()).cloned().collect();
    }
    work.before_patch.extend(answer);
    Ok(())
}
