//! The things that a plan can do.

use std::rc::Rc;
use std::time::Duration;

use super::{Allocation, Assignments};
use crate::advice::Result;
use crate::inventory::{Assignment, Check, Verification};
use crate::object::{Draft, Edit, Key};

type Build = dyn Fn(&Assignments) -> Result<Vec<Step>>;

#[derive(Clone)]
pub enum Step {
    /// Creates an object. An existing object of that name is accepted if its spec includes the draft's spec.
    Create(Draft),
    Edit(Edit),
    /// Annotates an object with what the job is about to do, so that two runs cannot interleave.
    Announce(Edit),
    /// Changes the object's resourceVersion, so that another run's patch in flight conflicts and that run
    /// reads the object again.
    Touch(Key),
    /// Allocates addresses: creates the objects, waits for the IPAM controller, verifies, and commits.
    Allocate(Vec<Allocation>),
    HandOver(Box<HandOver>),
    /// Writes nothing: the steps before it have given this claim its address.
    Bound(Key, Assignment),
    Release(Release),
    /// Re-reads an object, and stops the job if there is an objection.
    Require(Check),
    /// Re-reads objects after a write, and fails the job if another run's write contradicts it.
    Verify(Verification),
    /// Re-reads an object until there is no objection.
    Await(Check),
    /// Steps that depend on which addresses the job's earlier steps allocated.
    WithAssignments(Rc<Build>),
}

/// Moves an allocated address from its temporary claim to a claim that a consumer is waiting for.
#[derive(Clone)]
pub struct HandOver {
    /// The temporary claim. It is allocated earlier in the job, unless the target claim has an IPAddress and
    /// lacks only the reference to it.
    pub temporary_claim: Key,
    pub target: Allocation,
    /// The pools that the consumer still refers to, and on which it may therefore create the claim again.
    pub former_pools: Vec<Key>,
}

/// Deletes a claim and then its IPAddresses. A plan gets a `Release` only from [`Release::if_proven_unused`].
#[derive(Clone, Default)]
pub struct Release {
    pub claim: Key,
    /// The UID of the claim, if it exists.
    pub uid: Option<String>,
    pub is_parked: bool,
    /// The claim's IPAddresses, with their UIDs.
    pub ip_addresses: Vec<(Key, Option<String>)>,
    /// The finalizers to remove from the claim and the IPAddresses, because no controller will remove them.
    pub stale_finalizers: Vec<String>,
    /// Whether the job must wait until the objects are gone, and cannot leave them for their controller to
    /// finish.
    pub must_finish: bool,
    /// How long the IPAM controller will keep the claim on purpose: the pool's reuse grace period.
    pub rest: Duration,
    /// The objects that were judged to be left by an unfinished run. The deletion stops if another run
    /// commits one of them.
    pub unfinished: Vec<Key>,
    /// The objects on which another run could be publishing the address.
    pub publishers: Vec<Check>,
}

impl HandOver {
    pub fn new(temporary_claim: Key, target: Allocation) -> Self {
        Self { temporary_claim, target, former_pools: Vec::new() }
    }
}

impl Step {
    /// The step for an edit, or `None` if the edit changes nothing.
    pub fn edit(edit: Edit) -> Option<Self> {
        edit.is_change().then_some(Self::Edit(edit))
    }

    pub fn written_object(&self) -> Option<&Key> {
        match self {
            Self::Create(Draft { key, .. })
            | Self::Edit(Edit { key, .. })
            | Self::Announce(Edit { key, .. })
            | Self::Release(Release { claim: key, .. }) => Some(key),
            Self::HandOver(handover) => Some(&handover.target.claim),
            _ => None,
        }
    }

    pub fn allocations(&self) -> &[Allocation] {
        match self {
            Self::Allocate(allocations) => allocations,
            Self::HandOver(handover) => std::slice::from_ref(&handover.target),
            _ => &[],
        }
    }

    /// Whether the step changes the cluster even with `-f`.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Release(_) | Self::Edit(Edit { is_live: true, .. }))
    }

    pub fn with_assignments(build: impl Fn(&Assignments) -> Result<Vec<Step>> + 'static) -> Self {
        Self::WithAssignments(Rc::new(build))
    }
}
