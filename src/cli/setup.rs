//! `setup`: link the names under which clusterctl and kubectl's completion find the plugin.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::Context;
use crate::advice::{Exit, Result, refusal, unusable};
use crate::ui::plain;

const PROGRAM: &str = "kubectl-netplan";
const LINKS: [(&str, &str); 2] =
    [("clusterctl-netplan", "clusterctl netplan"), ("kubectl_complete-netplan", "tab completion")];

/// Set up `clusterctl netplan` and tab completion
///
/// It creates two symbolic links to the plugin: clusterctl-netplan and kubectl_complete-netplan.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The directory for the links [default: the directory of kubectl-netplan]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Remove the links. Use this before you uninstall the plugin
    #[arg(long)]
    remove: bool,
}

const EXAMPLES: &str = "\
Examples:
  # Run this once after installing. The links keep working after upgrades.
  kubectl netplan setup

  # Use another directory, if you cannot write to the plugin's directory
  kubectl netplan setup --dir ~/.local/bin";

/// What exists at the path of a link now.
#[derive(Clone, Copy, PartialEq)]
enum Occupant {
    Nothing,
    ThisPlugin,
    /// A link to a copy of the plugin that is gone.
    Leftover,
    Stranger,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let program = installed_path().map_err(|error| {
        unusable!("cannot find this program's own file: {error}").hint("Install the plugin again.")
    })?;
    let home = program.parent().unwrap_or(&program);
    let dir = args.dir.as_deref().unwrap_or(home);
    if !dir.is_dir() {
        return Err(unusable!("{} is not a directory", dir.display())
            .hint("Create the directory, or name another directory with --dir."));
    }
    let links = LINKS.map(|(name, purpose)| (name, purpose, occupant(&dir.join(name), &program)));
    let stranger = links.iter().find(|(.., occupant)| *occupant == Occupant::Stranger);
    if let Some((name, ..)) = stranger
        && !args.remove
    {
        let path = dir.join(name);
        return Err(refusal!("{} exists, and is not a link to this plugin", path.display())
            .hint("Remove that file, or name another directory with --dir."));
    }
    // A relative link survives a move of the directory.
    let target = match program.file_name() {
        Some(name) if is_same(dir, home) => Path::new(name),
        _ => &program,
    };
    let mut report = format!("In {}:\n", plain(dir.display()));
    for (name, purpose, occupant) in links {
        let link = dir.join(name);
        let outcome = if args.remove { remove(&link, occupant) } else { create(&link, target, occupant) };
        let outcome = outcome.map_err(|error| {
            refusal!("cannot change {}: {error}", link.display())
                .hint("Use --dir to name a directory that is on your PATH and that you can write to.")
        })?;
        report += &format!("  {name:<24}   {outcome} (for {purpose})\n");
    }
    context.ui.data(&report);
    if !args.remove && !search_path().iter().any(|entry| is_same(entry, dir)) {
        context.ui.warn(format!(
            "{} is not on your PATH. Add it, or kubectl and clusterctl will not find the links.",
            dir.display()
        ));
    }
    Ok(Exit::Done)
}

fn create(link: &Path, target: &Path, occupant: Occupant) -> io::Result<&'static str> {
    match occupant {
        Occupant::ThisPlugin => Ok("already linked"),
        Occupant::Leftover => fs::remove_file(link).and_then(|()| symlink(target, link)).map(|()| "linked"),
        Occupant::Nothing | Occupant::Stranger => symlink(target, link).map(|()| "linked"),
    }
}

fn remove(link: &Path, occupant: Occupant) -> io::Result<&'static str> {
    match occupant {
        Occupant::ThisPlugin | Occupant::Leftover => fs::remove_file(link).map(|()| "removed"),
        Occupant::Nothing => Ok("already absent"),
        Occupant::Stranger => Ok("kept, because it is not a link to this plugin"),
    }
}

fn occupant(link: &Path, program: &Path) -> Occupant {
    match fs::read_link(link) {
        Ok(_) if is_same(link, program) => Occupant::ThisPlugin,
        Ok(target) if !link.exists() && target.ends_with(PROGRAM) => Occupant::Leftover,
        Err(_) if !link.exists() => Occupant::Nothing,
        _ => Occupant::Stranger,
    }
}

/// The plugin's path on PATH. It is not resolved to the file behind it, which krew replaces at every upgrade.
fn installed_path() -> io::Result<PathBuf> {
    let file = env::current_exe()?.canonicalize()?;
    let as_run = env::args_os().next().map(|word| Path::new(&word).with_file_name(PROGRAM));
    let mut names = search_path().into_iter().map(|dir| dir.join(PROGRAM)).chain(as_run);
    std::path::absolute(names.find(|name| is_same(name, &file)).unwrap_or(file))
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn is_same(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
