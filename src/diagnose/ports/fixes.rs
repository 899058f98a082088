//! Makes sure that `switch-port` would accept the fix that a finding prints.

use crate::advice::{Failure, Result, refusal};
use crate::diagnose::Finding;
use crate::inventory::switching::{Fabric, HostView, NicId, PortView};
use crate::providers;
use crate::providers::switching::{PortChange, PortGoal};

/// The given NICs and the NICs that are bonded with them on the switches. Fails if their API would refuse
/// the goal.
pub(super) fn with_bonds<'a>(
    fabric: &Fabric<'a>,
    host: &HostView<'a>,
    nics: &[NicId],
    goal: impl Fn(&PortView<'a>) -> PortGoal,
) -> Result<Vec<NicId>> {
    let mut all = nics.to_vec();
    for view in nics.iter().filter_map(|nic| host.port(nic)) {
        let Some(api) = view.api().and_then(providers::switch_api) else { continue };
        for member in api.bonded(fabric, view)? {
            if member.host.is_none() {
                return Err(refusal!(
                    "no NIC is known to be cabled to port {}, which is in a bond with the port of {}",
                    member.name(),
                    view.nic
                ));
            }
            if !all.iter().any(|nic| nic.is(&member.nic)) {
                all.push(member.nic.clone());
            }
        }
        api.check_without_editing(fabric, &PortChange::new(fabric, api, view.clone(), goal(view)))?;
    }
    Ok(all)
}

/// Explains why the finding has no fix: the command would be refused.
pub(super) fn refused(finding: Finding, refusal: Failure) -> Finding {
    let finding = finding.hint(format!("`switch-port` cannot fix this yet: {refusal}."));
    refusal.hints.into_iter().fold(finding, Finding::hint)
}
