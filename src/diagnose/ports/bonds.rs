//! `vlan-mismatch` for a bond whose objects disagree, as after a command that was killed.

use std::collections::{BTreeMap, BTreeSet};

use super::PortInScope;
use crate::advice::words;
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{BondPart, Fabric, PortConfig};
use crate::object::Key;
use crate::providers;

/// `compared` has the ports whose bonds have been compared already.
pub(super) fn split(fabric: &Fabric, port: &PortInScope, compared: &mut BTreeSet<Key>) -> Option<Finding> {
    let own = port.view.switch_port().filter(|own| !compared.contains(&own.object.key))?;
    let bond = own.config.as_ref()?.bond.as_ref()?;
    // The part on one switch can be compared even if the other switch's part is unknown.
    let keys =
        providers::switch_api(own.api)?.bond(fabric, own).unwrap_or_else(|_| vec![own.object.key.clone()]);
    let members =
        Vec::from_iter(keys.iter().filter_map(|key| fabric.switching().ports.get(key)?.config.as_ref()));
    compared.extend(keys);
    let parts = BTreeMap::from_iter(members.iter().flat_map(|it| &it.bond_parts).map(|it| (&it.key, it)));
    let parts = Vec::from_iter(parts.into_values());

    let finding = |what: &str, flags: &str, describe: &dyn Fn(&BondPart) -> Option<String>| {
        let described =
            parts.iter().filter_map(|part| Some(format!("{} {}", part.key.name, describe(part)?)));
        let message = format!(
            "the switch ports of bond {} have different {what}: {}",
            bond.path(),
            words::join(described, "; ")
        );
        Finding::new(Code::VlanMismatch, &own.object.key, message).hint(format!(
            "If a command was interrupted, run the same command again. Otherwise give the whole bond one \
             setting: run `switch-port set port/{} -n {}` with {flags}.",
            bond.name, bond.namespace
        ))
    };
    // Members need not repeat the VLANs of their bond, but then none of them does.
    let members_have_vlans = parts.iter().any(|part| part.is_member && part.setting.has_vlans());
    let has_own_vlans = |part: &BondPart| !part.is_member || members_have_vlans;
    let with_vlans = parts.iter().filter(|part| has_own_vlans(part));
    if differ(with_vlans.map(|part| (part.setting.native, part.setting.vlans()))) {
        let describe = |part: &BondPart| has_own_vlans(part).then(|| format!("has {}", part.setting));
        return Some(finding("VLANs", "--vlan, or with --native and --tagged", &describe));
    }
    if have_different_mtus(&members, &parts) {
        let describe = |part: &BondPart| {
            Some(part.setting.mtu.map_or("has the default MTU".into(), |mtu| format!("has MTU {mtu}")))
        };
        return Some(finding("MTUs", "--mtu", &describe));
    }
    if differ(parts.iter().map(|part| part.admin)) {
        let finding = finding("admin states", "--down or --up", &|part| Some(format!("is {}", part.admin)));
        // Shutting down a bond stops all its members, whatever their own objects say.
        return Some(if differ(members.iter().map(|it| it.admin)) { finding } else { finding.warning() });
    }
    None
}

/// Members need not repeat the MTU of their bond, but then none of them does.
fn have_different_mtus(members: &[&PortConfig], parts: &[&BondPart]) -> bool {
    differ(members.iter().map(|member| member.setting.mtu))
        || differ(parts.iter().filter(|part| part.is_member).map(|part| part.setting.mtu))
        || differ(parts.iter().filter_map(|part| part.setting.mtu))
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|other| other != first))
}
