//! How a risk is accepted, on a cluster: by `--allow`, or at the prompt, and by nothing else.

use super::risk_codes;
use crate::machines::{edge, line, run, without_writes};
use crate::support::*;

const RISK: &str = "no-route-to-endpoint";

/// The machine `m` waits, and the command would give it an address from which the endpoint is out of reach.
fn risky() -> (Site, String) {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let words = format!("claim m --address {}", site.cidr(0, 50));
    (site, words)
}

fn has_address(site: &Site, machine: &str) -> bool {
    site.devices(machine)[0].get("ipAddrs").is_some()
}

#[test]
fn only_allow_with_its_own_code_accepts_a_risk_without_a_terminal() {
    let (site, words) = risky();
    for flags in ["", "-y", "--dry-run", "--dry-run=server", "-y --allow no-headroom"] {
        let outcome = without_writes(&site, &format!("{words} {flags}"));
        outcome
            .code(1)
            .stderr_has(&format!("[{RISK}]"))
            .stderr_has(&format!("--allow {RISK}"))
            .stderr_has("gateway");
    }
    without_writes(&site, &format!("{words} --allow {RISK}")).code(1).stderr_has("pass -y");
    without_writes(&site, &format!("{words} --allow {RISK} --dry-run")).success();
    let allowed = run(&site, &format!("{words} -y --allow no-headroom,{RISK} -o json"));
    assert_eq!(risk_codes(allowed.success()), [RISK]);
    assert!(has_address(&site, "m"));
    without_writes(&site, &format!("{words} -y")).success().stdout_has("(unchanged)");
}

#[test]
fn a_refusal_lists_its_risks_as_findings_in_json() {
    let (site, words) = risky();
    let report = without_writes(&site, &format!("{words} -y -o json")).code(1).json();
    let risk = &report["risks"][0];
    assert_eq!(
        json!([risk["code"], risk["machine"], risk["object"]["kind"]]),
        json!([RISK, "m", "VSphereMachine"])
    );
    assert!(risk["severity"].is_string() && risk["message"].is_string() && risk["fixes"].is_array());
    assert!(!items(&risk["hints"]).is_empty());
    assert_eq!(report["changes"][0]["outcome"], "failed");
}

#[test]
fn there_is_no_way_to_allow_a_duplicate_or_everything() {
    let (site, words) = risky();
    without_writes(&site, &format!("{words} -y --allow duplicate-address"))
        .code(2)
        .stderr_has("can never be allowed");
    without_writes(&site, &format!("{words} -y --allow all")).code(2);
}

#[test]
fn the_prompt_names_the_risk_and_its_default_is_no() {
    let (site, words) = risky();
    let question = format!("Accept the risk above ({RISK}) and apply these changes?");
    let mut terminal = line(&site, &words).pty();
    terminal.expect("Risk: ").expect(&question).line("").wait().code(1);
    assert!(!has_address(&site, "m"));
    line(&site, &words).pty().expect(&question).line("y").wait().success();
    assert!(has_address(&site, "m"));
}

#[test]
fn a_risk_that_appears_while_the_question_is_open_was_not_accepted() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let words = format!("claim m --address {} --gateway {}", site.cidr(0, 50), site.ip(0, 1));
    let mut terminal = line(&site, &words).pty();
    terminal.expect("Apply these changes?");
    let pods = json!({"pods": {"cidrBlocks": [site.cidr(0, 0)]}});
    site.patch("Cluster", "edge", json!({"spec": {"clusterNetwork": pods}}));
    terminal.line("y").wait().code(1).stderr_has("cidr-overlap");
    assert!(!has_address(&site, "m"));
}

/// The first NIC of `bad` is the only one that waits, and a pool with a gateway gives it a second default route.
fn batch() -> Site {
    let site = edge();
    site.pool("nodes", 1, 10, 20).create();
    site.machine("edge", "good", &[nic_without_ip()]).create();
    let second =
        json!({"networkName": "VM Network", "ipAddrs": [site.cidr(0, 50)], "gateway4": site.ip(0, 1)});
    site.machine("edge", "bad", &[nic_without_ip(), second]).create();
    site
}

#[test]
fn a_batch_skips_the_machine_with_a_risk() {
    let site = batch();
    let outcome = run(&site, "claim --all --pool nodes -y -o json");
    assert_eq!(risk_codes(outcome.code(1)), ["multiple-default-routes"]);
    outcome
        .stderr_has(&format!("The changes to Machine {}/bad will be skipped", site.namespace))
        .stderr_has("Summary: 1 object patched, 1 address allocated, in context lab. 1 Machine will boot.")
        .stderr_has("/bad: the change was not made");
    assert!(site.claimed_ip("good-0-0").is_some());
    assert!(site.find("IPAddressClaim", "bad-0-0").is_none());
    assert_eq!(site.devices("bad")[0], nic_without_ip());
}

#[test]
fn declining_the_risks_of_a_batch_offers_the_rest() {
    let site = batch();
    let mut terminal = line(&site, "claim --all --pool nodes").pty();
    terminal.expect("Accept the risk above (multiple-default-routes) and apply these changes?").line("n");
    terminal.expect("Apply only the 1 change without a risk?").line("y").wait().code(1);
    assert!(site.claimed_ip("good-0-0").is_some());
    assert_eq!(site.devices("bad")[0], nic_without_ip());
}

#[test]
fn a_batch_takes_as_many_addresses_as_the_rollouts_leave() {
    let site = edge();
    let pool = site.pool("nodes", 0, 10, 15).create();
    site.machine_deployment("edge", "workers", 2, &[pool_nic(&pool)]).create();
    site.machines("edge", "m", 5, &[nic_without_ip()]);
    let outcome = run(&site, "claim --all --pool nodes -y -o json");
    assert_eq!(risk_codes(outcome.code(1)), ["no-headroom"]);
    let is_served = |index: usize| site.claimed_ip(&format!("m-00{index}-0-0")).is_some();
    assert_eq!([0, 1, 2, 3, 4].map(is_served), [true, true, true, false, false]);
}
