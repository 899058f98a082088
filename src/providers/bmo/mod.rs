//! baremetal-operator: hosts, their attachments and switches, and the network data meant for them.

mod data_template;
pub mod edit;
mod host;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::switching::{DATA_TEMPLATE, GROUP, NAMESPACE_READER, ignored_fields, vlans};
use super::{Decoded, Provider, Reader, Topic};
use crate::advice::words;
use crate::inventory::Entry;
use crate::inventory::switching::{Api, Attachment, Chassis, Mode, Reconciler, Setting};
use crate::net::vlan::Vlan;
use crate::object::{Body, Kind, Object, json};

pub const HOST: Kind = Kind::known(GROUP, "BareMetalHost");
pub const ATTACHMENT: Kind = Kind::known(GROUP, "HostNetworkAttachment");
/// The kind and name of the CRD that [`reconciler`] reads.
pub const HOST_DEFINITION: (Kind, &str) =
    (Kind::known("apiextensions.k8s.io", "CustomResourceDefinition"), "baremetalhosts.metal3.io");

pub(super) static PROVIDER: Provider = Provider::reading(&READERS);
static READERS: [Reader; 6] = [
    Reader::new(HOST, Topic::Hosts, host::host),
    Reader::new(Kind::known(GROUP, "HardwareData"), Topic::Hosts, host::hardware),
    Reader::new(DATA_TEMPLATE, Topic::Hosts, data_template::decode),
    Reader::new(ATTACHMENT, Topic::Switching, attachment),
    Reader::new(Kind::known(GROUP, "BareMetalSwitch"), Topic::Switching, chassis),
    NAMESPACE_READER,
];

/// An attachment's spec, or its copy in a host's status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PortConfig {
    mode: Mode,
    #[serde(rename = "nativeVLAN")]
    native: Option<Vlan>,
    /// Ranges as text in the spec, and single numbers in the status.
    #[serde(rename = "allowedVLANs")]
    allowed: Vec<Value>,
    mtu: Option<u32>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl PortConfig {
    fn setting(&self) -> serde_json::Result<Setting> {
        let parts =
            self.allowed.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        let tagged = vlans(&words::join(parts, ","))?;
        Ok(Setting { mode: self.mode, native: self.native, tagged, mtu: self.mtu.filter(|mtu| *mtu != 0) })
    }
}

fn attachment(object: Object, body: Body) -> Decoded {
    let spec: PortConfig = body.spec()?;
    let ignored = ignored_fields(&spec.others);
    Ok(Entry::new(Attachment { object, api: Api::Bmo, setting: spec.setting()?, ignored }))
}

pub fn attachment_spec(setting: &Setting) -> Value {
    let mut spec = json!({"mode": setting.mode, "nativeVLAN": setting.native});
    json::set_list(&mut spec, &["allowedVLANs"], setting.tagged.parts());
    setting.mtu.into_iter().for_each(|mtu| json::set(&mut spec, &["mtu"], mtu));
    spec
}

fn chassis(object: Object, body: Body) -> Decoded {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Spec {
        mac_address: String,
    }
    Ok(Entry::new(Chassis { object, mac: body.spec::<Spec>()?.mac_address.parse().ok() }))
}

/// The status field came with the controller, one release after the spec field.
pub fn reconciler(definition: &Value) -> Reconciler {
    let has = |part: &str, field: &str| {
        let pointer = format!("/schema/openAPIV3Schema/properties/{part}/properties/{field}");
        json::items(definition, "/spec/versions").iter().any(|version| version.pointer(&pointer).is_some())
    };
    match (has("spec", "networkInterfaces"), has("status", "appliedNetworkAttachmentConfigs")) {
        (false, _) => Reconciler::Absent,
        (true, false) => Reconciler::Inert,
        (true, true) => Reconciler::Present,
    }
}
