//! Questions on the controlling terminal. Esc declines, and Ctrl-C interrupts.

use std::cell::RefCell;
use std::io::IsTerminal;

use inquire::list_option::ListOption;
use inquire::validator::Validation;
use inquire::{Autocomplete, Confirm, CustomUserError, InquireError, MultiSelect, Select, Text};

use super::{Ui, plain};
use crate::advice::{Failure, Result, refusal, unusable, words};

const PAGE: usize = 12;

impl Ui {
    /// Prompts read the controlling terminal and print to stderr, so stdin may be a pipe.
    pub fn can_prompt(&self) -> bool {
        std::io::stderr().is_terminal() && std::fs::File::open("/dev/tty").is_ok()
    }

    /// Whether the user has been asked anything, and so may have taken any time.
    pub fn has_asked(&self) -> bool {
        self.has_asked.get()
    }

    fn begin_question(&self) {
        self.has_asked.set(true);
        self.end();
    }

    pub fn confirm(&self, question: &str) -> Result<bool> {
        self.begin_question();
        Ok(Confirm::new(&plain(question)).with_default(false).prompt()?)
    }

    pub fn select<T>(&self, question: &str, options: Vec<(String, T)>) -> Result<T> {
        self.begin_question();
        let (labels, values) = split(options);
        let chosen = Select::new(&plain(question), labels).with_page_size(PAGE).raw_prompt()?;
        values.into_iter().nth(chosen.index).ok_or_else(declined)
    }

    /// Returns at least one value.
    pub fn select_many<T>(&self, question: &str, options: Vec<(String, T)>) -> Result<Vec<T>> {
        self.begin_question();
        let (labels, values) = split(options);
        let at_least_one = |chosen: &[ListOption<&String>]| {
            let none = Validation::Invalid("Press Space to select at least one item.".into());
            Ok(if chosen.is_empty() { none } else { Validation::Valid })
        };
        let question = plain(question);
        let prompt = MultiSelect::new(&question, labels).with_page_size(PAGE).with_validator(at_least_one);
        let prompt =
            prompt.with_help_message("Space selects an item, → selects all, typing filters, Enter continues");
        let summary = |chosen: &[ListOption<&String>]| {
            words::some_of(chosen.iter().filter_map(|option| option.value.split("  ").next()), 3)
        };
        let chosen: Vec<_> =
            prompt.with_formatter(&summary).raw_prompt()?.into_iter().map(|option| option.index).collect();
        Ok((0..).zip(values).filter_map(|(index, value)| chosen.contains(&index).then_some(value)).collect())
    }

    /// Asks until `read` accepts the input, and shows after each key what is wrong with the input.
    pub fn input<T>(
        &self,
        question: &str,
        help: &str,
        initial: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T> {
        self.begin_question();
        let typed = RefCell::new(String::new());
        let problem = || read(&typed.borrow()).err().map(plain);
        let validator = |_: &str| {
            Ok(match problem() {
                None => Validation::Valid,
                Some(_) => Validation::Invalid("Correct the value, or press Esc to cancel.".into()),
            })
        };
        Text::new(&plain(question))
            .with_help_message(&plain(help))
            .with_initial_value(initial)
            .with_autocomplete(Feedback { typed: &typed, problem: &problem })
            .with_validator(validator)
            .with_formatter(&|_| plain(&*typed.borrow()))
            .prompt()?;
        read(&typed.take()).map_err(Failure::unusable)
    }
}

/// The line under the input. It is implemented as a suggestion, because only those are redrawn after each
/// key.
#[derive(Clone)]
struct Feedback<'a> {
    /// The input is taken from here, because a highlighted suggestion would replace it.
    typed: &'a RefCell<String>,
    problem: &'a dyn Fn() -> Option<String>,
}

impl Autocomplete for Feedback<'_> {
    fn get_suggestions(&mut self, input: &str) -> Result<Vec<String>, CustomUserError> {
        self.typed.replace(input.trim().to_owned());
        if input.trim().is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![(self.problem)().map_or("✓".to_owned(), |problem| format!("✗ {problem}"))])
    }

    fn get_completion(&mut self, _: &str, _: Option<String>) -> Result<Option<String>, CustomUserError> {
        Ok(None)
    }
}

fn split<T>(options: Vec<(String, T)>) -> (Vec<String>, Vec<T>) {
    options.into_iter().map(|(label, value)| (plain(label), value)).unzip()
}

pub fn declined() -> Failure {
    refusal!("declined; nothing was written")
}

impl From<InquireError> for Failure {
    fn from(error: InquireError) -> Self {
        match error {
            InquireError::OperationCanceled => declined(),
            InquireError::OperationInterrupted => Failure::interrupted(),
            error => unusable!("cannot show a prompt on this terminal: {error}")
                .hint("Pass the values as flags, and add -y to skip the confirmation."),
        }
    }
}
