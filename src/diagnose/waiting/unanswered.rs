//! Why the controller of a pool has not allocated an address for a claim.

use super::claim::{Waiter, claim_argument, pool_problem};
use super::{passing, pause, pin};
use crate::advice::{Command, Hint};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{self, Claim, Pool};
use crate::model::{ClaimRecords, PoolState, Pools, grow_command};
use crate::object::Key;
use crate::providers::{self, Controller, Outdated, claims};

pub(super) fn unanswered(pools: &Pools, waiter: &Waiter) -> Finding {
    let inventory = pools.inventory;
    let pool = inventory.pool(waiter.pool);
    let ipam = providers::ipam(&waiter.pool.kind);
    // Metal3 follows the pool's Cluster, and never the claim's.
    let cluster = match ipam {
        Some(ipam) if ipam.cluster_field().is_some() => pool.and_then(|pool| pool.cluster.as_deref()),
        _ => waiter.claim.and_then(|claim| claim.cluster.as_deref()),
    };
    let halt = || pause::halted_cluster(inventory, waiter.subject, cluster?);
    let pool_pause = || {
        let pool = pool.filter(|pool| pool.is_paused)?;
        let finding = pause::paused_object(Code::PoolPaused, waiter.subject, &pool.object);
        Some(finding.cause(format!("pool {} is paused", pool.object.name())))
    };
    let of_claim = pool.zip(waiter.claim).and_then(|(pool, claim)| {
        request_conflict(pools, waiter, pool, claim)
            .or_else(|| pin::finding(pools, pool, claim, &waiter.answer))
            .or_else(|| name_taken(pools, waiter, pool, claim))
    });
    if let Some(finding) = of_claim.or_else(|| pool_problem(pools, waiter)).or_else(halt).or_else(pool_pause)
    {
        return finding;
    }
    if let PoolState::Serving(pool) = waiter.pool_state(pools) {
        let finding = unserved(pools, waiter, pool);
        if !finding.fixes.is_empty()
            && let Some(risk) = risk_of_allocating(pools, waiter, pool)
        {
            return Finding { fixes: Vec::new(), ..finding }.hint(risk);
        }
        return finding;
    }
    let cause = format!("pool {} cannot be read", waiter.pool.name);
    let finding = waiter.finding(Code::CauseUnknown, "which could not be read in full", cause).warning();
    finding.hint("Ask someone with the role netplan-viewer in all namespaces to run this command.")
}

/// Why allocating an address for the waiter would be a risk, and so must not be printed as a fix.
fn risk_of_allocating(pools: &Pools, waiter: &Waiter, pool: &Pool) -> Option<Hint> {
    let fleet = &pools.ledger.fleet;
    let view = fleet.view(waiter.subject).or_else(|| Some(fleet.user_of(&waiter.claim?.object)?.0));
    if pools.overlaps_another(pool) {
        return Some(
            format!("Pool {} overlaps another. Run `check`, and fix that first.", pool.object.name()).into(),
        );
    }
    if view.is_some_and(|view| !pools.is_safe_for(view, pool)) {
        let pool = pool.object.name();
        let hint =
            format!("An address of pool {pool} is not known to be safe for it. `claim --dry-run` says why.");
        return Some(hint.into());
    }
    let waiting = pools.demands().get(pool.key())?.waiting;
    (waiting > 1 && pools.free_count(pool) == Some(1)).then(|| {
        let grow = grow_command(pools.inventory, &waiter.subject.namespace, pool.key());
        Hint::run(format!("{waiting} NICs wait for the pool's last address. Add addresses first"), grow)
    })
}

fn request_conflict(pools: &Pools, waiter: &Waiter, pool: &Pool, claim: &Claim) -> Option<Finding> {
    let entry = ClaimRecords::of(&pools.ledger.fleet, &claim.object.key)?;
    let address = entry.binding_request(pools.ledger)?;
    let conflict = entry.request_conflict(pools.ledger, pool)?;
    let message = format!("claim {} asks for {address}, but {conflict}", claim.object.name());
    let key = &claim.object.key;
    let other = Command::new("claim").target(claim_argument(pools, key)).namespace(&key.namespace);
    let finding = Finding::new(Code::RequestConflict, waiter.subject, message)
        .cause("its requested address is not available")
        .detail(&format!("it asks for {address}, but {conflict}"))
        .address(address);
    Some(finding.suggest("To give the claim another address", other.option("--address", "IP")))
}

