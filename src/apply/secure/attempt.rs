//! One address on its way through the protocol.

use std::time::Duration;

use serde_json::Value;

use super::choice::{Records, is_unsettled};
use crate::apply::handover::{check_claim, owner_for};
use crate::apply::release::{release, set_state, state_of};
use crate::apply::writer::{Writer, gone, rejection, uid};
use crate::failure::{Failure, Result};
use crate::inventory::{CLUSTER_LABEL, Coverage, Lease};
use crate::object::marks::{self, State};
use crate::object::{Key, json};
use crate::plan::{Grant, Release, Wish};
use crate::providers::{Controller, Draft, Ipam, claims};
use crate::store::{Commit, Part};
use crate::{interrupt, load};

/// How often a named address is tried again when its rival was also only trying.
const ROUNDS_FOR_NAMED: u32 = 5;

pub enum Stage {
    /// Needs an address to try.
    Open,
    Chosen,
    Recorded,
    /// The controller has answered, or is not waited for.
    Answered,
    /// Every record exists.
    Complete,
    Collided(Collision),
    Secured,
    Failed(Failure),
}

pub struct Collision {
    reason: String,
    /// The rival may give way too.
    may_pass: bool,
}

pub struct Attempt {
    /// The position of its run in the batch.
    pub owner: usize,
    pub grant: Grant,
    pub lease: Option<Lease>,
    pub stage: Stage,
    pub answers_itself: bool,
    /// Something of it is in the cluster.
    pub has_written: bool,
    claim: Option<Value>,
    /// Its record first, then any twin.
    records: Vec<(Key, Value)>,
    /// The record that the claim's status names.
    answer: Option<Key>,
    complaint: Option<String>,
}

impl Attempt {
    pub fn new(owner: usize, grant: Grant) -> Self {
        let lease = grant.expected_lease();
        Self {
            owner,
            grant,
            lease,
            stage: Stage::Chosen,
            answers_itself: false,
            has_written: false,
            claim: None,
            records: Vec::new(),
            answer: None,
            complaint: None,
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Secured | Stage::Failed(_))
    }

    pub fn proceed(&mut self, next: Result<Stage>) {
        self.stage = next.unwrap_or_else(Stage::Failed);
    }

    /// The first object to be created and the last to be deleted carries the state.
    fn is_marked_on_claim(&self) -> bool {
        self.grant.ipam().is_none_or(|ipam| ipam.names_by_address())
    }

    fn marked(&self) -> Option<(&Key, &Value)> {
        if self.is_marked_on_claim() {
            Some((&self.grant.claim, self.claim.as_ref()?))
        } else {
            self.records.first().map(|(key, record)| (key, record))
        }
    }

    pub async fn record(&mut self, writer: &Writer<'_>, coverage: &Coverage) -> Result<Stage> {
        interrupt::check()?;
        let grant = self.grant.clone();
        let Some((ipam, lease)) = grant.ipam().zip(self.lease.clone()) else {
            self.keep_claim(writer.ensure(&claims::claim_draft(&grant.final_order(coverage))).await?)?;
            return Ok(Stage::Recorded);
        };
        let existing = if grant.is_exposed { writer.api.get(&grant.claim).await? } else { None };
        let is_own_owner =
            grant.owner.as_ref().is_some_and(|owner| owner.key(&grant.claim.namespace) == grant.claim);
        if is_own_owner
            && existing.as_ref().and_then(uid) != grant.owner.as_ref().map(|owner| owner.uid.as_str())
        {
            return Err(gone(&grant.claim));
        }
        let order = if grant.is_exposed { grant.final_order(coverage) } else { grant.order(coverage) };
        for mut draft in ipam.request(&order, &lease) {
            let is_claim = draft.key == grant.claim;
            if is_claim == self.is_marked_on_claim() && !grant.is_exposed {
                set_state(&mut draft.document, State::Tentative);
            }
            if is_claim {
                let claim = match existing.clone() {
                    Some(claim) => claim,
                    None => writer.ensure(&draft).await?,
                };
                self.keep_claim(claim)?;
            } else if let Some(collision) = self.add_record(writer, &draft).await? {
                return Ok(collision);
            }
        }
        if ipam.names_by_address() {
            self.aim(writer, ipam, &lease).await?;
        }
        Ok(if self.answers_itself { Stage::Answered } else { Stage::Recorded })
    }

