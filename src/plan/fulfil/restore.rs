//! Restores the allocation of the address that a bare-metal Machine is using, after its claim or IPAddress
//! was lost or replaced.

use std::net::IpAddr;

use super::pool_of;
use crate::advice::{Command, Result, refusal, unusable};
use crate::inventory::{BareMetalPoolUse, IpAddress, MachineView, Pool, claim_name};
use crate::model::bare_metal::{self, LostAddress};
use crate::model::{ClaimEntry, finalizers_of};
use crate::object::marks::{self, Purpose, State};
use crate::object::{Edit, Key, json};
use crate::plan::{Allocation, Allocator, Consumer, Job, Step};

const UNCHECKED: &str = "This does not change or check the Machine's network data. Make sure that the \
                         Machine really uses this address.";

/// Creates the claim again, with a name and an owner that get it deleted together with the Machine.
pub fn job<'a>(
    allocator: &mut Allocator<'a>,
    view: &'a MachineView<'a>,
    pool_use: &BareMetalPoolUse,
    named: Option<IpAddr>,
) -> Result<Job> {
    let inventory = allocator.inventory;
    let pool = pool_of(allocator, &pool_use.pool, None)?;
    let loss = bare_metal::loss(allocator.fleet, view, pool_use);
    let obsolete = match loss {
        Some(LostAddress::Replaced(ip_address)) => allocator.entry(&ip_address.claim),
        Some(LostAddress::Address(claim)) if claim.object.is_deleting() => allocator.entry(&claim.object.key),
        _ => None,
    };
    let earlier = if obsolete.is_none() { allocator.address_of(&pool_use.claim, pool) } else { None };
    let Some(address) = named.or(earlier) else {
        let why = loss.unwrap_or(LostAddress::Claim);
        return Err(refusal!("cannot tell which address of {} the Machine is using: {why}", pool_use.pool)
            .hints(bare_metal::restore_hints(inventory, view, &pool_use.pool)));
    };
    if let Some(earlier) = earlier.filter(|earlier| *earlier != address) {
        return Err(refusal!("the Machine already has a claim for {earlier}, so it cannot get {address}")
            .suggest(
                "If that claim was created by mistake, delete it with",
                Command::kubectl("delete", &pool_use.claim),
            ));
    }
    let summary = format!("{address} is allocated for it in pool {}", pool_use.pool.name);
    let mut job = Job::new(view.key(), view.machine_or_infra().key.to_string(), summary);
    if let Some(LostAddress::Replaced(ip_address)) = loss
        && ip_address.address == address
        && obsolete.as_ref().is_some_and(|entry| entry.deleting().is_none())
    {
        job.steps.extend(confirmation(ip_address)?);
        job.effect(UNCHECKED);
        return Ok(job);
    }

    let preallocated_host =
        view.host_name().filter(|host| earlier.is_none() && pool.preallocation_of(host) == Some(address));
    let claim = match preallocated_host {
        Some(host) => Key { name: claim_name(host, &pool_use.pool), ..pool_use.claim.clone() },
        None => pool_use.claim.clone(),
    };
    let data = view
        .metal_machine
        .as_ref()
        .and_then(|metal_machine| inventory.live_object(&metal_machine.data?.object.key));
    let mut consumer = Consumer::new(view.key(), data, view.cluster_name());
    if loss.is_none() && allocator.is_committed(&claim, &consumer) {
        job.already_allocated.extend(allocator.allocated(&claim));
        return Ok(job);
    }
    if let Some(entry) = &obsolete {
        job.steps.extend(deletion(allocator, entry, view)?);
        consumer.own_claims.push(entry.key.name.clone());
        if let Some(wrong) = entry.address().filter(|wrong| *wrong != address) {
            job.effect(format!("The claim will be created again with {address}, and {wrong} will be freed."));
        }
    }
    // An IPAM controller that allocates new addresses for several lost claims can swap the addresses of their
    // Machines.
    for (entry, other) in replaced_at(allocator, pool, address, view) {
        job.steps.extend(deletion(allocator, &entry, other)?);
        consumer.own_claims.push(entry.key.name.clone());
        job.effect(format!(
            "{address} was allocated for {} after its BareMetalHost was provisioned. That Machine's claim \
             will be deleted, so restore that Machine's address next.",
            other.machine_or_infra().key
        ));
    }
    let allocation = allocator.allocate(pool, claim, Some(address), &consumer, Purpose::Nic)?;
    let is_relied_on = allocation.is_relied_on && obsolete.is_none();
    job.steps.push(Step::Allocate(vec![Allocation { is_relied_on, ..allocation }]));
    job.effect(UNCHECKED);
    Ok(job)
}

/// Marks an IPAddress as committed when it turns out to have the right address.
fn confirmation(ip_address: &IpAddress) -> Result<Option<Step>> {
    let commit =
        |ip_address: &mut _| json::annotate(ip_address, marks::STATE, Some(State::Committed.to_string()));
    Ok(Step::edit(Edit::new(&ip_address.object, commit)?))
}

/// The claims of other Machines whose original IPAddress was replaced by an IPAddress for this address.
fn replaced_at<'a>(
    allocator: &Allocator<'a>,
    pool: &Pool,
    address: IpAddr,
    own: &MachineView,
) -> Vec<(ClaimEntry<'a>, &'a MachineView<'a>)> {
    let fleet = allocator.fleet;
    let with_user = |entry: ClaimEntry<'a>| {
        let (view, _) = fleet.user_of(entry.claim_or_ip_address)?;
        bare_metal::loss_of_claim(fleet, view, entry.key)?;
        (entry.pool == pool.key() && view.key() != own.key()).then_some((entry, view))
    };
    ClaimEntry::at(allocator.known_addresses, address).into_iter().filter_map(with_user).collect()
}

/// Claims and IPAddresses are immutable, so both must be deleted before the true address is allocated.
fn deletion<'a>(
    allocator: &Allocator<'a>,
    entry: &ClaimEntry<'a>,
    user: &MachineView,
) -> Result<Option<Step>> {
    if entry.claim_or_ip_address.is_from_file() {
        return Err(unusable!(
            "{} must be deleted first, which cannot be done by editing manifests",
            entry.label()
        )
        .hint("Run the command against the cluster, without -f."));
    }
    let Some(mut release) = allocator.plan_deletion(entry.key, user.key())? else { return Ok(None) };
    if allocator.may_skip_controller {
        let awaited = finalizers_of(allocator.inventory, entry).into_iter().filter(|it| it.awaits_controller);
        release.stale_finalizers.extend(awaited.map(|it| it.finalizer.to_owned()));
    }
    Ok(Some(Step::Release(release)))
}
