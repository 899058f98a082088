//! What `claim` and `template` need to know about a provider whose NICs they edit.

use serde_json::Value;

use crate::inventory::Nic;
use crate::net::DnsName;
use crate::object::{Key, Kind};

pub trait NicProvider: Sync {
    /// Whether this kind of machine or template has NICs that may be edited.
    fn edits(&self, kind: &Kind) -> bool;

    /// Writes one NIC of a machine or template, touching only the fields that differ.
    fn write(&self, document: &mut Value, change: &NicChange);

    /// Why the provider would not take these settings.
    fn objection(&self, nic: &Nic) -> Option<String>;

    /// What to tell a user whose provider's schema lacks a field that was written.
    fn advice_on_unknown_field(&self, rejection: &str) -> Option<&'static str>;

    /// Where the VM of a Machine will appear, unless a naming template says otherwise.
    fn vm_of(&self, machine: &Key) -> Key;

    /// The finalizer with which it keeps its machines' claims.
    fn claim_finalizer(&self) -> &'static str;
}

#[derive(Clone)]
pub struct NicChange {
    pub index: usize,
    /// The networks of the NICs up to `index`, for those that only a failure domain defines.
    pub networks: Vec<String>,
    pub before: Nic,
    pub after: Nic,
    /// Left as they are when empty.
    pub search_domains: Vec<DnsName>,
}
