//! Which NICs of a Machine are waiting for an IP address, and which NIC a command means without `--nic`.

use crate::advice::Result;
use crate::inventory::{MachineView, Nic};
use crate::model::nic::{Intent, IpConfiguration, WaitReason, ambiguous, slot_wait_reason};
use crate::net::Family;
use crate::plan::Allocator;

/// The indexes of the NICs that keep a Machine from booting, each with the reason.
pub fn wait_reasons(allocator: &Allocator, view: &MachineView) -> Vec<(usize, WaitReason)> {
    if view.has_booted() || view.is_deleting() {
        return Vec::new();
    }
    let slots = allocator.fleet.slots(view);
    let wait_reason = |(index, nic): (usize, &Nic)| {
        let on_pools = slots
            .iter()
            .filter(|slot| slot.nic == index)
            .filter_map(|slot| slot_wait_reason(&allocator.pools, view, slot))
            .min();
        Some((index, nic.is_unaddressed().then_some(WaitReason::Unaddressed).or(on_pools)?))
    };
    view.nics.iter().enumerate().filter_map(wait_reason).collect()
}

/// The NIC that is waiting for an IP address. After a command has fixed that NIC, the same command must find
/// it again, and must not move on to a NIC whose claim is merely pending.
pub(super) fn default_nic(allocator: &Allocator, view: &MachineView, intent: &Intent) -> Result<usize> {
    let wait_reasons = wait_reasons(allocator, view);
    let with = |wanted: fn(WaitReason) -> bool| {
        wait_reasons
            .iter()
            .filter(|(_, wait_reason)| wanted(*wait_reason))
            .map(|(index, _)| *index)
            .collect::<Vec<_>>()
    };
    let only = |indexes: Vec<usize>| match indexes[..] {
        [] => None,
        [index] => Some(Ok(index)),
        _ => Some(Err(ambiguous("several NICs are waiting for an IP address", &view.nics, indexes))),
    };
    let already = || {
        (0..view.nics.len())
            .rev()
            .find(|index| has_ip_configuration(allocator, view, *index, &intent.source))
            .map(Ok)
    };
    let all = 0..view.nics.len();
    let is_pressing = |wait_reason| wait_reason != WaitReason::Waiting;
    if let Some(found) = only(with(is_pressing)).or_else(already).or_else(|| only(with(|_| true))) {
        return found;
    }
    if all.len() == 1 || view.has_booted() {
        return Ok(0);
    }
    Err(ambiguous(
        "the Machine has several NICs, and none of them is waiting for an IP address",
        &view.nics,
        all,
    ))
}

/// Whether the NIC already has this IP configuration.
pub fn has_ip_configuration(
    allocator: &Allocator,
    view: &MachineView,
    index: usize,
    source: &IpConfiguration,
) -> bool {
    let Some(nic) = view.nics.get(index) else { return false };
    match source {
        IpConfiguration::NoIp => nic.has_no_ip(),
        IpConfiguration::Present => true,
        IpConfiguration::Dhcp(dhcp) => {
            Family::BOTH.into_iter().all(|family| !dhcp.covers(family) || nic.dhcp(family))
        }
        IpConfiguration::Static(specs) => {
            specs.iter().all(|spec| nic.addresses.iter().any(|host| spec.range().contains(host.addr())))
        }
        IpConfiguration::Pools(names, _) => names.iter().all(|name| {
            let address_uses =
                nic.addresses.iter().flat_map(|host| allocator.known_addresses.at(host.addr()));
            let allocation_flags = address_uses
                .filter(|address_use| address_use.used_by == view.key())
                .filter_map(|address_use| Some(address_use.entry?.0));
            nic.pools.iter().chain(allocation_flags).any(|pool| name.matches(pool))
        }),
    }
}
