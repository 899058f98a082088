//! Finds the servers, such as name servers and registries, whose addresses a spec has in a field, a file or a
//! URL.

use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

use super::balancers;
use crate::inventory::{ExternalRole, ExternalUse, UseKind};
use crate::net::is_local_only;
use crate::object::{Body, Object, json};

/// A server on one of these ports is a control plane, whose address is already known as an endpoint or a
/// Machine's.
const CONTROL_PLANE_PORTS: [u16; 4] = [6443, 8132, 9345, 50000];
/// The role of a server, by a part of the name of its field or of the field's parent. The first match counts.
const ROLES: [(&str, &str); 11] = [
    ("nameserver", "name server"),
    ("dnsserver", "name server"),
    ("ntp", "time server"),
    ("timeserver", "time server"),
    ("vcenter", "vCenter"),
    ("prism", "Prism server"),
    ("httpproxy", "proxy"),
    ("httpsproxy", "proxy"),
    ("registr", "registry"),
    ("repository", "registry"),
    ("nfs", "file server"),
];
/// Fields that name a control plane or the nodes themselves.
const OWN: [&str; 5] = ["apiserver", "controlplane", "registration", "join", "noproxy"];

pub fn named_by(object: &Object, body: Body) -> Vec<ExternalUse> {
    let mut search = Search { object, found: Vec::new() };
    search.walk(&body.spec().unwrap_or_default(), "", "");
    search.found
}

struct Search<'a> {
    object: &'a Object,
    found: Vec<ExternalUse>,
}

impl Search<'_> {
    fn walk(&mut self, value: &Value, key: &str, parent: &str) {
        match value {
            Value::Object(map) => map.iter().for_each(|(inner, item)| {
                // An environment variable, an argument or a topology's variable.
                let name = (inner == "value").then(|| json::text(value, "/name")).flatten();
                self.walk(item, name.unwrap_or(inner), key);
            }),
            Value::Array(items) if key == "addressRanges" && parent == "configuration" => {
                self.found.extend(balancers::external_uses(
                    self.object,
                    items.iter().filter_map(balancers::span).collect(),
                ));
            }
            Value::Array(items) => items.iter().for_each(|item| self.walk(item, key, parent)),
            Value::String(text) if text.contains('\n') => {
                self.found.extend(balancers::external_uses(self.object, balancers::ranges_in_text(text)));
                text.lines().for_each(|line| self.read_line(line));
            }
            Value::String(text) if key.ends_with("Commands") => self.read_line(text),
            Value::String(text) => self.read(text, key, parent),
            _ => {}
        }
    }

    /// Reads a line such as `nameserver 192.0.2.2`, `NTP=192.0.2.3` or `server: 192.0.2.4`.
    fn read_line(&mut self, line: &str) {
        let line = line.trim_start_matches([' ', '\t', '-', '[', '"']);
        let end = line.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(line.len());
        let (key, rest) = if line[end..].starts_with("://") { ("", line) } else { line.split_at(end) };
        if !line.starts_with(['#', ';']) {
            self.read(rest.trim_start_matches([':', '=']), key, "");
        }
    }

    fn read(&mut self, text: &str, key: &str, parent: &str) {
        if !text.contains(['.', ':']) {
            return;
        }
        let mut role = None;
        for word in text.split(|c: char| c.is_whitespace() || ",;\"'\\()<>=".contains(c)) {
            let (is_url, rest) = word.split_once("://").map_or((false, word), |(_, rest)| (true, rest));
            let Some(address) = host(rest) else { continue };
            if !is_url && is_subnet(word) {
                continue;
            }
            let role = match role.get_or_insert_with(|| role_of(key, parent)) {
                Some(name) => ExternalRole::Named(name),
                None if is_url => ExternalRole::InUrl,
                None => continue,
            };
            self.found.push(ExternalUse::new(self.object, address, UseKind::Server, Some(role)));
        }
    }
}

fn role_of(key: &str, parent: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let key = plain(key);
    let parent = plain(parent);
    // Three letters turn up inside other words, as in `mountPath`.
    let has = |name: &str, part: &str| {
        if part.len() > 3 {
            name.contains(part)
        } else {
            name.starts_with(part) || name.contains(&format!("{part}server"))
        }
    };
    let named = |name: &str| ROLES.iter().find(|(part, _)| has(name, part)).map(|(_, role)| *role);
    let is_generic = ["server", "servers", "address", "addresses", "host", "url"].contains(&key.as_str());
    match key.as_str() {
        _ if OWN.iter().any(|part| key.contains(part)) => None,
        "via" => Some("router"),
        "string" if parent == "gateway" => Some("router"),
        "dns" => Some("name server"),
        _ => named(&key).or_else(|| if is_generic { named(&parent) } else { None }).or((key
            .ends_with("server")
            || key.ends_with("servers")
            || key == "virtualcenter")
            .then_some("server")),
    }
}

fn is_subnet(word: &str) -> bool {
    word.parse::<ipnet::IpNet>().is_ok()
}

/// The host of `[USER@]HOST[:PORT][/PATH]`, if it is an IP address.
fn host(text: &str) -> Option<IpAddr> {
    let authority = text.split(['/', '?']).next()?.rsplit('@').next()?;
    let address = match authority.parse::<SocketAddr>() {
        Ok(socket) if CONTROL_PLANE_PORTS.contains(&socket.port()) => return None,
        Ok(socket) => socket.ip(),
        Err(_) => {
            let bare = authority.trim_matches(['[', ']']);
            bare.parse().or_else(|_| bare.trim_end_matches(':').parse()).ok()?
        }
    };
    Some(address.to_canonical()).filter(|address| !is_local_only(*address))
}
