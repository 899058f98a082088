//! Completion, through the real kubectl.

use std::time::{Duration, Instant};

use super::help::{every_command, global_flags};
use super::{after_setup, create_waiting_machine};
use crate::support::*;
use crate::switch_ports::rack::Rack;

/// Keeps a busy test machine from running into the usual deadline.
const PATIENT: &str = "--request-timeout=60s";

/// What kubectl offers after `line`, without descriptions, and then its directive.
#[track_caller]
fn offered(site: &Site, line: &str) -> String {
    let outcome = after_setup(site, &format!("kubectl __complete netplan {PATIENT} {line}")).run();
    let is_kubectls = |line: &str| line.starts_with("[Debug]") || line.starts_with("Completion ended");
    assert!(outcome.success().stderr.lines().all(is_kubectls), "{outcome}");
    outcome.stdout.lines().filter_map(|line| line.split('\t').next()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_offers(site: &Site, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(offered(site, line), *expected, "after {line}");
    }
}

#[test]
fn every_command_and_flag_in_the_help_is_offered() {
    let site = Site::new();
    concurrently(&every_command(), |help| {
        let [words, flags] = ["''", "--"].map(|word| offered(&site, &help.words(word).join(" ")));
        for command in help.commands() {
            assert!(words.split(' ').any(|word| word == command.name), "{} in {words}", command.name);
        }
        let items = [help.items(), global_flags()].concat();
        let long =
            items.iter().filter_map(|item| item.name.split([' ', '[']).find(|it| it.starts_with("--")));
        for flag in long.filter(|flag| !PATIENT.starts_with(&format!("{flag}=")) && *flag != "--version") {
            assert!(flags.split(' ').any(|word| word == flag), "{flag} in {flags}");
        }
    });
}

#[test]
fn the_grammar_gives_values_and_leaves_files_to_the_shell() {
    assert_offers(
        &Site::new(),
        &[
            ("cl", "claim :4"),
            ("-n claim gr", "grow-pool :4"),
            ("help templ", "template :4"),
            ("--wat", "--watch :4"),
            ("status -w --wat", ":4"),
            ("status -o ''", "csv json name wide yaml :4"),
            ("claim --dry-run=", "client server :4"),
            ("claim --all --cause pool-ex", "pool-exhausted :4"),
            ("claim -f ''", ":0"),
            ("claim --address ''", ":4"),
            ("claim --nonsense=", ":4"),
            ("nonsense ''", ":4"),
        ],
    );
}

#[test]
fn live_names_are_offered() {
    let site = Site::new();
    site.cluster("edge").create();
    site.cluster("core").create();
    site.pool("nodes", 0, 10, 20).create();
    let metal = site.metal3_pool("north", 1, 10, 20).create();
    site.machine("edge", "held-a", &[dhcp_nic(), nic_without_ip()]).create();
    site.machine("core", "held-b", &[nic_without_ip()]).create();
    site.machine("edge", "running", &[dhcp_nic()]).booted(&[&site.ip(2, 5)]).create();
    site.machine("edge", "booting", &[dhcp_nic()]).powered_on().create();
    site.ip_claim("stuck", &metal).metal3_error("Exhausted IP Pools").create();
    site.machine_deployment("edge", "workers", 1, &[dhcp_nic(), nic_without_ip(), nic_without_ip()]).create();
    site.control_plane("edge", "control", 1, &[dhcp_nic()]).create();
    assert_offers(
        &site,
        &[
            ("claim ''", "claim/stuck held-a held-b :4"),
            ("claim held-a --dhcp h", "held-b :4"),
            ("claim -c edge ''", "held-a :4"),
            ("claim held-a --nic ''", "0 1 :4"),
            ("claim --nic ''", ":4"),
            ("claim held-a --pool n", "nodes north :4"),
            ("claim held-a --pool=nod", "nodes :4"),
            ("grow-pool n", "nodes north :4"),
            ("grow-pool nodes ''", ":4"),
            ("-c ''", "core edge :4"),
            ("describe ''", "booting cluster/core cluster/edge held-a held-b running :4"),
            ("create-pool ''", ":4"),
            ("create-pool p --kind ''", "global in-cluster metal3 :4"),
            ("template ''", "kcp/control md/workers :4"),
            ("template md/workers --nic ''", "0 1 2 :4"),
            (&format!("status -n {}", site.namespace), &format!("{} :4", site.namespace)),
        ],
    );
    after_setup(&site, &format!("kubectl __complete netplan {PATIENT} claim held-b"))
        .run()
        .stdout_has("held-b\tNIC has no IP configuration");
}

#[test]
fn hosts_and_their_nics_are_offered() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.host(2, "provisioned").create();
    assert_offers(
        &rack,
        &[
            ("switch-port list ''", "h1 h2 :4"),
            ("switch-port set h", "h1 h2 :4"),
            ("switch-port set h1 --nic ''", "eno1 eno2 eno3 eno4 :4"),
            ("switch-port clear h2 --nic eno3", "eno3 :4"),
            ("switch-port set absent --nic ''", ":4"),
            ("byo-endpoint --host ''", ":4"),
        ],
    );
}

#[test]
fn the_flags_typed_so_far_say_where_to_look() {
    let site = Site::new();
    let other = Site::new();
    create_waiting_machine(&other);
    let mut kubeconfig = site.lab.kubeconfig(&other.namespace);
    kubeconfig["contexts"][0]["name"] = json!("elsewhere");
    kubeconfig["current-context"] = json!("elsewhere");
    let kubeconfig = site.lab.save_kubeconfig(&kubeconfig);
    let kubeconfig = kubeconfig.display();
    let file = site.file("pool.json", site.pool("drafted", 0, 10, 20).object.to_string());
    assert_offers(
        &site,
        &[
            ("claim ''", ":4"),
            (&format!("claim -n {} ''", other.namespace), "m :4"),
            (&format!("--kubeconfig {kubeconfig} claim ''"), "m :4"),
            (&format!("--kubeconfig={kubeconfig} --context ''"), "elsewhere :4"),
            (&format!("--kubeconfig {kubeconfig} claim --context absent ''"), ":4"),
            (&format!("--kubeconfig {kubeconfig} claim --as nobody ''"), ":4"),
        ],
    );

    let proxy = site.proxy(|_| Fault::Pass);
    let local = format!("--kubeconfig {} grow-pool -f {file} --local ''", proxy.kubeconfig.display());
    assert_offers(&site, &[(&local, "drafted :4")]);
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_failing_or_silent_server_gives_nothing_soon_and_quietly() {
    let site = Site::new();
    create_waiting_machine(&site);
    let faults: [fn() -> Fault; 3] = [
        || Fault::Stall,
        || Fault::Cut,
        || Fault::status(401, "expired").header("warning", r#"299 - "mind""#),
    ];
    for fault in faults {
        let proxy = site.proxy(move |_| fault());
        let started = Instant::now();
        let outcome =
            after_setup(&site, "kubectl_complete-netplan claim ''").kubeconfig(&proxy.kubeconfig).run();
        assert_eq!(outcome.success().stdout_is(":4\n").stderr, "");
        // Well short of the 30 seconds for which a command waits.
        assert!(started.elapsed() < Duration::from_secs(15));
    }
}
