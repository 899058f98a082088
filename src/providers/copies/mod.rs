//! Finds the old endpoint in free text, and replaces it where it cannot mean anything else.

mod mention;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::mention::{Meaning, Mention, Port, mentions};
use super::endpoint::{DEFAULT_PORT, EndpointSpec};
use super::vip::{TextReplacement, spliced};
use crate::inventory::{ControlPlane, Host};
use crate::object::fields::{self, Field};
use crate::object::json;

/// The placeholders in Metal3's examples, which clusterctl does not substitute.
const METAL3_HOST: &str = "{{ CLUSTER_APIENDPOINT_HOST }}";
const METAL3_PORT: &str = "{{ CLUSTER_APIENDPOINT_PORT }}";

/// The hosts and port of the endpoint before it is changed.
#[derive(Clone, Default)]
pub struct OldEndpoint {
    pub hosts: Vec<Host>,
    /// The port as it is written, which may be a variable.
    pub port: Option<String>,
    /// The VIPs that are no longer announced. Every service on such a VIP moves to the new address.
    moved: Vec<Host>,
    /// The other ports on which the control plane listens.
    other_ports: Vec<u16>,
}

impl OldEndpoint {
    pub fn new(hosts: Vec<Host>, port: Option<String>) -> Self {
        Self { hosts, port, ..Self::default() }
    }

    /// Adjusts the old hosts to an edit of the control plane: a VIP that is still announced is left alone,
    /// and a VIP that is no longer announced is replaced.
    pub fn across(&self, before: &ControlPlane, after: &ControlPlane, to: &EndpointSpec) -> Self {
        let hosts = self.hosts.iter().filter(|host| to.is_reached_by(host) || !after.announces(host));
        let moved = before.vips.iter().map(|vip| &vip.host).filter(|host| !after.announces(host));
        let ports = before.join_ports.iter().map(|join| join.port).chain([before.bind_port]);
        Self {
            hosts: hosts.chain(moved.clone()).cloned().collect(),
            port: self.port.clone(),
            moved: moved.cloned().collect(),
            other_ports: ports.collect(),
        }
    }

    /// Replaces the old endpoint at and below these JSON Pointers, wherever it cannot mean anything else.
    pub fn replace(&self, document: &mut Value, roots: &[&str], to: &EndpointSpec) {
        let stock = Host::read(METAL3_HOST);
        // A single word, or nothing at all, may be anything.
        let is_distinctive =
            |host: &&Host| !host.is_local() && (host.is_unfilled() || host.to_string().contains(['.', ':']));
        let original = document.clone();
        for field in fields::texts_below(&original, roots).iter().filter(|field| !field.is_encoded()) {
            let of_host =
                |old| mentions(&original, field, old).flat_map(move |it| self.changes(&it, old, to));
            let changes =
                self.hosts.iter().chain([&stock]).filter(is_distinctive).flat_map(of_host).collect();
            let text = spliced(&field.text, changes).replace(METAL3_PORT, &to.port.to_string());
            json::set_at(document, &field.pointer, text);
        }
    }

    /// Whether a field has an old host in any sense that could be the endpoint.
    pub fn is_left_in(&self, document: &Value, field: &Field, old: &Host, to: &EndpointSpec) -> bool {
        mentions(document, field, old).any(|mention| self.meaning(&mention, old, to) != Meaning::Unrelated)
    }

    /// Whether a field has an old host where it can mean nothing but the endpoint.
    pub fn is_endpoint_in(&self, document: &Value, field: &Field, old: &Host, to: &EndpointSpec) -> bool {
        mentions(document, field, old).any(|mention| self.meaning(&mention, old, to) == Meaning::Endpoint)
    }

    fn own_port(&self) -> String {
        self.port.clone().unwrap_or_else(|| DEFAULT_PORT.to_string())
    }

    fn port_of(&self, mention: &Mention, to: &EndpointSpec) -> Port {
        let own = self.own_port();
        let Some(place) = mention.port() else {
            let implies_another = mention.is_in_url() && (own != "443" || to.port != 443);
            return if implies_another { Port::Other } else { Port::Absent };
        };
        let text = &mention.text[place.clone()];
        if text == METAL3_PORT || Host::read(&own).is_in(text) {
            Port::Own(place)
        } else if text.parse().is_ok_and(|port| port == to.port || self.other_ports.contains(&port)) {
            Port::OfControlPlane
        } else {
            Port::Other
        }
    }

    fn meaning(&self, mention: &Mention, old: &Host, to: &EndpointSpec) -> Meaning {
        let port = self.port_of(mention, to);
        if old.address().is_some_and(|address| address.is_unspecified()) {
            mention.meaning_of_placeholder(&port)
        } else if old.is_unfilled() || self.moved.contains(old) {
            Meaning::Endpoint
        } else if port == Port::Absent && mention.is_of_other_service() {
            Meaning::Unrelated
        } else if port == Port::Other || port == Port::Absent && mention.is_among_servers() {
            Meaning::Unclear
        } else {
            Meaning::Endpoint
        }
    }

    fn changes(&self, mention: &Mention, old: &Host, to: &EndpointSpec) -> Vec<TextReplacement> {
        let is_kept = mention.is_in_certificate() && to.sans.contains(old);
        let new = if to.is_reached_by(old) { Some(old.clone()) } else { mention.replacement(old, to) };
        let Some(new) = new else { return Vec::new() };
        if is_kept || self.meaning(mention, old, to) != Meaning::Endpoint {
            return Vec::new();
        }
        let mut changes = Vec::from_iter((new != *old).then(|| mention.replaced_by(&new)));
        let port = match self.port_of(mention, to) {
            Port::Own(place) => Some(place),
            Port::Absent => mention.port_in_own_key(self.own_port()),
            _ => None,
        };
        changes.extend(port.map(|place| (place, to.port.to_string())));
        changes
    }
}
