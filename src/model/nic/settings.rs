//! The settings that a NIC has after a change. A new IP configuration replaces the NIC's configuration for
//! the same address family, and removes any pool that cannot allocate. The other family of a dual-stack NIC
//! stays.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Dhcp, Intent};
use crate::advice::{Failure, Result, refusal, unusable, words};
use crate::inventory::{Assignment, Gateway, Generated, Inventory, Nic, NicField, Pool};
use crate::model::guest::routing::is_off_link;
use crate::net::{Family, Route, check_gateway, has_variable};
use crate::object::{Key, Kind};
use crate::providers;

/// What a pool gives a NIC.
#[derive(Clone, Default)]
pub struct PoolFacts {
    /// Not known for a pool that is missing, or that belongs to an external IPAM provider.
    pub family: Option<Family>,
    /// Absent unless all of the pool's subnets are known.
    subnets: Option<Vec<IpNet>>,
    gateways: Vec<IpAddr>,
}

/// What is known of one of a NIC's present pool references.
#[derive(Clone)]
pub struct PoolReference {
    pub facts: PoolFacts,
    pub is_stuck: bool,
    pub is_bound: bool,
}

impl PoolFacts {
    pub fn of(inventory: &Inventory, pool: &Key) -> Self {
        inventory.pool(pool).map(Self::from).unwrap_or_default()
    }
}

impl From<&Pool> for PoolFacts {
    fn from(pool: &Pool) -> Self {
        Self {
            family: pool.family(),
            subnets: pool.is_known().then(|| pool.subnets().collect()),
            gateways: pool.gateways().collect(),
        }
    }
}

pub fn no_ip(before: &Nic) -> Nic {
    let mut nic = Nic {
        no_ip: true,
        dhcp4: false,
        dhcp6: false,
        addresses: Vec::new(),
        pools: Vec::new(),
        gateways: Vec::new(),
        routes: Vec::new(),
        ..before.clone()
    };
    nic.unreadable
        .retain(|(field, _)| matches!(field, NicField::Nameserver | NicField::MachineRoute | NicField::Mtu));
    nic
}

pub fn dhcp(before: &Nic, references: &[PoolReference], dhcp: Dhcp) -> Nic {
    let mut nic = without_ip_configuration(before, references, |family| dhcp.covers(family));
    nic.gateways.retain(|gateway| {
        !dhcp.covers(Family::of(gateway.address)) || before.dhcp(Family::of(gateway.address))
    });
    nic.dhcp4 |= dhcp.covers(Family::V4);
    nic.dhcp6 |= dhcp.covers(Family::V6);
    nic
}

pub fn statics(before: &Nic, references: &[PoolReference], hosts: &[IpNet], defaults: &[Assignment]) -> Nic {
    let mut nic = without_ip_configuration(before, references, |family| {
        hosts.iter().any(|host| Family::of(host.addr()) == family)
    });
    nic.addresses.extend(hosts);
    // The same addresses in another order are no change.
    if nic.addresses.len() == before.addresses.len()
        && nic.addresses.iter().all(|host| before.addresses.contains(host))
    {
        nic.addresses = before.addresses.clone();
    }
    for assignment in defaults.iter().filter(|assignment| !before.addresses.contains(&assignment.host)) {
        add_assignment(&mut nic, assignment);
    }
    nic
}

/// Gives a static address the gateway and name servers that its pool would have delivered.
fn add_assignment(nic: &mut Nic, assignment: &Assignment) {
    let has_own = nic.has_unreadable(NicField::Gateway(Family::of(assignment.address())));
    // A NIC that has a pool gets only the gateways of its pools.
    if !has_own
        && nic.pools.is_empty()
        && let Some(gateway) = &assignment.gateway
    {
        set_gateway(nic, gateway.address);
    }
    if nic.nameservers.is_empty() && !nic.has_unreadable(NicField::Nameserver) {
        nic.nameservers = assignment.nameservers.clone();
    }
}

