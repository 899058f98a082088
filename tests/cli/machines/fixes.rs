//! Every printed fix runs as printed, and makes its finding go away.

use super::*;

/// Builds the fault afresh for each alternative.
#[track_caller]
fn every_fix_works(code: &str, has_controllers: bool, build: impl Fn(&Site)) {
    for alternative in 0.. {
        let site = edge_on(Lab::tidy());
        build(&site);
        let found = findings(&site);
        let fixes = items(
            &found
                .iter()
                .find(|finding| finding["code"] == code)
                .unwrap_or_else(|| panic!("no {code} in {found:?}"))["fixes"],
        );
        // The stand-in would boot a VM that CAPV rejects.
        let _capv = (code != "address-unusable").then(|| site.capv_stand_in());
        let _ipam = has_controllers.then(|| (site.in_cluster_stand_in(), site.metal3_stand_in()));
        site.shell(&format!("{} -y", text(&fixes[alternative]))).run().success();
        assert_eq!(causes(&site), [""; 0], "after {}", fixes[alternative]);
        if alternative + 1 == fixes.len() {
            break;
        }
    }
}

#[test]
fn nic_unaddressed() {
    every_fix_works("nic-unaddressed", true, |site| {
        site.pool("nodes", 0, 10, 20).touched().create();
        site.metal3_pool("metal", 1, 10, 20).touched().create();
        site.machine("edge", "m", &[dhcp_nic(), nic_without_ip()]).create();
    });
}

#[test]
fn pool_missing() {
    every_fix_works("pool-missing", true, |site| {
        site.metal3_pool("nodes", 0, 10, 20).touched().create();
        waiting_on(site, "m", &site.pool("nodez", 0, 10, 20).object);
    });
}

#[test]
fn pool_exhausted() {
    every_fix_works("pool-exhausted", false, |site| {
        let nodes = site.pool("nodes", 0, 10, 20).create();
        let up = site.machine("edge", "up", &[pool_nic(&nodes)]).booted(&[&site.ip(0, 10)]).create();
        site.bind(&site.vm_claim(&up.vm, 0, 0).create(), &nodes, &site.ip(0, 10));
        waiting_on(site, "m", &exhausted_pool(site, "tiny", 1));
    });
}

#[test]
fn provider_missing() {
    every_fix_works("provider-missing", false, |site| {
        let pool = site.pool("nodes", 0, 10, 20).create();
        waiting_on(site, "m", &merged(pool, json!({"apiVersion": "ipam.cluster.k8s.io/v1"})));
    });
}

#[test]
fn provider_silent() {
    every_fix_works("provider-silent", false, |site| {
        drop(waiting_on(site, "m", &site.pool("nodes", 0, 10, 20).create()))
    });
    every_fix_works("provider-silent", false, |site| {
        drop(site.claim("c", &site.pool("nodes", 0, 10, 20).touched().create()).create())
    });
    every_fix_works("provider-silent", false, |site| {
        drop(waiting_on(site, "m", &site.metal3_pool("metal", 0, 10, 20).touched().create()))
    });
}

#[test]
fn stale_error() {
    every_fix_works("stale-error", true, |site| {
        let machine = site
            .machine("edge", "m", &[pool_nic(&site.metal3_pool("metal", 0, 10, 20).touched().create())])
            .create();
        site.vm_claim(&machine.vm, 0, 0).metal3_error("Exhausted IP Pools").create();
    });
}

#[test]
fn address_missing() {
    for is_metal3 in [false, true] {
        every_fix_works("address-missing", false, |site| {
            let pool =
                if is_metal3 { site.metal3_pool("nodes", 0, 10, 20) } else { site.pool("nodes", 0, 10, 20) };
            site.claim("c", &pool.create()).status(json!({"addressRef": {"name": "gone"}})).create();
        });
    }
}

#[test]
fn address_unusable() {
    every_fix_works("address-unusable", true, |site| {
        let pool = site.pool("nodes", 0, 10, 20).touched().create();
        let machine = site
            .machine("edge", "m", &[merged(pool_nic(&pool), json!({"gateway4": site.ip(0, 254)}))])
            .create();
        site.bind(&site.vm_claim(&machine.vm, 0, 0).create(), &pool, &site.ip(0, 11));
    });
}

#[test]
fn claim_stranded() {
    every_fix_works("claim-stranded", true, |site| {
        waiting_on(site, "m", &site.pool("nodez", 0, 10, 20).object);
        site.patch("VSphereMachine", "m", json!({"spec": {"network": {"devices": [dhcp_nic()]}}}));
    });
}

#[test]
fn the_kubectl_command_in_a_hint_ends_the_pause() {
    let site = Site::new();
    site.cluster("edge").paused().create();
    site.machine("edge", "m", &[dhcp_nic()]).edit_vsphere_machine(|machine| machine.paused()).create();
    for code in ["cluster-paused", "machine-paused"] {
        let finding = findings(&site).remove(0);
        assert_eq!(finding["code"], code);
        site.shell(text(&finding["hints"][0]).split_once(": ").unwrap().1).run().success();
        eventually("the finding goes", || !causes(&site).contains(&format!("m {code}")));
    }
}

#[test]
fn a_pool_named_like_the_network_is_the_one_suggested() {
    let site = edge();
    for (subnet, name) in [(0, "alpha"), (1, "beta"), (2, "storage")] {
        site.pool(name, subnet, 10, 20).create();
    }
    site.machine("edge", "m", &[json!({"networkName": "/dc/network/Storage"})]).create();
    run(&site, "status").success().stdout_has("--pool storage").stdout_lacks("--pool alpha");
}
