//! Switch ports held against hosts' network data, against limits, and against what a switch can get.

use std::collections::BTreeSet;

use super::{Code, Finding, Severity};
use crate::advice::{Command, words};
use crate::inventory::Inventory;
use crate::inventory::switching::{Attachment, Fabric, HostView, NicId, PortView, Setting};
use crate::object::Scope;
use crate::providers;

pub fn findings(inventory: &Inventory, scope: &Scope) -> Vec<Finding> {
    let fabric = Fabric::new(inventory);
    let mut found = Vec::new();
    let mut selected = BTreeSet::new();
    for host in fabric.hosts.iter().filter(|host| host.is_in(scope)) {
        let of_ports = host.ports.iter().filter_map(|port| outside_port_rules(&fabric, port));
        let of_host = mismatches(&fabric, host).into_iter().chain(left_attached(&fabric, host));
        for finding in of_host.chain(of_ports) {
            let machine = host.machine_name().map(str::to_owned);
            found.push(Finding { machine, ..finding.cluster(host.cluster()) });
        }
        selected.extend(host.ports.iter().filter_map(|port| port.reference(port.api()?)));
    }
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

fn mismatches(fabric: &Fabric, view: &HostView) -> Vec<Finding> {
    let Some(needs) = fabric.needs(view).filter(|_| !view.host.object.is_deleting()) else {
        return Vec::new();
    };
    let (host, key, template) = (view.host, &view.host.object.key, &needs.template);
    // A running host has what was applied, whatever is staged. An unmanaged port may have anything.
    let carried = |nic: &NicId| {
        let running = host.applied_to(nic).filter(|_| host.is_in_use());
        running.or_else(|| fabric.setting(view.port(nic)?))
    };
    let finding = |problem: String| {
        Finding::new(Code::VlanMismatch, key, format!("host {}: {template} {problem}", key.path()))
    };
    let mut found = Vec::new();
    for need in &needs.nics {
        let (Some(setting), Some(port)) = (carried(&need.nic), view.port(&need.nic)) else { continue };
        let unmet = need
            .unmet_by(Some(setting))
            .map(|problem| finding(format!("{problem}, whose port has {setting}")));
        let too_large = || need.mtu_beyond(setting).map(|problem| finding(problem).warning());
        let Some(finding) = unmet.or_else(too_large) else { continue };
        let bond = needs.bonds.iter().find(|bond| bond.members.contains(&need.nic));
        let nics = bond.map_or(std::slice::from_ref(&need.nic), |bond| &bond.members);
        let fix = Command::on("switch-port set", key);
        let fix = fix.options("--nic", nics).flag("--from-template");
        let repaired = Setting::new(setting.native, need.tagged.clone(), None);
        let is_permitted = fabric.switching().beyond_limit(&key.namespace, &repaired.vlans()).is_none()
            && port_objection(fabric, port, &repaired).is_none()
            && (!port.is_boot || need.tagged.is_empty())
            && need.unmet_by(Some(&repaired)).is_none();
        let is_staged = providers::switch_apis()
            .map(|it| it.terms())
            .any(|it| Some(it.name) == port.api() && !it.is_immediate);
        found.push(match (is_permitted, is_staged && host.is_in_use()) {
            (true, false) => finding.fixes([fix]),
            (true, true) => finding
                .suggest("The port changes only when the host is provisioned anew. Stage it, then replace the machine", fix.flag("--stage")),
            (false, _) => finding.hint("The port cannot take the template's VLANs as they are: change the template, the native VLAN or the limit."),
        });
    }
    for bond in &needs.bonds {
        let settings: Vec<_> = bond.members.iter().filter_map(|nic| Some((nic, carried(nic)?))).collect();
        let differ = |a: &Setting, b: &Setting| a.vlans() != b.vlans() || a.native != b.native;
        if settings.windows(2).any(|pair| matches!(pair, [a, b] if differ(a.1, b.1))) {
            let members =
                words::join(settings.iter().map(|(nic, setting)| format!("{nic} has {setting}")), "; ");
            let hint = "Give all members one setting, in one `switch-port set` with a --nic for each.";
            found.push(finding(format!("bonds ports that differ in {}: {members}", bond.name)).hint(hint));
        }
    }
    found
}

fn left_attached(fabric: &Fabric, view: &HostView) -> Option<Finding> {
    let (key, ports) = (&view.host.object.key, Some(view.left_attached()).filter(|ports| !ports.is_empty())?);
    let described = ports.iter().map(|port| match fabric.setting(port) {
        Some(setting) => format!("{} ({setting})", port.nic),
        None => port.nic.to_string(),
    });
    let (name, described) = (key.path(), words::join(described, ", "));
    let message = format!("host {name} is unclaimed, and its next tenant would inherit {described}");
    let clear = Command::on("switch-port clear", key);
    // A host that was never provisioned has had no tenant, so its ports were set on purpose.
    let severity = if view.host.last_use.is_some() { Severity::Warning } else { Severity::Info };
    let finding = Finding::new(Code::PortLeftAttached, key, message).severity(severity);
    let finding = finding.fixes([clear.options("--nic", ports.iter().map(|port| &port.nic))]);
    Some(finding.hint("To keep the setting for the next use, confirm it with `switch-port set`."))
}

fn port_objection(fabric: &Fabric, view: &PortView, setting: &Setting) -> Option<String> {
    fabric.switching().rules(view.switch_port()?)?.1.objection(setting)
}

fn outside_port_rules(fabric: &Fabric, view: &PortView) -> Option<Finding> {
    let port = view.switch_port()?;
    let (key, setting) = (&port.object.key, &fabric.attachment(view, port.api)?.setting);
    let message = format!("{key} is set to {setting}, but {}", port_objection(fabric, view, setting)?);
    let finding = Finding::new(Code::VlanOutsideLimit, key, message);
    let hint = "Choose a permitted setting with `switch-port set`. Editing the switch resets the port.";
    Some(finding.hint(hint))
}

fn outside_limit(inventory: &Inventory, attachment: &Attachment, is_used: bool) -> Option<Finding> {
    let key = &attachment.object.key;
    let problem = inventory.switching.beyond_limit(&key.namespace, &attachment.setting.vlans())?;
    let finding = Finding::new(Code::VlanOutsideLimit, key, format!("{key}: {problem}"));
    Some(match is_used {
        true => finding
            .hint("Move its ports with `switch-port set`, or widen the range with `switch-port limit`."),
        false => finding.warning().hint("No port that was read refers to it. Delete it before one does."),
    })
}

fn ignored_setting(attachment: &Attachment) -> Option<Finding> {
    let (key, fields) = (&attachment.object.key, Some(&attachment.ignored).filter(|it| !it.is_empty())?);
    let message = format!("{key} sets {}, which no switch ever gets", words::join(fields, " and "));
    let finding = Finding::new(Code::PortSettingIgnored, key, message).warning();
    Some(finding.hint(
        "Set that on the switch itself, and move the ports to plain VLANs with `switch-port set`. Editing the object resets every port that uses it.",
    ))
}
