//! What `byo-endpoint` needs to know about a kind of infrastructure cluster.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;

use super::contract::ApiEndpoint;
use crate::advice::{Note, Result};
use crate::inventory::{ClusterParts, Definition, Endpoint, Host, Inventory};
use crate::object::{Key, json, marks};

pub use super::vip::may_serve_anything;

pub const DEFAULT_PORT: u16 = 6443;
pub const FIELD: &str = "spec.controlPlaneEndpoint";

/// How the traffic reaches the API servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray, strum::EnumMessage)]
#[strum(serialize_all = "kebab-case")]
pub enum EndpointMode {
    /// Your own load balancer; no Octavia, no floating IP (OpenStack)
    ExternalLb,
    /// A fixed IP that kube-vip or keepalived holds (OpenStack)
    Vip,
    /// A floating IP on one node (OpenStack)
    FloatingIp,
    /// An Octavia load balancer (OpenStack)
    Octavia,
    /// A public load balancer on your public IP (Azure)
    Public,
    /// An internal load balancer on a private address (Azure)
    Internal,
}

/// The endpoint that a cluster is to have.
#[derive(Clone, Debug)]
pub struct EndpointSpec {
    pub host: Host,
    pub port: u16,
    /// The host itself, or the address behind its name.
    pub address: Option<IpAddr>,
    pub mode: Option<EndpointMode>,
    pub public_ip_name: Option<String>,
    /// Further names for the certificate.
    pub sans: Vec<Host>,
    /// The API servers are to advertise the address.
    pub advertises: bool,
}

/// What answers on the endpoint's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ServedBy {
    /// The nodes, if they run kube-vip or keepalived, or else a load balancer of the user's.
    NodesOrUser,
    /// The nodes, which must run kube-vip or keepalived.
    Nodes,
    /// A load balancer of the user's.
    User,
    /// The provider, which forwards to the same port.
    Provider,
    /// The same, but not for the nodes behind it.
    ProviderForOthers,
}

impl ServedBy {
    pub fn may_be_nodes(self) -> bool {
        matches!(self, Self::Nodes | Self::NodesOrUser)
    }

    pub fn is_provider(self) -> bool {
        matches!(self, Self::Provider | Self::ProviderForOthers)
    }
}

/// `infra` is always the document of the infrastructure cluster.
pub trait EndpointProvider: Sync {
    /// As `clusterctl init --infrastructure` spells it.
    fn name(&self) -> &'static str;

    /// Whether it never makes an endpoint itself.
    fn awaits_endpoint(&self) -> bool {
        false
    }

    /// The variables for the host and, unless that is fixed, the port in its stock cluster templates.
    fn variables(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// The default comes first.
    fn modes(&self) -> &'static [EndpointMode] {
        &[]
    }

    /// `address` is to be the endpoint's host.
    fn default_mode(&self, _infra: &Value, _address: Option<IpAddr>) -> Option<EndpointMode> {
        self.modes().first().copied()
    }

    fn served_by(&self, _wanted: &EndpointSpec) -> ServedBy {
        ServedBy::NodesOrUser
    }

    /// The name by which the provider has nodes reach an address.
    fn name_for_address(&self, _infra: &Value, _cluster: &str, _mode: Option<EndpointMode>) -> Option<Host> {
        None
    }

    /// The hosts that stand for the endpoint in its other fields, and that this mode gives up.
    fn implied_hosts(&self, _infra: &Value, _cluster: &str, _mode: Option<EndpointMode>) -> Vec<Host> {
        Vec::new()
    }

    /// The port that it uses while the endpoint has none.
    fn own_port(&self, _infra: &Value) -> Option<u16> {
        None
    }

    /// Whether its load balancer takes its port from the Cluster's `apiServerPort`.
    fn uses_api_server_port(&self) -> bool {
        false
    }

    /// Refuses an endpoint that cannot work.
    fn check(&self, _infra: &Value, _wanted: &EndpointSpec) -> Result<()> {
        Ok(())
    }

    fn write(&self, infra: &mut Value, wanted: &EndpointSpec) {
        write(infra, wanted);
    }

    /// Why an object that exists cannot be changed so: its webhook would refuse, or nothing would follow.
    fn forbids(&self, _before: &Value, _after: &Value) -> Option<String> {
        None
    }

    /// Changes what the control plane's machine template needs, if the mode needs anything.
    fn template_edit(&self, _wanted: &EndpointSpec) -> Option<TemplateEdit> {
        None
    }

    /// Does what a running cluster still allows to keep teardown from deleting the address.
    fn protect(&self, _infra: &mut Value, _address: IpAddr) {}

