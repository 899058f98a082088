//! The side effects of a change on a guest's network.

mod losses;

use std::net::IpAddr;

pub use self::losses::{Loss, flags_to_keep};

use super::{GuestNetwork, LinkRoute, routing};
use crate::inventory::{GuestLink, RouteState};
use crate::model::nic::{Intent, NicName};
use crate::net::Family;

/// What the user has asked for on one NIC or link.
#[derive(Clone)]
pub struct LinkIntent {
    /// A NIC's index or a link's id. Absent where there is only one.
    pub link: Option<NicName>,
    pub intent: Intent,
}

/// A guest's network before and after a change, and what the user asked for.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub before: &'a GuestNetwork,
    pub after: &'a GuestNetwork,
    pub intents: &'a [LinkIntent],
}

impl LinkIntent {
    pub fn is_for(&self, link: &GuestLink) -> bool {
        match (&self.link, link.nic) {
            (None, _) => true,
            (Some(name), Some(index)) => *name == NicName::Index(index),
            (Some(name), None) => name.to_string() == link.name,
        }
    }
}

impl<'a> Change<'a> {
    /// A gateway that stays on the NIC but is overridden by a pool, so that the guest has no default route. A
    /// NIC without an IP configuration does not count as a replacement, because it may never get a gateway.
    pub fn overridden_gateway(&self) -> Option<(&'a GuestLink, IpAddr)> {
        let is_hidden = |it: &LinkRoute| it.route.state == RouteState::ReplacedByPool;
        let is_routed = |family| {
            let mut configured = self.after.links.iter().filter(|link| !link.is_waiting);
            self.after.default_routes(family).next().is_some()
                || configured.any(|link| routing::may_gain_routes(link, family))
        };
        let mut hidden = self.after.routes().filter(is_hidden);
        let found = hidden.find(|new| {
            !is_routed(new.route.family())
                && !self.before.routes().filter(is_hidden).any(|old| old.route.via == new.route.via)
        })?;
        Some((found.link, found.route.via?))
    }

    /// A default route that the change adds to a later link without being asked, and the link that loses the
    /// route.
    pub fn taken_default_route(&self) -> Option<(LinkRoute<'a>, &'a GuestLink)> {
        Family::BOTH.into_iter().find_map(|family| {
            let (winner, loser) = self.after.taken_default_route(family)?;
            let is_tied = !self.after.tied_default_routes(family).is_empty();
            let was_there = self.before.default_routes(family).any(|old| is_same_link(old.link, winner.link));
            let is_asked = self.intents_for(winner.link).any(|intent| intent.asks_for_default_route(family));
            (!is_tied && !was_there && !is_asked).then_some((winner, loser))
        })
    }

    pub(super) fn intents_for(&self, link: &GuestLink) -> impl Iterator<Item = &'a Intent> {
        self.intents.iter().filter(|asked| asked.is_for(link)).map(|asked| &asked.intent)
    }
}

pub fn is_same_link(a: &GuestLink, b: &GuestLink) -> bool {
    a.nic == b.nic && (a.nic.is_some() || a.name == b.name)
}

/// A port group is also known by the last part of its inventory path.
pub fn short_network_name(network: &str) -> &str {
    network.rsplit('/').next().unwrap_or(network)
}
