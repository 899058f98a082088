//! Who has which address, worked out without the plugin.

use std::collections::{BTreeMap, BTreeSet};

use super::Tally;
use super::commands::Command;
use crate::support::*;

#[derive(Default)]
pub struct Users {
    /// The address of each reason, since the device outside the cluster now has it.
    reservations: BTreeMap<String, String>,
    /// A guest keeps the address that its claim once had, whatever becomes of the claim.
    guests: BTreeMap<String, String>,
    /// Every user that each address has had.
    history: BTreeMap<String, BTreeSet<String>>,
}

impl Users {
    pub fn note_reservation(&mut self, command: &Command, outcome: &Outcome) {
        if outcome.status == 0
            && let Some(reason) = &command.reason
        {
            let report = outcome.json();
            let address = text(&report["changes"][0]["addresses"][0]).to_owned();
            assert!(!address.is_empty(), "{outcome}");
            self.reservations.insert(reason.clone(), address);
        }
    }

    /// Forgets released reservations. A user who releases a reservation vouches that its device is gone.
    pub fn forget_reservations<'a>(&mut self, released: impl Iterator<Item = &'a str>) {
        released.for_each(|released| self.reservations.retain(|_, address| address != released));
    }

    pub fn check(&mut self, site: &Site, tally: &mut Tally) -> Result<(), String> {
        let uses = self.uses(site);
        let records = site.list("IPAddress");
        let mut users = BTreeMap::new();
        for (user, address) in &uses {
            if let Some(other) = users.insert(address, user) {
                return Err(format!("{user} and {other} both have {address}"));
            }
            if !records.iter().any(|record| record["spec"]["address"] == **address && !is_deleting(record)) {
                return Err(format!("{user} has {address}, which is free"));
            }
            let earlier = self.history.entry(address.clone()).or_default();
            if earlier.insert(user.clone()) && !user.starts_with("served") {
                tally.allocations += 1;
                tally.reused += usize::from(earlier.len() > 1);
            }
        }
        Ok(())
    }

    /// Each live user with its address.
    fn uses(&mut self, site: &Site) -> BTreeSet<(String, String)> {
        let mut uses: BTreeSet<_> = self.reservations.clone().into_iter().collect();
        for cluster in ["Cluster", "VSphereCluster"].into_iter().flat_map(|kind| site.list(kind)) {
            if name(&cluster) == "edge" {
                continue;
            }
            let host = cluster["spec"]["controlPlaneEndpoint"]["host"].as_str();
            uses.extend(host.map(|host| (name(&cluster).into(), host.into())));
        }
        for machine in site.list("VSphereMachine") {
            let user = name(&machine).to_owned();
            let nic = &machine["spec"]["network"]["devices"][0];
            if nic["addressesFromPools"].is_array() && !self.guests.contains_key(&user) {
                self.guests
                    .extend(site.claimed_ip(&format!("{user}-0-0")).map(|address| (user.clone(), address)));
            }
            let statics =
                items(&nic["ipAddrs"]).iter().map(|cidr| text(cidr).trim_end_matches("/24").to_owned());
            uses.extend(
                statics.chain(self.guests.get(&user).cloned()).map(|address| (user.clone(), address)),
            );
        }
        uses
    }
}
