//! Creates an attempt's claim and IPAddresses, and reads the IPAM controller's response.

use std::time::Duration;

use serde_json::Value;

use super::{Attempt, Collision, Stage};
use crate::advice::{Command, Failure, FailureKind, Result, refusal};
use crate::apply::handover::{check_claim, owner_for};
use crate::apply::release::{set_state, state_of};
use crate::apply::writer::{Writer, gone, rejection, uid};
use crate::inventory::{Assignment, Coverage};
use crate::object::marks::{self, State};
use crate::object::{Draft, Key, Part, json};
use crate::plan::AddressChoice;
use crate::providers::{Controller, Ipam, claims, decode};
use crate::store::Commit;

impl Attempt {
    pub async fn create(&mut self, writer: &Writer<'_>, coverage: &Coverage) -> Result<Stage> {
        writer.interrupt.check()?;
        let allocation = self.allocation.clone();
        let Some((ipam, assignment)) = allocation.ipam().zip(self.assignment.clone()) else {
            self.keep_claim(
                self.ensure(writer, &claims::claim_draft(&allocation.final_order(coverage))).await?,
            )?;
            return Ok(Stage::Created);
        };
        let existing =
            if allocation.has_waiting_consumer { writer.api.get(&allocation.claim).await? } else { None };
        let is_own_owner = allocation
            .owner
            .as_ref()
            .is_some_and(|owner| owner.key(&allocation.claim.namespace) == allocation.claim);
        if is_own_owner
            && existing.as_ref().and_then(uid) != allocation.owner.as_ref().map(|owner| owner.uid.as_str())
        {
            return Err(gone(&allocation.claim));
        }
        let order = if allocation.has_waiting_consumer {
            allocation.final_order(coverage)
        } else {
            allocation.order(coverage)
        };
        for mut draft in ipam.request(&order, &assignment) {
            let is_claim = draft.key == allocation.claim;
            if is_claim == self.is_marked_on_claim() && !allocation.has_waiting_consumer {
                set_state(&mut draft.document, State::Tentative);
            }
            if is_claim {
                let claim = match existing.clone() {
                    Some(claim) => claim,
                    None => self.ensure(writer, &draft).await?,
                };
                self.keep_claim(claim)?;
            } else if let Some(collision) = self.add_ip_address(writer, &draft).await? {
                return Ok(collision);
            }
        }
        if ipam.names_by_address() {
            self.request_address(writer, ipam, &assignment).await?;
        }
        Ok(if self.bypasses_controller { Stage::Bound } else { Stage::Created })
    }

    /// Creates an object, or returns the existing object of that name, unless that object is for another
    /// user.
    async fn ensure(&self, writer: &Writer<'_>, draft: &Draft) -> Result<Value> {
        let document = writer.ensure(draft).await?;
        // If an IPAddress is named after its address, its claimRef shows whose it is, and another claim is
        // only a collision.
        let is_named_after_claim =
            draft.key.name == self.allocation.claim.name && !self.allocation.has_waiting_consumer;
        if is_named_after_claim {
            for mark in [marks::REASON, marks::CONSUMER] {
                let own = self.allocation.annotations.get(mark).map(String::as_str);
                if let Some(other) = json::annotation(&document, mark).filter(|other| Some(*other) != own) {
                    return Err(self.taken_for_another_purpose(&draft.key, other));
                }
            }
        }
        self.reinstate(writer, &draft.key, document).await
    }

    fn taken_for_another_purpose(&self, key: &Key, purpose: &str) -> Failure {
        let cause =
            format!("another run of the plugin has just created {key} for another purpose ({purpose})");
        match self.allocation.choice {
            AddressChoice::Exact(address) => refusal!("{address} cannot be allocated, because {cause}")
                .of_kind(FailureKind::Overtaken)
                .suggest(
                    "To see whether you have to choose another address, run",
                    Command::new("addresses").target(address).flag("-A"),
                ),
            AddressChoice::Next(_) | AddressChoice::ProvidersChoice => Failure::overtaken(cause),
        }
    }

