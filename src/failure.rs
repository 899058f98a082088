//! Why a command stopped, what to do next, and the exit status that goes with it.

use std::fmt::{self, Display};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A change was refused, declined, failed or timed out, or an audit found an error.
    Refused = 1,
    /// Wrong usage, unreadable input, no connection, or an incomplete audit.
    Unusable = 2,
    Interrupted = 130,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    /// The separate causes, when there are several.
    pub details: Vec<String>,
    pub hints: Vec<String>,
    /// Something else has changed the objects, so the same command may no longer be what is wanted.
    pub is_overtaken: bool,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn refused(message: impl Display) -> Self {
        Self::new(Exit::Refused, message)
    }

    pub fn overtaken(message: impl Display) -> Self {
        Self { is_overtaken: true, ..Self::refused(message) }
            .hint("run the command again to see the change against the present state")
    }

    pub fn unusable(message: impl Display) -> Self {
        Self::new(Exit::Unusable, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Exit::Interrupted, "interrupted")
    }

    fn new(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            details: Vec::new(),
            hints: Vec::new(),
            is_overtaken: false,
        }
    }

    pub fn hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    /// Prefixes the message with what it is about.
    pub fn about(mut self, subject: impl Display) -> Self {
        self.message = format!("{subject}: {}", self.message);
        self
    }

    /// Reports every problem of a batch at once, so that the user need not find them one by one.
    pub fn unless_empty(mut failures: Vec<Failure>) -> Result<()> {
        if failures.len() <= 1 {
            return failures.pop().map_or(Ok(()), Err);
        }
        let mut all = Self::refused(format!("{} problems; nothing was written", failures.len()));
        for failure in failures {
            if failure.exit == Exit::Unusable {
                all.exit = Exit::Unusable;
            }
            all.details.push(failure.message);
            for hint in failure.hints {
                if all.hints.len() < 5 && !all.hints.contains(&hint) {
                    all.hints.push(hint);
                }
            }
        }
        Err(all)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<crate::manifest::ManifestError> for Failure {
    fn from(error: crate::manifest::ManifestError) -> Self {
        Self::unusable(error)
    }
}
