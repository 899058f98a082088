//! Findings about ports that are configured on their own objects: VLAN limits, shutdowns and bonds.

use std::collections::BTreeSet;

use crate::advice::{Failure, Result, refusal, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{Fabric, HostView, NicId, PortState, PortView, UpDown};
use crate::object::{Key, Scope};
use crate::providers;
use crate::providers::switching::{PortChange, PortGoal};

pub(super) fn findings(fabric: &Fabric, scope: &Scope) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut compared = BTreeSet::new();
    for view in fabric.ports().filter(|view| view.config().is_some()) {
        let Some(port) = view.switch_port().filter(|port| !port.object.is_deleting()) else { continue };
        let host = view.host.and_then(|host| fabric.host(&host.object.key));
        if !host.is_some_and(|host| host.is_in(scope)) && !scope.admits(&port.object, None) {
            continue;
        }
        let key = &port.object.key;
        let name = match host {
            Some(host) => format!("{key} ({} of {})", view.nic, host.host.object.key),
            None => key.to_string(),
        };
        let all = [
            outside_limit(fabric, view, key, &name),
            link_up_despite_shutdown(view, key, &name),
            bond_with_different_vlans(fabric, view, key, &mut compared),
        ];
        found.extend(all.into_iter().flatten().map(|finding| {
            finding.cluster(host.and_then(HostView::cluster)).host(view.host.map(|host| host.object.name()))
        }));
    }
    found
}

fn outside_limit(fabric: &Fabric, view: &PortView, key: &Key, name: &str) -> Option<Finding> {
    let problem = fabric.switching().limit_violation(view.tenant()?, &view.config()?.setting.vlans())?;
    let finding = Finding::new(Code::VlanOutsideLimit, key, format!("{name}: {problem}"));
    Some(finding.hint(
        "Give the port allowed VLANs with `switch-port set`, or change the namespace's limit with \
         `switch-port limit`.",
    ))
}

fn link_up_despite_shutdown(view: &PortView, key: &Key, name: &str) -> Option<Finding> {
    let config = view.config().filter(|it| it.admin == UpDown::Down && it.link == Some(UpDown::Up))?;
    let finding = Finding::new(
        Code::PortSettingIgnored,
        key,
        format!("{name} is set to be shut down, but its link is still reported as up"),
    );
    let hint = "To make the controller read the link again, run `switch-port set` for the port with --down \
        --wait. If the link stays up, shut the port down on the switch itself.";
    (config.progress.0 != PortState::Pending).then(|| finding.warning().hint(hint))
}

fn bond_with_different_vlans(
    fabric: &Fabric,
    view: &PortView,
    key: &Key,
    compared: &mut BTreeSet<Key>,
) -> Option<Finding> {
    if compared.contains(key) {
        return None;
    }
    let port = view.switch_port()?;
    let config = view.config()?;
    let bond = config.bond.as_ref()?;
    let keys = providers::switch_api(port.api)?.bond(fabric, port).ok()?;
    let members = Vec::from_iter(
        keys.iter().filter_map(|key| Some((key, fabric.switching().ports.get(key)?.config.as_ref()?))),
    );
    compared.extend(keys.iter().cloned());
    members.iter().any(|(_, other)| !other.setting.has_vlans_of(&config.setting)).then(|| {
        let members =
            words::join(members.iter().map(|(key, it)| format!("{} has {}", key.name, it.setting)), "; ");
        Finding::new(
            Code::VlanMismatch,
            key,
            format!("the switch ports of bond {} have different VLANs: {members}", bond.path()),
        )
        .hint(format!(
            "Give the whole bond the same VLANs: run `switch-port set port/{} -n {}` with \
             --vlan, or with --native and --tagged.",
            bond.name, bond.namespace
        ))
    })
}

/// The given NICs and the NICs that are bonded with them on the switches. Fails if their API would refuse
/// the goal.
pub(super) fn with_bonds<'a>(
    fabric: &Fabric<'a>,
    host: &HostView<'a>,
    nics: &[NicId],
    goal: impl Fn(&PortView<'a>) -> PortGoal,
) -> Result<Vec<NicId>> {
    let mut all = nics.to_vec();
    for view in nics.iter().filter_map(|nic| host.port(nic)).filter(|view| view.config().is_some()) {
        let Some(api) = view.switch_port().and_then(|port| providers::switch_api(port.api)) else { continue };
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
