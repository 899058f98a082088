//! What the plugin predicts: `machine.guestNetwork` of `describe -o json`.

use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::process::Command;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

use crate::objects::{Objects, name_of, text};
use crate::route::Route;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prediction {
    pub accepted: Option<bool>,
    pub rejections: Vec<String>,
    pub links: Vec<Link>,
    pub addresses: Vec<Address>,
    pub routes: Vec<Route>,
    /// These may have values that do not parse.
    pub unused_routes: Vec<Value>,
    pub nameservers: Vec<IpAddr>,
    pub search_domains: Vec<String>,
    pub unknown: Vec<String>,
    pub endpoint: Option<Endpoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub name: String,
    pub mtu: Option<u64>,
    pub router_advertisements: bool,
}

#[derive(Deserialize)]
pub struct Address {
    pub link: String,
    pub family: Option<String>,
    pub address: Option<IpNet>,
    pub source: String,
    pub subnets: Vec<IpNet>,
}

#[derive(Deserialize)]
pub struct Endpoint {
    pub address: IpAddr,
    pub reachable: Option<bool>,
    pub link: Option<String>,
    pub via: Option<IpAddr>,
}

impl Prediction {
    pub fn calls_unused(&self, route: &Route) -> bool {
        self.unused_routes.iter().any(|unused| Route::deserialize(unused).is_ok_and(|it| it == *route))
    }
}

pub fn describe(objects: &Objects, directory: &Path) -> Result<Prediction, String> {
    let manifest = directory.join("objects.yaml");
    fs::write(&manifest, objects.manifest()).unwrap();
    let machine = objects.first("Machine");
    let output = Command::new(env!("CARGO_BIN_EXE_kubectl-netplan"))
        .env_clear()
        .args(["describe", &format!("machine/{}", name_of(machine))])
        .args(["-n", text(&machine["metadata"]["namespace"]), "-o", "json", "--local", "-f"])
        .arg(&manifest)
        .output()
        .unwrap();
    fs::write(directory.join("describe.json"), &output.stdout).unwrap();
    let description: Value = serde_json::from_slice(&output.stdout)
        .map_err(|_| format!("describe failed: {}", String::from_utf8_lossy(&output.stderr)))?;
    Prediction::deserialize(&description["machine"]["guestNetwork"])
        .map_err(|error| format!("describe gave no valid guestNetwork: {error}"))
}
