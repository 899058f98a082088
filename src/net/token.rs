//! Finds a host within free text, where it stands whole and is not part of a longer one.

use std::net::IpAddr;
use std::ops::Range;

use super::endpoint::Host;

impl Host {
    /// Where the host occurs in `text`. An address is compared by value, and a `${VARIABLE}` by its name,
    /// whatever its default.
    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        match (self, self.variable()) {
            (Self::Address(address), _) => address_places(*address, text),
            (_, Some(variable)) => variable_places(variable, text),
            (Self::Name(name), None) => name_places(name, text),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.places_in(text).is_empty()
    }

    /// `NAME`, if the host is `${NAME}` or `${NAME:=default}`.
    pub fn variable(&self) -> Option<&str> {
        let Self::Name(text) = self else { return None };
        let inner = text.strip_prefix("${")?.strip_suffix('}').filter(|inner| !inner.contains('}'))?;
        inner.split(|c| !is_word(c)).next().filter(|name| !name.is_empty())
    }

    /// Whether the host is a `${VARIABLE}` or a `{{ template }}` that has not been filled in.
    pub fn is_unfilled(&self) -> bool {
        matches!(self, Self::Name(text) if template_length(text) == Some(text.len()))
    }
}

/// Whether a text is yet to be completed by clusterctl, Flux, envsubst, a template engine or SOPS.
pub fn has_variable(text: &str) -> bool {
    ["$", "{{", "ENC["].iter().any(|mark| text.contains(mark))
}

/// The length of the `${VARIABLE}` or `{{ template }}` with which a text begins.
pub fn template_length(text: &str) -> Option<usize> {
    let (_, end) = [("{{", "}}"), ("${", "}")].into_iter().find(|(start, _)| text.starts_with(start))?;
    Some(text.find(end)? + end.len())
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn address_places(address: IpAddr, text: &str) -> Vec<Range<usize>> {
    let separator = if address.is_ipv4() { '.' } else { ':' };
    let is_part = |c: char| c == separator || c.is_digit(if address.is_ipv4() { 10 } else { 16 });
    let mut places = Vec::new();
    let mut run_start = 0;
    for piece in text.split_inclusive(|c| !is_part(c)) {
        let run = piece.trim_end_matches(|c| !is_part(c));
        // A full stop or a colon may also be punctuation around the address.
        let without_end = run.strip_suffix(separator).unwrap_or(run);
        let after_label = run.find(separator).map_or(0, |at| at + 1);
        let follows_word = text[..run_start].ends_with(is_word) && address.is_ipv6();
        let starts = [0, usize::from(run.starts_with(separator)), if follows_word { after_label } else { 0 }];
        let spans = starts.into_iter().flat_map(|start| [start..run.len(), start..without_end.len()]);
        let is_address =
            |span: &Range<usize>| run.get(span.clone()).is_some_and(|it| it.parse() == Ok(address));
        let mut found = spans.filter(is_address).map(|span| run_start + span.start..run_start + span.end);
        let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
        places.extend(found.find(|place| {
            !text[..place.start].ends_with(is_alphanumeric) && !text[place.end..].starts_with(is_alphanumeric)
        }));
        run_start += piece.len();
    }
    places
}

fn variable_places(name: &str, text: &str) -> Vec<Range<usize>> {
    let place = |(start, _)| {
        let rest = text[start + 2..].strip_prefix(name).filter(|rest| !rest.starts_with(is_word))?;
        Some(start..text.len() - rest.len() + rest.find('}')? + 1)
    };
    let mut places: Vec<_> = text.match_indices("${").filter_map(place).collect();
    // A variable's default may contain the same variable again.
    places.dedup_by(|inner, outer| inner.start < outer.end);
    places
}

fn name_places(name: &str, text: &str) -> Vec<Range<usize>> {
    let name = name.to_ascii_lowercase();
    let text = text.to_ascii_lowercase();
    let continues = |c: char| is_word(c) || c == '-';
    let is_whole = |place: &Range<usize>| {
        let before = &text[..place.start];
        let after = &text[place.end..];
        !before.strip_suffix('.').unwrap_or(before).ends_with(is_word)
            && !before.strip_suffix('-').is_some_and(|head| head.ends_with(is_word))
            && !after.strip_prefix('.').unwrap_or(after).starts_with(continues)
    };
    text.match_indices(&name).map(|(start, _)| start..start + name.len()).filter(is_whole).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_whole_tokens_count() {
        for (host, text, found) in [
            ("192.0.2.1", "é https://192.0.2.1:6443, or 192.0.2.1.", &["192.0.2.1"; 2][..]),
            ("192.0.2.1", "192.0.2.1/24 ${IP:-192.0.2.1} api.192.0.2.1.nip.io", &["192.0.2.1"; 3]),
            ("192.0.2.1", "192.0.2.10 1192.0.2.1 v192.0.2.1 10.192.0.2.1 192.0.2.1.5", &[]),
            ("2001:db8::1", "[2001:DB8:0::1]:6443 address:2001:db8::1", &["2001:DB8:0::1", "2001:db8::1"]),
            ("2001:db8::1", "2001:db8::10 2001:db8::1:2", &[]),
            (
                "api.example.com",
                "https://API.example.com:443 api.example.com.",
                &["API.example.com", "api.example.com"],
            ),
            ("api.example.com", "old-api.example.com a.api.example.com api.example.com.au", &[]),
            ("${VIP:=x}", "${VIP} ${VIP:=y} ${VIP_PORT} VIP", &["${VIP}", "${VIP:=y}"]),
        ] {
            let places = Host::read(host).places_in(text).into_iter();
            assert_eq!(places.map(|place| &text[place]).collect::<Vec<_>>(), found, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_text_panics(text in "([é${}.:a1 ]|::1|1\\.1\\.1\\.1){0,20}") {
            for host in ["1.1.1.1", "::1", "a", "${a}", "é"] {
                prop_assert!(Host::read(host).places_in(&text).into_iter().all(|place| text.get(place).is_some()));
            }
        }
    }
}
