//! A write is judged by its result.

mod consent;
mod from_machines;
mod guests;
mod machines;
mod manifests;
mod property;
mod random_commands;
mod random_sites;
mod renumbering;
mod rollouts;

use std::collections::BTreeSet;

use self::manifests::Manifests;
use crate::support::*;

/// The codes of the risks that a writing command's JSON lists.
fn risk_codes(outcome: &Outcome) -> Vec<String> {
    let mut codes =
        Vec::from_iter(items(&outcome.json()["risks"]).iter().map(|it| text(&it["code"]).to_owned()));
    codes.sort();
    codes.dedup();
    codes
}

/// The finding codes that block a write at any severity but `info`, according to the manual.
fn blocking_codes() -> BTreeSet<&'static str> {
    let mut codes = BTreeSet::new();
    for section in include_str!("../../../docs/findings.md").split("\n## ").skip(1) {
        let (_, rest) = section.split_once("A change that would cause this finding ").unwrap();
        if ["requires `--allow`.", "is always refused."].contains(&rest.lines().next().unwrap()) {
            codes.insert(section.lines().next().unwrap());
        }
    }
    assert!(codes.contains("duplicate-address") && codes.contains("no-headroom"), "{codes:?}");
    codes
}

impl Manifests {
    /// Asserts that the command is refused for exactly this risk, and that `--allow` accepts it.
    #[track_caller]
    fn assert_risk(&self, words: &str, code: &str) {
        self.refusal_for_risk(words, code).stderr_has("the change was not made");
    }

    /// Like `assert_risk`, and returns the refusal.
    #[track_caller]
    fn refusal_for_risk(&self, words: &str, code: &str) -> Outcome {
        let refused = self.run(&format!("{words} -y"));
        refused.code(1).stdout_is("").stderr_has(&format!("[{code}]")).stderr_has(&format!("--allow {code}"));
        assert_eq!(risk_codes(self.run(&format!("{words} -o json")).code(1)), [code]);
        self.run(&format!("{words} --allow {code}")).success().stderr_has("Allowed risk");
        refused
    }
}
