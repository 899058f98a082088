//! Where a guest can send packets, going by what its provider will put on its NICs.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::inventory::{Assignment, DataTemplate, Inventory, NextHop, Nic, NicField, Pool, PoolSource};
use crate::net::{Family, is_local_only};
use crate::object::Key;

/// Those of one family.
#[derive(Default)]
pub struct Routes {
    /// Where a pool has several, each that the guest might get.
    pub subnets: Vec<IpNet>,
    routed: Vec<IpNet>,
    /// A gateway that is written down, but that the provider does not pass on.
    pub unused_gateway: Option<IpAddr>,
}

/// Whether a router lies in none of the subnets of its family. Single addresses rely on an on-link route.
pub fn is_off_link(router: IpAddr, subnets: &[IpNet]) -> bool {
    let mut own = subnets.iter().filter(|it| Family::of(it.addr()) == Family::of(router)).peekable();
    own.peek().is_some()
        && !is_local_only(router)
        && own.all(|it| !it.contains(&router) && it.prefix_len() < it.max_prefix_len())
}

pub fn known_pool<'a>(inventory: &'a Inventory, key: &Key) -> Option<&'a Pool> {
    inventory.pool(key).filter(|pool| pool.is_known())
}

impl Routes {
    /// Nothing where DHCP or a value that was not read could add a route. `given` has the answers of a NIC's claims.
    pub fn of_nics(
        inventory: &Inventory,
        nics: &[Nic],
        family: Family,
        given: impl Fn(usize, &Key) -> Option<Assignment>,
    ) -> Option<Self> {
        let mut routes = Self::default();
        for (index, nic) in nics.iter().enumerate() {
            let is_unread = nic.unreadable.iter().any(|(field, _)| *field != NicField::Nameserver);
            if nic.dhcp(family) || nic.is_unaddressed() || is_unread {
                return None;
            }
            let own = nic.gateway(family).map(|gateway| gateway.address);
            // A pool's gateways replace both of the NIC's, even where it has none.
            let mut gateways = Vec::from_iter(own.filter(|_| nic.pools.is_empty()));
            routes.unused_gateway = routes.unused_gateway.or(own.filter(|_| !nic.pools.is_empty()));
            routes.subnets.extend(&nic.addresses);
            for key in &nic.pools {
                if let Some(Assignment { host, gateway, .. }) = given(index, key) {
                    routes.subnets.push(host);
                    gateways.extend(gateway.map(|gateway| gateway.address));
                } else {
                    let pool = known_pool(inventory, key)?;
                    routes.subnets.extend(pool.subnets());
                    gateways.extend(pool.gateways());
                }
            }
            routes.routed.extend(gateways.into_iter().filter_map(|gateway| IpNet::new(gateway, 0).ok()));
            routes.routed.extend(nic.routes.iter().map(|route| route.to));
        }
        Some(routes)
    }

    /// The same on bare metal, where a pool's gateway counts only if a route names it.
    pub fn of_data(inventory: &Inventory, template: &DataTemplate, family: Family) -> Option<Self> {
        // Router advertisements are left on, and metadata is for the guest's own scripts.
        if family == Family::V6
            || !template.metadata_pools.is_empty()
            || !template.object.variables.is_empty()
        {
            return None;
        }
        let pool = |source: &PoolSource| known_pool(inventory, source.fixed()?);
        let mut routes = Self::default();
        for network in template.networks.iter().filter(|network| network.family == family) {
            let own = pool(network.pool.as_ref()?)?;
            routes.subnets.extend(own.subnets());
            routes.unused_gateway = routes.unused_gateway.or(own.gateways().next());
            for route in &network.routes {
                let has_hop = match &route.via {
                    Some(NextHop::GatewayOf(source)) => pool(source)?.gateways().next().is_some(),
                    _ => true,
                };
                routes.routed.extend(has_hop.then_some(route.to));
            }
        }
        Some(routes)
    }

    /// A guest with no address of the family has a fault of another kind, or gets one in a way that is not seen.
    pub fn miss(&self, address: IpAddr) -> bool {
        self.subnets.iter().any(|it| Family::of(it.addr()) == Family::of(address))
            && !self.subnets.iter().chain(&self.routed).any(|it| it.contains(&address))
    }
}
