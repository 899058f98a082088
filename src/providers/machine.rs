//! What `claim` and `template` need to know about a provider whose NICs they edit.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::advice::Result;
use crate::inventory::{MachineView, Nic, NicField, Pool};
use crate::net::{Route, parse_address};
use crate::object::{Key, Kind, json};

/// Edits the NICs of one infrastructure provider. The provider's reader supplies the NICs and their claims'
/// names.
pub trait MachineProvider: Sync {
    /// Whether this kind of machine or template has NICs that may be edited.
    fn edits(&self, kind: &Kind) -> bool;

    fn behaviour(&self) -> &'static ControllerBehaviour;

    /// Refuses settings that the provider would reject.
    fn check(&self, before: &Nic, after: &Nic) -> Result<()>;

    /// Writes one NIC of a machine or template, touching only the fields that differ.
    fn set_nic(&self, document: &mut Value, change: &NicChange);

    /// The JSON Pointer to a template's list of NICs, if one list has them all.
    fn template_nics(&self, template: &Value) -> Option<&'static str>;

    /// Whether a field of a NIC is part of its IP configuration.
    fn is_ip_configuration_field(&self, field: &str) -> bool;

    /// Adjusts a NIC that has just been given these pools, so that the provider accepts it.
    fn adapt_nic_to_pools(&self, before: &Nic, nic: &mut Nic, pools: &[&Pool]);

    /// Adds to a changed NIC what the provider needs for the change to work.
    fn complete(&self, before: &Nic, nic: &mut Nic);

    /// Whether the provider uses a claim of this name only if the infrastructure machine owns the claim.
    fn requires_owner(&self, _claim: &str) -> bool {
        false
    }

    /// The labels and annotations that the provider puts on a claim. Absent unless the machine controls its
    /// claims.
    fn claim_marks(&self, _machine: &MachineView, _claim: &str, _pool: Option<&Pool>) -> Option<ClaimMarks> {
        None
    }
}

/// How an infrastructure provider's controller treats NICs and claims.
pub struct ControllerBehaviour {
    /// NICs can only use pools: there is no DHCP, static address, gateway or search domain, and each pool
    /// adds a route.
    pub takes_only_pools: bool,
    /// The kind of the object that runs the VM, and is named after the Machine. Without one, the controller
    /// acts on the machine at once.
    pub vm: Option<Kind>,
    /// The finalizer that the controller puts on its machines' claims.
    pub claim_finalizer: Option<&'static str>,
    /// JSON Pointers to the fields of a machine that are set when it takes its addresses.
    pub boot_fields: &'static [&'static str],
    /// The controller creates no claim for a pool that does not exist.
    pub claims_need_pool: bool,
}

#[derive(Default)]
pub struct ClaimMarks {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct NicChange {
    pub index: usize,
    /// The networks of the NICs up to `index`, for those that only a failure domain defines.
    pub networks: Vec<String>,
    pub before: Nic,
    pub after: Nic,
}

impl ControllerBehaviour {
    /// The key that the VM object of a Machine has, or will have.
    pub fn vm_of(&self, machine: &Key) -> Option<Key> {
        Some(machine.sibling(self.vm.clone()?, &machine.name))
    }
}

/// The name servers that a failure domain gives the NIC stay out of the machine's own list.
pub(super) fn write_nameservers(device: &mut Value, field: &str, before: &Nic, after: &Nic) {
    if before.has_unreadable(NicField::Nameserver) && !after.has_unreadable(NicField::Nameserver) {
        json::remove(device, &[field]);
    } else if before.nameservers == after.nameservers {
        return;
    }
    edit_list(device, field, &after.nameservers, |entry| parse_address(entry.as_str()?).ok(), |it| json!(it));
}

pub(super) fn write_routes(device: &mut Value, nic: &Nic, read: impl Fn(&Value) -> Option<Route>) {
    let write = |route: &Route| json!({"to": route.to, "via": route.via, "metric": route.metric});
    edit_list(device, "routes", &nic.routes, read, write);
}

/// Makes the readable entries of a list equal `wanted`, in that order. Unreadable entries keep their
/// positions, and an entry that stays keeps its spelling.
pub(super) fn edit_list<T: PartialEq>(
    device: &mut Value,
    field: &str,
    wanted: &[T],
    read: impl Fn(&Value) -> Option<T>,
    write: impl Fn(&T) -> Value,
) {
    let present = json::items(device, &format!("/{field}")).to_vec();
    let spelled = |item: &T| present.iter().find(|entry| read(entry).as_ref() == Some(item)).cloned();
    let mut wanted = wanted.iter().map(|item| spelled(item).unwrap_or_else(|| write(item)));
    let in_place = |entry: &Value| if read(entry).is_some() { wanted.next() } else { Some(entry.clone()) };
    let mut entries: Vec<_> = present.iter().filter_map(in_place).collect();
    entries.extend(wanted);
    if entries != present {
        json::set_list(device, &[field], entries);
    }
}
