//! Placeholder.

use std::ffi::OsString;

use crate::ui::Ui;

/// Answers a request for completions, and says whether the command line was one.
pub async fn answer(_: &Ui, _: &clap::Command, _: &[OsString]) -> bool {
    false
}
