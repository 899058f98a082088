//! What `claim` writes for each kind of IP configuration.

use super::*;

#[test]
fn a_static_address_goes_in_one_guarded_patch() {
    let site = edge();
    site.machine("edge", "m", &[dhcp_nic(), nic_without_ip()]).create();
    let address = site.cidr(0, 5);
    let gateway = site.ip(0, 1);
    let words = format!(
        "claim m --address {address} --gateway {gateway} --dns 192.0.2.53,192.0.2.54 --search Example.com --route 172.16.0.0/12,{gateway},5 -y"
    );
    let proxy = site.proxy(|_| Fault::Pass);
    line(&site, &words)
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .success()
        .stderr_has("+       ipAddrs:")
        .stderr_has("The VM will boot");

    let expected = json!({
        "ipAddrs": [address], "gateway4": gateway, "nameservers": ["192.0.2.53", "192.0.2.54"], "searchDomains": ["example.com"],
        "routes": [{"to": "172.16.0.0/12", "via": gateway, "metric": 5}],
    });
    assert_eq!(site.devices("m"), json!([dhcp_nic(), merged(nic_without_ip(), expected)]));
    let writes = proxy.writes();
    assert!(
        writes[0].is("PATCH", "vspheremachines/m?fieldManager=kubectl-netplan&fieldValidation=Strict"),
        "{writes:?}"
    );
    let paths: Vec<_> =
        items(&writes[0].json()).iter().map(|operation| text(&operation["path"]).to_owned()).collect();
    assert_eq!(paths[..2], ["/metadata/uid", "/metadata/resourceVersion"]);
    assert!(paths[2..].iter().all(|path| path.starts_with("/spec/network/devices/1/")), "{paths:?}");
    assert!(writes.len() == 2 && writes[1].is("POST", "/events"), "{writes:?}");
    assert_eq!(site.list("Event")[0]["involvedObject"]["name"], "m");

    without_writes(&site, &words).success().stdout_has("unchanged");
}

#[test]
fn no_ip_clears_all_ip_configuration_and_keeps_the_rest() {
    let site = edge();
    let busy = json!({"dhcp6": true, "ipAddrs": [site.cidr(0, 5)], "gateway4": site.ip(0, 1), "mtu": 9000, "deviceName": "net1",
        "routes": [{"to": "172.16.0.0/12", "via": site.ip(0, 1), "metric": 1}]});
    site.machine("edge", "m", &[nic_without_ip(), merged(nic_without_ip(), busy)]).create();
    run(&site, "claim m --nic net1 --no-ip -y")
        .success()
        .stderr_has("will still wait for an IP address for NIC 0");
    assert_eq!(
        site.devices("m")[1],
        merged(nic_without_ip(), json!({"mtu": 9000, "deviceName": "net1", "skipIPAllocation": true}))
    );
}

#[test]
fn dhcp_takes_a_family_and_a_nic_has_three_names() {
    let site = edge();
    let network = |name: &str| json!({"networkName": name});
    site.machine("edge", "m", &[network("a"), network("/dc/network/b"), network("c")])
        .infrastructure_name("m-x7")
        .create();
    for words in ["m --nic 0 --dhcp", "m-x7 --nic b --dhcp=6", "machine/m --nic eth2 --dhcp=both"] {
        run(&site, &format!("claim {words} -y")).success();
    }
    let flags: Vec<_> =
        items(&site.devices("m-x7")).iter().map(|nic| (nic["dhcp4"] == true, nic["dhcp6"] == true)).collect();
    assert_eq!(flags, [(true, false), (false, true), (true, true)]);
}

#[test]
fn a_pool_gives_its_highest_free_address_and_the_machine_boots() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 20))])
        .booted(&[&site.ip(0, 20), &site.ip(0, 19)])
        .create();
    let machine = site.machine("edge", "m", &[nic_without_ip()]).create();
    let _stand_ins = (site.capv_stand_in(), site.in_cluster_stand_in());
    let report = run(&site, "claim m --pool nodes --wait -y -o json").success().json();

    assert_eq!(
        json!([report["changes"][0]["outcome"], report["changes"][0]["addresses"]]),
        json!(["changed", [site.ip(0, 18)]])
    );
    assert!(site.is_powered_on("m"));
    assert_eq!(
        (site.devices("m"), site.claimed_ip("m-0-0")),
        (json!([pool_nic(&pool)]), Some(site.ip(0, 18)))
    );
    let claim = site.get("IPAddressClaim", "m-0-0");
    let record = site.get("IPAddress", "m-0-0");
    assert!(is_owned_by(&claim, &machine.vsphere_machine));
    assert_eq!(
        claim["metadata"]["labels"],
        json!({"app.kubernetes.io/managed-by": "kubectl-netplan", CLUSTER_LABEL: "edge"})
    );
    assert_eq!(record["metadata"]["annotations"]["kubectl-netplan/state"], "committed");
    assert_eq!(record["spec"]["gateway"], site.ip(0, 1));
    without_writes(&site, "claim m --pool nodes -y").success().stdout_has("unchanged");
}

