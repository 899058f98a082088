//! Why a claim has no usable answer.

use super::machine::offered;
use super::passing;
use super::unanswered::unanswered;
use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::{Claim, Generator, MachineView, Pool, Slot};
use crate::model::evidence::Evidence;
use crate::model::servers::Loss;
use crate::model::{
    Offer, PoolState, Pools, claim_command, create_command, grow_command, is_stranded, pool_argument,
    record_command, servers,
};
use crate::object::marks::Purpose;
use crate::object::{Key, marks};
use crate::providers::{self};

/// Whoever waits on a pool: a claim, a NIC's pool reference, or both.
pub(super) struct Waiter<'a> {
    pub subject: &'a Key,
    pub pool: &'a Key,
    pub claim: Option<&'a Claim>,
    /// The NIC, if another source can be given to it.
    pub nic: Option<(&'a MachineView<'a>, usize)>,
    /// The machine, if its pools come from a data template.
    server: Option<&'a MachineView<'a>>,
    /// The command that answers it.
    pub answer: Command,
}

impl<'a> Waiter<'a> {
    pub fn of_slot(view: &'a MachineView<'a>, slot: &'a Slot) -> Self {
        let is_editable = view.overrides.get(slot.nic).is_none_or(|overrides| overrides.pools.is_empty())
            && view.nics.get(slot.nic).is_some_and(|nic| slot.index >= nic.fixed_pools());
        Self {
            subject: slot.claim.map_or(view.key(), |claim| &claim.object.key),
            pool: &slot.pool,
            claim: slot.claim,
            nic: is_editable.then_some((view, slot.nic)),
            server: None,
            answer: claim_command(view).option("--nic", slot.nic),
        }
    }

    pub fn finding(&self, code: Code, problem: impl std::fmt::Display, cause: String) -> Finding {
        let who = self.claim.map_or("the NIC".into(), |claim| format!("claim {}", claim.object.name()));
        let error = self.claim.and_then(|claim| claim.error.as_ref());
        let said = error.map_or(String::new(), |error| format!(" (its controller says: {error})"));
        Finding::new(code, self.subject, format!("{who} waits on {}, {problem}{said}", self.pool))
            .cause(cause)
    }

    pub fn pool_state<'p>(&self, pools: &Pools<'p>) -> PoolState<'p> {
        pools.state(self.pool, self.claim.map(|claim| &claim.object.key))
    }

    /// Offers to move the NIC to another pool.
    fn elsewhere(&self, finding: Finding, all: &Pools, mut offers: Vec<Offer>) -> Finding {
        if let Some(view) = self.server {
            let guess =
                offers.first().map(|it| pool_argument(all.inventory, &view.key().namespace, it.pool.key()));
            let link = view.link_on(self.pool);
            return finding.hint(servers::repoint_hint(view, link, guess.as_deref().unwrap_or("POOL")));
        }
        let Some((view, nic)) = self.nic else { return finding };
        offers.retain(|offer| all.networks().evidence(view, nic, offer.pool) != Evidence::Against);
        offers.retain(|offer| all.suits(view, nic, offer.pool));
        // In a manifest the old claim stays, so the new pool's controller chooses the address.
        let is_unsafe =
            |offer: &Offer| view.infra.object.is_from_file() && all.exposed_address(offer.pool).is_some();
        let mut finding = finding;
        if self.claim.is_some() && offers.iter().any(is_unsafe) {
            offers.retain(|offer| !is_unsafe(offer));
            finding = finding.suggest(
                "Another pool would suit, once it has recorded its addresses that are in use",
                record_command(&view.key().namespace),
            );
        }
        let hint = match providers::takes_only_pools(&view.key().kind) {
            true => "The NIC can also take another pool: --pool POOL.",
            false => "The NIC can also take another source: --pool POOL, --address CIDR, --dhcp or --no-ip.",
        };
        finding.offers(offers.into_iter().map(|offer| offered(all, view, nic, offer))).hint(hint)
    }

    /// Pools of the same family that suit the NIC's network.
    fn substitutes<'p>(&self, pools: &Pools<'p>) -> Vec<Offer<'p>> {
        let family = pools.inventory.pool(self.pool).and_then(Pool::family);
        let mut suitable = self.nic.map(|(view, nic)| pools.offers(view, nic)).unwrap_or_default();
        suitable.retain(|offer| family.is_none() || offer.pool.family() == family);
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
    let server = user.map(|(view, _)| view).filter(|view| view.server.is_some());
    let waiter = Waiter { subject: key, pool: &claim.pool, claim: Some(claim), nic: None, server, answer };
    let loss = server.and_then(|view| servers::loss_of_claim(&pools.ledger.fleet, view, key));
    let finding = match user {
        Some((view, _)) if matches!(loss, Some((_, Loss::Address(_)))) => lost(pools, view, claim),
        Some((view, _)) if is_stranded(view, &view.nics, claim) => stranded(view, claim),
        _ if claim.answer.is_some() => dangling(pools, &waiter, claim)?,
        // An interrupted run left it, and the NIC's own finding leads to the rerun.
        Some(_) if marks::is_ours(&claim.object) => return None,
        _ => unanswered(pools, &waiter),
    };
    let finding = passing::unless_moving(pools, claim, finding)?;
    let mut finding = finding.cluster(claim.cluster.as_deref()).pool(&claim.pool);
    finding.since = claim.object.created;
    Some(match user {
        Some((view, nic)) => finding.machine(view, nic).link(view.link_on(&claim.pool)),
        None => finding,
    })
}