    fn keep_claim(&mut self, claim: Value) -> Result<()> {
        check_claim(&self.grant, &claim)?;
        let seen = load::single(&self.grant.claim, Some(&claim));
        if let Some(found) = seen.claims.iter().next() {
            // Somebody else made it, so somebody waits on it.
            self.grant.is_exposed |= !marks::is_ours(&found.object);
            (self.answer, self.complaint) = (found.answer.clone(), found.error.clone());
        }
        self.has_written |= !self.grant.is_exposed;
        self.claim = Some(claim);
        Ok(())
    }

    async fn add_record(&mut self, writer: &Writer<'_>, draft: &Draft) -> Result<Option<Stage>> {
        let document = writer.ensure(draft).await?;
        self.keep_record(&draft.key, document)
    }

    /// Takes a record as the attempt's own if it is: an earlier run or the controller may have made it.
    fn keep_record(&mut self, key: &Key, document: Value) -> Result<Option<Stage>> {
        let seen = load::single(key, Some(&document));
        let record = seen
            .records
            .iter()
            .next()
            .ok_or_else(|| Failure::refused(format!("{key} exists, and is malformed")))?;
        let is_own = record.claim == self.grant.claim && record.pool.name == self.grant.pool.key().name;
        let is_going = record.object.is_deleting() || State::of(&record.object) == Some(State::Withdrawn);
        if !is_own && self.is_marked_on_claim() {
            let reason = format!("{} is recorded for claim {}", record.address, record.claim.name);
            return Ok(Some(Stage::Collided(Collision { reason, may_pass: false })));
        }
        if !is_own || is_going {
            return Err(Failure::refused(format!(
                "{key} exists, but is for something else or is being deleted"
            )));
        }
        if self.lease.as_ref().is_none_or(|lease| lease.address() != record.address) {
            if let Wish::Exact(wanted) = self.grant.wish {
                return Err(Failure::refused(format!(
                    "claim {} has been given {}, not {wanted}",
                    self.grant.claim.name, record.address
                )));
            }
            self.lease = self.grant.pool.lease(record.address).or_else(|| record.lease());
        }
        self.records.retain(|(known, _)| known != key);
        self.records.push((key.clone(), document));
        self.has_written |= !self.grant.is_exposed;
        Ok(None)
    }

    /// Makes a claim that existed ask for the address, and be looked at afresh.
    async fn aim(&mut self, writer: &Writer<'_>, ipam: &dyn Ipam, lease: &Lease) -> Result<()> {
        let is_served = match &self.answer {
            Some(record) => writer.api.get(record).await?.is_some(),
            None => false,
        };
        let (key, Some(claim)) = (self.grant.claim.clone(), self.claim.as_ref().filter(|_| !is_served))
        else {
            return Ok(());
        };
        let mut claim = writer
            .modify(&key, Part::Main, claim, |claim| ipam.amend(claim, &self.grant.pool, lease))
            .await?;
        if self.answer.is_some() || self.complaint.is_some() {
            let stale = claim.get("status").cloned();
            let clear = |claim: &mut Value| {
                if claim.get("status") == stale.as_ref() {
                    claims::clear_status(claim);
                }
            };
            claim = writer.modify(&key, Part::Status, &claim, clear).await?;
        }
        self.keep_claim(claim)
    }

    pub fn patience(&self, writer: &Writer) -> Duration {
        if self.grant.ipam().is_some() { writer.patience.answer } else { writer.patience.step }
    }

    /// The next stage, once the controller has spoken.
    pub async fn read_answer(&mut self, writer: &Writer<'_>) -> Result<Option<Stage>> {
        interrupt::check()?;
        self.keep_claim(writer.api.get(&self.grant.claim).await?.ok_or_else(|| gone(&self.grant.claim))?)?;
        Ok(
            match (
                &self.answer,
                self.complaint.as_ref().zip(self.grant.ipam().filter(|ipam| ipam.errors_stick())),
            ) {
                (Some(_), _) => Some(Stage::Answered),
                (None, Some((error, ipam))) => {
                    let reason = format!("the controller of {} says: {error}", self.grant.pool.key());
                    Some(if ipam.is_collision(error) {
                        Stage::Collided(Collision { reason, may_pass: false })
                    } else {
                        Stage::Failed(Failure::refused(reason))
                    })
                }
                (None, None) => None,
            },
        )
    }

