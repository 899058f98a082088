//! What a change does to a guest's network without being asked to.

use std::net::IpAddr;

use super::{GuestNetwork, LinkRoute, routing};
use crate::advice::words;
use crate::inventory::{GuestLink, GuestRoute, LinkPart, RouteSource, RouteState};
use crate::model::nic::{AddressSource, Intent, NicName};
use crate::net::{Family, Route};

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

#[derive(Clone, PartialEq)]
pub struct Loss {
    /// Completes "the guest no longer gets …".
    pub setting: String,
    /// The flag that gives the setting back.
    pub flag: String,
    /// False for what DHCP offered, which no object tells.
    pub is_written_down: bool,
}

impl Loss {
    fn new(setting: String, flag: String) -> Self {
        Self { setting, flag, is_written_down: true }
    }

    fn of_dhcp(setting: &str, flag: &str) -> Self {
        Self { setting: format!("{setting} from DHCP"), flag: flag.to_owned(), is_written_down: false }
    }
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
    pub fn losses(&self) -> Vec<Loss> {
        // A NIC that has no IP configuration yet may get anything, and a rejected guest has nothing.
        if self.after.is_waiting() || self.before.is_rejected() {
            return Vec::new();
        }
        let mut losses = self.lost_default_routes();
        losses.extend(self.lost_nameservers());
        losses.extend(self.lost_search_domains());
        for old in &self.before.links {
            let new = self.after.links.iter().find(|new| is_same_link(old, new));
            if let Some(mtu) = old.mtu.filter(|mtu| self.loses_mtu(*mtu, new)) {
                let setting = format!("MTU {mtu} on {}", old.title());
                losses.push(Loss::new(setting, format!("--mtu {mtu}")));
            }
            losses.extend(old.routes.iter().filter_map(|route| self.lost_route(old, route)));
        }
        losses
    }

    /// A gateway that the change keeps on a NIC but hides behind a pool, with nothing in its place.
    pub fn hidden_gateway(&self) -> Option<(&'a GuestLink, IpAddr)> {
        let is_hidden = |it: &LinkRoute| it.route.state == RouteState::ReplacedByPool;
        let mut hidden = self.after.routes().filter(is_hidden);
        let found = hidden.find(|new| {
            !self.after.may_have_default_route(new.route.family())
                && !self.before.routes().filter(is_hidden).any(|old| old.route.via == new.route.via)
        })?;
        Some((found.link, found.route.via?))
    }

    /// A default route that the change adds to a later link unasked, and the link that it is taken from.
    pub fn taken_default_route(&self) -> Option<(LinkRoute<'a>, &'a GuestLink)> {
        Family::BOTH.into_iter().find_map(|family| {
            let (winner, loser) = self.after.taken_default_route(family)?;
            let is_tied = !self.after.tied_default_routes(family).is_empty();
            let was_there = self.before.default_routes(family).any(|old| is_same_link(old.link, winner.link));
            let is_asked = self.intents_for(winner.link).any(|intent| intent.asks_for_default_route(family));
            (!is_tied && !was_there && !is_asked).then_some((winner, loser))
        })
    }

