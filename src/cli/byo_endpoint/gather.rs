//! Fetches the objects of one cluster, whatever their kinds.

use serde_json::Value;

use crate::advice::{Failure, Result, unusable};
use crate::cli::session::Session;
use crate::inventory::Cluster;
use crate::object::{ItemId, Key, Object, Origin, json};
use crate::plan::endpoint::Target;
use crate::providers::endpoint::{self, Mode};
use crate::providers::{self, capi, topology};
use crate::store::{Api, ApiError, Freshness, unless_forbidden};

pub async fn target(session: &Session<'_>, cluster: &Cluster, mode: Option<Mode>) -> Result<Target> {
    let key = &cluster.object.key;
    let infra = fetch(session, cluster.infrastructure.as_ref()).await?;
    let plane_key = cluster.control_plane.as_ref();
    let plane = fetch(session, plane_key.filter(|key| key.kind == capi::KUBEADM_CONTROL_PLANE)).await?;
    let template = match plane.as_ref().filter(|_| mode == Some(Mode::Vip)) {
        Some(plane) => fetch(session, capi::template_of(&plane.document()?, &key.namespace).as_ref()).await?,
        None => None,
    };
    let class = match topology::class_key(&cluster.object.document()?, &key.namespace) {
        Some(class) => anywhere(session, &class).await?,
        None => None,
    };
    let mut target = Target {
        cluster: cluster.object.clone(),
        infra_key: cluster.infrastructure.clone(),
        infra_takes_endpoint: takes_endpoint(session, infra.as_ref()).await?,
        infra,
        plane_key: cluster.control_plane.clone(),
        plane,
        template,
        is_class_managed: cluster.class.is_some(),
        class: class.as_ref().map(Object::document).transpose()?,
        has_kubeconfig: has_kubeconfig(session, key).await?,
        others: Vec::new(),
        unread: Vec::new(),
    };
    if target.may_have_copies()? {
        add_surroundings(session, &mut target).await?;
    }
    Ok(target)
}

/// Adds the objects that may repeat the present endpoint.
async fn add_surroundings(session: &Session<'_>, target: &mut Target) -> Result<()> {
    let plane_key = target.plane_key.as_ref().filter(|_| target.plane.is_none() && !target.is_class_managed);
    let mut found = vec![(plane_key.cloned(), fetch(session, plane_key).await?)];
    for key in target.class_parts()? {
        found.push((Some(key.clone()), anywhere(session, &key).await?));
    }
    for (key, object) in found {
        target.unread.extend(key.filter(|_| object.is_none()).map(|key| key.to_string()));
        target.others.extend(object);
    }
    let mut around = files(session)?;
    if let Some(api) = session.api.as_ref().filter(|_| session.manifests.is_none()) {
        let namespace = Some(target.cluster.namespace());
        target
            .unread
            .extend(api.catalog.failed_groups().filter(|it| it.ends_with(capi::CLUSTER.group())).cloned());
        for (kind, _) in api.catalog.iter().filter(|(kind, _)| capi::configures_clusters(kind)) {
            let listing = match api
                .list(kind, namespace, Freshness::Consistent, |text| parse(text, Origin::Cluster))
                .await
            {
                Ok(listing) => listing,
                // A copy in one of these would only be a warning.
                Err(error) => {
                    target.unread.push(format!("{kind}s ({error})"));
                    continue;
                }
            };
            for object in listing.items {
                // The items of Kubernetes' own lists do not name their kind.
                let mut object = object?;
                object.key.kind = kind.clone();
                around.push(object);
            }
        }
    }
    // Records of the old address are for the release to deal with.
    around.retain(|it| {
        !providers::is_of_ipam(&it.key.kind) && target.others.iter().all(|other| other.key != it.key)
    });
    target.others.extend(around);
    Ok(())
}

/// From the files if there are any, since only they are edited then.
async fn fetch(session: &Session<'_>, key: Option<&Key>) -> Result<Option<Object>> {
    let Some(key) = key else { return Ok(None) };
    match session.api.as_ref().filter(|_| session.manifests.is_none()) {
        Some(api) => live(api, key)
            .await
            .map_err(|error| Failure::from(error).about(format!("cannot read {key}")))?
            .map(read)
            .transpose(),
        None => in_files(session, key),
    }
}

/// An object that helps but is not edited, from the files or else from the cluster.
async fn anywhere(session: &Session<'_>, key: &Key) -> Result<Option<Object>> {
    match in_files(session, key)? {
        None => if_permitted(session, key).await?.map(read).transpose(),
        found => Ok(found),
    }
}

async fn if_permitted(session: &Session<'_>, key: &Key) -> Result<Option<Value>> {
    let Some(api) = &session.api else { return Ok(None) };
    Ok(unless_forbidden(live(api, key).await)?.flatten())
}

async fn live(api: &Api, key: &Key) -> Result<Option<Value>, ApiError> {
    // A reference may name any kind at all, and Secrets are never read.
    if key.kind.group().contains('.') { api.get(key).await } else { Ok(None) }
}

fn read(document: Value) -> Result<Object> {
    parse(&document.to_string(), Origin::Cluster)
}

fn parse(text: &str, origin: Origin) -> Result<Object> {
    let (mut object, body) = Object::parse(text, origin)
        .map_err(|error| unusable!("an object's metadata is malformed: {error}").hint("mend it first"))?;
    object.keep(body);
    Ok(object)
}

fn files(session: &Session) -> Result<Vec<Object>> {
    let Some(manifests) = session.manifests.as_ref().map(|manifests| manifests.borrow()) else {
        return Ok(Vec::new());
    };
    let read = |(id, text): (_, &str)| {
        let mut object =
            parse(text, Origin::File(id)).or_else(|_| nameless(text, id, manifests.location(id)))?;
        if object.key.namespace.is_empty() {
            object.key.namespace.clone_from(&session.home);
        }
        Ok(object)
    };
    manifests.objects().map(read).collect()
}

/// A document without usable metadata is still searched, under the name of its place in the files.
fn nameless(text: &str, id: ItemId, location: String) -> Result<Object> {
    let mut document: Value = serde_json::from_str(text).map_err(Failure::unusable)?;
    json::set(&mut document, &["metadata"], serde_json::json!({"name": location}));
    parse(&document.to_string(), Origin::File(id)).map_err(|failure| failure.about(location))
}

fn in_files(session: &Session, key: &Key) -> Result<Option<Object>> {
    Ok(files(session)?.into_iter().rfind(|object| object.key == *key))
}

async fn takes_endpoint(session: &Session<'_>, infra: Option<&Object>) -> Result<bool> {
    let Some(infra) = infra else { return Ok(false) };
    if providers::reader(&infra.key.kind).is_some() || endpoint::has_field(&infra.document()?) {
        return Ok(true);
    }
    let Some(resource) = session.api.as_ref().and_then(|api| api.catalog.resource(&infra.key.kind)) else {
        return Ok(false);
    };
    let definition = if_permitted(session, &endpoint::definition(&resource.qualified())).await?;
    Ok(definition.is_some_and(|definition| endpoint::is_declared(&definition, &infra.api_version)))
}

async fn has_kubeconfig(session: &Session<'_>, cluster: &Key) -> Result<bool> {
    let secret = capi::kubeconfig_secret(cluster);
    let Some(api) = &session.api else { return Ok(false) };
    Ok(unless_forbidden(api.exists(&secret).await)?.unwrap_or(false))
}
