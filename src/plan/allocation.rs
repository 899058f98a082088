//! One address to allocate.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::rc::Rc;

use super::ownership::MoveMarks;
use crate::advice::{Hint, Note, Result};
use crate::inventory::{Assignment, CLUSTER_LABEL, Coverage, Fleet, Inventory, Pool};
use crate::model::adoption::Adoption;
use crate::model::moves::{attach_command, stays_on_source};
use crate::net::AddressSet;
use crate::object::marks::{self, Purpose};
use crate::object::{Draft, Key, Object, Owner};
use crate::providers::{self, AllocationOrder, Controller, Ipam, claims};

/// Allocated addresses, by the key of their claim.
pub type Assignments = BTreeMap<Key, Assignment>;

#[derive(Clone)]
pub struct Allocation {
    pub pool: Rc<Pool>,
    pub claim: Key,
    pub choice: AddressChoice,
    pub owner: Option<Owner>,
    /// The Cluster's name. The cluster label is added last, so that a paused Cluster does not block the
    /// claim.
    pub cluster: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// A consumer is already waiting for the claim, so its IPAddress is used at once and the claim is never
    /// withdrawn.
    pub has_waiting_consumer: bool,
    /// An earlier run allocated the address and something uses it, so the IPAddress is never withdrawn.
    pub is_relied_on: bool,
    pub controller: Controller,
    pub needs_matching_address: bool,
    /// The consumer's other claims, which may have the same address in an overlapping pool.
    pub own_claims: Vec<String>,
    /// The addresses that are in use without an IPAddress of this pool.
    pub taken: Rc<AddressSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressChoice {
    /// The user named this address, so no other address is acceptable.
    Exact(IpAddr),
    /// The next free address, which is currently this one.
    Next(IpAddr),
    /// The pool's addresses live in another system, whose controller chooses.
    ProvidersChoice,
}

impl AddressChoice {
    pub fn named(self) -> Option<IpAddr> {
        if let Self::Exact(address) = self { Some(address) } else { None }
    }

    pub fn address(self) -> Option<IpAddr> {
        match self {
            Self::Exact(address) | Self::Next(address) => Some(address),
            Self::ProvidersChoice => None,
        }
    }
}

impl Allocation {
    pub fn marked(mut self, mark: &str, value: impl ToString) -> Self {
        self.annotations.insert(mark.into(), value.to_string());
        self
    }

    /// Gives a Machine's claim the owner, labels and annotations that the infrastructure provider requires.
    pub fn for_adoption(mut self, fleet: &Fleet, machine: &Key) -> Self {
        let view = fleet.view(machine);
        if let Some(it) =
            view.and_then(|it| Adoption::of(fleet.inventory, it, &self.claim.name, self.pool.key()))
        {
            self.owner = it.owner;
            self.labels.extend(it.marks.labels);
            self.annotations.extend(it.marks.annotations);
        }
        self
    }

    /// The marks that make `clusterctl move` include a claim without an owner, once the IPAM controller has
    /// adopted the claim.
    pub fn move_marks(&self) -> Option<MoveMarks> {
        let is_lasting =
            matches!(self.purpose()?, Purpose::Reservation | Purpose::Endpoint | Purpose::Static);
        (is_lasting && self.owner.is_none() && self.ipam().is_some())
            .then(|| MoveMarks::alone(&self.pool, self.cluster.as_deref()))
    }

    pub fn move_note(&self) -> Option<Note> {
        let stays_behind = self.pool.scope().is_some() && stays_on_source(&self.pool);
        if self.move_marks().is_none() || stays_behind {
            return None;
        }
        Some(Note::Effect(match self.controller {
            Controller::Expected if !self.pool.object.is_from_file() => {
                "`clusterctl move` will move the address together with its pool.".into()
            }
            _ => Hint::run(
                "To include the address in a later `clusterctl move`, first run",
                attach_command(&self.claim.namespace),
            ),
        }))
    }

    pub fn ipam(&self) -> Option<&'static dyn Ipam> {
        providers::ipam(&self.pool.key().kind)
    }

