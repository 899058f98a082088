//! Checks the name of a link for a data template that has none. The link is for the host's NIC of that name.

use std::collections::BTreeSet;

use crate::advice::{Result, refusal, unusable, words};
use crate::inventory::switching::{BareMetalHost, NicId};
use crate::inventory::{Group, Inventory, Placement};
use crate::model::hosts;
use crate::plan::Job;
use crate::plan::claim::NicName;

/// The names of the NICs that inspection found on a host.
struct InspectedHost<'a> {
    name: &'a str,
    nics: BTreeSet<&'a str>,
}

/// The hosts that a group may take, as far as their NICs are known.
pub(super) struct HostNics<'a>(Vec<InspectedHost<'a>>);

impl<'a> HostNics<'a> {
    pub fn of(inventory: &'a Inventory, group: &Group, placement: &Placement) -> Self {
        let key = &group.object.key;
        let hosts = hosts::matching(inventory, &key.namespace, placement, Some(key)).unwrap_or_default();
        let inspected = hosts.into_iter().map(|(host, _)| inspect(inventory, host));
        Self(inspected.filter(|host| !host.nics.is_empty()).collect())
    }

    /// Returns the name of the new link. Refuses a NIC that none of the inspected hosts has.
    pub fn new_link(&self, job: &mut Job, nic: Option<&NicName>) -> Result<String> {
        let all = BTreeSet::from_iter(self.0.iter().flat_map(|host| &host.nics));
        let hint = if all.is_empty() {
            "give the name of the hosts' NIC, such as --nic eno1".to_owned()
        } else {
            format!("name one of the hosts' NICs with --nic: {}", words::some_of(all, 12))
        };
        let Some(name) = nic.and_then(host_nic_name) else {
            return Err(unusable!("it has no links, so --nic must name a NIC of the hosts").hint(hint));
        };
        let lacking = self.0.iter().filter(|host| !host.nics.contains(name.as_str()));
        let lacking = Vec::from_iter(lacking.map(|host| host.name));
        if self.0.is_empty() {
            job.warn(format!(
                "No inspected host of this group is known, so the NIC name {name} was not checked. \
                 A host without that NIC cannot be provisioned."
            ));
        } else if lacking.len() == self.0.len() {
            return Err(refusal!("it has no links, and no host of the group has a NIC {name}").hint(hint));
        } else if !lacking.is_empty() {
            job.warn(format!(
                "These hosts have no NIC {name}, so a machine that takes one of them cannot be provisioned: {}.",
                words::some_of(lacking, 6)
            ));
        }
        Ok(name)
    }
}

/// Absent for an index, a MAC address, or text that no NIC is named by.
fn host_nic_name(nic: &NicName) -> Option<String> {
    let NicName::Name(typed) = nic else { return None };
    typed.parse::<NicId>().ok()?.name
}

fn inspect<'a>(inventory: &'a Inventory, host: &'a BareMetalHost) -> InspectedHost<'a> {
    let name = host.object.name();
    let hardware = inventory.switching.hardware.named(host.object.namespace(), name);
    let nics = hardware.flat_map(|hardware| &hardware.nics).chain(&host.nics);
    InspectedHost { name, nics: nics.filter_map(|nic| nic.id.name.as_deref()).collect() }
}
