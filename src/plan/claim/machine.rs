//! Decides what one machine's NICs become, and refuses what could not work.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::select;
use super::{AddressSource, Intent, MachineRequest, pooled, server, statics, tidy};
use crate::advice::{Command, Result, refusal, unusable, words};
use crate::inventory::{self, Check, Fleet, MachineView, Nic};
use crate::model::lookup;
use crate::model::nic::{Addressing, Hold, NicEdit, check_has_address, slot_hold};
use crate::net::is_local_only;
use crate::object::Key;
use crate::plan::{Allocation, Allocator, Assignments, Consumer, Job, Step, answer, expected_assignments};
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

pub(super) fn job<'a>(
    allocator: &mut Allocator<'a>,
    view: &'a MachineView<'a>,
    wanted: &MachineRequest,
) -> Result<Job> {
    let mut work = Work {
        fleet: allocator.fleet,
        allocator,
        view,
        job: blank_job(view, &[]),
        nics: view.nics.clone(),
        kept: BTreeSet::new(),
        first: Vec::new(),
        emptied: Vec::new(),
        after_emptying: Vec::new(),
        allocations: Vec::new(),
        before_patch: Vec::new(),
        last: Vec::new(),
    };
    let planned = work.plan_changes(wanted);
    // What is already so needs no refusing, whatever state the machine is in.
    let is_change = planned.as_ref().map_or(true, |(_, nics)| *nics != view.nics || !work.emptied.is_empty());
    if is_change && !wanted.changes.is_empty() {
        check_changeable(work.allocator, view)?;
    }
    let (outcomes, nics) = planned?;
    if let Some(server) = &view.server {
        server::answer_claims(&mut work, server, &wanted.draws)?;
    } else if !wanted.answers.is_empty() {
        work.answer_claims(&wanted.answers)?;
    }
    tidy::release_leftovers(&mut work, wanted, &nics);
    work.finish(wanted, outcomes, &nics)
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

impl<'a> Work<'_, 'a> {
    pub fn consumer(&self, nic: usize) -> Consumer {
        let live = self.fleet.inventory.live_object(self.view.key());
        Consumer {
            nic: Some(nic),
            own_claims: tidy::unpublished(self, nic),
            ..Consumer::new(self.view.key(), live, self.view.cluster_name())
        }
    }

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

    /// Each changed NIC's outcome, and all NICs as they are expected to end up.
    fn plan_changes(&mut self, wanted: &MachineRequest) -> Result<(Vec<NicBuilder>, Vec<Nic>)> {
        let view = self.view;
        let mut outcomes = Vec::new();
        for (index, before) in view.nics.iter().enumerate() {
            let Some(intent) = wanted.changes.get(&index) else { continue };
            let outcome = self.plan_nic(index, intent)?;
            if let Some(nic) = self.nics.get_mut(index) {
                *nic = outcome(&expected_assignments(&self.allocations))?;
            }
            let is_new =
                |it: &&IpAddr| before.gateway_addresses().all(|old| old != **it) && !is_local_only(**it);
            for gateway in intent.gateways.iter().filter(is_new) {
                self.allocator.route_via(*gateway, &self.consumer(index))?;
            }
            outcomes.push(outcome);
        }
        if self.nics != view.nics {
            check_has_address(&self.nics)?;
        }
        Ok((outcomes, self.nics.clone()))
    }

    fn plan_nic(&mut self, index: usize, intent: &Intent) -> Result<NicBuilder> {
        let edit = NicEdit::of_machine(&self.allocator.pools, self.view, index, intent)?;
        let nic = match &intent.source {
            AddressSource::Static(specs) => statics::named(self, index, &edit, specs, intent)?,
            AddressSource::Pools(names, specs) => {
                let pools = lookup::pools(self.fleet.inventory, &self.view.key().namespace, names)?;
                edit.check_pools(&pools)?;
                let draws = pooled::draws(self, index, &pools, specs)?;
                if statics::suits(self, index, edit.before(), &draws, intent) {
                    return statics::from_pools(self, index, edit, &draws, intent);
                }
                let nic = edit.build(Addressing::Pools(&pools))?;
                pooled::plan(self, index, &nic, &draws)?;
                nic
            }
            _ => edit.build(Addressing::Pools(&[]))?,
        };
        Ok(Box::new(move |_| Ok(nic.clone())))
    }

    /// For `claim MACHINE` with no action.
    fn answer_claims(&mut self, nics: &[usize]) -> Result<()> {
        let view = self.view;
        let fleet = self.fleet;
        let holds = select::holds(self.allocator, view);
        if let Some(fault) =
            view.faults(fleet.inventory).into_iter().find(|it| it.is_fatal() && !view.has_booted())
        {
            return Err(refusal!("no address would let it boot: {}", fault.problem).hint(fault.cure));
        }
        let mut pools = Vec::new();
        let has_claims = view.names_claims() && !holds.is_empty();
        for slot in fleet.slots(view).iter().filter(|slot| has_claims && nics.contains(&slot.nic)) {
            if slot_hold(&self.allocator.pools, view, slot).is_some() {
                let pool = answer::pool_of(self.allocator, &slot.pool, Some(view))?;
                if self.is_from_file() && fleet.inventory.coverage.is_live {
                    return Err(answer::not_from_files());
                }
                if self.allocator.is_blind_to(pool) {
                    return Err(self.allocator.unreadable_records(pool));
                }
                pooled::plan_slot(self, slot.nic, slot.index, pool, None)?;
                pools.push(pool.object.name());
            }
        }
        let unaddressed =
            holds.iter().find(|(index, hold)| *hold == Hold::Unaddressed && nics.contains(index));
        if !pools.is_empty() {
            self.job.summary = format!("answered from pool {}", pools.join(", "));
        } else if let Some((index, _)) = unaddressed.filter(|_| !tidy::has_leftovers(self.allocator, view)) {
            return Err(unusable!("NIC {index} has no address source, and none was given")
                .hint("pass --pool POOL, --address CIDR, --dhcp or --no-ip"));
        }
        Ok(())
    }
}
