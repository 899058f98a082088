//! Allocates an IPAddress for a pending claim that a consumer is already waiting for.

pub(super) mod restore;

use std::net::IpAddr;

use super::boot::boot_check;
use super::{Allocation, Allocator, Consumer, HandOver, Job, Step};
use crate::advice::{Command, Failure, Note, Result, refusal, unusable};
use crate::inventory::{Claim, MachineView, Pool, claim_name};
use crate::model::bare_metal::LostAddress;
use crate::model::preallocations::{self, PreallocationFault};
use crate::model::{PoolState, bare_metal};
use crate::object::marks::{self, Purpose};
use crate::object::{Edit, Key};
use crate::providers::{self, Controller, OutdatedProvider, claims};

pub(super) struct PendingClaimPlan {
    /// The temporary claim that gets the address first. An IPAddress for the pending claim itself would be
    /// used before it is verified.
    pub temporary_claim: Option<Allocation>,
    pub step: Step,
    /// Whatever an earlier run has left under the temporary claim's name can stay.
    pub reuses_temporary_claim: bool,
    pub notes: Vec<Note>,
}

/// What becomes of the claim and the IPAddress that have the claim's name now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExistingClaim {
    Kept,
    /// The job deletes both before it allocates the new IPAddress.
    Deleted,
}

/// The temporary claim that keeps an address until `claim` gets it.
pub(super) fn temporary_claim_of(claim: &Key) -> Key {
    claim.sibling(claims::CLAIM, marks::derived_name(&claim.name, "handover"))
}

pub(super) fn fulfil<'a>(
    allocator: &mut Allocator<'a>,
    pool: &'a Pool,
    claim: &Key,
    address: Option<IpAddr>,
    consumer: &Consumer,
    earlier: ExistingClaim,
) -> Result<PendingClaimPlan> {
    let temporary_claim = temporary_claim_of(claim);
    let mut consumer = consumer.clone();
    consumer.own_claims.extend([claim.name.clone(), temporary_claim.name.clone()]);
    let mut notes = Vec::from_iter(allocator.overridden_request(claim, pool, address));
    if let Some(named) = address.or(allocator.request_of(claim, pool)) {
        notes.extend(allocator.risks_of(named, &consumer, Some(pool)));
    }
    if earlier == ExistingClaim::Kept
        && let Some(existing) = allocator.inventory.claims.get(claim)
        && let Some(address) = required_address(allocator, pool, existing, address, &mut consumer)?
    {
        let step = allocate_without_controller(allocator, pool, existing, address, &consumer)?;
        return Ok(PendingClaimPlan { temporary_claim: None, step, reuses_temporary_claim: true, notes });
    }
    let existing_address = match earlier {
        ExistingClaim::Kept => allocator.fleet.address_in(claim, pool.key()),
        ExistingClaim::Deleted => None,
    };
    let uses_temporary_claim = providers::ipam(&pool.key().kind).is_some_and(|ipam| !ipam.names_by_address());
    if let Some((existing_address, address)) =
        existing_address.zip(address).filter(|(existing_address, address)| existing_address != address)
    {
        return Err(refusal!(
            "{claim} already has an IPAddress for {existing_address}, so it cannot get {address}"
        )
        .hint(format!("Omit --address to keep {existing_address}.")));
    }
    if !uses_temporary_claim || existing_address.is_some() {
        let mut allocation =
            allocator.allocate(pool, claim.clone(), existing_address.or(address), &consumer, Purpose::Nic)?;
        allocation.has_waiting_consumer = true;
        let step = if uses_temporary_claim {
            Step::HandOver(Box::new(HandOver::new(temporary_claim, allocation)))
        } else {
            Step::Allocate(vec![allocation])
        };
        return Ok(PendingClaimPlan { temporary_claim: None, step, reuses_temporary_claim: true, notes });
    }
    let allocated =
        allocator.allocate(pool, temporary_claim.clone(), address, &consumer, Purpose::Handover)?;
    let target = Allocation { claim: claim.clone(), has_waiting_consumer: true, ..allocated.clone() };
    let target = target.marked(marks::PURPOSE, Purpose::Nic).for_adoption(allocator.fleet, &consumer.key);
    // The temporary claim never moves with its Cluster, and a paused Cluster must not block its deletion.
    let allocated = Allocation { cluster: None, ..allocated };
    let reuses_temporary_claim = allocator.address_of(&temporary_claim, pool) == allocated.choice.address();
    let step = Step::HandOver(Box::new(HandOver::new(temporary_claim, target)));
    Ok(PendingClaimPlan { temporary_claim: Some(allocated), step, reuses_temporary_claim, notes })
}

