//! Keeps a pool's gateway off a NIC while another NIC has the default route, unless the user asks for it.

use std::net::IpAddr;

use ipnet::IpNet;

use super::Intent;
use crate::inventory::{Assignment, Fleet, MachineView, Nic, Pool};
use crate::model::guest::GuestNetwork;
use crate::net::Family;

/// Which of a Machine's other NICs have its default routes.
#[derive(Default)]
pub struct GatewayChoice {
    /// The families whose default route an earlier NIC has, or may get from DHCP.
    on_earlier_nic: Vec<Family>,
    /// The families whose default route a later NIC has.
    on_later_nic: Vec<Family>,
    /// The families whose default route is kept for an earlier NIC that has no IP configuration yet.
    kept_for_waiting_nic: Vec<Family>,
    endpoint: Option<IpAddr>,
}

impl GatewayChoice {
    /// `nics` are the Machine's NICs, and `intent` is for the NIC at `index`.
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
            } else if nics.iter().take(index).any(Nic::is_unaddressed) {
                choice.kept_for_waiting_nic.push(family);
            }
        }
        choice.endpoint = guest.endpoint.map(|endpoint| endpoint.address);
        choice
    }

    /// Whether a static address in this subnet is to go without its pool's gateway.
    pub fn has_other_default_route(&self, subnet: IpNet) -> bool {
        self.belongs_to_earlier_nic(subnet) || self.on_later_nic.contains(&Family::of(subnet.addr()))
    }

    /// The pool's gateway, if it would take the default route from an earlier NIC.
    pub fn withheld_from(&self, pool: &Pool) -> Option<IpAddr> {
        let is_withheld = pool.subnets().all(|subnet| self.belongs_to_earlier_nic(subnet));
        if is_withheld { pool.gateways().next() } else { None }
    }

    /// An address of a pool, without a gateway that would take the default route from an earlier NIC.
    pub fn applied_to(&self, assignment: Assignment) -> Assignment {
        if self.belongs_to_earlier_nic(assignment.host) {
            Assignment { gateway: None, ..assignment }
        } else {
            assignment
        }
    }

    /// Whether the default route for this subnet's family belongs to an earlier NIC. A NIC on the endpoint's
    /// subnet is the Machine's main NIC, so it need not yield to a NIC that has no IP configuration yet.
    fn belongs_to_earlier_nic(&self, subnet: IpNet) -> bool {
        let family = Family::of(subnet.addr());
        let has_endpoint = self.endpoint.is_some_and(|endpoint| subnet.contains(&endpoint));
        self.on_earlier_nic.contains(&family) || self.kept_for_waiting_nic.contains(&family) && !has_endpoint
    }
}
