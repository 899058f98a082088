//! Odd and large files: an edit loses nothing, and stays cheap and inert.

use std::time::Duration;

use super::*;

fn machine(name: &str, nics: &str) -> String {
    let head = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine";
    format!("{{{head}, metadata: {{name: {name}}}, spec: {{network: {{devices: [{nics}]}}}}}}\n")
}

fn offline(input: &str, words: &str) -> Run {
    command(&format!("{words} -f - --local").split(' ').collect::<Vec<_>>()).stdin(input)
}

fn list_of(count: usize, nic: impl Fn(usize) -> &'static str) -> String {
    let items = (0..count).map(|index| format!("- {}", machine(&format!("m{index}"), nic(index))));
    format!("apiVersion: v1\nkind: List\nitems:\n{}", items.collect::<String>())
}

#[test]
fn entries_that_cannot_be_parsed_survive() {
    let nic = "{nameservers: ['${DNS}'], routes: [{to: '${NET}', via: 192.0.2.2, metric: 1, note: kept}]}";
    let words = "claim m --address 192.0.2.5/24 --route 10.0.0.0/8,192.0.2.1 -o json";
    let edited = offline(&machine("m", nic), words).run().success().json();
    let nic = &edited["spec"]["network"]["devices"][0];
    assert_eq!(nic["nameservers"], json!(["${DNS}"]));
    assert_eq!(nic["routes"][0], json!({"to": "${NET}", "via": "192.0.2.2", "metric": 1, "note": "kept"}));
    assert_eq!(nic["routes"][1]["to"], "10.0.0.0/8");
}

#[test]
fn a_comment_on_a_merge_survives_its_being_written_out() {
    let input = "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: VSphereMachine\nmetadata: {name: m}\n\
        spec:\n  network:\n    devices:\n    - &d\n      networkName: a\n    - <<: *d # note\n      dhcp4: true\n";
    offline(input, "claim m --nic 0 --no-ip").run().success().stdout_has("# note");
}

#[test]
fn losing_name_servers_from_dhcp_has_a_warning_of_its_own() {
    let input = machine("m", "{dhcp4: true}");
    let words = "claim m --nic 0 --address 192.0.2.5/24";
    offline(&input, words).run().success().stderr_has("and name servers from DHCP");
    offline(&input, &format!("{words} --dns 192.0.2.53")).run().success().stderr_lacks("name servers");
}

#[test]
fn aliases_and_unknown_names_cost_no_more_than_their_number() {
    // Each took minutes when it was quadratic.
    let limit = Duration::from_secs(40);
    let aliased =
        list_of(
            1000,
            |index| if index == 0 { "{nameservers: &d [192.0.2.53]}" } else { "{nameservers: *d}" },
        );
    offline(&aliased, "claim --all --dhcp").timeout(limit).run().success().stderr_has("1000 changed");

    let folder = tempfile::tempdir().unwrap();
    let rows: String = (0..3000).map(|index| format!("unknown{index},dhcp\n")).collect();
    std::fs::write(folder.path().join("plan.csv"), format!("machine,address\n{rows}")).unwrap();
    let run = offline(&list_of(3000, |_| "{}"), "claim --from-csv plan.csv").cwd(folder.path());
    run.timeout(limit).run().code(1).stderr_has("3000 problems");
}

#[test]
fn a_huge_file_under_a_memory_limit_gets_a_message() {
    let site = Site::new();
    let file = site.file("huge.yaml", "");
    std::fs::File::options().write(true).open(&file).unwrap().set_len(4 << 30).unwrap();
    site.shell(&format!("ulimit -v 2000000; kubectl-netplan check -f {file} --local"))
        .run()
        .code(2)
        .stderr_has("huge.yaml");
}

#[test]
fn characters_that_steer_a_terminal_are_escaped_in_every_format() {
    let input = machine("\"a\\u009bb\\u202ec\"", "{}");
    for format in ["json", "yaml", "wide"] {
        let outcome = offline(&input, &format!("status -o {format}")).run();
        outcome.success().stdout_lacks("\u{9b}").stdout_lacks("\u{202e}").stdout_has("b\\u");
    }
}

#[test]
fn an_address_is_printed_although_the_summary_has_a_longer_one() {
    let site = edge();
    site.pool("nodes", 0, 2, 2).create();
    site.machine("edge", "m", &[nic_without_ip(), nic_without_ip()]).create();
    let sheet = format!("machine,nic,address,pool\nm,0,{},\nm,1,,nodes\n", site.cidr(0, 20));
    run(&site, &format!("claim --from-csv {} -y", site.file("plan.csv", sheet)))
        .success()
        .stdout_has(&site.ip(0, 2));
}
