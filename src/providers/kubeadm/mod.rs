//! What a KubeadmControlPlane says about its API servers.

pub mod vip;

use std::net::IpAddr;

use serde_json::{Value, json};

use super::{capi, wire};
use crate::inventory::{ControlPlane, Host};
use crate::object::json;

pub const DEFAULT_PORT: u16 = 6443;
const ADVERTISE: &str = "advertise-address";
const API_SERVER: &str = "/spec/kubeadmConfigSpec/clusterConfiguration/apiServer";
const BIND_PORTS: [&str; 2] = [
    "/spec/kubeadmConfigSpec/initConfiguration/localAPIEndpoint/bindPort",
    "/spec/kubeadmConfigSpec/joinConfiguration/controlPlane/localAPIEndpoint/bindPort",
];

pub fn read(plane: &Value) -> ControlPlane {
    let endpoint = json::text(plane, "/spec/kubeadmConfigSpec/clusterConfiguration/controlPlaneEndpoint");
    ControlPlane {
        has_started: plane.get("status").is_some_and(capi::has_started),
        bind_port: BIND_PORTS
            .iter()
            .find_map(|pointer| wire::port(plane.pointer(pointer)?))
            .unwrap_or(DEFAULT_PORT),
        endpoint: endpoint.and_then(|text| text.parse().ok()),
        vips: vip::addresses(plane),
    }
}

fn set(plane: &mut Value, pointer: &str, value: impl Into<Value>) {
    json::set(plane, &pointer.split('/').skip(1).collect::<Vec<_>>(), value);
}

pub fn set_bind_port(plane: &mut Value, port: u16) {
    for pointer in BIND_PORTS {
        if plane.pointer(pointer).map_or(Some(DEFAULT_PORT), wire::port) != Some(port) {
            set(plane, pointer, port);
        }
    }
}

pub fn add_sans(plane: &mut Value, hosts: &[Host]) {
    let pointer = format!("{API_SERVER}/certSANs");
    for host in hosts {
        let mut sans = json::items(plane, &pointer).to_vec();
        if !sans.iter().filter_map(Value::as_str).any(|san| Host::read(san) == *host) {
            sans.push(host.to_string().into());
            set(plane, &pointer, sans);
        }
    }
}

/// The text that the API servers advertise as their address.
pub fn advertised(plane: &Value) -> Option<Host> {
    let value = match plane.pointer(&format!("{API_SERVER}/extraArgs"))? {
        Value::Array(arguments) => arguments.iter().find(|argument| is_advertise(argument))?.get("value"),
        arguments => arguments.get(ADVERTISE),
    };
    Some(Host::read(value?.as_str()?))
}

fn is_advertise(argument: &Value) -> bool {
    json::text(argument, "/name") == Some(ADVERTISE)
}

/// `extraArgs` is a map up to v1beta1, and a list from v1beta2.
pub fn advertise(plane: &mut Value, address: IpAddr) {
    if advertised(plane) == Some(Host::Address(address)) {
        return;
    }
    let pointer = format!("{API_SERVER}/extraArgs");
    let version = json::text(plane, "/apiVersion").unwrap_or_default();
    let is_map = match plane.pointer(&pointer) {
        Some(Value::Object(_)) => true,
        Some(Value::Array(_)) => false,
        _ => version.ends_with("/v1beta1") || version.contains("/v1alpha"),
    };
    if is_map {
        return set(plane, &format!("{pointer}/{ADVERTISE}"), address.to_string());
    }
    let mut arguments = json::items(plane, &pointer).to_vec();
    match arguments.iter_mut().find(|argument| is_advertise(argument)) {
        Some(argument) => json::set(argument, &["value"], address.to_string()),
        None => arguments.push(json!({"name": ADVERTISE, "value": address})),
    }
    set(plane, &pointer, arguments);
}

/// A list that is still a template's variable, and would be lost if it were edited.
pub fn unfilled_list(plane: &Value) -> Option<&'static str> {
    ["certSANs", "extraArgs"]
        .into_iter()
        .find(|list| json::text(plane, &format!("{API_SERVER}/{list}")).is_some())
}

pub fn has_replicas(plane: &Value) -> bool {
    plane.pointer("/spec/replicas").is_some_and(|replicas| replicas != 1)
}
