//! Runs every `console` block of the manual, and compares what it prints.

use std::fs;
use std::os::unix::fs::symlink;

use super::in_project;
use crate::support::*;

/// The one page whose commands build on each other.
const TUTORIAL: &str = "docs/tutorial.md";

#[derive(Debug, PartialEq)]
struct Example {
    /// The number of its first line.
    line: usize,
    command: String,
    output: Vec<String>,
}

#[test]
fn the_manual_shows_what_the_plugin_prints() {
    let pages = fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([in_project("README.md")]).filter(|page| *page != in_project(TUTORIAL));
    let mut all = Vec::new();
    for page in pages.filter(|page| page.is_file() && page.extension().is_some_and(|ending| ending == "md")) {
        all.extend(examples(&fs::read_to_string(&page).unwrap()).into_iter().map(|it| (page.clone(), it)));
    }
    assert!(!all.is_empty(), "the manual has no transcript");

    // Without a kubeconfig, a kubectl in an example would try its default address.
    let site = Site::new();
    let failures = concurrently(&all, |(page, example)| {
        let difference = example.difference(&site.shell(&example.command).run())?;
        Some(format!("{}:{difference}", page.display()))
    });
    let failures: Vec<_> = failures.into_iter().flatten().collect();
    assert!(failures.is_empty(), "- shown, + printed\n\n{}", failures.join("\n"));
}

#[test]
fn the_tutorial_runs_from_start_to_end_without_a_cluster() {
    let folder = tempfile::tempdir().unwrap();
    symlink(in_project("docs"), folder.path().join("docs")).unwrap();
    let steps = examples(&fs::read_to_string(in_project(TUTORIAL)).unwrap());
    assert!(steps.len() >= 6, "the tutorial has only {} commands", steps.len());
    for step in steps {
        let outcome = shell_without_cluster(&step.command).cwd(folder.path()).run();
        if let Some(difference) = step.difference(outcome.success()) {
            panic!("- shown, + printed\n\n{TUTORIAL}:{difference}");
        }
    }
}

impl Example {
    /// The line, the command and a diff, if the run printed something else than the page shows.
    fn difference(&self, outcome: &Outcome) -> Option<String> {
        let shown = self.output.join("\n") + "\n";
        let printed = format!("{}{}", outcome.stderr, outcome.stdout);
        if agrees(&shown, &printed) {
            return None;
        }
        let diff = similar::TextDiff::from_lines(&shown, &printed).unified_diff().to_string();
        Some(format!("{}: $ {}\n{diff}", self.line, self.command))
    }
}

fn examples(page: &str) -> Vec<Example> {
    let mut examples = Vec::<Example>::new();
    let mut lines = page.lines().zip(1..);
    while let Some((fence, start)) = lines.find(|(line, _)| line.trim() == "```console") {
        let indent = fence.len() - fence.trim_start().len();
        for (text, line) in lines.by_ref().take_while(|(line, _)| line.trim() != "```") {
            let text = text.get(indent..).unwrap_or_default();
            match (examples.last_mut().filter(|last| last.line > start), text.strip_prefix("$ ")) {
                (Some(last), _) if last.command.ends_with(['\\', '|']) => {
                    last.command += &format!("\n{text}")
                }
                (_, Some(command)) => {
                    examples.push(Example { line, command: command.into(), output: vec![] })
                }
                (Some(last), None) => last.output.push(text.into()),
                (None, None) => panic!("line {line}: a console block starts with `$ `, not with {text:?}"),
            }
        }
    }
    examples
}

fn agrees(shown: &str, printed: &str) -> bool {
    fn matches(shown: &[String], printed: &[String]) -> bool {
        match shown.split_first() {
            None => printed.is_empty(),
            Some((gap, rest)) if gap.trim() == "..." => {
                (0..=printed.len()).any(|at| matches(rest, &printed[at..]))
            }
            Some((line, rest)) => printed.first() == Some(line) && matches(rest, &printed[1..]),
        }
    }
    let [shown, printed] =
        [shown, printed].map(|text| text.trim_end().lines().map(timeless).collect::<Vec<_>>());
    matches(&shown, &printed)
}

/// The line without ages, and without the padding that depends on their width. Indentation stays.
fn timeless(line: &str) -> String {
    let words = line.split_whitespace().map(|word| {
        let core = word.trim_matches(|c: char| c.is_ascii_punctuation());
        let is_part = |part: &str| {
            part.strip_suffix(['s', 'm', 'h', 'd', 'y']).is_some_and(|n| n.parse::<u32>().is_ok())
        };
        let is_age = !core.is_empty() && core.split_inclusive(char::is_alphabetic).all(is_part);
        if is_age { word.replace(core, "AGE") } else { word.into() }
    });
    let line = line.trim_end();
    line[..line.len() - line.trim_start().len()].to_owned() + &words.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_transcript_may_differ_only_in_ages_padding_and_gaps() {
    assert!(agrees("a   5m   x\n\n", "a   2y31d   x  \n"));
    assert!(agrees("a\n...\nd\n...\n", "a\nb\nd\nc\nd\n"));
    for (shown, printed) in [
        ("a\n", "a\nb\n"),
        ("\n", "a\n"),
        ("a\n...\nd\n", "a\nd\ne\n"),
        ("  key: 1\n", "key: 1\n"),
        ("192.0.2.1\n", "192.0.2.2\n"),
        ("fd00::1d\n", "fd00::2d\n"),
    ] {
        assert!(!agrees(shown, printed), "{shown:?} passed for {printed:?}");
    }
}

#[test]
fn only_console_blocks_are_run() {
    let page = "```sh\n$ no\n```\n- item\n  ```console\n  $ a \\\n    b\n  out\n  $ c\n  ```\n";
    let expected = [
        Example { line: 6, command: "a \\\n  b".into(), output: vec!["out".into()] },
        Example { line: 9, command: "c".into(), output: vec![] },
    ];
    assert_eq!(examples(page), expected);
}
