//! The settings that a guest has before a change and lacks after it, and the flags that keep them.

use std::collections::BTreeMap;

use super::{Change, is_same_link, short_network_name};
use crate::advice::words;
use crate::inventory::{GuestLink, GuestRoute, LinkPart, RouteSource, RouteState};
use crate::model::guest::{routing, without_repeats};
use crate::model::nic::IpConfiguration;
use crate::net::Family;

/// The MTU of a link that sets none.
const STANDARD_MTU: u32 = 1500;

#[derive(Clone, PartialEq)]
pub struct Loss {
    /// Completes "the Machine will no longer get …".
    pub setting: String,
    /// Absent where no flag gives the setting back.
    flag: Option<Flag>,
    /// `--from-machines` copies the setting, if the machines agree on it.
    pub can_be_copied: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Flag {
    /// The value of `--nic`. Absent where the guest has one link.
    nic: Option<String>,
    name: &'static str,
    value: String,
}

/// The flags that restore as many of the losses as possible. A flag that takes a single value is left out if
/// the losses need different values.
pub fn flags_to_keep(losses: &[Loss]) -> String {
    let flags = without_repeats(losses.iter().filter_map(|loss| loss.flag.as_ref()));
    let mut by_nic: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for flag in &flags {
        let is_rival =
            |other: &&Flag| other.nic == flag.nic && other.name == flag.name && other.value != flag.value;
        if flag.name == "--route" || !flags.iter().any(is_rival) {
            let quoted = if flag.name == "--network" { shlex::try_quote(&flag.value).ok() } else { None };
            let value = quoted.as_deref().unwrap_or(&flag.value);
            by_nic.entry(&flag.nic).or_default().push(format!("{} {value}", flag.name));
        }
    }
    let groups = by_nic.into_iter().map(|(nic, flags)| {
        let nic = nic.as_ref().map(|nic| format!("--nic {nic} ")).unwrap_or_default();
        nic + &flags.join(" ")
    });
    words::join(groups, " ")
}

impl Loss {
    fn without_flag(setting: String) -> Self {
        Self { setting, flag: None, can_be_copied: false }
    }

    /// Whether the flag has a placeholder such as `GATEWAY`, because the Machines have no value to copy.
    pub fn has_placeholder(&self) -> bool {
        self.flag.is_some() && !self.can_be_copied
    }

    fn not_copied(self) -> Self {
        Self { can_be_copied: false, ..self }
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
            let Some(new) = self.successor(old) else {
                let network = old.network.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
                losses.push(Loss::without_flag(format!("{}{network}", old.title())));
                continue;
            };
            losses.extend(self.lost_network(old, new));
            losses.extend(Family::BOTH.into_iter().filter_map(|family| self.lost_family(old, new, family)));
            losses.extend(self.lost_mtu(old, new));
            losses.extend(old.routes.iter().filter_map(|route| self.lost_route(old, new, route)));
        }
        losses
    }

    /// The NICs' own gateways that are replaced by a pool's different gateway on the same subnet.
    pub fn replaced_gateways(&self) -> Vec<Loss> {
        let own = self.before.routes().filter(|old| {
            old.route.source == RouteSource::Gateway && old.route.pool.is_none() && old.route.is_used()
        });
        let replaced = own.filter_map(|old| {
            let gateway = old.route.via?;
            let family = old.route.family();
            let new = self.successor(old.link).filter(|new| new.subnets().any(|it| it.contains(&gateway)))?;
            let mut defaults = self.after.default_routes(family).peekable();
            let other = defaults.peek().filter(|it| it.route.pool.is_some())?.route.via?;
            let is_asked = self.is_removed(new, old.route)
                || self.intents_for(new).any(|intent| intent.asks_for_default_route(family));
            let is_kept = defaults.any(|it| it.route.via == Some(gateway));
            (!is_asked && !is_kept)
                .then(|| Loss::without_flag(format!("the gateway {gateway} (the pool has {other})")))
        });
        replaced.collect()
    }