    /// Removes the withdrawn mark from an object that an earlier run marked, and then could not delete
    /// because the address is in use.
    async fn reinstate(&self, writer: &Writer<'_>, key: &Key, document: Value) -> Result<Value> {
        let reinstate = |document: &mut Value| {
            if self.allocation.is_relied_on && state_of(document) == Some(State::Withdrawn) {
                let is_marked_here = (*key == self.allocation.claim) == self.is_marked_on_claim();
                json::annotate(document, marks::STATE, is_marked_here.then(|| State::Tentative.to_string()));
            }
        };
        writer.modify(key, Part::Main, &document, reinstate).await
    }

    fn keep_claim(&mut self, claim: Value) -> Result<()> {
        check_claim(&self.allocation, &claim)?;
        let seen = decode::single(&self.allocation.claim, Some(&claim));
        if let Some(found) = seen.claims.iter().next() {
            // Something else created the claim, so something is waiting for it.
            self.allocation.has_waiting_consumer |= !marks::is_ours(&found.object);
            self.address_ref = found.address_ref.clone();
            self.controller_error = found.error.clone();
        }
        self.has_written |= !self.allocation.has_waiting_consumer;
        self.claim = Some(claim);
        Ok(())
    }

    async fn add_ip_address(&mut self, writer: &Writer<'_>, draft: &Draft) -> Result<Option<Stage>> {
        let document = self.ensure(writer, draft).await?;
        self.keep_ip_address(&draft.key, document)
    }

    /// Accepts an IPAddress if it belongs to the attempt's claim. An earlier run or the IPAM controller may
    /// have created it.
    fn keep_ip_address(&mut self, key: &Key, document: Value) -> Result<Option<Stage>> {
        let seen = decode::single(key, Some(&document));
        let ip_address = seen.ip_addresses.iter().next().ok_or_else(|| {
            refusal!("{key} already exists, and is malformed")
                .hint("Run `check` to see what is wrong with it.")
        })?;
        let is_own = ip_address.claim == self.allocation.claim
            && ip_address.pool.name == self.allocation.pool.key().name;
        let is_going =
            ip_address.object.is_deleting() || State::of(&ip_address.object) == Some(State::Withdrawn);
        if !is_own && self.is_marked_on_claim() {
            let reason = format!("{} is allocated for {}", ip_address.address, ip_address.claim);
            return Ok(Some(Stage::Collided(Collision { reason, rival_may_withdraw: false })));
        }
        if !is_own || is_going {
            return Err(Failure::overtaken(format!(
                "{key} already exists, but belongs to another claim or pool, or is being deleted"
            )));
        }
        if self.assignment.as_ref().is_none_or(|it| it.address() != ip_address.address) {
            if let AddressChoice::Exact(wanted) = self.allocation.choice {
                let claim = &self.allocation.claim;
                let given = ip_address.address;
                return Err(Failure::overtaken(format!(
                    "{claim} has been assigned {given} instead of {wanted}"
                )));
            }
            self.assignment =
                self.allocation.pool.assignment(ip_address.address).or_else(|| ip_address.assignment());
        }
        self.ip_addresses.retain(|(known, _)| known != key);
        self.ip_addresses.push((key.clone(), document));
        self.has_written |= !self.allocation.has_waiting_consumer;
        Ok(None)
    }