#[test]
fn the_address_is_verified_before_the_machine_refers_to_it() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let proxy = site.proxy(|_| Fault::Pass);
    line(&site, &format!("claim m --pool nodes --address {} -y", site.ip(0, 15)))
        .kubeconfig(&proxy.kubeconfig)
        .run()
        .success();

    let requests = proxy.requests();
    let last = |method, part| {
        requests
            .iter()
            .rposition(|request| request.is(method, part) && !request.path.contains("dryRun"))
            .unwrap()
    };
    let order = [
        ("POST", "/ipaddresses"),
        ("POST", "/ipaddressclaims"),
        ("GET", "/ipaddresses?limit"),
        ("PATCH", "/ipaddresses/m-0-0"),
        ("PATCH", "/m-0-0/status"),
        ("PATCH", "/vspheremachines/m"),
    ];
    assert!(order.map(|(method, part)| last(method, part)).is_sorted(), "{requests:#?}");
    assert!(requests[last("POST", "/ipaddressclaims")].json()["metadata"]["labels"][CLUSTER_LABEL].is_null());
    assert!(finalizers(&site.get("IPAddressClaim", "m-0-0")).is_empty());
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 15)));
}

#[test]
fn dual_stack_takes_two_pools_or_two_addresses() {
    let site = edge();
    let four = site.global_pool("four", 0, 10, 20).create();
    let six = site.pool6("six", 0, 10, 20).create();
    site.machine("edge", "pooled", &[nic_without_ip()]).create();
    site.machine("edge", "typed", &[nic_without_ip()]).create();
    run(&site, &format!("claim pooled --pool {} --pool six --address {} -y", name(&four), site.ip6(0, 12)))
        .success();
    assert_eq!(site.devices("pooled")[0]["addressesFromPools"], json!([pool_ref(&four), pool_ref(&six)]));
    assert_eq!(
        [site.claimed_ip("pooled-0-0"), site.claimed_ip("pooled-0-1")],
        [Some(site.ip(0, 20)), Some(site.ip6(0, 12))]
    );

    let shouted = site.cidr6(1, 0xab).to_uppercase();
    run(
        &site,
        &format!(
            "claim typed --address {} --address {shouted} --gateway {},fe80::1 -y",
            site.cidr(1, 5),
            site.ip(1, 1)
        ),
    )
    .success();
    let nic = &site.devices("typed")[0];
    assert_eq!(
        json!([nic["ipAddrs"], nic["gateway6"]]),
        json!([[site.cidr(1, 5), site.cidr6(1, 0xab)], "fe80::1"])
    );
}

#[test]
fn a_static_address_inside_a_pool_is_allocated_and_one_outside_is_not() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip(), nic_without_ip()]).create();
    let _stand_ins = (site.capv_stand_in(), site.in_cluster_stand_in());
    let assign = |host| run(&site, &format!("claim m --nic 0 --address {} -y", site.cidr(0, host)));

    assign(12).success();
    assert_eq!(
        (names(&site, "IPAddressClaim"), recorded(&site)),
        (vec!["m-nic0".to_owned()], vec![site.ip(0, 12)])
    );
    assert_eq!(site.devices("m")[0]["gateway4"], site.ip(0, 1));
    assign(13).success();
    // The plugin waits only briefly for the controller to finish a deletion that nothing depends on.
    eventually("only the new address is allocated", || recorded(&site) == [site.ip(0, 13)]);
    assign(99).success();
    eventually("nothing is allocated", || {
        recorded(&site).is_empty() && names(&site, "IPAddressClaim").is_empty()
    });
}

#[test]
fn without_a_vm_a_pool_address_is_static_and_a_pause_does_not_block_it() {
    let site = Site::new();
    site.cluster("frozen").paused().create();
    site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("frozen", "m", &[nic_without_ip()]).without_vm().create();
    let _ipam = site.in_cluster_stand_in();
    run(&site, "claim m --pool nodes -y").success().stderr_has("takes effect only after you unpause it");
    assert_eq!(
        site.devices("m"),
        json!([merged(static_nic(&site.cidr(0, 20)), json!({"gateway4": site.ip(0, 1)}))])
    );
    assert_eq!(site.claimed_ip("m-nic0"), Some(site.ip(0, 20)));
    without_writes(&site, "claim m --pool nodes -y").success();
}

