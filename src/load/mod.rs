//! Fills an inventory from a cluster and from files, through the providers' readers.

mod waiting;

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde_json::Value;

use crate::advice::{Failure, FailureKind, Result};
use crate::inventory::{CLUSTER_LABEL, Entry, Gap, Inventory, Known};
use crate::manifest::Manifests;
use crate::object::{Key, Kind, Object, Origin, json};
use crate::providers::switching::NAMESPACE;
use crate::providers::{self, Reader, Topic, capi};
use crate::store::{Api, ApiError, CONCURRENCY, Freshness, Listing, unless_forbidden};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Keeps whole objects for editing, and reads consistently what can hold an address.
    Write,
}

/// A list that was made, from which a watch can go on.
pub struct Bookmark {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub version: String,
}

pub struct Loader<'a> {
    api: Option<&'a Api>,
    access: Access,
    /// Where to look when a cluster-wide list is forbidden.
    home: &'a str,
    /// Manifests may be for a namespace that is yet to be created.
    has_files: bool,
    pub inventory: Inventory,
    pub bookmarks: Vec<Bookmark>,
}

impl<'a> Loader<'a> {
    pub fn new(api: Option<&'a Api>, access: Access, home: &'a str) -> Self {
        let mut inventory = Inventory { now: jiff::Timestamp::now(), ..Inventory::default() };
        inventory.coverage.is_live = api.is_some();
        inventory.coverage.undiscovered =
            api.iter().flat_map(|api| api.catalog.failed_groups()).cloned().collect();
        let served = api.iter().flat_map(|api| api.catalog.iter());
        inventory.coverage.api_versions =
            served.map(|(kind, resource)| (kind.clone(), resource.api_version.clone())).collect();
        Self { api, access, home, has_files: false, inventory, bookmarks: Vec::new() }
    }

    pub fn add_files(&mut self, manifests: &Manifests) -> Result<()> {
        self.has_files = true;
        for (id, text) in manifests.objects() {
            let (mut object, body) = match Object::parse(text, Origin::File(id)) {
                Ok(parsed) => parsed,
                Err(_) if providers::reader(&identify(text).0.kind).is_none() => continue,
                Err(error) => {
                    let problem = format!(
                        "{}: its metadata cannot be read: {}",
                        manifests.location(id),
                        without_position(&error)
                    );
                    return Err(Failure::unusable(problem).hint("mend the object, or leave it out"));
                }
            };
            let reader = providers::reader(&object.key.kind);
            if reader.as_ref().is_some_and(|reader| !reader.is_namespaced) {
                object.key.namespace.clear();
            } else if object.key.namespace.is_empty() {
                object.key.namespace = self.home.to_owned();
            }
            let Some(reader) = reader else {
                self.inventory
                    .undecoded
                    .extend(capi::is_cluster_part(&object.key.kind).then_some(object.key));
                continue;
            };
            if self.api.is_none() {
                self.inventory
                    .coverage
                    .api_versions
                    .entry(reader.kind.clone())
                    .or_insert_with(|| object.api_version.clone());
            }
            decode(&reader, object, body, self.access, || format!(" ({})", manifests.location(id)))
                .add_to(&mut self.inventory);
        }
        Ok(())
    }

    /// The kinds of these topics that are served, or may be.
    pub fn readers(&self, topics: &[Topic]) -> Vec<Reader> {
        let Some(api) = self.api else { return Vec::new() };
        let served = api.catalog.iter().filter_map(|(kind, _)| providers::reader(kind));
        let undiscovered = providers::named_readers().filter(|reader| {
            api.catalog.resource(&reader.kind).is_none() && api.catalog.may_serve(&reader.kind)
        });
        served.chain(undiscovered.cloned()).filter(|reader| topics.contains(&reader.topic)).collect()
    }

    /// Notes that the namespace does not exist, if nothing was found in it and that is why.
    pub async fn look_for_namespace(&mut self, namespace: Option<&str>) -> Result<()> {
        let Some((api, name)) = self.api.zip(namespace).filter(|(_, name)| self.inventory.is_empty_in(name))
        else {
            return Ok(());
        };
        let exists = unless_forbidden(api.exists(&Key::new(NAMESPACE, "", name)).await);
        match exists {
            Ok(Some(false)) if !self.has_files => {
                self.inventory.coverage.missing_namespace = Some(name.to_owned())
            }
            Ok(_) => {}
            Err(error) => self.note_gap(&NAMESPACE, None, error)?,
        }
        Ok(())
    }

