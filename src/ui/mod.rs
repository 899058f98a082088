//! The one owner of the terminal. Data goes to stdout, and everything else to stderr.

pub mod audit;
pub mod backends;
pub mod description;
pub mod explanation;
pub mod findings;
pub mod forecast;
mod guest;
pub mod pipelines;
pub mod ports;
pub mod preview;
mod progress;
pub mod prompt;
pub mod results;
mod summary;
pub mod table;
mod text;
mod tree;
pub mod usage;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::advice::{Command, Failure, Hint, Invocation, Result, unusable};

pub use table::Table;
pub use text::{plain, styled};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// An output format. Each command accepts only some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Csv,
    Name,
    Github,
    Sarif,
}

#[derive(Default)]
pub struct Ui {
    pub invocation: RefCell<Invocation>,
    bar: RefCell<Option<indicatif::ProgressBar>>,
    warned: RefCell<HashSet<Hint>>,
    pub is_silent: bool,
    has_asked: Cell<bool>,
    stdout_closed: Cell<bool>,
    stdout_error: RefCell<Option<std::io::Error>>,
}

impl Ui {
    /// Prints nothing on stderr.
    pub fn silent() -> Self {
        Self { is_silent: true, ..Self::default() }
    }

    /// Prints text that has been through [`plain`] or [`styled`]. Colour is dropped off a terminal.
    pub fn data(&self, text: &str) {
        self.write_stdout(|| anstream::stdout().lock().write_all(text.as_bytes()));
    }

    /// Prints generated files exactly as they are.
    pub fn bytes(&self, bytes: &[u8]) {
        self.write_stdout(|| std::io::stdout().lock().write_all(bytes));
    }

    fn write_stdout(&self, write: impl FnOnce() -> std::io::Result<()>) {
        self.end();
        if let Err(error) = write().and_then(|()| std::io::stdout().flush()) {
            self.stdout_closed.set(true);
            if error.kind() != std::io::ErrorKind::BrokenPipe {
                self.stdout_error.replace(Some(error));
            }
        }
    }

    /// Whether nobody reads the output any more.
    pub fn is_closed(&self) -> bool {
        self.stdout_closed.get()
    }

    /// Fails if output was lost other than to a closed pipe.
    pub fn finish(&self) -> Result<()> {
        self.end();
        self.stdout_error.take().map_or(Ok(()), |error| Err(unusable!("cannot write the output: {error}")))
    }

    /// Prints `value` if the format is JSON or YAML, and says whether it did.
    pub fn structured(&self, format: Option<Format>, value: &impl Serialize) -> bool {
        let text = match format {
            Some(Format::Json) => {
                serde_json::to_string_pretty(value).map(|json| crate::text::inert_json(json) + "\n")
            }
            Some(Format::Yaml) => serde_json::to_value(value).map(|value| crate::manifest::to_yaml(&value)),
            _ => return false,
        };
        match text {
            Ok(text) => self.bytes(text.as_bytes()),
            Err(error) => drop(self.stdout_error.replace(Some(error.into()))),
        }
        true
    }

    /// Prints on stderr text that has been through [`plain`] or [`styled`].
    pub fn show(&self, text: &str) {
        if !self.is_silent {
            self.suspend(|| drop(anstream::stderr().lock().write_all(text.as_bytes())));
        }
    }

    pub fn say(&self, text: impl Into<Hint>) {
        self.show(&self.paragraph("", Style::new(), text));
    }

    /// Prints a warning, unless the same warning has been printed before.
    pub fn warn(&self, text: impl Into<Hint>) {
        let text = text.into();
        if self.warned.borrow_mut().insert(text.clone()) {
            self.show(&self.paragraph("Warning: ", YELLOW, text));
        }
    }

    pub fn fail(&self, failure: &Failure) {
        self.end();
        let mut text = self.paragraph("error: ", RED.bold(), failure.to_string());
        text.extend(failure.details.iter().map(|it| self.paragraph("  - ", Style::new(), it.clone())));
        text.extend(failure.hints.iter().map(|hint| self.paragraph("hint: ", CYAN, hint.clone())));
        self.show(&text);
    }

    /// The command as text, with the connection and file flags of this run.
    pub fn command_line(&self, command: &Command) -> String {
        self.invocation.borrow().command_line(command)
    }

    /// A labelled paragraph for stderr.
    pub fn paragraph(&self, label: &str, style: Style, text: impl Into<Hint>) -> String {
        let width = width(&console::Term::stderr());
        text::paragraph(label, style, &text.into(), &self.invocation.borrow(), width)
    }

    /// A labelled paragraph for stdout.
    fn data_paragraph(&self, label: &str, style: Style, text: impl Into<Hint>) -> String {
        text::paragraph(label, style, &text.into(), &self.invocation.borrow(), self.width())
    }

    /// The width of stdout, if it is a terminal.
    pub fn width(&self) -> Option<usize> {
        width(&console::Term::stdout())
    }

    /// Starts a new frame of a watched listing.
    pub fn next_frame(&self, is_first: bool) {
        if std::io::stdout().is_terminal() {
            self.bytes(b"\x1b[H\x1b[2J");
        } else if !is_first {
            self.bytes(b"\n");
        }
    }
}

fn width(terminal: &console::Term) -> Option<usize> {
    terminal.is_term().then(|| usize::from(terminal.size().1))
}
