//! `byo-endpoint` against another run, and after one that did not finish.

use super::*;
use crate::faults::meddling;
use crate::machines::{line, recorded};

#[test]
fn of_two_runs_only_one_sets_the_endpoint_and_it_sets_it_in_every_object() {
    for kind in [PLANE, "VSphereCluster", "Cluster"] {
        let site = Site::new();
        waiting_cluster(&site);
        let winner = site.ip(0, 12);
        let rival = format!("edge --address {winner} -y");
        let proxy = meddling(&site, &site.get(kind, "edge"), move |site, _| {
            byo(site, &rival).success();
        });
        let loser = line(&site, &format!("byo-endpoint edge --address {} -y", site.ip(0, 11)));
        loser.kubeconfig(&proxy.kubeconfig).run().code(1).stderr_lacks("safe to stop here");
        assert_eq!([host_of(&site, "Cluster"), host_of(&site, "VSphereCluster")], [winner.as_str(); 2]);
        assert!(site.get(PLANE, "edge")["spec"].to_string().contains(&winner));
    }
}

#[test]
fn a_rerun_finishes_after_a_kill_at_any_write() {
    let stop_at = |count: &usize| {
        let site = Site::on(Lab::tidy());
        site.pool("vips", 0, 10, 20).create();
        waiting_cluster(&site);
        let was_killed =
            site.kill_after_writes(line(&site, "byo-endpoint edge --pool vips -y"), *count).is_none();
        byo(&site, "edge --pool vips -y").success();
        assert_eq!(
            [host_of(&site, "Cluster"), host_of(&site, "VSphereCluster")],
            [site.ip(0, 20).as_str(); 2]
        );
        assert_eq!(recorded(&site), [site.ip(0, 20)]);
        was_killed
    };
    let kills = concurrently(&Vec::from_iter(1..=12), stop_at);
    assert!(kills[0] && !kills[11], "{kills:?}");
}

#[test]
fn an_ip_address_that_was_being_withdrawn_does_not_block_the_rerun() {
    let site = Site::new();
    site.pool("vips", 0, 10, 20).create();
    waiting_cluster(&site);
    byo(&site, "edge --pool vips --reserve-only -y").success();
    let withdrawn = json!({"metadata": {"annotations": {"kubectl-netplan/state": "withdrawn"}}});
    site.patch("IPAddress", "edge-endpoint", withdrawn);
    byo(&site, "edge --pool vips -y").success();
    assert_eq!(json!(recorded(&site)), json!([host_of(&site, "Cluster")]));
}

#[test]
fn the_filter_asks_once_before_it_writes_anything() {
    let site = Site::new();
    site.pool("vips", 0, 10, 20).create();
    byo(&site, "edge --pool vips --reserve-only -y").success();
    site.cluster("edge").no_endpoint().create();
    let proxy = site.proxy(|_| Fault::Pass);
    let filter = line(&site, "byo-endpoint -f - --pool vips").stdin(example("vsphere"));
    let mut terminal = filter.kubeconfig(&proxy.kubeconfig).pty_capturing_stdout();
    terminal.expect("patch IPAddressClaim").expect("patch VSphereCluster").expect("Apply these changes?");
    terminal.line("n").wait().code(1).stdout_is("");
    assert!(proxy.writes().is_empty());
}
