//! A run that is stopped at any point is finished by the same command.

use super::*;

/// Kills the process after each of its writes in turn, and runs the command again.
fn survives_every_stop(
    words: impl Fn(&Site) -> String + Sync,
    build: impl Fn(&Site) -> bool + Sync,
    expected: &str,
) {
    let stop_at = |stop: &usize| {
        let site = edge_on(Lab::tidy());
        let stop = *stop;
        let has_controllers = build(&site);
        let _capv = site.capv_stand_in();
        let _ipam = has_controllers.then(|| site.pool_stand_in());
        let was_stopped = site.kill_after_writes(line(&site, &words(&site)), stop + 1).is_none();

        run(&site, &words(&site)).success();
        eventually(&format!("the VM is on after stop {stop}"), || site.is_powered_on("m"));
        eventually(&format!("one IPAddress is left after stop {stop}"), || {
            names(&site, "IPAddressClaim") == [expected] && recorded(&site).len() == 1
        });
        let address = site.claimed_ip(expected).unwrap();
        let nic = &site.devices("m")[0];
        assert!(
            nic["ipAddrs"] == json!([format!("{address}/24")])
                || nic["addressesFromPools"][0]["name"] == "nodes",
            "{stop}: {nic}"
        );
        was_stopped
    };
    let batches = (0..).map(|batch| concurrently(&Vec::from_iter(batch * 3..batch * 3 + 3), stop_at));
    let stops = batches.flatten().take_while(|was_stopped| *was_stopped).count();
    assert!(stops >= 4, "only {stops} writes were counted");
}

#[test]
fn allocating_from_an_in_cluster_pool() {
    for has_controllers in [false, true] {
        let build = |site: &Site| {
            site.pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[nic_without_ip()]).create();
            has_controllers
        };
        survives_every_stop(|_| "claim m --pool nodes -y".into(), build, "m-0-0");
    }
}

#[test]
fn allocating_from_a_metal3_pool() {
    for has_controllers in [false, true] {
        let build = |site: &Site| {
            site.metal3_pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[nic_without_ip()]).create();
            has_controllers
        };
        survives_every_stop(|_| "claim m --pool nodes -y".into(), build, "m-0-0");
    }
}

#[test]
fn allocating_a_static_address() {
    let build = |site: &Site| {
        site.pool("nodes", 0, 10, 20).touched().create();
        site.machine("edge", "m", &[nic_without_ip()]).create();
        true
    };
    survives_every_stop(|site| format!("claim m --address {} -y", site.cidr(0, 12)), build, "m-nic0");
}

#[test]
fn allocating_for_a_pending_claim() {
    let build = |site: &Site| {
        waiting_on(site, "m", &site.pool("nodes", 0, 10, 20).create());
        false
    };
    survives_every_stop(|_| "claim m -y".into(), build, "m-0-0");
}

#[test]
fn replacing_a_missing_pool() {
    let build = |site: &Site| {
        site.pool("nodes", 0, 10, 20).touched().create();
        waiting_on(site, "m", &site.pool("nodez", 0, 10, 20).object);
        true
    };
    survives_every_stop(|_| "claim m --pool nodes -y".into(), build, "m-0-0");
    survives_every_stop(
        |site| format!("claim m --pool nodes --address {} -y", site.ip(0, 12)),
        build,
        "m-0-0",
    );
}
