//! The second copy of an endpoint: the kube-vip manifest or keepalived configuration on the nodes.
//! Both are edited as text, so that all else in them stays as it is.

use std::ops::Range;

use crate::inventory::{Host, Vip};
use crate::net::{Family, is_local_only};
use crate::providers::endpoint::EndpointSpec;

const KUBE_VIP: &str = "kube-vip";
const KEEPALIVED: &str = "keepalived";
/// Metal3's examples use these, and clusterctl does not fill them in.
const METAL3_HOST: &str = "{{ CLUSTER_APIENDPOINT_HOST }}";
const METAL3_PORT: &str = "{{ CLUSTER_APIENDPOINT_PORT }}";

/// The program that a file configures, and where it has its addresses.
fn places(text: &str) -> (&'static str, Vec<Range<usize>>) {
    if let Some(place) = kube_vip_place(text) {
        (KUBE_VIP, vec![place])
    } else {
        (KEEPALIVED, keepalived_places(text))
    }
}

pub fn announced<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Vip> {
    let in_text = |text: &'a str| {
        let (program, places) = places(text);
        places.into_iter().map(move |place| Vip { program, host: Host::read(unquoted(text, place)) })
    };
    texts.into_iter().flat_map(in_text).collect()
}

pub fn mentioned(text: &str) -> Option<&'static str> {
    [KUBE_VIP, KEEPALIVED].into_iter().find(|program| text.contains(program))
}

/// Whether kube-vip forwards the port, or only puts the address on a node. Nothing for other text.
pub fn kube_vip_forwards(text: &str) -> Option<bool> {
    kube_vip_place(text).map(|_| is_on(text, "lb_enable"))
}

/// Makes a node's files and commands announce the wanted endpoint, in place of `previous`.
pub fn write(texts: &mut [&mut String], wanted: &EndpointSpec, previous: Option<&Host>) {
    let before = announced(texts.iter().map(|text| text.as_str()));
    texts.iter_mut().for_each(|text| **text = rewritten(text, wanted, previous));
    let after = announced(texts.iter().map(|text| text.as_str()));
    // Health checks and scripts repeat the address.
    let replaced = before.into_iter().filter(|old| !after.contains(old)).filter_map(|vip| vip.host.address());
    let stale: Vec<_> = replaced.filter(|old| !is_local_only(*old)).map(Host::Address).collect();
    let Some(address) = wanted.address.map(Host::Address) else { return };
    for text in texts {
        **text = text.replace(METAL3_PORT, &wanted.port.to_string());
        for old in stale.iter().chain([&Host::read(METAL3_HOST)]) {
            **text = old.replaced_in(text, &address);
        }
    }
}

/// The text with the wanted endpoint, if it is one of the two configurations.
pub fn rewritten(text: &str, wanted: &EndpointSpec, previous: Option<&Host>) -> String {
    let mut text = text.to_owned();
    let (program, places) = places(&text);
    let host_at = |place: &Range<usize>| Host::read(unquoted(&text, place.clone()));
    if program == KEEPALIVED {
        // Among several, the others are for something else, such as an ingress.
        let own = places.iter().find(|place| places.len() == 1 || Some(&host_at(place)) == previous);
        let has = |address| places.iter().any(|place| host_at(place) == Host::Address(address));
        if let Some((place, address)) = own.cloned().zip(wanted.address.filter(|address| !has(*address))) {
            text.replace_range(place, &address.to_string());
        }
        return text;
    }
    let host = wanted.address.map_or_else(|| wanted.host.clone(), Host::Address);
    if let Some(place) = places.into_iter().find(|place| host_at(place) != host) {
        set_value(&mut text, place, &host.to_string());
    }
    if let Some(place) = env_place(&text, "port").filter(|_| !is_on(&text, "lb_enable")) {
        set_value(&mut text, place, &wanted.port.to_string());
    }
    for name in ["vip_cidr", "vip_subnet"] {
        let place =
            env_place(&text, name).filter(|place| matches!(unquoted(&text, place.clone()), "32" | "128"));
        if let Some((place, address)) = place.zip(wanted.address) {
            set_value(&mut text, place, &Family::of(address).bits().to_string());
        }
    }
    text
}

fn unquoted(text: &str, place: Range<usize>) -> &str {
    text.get(place).unwrap_or_default().trim().trim_matches(['"', '\''])
}

fn set_value(text: &mut String, place: Range<usize>, value: &str) {
    let was_quoted = text.get(place.clone()).is_some_and(|old| old.ends_with(['"', '\'']));
    let needs_quotes = was_quoted || value.contains(':') || !value.contains('.');
    if unquoted(text, place.clone()) != value {
        text.replace_range(place, &if needs_quotes { format!(" \"{value}\"") } else { format!(" {value}") });
    }
}

