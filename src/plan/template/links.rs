//! Plans `template` on bare metal, where the networks are in a data template that the machine template refers
//! to.

mod first;

use std::net::IpAddr;

use serde_json::Value;

use self::first::HostNics;
use super::copy::{add_copy, copy_for};
use super::{Edited, given_twice};
use crate::advice::{Code, Result, refusal, unusable, words};
use crate::inventory::{
    DataTemplate, Inventory, LinkKind, MachineGroup, Placement, Pool, PoolSource, Template, claim_user,
};
use crate::model::lookup;
use crate::net::{Family, Route};
use crate::object::{Draft, Key, json};
use crate::plan::claim::{Dhcp, Intent, IpConfiguration, NicName};
use crate::plan::{Allocator, Job};
use crate::providers::{self, BareMetalProvider, LinkChange, LinkIpConfiguration, decode};

/// What the user asks for one link, with the names looked up.
struct LinkRequest<'a, 'i> {
    link: String,
    intent: &'i Intent,
    pools: Vec<&'a Pool>,
}

pub(super) fn edit<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &MachineGroup,
    template: &Template,
    placement: &Placement,
    wanted: &[(Option<NicName>, Intent)],
) -> Result<Edited<'a>> {
    let inventory = allocator.inventory;
    let data_key = if placement.has_own_networks { None } else { placement.data_template.as_ref() };
    let (data_key, provider) =
        data_key.zip(providers::bare_metal(&template.object.key.kind)).ok_or_else(|| {
            refusal!(
                "{} does not get its networks from a data template, so this plugin cannot change them",
                template.object.key
            )
            .hint("Copy the machine template by hand. In the copy, set dataTemplate and remove networkData.")
        })?;
    let before: &DataTemplate = lookup::referred(inventory, data_key)?;
    let mut requests: Vec<LinkRequest> = Vec::new();
    for (nic, intent) in wanted {
        check_supported(intent)?;
        let link = if before.links.is_empty() && !before.has_unfilled_links {
            HostNics::of(inventory, group, placement).new_link(job, nic.as_ref())
        } else {
            find_link(before, nic.as_ref(), intent)
        };
        let link = link.map_err(|failure| failure.about(data_key))?;
        if requests.iter().any(|earlier| earlier.link == link) {
            return Err(given_twice(format!("link {link}")));
        }
        let pools = lookup::pools(inventory, &data_key.namespace, intent.pools())?;
        requests.push(LinkRequest { link, intent, pools });
    }
    let changes: Vec<_> = requests.iter().map(|request| request.change(before)).collect::<Result<_>>()?;
    job.summary = words::join(changes.iter().map(summary), ", ");
    let changed =
        provider.set_links(inventory, before, &changes).map_err(|failure| failure.about(data_key))?;
    job.warn_of_all(changed.warnings);

    let mut edited = Edited::new(template.object.document()?);
    for request in &requests {
        let was_used = |pool: &Key| before.pools.iter().any(|source| source.fixed() == Some(pool));
        edited.add_pools(request.pools.clone(), was_used);
    }
    if changed.document == before.object.document()? {
        return Ok(edited);
    }
    let decoded = decode::single(data_key, Some(&changed.document));
    let after = decoded.data_templates.iter().next();
    let after = after.ok_or_else(|| refusal!("the edited copy of {data_key} would not be valid"))?;
    for request in &requests {
        check_result(inventory, after, request).map_err(|failure| failure.about(data_key))?;
    }
    if before.links.is_empty() {
        let links = words::join(requests.iter().map(|request| &request.link), " and ");
        job.effect(format!(
            "{data_key} has no links, so until now the OS image has configured the network. New Machines \
             will configure only {links}."
        ));
    }
    for effect in changed.effects {
        job.effect(effect);
    }
    check_remaining_pools(job, inventory, before, after);
    let copy = copy_of_data_template(inventory, provider, group, before, changed.document);
    let name = add_copy(job, inventory, copy);
    json::set_at(&mut edited.document, provider.data_template_name(), name);
    Ok(edited)
}

impl LinkRequest<'_, '_> {
    fn change(&self, template: &DataTemplate) -> Result<LinkChange<'_>> {
        Ok(LinkChange {
            link: &self.link,
            sources: sources(template, &self.link, self.intent, &self.pools)?,
            nameservers: &self.intent.nameservers,
            routes: &self.intent.routes,
            removed_routes: &self.intent.removed_routes,
            mtu: self.intent.mtu,
        })
    }
}

/// A copy that goes from the cluster into the files gets an API version in which it can be applied. For a
/// copy that stays in the cluster, the API server's response decides the version.
fn copy_of_data_template(
    inventory: &Inventory,
    provider: &dyn BareMetalProvider,
    group: &MachineGroup,
    original: &DataTemplate,
    edited: Value,
) -> Draft {
    let mut copy = copy_for(inventory, group, &original.object, edited);
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(group.object.namespace(), name));
    let goes_into_files = group.object.is_from_file() || cluster.is_some_and(|it| it.object.is_from_file());
    if goes_into_files
        && !original.object.is_from_file()
        && let Some(older) = provider.in_older_version(&copy.document)
    {
        copy.document = older;
        copy.original = copy.original.and_then(|original| provider.in_older_version(&original));
    }
    copy
}

