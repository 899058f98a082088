//! One job for each writing command.

use crate::machines::{names, recorded, run};
use crate::support::*;
use crate::switch_ports::ironcore;
use crate::switch_ports::rack::{ATTACHMENT, HOST, Rack, access, attached};

pub struct Scenario {
    /// Creates what the command needs, and gives its words.
    pub prepare: fn(&Site) -> String,
    pub is_done: fn(&Site) -> bool,
    /// The kind and name of an object that the command patches, if there is one.
    pub patches: Option<(&'static str, &'static str)>,
    /// Changes the cluster so that the command's preview is out of date.
    pub overtake: fn(&Site),
}

pub static SCENARIOS: &[Scenario] = &[
    Scenario {
        prepare: |site| {
            site.cluster("edge").create();
            site.pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[nic_without_ip()]).create();
            "claim m --pool nodes".into()
        },
        is_done: |site| {
            site.devices("m")[0]["addressesFromPools"].is_array() && recorded(site) == [site.ip(0, 20)]
        },
        patches: Some(("VSphereMachine", "m")),
        overtake: |site| {
            site.patch(
                "VSphereMachine",
                "m",
                json!({"spec": {"network": {"devices": [nic_without_ip(), dhcp_nic()]}}}),
            );
        },
    },
    Scenario {
        prepare: |site| {
            site.ip_claim("c", &site.metal3_pool("metal", 0, 10, 20).create()).create();
            "claim claim/c".into()
        },
        is_done: |site| site.claimed_ip("c").is_some() && site.list(METAL3_ADDRESS).len() == 1,
        patches: Some(("IPClaim", "c")),
        overtake: |site| {
            site.patch("IPPool", "metal", json!({"spec": {"gateway": site.ip(0, 2)}}));
        },
    },
    Scenario {
        prepare: |site| {
            site.machine_deployment("edge", "workers", 1, &[nic_without_ip()]).create();
            "template md/workers --nic 0 --dhcp".into()
        },
        is_done: |site| {
            let group = site.get("MachineDeployment", "workers");
            let templates = names(site, "VSphereMachineTemplate");
            templates.len() == 2
                && group["spec"]["template"]["spec"]["infrastructureRef"]["name"] == templates[1]
        },
        patches: Some(("MachineDeployment", "workers")),
        overtake: |site| {
            site.patch("MachineDeployment", "workers", json!({"spec": {"replicas": 30}}));
        },
    },
    Scenario {
        prepare: |site| {
            site.pool("nodes", 0, 10, 20).create();
            format!("grow-pool nodes {}", site.range(0, 30, 40))
        },
        is_done: |site| items(&site.get("InClusterIPPool", "nodes")["spec"]["addresses"]).len() == 2,
        patches: Some(("InClusterIPPool", "nodes")),
        overtake: |site| {
            site.pool("rival", 0, 35, 50).create();
        },
    },
    Scenario {
        prepare: |site| format!("create-pool nodes {} --prefix 24", site.range(0, 10, 20)),
        is_done: |site| site.find("InClusterIPPool", "nodes").is_some(),
        patches: None,
        overtake: |site| {
            site.machine("other", "m", &[static_nic(&site.cidr(0, 12))]).create();
        },
    },
    Scenario {
        prepare: |site| {
            site.pool("vips", 0, 10, 20).create();
            crate::endpoints::waiting_cluster(site);
            "byo-endpoint edge --pool vips".into()
        },
        is_done: |site| {
            let host = site.get("Cluster", "edge")["spec"]["controlPlaneEndpoint"]["host"].take();
            host == site.ip(0, 20) && recorded(site) == [site.ip(0, 20)]
        },
        patches: Some(("VSphereCluster", "edge")),
        overtake: |site| {
            site.core_machine("edge", "first", "VSphereMachine")
                .label("cluster.x-k8s.io/control-plane", "")
                .create();
        },
    },
    Scenario {
        prepare: |site| {
            site.pool("vips", 0, 10, 20).create();
            format!("byo-endpoint edge --address {} --reserve-only", site.ip(0, 12))
        },
        is_done: |site| recorded(site) == [site.ip(0, 12)] && site.claimed_ip("edge-endpoint").is_some(),
        patches: None,
        overtake: |site| {
            site.machine("other", "m", &[static_nic(&site.cidr(0, 12))]).create();
        },
    },
    Scenario {
        prepare: |site| {
            site.pool("nodes", 0, 10, 20).create();
            "reserve --pool nodes --reason printer".into()
        },
        is_done: |site| {
            recorded(site) == [site.ip(0, 20)] && site.claimed_ip(&names(site, "IPAddress")[0]).is_some()
        },
        patches: None,
        overtake: |site| {
            site.patch("InClusterIPPool", "nodes", json!({"spec": {"prefix": 25}}));
        },
    },
    Scenario {
        prepare: |site| {
            site.cluster("edge").create();
            crate::audit::leak(site, "gone", &site.pool("nodes", 0, 10, 20).create(), &site.ip(0, 10));
            "release --leaked --min-age 0s".into()
        },
        is_done: |site| recorded(site).is_empty() && names(site, "IPAddressClaim").is_empty(),
        patches: None,
        overtake: |site| {
            site.machine("edge", "heir", &[static_nic(&site.cidr(0, 10))]).create();
        },
    },
    Scenario {
        prepare: |site| {
            Rack::at(site).host(1, "available").create();
            "switch-port set h1 --nic eno2 --vlan 100".into()
        },
        is_done: |site| {
            site.get(HOST, "h1")["spec"]["networkInterfaces"].is_array() && site.list(ATTACHMENT).len() == 1
        },
        patches: Some((HOST, "h1")),
        overtake: |site| {
            site.draft(ATTACHMENT, "vlan-100").spec(access(200)).create();
        },
    },
    Scenario {
        prepare: |site| {
            site.draft(ATTACHMENT, "blue").spec(access(100)).create();
            Rack::at(site)
                .host(1, "available")
                .spec(json!({"networkInterfaces": [attached("eno2", "blue")]}))
                .create();
            "switch-port clear h1".into()
        },
        is_done: |site| items(&site.get(HOST, "h1")["spec"]["networkInterfaces"]).is_empty(),
        patches: Some((HOST, "h1")),
        overtake: |site| {
            site.patch(
                HOST,
                "h1",
                json!({"spec": {"networkInterfaces": [attached("eno2", "blue"), attached("eno3", "blue")]}}),
            );
        },
    },
    Scenario {
        prepare: |site| {
            ironcore::leaf(site, &Rack::at(site));
            "switch-port set port/p2 --vlan 120 --vni 10120".into()
        },
        is_done: |site| {
            site.get("Interface", "p2")["spec"]["switchport"]["accessVlan"] == 120
                && [site.list("VLAN").len(), site.list("EVPNInstance").len()] == [1, 1]
        },
        patches: Some(("Interface", "p2")),
        overtake: |site| {
            let uplink = json!({"networking.metal.ironcore.dev/interface-neighbor": "spine-1"});
            site.patch("Interface", "p2", json!({"metadata": {"labels": uplink}}));
        },
    },
    Scenario {
        prepare: |site| format!("switch-port limit {} 100-199 --shared", site.namespace),
        is_done: |site| site.lab.get("Namespace", &site.namespace).to_string().contains("100-199"),
        patches: None,
        overtake: |site| {
            run(site, &format!("switch-port limit {} 300-399 --shared -y", site.namespace)).success();
        },
    },
];
