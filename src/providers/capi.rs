//! Cluster API's core kinds, its kubeadm control plane's rollout settings, and clusterctl's inventory.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::Value;

use super::wire::{ApiEndpoint, MachineStatus, Reference, non_empty};
use super::{Decoded, Provider, Reader, Topic, kubeadm, topology};
use crate::inventory::{
    self, ApiServer, CLUSTER_LABEL, Cluster, Entry, Group, HealthCheck, Installed, Machine,
};
use crate::net::parse_address;
use crate::object::{Body, Key, Kind, Object, Selector, json, marks};

const CORE: &str = "cluster.x-k8s.io";
pub const CLUSTER: Kind = Kind::known(CORE, "Cluster");
pub const MACHINE: Kind = Kind::known(CORE, "Machine");
pub const MACHINE_DEPLOYMENT: Kind = Kind::known(CORE, "MachineDeployment");
pub const KUBEADM_CONTROL_PLANE: Kind = Kind::known("controlplane.cluster.x-k8s.io", "KubeadmControlPlane");

pub const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
pub const CLONED_FROM: &str = "cluster.x-k8s.io/cloned-from-name";
const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";
const TOPOLOGY_LABEL: &str = "topology.cluster.x-k8s.io/owned";
const DEFAULT_STARTUP_TIMEOUT_SECONDS: i64 = 600;
/// Where a MachineDeployment, and a v1beta2 or v1beta1 control plane, name their template.
const TEMPLATE_REFERENCES: [&str; 3] = [
    "/spec/template/spec/infrastructureRef",
    "/spec/machineTemplate/spec/infrastructureRef",
    "/spec/machineTemplate/infrastructureRef",
];

pub(super) static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 6] = [
    Reader::new(CLUSTER, Topic::Clusters, cluster),
    Reader::new(MACHINE, Topic::Machines, machine),
    Reader::new(MACHINE_DEPLOYMENT, Topic::Groups, group),
    Reader::new(KUBEADM_CONTROL_PLANE, Topic::Groups, group),
    Reader::new(Kind::known(CORE, "MachineHealthCheck"), Topic::HealthChecks, health_check),
    Reader::new(Kind::known("clusterctl.cluster.x-k8s.io", "Provider"), Topic::Installed, installed),
];

