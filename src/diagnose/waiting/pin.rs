//! Claims that wait because of a pin.

use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Claim, Pool, Source};
use crate::model::pins::{self, PinFault};
use crate::model::{ClaimRecords, Pools};
use crate::providers::{self, claims};

/// `answer` is the command that answers the claim.
pub(super) fn finding(pools: &Pools, pool: &Pool, claim: &Claim, answer: &Command) -> Option<Finding> {
    let key = &claim.object.key;
    let name = claim.object.name();
    let Some((address, fault)) = pins::fault(pools.ledger, pool, claim) else {
        return blocked(pools, pool, claim);
    };
    let finding = |code, problem: String| {
        Finding::new(code, key, format!("claim {name} waits on {}, {problem}", pool.key())).address(address)
    };
    let repin = pins::repin_command(pools.inventory, pool, name);
    Some(match fault {
        PinFault::Outside => {
            finding(Code::PinConflict, format!("which pins {address} for it, outside its own ranges"))
                .cause("its pin is outside the pool")
                .suggest("Add a range that has it with grow-pool, or pin another address", repin)
        }
        PinFault::Taken(holding) => {
            let finding =
                finding(Code::PinConflict, format!("which pins {address} for it, but that is {holding}"))
                    .cause("its pinned address is taken");
            if pools.ledger.is_leaving(holding) {
                return Some(finding.hint("That claim goes with its machine's data, within about a minute."));
            }
            let record = pools.ledger.record_of(holding).filter(|_| holding.source == Source::Reservation);
            match record.and_then(|record| ClaimRecords::of(&pools.ledger.fleet, &record.claim)) {
                Some(entry) => {
                    finding.suggest("If it was reserved for this host", entry.release_command(pools.ledger))
                }
                None => finding,
            }
            .suggest("To pin another address", repin)
        }
        // Left alone, the controller gives it some other address.
        PinFault::Ignored(_) if claim.error.is_none() => return None,
        PinFault::Ignored(host) => {
            let requirement = providers::ipam(&pool.key().kind)?.pinning()?.requirement;
            finding(
                Code::PinIgnored,
                format!(
                    "which pins {address} for its host {host}, but the claim is not named after the host"
                ),
            )
            .cause("its host's pin is not used")
            .fixes([answer.clone()])
            .hint(format!("That gives it the pinned address. For future machines, {requirement}."))
        }
    })
}

fn blocked(pools: &Pools, pool: &Pool, claim: &Claim) -> Option<Finding> {
    let key = &claim.object.key;
    let other =
        pins::blocking(pools.ledger, pool).filter(|_| key.kind == claims::CLAIM && claim.error.is_none())?;
    let name = other.object.name();
    let message = format!(
        "claim {} waits on {}, whose controller is stuck on the taken pin of claim {name}",
        key.name,
        pool.key()
    );
    let finding = Finding::new(Code::PinConflict, key, message)
        .cause(format!("pool {} is stuck on a pin", pool.object.name()));
    Some(
        finding
            .suggest("Pin another address for that claim", pins::repin_command(pools.inventory, pool, name)),
    )
}
