//! Runs programs in a sealed environment: no inherited variables, an empty home, no terminal.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::outcome::Outcome;
use super::site::Site;
use super::tools::{on_path, tools};
use super::wait::{PATIENCE, poll};

pub const NETPLAN: &str = env!("CARGO_BIN_EXE_kubectl-netplan");

/// Runs the plugin with no kubeconfig.
#[track_caller]
pub fn netplan(args: &[&str]) -> Outcome {
    command(args).run()
}

/// Prepares a run of the plugin with no kubeconfig.
pub fn command(args: &[&str]) -> Run {
    Run::new(NETPLAN, args).hurried()
}

/// Prepares a shell line in which `kubectl netplan` works, with no kubeconfig.
pub fn shell_without_cluster(line: &str) -> Run {
    Run::new("/bin/sh", &["-c", line]).with_program(&tools().kubectl).with_program(NETPLAN).hurried()
}

impl Site {
    /// Runs the plugin as the administrator, with this namespace as the default.
    #[track_caller]
    pub fn netplan(&self, args: &[&str]) -> Outcome {
        self.command(args).run()
    }

    /// Prepares what [`Self::netplan`] runs.
    pub fn command(&self, args: &[&str]) -> Run {
        command(args).kubeconfig(&self.kubeconfig)
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Outcome {
        Run::new(&tools().kubectl, args).kubeconfig(&self.kubeconfig).run()
    }

    /// Prepares a shell line in which `kubectl` and `kubectl netplan` work, such as a printed fix.
    pub fn shell(&self, line: &str) -> Run {
        shell_without_cluster(line).kubeconfig(&self.kubeconfig)
    }
}

/// A program that is ready to run, in the project's root folder.
#[must_use = "call run, spawn or pty"]
pub struct Run {
    words: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: PathBuf,
    scratch: TempDir,
    pub(super) has_stdin: bool,
    pub(super) timeout: Duration,
}

impl Run {
    pub fn new(program: impl AsRef<OsStr>, args: &[&str]) -> Self {
        let scratch = tempfile::Builder::new().prefix("netplan-run-").tempdir().unwrap();
        let home = scratch.path().join("home");
        let bin = scratch.path().join("bin");
        fs::create_dir(&home).unwrap();
        fs::create_dir(&bin).unwrap();
        Self {
            words: [program.as_ref().into()].into_iter().chain(args.iter().map(Into::into)).collect(),
            env: vec![
                ("HOME".into(), home.into()),
                ("PATH".into(), format!("{}:/usr/bin:/bin", bin.display()).into()),
            ],
            cwd: env!("CARGO_MANIFEST_DIR").into(),
            scratch,
            has_stdin: false,
            timeout: 2 * PATIENCE,
        }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Shortens the pauses that the plugin sits out.
    fn hurried(self) -> Self {
        self.env("NETPLAN_TEST_SPEEDUP", "20")
    }

    /// Uses another kubeconfig, such as a user's or a proxy's.
    pub fn kubeconfig(self, file: impl AsRef<OsStr>) -> Self {
        self.env("KUBECONFIG", file)
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        fs::write(self.file("stdin"), input).unwrap();
        self.has_stdin = true;
        self
    }

    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = folder.into();
        self
    }

    /// How long to wait for it to end before killing it and failing the test.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Puts a program on its PATH.
    pub fn with_program(self, program: impl AsRef<Path>) -> Self {
        let program = program.as_ref();
        symlink(program, self.file("bin").join(program.file_name().unwrap())).unwrap();
        self
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts it in the background.
    pub fn spawn(self) -> Running {
        let stdin =
            if self.has_stdin { File::open(self.file("stdin")).unwrap().into() } else { Stdio::null() };
        let child = self
            .through(without_terminal())
            .stdin(stdin)
            .stdout(File::create(self.file("stdout")).unwrap())
            .stderr(File::create(self.file("stderr")).unwrap())
            .spawn()
            .unwrap();
        Running { child, run: self }
    }

    /// Hands the program and its arguments to a launcher that will `exec` them.
    pub(super) fn through(&self, mut launcher: Command) -> Command {
        launcher.args(&self.words).env_clear().envs(self.env.iter().cloned()).current_dir(&self.cwd);
        launcher
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(super) fn outcome(&self, status: i32) -> Outcome {
        let read =
            |name| String::from_utf8_lossy(&fs::read(self.file(name)).unwrap_or_default()).into_owned();
        Outcome {
            command: self.words.join(OsStr::new(" ")).to_string_lossy().into(),
            stdout: read("stdout"),
            stderr: read("stderr"),
            status,
        }
    }
}

/// A program in the background, killed when dropped.
pub struct Running {
    child: Child,
    run: Run,
}

impl Running {
    /// Sends a signal such as `"INT"` or `"KILL"`.
    pub fn signal(&self, signal: &str) {
        assert!(kill(signal, &self.child.id().to_string()), "could not send {signal}");
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.run.outcome(0).stdout
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.run.outcome(0).stderr
    }

    /// Waits until it has printed `text` on either stream.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        let seen =
            poll(PATIENCE, || (self.stdout().contains(text) || self.stderr().contains(text)).then_some(()));
        assert!(seen.is_some(), "never printed {text:?}\n{}{}", self.stdout(), self.stderr());
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        match poll(self.run.timeout, || self.child.try_wait().unwrap()) {
            Some(status) => self.run.outcome(status.code().unwrap_or_else(|| -status.signal().unwrap())),
            None => panic!("still running after {:?}\n{}", self.run.timeout, self.run.outcome(-9)),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            // It leads a process group, which includes the children of a shell line.
            kill("KILL", &format!("-{}", self.child.id()));
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

fn kill(signal: &str, target: &str) -> bool {
    let kill = Command::new("/bin/sh").args(["-c", r#"kill -s "$0" -- "$1""#, signal, target]).output();
    kill.is_ok_and(|output| output.status.success())
}

/// A launcher that calls setsid, after which /dev/tty cannot be opened. macOS has only perl's.
fn without_terminal() -> Command {
    on_path("setsid").map(Command::new).unwrap_or_else(|| {
        let mut perl = Command::new(on_path("perl").expect("the tests need setsid or perl on PATH"));
        perl.args(["-MPOSIX", "-e", "setsid; exec { $ARGV[0] } @ARGV or die $!", "--"]);
        perl
    })
}
