//! Says what to do about a finding: the output of `explain`, and the advice below a finding's message.

use anstyle::Style;
use strum::VariantArray;

use super::{BOLD, CYAN, Ui, styled};
use crate::advice::{Code, KUBECTL_PLUGIN};
use crate::diagnose::Finding;

/// The manual's text for one code, fitted to the terminal. Its commands start with `program`.
pub fn of_code(ui: &Ui, code: Code, program: &str) -> String {
    let mut text = format!("{}\n\n", styled(BOLD, code));
    for line in code.explanation().replace(KUBECTL_PLUGIN, program).lines() {
        if line.starts_with("    ") {
            // A command stays on one line, so that it can be copied.
            text += &format!("{}\n", styled(CYAN, line));
        } else if let Some(item) = line.strip_prefix("- ") {
            text += &ui.data_paragraph("- ", Style::new(), item);
        } else {
            text += &ui.data_paragraph("", Style::new(), line);
        }
    }
    text
}

/// Every code with its summary, in alphabetical order.
pub fn index(ui: &Ui) -> String {
    let mut codes = Code::VARIANTS.to_vec();
    codes.sort_by_key(Code::to_string);
    let entry =
        |code: Code| styled(BOLD, code) + "\n" + &ui.data_paragraph("  ", Style::new(), code.summary());
    codes.into_iter().map(entry).collect()
}

/// The sentence below a list of findings that leads to `explain`, with one of their codes as the example.
pub fn pointer(ui: &Ui, example: Code) -> String {
    let program = ui.invocation.borrow().program;
    format!("To see the cause and fix of a finding, run for example: {program} explain {example}")
}

/// The fix and the advice of a finding, indented to stand below its message.
pub fn next_steps(ui: &Ui, finding: &Finding) -> String {
    finding.fix_and_advice().into_iter().map(|hint| ui.paragraph("  ", CYAN, hint)).collect()
}
