//! `template` and `check` agree on whether a rollout can go ahead.

use super::manifests::{GLOBAL_POOL, Manifests, Pool, Provider};
use crate::support::*;

const DNS: &str = "--dns 10.9.0.53";

fn dhcp() -> Value {
    json!({"networkName": "lan", "dhcp4": true})
}

/// With three workers, which have these NICs.
fn workers(pools: &[Pool], nics: &[Value]) -> Manifests {
    let mut site = Manifests::new(Provider::VSphere);
    pools.iter().for_each(|pool| _ = site.pool(pool));
    site.vsphere_group("workers", 3, nics);
    site
}

#[test]
fn a_rollout_is_blocked_exactly_when_check_would_say_that_it_stalls() {
    for size in 1..=6 {
        let site = workers(&[Pool::new("lan", 0, 10, 9 + size)], &[dhcp()]);
        let words = format!("template md/workers --pool lan {DNS}");
        let stalls =
            site.after(&format!("{words} --allow no-headroom")).codes().contains(&"no-headroom".into());
        assert_eq!(stalls, size < 4);
        match stalls {
            true => {
                _ = site.refusal_for_risk(&words, "no-headroom").stderr_lacks("has enough free addresses")
            }
            false => {
                _ = site
                    .run(&words)
                    .success()
                    .stderr_has("Pool lan has enough free addresses: the rolling update needs 4")
            }
        }
    }
}

#[test]
fn the_pool_that_a_failure_domain_imposes_is_the_one_that_counts() {
    let pools = [Pool::new("lan", 0, 10, 40), Pool::new("east", 0, 50, 51)];
    let mut site = workers(&pools, &[pools[0].nic()]);
    site.failure_domain("workers", json!({"addressesFromPools": [pools[1].reference()]}));
    site.refusal_for_risk("template md/workers --mtu 9000", "no-headroom")
        .stderr_has("site/east")
        .stderr_lacks("Pool lan");
}

#[test]
fn a_full_pool_that_no_flag_names_stalls_a_metal3_rollout() {
    let pool = Pool::new("lan", 0, 10, 10).of_metal3();
    let mut site = Manifests::new(Provider::Metal3);
    site.pool(&pool).metal3_group("workers", 1, [Some(&pool), None]).host("spare");
    site.metal3_machine("m", "workers", &[(&pool, Some(10))]);
    site.assert_risk("template md/workers --nic eno1 --mtu 9000", "no-headroom");
    site.after("grow-pool lan 10.0.0.11").run("template md/workers --nic eno1 --mtu 9000").success();
}

#[test]
fn a_rollout_that_leaves_a_full_pool_behind_is_no_risk() {
    let pools = [Pool::new("full", 0, 10, 10), Pool::new("roomy", 0, 20, 40)];
    let site = workers(&pools, &[pools[0].nic()]);
    assert_eq!(site.codes(), ["no-headroom"]);
    assert!(site.after("template md/workers --pool roomy").codes().is_empty());
}

#[test]
fn name_servers_that_a_failure_domain_overrides_are_refused() {
    let pool = Pool::new("lan", 0, 10, 40);
    let mut site = workers(std::slice::from_ref(&pool), &[pool.nic()]);
    site.failure_domain("workers", json!({"nameservers": ["10.9.0.1"]}));
    let outcome = site.run("template md/workers --pool lan --dns 10.9.0.54");
    outcome.code(1).stderr_has("failure domain east overrides the name servers");
}

#[test]
fn an_address_in_use_blocks_a_rollout_only_if_the_rollout_can_come_to_it() {
    let with_static = |host: u8| {
        let mut site = workers(&[Pool::new("lan", 0, 10, 40)], &[dhcp()]);
        site.vsphere_machine(
            "db",
            &[json!({"networkName": "lan", "ipAddrs": [format!("10.0.0.{host}/24")]})],
        );
        site
    };
    let words = format!("template md/workers --pool lan {DNS}");
    with_static(13).refusal_for_risk(&words, "unrecorded-address").stderr_has("reserve -n site --unrecorded");
    with_static(13).after("reserve --unrecorded").run(&words).success();
    with_static(30).run(&words).success().stderr_has("may assign it again later");
}

