//! Plans `switch-port limit`.

use std::collections::BTreeSet;

use crate::advice::{Code, Result, refusal, unusable, words};
use crate::inventory::Verification;
use crate::inventory::switching::{Fabric, Tenant};
use crate::model::port_list::has_unread_ports;
use crate::model::tenancy::{Tenancy, TenantRange, TenantVlans};
use crate::net::vlan::VlanSet;
use crate::object::{Edit, Key, json, marks};
use crate::plan::{Job, Step};
use crate::providers::NAMESPACE;

const SHARE: &str = "Choose other VLANs, or add --shared if the namespaces are meant to share a network.";

/// Which of a limit's VLANs other namespaces may use too.
pub enum Sharing {
    None,
    /// The VLANs that other limits have too or, if there are none, the whole limit.
    Implied,
    Only(VlanSet),
}

/// Plans a tenant's new VLAN limit.
pub fn set(fabric: &Fabric, tenant: &Tenant, vlans: &VlanSet, sharing: &Sharing) -> Result<Job> {
    let tenancy = Tenancy::new(fabric);
    let name = tenant.object.name();
    let is_same_range = tenant.object.annotation(marks::VLANS).map(VlanSet::read) == Some(Ok(vlans.clone()));
    let shared = shared_vlans(&tenancy, tenant, vlans, sharing, is_same_range)?;
    let mut summary = format!("may use {}", vlans.phrase());
    summary.extend((!shared.is_empty()).then(|| format!(", and shares {}", shared.phrase())));
    let mut job = Job::new(&tenant.object.key, format!("Namespace {name}"), summary);
    if is_same_range && shared == tenant.shared_vlans() {
        return Ok(job);
    }
    if let Some(problem) = tenancy.reserved_among(vlans) {
        let rest = vlans.without(&tenancy.reserved_vlans());
        return Err(refusal!("a tenant cannot be given a reserved VLAN: {problem}")
            .hint(format!("Leave out the idle and provisioning VLANs. That leaves {}.", rest.phrase())));
    }
    let unshared = vlans.without(&shared);
    check_overlap(&tenancy, name, &unshared)?;
    let range = TenantRange::new(vlans.clone(), &shared);
    let closed_before = tenancy.range(name).map(|range| range.closed.clone()).unwrap_or_default();
    check_ports_of_others(&tenancy, name, &range.closed.without(&closed_before), &mut job);
    for other in fabric.switching().vlan_limits(name).iter().filter(|it| it.source != tenant.object.key) {
        if let Some(own) = other.range.as_ref().ok().filter(|own| !vlans.without(own).is_empty()) {
            job.warn(format!(
                "{} also limits this namespace, and allows {}. A VLAN must be within both limits.",
                other.source,
                own.phrase()
            ));
        }
    }
    if !range.closed.is_empty() {
        job.effect(format!("No other namespace may use {}.", range.closed.phrase()));
    }
    let others = tenancy.ranges().filter(|(other, _)| *other != name);
    let open = others.fold(shared.clone(), |open, (_, range)| open.without(&range.closed));
    if !open.is_empty() {
        job.effect(format!("Every namespace that has no limit may use {} too.", open.phrase()));
    }
    add_edit(&mut job, tenant, Some(vlans), &shared)?;
    if !unshared.is_empty() {
        job.all_or_none.push(tenant.object.key.clone());
        job.steps.push(Step::Verify(no_new_overlap(name.to_owned(), unshared)));
    }
    Ok(job)
}

/// Plans to remove a tenant's VLAN limit.
pub fn remove(tenant: &Tenant) -> Result<Job> {
    let name = format!("Namespace {}", tenant.object.name());
    let mut job = Job::new(&tenant.object.key, name, "has no VLAN limit annotation");
    add_edit(&mut job, tenant, None, &VlanSet::default())?;
    Ok(job)
}

