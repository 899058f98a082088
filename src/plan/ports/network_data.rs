//! Finds conflicts between a change and the host's network data that `check` cannot see in the result.
//!
//! `vlan-mismatch` judges what the port of a machine's host carries. It does not know that a port was
//! detached just now, and it goes by the applied setting of a running host, whatever is staged.

use super::{PortPlanner, PortTarget};
use crate::advice::{Code, words};
use crate::inventory::switching::{Bond, HostNeeds, HostView, NicId, NicNeeds, PortSetting};
use crate::plan::Job;
use crate::providers::switching::PortChange;

impl PortPlanner<'_, '_> {
    pub(super) fn check_network_data(
        &self,
        job: &mut Job,
        target: PortTarget,
        port_changes: &[PortChange],
        needs: Option<&HostNeeds>,
    ) {
        let Some(host) = target.host else { return };
        let Some(needs) = needs else {
            if host.host.consumer.is_some() || host.host.is_in_use() {
                job.warn(
                    "The new setting was not compared with the VLANs that the host uses, because no \
                     data template was found for the host.",
                );
            }
            return;
        };
        let template = &needs.template;
        if needs.is_unfilled {
            job.warn(format!(
                "The new setting was not compared with the VLANs that the host uses, because the VLANs \
                 in {template} are still variables."
            ));
        }
        if !needs.unresolved.is_empty() {
            let links = words::join(&needs.unresolved, ", ");
            job.warn(format!(
                "These links of {template} were not compared with the switch ports, because their \
                 NICs are unknown: {links}."
            ));
        }
        for step in
            port_changes.iter().filter(|step| step.is_change() && !is_covered_by_vlan_mismatch(host, step))
        {
            let Some(need) = needs.of(&step.port.nic) else { continue };
            if let Some(problem) = network_data_conflict(need, step, step.before, step.setting()) {
                let advice = step.setting().map_or(
                    "The host needs these VLANs for as long as it has a Machine. Clear the port only after that Machine has been deleted.",
                    |_| "Keep the VLANs that the host uses on the port.",
                );
                job.risk(
                    Code::VlanMismatch,
                    format!("the change would break the host's network, because {template} {problem}"),
                    advice,
                );
            }
            if let Some(problem) = step.setting().and_then(|setting| need.mtu_conflict(setting)) {
                job.warn(format!("{template} {problem}. Larger frames will be dropped."));
            }
        }
        for bond in &needs.bonds {
            self.check_host_bond(job, host, port_changes, bond);
        }
    }

    fn check_host_bond(&self, job: &mut Job, host: &HostView, port_changes: &[PortChange], bond: &Bond) {
        let step_of = |nic: &NicId| port_changes.iter().find(|step| step.port.nic.is(nic));
        let steps = Vec::from_iter(bond.members.iter().filter_map(step_of));
        if !steps.iter().any(|step| step.is_change() && !(step.goal.keeps_vlans && step.goal.keeps_mtu)) {
            return;
        }
        let outcome = |nic: &NicId| match step_of(nic) {
            Some(step) => step.setting(),
            None => host.port(nic).and_then(|port| self.fabric.attached_setting(port)),
        };
        let outcomes = Vec::from_iter(bond.members.iter().map(outcome));
        let is_found = steps.iter().all(|step| is_covered_by_vlan_mismatch(host, step))
            && Bond::is_split_by(outcomes.iter().flatten().copied());
        if !is_found && outcomes.windows(2).any(|pair| matches!(pair, [a, b] if a != b)) {
            let flags = words::join(bond.members.iter().map(|nic| format!("--nic {nic}")), " ");
            job.risk(
                Code::VlanMismatch,
                format!("the switch ports of the NICs in bond {} would have different settings", bond.name),
                format!(
                    "Change all NICs of the bond on BareMetalHost {} in one command, with {flags}.",
                    host.host.object.name()
                ),
            );
        }
        let is_bonded = |step: &&PortChange| step.port.config().is_some_and(|it| it.bond.is_some());
        if bond.needs_aggregation && !steps.iter().all(is_bonded) {
            let name = &bond.name;
            job.warn(format!(
                "Bond {name} needs link aggregation on the switch, which this command does not configure."
            ));
        }
    }
}

/// Whether the `vlan-mismatch` finding compares the port's new setting with the network data of the host's
/// Machine.
fn is_covered_by_vlan_mismatch(host: &HostView, step: &PortChange) -> bool {
    let is_idle =
        |setting: &PortSetting| step.port.config().is_some_and(|config| config.is_idle_with(setting));
    // An idle port is an error only on a host that is in use.
    let is_compared = match step.setting() {
        Some(setting) if !is_idle(setting) => true,
        _ => step.port.config().is_some() && host.host.is_in_use(),
    };
    host.template.is_some() && is_compared && !step.is_staged()
}

/// How a change conflicts with the host's network data. Completes "the data template …".
pub(super) fn network_data_conflict(
    need: &NicNeeds,
    step: &PortChange,
    before: Option<&PortSetting>,
    after: Option<&PortSetting>,
) -> Option<String> {
    if step.goal.keeps_vlans {
        return None;
    }
    need.vlan_conflict(after).or_else(|| {
        // Where the switch changes at once, this is `traffic-cut`.
        let native = before?.native.filter(|native| Some(*native) != after.and_then(|it| it.native))?;
        (need.is_untagged && step.is_staged())
            .then(|| format!("uses the current native VLAN {native} for untagged traffic on {}", need.nic))
    })
}
