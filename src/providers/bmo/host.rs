//! Reads BareMetalHost and HardwareData.

use std::net::IpAddr;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::edit::{CLAIMED, NEVER, PREPARED, WIRING};
use super::{ATTACHMENT, AttachmentSpec};
use crate::advice::words;
use crate::inventory::Entry;
use crate::inventory::Flaws;
use crate::inventory::switching::{
    BareMetalHost, Hardware, Interface, Neighbour, NicId, NodeReuse, Phase, PhysicalNic, Typed,
};
use crate::object::{Body, Key, Kind, Object};
use crate::providers::Decoded;
use crate::providers::contract::{self, Condition, INFRASTRUCTURE, Pointer, non_empty};

const NODE_REUSE: &str = "infrastructure.cluster.x-k8s.io/node-reuse";
const UNSELECTABLE_ANNOTATIONS: [&str; 3] =
    ["baremetalhost.metal3.io/paused", "capm3.metal3.io/unhealthy", "capi.metal3.io/unhealthy"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "bootMACAddress")]
    boot_mac: String,
    consumer_ref: Option<Consumer>,

    custom_deploy: Option<IgnoredAny>,
    externally_provisioned: bool,
    network_interfaces: Vec<NetworkInterface>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Consumer {
    kind: String,
    #[serde(flatten)]
    pointer: Pointer,
}

/// An entry of the spec, or of the status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkInterface {
    name: String,
    mac_address: String,
    host_network_attachment: Pointer,
    switch_port: Option<Link>,
    switch_port_config: AttachmentSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Link {
    #[serde(rename = "switchID")]
    switch: String,
    #[serde(rename = "portID")]
    port: String,
    #[serde(rename = "switchSystemName")]
    system_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    hardware: Details,

    applied_network_attachment_configs: Vec<NetworkInterface>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    nics: Vec<Nic>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Nic {
    name: String,
    mac: String,
    pxe: bool,
    ip: String,
    lldp: Link,
}

impl Details {
    fn read(self) -> Vec<PhysicalNic> {
        let read = |Nic { name, mac, pxe, ip, lldp }| PhysicalNic {
            id: NicId::new(&name, &mac),
            is_pxe: pxe,
            lease: contract::reported([ip.as_str()].into_iter()).pop(),
            neighbour: non_empty(lldp.port).map(|port| Neighbour {
                chassis: lldp.switch,
                system_name: lldp.system_name,
                port,
            }),
        };
        self.nics.into_iter().map(read).filter(|nic| nic.id != NicId::default()).collect()
    }
}

/// The IP address in a BMC's address, which is a URL of any scheme or, for IPMI, a bare host.
fn bmc_address(text: &str) -> Option<IpAddr> {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let of_url = || {
        let authority: http::uri::Authority = rest.split(['/', '?']).next()?.parse().ok()?;
        authority.host().trim_matches(['[', ']']).parse().ok()
    };
    rest.parse().ok().or_else(of_url)
}

/// The label is `md-NAME` or `cp-NAME`; older releases wrote `kcp-NAME`.
fn node_reuse(label: &str) -> NodeReuse {
    let (role, name) = label.split_once('-').unwrap_or(("", label));
    NodeReuse { name: name.to_owned(), is_control_plane: role != "md" }
}

pub fn hardware(object: Object, body: Body) -> Decoded {
    Ok(Entry::new(Hardware { object, nics: body.field::<Details>("spec.hardware")?.read() }))
}

pub fn host(object: Object, body: Body) -> Decoded {
    let spec: Spec = body.spec()?;
    let status: Status = body.status()?;
    let namespace = object.namespace();
    let state = body.field::<String>("status.provisioning.state")?;
    let phase = match state.as_str() {
        "provisioning" | "provisioned" | "externally provisioned" => Phase::Provisioned,
        _ if spec.externally_provisioned => Phase::Provisioned,
        "available" | "ready" => Phase::Available,
        "deprovisioning" => Phase::Deprovisioning,
        _ => Phase::Preparing,
    };
    // A reference that names nothing still keeps the host from being chosen.
    let consumer = spec.consumer_ref.map(|Consumer { kind, pointer }| {
        let kind = Kind::new(INFRASTRUCTURE, kind);
        pointer.key(kind.clone(), namespace).unwrap_or_else(|| Key::new(kind, namespace, ""))
    });
    let interfaces = spec.network_interfaces.into_iter().map(|entry| Interface {
        nic: NicId::new(&entry.name, &entry.mac_address),
        attachment: entry.host_network_attachment.key(ATTACHMENT, namespace),
        cabling: entry.switch_port.map(|link| Typed { switch: link.switch, port: link.port }),
    });
    let applied = status.applied_network_attachment_configs.iter().map(|entry| {
        // The name is the spec's selector, which may be a MAC.
        let nic = if entry.mac_address.is_empty() { entry.name.parse().ok() } else { None };
        let nic = nic.unwrap_or_else(|| NicId::new(&entry.name, &entry.mac_address));
        Ok((nic, entry.switch_port_config.setting()?))
    });
    let condition = status.conditions.into_iter().find(|it| it.r#type == "NetworkInterfacesValid");
    let verdict = condition.and_then(|condition| match condition.status.as_str() {
        "True" => Some(Ok(())),
        "False" if condition.reason != "HardwareInspectionIncomplete" => {
            Some(Err(words::one_line(&non_empty(condition.message).unwrap_or(condition.reason))))
        }
        _ => None,
    });
    let mut flaws = Flaws::of(&object);
    let stored_cabling = object.annotation(WIRING).and_then(|text| {
        let flaw = |_| flaws.add(format!("the annotation {WIRING} is not a JSON map of NICs to ports"));
        serde_json::from_str(text).map_err(flaw).ok()
    });
    let last_provisioning_start: Option<String> = body.field("status.operationHistory.provision.start")?;
    let ended: Option<String> = body.field("status.operationHistory.provision.end")?;
    let provisioned_at =
        last_provisioning_start.iter().chain(&ended).filter_map(|moment| moment.parse().ok()).max();
    let host = BareMetalHost {
        api: super::api::NAME,
        phase,
        consumer,
        has_image: !body.field::<String>("spec.image.url")?.is_empty() || spec.custom_deploy.is_some(),
        node_reuse: object.label(NODE_REUSE).map(node_reuse),
        is_unselectable: state == "unmanaged"
            || UNSELECTABLE_ANNOTATIONS.iter().any(|key| object.annotations.contains_key(*key)),
        error: non_empty(body.field("status.errorMessage")?),
        bmc: bmc_address(&body.field::<String>("spec.bmc.address")?),
        is_prepared: object.annotation(PREPARED) == Some(last_provisioning_start.as_deref().unwrap_or(NEVER)),
        has_been_used: last_provisioning_start.is_some() || object.annotation(PREPARED) == Some(CLAIMED),
        has_booted: phase == Phase::Provisioned && state != "provisioning",
        last_provisioning_start,
        provisioned_at,
        boot_mac: spec.boot_mac.parse().ok(),
        nics: status.hardware.read(),
        interfaces: interfaces.collect(),
        stored_cabling: stored_cabling.unwrap_or_default(),
        applied: applied.collect::<serde_json::Result<_>>()?,
        verdict,
        state,
        object,
    };
    Ok(Entry::with_flaws(host, flaws))
}
