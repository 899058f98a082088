//! A plan as the objects of a vSphere machine.

use fastrand::Rng;
use serde_json::{Value, json};

use super::drafts::{self, INFRASTRUCTURE, MACHINE, object, owned};
use super::plan::{Family, Nic, Plan, one_in};
use crate::objects::{Objects, set_unless_empty};

pub fn objects(plan: &Plan, rng: &mut Rng) -> Objects {
    let mut objects = drafts::cluster_and_machine(plan, "VSphere");
    let mut vm = object(INFRASTRUCTURE, "VSphereVM", MACHINE, Value::Null);
    let mut devices = Vec::new();
    for (index, nic) in plan.nics.iter().enumerate() {
        let mut references = Vec::new();
        for (position, address) in nic.addresses.iter().filter(|address| address.from_pool).enumerate() {
            let pool = drafts::in_cluster_pool(&format!("pool-{index}-{position}"), address);
            references.push(drafts::pool_reference(&pool));
            objects.0.extend(drafts::allocation(&format!("{MACHINE}-{index}-{position}"), &pool, &vm));
            objects.0.push(pool);
        }
        let mut device = device(nic, index, rng);
        set_unless_empty(&mut device, "addressesFromPools", references);
        devices.push(device);
    }
    let mut network = json!({"devices": devices});
    (plan.edit)(&mut network);

    let spec = json!({"template": "ubuntu", "network": network});
    let machine = object(INFRASTRUCTURE, "VSphereMachine", MACHINE, spec.clone());
    let machine = owned(machine, &[objects.first("Machine")]);
    vm["spec"] = spec;
    vm["status"]["network"] =
        (0..plan.nics.len()).map(|index| json!({"macAddr": drafts::mac(index)})).collect();
    objects.0.extend([owned(vm, &[&machine]), machine]);
    objects
}

/// The device of a NIC, without its pools.
fn device(nic: &Nic, index: usize, rng: &mut Rng) -> Value {
    let mut device = json!({"networkName": format!("port-group-{index}")});
    let mut addresses = Vec::new();
    for address in nic.addresses.iter().filter(|address| !address.from_pool) {
        addresses.push(format!("{}/{}", address.address, address.prefix));
        set_unless_empty(&mut device, address.family().pick("gateway4", "gateway6"), address.gateway.clone());
    }
    let routes =
        nic.routes.iter().map(|route| json!({"to": route.to, "via": route.via, "metric": route.metric}));
    set_unless_empty(&mut device, "ipAddrs", addresses);
    set_unless_empty(&mut device, "routes", Value::from_iter(routes));
    set_unless_empty(&mut device, "nameservers", nic.nameservers.clone());
    set_unless_empty(&mut device, "searchDomains", nic.search_domains.clone());
    set_unless_empty(&mut device, "mtu", nic.mtu);

    let choices = [json!({"routeMetric": 300}), json!({"useDNS": false}), json!({"useRoutes": "false"})];
    let overrides = if one_in(rng, 3) { rng.choice(choices) } else { None };
    for family in [Family::V4, Family::V6].into_iter().filter(|family| nic.dhcp.contains(family)) {
        device[family.pick("dhcp4", "dhcp6")] = json!(true);
        set_unless_empty(&mut device, family.pick("dhcp4Overrides", "dhcp6Overrides"), overrides.clone());
    }
    if nic.addresses.is_empty() && nic.dhcp.is_empty() {
        device["skipIPAllocation"] = json!(true);
    }
    if one_in(rng, 6) {
        device["deviceName"] = json!(format!("ens{}", 192 + index));
    }
    device
}
