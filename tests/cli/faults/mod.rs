//! Every writing command, behind a proxy that makes the real API server fail.

mod batches;
mod blindness;
mod large_fleet;
mod prompts;
mod scenarios;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use self::scenarios::{SCENARIOS, Scenario};
use crate::machines::{edge_on, line, recorded, run, without_writes};
use crate::support::*;

/// Runs `test` with each command, on a site of its own.
fn for_every_command(test: impl Fn(&Site, &Scenario, &str) + Sync) {
    std::thread::scope(|scope| {
        for scenario in SCENARIOS {
            scope.spawn(|| {
                let site = Site::on(Lab::tidy());
                let words = (scenario.prepare)(&site) + " -y";
                assert!(!(scenario.is_done)(&site), "{words} has nothing to do");
                test(&site, scenario, &words);
            });
        }
    });
}

#[track_caller]
fn assert_finished(site: &Site, scenario: &Scenario, words: &str) {
    assert!((scenario.is_done)(site), "{words} did not finish");
    let addresses = recorded(site);
    assert!(addresses.windows(2).all(|pair| pair[0] != pair[1]), "{words} allocated {addresses:?}");
    without_writes(site, words).success();
}

/// Fails the first try of every write that `applies` selects, and of the first list.
fn succeeds_despite(applies: fn(&Request) -> bool, fault: fn() -> Fault, flags: &str) {
    for_every_command(|site, scenario, words| {
        let hits = Arc::new(Mutex::new(HashSet::new()));
        let seen = hits.clone();
        let proxy = site.proxy(move |request| {
            let identity = match request.is_write() {
                true => format!("{} {}", request.method, request.path),
                false => request.path.contains("limit=").to_string(),
            };
            let is_hit = applies(request) && identity != "false" && seen.lock().unwrap().insert(identity);
            if is_hit { fault() } else { Fault::Pass }
        });
        line(site, &format!("{words} {flags}")).kubeconfig(&proxy.kubeconfig).run().success();
        let is_due = proxy.writes().iter().any(applies);
        let was_hit = hits.lock().unwrap().iter().any(|hit| hit != "true");
        assert!(!proxy.writes().is_empty() && was_hit == is_due, "no write of {words} met the fault");
        let only_creates = proxy.writes().iter().all(|write| write.method == "POST");
        assert!(!hits.lock().unwrap().is_empty() || only_creates && !is_due, "{words} never met the fault");
        assert_finished(site, scenario, words);
    });
}

#[test]
fn throttling_is_waited_out() {
    succeeds_despite(|_| true, || Fault::status(429, "slow down").header("retry-after", "1"), "");
}

#[test]
fn server_errors_are_retried() {
    succeeds_despite(|_| true, || Fault::status(500, "etcdserver: leader changed"), "");
    succeeds_despite(|_| true, || Fault::status(503, "shutting down"), "");
}

#[test]
fn conflicts_are_retried() {
    succeeds_despite(
        |request| request.method == "PATCH",
        || Fault::status(409, "the object has been modified"),
        "",
    );
}

#[test]
fn a_write_whose_reply_is_lost_is_not_made_twice() {
    succeeds_despite(|_| true, || Fault::LoseReply, "");
}

#[test]
fn a_response_that_stalls_or_breaks_off_is_asked_for_again() {
    succeeds_despite(|request| request.method != "POST", || Fault::Stall, "--request-timeout 5s");
    succeeds_despite(|_| true, || Fault::CutMidBody, "");
}

#[test]
fn a_lasting_fault_ends_in_a_message_and_a_rerun_finishes() {
    let webhook: fn() -> Fault =
        || Fault::status(500, "failed calling webhook \"validation\": connection refused");
    for (fault, message) in
        [(webhook, "webhook is not responding"), (|| Fault::Cut, "connection to the API server was lost")]
    {
        for_every_command(|site, scenario, words| {
            let proxy = site.proxy(move |request| if request.is_write() { fault() } else { Fault::Pass });
            line(site, words).kubeconfig(&proxy.kubeconfig).run().code(1).stderr_has(message);
            run(site, words).success();
            assert_finished(site, scenario, words);
        });
    }
}

/// A proxy that does something to the cluster just before the first write that changes `object`.
pub fn meddling(
    site: &Site,
    object: &Value,
    meddle: impl Fn(&Site, &Value) + Send + Sync + 'static,
) -> Proxy {
    let other = site.clone();
    let object = object.clone();
    let has_meddled = AtomicBool::new(false);
    let path = site.path(&qualified_kind(&object), name(&object));
    site.proxy(move |request| {
        if request.is_write() && request.path.starts_with(&path) && !has_meddled.swap(true, Ordering::SeqCst)
        {
            meddle(&other, &object);
        }
        Fault::Pass
    })
}

#[test]
fn a_real_conflict_that_leaves_the_preview_true_is_overcome() {
    for_every_command(|site, scenario, words| {
        let Some((kind, name)) = scenario.patches else { return };
        let proxy = meddling(site, &site.get(kind, name), move |site, _| {
            site.patch(kind, name, json!({"metadata": {"labels": {"touched": "meanwhile"}}}));
        });
        line(site, words).kubeconfig(&proxy.kubeconfig).run().success();
        assert_eq!(site.get(kind, name)["metadata"]["labels"]["touched"], "meanwhile");
        assert_finished(site, scenario, words);
    });
}

#[test]
fn an_object_that_is_deleted_or_re_created_after_the_preview_is_left_alone() {
    for is_recreated in [false, true] {
        for_every_command(|site, scenario, words| {
            let Some((kind, name)) = scenario.patches else { return };
            let before = site.get(kind, name);
            let proxy = meddling(site, &before, move |site, object| {
                site.delete(kind, name);
                if is_recreated {
                    site.create(merged(
                        object.clone(),
                        json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}}),
                    ));
                }
            });
            line(site, words)
                .kubeconfig(&proxy.kubeconfig)
                .run()
                .code(1)
                .stderr_has("was deleted or re-created");
            if is_recreated {
                assert_eq!(site.get(kind, name)["spec"], before["spec"]);
                run(site, words).success();
                assert_finished(site, scenario, words);
            }
        });
    }
}

#[test]
fn ctrl_c_ends_a_stalled_write_and_a_rerun_finishes() {
    for_every_command(|site, scenario, words| {
        let proxy = site.proxy(|request| if request.is_write() { Fault::Stall } else { Fault::Pass });
        let process = line(site, words).kubeconfig(&proxy.kubeconfig).spawn();
        eventually("a write is under way", || !proxy.writes().is_empty());
        process.signal("INT");
        process.wait().code(130).stderr_has("interrupted").stderr_has("run the same command again");
        run(site, words).success();
        assert_finished(site, scenario, words);
    });
}