#[test]
fn new_machines_that_would_wait_for_an_address_are_a_risk() {
    let site = workers(&[], &[dhcp(), json!({"networkName": "trunk"})]);
    site.assert_risk("template md/workers --nic 0 --mtu 9000", "template-unaddressed");
    site.run("template md/workers --nic 1 --mtu 9000").code(1).stderr_has("NIC 1 uses no IP configuration");
    site.run("template md/workers --nic 0 --mtu 9000 --nic 1 --no-ip").success();
}

#[test]
fn replacements_that_lose_their_name_servers_or_default_route_are_a_risk() {
    let site =
        workers(&[Pool::new("lan", 0, 10, 40), Pool::new("flat", 0, 50, 90).without_gateway()], &[dhcp()]);
    site.refusal_for_risk("template md/workers --pool lan", "setting-lost").stderr_has("name servers");
    site.refusal_for_risk(&format!("template md/workers --pool flat {DNS}"), "setting-lost")
        .stderr_has("a default route");
    site.run(&format!("template md/workers --pool flat {DNS} --route 0.0.0.0/0,10.0.0.1")).success();
}

#[test]
fn a_refusal_names_each_risk_with_its_fix_and_the_flag_that_accepts_it() {
    let site = workers(&[Pool::new("lan", 0, 10, 11)], &[dhcp()]);
    site.run("template md/workers --pool lan -y").code(1).matches_snapshot("template_refused_for_two_risks");
}

#[test]
fn a_second_gateway_in_a_template_is_a_risk() {
    let pools = [Pool::new("lan", 0, 10, 40), Pool::new("storage", 1, 10, 40)];
    let site = workers(&pools, &[pools[0].nic(), json!({"networkName": "storage"})]);
    site.assert_risk("template md/workers --nic 1 --pool storage", "multiple-default-routes");
}

#[test]
fn a_topology_is_judged_by_what_cluster_api_will_make_of_it() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("small", 0, 10, 12)).pool(&Pool::new("roomy", 0, 20, 40));
    site.pool(&Pool::new("far", 1, 10, 40).without_gateway())
        .topology(3, &[Pool::new("roomy", 0, 20, 40).nic()]);
    site.refusal_for_risk("template md/md-0 --pool small", "no-headroom")
        .stderr_has("MachineDeployment md-0 of Cluster site/edge");
    site.run("template md/md-0 --pool far").code(1).stderr_has("[no-route-to-endpoint]");
    site.run("template md/md-0 --mtu 9000").success().stderr_has("Pool roomy has enough free addresses");
}

#[test]
fn a_class_whose_patches_use_its_name_is_not_copied() {
    let mut site = Manifests::new(Provider::VSphere);
    site.topology(2, &[dhcp()]);
    for (value, status) in [
        (json!({"variable": "builtin.cluster.topology.class"}), 1),
        (json!({"template": "{{ with .builtin.cluster.topology }}{{ .class }}{{ end }}"}), 1),
        (json!({"template": r#"{{ index .builtin "cluster" "topology" "class" }}"#}), 1),
        (json!({"template": "{{ .builtin.cluster.topology.version }}-first-class"}), 0),
    ] {
        let step = json!({"op": "add", "path": "/spec/template/spec/folder", "valueFrom": value});
        let patches = json!([{"name": "folder", "definitions": [{"jsonPatches": [step]}]}]);
        site.patch("ClusterClass", "class", json!({"spec": {"patches": patches}}));
        let outcome = site.run("template kcp/edge --mtu 9000");
        assert_eq!(
            outcome.code(status).stderr.contains("patch folder uses the name of the class"),
            status == 1
        );
    }
}

#[test]
fn replacements_that_lose_what_was_set_on_a_running_machine_are_a_risk() {
    let pool = Pool::new("lan", 0, 10, 30);
    let mut site = Manifests::new(Provider::VSphere);
    let route = json!({"to": "10.8.0.0/16", "via": "10.0.0.2", "metric": 100});
    let by_hand = json!({"networkName": "lan", "ipAddrs": ["10.0.0.50/24"], "mtu": 1450, "routes": [route]});
    site.pool(&pool).vsphere_group("workers", 1, &[json!({"networkName": "lan"})]);
    site.vsphere_machine("m", &[by_hand]).join_group("m", "workers").boot("m", &["10.0.0.50".into()]);
    site.refusal_for_risk("template md/workers --pool lan", "setting-lost")
        .stderr_has("MTU 1450 on NIC 0")
        .stderr_has("a route to 10.8.0.0/16 on NIC 0");
    site.run("template md/workers --pool lan --mtu 1450 --route 10.8.0.0/16,10.0.0.2").success();
}

#[test]
fn a_rollout_onto_a_pool_is_a_risk_beside_an_encrypted_address() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("lan", 0, 10, 30)).vsphere_group("workers", 1, &[json!({"networkName": "lan"})]);
    site.run("template md/workers --pool lan").success();
    let encrypted = "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]";
    site.vsphere_machine("db", &[json!({"networkName": "lan", "ipAddrs": [encrypted]})]);
    site.assert_risk("template md/workers --pool lan", "address-unverified");
}

#[test]
fn the_replicas_of_another_machine_deployment_count_against_the_pool() {
    let pool = Pool::new("lan", 0, 10, 15);
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&pool).vsphere_group("a", 4, &[pool.nic()]).vsphere_group(
        "b",
        4,
        &[json!({"networkName": "lan"})],
    );
    site.refusal_for_risk("template md/b --pool lan", "no-headroom")
        .stderr_has("other MachineDeployments or control planes need 4");
}

