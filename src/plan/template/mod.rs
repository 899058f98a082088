//! Plans `template`: makes a NIC setting last for a group's future machines. Templates are
//! immutable, so the group is pointed at an edited copy, and rolls.

mod links;
mod rollout;

use serde_json::Value;

use super::claim::settings::{self, PoolReference};
use super::claim::{AddressSource, Intent, NicName, losses};
use super::{Allocator, Job, Step};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{Group, Inventory, Item, Nic, NicOverride, Pool, Template};
use crate::model::{PoolState, hosts, lookup};
use crate::object::{Draft, Key, Kind, Object, json, marks};
use crate::providers::{self, NicChange, capi};

pub fn plan(allocator: &Allocator, group: &Group, nic: Option<&NicName>, intent: &Intent) -> Result<Job> {
    let inventory = allocator.inventory;
    let key = &group.object.key;
    let template = template_of(allocator, group)?;
    if let Some(placement) = &template.placement {
        return links::plan(allocator, group, template, placement, nic, intent);
    }
    let provider = providers::machines(&template.object.key.kind)
        .ok_or_else(|| refusal!("its template has no NIC that can be edited"))?;
    let index = nic
        .map_or_else(|| only_candidate(&template.nics), |nic| nic.find(&template.nics))
        .map_err(|failure| failure.about(&template.object.key))?;
    let before = template.nics.get(index).cloned().unwrap_or_default();
    let pools = lookup::pools(inventory, &key.namespace, intent.pools())?;
    let after = new_settings(allocator, &template.object.key.kind, &before, intent, &pools)?;
    let summary = format!("NIC {index} with {}", settings::describe(&after));
    let mut job = Job::new(key, format!("{} {}", key.kind, key.name), summary);
    let search_domains = intent.search_domains.clone();
    let change = NicChange { index, networks: Vec::new(), before, after, search_domains };
    let original = template.object.document()?;
    let mut edited = original.clone();
    provider.set_nic(&mut edited, &change);
    if edited == original {
        return Ok(job);
    }
    check_changeable(allocator, group, template)?;
    check_effective(allocator, group, template, &change)?;
    let mut nics = template.nics.clone();
    nics.get_mut(index).into_iter().for_each(|nic| nic.clone_from(&change.after));
    job.warn_of_all(losses::warnings(inventory, &template.nics, &nics, &inventory.overrides_of(group)));
    let name = add_copy(&mut job, inventory, group, &template.object, edited);
    job.steps.extend(Step::edit(capi::set_template(&group.object, name)?));
    rollout::add(&mut job, allocator, group, &pools, &change.before.pools)?;
    Ok(job)
}

/// Gives the copy's name.
fn add_copy(job: &mut Job, inventory: &Inventory, group: &Group, original: &Object, edited: Value) -> String {
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(original.namespace(), name));
    let copy = copy_of(original, edited, cluster.map(|cluster| &cluster.object));
    let (key, name) = (&copy.key, copy.key.name.clone());
    let existing = inventory
        .templates
        .get(key)
        .map(Item::object)
        .or(inventory.data_templates.get(key).map(Item::object));
    if existing.is_none_or(|existing| !existing.is_from_file()) {
        job.steps.push(Step::Create(copy));
    }
    name
}

fn template_of<'a>(allocator: &Allocator<'a>, group: &Group) -> Result<&'a Template> {
    let inventory = allocator.inventory;
    let key =
        group.template.as_ref().ok_or_else(|| refusal!("{} names no machine template", group.object.key))?;
    if providers::machines(&key.kind).is_none() && providers::bare_metal(&key.kind).is_none() {
        let (group, kind) = (&group.object.key, key.kind.qualified());
        return Err(refusal!("{group} uses a {kind}, whose NICs this plugin does not manage")
            .hint("copy and edit that template by hand"));
    }
    lookup::referred(inventory, key)
}

