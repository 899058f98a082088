//! A host's preallocation, restored claims, and the copies of a MachineDeployment's two Metal3 templates.

use super::*;
use crate::machines::names;
use crate::switch_ports::rack::{HOST, Rack};

/// Two Machines have lost their claims. The Machine `pinned` runs on the preallocated address of host `h2`.
fn site() -> Rack {
    let rack = Rack::on(Lab::tidy());
    rack.cluster("edge").create();
    let pins = json!({"h2-metal": rack.ip(0, 22)});
    let spec = json!({"clusterName": "edge", "dnsServers": [rack.ip(0, 2)], "preAllocations": pins});
    rack.metal3_pool("metal", 0, 10, 30).spec(spec).create();
    for host in [1, 4, 5] {
        rack.host(host, "available").create();
    }
    machine_without_claim(&rack, "pinned", 2);
    machine_without_claim(&rack, "unpinned", 3);
    rack.metal3_group("edge", "workers");
    rack
}

fn machine_without_claim(rack: &Rack, machine: &str, host: u8) {
    let data = rack.metal3_machine("edge", machine);
    let link = json!({"id": "eno2", "type": "phy", "macAddress": {"fromHostInterface": "eno2"}});
    let route = json!({"network": "0.0.0.0", "gateway": {"fromIPPool": "metal"}});
    let network = json!({"id": "nodes", "link": "eno2", "ipAddressFromIPPool": "metal", "routes": [route]});
    let network_data = json!({
        "links": {"ethernets": [link]},
        "networks": {"ipv4": [network]},
        "services": {"dnsFromIPPool": "metal"},
    });
    rack.patch(
        "Metal3DataTemplate",
        &format!("{machine}-data"),
        json!({"spec": {"networkData": network_data}}),
    );
    rack.patch_status("Metal3Data", name(&data), json!({"ready": true}));
    let consumer = json!({"kind": "Metal3Machine", "name": machine, "namespace": rack.namespace});
    rack.host(host, "provisioned").spec(json!({"consumerRef": consumer})).create();
    let annotations = json!({"metal3.io/BareMetalHost": format!("{}/h{host}", rack.namespace)});
    rack.patch("Metal3Machine", machine, json!({"metadata": {"annotations": annotations}}));
}

fn commands(site: &Site) -> Vec<String> {
    vec![
        format!("claim pinned --pool metal --address {}", site.ip(0, 22)),
        format!("claim unpinned --pool metal --address {}", site.ip(0, 23)),
        format!("claim host/h1 --pool metal --address {}", site.ip(0, 21)),
        "template md/workers --nic eno2 --pool metal".into(),
    ]
}

#[test]
fn preallocations_restored_claims_and_template_copies_are_listed_left_unchanged_and_released() {
    let rack = site();
    load(&rack, include_str!("../../stored/1-c2c0b55/metal3.yaml"));
    assert_listed(&rack, &rack.ip(0, 21), json!({"pool": "metal", "host": "h1"}));
    assert_listed(&rack, &rack.ip(0, 22), json!({"machine": "pinned", "claim": "h2-metal"}));
    assert_listed(&rack, &rack.ip(0, 23), json!({"machine": "unpinned", "claim": "unpinned-data-0-metal"}));
    let pools = run(&rack, "pools -o json").success().json();
    assert!(pools["items"][0]["groups"].to_string().contains("workers"), "{pools}");
    run(&rack, "check").success();

    assert_unchanged(&rack, &commands(&rack));

    // The name of a copy has one digest, also where it is the copy of a copy.
    run(&rack, "template md/workers --nic eno2 --mtu 1400 -y").success();
    for kind in ["Metal3MachineTemplate", "Metal3DataTemplate"] {
        let copies = names(&rack, kind).into_iter().filter(|name| name.starts_with("workers-"));
        assert_eq!(Vec::from_iter(copies.map(|name| name.len())), ["workers-12345678".len(); 2]);
    }

    for (machine, host, address) in [("pinned", "h2", rack.ip(0, 22)), ("unpinned", "h3", rack.ip(0, 23))] {
        assert_in_use(&rack, &address);
        rack.delete("Metal3Data", &format!("{machine}-data-0"));
        for kind in ["Metal3DataClaim", "Metal3Machine", "Machine"] {
            rack.delete(kind, machine);
        }
        rack.patch(HOST, host, json!({"spec": {"consumerRef": null}}));
        rack.hand_back(host);
        run(&rack, &format!("release {address} --min-age 0 -y")).success();
    }
    for kind in ["IPClaim", METAL3_ADDRESS, "IPAddressClaim", "IPAddress"] {
        assert_eq!(names(&rack, kind), [""; 0]);
    }
    run(&rack, "release host/h1 -y").success();
    assert_eq!(rack.get("IPPool", "metal")["spec"]["preAllocations"], json!({"h2-metal": rack.ip(0, 22)}));
}
