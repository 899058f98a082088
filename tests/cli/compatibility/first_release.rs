//! `tests/stored/1.yaml` is what the release of stored format 1 wrote when it ran [`finished`] and was
//! killed in [`INTERRUPTED`], on the site of [`site`]. It never changes.

use super::load;
use crate::machines::{names, run, without_writes};
use crate::support::*;
use crate::switch_ports::rack::{HOST, Rack};

/// Each pool with its subnet.
const POOLS: [(&str, &str); 2] = [("nodes", "198.51.100"), ("metal", "203.0.113")];
const INTERRUPTED: [&str; 2] = ["claim claim/waiting -y", "reserve --pool nodes --reason half -y"];

fn finished(rack: &Rack) -> Vec<String> {
    let for_pool = |(pool, net)| {
        [
            format!("claim {pool}-nic --pool {pool}"),
            format!("claim {pool}-static --address {net}.11/24"),
            format!("byo-endpoint {pool}-vip --address {net}.12"),
            format!("byo-endpoint {pool}-named --host {pool}.example.com --address {net}.13 --keep"),
            format!("reserve --pool {pool} --address {net}.14 --reason NFS"),
            format!("reserve --pool {pool} --reason ingress -c edge"),
        ]
    };
    let others = [
        "template md/workers --nic 0 --pool nodes".into(),
        format!("switch-port limit {} 3900-3909", rack.namespace),
        "switch-port set h1 --nic eno2 --vlan 3900".into(),
        "switch-port set h1 --nic eno3 --native 3900 --tagged 3901-3903 --mtu 9000".into(),
        "switch-port clear h1 --nic eno4".into(),
    ];
    POOLS.into_iter().flat_map(for_pool).chain(others).map(|words| words + " -y").collect()
}

/// Before the plugin has written anything. No controller runs.
fn site() -> Rack {
    let rack = Rack::on(Lab::tidy());
    rack.cluster("edge").create();
    let spec = json!({"addresses": ["198.51.100.10-198.51.100.30"], "gateway": "198.51.100.1"});
    let nodes = rack.pool("nodes", 0, 10, 30).spec(spec).create();
    let spec = json!({"pools": [{"start": "203.0.113.10", "end": "203.0.113.30"}], "gateway": "203.0.113.1"});
    let metal = rack.metal3_pool("metal", 0, 10, 30).spec(spec).create();
    // With claims of both kinds on the pool, each IPAddress gets a matching one in the other API group.
    rack.bind(&rack.ip_claim("native", &metal).create(), &metal, "203.0.113.10");
    rack.claim("waiting", &nodes).create();
    for (pool, _) in POOLS {
        for role in ["nic", "static"] {
            rack.machine("edge", &format!("{pool}-{role}"), &[nic_without_ip()]).create();
        }
        for role in ["vip", "named"] {
            rack.cluster(&format!("{pool}-{role}")).no_endpoint().create();
        }
    }
    rack.machine_deployment("edge", "workers", 1, &[nic_without_ip()]).create();
    let wiring = json!({"switchID": rack.mac(0, 0), "portID": "Eth1/4"});
    let interface = json!({"name": "eno4", "hostNetworkAttachment": {"name": "old"}, "switchPort": wiring});
    rack.host(1, "available").spec(json!({"networkInterfaces": [interface]})).create();
    rack
}

fn stored_site() -> Rack {
    let rack = site();
    load(&rack, &include_str!("../../stored/1.yaml").replace("02:00:00:01:", &rack.mac(0, 0)[..12]));
    rack
}

#[test]
fn format_1_is_listed_left_unchanged_and_released() {
    let rack = stored_site();
    is_listed(&rack);
    for words in finished(&rack) {
        without_writes(&rack, &words).success().stdout_has("(unchanged)");
    }
    interrupted_runs_are_finished(&rack);
    is_released(&rack);
}

fn is_listed(rack: &Rack) {
    let listed = run(rack, "addresses -o json").success().json();
    for (pool, net) in POOLS {
        let holder = |host: u8| {
            let row =
                items(&listed["items"]).iter().find(|row| row["address"] == format!("{net}.{host}")).unwrap();
            assert_eq!(row["pool"], pool, "{row}");
            let who =
                row["reason"].as_str().or(row["machine"].as_str()).unwrap_or(text(&row["holder"]["name"]));
            format!("{who} {}", row["sources"]).replace(pool, "POOL")
        };
        let expected = [
            r#"POOL-nic ["record"]"#,
            r#"POOL-static ["record","static"]"#,
            r#"POOL-vip ["record","endpoint"]"#,
            r#"POOL-named ["record","endpoint"]"#,
            r#"NFS ["reservation"]"#,
            r#"ingress ["reservation"]"#,
        ];
        assert_eq!([30, 11, 12, 13, 14, 29].map(holder), expected);
    }
    let trunk = rack.row("h1", "eno3");
    let typed = rack.row("h1", "eno4");
    assert_eq!(json!([trunk["native"], trunk["tagged"], trunk["mtu"]]), json!([3900, "3901-3903", 9000]));
    assert_eq!(json!([typed["wiring"], typed["port"]]), json!(["typed", "Eth1/4"]));
    rack.run("set h1 --nic eno2 --vlan 3910 -y").code(1).stderr_has("allows only VLANs 3900-3909");
    // The host is marked as prepared, so its ports are not left over from a tenant.
    without_writes(rack, "switch-port clear --unclaimed -y").success();
    run(rack, "check -o json").stdout_lacks("duplicate-address").stdout_lacks("unrecorded-address");
}

fn interrupted_runs_are_finished(rack: &Rack) {
    for (words, address) in INTERRUPTED.into_iter().zip(["198.51.100.28", "198.51.100.27"]) {
        run(rack, words).success().stdout_has(address);
    }
    assert!(rack.find("IPAddressClaim", "waiting-handover").is_none());
}

fn is_released(rack: &Rack) {
    for (pool, net) in POOLS {
        for host in [30, 11, 12, 13] {
            without_writes(rack, &format!("release {net}.{host} --min-age 0 -y"))
                .code(1)
                .stderr_has("in use");
        }
        for (roles, kinds) in [
            (["nic", "static"], &["VSphereVM", "VSphereMachine", "Machine"][..]),
            (["vip", "named"], &["VSphereCluster", "Cluster"]),
        ] {
            kinds
                .iter()
                .for_each(|kind| roles.iter().for_each(|role| rack.delete(kind, &format!("{pool}-{role}"))));
        }
        run(
            rack,
            &format!(
                "release {} --min-age 0 -y",
                [30, 11, 12, 13, 14, 29].map(|host| format!("{net}.{host}")).join(" ")
            ),
        )
        .success();
    }
    run(rack, "release 198.51.100.27 -y").success();
    assert_eq!([names(rack, "IPAddressClaim"), names(rack, "IPAddress")], [["waiting"], ["waiting"]]);
    assert_eq!(names(rack, METAL3_ADDRESS).len(), 1);

    rack.run("clear h1 -y").success();
    rack.run(&format!("limit {} --remove -y", rack.namespace)).success();
    assert!(rack.get(HOST, "h1")["metadata"]["annotations"].get("kubectl-netplan/prepared-after").is_none());
    assert_eq!(rack.interfaces("h1"), Value::Null);
}
