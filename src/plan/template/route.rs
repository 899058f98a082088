//! The writes that change the inputs of one topology entry, without affecting other users of its
//! ClusterClass.

use serde_json::Value;

use super::copy::{add_copy, copy_of, named_copy};
use crate::advice::{Result, refusal, words};
use crate::inventory::{Check, ClusterClass, Inventory, Template};
use crate::object::{Edit, Key, json, marks};
use crate::plan::{Job, Step};
use crate::providers::cluster_class::member::{self, TopologyEntry};
use crate::providers::cluster_class::patches::ClassInputs;
use crate::providers::cluster_class::slot;

/// What the Cluster must refer to, so that the topology entry gets the copied template.
enum ClassSwitch {
    Nothing,
    WorkerClass(String),
    Class(String),
}

pub(super) fn change_one_entry(
    job: &mut Job,
    inventory: &Inventory,
    changed: &ClassInputs,
    source: &Template,
) -> Result<()> {
    let member = &changed.member;
    let overrides = changed.overrides.clone();
    if !overrides.is_empty() {
        let names = words::join(overrides.keys(), " and ");
        job.effect(format!(
            "The topology now overrides variable {names} for {member}, so later changes to the \
             Cluster-wide value will not apply there."
        ));
    }
    let switch = match changed.template.get("spec") == source.object.document()?.get("spec") {
        true => ClassSwitch::Nothing,
        false => copy_template(job, inventory, changed, source)?,
    };
    let place = member.place.clone();
    let awaits_class = !matches!(switch, ClassSwitch::Nothing);
    let edit = Edit::new(&member.cluster.object, move |cluster| {
        overrides.iter().for_each(|(name, value)| place.set_override(cluster, name, value));
        match &switch {
            ClassSwitch::Nothing => {}
            ClassSwitch::WorkerClass(name) => place.set_worker_class(cluster, name),
            ClassSwitch::Class(name) => member::set_class(cluster, name),
        }
    })?;
    job.steps.extend(Step::edit(edit.after_earlier_steps(awaits_class)));
    Ok(())
}

pub(super) fn whole_class(
    job: &mut Job,
    inventory: &Inventory,
    changed: &ClassInputs,
    source: &Template,
) -> Result<()> {
    let name = add_template(job, inventory, changed, source);
    job.steps.extend(Step::edit(Edit::new(&changed.class.object, repoint(&changed.member, name))?));
    Ok(())
}

/// The topology entries of all Clusters that get their machine template from the same place in the class.
pub(super) fn users<'a>(inventory: &'a Inventory, inputs: &ClassInputs) -> Vec<TopologyEntry<'a>> {
    let mut all = members_of(inventory, &inputs.class.object.key);
    all.retain(|other| other.worker_class() == inputs.member.worker_class());
    all
}

fn members_of<'a>(inventory: &'a Inventory, class: &Key) -> Vec<TopologyEntry<'a>> {
    inventory
        .clusters
        .iter()
        .filter(|it| it.class.as_ref() == Some(class))
        .flat_map(TopologyEntry::all)
        .collect()
}

/// Adds a copy of the machine template. The class owns the copy, as it owns the original, because other
/// Clusters may come to use it.
fn add_template(job: &mut Job, inventory: &Inventory, changed: &ClassInputs, source: &Template) -> String {
    let in_files = Some(&changed.member.cluster.object).filter(|it| it.is_from_file());
    add_copy(job, inventory, copy_of(&source.object, changed.template.clone(), in_files))
}

fn repoint(member: &TopologyEntry, template: String) -> impl Fn(&mut Value) + 'static {
    let worker_class = member.worker_class().map(str::to_owned);
    move |class| slot::set_template(class, worker_class.as_deref(), &template)
}

