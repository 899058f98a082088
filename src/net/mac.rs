//! MAC addresses, compared by value.

use std::fmt;
use std::str::FromStr;

use super::Invalid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Mac(u64);

impl FromStr for Mac {
    type Err = Invalid;

    /// Takes colons, hyphens, or the dotted form that switches print.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = [(':', 2), ('-', 2), ('.', 4)].into_iter().find_map(|(separator, width)| {
            let groups: Vec<_> = text.trim().split(separator).collect();
            let is_group =
                |group: &&str| group.len() == width && group.bytes().all(|b| b.is_ascii_hexdigit());
            (groups.len() * width == 12 && groups.iter().all(is_group)).then(|| groups.concat())
        });
        let value = digits.and_then(|digits| u64::from_str_radix(&digits, 16).ok());
        value.map(Self).ok_or_else(|| {
            Invalid(format!("{text:?} is not a MAC address; write an address such as 00:00:5e:00:53:01"))
        })
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [_, _, bytes @ ..] = self.0.to_be_bytes();
        f.write_str(&bytes.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_the_same_address() {
        for text in ["00:00:5E:00:53:0A", "00-00-5e-00-53-0a", "0000.5e00.530a"] {
            assert_eq!(text.parse::<Mac>().unwrap().to_string(), "00:00:5e:00:53:0a");
        }
        for text in ["", "eth0", "00:00:5e:00:53", "+0:00:5e:00:53:0a", "00:00:5e:00:53:0a:00"] {
            assert!(text.parse::<Mac>().is_err(), "{text}");
        }
    }
}