/// Sets the NIC's pools. Each pool takes the position of the reference that it replaces, because claims are
/// named after those positions.
pub fn pools(kind: &Kind, before: &Nic, references: &[PoolReference], pools: &[&Pool]) -> Nic {
    let mut nic = without_ip_configuration(before, &[], |family| {
        pools.iter().any(|pool| pool.family() == Some(family))
    });
    let mut is_placed: Vec<_> =
        before.pools.iter().map(|old| pools.iter().any(|pool| pool.key() == old)).collect();
    is_placed.iter_mut().take(before.fixed_pools()).for_each(|it| *it = true);
    for pool in pools.iter().filter(|pool| !before.pools.contains(pool.key())) {
        let rank = |(index, reference): (usize, &PoolReference)| {
            let is_near = !words::near(&before.pools.get(index)?.name, [pool.object.name()]).is_empty();
            let is_same_family = reference.facts.family.zip(pool.family()).map(|(old, new)| old == new);
            let rank = match (is_same_family, reference.is_stuck) {
                _ if is_placed.get(index) != Some(&false) => return None,
                (Some(true), true) => 0,
                (None, true) => 2 - u8::from(is_near),
                (Some(true), false) => 3,
                (Some(false), true) => 4,
                (None, false) if !reference.is_bound => 5,
                (_, false) => return None,
            };
            Some((rank, index))
        };
        let place = references.iter().enumerate().filter_map(rank).min().map(|(_, index)| index);
        match place.and_then(|index| nic.pools.get_mut(index).zip(is_placed.get_mut(index))) {
            Some((old, is_placed)) => {
                *old = pool.key().clone();
                *is_placed = true;
            }
            None => nic.pools.push(pool.key().clone()),
        }
    }
    providers::machines(kind)
        .into_iter()
        .for_each(|provider| provider.adapt_nic_to_pools(before, &mut nic, pools));
    nic
}

fn without_ip_configuration(
    before: &Nic,
    references: &[PoolReference],
    covers: impl Fn(Family) -> bool,
) -> Nic {
    let mut nic = Nic { no_ip: false, ..before.clone() };
    nic.dhcp4 &= !covers(Family::V4);
    nic.dhcp6 &= !covers(Family::V6);
    nic.unreadable.retain(|(field, _)| match field {
        NicField::Dhcp(family) => !covers(*family),
        field => ![NicField::NoIp, NicField::Prefix].contains(field),
    });
    nic.addresses.retain(|host| !covers(Family::of(host.addr())));
    let mut references = references.iter();
    nic.pools.retain(|_| {
        references.next().is_none_or(|old| {
            !old.is_stuck && old.facts.family.map_or(old.is_bound, |family| !covers(family))
        })
    });
    nic
}

fn set_gateway(nic: &mut Nic, address: IpAddr) {
    nic.unreadable.retain(|(field, _)| *field != NicField::Gateway(Family::of(address)));
    if nic.gateways.iter().all(|gateway| gateway.address != address) {
        nic.gateways.retain(|gateway| Family::of(gateway.address) != Family::of(address));
        nic.gateways.push(Gateway::from(address));
    }
}