fn cluster(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        paused: Value,
        control_plane_endpoint: ApiEndpoint,
        infrastructure_ref: Reference,
        control_plane_ref: Reference,
        cluster_network: Networks,
        topology: Topology,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Networks {
        pods: Blocks,
        services: Blocks,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Blocks {
        /// Text in a template whose variables are not filled in.
        cidr_blocks: Value,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Topology {
        class: Option<String>,
        class_ref: Reference,
    }
    let spec: Spec = body.spec()?;
    let cidrs = |blocks: Blocks| {
        json::items(&blocks.cidr_blocks, "").iter().filter_map(|block| block.as_str()?.parse().ok()).collect()
    };
    let class = spec.topology.class.or(non_empty(spec.topology.class_ref.name));
    let in_variables = if class.is_some() { topology::stock_address(&body.whole()?) } else { None };
    let noted = || parse_address(object.annotation(marks::ENDPOINT_ADDRESS)?).ok();
    Ok(Entry::new(Cluster {
        is_paused: spec.paused == true || inventory::is_paused(&object),
        has_started: has_started(&body.status()?),
        endpoint: spec.control_plane_endpoint.read(),
        intended_address: in_variables.or_else(noted),
        infrastructure: spec.infrastructure_ref.key(object.namespace()),
        control_plane: spec.control_plane_ref.key(object.namespace()),
        class,
        pod_cidrs: cidrs(spec.cluster_network.pods),
        service_cidrs: cidrs(spec.cluster_network.services),
        object,
    }))
}

/// Whether the status of a Cluster or a control plane says that the first API server has come up.
pub(super) fn has_started(status: &Value) -> bool {
    let flags = ["/initialized", "/controlPlaneReady", "/initialization/controlPlaneInitialized"];
    flags.iter().any(|flag| status.pointer(flag).is_some_and(|flag| flag == true))
        || has_condition(status, "ControlPlaneInitialized", "True")
}

fn has_condition(status: &Value, name: &str, state: &str) -> bool {
    json::items(status, "/conditions").iter().any(|condition| {
        json::text(condition, "/type") == Some(name) && json::text(condition, "/status") == Some(state)
    })
}

/// Reads Machines for a load balancer, which needs the type of each address.
pub const API_SERVERS: Reader = Reader::new(MACHINE, Topic::Machines, api_server);

fn api_server(object: Object, body: Body) -> Decoded {
    let (spec, status): (Value, Value) = (body.spec()?, body.status()?);
    let of_type = |name| {
        let entries = json::items(&status, "/addresses").iter();
        let entries = entries.filter(|entry| json::text(entry, "/type") == Some(name));
        entries.filter_map(|entry| parse_address(json::text(entry, "/address")?).ok()).collect()
    };
    let is_unhealthy = ["NodeHealthy", "NodeReady"].iter().any(|name| has_condition(&status, name, "False"));
    Ok(Entry::new(ApiServer {
        cluster: json::text(&spec, "/clusterName").unwrap_or_default().to_owned(),
        internal: of_type("InternalIP"),
        external: of_type("ExternalIP"),
        is_ready: json::text(&status, "/nodeRef/name").is_some() && !is_unhealthy,
        object,
    }))
}

fn machine(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        cluster_name: String,
        infrastructure_ref: Reference,
        failure_domain: String,
        #[serde(rename = "providerID")]
        provider_id: String,
    }
    let (spec, status): (Spec, MachineStatus) = (body.spec()?, body.status()?);
    let has_booted = !spec.provider_id.is_empty() || status.is_provisioned();
    Ok(Entry::new(Machine {
        cluster: spec.cluster_name,
        infrastructure: spec.infrastructure_ref.key(object.namespace()),
        failure_domain: non_empty(spec.failure_domain),
        has_booted,
        reported: status.reported(),
        complaint: super::wire::complaint(body, has_booted),
        object,
    }))
}

fn group(object: Object, body: Body) -> Decoded {
    let document: Value = body.whole()?;
    let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| document.pointer(pointer));
    let template = first(&TEMPLATE_REFERENCES).map(Reference::deserialize).transpose()?;
    let replicas = first(&["/spec/replicas"])
        .and_then(Value::as_u64)
        .map_or(1, |replicas| replicas.try_into().unwrap_or(u32::MAX));
    let strategy = first(&["/spec/rollout/strategy", "/spec/strategy", "/spec/rolloutStrategy"]);
    let rolls_on_delete =
        strategy.and_then(|strategy| strategy.get("type")).is_some_and(|kind| kind == "OnDelete");
    let surge = match strategy
        .and_then(|strategy| IntOrString::deserialize(strategy.pointer("/rollingUpdate/maxSurge")?).ok())
    {
        _ if rolls_on_delete => 0,
        Some(IntOrString::Int(surge)) => surge.try_into().unwrap_or(0),
        Some(IntOrString::String(text)) => match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().map_or(1, |percent| replicas.saturating_mul(percent).div_ceil(100))
            }
            None => text.parse().unwrap_or(1),
        },
        None => 1,
    };
    let owner =
        object.owners.iter().find(|owner| owner.kind == CLUSTER.name()).map(|owner| owner.name.as_str());
    let cluster =
        first(&["/spec/clusterName"]).and_then(Value::as_str).or(object.label(CLUSTER_LABEL)).or(owner);
    Ok(Entry::new(Group {
        cluster: cluster.map(str::to_owned),
        template: template.and_then(|template| template.key(object.namespace())),
        failure_domain: json::text(&document, "/spec/template/spec/failureDomain").map(str::to_owned),
        replicas,
        surge,
        rolls_on_delete,
        is_class_managed: object.labels.contains_key(TOPOLOGY_LABEL),
        control_plane: (object.key.kind == KUBEADM_CONTROL_PLANE).then(|| kubeadm::read(&document)),
        object,
    }))
}

