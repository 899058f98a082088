//! One job for each writing command.

use crate::machines::{names, recorded};
use crate::support::*;

pub struct Scenario {
    /// Creates what the command needs, and gives its words.
    pub prepare: fn(&Site) -> String,
    pub is_done: fn(&Site) -> bool,
    /// The kind and name of an object that it patches, if it does.
    pub patches: Option<(&'static str, &'static str)>,
}

pub static SCENARIOS: &[Scenario] = &[
    Scenario {
        prepare: |site| {
            site.pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[held_nic()]).create();
            "claim m --pool nodes".into()
        },
        is_done: |site| {
            site.devices("m")[0]["addressesFromPools"].is_array() && recorded(site) == [site.ip(0, 20)]
        },
        patches: Some(("VSphereMachine", "m")),
    },
    Scenario {
        prepare: |site| {
            site.ip_claim("c", &site.metal3_pool("metal", 0, 10, 20).create()).create();
            "claim claim/c".into()
        },
        is_done: |site| site.claimed_ip("c").is_some() && site.list(METAL3_ADDRESS).len() == 1,
        patches: Some(("IPClaim", "c")),
    },
    Scenario {
        prepare: |site| {
            site.machine_deployment("edge", "workers", 1, &[held_nic()]).create();
            "template md/workers --nic 0 --dhcp".into()
        },
        is_done: |site| {
            let group = site.get("MachineDeployment", "workers");
            let templates = names(site, "VSphereMachineTemplate");
            templates.len() == 2
                && group["spec"]["template"]["spec"]["infrastructureRef"]["name"] == templates[1]
        },
        patches: Some(("MachineDeployment", "workers")),
    },
    Scenario {
        prepare: |site| {
            site.pool("nodes", 0, 10, 20).create();
            format!("grow-pool nodes {}", site.range(0, 30, 40))
        },
        is_done: |site| items(&site.get("InClusterIPPool", "nodes")["spec"]["addresses"]).len() == 2,
        patches: Some(("InClusterIPPool", "nodes")),
    },
];
