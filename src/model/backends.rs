//! Chooses the addresses to which a load balancer should send a cluster's API traffic.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Serialize;

use crate::inventory::{Cluster, Endpoint, Inventory, Machine};
use crate::net::is_local_only;
use crate::providers::endpoint::DEFAULT_PORT;

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::VariantArray, strum::EnumMessage)]
#[strum(serialize_all = "lowercase")]
pub enum AddressType {
    /// A machine's InternalIP, or its ExternalIP if it has none
    #[default]
    Internal,
    /// A machine's ExternalIP
    External,
}

pub struct BackendFilter<'a> {
    pub address_type: AddressType,
    pub subnets: &'a [IpNet],
    pub port: Option<u16>,
}

#[derive(Serialize)]
pub struct Backend {
    pub machine: String,
    pub address: IpAddr,
    pub port: u16,
    pub ready: bool,
}

pub struct Backends {
    pub namespace: String,
    pub cluster: String,
    pub endpoint: Option<Endpoint>,
    /// The port on which the API servers listen.
    pub port: u16,
    pub members: Vec<Backend>,
    /// Machines that report no suitable address.
    pub unaddressed: Vec<String>,
}

pub fn choose(inventory: &Inventory, cluster: &Cluster, filter: &BackendFilter) -> Backends {
    let (key, plane) = (&cluster.object.key, inventory.control_plane(cluster));
    let port = filter.port.or(plane.map(|plane| plane.bind_port)).unwrap_or(DEFAULT_PORT);
    let mut vips: Vec<_> = plane.iter().flat_map(|plane| plane.vip_addresses()).map(|(_, vip)| vip).collect();
    let endpoint_address = cluster.address();
    vips.extend(endpoint_address);
    let machines: Vec<_> = inventory.control_plane_machines(key).collect();
    // Guests also report bridges, CNI interfaces and whichever VIP they hold.
    let oddity = |address: &IpAddr| {
        let reporters =
            machines.iter().filter(|machine| all_addresses(machine).any(|other| other == *address));
        // A Service forwards only within one family.
        let is_other_family = endpoint_address.is_some_and(|it| it.is_ipv4() != address.is_ipv4());
        let is_internal = cluster.internal_cidr(*address).is_some();
        (address.is_loopback(), is_internal, reporters.count() > 1, is_other_family)
    };
    let is_usable = |address: &IpAddr| {
        (address.is_loopback() || !is_local_only(*address) && !vips.contains(address))
            && (filter.subnets.is_empty() || filter.subnets.iter().any(|subnet| subnet.contains(address)))
    };
    let (mut members, mut unaddressed) = (Vec::new(), Vec::new());
    for machine in machines.iter().filter(|machine| !machine.object.is_deleting()) {
        let candidates = all_addresses(machine).filter(|address| {
            filter.address_type == AddressType::Internal || machine.external.contains(address)
        });
        let name = machine.object.name().to_owned();
        match candidates.filter(is_usable).min_by_key(oddity) {
            Some(address) => members.push(Backend { machine: name, address, port, ready: machine.is_ready }),
            None => unaddressed.push(name),
        }
    }
    // The first machine cannot become ready until the endpoint leads to it.
    if members.iter().all(|member| !member.ready) {
        members.iter_mut().for_each(|member| member.ready = true);
    }
    let (namespace, endpoint) = (key.namespace.clone(), cluster.endpoint.clone());
    Backends { namespace, cluster: key.name.clone(), endpoint, port, members, unaddressed }
}

fn all_addresses(machine: &Machine) -> impl Iterator<Item = IpAddr> {
    machine.internal.iter().chain(&machine.external).copied()
}
