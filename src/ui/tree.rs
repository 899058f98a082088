//! Draws a tree whose labels wrap under their branches.

use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

/// Narrower than this, wrapping does more harm than good.
const NARROWEST: usize = 30;

#[derive(Default)]
pub struct Tree {
    /// The label has already been through `plain` or `styled`.
    pub label: String,
    /// Lines under the label, which are never broken, so that they can be copied.
    pub commands: Vec<String>,
    pub children: Vec<Tree>,
}

impl Tree {
    pub fn new(label: String) -> Self {
        Self { label, ..Self::default() }
    }

    pub fn with(mut self, children: impl IntoIterator<Item = Tree>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn draw(&self, width: Option<usize>) -> String {
        self.pool_use_at("", "", width)
    }

    fn pool_use_at(&self, branch: &str, trunk: &str, width: Option<usize>) -> String {
        let hanging = format!("{trunk}{}", if self.children.is_empty() { "  " } else { "│ " });
        let width = width.filter(|width| *width >= display_width(trunk) + NARROWEST);
        let options =
            Options::new(width.unwrap_or(usize::MAX)).initial_indent(branch).subsequent_indent(&hanging);
        let options = options.break_words(false).word_splitter(WordSplitter::NoHyphenation);
        let options = options.wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let mut text = textwrap::fill(&self.label, options) + "\n";
        text.extend(self.commands.iter().map(|command| format!("{hanging}{command}\n")));
        for (position, child) in self.children.iter().enumerate() {
            let (branch, rest) =
                if position + 1 == self.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            text += &child.pool_use_at(&format!("{trunk}{branch}"), &format!("{trunk}{rest}"), width);
        }
        text
    }
}
