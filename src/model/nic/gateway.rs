//! Keeps a pool's gateway off a NIC while another NIC has the default route, unless the user asks for it.

use std::net::IpAddr;

use super::Intent;
use crate::inventory::{Assignment, Fleet, MachineView, Nic, Pool};
use crate::model::guest::GuestNetwork;
use crate::net::Family;

/// Where a machine's default routes are, as one of its NICs sees them.
#[derive(Default)]
pub struct GatewayChoice {
    /// The families whose default route an earlier NIC has, or may get from DHCP.
    on_earlier_nic: Vec<Family>,
    /// The families whose default route a later NIC has.
    on_later_nic: Vec<Family>,
}

impl GatewayChoice {
    /// `nics` are the machine's, and `intent` is for the one at `index`.
    pub fn new(fleet: &Fleet, view: &MachineView, nics: &[Nic], index: usize, intent: &Intent) -> Self {
        let mut choice = Self::default();
        let guest = (nics.len() > 1).then(|| GuestNetwork::with_nics(fleet, view, nics)).flatten();
        let Some((guest, nic)) = guest.zip(nics.get(index)) else { return choice };
        for family in Family::BOTH {
            let is_named = nic.gateway(family).is_some()
                || intent.gateways.iter().any(|gateway| Family::of(*gateway) == family);
            if is_named {
                continue;
            }
            if guest.earlier_default_route(index, family).is_some() {
                choice.on_earlier_nic.push(family);
            } else if guest.default_routes(family).any(|route| route.position > index) {
                choice.on_later_nic.push(family);
            }
        }
        choice
    }

    pub fn has_other_default_route(&self, family: Family) -> bool {
        self.on_earlier_nic.contains(&family) || self.on_later_nic.contains(&family)
    }

    /// The pool's gateway, if it would take the default route from an earlier NIC.
    pub fn withheld_from(&self, pool: &Pool) -> Option<IpAddr> {
        pool.gateways().find(|gateway| self.on_earlier_nic.contains(&Family::of(*gateway)))
    }

    /// An address of a pool, without a gateway that would take the default route from an earlier NIC.
    pub fn applied_to(&self, assignment: Assignment) -> Assignment {
        let is_withheld = self.on_earlier_nic.contains(&Family::of(assignment.address()));
        Assignment { gateway: assignment.gateway.filter(|_| !is_withheld), ..assignment }
    }
}
