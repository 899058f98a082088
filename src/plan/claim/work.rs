//! The state that is shared while one Machine's job is planned.

use std::collections::BTreeSet;

use crate::advice::{Command, Result, refusal, words};
use crate::inventory::{self, Check, Fleet, MachineView, Nic};
use crate::object::Key;
use crate::plan::{Allocation, Allocator, Assignments, Job, Step};
use crate::providers;

/// A job under construction.
pub(super) struct MachinePlanner<'w, 'a> {
    pub allocator: &'w mut Allocator<'a>,
    pub fleet: &'a Fleet<'a>,
    pub view: &'a MachineView<'a>,
    pub job: Job,
    /// The Machine's NICs, with the changes that have been planned so far.
    pub nics: Vec<Nic>,
    /// The claims that the result relies on. The Machine's other claims are leftovers.
    pub kept: BTreeSet<Key>,
    /// The steps that come before all others.
    pub first: Vec<Step>,
    /// The NICs whose pool references must be removed before their new claims can be created.
    pub emptied: Vec<usize>,
    pub after_emptying: Vec<Step>,
    pub allocations: Vec<Allocation>,
    /// The steps between the allocations and the patch.
    pub before_patch: Vec<Step>,
    /// The steps that follow the patch.
    pub last: Vec<Step>,
}

/// The new settings of a NIC, given the addresses that its job allocates.
pub(super) type NicBuilder = Box<dyn Fn(&Assignments) -> Result<Nic>>;

pub(super) fn blank_job(view: &MachineView, lines: &[u64]) -> Job {
    let lines = words::join(lines.iter().map(|line| format!("line {line}")), ", ");
    let origin = if lines.is_empty() { lines } else { lines + ": " };
    Job::new(view.key(), format!("{origin}{}", view.machine_or_infra().key), "")
}

pub(super) fn check_changeable(allocator: &Allocator, view: &MachineView) -> Result<()> {
    let live = allocator.inventory.infra_machines.get_live(view.key());
    if view.is_deleting() {
        Err(refusal!("the Machine is being deleted").hint("Wait for the Machine that replaces it."))
    } else if view.has_booted() || live.is_some_and(|live| live.has_booted) {
        let is_early = view.infra.capabilities.fixes_addresses_before_boot && !view.infra.is_provisioned;
        let stage = if is_early { "started to boot" } else { "already booted" };
        Err(refusal!("the Machine has {stage}, so its guest OS would keep its current addresses").suggest(
            "To change its addresses, the Machine must be replaced. To do that for a whole \
             MachineDeployment or control plane, see",
            Command::new("template").live().flag("--help"),
        ))
    } else {
        Ok(())
    }
}

impl MachinePlanner<'_, '_> {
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
        Some(Step::Await(Check::new(key, format!("{key} has the new NIC settings"), move |seen| {
            let is_stale = seen.vms.iter().filter_map(|vm| vm.nics.get(nic)).any(|nic| !shows(nic));
            is_stale.then(|| {
                "the infrastructure provider has not copied the settings to the VM, so the old claim was \
                 not deleted"
                    .into()
            })
        })))
    }

    /// Whether the infrastructure provider acts on the infrastructure machine directly, with no separate VM
    /// object.
    pub fn provider_has_no_vm_object(&self) -> bool {
        providers::behaviour(&self.view.key().kind).is_some_and(|behaviour| behaviour.vm.is_none())
    }

    /// A step that stops the job if the VM has booted. `consequence` completes "the VM has booted, so …".
    pub fn require_unbooted(&self, consequence: &'static str) -> Option<Step> {
        let own = self.provider_has_no_vm_object().then(|| self.view.key());
        let key = self.view.vm.map(|vm| &vm.object.key).or(own)?;
        Some(Step::Require(Check::new(key, "the VM has not booted", move |seen| {
            let has_booted =
                seen.vms.iter().any(|it| it.has_booted) || seen.infra_machines.iter().any(|it| it.has_booted);
            has_booted.then(|| format!("the VM booted while this command was running, so {consequence}"))
        })))
    }
}