/// Refuses the settings that a data template has no field for.
fn check_supported(intent: &Intent) -> Result<()> {
    if !intent.search_domains.is_empty() {
        return Err(
            unusable!("a bare-metal data template has no field for search domains").hint("Remove --search.")
        );
    }
    if intent.network.is_some() {
        return Err(refusal!("--network selects a port group or bridge, and a bare-metal link has neither")
            .hint(
                "Remove --network. To change the VLAN on the switch ports of the BareMetalHosts, use \
                 `switch-port set`.",
            ));
    }
    match intent.routes.iter().find(|route| route.metric != Route::DEFAULT_METRIC) {
        Some(Route { to, via, metric }) => Err(refusal!(
            "a bare-metal data template has no field for route metrics, so the route to {to} cannot have \
             metric {metric}"
        )
        .hint(format!("Pass --route {to},{via} without a metric."))),
        None => Ok(()),
    }
}

fn find_link(template: &DataTemplate, nic: Option<&NicName>, intent: &Intent) -> Result<String> {
    let ids = Vec::from_iter(template.links.iter().map(|link| &link.id));
    let all = format!("its links are {}", words::some_of(&ids, 12));
    // The links share their name servers, so it does not matter which link those are given for.
    let only_nameservers =
        Intent { nameservers: intent.nameservers.clone(), ..IpConfiguration::Present.into() };
    match (nic.map(NicName::to_string), &ids[..]) {
        (_, []) => Err(refusal!("the template's links are a variable that has no value yet")
            .hint("Replace the variable with its value first.")),
        (None, [only]) => Ok(only.to_string()),
        (None, [first, ..]) if *intent == only_nameservers => Ok(first.to_string()),
        (None, _) => Err(unusable!("--nic is required, because the template has several links; {all}")
            .hint("Choose a link with --nic LINK.")),
        (Some(typed), _) if ids.contains(&&typed) => Ok(typed),
        (Some(typed), _) => {
            Err(refusal!("the template has no link {typed}; {all}")
                .hint("Choose one of these links with --nic."))
        }
    }
}

fn sources<'a>(
    template: &DataTemplate,
    link: &str,
    intent: &Intent,
    pools: &[&'a Pool],
) -> Result<Vec<(Family, LinkIpConfiguration<'a>)>> {
    let by_dhcp = |dhcp: Dhcp| {
        Family::BOTH.into_iter().filter(move |it| dhcp.covers(*it)).map(|it| (it, LinkIpConfiguration::Dhcp))
    };
    // The address family of an external IPAM provider's pool is not known, so the link's present family is
    // assumed.
    let present = template.networks_on(link).map(|network| network.family).min().unwrap_or(Family::V4);
    let mut sources: Vec<_> = match &intent.source {
        IpConfiguration::Pools(..) => {
            pools.iter().map(|it| (it.family().unwrap_or(present), LinkIpConfiguration::Pool(it))).collect()
        }
        IpConfiguration::Dhcp(dhcp) => by_dhcp(*dhcp).collect(),
        IpConfiguration::NoIp => Family::BOTH.map(|family| (family, LinkIpConfiguration::None)).into(),
        IpConfiguration::Present => return Ok(Vec::new()),
        IpConfiguration::Static(_) => {
            return Err(unusable!(
                "a template cannot have a static address, because all of its Machines would share it"
            )
            .hint("Use --pool instead."));
        }
    };
    sources.extend(intent.dhcp_for_other_family.into_iter().flat_map(by_dhcp));
    match sources[..] {
        [(one, _), (other, _)] if one != other => Ok(sources),
        [_] => Ok(sources),
        _ => Err(unusable!("a link can have only one pool or DHCP for each address family")
            .hint("For dual stack, pass an IPv4 --pool together with an IPv6 --pool or with --dhcp=6.")),
    }
}

/// Describes a change, such as "link eno1 uses pool nodes at MTU 9000".
fn summary(change: &LinkChange) -> String {
    let mut settings = Vec::new();
    if !change.sources.is_empty() {
        settings.push(describe(&change.sources));
    } else {
        settings.extend(change.routes.iter().map(|route| format!("a route to {}", route.to)));
        settings.extend(change.removed_routes.iter().map(|selector| format!("no route {selector}")));
        if !change.nameservers.is_empty() {
            let servers = format!("name servers {}", words::join(change.nameservers, ", "));
            if settings.is_empty() && change.mtu.is_none() {
                return servers;
            }
            settings.push(servers);
        }
    }
    let verb = if settings.is_empty() {
        ""
    } else if change.sources.is_empty() {
        " has "
    } else {
        " uses "
    };
    let mtu = change.mtu.map(|mtu| format!(" at MTU {mtu}")).unwrap_or_default();
    format!("link {}{verb}{}{mtu}", change.link, settings.join(" and "))
}

