//! Decides from the surrounding words whether an occurrence of the old host means the endpoint.

use std::ops::Range;

use serde_json::Value;

use crate::inventory::Host;
use crate::net::template_length;
use crate::object::fields::Field;
use crate::object::json;
use crate::providers::endpoint::EndpointSpec;
use crate::providers::vip::TextReplacement;

/// After one of these words, `0.0.0.0` means "any address" and is no placeholder.
const LISTENING: [&str; 4] = ["bind", "listen", "metrics", "healthz"];
const OTHER_WILDCARDS: [&str; 6] = ["health", "cidr", "route", "prefix", "default via", "localapiendpoint"];
/// As the value of a key with one of these words, `0.0.0.0` is a placeholder for the endpoint.
const ENDPOINT_KEYS: [&str; 4] = ["vip", "endpoint", "servicehost", "service_host"];
/// The keys whose value must be the endpoint's own host, even if that is a DNS name.
const HOST_KEYS: [&str; 2] = ["externaladdress", "registrationaddress"];
const NAME_KEYS: [&str; 2] = ["aliases", "hostnames"];
/// The keys of other services. A router may also be the load balancer, so the endpoint's address under one of
/// these keys means the router.
const OTHER_SERVICES: [&str; 5] = ["gateway", "nameserver", "dns=", "dns:", "ntp"];
const CERTIFICATE_KEYS: [&str; 3] = ["sans", "tlssan", "tls-san"];

#[derive(PartialEq)]
pub enum Meaning {
    Endpoint,
    Unclear,
    Unrelated,
}

#[derive(PartialEq)]
pub enum Port {
    Absent,
    /// The old endpoint's port, at this position in the text.
    Own(Range<usize>),
    OfControlPlane,
    Other,
}

/// One place where a text has an old host.
pub struct Mention<'a> {
    pub text: &'a str,
    place: Range<usize>,
    /// The key or flag whose value the host is, in lower case.
    key: String,
    /// The field's path and the text before the host, in lower case.
    lead: String,
    is_among_local_names: bool,
}

