//! Changes the lines of a `|` block, keeping its header and indentation.

use serde_json::Value;
use serde_saphyr::granit_parser::ScalarStyle;

use super::Editor;
use crate::manifest::emit::{chomping, fits_literal};
use crate::manifest::layout::{line_end, slice, token_end};
use crate::manifest::tree::{Content, Node};

impl Editor<'_> {
    /// The block's new text, if the node is a block that can hold the wanted string.
    pub(super) fn edited_literal(&self, node: &Node, wanted: &Value) -> Option<String> {
        let Content::Scalar { text: old, style: ScalarStyle::Literal, .. } = &node.content else {
            return None;
        };
        let new = wanted.as_str()?;
        let indicators_end = token_end(self.text, node.start);
        let header_end = line_end(self.text, node.start);
        let indicators = slice(self.text, node.start..indicators_end);
        let states_indentation = indicators.contains(|c: char| c.is_ascii_digit());
        if !fits_literal(if states_indentation { new.trim_start() } else { new }) {
            return None;
        }

        let raw_lines = || slice(self.text, header_end..node.end).lines().skip(1).zip(old.lines());
        let (raw, content) = raw_lines().find(|(_, content)| !content.is_empty())?;
        let mut lines = self.style.literal_lines(new, raw.len().checked_sub(content.len())?);
        // Empty lines keep whatever indentation the author's editor gave them.
        for ((line, new), (raw, old)) in lines.iter_mut().zip(new.lines()).zip(raw_lines()) {
            if new.is_empty() && old.is_empty() {
                line.push_str(raw);
            }
        }
        let indicators = if chomping(old) == chomping(new) {
            indicators.to_owned()
        } else {
            indicators.replace(['+', '-'], "") + chomping(new)
        };
        Some(indicators + slice(self.text, indicators_end..header_end) + &lines.concat())
    }
}
