//! Plans and findings on a small fabric, as pure functions.

mod bonds;
mod refusals;
mod risks;
mod settings;
mod sync;
mod tenants;
mod vxlan;

use serde_json::{Value, json};

use crate::advice::Result;
use crate::diagnose::{self, Finding, Severity};
use crate::fixture::metal3::*;
use crate::fixture::*;
use crate::inventory::switching::{Fabric, NicId, Typed, UpDown};
use crate::model::port_list::PortRow;
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Scope;
use crate::plan::Job;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec};
use crate::plan::tests::{assert_refused, notes, written};

const API: &str = "networking.metal.ironcore.dev/v1alpha1";
const NX_API: &str = "nx.cisco.networking.metal.ironcore.dev/v1alpha1";
const PORT: &str = "Interface/a2";
const LEAF: &str = "Device/a";

fn device(name: &str) -> Value {
    let rest = format!(
        "{{metadata: {{annotations: {{kubectl-netplan/idle-vlan: '999'}}}}, status: {{phase: Running, hostname: leaf-{name}}}}}"
    );
    object(API, "Device", &format!("fabric/{name}"), &rest)
}

/// Any object of a Device.
fn on(device: &str, kind: &str, name: &str, spec: &str) -> Value {
    let api = if ["VPCDomain", "InterfaceConfig"].contains(&kind) { NX_API } else { API };
    object(api, kind, &format!("fabric/{name}"), &format!("spec: {{deviceRef: {{name: {device}}}, {spec}}}"))
}

const ACCESS: &str = "switchport: {mode: Access, accessVlan: 100}";

/// `a2` is `Ethernet1/2` of Device `a`.
fn port(device: &str, n: u8) -> Value {
    on(
        device,
        "Interface",
        &format!("{device}{n}"),
        &format!("type: Physical, name: Ethernet1/{n}, {ACCESS}"),
    )
}

/// The NICs `eno2` and `eno3` of a host, each by the hostname and port that LLDP gives.
fn cabled(rack: Rack, host: u8, ends: [(&str, &str); 2]) -> Rack {
    let nic = |n: u8, (switch, port)| {
        format!(
            "{{name: eno{n}, mac: '02:00:00:00:0{host}:0{n}', lldp: {{switchSystemName: {switch}, portID: {port}}}}}"
        )
    };
    let nics = format!("status: {{hardware: {{nics: [{}, {}]}}}}", nic(2, ends[0]), nic(3, ends[1]));
    rack.patch(&format!("BareMetalHost/h{host}"), &nics)
}

/// Host `h0` of namespace `t` is on `a2` and `b2`, and `h1` on `a3` and `b3`.
fn fabric() -> Rack {
    let objects = [device("a"), device("b"), port("a", 2), port("a", 3), port("b", 2), port("b", 3)];
    let rack = objects.into_iter().fold(Rack::of(2), Rack::add);
    let rack = cabled(rack, 0, [("LEAF-A.example.com", "eth1/2"), ("leaf-b", "Ethernet1/2")]);
    cabled(rack, 1, [("leaf-a", "Eth1/3"), ("leaf-b", "Eth1/3")])
}

fn vlan(id: u16) -> PortSpec {
    PortSpec { native: Some(Some(Vlan(id))), tagged: Some(VlanSet::default()), ..PortSpec::default() }
}

fn tagged(list: &str) -> PortSpec {
    PortSpec { tagged: list.parse().ok(), ..PortSpec::default() }
}

fn admin(state: UpDown) -> PortSpec {
    PortSpec { admin: Some(state), ..PortSpec::default() }
}

/// The target is followed by its NICs, each perhaps with `@SWITCH:PORT`. Without a setting, it clears.
fn plan(rack: &Rack, words: &str, wanted: Option<PortSpec>) -> Result<Vec<Job>> {
    let inventory = inventory(rack.objects());
    let scope = Scope::default();
    let mut words = words.split(' ');
    let fabric = Fabric::new(&inventory);
    let mut planner = PortPlanner::new(&fabric, &scope);
    let target = planner.find(&words.next().unwrap().parse().unwrap())?;
    let nic = |word: &str| {
        let (name, cabling) = word.split_once('@').unwrap_or((word, ""));
        let typed =
            cabling.split_once(':').map(|(switch, port)| Typed { switch: switch.into(), port: port.into() });
        (NicId::new(name, ""), typed)
    };
    let request = PortRequest { nics: words.map(nic).collect(), ..PortRequest::default() };
    Ok(vec![match wanted {
        Some(wanted) => planner.set(target, &request, &wanted)?,
        None => planner.clear(target, &request)?,
    }])
}

fn set(rack: &Rack, words: &str, wanted: PortSpec) -> Result<Vec<Job>> {
    plan(rack, words, Some(wanted))
}

/// What is written to the fabric, in order.
fn changed(jobs: &[Job]) -> Vec<Value> {
    written(jobs).into_iter().filter(|object| object["apiVersion"] != BMO).collect()
}

fn names(jobs: &[Job]) -> Vec<String> {
    changed(jobs).iter().map(|object| key(object).name).collect()
}

fn undo(jobs: &[Job]) -> Vec<String> {
    let lines = jobs.iter().flat_map(|job| job.undo.iter().flatten()).map(command_line);
    lines.map(|line| line.replace("netplan switch-port ", "")).collect()
}

fn row(rack: &Rack, name: &str) -> Value {
    let inventory = rack.inventory();
    let fabric = Fabric::new(&inventory);
    json!(PortRow::new(&fabric, fabric.port(&key(rack.get(name))).unwrap()))
}

fn limited(rack: Rack, range: &str) -> Rack {
    rack.add(object(
        "v1",
        "Namespace",
        "t",
        &format!("metadata: {{annotations: {{kubectl-netplan/vlans: '{range}'}}}}"),
    ))
}

/// The findings on ports that are more than a note.
fn findings(rack: &Rack) -> Vec<Finding> {
    let mut found = diagnose::ports::findings(&rack.inventory(), &Scope::default());
    found.retain(|finding| finding.severity != Severity::Info);
    found
}
