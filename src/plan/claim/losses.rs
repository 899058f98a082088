//! What a change of NICs takes from a guest without being asked to, or leaves in without understanding it.

use crate::advice::words;
use crate::inventory::{Inventory, Nic, NicField, NicOverride};

/// `before` and `after` are all the NICs of a machine or template.
pub fn warnings(
    inventory: &Inventory,
    before: &[Nic],
    after: &[Nic],
    overrides: &[NicOverride],
) -> Vec<String> {
    let has_dhcp = |nics: &[Nic]| nics.iter().any(|nic| nic.dhcp4 || nic.dhcp6);
    let has_servers = |nic: &Nic| !nic.nameservers.is_empty() || nic.has_unreadable(NicField::Nameserver);
    let has_route = |nic: &Nic| {
        let may_route = |pool| {
            inventory.pool(pool).is_none_or(|it| it.layout.is_none() || it.gateways().next().is_some())
        };
        !nic.gateways.is_empty() || !nic.routes.is_empty() || nic.pools.iter().any(may_route)
    };
    let mut warnings = Vec::new();
    if has_dhcp(before) && !has_dhcp(after) {
        if !after.iter().any(has_servers) && !overrides.iter().any(|nic| nic.sets_nameservers) {
            let warning =
                "The name servers came from DHCP, and now the guest gets none. --dns gives it some.";
            warnings.push(warning.into());
        }
        if !after.iter().any(has_route) && after.iter().any(|nic| !nic.pools.is_empty()) {
            let warning =
                "The default route came from DHCP, and the pool has no gateway. --route gives the guest one.";
            warnings.push(warning.into());
        }
    }
    for (index, (_, nic)) in before.iter().zip(after).enumerate().filter(|(_, (old, new))| old != new) {
        if !nic.unreadable.is_empty() {
            let entries = words::join(nic.unreadable.iter().map(|(_, text)| format!("{text:?}")), " and ");
            warnings.push(format!("NIC {index} keeps {entries}, which could not be read."));
        }
    }
    warnings
}
