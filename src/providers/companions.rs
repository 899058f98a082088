//! The objects beside a control plane that repeat its endpoint: workers' bootstrap templates, and add-ons.

use std::collections::BTreeMap;

use serde_json::Value;

use super::contract::Reference;
use super::copies::Previous;
use super::endpoint::EndpointSpec;
use super::holders::CONFIG_MAP;
use super::{PROVIDERS, capi};
use crate::advice::Result;
use crate::inventory::ClusterParts;
use crate::object::{Edit, Key, Kind, json};

/// Writes the endpoint in a ConfigMap of a provider's add-ons. The kind of infrastructure may not be known yet.
pub type AddOnEdit = fn(&mut Value, infra: Option<&Kind>, &EndpointSpec, &Previous);

/// Whether the provider of this infrastructure keeps the endpoint in an add-on.
pub(super) fn has_add_on(infra: &Kind) -> bool {
    PROVIDERS.iter().any(|it| it.edit_add_on.is_some() && it.endpoints.iter().any(|(kind, _)| kind == infra))
}

/// Live templates may be immutable, or shared with clusters that were not read, so they are left alone.
pub fn edits(parts: &ClusterParts, to: &EndpointSpec, previous: &Previous) -> Result<Vec<Edit>> {
    let own = own_parts(parts)?;
    let mut edits = Vec::new();
    for object in &parts.others {
        let is_own = object.is_from_file() && own.contains(&object.key);
        let is_add_on = object.key.kind == CONFIG_MAP;
        let (to, previous, infra) = (to.clone(), previous.clone(), parts.infra_key.clone());
        let change = move |document: &mut Value| {
            if is_own {
                previous.replace(document, &["/spec", "/data"], &to);
            }
            for edit in PROVIDERS.iter().filter_map(|it| it.edit_add_on).filter(|_| is_add_on) {
                edit(document, infra.as_ref().map(|it| &it.kind), &to, &previous);
            }
        };
        if is_own || is_add_on {
            edits.extend(Some(Edit::new(object, change)?.relying_on("/data")).filter(Edit::is_change));
        }
    }
    Ok(edits)
}

/// What only this cluster's control plane and workers are made from.
fn own_parts(parts: &ClusterParts) -> Result<Vec<Key>> {
    let mut is_own = BTreeMap::new();
    for group in parts.others.iter().filter(|it| it.key.kind.group() == capi::CORE) {
        let document = group.document()?;
        let reference = Reference::at(&document, "/spec/template/spec/bootstrap/configRef");
        if let Some(template) = reference.and_then(|it| it.key(group.namespace())) {
            let cluster =
                json::text(&document, "/spec/clusterName").map(|it| group.key.sibling(capi::CLUSTER, it));
            *is_own.entry(template).or_insert(true) &= cluster.as_ref() == Some(&parts.cluster.key);
        }
    }
    let mut keys = Vec::from_iter(is_own.into_iter().filter_map(|(key, is_own)| is_own.then_some(key)));
    if let Some((plane, provider)) =
        parts.plane.as_ref().and_then(|it| Some((it, super::control_plane(&it.key.kind)?)))
    {
        keys.extend(provider.manifests(&plane.document()?).map(|name| plane.key.sibling(CONFIG_MAP, name)));
    }
    Ok(keys)
}
