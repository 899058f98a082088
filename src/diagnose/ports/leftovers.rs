//! `port-left-attached`: a port that has a tenant's VLANs, although no host of that tenant uses it.

use super::fixes;
use crate::advice::{Command, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::switching::{Fabric, HostView, PortView};
use crate::model::leftover_vlans::{self, AbandonedPort, HostLeftovers};
use crate::model::tenancy::Tenancy;
use crate::object::Scope;
use crate::providers;
use crate::providers::switching::{PortChange, PortGoal, clear_port_command};

pub(super) fn of_host<'f>(tenancy: &Tenancy<'f>, view: &'f HostView<'f>) -> Option<Finding> {
    let fabric = tenancy.fabric;
    let key = &view.host.object.key;
    let HostLeftovers { clearable, boot_ports, is_inherited } = HostLeftovers::of(tenancy, view);
    // The boot NIC of a host that has had no tenant is in the provisioning network.
    if clearable.is_empty() && (boot_ports.is_empty() || !is_inherited) {
        return None;
    }
    let described = boot_ports.iter().chain(&clearable).map(|port| match fabric.setting(port) {
        Some(setting) => format!("{} ({setting})", port.nic),
        None => port.nic.to_string(),
    });
    let message = format!(
        "{key} is not in use, but its switch ports still have VLANs that the next tenant would inherit: {}",
        words::join(described, ", ")
    );
    let severity = if is_inherited { Severity::Warning } else { Severity::Info };
    let mut finding = Finding::new(Code::PortLeftAttached, key, message).severity(severity);
    if !clearable.is_empty() {
        let nics = Vec::from_iter(clearable.iter().map(|port| port.nic.clone()));
        let goal = |port: &PortView<'f>| PortGoal {
            setting: leftover_vlans::setting_after_clearing(tenancy, port),
            keeps_mtu: true,
            ..PortGoal::default()
        };
        finding = match fixes::with_bonds(fabric, view, &nics, goal) {
            Ok(all) => with_fix(
                fabric,
                finding,
                &clearable,
                Command::on("switch-port clear", key).options("--nic", all),
            ),
            Err(refusal) => fixes::refused(finding, refusal),
        };
        finding = finding
            .hint("To keep these VLANs for the host's next use, run `switch-port set` with the same VLANs.");
    }
    if !boot_ports.is_empty() {
        finding = finding.hint(format!(
            "The plugin cannot tell whether the boot NIC is in the provisioning network or in a tenant's VLAN. {}",
            leftover_vlans::provisioning_vlan_advice()
        ));
    }
    Some(finding)
}

pub(super) fn of_ports_without_host<'f>(tenancy: &Tenancy<'f>, scope: &Scope) -> Vec<Finding> {
    let fabric = tenancy.fabric;
    let finding = |port: AbandonedPort<'f, 'f>| {
        let AbandonedPort { view, key, owner } = &port;
        let message = format!(
            "{key} is in {} of namespace {}, but no BareMetalHost is known to be cabled to it",
            owner.vlans.phrase(),
            owner.namespace
        );
        let finding = Finding::new(Code::PortLeftAttached, key, message).warning();
        let refusal = view.api().and_then(providers::switch_api).and_then(|api| {
            let change = PortChange::new(fabric, api, (*view).clone(), PortGoal::default());
            api.check_without_editing(fabric, &change).err()
        });
        let finding = match (port.sign_of_use(fabric), refusal) {
            (Some(sign), _) => {
                finding.hint(format!("Find out what uses the port before you clear it. It {sign}."))
            }
            (None, Some(refusal)) => fixes::refused(finding, refusal),
            (None, None) => with_fix(fabric, finding, &[view], clear_port_command(key)),
        };
        finding.hint(format!(
            "If a device of that tenant is cabled to the port, run `switch-port set` for the port with its \
             present VLANs and --tenant {}.",
            owner.namespace
        ))
    };
    AbandonedPort::all(fabric, tenancy, scope).into_iter().map(finding).collect()
}

/// Adds the command as the fix, or as advice if it would need `--allow`.
fn with_fix(fabric: &Fabric, finding: Finding, ports: &[&PortView], clear: Command) -> Finding {
    let loss =
        ports.iter().find_map(|port| providers::switch_api(port.api()?)?.loss_on_clearing(fabric, port));
    let Some(loss) = loss else { return finding.fixes([clear]) };
    let advice = format!(
        "Clearing the port {}. To accept that, add --allow {} to this command",
        loss.problem,
        Code::PortRemoved
    );
    finding.suggest(advice, clear)
}
