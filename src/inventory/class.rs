//! A ClusterClass, and where the fields of its clusters come from.

use std::str::FromStr;

use derive_more::Display;
use serde_json::Value;

use super::item;
use crate::object::{Key, Object};

#[derive(Clone)]
pub struct ClusterClass {
    pub object: Object,
    pub templates: Vec<Key>,
    pub declarations: Vec<Declaration>,
    /// Each path that a patch writes, with the variables that it takes an endpoint from.
    pub patches: Vec<(String, Vec<Variable>)>,
    /// Absent if the ClusterClass has no status from a controller.
    pub is_reconciled: Option<bool>,
}
item!(ClusterClass in classes);

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// The JSON Pointer to the declaration in the ClusterClass, which includes the default.
    pub pointer: String,
    /// A JSON Schema.
    pub schema: Value,
}

pub enum FieldSource<'a> {
    Template,
    /// The field is set from the Cluster's values of these variables.
    Variables(Vec<&'a str>),
    OpaquePatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Host,
    Port,
    /// The IP address, even where the host is a name.
    Address,
}

/// A variable, or with dots a field of one, and the part of the endpoint that it takes.
#[derive(Clone, Debug, PartialEq, Eq, Display)]
#[display("{path}")]
pub struct Variable {
    pub role: Role,
    pub path: String,
}

impl ClusterClass {
    /// Where a field gets its value. `pointer` is a JSON Pointer into the ClusterClass or one of its templates.
    pub fn source_of(&self, pointer: &str) -> FieldSource<'_> {
        let declared = self.declarations.iter().filter(|it| pointer.starts_with(&it.pointer));
        let patches: Vec<_> = self.patches.iter().filter(|(path, _)| pointer.starts_with(path)).collect();
        let patched = patches.iter().flat_map(|(_, variables)| variables).map(Variable::name);
        match Vec::from_iter(declared.map(|it| it.name.as_str()).chain(patched)) {
            names if !names.is_empty() => FieldSource::Variables(names),
            _ if patches.is_empty() => FieldSource::Template,
            _ => FieldSource::OpaquePatch,
        }
    }

    pub fn declaration(&self, name: &str) -> Option<&Declaration> {
        self.declarations.iter().find(|it| it.name == name)
    }
}

impl Variable {
    pub fn new(role: Role, path: impl Into<String>) -> Self {
        Self { role, path: path.into() }
    }

    pub fn name(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }

    /// The variable as a value of `--variable`.
    pub fn as_flag(&self) -> String {
        let role = match self.role {
            Role::Host => "",
            Role::Port => "port=",
            Role::Address => "address=",
        };
        format!("{role}{self}")
    }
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
        match role {
            Some(role) if path.split('.').all(is_name) => Ok(Self::new(role, path)),
            _ => Err("write NAME, host=NAME, port=NAME or address=NAME; for a field of an object variable, \
                      use VARIABLE.FIELD as the NAME"
                .into()),
        }
    }
}
