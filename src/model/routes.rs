//! Where a guest can send packets, going by what its provider will put on its NICs.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::inventory::{
    Assignment, Cluster, DataTemplate, Generated, Inventory, Network, NextHop, Nic, NicField, Pool,
    PoolSource,
};
use crate::net::{AddressSet, Family, is_local_only};
use crate::object::Key;

/// Those of one family.
#[derive(Default, PartialEq)]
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

/// A router that is on none of the subnets from which it is used.
pub struct OffLink {
    pub router: IpAddr,
    pub subnets: Vec<IpNet>,
}

impl OffLink {
    pub fn find(routers: impl IntoIterator<Item = IpAddr>, subnets: Vec<IpNet>) -> Option<Self> {
        let router = routers.into_iter().find(|router| is_off_link(*router, &subnets))?;
        Some(Self { router, subnets })
    }
}

pub fn off_link_gateway(pool: &Pool) -> Option<OffLink> {
    let mut segments = pool.layout.iter().filter(|_| pool.invalid.is_none()).flat_map(|it| &it.segments);
    segments.find_map(|segment| OffLink::find([segment.gateway.as_ref()?.address], vec![segment.subnet()?]))
}

/// A NIC's own gateway is not used beside a pool, whose gateway is judged with the pool.
pub fn off_link_router(inventory: &Inventory, nic: &Nic) -> Option<OffLink> {
    let pools = nic.pools.iter().map(|pool| known_pool(inventory, pool)).collect::<Option<Vec<_>>>()?;
    let subnets = pools.into_iter().flat_map(Pool::subnets).chain(nic.addresses.iter().copied());
    let is_known = |router: &IpAddr| {
        let family = Family::of(*router);
        let sources = [NicField::Address, NicField::Sources, NicField::Dhcp(family)];
        !nic.dhcp(family)
            && nic.generated != Generated::Unknown
            && sources.iter().all(|it| !nic.has_unreadable(*it))
    };
    let own = nic.gateway_addresses().filter(|_| nic.pools.is_empty());
    OffLink::find(own.chain(nic.routes.iter().map(|route| route.via)).filter(is_known), subnets.collect())
}

/// Addresses for a cluster's machines that lie in its pod or service CIDR.
pub struct CidrOverlap {
    /// "pod" or "service".
    pub role: &'static str,
    pub cidr: IpNet,
    pub addresses: AddressSet,
}

pub fn cidr_overlap(cluster: &Cluster, addresses: &AddressSet) -> Option<CidrOverlap> {
    cluster.internal_cidrs.iter().find_map(|&(role, cidr)| {
        let addresses = addresses.intersection(&AddressSet::from_iter([cidr]));
        // A cloud's CNI may give pods addresses of the nodes' own subnet.
        let is_clash = Network::of_cloud(cluster, addresses.lowest()?).is_none();
        is_clash.then_some(CidrOverlap { role, cidr, addresses })
    })
}

/// The gateway that a NIC gives its guest. A pool's gateways replace both of the NIC's own, even where the
/// pool has none. `given` has the answers of the NIC's claims.
fn default_gateway(
    inventory: &Inventory,
    nic: &Nic,
    family: Family,
    given: impl Fn(&Key) -> Option<Assignment>,
) -> Option<IpAddr> {
    if nic.pools.is_empty() {
        return nic.gateway(family).map(|gateway| gateway.address);
    }
    let mut gateways = nic.pools.iter().flat_map(|key| match given(key) {
        Some(assignment) => Vec::from_iter(assignment.gateway.map(|gateway| gateway.address)),
        None => inventory.pool(key).into_iter().flat_map(Pool::gateways).collect(),
    });
    gateways.find(|gateway| Family::of(*gateway) == family)
}

/// The NICs that are known to have a gateway of the family, by index. What DHCP offers is not known.
pub fn default_gateways(
    inventory: &Inventory,
    nics: &[Nic],
    family: Family,
    given: impl Fn(usize, &Key) -> Option<Assignment>,
) -> BTreeMap<usize, IpAddr> {
    let gateway =
        |(index, nic)| Some((index, default_gateway(inventory, nic, family, |pool| given(index, pool))?));
    nics.iter().enumerate().filter_map(gateway).collect()
}

/// Whether the NIC gives its guest a default route, or may through something that is not known.
pub fn may_have_default_route(inventory: &Inventory, nic: &Nic, family: Family) -> bool {
    let is_unknown = nic.dhcp(family)
        || nic.generated == Generated::Unknown
        || nic.unreadable.iter().any(|(field, _)| *field != NicField::Nameserver)
        || nic.pools.iter().any(|pool| known_pool(inventory, pool).is_none());
    is_unknown
        || default_gateway(inventory, nic, family, |_| None).is_some()
        || nic.routes.iter().any(|route| route.to.prefix_len() == 0 && Family::of(route.via) == family)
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
            routes.unused_gateway = routes.unused_gateway.or(own.filter(|_| !nic.pools.is_empty()));
            routes.subnets.extend(&nic.addresses);
            for key in &nic.pools {
                match given(index, key) {
                    Some(assignment) => routes.subnets.push(assignment.host),
                    None => routes.subnets.extend(known_pool(inventory, key)?.subnets()),
                }
            }
            let gateway = default_gateway(inventory, nic, family, |pool| given(index, pool));
            routes.routed.extend(gateway.and_then(|gateway| IpNet::new(gateway, 0).ok()));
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
