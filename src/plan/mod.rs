//! From an intent and an inventory to ordered steps, or a refusal. Does no I/O.

mod allocator;
mod answer;
pub mod claim;
pub mod endpoint;
mod grant;
pub mod grow;
pub mod lookup;
pub mod ports;
pub mod release;
pub mod reserve;
mod step;
pub mod template;

use std::net::IpAddr;

pub use allocator::{Allocator, Consumer};
pub use grant::{Grant, Leases, Wish, expected_leases};
pub use step::{Check, Edit, HandOver, Release, Step};

use crate::failure::{Failure, Result};
use crate::inventory::Ledger;
use crate::object::Key;

/// Everything to do for one machine, claim, cluster or host. Jobs succeed or fail on their own.
pub struct Job {
    /// Gets the Event.
    pub subject: Key,
    /// Such as "machine edge-0".
    pub name: String,
    /// Such as "NIC 0 takes DHCP".
    pub summary: String,
    /// Ordered so that stopping anywhere is safe and a rerun finishes. Empty when it is already so.
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    /// What it starts to use besides the addresses that it secures, and so has no lock on.
    pub new_addresses: Vec<IpAddr>,
    /// What `--wait` waits for.
    pub follow: Vec<Check>,
    /// Set for a member of a selection that cannot be changed, which does not stop the others.
    pub refusal: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// What follows from the change: a VM boots, a group rolls, a link drops.
    Effect(String),
    Warning(String),
}

impl Job {
    pub fn new(subject: &Key, name: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            subject: subject.clone(),
            name: name.into(),
            summary: summary.into(),
            steps: Vec::new(),
            notes: Vec::new(),
            new_addresses: Vec::new(),
            follow: Vec::new(),
            refusal: None,
        }
    }

    pub fn effect(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Effect(text.into()));
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.notes.push(Note::Warning(text.into()));
    }

    /// Refuses the job if one of its addresses has got a holder since it was planned. Other records
    /// of an address that it secures are left to the protocol, which can choose again.
    pub fn check_still_free(&self, planned: &Ledger, current: &Ledger) -> Result<()> {
        let secured: Vec<_> = self.expected_steps()?.1.values().map(|lease| lease.address()).collect();
        for &address in self.new_addresses.iter().chain(&secured) {
            let mut holdings = current
                .at(address)
                .iter()
                .filter(|holding| holding.entry.is_none() || !secured.contains(&address));
            if let Some(holding) = holdings
                .find(|holding| planned.at(address).iter().all(|known| known.holder != holding.holder))
            {
                return Err(Failure::refused(format!("since the preview, {address} has become {holding}"))
                    .hint("run the command again"));
            }
        }
        Ok(())
    }

    /// The steps as they will be if every address turns out to be the one that is free now.
    pub fn expected_steps(&self) -> Result<(Vec<Step>, Leases)> {
        self.expand(Leases::new())
    }

    /// The steps as they were with the addresses that a run secured.
    pub fn steps_given(&self, leases: &Leases) -> Result<Vec<Step>> {
        Ok(self.expand(leases.clone())?.0)
    }

    fn expand(&self, mut leases: Leases) -> Result<(Vec<Step>, Leases)> {
        let mut steps = Vec::new();
        let mut pending: Vec<_> = self.steps.iter().rev().cloned().collect();
        while let Some(step) = pending.pop() {
            match &step {
                Step::WithLeases(build) => {
                    pending.extend(build(&leases)?.into_iter().rev());
                    continue;
                }
                Step::Secure(grants) => leases = expected_leases(grants).into_iter().chain(leases).collect(),
                _ => {}
            }
            steps.push(step);
        }
        Ok((steps, leases))
    }
}
