//! The state that is shared while one Machine's job is planned.

use std::collections::BTreeSet;

use crate::advice::{Command, Result, refusal, words};
use crate::inventory::{self, Check, Fleet, MachineView, Nic};
use crate::object::Key;
use crate::plan::{Allocation, Allocator, Assignments, Job, Step};
use crate::providers;

/// A job under construction.
pub(super) struct Work<'w, 'a> {
    pub allocator: &'w mut Allocator<'a>,
    pub fleet: &'a Fleet<'a>,
    pub view: &'a MachineView<'a>,
    pub job: Job,
    /// The machine's NICs, with the changes that have been planned so far.
    pub nics: Vec<Nic>,
    /// The claims that the result relies on. The machine's others are leftovers.
    pub kept: BTreeSet<Key>,
    /// Before anything else.
    pub first: Vec<Step>,
    /// NICs that must let go of their pools before their new claims can be recorded.
    pub emptied: Vec<usize>,
    pub after_emptying: Vec<Step>,
    pub allocations: Vec<Allocation>,
    /// Once those are allocated.
    pub before_patch: Vec<Step>,
    /// After the patch.
    pub last: Vec<Step>,
}

/// The new settings of a NIC, given the addresses that its job allocates.
pub(super) type NicBuilder = Box<dyn Fn(&Assignments) -> Result<Nic>>;

pub(super) fn blank_job(view: &MachineView, lines: &[u64]) -> Job {
    let lines = words::join(lines.iter().map(|line| format!("line {line}")), ", ");
    let origin = if lines.is_empty() { lines } else { lines + ": " };
    Job::new(view.key(), format!("{origin}machine {}", view.name()), "")
}

pub(super) fn check_changeable(allocator: &Allocator, view: &MachineView) -> Result<()> {
    let live = allocator.inventory.infra_machines.get_live(view.key());
    if view.is_deleting() {
        Err(refusal!("it is being deleted").hint("wait for its replacement"))
    } else if view.has_booted() || live.is_some_and(|live| live.has_booted) {
        let is_early = view.infra.capabilities.fixes_addresses_before_boot && !view.infra.is_provisioned;
        let stage = if is_early { "begun to boot" } else { "booted" };
        Err(refusal!("it has {stage}, and its guest would keep its present addresses").suggest(
            "replace the machine; for a whole group, see",
            Command::new("template").live().flag("--help"),
        ))
    } else {
        Ok(())
    }
}

impl Work<'_, '_> {
    pub fn is_from_file(&self) -> bool {
        self.view.infra.object.is_from_file()
    }

    /// Whether no controller will copy a patch to the VM for now.
    pub fn is_paused(&self) -> bool {
        self.view.is_cluster_paused() || inventory::is_paused(&self.view.infra.object)
    }

    /// Waits until the VM's copy of a NIC passes a test.
    pub fn await_vm(&self, nic: usize, shows: impl Fn(&Nic) -> bool + 'static) -> Option<Step> {
        let key = &self.view.vm?.object.key;
        Some(Step::Await(Check::new(key, format!("{key} shows the change"), move |seen| {
            let is_stale = seen.vms.iter().filter_map(|vm| vm.nics.get(nic)).any(|nic| !shows(nic));
            is_stale.then(|| {
                "its controller has not copied the change, so the old claim was left in place".into()
            })
        })))
    }

    /// Whether its controller acts on the machine itself, with no copy in between.
    pub fn has_no_vm(&self) -> bool {
        providers::habits(&self.view.key().kind).is_some_and(|habits| habits.vm.is_none())
    }

    pub fn require_unbooted(&self, consequence: &'static str) -> Option<Step> {
        let own = self.has_no_vm().then(|| self.view.key());
        let key = self.view.vm.map(|vm| &vm.object.key).or(own)?;
        Some(Step::Require(Check::new(key, "the VM has not booted", move |seen| {
            let has_booted =
                seen.vms.iter().any(|it| it.has_booted) || seen.infra_machines.iter().any(|it| it.has_booted);
            has_booted.then(|| format!("the VM has booted in the meantime, so {consequence}"))
        })))
    }
}
