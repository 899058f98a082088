//! Reads the binary's help, so that tests cover every command without naming any.

use crate::support::*;

pub struct Help {
    /// The command's words: none for the plugin itself.
    pub path: Vec<String>,
    pub text: String,
}

/// A command, operand or flag, with its description on one line.
#[derive(Clone, PartialEq)]
pub struct Item {
    pub heading: String,
    pub name: String,
    pub about: String,
}

/// The plugin, then each command followed by those nested in it.
pub fn every_command() -> Vec<Help> {
    fn below(path: Vec<String>) -> Vec<Help> {
        let mut help = Help { path, text: String::new() };
        help.text = netplan(&help.words("--help")).success().stdout.clone();
        let nested: Vec<_> = help
            .commands()
            .into_iter()
            .flat_map(|it| below([help.path.clone(), vec![it.name]].concat()))
            .collect();
        [help].into_iter().chain(nested).collect()
    }
    let all = below(Vec::new());
    assert!(all.iter().any(|help| help.path == ["claim"]), "cannot read the commands in:\n{}", all[0].text);
    all
}

/// The flags that every command takes, as `options` lists them.
pub fn global_flags() -> Vec<Item> {
    let flags = items(netplan(&["options"]).success().stdout.lines());
    assert!(flags.iter().any(|flag| flag.name.contains("--kubeconfig")), "cannot read `options`");
    flags
}

impl Item {
    pub fn is_command(&self) -> bool {
        self.name.starts_with(|first: char| first.is_ascii_lowercase())
    }
}

impl Help {
    /// The command's words and then a flag.
    pub fn words<'a>(&'a self, flag: &'a str) -> Vec<&'a str> {
        self.path.iter().map(String::as_str).chain([flag]).collect()
    }

    pub fn about(&self) -> &str {
        self.text.split("Usage: ").next().unwrap().trim()
    }

    pub fn usage(&self) -> &str {
        self.text.split("Usage: ").nth(1).unwrap().split("\n\n").next().unwrap()
    }

    /// The lines between the heading `Examples:` and the sentence that points to `options`.
    pub fn examples(&self) -> &str {
        let rest = self.text.split_once("\nExamples:\n").map_or("", |(_, rest)| rest);
        rest.split("\n\nRun \"").next().unwrap()
    }

    pub fn commands(&self) -> Vec<Item> {
        self.items().into_iter().filter(|item| item.is_command() && item.name != "help").collect()
    }

    pub fn items(&self) -> Vec<Item> {
        items(self.text.lines().skip_while(|line| !line.starts_with("Usage: ")))
    }
}

fn items<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    let mut heading = "";
    for line in lines.take_while(|line| *line != "Examples:").filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        match indent {
            0 => heading = line.strip_suffix(':').unwrap_or_default(),
            _ if heading.is_empty() => {}
            1..=6 => {
                let (name, about) = line.split_once("  ").unwrap_or((line, ""));
                items.push(Item { heading: heading.into(), name: name.into(), about: about.trim().into() });
            }
            _ => {
                let item = items.last_mut().unwrap();
                item.about = format!("{} {line}", item.about).trim().into();
            }
        }
    }
    items
}

#[test]
fn the_top_level_help_groups_the_commands_in_55_lines() {
    netplan(&["--help"]).matches_snapshot("help");
    for flag in ["-h", "--help", "help"] {
        let shown = command(&[flag]).pty().wait().success().stderr.clone();
        assert!(shown.lines().count() <= 55, "{shown}");
    }
}

#[test]
fn the_connection_flags_are_listed_by_options_and_by_no_help() {
    netplan(&["options"]).matches_snapshot("options");
    let global = global_flags();
    for help in every_command() {
        assert!(help.text.contains("kubectl netplan options"), "{}", help.text);
        for item in help.items() {
            assert!(global.iter().all(|flag| flag.name != item.name), "{:?} lists {}", help.path, item.name);
        }
    }
}
