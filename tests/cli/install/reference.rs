//! docs/reference.md is made from the binary's help.

use std::{env, fs};

use super::help::{Help, Item, every_command, global_flags};
use super::in_project;

const UPDATE: &str = "NETPLAN_UPDATE_REFERENCE";
/// A flag is described once, at the end, when this many commands have it.
const SHARED_BY: usize = 3;

#[test]
fn the_reference_is_current() {
    let file = in_project("docs/reference.md");
    let wanted = reference(&every_command());
    if env::var_os(UPDATE).is_some() {
        fs::write(&file, &wanted).unwrap();
    }
    let present = fs::read_to_string(file).unwrap_or_default();
    assert!(
        present == wanted,
        "docs/reference.md is stale. Run: {UPDATE}=1 cargo test --test cli reference\n{}",
        similar::TextDiff::from_lines(&present, &wanted).unified_diff()
    );
}

fn reference(all: &[Help]) -> String {
    let (plugin, commands) = all.split_first().unwrap();
    let global = global_flags();
    let every: Vec<_> = commands.iter().flat_map(arguments).collect();
    let mut shared = Vec::new();
    for item in every.iter().filter(|item| item.name.starts_with('-')) {
        if every.iter().filter(|other| *other == item).count() >= SHARED_BY && !shared.contains(item) {
            shared.push(item.clone());
        }
    }

    let mut page = format!(
        "# Command reference\n\n\
         <!-- Made from the help by: {UPDATE}=1 cargo test --test cli reference -->\n\n\
         {}\n\n{}Flags that several commands take are under [Shared flags](#shared-flags).\n",
        plugin.about(),
        contents(plugin),
    );
    for command in commands {
        page += &section(command, &shared);
    }
    page += "\n## Shared flags\n";
    for heading in headings(&shared) {
        let flags = shared.iter().filter(|item| item.heading == heading);
        page += &format!("\n### {heading}\n\n{}", table(flags));
    }
    page + &format!("\n### Every command\n\n{}", table(global.iter()))
}

fn section(command: &Help, shared: &[Item]) -> String {
    let (common, own): (Vec<_>, Vec<_>) = arguments(command).into_iter().partition(|it| shared.contains(it));
    let mut text = format!(
        "\n## {}\n\n{}\n\n```text\n{}\n```\n\n{}",
        command.path.join(" "),
        prose(command.about()),
        command.usage().replace("\n       ", "\n"),
        contents(command),
    );
    if !own.is_empty() {
        text += &(table(own.iter()) + "\n");
    }
    let groups = headings(&common).into_iter().map(|heading| {
        let flags = common.iter().filter(|item| item.heading == heading);
        let flags: Vec<_> = flags.filter_map(|item| item.name.split([',', ' ', '[']).next()).collect();
        format!("[{heading}](#{}) `{}`", anchor(heading), flags.join("` `"))
    });
    if !common.is_empty() {
        text += &format!("Also: {}.\n\n", groups.collect::<Vec<_>>().join("; "));
    }
    let examples = command.examples().lines().map(|line| line.strip_prefix("  ").unwrap_or(line));
    text + &format!("```sh\n{}\n```\n", examples.collect::<Vec<_>>().join("\n"))
}

/// A table of the commands below this one, if there are any.
fn contents(command: &Help) -> String {
    let rows = command.commands().into_iter().map(|Item { name, about, .. }| {
        format!("| [`{name}`](#{}) | {} |\n", anchor(&command.words(&name).join(" ")), cell(&about))
    });
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { format!("| Command | Purpose |\n|---|---|\n{rows}\n") }
}

fn arguments(command: &Help) -> Vec<Item> {
    let is_argument =
        |item: &Item| !item.is_command() && !["-h, --help", "-V, --version"].contains(&&*item.name);
    command.items().into_iter().filter(is_argument).collect()
}

fn headings(items: &[Item]) -> Vec<&str> {
    let headings: std::collections::BTreeSet<_> = items.iter().map(|item| item.heading.as_str()).collect();
    headings.into_iter().collect()
}

fn table<'a>(items: impl Iterator<Item = &'a Item>) -> String {
    let rows = items.map(|item| format!("| `{}` | {} |\n", item.name.replace('|', "\\|"), cell(&item.about)));
    format!("| Argument | Meaning |\n|---|---|\n{}", rows.collect::<String>())
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

fn cell(text: &str) -> String {
    prose(text).replace('|', "\\|")
}

/// Keeps `<NAME>` outside code spans from being read as HTML.
fn prose(text: &str) -> String {
    let escape =
        |(index, part): (usize, &str)| if index % 2 == 0 { part.replace('<', "\\<") } else { part.into() };
    text.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}
