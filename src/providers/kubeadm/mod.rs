//! What a KubeadmControlPlane says about its API servers.

pub mod vip;

use std::net::IpAddr;

use serde_json::{Value, json};

use super::endpoint::Wanted;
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

/// Replaces the copies that can mean nothing but the endpoint: its name in the certificate and, in
/// files and commands, its variable or its address. On another port, the address is something else's.
pub fn replace_host(plane: &mut Value, old: &Host, wanted: &Wanted) {
    let sans = plane.pointer_mut(&format!("{API_SERVER}/certSANs")).and_then(Value::as_array_mut);
    for san in sans.into_iter().flatten().filter(|san| san.as_str().is_some_and(|it| Host::read(it) == *old))
    {
        *san = wanted.host.to_string().into();
    }
    let is_announced = vip::announced(plane).iter().any(|(_, host)| host == old);
    let new = match (old.address(), wanted.address) {
        (Some(old), Some(new)) if !old.is_unspecified() && !is_announced => Host::Address(new),
        _ if old.variable().is_some() => wanted.host.clone(),
        _ => return,
    };
    let has_other_port = |rest: &str| {
        let digits = rest
            .trim_start_matches(']')
            .strip_prefix(':')
            .and_then(|it| it.split(|c: char| !c.is_ascii_digit()).next());
        let port = digits.and_then(|it| it.parse::<u16>().ok());
        port.is_some_and(|port| port != wanted.port)
    };
    vip::for_each_text(plane, |text| {
        if !old.places_in(text).iter().any(|place| has_other_port(&text[place.end..])) {
            *text = old.replaced_in(text, &new);
        }
    });
}

/// The paths of the files of a control plane or its template whose contents cannot be seen.
pub fn opaque_files(plane: &Value) -> impl Iterator<Item = &str> {
    let lists = ["/spec/kubeadmConfigSpec/files", "/spec/template/spec/kubeadmConfigSpec/files"];
    let is_opaque = |file: &&Value| {
        file.get("contentFrom").is_some()
            || json::text(file, "/encoding").is_some_and(|it| it.contains("gzip"))
    };
    let files = lists.into_iter().flat_map(|list| json::items(plane, list));
    files.filter(is_opaque).filter_map(|file| json::text(file, "/path"))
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

pub fn has_replicas(plane: &Value) -> bool {
    plane.pointer("/spec/replicas").is_some_and(|replicas| replicas != 1)
}
