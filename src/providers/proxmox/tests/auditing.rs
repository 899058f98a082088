//! What `check` says.

use super::*;

fn audit(objects: &[Value]) -> Vec<Finding> {
    check(&live(objects))
}

/// The findings for a MachineDeployment's template, beside these pools.
fn of_template(version: &str, network: &str, pools: &[Value]) -> Vec<String> {
    outline(&audit(&[&site("{}"), pools, &workers(version, network)].concat()))
}

fn running(more: &[Value]) -> Vec<Value> {
    let mut all = addressed(&devices(&[&[]]), more);
    let status = "status: {initialization: {provisioned: true}, conditions: null, \
        ipAddresses: [{net: net0, ipv4: [10.0.0.10]}, {net: default, ipv4: [10.0.0.10]}]}";
    all[3] = with(all[3].clone(), status);
    all
}

#[test]
fn a_healthy_cluster_has_no_finding() {
    assert_eq!(outline(&audit(&running(&[]))), NOTHING);
    assert_eq!(outline(&status(&running(&[]))), NOTHING);
    assert_eq!(of_template(NEW, &devices(&[&[], &["storage"], &[]]), &[storage()]), NOTHING);
    assert_eq!(of_template(OLD, &old_devices("storage"), &[storage()]), NOTHING);
}

#[test]
fn clusters_overlap_before_their_pools_exist_and_so_do_zones() {
    let other = |range: &str| {
        let spec =
            format!("{{controlPlaneEndpoint: {{host: 10.0.0.6}}, ipv4Config: {{addresses: [{range}]}}}}");
        cluster("d", &format!("spec: {spec}"))
    };
    let overlaps = |objects: Vec<Value>| {
        let found = audit(&objects).into_iter().filter(|it| it.code.to_string() == "pool-overlap");
        Vec::from_iter(found.map(|it| it.message)).join("\n")
    };
    assert_has(overlaps([cluster("c", "{}"), other("10.0.0.15-10.0.0.30")].concat()), "10.0.0.15-10.0.0.19");
    assert_has(overlaps([cluster("c", ZONED), other("10.7.0.19")].concat()), "c-west-v4-icip");
    assert_eq!(overlaps([cluster("c", ZONED), other("10.0.0.20-10.0.0.30")].concat()), "");
}

#[test]
fn an_edit_of_a_generated_pool_will_be_reverted() {
    for (edit, fix) in [
        ("spec: {addresses: [10.0.0.10-10.0.0.29]}", "grow-pool c-v4-icip 10.0.0.20-10.0.0.29"),
        ("spec: {excludedAddresses: [10.0.0.12]}", "reserve them with the `reserve` command"),
        ("spec: {gateway: 10.0.0.2}", "kubectl edit proxmoxcluster"),
    ] {
        let mut site = site("{}");
        site[2] = with(site[2].clone(), edit);
        let found = audit(&site);
        assert_eq!(outline(&found), ["warning pool-edit-reverted"]);
        assert_has(said(&found[0]), fix);
    }
}

#[test]
fn default_routes_compete_by_metric_and_table() {
    let second = devices(&[&[], &["routed"]]);
    let beside = |annotations| of_template(NEW, &second, &[routed(annotations)]);
    assert_eq!(beside("metric: '100'"), ["error multiple-default-routes"]);
    assert_eq!(beside(""), ["warning multiple-default-routes"]);
    assert_eq!(beside("metric: '100', ipam.capmox.cluster.x-k8s.io/gateway-metric: '200'"), NOTHING);
    assert_eq!(beside("metric: high"), ["error network-invalid"]);

    let in_vrf = second.replacen('{', "{vrfs: [{name: blue, table: 500, interfaces: [net1]}], ", 1);
    assert_eq!(of_template(NEW, &in_vrf, &[routed("metric: '100'")]), NOTHING);
    let own = "{networkDevices: [{name: net0, routes: [{to: default, via: 10.0.0.2, metric: 100}]}]}";
    assert_eq!(of_template(NEW, own, &[]), ["error multiple-default-routes"]);
    let old = of_template(OLD, &old_devices("routed"), &[routed("metric: '100'")]);
    assert_eq!(old, ["error multiple-default-routes"]);
}

#[test]
fn a_machine_without_any_gateway_fails() {
    let mut site = site("spec: {ipv4Config: {gateway: null}}");
    site[2]["spec"]["gateway"] = Value::Null;
    for (version, network) in [(NEW, devices(&[&[]])), (OLD, "{default: {bridge: vmbr0}}".into())] {
        let found = outline(&audit(&[site.clone(), waiting_machine(version, &network)].concat()));
        assert!(found.contains(&"error no-default-route m".into()), "{found:?}");
    }
}

#[test]
fn what_admission_would_reject_is_an_error() {
    for network in [
        "{networkDevices: [{name: net0}, {name: net2}]}",
        "{networkDevices: [{name: net0, defaultIPv4: true}, {name: net1, defaultIPv4: true}]}",
        "{networkDevices: []}",
    ] {
        assert_eq!(of_template(NEW, network, &[]), ["error network-invalid"], "{network}");
    }
    assert_eq!(of_template(OLD, "{additionalDevices: [{name: net1}]}", &[]), ["error network-invalid"]);
    let inside = outline(&audit(&cluster("c", "spec: {controlPlaneEndpoint: {host: 10.0.0.12}}")));
    assert!(inside.contains(&"error pool-invalid".into()), "{inside:?}");
}

#[test]
fn the_generated_pool_is_not_replaced_by_a_reference_or_a_false_flag() {
    assert_eq!(of_template(NEW, &devices(&[&["storage"]]), &[storage()]), ["info second-address"]);
    let unflagged = "{networkDevices: [{name: net0, defaultIPv4: false}]}";
    assert_eq!(of_template(NEW, unflagged, &[]), ["warning second-address"]);
    let replaced = format!("{{default: {{ipv4PoolRef: {}}}}}", reference("routed"));
    assert_eq!(of_template(OLD, &replaced, &[routed("")]), NOTHING);
}

#[test]
fn a_restored_claim_gets_its_owner_and_marks_back() {
    let mut all = running(&[]);
    all[5]["metadata"]["ownerReferences"] = Value::Null;
    let found = audit(&all);
    assert_eq!(outline(&found), ["warning ownerless-in-use m"]);
    for part in
        ["kubectl patch ipaddressclaim", r#""controller":true"#, "ProxmoxMachine/t/m", "pool-ref-counter"]
    {
        assert_has(&fixes(&found[0])[0], part);
    }
}
