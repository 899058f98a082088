//! Plans `switch-port`: which attachment each port refers to, and what each tenant may use.

mod attachment;
mod clear;
mod guard;
pub mod limit;
mod set;
mod steps;
mod target;
mod undo;

use std::collections::BTreeSet;

use super::{Check, Job};
use crate::advice::Command;
use crate::inventory::switching::{Api, Attachment, Fabric, NicId, PortView, Setting, Typed};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::{Key, Scope};

pub use target::{Target, serves};

pub struct Planner<'f, 'a> {
    pub fabric: &'f Fabric<'a>,
    pub scope: &'f Scope,
    /// The attachments that earlier jobs add to the files, each of which is printed once.
    drafted: BTreeSet<Key>,
}

/// What `set` and `clear` have in common.
#[derive(Clone, Default)]
pub struct Request {
    /// With the wiring that was typed for each.
    pub nics: Vec<(NicId, Option<Typed>)>,
    pub api: Option<Api>,
    pub stage: bool,
    pub ignore_network_data: bool,
}

/// What `set` is to put on the ports. What is not given stays as it is.
#[derive(Clone, Default)]
pub struct Wanted {
    pub native: Option<Vlan>,
    pub tagged: Option<VlanSet>,
    pub mtu: Option<u32>,
    /// Takes the tagged VLANs and the MTU from the named data template, or from the host's own.
    pub template: Option<Option<String>>,
    /// `NAME` or `NAMESPACE/NAME` of an attachment to use as it is.
    pub attachment: Option<String>,
    pub tenant: Option<String>,
}

pub struct Plan {
    pub job: Job,
    /// Together they restore the previous settings.
    pub undo: Vec<Command>,
    /// What `--wait` looks at once the controller has either finished or given up.
    pub verdicts: Vec<Check>,
    /// An existing attachment of baremetal-operator that the job refers to.
    pub reused: Option<Key>,
}

/// One port's part of a plan.
struct Move<'a> {
    /// With the wiring that it will have.
    port: PortView<'a>,
    /// Wiring that was typed just now, and is news.
    typed: Option<Typed>,
    api: Api,
    before: Option<&'a Attachment>,
    /// Nothing detaches the port.
    after: Option<(Key, Setting)>,
}

impl Move<'_> {
    fn setting(&self) -> Option<&Setting> {
        self.after.as_ref().map(|(_, setting)| setting)
    }

    fn changes_reference(&self) -> bool {
        self.port.reference(self.api) != self.after.as_ref().map(|(key, _)| key)
    }

    fn is_change(&self) -> bool {
        self.changes_reference() || self.typed.is_some()
    }
}

impl<'f, 'a> Planner<'f, 'a> {
    pub fn new(fabric: &'f Fabric<'a>, scope: &'f Scope) -> Self {
        Self { fabric, scope, drafted: BTreeSet::new() }
    }
}

impl Plan {
    pub fn new(job: Job) -> Self {
        Self { job, undo: Vec::new(), verdicts: Vec::new(), reused: None }
    }
}
