//! The rules of `check`.

mod deleting;
mod duplicates;
mod headroom;
mod leaks;
mod moves;
mod pins;
mod pools;
mod reports;
mod routing;
#[cfg(test)]
mod tests;
mod unrecorded;

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use self::reports::Reports;
use super::{Code, Finding, Severity};
use crate::advice::Command;
use crate::inventory::{Claim, Fleet, Holding, Inventory, Ledger, Pool};
use crate::model::{ClaimRecords, Clock, Pools, RecordUse, UseChecker, pool_argument};
use crate::object::{Key, Scope};

struct Audit<'a> {
    ledger: &'a Ledger<'a>,
    fleet: &'a Fleet<'a>,
    inventory: &'a Inventory,
    scope: &'a Scope,
    clock: &'a Clock,
    pools: Pools<'a>,
    reports: Reports<'a>,
    /// The pools that claims in scope draw on.
    drawn_on: HashSet<&'a Key>,
    not_named_by_host: Option<&'a Claim>,
}

/// Every finding of `check`, the gravest first.
pub fn findings<'a>(ledger: &'a Ledger<'a>, scope: &'a Scope, clock: &'a Clock) -> Vec<Finding> {
    let inventory = ledger.inventory();
    let claims =
        inventory.claims.iter().filter(|claim| scope.admits(&claim.object, claim.cluster.as_deref()));
    let audit = Audit {
        ledger,
        fleet: &ledger.fleet,
        inventory,
        scope,
        clock,
        pools: Pools::new(ledger),
        reports: Reports::new(ledger),
        drawn_on: claims.map(|claim| &claim.pool).collect(),
        not_named_by_host: crate::model::pins::not_named_by_host(&ledger.fleet),
    };
    let mut found = duplicates::findings(&audit);
    found.extend(unrecorded::findings(&audit));
    found.extend(unrecorded::lost_claims(&audit));
    found.extend(reports::drift(&audit));
    found.extend(pools::findings(&audit));
    found.extend(headroom::findings(&audit));
    found.extend(moves::of_pools(&audit));
    found.extend(routing::findings(&audit));
    let checker = UseChecker::new(ledger);
    for entry in ClaimRecords::all(&ledger.fleet).filter(|entry| entry.is_in(&ledger.fleet, scope)) {
        let record_use = checker.use_of(&entry, None);
        found.extend(if entry.deleting().is_some() {
            deleting::finding(&audit, &entry, &record_use)
        } else if checker.is_reserved(&entry) || matches!(record_use, RecordUse::Reserved) {
            moves::of_reservation(&entry)
        } else {
            leaks::finding(&audit, &entry, &record_use)
                .or_else(|| moves::of_entry(&audit, &entry, &record_use))
        });
    }
    add_waits(&audit, &mut found);
    found.extend(super::endpoints::findings(inventory, scope));
    found.extend(super::ports::findings(inventory, scope));
    found.extend(super::malformed(inventory, scope));
    found.sort_by_key(|finding| (finding.severity, finding.code));
    found
}

/// Adds what `status` reports, unless the audit has found the same fault. A machine that merely
/// waits must not fail a pipeline, so none of it is an error.
fn add_waits(audit: &Audit, found: &mut Vec<Finding>) {
    let with_code = |code| found.iter().filter(move |finding| finding.code == code);
    let leaked: HashSet<_> = with_code(Code::LeakedAddress).map(|leak| leak.object.clone()).collect();
    let invalid: HashSet<_> = with_code(Code::PoolInvalid).map(|pool| pool.pool.clone()).collect();
    let nic =
        |finding: &Finding| (finding.object.namespace.clone(), finding.machine.clone(), finding.pool.clone());
    let drifts = found.iter().enumerate().filter(|(_, finding)| finding.code == Code::AddressDrift);
    let drifts: HashMap<_, _> = drifts.map(|(position, drift)| (nic(drift), position)).collect();
    for wait in super::waiting::findings(audit.ledger, audit.scope) {
        match wait.code {
            Code::GuestSilent => {}
            _ if leaked.contains(&wait.object) => {}
            Code::PoolInvalid if invalid.contains(&wait.pool) => {}
            // No controller has seen a manifest that is yet to be applied.
            Code::ProviderSilent if wait.since.is_none() => {}
            Code::AddressMissing if drifts.contains_key(&nic(&wait)) => {
                let drift = drifts.get(&nic(&wait)).and_then(|position| found.get_mut(*position));
                if let Some(drift) = drift.filter(|_| !wait.fixes.is_empty()) {
                    (drift.fixes, drift.hints) = (wait.fixes, wait.hints);
                }
            }
            // The pool will hand out an address that is in use.
            Code::AddressMissing if wait.address.is_some() => found.push(wait),
            _ => found.push(Finding { severity: wait.severity.max(Severity::Warning), ..wait }),
        }
    }
}

impl Audit<'_> {
    fn reserve(&self, pool: &Pool, namespace: &str, address: IpAddr) -> Command {
        let pool = pool_argument(self.inventory, namespace, pool.key());
        Command::new("reserve").namespace(namespace).option("--pool", pool).option("--address", address)
    }

    fn covers(&self, holding: &Holding) -> bool {
        match self.inventory.pools.get(&holding.source_object.key) {
            Some(pool) => self.covers_pool(pool),
            None => self.ledger.is_in(holding, self.scope),
        }
    }

    /// A global pool concerns one namespace only if that draws on it.
    fn covers_pool(&self, pool: &Pool) -> bool {
        let is_near = pool.scope().is_some() || self.scope.namespace.is_none() || self.scope.files_only;
        is_near && self.scope.admits(&pool.object, pool.cluster.as_deref())
            || self.drawn_on.contains(pool.key())
    }
}

impl Finding {
    fn of_entry(code: Code, entry: &ClaimRecords, message: String) -> Self {
        let finding =
            Self::new(code, &entry.claim_or_record.key, message).cluster(entry.cluster()).pool(entry.pool);
        Self { address: entry.address(), ..finding }
    }

    fn of_holding(code: Code, holding: &Holding, message: String) -> Self {
        let object = if holding.machine.is_some() { holding.holder } else { &holding.source_object.key };
        Self {
            machine: holding.machine.map(str::to_owned),
            nic: holding.nic,
            pool: holding.entry.map(|(pool, _)| pool.name.clone()),
            ..Self::new(code, object, message).cluster(holding.cluster).host(holding.host).link(holding.link)
        }
    }
}
