//! What `status` offers on vSphere, and when it says that time is short.

use serde_json::Value;

use crate::diagnose::{Finding, waiting};
use crate::fixture::metal3::{fixes, outline};
use crate::fixture::vsphere::*;
use crate::fixture::*;
use crate::inventory::{Inventory, KnownAddresses};
use crate::object::Scope;

const JUST_NOW: &str = "metadata: {creationTimestamp: '2026-01-01T00:59:55Z'}";

fn status(parts: &[Vec<Value>]) -> Vec<Finding> {
    // Any pool will do to reach an endpoint that is a name, with or without a gateway.
    let cluster = cluster("spec: {controlPlaneEndpoint: {host: api.example.com}}");
    let inventory =
        Inventory { patience_seconds: 15, ..inventory(&[vec![cluster], parts.concat()].concat()) };
    waiting::findings(&KnownAddresses::new(&inventory), &Scope::default())
}

/// The pool or flag of each fix for machine `m`, then after a bar those of its guesses.
fn offered(parts: &[Vec<Value>]) -> String {
    let found = status(parts).into_iter().find(|it| it.machine.as_deref() == Some("m")).unwrap();
    let source = |line: String| line.rsplit(' ').next().unwrap().to_owned();
    let unconfirmed_fixes = found.unconfirmed_fixes.iter().map(command_line);
    Vec::from_iter(fixes(&found).into_iter().chain(["|".into()]).chain(unconfirmed_fixes).map(source))
        .join(" ")
}

#[test]
fn a_pool_is_a_fix_only_on_evidence() {
    let nodes = pool("t/nodes", 1, 5);
    let pools = vec![nodes.clone(), with(pool("t/other", 2, 5), "spec: {gateway: 10.2.0.1}")];
    let neighbour = running("up", &nodes, "10.1.0.10");
    assert_eq!(offered(&[pools.clone(), waiting_machine("m", WITHOUT_IP)]), "| nodes other");
    assert_eq!(offered(&[pools.clone(), waiting_machine("m", WITHOUT_IP), neighbour.clone()]), "nodes |");
    assert_eq!(offered(&[pools.clone(), waiting_machine("m", "{networkName: /dc/Other}")]), "other |");
    assert_eq!(offered(&[pools.clone(), waiting_machine("m", "{gateway4: 10.2.0.1}")]), "other |");
    assert_eq!(
        offered(&[pools.clone(), waiting_machine("m", WITHOUT_IP), waiting_machine("up", DHCP)]),
        "--dhcp | nodes other"
    );
    assert_eq!(offered(&[pools, waiting_machine("m", "{networkName: storage}"), neighbour]), "| other");
}

#[test]
fn an_extra_nic_is_always_offered_no_ip() {
    let storage = with(pool("t/storage", 2, 5), "spec: {gateway: 10.2.0.1}");
    let second = |network: &str| waiting_machine("m", &format!("{DHCP}, {{networkName: {network}}}"));
    assert_eq!(offered(&[second("trunk")]), "--no-ip |");
    assert_eq!(offered(&[vec![storage], second("storage")]), "storage --no-ip |");

    let neighbour = waiting_machine("up", "{networkName: backup, ipAddrs: [10.3.0.7/24]}");
    assert_eq!(offered(&[neighbour, second("backup")]), "| --no-ip");
}

#[test]
fn workers_are_not_sent_to_the_control_planes_pool_first() {
    let control = pool("t/control", 1, 5);
    let spare = with(pool("t/spare", 1, 5), "spec: {addresses: [10.1.0.100]}");
    let is_control_plane = |it| with(it, "metadata: {labels: {cluster.x-k8s.io/control-plane: ''}}");
    let plane = running("up", &control, "10.1.0.10").into_iter().map(is_control_plane).collect();
    assert_eq!(offered(&[vec![control, spare], plane, waiting_machine("m", WITHOUT_IP)]), "| spare control");
}

#[test]
fn a_full_pool_is_not_fixed_with_the_pool_of_endpoints() {
    let nodes = pool("t/nodes", 1, 1);
    let vips = with(pool("t/vips", 1, 5), "spec: {addresses: [10.1.0.200/30]}");
    let pending = [waiting_machine("m", &nic_on(&nodes)), vec![waiting_claim("t/m-0-0", &nodes)]].concat();
    let site = [running("up", &nodes, "10.1.0.10"), pending, vec![nodes, vips.clone()]].concat();
    assert_eq!(offered(std::slice::from_ref(&site)), "| vips");
    for purpose in ["endpoint", "reservation"] {
        assert_eq!(offered(&[site.clone(), ours("vip", &vips, "10.1.0.201", purpose, "{}")]), "|");
    }
    assert_has(sentences(&status(&[site])[0].hints), "grow-pool nodes");
}

#[test]
fn a_busy_controller_is_not_silent() {
    let pool = pool("t/p", 1, 5);
    let found = |claim: &str, last_binding: &str| {
        let other = running("up", &pool, "10.1.0.10").into_iter().map(|it| with(it, last_binding)).collect();
        let claim = with(waiting_claim("t/m-0-0", &pool), claim);
        outline(&status(&[vec![pool.clone(), claim], waiting_machine("m", &nic_on(&pool)), other]))
    };
    assert_eq!(found("{}", "{}"), ["error provider-silent m"]);
    assert_eq!(found(JUST_NOW, "{}"), ["info claim-pending m"]);
    assert_eq!(found("{}", JUST_NOW), ["info claim-pending m"]);
}

#[test]
fn a_health_check_counts_from_when_the_control_plane_came_up() {
    let spec = "spec: {clusterName: c, selector: {matchLabels: {cluster.x-k8s.io/deployment-name: w}}, nodeStartupTimeout: 20m}";
    let deadline = |rest: &str| {
        let objects = vec![cluster(rest), object(CAPI, "MachineHealthCheck", "t/h", spec)];
        status(&[objects, waiting_machine("m", WITHOUT_IP)])
            .pop()
            .unwrap()
            .replaced_at
            .map(|it| it.to_string())
    };
    let initialized = |state| {
        format!(
            "status: {{conditions: [{{type: ControlPlaneInitialized, status: '{state}', lastTransitionTime: '2026-01-01T00:50:00Z'}}]}}"
        )
    };
    assert_eq!(deadline("{}").as_deref(), Some("2026-01-01T00:20:00Z"));
    assert_eq!(deadline(&initialized("True")).as_deref(), Some("2026-01-01T01:10:00Z"));
    assert_eq!([deadline(&initialized("False")), deadline("spec: {paused: true}")], [None, None]);
}
