//! Which kinds the cluster serves, and in which version to use each.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use http::Method;
use serde_json::Value;

use super::transport::{Call, Transport};
use super::{ApiError, CONCURRENCY, Result};
use crate::object::{Kind, json};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
/// The core group never changes, so it costs no request.
const CORE: [(&str, &str, bool); 4] = [
    ("Namespace", "namespaces", false),
    ("Event", "events", true),
    ("Secret", "secrets", true),
    ("ConfigMap", "configmaps", true),
];

#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    resources: BTreeMap<Kind, Resource>,
    /// Why the kinds of each of these groups are not all known.
    failures: BTreeMap<String, String>,
}

impl Catalog {
    pub(super) async fn discover(transport: &Transport) -> Result<Self> {
        let mut catalog = Self::default();
        for (kind, plural, namespaced) in CORE {
            catalog.add("v1", Some(kind), Some(plural), namespaced);
        }
        let groups = transport.json(&Call::new(Method::GET, "/apis".into()).accept(AGGREGATED)).await?;
        match json::text(&groups, "/kind") {
            Some("APIGroupDiscoveryList") => catalog.add_aggregated(&groups),
            Some("APIGroupList") => catalog.add_one_by_one(&groups, transport).await?,
            _ => return Err(ApiError::Garbled("this is not a Kubernetes API server".into())),
        }
        Ok(catalog)
    }

    /// Versions come in order of preference, so the first that has a kind wins.
    fn add(&mut self, api_version: &str, kind: Option<&str>, plural: Option<&str>, namespaced: bool) {
        if let (Some(kind), Some(plural)) = (kind, plural.filter(|plural| !plural.contains('/'))) {
            let resource =
                Resource { api_version: api_version.to_owned(), plural: plural.to_owned(), namespaced };
            self.resources.entry(Kind::from_api_version(api_version, kind)).or_insert(resource);
        }
    }

    fn add_aggregated(&mut self, groups: &Value) {
        for group in json::items(groups, "/items") {
            let name = json::text(group, "/metadata/name").unwrap_or_default();
            for version in json::items(group, "/versions") {
                let api_version = format!("{name}/{}", json::text(version, "/version").unwrap_or_default());
                if json::text(version, "/freshness") == Some("Stale") {
                    self.failures
                        .insert(name.to_owned(), "the API server says that its list is stale".into());
                }
                for resource in json::items(version, "/resources") {
                    let namespaced = json::text(resource, "/scope") == Some("Namespaced");
                    self.add(
                        &api_version,
                        json::text(resource, "/responseKind/kind"),
                        json::text(resource, "/resource"),
                        namespaced,
                    );
                }
            }
        }
    }

    /// For servers before Kubernetes 1.27, and proxies that drop the Accept header.
    async fn add_one_by_one(&mut self, groups: &Value, transport: &Transport) -> Result<()> {
        let versions = json::items(groups, "/groups")
            .iter()
            .flat_map(|group| json::items(group, "/versions"))
            .filter_map(|version| json::text(version, "/groupVersion"))
            .filter(|api_version| !api_version.contains(".k8s.io/"));
        let read = async |api_version| {
            (api_version, transport.json(&Call::new(Method::GET, format!("/apis/{api_version}"))).await)
        };
        let mut lists = stream::iter(versions).map(read).buffered(CONCURRENCY);
        while let Some((api_version, list)) = lists.next().await {
            let list = &match list {
                Err(error) if error.code().is_some_and(|code| code != 401) => {
                    let group = Kind::from_api_version(api_version, "").group().to_owned();
                    self.failures.insert(group, error.to_string());
                    continue;
                }
                list => list?,
            };
            for resource in json::items(list, "/resources") {
                let namespaced = resource.get("namespaced") == Some(&Value::Bool(true));
                self.add(
                    api_version,
                    json::text(resource, "/kind"),
                    json::text(resource, "/name"),
                    namespaced,
                );
            }
        }
        Ok(())
    }

    pub fn resource(&self, kind: &Kind) -> Option<&Resource> {
        self.resources.get(kind)
    }

    pub(super) fn require(&self, kind: &Kind) -> Result<&Resource> {
        self.resource(kind).ok_or_else(|| match self.failures.get_key_value(kind.group()) {
            Some((group, cause)) => ApiError::Undiscovered { group: group.clone(), cause: cause.clone() },
            None => ApiError::NotServed(kind.clone()),
        })
    }

    pub fn may_serve(&self, kind: &Kind) -> bool {
        !matches!(self.require(kind), Err(ApiError::NotServed(_)))
    }

    pub fn failed_groups(&self) -> impl Iterator<Item = &String> {
        self.failures.keys()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Kind, &Resource)> {
        self.resources.iter()
    }
}

impl Resource {
    /// As RBAC errors and kubectl name it: `machines.cluster.x-k8s.io`.
    pub fn qualified(&self) -> String {
        match self.api_version.split_once('/') {
            Some((group, _)) => format!("{}.{group}", self.plural),
            None => self.plural.clone(),
        }
    }

    pub(super) fn path(&self, namespace: Option<&str>, name: Option<&str>) -> Result<String> {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let mut path = format!("/{root}/{}", self.api_version);
        if let Some(namespace) = namespace {
            path += &format!("/namespaces/{}", segment(namespace)?);
        }
        path += &format!("/{}", self.plural);
        if let Some(name) = name {
            path += &format!("/{}", segment(name)?);
        }
        Ok(path)
    }
}

/// Names come from users and from other objects, and must not steer the request elsewhere.
fn segment(name: &str) -> Result<&str> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    if plain && !matches!(name, "" | "." | "..") { Ok(name) } else { Err(ApiError::BadName(name.to_owned())) }
}
