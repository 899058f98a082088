//! What the two switch-port APIs share, and the way to each one's edits.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::wire::INFRASTRUCTURE;
use super::{Decoded, Reader, Topic, bmo, network_operator};
use crate::inventory::Entry;
use crate::inventory::switching::{Api, Setting, Tenant, VLANS_ANNOTATION};
use crate::net::vlan::VlanSet;
use crate::object::{Body, Draft, Key, Kind, Object, json};

pub use super::bmo::edit as host;
pub use super::bmo::{HOST, HOST_DEFINITION, reconciler};
pub use super::network_operator::{PORT, QUOTA, refer};

pub(super) const GROUP: &str = "metal3.io";
const FIRST_VERSION: &str = "metal3.io/v1alpha1";
pub const DATA_TEMPLATE: Kind = Kind::known(INFRASTRUCTURE, "Metal3DataTemplate");
pub const NAMESPACE: Kind = Kind::known("", "Namespace");
pub(super) const NAMESPACE_READER: Reader = Reader::cluster_scoped(NAMESPACE, Topic::Switching, namespace);

fn namespace(object: Object, _: Body) -> Decoded {
    Ok(Entry::new(Tenant { object }))
}

pub fn set_limit(namespace: &mut Value, range: Option<&VlanSet>) {
    json::annotate(namespace, VLANS_ANNOTATION, range.map(VlanSet::to_string));
}

/// Whether the server's refusal is that of baremetal-operator's webhook, for its feature gate.
pub fn is_feature_gate_denial(message: &str) -> bool {
    let Some((webhook, reason)) = message.split_once("denied the request") else { return false };
    webhook.contains(GROUP) && (reason.contains("IronicNetworking") || reason.contains("gate"))
}

pub fn attachment_kind(api: Api) -> Kind {
    match api {
        Api::Bmo => bmo::ATTACHMENT,
        Api::NetworkOperator => network_operator::CONFIGURATION,
    }
}

pub fn attachment_draft(api: Api, key: Key, api_version: Option<&str>, setting: &Setting) -> Draft {
    let spec = match api {
        Api::Bmo => bmo::attachment_spec(setting),
        Api::NetworkOperator => network_operator::configuration_spec(setting),
    };
    Draft::new(key, api_version.unwrap_or(FIRST_VERSION), spec)
}

/// A reference by name, and perhaps by namespace.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pointer {
    name: String,
    namespace: String,
}

impl Pointer {
    pub fn key(&self, kind: Kind, default_namespace: &str) -> Option<Key> {
        let namespace = if self.namespace.is_empty() { default_namespace } else { &self.namespace };
        (!self.name.is_empty()).then(|| Key::new(kind, namespace, &self.name))
    }
}

/// Those of a spec's other fields that ask for what no back end does. Only `acls` and `disable`
/// are in a schema; the rest can be in files, and the API server would drop them.
pub(super) fn ignored_fields(others: &Map<String, Value>) -> Vec<String> {
    const STEMS: [&str; 7] = ["acl", "disable", "shutdown", "adminstate", "qinq", "vxlan", "vni"];
    let is_set = |value: &Value| {
        !value.is_null() && *value != false && value.as_array().is_none_or(|items| !items.is_empty())
    };
    let is_ignored = |field: &str| STEMS.iter().any(|stem| field.to_lowercase().starts_with(stem));
    others
        .iter()
        .filter(|(field, value)| is_ignored(field) && is_set(value))
        .map(|(it, _)| it.clone())
        .collect()
}

pub(super) fn vlans(text: &str) -> serde_json::Result<VlanSet> {
    VlanSet::read(text).map_err(serde::de::Error::custom)
}
