//! An object as a user names it.

use std::fmt;
use std::str::FromStr;

use super::{Key, Kind};

/// `NAME` or `KIND/NAME`, where KIND may be plural, in any letter case, and have its group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub kind: Option<String>,
    pub name: String,
}

impl Name {
    pub fn bare(name: &str) -> Self {
        Self { kind: None, name: name.to_owned() }
    }

    pub fn has_kind(&self, kind: &Kind) -> bool {
        let Some(typed) = self.kind.as_ref().map(|typed| typed.to_lowercase()) else { return true };
        let (typed, group) = typed.split_once('.').unwrap_or((&typed, kind.group()));
        let ending = typed.strip_prefix(&kind.name().to_lowercase());
        group == kind.group() && matches!(ending, Some("" | "s" | "es"))
    }

    /// Whether the user wrote this kind before the name.
    pub fn spells(&self, kind: &Kind) -> bool {
        self.kind.is_some() && self.has_kind(kind)
    }

    pub fn matches(&self, key: &Key) -> bool {
        self.name == key.name && self.has_kind(&key.kind)
    }

    /// `claim/NAME` stands for a claim of any kind.
    pub fn without_claim_alias(&self) -> Self {
        let is_alias = |kind: &String| matches!(kind.to_lowercase().as_str(), "claim" | "claims");
        Self { kind: self.kind.clone().filter(|kind| !is_alias(kind)), name: self.name.clone() }
    }

    /// Whether the name refers to a BareMetalHost, as `host/NAME` or in one of kubectl's spellings.
    pub fn is_host(&self) -> bool {
        matches!(self.plain_kind().as_str(), "host" | "bmh" | "baremetalhost")
    }

    pub fn is_claim(&self) -> bool {
        self.plain_kind().ends_with("claim")
    }

    /// The kind in lower case and in the singular, without its API group.
    fn plain_kind(&self) -> String {
        let kind = self.kind.as_deref().and_then(|kind| kind.split('.').next()).unwrap_or_default();
        kind.to_lowercase().trim_end_matches('s').to_owned()
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind), name));
        if name.is_empty() || name.contains('/') || kind == Some("") {
            return Err("write NAME or KIND/NAME".into());
        }
        Ok(Self { kind: kind.map(str::to_owned), name: name.to_owned() })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.kind.iter().try_for_each(|kind| write!(f, "{kind}/"))?;
        f.write_str(&self.name)
    }
}
