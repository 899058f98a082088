//! `check` before, during and after `clusterctl move`.

use super::*;
use crate::diagnose::{Code, audit, waiting};
use crate::inventory::KnownAddresses;
use crate::model::Clock;
use crate::object::Scope;
use crate::plan::{Step, ownership};

const FOR_C: &str = "metadata: {annotations: {kubectl-netplan/consumer: Cluster/c}}";
const LABELLED: &str = "metadata: {labels: {clusterctl.cluster.x-k8s.io/move-hierarchy: ''}}";

fn site(pool: &Value, entries: Vec<Value>) -> Vec<Value> {
    let cluster = cluster("spec: {controlPlaneEndpoint: {host: 10.1.0.19}}");
    let endpoint = ours("c-endpoint", pool, "10.1.0.19", "endpoint", "spec: {clusterName: c}");
    let endpoint = vec![owned_by(endpoint[0].clone(), &cluster), endpoint[1].clone()];
    let mut all = [vec![cluster, pool.clone()], endpoint, running("m", pool, "10.1.0.10")].concat();
    all.retain(|object| entries.iter().all(|entry| key(entry) != key(object)));
    [all, entries].concat()
}

/// As `reserve --attach` leaves them.
fn attached(mut objects: Vec<Value>) -> Vec<Value> {
    let inventory = inventory(&objects);
    let jobs = ownership::attach_all(&KnownAddresses::new(&inventory), &Scope::of("t"), None).unwrap();
    for step in jobs.iter().flat_map(|job| &job.steps) {
        let Step::Edit(edit) = step else { panic!("it does more than edit") };
        *objects.iter_mut().find(|object| key(object) == edit.key).unwrap() = edit.after();
    }
    objects
}

fn errors(objects: &[Value]) -> Vec<String> {
    outline(&preflight(&inventory(objects))).into_iter().filter(|it| it.starts_with("error")).collect()
}

#[test]
fn whatever_would_not_arrive_is_found_and_fixed_in_one_go() {
    for pool in [pool("t/p", 1, 10), pool("p", 1, 10)] {
        let reservation = |rest| ours("r", &pool, "10.1.0.15", "reservation", rest);
        let endpoint = ours("c-endpoint", &pool, "10.1.0.19", "endpoint", FOR_C);
        let kept = with(endpoint[0].clone(), "metadata: {annotations: {kubectl-netplan/keep: 'true'}}");
        let unadopted = reservation("{}").into_iter().map(|it| with(it, "metadata: {ownerReferences: null}"));
        let of_machine = running("m", &pool, "10.1.0.10")[3].clone();
        assert_eq!(errors(&site(&pool, Vec::new())), NOTHING);
        for (entries, expected) in [
            (reservation("{}"), "error move-unsafe"),
            (reservation(LABELLED), "error move-unsafe"),
            (unadopted.collect(), "error move-unsafe"),
            (vec![kept], "error move-unsafe"),
            (endpoint.clone(), "error ownerless-in-use"),
            (vec![owned_by(endpoint[0].clone(), &cluster("{}"))], "error move-unsafe"),
            (vec![with(of_machine.clone(), "spec: {clusterName: null}")], "error move-unsafe"),
            (vec![with(of_machine, "metadata: {ownerReferences: null}")], "error ownerless-in-use m"),
            (
                entry(
                    "t/theirs",
                    &pool,
                    "10.1.0.15",
                    "metadata: {annotations: {kubectl-netplan/keep: 'true'}}",
                ),
                "error move-unsafe",
            ),
        ] {
            let objects = site(&pool, entries);
            assert_eq!(errors(&objects), [expected]);
            assert_eq!(fixes(&preflight(&inventory(&objects))[0]), ["netplan reserve -n t --attach"]);
            assert_eq!(outline(&check(&inventory(&objects))), [expected.replace("error", "warning")]);
            let cured = attached(objects);
            assert_eq!(outline(&check(&inventory(&cured))), NOTHING);
            assert_eq!(errors(&cured), NOTHING);
            assert_eq!(attached(cured.clone()), cured);
        }
    }
}

#[test]
fn the_preflight_frees_nothing_that_may_be_meant_to_stay() {
    let pool = pool("t/p", 1, 10);
    let inventory = inventory(&site(&pool, entry("t/nfs", &pool, "10.1.0.15", "{}")));
    let clock = Clock::new(&inventory, Clock::DEFAULT_MIN_AGE);
    let found = audit::preflight(&KnownAddresses::new(&inventory), &Scope::of("t"), &clock);
    assert_eq!(outline(&found), ["error move-unsafe"]);
    assert_eq!(fixes(&found[0]), ["netplan reserve -n t --attach"]);
}

#[test]
fn a_paused_pool_lets_a_labelled_claim_arrive_safely() {
    let pool = with(pool("t/p", 1, 10), "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}");
    assert_eq!(errors(&site(&pool, ours("r", &pool, "10.1.0.15", "reservation", LABELLED))), NOTHING);
}

#[test]
fn a_parked_claim_needs_neither_status_nor_cluster() {
    let pool = pool("t/p", 1, 10);
    let moved = attached(site(&pool, ours("r", &pool, "10.1.0.15", "reservation", "status: null")));
    let inventory = inventory(&moved);
    assert_eq!(outline(&check(&inventory)), NOTHING);
    assert_eq!(KnownAddresses::new(&inventory).at("10.1.0.15".parse().unwrap())[0].cluster, None);
}