/// Adds the gateways, name servers and routes that were asked for, refusing any that could not work.
pub fn add_options(nic: &mut Nic, before: &Nic, pools: &[PoolFacts], intent: &Intent) -> Result<()> {
    nic.dhcp4 |= intent.dhcp_for_other_family.is_some_and(|dhcp| dhcp.covers(Family::V4));
    nic.dhcp6 |= intent.dhcp_for_other_family.is_some_and(|dhcp| dhcp.covers(Family::V6));
    for (position, &gateway) in intent.gateways.iter().enumerate() {
        let family = Family::of(gateway);
        let mut earlier = intent.gateways.iter().take(position);
        if let Some(other) = earlier.find(|other| Family::of(**other) == family && **other != gateway) {
            return Err(refusal!(
                "a NIC can have only one {family} gateway, but both {other} and {gateway} were given"
            )
            .hint("Pass one of them with --gateway, and add a route through the other with --route."));
        }
        if nic.pools.is_empty() {
            set_gateway(nic, gateway);
        } else if !pools.iter().any(|pool| pool.gateways.contains(&gateway)) {
            return Err(refusal!(
                "gateway {gateway} would be overridden: a NIC with a pool gets only the pool's gateway"
            )
            .hint("Remove --gateway. Set the gateway on the pool instead, or add a route with --route."));
        }
    }
    let is_static = |family| nic.addresses.iter().any(|host| Family::of(host.addr()) == family);
    for gateway in nic.gateway_addresses() {
        let family = Family::of(gateway);
        let is_named = intent.gateways.contains(&gateway);
        // A gateway that came with the template must also suit the new address.
        if is_named && !nic.dhcp(family) && nic.pools.is_empty()
            || is_static(family) && nic.addresses != before.addresses
        {
            check_gateway(gateway, &nic.addresses).map_err(|problem| {
                Failure::refused(problem).hint(
                    "With --gateway, pass the address of the router in the same subnet as the NIC's address.",
                )
            })?;
        }
    }
    for route in intent.routes.iter().filter(|route| !nic.dhcp(Family::of(route.via))) {
        check_next_hop(nic, pools, route)?;
    }
    nic.mtu = intent.mtu.or(nic.mtu);
    nic.unreadable.retain(|(field, _)| *field != NicField::Mtu || intent.mtu.is_none());
    if !intent.nameservers.is_empty() {
        nic.nameservers = intent.nameservers.clone();
        nic.unreadable.retain(|(field, text)| *field != NicField::Nameserver || has_variable(text));
    }
    if !intent.search_domains.is_empty() {
        // A variable may stand for further domains.
        nic.search_domains.retain(|domain| has_variable(domain));
        nic.search_domains.extend(intent.search_domains.iter().map(ToString::to_string));
    }
    if let Some(network) = &intent.network {
        nic.network.clone_from(network);
    }
    for selector in &intent.removed_routes {
        nic.routes.retain(|route| !selector.selects(route.to, Some(route.via), Some(route.metric)));
        nic.gateways
            .retain(|it| !selector.selects(Family::of(it.address).everywhere(), Some(it.address), None));
        // An invalid route is known by its destination, which its text begins with.
        let is_selected =
            |text: &str| text.split(' ').next().and_then(|to| to.parse().ok()) == Some(selector.to);
        nic.unreadable.retain(|(field, text)| *field != NicField::Route || !is_selected(text));
    }
    for route in &intent.routes {
        let is_replaced =
            |old: &Route| old.to == route.to && (old.via == route.via || old.metric == route.metric);
        match nic.routes.iter_mut().find(|old| is_replaced(old)) {
            Some(old) => *old = *route,
            None => nic.routes.push(*route),
        }
    }
    Ok(())
}

fn check_next_hop(nic: &Nic, pools: &[PoolFacts], route: &Route) -> Result<()> {
    let refusal = |problem| {
        refusal!("the NIC cannot use the route to {}: {problem}", route.to).hint(format!(
            "Pass --route {0},NEXT-HOP with a next hop that is in the NIC's subnet. If --from-machines copied \
             the route and it is not needed, pass --remove-route {0}.", route.to))
    };
    if pools.is_empty() {
        return check_gateway(route.via, &nic.addresses).map_err(|problem| refusal(problem.to_string()));
    }
    let Some(of_pools) = pools.iter().map(|pool| pool.subnets.clone()).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let subnets = [of_pools.concat(), nic.addresses.clone()].concat();
    if is_off_link(route.via, &subnets) {
        let subnets = words::some_of(subnets.iter().map(IpNet::trunc), 3);
        return Err(refusal(format!("the next hop {} is outside the NIC's subnet {subnets}", route.via)));
    }
    Ok(())
}

/// Refuses DHCP that was asked for beside a pool or address of its own family.
pub fn check_families(nic: &Nic, pools: &[PoolFacts], intent: &Intent) -> Result<()> {
    let of_pools = pools.iter().filter_map(|pool| pool.family);
    let mut families = of_pools.chain(nic.addresses.iter().map(|host| Family::of(host.addr())));
    let Some(family) = families.find(|it| intent.dhcp_for_other_family.is_some_and(|dhcp| dhcp.covers(*it)))
    else {
        return Ok(());
    };
    Err(unusable!("--dhcp cannot be used with a pool or address of the same family ({family})")
        .hint("For dual stack, use DHCP only for the other family, with --dhcp=4 or --dhcp=6."))
}

/// Describes a NIC's IP configuration, such as "192.0.2.10/24 and DHCPv6".
pub fn describe(nic: &Nic) -> String {
    let pools = nic.pools.iter().map(|pool| format!("pool {}", pool.name));
    let dhcp =
        [nic.dhcp4.then_some("DHCP".into()), nic.dhcp6.then_some("DHCPv6".into())].into_iter().flatten();
    let sources: Vec<_> = nic.addresses.iter().map(IpNet::to_string).chain(pools).chain(dhcp).collect();
    if !sources.is_empty() {
        sources.join(" and ")
    } else if nic.is_unaddressed() {
        "no IP configuration".into()
    } else if nic.generated == Generated::Nothing {
        "no IP".into()
    } else {
        "the cluster's pools".into()
    }
}
