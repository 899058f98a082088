//! `template --from-machines`: adds to a request the settings that all running Machines have in common.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::advice::{Command, Result, refusal, words};
use crate::inventory::{Fleet, GuestLink, MachineGroup, MachineView, Nic, Pool, RouteSource, Template};
use crate::model::guest::GuestNetwork;
use crate::model::guest::changes::{is_same_link, short_network_name};
use crate::model::nic::{Dhcp, Intent, IpConfiguration, NicName};
use crate::model::{hosts, lookup};
use crate::net::{Family, Route};
use crate::object::Name;
use crate::plan::Job;

/// One link of the template, and the same link of each running machine.
struct LinkComparison<'c> {
    own: &'c GuestLink,
    running: Vec<(&'c MachineView<'c>, &'c GuestLink)>,
    /// A sentence for each setting on which the machines differ.
    differences: Vec<String>,
}

/// The job's own intents, plus the settings copied from the Machines. A flag takes precedence over the
/// Machines.
pub(super) fn settings(
    job: &mut Job,
    fleet: &Fleet,
    group: &MachineGroup,
    template: &Template,
) -> Result<Vec<(Option<NicName>, Intent)>> {
    let inventory = fleet.inventory;
    let running = hosts::members(fleet, group).filter(|view| view.is_configured() && !view.is_deleting());
    let guests =
        Vec::from_iter(running.filter_map(|view| Some((view, GuestNetwork::of_machine(fleet, view)?))));
    let own = GuestNetwork::of_template(inventory, template, Some(group), &inventory.overrides_of(group));
    let own = if guests.is_empty() { None } else { own };
    let Some(own) = own else {
        return Err(refusal!("{} has no running Machine whose settings can be read", job.name)
            .hint("Remove --from-machines, and pass the settings with --dns, --search, --route and --mtu."));
    };
    job.copies_machines = true;

    let mut asked = job.intents.clone();
    asked.retain(|asked| asked.link.is_some() || asked.intent != IpConfiguration::Present.into());
    let mut settings = Vec::new();
    for link in &own.links {
        let position =
            asked.iter().position(|it| it.is_for(link) && (it.link.is_some() || own.links.len() == 1));
        let typed = position.map(|position| asked.remove(position).intent);
        let intent = typed.clone().unwrap_or_else(|| IpConfiguration::Present.into());
        let running = guests.iter().filter_map(|(view, guest)| {
            Some((*view, guest.links.iter().find(|other| is_same_link(other, link))?))
        });
        let mut comparison =
            LinkComparison { own: link, running: running.collect(), differences: Vec::new() };
        let pools = lookup::pools(inventory, group.object.namespace(), intent.pools())?;
        let copied = comparison.settings_to_copy(&intent, &pools);
        if link.is_waiting
            && intent.source == IpConfiguration::Present
            && copied.source == IpConfiguration::Present
        {
            return Err(refusal!(
                "{} has no IP configuration in the template, and the running Machines have none in common \
                 to copy: a template can only take a pool, DHCP or no IP that all of them have",
                link.title()
            )
            .hint("Also pass --pool, --dhcp or --no-ip for that NIC. If the template has several NICs, put --nic NIC before it."));
        }
        let unread =
            comparison.running.iter().filter(|(_, link)| link.nic.is_some() && !link.unread.is_empty());
        let unread = words::some_of(unread.map(|(view, _)| view.name()), 2);
        if !unread.is_empty() {
            job.warn(format!(
                "{} of {unread} may have settings that cannot be read. Those settings are not copied.",
                link.title()
            ));
        }
        job.warn_of_all(comparison.differences);

        let has_copies = copied != IpConfiguration::Present.into();
        if has_copies {
            let flags = copied.as_flags(Command::new("")).flags().join(" ");
            job.effect(format!("{} gets these settings from the running Machines: {flags}", link.title()));
        }
        if has_copies || typed.is_some() {
            let name = link.nic.map_or_else(|| NicName::Name(link.name.clone()), NicName::Index);
            settings.push((Some(name), merged(intent, copied)));
        }
    }
    // An intent that matches no link is passed on, so that it is refused as it is without --from-machines.
    settings.extend(asked.into_iter().map(|asked| (asked.link, asked.intent)));
    Ok(settings)
}

