//! Clusters that a ClusterClass manages, whose endpoint goes in the topology's variables.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde_json::{Value, json};

use super::endpoint::Wanted;
use super::kubeadm::vip;
use super::{capi, wire};
use crate::inventory::{Endpoint, Host};
use crate::object::{Key, Kind, Object, fields, json};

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

    /// A variable that is an object stands for its `host` and `port`, as far as it has them.
    pub fn resolved(&self, cluster: &Value, class: Option<&Value>) -> Vec<Self> {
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
    pub fn exists(&self, cluster: &Value, class: Option<&Value>) -> bool {
        let is_declared = class.is_some_and(|class| declaration(class, &self.path).is_some());
        self.value(cluster).is_some() || is_declared || self.declared_type(class).is_some()
    }

    /// An object whose fields are not listed may have any.
    pub fn is_allowed_by(&self, class: &Value) -> bool {
        let parent =
            self.path.rsplit_once('.').and_then(|(path, _)| Self::new(self.role, path).schema(class));
        let is_listed =
            parent.is_none_or(|it| it.get("properties").is_none()) || self.schema(class).is_some();
        declaration(class, self.name()).is_some() && is_listed
    }

    fn declared_type<'a>(&self, class: Option<&'a Value>) -> Option<&'a str> {
        json::text(self.schema(class?)?, "/type")
    }

    fn schema<'a>(&self, class: &'a Value) -> Option<&'a Value> {
        let declared = declaration(class, self.name())?;
        let schema =
            declared.pointer("/definitions/0").unwrap_or(declared).pointer("/schema/openAPIV3Schema")?;
        self.path.split('.').skip(1).try_fold(schema, |schema, key| schema.get("properties")?.get(key))
    }
}

fn halves(path: &str) -> [Variable; 2] {
    [Variable::new(Role::Host, format!("{path}.host")), Variable::new(Role::Port, format!("{path}.port"))]
}

fn named<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().find(|item| json::text(item, "/name") == Some(name))
}

/// External patches declare their variables in the class's status.
fn declaration<'a>(class: &'a Value, name: &str) -> Option<&'a Value> {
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
    let operations = class.into_iter().flat_map(operations);
    let mut found: Vec<_> =
        operations.flat_map(patched).filter(|variable| variable.name() != "builtin").collect();
    if found.iter().all(|variable| variable.role == Role::Port) {
        let stock = STOCK.map(|(role, path)| Variable::new(role, path));
        found.extend(stock.into_iter().filter(|variable| variable.exists(cluster, class)));
    }
    found
}

fn operations(class: &Value) -> impl Iterator<Item = &Value> {
    let definitions =
        json::items(class, "/spec/patches").iter().flat_map(|patch| json::items(patch, "/definitions"));
    definitions.flat_map(|definition| json::items(definition, "/jsonPatches"))
}

/// The templates from which a class builds its clusters.
pub fn templates(class: &Value, namespace: &str) -> Vec<Key> {
    let fields = fields::texts(class);
    let references = fields.iter().filter_map(|field| field.pointer.strip_suffix("/kind"));
    let references =
        references.filter(|pointer| pointer.ends_with("/ref") || pointer.ends_with("/templateRef"));
    let keys: BTreeSet<_> =
        references.filter_map(|pointer| wire::Reference::at(class, pointer)?.key(namespace)).collect();
    keys.into_iter().collect()
}

/// Whether a field of a class or of its templates gives way to one of these variables.
pub fn overrides(class: &Value, variables: &[Variable], pointer: &str) -> bool {
    let is_written = |name: &str| variables.iter().any(|variable| variable.name() == name);
    let mut declared = json::items(class, "/spec/variables").iter().enumerate();
    let is_default = declared.any(|(index, variable)| {
        pointer.starts_with(&format!("/spec/variables/{index}/"))
            && json::text(variable, "/name").is_some_and(is_written)
    });
    is_default
        || operations(class).any(|operation| {
            json::text(operation, "/path").is_some_and(|path| pointer.starts_with(path))
                && patched(operation).iter().any(|variable| is_written(variable.name()))
        })
}

/// Whether Cluster API makes the object from a class, and so remakes it from the variables.
pub fn is_derived(object: &Object) -> bool {
    object.key.kind != capi::CLUSTER && object.labels.contains_key("topology.cluster.x-k8s.io/owned")
}

pub fn is_in_variables(pointer: &str) -> bool {
    pointer.starts_with("/spec/topology/") && pointer.contains("/variables/")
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
