//! The claims and IPAddresses that earlier runs have left, to reuse or to delete.

use std::net::IpAddr;

use super::{Allocator, Consumer};
use crate::advice::{Note, Result, refusal};
use crate::inventory::{Assignment, CLUSTER_LABEL, Pool};
use crate::model::ClaimEntry;
use crate::object::Key;
use crate::object::marks::{self, State};
use crate::plan::{DeletionReason, Release};

impl<'a> Allocator<'a> {
    pub fn entry(&self, claim: &Key) -> Option<ClaimEntry<'a>> {
        ClaimEntry::of(self.fleet, claim)
    }

    /// The address of this pool that a claim already has or requests.
    pub fn address_of(&self, claim: &Key, pool: &Pool) -> Option<IpAddr> {
        let requested = || self.inventory.claims.get(claim).filter(|it| it.pool == *pool.key())?.requested;
        self.fleet.address_in(claim, pool.key()).or_else(requested)
    }

    /// The address that a claim requests from this pool. Only `--address` may change it.
    pub fn request_of(&self, claim: &Key, pool: &Pool) -> Option<IpAddr> {
        self.entry(claim).filter(|entry| entry.pool == pool.key())?.binding_request(self.known_addresses)
    }

    /// The warning for the preview if the user names another address than the claim requests.
    pub fn overridden_request(&self, claim: &Key, pool: &Pool, named: Option<IpAddr>) -> Option<Note> {
        let named = named?;
        let requested = self.request_of(claim, pool).filter(|requested| *requested != named)?;
        let text = format!("{claim} requests {requested}. The request will be changed to {named}.");
        Some(Note::Warning(text.into()))
    }

    /// The claim with its address, if an earlier run has finished allocating the address.
    pub fn allocated(&self, claim: &Key) -> Option<(Key, Assignment)> {
        let found = self.inventory.claims.get(claim)?;
        // A manifest has no status, so a claim that an earlier run printed never refers to its IPAddress.
        let is_printed =
            !self.inventory.coverage.is_live && found.object.uid.is_none() && marks::is_ours(&found.object);
        let printed = if is_printed { self.fleet.ip_addresses_of(claim).first().copied() } else { None };
        let ip_address = self.fleet.bound_ip_address(found).or(printed)?;
        let is_settled = [&found.object, &ip_address.object].iter().all(|object| {
            !object.is_deleting() && State::of(object).is_none_or(|state| state == State::Committed)
        });
        if is_settled { Some((claim.clone(), ip_address.assignment()?)) } else { None }
    }

    /// Whether the claim has its address, and has the cluster label that its consumer needs.
    pub fn is_committed(&self, claim: &Key, consumer: &Consumer) -> bool {
        let label = self.inventory.claims.get(claim).and_then(|claim| claim.object.label(CLUSTER_LABEL));
        self.allocated(claim).is_some() && (consumer.cluster.is_none() || label.is_some())
    }

    pub fn is_going(&self, claim: &Key) -> bool {
        self.entry(claim).is_some_and(|entry| self.checker.is_going(&entry))
    }

    /// The deletion of a claim that `leaver` no longer needs, or `None` if there is no such claim.
    pub fn plan_deletion(&self, claim: &Key, departing_user: &Key) -> Result<Option<Release>> {
        let Some(entry) = self.entry(claim) else { return Ok(None) };
        let release =
            Release::if_proven_unused(&self.checker, &entry, DeletionReason::GivenUpBy(departing_user));
        release.map(Some).map_err(|kept| refusal!("{} stays allocated, because {kept}", entry.label()))
    }
}
