//! What a program printed, and how it ended.

use std::fmt;

use serde_json::Value;

/// A finished run. Its assertions chain, and print everything when they fail.
#[must_use = "assert something about the outcome"]
pub struct Outcome {
    pub command: String,
    pub stdout: String,
    pub stderr: String,
    /// The exit status, or minus the number of the signal that killed it.
    pub status: i32,
}

impl Outcome {
    #[track_caller]
    pub fn success(&self) -> &Self {
        self.code(0)
    }

    #[track_caller]
    pub fn code(&self, expected: i32) -> &Self {
        assert!(self.status == expected, "expected exit status {expected}\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        assert!(has_whole(&self.stdout, text), "expected {text:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_lacks(&self, text: &str) -> &Self {
        assert!(!self.stdout.contains(text), "did not expect {text:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_is(&self, text: &str) -> &Self {
        assert!(self.stdout == text, "expected stdout to be:\n{text}\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        let is_found = has_whole(&self.stderr, text) || has_whole(&unwrapped(&self.stderr), text);
        assert!(is_found, "expected {text:?} on stderr\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_lacks(&self, text: &str) -> &Self {
        let is_found = self.stderr.contains(text) || unwrapped(&self.stderr).contains(text);
        assert!(!is_found, "did not expect {text:?} on stderr\n{self}");
        self
    }

    /// Compares everything that the run printed, and its exit status, with `tests/cli/snapshots/NAME.snap`.
    /// `INSTA_UPDATE=always` rewrites that file. Ages, and the folders and namespaces of tests, are masked.
    #[track_caller]
    pub fn matches_snapshot(&self, name: &str) -> &Self {
        let Self { stdout, stderr, status, .. } = self;
        let text = format!("--- stderr\n{stderr}--- stdout\n{stdout}--- exit status {status}");
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("../snapshots");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.add_filter(r"/\S*/netplan-[^/\s]+", "[FOLDER]");
        settings.add_filter(r"site-\d{4}", "site-NNNN");
        settings.add_filter(r"(?m)   \d+[smhd]( +|$)", "   [AGE]$1");
        settings.bind(|| insta::assert_snapshot!(name, text));
        self
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }

    /// Standard output as a stream of YAML documents.
    #[track_caller]
    pub fn yaml(&self) -> Vec<Value> {
        match serde_saphyr::from_multiple(&self.stdout) {
            Ok(documents) => documents,
            Err(error) => panic!("stdout is not YAML: {error}\n{self}"),
        }
    }
}

/// Joins the lines into which a terminal has wrapped an error, a warning or a hint.
fn unwrapped(output: &str) -> String {
    output.replace("\n    ", " ")
}

/// A number at either end of `text` must not be part of a longer one: 192.0.2.1 is not in 192.0.2.10.
fn has_whole(output: &str, text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    output.match_indices(text).any(|(start, _)| {
        let runs_back = text.starts_with(is_digit) && output[..start].ends_with(is_digit);
        let runs_on = text.ends_with(is_digit) && output[start + text.len()..].starts_with(is_digit);
        !runs_back && !runs_on
    })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, stdout, stderr, status } = self;
        write!(f, "$ {command}\n--- stdout\n{stdout}--- stderr\n{stderr}--- exit status {status}")
    }
}
