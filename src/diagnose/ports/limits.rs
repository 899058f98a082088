//! `vlan-outside-limit` and `vlan-limit-overlap`: VLANs that a tenant or a port may not have.

use super::PortInScope;
use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{Attachment, Fabric, PortSetting, PortView};
use crate::model::port_bonds;
use crate::model::tenancy::Tenancy;
use crate::net::vlan::VlanSet;
use crate::object::{Key, Scope, marks};
use crate::providers::NAMESPACE;

pub(super) fn port_rule_violation(fabric: &Fabric, view: &PortView, setting: &PortSetting) -> Option<String> {
    fabric.switching().rules(view.switch_port()?)?.1.objection(setting)
}

pub(super) fn outside_port_rules(fabric: &Fabric, port: &PortInScope) -> Option<Finding> {
    let view = port.view;
    let own = view.switch_port()?;
    let key = &own.object.key;
    let setting = &fabric.attachment(view, own.api)?.setting;
    let message =
        format!("{key} is set to {setting}, but the port {}", port_rule_violation(fabric, view, setting)?);
    let hint = "Give the port an allowed setting with `switch-port set`. Editing the port's entry in the \
        Switch instead resets the port.";
    Some(Finding::new(Code::VlanOutsideLimit, key, message).hint(hint))
}

pub(super) fn outside_tenants_limit<'f>(tenancy: &Tenancy<'f>, port: &PortInScope<'f>) -> Option<Finding> {
    let fabric = tenancy.fabric;
    let view = port.view;
    let vlans = Some(fabric.vlans_in_use(view)).filter(|vlans| !vlans.is_empty())?;
    let tenant = tenancy.tenant_of(view)?;
    let problem = tenancy.violation_on(view, tenant, &vlans)?;
    let is_foreign = tenancy.foreign(tenant, &vlans).is_some();
    // An uplink has no tenant, and `port-left-attached` reports a port that has lost its host.
    let is_restricted = view.config().is_some_and(|config| config.restriction.is_some());
    if port_bonds::host(fabric, view).is_none() && (is_restricted || is_foreign) {
        return None;
    }
    let mut attachments = view.apis().filter_map(|api| fabric.attachment(view, api));
    if attachments.any(|attachment| attachment_violation(tenancy, attachment).is_some()) {
        return None;
    }
    let finding = Finding::new(Code::VlanOutsideLimit, port.key, format!("{}: {problem}", port.name())).hint(
        "Give the port allowed VLANs with `switch-port set`, or change the namespace's limit with \
         `switch-port limit`.",
    );
    let may_be_provisioning_vlan = view.is_boot
        && vlans.len() == 1
        && !is_foreign
        && fabric.switching().provisioning_vlan(view).is_none();
    if !may_be_provisioning_vlan {
        return Some(finding);
    }
    Some(finding.warning().hint(format!(
        "This is the boot NIC. If VLAN {vlans} is your provisioning network, annotate the switch with \
         {}={vlans} instead.",
        marks::PROVISIONING_VLAN
    )))
}

/// An attachment may consist of the provisioning VLAN. Each port that uses it must then be a boot NIC.
fn attachment_violation(tenancy: &Tenancy, attachment: &Attachment) -> Option<String> {
    let setting = &attachment.setting;
    if tenancy.is_for_provisioning(setting) {
        return None;
    }
    tenancy.violation(attachment.object.namespace(), &setting.vlans())
}

pub(super) fn of_attachment(tenancy: &Tenancy, attachment: &Attachment, is_used: bool) -> Option<Finding> {
    let key = &attachment.object.key;
    let problem = attachment_violation(tenancy, attachment)?;
    let finding = Finding::new(Code::VlanOutsideLimit, key, format!("{key}: {problem}"));
    Some(if is_used {
        finding.hint(
            "Give the ports that use this object allowed VLANs with `switch-port set`, or change the \
             namespace's limit with `switch-port limit`.",
        )
    } else {
        finding.warning().hint(
            "None of the ports that were read uses this object. Delete the object so that no port starts to \
             use it.",
        )
    })
}

/// The limits that include a reserved VLAN, or a VLAN of another limit that neither namespace shares.
pub(super) fn overlaps(tenancy: &Tenancy, scope: &Scope) -> Vec<Finding> {
    let mut found = Vec::new();
    for (namespace, range) in tenancy.ranges().filter(|(name, _)| scope.has_namespace(name)) {
        let warning = |message: String| {
            Finding::new(Code::VlanLimitOverlap, &Key::new(NAMESPACE, "", namespace), message).warning()
        };
        let limit = |vlans: &VlanSet| Command::new("switch-port limit").target(namespace).target(vlans);
        if let Some(problem) = tenancy.reserved_among(&range.vlans).filter(|_| range.vlans != VlanSet::all())
        {
            let message =
                format!("the VLAN limit of namespace {namespace} includes a reserved VLAN: {problem}");
            found.push(warning(message).hint("Take that VLAN out of the limit with `switch-port limit`."));
        }
        for other in tenancy.overlaps(namespace, &range.closed) {
            let Some(theirs) = tenancy.range(other.namespace) else { continue };
            let unshared = other.vlans.intersection(&theirs.closed);
            let is_reported = other.namespace < namespace && scope.has_namespace(other.namespace);
            if unshared.is_empty() || is_reported {
                continue;
            }
            let message = format!(
                "namespaces {namespace} and {} may both use {}, although neither limit is marked as shared",
                other.namespace,
                unshared.phrase()
            );
            found.push(warning(message).suggest(
                "Give one of the namespaces other VLANs with `switch-port limit`. If they are meant to share a \
                 network, run",
                limit(&range.vlans).flag("--shared"),
            ));
        }
    }
    found
}
