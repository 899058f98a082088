//! A stand-in for the vSphere provider's machine and VM controllers.

use super::*;

impl Site {
    /// Mirrors NICs to existing VSphereVMs, claims their addresses and powers them on.
    pub fn capv_stand_in(&self) -> StandIn {
        StandIn::start(self, pass)
    }
}

fn pass(site: &Site) {
    let [clusters, machines, vsphere_machines, vms, claims] =
        ["Cluster", "Machine", "VSphereMachine", "VSphereVM", "IPAddressClaim"]
            .map(|kind| list_if_served(site, kind));
    for vm in vms.iter().filter(|vm| !is_deleting(vm)) {
        if cluster_of(vm).and_then(|cluster| named(&clusters, cluster)).is_none_or(is_paused) {
            continue;
        }
        let source = vsphere_machines.iter().find(|source| is_owned_by(vm, source) && !is_paused(source));
        let mirrored = source.map_or(Ok(vm.clone()), |source| {
            let machine =
                machines.iter().find(|machine| is_owned_by(source, machine)).unwrap_or(&Value::Null);
            update(site, vm, json!({"spec": {"network": {"devices": site.vm_devices(machine, source)}}}))
        });
        tolerate_races(mirrored.and_then(|vm| reconcile_vm(site, &vm, &claims)));
    }
}

fn reconcile_vm(site: &Site, vm: &Value, claims: &[Value]) -> Step {
    let devices = items(&vm["spec"]["network"]["devices"]);
    if is_paused(vm) || devices.iter().any(is_unaddressed) {
        return Ok(());
    }
    let mut addresses = Vec::new();
    for (device, nic) in devices.iter().enumerate() {
        for index in 0..items(&nic["addressesFromPools"]).len() {
            addresses.push(ensure_claim(site, vm, site.vm_claim(vm, device, index).object, claims)?);
        }
    }
    let exists = |address: &Option<String>| {
        address.as_ref().is_some_and(|address| site.find("IPAddress", address).is_some())
    };
    if vm["spec"]["biosUUID"].is_null() && addresses.iter().all(exists) {
        let vm = update(site, vm, json!({"spec": {"biosUUID": bios_uuid()}}))?;
        update_status(site, &vm, site.waiting_status("VSphereVM", "WaitingForIPAllocation"))?;
    }
    Ok(())
}

/// Creates or adopts a claim, and gives the name of its address if it is bound.
fn ensure_claim(site: &Site, vm: &Value, wanted: Value, claims: &[Value]) -> Step<Option<String>> {
    let claim = match named(claims, name(&wanted)) {
        None => site.try_create(wanted)?,
        // CAPV would rewrite the pool, and be refused for ever.
        Some(claim) if claim["spec"]["poolRef"] != wanted["spec"]["poolRef"] || is_deleting(claim) => {
            return Ok(None);
        }
        Some(claim) => adopt(site, claim, CAPV_CLAIM_FINALIZER, &[vm], cluster_of(vm))?,
    };
    Ok(claim["status"]["addressRef"]["name"].as_str().map(Into::into))
}

fn is_unaddressed(nic: &Value) -> bool {
    ["skipIPAllocation", "dhcp4", "dhcp6"].iter().all(|flag| nic[flag] != true)
        && ["ipAddrs", "addressesFromPools"].iter().all(|list| items(&nic[list]).is_empty())
}