pub fn mentions<'a>(
    document: &'a Value,
    field: &'a Field,
    old: &Host,
) -> impl Iterator<Item = Mention<'a>> + use<'a> {
    old.places_in(&field.text).into_iter().map(move |place| {
        let text: &str = &field.text;
        let mut lines = text[..place.start].rsplit('\n');
        let line = lines.next().unwrap_or_default();
        let command = line.rsplit([';', '&', '|']).next().unwrap_or_default();
        let word = command.split_whitespace().rfind(|word| word.contains(char::is_alphabetic));
        // In embedded YAML, the name of a value or of a list stands on an earlier line.
        let above = match word {
            Some("value:" | "ip:") => lines.next(),
            None if line.trim_start().starts_with('-') => lines.find(|it| !it.trim_start().starts_with('-')),
            _ => None,
        };
        let list =
            field.pointer.rsplit_once('/').map_or(&[][..], |(parent, _)| json::items(document, parent));
        let siblings = if place.len() == text.len() { list } else { &[] };
        let mut neighbours = siblings.iter().filter_map(Value::as_str).chain([text]);
        Mention {
            key: above.or(word).unwrap_or(&field.label).to_lowercase(),
            lead: format!("{} {} {} {command}", field.path, field.label, above.unwrap_or_default())
                .to_lowercase(),
            is_among_local_names: neighbours.any(|it| it.contains("127.0.0.1") || it.contains("localhost")),
            text,
            place,
        }
    })
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

impl Mention<'_> {
    fn rest(&self) -> &str {
        &self.text[self.place.end..]
    }

    pub fn is_in_url(&self) -> bool {
        self.text[..self.place.start].trim_end_matches('[').ends_with("://")
    }

    pub fn is_in_certificate(&self) -> bool {
        has_any(&self.key, &CERTIFICATE_KEYS)
    }

    pub fn is_of_other_service(&self) -> bool {
        self.key == "via" || has_any(&self.key, &OTHER_SERVICES)
    }

    /// Whether the host is in a list of servers, which could be time servers, name servers or API servers.
    pub fn is_among_servers(&self) -> bool {
        self.key.contains("servers")
    }

    pub fn port(&self) -> Option<Range<usize>> {
        let rest = self.rest().trim_start_matches(']').strip_prefix(':')?;
        let digits = rest.len() - rest.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        let start = self.text.len() - rest.len();
        let length = template_length(rest).unwrap_or(digits);
        (length > 0).then_some(start..start + length)
    }

    /// The position of this port in the nearest matching key, such as the `k8sServicePort` of a
    /// `k8sServiceHost`.
    pub fn port_in_own_key(&self, port: String) -> Option<Range<usize>> {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let key = self.key.split(|c| !is_in_word(c)).rfind(|word| word.ends_with("host"))?;
        let key = format!("{}port", key.strip_suffix("host")?);
        let text = self.text.to_ascii_lowercase();
        let keys = text.match_indices(&key).filter(|(at, _)| !text[..*at].ends_with(is_in_word));
        let end = keys.map(|(at, _)| at + key.len()).min_by_key(|end| end.abs_diff(self.place.start))?;
        let is_filler = |c: char| c.is_whitespace() || ":=,\"'".contains(c);
        let rest = self.text[end..].trim_start_matches(is_filler);
        let rest = rest.strip_prefix("value").unwrap_or(rest).trim_start_matches(is_filler);
        let start = text.len() - rest.len();
        rest.strip_prefix(&port)
            .filter(|tail| !tail.starts_with(is_in_word))
            .map(|_| start..start + port.len())
    }

    pub fn meaning_of_placeholder(&self, port: &Port) -> Meaning {
        let prefix =
            self.rest().strip_prefix('/').and_then(|it| it.split(|c: char| !c.is_ascii_digit()).next());
        let is_any = match port {
            _ if matches!(prefix, Some("0" | "1")) || has_any(&self.key, &LISTENING) => true,
            _ if self.is_in_certificate() => self.is_among_local_names,
            Port::Other => true,
            Port::Own(_) | Port::OfControlPlane if self.is_in_url() && !has_any(&self.lead, &LISTENING) => {
                false
            }
            _ if has_any(&self.key, &ENDPOINT_KEYS) || has_any(&self.key, &HOST_KEYS) => false,
            _ if has_any(&self.lead, &LISTENING) || has_any(&self.lead, &OTHER_WILDCARDS) => true,
            _ => return Meaning::Unclear,
        };
        if is_any { Meaning::Unrelated } else { Meaning::Endpoint }
    }

    /// The host that replaces the old one. A name replaces a name and an address replaces an address, unless
    /// the field is known to accept both.
    pub fn replacement(&self, old: &Host, to: &EndpointSpec) -> Option<Host> {
        if has_any(&self.key, &HOST_KEYS) {
            Some(to.host.clone())
        } else if old.address().is_none() && !old.is_unfilled() {
            let must_be_name = self.text.contains("/etc/hosts") || has_any(&self.key, &NAME_KEYS);
            Some(to.host.clone()).filter(|new| new.address().is_none() || !must_be_name)
        } else {
            let takes_name = self.is_in_certificate() || self.is_in_url() || old.is_unfilled();
            let has_prefix =
                self.rest().strip_prefix('/').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
            let suits = !has_prefix || old.may_share_family(to.address);
            match to.address {
                Some(address) if suits => Some(Host::Address(address)),
                _ => takes_name.then(|| to.host.clone()),
            }
        }
    }

    pub fn replaced_by(&self, new: &Host) -> TextReplacement {
        let is_authority = self.is_in_url() || self.port().is_some();
        let has_brackets = self.text[..self.place.start].ends_with('[') && self.rest().starts_with(']');
        let margin = usize::from(is_authority && has_brackets);
        let needs_brackets = is_authority && new.address().is_some_and(|it| it.is_ipv6());
        let text = if needs_brackets { format!("[{new}]") } else { new.to_string() };
        (self.place.start - margin..self.place.end + margin, text)
    }
}
