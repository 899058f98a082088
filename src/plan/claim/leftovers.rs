//! Deletes the claims and IPAddresses that a Machine no longer needs.

use super::own_claims::{addresses, is_published, is_used, own};
use super::request::MachineRequest;
use super::select;
use super::work::MachinePlanner;
use crate::advice::Result;
use crate::inventory::{Fleet, MachineView, Nic};
use crate::model::{claim_command, is_for_removed_pool_reference};
use crate::object::Key;
use crate::object::marks::Purpose;
use crate::plan::{Allocator, Release, Step};
use crate::providers;

fn claim_finalizer(view: &MachineView) -> Option<&'static str> {
    providers::behaviour(&view.key().kind)?.claim_finalizer
}

/// The step that deletes a claim. It also removes the infrastructure provider's finalizer, because the
/// provider may adopt the claim at any moment, and never cleans up a claim that no NIC refers to.
pub(super) fn release(work: &MachinePlanner, claim: &Key, must_finish: bool) -> Result<Option<Step>> {
    let Some(mut release) = work.allocator.plan_deletion(claim, work.view.key())? else { return Ok(None) };
    let finalizer = claim_finalizer(work.view).map(str::to_owned);
    release.stale_finalizers.retain(|other| Some(other) != finalizer.as_ref());
    release.stale_finalizers.extend(finalizer);
    Ok(Some(Step::Release(Release { must_finish, ..release })))
}

/// Whether the claim is left from an earlier change, whichever NIC that was for.
fn is_leftover(fleet: &Fleet, view: &MachineView, nics: &[Nic], key: &Key) -> bool {
    let finalizer = claim_finalizer(view);
    let is_for_removed_pool_reference = fleet.inventory.claims.get(key).is_some_and(|claim| {
        // A claim that is being deleted needs no help unless the provider's finalizer blocks the deletion.
        let is_being_garbage_collected = claim.object.is_deleting()
            && !finalizer.is_some_and(|finalizer| claim.object.has_finalizer(finalizer));
        is_for_removed_pool_reference(view, nics, claim) && !is_being_garbage_collected
    });
    is_for_removed_pool_reference
        || fleet.claim_or_ip_address(key).and_then(Purpose::of) == Some(Purpose::Handover)
}

pub fn has_leftovers(allocator: &Allocator, view: &MachineView) -> bool {
    let fleet = allocator.fleet;
    !view.is_deleting() && fleet.claims_of(view).iter().any(|key| is_leftover(fleet, view, &view.nics, key))
}

/// Frees the addresses that the Machine will not need once it has `nics`. An address that was never published
/// is freed at once, and any other after the VM has stopped referring to it.
pub(super) fn release_leftovers(work: &mut MachinePlanner, wanted: &MachineRequest, nics: &[Nic]) {
    let view = work.view;
    let fleet = work.fleet;
    let replaced: Vec<_> =
        wanted.changes.keys().flat_map(|nic| own(work, *nic)).map(|(key, _)| key).collect();
    let was_waiting = !select::wait_reasons(work.allocator, view).is_empty();
    let mut is_deferred = false;
    for &key in fleet.claims_of(view).iter().filter(|key| !work.kept.contains(key)) {
        let addresses = addresses(fleet, key);
        let is_handover = fleet.claim_or_ip_address(key).and_then(Purpose::of) == Some(Purpose::Handover);
        // An interrupted deletion is finished first, even if the NIC now gets the same address.
        let is_withdrawn = work.allocator.is_going(key) && !is_published(work, key);
        let is_needed = !is_handover
            && !is_withdrawn
            && (is_used(view, nics, key, &addresses) || view.has_booted() && !addresses.is_empty());
        if is_needed || !(replaced.contains(&key) || is_leftover(fleet, view, nics, key)) {
            continue;
        }
        let is_published = !is_handover && is_published(work, key);
        // The output of an earlier run with `-f` may still be waiting to be applied, so `-f` frees nothing.
        if work.is_from_file() || is_published && work.is_paused() {
            is_deferred |= is_published;
            continue;
        }
        let release = match release(work, key, !is_published && !work.allocations.is_empty()) {
            Ok(release) => release,
            Err(kept) => {
                work.job.warn(format!("{kept}."));
                continue;
            }
        };
        if is_published {
            let slot = view.slot_named(&key.name);
            let of_claim = || fleet.user_of(fleet.claim_or_ip_address(key)?)?.1;
            let nic = slot.map(|(nic, _)| nic).or_else(of_claim).unwrap_or_default();
            // A VM that was not waiting may have booted with the old address just before the patch.
            let may_have_booted = !was_waiting && !addresses.is_empty();
            let guard =
                if may_have_booted { work.require_unbooted("its old address stays allocated") } else { None };
            let let_go = work.await_vm(nic, move |nic| match slot {
                Some((_, index)) => nic.pools.len() <= index,
                None => nic.addresses.iter().all(|host| !addresses.contains(&host.addr())),
            });
            work.last.extend(let_go.into_iter().chain(guard).chain(release));
        } else {
            work.first.extend(release);
        }
    }
    if is_deferred {
        let finish = claim_command(view).live();
        work.job.suggest(
            "An old IPAddressClaim is kept until the VM has the new settings. To delete the old claim \
             after that, run",
            finish,
        );
    }
}
