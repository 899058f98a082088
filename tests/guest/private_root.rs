//! Debian's packages, unpacked into a directory of the test's own, and the way to run a script among them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

const PACKAGES: [&str; 11] = [
    "cloud-init",
    "netplan.io",
    "systemd",
    "dnsmasq-base",
    "iputils-ping",
    "iproute2",
    "util-linux",
    "coreutils",
    "dash",
    "grep",
    "sed",
];

pub struct PrivateRoot {
    directory: PathBuf,
}

impl PrivateRoot {
    /// Unpacks the packages, unless an earlier run has.
    pub fn prepare() -> PrivateRoot {
        run(
            isolated().arg("true"),
            "This test needs root, and unshare from util-linux, to make mount and network namespaces",
        );
        let release = env::var("NETPLAN_TEST_DEBIAN").unwrap_or("trixie".to_owned());
        let recipe = Sha256::digest(format!("{PACKAGES:?}{}", include_str!("scripts/unpack.sh")));
        let home = env::home_dir().expect("there is a home directory");
        let cache = home.join(".cache/kubectl-netplan-tests");
        let directory = cache.join(format!("guest-{release}-{:02x}{:02x}", recipe[0], recipe[1]));
        if !directory.exists() {
            fs::create_dir_all(&cache).unwrap();
            let unfinished = tempfile::tempdir_in(&cache).unwrap();
            run(
                Command::new("sh")
                    .arg(script("unpack.sh"))
                    .arg(unfinished.path())
                    .arg(&release)
                    .args(PACKAGES),
                "This test needs apt-get, dpkg-deb and a Debian mirror, to unpack cloud-init, netplan and systemd",
            );
            fs::rename(unfinished.path(), &directory).unwrap();
        }
        PrivateRoot { directory }
    }

    /// The versions of cloud-init, netplan and systemd.
    pub fn versions(&self) -> String {
        let versions = fs::read_to_string(self.directory.join("versions")).unwrap();
        let is_under_test =
            |line: &&str| PACKAGES[..3].iter().any(|name| line.starts_with(&format!("{name}\t")));
        Vec::from_iter(versions.lines().filter(is_under_test)).join(", ").replace('\t', " ")
    }

    /// Runs one of the test's scripts with no network, where it sees `case` as /case and can write nothing else.
    pub fn run(&self, case: &Path, name: &str, arguments: &[String]) {
        let mut command = isolated();
        command.arg("sh").arg(script("enter.sh")).arg(self.directory.join("root")).arg(case);
        run(command.arg(script(name)).args(arguments), &format!("{name} failed in {}", case.display()));
    }
}

/// Runs its arguments in new namespaces. Every process in them ends when the first one does.
fn isolated() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--mount", "--net", "--pid", "--ipc", "--uts", "--fork", "--kill-child"]);
    command
}

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guest/scripts").join(name)
}

fn run(command: &mut Command, failure: &str) {
    let output = command.output().unwrap_or_else(|error| panic!("{failure}: {error}"));
    assert!(output.status.success(), "{failure}: {}", String::from_utf8_lossy(&output.stderr));
}
