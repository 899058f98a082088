//! What a change would do to a host's own network configuration.

use super::{PortPlanner, PortTarget};
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::{HostNeeds, NicId, NicNeeds, Setting};
use crate::plan::Job;
use crate::providers::switching::PortChange;

const OVERRIDE: &str = "--ignore-network-data goes on anyway, and may cut the host off";

impl PortPlanner<'_, '_> {
    /// Holds the ports, as they will be, against the host's own network configuration.
    pub(super) fn check_network_data(
        &self,
        job: &mut Job,
        target: PortTarget,
        moves: &[PortChange],
        needs: Option<&HostNeeds>,
    ) -> Result<()> {
        let Some(host) = target.host else { return Ok(()) };
        let Some(needs) = needs else {
            if host.host.consumer.is_some() || host.host.is_in_use() {
                job.warn("The host's own VLANs were not checked: no data template was found for it.");
            }
            return Ok(());
        };
        let template = &needs.template;
        if needs.is_unfilled {
            job.warn(format!(
                "The host's own VLANs were not checked: those of {template} are still variables."
            ));
        }
        if !needs.unresolved.is_empty() {
            let links = words::join(&needs.unresolved, ", ");
            job.warn(format!("Not checked, because their NICs are unknown: links {links} of {template}."));
        }
        for step in moves.iter().filter(|step| step.is_change()) {
            let Some(need) = needs.of(&step.port.nic) else { continue };
            if let Some(problem) = disruption(need, host.host.is_in_use(), step.before, step.setting())
                && !step.goal.keeps_vlans
            {
                let advice =
                    step.setting().map_or("delete the machine first", |_| "keep the VLANs that it uses");
                return Err(refusal!("the host's network data ({template}) {problem}")
                    .hint(format!("{advice}; {OVERRIDE}")));
            }
            if let Some(problem) = step.setting().and_then(|setting| need.mtu_beyond(setting)) {
                job.warn(format!("{template} {problem}, so large frames will be lost."));
            }
        }
        let step_of = |nic: &NicId| moves.iter().find(|step| step.port.nic.is(nic));
        let outcome = |nic: &NicId| match step_of(nic) {
            Some(step) => step.setting(),
            None => {
                host.port(nic).filter(|port| port.is_attached()).and_then(|port| self.fabric.setting(port))
            }
        };
        let changes = |members: &[NicId]| {
            members
                .iter()
                .filter_map(step_of)
                .any(|it| it.is_change() && !(it.goal.keeps_vlans && it.goal.keeps_mtu))
        };
        for bond in needs.bonds.iter().filter(|bond| changes(&bond.members)) {
            if bond.members.windows(2).any(|pair| matches!(pair, [a, b] if outcome(a) != outcome(b))) {
                let flags = words::join(bond.members.iter().map(|nic| format!("--nic {nic}")), " ");
                return Err(refusal!("the members of bond {} would differ", bond.name)
                    .hint(format!("change them together, on host {}: {flags}", host.host.object.name())));
            }
            let is_bonded = |step: &PortChange| step.port.config().is_some_and(|it| it.bond.is_some());
            if bond.needs_aggregation && !bond.members.iter().filter_map(step_of).all(is_bonded) {
                let name = &bond.name;
                job.warn(format!(
                    "Bond {name} needs link aggregation on the switch, which this does not set up."
                ));
            }
        }
        Ok(())
    }
}

/// Completes "the network data …".
pub(super) fn disruption(
    need: &NicNeeds,
    is_in_use: bool,
    before: Option<&Setting>,
    after: Option<&Setting>,
) -> Option<String> {
    need.unmet_by(after).or_else(|| {
        let native = before?.native.filter(|native| Some(*native) != after.and_then(|it| it.native))?;
        (need.is_untagged && is_in_use).then(|| format!("runs untagged on {}, in VLAN {native}", need.nic))
    })
}