    /// Makes an existing claim request the address, and clears its status so that the IPAM controller retries
    /// it.
    async fn request_address(
        &mut self,
        writer: &Writer<'_>,
        ipam: &dyn Ipam,
        assignment: &Assignment,
    ) -> Result<()> {
        let is_served = match &self.address_ref {
            Some(ip_address) => writer.api.get(ip_address).await?.is_some(),
            None => false,
        };
        if is_served {
            return Ok(());
        }
        let Some(claim) = &self.claim else { return Ok(()) };
        let key = self.allocation.claim.clone();
        let mut claim = writer
            .modify(&key, Part::Main, claim, |claim| ipam.amend(claim, &self.allocation.pool, assignment))
            .await?;
        if self.address_ref.is_some() || self.controller_error.is_some() {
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

    pub fn timeout(&self, writer: &Writer) -> Duration {
        if self.allocation.ipam().is_some() { writer.timeouts.allocation } else { writer.timeouts.step }
    }

    /// The next stage, or `None` while the IPAM controller has not responded.
    pub async fn read_binding(&mut self, writer: &Writer<'_>) -> Result<Option<Stage>> {
        writer.interrupt.check()?;
        self.keep_claim(
            writer.api.get(&self.allocation.claim).await?.ok_or_else(|| gone(&self.allocation.claim))?,
        )?;
        if self.address_ref.is_some() {
            return Ok(Some(Stage::Bound));
        }
        let ipam = self.allocation.ipam().filter(|ipam| ipam.never_retries_failed_claims());
        let Some((error, ipam)) = self.controller_error.as_ref().zip(ipam) else { return Ok(None) };
        let reason = format!("the IPAM controller of {} reports: {error}", self.allocation.pool.key());
        if !ipam.is_collision(error) {
            return Ok(Some(Stage::Failed(
                Failure::refused(reason).hint("Run `status` to see the cause and the fix."),
            )));
        }
        Ok(Some(Stage::Collided(Collision { reason, rival_may_withdraw: false })))
    }

    pub fn on_controller_timeout(&self) -> Result<Stage> {
        if self.allocation.ipam().is_some() {
            return Ok(Stage::Created);
        }
        let said = self
            .controller_error
            .as_ref()
            .map_or(String::new(), |controller_error| format!("; it reports: {controller_error}"));
        let pool = self.allocation.pool.key();
        let claim = &self.allocation.claim;
        Err(refusal!("the IPAM provider of {pool} has not allocated an address for {claim}{said}").hint(
            "The pool is managed by an external IPAM system, so only its provider can allocate addresses. \
             Check that the provider is running, or wait longer with --timeout.",
        ))
    }

    /// Reads the IPAddress that the IPAM controller created, or creates it instead. Also creates the matching
    /// IPAddress in the provider's other API group.
    pub async fn complete_allocations(&mut self, writer: &Writer<'_>, coverage: &Coverage) -> Result<Stage> {
        writer.interrupt.check()?;
        if !self.is_marked_on_claim() {
            let is_foreign =
                |address_ref: &&Key| self.ip_addresses.iter().all(|(own, _)| own != *address_ref);
            let Some(other) = self.address_ref.as_ref().filter(is_foreign) else {
                return Ok(Stage::Complete);
            };
            let hint = "An IPAM controller may match claims by pool name alone. Give pools of different \
                        kinds different names.";
            return Err(refusal!(
                "a different IPAM controller has set {} to use {other}",
                self.allocation.claim
            )
            .hint(hint));
        }
        let allocation = self.allocation.clone();
        let mut order = allocation.order(coverage);
        order.owner = self.claim.as_ref().and_then(owner_for);
        let collision = match (self.address_ref.clone(), allocation.ipam().zip(self.assignment.clone())) {
            (Some(key), _) => {
                let document = writer.api.get(&key).await?.ok_or_else(|| gone(&key))?;
                let document = self.reinstate(writer, &key, document).await?;
                self.keep_ip_address(&key, document)?
            }
            (None, Some((ipam, assignment))) => {
                self.add_ip_address(writer, &ipam.ip_address(&order, &assignment)).await?
            }
            (None, None) => None,
        };
        let provider = if allocation.needs_matching_address { allocation.ipam() } else { None };
        let twin = provider
            .zip(self.assignment.as_ref())
            .and_then(|(ipam, assignment)| ipam.twin(&order, assignment));
        if let Some(collision) = collision {
            return Ok(collision);
        }
        let Some(twin) = twin else { return Ok(Stage::Complete) };
        match writer.api.create(&twin.key, &twin.document, Commit::DryRun).await {
            // A stopped IPAM controller allocates nothing. When it returns, it counts the IPAddresses of both
            // API groups, unless it is too old.
            Err(error)
                if error.is_webhook_down() && !matches!(allocation.controller, Controller::TooOld(_)) =>
            {
                Ok(Stage::Complete)
            }
            Err(error) if !error.already_exists() => Err(rejection("create", &twin.key, error)),
            _ => Ok(self.add_ip_address(writer, &twin).await?.unwrap_or(Stage::Complete)),
        }
    }
}
