//! Reads and writes objects on a cluster. Knows nothing of what they mean.

mod connect;
mod discovery;
mod error;
mod items;
pub mod timeouts;
mod transport;

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use transport::{Call, Transport};

use crate::object::{Key, Kind, Part, json, marks};

pub use connect::Connection;
pub use discovery::Catalog;
pub use error::{ApiError, unless_forbidden};
pub use transport::Notice;

/// How many requests a command keeps in flight.
pub const CONCURRENCY: usize = 12;
const PAGE_SIZE: &str = "1000";
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

type Result<T, E = ApiError> = std::result::Result<T, E>;

/// A connected cluster and the kinds that it serves.
pub struct Api {
    transport: Transport,
    pub catalog: Catalog,
    pub context: String,
    pub default_namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// From the API server's watch cache: cheap, and possibly a moment old.
    Cached,
    /// Includes every write that has completed.
    Consistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    Real,
    DryRun,
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub kind: &'a Kind,
    /// All namespaces when absent.
    pub namespace: Option<&'a str>,
    pub freshness: Freshness,
}

pub struct Listing<T> {
    pub items: Vec<T>,
    /// Where a watch for later changes starts.
    pub version: String,
}

impl Api {
    pub async fn connect(
        connection: &Connection,
        notify: impl Fn(Notice) + 'static,
    ) -> crate::advice::Result<Self> {
        let (config, context) = connection.resolve().await?;
        let default_namespace =
            Some(config.default_namespace.clone()).filter(|it| !it.is_empty()).unwrap_or("default".into());
        let transport = Transport::new(config, connection.request_timeout, notify)?;
        let catalog = Catalog::discover(&transport)
            .await
            .map_err(|error| error.on_connecting(&context, &transport.server))?;
        Ok(Self { transport, catalog, context, default_namespace })
    }

    fn call(
        &self,
        method: Method,
        verb: &'static str,
        kind: &Kind,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Call> {
        let resource = self.catalog.require(kind)?;
        let namespace = namespace.filter(|namespace| resource.namespaced && !namespace.is_empty());
        let mut call = Call::new(method, resource.path(namespace, name)?);
        call.action = Some(error::Action {
            verb,
            resource: resource.qualified(),
            namespace: namespace.map(str::to_owned),
        });
        Ok(call)
    }

    fn call_on(&self, method: Method, verb: &'static str, key: &Key) -> Result<Call> {
        self.call(method, verb, &key.kind, Some(&key.namespace), Some(&key.name))
    }

    /// Lists objects, handing each one's JSON text to `decode` as its bytes arrive.
    pub async fn list<T>(&self, query: Query<'_>, decode: impl Fn(&str) -> T) -> Result<Listing<T>> {
        let first = self.call(Method::GET, "list", query.kind, query.namespace, None)?;
        let whole = match query.freshness {
            Freshness::Cached => first.clone().query("resourceVersion", "0"),
            Freshness::Consistent => first.clone(),
        };
        let paged = first.query("limit", PAGE_SIZE);
        let mut call = if query.freshness == Freshness::Cached { whole.clone() } else { paged.clone() };
        let mut items = Vec::new();
        loop {
            let (page, envelope) = match self.transport.items(&call, &decode).await {
                // The snapshot behind the pages is gone. A single response cannot expire.
                Err(error) if error.code() == Some(410) => {
                    items.clear();
                    self.transport.items(&whole, &decode).await?
                }
                // A watch cache that is still filling turns away everything but paged lists.
                Err(error) if error.is_cache_cold() => self.transport.items(&paged, &decode).await?,
                page => page?,
            };
            items.extend(page);
            match json::text(&envelope, "/metadata/continue") {
                Some(token) => call = paged.clone().query("continue", token),
                None => {
                    let version =
                        json::text(&envelope, "/metadata/resourceVersion").unwrap_or("0").to_owned();
                    return Ok(Listing { items, version });
                }
            }
        }
    }

    /// A consistent read of one object.
    pub async fn get(&self, key: &Key) -> Result<Option<Value>> {
        absent_if_not_found(
            async { self.transport.json(&self.call_on(Method::GET, "get", key)?).await }.await,
        )
    }

    /// Whether an object exists, without its contents leaving the server.
    pub async fn exists(&self, key: &Key) -> Result<bool> {
        let call = self.call_on(Method::GET, "get", key)?.accept(METADATA_ONLY);
        Ok(absent_if_not_found(self.transport.json(&call).await)?.is_some())
    }

    pub async fn create(&self, key: &Key, document: &Value, commit: Commit) -> Result<Value> {
        let call = self.call(Method::POST, "create", &key.kind, Some(&key.namespace), None)?;
        self.transport.json(&strict(call, commit).body("application/json", document)).await
    }

    /// Turns `before` into `after` by a JSON Patch that applies only to that very version.
    pub async fn patch(
        &self,
        key: &Key,
        part: Part,
        before: &Value,
        after: &Value,
        commit: Commit,
    ) -> Result<Value> {
        let guards = ["/metadata/uid", "/metadata/resourceVersion"]
            .map(|path| json!({"op": "test", "path": path, "value": before.pointer(path)}));
        let changes = json_patch::diff(before, after).0.into_iter().map(|operation| json!(operation));
        let patch: Value = guards.into_iter().chain(changes).collect();
        let mut call = self.call_on(Method::PATCH, "patch", key)?;
        if part == Part::Status {
            call = call.subresource("status");
        }
        self.transport.json(&strict(call, commit).body("application/json-patch+json", &patch)).await
    }

    /// Deletes the object with this UID. That it is gone already is no error.
    pub async fn delete(&self, key: &Key, uid: Option<&str>, commit: Commit) -> Result<()> {
        let mut options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
        if commit == Commit::DryRun {
            json::set(&mut options, &["dryRun"], ["All"]);
        }
        let call = self.call_on(Method::DELETE, "delete", key)?.body("application/json", &options);
        match self.transport.json(&call).await {
            Err(error) if error.code() == Some(404) || error.is_uid_mismatch() => Ok(()),
            result => result.map(drop),
        }
    }

    /// Returns once something has changed since `version`, or the watch has ended or expired.
    /// Either way the caller lists again, so no event can be missed.
    pub async fn changed(&self, kind: &Kind, namespace: Option<&str>, version: &str) -> Result<()> {
        const LIFETIME: Duration = Duration::from_secs(60);
        let call = self.call(Method::GET, "watch", kind, namespace, None)?;
        let call = call.query("watch", "true").query("resourceVersion", version);
        tokio::time::timeout(LIFETIME, self.transport.first_bytes(&call)).await.unwrap_or(Ok(()))
    }
}

fn strict(call: Call, commit: Commit) -> Call {
    let call = call.query("fieldManager", marks::MANAGER).query("fieldValidation", "Strict");
    match commit {
        Commit::Real => call,
        Commit::DryRun => call.query("dryRun", "All"),
    }
}

fn absent_if_not_found(result: Result<Value>) -> Result<Option<Value>> {
    match result {
        Ok(document) => Ok(Some(document)),
        Err(ApiError::NotServed(_) | ApiError::BadName(_)) => Ok(None),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}