#[test]
fn a_claim_that_arrives_before_any_cluster_is_only_noted() {
    let claim =
        attached(site(&pool("t/p", 1, 10), ours("r", &pool("t/p", 1, 10), "10.1.0.15", "reservation", "{}")));
    let claim = Vec::from_iter(claim.into_iter().filter(|it| key(it).kind_and_name() == "ipaddressclaim/r"));
    let found = check(&inventory(&claim));
    assert_eq!((outline(&found), fixes(&found[0])), (vec!["info address-missing".into()], vec![]));
}

#[test]
fn a_running_machine_does_not_wait_for_its_claims_status_to_return() {
    let pool = pool("t/p", 1, 10);
    let claim = with(running("m", &pool, "10.1.0.10")[3].clone(), "status: null");
    assert_eq!(outline(&check(&inventory(&site(&pool, vec![claim])))), NOTHING);
}

#[test]
fn what_no_label_can_move_gets_no_such_fix() {
    let pool = pool("t/p", 1, 10);
    let mut entries = entry("t/lb", &pool, "10.1.0.15", LABELLED);
    entries[0] = owned_by(entries[0].clone(), &object("v1", "Service", "t/lb", "{}"));
    let found = preflight(&inventory(&site(&pool, entries)));
    assert_eq!((outline(&found), fixes(&found[0])), (vec!["error move-unsafe".into()], vec![]));
    assert_has(sentences(&found[0].hints), "does not move objects that a Service owns");
}

#[test]
fn a_shared_global_pool_is_reported_only_to_someone_about_to_move() {
    let pool = pool("p", 1, 10);
    let mut other = entry("u/lb", &pool, "10.1.0.15", "spec: {clusterName: d}");
    other[0] = owned_by(other[0].clone(), &object(CAPI, "Cluster", "u/d", "{}"));
    other.push(object(CAPI, "Cluster", "u/d", "{}"));
    let inventory = inventory(&site(&pool, other));
    assert_eq!(outline(&check(&inventory)), NOTHING);
    assert_eq!(outline(&preflight(&inventory)), ["error move-unsafe"]);
    assert_has(&fixes(&preflight(&inventory)[0])[0], "p cluster.x-k8s.io/paused=");
}

#[test]
fn an_endpoint_whose_cluster_stays_away_has_probably_leaked() {
    let pool = pool("t/p", 1, 10);
    let found = |rest: &str| {
        let endpoint = ours("c-endpoint", &pool, "10.1.0.19", "endpoint", FOR_C);
        let objects =
            attached([endpoint.into_iter().map(|it| with(it, rest)).collect(), vec![pool.clone()]].concat());
        outline(&check(&inventory(&objects)))
    };
    assert_eq!(found("{}"), ["warning leaked-address"]);
    assert_eq!(found("metadata: {creationTimestamp: '2026-01-01T00:55:00Z'}"), NOTHING);
    assert_eq!(found("metadata: {annotations: {kubectl-netplan/keep: 'true'}}"), NOTHING);
}

#[test]
fn no_moment_of_a_move_raises_an_alarm() {
    let pool = pool("t/p", 1, 10);
    let mut objects = attached(site(&pool, ours("r", &pool, "10.1.0.15", "reservation", "{}")));
    objects[0] = with(objects[0].clone(), PAUSED);
    let order = [
        "Cluster",
        "InClusterIPPool",
        "Machine",
        "VSphereMachine",
        "VSphereVM",
        "IPAddressClaim",
        "IPAddress",
    ];
    objects.sort_by_key(|object| order.iter().position(|kind| object["kind"] == *kind));
    let arrived = |object: &Value| with(object.clone(), "{status: null, spec: {providerID: x, biosUUID: x}}");
    for count in 1..=objects.len() {
        for side in [objects[..count].to_vec(), objects[..count].iter().map(arrived).collect()] {
            let mut alarms = outline(&check(&inventory(&side)));
            alarms.retain(|alarm| !alarm.contains("cluster-paused"));
            assert_eq!(alarms, NOTHING, "with {count} objects");
            let waits = waiting::findings(&KnownAddresses::new(&inventory(&side)), &Scope::default());
            assert!(waits.iter().all(|it| it.code == Code::ClusterPaused), "{waits:?}");
        }
    }
    let target = inventory(&Vec::from_iter(objects.iter().map(arrived)));
    assert_eq!(outline(&waiting::findings(&KnownAddresses::new(&target), &Scope::default())), NOTHING);
}

#[test]
fn an_ip_address_in_its_grace_period_is_waited_for() {
    let pool = with(pool("t/p", 1, 10), "spec: {addressReuseGracePeriodSeconds: 7200}");
    let resting =
        entry("t/old-0-0", &pool, "10.1.0.15", "metadata: {deletionTimestamp: '2026-01-01T00:30:00Z'}");
    let inventory = inventory(&site(&pool, resting));
    assert_eq!(outline(&check(&inventory)), NOTHING);
    assert_has(sentences(&preflight(&inventory)[0].hints), "Wait until that period has ended");
    assert_has(&KnownAddresses::new(&inventory).at("10.1.0.15".parse().unwrap())[0], "reuse grace period");
}
