//! One address on its way through the protocol.

mod record;
mod verify;

use serde_json::Value;

use crate::advice::Failure;
use crate::inventory::Assignment;
use crate::object::Key;
use crate::plan::Allocation;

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
    Allocated,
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
    pub allocation: Allocation,
    pub assignment: Option<Assignment>,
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
    pub fn new(owner: usize, allocation: Allocation) -> Self {
        let assignment = allocation.expected_assignment();
        Self {
            owner,
            allocation,
            assignment,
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
        matches!(self.stage, Stage::Allocated | Stage::Failed(_))
    }

    /// The first object to be created and the last to be deleted carries the state.
    fn is_marked_on_claim(&self) -> bool {
        self.allocation.ipam().is_none_or(|ipam| ipam.names_by_address())
    }

    fn marked(&self) -> Option<(&Key, &Value)> {
        if self.is_marked_on_claim() {
            Some((&self.allocation.claim, self.claim.as_ref()?))
        } else {
            self.records.first().map(|(key, record)| (key, record))
        }
    }
}
