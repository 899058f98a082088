//! Many machines at once.

use super::*;

fn address(site: &Site, machine: &str) -> String {
    text(&site.devices(machine)[0]["ipAddrs"][0]).to_owned()
}

#[test]
fn a_range_is_assigned_in_name_order_and_skips_addresses_in_use() {
    let site = edge();
    site.cluster("lab").create();
    site.machines("edge", "m", 3, &[nic_without_ip()]);
    site.machine("lab", "other", &[nic_without_ip()]).create();
    site.machine("edge", "by-hand", &[static_nic(&site.cidr(0, 3))]).create();
    let flags = format!("--address {}/24 --gateway {} -y", site.range(0, 0, 9), site.ip(0, 1));
    run(&site, &format!("claim --all -c edge {flags}")).success().stderr_has("3 changed");
    assert_eq!(
        ["m-000", "m-001", "m-002"].map(|machine| address(&site, machine)),
        [2, 4, 5].map(|host| site.cidr(0, host))
    );
    assert_eq!(site.devices("other"), json!([nic_without_ip()]));
    without_writes(&site, &format!("claim m-002 m-000 {flags}")).success();
}

#[test]
fn a_pool_or_range_too_small_for_the_batch_is_refused_whole() {
    let site = edge();
    site.pool("nodes", 0, 10, 11).create();
    site.machines("edge", "m", 3, &[nic_without_ip()]);
    run(&site, "status")
        .success()
        .stdout_has("enough free addresses for only 2")
        .stdout_lacks(&format!("m-002 -n {} --nic 0 --pool nodes", site.namespace));
    without_writes(&site, "claim --all --pool nodes -y")
        .code(1)
        .stderr_has("has 2 free addresses, but this command needs 3");
    without_writes(&site, &format!("claim --all --address {}/24 -y", site.range(1, 10, 11)))
        .code(1)
        .stderr_has("does not have enough free addresses");
}

#[test]
fn one_failure_does_not_stop_the_others() {
    let site = edge();
    site.machines("edge", "m", 3, &[dhcp_nic(), nic_without_ip()]);
    site.machine("edge", "single", &[nic_without_ip()]).create();
    let proxy = site.proxy(|request| match request.is_write() && request.path.contains("/m-001") {
        true => Fault::status(403, "admission webhook denied the request: frozen by policy"),
        false => Fault::Pass,
    });
    let outcome = line(&site, "claim --all --no-ip -y -o json").kubeconfig(&proxy.kubeconfig).run();
    let report = outcome.code(1).stderr_has("frozen by policy").stderr_has("2 changed, 2 failed").json();
    let outcomes: Vec<_> = items(&report["changes"]).iter().map(|change| text(&change["outcome"])).collect();
    assert_eq!(outcomes, ["changed", "failed", "changed", "failed"]);
}

#[test]
fn all_namespaces_get_addresses_from_their_own_pools() {
    let lab = Lab::private(Crds::all());
    let sites = [edge_on(&lab), edge_on(&lab)];
    for site in &sites {
        site.pool("nodes", 0, 10, 20).create();
        site.machine("edge", "m", &[nic_without_ip()]).create();
    }
    run(&sites[0], "claim --all -A --pool nodes -y").success();
    assert!(sites.iter().all(|site| site.claimed_ip("m-0-0") == Some(site.ip(0, 20))));
}

#[test]
fn a_spreadsheet_is_read_as_it_was_saved() {
    let site = edge();
    site.pool("nodes", 1, 10, 20).create();
    site.machine("edge", "a", &[nic_without_ip(), nic_without_ip()]).create();
    for machine in ["b", "c", "d"] {
        site.machine("edge", machine, &[nic_without_ip()]).create();
    }
    let rows = [
        "Addresses for the edge site;;;;;;".to_owned(),
        "Rack;Machine;NIC;Address;Netmask;Gateway;Pool".into(),
        format!("7; a ;0;{};255.255.255.0;{};", site.ip(0, 5), site.ip(0, 1)),
        format!("7;a;0;{};;;", site.cidr6(0, 5)),
        "7;a;1;none;;;".into(),
        ";;;;;;".into(),
        "7;b;;;;;nodes".into(),
        format!("8;c;;{};;;nodes", site.ip(1, 20)),
        "8;d;;DHCP;;;".into(),
    ];
    let utf16: Vec<u8> =
        format!("\u{feff}{}\r\n", rows.join("\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let words = format!("claim --from-csv {} -y", site.file("sheet.csv", utf16));
    run(&site, &words).success().stderr_has("4 changed");

    let nics = site.devices("a");
    assert_eq!(
        json!([nics[0]["ipAddrs"], nics[1]["skipIPAllocation"]]),
        json!([[site.cidr(0, 5), site.cidr6(0, 5)], true])
    );
    assert_eq!(
        [site.claimed_ip("b-0-0"), site.claimed_ip("c-0-0")],
        [Some(site.ip(1, 19)), Some(site.ip(1, 20))]
    );
    assert_eq!(site.devices("d"), json!([dhcp_nic()]));
    without_writes(&site, &words).success().stderr_has("4 unchanged");
}

#[test]
fn every_bad_row_is_reported_by_line_and_nothing_is_written() {
    let site = edge();
    site.machines("edge", "m", 4, &[nic_without_ip()]);
    let first = site.cidr(0, 5);
    let second = site.cidr(0, 6);
    let sheet = format!(
        "machine,address\nm-000,{first}\nm-001,{first}\nnobody,dhcp\nm-002,300.1.1.1/24\nm-003,{second}\nm-003,dhcp\n"
    );
    let outcome = without_writes(&site, &format!("claim --from-csv {} -y", site.file("bad.csv", sheet)));
    outcome
        .code(2)
        .stderr_has(&format!("line 3: Machine {}/m-001", site.namespace))
        .stderr_has("line 4: there is no Machine")
        .stderr_has("line 5")
        .stderr_has(&format!("line 7: Machine {}/m-003: NIC 0 is configured twice", site.namespace));
}
