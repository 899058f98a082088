//! Leaves a trace of a change where `kubectl describe` shows it.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};

use super::Run;
use super::writer::uid;
use crate::inventory::Inventory;
use crate::object::{Key, Kind, marks};
use crate::store::{Api, Commit};

/// Best effort: the change stands whether or not the user may create Events.
pub async fn leave(api: &Api, inventory: &Inventory, run: &Run) {
    let subject = &run.job.subject;
    let known = || inventory.live_object(subject)?.uid.as_deref();
    let Some(uid) = run.patched.get(subject).and_then(uid).or_else(known) else { return };
    let now = jiff::Timestamp::now();
    // Events about cluster-scoped objects live in the default namespace.
    let namespace = Some(subject.namespace.clone()).filter(|namespace| !namespace.is_empty());
    let name = marks::derived_name(&subject.name, &format!("{:x}", now.as_nanosecond()));
    let key = Key::new(Kind::known("", "Event"), namespace.as_deref().unwrap_or("default"), name);
    let addresses = run.leases.values().map(|lease| format!(", {}", lease.host));
    let event = Event {
        metadata: ObjectMeta {
            name: Some(key.name.clone()),
            labels: Some([(marks::MANAGED_BY.into(), marks::MANAGER.into())].into()),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: inventory.coverage.api_versions.get(&subject.kind).cloned(),
            kind: Some(subject.kind.name().to_owned()),
            name: Some(subject.name.clone()),
            namespace,
            uid: Some(uid.to_owned()),
            ..ObjectReference::default()
        },
        type_: Some("Normal".into()),
        reason: Some("NetworkChanged".into()),
        message: Some([run.job.summary.clone()].into_iter().chain(addresses).collect()),
        source: Some(EventSource { component: Some(marks::MANAGER.into()), host: None }),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..Event::default()
    };
    if let Ok(event) = serde_json::to_value(event) {
        let _ = api.create(&key, &event, Commit::Real).await;
    }
}