    pub fn expected_assignment(&self) -> Option<Assignment> {
        self.pool.assignment(self.choice.address()?)
    }

    pub fn order<'a>(&'a self, coverage: &'a Coverage) -> AllocationOrder<'a> {
        AllocationOrder {
            coverage,
            pool: &self.pool,
            claim: &self.claim,
            owner: self.owner.clone(),
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
        }
    }

    pub fn purpose(&self) -> Option<Purpose> {
        self.annotations.get(marks::PURPOSE)?.parse().ok()
    }

    /// The objects that represent the allocation in manifests, where no IPAM controller acts. Only the claim
    /// may already be in the manifests.
    pub fn manifests(&self, inventory: &Inventory, assignment: Option<&Assignment>) -> Result<Vec<Draft>> {
        let order = self.final_order(&inventory.coverage);
        let existing = inventory.claims.get(&self.claim).map(|claim| &claim.object);
        let mut drafts = match self.ipam().zip(assignment) {
            _ if self.purpose() == Some(Purpose::Handover) => Vec::new(),
            Some((ipam, assignment)) if self.has_waiting_consumer => {
                let ip_address = ipam.ip_address(&order, assignment);
                let mut claim = self.claim_draft(&order, existing)?;
                ipam.amend(&mut claim.document, &self.pool, assignment);
                // A new manifest has no status.
                if existing.is_some() {
                    ipam.set_address_ref(&mut claim.document, &ip_address.key);
                }
                vec![ip_address, claim]
            }
            Some((ipam, assignment)) => ipam.request(&order, assignment),
            None if self.has_waiting_consumer && existing.is_some() => Vec::new(),
            None => vec![claims::claim_draft(&order)],
        };
        drafts.retain(|draft| {
            let is_kept_claim = !self.has_waiting_consumer && inventory.claims.get(&draft.key).is_some();
            !is_kept_claim && inventory.ip_addresses.get(&draft.key).is_none()
        });
        Ok(drafts)
    }

    /// The claim and its IPAddress as they are in a cluster once the address is allocated.
    /// `existing` is the claim, if it is there before.
    pub fn live_objects(
        &self,
        coverage: &Coverage,
        assignment: Option<&Assignment>,
        existing: Option<&Object>,
    ) -> Result<Vec<Draft>> {
        let order = self.final_order(coverage);
        let mut claim = self.claim_draft(&order, existing)?;
        let Some((ipam, assignment)) = self.ipam().zip(assignment) else { return Ok(vec![claim]) };
        if existing.is_none() {
            let mut requests = ipam.request(&order, assignment).into_iter();
            claim = requests.find(|draft| draft.key == self.claim).unwrap_or(claim);
        }
        let ip_address = ipam.ip_address(&order, assignment);
        ipam.amend(&mut claim.document, &self.pool, assignment);
        ipam.set_address_ref(&mut claim.document, &ip_address.key);
        if self.controller == Controller::Expected
            && let Some(move_marks) = self.move_marks()
        {
            move_marks.mark(&mut claim.document);
        }
        Ok(vec![ip_address, claim])
    }

    fn claim_draft(&self, order: &AllocationOrder, existing: Option<&Object>) -> Result<Draft> {
        Ok(match existing {
            Some(object) => Draft::of(object.key.clone(), object.document()?),
            None => claims::claim_draft(order),
        })
    }

    /// The order for objects that need no verification once they exist, and so get the cluster label at once.
    pub fn final_order<'a>(&'a self, coverage: &'a Coverage) -> AllocationOrder<'a> {
        let mut order = self.order(coverage);
        order.labels.extend(self.cluster.clone().map(|cluster| (CLUSTER_LABEL.to_owned(), cluster)));
        order
    }
}

/// The addresses that the allocations get if each next free address is still free when the job runs.
pub fn expected_assignments(allocations: &[Allocation]) -> Assignments {
    allocations
        .iter()
        .filter_map(|allocation| Some((allocation.claim.clone(), allocation.expected_assignment()?)))
        .collect()
}
