//! The findings of `check` as GitHub's workflow commands, and as SARIF.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Ui, plain};
use crate::diagnose::{Finding, FindingsReport, Severity};
use crate::object::Place;

const TOOL: &str = env!("CARGO_PKG_NAME");
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The finding's message, and then each fix and hint.
fn lines(ui: &Ui, finding: &Finding) -> Vec<String> {
    let run = ui.invocation.borrow();
    let fixes = finding.fixes.iter().map(|fix| format!("Run: {}", run.command_line(fix)));
    let hints = finding.advice().into_iter().map(|hint| run.sentence(&hint));
    [finding.sentence()].into_iter().chain(fixes).chain(hints).map(plain).collect()
}

/// The finding's place. GitHub and SARIF both want a path from the checkout's root, where a job runs.
fn file_and_line(finding: &Finding) -> Option<(String, usize)> {
    let Place { file, line } = finding.location.as_ref().filter(|place| place.file != "-")?;
    let path = Path::new(file);
    let here = std::env::current_dir().unwrap_or_default();
    let parts = path.strip_prefix(here).unwrap_or(path).components().filter(|it| *it != Component::CurDir);
    let parts =
        parts.map(|it| if it == Component::RootDir { "".into() } else { it.as_os_str().to_string_lossy() });
    Some((Vec::from_iter(parts).join("/"), *line))
}

fn level(severity: Severity, of_info: &'static str) -> String {
    if severity == Severity::Info { of_info.to_owned() } else { severity.to_string() }
}

pub fn github(ui: &Ui, findings: &[Finding]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let command = |finding: &Finding| {
        let place = file_and_line(finding).map(|(file, line)| {
            let file = String::from_iter(data(&file).chars().map(plain));
            format!("file={},line={line},", file.replace(':', "%3A").replace(',', "%2C"))
        });
        let level = level(finding.severity, "notice");
        let text = data(&lines(ui, finding).join("\n"));
        format!("::{level} {}title={}::{text}\n", place.unwrap_or_default(), finding.code)
    };
    findings.iter().map(command).collect()
}

pub fn sarif(ui: &Ui, verdict: &FindingsReport) -> Value {
    let result = |finding: &Finding| {
        let mut location = json!({"logicalLocations": [{"fullyQualifiedName": finding.object.to_string(), "kind": "resource"}]});
        if let Some((file, line)) = file_and_line(finding) {
            let scheme = if file.starts_with('/') { "file://" } else { "" };
            let uri = format!("{scheme}{}", utf8_percent_encode(&file, ESCAPED_IN_URI));
            location["physicalLocation"] =
                json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
        }
        // Viewers make a link of `[text](target)`.
        let text = lines(ui, finding).join("\n").replace("](", "\\](");
        let level = level(finding.severity, "note");
        json!({"ruleId": finding.code, "level": level, "message": {"text": text}, "locations": [location]})
    };
    let codes = BTreeSet::from_iter(verdict.findings.iter().map(|finding| finding.code));
    let rule = |code| json!({"id": code, "shortDescription": {"text": format!("{code}").replace('-', " ")}});
    let rules = Vec::from_iter(codes.into_iter().map(rule));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": TOOL, "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": verdict.complete}],
            "results": Vec::from_iter(verdict.findings.iter().map(result)),
        }],
    })
}
