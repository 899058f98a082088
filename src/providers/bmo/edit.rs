//! Changes to a BareMetalHost. Each leaves other NICs' entries, and unknown fields, as they are.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::advice::{Result, refusal};
use crate::inventory::switching::{NicId, Typed};
use crate::net::mac::Mac;
use crate::object::json::{self, annotate};
use crate::object::{Edit, Key, Object};
use crate::providers::switching::PROVISIONING_ATTACHMENT;

/// The annotation for entered cabling that the spec has no field for: a JSON map from a NIC's MAC to its
/// switch and port.
pub(super) const WIRING: &str = "kubectl-netplan/wiring";
/// The annotation in which `switch-port set` stores when the host's last provisioning began. The value no
/// longer matches once the host is provisioned again.
pub(super) const PREPARED: &str = "kubectl-netplan/prepared-after";
pub(super) const NEVER: &str = "never-provisioned";
/// The value that `switch-port sync` gives that annotation on a host that has never been provisioned. If the
/// Machine is deleted before it is provisioned, nothing else shows that the ports were set for that Machine.
pub(super) const CLAIMED: &str = "claimed";

#[derive(Clone)]
pub enum HostChange {
    /// Points the NIC's entry at an attachment. Without `wiring`, the entry keeps its cabling.
    Attach {
        nic: NicId,
        attachment: Key,
        cabling: Option<(Mac, String)>,
    },
    Detach(NicId),
    StoreCabling(NicId, Option<Typed>),
    /// Marks the host as prepared. The value is
    /// [`BareMetalHost::last_provisioning_start`](crate::inventory::switching::BareMetalHost::last_use).
    Prepare(Option<String>),
    Unprepare,
    MarkClaimed,
}

pub fn edit(host: &Object, changes: Vec<HostChange>) -> Result<Edit> {
    let is_unreadable = |text| serde_json::from_str::<BTreeMap<String, Typed>>(text).is_err();
    let remembers = changes.iter().any(|change| matches!(change, HostChange::StoreCabling(_, Some(_))));
    if remembers && host.annotation(WIRING).is_some_and(is_unreadable) {
        return Err(refusal!(
            "the host's annotation {WIRING} is not valid, and saving the cabling would overwrite it"
        )
        .hint("Correct the annotation's JSON, or remove the annotation."));
    }
    let edit = Edit::new(host, move |host| changes.iter().for_each(|change| change.apply(host)))?;
    let edit =
        edit.relying_on(&json::annotation_pointer(WIRING)).relying_on(&json::annotation_pointer(PREPARED));
    Ok(edit.relying_on("/status/provisioning/state"))
}

impl HostChange {
    fn apply(&self, host: &mut Value) {
        match self {
            Self::Attach { nic, attachment, cabling } => attach(host, nic, attachment, cabling.as_ref()),
            Self::Detach(nic) => {
                let kept: Vec<_> =
                    entries(host).iter().filter(|entry| !selects(entry, nic)).cloned().collect();
                json::set_list(host, &["spec", "networkInterfaces"], kept);
            }
            Self::StoreCabling(nic, cabling) => remember(host, nic, cabling.as_ref()),
            Self::Prepare(last_provisioning_start) => {
                annotate(host, PREPARED, last_provisioning_start.clone().or(Some(NEVER.into())))
            }
            Self::Unprepare => annotate(host, PREPARED, None),
            Self::MarkClaimed => annotate(host, PREPARED, Some(CLAIMED.into())),
        }
    }
}

fn entries(host: &Value) -> &[Value] {
    json::items(host, "/spec/networkInterfaces")
}

fn selects(entry: &Value, nic: &NicId) -> bool {
    let field = |pointer| json::text(entry, pointer).unwrap_or_default();
    NicId::new(field("/name"), field("/macAddress")).is(nic)
}

fn attach(host: &mut Value, nic: &NicId, attachment: &Key, cabling: Option<&(Mac, String)>) {
    let mut entries = entries(host).to_vec();
    if !entries.iter().any(|entry| selects(entry, nic)) {
        // The schema allows fewer NIC names than Linux does.
        entries.push(match nic.name.as_ref().filter(|name| name.parse::<NicId>().is_ok()) {
            Some(name) => json!({"name": name}),
            None => json!({"macAddress": nic.mac}),
        });
    }
    let mut reference = json!({"name": attachment.name});
    if json::text(host, "/metadata/namespace").is_some_and(|own| own != attachment.namespace) {
        json::set(&mut reference, &["namespace"], attachment.namespace.as_str());
    }
    for entry in entries.iter_mut().filter(|entry| selects(entry, nic)) {
        let field = |name| json::text(entry, &format!("/hostNetworkAttachment/{name}"));
        if (field("name"), field("namespace")) != (Some(&attachment.name), Some(&attachment.namespace)) {
            json::set(entry, &["hostNetworkAttachment"], reference.clone());
        }
        // The admission policy cannot look up a NIC's name, and recognises the boot NIC only by its MAC.
        if let Some(mac) = nic.mac.filter(|_| attachment.name.starts_with(PROVISIONING_ATTACHMENT)) {
            json::remove(entry, &["name"]);
            json::set(entry, &["macAddress"], mac.to_string());
        }
        let Some((switch, port)) = cabling else { continue };
        let present = json::text(entry, "/switchPort/switchID").and_then(|id| id.parse().ok());
        if present != Some(*switch) || json::text(entry, "/switchPort/portID") != Some(port) {
            json::set(entry, &["switchPort"], json!({"switchID": switch, "portID": port}));
        }
    }
    json::set_list(host, &["spec", "networkInterfaces"], entries);
}

fn remember(host: &mut Value, nic: &NicId, cabling: Option<&Typed>) {
    let text = json::annotation(host, WIRING);
    let before: BTreeMap<String, Typed> =
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut after = before.clone();
    after.retain(|key, _| nic.keys().all(|own| own != *key));
    after.extend(nic.keys().next().zip(cabling.cloned()));
    if after != before {
        annotate(host, WIRING, (!after.is_empty()).then(|| json!(after).to_string()));
    }
}
