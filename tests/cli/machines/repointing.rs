//! Taking a NIC off a pool that cannot serve it.

use super::*;

fn stuck() -> Site {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    waiting_on(&site, "m", &site.pool("nodez", 0, 10, 20).object);
    site
}

#[test]
fn the_old_claim_goes_only_after_the_vm_has_let_go() {
    let site = stuck();
    run(&site, "claim m --dhcp --timeout 1s -y").code(1).stderr_has("has not copied the settings to the VM");
    assert!(!is_deleting(&site.get("IPAddressClaim", "m-0-0")));
    assert_eq!(causes(&site), ["m claim-stranded"]);

    let _capv = site.capv_stand_in();
    run(&site, "claim --all --dhcp -y").success();
    assert!(names(&site, "IPAddressClaim").is_empty() && causes(&site).is_empty());
}

#[test]
fn only_capvs_finalizer_is_removed() {
    let site = stuck();
    site.patch(
        "IPAddressClaim",
        "m-0-0",
        json!({"metadata": {"finalizers": [CAPV_CLAIM_FINALIZER, RELEASE_ADDRESS]}}),
    );
    let _capv = site.capv_stand_in();
    run(&site, &format!("claim m --address {} --gateway {} -y", site.cidr(1, 5), site.ip(1, 1)))
        .success()
        .stderr_has("the object stays until its finalizers");
    let claim = site.get("IPAddressClaim", "m-0-0");
    assert!(is_deleting(&claim) && finalizers(&claim) == [RELEASE_ADDRESS]);
}

#[test]
fn another_pool_replaces_the_claim() {
    let site = stuck();
    let _stand_ins = (site.capv_stand_in(), site.in_cluster_stand_in());
    run(&site, "claim m --pool nodes --wait -y").success();
    assert_eq!(site.get("IPAddressClaim", "m-0-0")["spec"]["poolRef"]["name"], "nodes");
    eventually("the stand-in has finished deleting the temporary claim", || {
        [names(&site, "IPAddress"), names(&site, "IPAddressClaim")] == [["m-0-0"]; 2]
    });
}

#[test]
fn the_controller_gets_no_chance_to_choose_where_that_matters() {
    for is_named in [true, false] {
        let site = stuck();
        // The IPAM controller's next choice is in use but not allocated.
        site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 10))]).powered_on().create();
        let _stand_ins = (site.capv_stand_in(), site.in_cluster_stand_in());
        let flags = if is_named { format!("--address {}", site.ip(0, 15)) } else { String::new() };
        run(&site, &format!("claim m --pool nodes {flags} --wait -y")).success();
        assert_eq!(recorded(&site), [site.ip(0, if is_named { 15 } else { 20 })]);
    }
}

#[test]
fn a_neighbours_claim_is_never_renumbered() {
    let site = edge();
    let nodes = site.pool("nodes", 0, 10, 20).touched().create();
    let six = site.pool6("six", 0, 10, 20).touched().create();
    let pools =
        json!({"addressesFromPools": [pool_ref(&site.pool("nodez", 0, 10, 20).object), pool_ref(&six)]});
    let machine = site.machine("edge", "m", &[merged(nic_without_ip(), pools)]).create();
    site.vm_claim(&machine.vm, 0, 0).create();
    let neighbour = site.vm_claim(&machine.vm, 0, 1).create();
    site.bind(&neighbour, &six, &site.ip6(0, 10));
    without_writes(&site, "claim m --dhcp -y").code(1).stderr_has("the change would move the pool");

    let _stand_ins = (site.capv_stand_in(), site.in_cluster_stand_in());
    run(&site, "claim m --pool nodes --wait -y").success();
    assert_eq!(site.devices("m")[0]["addressesFromPools"], json!([pool_ref(&nodes), pool_ref(&six)]));
    assert_eq!(site.get("IPAddressClaim", "m-0-1")["metadata"]["uid"], neighbour["metadata"]["uid"]);
}

#[test]
fn a_paused_cluster_keeps_its_old_claim_for_now() {
    let site = stuck();
    site.patch("Cluster", "edge", json!({"spec": {"paused": true}}));
    without_writes(&site, "claim m --pool nodes -y")
        .code(1)
        .stderr_has("Unpause the Machine or Cluster first");
    run(&site, "claim m --dhcp -y").success().stderr_has("An old IPAddressClaim is kept");
    assert!(!is_deleting(&site.get("IPAddressClaim", "m-0-0")));
}
