//! Plans `switch-port limit`.

use crate::advice::{Result, refusal, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{Tenant, VLANS_ANNOTATION};
use crate::net::vlan::VlanSet;
use crate::object::{Edit, json};
use crate::plan::{Job, Step};
use crate::providers::{self, KindGroup, switching};

const SHARE: &str = "Choose other VLANs, or add --shared if the namespaces are meant to share a network.";

/// Plans a tenant's new VLAN limit. Without a range, removes the limit.
pub fn plan(inventory: &Inventory, tenant: &Tenant, range: Option<VlanSet>, is_shared: bool) -> Result<Job> {
    let object = &tenant.object;
    let name = tenant.object.name();
    let summary =
        range.as_ref().map_or("has no VLAN limit annotation".into(), |it| format!("may use {}", it.phrase()));
    let mut job = Job::new(&object.key, format!("Namespace {name}"), summary);
    let present = object.annotation(VLANS_ANNOTATION).map(VlanSet::read);
    if present == range.clone().map(Ok) {
        return Ok(job);
    }
    if let Some(range) = &range {
        if !is_shared {
            check_overlap(inventory, name, range)?;
        }
        for other in inventory.switching.vlan_limits(name).iter().filter(|it| it.source != object.key) {
            if let Some(own) = other.range.as_ref().ok().filter(|own| !range.without(own).is_empty()) {
                job.warn(format!(
                    "{} also limits this namespace, and allows {}. A VLAN must be within both limits.",
                    other.source,
                    own.phrase()
                ));
            }
        }
    }
    job.effect(
        "This does not change any switch port. Other tools must obey VLAN limits only if the \
         admission policy vlan-policy.yaml is installed.",
    );
    let edit = Edit::new(object, move |namespace| switching::set_limit(namespace, range.as_ref()))?;
    job.steps.extend(Step::edit(edit.relying_on(&json::annotation_pointer(VLANS_ANNOTATION))));
    Ok(job)
}

fn check_overlap(inventory: &Inventory, name: &str, range: &VlanSet) -> Result<()> {
    let switching = &inventory.switching;
    let mut kinds = providers::kinds_of(KindGroup::Quotas).chain(providers::kinds_of(KindGroup::Namespaces));
    if let Some(kind) = kinds.find(|kind| inventory.coverage.is_unread(kind, "")) {
        return Err(refusal!(
            "the VLAN limits of other namespaces could not be read, so the new limit might overlap them"
        )
        .hint(format!(
            "You need permission to list {} across the cluster. To allow any overlap without \
             checking, add --shared.",
            kind.qualified()
        )));
    }
    let overlaps =
        switching.limited_tenants().into_iter().filter(|other| *other != name).filter_map(|other| {
            // A SwitchResourceLimit allows every VLAN by default, which reserves nothing for its tenant.
            let shared = switching.permitted(other).filter(|it| *it != VlanSet::all())?.intersection(range);
            (!shared.is_empty()).then(|| format!("namespace {other} ({shared})"))
        });
    match words::some_of(overlaps, 4).as_str() {
        "" => Ok(()),
        others => Err(refusal!("the VLANs overlap the VLAN limit of {others}").hint(SHARE)),
    }
}
