//! The Proxmox cluster `t/c`, whose generated pool has 10.0.0.10-10.0.0.19. Pool N has addresses of 10.N.0.0/24.

mod auditing;
mod changing;
mod waiting;

use serde_json::Value;

use crate::diagnose::Finding;
use crate::fixture::metal3::{fixes, outline};
use crate::fixture::vsphere::{check, entry, pool, waiting_claim};
use crate::fixture::*;
use crate::inventory::{Inventory, KnownAddresses};
use crate::object::Scope;

const NEW: &str = "infrastructure.cluster.x-k8s.io/v1alpha2";
const OLD: &str = "infrastructure.cluster.x-k8s.io/v1alpha1";
const NOTHING: [&str; 0] = [];
const ZONED: &str = "spec: {zoneConfig: [{zone: west, ipv4Config: {addresses: [10.7.0.10-10.7.0.19], prefix: 24, gateway: 10.7.0.1}}]}";
const DUAL: &str = "spec: {ipv6Config: {addresses: ['fd00::10-fd00::19'], prefix: 64, gateway: 'fd00::1'}}";

/// A Cluster and its ProxmoxCluster, which gets `rest`.
fn cluster(name: &str, rest: &str) -> Vec<Value> {
    let path = format!("t/{name}");
    let reference =
        format!("{{apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxCluster, name: {name}}}");
    let core = object(CAPI, "Cluster", &path, &format!("spec: {{infrastructureRef: {reference}}}"));
    let spec = "spec: {controlPlaneEndpoint: {host: 10.0.0.5, port: 6443}, dnsServers: [10.8.0.53], \
        ipv4Config: {addresses: [10.0.0.10-10.0.0.19], prefix: 24, gateway: 10.0.0.1}}";
    vec![owned_by(with(object(NEW, "ProxmoxCluster", &path, spec), rest), &core), core]
}

/// The ProxmoxCluster, the Cluster and the generated IPv4 pool.
fn site(rest: &str) -> Vec<Value> {
    let mut all = cluster("c", rest);
    let config = &all[0]["spec"]["ipv4Config"];
    all.push(owned_by(with(generated(), &format!("spec: {config}")), &all[0]));
    all
}

fn generated() -> Value {
    with(pool("t/c-v4-icip", 0, 10), "{spec: {gateway: 10.0.0.1}, metadata: {annotations: {metric: '100'}}}")
}

fn storage() -> Value {
    pool("t/storage", 1, 5)
}

/// A pool with a gateway, and these annotations.
fn routed(annotations: &str) -> Value {
    let rest = format!("{{spec: {{gateway: 10.2.0.1}}, metadata: {{annotations: {{{annotations}}}}}}}");
    with(pool("t/routed", 2, 5), &rest)
}

fn reference(pool: &str) -> String {
    format!("{{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: {pool}}}")
}

/// One NIC for each list of pools.
fn devices(nics: &[&[&str]]) -> String {
    let nic = |(index, pools): (usize, &&[&str])| {
        let pools = Vec::from_iter(pools.iter().map(|pool| reference(pool))).join(", ");
        format!("{{name: net{index}, bridge: vmbr{index}, ipPoolRef: [{pools}]}}")
    };
    format!("{{networkDevices: [{}]}}", Vec::from_iter(nics.iter().enumerate().map(nic)).join(", "))
}

/// The v1alpha1 network whose second NIC has this pool.
fn old_devices(pool: &str) -> String {
    let second = format!("{{name: net1, bridge: vmbr1, ipv4PoolRef: {}}}", reference(pool));
    format!("{{default: {{bridge: vmbr0}}, additionalDevices: [{second}]}}")
}

/// The ProxmoxMachine `m`, cloned and waiting for its addresses, and its Machine.
fn waiting_machine(version: &str, network: &str) -> Vec<Value> {
    let rest = format!(
        "{{apiVersion: {version}, spec: {{providerID: 'proxmox://1', network: {network}}}, status: {{conditions: \
         [{{type: VirtualMachineProvisioned, status: 'False', reason: WaitingForStaticIPAllocation}}]}}}}"
    );
    machine("ProxmoxMachine", "t/m", &rest).into()
}

/// The MachineDeployment `w`, and its template.
fn workers(version: &str, network: &str) -> Vec<Value> {
    let reference = "{apiGroup: infrastructure.cluster.x-k8s.io, kind: ProxmoxMachineTemplate, name: w}";
    let group = format!("spec: {{clusterName: c, template: {{spec: {{infrastructureRef: {reference}}}}}}}");
    let template = format!("spec: {{template: {{spec: {{network: {network}}}}}}}");
    vec![
        object(CAPI, "MachineDeployment", "t/w", &group),
        object(version, "ProxmoxMachineTemplate", "t/w", &template),
    ]
}

/// A claim that the machine owns, and its IPAddress.
fn served(machine: &[Value], name: &str, pool: &Value, address: &str) -> Vec<Value> {
    let mut all = entry(&format!("t/{name}"), pool, address, "spec: {clusterName: c}");
    all[0] = owned_by(all[0].clone(), &machine[0]);
    all
}

/// The site, with the machine and the address of its first NIC.
fn addressed(network: &str, more: &[Value]) -> Vec<Value> {
    let machine = waiting_machine(NEW, network);
    [&site("{}"), &machine, &served(&machine, "m-net0-00-inet", &generated(), "10.0.0.10"), more].concat()
}

/// Served by v0.7 if a machine is of v1alpha1.
fn live(objects: &[Value]) -> Inventory {
    let mut inventory = inventory(objects);
    let version = if objects.iter().any(|it| it["apiVersion"] == OLD) { OLD } else { NEW };
    for kind in [super::MACHINE, super::TEMPLATE, super::CLUSTER] {
        inventory.coverage.api_versions.insert(kind, version.into());
    }
    inventory
}

fn status(objects: &[Value]) -> Vec<Finding> {
    crate::diagnose::waiting::findings(&KnownAddresses::new(&live(objects)), &Scope::default())
}

fn said(finding: &Finding) -> String {
    format!("{}\n{}", finding.message, sentences(&finding.hints))
}
