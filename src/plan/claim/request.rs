//! What the user asks `claim` to do.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::inventory::{Fleet, MachineView};
use crate::model::nic::{Intent, NicName};
use crate::object::{Key, Name};

#[derive(Clone)]
pub struct ClaimRequest {
    pub target: ClaimTarget,
    /// The line of the sheet that it comes from.
    pub line: Option<u64>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every target is a machine")]
pub enum ClaimTarget {
    /// Without an intent, the claims that the machine waits on are answered.
    Machine {
        infra: Key,
        nic: Option<NicName>,
        intent: Option<Intent>,
    },
    /// Only what an interrupted run left behind is cleaned up.
    Leftovers(Key),
    Claim {
        claim: Key,
        address: Option<IpAddr>,
    },
}

impl ClaimRequest {
    pub fn machine<'f, 'a>(&self, fleet: &'f Fleet<'a>) -> Option<&'f MachineView<'a>> {
        if let ClaimTarget::Machine { infra, .. } = &self.target { fleet.view(infra) } else { None }
    }
}

/// What is asked of one machine. All of it goes in one patch, because the last NIC to get an
/// address releases the VM at once.
#[derive(Default)]
pub(super) struct MachineRequest {
    pub changes: BTreeMap<usize, Intent>,
    /// The NICs whose claims are to be answered.
    pub answers: Vec<usize>,
    /// For a bare-metal machine: the only pools whose claims are to be answered, and with what.
    pub draws: Vec<(Name, Vec<IpAddr>)>,
    pub lines: Vec<u64>,
}
