//! Plans `template` for a MachineDeployment or control plane that a ClusterClass manages.

use super::rollout::{self, Rollout};
use super::{Edited, TemplateRequest, edit, route};
use crate::advice::{Result, refusal, words};
use crate::inventory::{Inventory, MachineGroup, Template};
use crate::model::{lookup, templates};
use crate::object::{Key, Name, Scope};
use crate::plan::{Allocator, Job};
use crate::providers::cluster_class::member::TopologyEntry;
use crate::providers::cluster_class::patches::ClassInputs;
use crate::providers::{self, KindGroup, capi};

/// Finds the topology entry from which `group` was generated. Without `group` it goes by the name, because
/// manifests do not contain generated objects.
pub(super) fn member<'a>(
    inventory: &'a Inventory,
    scope: &Scope,
    name: &Name,
    group: Option<&MachineGroup>,
) -> Result<Option<TopologyEntry<'a>>> {
    let name = lookup::with_full_kind(name);
    let has_kind = |kind_group| providers::kinds_of(kind_group).any(|kind| name.has_kind(kind));
    let is_meant = |member: &TopologyEntry| match (group, &member.name, member.cluster.object.name()) {
        (Some(group), ..) => member.generated(inventory).is_some_and(|it| it.object.key == group.object.key),
        (None, Some(own), _) => *own == name.name && has_kind(KindGroup::Deployments),
        (None, None, cluster) => cluster == name.name && has_kind(KindGroup::ControlPlanes),
    };
    let mut found =
        Vec::from_iter(inventory.clusters_in(scope).flat_map(TopologyEntry::all).filter(is_meant));
    if found.len() > 1 {
        return Err(lookup::in_several_clusters(&name, found.iter().map(|it| it.cluster.object.key.path())));
    }
    match group.filter(|group| group.is_class_managed && found.is_empty()) {
        Some(group) => Err(refusal!(
            "{} is managed by ClusterClass {}, which would undo a direct change, and no Cluster {} has it \
             in its topology",
            group.object.key,
            inventory
                .cluster(group.object.namespace(), group.cluster.as_deref().unwrap_or_default())
                .and_then(|cluster| cluster.class.as_ref())
                .map_or("of its Cluster", |class| &class.name),
            scope.place()
        )
        .hint(
            "The change must be made in the Cluster's topology. With -f, add the Cluster's manifest to the \
             files.",
        )),
        None => Ok(found.pop()),
    }
}

pub(super) fn plan<'a>(
    allocator: &Allocator<'a>,
    member: &TopologyEntry<'a>,
    request: &TemplateRequest,
) -> Result<Job> {
    let inventory = allocator.inventory;
    let (inputs, source) = templates::inputs(inventory, member)?;
    let rendered = templates::rendered(&inputs, &source.object.key)?;
    let foreseen = member.foreseen();
    let template = only_template(&rendered)?;
    let group = group_of(inventory, member, &foreseen)?;
    let subject = member.generated(inventory).map_or(&member.cluster.object.key, |it| &it.object.key);
    let mut job = Job::new(subject, member.to_string(), "");
    let edited = edit(&mut job, allocator, group, template, request)?;
    let own = Rollout::new(group, Some(member), template, &edited)?;
    if !own.is_change {
        rollout::add(&mut job, allocator.fleet, &[own]);
        return Ok(job);
    }
    let changed = change(&inputs, source, &edited, request.whole_class)?;
    if !request.whole_class {
        route::change_one_entry(&mut job, inventory, &changed, source)?;
        rollout::add(&mut job, allocator.fleet, &[own]);
        return Ok(job);
    }
    check_whole_class(inventory, &changed, source)?;
    let others = route::users(inventory, &changed);
    let foreseen = Vec::from_iter(others.iter().map(TopologyEntry::foreseen));
    let mut rollouts = Vec::new();
    for (other, foreseen) in others.iter().zip(&foreseen) {
        let group = group_of(inventory, other, foreseen)?;
        let of = |inputs: &ClassInputs<'a>| {
            templates::rendered(&ClassInputs { member: other.clone(), ..inputs.clone() }, &source.object.key)
        };
        let before = of(&inputs)?;
        let after = of(&changed)?;
        let edited = Edited {
            new_pools: edited.new_pools.clone(),
            ..Edited::new(only_template(&after)?.object.document()?)
        };
        let rollout = Rollout::new(group, Some(other), only_template(&before)?, &edited)?;
        rollouts.extend(rollout.is_change.then_some(rollout));
    }
    route::whole_class(&mut job, inventory, &changed, source)?;
    let class = &changed.class.object.key;
    job.effect(format!(
        "Every Cluster that uses {class} gets the change, which starts {}.",
        words::count(rollouts.len(), "rolling update")
    ));
    if !inventory.coverage.is_live {
        job.warn(format!(
            "Clusters that use {class} but are not in the files will have their Machines replaced too."
        ));
    }
    rollout::add(&mut job, allocator.fleet, &rollouts);
    Ok(job)
}

