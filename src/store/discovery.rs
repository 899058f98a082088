//! Which kinds the cluster serves, and in which version to use each.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::core::discovery::v2::{APIGroupDiscovery, APIGroupDiscoveryList};

use super::transport::{Call, Transport};
use super::{ApiError, CONCURRENCY, Result};
use crate::object::Kind;

/// The core group never changes, so it costs no request.
const CORE: [(&str, &str, bool); 5] = [
    ("Namespace", "namespaces", false),
    ("Event", "events", true),
    ("Secret", "secrets", true),
    ("ConfigMap", "configmaps", true),
    ("Service", "services", true),
];

#[derive(serde::Deserialize)]
#[serde(tag = "kind")]
enum Groups {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated(APIGroupDiscoveryList),
    #[serde(rename = "APIGroupList")]
    Plain { groups: Vec<APIGroup> },
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    /// The served versions that the server prefers less, in its order.
    other_versions: Vec<String>,
    pub(super) is_writable: bool,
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
            catalog.add("v1", kind.into(), plural.into(), namespaced);
        }
        match transport.json(&Call::discovery("/apis")?).await? {
            Groups::Aggregated(list) => list.items.into_iter().for_each(|group| catalog.add_group(group)),
            Groups::Plain { groups } => catalog.add_one_by_one(&groups, transport).await?,
            Groups::Other => {
                return Err(ApiError::Garbled(
                    "the server is not a Kubernetes API server; check its address in the kubeconfig".into(),
                ));
            }
        }
        Ok(catalog)
    }

    /// Versions come in order of preference, so the first that has a kind wins.
    fn add(&mut self, api_version: &str, kind: String, plural: String, namespaced: bool) {
        let kind = Kind::from_api_version(api_version, kind);
        let api_version = api_version.to_owned();
        if let Some(resource) = self.resources.get_mut(&kind) {
            resource.other_versions.push(api_version);
            return;
        }
        let resource =
            Resource { api_version, plural, namespaced, other_versions: Vec::new(), is_writable: true };
        self.resources.insert(kind, resource);
    }

    /// Uses each kind in the first served version that passes the test, if any does.
    pub fn prefer_versions(&mut self, is_wanted: impl Fn(&Kind, &str) -> bool) {
        for (kind, resource) in &mut self.resources {
            if !is_wanted(kind, &resource.api_version)
                && let Some(wanted) = resource.other_versions.iter().find(|version| is_wanted(kind, version))
            {
                resource.api_version.clone_from(wanted);
            }
        }
    }

    /// Makes writes fail for each kind whose version does not pass the test.
    pub fn limit_writes(&mut self, is_writable: impl Fn(&Kind, &str) -> bool) {
        for (kind, resource) in &mut self.resources {
            resource.is_writable = is_writable(kind, &resource.api_version);
        }
    }

    fn add_group(&mut self, group: APIGroupDiscovery) {
        let name = group.metadata.unwrap_or_default().name.unwrap_or_default();
        for version in group.versions {
            let api_version = format!("{name}/{}", version.version.unwrap_or_default());
            if version.freshness.as_deref() == Some("Stale") {
                self.failures.insert(
                    name.clone(),
                    "the API server reports that its discovery data for this API group is out of date".into(),
                );
            }
            for entry in version.resources {
                if let Some((kind, plural)) = entry.response_kind.and_then(|it| it.kind).zip(entry.resource) {
                    self.add(&api_version, kind, plural, entry.scope.as_deref() == Some("Namespaced"));
                }
            }
        }
    }

    /// Discovers each API group by itself, for servers before Kubernetes 1.27 and proxies that drop the Accept
    /// header.
    async fn add_one_by_one(&mut self, groups: &[APIGroup], transport: &Transport) -> Result<()> {
        let versions = groups.iter().flat_map(|group| &group.versions).map(|it| it.group_version.as_str());
        let read =
            async |api_version| transport.json(&Call::discovery(&format!("/apis/{api_version}"))?).await;
        let mut lists = stream::iter(versions.filter(|api_version| !api_version.contains(".k8s.io/")))
            .map(async |api_version| (api_version, read(api_version).await))
            .buffered(CONCURRENCY);
        while let Some((api_version, list)) = lists.next().await {
            let list: APIResourceList = match list {
                Err(error) if error.code().is_some_and(|code| code != 401) => {
                    let group = Kind::from_api_version(api_version, "").group().to_owned();
                    self.failures.insert(group, error.to_string());
                    continue;
                }
                list => list?,
            };
            for entry in list.resources.into_iter().filter(|entry| !entry.name.contains('/')) {
                self.add(api_version, entry.kind, entry.name, entry.namespaced);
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
    pub fn is_served_in(&self, api_version: &str) -> bool {
        self.api_version == api_version || self.other_versions.iter().any(|other| other == api_version)
    }

    /// The resource as RBAC errors and kubectl name it: `machines.cluster.x-k8s.io`.
    pub fn qualified(&self) -> String {
        match self.api_version.split_once('/') {
            Some((group, _)) => format!("{}.{group}", self.plural),
            None => self.plural.clone(),
        }
    }
}
