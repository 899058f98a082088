//! Compares switch ports with hosts' network data, with VLAN limits, and with what a controller can apply.

mod cabling;
mod configs;
mod network_data;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::{Code, Finding, Severity};
use crate::advice::{Command, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{Attachment, Fabric, HostView, PortSetting, PortView};
use crate::object::Scope;
use crate::providers::switching::PortGoal;

pub fn findings(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let fabric = Fabric::new(inventory);
    let mut found = Vec::new();
    let mut selected = BTreeSet::new();
    let wanted = network_data::templates_of_spare_hosts(inventory);
    for host in fabric.hosts.iter().filter(|host| host.is_in(scope)) {
        let of_ports = host.ports.iter().filter_map(|port| outside_port_rules(&fabric, port));
        let of_host =
            network_data::mismatches(&fabric, host, &wanted).into_iter().chain(left_attached(&fabric, host));
        for finding in of_host.chain(of_ports) {
            let machine = host.machine_name().map(str::to_owned);
            found.push(Finding {
                machine,
                ..finding.cluster(host.cluster()).host(Some(host.host.object.name()))
            });
        }
        selected.extend(host.ports.iter().filter_map(|port| port.reference(port.api()?)));
    }
    found.extend(cabling::shared_ports(&fabric, scope));
    found.extend(configs::findings(&fabric, scope));
    let in_scope = |view: &&PortView| {
        view.switch_port().is_some_and(|port| scope.admits(&port.object, None))
            && view.host.and_then(|host| fabric.host(&host.object.key)).is_none_or(|host| !host.is_in(scope))
    };
    found.extend(fabric.ports().filter(in_scope).filter_map(|port| outside_port_rules(&fabric, port)));

    let used: BTreeSet<_> =
        fabric.ports().flat_map(|port| port.apis().filter_map(|api| port.reference(api))).collect();
    for attachment in inventory.switching.attachments.iter() {
        let object = &attachment.object;
        if !object.is_deleting() && (scope.admits(object, None) || selected.contains(&object.key)) {
            found.extend(outside_limit(inventory, attachment, used.contains(&object.key)));
            found.extend(ignored_setting(attachment));
        }
    }
    found
}

fn left_attached(fabric: &Fabric, view: &HostView) -> Option<Finding> {
    let key = &view.host.object.key;
    let ports = Some(view.left_attached()).filter(|ports| !ports.is_empty())?;
    let described = ports.iter().map(|port| match fabric.setting(port) {
        Some(setting) => format!("{} ({setting})", port.nic),
        None => port.nic.to_string(),
    });

    let described = words::join(described, ", ");
    let message = format!(
        "{key} is not in use, but its switch ports still have VLANs that the next tenant would \
         inherit: {described}"
    );
    let clear = Command::on("switch-port clear", key);
    // A host that was never provisioned has had no tenant, so its ports were set on purpose.
    let severity =
        if view.host.last_provisioning_start.is_some() { Severity::Warning } else { Severity::Info };
    let finding = Finding::new(Code::PortLeftAttached, key, message).severity(severity);
    let nics = Vec::from_iter(ports.iter().map(|port| port.nic.clone()));
    let finding = match configs::with_bonds(fabric, view, &nics, |_| PortGoal::default()) {
        Ok(all) if all.iter().any(|nic| view.port(nic).is_some_and(|port| port.is_boot)) => finding.hint(
            "The NIC is bonded with the boot NIC, so it cannot be cleared alone. Move the whole bond to \
             the provisioning VLAN with `switch-port set`.",
        ),
        Ok(all) => finding.fixes([clear.options("--nic", all)]),
        Err(refusal) => configs::refused(finding, refusal),
    };
    Some(
        finding
            .hint("To keep these VLANs for the host's next use, run `switch-port set` with the same VLANs."),
    )
}

fn port_rule_violation(fabric: &Fabric, view: &PortView, setting: &PortSetting) -> Option<String> {
    fabric.switching().rules(view.switch_port()?)?.1.objection(setting)
}

fn outside_port_rules(fabric: &Fabric, view: &PortView) -> Option<Finding> {
    let port = view.switch_port()?;
    let key = &port.object.key;
    let setting = &fabric.attachment(view, port.api)?.setting;
    let message =
        format!("{key} is set to {setting}, but the port {}", port_rule_violation(fabric, view, setting)?);
    let finding = Finding::new(Code::VlanOutsideLimit, key, message);
    let hint = "Give the port an allowed setting with `switch-port set`. Editing the port's entry in the \
        Switch instead resets the port.";
    Some(finding.hint(hint))
}

fn outside_limit(inventory: &Inventory, attachment: &Attachment, is_used: bool) -> Option<Finding> {
    let key = &attachment.object.key;
    let problem = inventory.switching.limit_violation(&key.namespace, &attachment.setting.vlans())?;
    let finding = Finding::new(Code::VlanOutsideLimit, key, format!("{key}: {problem}"));
    Some(match is_used {
        true => finding.hint(
            "Give the ports that use this object allowed VLANs with `switch-port set`, or change \
             the namespace's limit with `switch-port limit`.",
        ),
        false => finding.warning().hint(
            "None of the ports that were read uses this object. Delete the object so that no port \
             starts to use it.",
        ),
    })
}

fn ignored_setting(attachment: &Attachment) -> Option<Finding> {
    let key = &attachment.object.key;
    let fields = Some(&attachment.ignored).filter(|it| !it.is_empty())?;
    let message = format!(
        "{key} sets {}, which the controller never applies to a switch, so the setting has no effect",
        words::join(fields.iter().map(|field| format!("`{field}`")), " and ")
    );
    let finding = Finding::new(Code::PortSettingIgnored, key, message).warning();
    Some(finding.hint(
        "Configure this on the switch itself. Then use `switch-port set` to give the ports a setting \
         that has only VLANs. Do not edit the object, because that resets every port that uses it.",
    ))
}
