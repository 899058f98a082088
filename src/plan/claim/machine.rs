//! Decides the new settings of one Machine's NICs, and refuses settings that could not work.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::request::MachineRequest;
use super::slot::plan_slot;
use super::work::{MachinePlanner, NicBuilder, blank_job, check_changeable};
use super::{bare_metal, leftovers, order, own_claims, pooled, select, statics};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{MachineView, Nic};
use crate::model::lookup;
use crate::model::nic::{
    Addressing, Intent, IpConfiguration, NicEdit, WaitReason, check_has_address, slot_wait_reason,
};
use crate::net::is_local_only;
use crate::plan::{Allocator, Job, expected_assignments, fulfil};

pub(super) fn job<'a>(
    allocator: &mut Allocator<'a>,
    view: &'a MachineView<'a>,
    wanted: &MachineRequest,
) -> Result<Job> {
    let mut work = MachinePlanner {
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
    let planned = plan_changes(&mut work, wanted);
    // A request that changes nothing is never refused, whatever state the Machine is in.
    let is_change = planned.as_ref().map_or(true, |(_, nics)| *nics != view.nics || !work.emptied.is_empty());
    if is_change && !wanted.changes.is_empty() {
        check_changeable(work.allocator, view)?;
    }
    let (outcomes, nics) = planned?;
    if let Some(metal_machine) = &view.metal_machine {
        bare_metal::allocate_for_pending_claims(&mut work, metal_machine, &wanted.pool_uses)?;
    } else if !wanted.fulfilments.is_empty() {
        allocate_for_pending_claims(&mut work, &wanted.fulfilments)?;
    }
    leftovers::release_leftovers(&mut work, wanted, &nics);
    order::finish(work, wanted, outcomes, &nics)
}

/// Returns a builder for each changed NIC, and all NICs as they are expected to be after the job.
fn plan_changes(work: &mut MachinePlanner, wanted: &MachineRequest) -> Result<(Vec<NicBuilder>, Vec<Nic>)> {
    let view = work.view;
    let mut outcomes = Vec::new();
    for (index, before) in view.nics.iter().enumerate() {
        let Some(intent) = wanted.changes.get(&index) else { continue };
        let outcome = plan_nic(work, index, intent)?;
        if let Some(nic) = work.nics.get_mut(index) {
            *nic = outcome(&expected_assignments(&work.allocations))?;
        }
        let is_new = |it: &&IpAddr| before.gateway_addresses().all(|old| old != **it) && !is_local_only(**it);
        for gateway in intent.gateways.iter().filter(is_new) {
            work.allocator.route_via(*gateway, &own_claims::consumer(work, index))?;
        }
        outcomes.push(outcome);
    }
    if work.nics != view.nics {
        check_has_address(&work.nics)?;
    }
    Ok((outcomes, work.nics.clone()))
}

fn plan_nic(work: &mut MachinePlanner, index: usize, intent: &Intent) -> Result<NicBuilder> {
    let edit = NicEdit::of_machine(&work.allocator.pools, work.view, index, intent)?;
    let nic = match &intent.source {
        IpConfiguration::Static(specs) => statics::named(work, index, &edit, specs, intent)?,
        IpConfiguration::Pools(names, specs) => {
            let pools = lookup::pools(work.fleet.inventory, &work.view.key().namespace, names)?;
            edit.check_pools(&pools)?;
            let pool_uses = pooled::pool_uses(work, index, &pools, specs)?;
            if statics::must_be_static(work, index, edit.before(), &pool_uses, intent) {
                return statics::from_pools(work, index, edit, &pool_uses, intent);
            }
            let nic = edit.build(Addressing::Pools(&pools))?;
            pooled::plan(work, index, &nic, &pool_uses)?;
            nic
        }
        _ => edit.build(Addressing::Pools(&[]))?,
    };
    Ok(Box::new(move |_| Ok(nic.clone())))
}

/// Allocates IPAddresses for the pending claims of these NICs, for `claim MACHINE` without IP configuration.
fn allocate_for_pending_claims(work: &mut MachinePlanner, nics: &[usize]) -> Result<()> {
    let view = work.view;
    let fleet = work.fleet;
    let wait_reasons = select::wait_reasons(work.allocator, view);
    if let Some(fault) =
        view.faults(fleet.inventory).into_iter().find(|it| it.is_fatal() && !view.has_booted())
    {
        return Err(refusal!("allocating an address would not let the Machine boot: {}", fault.problem)
            .hint(fault.advice));
    }
    let mut pools = Vec::new();
    let has_claims = view.names_claims() && !wait_reasons.is_empty();
    for slot in fleet.slots(view).iter().filter(|slot| has_claims && nics.contains(&slot.nic)) {
        if slot_wait_reason(&work.allocator.pools, view, slot).is_some() {
            let pool = fulfil::pool_of(work.allocator, &slot.pool, Some(view))?;
            if work.is_from_file() && fleet.inventory.coverage.is_live {
                return Err(fulfil::not_from_files());
            }
            if work.allocator.cannot_read_addresses_of(pool) {
                return Err(work.allocator.unreadable_ip_addresses(pool));
            }
            plan_slot(work, slot.nic, slot.index, pool, None)?;
            pools.push(pool.object.name());
        }
    }
    let unaddressed = wait_reasons
        .iter()
        .find(|(index, wait_reason)| *wait_reason == WaitReason::Unaddressed && nics.contains(index));
    if !pools.is_empty() {
        work.job.summary = format!("allocate an IPAddress from pool {}", pools.join(", "));
    } else if let Some((index, _)) = unaddressed
        && !leftovers::has_leftovers(work.allocator, view)
    {
        return Err(unusable!("NIC {index} has no IP configuration, and the command does not specify one")
            .hint("Add --pool POOL, --address IP/PREFIX, --dhcp or --no-ip."));
    }
    Ok(())
}
