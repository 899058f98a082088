//! baremetal-operator: hosts, their attachments and switches.

mod api;
pub mod edit;
mod host;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::switching::{GROUP, ignored_fields, vlans};
use super::{Decoded, KindGroup, Provider, Reader};
use crate::advice::words;
use crate::inventory::Entry;
use crate::inventory::switching::{Attachment, Chassis, PortMode, PortSetting, ReservedVlan};
use crate::net::vlan::Vlan;
use crate::object::{Body, Kind, Object};

pub(super) const HOST: Kind = Kind::known(GROUP, "BareMetalHost");
const SWITCH: Kind = Kind::known(GROUP, "BareMetalSwitch");
const ATTACHMENT: Kind = Kind::known(GROUP, "HostNetworkAttachment");

pub(super) static PROVIDER: Provider = Provider {
    switch_api: Some(&api::Bmo),
    explain_rejection: api::explain_rejection,
    ..Provider::reading(&READERS)
};
static READERS: [Reader; 4] = [
    Reader::new(HOST, KindGroup::Hosts, host::host).short_name("bmh"),
    Reader::new(Kind::known(GROUP, "HardwareData"), KindGroup::Hardware, host::hardware),
    Reader::new(ATTACHMENT, KindGroup::Switching, attachment),
    Reader::new(SWITCH, KindGroup::Switching, chassis),
];

/// An attachment's spec, or its copy in a host's status.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AttachmentSpec {
    mode: PortMode,
    #[serde(rename = "nativeVLAN")]
    native: Option<Vlan>,
    /// Ranges as text in the spec, and single numbers in the status.
    #[serde(rename = "allowedVLANs")]
    allowed: Vec<Value>,
    mtu: Option<u32>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl AttachmentSpec {
    fn setting(&self) -> serde_json::Result<PortSetting> {
        let parts =
            self.allowed.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), str::to_owned));
        let tagged = vlans(&words::join(parts, ","))?;
        Ok(PortSetting {
            mode: self.mode,
            native: self.native,
            tagged,
            mtu: self.mtu.filter(|mtu| *mtu != 0),
        })
    }
}

fn attachment(object: Object, body: Body) -> Decoded {
    let spec: AttachmentSpec = body.spec()?;
    let ignored = ignored_fields(&spec.others);
    Ok(Entry::new(Attachment { object, api: api::NAME, setting: spec.setting()?, ignored }))
}

fn chassis(object: Object, body: Body) -> Decoded {
    let flaws = ReservedVlan::flaws(&object);
    let mac = body.field::<String>("spec.macAddress")?.parse().ok();
    Ok(Entry::with_flaws(Chassis { object, mac }, flaws))
}