/// The controller stops at the address that it would allocate next, if another pool has that object name.
fn name_taken(pools: &Pools, waiter: &Waiter, pool: &Pool, claim: &Claim) -> Option<Finding> {
    let ledger = pools.ledger;
    let rivals = ledger.name_rivals(pool);
    if rivals.is_empty() || !ledger.fleet.records_of(&claim.object.key).is_empty() {
        return None;
    }
    let lowest = || pool.reach().without(&ledger.recorded(pool)).lowest();
    let next = claim.requested.or(pool.pinned.get(claim.object.name()).copied()).or_else(lowest)?;
    let rival = rivals.into_iter().find(|rival| ledger.has_allocated(rival, next))?;
    Some(name_clash(waiter, pool, rival))
}

fn name_clash(waiter: &Waiter, pool: &Pool, rival: &Pool) -> Finding {
    let cause = format!("pools {} and {} share a namePrefix", pool.object.name(), rival.object.name());
    let problem = format!("but {}", pool.name_clash_with(rival));
    waiter.finding(Code::NamePrefixShared, problem, cause).hint(Pool::NAME_CLASH_CURE)
}

/// The pool has room and nothing is paused.
fn unserved(pools: &Pools, waiter: &Waiter, pool: &Pool) -> Finding {
    let Key { name, kind, .. } = pool.key();
    let answer = waiter.answer.clone();
    let error = waiter.claim.and_then(|claim| claim.error.as_deref());
    let silent =
        |problem| waiter.finding(Code::ProviderSilent, problem, format!("no answer from pool {name}"));
    let claim_kind = waiter.claim.map_or(claims::CLAIM, |claim| claim.object.key.kind.clone());
    let controller = Controller::of(pools.inventory, pool, &claim_kind);
    if controller == Controller::Expected
        && passing::is_pending(pools, waiter.claim, waiter.nic.and_then(|(view, _)| view.vm))
    {
        let cause = format!("pool {name} is yet to answer");
        return waiter.finding(Code::ClaimPending, "which is yet to answer", cause).severity(Severity::Info);
    }
    // `claim` would choose the highest free address, and refuse it.
    let rivals = pools.ledger.name_rivals(pool);
    if !rivals.is_empty()
        && let Some(next) =
            waiter.claim.and_then(|claim| claim.requested).or(pools.ledger.free(pool).highest())
        && let Some(rival) = rivals.into_iter().find(|rival| rival.can_allocate(next))
    {
        return name_clash(waiter, pool, rival);
    }
    let Some(ipam) = providers::ipam(kind) else {
        let hint =
            format!("Its addresses live in another system: read the log of the {kind} provider's manager.");
        let finding = silent("whose provider has not answered").hint(hint);
        return match error {
            Some(error) => finding.cause(format!("pool {name}: {error}")),
            None => finding,
        };
    };
    match controller {
        Controller::TooOld(Outdated { installed, needed, upgrade }) => {
            let problem = format!("but {installed} ignores Cluster API claims; {needed} serves them");
            let finding = waiter.finding(Code::ProviderTooOld, problem, format!("{installed} is too old"));
            finding.fixes([answer]).suggest(format!("For future claims, move to {needed} or later"), upgrade)
        }
        _ if error.is_some() && ipam.errors_stick() => {
            let problem = "which has room, but its controller never retries a claim that has failed";
            waiter
                .finding(Code::StaleError, problem, format!("old error; pool {name} has room"))
                .fixes([answer])
        }
        // Its API is served, so the provider is installed.
        Controller::NeverSeen => silent("which no controller has ever touched")
            .fixes([answer])
            .hint("For future claims, see that the provider's manager runs, and watches this namespace."),
        Controller::Expected if waiter.claim.is_none() => {
            silent("but the machine's controller has not created the claim")
                .cause("its claim has not been created")
                .fixes([answer])
                .hint("If this lasts, read the log of the infrastructure provider's manager.")
        }
        Controller::Expected => {
            let hint = match waiter.claim.filter(|claim| inventory::is_paused(&claim.object)) {
                Some(claim) => Hint::run(
                    "The claim itself is paused. Once the reason for the pause has passed, end it",
                    pause::unpause(&claim.object),
                ),
                None => {
                    "Look at the provider's manager first: it may be down, or watch only other namespaces."
                        .into()
                }
            };
            let finding = silent("which has room, but its controller has not answered");
            let answer = answer.flag("--without-controller");
            match ipam.admits_records(&claim_kind) {
                true => {
                    finding.hint(hint).suggest("While its webhook is up, you can answer in its place", answer)
                }
                false => finding.fixes([answer]).hint(hint),
            }
        }
    }
}