/// A kube-vip that serves only Services has an address that is no endpoint.
fn kube_vip_place(text: &str) -> Option<Range<usize>> {
    let serves_services_only = is_on(text, "svc_enable") && !is_on(text, "cp_enable");
    let place = env_place(text, "address").or_else(|| env_place(text, "vip_address"));
    place.filter(|_| text.contains(KUBE_VIP) && !serves_services_only)
}

fn is_on(text: &str, name: &str) -> bool {
    env_place(text, name).is_some_and(|place| unquoted(text, place) == "true")
}

/// Each line that is not a comment, with its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text
        .split_inclusive('\n')
        .scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    all.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '!']))
}

/// Where a Pod manifest has the value of an environment variable: all that follows `value:`.
fn env_place(text: &str, name: &str) -> Option<Range<usize>> {
    let lines: Vec<_> = lines(text).collect();
    let field = |&(start, line): &(usize, &str), key: &str| {
        let (head, rest) = line.split_once(key)?;
        let rest = rest.split(" #").next()?;
        let rest = if head.contains('{') { rest.split([',', '}']).next()? } else { rest };
        let start = start + head.len() + key.len();
        Some(start..start + rest.trim_end().len())
    };
    let index = lines
        .iter()
        .position(|line| field(line, "name:").is_some_and(|place| unquoted(text, place) == name))?;
    let named = lines.get(index)?;
    let neighbour = if named.1.trim_start().starts_with('-') { index + 1 } else { index.checked_sub(1)? };
    field(named, "value:").or_else(|| field(lines.get(neighbour)?, "value:"))
}

/// The first word of each entry of the `virtual_ipaddress` blocks, without its prefix length.
fn keepalived_places(text: &str) -> Vec<Range<usize>> {
    let (mut places, mut is_inside) = (Vec::new(), false);
    for (start, line) in lines(text) {
        let mut rest = line.trim_start();
        if let Some(after) = rest.strip_prefix("virtual_ipaddress").filter(|after| !after.starts_with('_')) {
            (is_inside, rest) = (true, after.trim_start());
        }
        if !rest.starts_with("{{") {
            rest = rest.trim_start_matches('{').trim_start();
        }
        let length = match rest {
            _ if rest.starts_with("{{") => rest.find("}}").map(|end| end + 2),
            _ if rest.starts_with("${") => rest.find('}').map(|end| end + 1),
            _ => rest.find(|c: char| c.is_whitespace() || "/}".contains(c)),
        };
        let (length, start) = (length.unwrap_or(rest.len()), start + line.len() - rest.len());
        places.extend((is_inside && length > 0).then_some(start..start + length));
        is_inside &= !rest.get(length..).is_some_and(|tail| tail.contains('}'));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(address: &str) -> EndpointSpec {
        let host = Host::read(address);
        EndpointSpec {
            address: host.address(),
            host,
            port: 6443,
            mode: None,
            public_ip_name: None,
            sans: Vec::new(),
            advertises: false,
        }
    }

    #[test]
    fn finds_the_kube_vip_address_however_it_is_laid_out() {
        for (before, after) in [
            ("- name: address\n  value: ${IP} # vip\n", "- name: address\n  value: 192.0.2.9 # vip\n"),
            ("- name: address\n  value:\n", "- name: address\n  value: 192.0.2.9\n"),
            ("- value: '10.0.0.1'\n  name: \"address\"\n", "- value: \"192.0.2.9\"\n  name: \"address\"\n"),
            ("- {name: vip_address, value: x}\n", "- {name: vip_address, value: 192.0.2.9}\n"),
        ] {
            let manifest = |env| format!("image: kube-vip\nenv:\n{env}");
            assert_eq!(rewritten(&manifest(before), &wanted("192.0.2.9"), None), manifest(after));
        }
    }

    #[test]
    fn replaces_only_the_endpoint_among_keepalived_addresses() {
        let texts = |vip: &str| {
            [
                format!("virtual_ipaddress {{\n  10.0.0.10\n  {vip}/24 dev eth0\n}}\npriority 1\n"),
                format!("curl https://{vip}:6443 10.0.0.11 110.0.0.1"),
            ]
        };
        let mut edited = texts("10.0.0.1");
        write(&mut edited.each_mut(), &wanted("192.0.2.9"), Some(&Host::read("10.0.0.1")));
        assert_eq!(edited, texts("192.0.2.9"));

        let mut ambiguous = texts("10.0.0.1");
        write(&mut ambiguous.each_mut(), &wanted("192.0.2.9"), None);
        assert_eq!(ambiguous, texts("10.0.0.1"));
    }
}