    pub fn on_silence(&self) -> Result<Stage> {
        if self.grant.ipam().is_some() {
            return Ok(Stage::Recorded);
        }
        let said =
            self.complaint.as_ref().map_or(String::new(), |complaint| format!("; it says: {complaint}"));
        Err(Failure::refused(format!(
            "the provider of {} has not answered claim {}{said}",
            self.grant.pool.key(),
            self.grant.claim.name
        ))
        .hint("its addresses live in another system, so only its manager can answer; --timeout waits longer"))
    }

    /// Reads the record that the controller made or writes it instead, and adds the twin.
    pub async fn complete_records(&mut self, writer: &Writer<'_>, coverage: &Coverage) -> Result<Stage> {
        interrupt::check()?;
        if !self.is_marked_on_claim() {
            return match self
                .answer
                .as_ref()
                .filter(|answer| self.records.iter().all(|(own, _)| own != *answer))
            {
                Some(other) => Err(Failure::refused(format!(
                    "another controller answered claim {} with {other}",
                    self.grant.claim.name
                ))
                .hint(
                    "Metal3 serves claims by pool name alone: give pools of different kinds different names",
                )),
                None => Ok(Stage::Complete),
            };
        }
        let grant = self.grant.clone();
        let mut order = grant.order(coverage);
        order.owner = self.claim.as_ref().and_then(owner_for);
        let collision = match (self.answer.clone(), grant.ipam().zip(self.lease.clone())) {
            (Some(key), _) => {
                let document = writer.api.get(&key).await?.ok_or_else(|| gone(&key))?;
                self.keep_record(&key, document)?
            }
            (None, Some((ipam, lease))) => self.add_record(writer, &ipam.record(&order, &lease)).await?,
            (None, None) => None,
        };
        let twin = grant
            .ipam()
            .zip(self.lease.as_ref())
            .filter(|_| grant.needs_twin)
            .and_then(|(ipam, lease)| ipam.twin(&order, lease));
        let (None, Some(twin)) = (&collision, twin) else { return Ok(collision.unwrap_or(Stage::Complete)) };
        match writer.api.create(&twin.key, &twin.document, Commit::DryRun).await {
            // A controller that is down allocates nothing, and on its return counts both groups, unless it is too old.
            Err(error) if error.is_webhook_down() && !matches!(grant.controller, Controller::TooOld(_)) => {
                Ok(Stage::Complete)
            }
            Err(error) if !error.already_exists() => Err(rejection("create", &twin.key, error)),
            _ => Ok(self.add_record(writer, &twin).await?.unwrap_or(Stage::Complete)),
        }
    }

    pub async fn verify_and_commit(&mut self, writer: &Writer<'_>, records: &Records<'_>) -> Result<Stage> {
        interrupt::check()?;
        let (Some((record, _)), Some(lease)) = (self.records.first(), &self.lease) else {
            return Err(gone(&self.grant.claim));
        };
        let (record, address) = (record.clone(), lease.address());
        let Some(ipam) = self.grant.ipam() else {
            return match self.grant.taken.contains(address) {
                true => Err(Failure::refused(format!(
                    "{} answered with {address}, which something else holds",
                    self.grant.pool.key()
                ))
                .hint("record that address in the other system, and delete the claim")),
                false => Ok(Stage::Secured),
            };
        };
        let listed = records
            .get(&record)
            .filter(|listed| listed.address == address && !listed.object.is_deleting())
            .ok_or_else(|| gone(&record))?;
        let is_committed = self.marked().and_then(|(_, marked)| state_of(marked)) == Some(State::Committed)
            || State::of(&listed.object) == Some(State::Committed);
        if let Some(collision) = self.collision(address, records).filter(|_| !is_committed) {
            return Ok(Stage::Collided(collision));
        }
        self.commit(writer, ipam, &record).await?;
        Ok(Stage::Secured)
    }

