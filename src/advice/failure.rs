//! Why a command stopped, what to do next, and the exit status that goes with it.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::{Command, Hint};
use crate::object::NotEditable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A change was refused, declined, failed or timed out, or an audit found an error.
    Refused = 1,
    /// Wrong usage, unreadable input, no connection, or an incomplete audit.
    Unusable = 2,
    Interrupted = 130,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Refused,
    /// Something else has changed the objects, so the same command may no longer be what is wanted.
    Overtaken,
    Unusable,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    /// The objects that the failure is about, the most general first.
    subjects: Vec<String>,
    message: String,
    /// The line of the CSV file that asked for the refused change.
    pub line: Option<u64>,
    /// The separate causes, when there are several.
    pub details: Vec<Hint>,
    pub hints: Vec<Hint>,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// [`Failure::refused`], with a format string.
macro_rules! refusal {
    ($($message:tt)*) => { $crate::advice::Failure::refused(format_args!($($message)*)) };
}

/// [`Failure::unusable`], with a format string.
macro_rules! unusable {
    ($($message:tt)*) => { $crate::advice::Failure::unusable(format_args!($($message)*)) };
}
pub(crate) use {refusal, unusable};

impl Failure {
    pub fn refused(message: impl Display) -> Self {
        let kind = FailureKind::Refused;
        let message = message.to_string();
        Self { kind, subjects: Vec::new(), message, line: None, details: Vec::new(), hints: Vec::new() }
    }

    pub fn overtaken(message: impl Display) -> Self {
        let hint = "Look at what has changed. If you still want this change, run the command again.";
        Self::refused(message).of_kind(FailureKind::Overtaken).hint(hint)
    }

    pub fn unusable(message: impl Display) -> Self {
        Self::refused(message).of_kind(FailureKind::Unusable)
    }

    pub fn interrupted() -> Self {
        Self::refused("interrupted").of_kind(FailureKind::Interrupted)
    }

    pub fn of_kind(self, kind: FailureKind) -> Self {
        Self { kind, ..self }
    }

    pub fn at_line(self, line: Option<u64>) -> Self {
        Self { line, ..self }
    }

    pub fn details(mut self, details: impl IntoIterator<Item: Into<Hint>>) -> Self {
        self.details.extend(details.into_iter().map(Into::into));
        self
    }

    pub fn hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.hints.extend(hints);
        self
    }

    pub fn suggest(self, text: impl Into<String>, command: Command) -> Self {
        self.hint(Hint::run(text, command))
    }

    pub fn about(mut self, subject: impl Display) -> Self {
        self.subjects.insert(0, subject.to_string());
        self
    }

    pub fn exit(&self) -> Exit {
        match self.kind {
            FailureKind::Refused | FailureKind::Overtaken => Exit::Refused,
            FailureKind::Unusable => Exit::Unusable,
            FailureKind::Interrupted => Exit::Interrupted,
        }
    }

    /// Reports every problem of a batch at once, so that the user need not find them one by one.
    pub fn unless_empty(mut failures: Vec<Failure>) -> Result<()> {
        let mut reported = HashSet::new();
        failures.retain(|failure| reported.insert(failure.to_string()));
        if failures.len() <= 1 {
            return failures.pop().map_or(Ok(()), Err);
        }
        let mut all = refusal!("there are {} problems, so nothing was changed", failures.len());
        for failure in failures {
            if failure.kind == FailureKind::Unusable {
                all.kind = FailureKind::Unusable;
            }
            all.details.push(failure.to_string().into());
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
        // A message that begins with its subject does not need the subject as a prefix too.
        let is_repeated = |subject: &String| self.message.starts_with(&format!("{subject} "));
        let subjects = match self.subjects.split_last() {
            Some((last, others)) if is_repeated(last) => others,
            _ => &self.subjects,
        };
        subjects.iter().try_for_each(|subject| write!(f, "{subject}: "))?;
        f.write_str(&self.message)
    }
}

impl From<NotEditable> for Failure {
    fn from(error: NotEditable) -> Self {
        Self::unusable(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_named_once() {
        assert_eq!(refusal!("Pool a was deleted").about("Pool a").to_string(), "Pool a was deleted");
        assert_eq!(
            refusal!("Pool ab was deleted").about("Pool a").to_string(),
            "Pool a: Pool ab was deleted"
        );
    }

    #[test]
    fn a_problem_that_arises_twice_is_reported_once() {
        let all = Failure::unless_empty(vec![refusal!("a"), refusal!("b"), refusal!("a")]).unwrap_err();
        assert_eq!(all.to_string(), "there are 2 problems, so nothing was changed");
        assert_eq!(all.details, ["a".into(), "b".into()]);
    }
}