/// Merges the two intents. `copied` has only the settings that `typed` does not set.
fn merged(mut typed: Intent, copied: Intent) -> Intent {
    if typed.source == IpConfiguration::Present {
        typed.source = copied.source;
        typed.dhcp_for_other_family = copied.dhcp_for_other_family;
    }
    typed.nameservers.extend(copied.nameservers);
    typed.search_domains.extend(copied.search_domains);
    typed.routes.extend(copied.routes);
    typed.mtu = typed.mtu.or(copied.mtu);
    typed.network = typed.network.or(copied.network);
    typed
}

impl LinkComparison<'_> {
    /// The settings that the Machines have in common, and that neither the template nor the intent has.
    /// `pools` are the pools that the intent names.
    fn settings_to_copy(&mut self, intent: &Intent, pools: &[&Pool]) -> Intent {
        let mut copied = Intent::from(IpConfiguration::Present);
        if intent.source == IpConfiguration::Present && self.own.is_waiting {
            copied = self.source().unwrap_or(copied);
        }
        if intent.mtu.is_none() {
            let mtu = self.common_values("MTU", |link| Vec::from_iter(link.mtu));
            copied.mtu = mtu.first().copied().filter(|mtu| Some(*mtu) != self.own.mtu);
        }
        let overrides = self.running.iter().filter_map(|(view, _)| view.overrides.get(self.own.nic?));
        let overrides = Vec::from_iter(overrides);
        if intent.network.is_none() && overrides.iter().all(|it| it.network.is_none()) {
            let own = self.own.network.as_deref().map(short_network_name);
            let network = self.common_values("network", |link| Vec::from_iter(link.network.clone())).pop();
            copied.network = network.filter(|network| Some(short_network_name(network)) != own);
        }
        if intent.source == IpConfiguration::NoIp {
            return copied;
        }
        if intent.nameservers.is_empty() && overrides.iter().all(|it| it.nameservers.is_none()) {
            let nameservers = self.common_values("name servers", |link| link.nameservers.clone());
            let leaves_pool = self.own.has_pools_nameservers && !pools.is_empty();
            if nameservers != self.own.nameservers || leaves_pool {
                copied.nameservers = nameservers;
            }
        }
        if intent.search_domains.is_empty() && overrides.iter().all(|it| it.search_domains.is_none()) {
            let domains = self.common_values("search domains", |link| link.search_domains.clone());
            if domains != self.own.search_domains {
                copied.search_domains = domains.iter().filter_map(|domain| domain.parse().ok()).collect();
            }
        }
        copied.routes = self.routes(pools);
        for family in Family::BOTH {
            if !self.gets_gateway(family, intent, pools) {
                let gateways = self.common_values("gateway", |link| gateways(link, family));
                copied.routes.extend(gateways.first().map(|via| Route {
                    to: family.everywhere(),
                    via: *via,
                    metric: 0,
                }));
            }
        }
        // The loss of a whole address family is reported as such, and its routes could not work.
        let families =
            Vec::from_iter(Family::BOTH.into_iter().filter(|it| self.gets_family(*it, intent, pools)));
        let copies_source = copied.source != IpConfiguration::Present;
        copied.routes.retain(|route| copies_source || families.contains(&Family::of(route.via)));
        copied.routes.retain(|route| {
            let is_removed = intent
                .removed_routes
                .iter()
                .any(|it| it.selects(route.to, Some(route.via), Some(route.metric)));
            !is_removed && intent.routes.iter().all(|typed| typed.to != route.to)
        });
        copied
    }

    /// The values that every machine has, in the first machine's order. Empty if the machines differ.
    fn common_values<T: Ord + Clone + ToString>(
        &mut self,
        setting: &str,
        values: impl Fn(&GuestLink) -> Vec<T>,
    ) -> Vec<T> {
        let mut variants: Vec<(Vec<T>, Vec<&str>)> = Vec::new();
        for (view, link) in &self.running {
            let own = values(link);
            match variants
                .iter_mut()
                .find(|(other, _)| BTreeSet::from_iter(other) == BTreeSet::from_iter(&own))
            {
                Some((_, machines)) => machines.push(view.name()),
                None => variants.push((own, vec![view.name()])),
            }
        }
        if variants.len() < 2 {
            return variants.pop().map(|(values, _)| values).unwrap_or_default();
        }
        let described = variants.iter().map(|(values, machines)| {
            let values =
                if values.is_empty() { "none".into() } else { words::list(values.iter().map(T::to_string)) };
            format!("{values} on {}", words::some_of(machines, 2))
        });
        let described = words::join(described.take(MOST_VARIANTS), "; ");
        let title = self.own.title();
        self.differences.push(format!(
            "The running Machines differ in the {setting} of {title}, so that setting is not copied: \
             {described}."
        ));
        Vec::new()
    }

    /// The routes that every Machine has and the template lacks. Each destination is compared separately.
    fn routes(&mut self, pools: &[&Pool]) -> Vec<Route> {
        let all = self.running.iter().flat_map(|(_, link)| static_routes(link));
        let mut routes = Vec::new();
        for to in BTreeSet::from_iter(all.map(|route| route.to)) {
            let to_there = |link: &GuestLink| static_routes(link).filter(|route| route.to == to).collect();
            routes.extend(self.common_values(&format!("route to {to}"), to_there));
        }
        // A route through the old pool's gateway is lost with that pool, unless the new pool has a gateway
        // too.
        let loses_gateway = |route: &Route| {
            let is_bare = |pool: &&Pool| {
                pool.family() == Some(Family::of(route.via)) && pool.gateways().next().is_none()
            };
            pools.iter().any(is_bare)
                && self.own.routes.iter().any(|own| own.to == route.to && own.pool.is_some())
        };
        routes.retain(|route| loses_gateway(route) || static_routes(self.own).all(|own| own != *route));
        routes
    }

    fn gets_family(&self, family: Family, intent: &Intent, pools: &[&Pool]) -> bool {
        intent.dhcp().is_some_and(|dhcp| dhcp.covers(family))
            || pools.iter().any(|pool| pool.family().is_none_or(|own| own == family))
            || self.own.has_family(family)
            || !self.own.unread.is_empty()
    }

    /// Whether the link gets a default route of the family without the machines' gateway.
    fn gets_gateway(&self, family: Family, intent: &Intent, pools: &[&Pool]) -> bool {
        let mut of_family =
            pools.iter().filter(|pool| pool.family().is_none_or(|own| own == family)).peekable();
        let mut defaults = self.own.routes.iter().filter(|route| route.is_used_default(family));
        if intent.dhcp().is_some_and(|dhcp| dhcp.covers(family)) {
            true
        } else if of_family.peek().is_some() {
            of_family.any(|pool| !pool.is_known() || pool.gateways().next().is_some())
                || defaults.any(|route| route.source == RouteSource::Route)
        } else {
            // A link that has no address of the family has no use for its gateway.
            self.own.subnets_of(family).next().is_none() || defaults.next().is_some()
        }
    }

    /// The IP configuration (pools, DHCP or no IP) that all Machines have, if it is the same on each.
    fn source(&self) -> Option<Intent> {
        let index = self.own.nic?;
        let mut sources = self.running.iter().map(|(view, _)| ip_configuration_of(view.nics.get(index)?));
        let first = sources.next()??;
        sources.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }
}

