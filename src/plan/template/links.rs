//! `template` for a bare-metal group, whose networks are in a data template behind the machine template.

use std::collections::BTreeSet;

use super::copy::{add_copy, copy_for};
use super::{Edited, add_loss, given_twice};
use crate::advice::{Code, Result, refusal, unusable, words};
use crate::inventory::{DataTemplate, Group, LinkKind, Placement, Pool, PoolSource, Template, claim_user};
use crate::model::lookup;
use crate::model::nic::losses::Loss;
use crate::net::Family;
use crate::object::Key;
use crate::plan::claim::{AddressSource, Dhcp, Intent, NicName};
use crate::plan::{Allocator, Job};
use crate::providers::{self, LinkChange, LinkSource, decode};

pub(super) fn edit<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &Group,
    template: &Template,
    placement: &Placement,
    wanted: &[(Option<NicName>, Intent)],
) -> Result<Edited<'a>> {
    let inventory = allocator.inventory;
    let data_key = placement.data_template.as_ref().filter(|_| !placement.has_own_networks);
    let (data_key, provider) =
        data_key.zip(providers::bare_metal(&template.object.key.kind)).ok_or_else(|| {
            refusal!("{} does not take its networks from a data template", template.object.key)
                .hint("copy it, and give the copy a dataTemplate with links and no networkData of its own")
        })?;
    let before: &DataTemplate = lookup::referred(inventory, data_key)?;
    let unreadable = || refusal!("the copy of {data_key} cannot be read");
    let mut document = before.object.document()?;
    let (mut seen, mut summaries, mut changes) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (nic, intent) in wanted {
        let link = find_link(before, nic.as_ref()).map_err(|failure| failure.about(data_key))?;
        if !seen.insert(link) {
            return Err(given_twice(format!("link {link}")));
        }
        if !intent.search_domains.is_empty() {
            return Err(unusable!("a data template has no search domains").hint("leave --search out"));
        }
        let pools = lookup::pools(inventory, &data_key.namespace, intent.pools())?;
        let sources = sources(before, link, intent, &pools)?;
        let source = if sources.is_empty() { String::new() } else { format!(" with {}", describe(&sources)) };
        summaries.push(format!("link {link}{source}{}", intent.mtu_phrase()));
        let change = LinkChange {
            link,
            sources,
            nameservers: &intent.nameservers,
            routes: &intent.routes,
            mtu: intent.mtu,
        };
        let so_far = decode::single(data_key, Some(&document));
        let so_far = so_far.data_templates.iter().next().ok_or_else(unreadable)?;
        let changed = provider.set_link(so_far, &change).map_err(|failure| failure.about(data_key))?;
        if changed.document != document {
            job.warn_of_all(changed.warnings);
            for route in changed.dropped_routes {
                add_loss(
                    job,
                    allocator,
                    group,
                    &Loss { setting: format!("a route to {route}"), flag: "--route" },
                );
            }
        }
        document = changed.document;
        changes.push((link, intent, pools));
    }
    job.summary = summaries.join(", ");
    let mut edited = Edited::new(template.object.document()?);
    for (.., pools) in &changes {
        edited
            .add_pools(pools.clone(), |pool| before.pools.iter().any(|source| source.fixed() == Some(pool)));
    }
    if document == before.object.document()? {
        return Ok(edited);
    }
    let scratch = decode::single(data_key, Some(&document));
    let after = scratch.data_templates.iter().next().ok_or_else(unreadable)?;
    for (link, intent, pools) in &changes {
        check_result(after, link, intent, pools).map_err(|failure| failure.about(data_key))?;
    }
    add_losses(job, allocator, group, before, after);
    let name = add_copy(job, inventory, copy_for(inventory, group, &before.object, document));
    provider.set_data_template(&mut edited.document, &name);
    Ok(edited)
}

fn find_link<'a>(template: &'a DataTemplate, nic: Option<&NicName>) -> Result<&'a str> {
    let ids = Vec::from_iter(template.links.iter().map(|link| link.id.as_str()));
    let all = format!("its links are {}", words::some_of(&ids, 12));
    match (nic.map(NicName::to_string), &ids[..]) {
        (_, []) => Err(refusal!("it has no links").hint("copy it, and give the copy the hosts' NICs")),
        (None, [only]) => Ok(only),
        (None, _) => Err(unusable!("--nic is needed; {all}").hint("choose one with --nic LINK")),
        (Some(typed), _) => {
            let found = ids.iter().copied().find(|id| *id == typed);
            found.ok_or_else(|| refusal!("it has no link {typed}; {all}").hint("name one with --nic"))
        }
    }
}

