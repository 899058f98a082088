//! Why a claim has no usable answer.

use super::machine::claim_command;
use super::pause;
use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{self, Claim, MachineView, Pool, Slot};
use crate::model::{PoolState, Pools, grow_command, is_stranded, pool_argument};
use crate::object::{Key, marks};
use crate::providers::{self, Controller, Outdated, claims};

/// Whoever waits on a pool: a claim, a NIC's pool reference, or both.
pub(super) struct Waiter<'a> {
    subject: &'a Key,
    pool: &'a Key,
    claim: Option<&'a Claim>,
    /// The NIC, if another source can be given to it.
    nic: Option<(&'a MachineView<'a>, usize)>,
    /// The command that answers it.
    answer: Command,
}

impl<'a> Waiter<'a> {
    pub fn of_slot(view: &'a MachineView<'a>, slot: &'a Slot) -> Self {
        let is_editable = view.overrides.get(slot.nic).is_none_or(|overrides| overrides.pools.is_empty());
        Self {
            subject: slot.claim.map_or(view.key(), |claim| &claim.object.key),
            pool: &slot.pool,
            claim: slot.claim,
            nic: is_editable.then_some((view, slot.nic)),
            answer: claim_command(view).option("--nic", slot.nic),
        }
    }

    fn finding(&self, code: Code, problem: impl std::fmt::Display) -> Finding {
        let who = self.claim.map_or("the NIC".into(), |claim| format!("claim {}", claim.object.name()));
        let said = self
            .claim
            .and_then(|claim| claim.error.as_ref())
            .map_or(String::new(), |error| format!(" (its controller says: {error})"));
        Finding::new(code, self.subject, format!("{who} waits on {}, {problem}{said}", self.pool))
    }

    /// Offers to move the NIC to one of `pools`.
    fn elsewhere(&self, finding: Finding, all: &Pools, pools: Vec<&Pool>) -> Finding {
        let Some((view, nic)) = self.nic else { return finding };
        let argument =
            |pool: &Pool| pool_argument(all.ledger.inventory(), &self.subject.namespace, pool.key());
        finding
            .fixes(pools.into_iter().map(|pool| {
                claim_command(view)
                    .option("--nic", nic)
                    .option("--pool", argument(pool))
                    .room(all.free_count(pool))
            }))
            .hint("The NIC can also take another source: --pool POOL, --address CIDR, --dhcp or --no-ip.")
    }

    /// Pools of the same family that suit the NIC's network.
    fn substitutes<'p>(&self, pools: &Pools<'p>) -> Vec<&'p Pool> {
        let network = self.nic.and_then(|(view, nic)| Some(view.nics.get(nic)?.network.as_str()));
        let family = pools.ledger.inventory().pool(self.pool).and_then(Pool::family);
        let mut suitable =
            network.map(|network| pools.for_network(&self.subject.namespace, network)).unwrap_or_default();
        suitable.retain(|pool| family.is_none() || pool.family() == family);
        suitable
    }
}

/// For a claim that no held NIC accounts for.
pub(super) fn finding(
    pools: &Pools,
    claim: &Claim,
    user: Option<(&MachineView, Option<usize>)>,
) -> Option<Finding> {
    let key = &claim.object.key;
    let answer = Command::new("claim").target(claim_argument(pools, key)).namespace(&key.namespace);
    let waiter = Waiter { subject: key, pool: &claim.pool, claim: Some(claim), nic: None, answer };
    let finding = match user {
        Some((view, _)) if is_stranded(view, &view.nics, claim) => stranded(view, claim),
        _ if claim.answer.is_some() => dangling(pools, &waiter, claim)?,
        // An interrupted run left it, and the NIC's own finding leads to the rerun.
        Some(_) if marks::is_ours(&claim.object) => return None,
        _ => unanswered(pools, &waiter),
    };
    let finding = Finding {
        since: claim.object.created,
        ..finding.cluster(claim.cluster.as_deref()).pool(&claim.pool)
    };
    Some(match user {
        Some((view, nic)) => finding.machine(view, nic),
        None => finding,
    })
}

