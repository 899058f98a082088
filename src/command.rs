//! Command lines that the plugin prints for the user to run.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use crate::inventory::Scope;

static INVOCATION: OnceLock<Invocation> = OnceLock::new();

/// How the plugin was run, which every printed command repeats.
#[derive(Default)]
pub struct Invocation {
    /// `kubectl netplan` or `clusterctl netplan`.
    pub program: &'static str,
    pub connection_flags: Vec<String>,
    pub file_flags: Vec<String>,
}

impl Invocation {
    pub fn remember(self) {
        INVOCATION.get_or_init(|| self);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command {
    is_kubectl: bool,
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

    pub fn kubectl(verb: &'static str) -> Self {
        Self { is_kubectl: true, ..Self::new(verb).live() }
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

impl Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let invocation =
            INVOCATION.get_or_init(|| Invocation { program: "kubectl netplan", ..Invocation::default() });
        write!(f, "{} {}", if self.is_kubectl { "kubectl" } else { invocation.program }, self.verb)?;
        let namespace = self.namespace.iter().flat_map(|namespace| ["-n", namespace]);
        let files = invocation.file_flags.iter().filter(|_| !self.ignores_files);
        let flags = self.flags.iter().chain(files).chain(&invocation.connection_flags).map(String::as_str);
        self.targets
            .iter()
            .map(String::as_str)
            .chain(namespace)
            .chain(flags)
            .try_for_each(|word| write!(f, " {}", quoted(word)))
    }
}

impl serde::Serialize for Command {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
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