/// The address that a claim must get, and that the IPAM controller cannot be asked for: the address of the
/// claim's lost IPAddress, or the address that is preallocated for its host.
fn required_address(
    allocator: &Allocator,
    pool: &Pool,
    claim: &Claim,
    named: Option<IpAddr>,
    consumer: &mut Consumer,
) -> Result<Option<IpAddr>> {
    let named = named.or(allocator.request_of(&claim.object.key, pool));
    let is_meant = |address: &IpAddr| named.is_none_or(|named| named == *address);
    let Some((preallocated, PreallocationFault::Ignored(host))) =
        preallocations::fault(allocator.known_addresses, pool, claim).filter(|it| is_meant(&it.0))
    else {
        return Ok(allocator.fleet.lost_address(claim).filter(is_meant));
    };
    let may_be_served =
        Controller::of(allocator.inventory, pool, &claim.object.key.kind) == Controller::Expected;
    if claim.error.is_none() && may_be_served && !allocator.may_skip_controller {
        return Err(refusal!(
            "{preallocated} is preallocated for BareMetalHost {host}, but the IPAM controller may assign another \
             address to the host's claim at any moment"
        )
        .hint("If you are sure that the IPAM controller is stopped, add --without-controller."));
    }
    consumer.own_claims.push(claim_name(host, pool.key()));
    Ok(Some(preallocated))
}

/// Creates the IPAddress, whose name locks the address. The claim's status is never cleared, because it may
/// be the only place that shows the address.
fn allocate_without_controller<'a>(
    allocator: &mut Allocator<'a>,
    pool: &'a Pool,
    claim: &Claim,
    address: IpAddr,
    consumer: &Consumer,
) -> Result<Step> {
    let allocation =
        allocator.allocate(pool, claim.object.key.clone(), Some(address), consumer, Purpose::Nic)?;
    let (ipam, assignment) = (allocation.ipam().zip(allocation.expected_assignment())).ok_or_else(|| {
        refusal!("cannot allocate {address} from {}", pool.key())
            .hint("Check that the pool's ranges include the address.")
    })?;
    let mut order = allocation.final_order(&allocator.inventory.coverage);
    order.owner = claim.object.as_owner();
    let ip_address = ipam.ip_address(&order, &assignment);
    let key = ip_address.key.clone();
    let twin = if allocation.needs_matching_address { ipam.twin(&order, &assignment) } else { None };
    let drafts = [ip_address]
        .into_iter()
        .chain(twin)
        .filter(|it| allocator.inventory.ip_addresses.get(&it.key).is_none());
    let address_ref = Edit::new(&claim.object, move |claim| ipam.set_address_ref(claim, &key))?.of_status();
    let mut steps =
        Vec::from_iter(drafts.map(Step::Create).chain(Step::edit(address_ref.relying_on("/status"))));
    steps.push(Step::Bound(claim.object.key.clone(), assignment));
    Ok(Step::with_assignments(move |_| Ok(steps.clone())))
}

/// The pool that a pending claim refers to, or a refusal if that pool cannot be used.
pub(super) fn pool_of<'a>(
    allocator: &Allocator<'a>,
    reference: &Key,
    user: Option<&MachineView>,
) -> Result<&'a Pool> {
    let inventory = allocator.inventory;
    inventory.pool(reference).and_then(|pool| inventory.pools.get_live(pool.key())).ok_or_else(|| {
        let (problem, fix) = match allocator.pools.state(reference, None) {
            PoolState::NoApi => (
                "the CRD of that kind is not installed".to_owned(),
                "Install the IPAM provider, and create the pool.",
            ),
            PoolState::Invalid(problem) => (format!("that pool is malformed: {problem}"), "Fix the pool."),
            PoolState::Unknown => (
                "that pool cannot be read".to_owned(),
                "Check that the pool exists and that you may read it.",
            ),
            _ => ("that pool does not exist".to_owned(), "Create the pool."),
        };
        let failure = refusal!("the claim refers to {reference}, but {problem}");
        let failure = failure.hint(fix);
        match user {
            Some(view) if view.metal_machine.is_some() => {
                failure.hint(bare_metal::change_pool_hint(view, view.link_on(reference), "POOL"))
            }
            Some(view) if providers::takes_only_pools(&view.key().kind) => {
                failure.hint("Or switch the Machine to another pool with --pool.")
            }
            Some(_) => failure.hint(
                "Or give the Machine another IP configuration with --pool, --address, --dhcp or --no-ip.",
            ),
            None => failure,
        }
    })
}