fn health_check(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        cluster_name: String,
        selector: LabelSelector,
        node_startup_timeout: Option<String>,
        checks: Checks,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Checks {
        node_startup_timeout_seconds: Option<i64>,
    }
    let spec: Spec = body.spec()?;
    let duration = spec
        .node_startup_timeout
        .map(|text| text.parse().map_or(0, |duration: jiff::SignedDuration| duration.as_secs()));
    Ok(Entry::new(HealthCheck {
        object,
        cluster: spec.cluster_name,
        selector: Selector::from_spec(spec.selector),
        startup_timeout_seconds: spec
            .checks
            .node_startup_timeout_seconds
            .or(duration)
            .unwrap_or(DEFAULT_STARTUP_TIMEOUT_SECONDS),
    }))
}

fn installed(object: Object, body: Body) -> Decoded {
    #[derive(Deserialize)]
    struct Provider {
        #[serde(default)]
        version: String,
    }
    Ok(Entry::new(Installed { version: body.whole::<Provider>()?.version, object }))
}

/// Whether a Machine is one of a group's.
pub fn is_member(machine: &Object, group: &Group) -> bool {
    let key = &group.object.key;
    let is_deployed = key.kind == MACHINE_DEPLOYMENT && machine.label(DEPLOYMENT_LABEL) == Some(&key.name);
    let is_controller = key.kind == KUBEADM_CONTROL_PLANE
        && machine.labels.contains_key(CONTROL_PLANE_LABEL)
        && machine.label(CLUSTER_LABEL) == group.cluster.as_deref();
    machine.namespace() == key.namespace
        && (is_deployed || is_controller || machine.owner_keys().any(|owner| owner == *key))
}

/// Makes a group use another template of the same kind.
pub fn repoint(group: &mut Value, template: &str) {
    let pointer = TEMPLATE_REFERENCES.into_iter().find(|pointer| group.pointer(pointer).is_some());
    if let Some(reference) = pointer.and_then(|pointer| group.pointer_mut(pointer)) {
        json::set(reference, &["name"], template);
    }
}

/// The template from which a group makes its machines.
pub fn template_of(group: &Value, namespace: &str) -> Option<Key> {
    TEMPLATE_REFERENCES.iter().find_map(|pointer| Reference::at(group, pointer))?.key(namespace)
}

/// The Secret that a control plane writes as soon as it has an endpoint.
pub fn kubeconfig_secret(cluster: &Key) -> Key {
    cluster.sibling(Kind::known("", "Secret"), format!("{}-kubeconfig", cluster.name))
}

/// Whether a control plane or infrastructure kind supplies the endpoint itself: a cloud's service
/// such as AKS or EKS, or API servers that run as pods.
pub fn is_hosted(kind: &Kind) -> bool {
    const IN_PODS: [&str; 3] = ["KamajiControlPlane", "K0smotronControlPlane", "HostedControlPlane"];
    IN_PODS.contains(&kind.name()) || kind.name().contains("Managed") || kind.name().starts_with("ROSA")
}

/// Whether the kind is a provider's cluster, control plane or pool of machines.
pub fn is_cluster_part(kind: &Kind) -> bool {
    kind.group().ends_with(CORE)
        && ["Cluster", "ControlPlane", "MachinePool"].iter().any(|role| kind.name().ends_with(role))
}

/// The port on which some providers' load balancers listen and forward.
pub fn api_server_port(cluster: &Value) -> Option<u16> {
    super::wire::port(cluster.pointer("/spec/clusterNetwork/apiServerPort")?)
}

pub fn set_api_server_port(cluster: &mut Value, port: u16) {
    if api_server_port(cluster).unwrap_or(kubeadm::DEFAULT_PORT) != port {
        json::set(cluster, &["spec", "clusterNetwork", "apiServerPort"], port);
    }
}

/// Whether objects of a kind configure a cluster's machines or add-ons, and so may repeat its endpoint.
pub fn configures_clusters(kind: &Kind) -> bool {
    match kind.group() {
        "" => kind.name() == "ConfigMap",
        "addons.cluster.x-k8s.io" => kind.name() == "HelmChartProxy",
        "bootstrap.cluster.x-k8s.io" => kind.name().ends_with("Template"),
        group => group == super::wire::INFRASTRUCTURE && kind.name().ends_with("MachineTemplate"),
    }
}