/// `claim/NAME`, or the kind where two kinds of claim share the name.
fn claim_argument(pools: &Pools, claim: &Key) -> String {
    match pools.ledger.inventory().claims.named(&claim.namespace, &claim.name).count() {
        0 | 1 => format!("claim/{}", claim.name),
        _ => claim.kind_and_name(),
    }
}

fn stranded(view: &MachineView, claim: &Claim) -> Finding {
    let message = format!(
        "no NIC refers to claim {} any more, yet it would take an address and outlive the machine",
        claim.object.name()
    );
    Finding::new(Code::ClaimStranded, &claim.object.key, message)
        .severity(Severity::Warning)
        .cause("an old claim was left behind")
        .fixes([claim_command(view)])
}

pub(super) fn dangling(pools: &Pools, waiter: &Waiter, claim: &Claim) -> Option<Finding> {
    let inventory = pools.ledger.inventory();
    let record = claim.answer.as_ref().filter(|record| inventory.records.get(record).is_none())?;
    if let Some(malformed) = inventory.malformed.get(record) {
        let finding = Finding::new(
            Code::AddressUnusable,
            waiter.subject,
            format!("its address object {} is malformed: {}", record.name, malformed.problem),
        );
        return Some(
            waiter.elsewhere(
                finding
                    .cause("the pool's answer is unusable")
                    .hint(format!("Delete {record}, then answer the claim again.")),
                pools,
                Vec::new(),
            ),
        );
    }
    if !inventory.is_missing(record) {
        return None;
    }
    let message = format!(
        "claim {} was answered with the address object {}, which no longer exists",
        claim.object.name(),
        record.name
    );
    let finding =
        Finding::new(Code::AddressMissing, waiter.subject, message).cause("its address object is gone");
    let user =
        pools.ledger.fleet.user_of(&claim.object).map(|(view, _)| view).filter(|view| view.has_booted());
    Some(match pools.state(waiter.pool, Some(&claim.object.key)) {
        PoolState::Serving(pool) if pool.layout.is_some() => {
            match user.map(|view| view.reported().find(|address| pool.can_allocate(*address))) {
                Some(None) => finding.suggest(
                    "Name the address that the machine uses",
                    waiter.answer.clone().option("--address", "IP"),
                ),
                _ => finding.fixes([waiter.answer.clone()]),
            }
        }
        _ => finding.hint(format!("Restore it, or make {} serve again.", waiter.pool)),
    })
}

/// What is wrong with the pool itself.
pub(super) fn pool_problem(pools: &Pools, waiter: &Waiter) -> Option<Finding> {
    let (reference, namespace) = (waiter.pool, &waiter.subject.namespace);
    let (finding, substitutes) = match pools.state(reference, waiter.claim.map(|claim| &claim.object.key)) {
        PoolState::Serving(_) | PoolState::Unknown => return None,
        PoolState::NoApi => {
            let advice = "Correct the reference's apiGroup and kind, or install the provider";
            let hint = match providers::ipam(&reference.kind) {
                Some(ipam) => Hint::run(advice, ipam.install_command()),
                None => format!("{advice}.").into(),
            };
            let finding = waiter
                .finding(
                    Code::ProviderMissing,
                    format!("but the cluster has no API for {}", reference.kind.qualified()),
                )
                .cause(format!("no API for {}", reference.kind))
                .hint(hint);
            (finding, pools.named_like(namespace, reference))
        }
        PoolState::Missing => {
            let inventory = pools.ledger.inventory();
            let absent = if inventory.coverage.is_live { "does not exist" } else { "is not in the files" };
            let others = inventory
                .pools_for(namespace)
                .map(|pool| pool.object.name())
                .filter(|name| *name != reference.name);
            let finding = waiter
                .finding(
                    Code::PoolMissing,
                    format!("which {absent}{}", words::did_you_mean(&reference.name, others)),
                )
                .cause(format!("pool {} {absent}", reference.name))
                .hint(format!("Creating {reference} also serves the claim."));
            (finding, pools.named_like(namespace, reference))
        }
        PoolState::Invalid(problem) => {
            let edit = Command::kubectl("edit", reference);
            let finding = waiter.finding(Code::PoolInvalid, format!("which is invalid: {problem}"));
            (
                finding
                    .cause(format!("pool {} is invalid", reference.name))
                    .suggest(format!("Mend the pool ({problem})"), edit),
                Vec::new(),
            )
        }
        PoolState::Exhausted(pool) => {
            let grow = grow_command(pools.ledger.inventory(), namespace, pool.key());
            let finding = waiter
                .finding(Code::PoolExhausted, "which has no free address")
                .cause(format!("pool {} is exhausted", reference.name))
                .suggest("Add addresses", grow);
            (finding, waiter.substitutes(pools))
        }
    };
    Some(waiter.elsewhere(finding, pools, substitutes))
}

