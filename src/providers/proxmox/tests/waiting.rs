//! What `status` says.

use super::*;
use crate::inventory::{Fleet, PoolSlot};

#[track_caller]
fn only(objects: &[Value], code: &str) -> Finding {
    let mut found = status(objects);
    assert_eq!(outline(&found), [format!("error {code} m")]);
    found.remove(0)
}

#[test]
fn a_missing_pool_is_named_though_it_has_no_claim_and_the_machine_has_a_provider_id() {
    let found = only(&addressed(&devices(&[&[], &["storaeg"]]), &[storage()]), "pool-missing");
    assert_eq!(found.nic, Some(1));
    assert_has(said(&found), "The IPAddressClaim is created only after its pool exists");
    assert_eq!(fixes(&found), ["netplan claim m -n t --nic 1 --pool storage"]);
    assert!(!said(&found).contains("--dhcp"));
}

#[test]
fn the_nics_behind_a_missing_pool_are_not_blamed_for_having_no_claim() {
    let found = only(&addressed(&devices(&[&[], &["gone"], &["storage"]]), &[storage()]), "pool-missing");
    assert_eq!(found.nic, Some(1));
}

#[test]
fn an_exhausted_generated_pool_can_only_grow() {
    let site = site("spec: {ipv4Config: {addresses: [10.0.0.10]}}");
    let machine = waiting_machine(NEW, &devices(&[&[]]));
    let claim = owned_by(waiting_claim("t/m-net0-00-inet", &site[2]), &machine[0]);
    let taken = entry("t/other", &site[2], "10.0.0.10", "{}");
    let mut all = [site, machine, taken, vec![claim, pool("t/spare", 0, 5)]].concat();
    let found = only(&all, "pool-exhausted");
    assert_has(said(&found), "grow-pool c-v4-icip");
    assert!(found.fixes.is_empty() && found.unconfirmed_fixes.is_empty());

    all[0] = with(all[0].clone(), "spec: {ipv4Config: {addresses: [10.0.0.10, 10.0.0.30]}}");
    assert_has(said(&only(&all, "pool-exhausted")), "has not added them to the pool");
}

#[test]
fn a_claim_needs_its_machine_as_owner_from_v0_8_on() {
    let pair = |name: &str| entry(&format!("t/{name}"), &generated(), "10.0.0.10", "{}");
    let all = [site("{}"), waiting_machine(NEW, &devices(&[&[]])), pair("m-net0-00-inet")].concat();
    assert_eq!(fixes(&only(&all, "claim-not-adopted")), ["netplan claim m -n t --nic 0"]);

    let old = status(
        &[site("{}"), waiting_machine(OLD, "{default: {bridge: vmbr0}}"), pair("m-net0-inet")].concat(),
    );
    assert_eq!(outline(&old), ["warning not-provisioned m"]);
}

#[test]
fn a_claim_of_another_owner_is_never_taken_over() {
    let other = machine("ProxmoxMachine", "t/other", "{}");
    let pair = served(&other, "m-net0-00-inet", &generated(), "10.0.0.10");
    let found =
        only(&[site("{}"), waiting_machine(NEW, &devices(&[&[]])), pair].concat(), "claim-not-adopted");
    assert_has(said(&found), "is owned by ProxmoxMachine");
    assert!(found.fixes.is_empty());
}

#[test]
fn an_unknown_zone_is_named_with_the_nearest() {
    let machine = waiting_machine(NEW, "{zone: wets, networkDevices: [{name: net0, bridge: vmbr0}]}");
    let found = only(&[site(ZONED), machine].concat(), "zone-unknown");
    assert_has(said(&found), "west");
    assert_has(found.detail.unwrap(), "zone wets");
}

#[test]
fn a_cluster_without_an_endpoint_has_no_pools() {
    let cluster = cluster("c", "spec: {controlPlaneEndpoint: null, externalManagedControlPlane: true}");
    let found = status(&[cluster, waiting_machine(NEW, &devices(&[&[]]))].concat());
    let found = found.iter().find(|it| it.machine.is_some()).unwrap();
    assert_eq!(found.code.to_string(), "endpoint-missing");
    assert_has(said(found), "generates that pool only after it has a control-plane endpoint");
}

#[test]
fn claims_are_named_as_each_release_names_them() {
    let names = |objects: Vec<Value>| {
        let inventory = live(&objects);
        let fleet = Fleet::new(&inventory);
        let view = fleet.view(&key(&waiting_machine(NEW, "{}")[0])).unwrap();
        let named =
            |it: &PoolSlot| format!("{} {}", view.claim_name(it.nic, it.index).unwrap(), it.pool.name);
        Vec::from_iter(fleet.slots(view).iter().map(named))
    };
    let new = waiting_machine(NEW, &devices(&[&["storage"], &["storage"]]));
    assert_eq!(
        names([site(DUAL), new].concat()),
        [
            "m-net0-00-inet c-v4-icip",
            "m-net0-01-inet c-v6-icip",
            "m-net0-02-inet storage",
            "m-net1-00-inet storage"
        ]
    );
    let flagged =
        waiting_machine(NEW, "{zone: west, networkDevices: [{name: net0}, {name: net1, defaultIPv4: true}]}");
    assert_eq!(names([site(ZONED), flagged].concat()), ["m-net1-00-inet c-west-v4-icip"]);

    let old = waiting_machine(OLD, &format!("{{default: {{ipv4PoolRef: {}}}}}", reference("storage")));
    let mut found = names([site(DUAL), old.clone()].concat());
    found.sort();
    assert_eq!(found, ["m-net0-inet storage", "m-net0-inet6 c-v6-icip"]);
    let converted = with(old[0].clone(), "metadata: {annotations: {cluster.x-k8s.io/conversion-data: '{}'}}");
    assert_eq!(
        names([site("{}"), vec![converted, old[1].clone()]].concat()),
        ["m-net0-00-inet c-v4-icip", "m-net0-01-inet storage"]
    );
}
