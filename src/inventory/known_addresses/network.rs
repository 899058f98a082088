//! Isolated networks, each of which may use the same addresses as another.

use std::net::IpAddr;

use crate::inventory::{Cluster, Inventory, Pool};
use crate::net::is_private;
use crate::object::{Key, marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Network<'a> {
    /// Everything that is not declared to be on an isolated network.
    Default,
    Declared(&'a str),
    /// A private address of this cloud cluster.
    Cloud(&'a Key),
}

impl<'a> Network<'a> {
    /// The network on which a cluster's machine or endpoint would use an address.
    pub fn of_use(
        inventory: &'a Inventory,
        namespace: &str,
        cluster: Option<&'a Cluster>,
        address: IpAddr,
    ) -> Network<'a> {
        if let Some(name) = cluster.and_then(|cluster| cluster.object.annotation(marks::NETWORK)) {
            return Network::Declared(name);
        }
        // An undeclared cluster is on the network of the pool that has its address, if only as a gateway.
        let has_gateway =
            |pool: &Pool| pool.network().is_some() && pool.gateways().any(|gateway| gateway == address);
        let pools = inventory.pools_for(namespace).filter(|it| it.can_allocate(address) || has_gateway(it));
        let mut pools = pools.map(Network::of_pool);
        if let Some(first) = pools.next() {
            return if pools.all(|other| other == first) { first } else { Network::Default };
        }
        cluster.and_then(|cluster| Self::of_cloud(cluster, address)).unwrap_or(Self::Default)
    }

    /// The cluster's own network, if it runs in a cloud, declares none, and the address is private.
    pub fn of_cloud(cluster: &'a Cluster, address: IpAddr) -> Option<Self> {
        let is_own =
            cluster.is_in_cloud && is_private(address) && cluster.object.annotation(marks::NETWORK).is_none();
        is_own.then_some(Self::Cloud(&cluster.object.key))
    }

    pub fn declared(self) -> Option<&'a str> {
        match self {
            Self::Declared(name) => Some(name),
            Self::Default | Self::Cloud(_) => None,
        }
    }

    pub fn of_pool(pool: &'a Pool) -> Self {
        pool.network().map_or(Self::Default, Self::Declared)
    }

    /// Whether one address on both could clash. Before a write, a cloud network counts as
    /// reachable from the default one: a wasted address is cheaper than a duplicate.
    pub fn meets(self, other: Network) -> bool {
        matches!((self, other), (Self::Cloud(_), Network::Default) | (Self::Default, Network::Cloud(_)))
            || self == other
    }
}
