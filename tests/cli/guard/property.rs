//! Compares every writing command with `check`, on random manifests and without a server.
//!
//! `NETPLAN_TEST_CASES` and `NETPLAN_TEST_SEED` lengthen and vary it. The seed fixes every case.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;

use super::blocking_codes;
use super::random_sites::{RandomSite, one_in, pick};
use crate::support::*;

const DEFAULT_CASES: u64 = 600;
/// The commands for one site. Each that succeeds changes the site for the next.
const CASES_PER_SITE: u64 = 10;

/// How many cases ended in each way.
type Tally = BTreeMap<String, u64>;

#[test]
fn a_command_that_succeeds_causes_no_blocking_finding_and_previews_every_new_one() {
    let number = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let cases = number("NETPLAN_TEST_CASES", DEFAULT_CASES);
    let seed = number("NETPLAN_TEST_SEED", 1);
    let sites = Vec::from_iter((0..cases.div_ceil(CASES_PER_SITE)).map(|site| (seed << 32) + site));
    let mut tally = Tally::new();
    let mut violations = Vec::new();
    for result in concurrently(&sites, |seed| try_site(*seed)) {
        match result {
            Ok(endings) => endings.into_iter().for_each(|ending| *tally.entry(ending).or_default() += 1),
            Err(violation) => violations.push(violation),
        }
    }
    println!("{tally:#?}");
    assert!(
        violations.is_empty(),
        "{} sites fail:\n{}",
        violations.len(),
        violations[..violations.len().min(12)].join("\n\n")
    );
    for provider in ["VSphere", "Metal3", "Proxmox"] {
        for ending in ["changed", "blocked"] {
            let count = tally.get(&format!("{provider} {ending}")).copied().unwrap_or(0);
            assert!(count >= cases / 200, "only {count} cases on {provider} were {ending}");
        }
    }
}

/// Returns how each case ended. The site of a violation stays in the temporary folder.
fn try_site(seed: u64) -> Result<Vec<String>, String> {
    let mut rng = Rng::with_seed(seed);
    let site = RandomSite::new(&mut rng);
    let folder = tempfile::Builder::new().prefix("netplan-property-").tempdir().unwrap();
    let file = folder.path().join("site.json");
    site.manifests.save(&file);
    let mut findings = check(&file);
    let mut endings = Vec::new();
    for _ in 0..CASES_PER_SITE {
        let fixes = printed_fixes(&findings);
        let is_fix = !fixes.is_empty() && one_in(&mut rng, 4);
        let words = if is_fix { pick(&mut rng, &fixes).clone() } else { site.command(&mut rng) + " -n site" };
        let original = fs::read(&file).unwrap();
        match try_command(&file, &words, is_fix, &mut findings) {
            Ok(ending) => endings.push(format!("{:?} {ending}", site.manifests.provider)),
            Err(problem) => {
                fs::write(&file, original).unwrap();
                return Err(format!("{problem}\n  {words} -f {}/site.json --local", folder.keep().display()));
            }
        }
    }
    Ok(endings)
}

/// `findings` are those of the file, before the command and afterwards.
fn try_command(
    file: &Path,
    words: &str,
    is_fix: bool,
    findings: &mut Vec<Value>,
) -> Result<&'static str, String> {
    let original = fs::read(file).unwrap();
    let outcome = run(file, &format!("{words} --in-place -y -o json"));
    let is_changed = fs::read(file).unwrap() != original;
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
    let has_risks = report["risks"].as_array().is_some_and(|risks| !risks.is_empty());
    match outcome.status {
        0 if has_risks => return Err(format!("it succeeded with the risks {}", report["risks"])),
        0 if !is_changed => return Ok("unchanged"),
        0 => {}
        1 | 2 if is_changed => return Err("it failed, but changed the file".into()),
        1 if has_risks && is_fix => {
            return Err(format!("a printed fix has the risk {}", report["risks"][0]["message"]));
        }
        1 if has_risks => return Ok("blocked"),
        1 | 2 => return Ok("refused"),
        _ => return Err(format!("it crashed: {}", outcome.stderr)),
    }

    let before = std::mem::replace(findings, check(file));
    let known = BTreeSet::from_iter(before.iter().map(identity));
    let previewed = BTreeSet::from_iter(items(&report["findings"]).iter().map(identity));
    let blocking = blocking_codes();
    for finding in findings.iter().filter(|finding| !known.contains(&identity(finding))) {
        let code = text(&finding["code"]);
        let blocks = blocking.contains(code) && finding["severity"] != "info";
        // `guests.rs` tests when a later NIC may take the default route.
        let can_be_meant = text(&finding["message"]).contains(" takes precedence over ")
            && (words.starts_with("claim") || words.starts_with("template"));
        if blocks && !can_be_meant && !before.iter().any(|earlier| waited_already(earlier, finding)) {
            return Err(format!("it succeeded, and caused {code}: {}", finding["message"]));
        }
        if !previewed.contains(&identity(finding)) || !outcome.stderr.contains(code) {
            return Err(format!("its preview lacks {code}: {}", finding["message"]));
        }
    }
    Ok("changed")
}

/// A finding about an address may be reported on any of the address's users, depending on their order.
fn identity(finding: &Value) -> String {
    let fields: &[&str] = match text(&finding["code"]) {
        "duplicate-address" | "unrecorded-address" => &["code", "address"],
        // One finding stands for all the addresses in a cluster's CIDR.
        "cidr-overlap" => &["code", "object"],
        _ => &["code", "object", "nic", "link", "pool", "address"],
    };
    Vec::from_iter(fields.iter().map(|field| finding[field].to_string())).join(" ")
}

/// Whether both say that the same NIC or claim cannot get an address. A change of cause does not make that worse.
fn waited_already(earlier: &Value, later: &Value) -> bool {
    let is_wait = |finding: &Value| {
        let code = text(&finding["code"]);
        let causes =
            ["nic-unaddressed", "address-unusable", "claim-not-adopted", "stale-error", "provider-silent"];
        causes.contains(&code) || ["pool-missing", "pool-exhausted", "pool-invalid"].contains(&code)
    };
    let waiter = |finding: &Value| match finding.get("machine") {
        Some(machine) => json!([machine, finding["nic"]]),
        None => finding["object"].clone(),
    };
    is_wait(earlier) && is_wait(later) && waiter(earlier) == waiter(later)
}

/// The plugin's own commands that act on the files, without the flags that name those.
fn printed_fixes(findings: &[Value]) -> Vec<String> {
    let fixes = findings.iter().flat_map(|finding| items(&finding["fixes"]));
    let own = fixes
        .filter_map(|fix| text(fix).strip_prefix("kubectl netplan ")?.strip_suffix(" -f site.json --local"));
    own.map(str::to_owned).collect()
}

fn check(file: &Path) -> Vec<Value> {
    let outcome = run(file, "check -o json");
    items(&outcome.json()["findings"]).to_vec()
}

/// Starts the plugin directly: the usual harness would take longer than the plugin does.
fn run(file: &Path, line: &str) -> Outcome {
    let output = Command::new(NETPLAN)
        .args(shlex::split(line).unwrap())
        .args(["-f", "site.json", "--local"])
        .current_dir(file.parent().unwrap())
        .env_clear()
        .stdin(Stdio::null())
        .output()
        .unwrap();
    Outcome {
        command: format!("{line} -f {}", file.display()),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        status: output.status.code().unwrap_or(-1),
    }
}
