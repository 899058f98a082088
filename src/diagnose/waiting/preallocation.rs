//! Claims that wait because of a preallocation in their pool.

use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Claim, Pool, UseKind};
use crate::model::preallocations::{self, PreallocationFault};
use crate::model::{ClaimEntry, Pools};
use crate::providers::{self, claims};

/// `answer` is the command that allocates an address for the claim.
pub(super) fn finding(pools: &Pools, pool: &Pool, claim: &Claim, address_ref: &Command) -> Option<Finding> {
    let key = &claim.object.key;
    let name = claim.object.name();
    let Some((address, fault)) = preallocations::fault(pools.known_addresses, pool, claim) else {
        return blocked(pools, pool, claim);
    };
    let finding = |code, problem: String| {
        let message = format!("{key} is waiting for an address from {}, {problem}", pool.key());
        Finding::new(code, key, message).address(address)
    };
    let repin = preallocations::repin_command(pools.inventory, pool, name);
    Some(match fault {
        PreallocationFault::Outside => {
            let problem =
                format!("which preallocates {address} for the claim, but has no range with that address");
            finding(Code::PinConflict, problem).cause("preallocated address is outside the pool").suggest(
                format!(
                    "Add a range that contains {address} with `grow-pool`, or preallocate another address"
                ),
                repin,
            )
        }
        PreallocationFault::Taken(address_use) => {
            let problem =
                format!("which preallocates {address} for the claim, but that address is {address_use}");
            let finding = finding(Code::PinConflict, problem).cause("preallocated address is in use");
            if pools.known_addresses.is_being_garbage_collected(address_use) {
                return Some(finding.hint(
                    "Wait about a minute. The claim that has the address belongs to a deleted Machine, and \
                     will be deleted too.",
                ));
            }
            let is_reserved = address_use.source == UseKind::Reservation;
            let ip_address =
                if is_reserved { pools.known_addresses.ip_address_of(address_use) } else { None };
            match ip_address
                .and_then(|ip_address| ClaimEntry::of(&pools.known_addresses.fleet, &ip_address.claim))
            {
                Some(entry) => finding.suggest(
                    "If the address was reserved for this claim's own BareMetalHost, free the reservation by running",
                    entry.release_command(pools.known_addresses),
                ),
                None => finding,
            }
            .suggest("To preallocate another address, run", repin)
        }
        // Without an error, the IPAM controller will allocate some other address for the claim.
        PreallocationFault::Ignored(_) if claim.error.is_none() => return None,
        PreallocationFault::Ignored(host) => {
            let requirement = providers::ipam(&pool.key().kind)?.preallocation_support()?.requirement;
            finding(
                Code::PinIgnored,
                format!(
                    "which preallocates {address} for BareMetalHost {host}, but that preallocation is ignored \
                     because the claim is not named after the host"
                ),
            )
            .cause("preallocated address is ignored")
            .fixes([address_ref.clone()])
            .hint(format!(
                "The `claim` command allocates the preallocated address for this claim. For new Machines to \
                 get their preallocated addresses, {requirement}."
            ))
        }
    })
}

/// The finding for a claim that waits because the IPAM controller is stuck on another claim's preallocation.
fn blocked(pools: &Pools, pool: &Pool, claim: &Claim) -> Option<Finding> {
    let key = &claim.object.key;
    if key.kind != claims::CLAIM || claim.error.is_some() {
        return None;
    }
    let other = &preallocations::blocking(pools.known_addresses, pool)?.object.key;
    let message = format!(
        "{key} is waiting for an address from {}, but the IPAM controller is stuck on {other}, whose \
         preallocated address is already in use",
        pool.key()
    );
    let finding = Finding::new(Code::PinConflict, key, message)
        .cause(format!("a preallocation blocks pool {}", pool.object.name()));
    Some(finding.suggest(
        format!("To preallocate another address for {other}, run"),
        preallocations::repin_command(pools.inventory, pool, &other.name),
    ))
}
