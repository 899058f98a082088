//! Allocates again the address on which a bare-metal machine runs, after its claim or IPAddress was lost or
//! replaced.

use std::net::IpAddr;

use super::pool_of;
use crate::advice::{Command, Result, refusal, unusable};
use crate::inventory::{MachineView, Pool, Record, ServerDraw, claim_name};
use crate::model::servers::{self, Loss};
use crate::model::{ClaimRecords, finalizers_of};
use crate::object::marks::{self, Purpose, State};
use crate::object::{Edit, Key, json};
use crate::plan::{Allocation, Allocator, Consumer, Job, Step};

const UNCHECKED: &str =
    "The machine's network data is not changed, or checked: be sure that it has this address.";

/// Makes the claim again, under a name and an owner with which it goes when the machine does.
pub fn job<'a>(
    allocator: &mut Allocator<'a>,
    view: &'a MachineView<'a>,
    draw: &ServerDraw,
    named: Option<IpAddr>,
) -> Result<Job> {
    let inventory = allocator.inventory;
    let pool = pool_of(allocator, &draw.pool, None)?;
    let loss = servers::loss(allocator.fleet, view, draw);
    let obsolete = match loss {
        Some(Loss::Replaced(record)) => allocator.entry(&record.claim),
        Some(Loss::Address(claim)) if claim.object.is_deleting() => allocator.entry(&claim.object.key),
        _ => None,
    };
    let earlier = allocator.address_of(&draw.claim, pool).filter(|_| obsolete.is_none());
    let Some(address) = named.or(earlier) else {
        let why = loss.unwrap_or(Loss::Claim);
        return Err(refusal!("no object tells which address of {} it runs on: {why}", draw.pool)
            .hints(servers::restore_hints(inventory, view, &draw.pool)));
    };
    if let Some(earlier) = earlier.filter(|earlier| *earlier != address) {
        return Err(refusal!("it already has a claim for {earlier}, so it cannot have {address}")
            .suggest("if that was a mistake, delete the claim", Command::kubectl("delete", &draw.claim)));
    }
    let summary = format!("has {address} from pool {}", draw.pool.name);
    let mut job = Job::new(view.key(), format!("machine {}", view.name()), summary);
    if let Some(Loss::Replaced(record)) = loss
        && record.address == address
        && obsolete.as_ref().is_some_and(|entry| entry.deleting().is_none())
    {
        job.steps.extend(confirmation(record)?);
        job.effect(UNCHECKED);
        return Ok(job);
    }

    let pinned_host = view.host_name().filter(|host| earlier.is_none() && pool.pin_of(host) == Some(address));
    let claim = match pinned_host {
        Some(host) => Key { name: claim_name(host, &draw.pool), ..draw.claim.clone() },
        None => draw.claim.clone(),
    };
    let data = view.server.as_ref().and_then(|server| inventory.live_object(&server.data?.object.key));
    let mut consumer = Consumer::new(view.key(), data, view.cluster_name());
    if loss.is_none() && allocator.is_committed(&claim, &consumer) {
        job.held.extend(allocator.allocated(&claim));
        return Ok(job);
    }
    if let Some(entry) = &obsolete {
        job.steps.extend(deletion(allocator, entry, view)?);
        consumer.own_claims.push(entry.key.name.clone());
        if let Some(wrong) = entry.address().filter(|wrong| *wrong != address) {
            job.effect(format!("The claim is made again with {address}, and {wrong} goes back to the pool."));
        }
    }
    // A controller that answers several lost claims afresh can swap their machines' addresses.
    for (entry, other) in replaced_at(allocator, pool, address, view) {
        job.steps.extend(deletion(allocator, &entry, other)?);
        consumer.own_claims.push(entry.key.name.clone());
        job.effect(format!(
            "Machine {} was given {address} after its host was provisioned. Its claim is deleted, so restore its address next.",
            other.name()
        ));
    }
    let allocation = allocator.allocate(pool, claim, Some(address), &consumer, Purpose::Nic)?;
    let is_relied_on = allocation.is_relied_on && obsolete.is_none();
    job.steps.push(Step::Allocate(vec![Allocation { is_relied_on, ..allocation }]));
    job.effect(UNCHECKED);
    Ok(job)
}

/// Marks an IPAddress that has the right address after all.
fn confirmation(record: &Record) -> Result<Option<Step>> {
    let commit = |record: &mut _| json::annotate(record, marks::STATE, Some(State::Committed.to_string()));
    Ok(Step::edit(Edit::new(&record.object, commit)?))
}

/// The claims of other machines whose IPAddress was replaced by one for this address.
fn replaced_at<'a>(
    allocator: &Allocator<'a>,
    pool: &Pool,
    address: IpAddr,
    own: &MachineView,
) -> Vec<(ClaimRecords<'a>, &'a MachineView<'a>)> {
    let fleet = allocator.fleet;
    let with_user = |entry: ClaimRecords<'a>| {
        let (view, _) = fleet.user_of(entry.claim_or_record)?;
        servers::loss_of_claim(fleet, view, entry.key)?;
        (entry.pool == pool.key() && view.key() != own.key()).then_some((entry, view))
    };
    ClaimRecords::at(allocator.ledger, address).into_iter().filter_map(with_user).collect()
}

/// Neither a claim nor an IPAddress can be changed, so both must go before the true address is allocated.
fn deletion<'a>(
    allocator: &Allocator<'a>,
    entry: &ClaimRecords<'a>,
    user: &MachineView,
) -> Result<Option<Step>> {
    if entry.claim_or_record.is_from_file() {
        return Err(unusable!("{} must be deleted first, which a manifest cannot express", entry.label())
            .hint("run the command on the cluster, without -f"));
    }
    let Some(mut release) = allocator.give_up(entry.key, user.key())? else { return Ok(None) };
    if allocator.may_skip_controller {
        let awaited = finalizers_of(allocator.inventory, entry).into_iter().filter(|it| it.awaits_controller);
        release.stale_finalizers.extend(awaited.map(|it| it.finalizer.to_owned()));
    }
    Ok(Some(Step::Release(release)))
}
