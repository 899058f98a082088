//! Why a NIC keeps its Machine waiting for an IP address.

use crate::inventory::{MachineView, PoolSlot};
use crate::model::Pools;
use crate::model::adoption::is_unadopted;

/// The reasons are ordered with the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitReason {
    /// The NIC has no IP configuration.
    Unaddressed,
    /// The NIC's pool cannot allocate an address.
    Stuck,
    /// The NIC's pool can allocate an address, but the NIC does not have it yet.
    Waiting,
}

pub fn slot_wait_reason(pools: &Pools, view: &MachineView, slot: &PoolSlot) -> Option<WaitReason> {
    let claim = slot.claim.filter(|claim| claim.pool == slot.pool);
    if claim.is_some_and(|claim| pools.known_addresses.fleet.bound_ip_address(claim).is_some()) {
        return claim.filter(|claim| is_unadopted(view, claim)).map(|_| WaitReason::Waiting);
    }
    let is_stuck = pools.state(&slot.pool, claim.map(|claim| &claim.object.key)).is_stuck();
    Some(if is_stuck || claim.is_none() && slot.claim.is_some() {
        WaitReason::Stuck
    } else {
        WaitReason::Waiting
    })
}
