//! Metal3's pools, with both kinds of claim.

mod replaced;
mod requests;

use super::*;

#[test]
fn a_waiting_host_is_found_through_its_data_and_gets_an_address() {
    let site = edge();
    let range = json!({"start": site.ip(1, 10), "end": site.ip(1, 20), "prefix": 25, "gateway": site.ip(1, 2), "dnsServers": [site.ip(1, 3)]});
    let pool = site.metal3_pool("metal", 0, 10, 20).spec(json!({"pools": [range]})).create();
    site.data_claim(&site.metal3_machine("edge", "host"), &pool).create();
    assert_eq!(causes(&site), ["host provider-silent"]);

    run(&site, "claim host -y").success();
    let spec = &site.get(METAL3_ADDRESS, &metal3_address_name(&pool, &site.ip(1, 20)))["spec"];
    assert_eq!(
        json!([spec["prefix"], spec["gateway"], spec["dnsServers"]]),
        json!([25, site.ip(1, 2), [site.ip(1, 3)]])
    );
    assert_eq!(site.claimed_ip("host-data-0-metal"), Some(site.ip(1, 20)));
}

#[test]
fn gateways_broadcasts_preallocations_and_addresses_of_both_api_groups_are_never_assigned() {
    let site = edge();
    let spec = json!({"gateway": site.ip(0, 254), "preAllocations": {"future": site.ip(0, 253), "pinned-0-0": site.ip(0, 249)}});
    let pool = site.metal3_pool("metal", 0, 249, 255).spec(spec).touched().create();
    site.bind(&site.ip_claim("native", &pool).create(), &pool, &site.ip(0, 252));
    site.bind(&site.claim("core", &pool).create(), &pool, &site.ip(0, 251));
    for machine in ["m", "pinned", "late"] {
        site.machine("edge", machine, &[nic_without_ip()]).create();
    }
    let _ipam = site.metal3_stand_in();
    for host in 251..=255 {
        without_writes(&site, &format!("claim m --pool metal --address {} -y", site.ip(0, host))).code(1);
    }
    run(&site, "claim m pinned --pool metal -y").success();
    assert_eq!(
        [site.claimed_ip("m-0-0"), site.claimed_ip("pinned-0-0")],
        [Some(site.ip(0, 250)), Some(site.ip(0, 249))]
    );
    without_writes(&site, "claim late --pool metal -y").code(1).stderr_has("has no free addresses");

    // The pool serves both kinds of claim, so the name is locked in both API groups.
    let twin = site.get(METAL3_ADDRESS, &metal3_address_name(&pool, &site.ip(0, 250)));
    assert!(is_owned_by(&twin, &site.get("IPAddressClaim", "m-0-0")));
}

#[test]
fn an_error_is_stale_once_the_pool_has_room() {
    let site = edge();
    let pool = site.metal3_pool("metal", 0, 10, 10).touched().create();
    site.bind(&site.ip_claim("first", &pool).create(), &pool, &site.ip(0, 10));
    site.ip_claim("native", &pool).metal3_error("Exhausted IP Pools").create();
    site.claim("core", &pool).metal3_error("Exhausted IP Pools").create();
    assert_eq!(causes(&site), ["core pool-exhausted", "native pool-exhausted"]);

    site.patch(
        "IPPool",
        "metal",
        json!({"spec": {"pools": [{"start": site.ip(0, 10), "end": site.ip(0, 12)}]}}),
    );
    assert_eq!(causes(&site), ["core stale-error", "native stale-error"]);
    let _ipam = site.metal3_stand_in();
    run(&site, "claim --all -y").success();
    assert_eq!(
        [site.claimed_ip("core"), site.claimed_ip("native")],
        [Some(site.ip(0, 12)), Some(site.ip(0, 11))]
    );
}

#[test]
fn an_old_controller_gets_a_matching_ip_address_in_its_own_api_group() {
    let site = edge_on(&Lab::private(Crds::all()));
    site.ipam_provider("metal3", "v1.9.6").create();
    let pool = site.metal3_pool("metal", 0, 10, 11).touched().create();
    waiting_on(&site, "m", &pool);
    let ipam = site.old_metal3_stand_in();
    run(&site, "status -o json").stdout_has("provider-too-old").stdout_has("clusterctl upgrade plan");

    run(&site, &format!("claim claim/m-0-0 --address {} -y", site.ip(0, 10))).success();
    site.ip_claim("native", &pool).create();
    ipam.settle();
    assert_eq!(
        [site.claimed_ip("m-0-0"), site.claimed_ip("native")],
        [Some(site.ip(0, 10)), Some(site.ip(0, 11))]
    );
}

