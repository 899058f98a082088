//! kubectl's completion protocol. It runs `kubectl_complete-netplan` with the words so far, the last
//! one unfinished, and reads a candidate per line and then a directive.

mod names;

use std::collections::BTreeMap;
use std::ffi::OsString;

use clap::builder::StyledStr;
use clap::{Arg, Command, ValueHint};

use super::argv::{self, Line};
use crate::ui::{Ui, plain};

const OFFER_FILES: &str = ":0\n";
const OFFER_NO_FILES: &str = ":4\n";

/// Words, each with a description that may be empty.
type Candidates = BTreeMap<String, String>;

/// Answers a request for completions, and says whether the command line was one.
pub async fn answer(ui: &Ui, grammar: &Command, words: &[OsString]) -> bool {
    let is_request = argv::is_run_as(words, "kubectl_complete");
    if is_request {
        let mut grammar = grammar.clone();
        grammar.build();
        ui.data(&reply(&grammar, words.get(1..).unwrap_or_default()).await);
    }
    is_request
}

async fn reply(grammar: &Command, arguments: &[OsString]) -> String {
    let (last, before) = arguments.split_last().map_or((None, arguments), |(last, rest)| (Some(last), rest));
    let word = last.map(|word| word.to_string_lossy()).unwrap_or_default();
    let line = Line::read(grammar, before);
    if let Some(flag) = line.unfinished {
        values(&line, flag, &word).await
    } else if let Some((name, value)) = word.split_once('=')
        && word.starts_with('-')
    {
        // The shell keeps `--flag=` and replaces what follows.
        match Line::read(line.command, &[format!("{name}=").into()]).flags.last() {
            Some((flag, _)) => values(&line, flag, value).await,
            None => OFFER_NO_FILES.into(),
        }
    } else if word.starts_with('-') {
        let default = grammar.find_subcommand(argv::DEFAULT_COMMAND);
        let names_no_command = std::ptr::eq(line.command, grammar);
        let command = match default {
            Some(default) if names_no_command => default,
            _ => line.command,
        };
        offer(flags(command, &line), &word)
    } else if line.command.has_subcommands() && line.operands.is_empty() {
        let commands = line.command.get_subcommands().filter(|command| !command.is_hide_set());
        offer(commands.map(|command| described(command.get_name(), command.get_about())).collect(), &word)
    } else if let Some(operand) = next_operand(&line) {
        values(&line, operand, &word).await
    } else {
        OFFER_NO_FILES.into()
    }
}

fn flags(command: &Command, line: &Line) -> Candidates {
    let is_spent = |flag: &Arg| line.has(flag.get_id().as_str()) && !is_repeatable(flag);
    let offered = command.get_arguments().filter(|flag| !flag.is_hide_set() && !is_spent(flag));
    let names = |flag: &Arg| {
        [flag.get_long().map(|it| format!("--{it}")), flag.get_short().map(|it| format!("-{it}"))]
    };
    offered
        .flat_map(|flag| names(flag).into_iter().flatten().map(|it| described(&it, flag.get_help())))
        .collect()
}

fn next_operand<'g>(line: &Line<'g>) -> Option<&'g Arg> {
    let next = line.command.get_positionals().nth(line.operands.len());
    next.or_else(|| line.command.get_positionals().last().filter(|last| is_repeatable(last)))
}

fn is_repeatable(argument: &Arg) -> bool {
    matches!(argument.get_action(), clap::ArgAction::Append)
}

async fn values(line: &Line<'_>, argument: &Arg, word: &str) -> String {
    if matches!(argument.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath) {
        return OFFER_FILES.into();
    }
    let fixed = argument.get_possible_values();
    let mut candidates: Candidates = if fixed.is_empty() {
        names::find(line, argument).await
    } else {
        let shown = fixed.iter().filter(|value| !value.is_hide_set());
        shown.map(|value| described(value.get_name(), value.get_help())).collect()
    };
    if argument.is_positional() {
        candidates.retain(|name, _| !line.operands.contains(name));
    }
    offer(candidates, word)
}

fn described(word: &str, help: Option<&StyledStr>) -> (String, String) {
    (word.to_owned(), help.map(ToString::to_string).unwrap_or_default())
}

fn offer(candidates: Candidates, word: &str) -> String {
    // A name with a tab or a line break in it would be read as more than one.
    let fitting = candidates.into_iter().filter(|(name, _)| name.starts_with(word) && plain(name) == *name);
    let lines = fitting.map(|(name, about)| format!("{}\n", format!("{name}\t{}", plain(about)).trim_end()));
    lines.chain([OFFER_NO_FILES.to_owned()]).collect()
}
