//! `check`, `addresses`, `pools`, `reserve` and `release`.

mod duplicates;
mod faults;
mod files;
mod holders;
mod leaks;
mod listings;
mod moves;
mod release;
mod reserve;

use crate::support::*;

const EXAMPLE: [&str; 3] = ["-f", "docs/examples/audit/site.yaml", "--local"];
const NETWORK: &str = "kubectl-netplan/network";
const PURPOSE: &str = "kubectl-netplan/purpose";
const STATE: &str = "kubectl-netplan/state";

fn on_example(args: &[&str]) -> Outcome {
    netplan(&[args, &EXAMPLE].concat())
}

/// A site with the cluster `edge` and the in-cluster pool `nodes`, hosts 10 to 20 of subnet 0.
fn site_with_pool() -> (Site, Value) {
    let site = Site::new();
    site.cluster("edge").create();
    let pool = site.pool("nodes", 0, 10, 20).touched().create();
    (site, pool)
}

/// The findings in the site's namespace, however young their objects are.
fn check(site: &Site) -> Vec<Value> {
    let outcome = site.netplan(&["check", "--min-age", "0", "-o", "json"]);
    let report = outcome.json();
    let findings = items(&report["findings"]);
    assert_eq!(report["complete"], true, "{outcome}");
    outcome.code(findings.iter().any(|finding| finding["severity"] == "error").into());
    findings.to_vec()
}

#[track_caller]
fn assert_codes(findings: &[Value], expected: &[&str]) {
    let codes: Vec<_> = findings.iter().map(|finding| text(&finding["code"])).collect();
    assert_eq!(codes, expected, "{findings:#?}");
}

/// The one finding of the site, which has this code.
#[track_caller]
fn only(site: &Site, code: &str) -> Value {
    let mut findings = check(site);
    assert_codes(&findings, &[code]);
    findings.remove(0)
}

#[track_caller]
fn assert_healthy(site: &Site) {
    let mut findings = check(site);
    findings.retain(|finding| finding["severity"] != "info");
    assert_codes(&findings, &[]);
}

/// Runs a finding's first fix as it is printed, agreeing to its changes.
#[track_caller]
fn run_fix(site: &Site, finding: &Value) {
    let fix = text(&finding["fixes"][0]);
    let consent = if fix.starts_with("kubectl netplan") { " -y" } else { "" };
    site.shell(&format!("{fix}{consent}")).run().success();
}

/// A running machine of `edge` that has this address from the pool, and reports `reported`.
fn pooled(site: &Site, name: &str, pool: &Value, ip: &str, reported: &[&str]) -> VSphereMachine {
    let machine = site.machine("edge", name, &[pool_nic(pool)]).booted(reported).create();
    site.bind(&site.vm_claim(&machine.vm, 0, 0).create(), pool, ip);
    machine
}

/// The claim `<name>-0-0` and its record, of a machine that is gone.
pub fn leak(site: &Site, name: &str, pool: &Value, ip: &str) {
    pooled(site, name, pool, ip, &[ip]);
    for kind in ["VSphereVM", "VSphereMachine", "Machine"] {
        site.delete(kind, name);
    }
}
