//! The effects of changing a Machine, for the preview and for `--wait`.

use super::select;
use super::work::MachinePlanner;
use crate::advice::{Hint, words};
use crate::inventory::{self, Inventory, MachineGroup, MachineView, Nic, Template};
use crate::model::nic::{WaitReason, unread_values};
use crate::model::{health, templates};
use crate::object::Key;
use crate::plan::Impact;
use crate::plan::boot::boot_check;
use crate::providers::capi;

/// A MachineHealthCheck is mentioned once it is this close to replacing the Machine.
const SOON_SECONDS: i64 = 600;

pub(super) fn add(work: &mut MachinePlanner, nics: &[Nic]) {
    let view = work.view;
    let inventory = work.fleet.inventory;
    let wait_reasons = select::wait_reasons(work.allocator, view);
    let is_waiting = |(index, nic): &(usize, &Nic)| {
        nic.is_unaddressed()
            || view.nics.get(*index) == Some(*nic) && wait_reasons.contains(&(*index, WaitReason::Stuck))
    };
    let still_waiting = Vec::from_iter(nics.iter().enumerate().filter(is_waiting).map(|(index, _)| index));
    let paused_cluster = view.cluster.filter(|cluster| cluster.is_paused).map(|cluster| &cluster.object);
    let paused = paused_cluster.or_else(|| view.objects().find(|object| inventory::is_paused(object)));
    work.job.follow.push(boot_check(view));
    work.job.obstacle = match (paused, still_waiting.first()) {
        _ if view.has_booted() => None,
        (Some(paused), _) => Some(format!("{} is paused", paused.key)),
        (None, nic) => nic.map(|nic| format!("NIC {nic} is still waiting for an IP address")),
    };
    if work.job.steps.is_empty() || view.has_booted() || nics.is_empty() {
        return;
    }
    let is_from_file = work.is_from_file();
    let job = &mut work.job;
    match paused {
        _ if !still_waiting.is_empty() => job.effect(format!(
            "The Machine will still wait for an IP address for NIC {}.",
            words::join(still_waiting, " and ")
        )),
        _ if is_from_file => {
            job.effect("After you apply the manifests, the VM will boot with these settings.")
        }
        None => {
            job.effect("The VM will boot with these settings, and they cannot be changed afterwards.");
            job.impacts.push((Impact::Boot, 1));
        }
        Some(_) => {}
    }
    if let Some(paused) = paused {
        job.effect(format!(
            "{} is paused, so the change takes effect only after you unpause it.",
            paused.key
        ));
    }
    job.warn_of_all(unread_values(&view.nics, nics));
    job.warn_of_all(health_check_warning(inventory, view));
    job.warn_of_all(replacement_warning(inventory, view));
}

/// A MachineHealthCheck's startup timeout keeps running while the Machine waits for an IP address.
fn health_check_warning(inventory: &Inventory, view: &MachineView) -> Option<String> {
    let (check, deadline) = health::deadline(inventory, view.machine?)?;
    if deadline.as_second() - inventory.now.as_second() > SOON_SECONDS {
        return None;
    }
    let when = words::due(deadline, inventory.now);
    let Key { kind, name, .. } = &check.object.key;
    Some(format!(
        "{kind} {name} may replace the Machine {when}, unless its Node joins the cluster first. The new \
         Machine would not have this change."
    ))
}

/// The MachineDeployment or control plane that would replace the Machine.
pub fn group_of<'a>(inventory: &'a Inventory, view: &MachineView) -> Option<&'a MachineGroup> {
    inventory
        .groups
        .in_namespace(&view.key().namespace)
        .find(|group| capi::is_member(view.machine_or_infra(), group))
}

/// The template of the Machine's replacement, and the template's NICs that would wait for an IP address.
pub fn waiting_nics_of_template<'a>(
    inventory: &'a Inventory,
    view: &MachineView,
) -> Option<(&'a Template, Vec<usize>)> {
    let of_group = group_of(inventory, view).and_then(|group| group.template.as_ref());
    let template = inventory.templates.get(of_group.or(view.infra.template.as_ref())?)?;
    let would_wait = |(_, nic): &(usize, Nic)| {
        nic.is_unaddressed()
            || nic.pools.iter().any(|pool| inventory.pool(pool).is_none() && inventory.is_missing(pool))
    };
    let nics = templates::effective(&template.nics, &view.overrides).into_iter();
    Some((template, nics.enumerate().filter(would_wait).map(|(index, _)| index).collect()))
}

fn replacement_warning(inventory: &Inventory, view: &MachineView) -> Option<Hint> {
    let (template, waiting_nics) = waiting_nics_of_template(inventory, view)?;
    let index = waiting_nics.first()?;
    let group = group_of(inventory, view);
    let source = match view.cluster.and_then(|it| it.class.as_ref()) {
        Some(class) if group.is_some_and(|group| group.is_class_managed) => {
            format!("{} {}", class.kind, class.name)
        }
        _ => format!("{} {}", template.object.key.kind, template.object.name()),
    };
    let nics = templates::effective(&template.nics, &view.overrides);
    let problem = if nics.get(*index).is_some_and(Nic::is_unaddressed) {
        "has no IP configuration"
    } else {
        "refers to a pool that does not exist"
    };
    let warning = format!(
        "This fixes only this Machine. New Machines will wait too, because NIC {index} of {source} \
         {problem}."
    );
    let Some(fix_command) = group.map(|group| templates::template_command(&group.object.key)) else {
        return Some(warning.into());
    };
    let fix = templates::configure_nics_hint(&template.object.key, waiting_nics.into_iter(), fix_command);
    Some(Hint { text: format!("{warning} {}", fix.text), ..fix })
}
