//! Control planes that supply the endpoint themselves: API servers that run as pods, and clouds' services.

use std::net::IpAddr;

use serde_json::Value;

use super::GROUP;
use crate::advice::{Failure, refusal};
use crate::inventory::{Endpoint, Entry, Host, InfraCluster};
use crate::net::parse_address;
use crate::object::{Body, Key, Kind, Object, json};
use crate::providers::{Decoded, KindGroup, Provider, Reader, contract, endpoint};

const KAMAJI: Kind = Kind::known(GROUP, "KamajiControlPlane");
const K0SMOTRON: Kind = Kind::known(GROUP, "K0smotronControlPlane");
const K0SMOTRON_PORT: u16 = 30443;
/// The suffixes of the annotations with which a Service requests addresses from MetalLB, kube-vip or Cilium.
const ADDRESS_REQUESTS: [&str; 2] = ["/loadbalancerips", "lbipam.cilium.io/ips"];
/// The kinds in which Kamaji does not overwrite a different endpoint. It reports an error for all but the
/// Cluster.
const COMPARED_BY_KAMAJI: [&str; 6] = [
    "Cluster",
    "Metal3Cluster",
    "MetalStackCluster",
    "ProxmoxCluster",
    "TinkerbellCluster",
    "VSphereCluster",
];

pub static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 2] = [
    Reader::new(KAMAJI, KindGroup::OtherClusters, kamaji),
    Reader::new(K0SMOTRON, KindGroup::OtherClusters, k0smotron),
];

fn kamaji(object: Object, body: Body) -> Decoded {
    let plane: Value = body.whole()?;
    let text = |field: &str| json::text(&plane, &format!("/spec/network/{field}"));
    let routed = text("ingress/hostname").or(text("gateway/hostname")).and_then(|it| it.parse().ok());
    let direct = text("serviceAddress").map(|host| Endpoint { host: Host::read(host), port: None });
    let own =
        ["serviceAddress", "advertiseAddress"].into_iter().filter_map(|it| parse_address(text(it)?).ok());
    Ok(Entry::new(InfraCluster {
        other_addresses: own.chain(requested(&plane, "/spec/network/serviceAnnotations")).collect(),
        borrows_address: text("serviceType").is_some_and(|it| it != "LoadBalancer"),
        ..InfraCluster::new(
            object,
            routed.or(direct).map_or_else(|| endpoint::read(&plane), |given| Some(filled(given, &plane))),
        )
    }))
}

/// Adds the port that the Kamaji controller has written for this host.
fn filled(given: Endpoint, plane: &Value) -> Endpoint {
    endpoint::read(plane).filter(|noted| noted.host == given.host).unwrap_or(given)
}

fn k0smotron(object: Object, body: Body) -> Decoded {
    let plane: Value = body.whole()?;
    let at = |host, port, stock| {
        let port = plane.pointer(port).and_then(contract::port).or(Some(stock));
        Some(Endpoint { host: Host::read(json::text(&plane, host)?), port })
    };
    let direct = at("/spec/externalAddress", "/spec/service/apiPort", K0SMOTRON_PORT);
    let own = direct.as_ref().and_then(Endpoint::address).into_iter();
    Ok(Entry::new(InfraCluster {
        other_addresses: own.chain(requested(&plane, "/spec/service/annotations")).collect(),
        borrows_address: json::text(&plane, "/spec/service/type") != Some("LoadBalancer"),
        ..InfraCluster::new(object, at("/spec/ingress/apiHost", "/spec/ingress/port", 443).or(direct))
    }))
}

fn requested(plane: &Value, annotations: &str) -> Vec<IpAddr> {
    let all = plane.pointer(annotations).and_then(Value::as_object).into_iter().flatten();
    let requests =
        all.filter(|(key, _)| ADDRESS_REQUESTS.iter().any(|end| key.to_lowercase().ends_with(end)));
    let lists = requests.filter_map(|(_, list)| list.as_str());
    lists.flat_map(|list| list.split(',')).filter_map(|it| parse_address(it.trim()).ok()).collect()
}

/// Whether a control plane or infrastructure kind supplies the endpoint.
pub fn is_hosted(kind: &Kind) -> bool {
    let name = kind.name();
    [KAMAJI.name(), K0SMOTRON.name(), "HostedControlPlane"].contains(&name)
        || name.contains("Managed")
        || name.starts_with("ROSA")
}

/// Whether the control plane replaces whatever endpoint a Cluster, or such an infrastructure cluster, has.
pub fn overwrites(plane: &Kind, object_with_endpoint: &Kind) -> bool {
    is_hosted(plane) && !(*plane == KAMAJI && COMPARED_BY_KAMAJI.contains(&object_with_endpoint.name()))
}

/// The error for a cluster with a hosted control plane, which names the fields that do set its endpoint.
pub fn refusal(cluster: &Key, part: &Key) -> Failure {
    let fields = if part.kind == KAMAJI {
        "spec.network.serviceAddress. If spec.network.ingress.hostname or spec.network.gateway.hostname \
         is set, it takes precedence. The port comes from the Cluster's \
         spec.clusterNetwork.apiServerPort"
    } else if part.kind == K0SMOTRON {
        "spec.externalAddress and spec.service.apiPort. If spec.ingress.apiHost is set, it takes \
         precedence. These fields do not assign the address to the Service, so also request it from your \
         load balancer"
    } else {
        return refusal!(
            "cannot set the endpoint of {cluster}, because it has a hosted control plane ({}), and the \
             hosting service chooses the endpoint",
            part.kind
        )
        .hint("For private access or a custom DNS name, use the settings of the hosting service.");
    };
    refusal!(
        "cannot set the endpoint of {cluster}, because its hosted control plane sets the endpoint itself"
    )
    .hint(format!("In {part}, set {fields}."))
    .hint("To check and reserve an address first, use `byo-endpoint --reserve-only`.")
}
