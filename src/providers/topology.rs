//! Clusters that a ClusterClass manages, whose endpoint goes in the topology's variables.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::endpoint::EndpointSpec;
use super::{capi, contract, vip};
use crate::inventory::{ClusterClass, Endpoint, Host, Role, Variable};
use crate::object::{Object, json};

const VARIABLES: &str = "/spec/topology/variables";
const STOCK: [(Role, &str); 4] = [
    (Role::Host, "controlPlaneIpAddr"),
    (Role::Port, "controlPlanePort"),
    (Role::Host, "controlPlaneEndpoint.host"),
    (Role::Port, "controlPlaneEndpoint.port"),
];

impl Variable {
    fn value<'a>(&self, cluster: &'a Value) -> Option<&'a Value> {
        let value = named(json::items(cluster, VARIABLES), self.name())?.get("value")?;
        self.path.split('.').skip(1).try_fold(value, |value, key| value.get(key))
    }

    /// A variable that is an object stands for its `host` and `port`, as far as it has them.
    pub fn resolved(&self, cluster: &Value, class: Option<&ClusterClass>) -> Vec<Self> {
        let is_object =
            self.value(cluster).is_some_and(Value::is_object) || self.declared_type(class) == Some("object");
        if !is_object {
            return vec![self.clone()];
        }
        let is_filled =
            self.value(cluster).and_then(Value::as_object).is_some_and(|fields| !fields.is_empty());
        halves(&self.path).into_iter().filter(|half| !is_filled || half.exists(cluster, class)).collect()
    }

    /// Whether the Cluster has a value for it, or the class declares it, down to the field.
    pub fn exists(&self, cluster: &Value, class: Option<&ClusterClass>) -> bool {
        let is_declared = class.is_some_and(|class| class.declaration(&self.path).is_some());
        self.value(cluster).is_some() || is_declared || self.declared_type(class).is_some()
    }

    /// An object whose fields are not listed may have any.
    pub fn is_allowed_by(&self, class: &ClusterClass) -> bool {
        let parent =
            self.path.rsplit_once('.').and_then(|(path, _)| Self::new(self.role, path).schema(class));
        let is_listed =
            parent.is_none_or(|it| it.get("properties").is_none()) || self.schema(class).is_some();
        class.declaration(self.name()).is_some() && is_listed
    }

    fn declared_type<'a>(&self, class: Option<&'a ClusterClass>) -> Option<&'a str> {
        json::text(self.schema(class?)?, "/type")
    }

    fn schema<'a>(&self, class: &'a ClusterClass) -> Option<&'a Value> {
        let schema = Some(&class.declaration(self.name())?.schema).filter(|schema| !schema.is_null())?;
        self.path.split('.').skip(1).try_fold(schema, |schema, key| schema.get("properties")?.get(key))
    }
}

pub(super) fn halves(path: &str) -> [Variable; 2] {
    [Variable::new(Role::Host, format!("{path}.host")), Variable::new(Role::Port, format!("{path}.port"))]
}

fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| json::text(item, "/name") == Some(name))
}

/// The variables that the class's patches put in an endpoint, or else those with stock names.
pub fn find(cluster: &Value, class: Option<&ClusterClass>) -> Vec<Variable> {
    let patched = class.iter().flat_map(|class| &class.patches).flat_map(|(_, variables)| variables);
    let mut found: Vec<_> = patched.filter(|variable| variable.name() != "builtin").cloned().collect();
    if found.iter().all(|variable| variable.role == Role::Port) {
        let stock = STOCK.map(|(role, path)| Variable::new(role, path));
        found.extend(stock.into_iter().filter(|variable| variable.exists(cluster, class)));
    }
    found
}

/// Whether Cluster API makes the object from a class, and so remakes it from the variables.
pub fn is_derived(object: &Object) -> bool {
    object.key.kind != capi::CLUSTER && object.labels.contains_key("topology.cluster.x-k8s.io/owned")
}

/// Whether a field of a class only describes a variable.
pub fn is_prose(pointer: &str) -> bool {
    pointer.contains("/openAPIV3Schema/")
        && ["/description", "/example"].iter().any(|key| pointer.contains(key))
}

pub fn is_in_variables(pointer: &str) -> bool {
    pointer.starts_with("/spec/topology/") && pointer.contains("/variables/")
}

pub fn read(cluster: &Value, variables: &[Variable]) -> Option<Endpoint> {
    let first = |role| {
        variables.iter().filter(|variable| variable.role == role).find_map(|variable| variable.value(cluster))
    };
    let host =
        first(Role::Host).or_else(|| first(Role::Address))?.as_str().filter(|host| !host.is_empty())?;
    Some(Endpoint { host: Host::read(host), port: first(Role::Port).and_then(contract::port) })
}

/// The address in the variables that have stock names, which can be told without the class.
pub fn stock_address(cluster: &Value) -> Option<IpAddr> {
    read(cluster, &find(cluster, None))?.host.address()
}

pub fn write(
    cluster: &mut Value,
    class: Option<&ClusterClass>,
    variables: &[Variable],
    wanted: &EndpointSpec,
) {
    let previous = read(cluster, variables).map(|endpoint| endpoint.host);
    let mut all = json::items(cluster, VARIABLES).to_vec();
    for variable in variables {
        let value = match (variable.role, wanted.address) {
            (Role::Port, _) if variable.declared_type(class) == Some("string") => {
                json!(wanted.port.to_string())
            }
            (Role::Port, _) => json!(wanted.port),
            (Role::Address, Some(address)) => json!(address),
            _ => json!(wanted.host.to_string()),
        };
        if named(&all, variable.name()).is_none() {
            all.push(json!({"name": variable.name()}));
        }
        let path: Vec<_> = ["value"].into_iter().chain(variable.path.split('.').skip(1)).collect();
        for item in all.iter_mut().filter(|item| json::text(item, "/name") == Some(variable.name())) {
            json::set(item, &path, value.clone());
        }
    }
    // The stock vSphere class takes the whole kube-vip manifest as a variable.
    for item in &mut all {
        if let Some(Value::String(text)) = item.get_mut("value") {
            *text = vip::rewritten(text, wanted, previous.as_ref());
        }
    }
    json::set(cluster, &["spec", "topology", "variables"], all);
}
