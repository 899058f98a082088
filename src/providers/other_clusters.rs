//! Infrastructure clusters of any other provider, of which only the contract's endpoint is read.

use serde_json::Value;

use super::{Decoded, KindGroup, Reader, endpoint};
use crate::advice::{Result, refusal};
use crate::inventory::{Entry, InfraCluster};
use crate::object::{Body, Key, Kind, Object, json};

/// The kinds whose controllers overwrite the endpoint with their own load balancer, each with what to do
/// instead.
const OVERWRITING: [(&str, &str); 3] = [
    (
        "AWSCluster",
        "Name your own load balancer in spec.controlPlaneLoadBalancer.name, or set \
         spec.controlPlaneLoadBalancer.loadBalancerType to disabled.",
    ),
    ("GCPCluster", "To choose an internal address, set spec.loadBalancer.internalLoadBalancer.ipAddress."),
    ("HarvesterCluster", "To choose the address, use spec.loadBalancerConfig and its IP pool in Harvester."),
];

pub(super) fn reader(kind: &Kind) -> Option<Reader> {
    let is_cluster =
        kind.name().ends_with("Cluster") && kind.group().split('.').any(|it| it == "infrastructure");
    is_cluster.then(|| Reader::new(kind.clone(), KindGroup::OtherClusters, decode))
}

/// Reads the endpoint leniently, because providers deviate from the contract. What does not fit is left
/// unknown.
pub(super) fn decode(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(InfraCluster::new(object, endpoint::read(&body.whole()?))))
}

/// Refuses a provider that would replace the endpoint that it is given.
pub fn check_keeps_endpoint(key: &Key, infra: &Value) -> Result<()> {
    let has_balancer =
        json::text(infra, "/spec/controlPlaneLoadBalancer/loadBalancerType") != Some("disabled");
    match OVERWRITING.iter().find(|(kind, _)| *kind == key.kind.name() && has_balancer) {
        Some((_, advice)) => Err(refusal!(
            "cannot set the endpoint of {key}, because its infrastructure provider overwrites the \
             endpoint with the address of its own load balancer"
        )
        .hint(*advice)),
        None => Ok(()),
    }
}