    fn successor(&self, old: &GuestLink) -> Option<&'a GuestLink> {
        self.after.links.iter().find(|new| is_same_link(old, new))
    }

    /// A loss that a flag for the link can restore.
    fn loss(&self, setting: String, link: &GuestLink, name: &'static str, value: impl ToString) -> Loss {
        let nic = link.nic.map_or_else(|| link.name.clone(), |index| index.to_string());
        let flag = Flag { nic: (self.after.links.len() > 1).then_some(nic), name, value: value.to_string() };
        Loss { setting, flag: Some(flag), can_be_copied: true }
    }

    /// The loss of a route. `--route` can restore it if the link can still reach the next hop.
    fn route_loss(&self, setting: String, old: &GuestLink, route: &GuestRoute) -> Loss {
        let family = route.family();
        // On bare metal, a link that uses DHCP gets no static routes.
        let takes_routes = |new: &&GuestLink| {
            let subnets = Vec::from_iter(new.subnets_of(family));
            !subnets.is_empty() && route.via.is_some_and(|via| !routing::is_off_link(via, &subnets))
                || new.nic.is_some() && new.dhcp_of(family).is_some()
        };
        if route.table != old.table {
            return Loss::without_flag(setting);
        }
        match self.successor(old).filter(takes_routes).zip(route.via) {
            Some((new, via)) => {
                let metric = route.metric.map(|metric| format!(",{metric}")).unwrap_or_default();
                self.loss(setting, new, "--route", format!("{},{via}{metric}", route.to))
            }
            None => Loss::without_flag(setting),
        }
    }

    fn is_removed(&self, link: &GuestLink, route: &GuestRoute) -> bool {
        let mut selectors = self.intents_for(link).flat_map(|intent| &intent.removed_routes);
        selectors.any(|selector| selector.selects(route.to, route.via, route.metric))
    }

    /// Whether the link is asked to have no IP address.
    pub fn is_set_to_no_ip(&self, link: &GuestLink) -> bool {
        self.intents_for(link).any(|intent| intent.source == IpConfiguration::NoIp)
    }

    /// The first link that used DHCP or router advertisements before the change, as it is after the change.
    fn former_dhcp_link(&self, had_asked: impl Fn(&GuestLink) -> bool) -> Option<&'a GuestLink> {
        let old = self.before.links.iter().find(|link| had_asked(link))?;
        let has_address = |link: &&GuestLink| !link.addresses.is_empty();
        self.successor(old).filter(has_address).or_else(|| self.after.links.iter().find(has_address))
    }

    fn lost_default_routes(&self) -> Vec<Loss> {
        let mut losses = Vec::new();
        for family in Family::BOTH.into_iter().filter(|family| !self.after.may_have_default_route(*family)) {
            let mut kept =
                self.before.default_routes(family).filter(|old| !self.is_removed(old.link, old.route));
            if let Some(old) = kept.next() {
                let via = old.route.via.map(|via| format!(" via {via}")).unwrap_or_default();
                losses.push(self.route_loss(format!("a default route{via}"), old.link, old.route));
            }
        }
        let was_offered =
            |link: &GuestLink| link.dhcp.iter().any(|client| routing::may_gain_routes(link, client.family));
        let has_none = !Family::BOTH.into_iter().any(|family| self.after.may_have_default_route(family));
        if losses.is_empty()
            && has_none
            && let Some(link) = self.former_dhcp_link(was_offered)
        {
            let setting = format!("a default route from {}", self.autoconfiguration_name());
            losses.push(self.loss(setting, link, "--route", "default,GATEWAY").not_copied());
        }
        losses
    }

    fn autoconfiguration_name(&self) -> &'static str {
        let mut clients = self.before.links.iter().flat_map(|link| &link.dhcp);
        if clients.all(|client| client.is_slaac) { "router advertisements" } else { "DHCP" }
    }

    fn lost_nameservers(&self) -> Option<Loss> {
        if self.after.links.iter().any(|link| link.may_have_more(LinkPart::Nameservers)) {
            return None;
        }
        let remaining = self.after.nameservers();
        let has_others = !remaining.is_empty() || self.after.may_gain_nameservers();
        let is_asked = self.intents.iter().any(|asked| !asked.intent.nameservers.is_empty());
        // DHCP may offer the name servers that were configured, unless the link had DHCP before too.
        let gains_dhcp = |old: &GuestLink| {
            let mut clients = self.successor(old).into_iter().flat_map(|new| &new.dhcp);
            clients.any(|client| client.takes_nameservers && old.dhcp_of(client.family).is_none())
        };
        let is_replaced = |old: &GuestLink| {
            has_others && (is_asked || self.is_set_to_no_ip(old) || old.has_pools_nameservers)
                || gains_dhcp(old)
        };
        let mut kept = self.before.links.iter().filter(|old| !is_replaced(old));
        if let Some(old) = kept.find(|old| old.nameservers.iter().any(|server| !remaining.contains(server))) {
            let lost = old.nameservers.iter().filter(|server| !remaining.contains(server));
            let setting = format!("name servers ({})", words::join(lost, ", "));
            return Some(
                match self.former_dhcp_link(|link| is_same_link(link, old)).or(self.successor(old)) {
                    Some(link) => self.loss(setting, link, "--dns", words::join(&old.nameservers, ",")),
                    None => Loss::without_flag(setting),
                },
            );
        }
        let link = self.former_dhcp_link(|link| link.dhcp.iter().any(|client| client.takes_nameservers))?;
        let setting = format!("name servers from {}", self.autoconfiguration_name());
        (!has_others).then(|| self.loss(setting, link, "--dns", "IP").not_copied())
    }

    fn lost_search_domains(&self) -> Option<Loss> {
        let is_open = self.intents.iter().any(|asked| !asked.intent.search_domains.is_empty())
            || self.after.links.iter().any(|link| link.may_have_more(LinkPart::Nameservers));
        let remaining = self.after.search_domains();
        let is_lost = |domain: &&String| !remaining.iter().any(|kept| kept.eq_ignore_ascii_case(domain));
        let old = self
            .before
            .links
            .iter()
            .find(|old| !is_open && old.search_domains.iter().any(|it| is_lost(&it)))?;
        let setting =
            format!("search domains ({})", words::join(old.search_domains.iter().filter(is_lost), ", "));
        Some(match self.successor(old) {
            Some(new) => self.loss(setting, new, "--search", old.search_domains.join(",")),
            None => Loss::without_flag(setting),
        })
    }

    fn lost_network(&self, old: &GuestLink, new: &GuestLink) -> Option<Loss> {
        let network = old.network.as_deref()?;
        let is_same = new.network.as_deref().map(short_network_name) == Some(short_network_name(network));
        let is_asked = self.intents_for(new).any(|intent| intent.network.is_some());
        (!is_same && !is_asked)
            .then(|| self.loss(format!("{} on network {network}", old.title()), new, "--network", network))
    }

    fn lost_family(&self, old: &GuestLink, new: &GuestLink, family: Family) -> Option<Loss> {
        let is_lost =
            old.has_family(family) && !new.has_family(family) && !new.may_have_more(LinkPart::Addresses);
        (is_lost && !self.is_set_to_no_ip(new)).then(|| {
            let setting = format!("an {family} address on {}", old.title());
            self.loss(setting, new, "--pool", format!("{}_POOL", family.to_string().to_uppercase()))
                .not_copied()
        })
    }

    fn lost_mtu(&self, old: &GuestLink, new: &GuestLink) -> Option<Loss> {
        let mtu = old.mtu.filter(|mtu| *mtu != STANDARD_MTU && new.mtu != Some(*mtu))?;
        // A bare-metal link's MTU also rises with that of a link above it.
        let is_raised = new.carries_others && new.mtu > Some(mtu);
        let is_asked = self.intents_for(new).any(|intent| intent.mtu.is_some());
        (!is_asked && !is_raised)
            .then(|| self.loss(format!("MTU {mtu} on {}", old.title()), new, "--mtu", mtu))
    }

    fn lost_route(&self, old: &GuestLink, new: &GuestLink, route: &GuestRoute) -> Option<Loss> {
        let is_static = route.source == RouteSource::Route && route.is_used() && !route.is_default();
        let is_asked = self.is_removed(old, route) || self.is_set_to_no_ip(new);
        // A route whose next hop is off the link has a finding of its own.
        let is_kept = new.may_have_more(LinkPart::Routes)
            || self
                .after
                .routes()
                .any(|it| it.route.to == route.to && it.route.state != RouteState::OnDhcpNetwork);
        let setting = format!("a route to {} on {}", route.to, old.title());
        (is_static && !is_asked && !is_kept).then(|| self.route_loss(setting, old, route))
    }
}