/// A warning names at most this many of the values that the machines have.
const MOST_VARIANTS: usize = 4;

/// The NIC's IP configuration as an intent. Absent for a static address, which no template can have, and for
/// DHCP overrides, which no flag sets.
fn ip_configuration_of(nic: &Nic) -> Option<Intent> {
    if !nic.addresses.is_empty() || nic.is_unaddressed() || !nic.dhcp_overrides.is_empty() {
        return None;
    }
    let names =
        nic.pools.iter().map(|pool| Name { kind: Some(pool.kind.qualified()), name: pool.name.clone() });
    let pools = (!nic.pools.is_empty()).then(|| IpConfiguration::Pools(names.collect(), Vec::new()));
    let dhcp = match (nic.dhcp4, nic.dhcp6) {
        (true, true) => Some(Dhcp::Both),
        (true, false) => Some(Dhcp::V4),
        (false, true) => Some(Dhcp::V6),
        (false, false) => None,
    };
    Some(Intent::combined(pools, dhcp))
}

fn static_routes(link: &GuestLink) -> impl Iterator<Item = Route> {
    let routes = link.routes.iter().filter(|route| route.source == RouteSource::Route && route.is_used());
    routes.filter(|route| route.table == link.table).filter_map(|route| {
        Some(Route { to: route.to, via: route.via?, metric: route.metric.unwrap_or(Route::DEFAULT_METRIC) })
    })
}

fn gateways(link: &GuestLink, family: Family) -> Vec<IpAddr> {
    let routes = link.routes.iter().filter(|route| route.source == RouteSource::Gateway && route.is_used());
    routes.filter(|route| route.family() == family).filter_map(|route| route.via).collect()
}
