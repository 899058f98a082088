//! The kubeadm control plane: its API servers, and the files and commands that hold its VIP.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::endpoint::{DEFAULT_PORT, EndpointSpec, ServedBy};
use super::{ControlPlaneProvider, KindGroup, Provider, Reader, capi, contract, vip};
use crate::advice::{Result, refusal};
use crate::inventory::{ControlPlane, Endpoint, Host};
use crate::object::{Edit, Kind, Object, json};

const KIND: Kind = Kind::known("controlplane.cluster.x-k8s.io", "KubeadmControlPlane");
const CONFIG: &str = "/spec/kubeadmConfigSpec";
const ADVERTISE: &str = "advertise-address";
const API_SERVER: &str = "/spec/kubeadmConfigSpec/clusterConfiguration/apiServer";
const BIND_PORTS: [&str; 2] = [
    "/spec/kubeadmConfigSpec/initConfiguration/localAPIEndpoint/bindPort",
    "/spec/kubeadmConfigSpec/joinConfiguration/controlPlane/localAPIEndpoint/bindPort",
];

pub(super) static PROVIDER: Provider =
    Provider { control_plane: Some(&Kubeadm), ..Provider::reading(&READERS) };
static READERS: [Reader; 1] = [Reader::new(KIND, KindGroup::ControlPlanes, capi::group).short_name("kcp")];

struct Kubeadm;

impl ControlPlaneProvider for Kubeadm {
    fn read(&self, plane: &Value) -> ControlPlane {
        let endpoint = json::text(plane, &format!("{CONFIG}/clusterConfiguration/controlPlaneEndpoint"));
        let bind_port = BIND_PORTS.iter().find_map(|pointer| contract::port(plane.pointer(pointer)?));
        let sans = json::items(plane, &format!("{API_SERVER}/certSANs")).iter().filter_map(Value::as_str);
        ControlPlane {
            has_started: plane.get("status").is_some_and(capi::has_started),
            bind_port: bind_port.unwrap_or(DEFAULT_PORT),
            endpoint: endpoint.and_then(|text| Some(("kubeadm's clusterConfiguration", text.parse().ok()?))),
            vips: vip::announced(contents(plane)),
            vip_program: plane.pointer(CONFIG).and_then(|config| vip::mentioned(&config.to_string())),
            forwards_port: contents(plane).any(|text| vip::kube_vip_forwards(text) == Some(true)),
            sans: sans.map(Host::read).collect(),
            advertised: advertised(plane),
            has_replicas: plane.pointer("/spec/replicas").is_some_and(|replicas| replicas != 1),
        }
    }

    fn set_endpoint(
        &self,
        plane: &Object,
        to: EndpointSpec,
        served_by: ServedBy,
        previous: Option<Host>,
    ) -> Result<Edit> {
        let differs = |own: &Endpoint| own.host != to.host || own.port.is_some_and(|port| port != to.port);
        if let Some((_, own)) = self.read(&plane.document()?).endpoint.filter(|(_, own)| differs(own)) {
            let problem = format!("{} sets clusterConfiguration.controlPlaneEndpoint to {own}", plane.key);
            return Err(refusal!("{problem}, which kubeadm would use instead")
                .hint("remove that field from the manifest; on a live control plane it is immutable"));
        }
        // kubeadm puts the endpoint's own host in the certificate.
        let aliases = to.address.map(Host::Address).into_iter().chain(to.sans.iter().cloned());
        let sans: Vec<_> = aliases.filter(|host| *host != to.host).collect();
        let replaced =
            previous.clone().filter(|old| !to.is_reached_by(old) && !sans.contains(old) && !old.is_local());
        Ok(Edit::new(plane, move |plane| {
            let is_on_nodes = matches!(served_by, ServedBy::Nodes | ServedBy::NodesOrUser);
            if is_on_nodes {
                vip::write(&mut texts(plane), &to, previous.as_ref());
            }
            let passes_through = contents(plane).any(|text| vip::kube_vip_forwards(text) == Some(false));
            if served_by == ServedBy::Provider || is_on_nodes && passes_through {
                set_bind_port(plane, to.port);
            }
            replaced.iter().for_each(|old| replace_host(plane, old, &to));
            add_sans(plane, &sans);
            to.address.into_iter().filter(|_| to.advertises).for_each(|address| advertise(plane, address));
        })?)
    }

    fn opaque_files<'a>(&self, document: &'a Value) -> Vec<&'a str> {
        let lists = ["/spec/kubeadmConfigSpec/files", "/spec/template/spec/kubeadmConfigSpec/files"];
        let is_compressed = |file| json::text(file, "/encoding").is_some_and(|it| it.contains("gzip"));
        let files = lists.into_iter().flat_map(|list| json::items(document, list));
        let opaque = files.filter(|file| file.get("contentFrom").is_some() || is_compressed(file));
        opaque.filter_map(|file| json::text(file, "/path")).collect()
    }
}

fn contents(plane: &Value) -> impl Iterator<Item = &str> {
    json::items(plane, &format!("{CONFIG}/files")).iter().filter_map(|file| json::text(file, "/content"))
}

/// The files and commands of its nodes.
fn texts(plane: &mut Value) -> Vec<&mut String> {
    let lists = plane.pointer_mut(CONFIG).and_then(Value::as_object_mut).into_iter().flatten();
    let lists =
        lists.filter(|(key, _)| ["preKubeadmCommands", "postKubeadmCommands", "files"].contains(&&***key));
    let items = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    let texts = items.filter_map(|item| if item.is_object() { item.get_mut("content") } else { Some(item) });
    texts.filter_map(|text| if let Value::String(text) = text { Some(text) } else { None }).collect()
}

fn set(plane: &mut Value, pointer: &str, value: impl Into<Value>) {
    json::set(plane, &pointer.split('/').skip(1).collect::<Vec<_>>(), value);
}

fn set_bind_port(plane: &mut Value, port: u16) {
    for pointer in BIND_PORTS {
        if plane.pointer(pointer).map_or(Some(DEFAULT_PORT), contract::port) != Some(port) {
            set(plane, pointer, port);
        }
    }
}

fn add_sans(plane: &mut Value, hosts: &[Host]) {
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
fn replace_host(plane: &mut Value, old: &Host, wanted: &EndpointSpec) {
    let sans = plane.pointer_mut(&format!("{API_SERVER}/certSANs")).and_then(Value::as_array_mut);
    for san in sans.into_iter().flatten().filter(|san| san.as_str().is_some_and(|it| Host::read(it) == *old))
    {
        *san = wanted.host.to_string().into();
    }
    let is_announced = vip::announced(contents(plane)).iter().any(|vip| vip.host == *old);
    let new = match (old.address(), wanted.address) {
        (Some(old), Some(new)) if !old.is_unspecified() && !is_announced => Host::Address(new),
        _ if old.variable().is_some() => wanted.host.clone(),
        _ => return,
    };
    let has_other_port = |rest: &str| {
        let Some(rest) = rest.trim_start_matches(']').strip_prefix(':') else { return false };
        let port = rest.split(|c: char| !c.is_ascii_digit()).next().and_then(|it| it.parse::<u16>().ok());
        port.is_some_and(|port| port != wanted.port)
    };
    for text in texts(plane) {
        if !old.places_in(text).iter().any(|place| has_other_port(&text[place.end..])) {
            *text = old.replaced_in(text, &new);
        }
    }
}

/// The text that the API servers advertise as their address.
fn advertised(plane: &Value) -> Option<Host> {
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
fn advertise(plane: &mut Value, address: IpAddr) {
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
