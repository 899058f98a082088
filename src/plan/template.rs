//! Plans `template`: makes a NIC setting last for a group's future machines. Templates are
//! immutable, so the group is pointed at an edited copy, and rolls.

use serde_json::Value;

use super::claim::settings::{self, Reference};
use super::claim::{Intent, NicName, Source, losses};
use super::{Allocator, Job, Step};
use crate::advice::{Failure, Hint, Result, refusal, words};
use crate::inventory::{Group, Nic, NicOverride, Pool, Template};
use crate::model::{PoolState, grow_command, lookup, record_command};
use crate::object::{Draft, Key, Kind, Name, Object, Scope, json, marks};
use crate::providers::{self, NicChange, capi, claims};

pub fn plan(allocator: &Allocator, group: &Group, nic: Option<&NicName>, intent: &Intent) -> Result<Job> {
    let inventory = allocator.inventory();
    let key = &group.object.key;
    let template = template_of(allocator, group)?;
    let provider = providers::machines(&template.object.key.kind)
        .ok_or_else(|| Failure::refused("its template has no NIC that can be edited"))?;
    let index = nic
        .map_or_else(|| only_candidate(&template.nics), |nic| nic.find(&template.nics))
        .map_err(|failure| failure.about(&template.object.key))?;
    let before = template.nics.get(index).cloned().unwrap_or_default();
    let pools = match &intent.source {
        Source::Pools(names, _) => {
            names.iter().map(|name| lookup::pool(inventory, &key.namespace, name)).collect::<Result<_>>()?
        }
        _ => Vec::new(),
    };
    let after = new_settings(allocator, &template.object.key.kind, &before, intent, &pools)?;
    let mut job = Job::new(
        key,
        format!("{} {}", key.kind, key.name),
        format!("NIC {index} with {}", settings::describe(&after)),
    );
    let change = NicChange {
        index,
        networks: Vec::new(),
        before,
        after,
        search_domains: intent.search_domains.clone(),
    };
    let original = template.object.document()?;
    let mut edited = original.clone();
    provider.set_nic(&mut edited, &change);
    if edited == original {
        return Ok(job);
    }
    check_changeable(allocator, group, template, &change)?;
    let mut nics = template.nics.clone();
    nics.get_mut(index).into_iter().for_each(|nic| nic.clone_from(&change.after));
    let domain = group.failure_domain.as_deref();
    let overrides = domain.and_then(|name| inventory.overrides_in(name, &key.namespace)).unwrap_or_default();
    losses::warnings(inventory, &template.nics, &nics, &overrides)
        .into_iter()
        .for_each(|text| job.warn(text));
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(&key.namespace, name));
    let copy = copy_of(&template.object, edited, cluster.map(|cluster| &cluster.object));
    let name = copy.key.name.clone();
    if inventory.templates.get(&copy.key).is_none_or(|existing| !existing.object.is_from_file()) {
        job.steps.push(Step::Create(copy));
    }
    job.steps.extend(Step::edit(capi::set_template(&group.object, name)?));
    add_rollout(&mut job, allocator, group, &pools, &change.before)?;
    Ok(job)
}

fn template_of<'a>(allocator: &Allocator<'a>, group: &Group) -> Result<&'a Template> {
    let inventory = allocator.inventory();
    let key =
        group.template.as_ref().ok_or_else(|| refusal!("{} names no machine template", group.object.key))?;
    if providers::machines(&key.kind).is_none() {
        return Err(refusal!(
            "{} uses a {}, whose NICs this plugin does not manage",
            group.object.key,
            key.kind.qualified()
        )
        .hint("copy and edit that template by hand"));
    }
    let scope = Scope::of(&key.namespace);
    lookup::one::<Template>(inventory, &scope, &Name::bare(&key.name))
}

fn only_candidate(nics: &[Nic]) -> Result<usize> {
    match nics {
        [_] => Ok(0),
        _ => {
            Err(super::claim::ambiguous_nic("--nic is needed to choose among its NICs", nics, 0..nics.len()))
        }
    }
}

fn new_settings(
    allocator: &Allocator,
    kind: &Kind,
    before: &Nic,
    intent: &Intent,
    pools: &[&Pool],
) -> Result<Nic> {
    let inventory = allocator.inventory();
    let reference = |pool: &Key| {
        let is_stuck = matches!(
            allocator.pools.state(pool, None),
            PoolState::Missing | PoolState::NoApi | PoolState::Invalid(_)
        );
        Reference { family: inventory.pool(pool).and_then(Pool::family), is_stuck, is_answered: false }
    };
    let references: Vec<_> = before.pools.iter().map(reference).collect();
    let mut after = match &intent.source {
        Source::Pools(..) => settings::pools(kind, before, &references, pools),
        Source::Dhcp(dhcp) => settings::dhcp(before, &references, *dhcp),
        Source::NoIp => settings::no_ip(before),
        Source::Static(_) => {
            return Err(Failure::unusable("a template cannot have a static address").hint("use --pool"));
        }
    };
    settings::add_options(&mut after, before, intent, &[])?;
    Ok(after)
}

