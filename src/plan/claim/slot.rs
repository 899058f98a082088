//! Gets an IPAddress for one pool reference of a NIC.
//!
//! Infrastructure providers follow one of two protocols for the claim behind a pool reference:
//!
//! - [`plan_with_vm_object`]: the provider copies the NICs to a separate VM object, and adopts any claim that
//!   has the expected name.
//! - [`plan_without_vm_object`]: the provider acts on the infrastructure machine directly. It may use an
//!   IPAddress as soon as the IPAddress exists, and may ignore a claim that the machine does not own.

use std::net::IpAddr;

use super::claim_steps::{allocate, allocate_for_pending_claim, delete_old_claim, leave_to_controller};
use super::work::MachinePlanner;
use super::{own_claims, repoint};
use crate::advice::{Result, refusal};
use crate::inventory::{Claim, Pool};
use crate::model::adoption::is_unadopted;
use crate::model::claim_command;
use crate::model::nic::limits;
use crate::object::{Key, marks};
use crate::plan::{fulfil, ownership};
use crate::providers::{self, claims};

/// A pool reference that a NIC is to have, and the present state of the claim behind it.
struct SlotState<'a> {
    nic: usize,
    /// The position among the NIC's pool references.
    index: usize,
    pool: &'a Pool,
    /// The address that the user named.
    address: Option<IpAddr>,
    /// The key that the provider expects the claim to have.
    key: Key,
    claim: Option<&'a Claim>,
    has_ip_addresses: bool,
    /// The address of `pool` that the claim has or requests.
    present: Option<IpAddr>,
    is_bound: bool,
    /// The NIC already refers to `pool` at this position.
    refers_to_pool: bool,
    /// The NIC or its VM refers to some pool at this position, so the provider acts on the claim.
    is_published: bool,
    /// The claim or its IPAddress belongs to another pool, or is being deleted.
    is_in_the_way: bool,
    /// The claim has an IPAddress, but not for the address that the user named.
    is_other_address: bool,
}

impl<'a> SlotState<'a> {
    fn read(
        work: &MachinePlanner<'_, 'a>,
        nic: usize,
        index: usize,
        pool: &'a Pool,
        address: Option<IpAddr>,
        key: Key,
    ) -> Self {
        let view = work.view;
        let fleet = work.fleet;
        let reference = view.nics.get(nic).and_then(|nic| nic.pools.get(index));
        let vm_nic = view.vm.and_then(|vm| vm.nics.get(nic));
        let claim = fleet.inventory.claims.get(&key);
        let ip_addresses = fleet.ip_addresses_of(&key);
        let present = work.allocator.address_of(&key, pool);
        Self {
            nic,
            index,
            pool,
            address,
            claim,
            has_ip_addresses: !ip_addresses.is_empty(),
            present,
            is_bound: claim.is_some_and(|claim| fleet.bound_ip_address(claim).is_some()),
            refers_to_pool: reference == Some(pool.key()),
            is_published: reference.is_some() || vm_nic.is_some_and(|nic| index < nic.pools.len()),
            is_in_the_way: claim.is_some_and(|claim| claim.pool != *pool.key())
                || ip_addresses.iter().any(|ip_address| ip_address.pool != *pool.key())
                || work.allocator.is_going(&key),
            is_other_address: address.is_some() && !ip_addresses.is_empty() && present != address,
            key,
        }
    }

    /// Whether the NIC already refers to the pool, and its claim can stay.
    fn keeps_reference(&self) -> bool {
        self.refers_to_pool && !self.is_in_the_way
    }

    /// Whether the provider acts on a claim that must be replaced.
    fn needs_replacement(&self) -> bool {
        self.is_published && (self.is_in_the_way || self.is_other_address)
    }

    /// The address of the IPAddress that the claim's status refers to.
    fn allocated_address(&self) -> Option<IpAddr> {
        if self.is_bound { self.present } else { None }
    }
}

/// Plans the steps after which the claim behind one pool reference exists and has an IPAddress.
pub(super) fn plan_slot<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    nic: usize,
    index: usize,
    pool: &'a Pool,
    address: Option<IpAddr>,
) -> Result<()> {
    let view = work.view;
    limits::check_pool(pool, view.setting(work.fleet.inventory).cluster.map(|infra| &infra.object.key))?;
    let Some(name) = view.claim_name(nic, index) else {
        return leave_to_controller(work, pool, view.key(), address);
    };
    let key = view.key().sibling(claims::CLAIM, name);
    work.kept.insert(key.clone());
    let slot = SlotState::read(work, nic, index, pool, address, key);
    if work.provider_has_no_vm_object() {
        plan_without_vm_object(work, &slot)
    } else {
        plan_with_vm_object(work, &slot)
    }
}

