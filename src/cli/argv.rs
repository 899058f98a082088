//! Makes the command line behave like kubectl's, under any of the plugin's names.

use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command, ValueEnum};
use textwrap::WordSeparator::Custom;
use textwrap::core::Word;
use textwrap::{Options, WordSplitter};

use crate::advice::{Code, KUBECTL_PLUGIN, words};

pub const DEFAULT_COMMAND: &str = "status";

/// Whether the name of the file that was run starts with `prefix`.
pub fn is_run_as(words: &[OsString], prefix: &str) -> bool {
    let file = words.first().and_then(|word| Path::new(word).file_name());
    file.is_some_and(|file| file.to_string_lossy().starts_with(prefix))
}

/// The name by which the user knows the plugin.
pub fn program(words: &[OsString]) -> &'static str {
    if is_run_as(words, "clusterctl") { "clusterctl netplan" } else { KUBECTL_PLUGIN }
}

/// Points to `explain` in place of clap's list of all finding codes, which would bury its suggestion.
pub fn without_list_of_codes(mut error: clap::Error, program: &str) -> clap::Error {
    let Some(ContextValue::Strings(values)) = error.get(ContextKind::ValidValue) else { return error };
    let (codes, others): (Vec<_>, Vec<_>) =
        values.iter().cloned().partition(|value| Code::from_str(value, false).is_ok());
    if codes.is_empty() {
        return error;
    }
    let mut tip = format!("`{program} explain` lists all finding codes");
    if !others.is_empty() {
        tip += &format!("; the other possible values are {}", words::list(others));
    }
    error.remove(ContextKind::ValidValue);
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}

/// Puts the plugin's name into the usage lines and the examples.
pub fn named(grammar: Command, program: &'static str) -> Command {
    /// Only a built command can render its usage, and only an unbuilt one can be changed.
    fn rename(mut command: Command, built: &mut Command, program: &'static str) -> Command {
        if let Some(examples) = command.get_after_help().map(ToString::to_string) {
            command = command.after_help(examples.replace(KUBECTL_PLUGIN, program));
        }
        let usage = built.render_usage().to_string();
        // clap wraps everything but the usage.
        let after_brackets = Custom(|line| Box::new(line.split_inclusive("] ").map(Word::from)));
        let options = Options::new(80).subsequent_indent("           ").word_separator(after_brackets);
        let options = options.word_splitter(WordSplitter::NoHyphenation);
        let fitted = usage.replace(KUBECTL_PLUGIN, program);
        let fitted = words::join(fitted.lines().map(|line| textwrap::fill(line, &options)), "\n");
        if fitted != usage {
            command = command.override_usage(fitted.trim_start_matches("Usage: ").to_owned());
        }
        command.mut_subcommands(|command| match built.find_subcommand_mut(command.get_name()) {
            Some(built) => rename(command, built, program),
            None => command,
        })
    }
    let grammar = grammar.bin_name(program);
    let mut built = grammar.clone();
    built.build();
    rename(grammar, &mut built, program)
}

/// Moves the command in front of any flags, as kubectl allows either order, and supplies the
/// default one.
pub fn with_command_first(grammar: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let Some(arguments) = words.get_mut(1..) else { return words };
    let line = Line::read(grammar, arguments);
    // Left bare, `-v` would take the machine that follows it for its level.
    for &position in &line.bare_levels {
        arguments[position].push("=6");
    }
    for (place, &position) in line.command_words.iter().enumerate() {
        arguments[place..=position].rotate_right(1);
    }
    let is_about_the_plugin = line.flags.iter().all(|(flag, _)| flag.is_global_set())
        && arguments.iter().any(|word| ["-h", "--help", "-V", "--version"].iter().any(|flag| word == flag));
    if line.command_words.is_empty() && !is_about_the_plugin {
        words.insert(1, DEFAULT_COMMAND.into());
    }
    words
}

