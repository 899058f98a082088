//! Makes the command line behave like kubectl's, under either of the plugin's names.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;

const KUBECTL: &str = "kubectl netplan";
const DEFAULT_COMMAND: &str = "status";

/// The name by which the user knows the plugin.
pub fn program(words: &[OsString]) -> &'static str {
    let file = words.first().and_then(|word| Path::new(word).file_name()).unwrap_or_default();
    if file.to_string_lossy().starts_with("clusterctl") { "clusterctl netplan" } else { KUBECTL }
}

/// Puts the name into the usage lines and the examples.
pub fn named(grammar: Command, program: &'static str) -> Command {
    fn rename(command: Command, program: &'static str) -> Command {
        let examples =
            command.get_after_help().map(|examples| examples.to_string().replace(KUBECTL, program));
        let command = command.mut_subcommands(|command| rename(command, program));
        examples.into_iter().fold(command, Command::after_help)
    }
    rename(grammar, program).bin_name(program)
}

/// Moves the command in front of any flags, as kubectl allows either order, and supplies the
/// default one.
pub fn with_command_first(grammar: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let mut position = 1;
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy().into_owned()) {
        if !word.starts_with('-') {
            words[1..=position].rotate_right(1);
            return words;
        }
        if matches!(word.as_str(), "-h" | "--help" | "-V" | "--version") {
            return words;
        }
        position += if takes_next_word(grammar, &word) { 2 } else { 1 };
    }
    words.insert(1.min(words.len()), DEFAULT_COMMAND.into());
    words
}

fn takes_next_word(command: &Command, word: &str) -> bool {
    let mut valued = command
        .get_arguments()
        .filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set());
    let is_named = |flag: &clap::Arg| match word.strip_prefix("--") {
        Some(long) => {
            flag.get_long() == Some(long)
                || flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&long))
        }
        None => flag.get_short().is_some_and(|short| {
            word.find(short)
                .is_some_and(|at| at == word.len() - 1 && at <= 2 && (at == 1 || word.starts_with("-A")))
        }),
    };
    valued.any(is_named) || command.get_subcommands().any(|command| takes_next_word(command, word))
}