#[test]
fn a_native_claim_cannot_be_served_while_the_webhook_is_down() {
    let site = edge();
    let pool = site.metal3_pool("metal", 0, 10, 20).touched().create();
    site.ip_claim("native", &pool).create();
    site.claim("core", &pool).create();
    let proxy = site.proxy(|request| match request.method != "GET" && request.path.contains("ipam.metal3.io") {
        true => Fault::status(500, "Internal error occurred: failed calling webhook \"default.ipam.metal3.io\": connection refused"),
        false => Fault::Pass,
    });
    let answer = |claim: &str| {
        line(&site, &format!("claim claim/{claim} --without-controller -y"))
            .kubeconfig(&proxy.kubeconfig)
            .run()
    };
    answer("native").code(1).stderr_has("webhook is not responding");
    answer("core").success();
    assert_eq!([site.claimed_ip("native"), site.claimed_ip("core")], [None, Some(site.ip(0, 20))]);
}

#[test]
fn the_controller_is_never_asked_to_count_through_a_huge_subnet() {
    let site = edge();
    let spec = json!({"pools": [{"subnet": site.cidr6(0, 0)}], "prefix": 64, "gateway": site.ip6(0, 1)});
    site.metal3_pool("six", 0, 10, 20).spec(spec).create();
    site.machine("edge", "near", &[nic_without_ip()]).create();
    site.machine("edge", "far", &[nic_without_ip()]).create();
    let far = site.ip6(0, 5).replace("::", ":0:8000::");
    run(&site, "claim near --pool six --dhcp -y").success();
    run(&site, &format!("claim far --pool six --dhcp --address {far} -y")).success();

    let requested = |claim| site.get("IPAddressClaim", claim)["metadata"]["annotations"]["ipAddress"].clone();
    assert_eq!(
        json!([requested("near-0-0"), requested("far-0-0")]),
        json!([site.ip6(0, 1).replace("::1", "::1:0"), null])
    );
    assert_eq!(site.claimed_ip("far-0-0"), Some(far));
}

#[test]
fn a_sheet_of_hosts_takes_over_a_reservation_on_which_the_pool_is_stuck() {
    let site = edge();
    for host in ["h1", "h2"] {
        site.draft("BareMetalHost", host).spec(json!({"online": true})).create();
    }
    let pool = site.metal3_pool("metal", 0, 10, 20).touched().create();
    site.bind(&site.ip_claim("first", &pool).create(), &pool, &site.ip(0, 11));
    let ipam = site.metal3_stand_in();
    let address = site.ip(0, 15);
    run(&site, &format!("reserve --pool metal --address {address} --reason h1 -y")).success();
    site.patch("IPPool", "metal", json!({"spec": {"preAllocations": {"h1-metal": address}}}));
    site.ip_claim("h1-metal", &pool).create();
    ipam.settle();
    site.claim("later", &pool).create();
    ipam.settle();
    assert_eq!(causes(&site), ["h1-metal pin-conflict", "later pin-conflict"]);

    let sheet = format!("Host,Address\nh1,{address}\nh2,\n");
    line(&site, "claim --from-csv - --pool metal -y").stdin(&sheet).run().success();
    ipam.settle();
    assert_eq!(
        [site.claimed_ip("h1-metal"), site.claimed_ip("later")],
        [Some(address.clone()), Some(site.ip(0, 10))]
    );
    let pins = || site.get("IPPool", "metal")["spec"]["preAllocations"].clone();
    assert_eq!(pins(), json!({"h1-metal": address, "h2-metal": site.ip(0, 20)}));

    run(&site, "release host/h2 -y").success();
    assert_eq!(pins(), json!({"h1-metal": address}));
}

#[test]
fn the_error_that_a_full_pool_left_on_the_data_is_no_risk_of_its_fix() {
    let site = edge();
    let pool = site.metal3_pool("metal", 0, 10, 10).touched().create();
    site.bind(&site.ip_claim("first", &pool).create(), &pool, &site.ip(0, 10));
    let data = site.metal3_machine("edge", "host");
    site.data_claim(&data, &pool).metal3_error("Exhausted IP Pools").create();
    let error = json!({"errorMessage": "IP Allocation for metal failed : Exhausted IP Pools"});
    site.patch_status("Metal3Data", name(&data), error);
    assert_eq!(causes(&site), ["host pool-exhausted"]);
    run(&site, &format!("grow-pool metal {} --dry-run", site.ip(0, 11))).success().stderr_has("data-error");
}