fn only_candidate(nics: &[Nic]) -> Result<usize> {
    let problem = "--nic is needed to choose among its NICs";
    if nics.len() == 1 { Ok(0) } else { Err(super::claim::ambiguous_nic(problem, nics, 0..nics.len())) }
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
        AddressSource::Static(_) => {
            return Err(unusable!("a template cannot have a static address").hint("use --pool"));
        }
    };
    settings::add_options(&mut after, before, intent, &[])?;
    Ok(after)
}

fn check_changeable(allocator: &Allocator, group: &Group, template: &Template) -> Result<()> {
    let (inventory, key) = (allocator.inventory, &group.object.key);
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(&key.namespace, name));
    // A topology always owns the control plane, but may have other groups beside its own.
    let class = cluster.and_then(|cluster| cluster.class.as_ref());
    if group.is_class_managed
        || class.is_some() && cluster.is_some_and(|it| it.control_plane.as_ref() == Some(key))
    {
        let class = class.map_or("of its Cluster", |class| &class.name);
        let source = template.object.annotation(capi::CLONED_FROM).unwrap_or(template.object.name());
        return Err(refusal!("{key} is managed by ClusterClass {class}, which would undo the change")
            .hint(format!("copy {} {source} with the change, and point ClusterClass {class} at the copy; that rolls every cluster of the class", template.object.key.kind)));
    }
    if group.object.is_deleting() {
        return Err(refusal!("{key} is being deleted"));
    }
    Ok(())
}

fn check_effective(
    allocator: &Allocator,
    group: &Group,
    template: &Template,
    change: &NicChange,
) -> Result<()> {
    let inventory = allocator.inventory;
    let mut others = template.nics.iter().enumerate().filter(|(index, _)| *index != change.index);
    if change.after.no_ip && others.all(|(_, nic)| nic.has_no_ip()) {
        return Err(refusal!("no NIC would be left with an address, so its machines could never join")
            .hint("use --pool or --dhcp"));
    }
    let members = hosts::members(allocator.fleet, group);
    let is_overridden = |overrides: &[NicOverride]| {
        let (wanted, overrides) = (&change.after, overrides.get(change.index));
        overrides.map(|overrides| wanted.clone().overridden(overrides)).is_some_and(|effective| {
            (effective.dhcp4, effective.dhcp6, &effective.pools)
                != (wanted.dhcp4, wanted.dhcp6, &wanted.pools)
        })
    };
    let own = group.failure_domain.as_deref().filter(|_| is_overridden(&inventory.overrides_of(group)));
    let mut others =
        members.filter(|view| is_overridden(&view.overrides)).filter_map(|view| view.failure_domain());
    let (Some(domain), index) = (own.or_else(|| others.next()), change.index) else { return Ok(()) };
    Err(refusal!("failure domain {domain} overrides NIC {index}, so the group would roll to no effect")
        .hint("change the network settings of the failure domain instead"))
}

/// Named after its contents, so that a rerun finds the same copy.
pub(super) fn copy_of(object: &Object, edited: Value, cluster: Option<&Object>) -> Draft {
    let spec = edited.get("spec").cloned().unwrap_or_default();
    let without_digest = object.name().rsplit_once('-').filter(|_| marks::is_ours(object));
    let base = without_digest.map_or(object.name(), |(base, _)| base);
    let name = marks::derived_name(base, &marks::digest(&spec.to_string()));
    let mut draft = Draft::new(object.key.sibling(object.key.kind.clone(), name), &object.api_version, spec);
    // Other labels may tell a GitOps tool to prune what it does not know.
    for (label, value) in object.labels.iter().filter(|(label, _)| label.contains(capi::CORE)) {
        json::set(&mut draft.document, &["metadata", "labels", label], value.as_str());
    }
    if !object.is_from_file() {
        let cluster = cluster
            .and_then(Object::as_owner)
            .filter(|it| object.owners.iter().all(|other| other.uid != it.uid));
        let owners = object.owners.iter().chain(&cluster).map(|owner| owner.to_json());
        json::set_list(&mut draft.document, &["metadata", "ownerReferences"], owners);
    }
    draft
}
