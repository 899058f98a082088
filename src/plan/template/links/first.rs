//! Checks the name of the first link of a data template. The link uses the BareMetalHost's NIC of that name.

use std::collections::BTreeSet;

use crate::advice::{Result, refusal, unusable, words};
use crate::inventory::switching::{BareMetalHost, NicId};
use crate::inventory::{Inventory, MachineGroup, Placement};
use crate::model::hosts;
use crate::plan::Job;
use crate::plan::claim::NicName;

/// The names of the NICs that inspection found on a host.
struct InspectedHost<'a> {
    name: &'a str,
    nics: BTreeSet<&'a str>,
}

/// The BareMetalHosts that a MachineDeployment or control plane can use, and whose NICs are known.
pub(super) struct HostNics<'a>(Vec<InspectedHost<'a>>);

impl<'a> HostNics<'a> {
    pub fn of(inventory: &'a Inventory, group: &MachineGroup, placement: &Placement) -> Self {
        let key = &group.object.key;
        let hosts = hosts::matching(inventory, &key.namespace, placement, Some(key)).unwrap_or_default();
        let inspected = hosts.into_iter().map(|(host, _)| inspect(inventory, host));
        Self(inspected.filter(|host| !host.nics.is_empty()).collect())
    }

    /// Returns the name of the new link. Refuses a NIC that none of the inspected hosts has.
    pub fn new_link(&self, job: &mut Job, nic: Option<&NicName>) -> Result<String> {
        let all = BTreeSet::from_iter(self.0.iter().flat_map(|host| &host.nics));
        let hint = if all.is_empty() {
            "Pass the name of the NIC on the BareMetalHosts, such as --nic eno1.".to_owned()
        } else {
            format!("Pass --nic with one of the NICs of the BareMetalHosts: {}.", words::some_of(all, 12))
        };
        let Some(name) = nic.and_then(host_nic_name) else {
            return Err(unusable!(
                "the template has no links yet, so --nic must name a NIC of the BareMetalHosts"
            )
            .hint(hint));
        };
        let lacking = self.0.iter().filter(|host| !host.nics.contains(name.as_str()));
        let lacking = Vec::from_iter(lacking.map(|host| host.name));
        if self.0.is_empty() {
            job.warn(format!(
                "No inspected BareMetalHost matches the machine template, so the NIC name {name} was not \
                 checked. A host without that NIC cannot be provisioned."
            ));
        } else if lacking.len() == self.0.len() {
            return Err(refusal!(
                "the template has no links yet, and no matching BareMetalHost has a NIC named {name}"
            )
            .hint(hint));
        } else if !lacking.is_empty() {
            job.warn(format!(
                "These BareMetalHosts have no NIC {name}, so a Machine cannot be provisioned on them: {}.",
                words::some_of(lacking, 6)
            ));
        }
        Ok(name)
    }
}

/// The name of a host's NIC. Absent for an index, a MAC address, or text that is not a valid NIC name.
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