fn check_changeable(
    allocator: &Allocator,
    group: &Group,
    template: &Template,
    change: &NicChange,
) -> Result<()> {
    let (inventory, key) = (allocator.inventory(), &group.object.key);
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(&key.namespace, name));
    // A topology always owns the control plane, but may have other groups beside its own.
    if group.is_class_managed
        || cluster
            .is_some_and(|cluster| cluster.class.is_some() && cluster.control_plane.as_ref() == Some(key))
    {
        let class = cluster
            .and_then(|cluster| cluster.class.as_ref())
            .map(|class| class.name.as_str())
            .unwrap_or("of its Cluster");
        let source = template.object.annotation(capi::CLONED_FROM).unwrap_or(template.object.name());
        return Err(refusal!("{key} is managed by ClusterClass {class}, which would undo the change")
            .hint(format!("copy {} {source} with the change, and point ClusterClass {class} at the copy; that rolls every cluster of the class", template.object.key.kind)));
    }
    if group.object.is_deleting() {
        return Err(refusal!("{key} is being deleted"));
    }
    let mut others = template.nics.iter().enumerate().filter(|(index, _)| *index != change.index);
    if change.after.no_ip && others.all(|(_, nic)| nic.no_ip && !nic.gets_address()) {
        return Err(Failure::refused(
            "no NIC would be left with an address, so its machines could never join",
        )
        .hint("use --pool or --dhcp"));
    }
    let members = allocator.ledger.fleet.views().filter(|view| capi::is_member(view.face(), group));
    let is_overridden = |overrides: &[NicOverride]| {
        let (wanted, overrides) = (&change.after, overrides.get(change.index));
        overrides.map(|overrides| wanted.clone().overridden(overrides)).is_some_and(|effective| {
            (effective.dhcp4, effective.dhcp6, &effective.pools)
                != (wanted.dhcp4, wanted.dhcp6, &wanted.pools)
        })
    };
    let own = group
        .failure_domain
        .as_deref()
        .filter(|name| inventory.overrides_in(name, &key.namespace).is_some_and(|all| is_overridden(&all)));
    match own.or_else(|| {
        members.filter(|view| is_overridden(&view.overrides)).find_map(|view| view.failure_domain())
    }) {
        Some(domain) => Err(refusal!(
            "failure domain {domain} overrides NIC {}, so the group would roll to no effect",
            change.index
        )
        .hint("change the network settings of the failure domain instead")),
        None => Ok(()),
    }
}

/// Named after its contents, so that a rerun finds the same copy.
pub(super) fn copy_of(object: &Object, edited: Value, cluster: Option<&Object>) -> Draft {
    let spec = edited.get("spec").cloned().unwrap_or_default();
    let base = object
        .name()
        .rsplit_once('-')
        .filter(|_| marks::is_ours(object))
        .map_or(object.name(), |(base, _)| base);
    let name = marks::derived_name(base, &marks::digest(&spec.to_string()));
    let mut draft = Draft::new(object.key.sibling(object.key.kind.clone(), name), &object.api_version, spec);
    // Other labels may tell a GitOps tool to prune what it does not know.
    for (label, value) in object.labels.iter().filter(|(label, _)| label.contains("cluster.x-k8s.io")) {
        json::set(&mut draft.document, &["metadata", "labels", label], value.as_str());
    }
    let owners = object.owners.iter().filter(|_| !object.is_from_file()).cloned();
    let cluster = cluster
        .filter(|_| !object.is_from_file())
        .and_then(Object::as_owner)
        .filter(|it| owners.clone().all(|other| other.uid != it.uid));
    json::set_list(
        &mut draft.document,
        &["metadata", "ownerReferences"],
        owners.chain(cluster).map(|it| it.to_json()),
    );
    draft
}

fn add_rollout<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &Group,
    pools: &[&'a Pool],
    before: &Nic,
) -> Result<()> {
    let machines = words::count(group.replicas, "machine");
    match group.rolls_on_delete {
        true => job.effect(format!(
            "{machines} will be replaced, each when you delete it. Addresses set by hand do not carry over."
        )),
        false => job.effect(format!(
            "{machines} will be replaced in a rolling update. Addresses set by hand do not carry over."
        )),
    }
    let fleet = &allocator.ledger.fleet;
    for pool in pools {
        allocator.check_serves(pool, &group.object.key.sibling(claims::CLAIM, ""))?;
        let name = pool.object.name();
        let Some(free) = allocator.pools.free_count(pool) else {
            job.warn(format!("Whether pool {name} has room for that cannot be seen from here."));
            continue;
        };
        // A member that already draws on the pool gives its address back as it goes.
        let members = fleet.views().filter(|view| capi::is_member(view.face(), group));
        let returned = members
            .filter(|view| {
                fleet
                    .claims_of(view)
                    .iter()
                    .flat_map(|claim| fleet.records_of(claim))
                    .any(|record| record.pool == *pool.key())
            })
            .count();
        let returned =
            if before.pools.contains(pool.key()) { group.replicas.into() } else { returned as u128 };
        let needed =
            u128::from(group.replicas).saturating_sub(returned) + u128::from(group.surge).min(returned);
        if free >= needed {
            job.estimate(format!(
                "Pool {name} has room: the rollout needs {needed} of its {free} free addresses."
            ));
        } else {
            let grow = grow_command(fleet.inventory, group.object.namespace(), pool.key());
            job.warn(Hint::run(format!("Pool {name} has no room: the rollout needs {needed} and {free} are free, so it will stall. Add addresses"), grow));
        }
        if !allocator.ledger.traps(pool).is_empty() {
            let reserve = record_command(&group.object.key.namespace);
            job.warn(Hint::run(format!("Pool {name} could give the new machines addresses that are in use without a record. First run"), reserve));
        }
    }
    Ok(())
}
