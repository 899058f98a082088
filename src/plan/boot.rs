//! How `claim --wait` tells that a Machine has stopped waiting for an IP address.

use crate::inventory::{Check, MachineView, Nic};
use crate::providers;

/// The condition that `claim --wait` waits for.
pub fn boot_check(view: &MachineView) -> Check {
    if !view.has_booted()
        && let Some(data) = view.metal_machine.as_ref().and_then(|metal_machine| metal_machine.data)
    {
        return Check::new(&data.object.key, "the Machine's network data is rendered", |seen| {
            match seen.links.iter().next() {
                Some(data) if data.is_ready => None,
                Some(data) => {
                    Some(data.error.clone().unwrap_or_else(|| {
                        "the infrastructure provider has not rendered the data yet".into()
                    }))
                }
                None => Some("the network data has been deleted".into()),
            }
        });
    }
    let expected = || providers::behaviour(&view.key().kind)?.vm_of(&view.machine_or_infra().key);
    let vm = view.vm.map(|vm| vm.object.key.clone()).or_else(expected);
    let vm = if view.infra.has_booted { None } else { vm };
    let Some(key) = vm else {
        let goal = if view.infra.capabilities.fixes_addresses_before_boot {
            "the infrastructure provider has set the Machine's addresses"
        } else {
            "the Machine is provisioned"
        };
        return Check::new(view.key(), goal, |seen| match seen.infra_machines.iter().next() {
            Some(machine) => {
                (!machine.has_booted).then(|| "the infrastructure provider has not finished yet".into())
            }
            None => Some("the Machine has been deleted".into()),
        });
    };
    Check::new(&key, "the VM is powered on", |seen| match seen.vms.iter().next() {
        Some(vm) if vm.has_booted => None,
        Some(vm) if vm.nics.iter().any(Nic::is_unaddressed) => {
            Some("the infrastructure provider has not copied the new NIC settings to the VM yet".into())
        }
        Some(_) => Some("the VM has the new NIC settings, but is still powered off".into()),
        None => Some("the VM does not exist yet".into()),
    })
}