    /// Lists these topics in one namespace, or in all.
    pub async fn add(&mut self, topics: &[Topic], namespace: Option<&str>) -> Result<()> {
        self.add_lists(self.readers(topics).into_iter().map(|reader| (reader, namespace.map(str::to_owned))))
            .await?;
        if topics.contains(&Topic::Pools) {
            self.add_pools_of_kinds(self.referenced_pool_kinds(), namespace).await?;
        }
        Ok(())
    }

    /// Lists all that can hold an address, in every namespace. A control plane's files can hold a VIP.
    pub async fn add_ledger(&mut self) -> Result<()> {
        let mut readers = self.readers(&[Topic::LEDGER, &[Topic::OtherMachines]].concat());
        readers.extend(
            self.readers(&[Topic::Groups])
                .into_iter()
                .filter(|reader| reader.kind == capi::KUBEADM_CONTROL_PLANE),
        );
        self.add_lists(readers.into_iter().map(|reader| (reader, None))).await?;
        self.add_pools_of_kinds(self.referenced_pool_kinds(), None).await
    }

    /// Lists kinds that only a reference reveals to be pools.
    pub async fn add_pools_of_kinds(&mut self, kinds: BTreeSet<Kind>, namespace: Option<&str>) -> Result<()> {
        // A reference may name any kind at all, and Secrets are never listed.
        let custom =
            kinds.iter().filter(|kind| kind.group().contains('.') && providers::reader(kind).is_none());
        self.add_lists(custom.map(|kind| (providers::pool_reader(kind), namespace.map(str::to_owned)))).await
    }

    fn referenced_pool_kinds(&self) -> BTreeSet<Kind> {
        let of_nics =
            self.inventory.infra_machines.iter().flat_map(|machine| &machine.nics).flat_map(|nic| &nic.pools);
        let kinds: BTreeSet<_> = self
            .inventory
            .claims
            .iter()
            .map(|claim| &claim.pool)
            .chain(of_nics)
            .map(|pool| &pool.kind)
            .collect();
        kinds.into_iter().cloned().collect()
    }

    /// Makes, concurrently, those of the lists that have not been made or tried.
    pub async fn add_lists(
        &mut self,
        lists: impl IntoIterator<Item = (Reader, Option<String>)>,
    ) -> Result<()> {
        let Some(api) = self.api else { return Ok(()) };
        let coverage = &self.inventory.coverage;
        let due: Vec<_> = lists
            .into_iter()
            .map(|(reader, namespace)| {
                let is_namespaced =
                    api.catalog.resource(&reader.kind).is_some_and(|resource| resource.namespaced);
                (reader, namespace.filter(|_| is_namespaced), is_namespaced)
            })
            .filter(|(reader, namespace, _)| {
                coverage.knows(&reader.kind, namespace.as_deref().unwrap_or_default()) == Known::Unread
                    && coverage.gap(&reader.kind).is_none()
            })
            .collect();
        let (access, home) = (self.access, self.home);
        let mut results = stream::iter(due)
            .map(async |(reader, namespace, is_namespaced)| {
                let whole = list(api, &reader, namespace.as_deref(), access).await;
                let may_narrow =
                    is_namespaced && namespace.is_none() && whole.as_ref().is_err_and(ApiError::is_forbidden);
                let narrowed =
                    if may_narrow { list(api, &reader, Some(home), access).await.ok() } else { None };
                (reader.kind, namespace, whole, narrowed)
            })
            .buffer_unordered(CONCURRENCY);
        while let Some((kind, namespace, whole, narrowed)) = results.next().await {
            match whole {
                Ok(listing) => self.file(kind, namespace, listing),
                Err(error) => {
                    self.note_gap(&kind, narrowed.is_some().then(|| home.to_owned()), error)?;
                    narrowed
                        .into_iter()
                        .for_each(|listing| self.file(kind.clone(), Some(home.to_owned()), listing));
                }
            }
        }
        self.inventory.coverage.gaps.sort_by(|a, b| a.kind.cmp(&b.kind));
        Ok(())
    }

    fn file(&mut self, kind: Kind, namespace: Option<String>, listing: Listing<Entry>) {
        listing.items.into_iter().for_each(|entry| entry.add_to(&mut self.inventory));
        self.inventory.coverage.mark_listed(&kind, namespace.as_deref());
        self.bookmarks.push(Bookmark { kind, namespace, version: listing.version });
    }

