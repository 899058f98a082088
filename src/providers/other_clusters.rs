//! Infrastructure clusters of any other provider, of which only the contract's endpoint is read.

use serde_json::Value;

use super::{Decoded, KindGroup, Reader, endpoint};
use crate::advice::{Result, refusal};
use crate::inventory::{Entry, InfraCluster};
use crate::object::{Body, Key, Kind, Object, json};

/// The kinds whose controllers put their own load balancer in the endpoint, and how to steer that.
const OVERWRITING: [(&str, &str); 3] = [
    (
        "AWSCluster",
        "name a load balancer of your own in spec.controlPlaneLoadBalancer.name, or set its loadBalancerType to disabled",
    ),
    ("GCPCluster", "choose an internal address with spec.loadBalancer.internalLoadBalancer.ipAddress"),
    ("HarvesterCluster", "choose the address through spec.loadBalancerConfig and its IP pool in Harvester"),
];

pub(super) fn reader(kind: &Kind) -> Option<Reader> {
    let is_cluster =
        kind.name().ends_with("Cluster") && kind.group().split('.').any(|it| it == "infrastructure");
    is_cluster.then(|| Reader::new(kind.clone(), KindGroup::OtherClusters, decode))
}

/// Providers bend the contract's shapes, and what does not fit is left unknown.
pub(super) fn decode(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(InfraCluster::new(object, endpoint::read(&body.whole()?))))
}

/// Refuses a provider that would replace the endpoint that it is given.
pub fn check_keeps_endpoint(key: &Key, infra: &Value) -> Result<()> {
    let has_balancer =
        json::text(infra, "/spec/controlPlaneLoadBalancer/loadBalancerType") != Some("disabled");
    match OVERWRITING.iter().find(|(kind, _)| *kind == key.kind.name() && has_balancer) {
        Some((_, cure)) => {
            Err(refusal!("the controller of {key} overwrites the endpoint with its own load balancer's")
                .hint(*cure))
        }
        None => Ok(()),
    }
}
