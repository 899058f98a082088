//! The plugin's own help, which groups the commands by task, and `options`, which lists the connection flags.

use std::fmt::Write;

use clap::{Args, Command};

use super::Context;
use super::connection::Global;
use crate::advice::{Exit, Result};

/// The help fits the narrowest usual terminal.
const WIDTH: usize = 80;
/// The width of the column of command names.
const NAME_WIDTH: usize = 14;

/// Each heading with its commands, in the order in which the help shows them.
const TASKS: [(&str, &[&str]); 6] = [
    ("Find problems", &["status", "describe", "check", "explain"]),
    ("Configure Machines", &["claim", "template"]),
    ("Manage pools and addresses", &["pools", "addresses", "create-pool", "grow-pool", "reserve", "release"]),
    ("Manage control-plane endpoints", &["byo-endpoint", "backends"]),
    ("Manage bare-metal switch ports", &["switch-port"]),
    ("Other commands", &["setup", "options", "version"]),
];

const ABOUT_OPTIONS: &str = "\
Run \"kubectl netplan options\" for the flags that every command takes, such as
--namespace and --context.";

/// Groups the commands of the top-level help, and moves the connection flags from every help to `options`.
pub fn arranged(grammar: Command) -> Command {
    let header = grammar.get_styles().get_header();
    let literal = grammar.get_styles().get_literal();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, names) in TASKS {
        _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for command in names.iter().filter_map(|name| grammar.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let indent = " ".repeat(2 + NAME_WIDTH);
            let lines = textwrap::wrap(&about, WIDTH - indent.len()).join(&format!("\n{indent}"));
            _ = writeln!(template, "  {literal}{name:<NAME_WIDTH$}{literal:#}{lines}");
        }
    }
    // clap starts the text after the help with two line breaks of its own.
    let template = format!("{}{{after-help}}", template.trim_end());
    // Hiding the flags altogether would also take them out of tab completion.
    let grammar = grammar.mut_args(|flag| flag.hide_short_help(true).hide_long_help(true));
    pointing_to_options(grammar.help_template(template))
}

fn pointing_to_options(command: Command) -> Command {
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.after_help(format!("{examples}\n\n{ABOUT_OPTIONS}")).mut_subcommands(pointing_to_options)
}

pub fn print_options(context: &Context) -> Result<Exit> {
    let mut flags = Global::augment_args(Command::new("options"))
        .disable_help_flag(true)
        .max_term_width(100)
        .next_line_help(true)
        .help_template("Every command takes these flags. For the others, such as -A and -f, see a command's --help.\n\n{all-args}");
    context.ui.data(&flags.render_help().ansi().to_string());
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_under_exactly_one_task() {
        let grammar = crate::cli::Cli::command();
        let mut commands = Vec::from_iter(grammar.get_subcommands().map(Command::get_name));
        let mut listed = Vec::from_iter(TASKS.iter().flat_map(|(_, names)| names.iter().copied()));
        commands.sort();
        listed.sort();
        assert_eq!(listed, commands);
    }
}
