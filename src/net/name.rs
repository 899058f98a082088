//! DNS names that are safe to place in generated configuration.

use std::str::FromStr;

use derive_more::Display;

use super::Invalid;

/// A lower-case host or domain name (RFC 1123).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub struct DnsName(String);

impl FromStr for DnsName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.trim();
        let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
                && !label.starts_with('-')
                && !label.ends_with('-')
        };
        // A numeric ending is a mistyped address, not a name.
        let ends_numeric = name.rsplit('.').take(1).all(|label| label.bytes().all(|b| b.is_ascii_digit()));
        if name.len() <= 253 && name.split('.').all(is_label) && !ends_numeric {
            Ok(Self(name))
        } else {
            Err(Invalid(format!("{text:?} is not a DNS name; use letters, digits, hyphens and dots")))
        }
    }
}

/// Whether two names may refer to the same host. Either name may lack its domain.
pub fn is_same_host(one: &str, other: &str) -> bool {
    let one = one.trim_end_matches('.');
    let other = other.trim_end_matches('.');
    let is_short_for = |short: &str, long: &str| {
        long.split_once('.').is_some_and(|(first, _)| first.eq_ignore_ascii_case(short))
    };
    !one.is_empty()
        && (one.eq_ignore_ascii_case(other) || is_short_for(one, other) || is_short_for(other, one))
}
