//! The Talos control plane, which has all its settings in patches of the machine configuration.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::{ADVERTISE, CONTRACT_REFERENCES, ControlPlaneProvider, GROUP};
use crate::inventory::{ControlPlane, Host};
use crate::object::{Kind, json};
use crate::providers::endpoint::DEFAULT_PORT;
use crate::providers::vip::{VipLocation, spliced};
use crate::providers::{KindGroup, Provider, Reader, capi, contract};

/// The first machine is made from `init`, if that has a type.
const ROLES: [&str; 2] = ["/spec/controlPlaneConfig/init", "/spec/controlPlaneConfig/controlplane"];
const PROGRAM: &str = "Talos";

pub static PROVIDER: Provider = Provider { control_plane: Some(&Talos), ..Provider::reading(&READERS) };
static READERS: [Reader; 1] =
    [Reader::new(Kind::known(GROUP, "TalosControlPlane"), KindGroup::ControlPlanes, capi::group)
        .short_name("tcp")];

struct Talos;

/// One value of the machine configuration.
struct Leaf {
    /// The dotted path, without list indexes. It begins with the document's kind, if the document has one.
    path: String,
    /// The JSON Pointer to the value, within the patch that sets it.
    pointer: String,
    value: Value,
}

impl Leaf {
    fn is_vip(&self) -> bool {
        self.path == "Layer2VIPConfig.name"
            || self.path.starts_with("machine.network.") && self.path.ends_with(".vip.ip")
    }

    fn host(&self) -> Option<Host> {
        self.value.as_str().map(Host::read)
    }
}

fn leaves(value: &Value, path: String, pointer: String) -> Vec<Leaf> {
    match value {
        Value::Object(map) => {
            let inner = |(key, value)| leaves(value, format!("{path}.{key}"), format!("{pointer}/{key}"));
            map.iter().flat_map(inner).collect()
        }
        Value::Array(items) => {
            let inner = |(index, item)| leaves(item, path.clone(), format!("{pointer}/{index}"));
            items.iter().enumerate().flat_map(inner).collect()
        }
        _ => vec![Leaf { path: path.trim_start_matches('.').to_owned(), pointer, value: value.clone() }],
    }
}

/// A JSON Patch may split a setting anywhere between its path and its value.
fn of_operations(operations: &[Value]) -> Vec<Leaf> {
    let of_operation = |(index, operation): (usize, &Value)| {
        let steps = json::text(operation, "/path")?.split('/').filter(|it| it.contains(char::is_alphabetic));
        Some(leaves(operation.get("value")?, Vec::from_iter(steps).join("."), format!("/{index}/value")))
    };
    operations.iter().enumerate().filter_map(of_operation).flatten().collect()
}

/// The values in a YAML text, which may be a whole or partial configuration, other documents, or a JSON
/// Patch.
fn of_text(text: &str) -> Vec<Leaf> {
    let of_document = |document: &Value| match document {
        Value::Array(operations) => of_operations(operations),
        _ => leaves(document, json::text(document, "/kind").unwrap_or_default().to_owned(), String::new()),
    };
    serde_saphyr::from_multiple::<Value>(text).unwrap_or_default().iter().flat_map(of_document).collect()
}

/// The control plane's patches in the order in which Talos applies them, each with its JSON Pointer.
fn patches(plane: &Value) -> Vec<(String, &Value)> {
    let of_role = |role| {
        let count = json::items(plane, &format!("{role}/strategicPatches")).len();
        let strategic = (0..count).map(move |index| format!("{role}/strategicPatches/{index}"));
        [format!("{role}/data"), format!("{role}/configPatches")].into_iter().chain(strategic)
    };
    ROLES.into_iter().flat_map(of_role).filter_map(|it| Some((it.clone(), plane.pointer(&it)?))).collect()
}

