//! Clusters that a ClusterClass manages, whose endpoint goes in the topology's variables.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde_json::{Value, json};

use super::endpoint::Wanted;
use super::kubeadm::vip;
use super::{capi, wire};
use crate::inventory::{Endpoint, Host};
use crate::object::{Key, Kind, json};

const VARIABLES: &str = "/spec/topology/variables";
const STOCK: [(Role, &str); 4] = [
    (Role::Host, "controlPlaneIpAddr"),
    (Role::Port, "controlPlanePort"),
    (Role::Host, "controlPlaneEndpoint.host"),
    (Role::Port, "controlPlaneEndpoint.port"),
];
/// The ends of the paths at which a class's patches put an endpoint.
const PATCHED: [(Role, &str); 6] = [
    (Role::Host, "/controlPlaneEndpoint/host"),
    (Role::Port, "/controlPlaneEndpoint/port"),
    (Role::Address, "/apiServerFloatingIP"),
    (Role::Address, "/apiServerFixedIP"),
    (Role::Address, "/apiServer/floatingIP"),
    (Role::Address, "/apiServer/fixedIP"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Host,
    Port,
    /// The IP address, even where the host is a name.
    Address,
}

/// A variable, or with dots a field of one, and the part of the endpoint that it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub role: Role,
    path: String,
}

impl Variable {
    fn new(role: Role, path: impl Into<String>) -> Self {
        Self { role, path: path.into() }
    }

    pub fn name(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }

    /// As `--variable` takes it.
    pub fn as_flag(&self) -> String {
        let role = match self.role {
            Role::Host => "",
            Role::Port => "port=",
            Role::Address => "address=",
        };
        format!("{role}{self}")
    }

    fn value<'a>(&self, cluster: &'a Value) -> Option<&'a Value> {
        let value = named(json::items(cluster, VARIABLES), self.name())?.get("value")?;
        self.path.split('.').skip(1).try_fold(value, |value, key| value.get(key))
    }

    /// A variable that is an object stands for its `host` and `port`.
    pub fn resolved(&self, cluster: &Value, class: Option<&Value>) -> Vec<Self> {
        let is_object =
            self.value(cluster).is_some_and(Value::is_object) || self.declared_type(class) == Some("object");
        if is_object { halves(&self.path).into() } else { vec![self.clone()] }
    }

    fn declared_type<'a>(&self, class: Option<&'a Value>) -> Option<&'a str> {
        let schema = declaration(class?, self.name())?.pointer("/schema/openAPIV3Schema")?;
        let field =
            self.path.split('.').skip(1).try_fold(schema, |schema, key| schema.get("properties")?.get(key));
        json::text(field?, "/type")
    }
}

fn halves(path: &str) -> [Variable; 2] {
    [Variable::new(Role::Host, format!("{path}.host")), Variable::new(Role::Port, format!("{path}.port"))]
}

fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| json::text(item, "/name") == Some(name))
}

/// External patches declare their variables in the class's status.
pub fn declaration<'a>(class: &'a Value, name: &str) -> Option<&'a Value> {
    ["/spec/variables", "/status/variables"].iter().find_map(|list| named(json::items(class, list), name))
}

pub fn class_key(cluster: &Value, namespace: &str) -> Option<Key> {
    let first = |pointers: [&str; 2]| pointers.into_iter().find_map(|pointer| json::text(cluster, pointer));
    let name = first(["/spec/topology/classRef/name", "/spec/topology/class"])?;
    let own = first(["/spec/topology/classRef/namespace", "/spec/topology/classNamespace"]);
    Some(Key::new(Kind::new(capi::CLUSTER.group(), "ClusterClass"), own.unwrap_or(namespace), name))
}

/// The variables that the class's patches put in an endpoint, or else those with stock names.
pub fn find(cluster: &Value, class: Option<&Value>) -> Vec<Variable> {
    let patches = class.into_iter().flat_map(|class| json::items(class, "/spec/patches"));
    let definitions = patches.flat_map(|patch| json::items(patch, "/definitions"));
    let operations = definitions.flat_map(|definition| json::items(definition, "/jsonPatches"));
    let mut found: Vec<_> =
        operations.flat_map(patched).filter(|variable| variable.name() != "builtin").collect();
    if found.iter().all(|variable| variable.role == Role::Port) {
        found.extend(STOCK.map(|(role, path)| Variable::new(role, path)).into_iter().filter(|variable| {
            named(json::items(cluster, VARIABLES), variable.name()).is_some()
                || class.is_some_and(|class| declaration(class, variable.name()).is_some())
        }));
    }
    found
}

fn patched(operation: &Value) -> Vec<Variable> {
    let path = json::text(operation, "/path").unwrap_or_default();
    let variable = json::text(operation, "/valueFrom/variable");
    let template = json::text(operation, "/valueFrom/template").unwrap_or_default();
    if let Some((role, _)) = PATCHED.iter().find(|(_, end)| path.ends_with(end)) {
        return variable
            .or_else(|| sole_reference(template))
            .map(|path| Variable::new(*role, path))
            .into_iter()
            .collect();
    }
    if !path.ends_with("/controlPlaneEndpoint") || path.contains("/clusterConfiguration/") {
        return Vec::new();
    }
    let in_template = |(role, key)| {
        let value = template.split_once(key)?.1.split_once(':')?.1;
        Some(Variable::new(role, sole_reference(value.split(['\n', ',']).next()?)?))
    };
    match variable {
        Some(path) => halves(path).into(),
        None => [(Role::Host, "host"), (Role::Port, "port")].into_iter().filter_map(in_template).collect(),
    }
}

/// `name` in `{{ .name }}` or `"{{ .name | quote }}"`. Nothing if the template adds text to it.
fn sole_reference(template: &str) -> Option<&str> {
    let (before, rest) = template.split_once("{{")?;
    let (action, after) = rest.split_once("}}")?;
    let is_bare = |text: &str| text.chars().all(|c| c.is_whitespace() || "\"'}".contains(c));
    let path = action.trim_matches(['-', ' ']).split([' ', '|']).next()?.strip_prefix('.')?;
    (is_bare(before) && is_bare(after)).then_some(path)
}

pub fn read(cluster: &Value, variables: &[Variable]) -> Option<Endpoint> {
    let first = |role| {
        variables.iter().filter(|variable| variable.role == role).find_map(|variable| variable.value(cluster))
    };
    let host =
        first(Role::Host).or_else(|| first(Role::Address))?.as_str().filter(|host| !host.is_empty())?;
    Some(Endpoint { host: Host::read(host), port: first(Role::Port).and_then(wire::port) })
}

/// The address in the variables that have stock names, which can be told without the class.
pub fn stock_address(cluster: &Value) -> Option<IpAddr> {
    read(cluster, &find(cluster, None))?.host.address().filter(|address| !address.is_unspecified())
}

pub fn write(cluster: &mut Value, class: Option<&Value>, variables: &[Variable], wanted: &Wanted) {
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

impl FromStr for Variable {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (role, path) = match text.split_once('=') {
            None => (Some(Role::Host), text),
            Some(("host", path)) => (Some(Role::Host), path),
            Some(("port", path)) => (Some(Role::Port), path),
            Some(("address", path)) => (Some(Role::Address), path),
            Some(_) => (None, text),
        };
        let is_name =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        let variable = role.filter(|_| path.split('.').all(is_name)).map(|role| Self::new(role, path));
        variable.ok_or_else(|| {
            "write NAME, host=NAME, port=NAME or address=NAME; NAME.FIELD reaches into an object".into()
        })
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.path)
    }
}
