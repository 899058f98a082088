//! The things that a plan can do.

use std::rc::Rc;
use std::time::Duration;

use super::{Allocation, Assignments};
use crate::advice::Result;
use crate::inventory::{Assignment, Check};
use crate::object::{Draft, Edit, Key};

type Build = dyn Fn(&Assignments) -> Result<Vec<Step>>;

#[derive(Clone)]
pub enum Step {
    /// An object of that name whose spec has what the draft's has is as good.
    Create(Draft),
    Edit(Edit),
    /// Notes on an object what the job is about to do, so that two runs cannot interleave.
    Announce(Edit),
    /// Makes any patch of the object that another run has in flight conflict, and so look again.
    Touch(Key),
    /// Gives out addresses by the protocol: record, wait, verify, commit.
    Allocate(Vec<Allocation>),
    HandOver(Box<HandOver>),
    /// Writes nothing: the steps before it have given this claim its address.
    Answered(Key, Assignment),
    Release(Release),
    /// Re-reads an object, and stops the job if there is an objection.
    Require(Check),
    /// Re-reads an object until there is no objection.
    Await(Check),
    /// Steps that depend on which addresses the job's earlier steps allocated.
    WithAssignments(Rc<Build>),
}

/// Moves a allocated address from its temporary holder to a claim that a consumer waits on.
#[derive(Clone)]
pub struct HandOver {
    /// Allocated earlier in the job, unless the claim has a record and lacks only the reference.
    pub holder: Key,
    pub target: Allocation,
    /// Pools that the consumer still names, and on which it may therefore make the claim again.
    pub former_pools: Vec<Key>,
}

/// Deletes a claim and then its records. A plan gets one only from [`Release::proven`].
#[derive(Clone, Default)]
pub struct Release {
    pub claim: Key,
    /// The UID of the claim, if it exists.
    pub uid: Option<String>,
    pub is_parked: bool,
    /// With their UIDs.
    pub records: Vec<(Key, Option<String>)>,
    /// Finalizers that nobody else will remove, from the claim and the records.
    pub stale_finalizers: Vec<String>,
    /// Whether the job needs them gone, rather than left for their controller to finish.
    pub must_finish: bool,
    /// For how long its pool's controller will keep the claim on purpose.
    pub rest: Duration,
    /// Those that were judged as unfinished, which no longer holds once another run commits them.
    pub unfinished: Vec<Key>,
    /// The objects on which another run could be publishing the address.
    pub publishers: Vec<Check>,
}

impl HandOver {
    pub fn new(holder: Key, target: Allocation) -> Self {
        Self { holder, target, former_pools: Vec::new() }
    }
}

impl Step {
    /// Nothing if it is already so.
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

    /// Whether it changes the cluster even with `-f`.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Release(_) | Self::Edit(Edit { is_live: true, .. }))
    }

    pub fn with_assignments(build: impl Fn(&Assignments) -> Result<Vec<Step>> + 'static) -> Self {
        Self::WithAssignments(Rc::new(build))
    }
}
