//! A running host whose IPAddress is lost, and then replaced by the pool's controller.

use std::time::Duration;

use super::*;

/// Creates Machine `m`, which uses address 15 of the pool and whose host has just been provisioned. Returns
/// the name of its claim.
fn running(site: &Site, pool: &Value) -> String {
    let data = site.metal3_machine("edge", "m");
    let link = json!({"id": "eno1", "type": "phy", "macAddress": {"fromHostInterface": "eno1"}});
    let network = json!({"id": "nodes", "link": "eno1", "fromPoolRef": pool_ref(pool)});
    let network_data = json!({"links": {"ethernets": [link]}, "networks": {"ipv4": [network]}});
    site.patch("Metal3DataTemplate", "m-data", json!({"spec": {"networkData": network_data}}));
    let claim = site.data_claim(&data, pool).create();
    site.bind(&claim, pool, &site.ip(0, 15));
    site.patch_status("Metal3Data", name(&data), json!({"ready": true}));
    let consumer = json!({"kind": "Metal3Machine", "name": "m", "namespace": site.namespace});
    let history = json!({"provision": {"start": jiff::Timestamp::now().strftime("%FT%TZ").to_string()}});
    let status = json!({
        "provisioning": {"state": "provisioned", "ID": "1"}, "operationHistory": history,
        "errorCount": 0, "errorMessage": "", "operationalStatus": "OK", "poweredOn": true,
    });
    site.draft("BareMetalHost", "h")
        .spec(json!({"online": true, "consumerRef": consumer}))
        .status(status)
        .create();
    name(&claim).to_owned()
}

fn errors(site: &Site) -> Vec<String> {
    let report = run(site, "check -o json").json();
    let errors = items(&report["findings"]).iter().filter(|finding| finding["severity"] == "error");
    errors.map(|finding| text(&finding["code"]).to_owned()).collect()
}

fn remove(site: &Site, kind: &str, name: &str) {
    site.patch(kind, name, json!({"metadata": {"finalizers": null}}));
    site.delete(kind, name);
}

/// Gives the claim address 10 instead, as an IPAM controller does that finds no IPAddress.
fn replace(site: &Site, pool: &Value, claim: &str) {
    // Creation times count whole seconds.
    std::thread::sleep(Duration::from_millis(1100));
    let kind = if pool["kind"] == "IPPool" { "IPClaim" } else { "IPAddressClaim" };
    site.bind(&site.get(kind, claim), pool, &site.ip(0, 10));
}

#[test]
fn no_address_is_free_until_the_true_one_is_restored() {
    let site = edge_on(Lab::tidy());
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    let claim = running(&site, &pool);
    assert_eq!(errors(&site), [""; 0]);
    let assert_unknown = |code: &str| {
        assert_eq!(errors(&site), [code]);
        assert_eq!(run(&site, &format!("addresses {} -o json", site.ip(0, 15))).json()["free"], Value::Null);
        assert_eq!(run(&site, "pools -o json").json()["items"][0]["free"], Value::Null);
        without_writes(&site, "reserve --pool nodes --reason x -y").code(1).stderr_has("cannot tell");
    };
    remove(&site, "IPAddress", &claim);
    assert_unknown("address-missing");
    replace(&site, &pool, &claim);
    assert_unknown("address-drift");

    let _ipam = site.in_cluster_stand_in();
    let restore = format!("claim claim/{claim} --address {} -y", site.ip(0, 15));
    run(&site, &restore).success();
    assert_eq!(recorded(&site), [site.ip(0, 15)]);
    assert!(is_owned_by(&site.get("IPAddressClaim", &claim), &site.get("Metal3Data", "m-data-0")));
    assert_eq!(errors(&site), [""; 0]);
    without_writes(&site, &restore).success();
}

#[test]
fn a_replacement_that_has_the_true_address_is_confirmed() {
    let site = edge_on(Lab::tidy());
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    let claim = running(&site, &pool);
    remove(&site, "IPAddress", &claim);
    replace(&site, &pool, &claim);
    run(&site, &format!("claim m --pool nodes --address {} -y", site.ip(0, 10))).success();
    assert_eq!(errors(&site), [""; 0]);
}

#[test]
fn a_killed_restore_is_finished_by_its_rerun() {
    for is_metal3 in [false, true] {
        let stop_at = |stop: &usize| {
            let site = edge_on(Lab::tidy());
            let pool =
                if is_metal3 { site.metal3_pool("nodes", 0, 10, 20) } else { site.pool("nodes", 0, 10, 20) };
            let pool = pool.touched().create();
            let claim = running(&site, &pool);
            let kind = if is_metal3 { METAL3_ADDRESS } else { "IPAddress" };
            remove(&site, kind, &names(&site, kind)[0]);
            replace(&site, &pool, &claim);
            let _ipam = site.pool_stand_in();
            let words = format!("claim m --pool nodes --address {} -y", site.ip(0, 15));
            let was_stopped = site.kill_after_writes(line(&site, &words), *stop).is_none();
            run(&site, &words).success();
            assert_eq!(site.claimed_ip(&claim), Some(site.ip(0, 15)), "after write {stop}");
            assert_eq!(site.list(kind).len(), 1, "after write {stop}");
            assert_eq!(errors(&site), [""; 0], "after write {stop}");
            was_stopped
        };
        let batches =
            (0..).map(|batch| concurrently(&[batch * 3 + 1, batch * 3 + 2, batch * 3 + 3], stop_at));
        assert!(batches.flatten().take_while(|was_stopped| *was_stopped).count() >= 4);
    }
}
