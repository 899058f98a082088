//! `setup` links the plugin's other names.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::NETPLAN;
use crate::support::*;

const NAMES: [&str; 2] = ["clusterctl-netplan", "kubectl_complete-netplan"];

/// A directory that holds the plugin as a link, as krew's does.
fn installed() -> tempfile::TempDir {
    let bin = tempfile::tempdir().unwrap();
    symlink(NETPLAN, bin.path().join("kubectl-netplan")).unwrap();
    bin
}

fn setup(bin: &Path, flags: &[&str]) -> Outcome {
    Run::new(bin.join("kubectl-netplan"), &[&["setup"], flags].concat()).env("PATH", bin).run()
}

fn targets(dir: &Path) -> [Option<PathBuf>; 2] {
    NAMES.map(|name| fs::read_link(dir.join(name)).ok())
}

#[test]
fn links_are_made_once_and_can_be_removed() {
    let bin = installed();
    let bin = bin.path();
    setup(bin, &[]).success().stdout_has(NAMES[0]).stdout_has(NAMES[1]).stderr_lacks("PATH");
    assert_eq!(targets(bin), NAMES.map(|_| Some("kubectl-netplan".into())));
    setup(bin, &[]).success().stdout_has("already linked");

    setup(bin, &["--remove"]).success().stdout_has("removed");
    assert_eq!(fs::read_dir(bin).unwrap().count(), 1);
    setup(bin, &["--remove"]).success().stdout_has("already absent");
}

#[test]
fn another_directory_gets_links_to_the_name_on_path() {
    let bin = installed();
    let other = tempfile::tempdir().unwrap();
    symlink(other.path().join("gone/kubectl-netplan"), other.path().join(NAMES[0])).unwrap();
    setup(bin.path(), &["--dir", other.path().to_str().unwrap()]).success().stderr_has("not on your PATH");
    assert_eq!(targets(other.path()), NAMES.map(|_| Some(bin.path().join("kubectl-netplan"))));

    let absent = other.path().join("absent");
    setup(bin.path(), &["--dir", absent.to_str().unwrap()]).code(2).stderr_has("is not a directory");
}

#[test]
fn a_file_of_the_users_is_never_replaced_or_removed() {
    let bin = installed();
    let script = bin.path().join(NAMES[1]);
    fs::write(&script, "mine").unwrap();
    setup(bin.path(), &[]).code(1).stderr_has("is not a link to this plugin");
    assert_eq!(targets(bin.path()), [None, None]);
    setup(bin.path(), &["--remove"]).success().stdout_has("kept");
    assert_eq!(fs::read_to_string(script).unwrap(), "mine");
}
