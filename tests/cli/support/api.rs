//! A synchronous client for a lab, as its administrator.
//!
//! The plugin reads from the server's watch cache, so a write returns only once that shows it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::object::{finalizers, is_deleting, items, name, qualified_kind, text};
use super::wait::{PATIENCE, eventually};

/// Metal3's own address kind. A bare `"IPAddress"` means Cluster API's.
pub const METAL3_ADDRESS: &str = "IPAddress.ipam.metal3.io";
/// The supervisor-mode machine. A bare `"VSphereMachine"` means the ordinary one.
pub const SUPERVISOR_MACHINE: &str = "VSphereMachine.vmware.infrastructure.cluster.x-k8s.io";

const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const WRITE_OPTIONS: &str = "fieldValidation=Strict&fieldManager=netplan-tests";

pub(super) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// A refusal by the server, or with code 0 a failure to reach it.
#[derive(Debug)]
pub struct ApiError {
    pub code: u16,
    pub message: String,
}

impl ApiError {
    fn transport(error: impl fmt::Display) -> Self {
        Self { code: 0, message: error.to_string() }
    }
}

/// One served version of a kind.
pub(super) struct Resource {
    kind: String,
    group: String,
    version: String,
    plural: String,
    namespaced: bool,
    has_status: bool,
}

/// The client. Kinds are named as `"Machine"` or `"Kind.group"`, and used in their preferred version.
#[derive(Clone)]
pub struct Api {
    pub(super) client: kube::Client,
    resources: Arc<Vec<Resource>>,
    /// Without one, lists span all namespaces.
    namespace: Option<String>,
}

impl Api {
    pub(super) fn connect(kubeconfig: &Path) -> Option<Self> {
        let client = RUNTIME.block_on(async {
            let kubeconfig = Kubeconfig::read_from(kubeconfig).ok()?;
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.ok()?;
            config.default_retry = false;
            config.disable_compression = true;
            config.proxy_url = None;
            kube::Client::try_from(config).ok()
        })?;
        Some(Self { client, resources: Arc::default(), namespace: None })
    }

    /// Learns which kinds are served.
    pub(super) fn discover(&mut self) {
        let mut resources = Vec::new();
        for path in ["/api", "/apis"] {
            for group in items(&self.aggregated_discovery(path)["items"]) {
                for version in items(&group["versions"]) {
                    resources.extend(items(&version["resources"]).iter().map(|resource| Resource {
                        kind: text(&resource["responseKind"]["kind"]).into(),
                        group: name(group).into(),
                        version: text(&version["version"]).into(),
                        plural: text(&resource["resource"]).into(),
                        namespaced: resource["scope"] == "Namespaced",
                        has_status:
                            items(&resource["subresources"]).iter().any(|sub| sub["subresource"] == "status"),
                    }));
                }
            }
        }
        // A bare kind that several groups serve means Cluster API's.
        resources.sort_by_key(|resource| {
            !resource.group.ends_with("cluster.x-k8s.io") || resource.group.starts_with("vmware.")
        });
        self.resources = Arc::new(resources);
    }