    /// A gap is tolerated where waiting would not close it, or where nothing is written.
    fn note_gap(&mut self, kind: &Kind, read_only_in: Option<String>, error: ApiError) -> Result<()> {
        // No role can name every provider's machines, and their Machines say nearly as much.
        if error.is_forbidden() && providers::reader(kind).is_some_and(|it| it.topic == Topic::OtherMachines)
        {
            return Ok(());
        }
        let is_lasting = error.is_forbidden()
            || error.is_webhook_down()
            || error.code() == Some(404)
            || matches!(error, ApiError::Undiscovered { .. });
        if !is_lasting && (self.access == Access::Write || error.code().is_none_or(|code| code == 401)) {
            let failure = Failure::from(error).about(format!("cannot read {}", kind.qualified()));
            return Err(failure.of_kind(FailureKind::Unusable));
        }
        if self.inventory.coverage.gap(kind).is_none() {
            let gap = Gap {
                kind: kind.clone(),
                read_only_in,
                is_forbidden: error.is_forbidden(),
                reason: error.to_string(),
            };
            self.inventory.coverage.gaps.push(gap);
        }
        Ok(())
    }
}

async fn list(
    api: &Api,
    reader: &Reader,
    namespace: Option<&str>,
    access: Access,
) -> Result<Listing<Entry>, ApiError> {
    // Machines and VMs are the bulk of a fleet, and a write re-reads the few that it depends on.
    let is_cached = access == Access::Read || matches!(reader.topic, Topic::Machines | Topic::Vms);
    let freshness = if is_cached { Freshness::Cached } else { Freshness::Consistent };
    api.list(&reader.kind, namespace, freshness, |text| decode_live(reader, text, access)).await
}

/// A consistent list of one kind, for verifying a write.
pub async fn add_current(
    api: &Api,
    kind: &Kind,
    namespace: Option<&str>,
    inventory: &mut Inventory,
) -> Result<(), ApiError> {
    let Some(reader) = providers::reader(kind).filter(|_| api.catalog.may_serve(kind)) else {
        return Ok(());
    };

    let listing = api
        .list(kind, namespace, Freshness::Consistent, |text| decode_live(&reader, text, Access::Read))
        .await?;
    listing.items.into_iter().for_each(|entry| entry.add_to(inventory));
    Ok(())
}

/// An inventory of one object, or of none.
pub fn single(key: &Key, document: Option<&Value>) -> Inventory {
    let mut inventory = Inventory::default();
    add_document(key, document, &mut inventory);
    inventory
}

pub fn add_document(key: &Key, document: Option<&Value>, inventory: &mut Inventory) {
    if let Some((reader, document)) = providers::reader(&key.kind).zip(document) {
        decode_live(&reader, &document.to_string(), Access::Write).add_to(inventory);
    }
}

fn decode_live(reader: &Reader, text: &str, access: Access) -> Entry {
    match Object::parse(text, Origin::Cluster) {
        Ok((mut object, body)) => {
            // Items of built-in kinds do not say what they are.
            object.key.kind = reader.kind.clone();
            decode(reader, object, body, access, String::new)
        }
        Err(error) => {
            let (key, cluster) = identify(text);
            Entry::unreadable(Key { kind: reader.kind.clone(), ..key }, cluster, without_position(&error))
        }
    }
}

fn decode(
    reader: &Reader,
    mut object: Object,
    body: crate::object::Body,
    access: Access,
    location: impl Fn() -> String,
) -> Entry {
    if access == Access::Write {
        object.keep(body);
    }
    let (key, cluster) = (object.key.clone(), object.label(CLUSTER_LABEL).map(str::to_owned));
    (reader.decode)(object, body)
        .unwrap_or_else(|error| Entry::unreadable(key, cluster, without_position(&error) + &location()))
}

/// The key and cluster of an object whose metadata has the wrong shape.
fn identify(text: &str) -> (Key, Option<String>) {
    let document: Value = serde_json::from_str(text).unwrap_or_default();
    let field = |pointer| json::text(&document, pointer).unwrap_or_default();
    let key = Key::new(
        Kind::from_api_version(field("/apiVersion"), field("/kind")),
        field("/metadata/namespace"),
        field("/metadata/name"),
    );
    (
        key,
        document
            .pointer("/metadata/labels")
            .and_then(|labels| Some(labels.get(CLUSTER_LABEL)?.as_str()?.to_owned())),
    )
}

/// The position is within JSON that the user has never seen.
fn without_position(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem).to_owned()
}