fn shared_vlans(
    tenancy: &Tenancy,
    tenant: &Tenant,
    vlans: &VlanSet,
    sharing: &Sharing,
    is_same_range: bool,
) -> Result<VlanSet> {
    let others = tenancy.overlaps(tenant.object.name(), vlans);
    let overlap = others.iter().fold(VlanSet::default(), |all, other| all.union(&other.vlans));
    let present = if is_same_range { tenant.shared_vlans() } else { VlanSet::default() };
    Ok(match sharing {
        Sharing::None => present.intersection(&overlap),
        Sharing::Implied if present.is_empty() && overlap.is_empty() => vlans.clone(),
        Sharing::Implied => present.union(&overlap),
        Sharing::Only(shared) if shared.without(vlans).is_empty() => shared.clone(),
        Sharing::Only(shared) => {
            return Err(unusable!(
                "--shared names {}, which the limit lacks",
                shared.without(vlans).phrase()
            )
            .hint("Add those VLANs to the limit, or leave them out of --shared."));
        }
    })
}

fn add_edit(job: &mut Job, tenant: &Tenant, vlans: Option<&VlanSet>, shared: &VlanSet) -> Result<()> {
    let annotations = [
        (marks::VLANS, vlans.map(VlanSet::to_string)),
        (marks::SHARED_VLANS, (!shared.is_empty()).then(|| shared.to_string())),
    ];
    let pointers = annotations.each_ref().map(|(key, _)| json::annotation_pointer(key));
    let edit = Edit::new(&tenant.object, move |namespace| {
        annotations.iter().for_each(|(key, value)| json::annotate(namespace, key, value.clone()));
    })?;
    job.steps.extend(Step::edit(pointers.iter().fold(edit, |edit, pointer| edit.relying_on(pointer))));
    job.effect(
        "This does not change any switch port. Other tools must obey VLAN limits only if the admission policy \
         vlan-policy.yaml is installed.",
    );
    Ok(())
}

fn check_overlap(tenancy: &Tenancy, name: &str, unshared: &VlanSet) -> Result<()> {
    if let Some(overlap) = describe(&tenancy.overlaps(name, unshared)) {
        return Err(refusal!("the VLANs overlap the VLAN limit of {overlap}").hint(SHARE));
    }
    match tenancy.unread_ranges().filter(|_| !unshared.is_empty()) {
        Some(unknown) => Err(refusal!(
            "the VLAN limits of other namespaces could not be read, so the new limit might overlap them"
        )
        .hint(unknown.advice)),
        None => Ok(()),
    }
}

fn describe(overlaps: &[TenantVlans]) -> Option<String> {
    let described = overlaps.iter().map(|other| format!("namespace {} ({})", other.namespace, other.vlans));
    (!overlaps.is_empty()).then(|| words::some_of(described, 4))
}

/// Adds a risk if ports of other namespaces are in the VLANs that the tenant gets to itself.
fn check_ports_of_others(tenancy: &Tenancy, name: &str, closing: &VlanSet, job: &mut Job) {
    let fabric = tenancy.fabric;
    if closing.is_empty() {
        return;
    }
    if has_unread_ports(fabric, "") {
        job.warn(format!(
            "Not all switch ports could be read, so hosts of other namespaces may be in {}.",
            closing.phrase()
        ));
    }
    let inside = fabric.ports().filter(|port| fabric.vlans_in_use(port).overlaps(closing));
    let hosts = inside.filter_map(|port| port.host.map(|host| &host.object.key));
    let others = BTreeSet::from_iter(hosts.filter(|host| host.namespace != name).map(Key::path));
    if !others.is_empty() {
        job.risk(
            Code::TenantBoundary,
            format!(
                "namespace {name} would get VLANs in which BareMetalHosts of other namespaces have ports: {}",
                words::some_of(others, 4)
            ),
            format!(
                "Move those ports first, or choose other VLANs. `switch-port list -A --vlan {closing}` shows the \
                 ports."
            ),
        );
    }
}

/// No object covers two namespaces, so two limits that are written at once can only be compared afterwards.
fn no_new_overlap(name: String, unshared: VlanSet) -> Verification {
    Verification::new(vec![Key::new(NAMESPACE, "", "")], move |seen| {
        let fabric = Fabric::new(seen);
        let overlap = describe(&Tenancy::new(&fabric).overlaps(&name, &unshared))?;
        Some(format!("the VLANs overlap a limit that was set at the same time for {overlap}"))
    })
}