/// The job for `claim claim/NAME`.
pub(super) fn job<'a>(
    allocator: &mut Allocator<'a>,
    claim: &'a Claim,
    address: Option<IpAddr>,
) -> Result<Job> {
    let fleet = allocator.fleet;
    let key = &claim.object.key;
    let mut job =
        Job::new(key, key.to_string(), format!("allocate an IPAddress from pool {}", claim.pool.name));
    let user = fleet.user_of(&claim.object);
    let loss = user.and_then(|(view, _)| bare_metal::loss_of_claim(fleet, view, key));
    if let Some((view, _)) = user
        && let Some((pool_use, loss)) = loss
        && (matches!(loss, LostAddress::Replaced(_)) || claim.object.is_deleting())
    {
        return restore::job(allocator, view, pool_use, address)
            .map(|restored| Job { name: job.name, ..restored });
    }
    job.follow.extend(user.map(|(view, _)| boot_check(view)));
    let temporary_claim = temporary_claim_of(key);
    let leftover = allocator.plan_deletion(&temporary_claim, key).map(|release| release.map(Step::Release));
    if let Some(ip_address) = fleet.bound_ip_address(claim) {
        if let Some(address) = address.filter(|address| *address != ip_address.address) {
            let present = ip_address.address;
            return Err(refusal!(
                "the claim already has {present}, which may be in use, so it cannot get {address}"
            )
            .hint("To change the address, the Machine that uses the claim must be replaced."));
        }
        job.summary = format!("already has {} from pool {}", ip_address.address, claim.pool.name);
        job.already_allocated.extend(allocator.allocated(key));
        match leftover {
            Ok(step) => job.steps.extend(step),
            Err(kept) => job.warn(format!("{kept}.")),
        }
        return Ok(job);
    }
    if claim.object.is_deleting() {
        return Err(refusal!("the claim is being deleted").suggest(
            "If the claim does not go away, find out why with",
            Command::new("check").namespace(&key.namespace),
        ));
    }
    if claim.object.is_from_file() && allocator.inventory.coverage.is_live {
        return Err(not_from_files());
    }
    let pool = pool_of(allocator, &claim.pool, user.map(|(view, _)| view))?;
    let mut address = address;
    let had_address = claim.address_ref.is_some() || loss.is_some();
    if let Some((view, _)) = user.filter(|(view, _)| view.is_configured() && had_address) {
        // The address that the guest OS reports is the most reliable, but the guest may also have a VIP from
        // the pool.
        let spelled = fleet.lost_address(claim);
        let mut in_use = Vec::from_iter(view.reported().filter(|reported| pool.can_allocate(*reported)));
        if spelled.is_some_and(|spelled| in_use.is_empty() || in_use.contains(&spelled)) {
            in_use = Vec::from_iter(spelled);
        }
        let mut in_use = in_use.into_iter();
        let machine = &view.machine_or_infra().key;
        address = match (address, in_use.next()) {
            (None, None) => {
                return Err(refusal!(
                    "{machine} has already booted and reports no address from the pool, so its address is \
                     unknown"
                )
                .hint("Find out which address the Machine uses, and pass it with --address."));
            }
            (Some(named), Some(used)) if named != used && !in_use.any(|other| other == named) => {
                return Err(refusal!("{machine} uses {used}, not {named}")
                    .hint(format!("Omit --address to allocate {used}.")));
            }
            (named, used) => named.or(used),
        };
    }
    let consumer = Consumer {
        key: user.map_or(key, |(view, _)| view.key()).clone(),
        nic: user.and_then(|(_, nic)| nic),
        ..Consumer::new(key, Some(&claim.object), claim.cluster.as_deref())
    };
    let address_ref = fulfil(allocator, pool, key, address, &consumer, ExistingClaim::Kept)?;

    if !address_ref.reuses_temporary_claim {
        job.steps.extend(leftover?);
    }
    job.steps.extend(address_ref.temporary_claim.map(|it| Step::Allocate(vec![it])));
    job.steps.push(address_ref.step);
    job.notes.extend(address_ref.notes);
    note_old_controller(&mut job, Controller::of(allocator.inventory, pool, &key.kind));
    match fleet.lost_address(claim).filter(|lost| address.is_none_or(|named| named == *lost)) {
        Some(lost) => job.summary = format!("restore the IPAddress for {lost} in pool {}", claim.pool.name),
        None => job.effect(
            "The Machine or other object that is waiting for the claim will start to use this address.",
        ),
    }
    Ok(job)
}

pub(super) fn not_from_files() -> Failure {
    unusable!(
        "allocating an IPAddress for a pending claim changes the claim in the cluster, which the command \
         does not do with -f"
    )
    .hint("Omit -f to change the cluster, or add --local to work only on the files.")
}

pub(super) fn note_old_controller(job: &mut Job, controller: Controller) {
    if let Controller::TooOld(OutdatedProvider { installed, needed, upgrade }) = controller {
        job.warn(format!(
            "{installed} ignores IPAddressClaims, which require {needed} or later, so the plugin allocates the \
             address itself. It also creates a matching IPAddress in the provider's own API group, so that the \
             provider does not assign the address again."
        ));
        job.warn(upgrade);
    }
}
