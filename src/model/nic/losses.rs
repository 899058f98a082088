//! What a change of NICs takes from a guest without being asked to.

use crate::advice::words;
use crate::inventory::{Inventory, Nic, NicField, NicOverride};
use crate::model::routes::may_have_default_route;
use crate::net::Family;

#[derive(Clone, PartialEq)]
pub struct Loss {
    /// Completes "the guest no longer gets …".
    pub setting: String,
    /// The flag that gives it back.
    pub flag: &'static str,
}

impl Loss {
    pub fn name_servers() -> Self {
        Self { setting: "name servers".into(), flag: "--dns" }
    }

    pub fn default_route() -> Self {
        Self { setting: "a default route".into(), flag: "--route" }
    }
}

/// `before` and `after` are all the NICs of a guest, and `overrides` are those of its failure domain.
pub fn of_nics(inventory: &Inventory, before: &[Nic], after: &[Nic], overrides: &[NicOverride]) -> Vec<Loss> {
    let resolves = |nics: &[Nic]| {
        let has_servers = |nic: &Nic| !nic.nameservers.is_empty() || nic.has_unreadable(NicField::Nameserver);
        nics.iter().any(|nic| nic.dhcp4 || nic.dhcp6 || has_servers(nic))
            || overrides.iter().any(|nic| nic.sets_nameservers)
    };
    let is_routed = |nics: &[Nic]| {
        let has_route = |nic| Family::BOTH.into_iter().any(|it| may_have_default_route(inventory, nic, it));
        nics.iter().any(has_route)
    };
    let mut losses = Vec::new();
    // A NIC that has no IP configuration yet may get anything.
    if after.iter().any(Nic::is_unaddressed) {
        return losses;
    }
    if resolves(before) && !resolves(after) {
        losses.push(Loss::name_servers());
    }
    if is_routed(before) && !is_routed(after) {
        losses.push(Loss::default_route());
    }
    for (index, (old, new)) in before.iter().zip(after).enumerate().filter(|(_, (_, new))| !new.no_ip) {
        if let (Some(mtu), None) = (old.mtu, new.mtu) {
            losses.push(Loss { setting: format!("MTU {mtu} on NIC {index}"), flag: "--mtu" });
        }
        let has_routes = |nic: &Nic| nic.routes.iter().any(|route| route.to.prefix_len() > 0);
        if has_routes(old) && new.routes.is_empty() && !new.has_unreadable(NicField::Route) {
            losses.push(Loss { setting: format!("routes on NIC {index}"), flag: "--route" });
        }
    }
    losses
}

/// A warning for each changed NIC that keeps values which could not be read.
pub fn unread_values(before: &[Nic], after: &[Nic]) -> Vec<String> {
    let changed = before.iter().zip(after).enumerate().filter(|(_, (old, new))| old != new);
    let unread = changed.filter(|(_, (_, nic))| !nic.unreadable.is_empty()).map(|(index, (_, nic))| {
        let values = words::join(nic.unreadable.iter().map(|(_, text)| format!("{text:?}")), " and ");
        format!("NIC {index} keeps {values}, which could not be read.")
    });
    unread.collect()
}
