//! The cause and the fix of each finding code. The manual's page is their only source.

use super::Code;

const PAGE: &str = include_str!("../../docs/findings.md");

impl Code {
    /// The code's section of the manual, without its heading. Each paragraph is one line, and a command is indented.
    pub fn explanation(self) -> &'static str {
        let heading = format!("{self}\n");
        let section = PAGE.split("\n## ").find_map(|section| section.strip_prefix(&heading));
        section.unwrap_or_default().trim()
    }

    /// One sentence that says what is wrong.
    pub fn summary(self) -> &'static str {
        self.explanation().lines().next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::advice::Consequence;

    #[test]
    fn the_page_has_one_section_for_each_code_in_alphabetical_order() {
        let headings = Vec::from_iter(PAGE.lines().filter_map(|line| line.strip_prefix("## ")));
        let mut codes = Vec::from_iter(Code::VARIANTS.iter().map(Code::to_string));
        codes.sort();
        assert_eq!(headings, codes);
    }

    #[test]
    fn each_section_gives_the_cause_the_fix_and_the_effect_on_a_write() {
        for code in Code::VARIANTS {
            let effect = match code.consequence() {
                Consequence::Forbidden => "is always refused",
                Consequence::Risk if code.is_sound_as_warning() => {
                    "requires `--allow` if the finding is an error"
                }
                Consequence::Risk => "requires `--allow`",
                Consequence::Shown | Consequence::Passing => "is not blocked",
            };
            for part in
                ["\nReported by: ", &format!(" would cause this finding {effect}.\n"), "\nCause: ", "\nFix: "]
            {
                assert!(code.explanation().contains(part), "{code} lacks {part:?}");
            }
        }
    }

    #[test]
    fn no_section_has_markup_that_a_terminal_cannot_show() {
        for code in Code::VARIANTS {
            for markup in ["](", "**", "```", "\n|", "\n#"] {
                assert!(!code.explanation().contains(markup), "{code} has {markup:?}");
            }
        }
    }
}
