//! The address at which a bare-metal machine is reached from its cluster's endpoint.

use std::cmp::Reverse;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::inventory::{BareMetalMachine, DataNetwork, Fleet, MachineView};
use crate::net::Family;
use crate::object::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BareMetalAddress {
    Allocated(IpAddr),
    /// A guess: DHCP often gives the guest what it gave the host during inspection.
    Lease(IpAddr),
}

/// How surely a network leads to the endpoint, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RouteToEndpoint {
    OnLink,
    /// By a route with this prefix length.
    Routed(Reverse<u8>),
    /// DHCP brings a default route.
    Dynamic,
    Unrouted,
    /// An image that gets no network data uses DHCP, unless it sets an address from its metadata.
    Assumed,
}

struct Candidate {
    reach: RouteToEndpoint,
    family: Option<Family>,
    is_lease: bool,
    /// Empty while the network has no address that is known.
    addresses: Vec<IpAddr>,
}

impl BareMetalAddress {
    pub fn address(self) -> IpAddr {
        let (Self::Allocated(address) | Self::Lease(address)) = self;
        address
    }
}

/// The Machine's address on the network that leads to the endpoint. `None` if that network has no known
/// address, because an address on another network would be wrong.
pub fn address_toward_endpoint(
    fleet: &Fleet,
    view: &MachineView,
    endpoint: Option<IpAddr>,
    subnets: &[IpNet],
) -> Option<BareMetalAddress> {
    let metal_machine = view.metal_machine.as_deref()?;
    let mut candidates = candidates(fleet, view, metal_machine, endpoint);
    if !subnets.is_empty() {
        for candidate in &mut candidates {
            candidate.addresses.retain(|address| subnets.iter().any(|subnet| subnet.contains(address)));
        }
        candidates.retain(|candidate| !candidate.addresses.is_empty());
    }
    // A Service forwards only within one family.
    let family = endpoint.map(Family::of);
    let rank = |it: &Candidate| (it.family.zip(family).is_some_and(|(a, b)| a != b), it.reach);
    let best = candidates.iter().map(rank).min()?;
    let addresses = candidates.iter().filter(|it| rank(it) == best).flat_map(|candidate| {
        let kind = if candidate.is_lease { BareMetalAddress::Lease } else { BareMetalAddress::Allocated };
        candidate.addresses.iter().copied().map(kind)
    });
    addresses.min_by_key(|it| Reverse(endpoint.map(|endpoint| shared_bits(it.address(), endpoint))))
}

fn candidates(
    fleet: &Fleet,
    view: &MachineView,
    metal_machine: &BareMetalMachine,
    endpoint: Option<IpAddr>,
) -> Vec<Candidate> {
    if metal_machine.own.placement.has_own_networks {
        return Vec::new();
    }
    let routed = |network: &DataNetwork| {
        let leads = |route: &&IpNet| endpoint.map_or(route.prefix_len() == 0, |it| route.contains(&it));
        network
            .routes
            .iter()
            .map(|route| &route.to)
            .filter(leads)
            .map(|route| RouteToEndpoint::Routed(Reverse(route.prefix_len())))
            .min()
    };
    let of_pool = |pool: Option<&Key>, reach: Option<RouteToEndpoint>| {
        let known = pool.and_then(|pool| fleet.inventory.pool(pool));
        let claims = fleet.claims_of(view).iter().flat_map(|claim| fleet.ip_addresses_of(claim));
        let mut hosts =
            claims.filter(|it| Some(&it.pool) == pool).filter_map(|it| Some(it.assignment()?.host));
        let is_on_link = endpoint.is_some_and(|endpoint| match hosts.next() {
            Some(host) => host.contains(&endpoint),
            None => known.is_some_and(|pool| pool.is_on_link(endpoint)),
        });
        let address = pool.and_then(|pool| fleet.address_of(view, pool));
        Candidate {
            reach: if is_on_link {
                RouteToEndpoint::OnLink
            } else {
                reach.unwrap_or(RouteToEndpoint::Unrouted)
            },
            family: address.map(Family::of).or(known.and_then(|pool| pool.family())),
            is_lease: false,
            addresses: Vec::from_iter(address),
        }
    };
    let leased = |reach, family, addresses| Candidate { reach, family, is_lease: true, addresses };
    let mut candidates = Vec::new();
    match metal_machine.template {
        Some(template) => {
            for network in &template.networks {
                let mut candidate = match &network.pool {
                    Some(source) => of_pool(metal_machine.pool_of(source).as_ref(), routed(network)),
                    None => {
                        let leases = metal_machine.leases_on(fleet.inventory, network);
                        leased(routed(network).unwrap_or(RouteToEndpoint::Dynamic), None, leases)
                    }
                };
                candidate.family = Some(network.family);
                candidates.push(candidate);
            }
            let in_metadata = template.metadata_pools.iter().map(|source| metal_machine.pool_of(source));
            let in_metadata = in_metadata.map(|pool| of_pool(pool.as_ref(), None));
            candidates.extend(
                in_metadata.filter(|it| it.reach == RouteToEndpoint::OnLink || template.networks.is_empty()),
            );
        }
        None => {
            let claims = fleet.claims_of(view).iter().filter_map(|claim| fleet.inventory.claims.get(claim));
            candidates.extend(claims.map(|claim| of_pool(Some(&claim.pool), None)));
        }
    }
    if metal_machine
        .template
        .map_or(metal_machine.template_key.is_none(), |template| template.networks.is_empty())
    {
        candidates.push(leased(RouteToEndpoint::Assumed, None, metal_machine.own.leases.clone()));
    }
    candidates
}

fn shared_bits(one: IpAddr, other: IpAddr) -> u8 {
    let shares = |bits: &u8| IpNet::new(one, *bits).is_ok_and(|subnet| subnet.contains(&other));
    (0..=128).take_while(shares).last().unwrap_or(0)
}
