//! `explain` prints the manual's text for a finding code.

use std::fs;

use super::{after_setup, in_project};
use crate::support::*;

#[test]
fn explain_prints_the_section_of_the_manual_for_every_code() {
    let page = fs::read_to_string(in_project("docs/findings.md")).unwrap();
    let index = netplan(&["explain"]);
    let sections = Vec::from_iter(page.split("\n## ").skip(1));
    assert!(sections.len() > 80, "the page has only {} sections", sections.len());
    for section in sections {
        let code = section.lines().next().unwrap();
        let summary = section.lines().nth(2).unwrap();
        netplan(&["explain", code]).success().stdout_is(&format!("{}\n", section.trim_end()));
        index.success().stdout_has(&format!("{code}\n  {summary}\n"));
    }
}

#[test]
fn a_misspelt_code_gets_the_nearest_code() {
    for words in [&["explain"][..], &["check", "--ignore"], &["check", "--fail-on"], &["claim", "--allow"]] {
        netplan(&[words, &["pool-exausted"]].concat())
            .code(2)
            .stderr_has("a similar value exists: 'pool-exhausted'")
            .stderr_has("`kubectl netplan explain` lists all finding codes")
            .stderr_lacks("nic-unaddressed");
    }
    netplan(&["check", "--fail-on", "warn"]).code(2).stderr_has("the other possible values are error");
}

#[test]
fn on_a_terminal_the_text_is_wrapped_and_the_commands_are_not() {
    let piped = netplan(&["explain", "pool-exhausted"]);
    let shown = command(&["explain", "pool-exhausted"]).pty().wait().success().stderr.clone();
    let is_command = |line: &&str| line.starts_with("    kubectl ");
    let commands = Vec::from_iter(piped.success().stdout.lines().filter(is_command));
    assert!(!commands.is_empty(), "{piped}");
    assert_eq!(Vec::from_iter(shown.lines().filter(is_command)), commands);
    assert!(shown.lines().all(|line| is_command(&line) || line.chars().count() <= 80), "{shown}");
}

#[test]
fn under_clusterctl_the_commands_say_clusterctl() {
    let outcome = after_setup(&Site::new(), "clusterctl-netplan explain pool-exhausted").run();
    outcome.success().stdout_has("clusterctl netplan grow-pool").stdout_lacks("kubectl netplan");
}
