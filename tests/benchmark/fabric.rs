//! Tenants on IronCore switches, as an export. Each host has a boot NIC, and a bond over a pair of switches.
//! A tenth of the hosts are newly claimed, and another tenth have been returned.

use serde_json::{Value, json};

const IRONCORE: &str = "networking.metal.ironcore.dev/v1alpha1";
const INFRA: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const HOSTS_PER_RACK: usize = 20;
const HOSTS_PER_TENANT: usize = 50;

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn first_vlan(tenant: usize) -> usize {
    1000 + tenant * 10
}

fn tenant(number: usize) -> [Value; 2] {
    let name = format!("t{number}");
    let vlan = first_vlan(number);
    let annotations = json!({"kubectl-netplan/vlans": format!("{vlan}-{}", vlan + 9)});
    let ethernet = |nic| json!({"id": nic, "macAddress": {"fromHostInterface": nic}});
    let links = json!({
        "ethernets": [ethernet("eno2"), ethernet("eno3")],
        "bonds": [{"id": "bond0", "bondMode": "802.3ad", "bondLinks": ["eno2", "eno3"]}],
        "vlans": [{"id": "storage", "vlanID": vlan + 1, "vlanLink": "bond0"}],
    });
    let data = json!({"links": links, "networks": {"ipv4DHCP": [{"id": "nodes", "link": "bond0"}]}});
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "annotations": annotations}}),
        object(INFRA, "Metal3DataTemplate", &name, "workers", json!({"networkData": data})),
    ]
}

fn switch(name: &str) -> Value {
    let mut device = object(IRONCORE, "Device", "fabric", name, json!({}));
    device["metadata"]["annotations"] =
        json!({"kubectl-netplan/idle-vlan": "999", "kubectl-netplan/provisioning-vlan": "10"});
    device["status"] = json!({"phase": "Running", "hostname": name});
    device
}

/// The switch and port of each NIC of a host.
fn cables(host: usize) -> [(String, String); 3] {
    let (rack, slot) = (host / HOSTS_PER_RACK, host % HOSTS_PER_RACK);
    [("a", 2), ("a", 1), ("b", 1)]
        .map(|(side, card)| (format!("r{rack}{side}"), format!("Ethernet{card}/{slot}")))
}

fn host(number: usize) -> Vec<Value> {
    let name = format!("h{number}");
    let namespace = format!("t{}", number / HOSTS_PER_TENANT);
    let vlan = first_vlan(number / HOSTS_PER_TENANT);
    let (is_new, is_returned) = (number % 10 == 1, number % 10 == 2);
    let trunk = json!({"mode": "Trunk", "nativeVlan": vlan, "allowedVlans": [vlan, vlan + 1]});
    let bond_vlans = if is_new { json!({"mode": "Access", "accessVlan": 999}) } else { trunk };
    let mac = |nic: usize| format!("02:00:00:{:02x}:{:02x}:{nic:02x}", number / 256, number % 256);
    let mut objects = Vec::new();
    let mut nics = Vec::new();
    for ((switch, port), nic) in cables(number).into_iter().zip(1..) {
        let lldp = json!({"switchSystemName": switch, "portID": port});
        nics.push(json!({"name": format!("eno{nic}"), "mac": mac(nic), "lldp": lldp}));
        let interface = |suffix: &str, mut spec: Value| {
            spec["deviceRef"] = json!({"name": switch});
            spec["switchport"] =
                if nic == 1 { json!({"mode": "Access", "accessVlan": 10}) } else { bond_vlans.clone() };
            object(IRONCORE, "Interface", "fabric", &format!("{name}-{nic}{suffix}"), spec)
        };
        objects.push(interface("", json!({"type": "Physical", "name": port})));
        if nic > 1 {
            let members = json!([{"name": format!("{name}-{nic}")}]);
            let aggregation =
                json!({"memberInterfaceRefs": members, "multichassis": {"id": number % HOSTS_PER_RACK + 1}});
            let spec =
                json!({"type": "Aggregate", "name": format!("po{number}"), "aggregation": aggregation});
            objects.push(interface("-bond", spec));
        }
    }
    let mut host =
        object("metal3.io/v1alpha1", "BareMetalHost", &namespace, &name, json!({"bootMACAddress": mac(1)}));
    host["status"] = json!({
        "provisioning": {"state": if is_new || is_returned { "available" } else { "provisioned" }},
        "operationHistory": {"provision": {"start": "2026-01-01T00:00:00Z"}},
        "hardware": {"nics": nics},
    });
    if !is_returned {
        host["spec"]["consumerRef"] = json!({"kind": "Metal3Machine", "name": name, "namespace": namespace});
        objects.push(object(
            INFRA,
            "Metal3Machine",
            &namespace,
            &name,
            json!({"dataTemplate": {"name": "workers"}}),
        ));
    }
    objects.push(host);
    objects
}

pub fn export(hosts: usize) -> Value {
    let tenants = (0..hosts.div_ceil(HOSTS_PER_TENANT)).flat_map(tenant);
    let racks = 0..hosts.div_ceil(HOSTS_PER_RACK);
    let switches = racks.flat_map(|rack| ["a", "b"].map(|side| switch(&format!("r{rack}{side}"))));
    let items = Vec::from_iter(tenants.chain(switches).chain((0..hosts).flat_map(host)));
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

pub fn cabling_sheet(hosts: usize) -> String {
    let mut sheet = "namespace,host,nic,switch,port\n".to_owned();
    for number in 0..hosts {
        for ((switch, port), nic) in cables(number).into_iter().zip(1..) {
            sheet += &format!("t{},h{number},eno{nic},{switch},{port}\n", number / HOSTS_PER_TENANT);
        }
    }
    sheet
}
