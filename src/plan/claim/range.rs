//! Chooses a NIC's address from a range that the user typed.

use std::net::IpAddr;

use ipnet::IpNet;

use super::own_claims;
use super::work::MachinePlanner;
use crate::advice::Result;
use crate::inventory::Pool;
use crate::net::{AddressSpec, check_host};
use crate::object::Key;

/// No real range has more used addresses than this before its first free address.
const LONGEST_SEARCH: usize = 1 << 20;

/// The address that a NIC gets from `--address`. From a range, that is the address that the NIC already has
/// or that was allocated for it, and otherwise the lowest unused address.
pub(super) fn choose_from_range(
    work: &MachinePlanner,
    index: usize,
    spec: AddressSpec,
    pool: Option<&Pool>,
    gateways: &[IpAddr],
) -> Result<IpAddr> {
    let AddressSpec::Range(range, prefix) = spec else { return Ok(spec.range().first()) };
    let view = work.view;
    let allocator = &work.allocator;
    let fleet = work.fleet;
    let statics = view.nics.get(index).into_iter().flat_map(|nic| &nic.addresses).map(IpNet::addr);
    let is_for_nic =
        |claim: &&&Key| fleet.claim_or_ip_address(claim).and_then(|it| fleet.user_of(it)?.1) == Some(index);
    let own_claims = fleet.claims_of(view).iter().filter(is_for_nic);
    let allocated =
        own_claims.flat_map(|claim| fleet.ip_addresses_of(claim)).map(|ip_address| ip_address.address);
    let consumer = own_claims::consumer(work, index);
    let is_free = |address: &IpAddr| {
        let is_host = prefix
            .is_none_or(|prefix| IpNet::new(*address, prefix).is_ok_and(|host| check_host(host).is_ok()));
        let is_offered = pool
            .is_none_or(|pool| pool.layout.as_ref().is_some_and(|layout| layout.usable.contains(*address)));
        is_host && is_offered && !gateways.contains(address) && allocator.is_open(*address, &consumer, pool)
    };
    let mut candidates = (0..).map_while(|offset| range.nth(offset)).take(LONGEST_SEARCH);
    let own = statics.chain(allocated).find(|address| range.contains(*address));
    own.or_else(|| candidates.find(is_free)).ok_or_else(|| allocator.range_exhausted(range))
}