#[test]
fn a_shortage_that_grows_is_shown() {
    let pool = Pool::new("lan", 0, 10, 12);
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&pool).vsphere_group("workers", 3, &[pool.nic()]);
    site.run("reserve --pool lan --reason printer")
        .success()
        .stderr_has("has 2 free addresses [no-headroom]");
}

#[test]
fn a_global_pool_with_a_metal3_namesake_is_a_risk_before_any_claim_exists() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool { kind: GLOBAL_POOL, ..Pool::new("lan", 0, 10, 20) });
    site.pool(&Pool::new("lan", 1, 10, 20).of_metal3());
    site.vsphere_group("workers", 1, &[json!({"networkName": "lan"})]);
    site.assert_risk("template md/workers --pool GlobalInClusterIPPool/lan", "pool-name-shared");
}

#[test]
fn a_control_plane_without_a_label_uses_the_pool_of_the_cluster_that_refers_to_it() {
    let mut site = Manifests::new(Provider::Proxmox);
    let addresses = json!({"addresses": ["10.0.0.20-10.0.0.22"], "prefix": 24, "gateway": "10.0.0.1"});
    site.patch("ProxmoxCluster", "edge", json!({"spec": {"ipv4Config": addresses}}));
    site.group("workers", 0, json!({"network": {"networkDevices": [{"name": "net0", "bridge": "vmbr0"}]}}));
    let reference =
        |group: &str, kind: &str, name: &str| json!({"apiGroup": group, "kind": kind, "name": name});
    let template = reference("infrastructure.cluster.x-k8s.io", "ProxmoxMachineTemplate", "workers");
    site.objects.push(json!({
        "apiVersion": "controlplane.cluster.x-k8s.io/v1beta2",
        "kind": "KubeadmControlPlane",
        "metadata": {"name": "plane", "namespace": "site"},
        "spec": {"replicas": 3, "machineTemplate": {"spec": {"infrastructureRef": template}}},
    }));
    let plane = reference("controlplane.cluster.x-k8s.io", "KubeadmControlPlane", "plane");
    site.patch("Cluster", "edge", json!({"spec": {"controlPlaneRef": plane}}));
    site.refusal_for_risk("template kcp/plane --nic net0 --mtu 9000", "no-headroom").stderr_lacks("no IP");
}

#[test]
fn the_fix_for_a_new_name_server_in_the_pool_reserves_that_address() {
    let mut site = Manifests::new(Provider::VSphere);
    site.pool(&Pool::new("lan", 0, 10, 30)).vsphere_group("workers", 2, &[dhcp()]);
    let words = "template md/workers --pool lan --dns 10.0.0.11";
    let fix = "reserve -n site --pool lan --address 10.0.0.11 --reason server";
    site.refusal_for_risk(words, "unrecorded-address").stderr_has(fix);
    site.after(&fix.replace(" -n site", "")).run(words).success();
}
