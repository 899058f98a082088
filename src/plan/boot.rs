//! How `claim --wait` tells that a Machine has stopped waiting for an IP address.

use crate::inventory::{Check, MachineView, Nic};
use crate::providers;

/// What `claim --wait` waits for.
pub fn boot_check(view: &MachineView) -> Check {
    if let Some(data) = view.server.as_ref().and_then(|server| server.data).filter(|_| !view.has_booted()) {
        return Check::new(&data.object.key, "its network data is rendered", |seen| {
            match seen.links.iter().next() {
                Some(data) if data.is_ready => None,
                Some(data) => {
                    Some(data.error.clone().unwrap_or_else(|| "its controller has not rendered it".into()))
                }
                None => Some("it has been deleted".into()),
            }
        });
    }
    let expected = || providers::habits(&view.key().kind)?.vm_of(&view.machine_or_infra().key);
    let vm = view.vm.map(|vm| vm.object.key.clone()).or_else(expected);
    let Some(key) = vm.filter(|_| !view.infra.has_booted) else {
        let goal = if view.infra.capabilities.fixes_addresses_before_boot {
            "it has taken its addresses"
        } else {
            "the machine is provisioned"
        };
        return Check::new(view.key(), goal, |seen| match seen.infra_machines.iter().next() {
            Some(machine) => (!machine.has_booted).then(|| "its provider has not finished".into()),
            None => Some("it has been deleted".into()),
        });
    };
    Check::new(&key, "the VM is powered on", |seen| match seen.vms.iter().next() {
        Some(vm) if vm.has_booted => None,
        Some(vm) if vm.nics.iter().any(Nic::is_unaddressed) => {
            Some("its controller has not copied the change".into())
        }
        Some(_) => Some("it has the change, and is still off".into()),
        None => Some("it does not exist yet".into()),
    })
}