    /// The risks and warnings of an edit of the infrastructure cluster, beyond what `check` finds in its result.
    fn notes(&self, _inventory: &Inventory, _edit: &InfraEdit) -> Vec<Note> {
        Vec::new()
    }
}

/// An infrastructure cluster, before and after it gets its endpoint.
pub struct InfraEdit<'a> {
    pub key: &'a Key,
    pub before: &'a Value,
    pub after: &'a Value,
    pub wanted: &'a EndpointSpec,
}

/// Gets a template, the new address, and the one that it replaces.
pub type TemplateEdit = fn(&mut Value, IpAddr, Option<IpAddr>);

/// A provider that has only the contract's fields, and leaves the address to the user.
pub(super) struct OnPremises {
    pub name: &'static str,
    pub variables: &'static [&'static str],
}

impl EndpointProvider for OnPremises {
    fn name(&self) -> &'static str {
        self.name
    }

    fn awaits_endpoint(&self) -> bool {
        true
    }

    fn variables(&self) -> Option<&'static [&'static str]> {
        Some(self.variables)
    }
}

/// Any provider of which nothing but the contract is known.
pub struct Generic;

impl EndpointProvider for Generic {
    fn name(&self) -> &'static str {
        "this provider"
    }

    fn notes(&self, _: &Inventory, edit: &InfraEdit) -> Vec<Note> {
        let warning = format!(
            "Only the contract's generic fields are written for {}. It is unverified whether the provider honours them, builds a load balancer of its own, or deletes the address with the cluster.",
            edit.key.kind.qualified()
        );
        vec![Note::Warning(warning.into())]
    }
}

impl EndpointSpec {
    pub fn is_reached_by(&self, host: &Host) -> bool {
        *host == self.host || host.address().is_some_and(|address| Some(address) == self.address)
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { host: self.host.clone(), port: Some(self.port) }
    }
}

/// The endpoint in the contract's field of a Cluster or an infrastructure cluster.
pub fn read(document: &Value) -> Option<Endpoint> {
    ApiEndpoint::deserialize(document.pointer("/spec/controlPlaneEndpoint")?).ok()?.read()
}

/// Also where the host is left empty, as in a template whose variable is not set.
pub fn port(document: &Value) -> Option<u16> {
    super::contract::port(document.pointer("/spec/controlPlaneEndpoint/port")?)
}

/// As it is written, which may be a variable.
pub fn port_text(document: &Value) -> Option<String> {
    let variable = json::text(document, "/spec/controlPlaneEndpoint/port").map(str::to_owned);
    variable.or_else(|| port(document).map(|port| port.to_string()))
}

pub fn has_field(document: &Value) -> bool {
    document.pointer("/spec/controlPlaneEndpoint").is_some()
}

/// Leaves another spelling of the same host alone: some providers forbid any change of it.
pub fn write(document: &mut Value, wanted: &EndpointSpec) {
    if read(document).is_none_or(|present| present.host != wanted.host) {
        json::set(document, &["spec", "controlPlaneEndpoint", "host"], wanted.host.to_string());
    }
    json::set(document, &["spec", "controlPlaneEndpoint", "port"], wanted.port);
}

/// Whether a definition gives this version of its kind the contract's field.
pub fn is_declared(definition: &Definition, api_version: &str) -> bool {
    let version = api_version.rsplit('/').next().unwrap_or_default();
    definition.fields.contains(&(version.into(), FIELD.into()))
}

pub fn is_unfilled(cluster_or_infra: &crate::object::Object) -> bool {
    cluster_or_infra.is_unfilled_at("/spec/controlPlaneEndpoint")
}

/// Whether there is an endpoint, or a placeholder for one, that other objects could repeat.
pub fn may_have_copies(parts: &ClusterParts) -> Result<bool> {
    for object in [&parts.infra, &parts.plane].into_iter().flatten().chain([&parts.cluster]) {
        let document = object.document()?;
        let plane = super::read_control_plane(&object.key, &document);
        let implies =
            |it: &dyn EndpointProvider| !it.implied_hosts(&document, parts.cluster.name(), None).is_empty();
        if plane.is_some_and(|it| !it.vips.is_empty() || it.join_host.is_some())
            || super::companions::has_add_on(&object.key.kind)
            || super::endpoints(&object.key.kind).is_some_and(implies)
            || read(&document).is_some()
            || object.annotation(marks::ENDPOINT_ADDRESS).is_some()
        {
            return Ok(true);
        }
    }
    Ok(parts.is_class_managed())
}
