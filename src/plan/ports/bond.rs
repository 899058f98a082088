//! Makes sure that all switch ports of a bond change together.

use super::{PortPlanner, PortTarget};
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::{NicId, PortView};
use crate::model::port_bonds;
use crate::providers::switching::PortChange;

impl<'a> PortPlanner<'_, 'a> {
    /// The changes of all ports in the same bond as `step`, including `step` itself.
    pub(super) fn changes_in_same_bond<'m>(
        &self,
        step: &PortChange,
        port_changes: &'m [PortChange<'a>],
    ) -> Vec<&'m PortChange<'a>> {
        let bond = step.port.switch_port().and_then(|port| step.api.bond(self.fabric, port).ok());
        let is_member = |other: &&PortChange| bond.iter().flatten().any(|key| other.port.is_on(key));
        port_changes.iter().filter(is_member).collect()
    }

    pub(super) fn check_whole_bond(
        &self,
        target: PortTarget,
        step: &PortChange,
        port_changes: &[PortChange<'a>],
    ) -> Result<()> {
        let Some(bond) = step.port.config().and_then(|config| config.bond.as_ref()) else { return Ok(()) };
        let members = step.api.bonded(self.fabric, &step.port)?;
        let changes_in_same_bond = self.changes_in_same_bond(step, port_changes);
        let is_left_out = |member: &&&PortView| {
            let key = member.switch_port().map(|port| &port.object.key);
            !changes_in_same_bond.iter().any(|fellow| key.is_some_and(|key| fellow.port.is_on(key)))
        };
        let left_out = Vec::from_iter(members.iter().filter(is_left_out));
        if !left_out.is_empty() {
            let describe = |view: &&&PortView| match (&view.cabling, view.host) {
                (Some(cabling), Some(_)) => format!("{} ({cabling})", view.nic),
                (Some(cabling), None) => cabling.to_string(),
                (None, _) => view.name(),
            };
            let name = step.port.name();
            let others = words::some_of(left_out.iter().map(describe), 4);
            let failure = refusal!(
                "{name} is in bond {} with {others}, and changing only part of a bond would drop traffic",
                bond.name
            );
            let whole = format!("port/{} -n {}", bond.name, bond.namespace);
            return Err(match target.port.is_none() && left_out.iter().all(|view| view.host.is_some()) {
                true => {
                    let nics = changes_in_same_bond
                        .iter()
                        .map(|it| &it.port.nic)
                        .chain(left_out.iter().map(|it| &it.nic));
                    failure.hint(format!(
                        "To change all NICs of the bond together, use --nic {}.",
                        words::join(nics, ",")
                    ))
                }
                false => failure.hint(format!(
                    "To change the whole bond, run the command on {whole} instead, without --nic."
                )),
            });
        }
        let differs = |other: &&PortChange| {
            step.setting().zip(other.setting()).is_some_and(|(own, theirs)| {
                !step.goal.keeps_vlans && !own.has_vlans_of(theirs)
                    || !step.goal.keeps_mtu && own.mtu != theirs.mtu
            })
        };
        if changes_in_same_bond.iter().any(differs) {
            return Err(refusal!("the ports of bond {} would have different VLANs or MTUs", bond.name).hint(
                "Give the complete setting: --vlan, or both --native and --tagged. If the MTUs \
                 differ, add --mtu.",
            ));
        }
        Ok(())
    }

    /// The host's other NICs that are bonded on the switches with one of these ports.
    pub fn bonded_with(&self, ports: &[PortView]) -> Vec<NicId> {
        let mut nics: Vec<NicId> = Vec::new();
        for member in ports.iter().flat_map(|port| port_bonds::members(self.fabric, port).unwrap_or_default())
        {
            let mut known = ports.iter().map(|port| &port.nic).chain(&nics);
            if member.host.is_some() && !known.any(|nic| nic.is(&member.nic)) {
                nics.push(member.nic.clone());
            }
        }
        nics
    }
}