fn copy_template(
    job: &mut Job,
    inventory: &Inventory,
    changed: &ClassInputs,
    source: &Template,
) -> Result<ClassSwitch> {
    let member = &changed.member;
    let class = changed.class;
    let cluster = &member.cluster.object;
    let key = &class.object.key;
    let document = class.object.document()?;
    if source.placement.is_some() && key.namespace != cluster.namespace() {
        return Err(refusal!(
            "{key} is not in the namespace of the Cluster and its data template, so this plugin cannot \
             copy the class"
        )
        .hint("Copy the ClusterClass and its templates by hand."));
    }
    let template = add_template(job, inventory, changed, source);
    let owner = match key.namespace == cluster.namespace() {
        true => cluster.name().to_owned(),
        false => format!("{}-{}", cluster.namespace(), cluster.name()),
    };
    let suffix = format!("{owner}-{}", member.name.as_deref().unwrap_or_default());
    let is_own_class = marks::is_ours(&class.object) && key.name.ends_with(&owner);
    let is_own = is_own_class || member.worker_class().is_some_and(|name| name.ends_with(&suffix));
    let is_editable = class.object.is_from_file() == cluster.is_from_file();
    let is_alone = users(inventory, changed).len() == 1;
    if is_own && is_editable && is_alone {
        job.steps.extend(Step::edit(Edit::new(&class.object, repoint(member, template))?));
        return Ok(ClassSwitch::Nothing);
    }
    let can_copy = |(original, name): &(&str, String)| {
        is_editable
            && slot::can_copy_worker_class(&document, original, name)
            && members_of(inventory, key).iter().all(|other| other.worker_class() != Some(name))
    };
    let worker_classes =
        member.worker_class().map(|original| (original, marks::derived_name(original, &suffix)));
    if let Some((original, name)) = worker_classes.filter(can_copy) {
        copy_worker_class(job, class, original, &name, template)?;
        return Ok(ClassSwitch::WorkerClass(name));
    }
    if users(inventory, changed).iter().filter(|other| other.cluster.object.key == cluster.key).count() > 1 {
        return Err(refusal!(
            "{member} shares its worker class with another MachineDeployment of the same Cluster, and a \
             separate worker class cannot be added to {key}"
        )
        .hint(
            "If you use -f, add the ClusterClass to the files. Or pass --whole-class to change every \
             MachineDeployment that uses the worker class.",
        ));
    }
    if let Some(patch) = slot::patch_reading_class_name(&document) {
        return Err(refusal!(
            "{member} needs a copy of {key}, but patch {patch} uses the name of the class, so a copy would \
             change the Cluster's other Machines too"
        )
        .hint(
            "Make the patch use a variable instead of the class name. Or pass --whole-class to change \
             every Cluster that uses the class.",
        ));
    }
    let name = marks::derived_name(&key.name, &owner);
    copy_class(job, inventory, class, &name, repoint(member, template))?;
    Ok(ClassSwitch::Class(name))
}

fn copy_worker_class(
    job: &mut Job,
    class: &ClusterClass,
    original: &str,
    name: &str,
    template: String,
) -> Result<()> {
    let key = &class.object.key;
    let change = {
        let original = original.to_owned();
        let name = name.to_owned();
        move |class: &mut Value| {
            slot::copy_worker_class(class, &original, &name);
            slot::set_template(class, Some(&name), &template);
        }
    };
    let mut edit = Edit::new(&class.object, change)?;
    let is_new = slot::worker_class_pointer(&edit.before, Some(name)).is_none();
    if is_new && let Some(pointer) = slot::worker_class_pointer(&edit.before, Some(original)) {
        edit = edit.copying_item(pointer, format!("worker class {name}, a copy of {original}"));
    }
    job.steps.extend(Step::edit(edit));
    job.steps.extend(reconciled(class, key));
    job.effect(format!(
        "Only this MachineDeployment will use worker class {name}. Later edits of worker class {original} \
         will not apply to it."
    ));
    job.effect(format!(
        "Worker class {name} and its machine template are not deleted with the Cluster. Remove them by \
         hand after you delete the Cluster."
    ));
    if !class.object.is_from_file() {
        job.warn(format!(
            "This blocks later updates of {key} from a manifest that lacks worker class {name}: `kubectl \
             apply` fails with \"{}\". Make the same changes in the ClusterClass's manifest, or run this \
             command with -f on the manifests instead.",
            slot::REMOVAL_ERROR
        ));
    }
    Ok(())
}

fn copy_class(
    job: &mut Job,
    inventory: &Inventory,
    class: &ClusterClass,
    name: &str,
    change: impl Fn(&mut Value),
) -> Result<()> {
    let mut document = class.object.document()?;
    change(&mut document);
    let spec = document.get("spec").cloned().unwrap_or_default();
    let copy = named_copy(&class.object, name.to_owned(), spec.clone());
    let key = copy.key.clone();
    job.steps.extend(match inventory.classes.get(&key) {
        None => Some(Step::Create(copy)),
        // An interrupted run has left this copy behind.
        Some(earlier) if marks::is_ours(&earlier.object) && members_of(inventory, &key).is_empty() => {
            Step::edit(Edit::new(&earlier.object, move |it| json::set(it, &["spec"], spec.clone()))?)
        }
        Some(_) => {
            return Err(refusal!(
                "the change needs a copy of the class, but {key} already exists and is not this Cluster's \
                 own copy"
            )
            .hint(
                "Give the existing ClusterClass another name. Or pass --whole-class to change every \
                 Cluster that uses the original class.",
            ));
        }
    });
    job.steps.extend(reconciled(class, &key));
    job.effect(format!(
        "Only this Cluster will use {key}. Later edits of ClusterClass {} will not apply to it.",
        class.object.name()
    ));
    job.effect(format!(
        "{key} and its machine template are not deleted with the Cluster. Delete them by hand after you \
         delete the Cluster."
    ));
    Ok(())
}

/// Waits until the class is reconciled, because Cluster API's webhook validates a Cluster against the class's
/// status.
fn reconciled(original: &ClusterClass, key: &Key) -> Option<Step> {
    let objection = |seen: &Inventory| {
        let is_done = seen.classes.iter().any(|class| class.is_reconciled == Some(true));
        (!is_done).then(|| "Cluster API has not processed the latest version of the ClusterClass".into())
    };
    original.is_reconciled.map(|_| Step::Await(Check::new(key, format!("{key} is reconciled"), objection)))
}
