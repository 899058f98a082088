//! Allocates addresses: creates the claim and the IPAddress, waits for the IPAM controller, verifies, and
//! commits. All jobs of a batch take each step together.
//!
//! This is safe because every contender creates its IPAddress before it lists, and withdraws if it sees
//! another IPAddress for the address. So at most one of two such IPAddresses can be committed. The IPAM
//! controller's response proves that its cache has the IPAddress, and that whatever it allocated earlier is
//! in the list.

mod attempt;
mod choice;

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};

use self::attempt::{Attempt, Stage};
use super::writer::{Poll, Writer};
use super::{Run, Runner, each};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::{Inventory, Pool};
use crate::load;
use crate::object::Key;
use crate::plan::Step;
use crate::providers::{Controller, decode};
use crate::store::CONCURRENCY;

const MOST_ROUNDS: u32 = 60;
/// The IPAM controller may not have reconciled a pool this young yet.
const YOUNG_POOL_SECONDS: i64 = 60;

pub struct Allocating<'a> {
    runner: &'a Runner<'a>,
    has_looked_again: bool,
    /// The pools that an IPAM controller has first reconciled since they were read.
    newly_reconciled: HashSet<Key>,
    /// The pools whose unresponsive IPAM controller the user has agreed to bypass.
    bypassed: HashSet<Key>,
}

impl<'a> Allocating<'a> {
    pub fn new(runner: &'a Runner<'a>) -> Self {
        Self { runner, has_looked_again: false, newly_reconciled: HashSet::new(), bypassed: HashSet::new() }
    }

    /// Allocates the addresses of the runs whose next step is an allocation.
    pub async fn allocate(&mut self, mut runs: Vec<&mut Run>) {
        runs.retain(|run| matches!(run.remaining.front(), Some(Step::Allocate(_))));
        let mut attempts = Vec::new();
        for (owner, run) in runs.iter().enumerate() {
            if let Some(Step::Allocate(allocations)) = run.remaining.front() {
                for mut allocation in allocations.iter().cloned() {
                    let alike = allocations.iter().filter(|other| {
                        other.choice == allocation.choice && other.annotations == allocation.annotations
                    });
                    let allies: Vec<_> = alike.map(|other| other.claim.name.clone()).collect();
                    allocation.own_claims.extend(allies);
                    attempts.push(Attempt::new(owner, allocation));
                }
            }
        }
        match self.runner.writer() {
            Some(writer) => {
                if let Err(failure) = self.rounds(&writer, &mut attempts).await {
                    let unfinished = attempts.iter_mut().filter(|attempt| !attempt.is_over());
                    unfinished.for_each(|attempt| attempt.stage = Stage::Failed(failure.clone()));
                }
            }
            None => attempts.iter_mut().for_each(|it| {
                let done = self.runner.allocate_in_files(&it.allocation, &runs[it.owner].job.subject);
                it.stage = done.map_or_else(Stage::Failed, |_| Stage::Allocated)
            }),
        }
        for attempt in attempts {
            let Some(run) = runs.get_mut(attempt.owner) else { continue };
            let claim = &attempt.allocation.claim;
            let assignment = attempt.assignment.as_ref();
            let allocated = assignment.map(|it| format!("allocated {} for {claim}", it.address()));
            match attempt.stage {
                Stage::Failed(failure) => {
                    let left = || {
                        format!("created {}, whose address is not confirmed yet", attempt.allocation.claim)
                    };
                    run.done.extend(attempt.has_written.then(left));
                    run.failure = Some(failure);
                }
                _ => {
                    run.done.extend(allocated);
                    run.assignments.extend(attempt.assignment.map(|it| (attempt.allocation.claim, it)));
                }
            }
        }
        runs.iter_mut().filter(|run| run.failure.is_none()).for_each(|run| drop(run.remaining.pop_front()));
    }

    async fn rounds(&mut self, writer: &Writer<'_>, attempts: &mut [Attempt]) -> Result<()> {
        let coverage = self.runner.coverage();
        let inventory = self.runner.inventory;
        self.recheck_new_pools(writer, attempts).await?;
        for round in 0..MOST_ROUNDS {
            for attempt in attempts.iter_mut() {
                let pool = attempt.allocation.pool.key();
                let controller = &attempt.allocation.controller;
                attempt.bypasses_controller = self.bypassed.contains(pool)
                    || *controller != Controller::Expected && !self.newly_reconciled.contains(pool);
            }
            let chosen = at(attempts, Stage::Chosen);
            advance(writer, "Allocating addresses", chosen, async |it| it.create(writer, coverage).await)
                .await;
            self.await_bindings(writer, attempts).await?;
            let complete = async |it: &mut Attempt| it.complete_allocations(writer, coverage).await;
            advance(writer, "Allocating addresses", at(attempts, Stage::Bound), complete).await;
            writer.interrupt.check()?;
            let current = read_pools(writer, at(attempts, Stage::Complete)).await?;
            let ip_addresses = choice::CurrentAllocations::new(&current, inventory);
            let verify = async |it: &mut Attempt| it.verify_and_commit(writer, &ip_addresses).await;
            advance(writer, "Verifying addresses", at(attempts, Stage::Complete), verify).await;
            let collided = attempts.iter_mut().filter(|it| matches!(it.stage, Stage::Collided(_))).collect();
            advance(writer, "Resolving address conflicts", collided, async |it| {
                it.withdraw_after_collision(writer, round).await
            })
            .await;
            if attempts.iter().all(Attempt::is_over) {
                return Ok(());
            }
            let pause = fastrand::u64(20..=100 + 100 * u64::from(round.min(8)));
            tokio::time::sleep(Duration::from_millis(pause)).await;
            writer.interrupt.check()?;
            let current = read_pools(writer, at(attempts, Stage::Open)).await?;
            choice::choose_again(attempts, &choice::CurrentAllocations::new(&current, inventory));
        }
        Err(refusal!("could not allocate an address, because other clients kept taking the same addresses")
            .hint("Try again when fewer clients are allocating from the pool."))
    }