fn plan_with_vm_object<'a>(work: &mut MachinePlanner<'_, 'a>, slot: &SlotState<'a>) -> Result<()> {
    if slot.keeps_reference() {
        keep_reference(work, slot)
    } else if slot.needs_replacement() {
        replace_published_claim(work, slot)
    } else {
        allocate_before_reference(work, slot)
    }
}

fn plan_without_vm_object<'a>(work: &mut MachinePlanner<'_, 'a>, slot: &SlotState<'a>) -> Result<()> {
    let view = work.view;
    if needs_later_owner(work, &slot.key) && slot.claim.is_none() && !slot.has_ip_addresses {
        if slot.address.is_none() {
            if slot.refers_to_pool {
                return Ok(());
            }
            return leave_to_controller(work, slot.pool, &slot.key, None);
        }
        let warning = "The infrastructure provider uses a claim only if the claim has an ownerReference to \
             the machine, which a manifest cannot contain. After you apply the manifests, the \
             Machine will wait for an IP address until you run";
        work.job.suggest(warning, claim_command(view).live());
    }
    if slot.keeps_reference() {
        if let Some(claim) = slot.claim.filter(|claim| is_unadopted(view, claim)) {
            work.before_patch.extend(ownership::adopt(work.allocator.known_addresses, view, claim)?);
        }
        // The claim's name is known before the manifest is applied, so a named address can be allocated now.
        if slot.address.is_some() && work.is_from_file() && slot.allocated_address().is_none() {
            if slot.claim.is_none_or(|claim| marks::is_ours(&claim.object)) {
                return allocate(work, slot.nic, slot.pool, &slot.key, slot.address);
            }
            if work.fleet.inventory.coverage.is_live {
                return Err(fulfil::not_from_files());
            }
        }
        keep_reference(work, slot)
    } else if slot.needs_replacement() {
        replace_published_claim(work, slot)
    } else if slot.is_published && slot.claim.is_none() && !work.is_from_file() {
        // The provider could use an IPAddress with the claim's name before the address is verified.
        repoint::before_patch(work, slot.nic, slot.pool, &slot.key, slot.address)
    } else {
        allocate_before_reference(work, slot)
    }
}

/// Whether a claim that is created now would lack the owner that the provider requires.
fn needs_later_owner(work: &MachinePlanner, claim: &Key) -> bool {
    let provider = providers::machines(&work.view.key().kind);
    provider.is_some_and(|it| it.requires_owner(&claim.name)) && own_claims::consumer(work, 0).owner.is_none()
}

/// The NIC already refers to the pool, so at most the claim's IPAddress is missing.
fn keep_reference<'a>(work: &mut MachinePlanner<'_, 'a>, slot: &SlotState<'a>) -> Result<()> {
    let nic = slot.nic;
    match slot.allocated_address() {
        Some(present) if slot.is_other_address => Err(refusal!(
            "NIC {nic} already has {present} from pool {}, and the VM may boot with it at any moment",
            slot.pool.object.name()
        )
        .hint("To change the address, the Machine must be replaced.")),
        Some(_) => {
            work.job.already_allocated.extend(work.allocator.allocated(&slot.key));
            Ok(())
        }
        None if work.is_from_file() && work.fleet.inventory.coverage.is_live => Ok(()),
        None => allocate_for_pending_claim(work, nic, slot.pool, &slot.key, slot.address),
    }
}

fn replace_published_claim<'a>(work: &mut MachinePlanner<'_, 'a>, slot: &SlotState<'a>) -> Result<()> {
    if work.is_from_file() && slot.is_in_the_way {
        let warning = format!(
            "{} still refers to the old pool. To replace the claim after you apply the manifest, run",
            slot.key
        );
        work.job.suggest(warning, claim_command(work.view).live());
        return leave_to_controller(work, slot.pool, &slot.key, slot.address);
    }
    repoint::plan(work, slot.nic, slot.index, slot.pool, &slot.key, slot.address)
}

/// Allocates the address before the NIC is patched to refer to the pool.
fn allocate_before_reference<'a>(work: &mut MachinePlanner<'_, 'a>, slot: &SlotState<'a>) -> Result<()> {
    let is_foreign = slot.claim.is_some_and(|claim| !marks::is_ours(&claim.object));
    let mut consumer = own_claims::consumer(work, slot.nic);
    consumer.own_claims.push(slot.key.name.clone());
    let is_unusable = slot
        .present
        .is_some_and(|present| work.allocator.check(present, &consumer, Some(slot.pool)).is_err());
    // An unsuitable claim can be deleted as long as nothing refers to it.
    if slot.is_in_the_way || slot.is_other_address || !slot.is_published && (is_unusable || is_foreign) {
        work.first.extend(delete_old_claim(work, &slot.key)?);
    } else if is_foreign {
        if slot.is_bound {
            return Ok(());
        }
        return allocate_for_pending_claim(work, slot.nic, slot.pool, &slot.key, slot.address);
    }
    allocate(work, slot.nic, slot.pool, &slot.key, slot.address)
}
