//! Plans `switch-port limit`.

use crate::advice::{Result, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{Tenant, VLANS_ANNOTATION};
use crate::net::vlan::VlanSet;
use crate::object::{Edit, json};
use crate::plan::{Job, Step};
use crate::providers::{self, KindGroup, switching};

const SHARE: &str = "choose another range, or pass --shared if the tenants are meant to meet";

/// Without a range, lifts the limit.
pub fn plan(inventory: &Inventory, tenant: &Tenant, range: Option<VlanSet>, is_shared: bool) -> Result<Job> {
    let object = &tenant.object;
    let name = tenant.object.name();
    let summary =
        range.as_ref().map_or("has no limit of its own".into(), |it| format!("may use {}", it.phrase()));
    let mut job = Job::new(&object.key, format!("namespace {name}"), summary);
    let present = object.annotation(VLANS_ANNOTATION).map(VlanSet::read);
    if present == range.clone().map(Ok) {
        return Ok(job);
    }
    if let Some(range) = &range {
        if !is_shared {
            check_overlap(inventory, name, range)?;
        }
        for other in inventory.switching.allowances(name).iter().filter(|it| it.source != object.key) {
            if let Some(own) = other.range.as_ref().ok().filter(|own| !range.without(own).is_empty()) {
                job.warn(format!("{} applies too, and permits only {}.", other.source, own.phrase()));
            }
        }
    }
    job.effect("No port changes. The limit binds other clients only where vlan-policy.yaml is installed.");
    let edit = Edit::new(object, move |namespace| switching::set_limit(namespace, range.as_ref()))?;
    job.steps.extend(Step::edit(edit.relying_on(&json::annotation_pointer(VLANS_ANNOTATION))));
    Ok(job)
}

fn check_overlap(inventory: &Inventory, name: &str, range: &VlanSet) -> Result<()> {
    let switching = &inventory.switching;
    let mut kinds = providers::kinds_of(KindGroup::Quotas).chain(providers::kinds_of(KindGroup::Namespaces));
    if let Some(kind) = kinds.find(|kind| inventory.coverage.is_unread(kind, "")) {
        return Err(refusal!("other tenants' ranges could not be read, so an overlap cannot be ruled out")
            .hint(format!("you need to list every {}; --shared skips the check", kind.qualified())));
    }
    let overlaps =
        switching.limited_tenants().into_iter().filter(|other| *other != name).filter_map(|other| {
            // Every VLAN is the default of a SwitchResourceLimit, and sets nothing aside.
            let shared = switching.permitted(other).filter(|it| *it != VlanSet::all())?.intersection(range);
            (!shared.is_empty()).then(|| format!("namespace {other} ({shared})"))
        });
    match words::some_of(overlaps, 4).as_str() {
        "" => Ok(()),
        others => Err(refusal!("the range overlaps that of {others}").hint(SHARE)),
    }
}
