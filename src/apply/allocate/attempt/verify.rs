//! Commits an attempt whose record is the only one, and withdraws one that has a rival.

use serde_json::Value;

use super::{Attempt, Collision, Stage};
use crate::advice::{Result, refusal};
use crate::apply::allocate::choice::{CurrentRecords, is_unsettled};
use crate::apply::release::{release, set_state, state_of};
use crate::apply::writer::{Writer, gone, uid};
use crate::inventory::CLUSTER_LABEL;
use crate::object::marks::State;
use crate::object::{Key, Part, json};
use crate::plan::{AddressChoice, Release};
use crate::providers::Ipam;

/// How often a named address is tried again when its rival was also only trying.
const ROUNDS_FOR_NAMED: u32 = 5;

impl Attempt {
    pub async fn verify_and_commit(
        &mut self,
        writer: &Writer<'_>,
        records: &CurrentRecords<'_>,
    ) -> Result<Stage> {
        writer.interrupt.check()?;
        let (Some((record, _)), Some(assignment)) = (self.records.first(), &self.assignment) else {
            return Err(gone(&self.allocation.claim));
        };
        let record = record.clone();
        let address = assignment.address();
        let Some(ipam) = self.allocation.ipam() else {
            if !self.allocation.taken.contains(address) {
                return Ok(Stage::Allocated);
            }
            return Err(refusal!(
                "{} answered with {address}, which something else holds",
                self.allocation.pool.key()
            )
            .hint("record that address in the other system, and delete the claim"));
        };
        let listed = records.get(&record).filter(|it| it.address == address && !it.object.is_deleting());
        let listed = listed.ok_or_else(|| gone(&record))?;
        let is_committed = self.marked().and_then(|(_, marked)| state_of(marked)) == Some(State::Committed)
            || State::of(&listed.object) == Some(State::Committed);
        if let Some(collision) = self.collision(address, records).filter(|_| !is_committed) {
            return Ok(Stage::Collided(collision));
        }
        self.commit(writer, ipam, &record).await?;
        Ok(Stage::Allocated)
    }

    fn collision(&self, address: std::net::IpAddr, records: &CurrentRecords) -> Option<Collision> {
        let rivals = records.rivals(address, &self.allocation);
        let pool = records.pool(&self.allocation);
        let pinned =
            pool.pinned.iter().find(|(name, it)| **it == address && **name != self.allocation.claim.name);
        let reason = match (rivals.first(), pinned) {
            (Some(rival), _) => format!("{address} is recorded for claim {}", rival.claim.path()),
            (_, Some((claim, _))) => format!("{address} is set aside for claim {claim}"),
            _ if !pool.can_allocate(address) => format!("{address} is not in {}", pool.key()),
            // The controller chose by itself, and knows nothing of static addresses and endpoints.
            _ if matches!(self.allocation.choice, AddressChoice::Next(planned) if planned != address)
                && self.allocation.taken.contains(address) =>
            {
                format!("{address} is in use without a record")
            }
            _ => return None,
        };
        Some(Collision { reason, may_pass: !rivals.is_empty() && rivals.into_iter().all(is_unsettled) })
    }

    async fn commit(&mut self, writer: &Writer<'_>, ipam: &dyn Ipam, record: &Key) -> Result<()> {
        let key = self.allocation.claim.clone();
        // First, because a rerun leaves alone what is committed.
        if let Some((anchor, claim)) = self.allocation.anchor().zip(self.claim.as_ref())
            && self.answer.is_some()
        {
            self.claim = Some(writer.modify(&key, Part::Main, claim, |claim| anchor.mark(claim)).await?);
        }
        let Some(marked) = self.settle(writer, State::Committed).await? else {
            return Err(refusal!("another run has withdrawn claim {}", key.name));
        };
        if self.is_marked_on_claim() {
            self.claim = Some(marked);
        }
        let mut claim = self.claim.clone().ok_or_else(|| gone(&key))?;
        if let Some(cluster) = self.allocation.cluster.as_deref().filter(|_| !self.allocation.is_exposed) {
            let label = |claim: &mut Value| json::set(claim, &["metadata", "labels", CLUSTER_LABEL], cluster);
            claim = writer.modify(&key, Part::Main, &claim, label).await?;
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
        let is_published = self.allocation.is_relied_on && !self.allocation.is_exposed
            || self.allocation.is_exposed && (self.answer.is_some() || !self.is_marked_on_claim());
        if is_published {
            let name = &self.allocation.claim.name;
            let reason = collision.reason;
            return Err(refusal!("claim {name} has its address and may be in use, but {reason}")
                .hint("run `check` now, and replace one of the two holders"));
        }
        let tries_again = !matches!(self.allocation.choice, AddressChoice::Exact(_))
            || collision.may_pass && round < ROUNDS_FOR_NAMED;
        // An unanswered claim that asks by annotation holds nothing, and can simply ask again.
        let keeps_claim =
            self.allocation.is_exposed || tries_again && self.is_marked_on_claim() && self.answer.is_none();
        if !keeps_claim && self.settle(writer, State::Withdrawn).await?.is_none() {
            return Err(refusal!("another run has committed claim {}", self.allocation.claim.name));
        }
        let unfinished = self.records.iter().map(|(key, _)| key.clone()).collect();
        let records =
            self.records.drain(..).map(|(key, record)| (key, uid(&record).map(str::to_owned))).collect();
        let uid = self.claim.take().filter(|_| !keeps_claim).as_ref().and_then(uid).map(str::to_owned);
        // It was never committed, so no run can be publishing it.
        let claim = self.allocation.claim.clone();
        let rest = self.allocation.pool.reuse_grace();
        release(
            writer,
            &Release { claim, uid, records, must_finish: true, rest, unfinished, ..Release::default() },
        )
        .await?;
        (self.answer, self.complaint) = (None, None);
        self.has_written &= keeps_claim;
        if tries_again {
            return Ok(Stage::Open);
        }
        Err(refusal!("another allocator was quicker: {}", collision.reason).hint("choose another address"))
    }
}
