//! Decides what one machine's NICs become, and refuses what could not work.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::select::{self, Hold};
use super::settings::{self, PoolReference};
use super::{AddressSource, Intent, MachineRequest, limits, pooled, server, statics, tidy};
use crate::advice::{Command, Result, refusal, unusable, words};
use crate::inventory::{self, Check, Fleet, MachineView, Nic, Pool, Slot};
use crate::model::lookup;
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
        let is_early = view.infra.rules.is_some() && !view.infra.is_provisioned;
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

    fn references(&self, nic: usize) -> Vec<PoolReference> {
        let slots = self.fleet.slots(self.view).into_iter().filter(|slot| slot.nic == nic);
        let reference = |slot: Slot| {
            let hold = select::slot_hold(self.allocator, self.view, &slot);
            let family = self.fleet.inventory.pool(&slot.pool).and_then(Pool::family);
            PoolReference { family, is_stuck: hold == Some(Hold::Stuck), is_answered: hold.is_none() }
        };
        slots.map(reference).collect()
    }

    /// Each changed NIC's outcome, and all NICs as they are expected to end up.
    fn plan_changes(&mut self, wanted: &MachineRequest) -> Result<(Vec<NicBuilder>, Vec<Nic>)> {
        let (view, mut outcomes) = (self.view, Vec::new());
        let mut nics = view.nics.clone();
        for (index, nic) in nics.iter_mut().enumerate() {
            let Some(intent) = wanted.changes.get(&index) else { continue };
            let outcome = self.plan_nic(index, nic, intent)?;
            let expected = expected_assignments(&self.allocations);
            let before = std::mem::replace(nic, outcome(&expected)?);
            self.check_nic(index, nic, intent)?;
            let is_new =
                |it: &&IpAddr| before.gateway_addresses().all(|old| old != **it) && !is_local_only(**it);
            for gateway in intent.gateways.iter().filter(is_new) {
                self.allocator.route_via(*gateway, &self.consumer(index))?;
            }
            outcomes.push(outcome);
        }
        if nics != view.nics && nics.iter().all(|nic| nic.has_no_ip()) {
            return Err(refusal!(
                "no NIC would be left with an address, so the machine could never join its cluster"
            )
            .hint("give one NIC an address with --pool, --address or --dhcp"));
        }
        limits::weigh(&mut self.job, view.new_faults(self.fleet.inventory, &nics))?;
        Ok((outcomes, nics))
    }

    fn plan_nic(&mut self, index: usize, before: &Nic, intent: &Intent) -> Result<NicBuilder> {
        limits::check_intent(self.fleet.inventory, self.view.key(), before, intent)?;
        let references = self.references(index);
        let mut nic = match &intent.source {
            AddressSource::NoIp => settings::no_ip(before),
            AddressSource::Present => before.clone(),
            AddressSource::Dhcp(dhcp) => settings::dhcp(before, &references, *dhcp),
            AddressSource::Static(specs) => {
                return statics::named(self, index, before, &references, specs, intent);
            }
            AddressSource::Pools(names, specs) => {
                let (inventory, namespace) = (self.fleet.inventory, &self.view.key().namespace);
                let pools = lookup::pools(inventory, namespace, names)?;
                let draws = pooled::draws(self, index, &pools, specs)?;
                if statics::suits(self, index, before, &draws) {
                    return statics::from_pools(self, index, before, &references, &draws, intent);
                }
                let nic = settings::pools(&self.view.key().kind, before, &references, &pools);
                self.check_nic(index, &nic, intent)?;
                pooled::plan(self, index, &nic, &draws)?;
                nic
            }
        };
        let pool_gateways = self.pool_gateways(&nic);
        settings::add_options(&mut nic, before, intent, &pool_gateways)?;
        Ok(Box::new(move |_| Ok(nic.clone())))
    }

    pub fn pool_gateways(&self, nic: &Nic) -> Vec<IpAddr> {
        let pools = nic.pools.iter().filter_map(|pool| self.fleet.inventory.pool(pool));
        pools.flat_map(Pool::gateways).collect()
    }

    fn check_nic(&self, index: usize, nic: &Nic, intent: &Intent) -> Result<()> {
        let view = self.view;
        settings::check_families(self.fleet.inventory, nic, intent)?;
        let (effective, overrides) =
            (view.effective(index, nic.clone()), view.overrides.get(index).cloned().unwrap_or_default());
        let overridden = [
            ("pools", effective.pools != nic.pools),
            ("DHCP setting", (effective.dhcp4, effective.dhcp6) != (nic.dhcp4, nic.dhcp6)),
            ("name servers", overrides.sets_nameservers && !intent.nameservers.is_empty()),
            ("search domains", overrides.sets_search_domains && !intent.search_domains.is_empty()),
        ];
        if let Some((field, _)) = overridden.into_iter().find(|(_, is_overridden)| *is_overridden) {
            let domain = view.failure_domain().unwrap_or_default();
            return Err(refusal!("failure domain {domain} overrides the {field} of NIC {index}, so the change would have no effect")
                .hint("change the network settings of the failure domain, or place the machine in another"));
        }
        let old_pools = view.nics.get(index).map_or(&[][..], |before| &before.pools);
        let is_moved =
            |(place, it): &(usize, &Key)| old_pools.contains(it) && old_pools.get(*place) != Some(it);
        let moved = nic.pools.iter().enumerate().find(is_moved);
        if let Some((_, pool)) = moved.filter(|_| view.names_claims()) {
            return Err(refusal!(
                "NIC {index} also draws on {pool}, whose claim would be renumbered and lost"
            )
            .hint("replace the other pool in its place with --pool, or change both families at once"));
        }
        view.nics
            .get(index)
            .map_or(Ok(()), |before| limits::check_nic(self.fleet.inventory, view.key(), before, nic))
    }

    /// For `claim MACHINE` with no action.
    fn answer_claims(&mut self, nics: &[usize]) -> Result<()> {
        let (view, fleet) = (self.view, self.fleet);
        let holds = select::holds(self.allocator, view);
        if let Some(fault) =
            view.faults(fleet.inventory).into_iter().find(|it| it.is_fatal() && !view.has_booted())
        {
            return Err(refusal!("no address would let it boot: {}", fault.problem).hint(fault.cure));
        }
        let mut pools = Vec::new();
        let has_claims = view.names_claims() && !holds.is_empty();
        for slot in fleet.slots(view).iter().filter(|slot| has_claims && nics.contains(&slot.nic)) {
            if select::slot_hold(self.allocator, view, slot).is_some() {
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
