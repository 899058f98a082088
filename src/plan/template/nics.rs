//! `template` for a group whose machine template has the NICs.

use std::collections::BTreeSet;

use super::{Edited, given_twice};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{Group, Nic, Pool, Template};
use crate::model::templates::{self, Site};
use crate::model::{PoolState, lookup};
use crate::object::{Key, Kind};
use crate::plan::claim::settings::{self, PoolReference};
use crate::plan::claim::{AddressSource, Intent, NicName, ambiguous_nic, limits, losses};
use crate::plan::{Allocator, Job};
use crate::providers::{self, NicChange};

pub(super) fn edit<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &Group,
    template: &Template,
    wanted: &[(Option<NicName>, Intent)],
) -> Result<Edited<'a>> {
    let (inventory, key) = (allocator.inventory, &template.object.key);
    let provider = providers::machines(&key.kind)
        .ok_or_else(|| refusal!("its template has no NIC that can be edited"))?;
    let sites = Site::all(allocator.fleet, group);
    let setting = inventory.setting_of(group);
    let old = with_appended(&template.nics_in(&setting), &sites);
    let original = template.object.document()?;
    let (mut nics, mut edited) = (old.clone(), Edited { document: original.clone(), pools: Vec::new() });
    let (mut seen, mut summaries) = (BTreeSet::new(), Vec::new());
    for (nic, intent) in wanted {
        let index = nic.as_ref().map_or_else(|| only_candidate(&old), |nic| nic.find(&old));
        let index = index.map_err(|failure| failure.about(key))?;
        let Some(nic) = nics.get_mut(index).filter(|_| seen.insert(index)) else {
            return Err(given_twice(format!("NIC {index}")));
        };
        let pools = lookup::pools(inventory, group.object.namespace(), intent.pools())?;
        limits::check_intent(inventory, key, nic, intent)?;
        for pool in pools.iter().filter(|pool| !nic.pools.contains(pool.key())) {
            limits::check_pool(pool, setting.cluster.map(|infra| &infra.object.key))?;
        }
        let after = new_settings(allocator, &key.kind, nic, intent, &pools)?;
        limits::check_nic(inventory, key, nic, &after)?;
        summaries.push(format!("NIC {index} with {}{}", settings::describe(&after), intent.mtu_phrase()));
        let (before, networks) =
            (std::mem::replace(nic, after.clone()), old.iter().map(|it| it.network.clone()));
        let search_domains = intent.search_domains.clone();
        let change = NicChange { index, networks: networks.collect(), before, after, search_domains };
        let unchanged = edited.document.clone();
        provider.set_nic(&mut edited.document, &change);
        if edited.document != unchanged {
            sites.iter().try_for_each(|site| check_effective(site, &change))?;
        }
        edited.pools.extend(pools);
    }
    job.summary = summaries.join(", ");
    if edited.document != original {
        if nics.iter().all(Nic::has_no_ip) {
            return Err(refusal!("no NIC would be left with an address, so its machines could never join")
                .hint("use --pool or --dhcp"));
        }
        if let Some(rules) = &template.rules {
            limits::weigh(job, setting.new_faults(&**rules, &old, &nics))?;
        }
        job.warn_of_all(losses::warnings(inventory, &old, &nics, &inventory.overrides_of(group)));
    }
    Ok(edited)
}

/// Adds the NICs that every failure domain of the group appends, which the template can then speak for.
fn with_appended(nics: &[Nic], sites: &[Site]) -> Vec<Nic> {
    let fewest = sites.iter().map(|site| templates::effective(nics, &site.overrides)).min_by_key(Vec::len);
    let appended = fewest.into_iter().flatten().skip(nics.len());
    nics.iter().cloned().chain(appended.map(|nic| Nic { network: nic.network, ..Nic::default() })).collect()
}

fn only_candidate(nics: &[Nic]) -> Result<usize> {
    let problem = "--nic is needed to choose among its NICs";
    if nics.len() == 1 { Ok(0) } else { Err(ambiguous_nic(problem, nics, 0..nics.len())) }
}

fn new_settings(
    allocator: &Allocator,
    kind: &Kind,
    before: &Nic,
    intent: &Intent,
    pools: &[&Pool],
) -> Result<Nic> {
    let inventory = allocator.inventory;
    let reference = |pool: &Key| {
        let state = allocator.pools.state(pool, None);
        let is_stuck = matches!(state, PoolState::Missing | PoolState::NoApi | PoolState::Invalid(_));
        PoolReference { family: inventory.pool(pool).and_then(Pool::family), is_stuck, is_answered: false }
    };
    let references: Vec<_> = before.pools.iter().map(reference).collect();
    let mut after = match &intent.source {
        AddressSource::Pools(..) => settings::pools(kind, before, &references, pools),
        AddressSource::Dhcp(dhcp) => settings::dhcp(before, &references, *dhcp),
        AddressSource::NoIp => settings::no_ip(before),
        AddressSource::Present => before.clone(),
        AddressSource::Static(_) => {
            return Err(unusable!("a template cannot have a static address").hint("use --pool"));
        }
    };
    settings::add_options(&mut after, before, intent, &[])?;
    settings::check_families(inventory, &after, intent)?;
    Ok(after)
}

fn check_effective(site: &Site, NicChange { index, after, .. }: &NicChange) -> Result<()> {
    let effective = site.overrides.get(*index).into_iter().fold(after.clone(), Nic::overridden);
    if (effective.dhcp4, effective.dhcp6, &effective.pools) == (after.dhcp4, after.dhcp6, &after.pools) {
        return Ok(());
    }
    let domain = site.failure_domain.as_deref().unwrap_or_default();
    Err(refusal!("failure domain {domain} overrides NIC {index}, so the group would roll to no effect")
        .hint("change the network settings of the failure domain instead"))
}