    pub fn aggregated_discovery(&self, path: &str) -> Value {
        must(self.send(http::Request::get(path).header("accept", AGGREGATED_DISCOVERY), Vec::new()))
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self.clone() }
    }

    pub fn serves(&self, kind: &str) -> bool {
        self.versions(kind).next().is_some()
    }

    pub(super) fn serves_version(&self, kind: &str, version: &str) -> bool {
        self.versions(kind).any(|resource| resource.version == version)
    }

    /// Such as `cluster.x-k8s.io/v1beta2`.
    #[track_caller]
    pub fn api_version(&self, kind: &str) -> String {
        let Resource { group, version, .. } = self.resource(kind);
        format!("{group}/{version}").trim_start_matches('/').into()
    }

    /// Whether the kind is served in the older generation's shape.
    #[track_caller]
    pub fn is_v1beta1(&self, kind: &str) -> bool {
        self.resource(kind).version == "v1beta1"
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        must(self.request("GET", &self.path(kind, name), None))
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        match self.request("GET", &self.path(kind, name), None) {
            Err(ApiError { code: 404, .. }) => None,
            found => Some(must(found)),
        }
    }

    /// A consistent list, in name order.
    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let mut list = must(self.request("GET", &self.path(kind, ""), None));
        serde_json::from_value(list["items"].take()).unwrap_or_default()
    }

    /// Creates the object, with its `status` if it has one.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        must(self.try_create(object))
    }

    /// Applies a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        must(self.try_patch(kind, name, patch))
    }

    /// Merges `status` into the object's status; `Value::Null` clears it.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        must(self.try_patch_status(kind, name, json!({"status": status})))
    }

    /// Deletes the object. Its finalizers may keep it, and nothing collects its dependants.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        must(self.try_delete(&self.get(kind, name)));
    }

    pub fn try_create(&self, object: Value) -> Result<Value, ApiError> {
        let kind = qualified_kind(&object);
        let api = object["metadata"]["namespace"]
            .as_str()
            .map_or_else(|| self.clone(), |namespace| self.in_namespace(namespace));
        let created =
            api.request("POST", &format!("{}?{WRITE_OPTIONS}", api.path(&kind, "")), Some(&object))?;
        if object["status"].is_object() && self.resource(&kind).has_status {
            return api.try_patch_status(&kind, name(&created), json!({"status": object["status"]}));
        }
        api.await_cache(&api.path(&kind, name(&created)), &created);
        Ok(created)
    }

    pub fn try_patch(&self, kind: &str, name: &str, patch: Value) -> Result<Value, ApiError> {
        self.merge(&self.path(kind, name), "", &patch)
    }

    /// Unlike [`Self::patch_status`], takes the whole patch, so that it can carry a precondition.
    pub fn try_patch_status(&self, kind: &str, name: &str, patch: Value) -> Result<Value, ApiError> {
        self.merge(&self.path(kind, name), "/status", &patch)
    }

    /// Deletes this very object, and not a successor of the same name.
    pub fn try_delete(&self, object: &Value) -> Result<(), ApiError> {
        let path = self.path(&qualified_kind(object), name(object));
        let uid = &object["metadata"]["uid"];
        self.request("DELETE", &path, Some(&json!({"preconditions": {"uid": uid}})))?;
        eventually("the watch cache shows a deletion", || {
            self.cached(&path, uid).is_none_or(|cached| is_deleting(&cached))
        });
        Ok(())
    }

    /// Deletes the namespace's custom objects, and the cluster-scoped ones named after it. No
    /// controller runs, so deleting the Namespace would leave them, and so would a finalizer.
    pub(super) fn delete_custom_objects(&self) {
        let prefix = format!("{}-", self.namespace.as_deref().unwrap_or_default());
        let is_custom = |kind: &&Resource| kind.group.contains('.') && !kind.group.ends_with(".k8s.io");
        let kinds = self.resources.iter().filter(is_custom);
        let kinds: BTreeSet<_> = kinds.map(|it| format!("{}.{}", it.kind, it.group)).collect();
        for kind in &kinds {
            let cached =
                must(self.request("GET", &format!("{}?resourceVersion=0", self.path(kind, "")), None));
            let is_own =
                |object: &&Value| self.resource(kind).namespaced || name(object).starts_with(&prefix);
            for object in items(&cached["items"]).iter().filter(is_own) {
                let path = self.path(kind, name(object));
                if !finalizers(object).is_empty() {
                    drop(self.request("PATCH", &path, Some(&json!({"metadata": {"finalizers": null}}))));
                }
                // It is gone already if only its finalizers held it.
                drop(self.request("DELETE", &path, None));
            }
        }
    }

    /// Any request, without waiting for the watch cache. A PATCH is a merge patch.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let attempt = || {
            let request =
                http::Request::builder().method(method).uri(path).header("content-type", content_type);
            self.send(request, body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        };
        // A pooled connection can close just as it is reused.
        attempt()
            .or_else(|error| if error.code == 0 { attempt() } else { Err(error) })
            .map_err(|error| ApiError { message: format!("{method} {path}: {}", error.message), ..error })
    }

    /// The URL path of an object, or with an empty name of its collection.
    #[track_caller]
    pub fn path(&self, kind: &str, name: &str) -> String {
        let resource = self.resource(kind);
        let root = if resource.group.is_empty() { "api" } else { "apis" };
        let scope = match &self.namespace {
            Some(namespace) if resource.namespaced => format!("/namespaces/{namespace}"),
            _ => String::new(),
        };
        format!("/{root}/{}{scope}/{}/{name}", self.api_version(kind), resource.plural)
            .trim_end_matches('/')
            .into()
    }

    fn merge(&self, path: &str, subresource: &str, patch: &Value) -> Result<Value, ApiError> {
        let patched = self.request("PATCH", &format!("{path}{subresource}?{WRITE_OPTIONS}"), Some(patch))?;
        self.await_cache(path, &patched);
        Ok(patched)
    }

    fn await_cache(&self, path: &str, written: &Value) {
        let metadata = &written["metadata"];
        if is_deleting(written) && finalizers(written).is_empty() {
            return eventually("the watch cache drops an object", || {
                self.cached(path, &metadata["uid"]).is_none()
            });
        }
        // The server holds such a read until its cache has reached that version.
        let fresh = format!("{path}?resourceVersion={}", text(&metadata["resourceVersion"]));
        eventually("the watch cache shows a write", || {
            matches!(self.request("GET", &fresh, None), Ok(_) | Err(ApiError { code: 404, .. }))
        });
    }

    fn cached(&self, path: &str, uid: &Value) -> Option<Value> {
        self.request("GET", &format!("{path}?resourceVersion=0"), None)
            .ok()
            .filter(|object| object["metadata"]["uid"] == *uid)
    }

    fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Value, ApiError> {
        let request = request.body(Body::from(body)).map_err(ApiError::transport)?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            Ok::<_, kube::Error>((head.status, body.collect_bytes().await?))
        };
        let (status, bytes) = RUNTIME
            .block_on(async { tokio::time::timeout(PATIENCE, exchange).await })
            .map_err(ApiError::transport)?
            .map_err(ApiError::transport)?;
        let body: Value =
            serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        if status.is_success() {
            return Ok(body);
        }
        Err(ApiError { code: status.as_u16(), message: text(body.get("message").unwrap_or(&body)).into() })
    }

    fn versions(&self, kind: &str) -> impl Iterator<Item = &Resource> {
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group)));
        self.resources.iter().filter(move |resource| {
            resource.kind == kind && group.is_none_or(|group| resource.group == group)
        })
    }

    #[track_caller]
    fn resource(&self, kind: &str) -> &Resource {
        match self.versions(kind).next() {
            Some(resource) => resource,
            None => panic!("this lab does not serve {kind}"),
        }
    }
}

#[track_caller]
pub(super) fn must<T>(result: Result<T, ApiError>) -> T {
    match result {
        Ok(value) => value,
        Err(ApiError { code, message }) => panic!("{message} ({code})"),
    }
}