fn only_template(rendered: &Inventory) -> Result<&Template> {
    rendered.templates.iter().next().ok_or_else(|| {
        let problem = words::join(rendered.malformed.values().map(|it| &it.problem), "; ");
        refusal!(
            "the ClusterClass and the Cluster's variables produce an invalid machine template: {problem}"
        )
        .hint("Fix the ClusterClass or the variables first.")
    })
}

fn group_of<'g>(
    inventory: &'g Inventory,
    member: &TopologyEntry,
    foreseen: &'g Inventory,
) -> Result<&'g MachineGroup> {
    let group = member.generated(inventory).or_else(|| foreseen.groups.iter().next());
    group.ok_or_else(|| {
        refusal!("the topology entry for {member} is not valid").hint("Fix the Cluster's topology first.")
    })
}

/// Finds the class inputs that produce the edited template, and verifies them by rendering the template
/// again.
fn change<'a>(
    inputs: &ClassInputs<'a>,
    source: &Template,
    edited: &Edited,
    whole_class: bool,
) -> Result<ClassInputs<'a>> {
    let key: &Key = &source.object.key;
    let Some(provider) = providers::machines(&key.kind) else {
        let provider = providers::bare_metal(&key.kind)
            .ok_or_else(|| refusal!("this plugin cannot edit the NICs of {key}"))?;
        return inputs.with_data_template_of(provider, &edited.document);
    };
    let wanted = providers::decode::single(key, Some(&edited.document));
    let attempt = |inputs: &ClassInputs<'a>| {
        let changed = inputs.changed_to(provider, &edited.document)?;
        if only_template(&templates::rendered(&changed, key)?)?.nics == only_template(&wanted)?.nics {
            return Ok(changed);
        }
        Err(refusal!(
            "the patches of {} would alter this change, so the new Machines would not get the requested \
             settings",
            inputs.class.object.key
        )
        .hint("Edit the ClusterClass or the Cluster's variables by hand."))
    };
    if !whole_class
        && let Some(seeded) = inputs.through_optional_variable(provider)
        && let Ok(changed) = attempt(&seeded)
    {
        return Ok(changed);
    }
    attempt(inputs)
}

fn check_whole_class(inventory: &Inventory, changed: &ClassInputs, source: &Template) -> Result<()> {
    let class = &changed.class.object.key;
    if let Some(name) = changed.overrides.keys().next() {
        return Err(refusal!(
            "{class} takes these settings from variable {name}, so changing the ClusterClass would have no \
             effect"
        )
        .hint("Remove --whole-class, and run the command once for each Cluster."));
    }
    if source.placement.is_some() {
        return Err(refusal!(
            "a bare-metal data template belongs to one Cluster, so it cannot be changed for all Clusters \
             that use {class}"
        )
        .hint("Remove --whole-class, and run the command once for each Cluster."));
    }
    let is_unread = |(key, _): (&Key, _)| key.kind == capi::CLUSTER;
    if inventory.coverage.is_unread(&capi::CLUSTER, "") || inventory.malformed.iter().any(is_unread) {
        return Err(refusal!(
            "not every Cluster could be read, so it is not known which Clusters would have their Machines \
             replaced"
        )
        .hint(
            "--whole-class requires the role netplan-viewer in all namespaces. If you have that role, look \
             for a malformed Cluster with `check -A`.",
        ));
    }
    Ok(())
}