/// `claim/NAME`, or the kind where two kinds of claim share the name.
pub(super) fn claim_argument(pools: &Pools, claim: &Key) -> String {
    match pools.inventory.claims.named(&claim.namespace, &claim.name).count() {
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
        .warning()
        .cause("an old claim was left behind")
        .fixes([claim_command(view)])
}

/// The machine runs already, so its claim must get the same address again and no other.
fn lost(pools: &Pools, view: &MachineView, claim: &Claim) -> Finding {
    let message = format!("claim {} has lost the address on which the machine runs", claim.object.name());
    Finding::new(Code::AddressMissing, &claim.object.key, message)
        .cause("its address object is gone")
        .hints(servers::restore_hints(pools.inventory, view, &claim.pool))
}

pub(super) fn dangling(pools: &Pools, waiter: &Waiter, claim: &Claim) -> Option<Finding> {
    let inventory = pools.inventory;
    let record = claim.answer.as_ref().filter(|record| inventory.records.get(record).is_none())?;
    if let Some(malformed) = inventory.malformed.get(record) {
        if malformed.may_be_valid {
            return None;
        }
        let message = format!("its address object {} is malformed: {}", record.name, malformed.problem);
        let finding = Finding::new(Code::AddressUnusable, waiter.subject, message)
            .cause("the pool's answer is unusable");
        let finding = finding.hint(format!("Delete {record}, then answer the claim again."));
        return Some(waiter.elsewhere(finding, pools, Vec::new()));
    }
    if !inventory.is_missing(record) {
        return None;
    }
    let name = claim.object.name();
    let gone = &record.name;
    let message = format!("claim {name} was answered with the address object {gone}, which no longer exists");
    let fleet = &pools.ledger.fleet;
    let finding = Finding::new(Code::AddressMissing, waiter.subject, message);
    let finding =
        Finding { address: fleet.lost_address(claim), ..finding.cause("its address object is gone") };
    let user = fleet.user_of(&claim.object).map(|(view, _)| view).filter(|view| view.is_configured());
    let pool = match pools.state(waiter.pool, Some(&claim.object.key)) {
        PoolState::Serving(pool) if pool.layout.is_some() => pool,
        _ => return Some(finding.hint(format!("Restore it, or make {} serve again.", waiter.pool))),
    };
    let answer = waiter.answer.clone();
    let is_set_apart = matches!(Purpose::of(&claim.object), Some(Purpose::Reservation | Purpose::Endpoint));
    if finding.address.is_none()
        && (is_set_apart
            || user.is_some_and(|view| !view.reported().any(|address| pool.can_allocate(address))))
    {
        return Some(finding.suggest("Name the address that is in use", answer.option("--address", "IP")));
    }
    Some(finding.fixes([answer]))
}

/// What is wrong with the pool itself.
pub(super) fn pool_problem(pools: &Pools, waiter: &Waiter) -> Option<Finding> {
    let reference = waiter.pool;
    let name = &waiter.pool.name;
    let namespace = &waiter.subject.namespace;
    let pool = pools.inventory.pool(reference);
    if let Some(generator) = pool.and_then(Pool::awaited_generator) {
        return Some(not_generated(pools, waiter, generator));
    }
    let (finding, substitutes) = match waiter.pool_state(pools) {
        PoolState::Serving(_) | PoolState::Unknown => return None,
        PoolState::NoApi => {
            let advice = "Correct the reference's apiGroup and kind, or install the provider";
            let hint = match providers::ipam(&reference.kind) {
                Some(ipam) => Hint::run(advice, ipam.install_command()),
                None => format!("{advice}.").into(),
            };
            let problem = format!("but the cluster has no API for {}", reference.kind.qualified());
            let finding = waiter
                .finding(Code::ProviderMissing, problem, format!("no API for {}", reference.kind))
                .hint(hint);
            (finding, pools.named_like(namespace, reference))
        }
        PoolState::Missing => {
            let inventory = pools.inventory;
            let absent = if inventory.coverage.is_live { "does not exist" } else { "is not in the files" };
            let others = inventory.pools_for(namespace).map(|pool| pool.object.name());
            let guess = words::did_you_mean(name, others.filter(|other| other != name));
            let problem = format!("which {absent}{guess}");
            let cause = format!("pool {name} {absent}");
            let needs_pool = providers::habits(&waiter.subject.kind).is_some_and(|it| it.claims_need_pool);
            let hint = match needs_pool {
                true => {
                    format!("No claim is made until its pool exists, so creating {reference} also cures it")
                }
                false => format!("Creating {reference} also serves the claim"),
            };
            let hint = create_command(reference).map_or(format!("{hint}.").into(), |it| Hint::run(&hint, it));
            let finding = waiter.finding(Code::PoolMissing, problem, cause).hint(hint);
            (finding, pools.named_like(namespace, reference))
        }
        PoolState::Invalid(problem) => {
            let edit = Command::kubectl("edit", pool.map_or(reference, Pool::defined_by));
            let cause = format!("pool {name} is invalid");
            let finding = waiter.finding(Code::PoolInvalid, format!("which is invalid: {problem}"), cause);
            (finding.suggest(format!("Mend the pool ({problem})"), edit), Vec::new())
        }
        PoolState::Exhausted(pool) => {
            let grow = grow_command(pools.inventory, namespace, pool.key());
            let cause = format!("pool {name} is exhausted");
            let finding = waiter.finding(Code::PoolExhausted, "which has no free address", cause);
            let is_behind = pool.reach().size() > pool.layout.as_ref().map_or(0, |it| it.allocatable.size());
            let lag = "has more addresses, which its controller has not passed on";
            let finding = match is_behind {
                true => finding.hint(format!(
                    "{} {lag}: see that it runs, and that the cluster is not paused.",
                    pool.defined_by()
                )),
                false => finding.suggest("The cure is to add addresses", grow),
            };
            (finding, waiter.substitutes(pools))
        }
    };
    Some(waiter.elsewhere(finding, pools, substitutes))
}

fn not_generated(pools: &Pools, waiter: &Waiter, generator: &Generator) -> Finding {
    let key = &generator.key;
    let name = &waiter.pool.name;
    if !generator.awaits_endpoint {
        let problem = format!("which {key} has not generated");
        let finding = waiter.finding(Code::PoolMissing, problem, format!("pool {name} is not generated yet"));
        return finding
            .suggest("If this lasts, see what its controller reports", Command::kubectl("describe", key));
    }
    let problem = format!("which {key} generates only once it has a control-plane endpoint");
    let finding = waiter.finding(Code::EndpointMissing, problem, "no endpoint, and so no pools".into());
    let cluster = pools.inventory.cluster_on(key);
    match cluster
        .filter(|it| it.control_plane.as_ref().is_none_or(|plane| !providers::is_hosted(&plane.kind)))
    {
        Some(it) => finding
            .suggest("Bring one", Command::on("byo-endpoint", &it.object.key).option("--address", "IP")),
        None => finding.hint("Its control plane gives it one: see what that waits for."),
    }
}
