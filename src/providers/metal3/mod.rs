//! Metal3: its IPAM provider, and the objects that lead from a claim to its machine.

mod ipam;
mod machine;
mod pool;

use super::endpoint::{EndpointProvider, OnPremises};
use super::wire::{self, INFRASTRUCTURE};
use super::{Provider, Reader, Topic};
use crate::object::Kind;

const IPAM_GROUP: &str = "ipam.metal3.io";
const POOL: Kind = Kind::known(IPAM_GROUP, "IPPool");
const CLAIM: Kind = Kind::known(IPAM_GROUP, "IPClaim");
const ADDRESS: Kind = Kind::known(IPAM_GROUP, "IPAddress");
const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "Metal3Cluster");
const DATA_CLAIM: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataClaim");

pub(super) static PROVIDER: Provider =
    Provider { ipam: Some(&ipam::Metal3), endpoints: &ENDPOINTS, ..Provider::reading(&READERS) };
static ENDPOINTS: [(Kind, &dyn EndpointProvider); 1] = [(
    CLUSTER,
    &OnPremises { name: "metal3", variables: ["CLUSTER_APIENDPOINT_HOST", "CLUSTER_APIENDPOINT_PORT"] },
)];
static READERS: [Reader; 7] = [
    Reader::new(POOL, Topic::Pools, pool::decode),
    Reader::new(CLAIM, Topic::Claims, ipam::claim),
    Reader::new(ADDRESS, Topic::Records, ipam::address),
    Reader::new(CLUSTER, Topic::InfraClusters, wire::infra_cluster),
    Reader::new(Kind::known(INFRASTRUCTURE, "Metal3Machine"), Topic::InfraMachines, machine::machine),
    Reader::new(Kind::known(INFRASTRUCTURE, "Metal3Data"), Topic::Links, machine::link),
    Reader::new(DATA_CLAIM, Topic::Links, machine::link),
];
