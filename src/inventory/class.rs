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
    /// Absent if no controller has ever looked at it.
    pub is_reconciled: Option<bool>,
}
item!(ClusterClass in classes);

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// Where it stands in the class, with its default.
    pub pointer: String,
    /// A JSON Schema.
    pub schema: Value,
}

pub enum FieldSource<'a> {
    Template,
    /// The Cluster's values of these.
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
    /// For a JSON Pointer into the class or one of its templates.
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

    /// As `--variable` takes it.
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
        let variable = role.filter(|_| path.split('.').all(is_name)).map(|role| Self::new(role, path));
        variable.ok_or_else(|| {
            "write NAME, host=NAME, port=NAME or address=NAME; NAME.FIELD reaches into an object".into()
        })
    }
}
