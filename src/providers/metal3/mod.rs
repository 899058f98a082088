//! Metal3: its IPAM provider, its machines, and the data that is rendered for them.

mod data_template;
mod guest;
mod ipam;
mod machine;
mod mtu;
mod networks;
mod pool;

use super::contract::{self, INFRASTRUCTURE};
use super::endpoint::OnPremises;
use super::switching::DATA_TEMPLATE;
use super::{FinalizerOwner, KindGroup, Provider, Reader};
use crate::inventory::claim_user;
use crate::object::Kind;

const IPAM_GROUP: &str = "ipam.metal3.io";
const POOL: Kind = Kind::known(IPAM_GROUP, "IPPool");
const CLAIM: Kind = Kind::known(IPAM_GROUP, "IPClaim");
const ADDRESS: Kind = Kind::known(IPAM_GROUP, "IPAddress");
const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "Metal3Cluster");
const DATA_CLAIM: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataClaim");
const DATA: Kind = Kind::known(INFRASTRUCTURE, "Metal3Data");
const VARIABLES: &[&str] = &["CLUSTER_APIENDPOINT_HOST", "CLUSTER_APIENDPOINT_PORT"];

pub(super) static PROVIDER: Provider = Provider {
    ipam: Some(&ipam::Metal3),
    bare_metal: Some(&networks::Networks),
    render: guest::render,
    endpoints: &[(CLUSTER, &OnPremises { name: "metal3", variables: VARIABLES })],
    finalizers: &[
        ("ipam.metal3.io/ipaddressclaim", FinalizerOwner::Ipam("metal3")),
        ("ipam.metal3.io/ipaddress", FinalizerOwner::Ipam("metal3")),
        ("ipclaim.ipam.metal3.io", FinalizerOwner::Ipam("metal3")),
        ("ipaddress.ipam.metal3.io", FinalizerOwner::Ipam("metal3")),
        ("metal3data.infrastructure.cluster.x-k8s.io", FinalizerOwner::Consumer(DATA)),
    ],
    namesake: |claim, pool| Some(claim.sibling(DATA, claim_user(&claim.name, pool)?)),
    ..Provider::reading(&READERS)
};
static READERS: [Reader; 9] = [
    Reader::new(POOL, KindGroup::Pools, pool::decode).shapes(pool::SHAPES),
    Reader::new(CLAIM, KindGroup::Claims, ipam::claim),
    Reader::new(ADDRESS, KindGroup::IpAddresses, ipam::address),
    Reader::new(CLUSTER, KindGroup::InfraClusters, contract::infra_cluster),
    Reader::new(Kind::known(INFRASTRUCTURE, "Metal3Machine"), KindGroup::InfraMachines, machine::machine),
    Reader::new(
        Kind::known(INFRASTRUCTURE, "Metal3MachineTemplate"),
        KindGroup::Templates,
        machine::template,
    ),
    Reader::new(DATA_TEMPLATE, KindGroup::DataTemplates, data_template::decode).shapes(data_template::SHAPES),
    Reader::new(DATA, KindGroup::Links, machine::link),
    Reader::new(DATA_CLAIM, KindGroup::Links, machine::link),
];
