//! A bare-metal machine keeps the address that was rendered into its network data. Once the IPAddress for it
//! is lost or replaced, only a Secret shows the address, and the plugin reads no Secrets.

use std::fmt;

use jiff::SignedDuration;

use crate::inventory::switching::Phase;
use crate::inventory::{BareMetalPoolUse, Claim, Completeness, Fleet, Inventory, IpAddress, MachineView};
use crate::model::ClaimEntry;
use crate::net::has_variable;
use crate::object::Key;
use crate::object::marks::{self, Purpose, State};
use crate::providers;

/// How long a move or a restore may take to bring an IPAddress, once it has brought the machine.
const LONGEST_ARRIVAL: SignedDuration = SignedDuration::from_hours(1);

/// Why no object shows which address of a pool a Machine uses.
#[derive(Clone, Copy)]
pub enum LostAddress<'a> {
    /// Both the claim and its IPAddress are gone.
    Claim,
    /// This claim has no IPAddress, and its status does not name the address that it had.
    Address(&'a Claim),
    /// This IPAddress was made after the host was provisioned.
    Replaced(&'a IpAddress),
}

/// Completes "the Machine uses an address from the pool, but …".
impl fmt::Display for LostAddress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Claim => f.write_str("its claim no longer exists"),
            Self::Address(claim) => write!(f, "{} no longer has an IPAddress", claim.object.key),
            Self::Replaced(ip_address) => write!(
                f,
                "{} was created after the host was provisioned, so {} may not be the address that the \
                 Machine uses",
                ip_address.object.key, ip_address.address
            ),
        }
    }
}

/// The pools on which a machine has a [`LostAddress`] of any kind.
pub fn lost_claims<'v, 'a>(fleet: &Fleet<'a>, view: &'v MachineView<'a>) -> Vec<&'v BareMetalPoolUse<'a>> {
    let pool_uses = view.metal_machine.iter().flat_map(|metal_machine| &metal_machine.pool_uses);
    pool_uses.filter(|pool_use| loss(fleet, view, pool_use).is_some()).collect()
}

/// The loss that concerns one claim of a machine.
pub fn loss_of_claim<'v, 'a>(
    fleet: &Fleet<'a>,
    view: &'v MachineView<'a>,
    claim: &Key,
) -> Option<(&'v BareMetalPoolUse<'a>, LostAddress<'a>)> {
    view.metal_machine.as_ref()?.pool_uses.iter().find_map(|pool_use| match loss(fleet, view, pool_use)? {
        loss @ LostAddress::Address(own) if own.object.key == *claim => Some((pool_use, loss)),
        loss @ LostAddress::Replaced(ip_address) if ip_address.claim == *claim => Some((pool_use, loss)),
        _ => None,
    })
}

pub fn loss<'a>(
    fleet: &Fleet<'a>,
    view: &MachineView<'a>,
    pool_use: &BareMetalPoolUse,
) -> Option<LostAddress<'a>> {
    let metal_machine = view.metal_machine.as_deref()?;
    if !metal_machine.is_rendered || view.is_deleting() || !pool_use.is_address {
        return None;
    }
    let inventory = fleet.inventory;
    let mut entries =
        Vec::from_iter(fleet.claims_of(view).iter().filter_map(|key| ClaimEntry::of(fleet, key)));
    // An annotation may have been changed since.
    let may_have_moved = pool_use.source.annotation.is_some()
        && entries.iter().any(|entry| metal_machine.use_of_pool(entry.pool).is_none());
    entries
        .retain(|entry| entry.pool.name == pool_use.pool.name && entry.purpose() != Some(Purpose::Handover));
    if entries.is_empty() {
        let is_proven = !may_have_moved
            && !inventory.malformed.contains_key(&pool_use.claim)
            && !has_variable(&pool_use.pool.name)
            && inventory.coverage.knows(&pool_use.claim.kind, &pool_use.claim.namespace)
                == Completeness::Complete;
        return is_proven.then_some(LostAddress::Claim);
    }

    // One claim that shows the address is enough.
    let mut first = None;
    for entry in entries {
        let loss = match fleet.ip_addresses_of(entry.key).iter().find(|ip_address| !ip_address.is_twin) {
            Some(ip_address) if is_replacement(inventory, view, ip_address) => {
                LostAddress::Replaced(ip_address)
            }
            Some(_) => return None,
            None => {
                LostAddress::Address(inventory.claims.get(entry.key).filter(|it| has_no_address(fleet, it))?)
            }
        };
        first = first.or(Some(loss));
    }
    first
}

fn has_no_address(fleet: &Fleet, claim: &Claim) -> bool {
    let inventory = fleet.inventory;
    if fleet.lost_address(claim).is_some() || fleet.requested_address(claim).is_some() {
        return false;
    }
    if let Some(ip_address) = &claim.address_ref {
        return inventory.ip_addresses.get(ip_address).is_none() && inventory.is_missing(ip_address);
    }
    let kinds = providers::ipam(&claim.pool.kind).map_or(&[][..], |ipam| ipam.ip_address_kinds());
    let known = Vec::from_iter(kinds.iter().map(|it| inventory.coverage.knows(it, claim.object.namespace())));
    known.contains(&Completeness::Complete) && !known.contains(&Completeness::Unread)
}

/// A host is provisioned only once its data has been rendered from its IPAddresses, so a younger IPAddress is
/// not the original. After a move or a full restore, the machine's own objects are just as young.
fn is_replacement(inventory: &Inventory, view: &MachineView, ip_address: &IpAddress) -> bool {
    let Some(metal_machine) = view.metal_machine.as_deref() else { return false };
    let host = metal_machine.host.filter(|host| host.phase == Phase::Provisioned);
    let Some(provisioned) = host.and_then(|host| host.provisioned_at) else { return false };
    let own_objects = metal_machine.data.map(|data| &data.object).into_iter().chain([&view.infra.object]);
    let Some(arrived) = own_objects.filter_map(|object| object.created).min() else { return false };
    let is_younger = ip_address.object.created.is_some_and(|created| {
        if arrived <= provisioned {
            created > provisioned
        } else {
            created.duration_since(arrived) > LONGEST_ARRIVAL
        }
    });
    is_younger && !was_named_explicitly(inventory, ip_address)
}

/// Whether somebody has named the address since, rather than left the choice to the IPAM controller.
fn was_named_explicitly(inventory: &Inventory, ip_address: &IpAddress) -> bool {
    let takes_requests = providers::ipam(&ip_address.pool.kind).is_some_and(|ipam| ipam.names_by_address());
    let was_requested = inventory.claims.get(&ip_address.claim).is_some_and(|claim| {
        claim.requested == Some(ip_address.address) || takes_requests && marks::is_ours(&claim.object)
    });
    was_requested
        || marks::is_ours(&ip_address.object)
        || State::of(&ip_address.object) == Some(State::Committed)
}