fn describe(sources: &[(Family, LinkIpConfiguration)]) -> String {
    let names = sources.iter().filter_map(|source| match source {
        (_, LinkIpConfiguration::Pool(pool)) => Some(format!("pool {}", pool.object.name())),
        (Family::V4, LinkIpConfiguration::Dhcp) => Some("DHCP".into()),
        (Family::V6, LinkIpConfiguration::Dhcp) => Some("DHCPv6".into()),
        (_, LinkIpConfiguration::None) => None,
    });
    Some(words::join(names, " and ")).filter(|text| !text.is_empty()).unwrap_or("no IP".into())
}

fn check_result(inventory: &Inventory, template: &DataTemplate, request: &LinkRequest) -> Result<()> {
    let LinkRequest { link, intent, pools } = request;
    if template.networks.is_empty() {
        return Err(refusal!(
            "no link would be left with an IP address, so new Machines could never join the cluster"
        )
        .hint("Give at least one link --pool or --dhcp."));
    }
    let mut bonds = template.links.iter().filter(
        |it| matches!(&it.kind, LinkKind::Bond { members, .. } if members.iter().any(|id| id == link)),
    );
    let sets_address = !matches!(intent.source, IpConfiguration::NoIp | IpConfiguration::Present);
    if sets_address && let Some(bond) = bonds.next() {
        return Err(refusal!(
            "link {link} is a member of bond {}, so it cannot have its own IP address",
            bond.id
        )
        .hint(format!("Configure the bond instead, with --nic {}.", bond.id)));
    }
    for key in pools.iter().map(|pool| pool.key()) {
        let is_namesake = |source: &&PoolSource| source.key.name == key.name;
        let mut others = template.networks.iter().filter(|network| network.link != *link);
        if let Some(other) = others.find(|network| network.pool.iter().any(|it| is_namesake(&it))) {
            return Err(refusal!(
                "link {} already gets its address from pool {}, so both links would get the same address",
                other.link,
                key.name
            )
            .hint("Give each link its own pool."));
        }
        if let Some(other) = template.pools.iter().filter(is_namesake).find(|it| it.key.kind != key.kind) {
            return Err(refusal!(
                "the template already refers to {}, and cannot use two pools that have the same name",
                other.key
            )
            .hint("Choose a pool with another name."));
        }
    }
    let link_pools = template.networks_on(link).filter_map(|it| inventory.pool(it.pool.as_ref()?.fixed()?));
    let link_pools = Vec::from_iter(link_pools);
    match intent.routes.iter().find(|route| !may_reach(&link_pools, route.via)) {
        Some(route) => Err(refusal!("the next hop {} is outside the pool's subnets", route.via)
            .hint("Pass --route with a next hop that is in the pool's subnet.")),
        None => Ok(()),
    }
}

/// Whether a link with addresses of these pools may have the next hop as a neighbour.
fn may_reach(pools: &[&Pool], next_hop: IpAddr) -> bool {
    let of_family = Vec::from_iter(pools.iter().filter(|pool| pool.family() == Some(Family::of(next_hop))));
    of_family.is_empty()
        || of_family.iter().any(|pool| pool.is_unfilled || pool.is_on_link(next_hop))
        || matches!(next_hop, IpAddr::V6(address) if address.is_unicast_link_local())
}

/// Reports each pool that the copy still refers to although no link uses it, and preallocated addresses that
/// the new Machines will not get.
fn check_remaining_pools(job: &mut Job, inventory: &Inventory, before: &DataTemplate, after: &DataTemplate) {
    let is_on_link = |template: &DataTemplate, pool: &Key| {
        template
            .networks
            .iter()
            .any(|network| network.pool.as_ref().and_then(PoolSource::fixed) == Some(pool))
    };
    for key in after.pools.iter().filter_map(PoolSource::fixed) {
        if is_on_link(before, key) && !is_on_link(after, key) {
            let name = &key.name;
            job.warn(format!(
                "No link uses pool {name} any more, but another field of the data template still refers to \
                 it. Each Machine will get an address from that pool, and no link will have the address."
            ));
        }
        let mut preallocations = inventory.pool(key).into_iter().flat_map(|pool| pool.preallocated.keys());
        if let Some(preallocation) = preallocations.find(|preallocation| {
            claim_user(preallocation, key).and_then(|data| before.index_in(data)).is_some()
        }) {
            job.risk(
                Code::SettingLost,
                format!(
                    "preallocations such as {preallocation} are named after the old data template, so the new \
                     Machines will not get those addresses"
                ),
                "First preallocate each address to its BareMetalHost, with `claim host/NAME`.",
            );
        }
    }
}