    fn intents_for(&self, link: &GuestLink) -> impl Iterator<Item = &'a Intent> {
        self.intents.iter().filter(|asked| asked.is_for(link)).map(|asked| &asked.intent)
    }

    fn is_removed(&self, link: &GuestLink, route: &GuestRoute) -> bool {
        let mut selectors = self.intents_for(link).flat_map(|intent| &intent.removed_routes);
        selectors.any(|selector| selector.selects(route.to, route.via, route.metric))
    }

    /// Whether a link begins to ask DHCP, which may then offer what was written down before.
    fn gains_dhcp(&self, is_concerned: impl Fn(&GuestLink) -> bool) -> bool {
        self.before.links.iter().filter(|old| is_concerned(old)).any(|old| {
            let mut new =
                self.after.links.iter().filter(|new| is_same_link(old, new)).flat_map(|new| &new.dhcp);
            new.any(|client| client.takes_nameservers && old.dhcp_of(client.family).is_none())
        })
    }

    fn lost_default_routes(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        for family in Family::BOTH.into_iter().filter(|family| !self.after.may_have_default_route(*family)) {
            let mut kept =
                self.before.default_routes(family).filter(|old| !self.is_removed(old.link, old.route));
            if let Some(via) = kept.find_map(|old| old.route.via) {
                let setting = format!("a default route via {via}");
                losses.push(Loss::new(setting, format!("--route {},{via}", family.everywhere())));
            }
        }
        let was_offered =
            |link: &GuestLink| link.dhcp.iter().any(|client| routing::may_gain_routes(link, client.family));
        let has_none = !Family::BOTH.into_iter().any(|family| self.after.may_have_default_route(family));
        if losses.is_empty() && has_none && self.before.links.iter().any(was_offered) {
            losses.push(Loss::of_dhcp("a default route", "--route default,GATEWAY"));
        }
        losses
    }

    fn lost_nameservers(&self) -> Option<Loss> {
        let remaining = self.after.nameservers();
        if self.after.links.iter().any(|link| link.may_have_more(LinkPart::Nameservers)) {
            return None;
        }
        let is_replaced = |link: &GuestLink| {
            let is_dropped = self.intents_for(link).any(|intent| intent.source == AddressSource::NoIp);
            let is_asked = self.intents.iter().any(|asked| !asked.intent.nameservers.is_empty());
            let has_others = !remaining.is_empty() || self.after.may_gain_nameservers();
            has_others && (is_asked || is_dropped || link.has_pools_nameservers)
                || self.gains_dhcp(|other| is_same_link(other, link))
        };
        let kept =
            self.before.links.iter().filter(|link| !is_replaced(link)).flat_map(|link| &link.nameservers);
        let lost = super::without_repeats(kept.filter(|server| !remaining.contains(server)));
        if !lost.is_empty() {
            let setting = format!("name servers ({})", words::join(lost, ", "));
            return Some(Loss::new(
                setting,
                format!("--dns {}", words::join(self.before.nameservers(), ",")),
            ));
        }
        let was_offered =
            self.before.links.iter().flat_map(|link| &link.dhcp).any(|client| client.takes_nameservers);
        (was_offered && remaining.is_empty() && !self.after.may_gain_nameservers())
            .then(|| Loss::of_dhcp("name servers", "--dns IP"))
    }

    fn lost_search_domains(&self) -> Option<Loss> {
        let remaining = self.after.search_domains();
        let is_open = self.intents.iter().any(|asked| !asked.intent.search_domains.is_empty())
            || self.after.links.iter().any(|link| link.may_have_more(LinkPart::Nameservers));
        let all = self.before.search_domains();
        let lost = Vec::from_iter(
            all.iter().filter(|it| !remaining.iter().any(|kept| kept.eq_ignore_ascii_case(it))),
        );
        (!is_open && !lost.is_empty()).then(|| {
            Loss::new(
                format!("search domains ({})", words::join(lost, ", ")),
                format!("--search {}", all.join(",")),
            )
        })
    }

    fn loses_mtu(&self, mtu: u32, new: Option<&GuestLink>) -> bool {
        /// What a link has where none is set.
        const STANDARD_MTU: u32 = 1500;
        let Some(new) = new else { return false };
        // A bare-metal link's MTU also rises with that of a link above it.
        let is_raised = new.carries_others && new.mtu > Some(mtu);
        let is_asked = self.intents_for(new).any(|intent| intent.mtu.is_some());
        mtu != STANDARD_MTU && new.mtu != Some(mtu) && !is_asked && !is_raised
    }

    fn lost_route(&self, link: &GuestLink, old: &GuestRoute) -> Option<Loss> {
        let is_static = old.source == RouteSource::Route && old.is_used() && !old.is_default();
        let is_asked =
            self.is_removed(link, old) || self.intents_for(link).any(|it| it.source == AddressSource::NoIp);
        // A route that is written down and not installed has a finding of its own.
        let is_kept = self
            .after
            .routes()
            .any(|new| new.route.to == old.to && new.route.state != RouteState::OnDhcpNetwork)
            || self
                .after
                .links
                .iter()
                .any(|new| is_same_link(link, new) && new.may_have_more(LinkPart::Routes));
        if !is_static || is_asked || is_kept {
            return None;
        }
        let typed =
            old.via.map(|via| Route { to: old.to, via, metric: old.metric.unwrap_or(Route::DEFAULT_METRIC) });
        let flag = typed.map_or(format!("--route {},VIA", old.to), |route| format!("--route {route}"));
        Some(Loss::new(format!("a route to {} on {}", old.to, link.title()), flag))
    }
}

pub fn is_same_link(a: &GuestLink, b: &GuestLink) -> bool {
    a.nic == b.nic && (a.nic.is_some() || a.name == b.name)
}
