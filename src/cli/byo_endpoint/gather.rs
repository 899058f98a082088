//! Fetches the objects of one cluster, whatever their kinds.

use serde_json::Value;

use crate::cli::session::Session;
use crate::failure::{Failure, Result};
use crate::inventory::Cluster;
use crate::object::{Key, Object, Origin};
use crate::plan::endpoint::Target;
use crate::providers::endpoint::{self, Mode};
use crate::providers::{self, capi, topology};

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
        Some(class) => match in_files(session, &class) {
            Some(object) => Some(object.document()?),
            None => if_permitted(session, &class).await?,
        },
        None => None,
    };
    Ok(Target {
        cluster: cluster.object.clone(),
        infra_key: cluster.infrastructure.clone(),
        infra_takes_endpoint: takes_endpoint(session, infra.as_ref()).await?,
        infra,
        plane_key: cluster.control_plane.clone(),
        plane,
        template,
        is_class_managed: cluster.class.is_some(),
        class,
        has_kubeconfig: has_kubeconfig(session, key).await?,
    })
}

/// From the files if there are any, since only they are edited then.
async fn fetch(session: &Session<'_>, key: Option<&Key>) -> Result<Option<Object>> {
    let Some(key) = key else { return Ok(None) };
    let Some(api) = session.api.as_ref().filter(|_| session.manifests.is_none()) else {
        return Ok(in_files(session, key));
    };
    // A reference may name any kind at all, and Secrets are never read.
    if !key.kind.group().contains('.') || api.catalog.resource(&key.kind).is_none() {
        return Ok(None);
    }
    let document =
        api.get(key).await.map_err(|error| Failure::from(error).about(format!("cannot read {key}")))?;
    Ok(document.and_then(|document| parse(&document.to_string(), Origin::Cluster)))
}

fn parse(text: &str, origin: Origin) -> Option<Object> {
    let (mut object, body) = Object::parse(text, origin).ok()?;
    object.keep(body);
    Some(object)
}

fn in_files(session: &Session, key: &Key) -> Option<Object> {
    let manifests = session.manifests.as_ref()?.borrow();
    let objects =
        manifests.objects().filter_map(|(id, text)| parse(text, Origin::File(id))).map(|mut object| {
            if object.key.namespace.is_empty() {
                object.key.namespace.clone_from(&session.home);
            }
            object
        });
    objects.filter(|object| object.key == *key).last()
}

/// A live object that helps, but is not needed.
async fn if_permitted(session: &Session<'_>, key: &Key) -> Result<Option<Value>> {
    let Some(api) = session.api.as_ref().filter(|api| api.catalog.resource(&key.kind).is_some()) else {
        return Ok(None);
    };
    match api.get(key).await {
        Err(error) if error.is_forbidden() => Ok(None),
        found => Ok(found?),
    }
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
    match api.exists(&secret).await {
        Err(error) if error.is_forbidden() => Ok(false),
        found => Ok(found?),
    }
}
