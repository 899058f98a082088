//! Keeps text from clusters and files inert on a terminal, and fits it to the width.

use std::fmt::Display;

use anstyle::Style;
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::advice::{Hint, Invocation};
use crate::text::is_active;

/// Escapes what a terminal would obey or hide: control and direction characters.
pub fn plain(text: impl Display) -> String {
    let text = text.to_string();
    if !text.contains(is_active) {
        return text;
    }
    text.chars().map(|c| if is_active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// Wraps a hint under a label. The hint's command is never broken, so that it can be copied.
pub(super) fn paragraph(
    label: &str,
    style: Style,
    hint: &Hint,
    run: &Invocation,
    width: Option<usize>,
) -> String {
    let label = format!("{style}{label}{style:#}");
    let whole = plain(run.sentence(hint));
    let Some(width) = width.filter(|width| display_width(&label) + display_width(&whole) > *width) else {
        return format!("{label}{whole}\n");
    };
    let indent = " ".repeat(display_width(&label).min(4));
    let options = Options::new(width).initial_indent(&label).subsequent_indent(&indent);
    let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let fill = |text: String| textwrap::fill(&text, &options);
    match &hint.command {
        Some(command) => {
            format!("{}\n{indent}{}\n", fill(plain(&hint.text) + ":"), plain(run.command_line(command)))
        }
        None => fill(whole) + "\n",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_become_visible() {
        assert_eq!(plain("a\x1b[2Jb\nc\u{202e}é"), r"a\u{1b}[2Jb\nc\u{202e}é");
    }

    #[test]
    fn prose_wraps_and_commands_stay_whole() {
        let hint = Hint::run(
            "one two three four, run",
            crate::advice::Command::new("claim").target("a").flag("--dhcp"),
        );
        let run = Invocation { program: "kubectl netplan", ..Invocation::default() };
        let text = paragraph("hint: ", Style::new(), &hint, &run, Some(20));
        assert_eq!(text, "hint: one two three\n    four, run:\n    kubectl netplan claim a --dhcp\n");
    }
}
