//! Command lines that the plugin prints for the user to run.

use std::fmt::Display;

use super::Hint;
use crate::object::{Key, Kind, Scope};

/// How the plugin was run, which every printed command repeats.
#[derive(Clone, Default)]
pub struct Invocation {
    /// `kubectl netplan` or `clusterctl netplan`.
    pub program: &'static str,
    pub connection_flags: Vec<String>,
    pub file_flags: Vec<String>,
    /// Those of `--with-context`.
    pub peers: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Program {
    #[default]
    Plugin,
    Kubectl,
    Clusterctl,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Command {
    program: Program,
    ignores_files: bool,
    verb: &'static str,
    pub targets: Vec<String>,
    pub namespace: Option<String>,
    flags: Vec<String>,
    /// How many targets it can serve, where its pool sets a limit.
    pub room: Option<u128>,
}

impl Command {
    /// One of the plugin's commands, such as `claim` or `switch-port set`.
    pub fn new(verb: &'static str) -> Self {
        Self { verb, ..Self::default() }
    }

    /// One that takes an object's name.
    pub fn on(verb: &'static str, key: &Key) -> Self {
        Self::new(verb).target(&key.name).namespace(&key.namespace)
    }

    pub fn kubectl(verb: &'static str, key: &Key) -> Self {
        let command = Self { program: Program::Kubectl, ..Self::new(verb).live() };
        command.target(key.kind.qualified()).target(&key.name).namespace(&key.namespace)
    }

    pub fn kubectl_list(kind: &Kind, namespace: &str) -> Self {
        Self {
            targets: vec![kind.qualified()],
            ..Self::kubectl("get", &Key::new(kind.clone(), namespace, ""))
        }
    }

    pub fn merge_patch(key: &Key, patch: impl Display) -> Self {
        Self::kubectl("patch", key).option("--type", "merge").option("-p", patch)
    }

    pub fn clusterctl(verb: &'static str) -> Self {
        Self { program: Program::Clusterctl, ..Self::new(verb).live() }
    }

    /// The flags alone, for a sentence about them.
    pub fn flags(&self) -> &[String] {
        &self.flags
    }

    /// Acts on the cluster even when this run reads files.
    pub fn live(self) -> Self {
        Self { ignores_files: true, ..self }
    }

    pub fn target(mut self, target: impl Display) -> Self {
        self.targets.push(target.to_string());
        self
    }

    /// Does nothing for the empty namespace of a cluster-scoped object.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()).filter(|name| !name.is_empty()), ..self }
    }

    /// Selects what `scope` does.
    pub fn scope(self, scope: &Scope) -> Self {
        let command = match &scope.namespace {
            Some(namespace) => self.namespace(namespace),
            None => self.namespace("").flag("-A"),
        };
        command.options("-c", &scope.cluster).options("-l", &scope.selector)
    }

    pub fn flag(mut self, flag: impl Display) -> Self {
        self.flags.push(flag.to_string());
        self
    }

    pub fn flag_if(self, is_given: bool, flag: &str) -> Self {
        if is_given { self.flag(flag) } else { self }
    }

    pub fn option(self, flag: &str, value: impl Display) -> Self {
        self.flag(flag).flag(value)
    }

    pub fn options(self, flag: &str, values: impl IntoIterator<Item: Display>) -> Self {
        values.into_iter().fold(self, |command, value| command.option(flag, value))
    }

    pub fn room(self, room: Option<u128>) -> Self {
        Self { room, ..self }
    }

    /// Without what it acts on, so that the same cure for two machines compares equal.
    pub fn shape(&self) -> Self {
        Self { targets: Vec::new(), namespace: None, room: None, ..self.clone() }
    }

    pub fn verb(&self) -> &'static str {
        self.verb
    }
}

impl Invocation {
    pub fn command_line(&self, command: &Command) -> String {
        let (program, connection) = match command.program {
            Program::Plugin => (self.program, self.connection_flags.as_slice()),
            Program::Kubectl => ("kubectl", self.connection_flags.as_slice()),
            // It spells the connection flags differently.
            Program::Clusterctl => ("clusterctl", &[][..]),
        };
        let namespace = command.namespace.iter().flat_map(|namespace| ["-n", namespace]);
        let files = self.file_flags.iter().filter(|_| !command.ignores_files);
        let flags = command.flags.iter().chain(files).chain(connection).map(String::as_str);
        let peers = self.peers.iter().filter(|_| command.program == Program::Plugin);
        let flags = flags.chain(peers.flat_map(|peer| ["--with-context", peer]));
        let words = command.targets.iter().map(String::as_str).chain(namespace).chain(flags);
        words.fold(format!("{program} {}", command.verb), |line, word| line + " " + &quoted(word))
    }

    pub fn sentence(&self, Hint { text, command }: &Hint) -> String {
        command.as_ref().map_or(text.clone(), |command| format!("{text}: {}", self.command_line(command)))
    }
}

/// One shell word. `=` and `,` are left bare, which is safe anywhere but at the start of a word.
pub fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@=,".contains(&byte);
    if !word.is_empty() && !word.starts_with('=') && word.bytes().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(&word.replace('\0', "")).map(Into::into).unwrap_or_default()
}