/// A lenient reading of a command line, which may be unfinished or have its flags first.
pub struct Line<'g> {
    root: &'g Command,
    /// The innermost command that is named.
    pub command: &'g Command,
    /// The flags that the grammar knows, with their values.
    pub flags: Vec<(&'g Arg, Option<String>)>,
    /// The positions of the words of each flag.
    pub spans: Vec<(&'g Arg, Range<usize>)>,
    pub operands: Vec<String>,
    /// The flag at the end, if its value is still to come.
    pub unfinished: Option<&'g Arg>,
    /// The positions of the words that stand where a command belongs, misspelt or not.
    command_words: Vec<usize>,
    /// The positions of `-v` without a level.
    bare_levels: Vec<usize>,
}

impl<'g> Line<'g> {
    pub fn read(root: &'g Command, arguments: &[OsString]) -> Self {
        let mut line = Self {
            root,
            command: root,
            flags: Vec::new(),
            spans: Vec::new(),
            operands: Vec::new(),
            unfinished: None,
            command_words: Vec::new(),
            bare_levels: Vec::new(),
        };
        let mut words =
            arguments.iter().map(|word| word.to_string_lossy().into_owned()).enumerate().peekable();
        while let Some((position, word)) = words.next() {
            let known = line.flags.len();
            if word == "--" {
                line.operands.extend(words.by_ref().map(|(_, word)| word));
            } else if word == "-" || !word.starts_with('-') {
                line.add_word(position, word);
            } else if let Some(flag) = line.add_flags(&word) {
                let is_level = flag.get_id() == "verbosity";
                match words.next_if(|(_, next)| !is_level || next.parse::<u64>().is_ok()) {
                    Some((_, value)) => line.flags.push((flag, Some(value))),
                    None if is_level => line.bare_levels.push(position),
                    None => line.unfinished = Some(flag),
                }
            }
            let end = words.peek().map_or(arguments.len(), |(next, _)| *next);
            line.spans.extend(line.flags.iter().skip(known).map(|(flag, _)| (*flag, position..end)));
        }
        line
    }

    /// The values given to the flag with this id.
    pub fn values(&self, id: &str) -> impl Iterator<Item = &str> {
        let given = self.flags.iter().filter(move |(flag, _)| flag.get_id() == id);
        given.filter_map(|(_, value)| value.as_deref())
    }

    pub fn has(&self, id: &str) -> bool {
        self.flags.iter().any(|(flag, _)| flag.get_id() == id)
    }

    fn add_word(&mut self, position: usize, word: String) {
        if self.command.has_subcommands() && self.operands.is_empty() {
            self.command_words.push(position);
            if let Some(command) = self.command.find_subcommand(&word) {
                self.command = command;
                return;
            }
        }
        self.operands.push(word);
    }

    /// Takes `--long`, `--long=value`, `-abc` or `-abvalue`. Returns the flag whose value is the next word.
    fn add_flags(&mut self, word: &str) -> Option<&'g Arg> {
        if let Some(long) = word.strip_prefix("--") {
            let (name, value) =
                long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            let flag = self.find(&|flag| {
                flag.get_long() == Some(name) || flag.get_all_aliases().is_some_and(|all| all.contains(&name))
            })?;
            return self.add_flag(flag, value);
        }
        let mut letters = word.strip_prefix('-')?.chars();
        loop {
            let letter = letters.next()?;
            let flag = self.find(&|flag| flag.get_short() == Some(letter))?;
            if flag.get_action().takes_values() {
                let rest = Some(letters.as_str()).filter(|rest| !rest.is_empty());
                return self.add_flag(flag, rest.map(|rest| rest.strip_prefix('=').unwrap_or(rest)));
            }
            self.flags.push((flag, None));
        }
    }

    fn add_flag(&mut self, flag: &'g Arg, value: Option<&str>) -> Option<&'g Arg> {
        if value.is_none() && flag.get_action().takes_values() && !flag.is_require_equals_set() {
            return Some(flag);
        }
        self.flags.push((flag, value.map(str::to_owned)));
        None
    }

    /// Finds a flag of this command, of a subcommand that may still follow, or a global flag.
    fn find(&self, is_it: &dyn Fn(&Arg) -> bool) -> Option<&'g Arg> {
        fn within<'g>(command: &'g Command, is_it: &dyn Fn(&Arg) -> bool) -> Option<&'g Arg> {
            let own = command.get_arguments().find(|flag| is_it(flag));
            own.or_else(|| command.get_subcommands().find_map(|command| within(command, is_it)))
        }
        within(self.command, is_it).or_else(|| self.root.get_arguments().find(|flag| is_it(flag)))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_command_comes_first_whatever_precedes_it() {
        let grammar = crate::cli::Cli::command().subcommand(
            Command::new("outer").subcommand(Command::new("inner").arg(Arg::new("x").short('x'))),
        );
        for (typed, expected) in [
            ("", "status"),
            ("-A", "status -A"),
            ("-n claim", "status -n claim"),
            ("-n", "status -n"),
            ("-An prod claim m", "claim -An prod m"),
            ("-nn claim", "claim -nn"),
            ("-yn claim claim", "claim -yn claim"),
            ("--namespace=prod claim", "claim --namespace=prod"),
            ("--kubeconfig-context status claim", "claim --kubeconfig-context status"),
            ("--dry-run claim m", "claim --dry-run m"),
            ("-f - claim", "claim -f -"),
            ("-v 6 status", "status -v 6"),
            ("-v 6", "status -v 6"),
            ("-v=2 status", "status -v=2"),
            ("-v status", "status -v=6"),
            ("-Av", "status -Av=6"),
            ("--v claim m", "claim --v=6 m"),
            ("claim -v m", "claim -v=6 m"),
            ("claim -- -v", "claim -- -v"),
            ("-x 1 outer -n prod inner", "outer inner -x 1 -n prod"),
            ("-A statsu", "statsu -A"),
            ("help claim", "help claim"),
            ("-n prod --help", "-n prod --help"),
            ("--version", "--version"),
            ("-A -h", "status -A -h"),
        ] {
            let words = ["netplan"].into_iter().chain(typed.split_whitespace()).map(Into::into).collect();
            let arranged = with_command_first(&grammar, words).join(" ".as_ref());
            assert_eq!(arranged.to_string_lossy(), format!("netplan {expected}"), "{typed}");
        }
        assert!(with_command_first(&grammar, Vec::new()).is_empty());
    }
}
