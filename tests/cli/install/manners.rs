//! How every command behaves on and off a terminal.

use super::help::every_command;
use super::{after_setup, create_waiting_machine};
use crate::support::*;

/// Commands that print a table without being given a name.
fn listings() -> Vec<Vec<String>> {
    let all = every_command().into_iter();
    let listings = all.filter(|help| help.text.contains("--no-headers") && !help.usage().contains('<'));
    let listings: Vec<_> = listings.map(|help| help.path).collect();
    assert!(listings.contains(&vec!["status".into()]));
    listings
}

fn has_style(output: &str) -> bool {
    output
        .split("\x1b[")
        .skip(1)
        .any(|rest| rest.trim_start_matches(|c| matches!(c, '0'..='9' | ';')).starts_with('m'))
}

#[test]
fn every_help_has_examples_and_fits_a_narrow_terminal() {
    let mut faults = Vec::new();
    for help in every_command() {
        let name = help.path.join(" ");
        if !help.examples().contains(&format!("kubectl netplan {name}")) {
            faults.push(format!("`{name} --help` has no example of it"));
        }
        for flag in ["-h", "--help"] {
            let shown = command(&help.words(flag)).pty().wait().success().stderr.clone();
            let long = shown.lines().filter(|line| line.chars().count() > 80);
            faults.extend(long.map(|line| format!("`{name} {flag}` is wider than 80 columns: {line}")));
            let broken = help.examples().lines().filter(|example| !shown.contains(example));
            faults.extend(broken.map(|line| format!("`{name} {flag}` wraps an example: {line}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn help_is_styled_only_on_a_terminal_that_wants_it() {
    for help in every_command() {
        assert!(!help.text.contains('\x1b'), "{}", help.text);
        for (no_color, is_styled) in [("", true), ("1", false)] {
            let mut terminal = command(&help.words("--help")).env("NO_COLOR", no_color).pty();
            terminal.wait().success();
            assert_eq!(has_style(&terminal.raw()), is_styled, "{:?}", terminal.raw());
        }
    }
}

#[test]
fn colour_and_progress_need_a_terminal() {
    let site = Site::new();
    create_waiting_machine(&site);
    let preview = ["claim", "m", "--dhcp", "--dry-run"];
    let mut terminal = site.command(&preview).pty();
    terminal.wait().success();
    assert!(has_style(&terminal.raw()), "{:?}", terminal.raw());

    let others = [preview.to_vec(), vec!["claim", "absent", "--dhcp"]];
    let listings = listings();
    for words in listings.iter().map(|path| path.iter().map(String::as_str).collect()).chain(others) {
        let piped = site.netplan(&words);
        assert!(!piped.to_string().contains(['\x1b', '\r']), "{piped}");
        let mut terminal = site.command(&words).env("NO_COLOR", "1").pty();
        terminal.wait().code(piped.status);
        assert!(!has_style(&terminal.raw()), "{words:?}: {:?}", terminal.raw());
    }
}

#[test]
fn a_closed_pipe_changes_nothing_but_the_output() {
    let site = Site::new();
    create_waiting_machine(&site);
    let helps = every_command().into_iter().map(|help| help.words("--help").join(" "));
    let others = ["version", "status -o json", "claim m --dhcp --dry-run -o yaml"].map(String::from);
    // Descriptor 5 is a pipe whose only reader has left before the plugin starts.
    let closed = r#"mkfifo "$HOME/pipe" && exec 4<>"$HOME/pipe" 5>"$HOME/pipe" 4<&- && exec >&5"#;
    let lines: Vec<_> = helps.chain(listings().iter().map(|path| path.join(" "))).chain(others).collect();
    concurrently(&lines, |line| {
        let status = site.shell(&format!("kubectl-netplan {line}")).run().status;
        let outcome = site.shell(&format!("{closed} && kubectl-netplan {line}")).run();
        outcome.code(status).stderr_lacks("pipe").stderr_lacks("panicked");
    });
    site.shell(&format!("{closed} && kubectl-netplan status -w")).run().success().stderr_lacks("pipe");
}

#[test]
fn warnings_from_the_api_server_are_shown() {
    let site = Site::new();
    create_waiting_machine(&site);
    let policy = site.global_name("advice");
    let rule = json!({
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["vspheremachines"],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": site.namespace}});
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({
                "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
                "validations": [{"expression": "false", "message": "DHCP is being retired"}],
            }),
        ),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": policy, "validationActions": ["Warn"]})),
    ] {
        site.create(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
            "metadata": {"name": policy}, "spec": spec,
        }));
    }
    eventually("the policy is in force", || {
        let rehearsal = site.kubectl(&[
            "label",
            "vspheremachines.infrastructure.cluster.x-k8s.io",
            "m",
            "a=b",
            "--dry-run=server",
        ]);
        rehearsal.success().stderr.contains("being retired")
    });
    let outcome = site.netplan(&["claim", "m", "--dhcp", "-y"]);
    outcome.success().stderr_has("Warning: ");
    assert_eq!(outcome.stderr.matches("DHCP is being retired").count(), 1, "{outcome}");
}

#[test]
fn under_clusterctl_help_and_fixes_say_clusterctl() {
    let site = Site::new();
    create_waiting_machine(&site);
    concurrently(&every_command(), |help| {
        let outcome =
            after_setup(&site, &format!("clusterctl-netplan {}", help.words("--help").join(" "))).run();
        outcome.success().stdout_has("Usage: clusterctl netplan").stdout_lacks("kubectl netplan");
    });
    after_setup(&site, "clusterctl-netplan claim --nonsense")
        .run()
        .code(2)
        .stderr_has("clusterctl netplan claim");

    let context = site.kubectl(&["config", "current-context"]).success().stdout.trim().to_owned();
    let status = after_setup(&site, &format!("clusterctl-netplan --kubeconfig-context {context}")).run();
    status.success().stdout_has("clusterctl netplan claim m").stdout_has(&format!("--context {context}"));
    status.stdout_lacks("kubectl netplan");
}

#[test]
fn flags_may_come_before_the_command() {
    let site = Site::new();
    create_waiting_machine(&site);
    for words in
        [&["-v"][..], &["-v", "status"], &["-v", "6", "status"], &["-v", "--dry-run", "claim", "m", "--dhcp"]]
    {
        site.netplan(words).success().stderr_has("GET ");
    }
    site.netplan(&["-v", "2", "-o", "json", "status"])
        .success()
        .stderr_lacks("GET ")
        .stdout_has("nic-unaddressed");
    site.netplan(&["-A", "statsu"]).code(2).stderr_has("'status'");
}
