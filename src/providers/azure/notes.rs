//! The risks and warnings of giving an AzureCluster its endpoint.

use super::balancer::{OUTBOUND, has_way_out, private_name};
use super::{PUBLIC_IP_NAME, TYPE, brought_ip, group_name, is_internal, name};
use crate::advice::{Code, Note};
use crate::inventory::Inventory;
use crate::object::json;
use crate::providers::endpoint::InfraEdit;

const PRIVATE_ZONE: &str = "/spec/networkSpec/privateDNSZoneName";

pub fn of(inventory: &Inventory, edit: &InfraEdit) -> Vec<Note> {
    let mut warnings = changes(edit);
    let mut risks = losses(edit);
    if let Some(public_ip) = json::text(edit.after, PUBLIC_IP_NAME) {
        warnings.extend(of_public_ip(inventory, edit, public_ip));
    } else if is_internal(edit.after) {
        warnings.extend(of_private_address(inventory, edit));
        risks.extend(unreachable_from_backends(edit));
    }
    warnings.into_iter().map(|text| Note::Warning(text.into())).chain(risks).collect()
}

/// What follows from the flags, and may not be expected.
fn changes(edit: &InfraEdit) -> Vec<String> {
    let kind = |infra| if is_internal(infra) { "an internal" } else { "a public" };
    let old = kind(edit.before);
    let new = kind(edit.after);
    let mut warnings = Vec::new();
    if json::text(edit.before, TYPE).is_some() && old != new {
        warnings.push(format!(
            "The cluster gets {new} load balancer in place of {old} one, and CAPZ forbids switching back."
        ));
    }
    if edit.before.pointer(OUTBOUND).is_none() && edit.after.pointer(OUTBOUND).is_some() {
        warnings.push("The control plane keeps its way out through an outbound load balancer, which has a public IP. Remove controlPlaneOutboundLB if your network gives it another.".into());
    }
    if let Some(old_ip) = brought_ip(edit.before)
        && json::text(edit.after, PUBLIC_IP_NAME).is_some_and(|new_ip| new_ip != old_ip)
    {
        warnings.push(format!("The cluster no longer uses public IP {old_ip}."));
    }
    warnings
}

/// The user's settings that the other type of load balancer cannot have.
fn losses(edit: &InfraEdit) -> Vec<Note> {
    let key = edit.key;
    let mut risks = Vec::new();
    if let Some(public_ip) = brought_ip(edit.before)
        && json::text(edit.after, PUBLIC_IP_NAME).is_none()
    {
        let problem =
            format!("{key} no longer uses public IP {public_ip}, and gets no other public IP for its API");
        risks.push(Note::risk(
            Code::SettingLost,
            problem,
            "Use --mode public, or remove the publicIP of the frontend.",
        ));
    }
    if let Some(zone) = json::text(edit.before, PRIVATE_ZONE)
        && edit.after.pointer(PRIVATE_ZONE).is_none()
    {
        let problem = format!(
            "{key} loses its private DNS zone {zone}, which CAPZ refuses beside a public load balancer"
        );
        risks.push(Note::risk(
            Code::SettingLost,
            problem,
            "Use --mode internal, or remove privateDNSZoneName.",
        ));
    }
    risks
}

/// A resource group that CAPZ is known to manage is the finding `endpoint-will-be-deleted`.
fn of_public_ip(inventory: &Inventory, edit: &InfraEdit, public_ip: &str) -> Vec<String> {
    let group = group_name(edit.after);
    let mut warnings = Vec::new();
    if inventory.resource_group(edit.key, group).is_none_or(|group| group.is_managed.is_none()) {
        warnings.push(format!(
            "Public IP {public_ip} must be in resource group {group}. If CAPZ creates that group, or finds it tagged as owned, it deletes it with the cluster, and the IP with it."
        ));
    }
    warnings.push(format!(
        "Without Azure credentials it cannot be checked that {public_ip} exists, is Standard, static, unattached, in the cluster's region and not tagged as owned, or that the name resolves to it. If it is missing, CAPZ creates one and later deletes it."
    ));
    warnings
}

fn of_private_address(inventory: &Inventory, edit: &InfraEdit) -> Vec<String> {
    let infra = edit.after;
    let host = &edit.wanted.host;
    let cluster = inventory.cluster_on(edit.key).map_or(name(infra), |it| it.object.name());
    let has_zone = json::text(infra, "/spec/networkSpec/privateDNSZone") != Some("None");
    let mut warnings = vec![
        "Without Azure credentials it cannot be checked whether the private address is free.".to_owned(),
    ];
    if host.address().is_none() && (!has_zone || *host != private_name(infra, cluster)) {
        let why = if has_zone { "" } else { ", since privateDNSZone is None" };
        warnings.push(format!("CAPZ makes no DNS record for {host}{why}. Make it resolve to the private address, for the nodes and the management cluster."));
    }
    if !has_way_out(infra) {
        warnings.push("The control plane has no outbound load balancer, so it cannot pull images unless your network gives it a way out. spec.networkSpec.controlPlaneOutboundLB cannot be added once the cluster exists.".into());
    }
    warnings
}

fn unreachable_from_backends(edit: &InfraEdit) -> Option<Note> {
    let cure = if edit.wanted.advertises {
        "Leave --advertise out."
    } else if edit.wanted.host.address().is_some() {
        "Give a name with --host."
    } else {
        return None;
    };
    let problem = "an internal Azure load balancer does not serve its own backends, so the control-plane nodes cannot reach the API on its address";
    Some(Note::risk(Code::EndpointUnreachable, problem, cure))
}