fn sources<'a>(
    template: &DataTemplate,
    link: &str,
    intent: &Intent,
    pools: &[&'a Pool],
) -> Result<Vec<(Family, LinkSource<'a>)>> {
    let by_dhcp = |dhcp: Dhcp| {
        Family::BOTH.into_iter().filter(move |it| dhcp.covers(*it)).map(|it| (it, LinkSource::Dhcp))
    };
    // Another system's pool does not tell its family, so it takes the place of what is there.
    let present = template.networks_on(link).map(|network| network.family).min().unwrap_or(Family::V4);
    let mut sources: Vec<_> = match &intent.source {
        AddressSource::Pools(..) => {
            pools.iter().map(|it| (it.family().unwrap_or(present), LinkSource::Pool(it))).collect()
        }
        AddressSource::Dhcp(dhcp) => by_dhcp(*dhcp).collect(),
        AddressSource::NoIp => Family::BOTH.map(|family| (family, LinkSource::None)).into(),
        AddressSource::Present => return Ok(Vec::new()),
        AddressSource::Static(_) => {
            return Err(unusable!("a template cannot have a static address").hint("use --pool"));
        }
    };
    sources.extend(intent.dhcp_beside.into_iter().flat_map(by_dhcp));
    match sources[..] {
        [(one, _), (other, _)] if one != other => Ok(sources),
        [_] => Ok(sources),
        _ => Err(unusable!("a link takes one pool of each family, or DHCP in its place")
            .hint("for dual stack, give --pool twice, or --pool and --dhcp=6")),
    }
}

fn describe(sources: &[(Family, LinkSource)]) -> String {
    let names = sources.iter().filter_map(|source| match source {
        (_, LinkSource::Pool(pool)) => Some(format!("pool {}", pool.object.name())),
        (Family::V4, LinkSource::Dhcp) => Some("DHCP".into()),
        (Family::V6, LinkSource::Dhcp) => Some("DHCPv6".into()),
        (_, LinkSource::None) => None,
    });
    Some(words::join(names, " and ")).filter(|text| !text.is_empty()).unwrap_or("no IP".into())
}

fn check_result(template: &DataTemplate, link: &str, intent: &Intent, pools: &[&Pool]) -> Result<()> {
    if template.networks.is_empty() {
        return Err(refusal!("no link would be left with an address, so its machines could never join")
            .hint("use --pool or --dhcp"));
    }
    let mut bonds = template.links.iter().filter(
        |it| matches!(&it.kind, LinkKind::Bond { members, .. } if members.iter().any(|id| id == link)),
    );
    if let Some(bond) =
        bonds.next().filter(|_| !matches!(intent.source, AddressSource::NoIp | AddressSource::Present))
    {
        return Err(
            refusal!("link {link} is a member of bond {}", bond.id).hint(format!("use --nic {}", bond.id))
        );
    }
    for key in pools.iter().map(|pool| pool.key()) {
        let is_namesake = |source: &&PoolSource| source.key.name == key.name;
        let mut others = template.networks.iter().filter(|network| network.link != link);
        if let Some(other) = others.find(|network| network.pool.iter().any(|it| is_namesake(&it))) {
            return Err(refusal!(
                "link {} draws on pool {} too, and both links would get the same address",
                other.link,
                key.name
            )
            .hint("give each link its own pool"));
        }
        if let Some(other) = template.pools.iter().filter(is_namesake).find(|it| it.key.kind != key.kind) {
            return Err(refusal!("it also names {}, and pools are told apart by name alone", other.key)
                .hint("choose another pool"));
        }
    }
    let is_reached = |via| pools.iter().all(|it| it.family() != Some(Family::of(via)) || it.is_on_link(via));
    match intent.routes.iter().find(|route| !is_reached(route.via)) {
        Some(route) => {
            Err(refusal!("the next hop {} is outside the pool's subnets", route.via)
                .hint("correct the --route"))
        }
        None => Ok(()),
    }
}

/// What the guests lose without its being asked for.
fn add_losses(
    job: &mut Job,
    allocator: &Allocator,
    group: &Group,
    before: &DataTemplate,
    after: &DataTemplate,
) {
    let has_dhcp = |template: &DataTemplate| template.networks.iter().any(|network| network.pool.is_none());
    let resolves = |template: &DataTemplate| template.has_nameservers || has_dhcp(template);
    let is_routed = |template: &DataTemplate| {
        has_dhcp(template) || template.networks.iter().any(|it| it.has_default_route())
    };
    let is_on_link = |template: &DataTemplate, pool: &Key| {
        template
            .networks
            .iter()
            .any(|network| network.pool.as_ref().and_then(PoolSource::fixed) == Some(pool))
    };
    if resolves(before) && !resolves(after) {
        add_loss(job, allocator, group, &Loss::name_servers());
    }
    if is_routed(before) && !is_routed(after) {
        add_loss(job, allocator, group, &Loss::default_route());
    }
    for key in after.pools.iter().filter_map(PoolSource::fixed) {
        if is_on_link(before, key) && !is_on_link(after, key) {
            let name = &key.name;
            job.warn(format!("The data template still names pool {name} elsewhere, so each machine claims an address of it that is on no link."));
        }
        let mut pins = allocator.inventory.pool(key).into_iter().flat_map(|pool| pool.pinned.keys());
        if let Some(pin) =
            pins.find(|pin| claim_user(pin, key).and_then(|data| before.index_in(data)).is_some())
        {
            job.risk(
                Code::SettingLost,
                format!("pins such as {pin} are named after the old data template, so the new machines do not get them"),
                "Pin the addresses to the hosts first, with `claim host/NAME`.",
            );
        }
    }
}
