//! Commits an attempt whose IPAddress is the only one for its address, and withdraws any other attempt.

use serde_json::Value;

use super::{Attempt, Collision, Stage};
use crate::advice::{Failure, Result, refusal};
use crate::apply::allocate::choice::{CurrentAllocations, is_interrupted};
use crate::apply::release::{release, set_state, state_of};
use crate::apply::writer::{Writer, gone, uid};
use crate::inventory::CLUSTER_LABEL;
use crate::object::marks::State;
use crate::object::{Key, Part, json};
use crate::plan::{AddressChoice, Release};
use crate::providers::Ipam;

/// How often a named address is tried again when the competing IPAddress was not committed either.
const ROUNDS_FOR_NAMED: u32 = 5;

impl Attempt {
    pub async fn verify_and_commit(
        &mut self,
        writer: &Writer<'_>,
        ip_addresses: &CurrentAllocations<'_>,
    ) -> Result<Stage> {
        writer.interrupt.check()?;
        let (ip_address, _) = self.ip_addresses.first().ok_or_else(|| gone(&self.allocation.claim))?;
        let ip_address = ip_address.clone();
        let assignment = self.assignment.as_ref().ok_or_else(|| gone(&self.allocation.claim))?;
        let address = assignment.address();
        let Some(ipam) = self.allocation.ipam() else {
            if !self.allocation.taken.contains(address) {
                return Ok(Stage::Allocated);
            }
            return Err(refusal!(
                "the IPAM provider assigned {address} from {}, but that address is already in use",
                self.allocation.pool.key()
            )
            .hint("Mark the address as used in the external IPAM system, and then delete the claim."));
        };
        let listed =
            ip_addresses.get(&ip_address).filter(|it| it.address == address && !it.object.is_deleting());
        let listed = listed.ok_or_else(|| gone(&ip_address))?;
        let is_committed = self.marked().and_then(|(_, marked)| state_of(marked)) == Some(State::Committed)
            || State::of(&listed.object) == Some(State::Committed);
        if !is_committed && let Some(collision) = self.collision(address, ip_addresses) {
            return Ok(Stage::Collided(collision));
        }
        self.commit(writer, ipam, &ip_address).await?;
        Ok(Stage::Allocated)
    }

    fn collision(&self, address: std::net::IpAddr, ip_addresses: &CurrentAllocations) -> Option<Collision> {
        let rivals = ip_addresses.rivals(address, &self.allocation);
        let pool = ip_addresses.pool(&self.allocation);
        let preallocated = pool
            .preallocated
            .iter()
            .find(|(name, it)| **it == address && **name != self.allocation.claim.name);
        let reason = match (rivals.first(), preallocated) {
            (Some(rival), _) => format!("{address} is allocated for {}", rival.claim),
            (_, Some((claim, _))) => format!("{address} is preallocated for claim {claim}"),
            _ if !pool.can_allocate(address) => format!("{address} is not in {}", pool.key()),
            // The IPAM controller chose the address itself, and does not know about static addresses and
            // endpoints.
            _ if matches!(self.allocation.choice, AddressChoice::Next(planned) if planned != address)
                && self.allocation.taken.contains(address) =>
            {
                format!("{address} is already in use without an IPAddress")
            }
            _ => return None,
        };
        Some(Collision {
            reason,
            rival_may_withdraw: !rivals.is_empty() && rivals.into_iter().all(is_interrupted),
        })
    }

    async fn commit(&mut self, writer: &Writer<'_>, ipam: &dyn Ipam, ip_address: &Key) -> Result<()> {
        let key = self.allocation.claim.clone();
        // The anchor is set first, because a rerun does not touch a committed allocation.
        if let Some((move_marks, claim)) = self.allocation.move_marks().zip(self.claim.as_ref())
            && self.address_ref.is_some()
        {
            self.claim = Some(writer.modify(&key, Part::Main, claim, |claim| move_marks.mark(claim)).await?);
        }
        let Some(marked) = self.settle(writer, State::Committed).await? else {
            return Err(Failure::overtaken(format!("another run of the plugin is deleting {key}")));
        };
        if self.is_marked_on_claim() {
            self.claim = Some(marked);
        }
        let mut claim = self.claim.clone().ok_or_else(|| gone(&key))?;
        if !self.allocation.has_waiting_consumer
            && let Some(cluster) = self.allocation.cluster.as_deref()
        {
            let label = |claim: &mut Value| json::set(claim, &["metadata", "labels", CLUSTER_LABEL], cluster);
            claim = writer.modify(&key, Part::Main, &claim, label).await?;
        }
        if self.address_ref.is_none() {
            writer
                .modify(&key, Part::Status, &claim, |claim| ipam.set_address_ref(claim, ip_address))
                .await?;
        }
        Ok(())
    }

    /// Changes the state from tentative to `state` by compare-and-swap. Returns `None` if another run has
    /// already set the opposite state.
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

    /// Deletes what the attempt has written, unless the address is published.
    pub async fn withdraw_after_collision(&mut self, writer: &Writer<'_>, round: u32) -> Result<Stage> {
        let Stage::Collided(collision) = std::mem::replace(&mut self.stage, Stage::Open) else {
            return Ok(Stage::Open);
        };
        let is_published = self.allocation.is_relied_on && !self.allocation.has_waiting_consumer
            || self.allocation.has_waiting_consumer
                && (self.address_ref.is_some() || !self.is_marked_on_claim());
        if is_published {
            let claim = &self.allocation.claim;
            let reason = collision.reason;
            return Err(refusal!(
                "an address may now be in use twice: {claim} already has its address, but {reason}"
            )
            .hint("Run `check` now to find both users of the address, and replace one of them."));
        }
        let tries_again = !matches!(self.allocation.choice, AddressChoice::Exact(_))
            || collision.rival_may_withdraw && round < ROUNDS_FOR_NAMED;
        // A pending claim that requests its address by annotation has nothing allocated, so it can simply
        // request another address.
        let keeps_claim = self.allocation.has_waiting_consumer
            || tries_again && self.is_marked_on_claim() && self.address_ref.is_none();
        if !keeps_claim && self.settle(writer, State::Withdrawn).await?.is_none() {
            return Err(Failure::overtaken(format!(
                "another run of the plugin has just finished allocating {}",
                self.allocation.claim
            )));
        }
        let unfinished = self.ip_addresses.iter().map(|(key, _)| key.clone()).collect();
        let ip_addresses = self
            .ip_addresses
            .drain(..)
            .map(|(key, ip_address)| (key, uid(&ip_address).map(str::to_owned)))
            .collect();
        let document = self.claim.take();
        let uid = if keeps_claim { None } else { document.as_ref().and_then(uid).map(str::to_owned) };
        // The allocation was never committed, so no run can be publishing the address.
        let claim = self.allocation.claim.clone();
        let rest = self.allocation.pool.reuse_grace();
        release(
            writer,
            &Release { claim, uid, ip_addresses, must_finish: true, rest, unfinished, ..Release::default() },
        )
        .await?;
        self.address_ref = None;
        self.controller_error = None;
        self.has_written &= keeps_claim;
        if tries_again {
            return Ok(Stage::Open);
        }
        Err(refusal!("the address was taken while this command was running: {}", collision.reason)
            .hint("Choose another address."))
    }
}
