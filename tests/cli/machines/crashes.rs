//! A run that is stopped at any request is finished by the same command.

use std::sync::mpsc;
use std::time::Duration;

use super::*;

/// For each request in turn, lets it reach the server, kills the process before the reply, and
/// runs the command again. Reads before the first write all leave the same state, so the count
/// starts there.
fn survives_every_stop(
    words: impl Fn(&Site) -> String + Sync,
    build: impl Fn(&Site) -> bool + Sync,
    expected: &str,
) {
    let lab = Lab::private(Crds::all());
    let stop_at = |stop: &usize| {
        let (site, stop) = (edge_on(&lab), *stop);
        let has_controllers = build(&site);
        let _capv = site.capv_stand_in();
        let _ipam = has_controllers.then(|| (site.in_cluster_stand_in(), site.metal3_stand_in()));
        let (reached, arrival) = mpsc::channel();
        let first_write = std::sync::OnceLock::new();
        let proxy = site.proxy(move |request| {
            let start = if request.is_write() {
                Some(first_write.get_or_init(|| request.index))
            } else {
                first_write.get()
            };
            match start.map(|start| request.index.saturating_sub(*start).cmp(&stop)) {
                None | Some(std::cmp::Ordering::Less) => Fault::Pass,
                Some(std::cmp::Ordering::Equal) => Fault::LoseReply,
                Some(std::cmp::Ordering::Greater) => reached.send(()).map_or(Fault::Cut, |()| Fault::Cut),
            }
        });
        let mut process = line(&site, &words(&site)).kubeconfig(&proxy.kubeconfig).spawn();
        let was_stopped =
            eventually_some("it stops or ends", || match arrival.recv_timeout(Duration::from_millis(20)) {
                Ok(()) => Some(true),
                Err(_) => (!process.is_running()).then_some(false),
            });
        drop(process);

        run(&site, &words(&site)).success();
        eventually(&format!("the VM is on after stop {stop}"), || site.is_powered_on("m"));
        eventually(&format!("one record is left after stop {stop}"), || {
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
    let batches = (0..).map(|batch| concurrently(&Vec::from_iter(batch * 4..batch * 4 + 4), stop_at));
    let stops = batches.flatten().take_while(|was_stopped| *was_stopped).count();
    assert!(stops >= 6, "only {stops} requests were counted");
}

#[test]
fn drawing_from_an_in_cluster_pool() {
    for has_controllers in [false, true] {
        let build = |site: &Site| {
            site.pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[held_nic()]).create();
            has_controllers
        };
        survives_every_stop(|_| "claim m --pool nodes -y".into(), build, "m-0-0");
    }
}

#[test]
fn drawing_from_a_metal3_pool() {
    for has_controllers in [false, true] {
        let build = |site: &Site| {
            site.metal3_pool("nodes", 0, 10, 20).create();
            site.machine("edge", "m", &[held_nic()]).create();
            has_controllers
        };
        survives_every_stop(|_| "claim m --pool nodes -y".into(), build, "m-0-0");
    }
}

#[test]
fn recording_a_static_address() {
    let build = |site: &Site| {
        site.pool("nodes", 0, 10, 20).touched().create();
        site.machine("edge", "m", &[held_nic()]).create();
        true
    };
    survives_every_stop(|site| format!("claim m --address {} -y", site.cidr(0, 12)), build, "m-nic0");
}

#[test]
fn answering_a_claim() {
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
