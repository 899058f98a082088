//! What `claim` and `template` need to know about a provider whose NICs they edit.

use serde_json::Value;

use crate::advice::Result;
use crate::inventory::{Nic, Pool};
use crate::net::DnsName;
use crate::object::{Key, Kind};

/// Its reader gives the NICs, and the names of their claims.
pub trait MachineProvider: Sync {
    /// Whether this kind of machine or template has NICs that may be edited.
    fn edits(&self, kind: &Kind) -> bool;

    /// Refuses settings that the provider would not take.
    fn check(&self, nic: &Nic) -> Result<()>;

    /// Writes one NIC of a machine or template, touching only the fields that differ.
    fn set_nic(&self, document: &mut Value, change: &NicChange);

    /// The JSON Pointer to a template's list of NICs.
    fn template_nics(&self) -> &'static str;

    /// Whether a field of a NIC bears on where its addresses come from.
    fn is_source_field(&self, field: &str) -> bool;

    /// Drops the settings that must not stand beside these pools.
    fn suit_pools(&self, nic: &mut Nic, pools: &[&Pool]);

    /// Where the VM of a Machine will appear, if the provider has an object for that.
    fn vm_of(&self, machine: &Key) -> Option<Key>;

    /// The finalizer with which it keeps its machines' claims, if it does.
    fn claim_finalizer(&self) -> Option<&'static str>;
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
