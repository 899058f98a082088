//! Drives prompts through a terminal of 80 columns and 24 rows.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, Once};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rexpect::process::{PtyProcess, WaitStatus};
use signal_hook::consts::SIGINT;
use signal_hook::flag::register_conditional_default;

use super::outcome::Outcome;
use super::run::Run;
use super::wait::{PATIENCE, poll};

#[derive(Clone, Copy)]
pub enum Key {
    Enter,
    Down,
    Space,
    Esc,
    CtrlC,
}

/// A program on a terminal, killed when dropped. Expect a prompt before answering it.
pub struct Pty {
    process: PtyProcess,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    /// How much of the transcript earlier expectations have consumed.
    seen: usize,
    run: Run,
}

impl Run {
    /// Starts it on a terminal. Input given with [`Run::stdin`] still replaces standard input.
    pub fn pty(self) -> Pty {
        Pty::start(self, "")
    }

    /// Like [`Self::pty`], with standard output kept off the terminal, as in a pipeline.
    pub fn pty_capturing_stdout(self) -> Pty {
        Pty::start(self, r#">"$0/stdout""#)
    }
}

/// Tests started in the background ignore SIGINT, and their children would too. A handler is not inherited.
fn let_children_be_interrupted() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        register_conditional_default(SIGINT, Arc::new(true.into())).unwrap();
    });
}

impl Pty {
    fn start(run: Run, stdout: &str) -> Self {
        let_children_be_interrupted();
        let run = run.env("TERM", "xterm-256color");
        let stdin = if run.has_stdin { r#"<"$0/stdin""# } else { "" };
        let mut launcher = Command::new("/bin/sh");
        launcher
            .arg("-c")
            .arg(format!(r#"stty rows 24 cols 80 echo && exec "$@" {stdin} {stdout}"#))
            .arg(run.file(""));
        let mut process = PtyProcess::new(run.through(launcher)).unwrap();
        process.set_kill_timeout(Some(1000));
        let output = Arc::<Mutex<Vec<u8>>>::default();
        let mut screen = process.get_file_handle().unwrap();
        let sink = output.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { keyboard: process.get_file_handle().unwrap(), process, output, reader, seen: 0, run }
    }

    /// Everything it has written to the terminal, escapes included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into()
    }

    /// Everything it has written, without escapes. A redrawn line appears once per drawing.
    pub fn transcript(&self) -> String {
        console::strip_ansi_codes(&self.raw()).replace('\r', "")
    }

    /// Waits for `text` to appear after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let found = poll(PATIENCE, || {
            let ended = self.reader.is_finished();
            let position = self.transcript().get(self.seen..).and_then(|rest| rest.find(text));
            (ended || position.is_some()).then_some(position)
        });
        match found.flatten() {
            Some(position) => self.seen += position + text.len(),
            None => panic!(
                "expected {text:?} on the terminal, after byte {} of:\n{}",
                self.seen,
                self.transcript()
            ),
        }
        self
    }

    /// Types text, without Enter.
    pub fn send(&mut self, text: &str) -> &mut Self {
        self.keyboard.write_all(text.as_bytes()).unwrap();
        self
    }

    /// Types text, then Enter.
    pub fn line(&mut self, text: &str) -> &mut Self {
        self.send(text).key(Key::Enter)
    }

    pub fn key(&mut self, key: Key) -> &mut Self {
        self.send(match key {
            Key::Enter => "\r",
            Key::Down => "\x1b[B",
            Key::Space => " ",
            Key::Esc => "\x1b",
            Key::CtrlC => "\x03",
        });
        if matches!(key, Key::Esc) {
            // A key that follows at once would be read as Alt with that key.
            thread::sleep(Duration::from_millis(100));
        }
        self
    }

    /// Waits for it to end. The outcome's `stderr` is the terminal's transcript.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let status = poll(self.run.timeout, || match self.process.status()? {
            WaitStatus::Exited(_, code) => Some(code),
            WaitStatus::Signaled(_, signal, _) => Some(-(signal as i32)),
            _ => None,
        });
        let Some(status) = status else {
            panic!("still running after {:?}:\n{}", self.run.timeout, self.transcript());
        };
        poll(Duration::from_secs(5), || self.reader.is_finished().then_some(()));
        Outcome { stderr: self.transcript(), ..self.run.outcome(status) }
    }
}
