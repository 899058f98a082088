//! The risks and warnings of giving an OpenStackCluster its endpoint.

use serde_json::Value;

use super::settings::{ApiServerSettings, fields, get};
use super::{subnets, unprotected_floating_ip};
use crate::advice::{Code, Note, words};
use crate::object::json;
use crate::providers::endpoint::{DEFAULT_PORT, EndpointMode, EndpointSpec, InfraEdit, ServedBy};

const SECURITY_GROUPS: &str = "spec.managedSecurityGroups";

pub fn of(edit: &InfraEdit, served_by: ServedBy) -> Vec<Note> {
    let infra = edit.after;
    let settings = ApiServerSettings::of(infra);
    let mut notes = Vec::from_iter(of_balancer(edit).into_iter().chain(of_floating_ip(edit)));
    if let Some(address) = unprotected_floating_ip(infra) {
        let when =
            if settings.has_balancer { "the cluster" } else { "the control-plane Machine that has it" };
        let warning = format!(
            "CAPO will delete floating IP {address} when {when} is deleted. Setting {} would prevent \
             that, but CAPO does not allow setting that field now. To keep the floating IP, disassociate it \
             before {when} is deleted.",
            fields(infra).floating_ip
        );
        notes.push(Note::Warning(warning.into()));
    }
    if let Some(vip) = settings.fixed_ip
        && edit.wanted.mode == Some(EndpointMode::Vip)
    {
        notes.extend(subnets::how_to_reserve(infra, vip));
        if get(infra, SECURITY_GROUPS).is_some() {
            let warning = "If you use keepalived, add a security group rule that allows VRRP (protocol 112).";
            notes.push(Note::Warning(warning.into()));
        }
    }
    if settings.has_floating_ip && !settings.has_balancer {
        notes.push(Note::Warning(
            "The floating IP is attached to a single control-plane node, so the endpoint does not fail \
             over if that node fails. For an endpoint that fails over, use --mode octavia, vip or external-lb."
                .into(),
        ));
    }
    if served_by != ServedBy::User && is_port_closed(infra, edit.wanted) {
        let problem = format!(
            "the managed security groups of {} open only IPv4 port {DEFAULT_PORT}, so they will block \
             connections to the endpoint {}",
            edit.key,
            edit.wanted.endpoint()
        );
        let advice =
            format!("Add a rule for the port to {SECURITY_GROUPS}.controlPlaneNodesSecurityGroupRules.");
        notes.push(Note::risk(Code::EndpointUnreachable, problem, advice));
    }
    notes
}

/// Reports that Octavia or the floating IP is turned off. That is a risk only if the load balancer has
/// settings besides `enabled`, which is all that the default template sets.
fn of_balancer(edit: &InfraEdit) -> Option<Note> {
    let old = ApiServerSettings::of(edit.before);
    let new = ApiServerSettings::of(edit.after);
    if !old.has_balancer || new.has_balancer {
        let warning = "This turns off the API server's floating IP, and CAPO does not allow turning it \
                       on later. To keep the floating IP, use --mode floating-ip.";
        return (old.has_floating_ip && !new.has_floating_ip).then(|| Note::Warning(warning.into()));
    }
    let path = fields(edit.before).balancer;
    let block = get(edit.before, path).and_then(Value::as_object);
    let lost = Vec::from_iter(block.into_iter().flat_map(|it| it.keys()).filter(|key| *key != "enabled"));
    if lost.is_empty() {
        let warning = "This turns off the Octavia load balancer, and CAPO does not allow turning it on \
                       later. To keep the load balancer, use --mode octavia.";
        return Some(Note::Warning(warning.into()));
    }
    let problem = format!(
        "the Octavia load balancer of {} will be turned off, so these settings in {path} will no longer \
         apply: {}",
        edit.key,
        words::join(lost, ", ")
    );
    Some(Note::risk(
        Code::SettingLost,
        problem,
        "Keep the load balancer with --mode octavia, or remove those settings.",
    ))
}

fn of_floating_ip(edit: &InfraEdit) -> Option<Note> {
    let old = ApiServerSettings::of(edit.before);
    let new = ApiServerSettings::of(edit.after);
    if old.floating_ip == new.floating_ip {
        return None;
    }
    let address = old.floating_ip?;
    if new.floating_ip.is_some() || address.is_unspecified() {
        return Some(Note::Warning(format!("The cluster will no longer use floating IP {address}.").into()));
    }
    let problem =
        format!("{} will no longer use floating IP {address}, and will have no other floating IP", edit.key);
    let advice =
        format!("Keep a floating IP with {}, or remove {}.", old.modes(), fields(edit.before).floating_ip);
    Some(Note::risk(Code::SettingLost, problem, advice))
}

/// Whether CAPO manages the security groups, and no rule, from CAPO or the user, allows traffic to the
/// endpoint.
fn is_port_closed(infra: &Value, wanted: &EndpointSpec) -> bool {
    let Some(groups) = get(infra, SECURITY_GROUPS).and_then(Value::as_object) else { return false };
    let is_ipv6 = wanted.address.is_some_and(|address| address.is_ipv6());
    if wanted.port == DEFAULT_PORT && !is_ipv6 {
        return false;
    }
    let lists = groups.iter().filter(|(name, _)| name.ends_with("Rules") && !name.starts_with("worker"));
    let mut rules = lists.flat_map(|(_, list)| json::items(list, ""));
    !rules.any(|rule| may_admit(rule, wanted.port, is_ipv6))
}

fn may_admit(rule: &Value, port: u16, is_ipv6: bool) -> bool {
    let bound = |pointer| rule.pointer(pointer).and_then(Value::as_u64);
    let protocol = json::text(rule, "/protocol");
    let is_tcp = protocol.is_none_or(|it| ["tcp", "6", "any"].contains(&it.to_lowercase().as_str()));
    json::text(rule, "/direction") != Some("egress")
        && is_tcp
        && (json::text(rule, "/etherType") == Some("IPv6")) == is_ipv6
        && bound("/portRangeMin").is_none_or(|lowest| lowest <= u64::from(port))
        && bound("/portRangeMax").is_none_or(|highest| u64::from(port) <= highest)
}
