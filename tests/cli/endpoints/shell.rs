//! `eval "$(… --reserve-only)"` fails when the command does.

use super::*;

const FAILING: &str = "unset CLUSTER_APIENDPOINT_HOST CLUSTER_APIENDPOINT_PORT CONTROL_PLANE_ENDPOINT_HOST CONTROL_PLANE_ENDPOINT_IP CONTROL_PLANE_ENDPOINT_PORT\nfalse\n";

#[test]
fn a_loop_never_gives_a_cluster_the_endpoint_of_the_one_before() {
    let site = Site::new();
    site.pool("vips", 0, 10, 10).create();
    let run = |options: &str| {
        let script = format!(
            r#"{options}
            for cluster in one two; do
              eval "$(kubectl netplan byo-endpoint $cluster --pool vips --reserve-only -y)"
              echo "$cluster ${{CONTROL_PLANE_ENDPOINT_IP:-none}}"
            done"#
        );
        site.shell(&format!("bash {}", site.file("loop.sh", script))).run()
    };
    let first = format!("one {}\n", site.ip(0, 10));
    run("set -euo pipefail").code(1).stdout_is(&first);
    run("").success().stdout_is(&format!("{first}two none\n"));
}

#[test]
fn whatever_reserves_nothing_prints_a_script_that_fails() {
    let site = Site::new();
    site.pool("vips", 0, 10, 20).create();
    let outside = format!("--address {} -y", site.ip(1, 9));
    for (flags, status) in [
        ("--pool vips --dry-run", 0),
        ("--pool vips", 1),
        ("--pool other -y", 1),
        (&outside, 1),
        ("--address 192.0.2.300", 2),
        ("--pol vips", 2),
        ("--host api.example.com -y", 2),
        ("--pool vips -y --context absent", 2),
    ] {
        byo(&site, &format!("edge --reserve-only {flags}")).code(status).stdout_is(FAILING);
        byo(&site, &format!("edge --reserve-only {flags} -o json")).code(status).stdout_lacks("unset");
    }
    let mut terminal =
        site.command(&words("byo-endpoint edge --pool vips --reserve-only")).pty_capturing_stdout();
    terminal.expect("Apply these changes?").line("n").wait().code(1).stdout_is(FAILING);
}

#[test]
fn a_signal_leaves_a_script_that_fails() {
    let site = Site::new();
    let (asked, requests) = std::sync::mpsc::channel();
    let (_release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let proxy = site.proxy(move |_| {
        asked.send(()).ok();
        released.lock().unwrap().recv_timeout(std::time::Duration::from_secs(5)).ok();
        Fault::Pass
    });
    let command = site.command(&words("byo-endpoint edge --pool vips --reserve-only -y"));
    let running = command.kubeconfig(&proxy.kubeconfig).spawn();
    requests.recv().unwrap();
    running.signal("TERM");
    running.wait().code(130).stdout_is(FAILING);
}
