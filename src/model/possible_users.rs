//! Reasons why an address may be in use although no user was found.

use std::collections::HashSet;

use super::blind_spots::{AddressesToFree, BlindSpots, machines_with_unreadable_nics};
use super::{ClaimEntry, ClaimUse, moves};
use crate::inventory::{Completeness, Inventory};
use crate::net::AddressSet;
use crate::object::Key;
use crate::providers::capi;

pub(super) struct PossibleUsers<'a> {
    inventory: &'a Inventory,
    blind_spots: BlindSpots,
    /// The names of the machines whose providers' claims cannot be traced, with their namespaces.
    untraced: HashSet<(&'a str, &'a str)>,
}

impl<'a> PossibleUsers<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let keys = machines_with_unreadable_nics(inventory)
            .into_iter()
            .flat_map(|machine| [machine.key, machine.infra]);
        let untraced = keys.map(|key| (key.namespace.as_str(), key.name.as_str())).collect();
        Self { inventory, blind_spots: BlindSpots::new(inventory), untraced }
    }

    pub fn about(&self, entry: &ClaimEntry, departing_user: Option<&Key>) -> Option<ClaimUse> {
        if let Some(why) = moves::left_by_move(self.inventory, entry) {
            return Some(ClaimUse::Moved(why));
        }
        // If the user itself gives the address up, neither a similar name nor a pause is a reason for doubt.
        let of_cluster = || match departing_user {
            Some(_) => None,
            None => self.namesake(entry).or_else(|| self.pause(entry)),
        };
        let doubt = self.partial_export().or_else(|| self.hidden_user(entry, departing_user));
        doubt.or_else(of_cluster).map(ClaimUse::Unproven)
    }

    fn partial_export(&self) -> Option<String> {
        let Inventory { coverage, infra_machines, .. } = self.inventory;
        let lacks_users =
            infra_machines.is_empty() || coverage.knows(&capi::CLUSTER, "") == Completeness::NotInFiles;
        (!coverage.is_live && lacks_users)
            .then(|| "the files do not contain all Clusters and Machines".into())
    }

    /// What could have the address without saying so.
    fn hidden_user(&self, entry: &ClaimEntry, departing_user: Option<&Key>) -> Option<String> {
        let pool = self.inventory.pool(entry.pool);
        let addresses =
            &AddressSet::from_iter(entry.ip_addresses.iter().map(|ip_address| ip_address.address));
        let unused =
            AddressesToFree { addresses, network: pool.and_then(|pool| pool.network()), departing_user };
        let scope = pool.map_or(entry.pool.namespace.as_str(), |pool| pool.object.namespace());
        // A machine that has not booted yet may have been given the address too.
        let silent = || Some(&self.blind_spots.unreporting_users_of(&unused, scope).next()?.suspect.spot);
        self.blind_spots.hiding_user_of(&unused).or_else(silent).map(|spot| spot.reason.clone())
    }

    /// Providers name a claim after its machine, and a guest need not report every NIC.
    fn namesake(&self, entry: &ClaimEntry) -> Option<String> {
        let Key { namespace, name, .. } = entry.key;
        let mut heads = name.rmatch_indices('-').map(|(end, _)| &name[..end]);
        let machine = heads.find(|head| self.untraced.contains(&(namespace.as_str(), *head)))?;
        let is_traceable = !entry.owners().is_empty() || entry.purpose().is_some();
        (!is_traceable).then(|| {
            format!(
                "its claim is named after Machine {namespace}/{machine}, whose NICs the plugin cannot read"
            )
        })
    }

    fn pause(&self, entry: &ClaimEntry) -> Option<String> {
        let cluster = entry.cluster_in(self.inventory)?;
        let key = &cluster.object.key;
        cluster.is_paused.then(|| format!("{key} is paused, so `clusterctl move` may be moving its objects"))
    }
}
