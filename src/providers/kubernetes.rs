//! Kubernetes' own kinds.

use serde_json::Value;

use super::{Decoded, KindGroup, Provider, Reader, contract};
use crate::inventory::switching::{ReservedVlan, Tenant};
use crate::inventory::{CrdFields, Entry, ServicePort};
use crate::object::{Body, Key, Kind, Object, json};

pub const NAMESPACE: Kind = Kind::known("", "Namespace");
pub const SERVICE: Kind = Kind::known("", "Service");
const DEFINITION: Kind = Kind::known("apiextensions.k8s.io", "CustomResourceDefinition");

pub(super) static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 2] = [
    Reader::new(NAMESPACE, KindGroup::Namespaces, namespace).cluster_scoped(),
    Reader::new(DEFINITION, KindGroup::Definitions, definition).cluster_scoped(),
];

/// The key of the CRD of the resource with this qualified name.
pub fn definition_key(resource: &str) -> Key {
    Key::new(DEFINITION, "", resource)
}

fn namespace(object: Object, _: Body) -> Decoded {
    let flaws = ReservedVlan::flaws(&object);
    Ok(Entry::with_flaws(Tenant { object }, flaws))
}

fn definition(object: Object, body: Body) -> Decoded {
    let mut fields = Vec::new();
    for version in json::items(&body.spec()?, "/versions") {
        for part in ["spec", "status"] {
            let names = version.pointer(&format!("/schema/openAPIV3Schema/properties/{part}/properties"));
            let names = names.and_then(Value::as_object).into_iter().flat_map(|names| names.keys());
            let version = json::text(version, "/name").unwrap_or_default();
            fields.extend(names.map(|name| (version.to_owned(), format!("{part}.{name}"))));
        }
    }
    Ok(Entry::new(CrdFields { object, fields }))
}

pub fn service_ports(service: &Value) -> Vec<ServicePort> {
    let read = |port: &Value| ServicePort {
        name: json::text(port, "/name").unwrap_or_default().to_owned(),
        numbers: ["port", "targetPort"].into_iter().filter_map(|it| contract::port(port.get(it)?)).collect(),
    };
    json::items(service, "/spec/ports").iter().map(read).collect()
}