#[test]
fn a_rerun_does_not_move_on_to_a_nic_that_only_waits_its_turn() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip(), pool_nic(&pool)]).create();
    run(&site, "claim m --dhcp -y").success();
    without_writes(&site, "claim m --dhcp -y").success();
    without_writes(&site, "claim --all --dhcp -y").success();
    assert_eq!(site.devices("m"), json!([dhcp_nic(), pool_nic(&pool)]));
}

#[test]
fn the_preview_warns_of_a_health_check_and_of_the_replacement() {
    let site = edge();
    let group = site.machine_deployment("edge", "workers", 1, &[nic_without_ip()]).create();
    site.health_check("edge", "health", 300).create();
    site.machine("edge", "m", &[nic_without_ip()]).in_group(&group).create();
    without_writes(&site, "claim m --dhcp --dry-run")
        .success()
        .stdout_has("(dry run)")
        .stderr_has("MachineHealthCheck health may replace the Machine in")
        .stderr_has("New Machines will wait too, because NIC 0 of VSphereMachineTemplate workers has no IP configuration")
        .stderr_has("template machinedeployment/workers");
}

#[test]
fn nothing_is_written_without_a_terminal_or_consent() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    without_writes(&site, "claim m --pool nodes")
        .code(1)
        .stderr_has("pass -y")
        .stderr_has("the next free address (");
    let report = without_writes(&site, "claim m --pool nodes --dry-run=server -o json").success().json();
    assert_eq!(json!([report["dryRun"], report["changes"][0]["outcome"]]), json!([true, "planned"]));
}

#[test]
fn waiting_times_out_and_says_what_was_done() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    run(&site, "claim m --dhcp --wait --timeout 1s -y")
        .code(1)
        .stderr_has("timed out")
        .stderr_has("already done: patched VSphereMachine");
    assert_eq!(site.devices("m"), json!([dhcp_nic()]));
}

#[test]
fn waiting_on_a_terminal_shows_the_present_state() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let mut terminal = line(&site, "claim m --dhcp --wait -y").pty();
    terminal.expect("Waiting until the VM is powered on: the infrastructure provider");
    let _capv = site.capv_stand_in();
    terminal.wait().success();
}

#[test]
fn another_providers_pool_gets_a_claim_and_never_an_ip_address_object() {
    let site = edge();
    let pool = site.infoblox_pool("blox", 0).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    without_writes(&site, &format!("claim m --pool blox --address {} -y", site.ip(0, 5)))
        .code(1)
        .stderr_has("external IPAM system");

    run(&site, "claim m --pool blox --timeout 1s -y").code(1).stderr_has("has not allocated an address");
    assert_eq!((site.devices("m"), recorded(&site).len()), (json!([nic_without_ip()]), 0));
    site.address("m-0-0", &pool, &site.ip(0, 5)).merge(json!({"spec": {"gateway": site.ip(0, 1)}})).create();
    site.patch_status("IPAddressClaim", "m-0-0", json!({"addressRef": {"name": "m-0-0"}}));
    run(&site, "claim m --pool infobloxippool/blox -y").success().stdout_has(&site.ip(0, 5));
    assert_eq!(site.devices("m"), json!([pool_nic(&pool)]));

    waiting_on(&site, "refused", &pool);
    let condition = json!({"type": "Ready", "status": "False", "reason": "AllocationFailed", "message": "grid master unreachable", "lastTransitionTime": now()});
    site.patch_status("IPAddressClaim", "refused-0-0", json!({"conditions": [condition]}));
    run(&site, "status").success().stdout_has("grid master unreachable");
}

#[test]
fn unreadable_ip_addresses_leave_the_choice_to_the_controller() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let proxy = site.proxy(|request| match request.is("GET", "/ipaddresses?") {
        true => Fault::status(403, "User \"x\" cannot list resource \"ipaddresses\""),
        false => Fault::Pass,
    });
    let claim = |flags: &str| line(&site, &format!("claim m {flags} -y")).kubeconfig(&proxy.kubeconfig).run();
    claim(&format!("--pool nodes --address {}", site.ip(0, 12)))
        .code(1)
        .stderr_has("IPAddresses cannot be read");
    claim(&format!("--address {}", site.cidr(0, 12))).code(1).stderr_has("IPAddresses cannot be read");
    claim("--pool nodes").success().stderr_has("IPAM controller will choose the address");
    assert_eq!((site.devices("m"), recorded(&site).len()), (json!([pool_nic(&pool)]), 0));
}

#[test]
fn a_static_address_is_allocated_in_every_pool_that_has_it() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.metal3_pool("metal", 0, 15, 25).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let words = format!("claim m --address {} --allow pool-overlap -y", site.cidr(0, 17));
    run(&site, &words).success();
    assert_eq!(recorded(&site), [site.ip(0, 17), site.ip(0, 17)]);
    without_writes(&site, &words).success();
}
