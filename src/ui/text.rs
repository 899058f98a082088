//! Keeps text from clusters and files inert on a terminal, and fits it to the width.

use std::fmt::Display;

use anstyle::Style;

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

/// Wraps text under a label. A command at its end is never broken, so that it can be copied.
pub(super) fn paragraph(label: &str, style: Style, text: &str, width: Option<usize>) -> String {
    let text = plain(text);
    let mut lines = vec![text.clone()];
    let indent = label.len().min(4);
    if let Some(width) = width.filter(|width| label.len() + text.chars().count() > *width) {
        let command_at = [": kubectl ", ": clusterctl "].iter().filter_map(|start| text.find(start)).min();
        let (prose, command) = command_at.and_then(|at| text.split_at_checked(at + 1)).unwrap_or((&text, ""));
        lines = vec![String::new()];
        for word in prose.split(' ') {
            let room = width.saturating_sub(if lines.len() == 1 { label.len() } else { indent });
            match lines.last_mut() {
                Some(line) if line.is_empty() => line.push_str(word),
                Some(line) if line.chars().count() + 1 + word.chars().count() <= room => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines.extend((!command.is_empty()).then(|| command.trim().to_owned()));
    }
    format!("{style}{label}{style:#}{}\n", lines.join(&format!("\n{:indent$}", "")))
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
        let text = paragraph(
            "hint: ",
            Style::new(),
            "one two three four, run: kubectl netplan claim a --dhcp",
            Some(20),
        );
        assert_eq!(text, "hint: one two three\n    four, run:\n    kubectl netplan claim a --dhcp\n");
    }
}
