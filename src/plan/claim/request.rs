//! What the user asks `claim` to do.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::inventory::{Fleet, MachineView};
use crate::model::nic::{Intent, NicName};
use crate::object::{Key, Name};

#[derive(Clone)]
pub struct ClaimRequest {
    pub target: ClaimTarget,
    /// The line of the CSV file that the request comes from.
    pub line: Option<u64>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every target is a machine")]
pub enum ClaimTarget {
    /// Without an intent, IPAddresses are allocated for the Machine's pending claims.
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

/// All requests for one Machine. They go in one patch, because the VM boots as soon as its last NIC has an
/// address.
#[derive(Default)]
pub(super) struct MachineRequest {
    pub changes: BTreeMap<usize, Intent>,
    /// The NICs whose pending claims are to get an IPAddress.
    pub fulfilments: Vec<usize>,
    /// For a bare-metal Machine: the pools that the user named, each with the addresses that may be meant for
    /// it.
    pub pool_uses: Vec<(Name, Vec<IpAddr>)>,
    pub lines: Vec<u64>,
}
