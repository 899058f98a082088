//! Plans `template`, which changes the NICs of the future Machines of a MachineDeployment or control plane.
//! Templates are immutable, so the object is pointed at an edited copy, which starts a rolling update.

mod class;
mod copy;
mod from_machines;
mod links;
mod nics;
mod obstacles;
mod rollout;
mod route;

use serde_json::Value;

pub(super) use self::copy::copy_of;
use self::copy::{add_copy, copy_for};
use self::rollout::Rollout;
use super::claim::{Intent, NicName};
use super::{Allocator, Job, Step};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{Inventory, Item, MachineGroup, Pool, Template};
use crate::model::guest::changes::LinkIntent;
use crate::model::{lookup, templates};
use crate::object::{Key, Name, Scope};
use crate::providers::{capi, claims, gitops};

#[derive(Clone)]
pub struct TemplateRequest {
    pub group: Name,
    pub settings: Vec<(Option<NicName>, Intent)>,
    pub whole_class: bool,
    /// Also copy the settings that all running Machines have in common.
    pub from_machines: bool,
}

/// A machine template with the requested settings applied.
struct Edited<'a> {
    document: Value,
    /// The pools that the settings name.
    pools: Vec<&'a Pool>,
    /// The named pools that the template did not use before.
    new_pools: Vec<Key>,
}

impl<'a> Edited<'a> {
    fn new(document: Value) -> Self {
        Self { document, pools: Vec::new(), new_pools: Vec::new() }
    }

    fn add_pools(&mut self, pools: Vec<&'a Pool>, was_used: impl Fn(&Key) -> bool) {
        self.new_pools.extend(pools.iter().map(|pool| pool.key()).filter(|key| !was_used(key)).cloned());
        self.pools.extend(pools);
    }
}

pub fn plan(allocator: &Allocator, scope: &Scope, request: &TemplateRequest) -> Result<Job> {
    let inventory = allocator.inventory;
    let group = lookup::group(inventory, scope, &request.group);
    if let Some(group) = group.as_ref().ok().filter(|it| !scope.has_cluster(it.cluster.as_deref())) {
        return Err(refusal!("{} does not belong to the Cluster given with -c", group.object.key)
            .hint("Remove -c, or correct the Cluster's name."));
    }
    let mut job = match class::member(inventory, scope, &request.group, group.as_ref().ok().copied())? {
        Some(member) => class::plan(allocator, &member, request)?,
        None if request.whole_class => {
            return Err(
                unusable!("no ClusterClass manages {}", group?.object.key).hint("Remove --whole-class.")
            );
        }
        None => of_group(allocator, group?, request)?,
    };
    let edited =
        job.steps.iter().filter_map(|step| if let Step::Edit(edit) = step { Some(&edit.key) } else { None });
    let warnings = Vec::from_iter(edited.filter_map(|key| gitops_warning(inventory, key)));
    job.warn_of_all(warnings);
    Ok(job)
}

fn of_group(allocator: &Allocator, group: &MachineGroup, request: &TemplateRequest) -> Result<Job> {
    let inventory = allocator.inventory;
    let key = &group.object.key;
    let template =
        group.template.as_ref().ok_or_else(|| refusal!("{key} does not refer to a machine template"))?;
    let template = templates::editable(inventory, template)?;
    let mut job = Job::new(key, key.to_string(), "");
    let edited = edit(&mut job, allocator, group, template, request)?;
    let rollout = Rollout::new(group, None, template, &edited)?;
    if rollout.is_change {
        let name =
            add_copy(&mut job, inventory, copy_for(inventory, group, &template.object, edited.document));
        job.steps.extend(Step::edit(capi::set_template(&group.object, name)?));
    }
    rollout::add(&mut job, allocator.fleet, &[rollout]);
    Ok(job)
}

/// Applies the request to the template. Also sets the job's summary, and adds the steps that the edited
/// template depends on.
fn edit<'a>(
    job: &mut Job,
    allocator: &Allocator<'a>,
    group: &MachineGroup,
    template: &Template,
    request: &TemplateRequest,
) -> Result<Edited<'a>> {
    let nics = template.nics_in(&allocator.inventory.setting_of(group));
    for (name, intent) in &request.settings {
        let index = name.as_ref().and_then(|name| name.find(&nics).ok()).map(NicName::Index);
        job.intents.push(LinkIntent { link: index.or(name.clone()), intent: intent.clone() });
    }
    let settings = match request.from_machines {
        true => from_machines::settings(job, allocator.fleet, group, template)?,
        false => request.settings.clone(),
    };
    let edited = match &template.placement {
        Some(placement) => links::edit(job, allocator, group, template, placement, &settings),
        None => nics::edit(job, allocator, group, template, &settings),
    }?;
    if settings.is_empty() {
        job.summary = "the template already has the settings that the running Machines have in common".into();
    }
    let key = &group.object.key;
    if edited.document != template.object.document()? {
        if group.object.is_deleting() {
            return Err(refusal!("{key} is being deleted, so its template cannot be changed"));
        }
        edited
            .pools
            .iter()
            .try_for_each(|pool| allocator.ensure_pool_can_allocate(pool, &key.sibling(claims::CLAIM, "")))?;
    }
    Ok(edited)
}

fn given_twice(nic: impl std::fmt::Display) -> crate::advice::Failure {
    unusable!("{nic} is given twice with --nic")
        .hint("Put all of its flags after one --nic. For dual stack, use for example --pool v4 --dhcp=6.")
}

/// A warning if a GitOps tool manages the object, and so will undo the change.
fn gitops_warning(inventory: &Inventory, key: &Key) -> Option<String> {
    let of_group = inventory.groups.get(key).map(Item::object);
    let object = of_group.or(inventory.classes.get(key).map(Item::object)).or(inventory.live_object(key))?;
    if object.is_from_file() {
        return None;
    }
    let tool = gitops::manager(object)?;
    Some(format!(
        "{tool} manages {key}. Its next sync will undo this change and replace the Machines again. Edit \
         the manifests instead, by running this command with -f."
    ))
}
