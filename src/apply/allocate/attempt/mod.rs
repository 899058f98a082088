//! The state of one address while it is being allocated.

mod create;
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
    Created,
    /// The IPAM controller has set the claim's status, or the plugin does not wait for it.
    Bound,
    /// Every IPAddress exists.
    Complete,
    Collided(Collision),
    Allocated,
    Failed(Failure),
}

pub struct Collision {
    reason: String,
    /// The competing IPAddress is not committed, so it may be withdrawn too.
    rival_may_withdraw: bool,
}

pub struct Attempt {
    /// The position of the attempt's run in the batch.
    pub owner: usize,
    pub allocation: Allocation,
    pub assignment: Option<Assignment>,
    pub stage: Stage,
    pub bypasses_controller: bool,
    /// Whether the attempt has created anything in the cluster.
    pub has_written: bool,
    claim: Option<Value>,
    /// The attempt's IPAddress, followed by any matching IPAddress in the provider's other API group.
    ip_addresses: Vec<(Key, Value)>,
    /// The IPAddress that the claim's status refers to.
    address_ref: Option<Key>,
    controller_error: Option<String>,
}

impl Attempt {
    pub fn new(owner: usize, allocation: Allocation) -> Self {
        let assignment = allocation.expected_assignment();
        Self {
            owner,
            allocation,
            assignment,
            stage: Stage::Chosen,
            bypasses_controller: false,
            has_written: false,
            claim: None,
            ip_addresses: Vec::new(),
            address_ref: None,
            controller_error: None,
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Allocated | Stage::Failed(_))
    }

    /// Whether the state annotation is on the claim. It is on the object that is created first and deleted
    /// last.
    fn is_marked_on_claim(&self) -> bool {
        self.allocation.ipam().is_none_or(|ipam| ipam.names_by_address())
    }

    fn marked(&self) -> Option<(&Key, &Value)> {
        if self.is_marked_on_claim() {
            Some((&self.allocation.claim, self.claim.as_ref()?))
        } else {
            self.ip_addresses.first().map(|(key, ip_address)| (key, ip_address))
        }
    }
}
