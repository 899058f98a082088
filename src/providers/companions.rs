//! The other objects that may contain a cluster's endpoint: workers' bootstrap templates, and add-ons.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::copies::OldEndpoint;
use super::endpoint::EndpointSpec;
use super::external_uses::CONFIG_MAP;
use super::{PROVIDERS, capi};
use crate::advice::Result;
use crate::inventory::{ClusterParts, Inventory};
use crate::object::{Edit, Key, Kind, Object, Selector, fields, json};

const ADD_ONS: &str = "addons.cluster.x-k8s.io";

/// Writes the endpoint in a ConfigMap of a provider's add-ons. The kind of infrastructure may not be known yet.
pub type AddOnEdit = fn(&mut Value, infra: Option<&Kind>, &EndpointSpec, &OldEndpoint);

/// Whether the provider of this infrastructure keeps the endpoint in an add-on.
pub(super) fn has_add_on(infra: &Kind) -> bool {
    PROVIDERS.iter().any(|it| it.edit_add_on.is_some() && it.endpoints.iter().any(|(kind, _)| kind == infra))
}

/// The edits that write the endpoint to these objects. Live templates are not edited, because they may be
/// immutable, or shared with clusters that were not read.
pub fn edits(parts: &ClusterParts, to: &EndpointSpec, previous: &OldEndpoint) -> Result<Vec<Edit>> {
    let own = own_parts(parts)?;
    let mut edits = Vec::new();
    for object in &parts.others {
        let is_own = object.is_from_file() && own.contains(&object.key);
        let is_add_on = object.key.kind == CONFIG_MAP;
        let to = to.clone();
        let previous = previous.clone();
        let infra = parts.infra_key.clone();
        let change = move |document: &mut Value| {
            if is_own {
                previous.replace(document, &["/spec", "/data"], &to);
            }
            if is_add_on {
                for edit in PROVIDERS.iter().filter_map(|it| it.edit_add_on) {
                    edit(document, infra.as_ref().map(|it| &it.kind), &to, &previous);
                }
            }
        };
        if is_own || is_add_on {
            edits.extend(Some(Edit::new(object, change)?.relying_on("/data")).filter(Edit::is_change));
        }
    }
    Ok(edits)
}

/// The bootstrap templates that no other cluster uses, and the ConfigMap of the control plane's manifests.
fn own_parts(parts: &ClusterParts) -> Result<Vec<Key>> {
    let mut is_own = BTreeMap::new();
    for group in parts.others.iter().filter(|it| it.key.kind.group() == capi::CORE) {
        let document = group.document()?;
        if let Some(template) = capi::bootstrap_template(group, &document) {
            let cluster =
                json::text(&document, "/spec/clusterName").map(|it| group.key.sibling(capi::CLUSTER, it));
            *is_own.entry(template).or_insert(true) &= cluster.as_ref() == Some(&parts.cluster.key);
        }
    }
    let mut keys = Vec::from_iter(is_own.into_iter().filter_map(|(key, is_own)| is_own.then_some(key)));
    keys.extend(plane_manifests(parts)?);
    Ok(keys)
}

/// The ConfigMap whose manifests the control plane's nodes apply.
fn plane_manifests(parts: &ClusterParts) -> Result<Option<Key>> {
    let Some(plane) = &parts.plane else { return Ok(None) };
    let Some(provider) = super::control_plane(&plane.key.kind) else { return Ok(None) };
    Ok(provider.manifests(&plane.document()?).map(|name| plane.key.sibling(CONFIG_MAP, name)))
}

/// The objects whose contents are known to reach this cluster's nodes, whether or not other clusters share
/// them: its workers' bootstrap templates, the Secrets and ConfigMaps that its nodes' files come from, and
/// the add-ons that select it.
pub fn used_by_nodes(inventory: &Inventory, parts: &ClusterParts) -> Result<BTreeSet<Key>> {
    let cluster = &parts.cluster;
    let neighbours = || parts.others.iter().filter(|it| it.namespace() == cluster.namespace());
    let mut used = BTreeSet::from_iter(plane_manifests(parts)?);
    let groups = inventory.groups.in_namespace(cluster.namespace()).map(|group| &group.object);
    for group in groups.chain(neighbours()).filter(|it| it.key.kind.group() == capi::CORE) {
        let document = group.document()?;
        if json::text(&document, "/spec/clusterName") == Some(cluster.name()) {
            used.extend(capi::bootstrap_template(group, &document));
        }
    }
    let bootstrap = Vec::from_iter(neighbours().filter(|it| used.contains(&it.key)).chain(&parts.plane));
    for object in bootstrap {
        used.extend(file_sources(object, &object.document()?));
    }
    for add_on in neighbours().filter(|it| it.key.kind.group() == ADD_ONS) {
        let document = add_on.document()?;
        if selects(&document, cluster) {
            used.insert(add_on.key.clone());
            used.extend(json::items(&document, "/spec/resources").iter().filter_map(|resource| {
                let kind = Kind::new("", json::text(resource, "/kind")?);
                Some(add_on.key.sibling(kind, json::text(resource, "/name")?))
            }));
        }
    }
    Ok(used)
}

/// The Secrets and ConfigMaps from which a bootstrap configuration takes files.
fn file_sources(object: &Object, document: &Value) -> Vec<Key> {
    let source = |field: fields::Field| {
        let kind = match field.pointer.rsplit_once("/contentFrom/")?.1 {
            "secret/name" => Kind::new("", "Secret"),
            "configMap/name" => CONFIG_MAP,
            _ => return None,
        };
        Some(object.key.sibling(kind, &*field.text))
    };
    fields::texts(document).into_iter().filter_map(source).collect()
}

fn selects(add_on: &Value, cluster: &Object) -> bool {
    let spec = add_on.pointer("/spec/clusterSelector").and_then(|it| serde_json::from_value(it.clone()).ok());
    spec.and_then(Selector::from_spec).is_some_and(|selector| selector.matches(&cluster.labels))
}