pub(super) fn unanswered(pools: &Pools, waiter: &Waiter) -> Finding {
    let inventory = pools.ledger.inventory();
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
        Some(
            pause::paused_object(Code::PoolPaused, waiter.subject, &pool.object)
                .cause(format!("pool {} is paused", pool.object.name())),
        )
    };
    if let Some(finding) = pool_problem(pools, waiter).or_else(halt).or_else(pool_pause) {
        return finding;
    }
    match pools.state(waiter.pool, Some(waiter.subject)) {
        PoolState::Serving(pool) => unserved(pools, waiter, pool),
        _ => waiter
            .finding(Code::CauseUnknown, "which could not be read in full")
            .severity(Severity::Warning)
            .cause(format!("pool {} cannot be read", waiter.pool.name))
            .hint("Ask someone with the role netplan-viewer in all namespaces to run this command."),
    }
}

/// The pool has room and nothing is paused.
fn unserved(pools: &Pools, waiter: &Waiter, pool: &Pool) -> Finding {
    let name = pool.object.name();
    let error = waiter.claim.and_then(|claim| claim.error.as_deref());
    let Some(ipam) = providers::ipam(&pool.key().kind) else {
        let finding = waiter.finding(Code::ProviderSilent, "whose provider has not answered");
        return finding
            .cause(
                error.map_or(format!("no answer from pool {name}"), |error| format!("pool {name}: {error}")),
            )
            .hint(format!(
                "Its addresses live in another system: read the log of the {} provider's manager.",
                pool.key().kind
            ));
    };
    let kind = waiter.claim.map_or(claims::CLAIM, |claim| claim.object.key.kind.clone());
    let install = ipam.install_command();
    let silent =
        |problem| waiter.finding(Code::ProviderSilent, problem).cause(format!("no answer from pool {name}"));
    match Controller::of(pools.ledger.inventory(), pool, &kind) {
        Controller::TooOld(Outdated { installed, needed, upgrade }) => waiter
            .finding(
                Code::ProviderTooOld,
                format!("but {installed} ignores Cluster API claims; {needed} serves them"),
            )
            .cause(format!("{installed} is too old"))
            .fixes([waiter.answer.clone()])
            .suggest(format!("For future claims, move to {needed} or later"), upgrade),
        _ if error.is_some() && ipam.errors_stick() => waiter
            .finding(
                Code::StaleError,
                "which has room, but its controller never retries a claim that has failed",
            )
            .cause(format!("old error; pool {name} has room"))
            .fixes([waiter.answer.clone()]),
        Controller::NeverSeen => silent("which no controller has ever touched")
            .fixes([waiter.answer.clone()])
            .suggest("For future claims, install the provider", install),
        Controller::Expected if waiter.claim.is_none() => {
            silent("but the machine's controller has not created the claim")
                .cause("its claim has not been created")
                .fixes([waiter.answer.clone()])
                .hint("If this lasts, read the log of the infrastructure provider's manager.")
        }
        Controller::Expected => {
            let finding = silent("which has room, but its controller has not answered")
                .fixes([waiter.answer.clone().flag("--without-controller")]);
            match waiter.claim.filter(|claim| inventory::is_paused(&claim.object)) {
                Some(claim) => finding.suggest(
                    "The claim itself is paused. Once the reason for the pause has passed, end it",
                    pause::unpause(&claim.object),
                ),
                None => finding.hint(
                    "Look at the provider's manager first: it may be down, or watch only other namespaces.",
                ),
            }
        }
    }
}