/// Finds the VIPs in a YAML text. The same address may occur several times, so each occurrence is replaced in
/// turn, and counts only if the parsed VIP changes.
fn vips_in_text(pointer: &str, text: &str) -> Vec<VipLocation> {
    const PROBE: &str = "probe.invalid";
    let vips =
        |text: &str| Vec::from_iter(of_text(text).iter().filter(|it| it.is_vip()).filter_map(Leaf::host));
    let is_probe = |host: &Host| *host == Host::read(PROBE);
    let mut places = Vec::from_iter(
        vips(text).iter().filter(|it| **it != Host::read("")).flat_map(|it| it.places_in(text)),
    );
    places.sort_by_key(|place| place.start);
    places.dedup();
    places.retain(|place| vips(&spliced(text, vec![(place.clone(), PROBE.into())])).iter().any(is_probe));
    places.into_iter().map(|place| VipLocation::new(PROGRAM, pointer, text, place)).collect()
}

/// Adds a strategic patch, because JSON Patches fail on the configurations of Talos 1.12 and later.
fn add_patch(plane: &mut Value, cluster: Value) {
    let patch = serde_saphyr::to_string(&json!({"cluster": cluster})).unwrap_or_default();
    let has_init = json::text(plane, &format!("{}/generateType", ROLES[0])).is_some();
    for role in ROLES.into_iter().skip(usize::from(!has_init)) {
        json::push(plane, &format!("{role}/strategicPatches"), patch.as_str());
    }
}

impl ControlPlaneProvider for Talos {
    fn settings(&self, plane: &Value) -> ControlPlane {
        let of_patch = |(_, patch): (_, &Value)| {
            patch.as_str().map_or_else(|| of_operations(json::items(patch, "")), of_text)
        };
        let all = Vec::from_iter(patches(plane).into_iter().flat_map(of_patch));
        let last = |path: &str| all.iter().rfind(|leaf| leaf.path == path);
        let endpoint = last("cluster.controlPlane.endpoint").and_then(|it| it.value.as_str()?.parse().ok());
        let port = last("cluster.controlPlane.localAPIServerPort").and_then(|it| contract::port(&it.value));
        ControlPlane {
            has_started: plane.pointer("/status/bootstrapped").is_some_and(|it| it == true),
            endpoint: endpoint.map(|endpoint| ("Talos's cluster.controlPlane.endpoint", endpoint)),
            sans: all
                .iter()
                .filter(|it| it.path == "cluster.apiServer.certSANs")
                .filter_map(Leaf::host)
                .collect(),
            advertised: last(&format!("cluster.apiServer.extraArgs.{ADVERTISE}")).and_then(Leaf::host),
            ..ControlPlane::new(PROGRAM, port.unwrap_or(DEFAULT_PORT))
        }
    }

    fn texts(&self) -> &'static [&'static str] {
        &ROLES
    }

    fn own_vips(&self, plane: &Value) -> Vec<VipLocation> {
        let of_patch = |(pointer, patch): (String, &Value)| {
            let whole = |leaf: &Leaf| {
                if !leaf.is_vip() {
                    return None;
                }
                let text = leaf.value.as_str()?;
                Some(VipLocation::new(PROGRAM, &format!("{pointer}{}", leaf.pointer), text, 0..text.len()))
            };
            match patch.as_str() {
                Some(text) => vips_in_text(&pointer, text),
                None => of_operations(json::items(patch, "")).iter().filter_map(whole).collect(),
            }
        };
        patches(plane).into_iter().flat_map(of_patch).collect()
    }

    fn add_san(&self, plane: &mut Value, host: &Host) {
        add_patch(plane, json!({"apiServer": {"certSANs": [host.to_string()]}}));
    }

    fn advertise(&self, plane: &mut Value, address: IpAddr) {
        add_patch(plane, json!({"apiServer": {"extraArgs": {ADVERTISE: address}}}));
    }

    fn listen_on(&self, plane: &mut Value, port: u16) {
        add_patch(plane, json!({"controlPlane": {"localAPIServerPort": port}}));
    }

    fn template_references(&self) -> &'static [&'static str] {
        &[CONTRACT_REFERENCES[0], CONTRACT_REFERENCES[1], "/spec/infrastructureTemplate"]
    }
}
