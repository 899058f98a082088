//! Whether the subnet that a template moves to is one that its network carries, and still has the VIP.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::changes::{is_same_link, short_network_name};
use super::{GuestLink, GuestNetwork, LinkPart};
use crate::inventory::{Fleet, Inventory, MachineGroup, MachineView};
use crate::net::Family;

/// A link whose subnet or network changes, where no running machine shows that the two go together.
pub struct Move<'a> {
    pub link: &'a GuestLink,
    pub subnets: Vec<IpNet>,
    pub doubt: SubnetConcern,
}

pub enum SubnetConcern {
    /// The Machines that run on the link's network have these subnets or addresses, and none is in the new
    /// subnet.
    Contradicted(BTreeSet<IpNet>),
    /// The link stays on its network and leaves these subnets. No machine shows what the network carries.
    LeavesSubnets(Vec<IpNet>),
    /// The link moves to a network on which no machine runs.
    UnusedNetwork,
}

/// Finds the doubtful moves between `before` and `after`, the guests of a template in `namespace`.
pub fn moves<'a>(
    fleet: &Fleet,
    namespace: &str,
    before: &GuestNetwork,
    after: &'a GuestNetwork,
) -> Vec<Move<'a>> {
    let mut moves = Vec::new();
    for link in &after.links {
        let old = before.links.iter().find(|old| is_same_link(old, link));
        let is_on_other_network = old.is_some_and(|old| old.network != link.network);
        let is_unused = is_on_other_network && neighbours(fleet, link).next().is_none();
        if is_unused {
            moves.push(Move { link, subnets: link.subnets().collect(), doubt: SubnetConcern::UnusedNetwork });
            continue;
        }
        for family in Family::BOTH {
            let subnets = Vec::from_iter(link.subnets_of(family));
            let old_subnets = Vec::from_iter(old.into_iter().flat_map(|old| old.subnets_of(family)));
            if subnets.is_empty() || !is_on_other_network && overlap(&subnets, &old_subnets) {
                continue;
            }
            let mut seen_here = BTreeSet::new();
            let mut is_confirmed = false;
            for (view, index) in neighbours(fleet, link) {
                let seen = seen_on(fleet, view, index, family);
                is_confirmed |= overlap(&subnets, &seen);
                // Another namespace may have a network of the same name at another site.
                if view.key().namespace == namespace {
                    seen_here.extend(seen);
                }
            }
            if is_confirmed {
                continue;
            }
            if !seen_here.is_empty() {
                moves.push(Move { link, subnets, doubt: SubnetConcern::Contradicted(seen_here) });
            } else if !old_subnets.is_empty() && !is_on_other_network {
                moves.push(Move { link, subnets, doubt: SubnetConcern::LeavesSubnets(old_subnets) });
            }
        }
    }
    moves
}

/// The VIP that a control plane's machines announce on their own subnet, if their replacements are on another.
pub fn abandoned_vip<'a>(
    inventory: &Inventory,
    group: &MachineGroup,
    earlier: impl Iterator<Item = &'a GuestNetwork> + Clone,
    after: &GuestNetwork,
) -> Option<IpAddr> {
    let plane =
        group.control_plane.as_ref().filter(|plane| plane.vip_program.is_some() || !plane.vips.is_empty())?;
    let cluster = group.cluster.as_deref().and_then(|name| inventory.cluster(group.object.namespace(), name));
    let mut vips = Vec::from_iter(plane.vip_addresses().into_iter().map(|(_, vip)| vip));
    if vips.is_empty() {
        vips.extend(cluster.and_then(|cluster| inventory.endpoint_address(cluster)));
    }
    let has_subnet = |link: &GuestLink, vip: &IpAddr| link.subnets().any(|subnet| subnet.contains(vip));
    vips.into_iter().find(|vip| {
        let may_keep = |link: &GuestLink| {
            has_subnet(link, vip)
                || link.may_have_more(LinkPart::Addresses)
                || link.dhcp_of(Family::of(*vip)).is_some()
        };
        // A VIP that is announced by ARP works only on the subnet that DHCP has offered so far.
        let had_subnet = |link: &GuestLink| {
            has_subnet(link, vip) || !plane.may_route_vips && link.dhcp_of(Family::of(*vip)).is_some()
        };
        earlier.clone().flat_map(|guest| &guest.links).any(had_subnet)
            && !after.links.iter().any(may_keep)
            && !after.may_be_scripted(*vip)
    })
}

/// The machines that run on a link's network, each with its NIC there. A bare-metal link names no network.
fn neighbours<'f, 'a>(
    fleet: &'f Fleet<'a>,
    link: &'f GuestLink,
) -> impl Iterator<Item = (&'f MachineView<'a>, usize)> {
    let wanted = link.network.as_deref().map(short_network_name);
    fleet.views().filter(move |view| wanted.is_some() && view.has_booted()).flat_map(move |view| {
        let nics = view
            .nics
            .iter()
            .enumerate()
            .filter(move |(_, nic)| Some(short_network_name(&nic.network)) == wanted);
        nics.map(move |(index, _)| (view, index))
    })
}

/// The subnets of a running machine's NIC. With DHCP, the addresses that its guest reports stand in for them.
fn seen_on(fleet: &Fleet, view: &MachineView, index: usize, family: Family) -> Vec<IpNet> {
    let Some(guest) = GuestNetwork::of_machine(fleet, view) else { return Vec::new() };
    let Some(link) = guest.links.get(index) else { return Vec::new() };
    let mut seen = Vec::from_iter(link.subnets_of(family));
    if link.dhcp_of(family).is_some() || link.may_have_more(LinkPart::Addresses) {
        let is_of_other_use = |address: &IpAddr| {
            view.cluster.is_some_and(|cluster| cluster.internal_cidr(*address).is_some())
                || guest.links.iter().flat_map(GuestLink::subnets).any(|subnet| subnet.contains(address))
        };
        let reported =
            view.reported().filter(|address| Family::of(*address) == family && !is_of_other_use(address));
        seen.extend(reported.map(IpNet::from));
    }
    seen
}

fn overlap(some: &[IpNet], others: &[IpNet]) -> bool {
    some.iter().any(|one| others.iter().any(|other| one.contains(other) || other.contains(one)))
}
