//! The addresses in a keepalived configuration.

use std::ops::Range;

use super::lines;
use crate::net::template_length;

pub(super) const PROGRAM: &str = "keepalived";

/// The first word of each entry of the `virtual_ipaddress` blocks, without its prefix length.
pub(super) fn places(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    let mut is_inside = false;
    for (start, line) in lines(text) {
        let mut rest = line.trim_start();
        if let Some(after) = rest.strip_prefix("virtual_ipaddress").filter(|after| !after.starts_with('_')) {
            is_inside = true;
            rest = after.trim_start();
        }
        if !rest.starts_with("{{") {
            rest = rest.trim_start_matches('{').trim_start();
        }
        let length =
            template_length(rest).or_else(|| rest.find(|c: char| c.is_whitespace() || "/}".contains(c)));
        let length = length.unwrap_or(rest.len());
        let start = start + line.len() - rest.len();
        places.extend((is_inside && length > 0).then_some(start..start + length));
        is_inside &= !rest.get(length..).is_some_and(|tail| tail.contains('}'));
    }
    places
}
