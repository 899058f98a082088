//! A plan as the objects of a Proxmox machine.

use fastrand::Rng;
use serde_json::{Value, json};

use super::drafts::{self, CLUSTER, MACHINE, object, owned};
use super::plan::{Nic, Plan, one_in};
use crate::objects::{Objects, set_unless_empty};

const VERSION: &str = "infrastructure.cluster.x-k8s.io/v1alpha2";
const METRIC: &str = "ipam.capmox.cluster.x-k8s.io/gateway-metric";

pub fn objects(plan: &Plan, rng: &mut Rng) -> Objects {
    let mut objects = drafts::cluster_and_machine(plan, "Proxmox");
    let spec = json!({"controlPlaneEndpoint": {"host": plan.endpoint, "port": 6443}, "dnsServers": ["198.51.100.53"]});
    let mut cluster = owned(object(VERSION, "ProxmoxCluster", CLUSTER, spec), &[objects.first("Cluster")]);
    let mut machine =
        owned(object(VERSION, "ProxmoxMachine", MACHINE, Value::Null), &[objects.first("Machine")]);

    let mut devices = Vec::new();
    for (index, nic) in plan.nics.iter().enumerate() {
        let mut device = device(nic, index, rng);
        let mut generated_pools = Vec::new();
        let mut own_pools = Vec::new();
        for (position, address) in nic.addresses.iter().enumerate() {
            let family = address.family();
            let config = family.pick("ipv4Config", "ipv6Config");
            // The pools that a ProxmoxCluster generates must have a gateway.
            if index == 0 && address.gateway.is_some() && cluster["spec"][config].is_null() {
                let mut pool = drafts::in_cluster_pool(&format!("{CLUSTER}-{family}-icip"), address);
                let metric = if one_in(rng, 4) { 20 } else { 100 };
                pool["metadata"]["annotations"] =
                    json!({METRIC: metric.to_string(), "metric": metric.to_string()});
                cluster["spec"][config] = pool["spec"].clone();
                cluster["spec"][config]["metric"] = json!(metric);
                device[family.pick("defaultIPv4", "defaultIPv6")] = json!(true);
                generated_pools.push(owned(pool, &[&cluster]));
            } else {
                let mut pool = drafts::in_cluster_pool(&format!("pool-{index}-{position}"), address);
                if rng.bool() {
                    let key = if rng.bool() { METRIC } else { "metric" };
                    pool["metadata"]["annotations"] = json!({key: (200 + index).to_string()});
                }
                own_pools.push(pool);
            }
        }
        generated_pools.sort_by_key(|pool| pool["metadata"]["name"].to_string());
        set_unless_empty(
            &mut device,
            "ipPoolRef",
            Value::from_iter(own_pools.iter().map(drafts::pool_reference)),
        );
        for (position, pool) in generated_pools.into_iter().chain(own_pools).enumerate() {
            let claim = format!("{MACHINE}-net{index}-{position:02}-inet");
            objects.0.extend(drafts::allocation(&claim, &pool, &machine));
            objects.0.push(pool);
        }
        devices.push(device);
    }
    let mut network = json!({"networkDevices": devices});
    (plan.edit)(&mut network);
    machine["spec"] = json!({"sourceNode": "node", "templateID": 100, "network": network});
    objects.0.extend([cluster, machine]);
    objects
}

/// The device of a NIC, without its pools.
fn device(nic: &Nic, index: usize, rng: &mut Rng) -> Value {
    let mut device = json!({"name": format!("net{index}"), "bridge": format!("vmbr{index}")});
    let routes = nic.routes.iter().map(|route| {
        let mut spec = json!({"to": route.to, "via": route.via});
        if route.metric != 0 {
            spec["metric"] = json!(route.metric);
        }
        spec
    });
    set_unless_empty(&mut device, "routes", Value::from_iter(routes));
    set_unless_empty(&mut device, "dnsServers", nic.nameservers.clone());
    set_unless_empty(&mut device, if rng.bool() { "linkMtu" } else { "mtu" }, nic.mtu);
    device
}