    async fn recheck_new_pools(&mut self, writer: &Writer<'_>, attempts: &[Attempt]) -> Result<()> {
        let unseen =
            attempts.iter().map(|it| &it.allocation).filter(|it| it.controller == Controller::NeverSeen);
        let now = jiff::Timestamp::now();
        let is_young =
            |pool: &&Pool| pool.object.age_seconds(now).is_some_and(|age| age < YOUNG_POOL_SECONDS);
        let young: BTreeSet<_> = unseen.map(|it| &*it.pool).filter(is_young).map(Pool::key).collect();
        if !young.is_empty() && !std::mem::replace(&mut self.has_looked_again, true) {
            self.runner.observer.begin("Checking whether an IPAM controller handles the new pool", 1);
            tokio::time::sleep(writer.timeouts.second_look).await;
        }
        for key in young {
            let seen = writer.look_at(key).await?;
            self.newly_reconciled
                .extend(seen.pools.iter().filter(|pool| pool.was_reconciled).map(|pool| pool.key().clone()));
        }
        Ok(())
    }

    async fn await_bindings(&mut self, writer: &Writer<'_>, attempts: &mut [Attempt]) -> Result<()> {
        // A controller with a long queue is still running, so the timeout restarts with every response.
        let last_binding = Cell::new(Instant::now());
        let wait = async |attempt: &mut Attempt| {
            let mut poll = Poll::new(writer);
            loop {
                if let Some(stage) = attempt.read_binding(writer).await? {
                    last_binding.set(Instant::now());
                    return Ok(stage);
                }
                if last_binding.get().elapsed() >= attempt.timeout(writer) {
                    return attempt.on_controller_timeout();
                }
                poll.pause().await?;
            }
        };
        advance(writer, "Waiting for the IPAM controller", at(attempts, Stage::Created), wait).await;

        let silent = at(attempts, Stage::Created);
        let pools: BTreeSet<Key> =
            silent.iter().map(|attempt| attempt.allocation.pool.key().clone()).collect();
        if pools.is_empty() {
            return Ok(());
        }
        let may_bypass_controller =
            self.runner.observer.may_bypass_controller(&pools.iter().collect::<Vec<_>>())?;
        for attempt in silent {
            attempt.bypasses_controller = may_bypass_controller;
            let pool = attempt.allocation.pool.key();
            let failure =
                refusal!("the IPAM controller of {pool} has not responded, so the address is not confirmed")
                    .hint(
                        "Start the IPAM controller. Or add --without-controller if you are sure that it is \
                         stopped.",
                    );
            attempt.stage = if may_bypass_controller { Stage::Bound } else { Stage::Failed(failure) };
        }
        if may_bypass_controller {
            self.bypassed.extend(pools);
        }
        Ok(())
    }
}

async fn advance(
    writer: &Writer<'_>,
    activity: &str,
    attempts: Vec<&mut Attempt>,
    step: impl AsyncFn(&mut Attempt) -> Result<Stage>,
) {
    let work = async |it: &mut Attempt| it.stage = step(it).await.unwrap_or_else(Stage::Failed);
    each(writer.observer, activity, attempts, work).await;
}

fn at(attempts: &mut [Attempt], stage: Stage) -> Vec<&mut Attempt> {
    attempts.iter_mut().filter(|attempt| discriminant(&attempt.stage) == discriminant(&stage)).collect()
}

/// The attempts' pools and their IPAddresses, from a consistent read.
async fn read_pools(writer: &Writer<'_>, attempts: Vec<&mut Attempt>) -> Result<Inventory> {
    let mut lists = BTreeSet::new();
    let mut pools = BTreeSet::new();
    for allocation in attempts.iter().map(|attempt| &attempt.allocation) {
        if let Some(ipam) = allocation.ipam() {
            lists.extend(ipam.ip_address_kinds().iter().map(|kind| (kind, allocation.pool.scope())));
            pools.insert(allocation.pool.key());
        }
    }
    let unverified = |error| Failure::from(error).about("cannot verify the address");
    let due = lists.iter().filter(|(kind, namespace)| namespace.is_none() || !lists.contains(&(*kind, None)));
    let ip_addresses = stream::iter(due).map(|(kind, namespace)| load::current(writer.api, kind, *namespace));
    let ip_addresses: Vec<_> = ip_addresses.buffered(CONCURRENCY).try_concat().await.map_err(unverified)?;
    let documents = stream::iter(&pools).map(|key| writer.api.get(key)).buffered(CONCURRENCY);
    let documents: Vec<_> = documents.try_collect().await.map_err(unverified)?;

    let mut current = Inventory::default();
    ip_addresses.into_iter().for_each(|entry| entry.add_to(&mut current));
    for (key, document) in pools.iter().zip(documents) {
        decode::add_document(key, document.as_ref(), &mut current);
    }
    Ok(current)
}