    fn collision(&self, address: std::net::IpAddr, records: &Records) -> Option<Collision> {
        let (rivals, pool) = (records.rivals(address, &self.grant), records.pool(&self.grant));
        let pinned = pool
            .pinned
            .iter()
            .find(|(claim, pinned)| **pinned == address && **claim != self.grant.claim.name);
        let reason = match (rivals.first(), pinned) {
            (Some(rival), _) => format!("{address} is recorded for claim {}", rival.claim.path()),
            (_, Some((claim, _))) => format!("{address} is set aside for claim {claim}"),
            _ if !pool.can_allocate(address) => format!("{address} is not in {}", pool.key()),
            // The controller chose by itself, and knows nothing of static addresses and endpoints.
            _ if matches!(self.grant.wish, Wish::Next(planned) if planned != address)
                && self.grant.taken.contains(address) =>
            {
                format!("{address} is in use without a record")
            }
            _ => return None,
        };
        Some(Collision { reason, may_pass: !rivals.is_empty() && rivals.into_iter().all(is_unsettled) })
    }

    async fn commit(&mut self, writer: &Writer<'_>, ipam: &dyn Ipam, record: &Key) -> Result<()> {
        let key = self.grant.claim.clone();
        if let Some(marked) = self.settle(writer, State::Committed).await? {
            if self.is_marked_on_claim() {
                self.claim = Some(marked);
            }
        } else {
            return Err(Failure::refused(format!("another run has withdrawn claim {}", key.name)));
        }
        let mut claim = self.claim.clone().ok_or_else(|| gone(&key))?;
        if let Some(cluster) = self.grant.cluster.as_deref().filter(|_| !self.grant.is_exposed) {
            claim = writer
                .modify(&key, Part::Main, &claim, |claim| {
                    json::set(claim, &["metadata", "labels", CLUSTER_LABEL], cluster)
                })
                .await?;
        }
        if self.answer.is_none() {
            writer.modify(&key, Part::Status, &claim, |claim| ipam.answer(claim, record)).await?;
        }
        Ok(())
    }

    /// Moves the state on from tentative by compare-and-swap. Returns nothing if another run
    /// has moved it the other way.
    async fn settle(&self, writer: &Writer<'_>, state: State) -> Result<Option<Value>> {
        let Some((key, known)) = self.marked() else { return Ok(Some(Value::Null)) };
        let swap = |document: &mut Value| {
            if state_of(document) == Some(State::Tentative) {
                set_state(document, state);
            }
        };
        let settled = writer.modify(key, Part::Main, known, swap).await?;
        Ok(state_of(&settled).is_none_or(|found| found == state).then_some(settled))
    }

    /// Withdraws what it has written, unless that is published.
    pub async fn give_way(&mut self, writer: &Writer<'_>, round: u32) -> Result<Stage> {
        let Stage::Collided(collision) = std::mem::replace(&mut self.stage, Stage::Open) else {
            return Ok(Stage::Open);
        };
        let is_published = self.grant.is_exposed && (self.answer.is_some() || !self.is_marked_on_claim());
        if is_published {
            return Err(Failure::refused(format!(
                "claim {} has its address and may be in use, but {}",
                self.grant.claim.name, collision.reason
            ))
            .hint("run `check` now, and replace one of the two holders"));
        }
        let tries_again =
            !matches!(self.grant.wish, Wish::Exact(_)) || collision.may_pass && round < ROUNDS_FOR_NAMED;
        // An unanswered claim that asks by annotation holds nothing, and can simply ask again.
        let keeps_claim =
            self.grant.is_exposed || tries_again && self.is_marked_on_claim() && self.answer.is_none();
        if !keeps_claim && self.settle(writer, State::Withdrawn).await?.is_none() {
            return Err(Failure::refused(format!(
                "another run has committed claim {}",
                self.grant.claim.name
            )));
        }
        let records =
            self.records.drain(..).map(|(key, record)| (key, uid(&record).map(str::to_owned))).collect();
        let uid = self.claim.take().filter(|_| !keeps_claim).as_ref().and_then(uid).map(str::to_owned);
        release(
            writer,
            &Release {
                claim: self.grant.claim.clone(),
                uid,
                records,
                stale_finalizers: Vec::new(),
                must_finish: true,
            },
        )
        .await?;
        (self.answer, self.complaint) = (None, None);
        self.has_written &= keeps_claim;
        if tries_again {
            Ok(Stage::Open)
        } else {
            Err(Failure::refused(format!("another allocator was quicker: {}", collision.reason))
                .hint("choose another address"))
        }
    }
}
