//! Creates an Event for a change, so that `kubectl describe` shows the change.

use serde_json::json;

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
    let namespace = if subject.namespace.is_empty() { "default" } else { &subject.namespace };
    let name = marks::derived_name(&subject.name, &format!("{:x}", now.as_nanosecond()));
    let key = Key::new(Kind::known("", "Event"), namespace, name);
    let addresses = run.assignments.values().map(|it| format!(", {}", it.host));
    let mut about = json!({"kind": subject.kind.name(), "name": subject.name, "namespace": subject.namespace, "uid": uid});
    about["apiVersion"] = json!(inventory.coverage.api_versions.get(&subject.kind));
    let now = now.strftime("%FT%TZ").to_string();
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "type": "Normal", "reason": "NetworkChanged",
        "metadata": {"name": key.name, "labels": {marks::MANAGED_BY: marks::MANAGER}},
        "involvedObject": about,
        "message": format!("{}{}", run.job.summary, String::from_iter(addresses)),
        "source": {"component": marks::MANAGER},
        "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    let _ = api.create(&key, &event, Commit::Real).await;
}
