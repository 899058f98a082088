//! `switch-port sync`: make the ports follow the hosts, once or continuously.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::change::boot_nic_warning;
use super::flags::{CHECK_SELECTION, api_parser, require_api};
use crate::advice::{Exit, Failure, Result, unusable, words};
use crate::cli::flags::{EditedFiles, Selection, Writing};
use crate::cli::session::Session;
use crate::cli::write::{self, Flags, WriteCommand};
use crate::cli::{Context, watch};
use crate::inventory::switching::Fabric;
use crate::inventory::{Coverage, Inventory};
use crate::load::Need;
use crate::net::vlan::Vlan;
use crate::object::Key;
use crate::plan::Job;
use crate::plan::ports::{PortPlanner, PortRequest};
use crate::providers::switching::SwitchApi;
use crate::store::timeouts;

const FIRST_RETRY: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// Set the ports of claimed hosts to what their data templates need, and clear those of returned hosts
///
/// The command changes nothing if all ports are right. It never removes a VLAN from a host that is in use, and
/// it skips any change that has a risk.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The native (untagged) VLAN for a port that needs one, if the other hosts with its data template do not
    /// show which
    #[arg(long, value_name = "N")]
    native: Option<Vlan>,
    /// The switch API to use, if more than one could configure a port
    #[arg(long, value_name = "API", value_parser = api_parser())]
    api: Option<&'static dyn SwitchApi>,
    /// Keep running, and change the ports whenever a host is claimed or returned
    #[arg(short, long, conflicts_with_all = ["manifests", "wait"])]
    watch: bool,
    /// Wait until the switch's controller reports that each change is applied or has failed
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    files: EditedFiles,
}

const EXAMPLES: &str = "\
Examples:
  # Show what would change in all namespaces
  kubectl netplan switch-port sync -A --dry-run

  # Keep the ports of a namespace right, without asking
  kubectl netplan switch-port sync -n team-a -w -y";

struct Sync<'a> {
    args: &'a Args,
    /// The jobs that were planned before and are still due, by their hosts.
    attempts: RefCell<HashMap<Key, Attempt>>,
    /// The hosts that the present pass leaves out, because their last attempt is too recent.
    postponed: RefCell<HashSet<Key>>,
    /// The remarks of the last pass, which are not repeated.
    remarks: RefCell<Vec<String>>,
}

struct Attempt {
    /// What the job would do, or why it was refused.
    description: String,
    made: Instant,
    /// How long to wait before the next attempt. Absent if only a change of the objects can help.
    pause: Option<Duration>,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    if args.watch && !args.writing.yes && !args.writing.is_dry_run() && !context.ui.can_prompt() {
        return Err(unusable!("there is no terminal to ask for confirmation")
            .hint("To let --watch change the ports without confirmation, pass -y (--yes)."));
    }
    let session = Session::open_any(context, &args.files, &args.selection).await?;
    let sync = Sync {
        args: &args,
        attempts: RefCell::default(),
        postponed: RefCell::default(),
        remarks: RefCell::default(),
    };
    let mut started = Instant::now();
    let inventory = write::load(&session, &sync).await?;
    require_api(&inventory, args.api)?;
    session.require_namespace(&inventory)?;
    session.warn_of_gaps(&inventory);
    let Some(api) = session.api.as_ref().filter(|_| args.watch) else {
        return write::run_on(&session, &inventory, &sync).await;
    };
    let mut loaded = Ok(inventory);
    while !session.ui.is_closed() {
        let read_time = started.elapsed();
        let coverage = match loaded {
            Ok(inventory) => {
                sync.pass(&session, &inventory).await?;
                inventory.coverage
            }
            Err(failure) => {
                sync.remark(
                    &session,
                    vec![format!("The cluster could not be read: {failure}. Trying again.")],
                );
                Coverage::default()
            }
        };
        let changed = watch::until_changed(api, &coverage, read_time);
        // A timeout means that a retry is due.
        let _ = tokio::time::timeout(sync.until_next_retry().max(read_time), changed).await;
        started = Instant::now();
        session.restart_clock();
        loaded = write::load(&session, &sync).await;
    }
    Ok(Exit::Done)
}

impl Sync<'_> {
    /// One pass of `--watch`. Only Ctrl-C ends the command.
    async fn pass(&self, session: &Session<'_>, inventory: &Inventory) -> Result<()> {
        self.postpone_repeats(&self.jobs(session, inventory));
        if self.postponed.borrow().len() == self.attempts.borrow().len() {
            return self.review(session, inventory, &[]);
        }
        match write::run_on(session, inventory, self).await {
            Err(failure) if failure.exit() == Exit::Interrupted => return Err(failure),
            Err(failure) => session.ui.fail(&failure),
            Ok(_) => {}
        }
        session.interrupt.check()
    }

    fn jobs(&self, session: &Session, inventory: &Inventory) -> Vec<Job> {
        let request = PortRequest { api: self.args.api, ..PortRequest::default() };
        PortPlanner::new(&Fabric::new(inventory), &session.scope).sync(&request, self.args.native)
    }

    /// Keeps a job that fails from being tried and reported again at every change in the cluster.
    fn postpone_repeats(&self, jobs: &[Job]) {
        let mut earlier = self.attempts.take();
        let mut attempts = self.attempts.borrow_mut();
        let mut postponed = self.postponed.borrow_mut();
        postponed.clear();
        for job in jobs {
            let is_accepted = |code| self.args.writing.allow.contains(code);
            let risks = job.risks().filter(|risk| !is_accepted(&risk.code)).map(|risk| risk.problem.clone());
            let obstacles = Vec::from_iter(risks.chain(job.refusal.as_ref().map(Failure::to_string)));
            let description = format!("{}: {}", job.summary, obstacles.join("; "));
            let may_pass = obstacles.is_empty() && self.args.writing.yes && !self.args.writing.is_dry_run();
            let attempt = match earlier.remove(&job.subject).filter(|it| it.description == description) {
                Some(last) if last.pause.is_none_or(|pause| last.made.elapsed() < pause) => {
                    postponed.insert(job.subject.clone());
                    last
                }
                last => {
                    let pause =
                        last.and_then(|it| it.pause).map_or(timeouts::scaled(FIRST_RETRY), |it| it * 2);
                    Attempt {
                        description,
                        made: Instant::now(),
                        pause: may_pass.then_some(pause.min(LONGEST_RETRY)),
                    }
                }
            };
            attempts.insert(job.subject.clone(), attempt);
        }
    }

    fn until_next_retry(&self) -> Duration {
        let attempts = self.attempts.borrow();
        let remaining = attempts.values().filter_map(|it| Some(it.pause?.saturating_sub(it.made.elapsed())));
        remaining.min().unwrap_or(LONGEST_RETRY).max(timeouts::scaled(FIRST_RETRY))
    }

    /// Shows the remarks that the last pass did not have.
    fn remark(&self, session: &Session, remarks: Vec<String>) {
        let shown = self.remarks.replace(remarks.clone());
        remarks
            .into_iter()
            .filter(|remark| !shown.contains(remark))
            .for_each(|remark| session.ui.say(remark));
    }
}

impl WriteCommand for Sync<'_> {
    fn flags(&self) -> Flags<'_> {
        Flags { writing: &self.args.writing, waits: self.args.wait, without_controller: false, allowed: &[] }
    }

    fn needs(&self) -> Vec<Need<'_>> {
        vec![Need::Fabric]
    }

    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>> {
        let mut jobs = self.jobs(session, inventory);
        jobs.retain(|job| !self.postponed.borrow().contains(&job.subject));
        Ok(jobs)
    }

    fn review(&self, session: &Session, inventory: &Inventory, jobs: &[Job]) -> Result<()> {
        let fabric = Fabric::new(inventory);
        let planner = PortPlanner::new(&fabric, &session.scope);
        let unknown = words::some_of(planner.hosts_with_unknown_needs().map(|it| it.object.key.path()), 8);
        let unknown = (!unknown.is_empty()).then(|| {
            format!(
                "The VLANs that these claimed hosts need are not all known, because their data templates were not \
                 found, have variables, or name unknown NICs: {unknown}."
            )
        });
        let mut remarks =
            Vec::from_iter(unknown.into_iter().chain(boot_nic_warning(session, &planner.tenancy)));
        let left = words::some_of(
            planner.hosts_left_in_provisioning_vlan().iter().map(|it| it.object.key.path()),
            8,
        );
        if !left.is_empty() {
            remarks.push(format!(
                "The boot NICs of these claimed hosts stay in the provisioning VLAN, unlike those of other hosts \
                 with the same data template: {left}. Move each with `switch-port set` once it is provisioned."
            ));
        }
        if !fabric.hosts.iter().any(|host| host.is_in(&session.scope)) {
            remarks.push(format!("There is no BareMetalHost {}. {CHECK_SELECTION}", session.scope.place()));
        }
        if jobs.is_empty() && self.postponed.borrow().is_empty() {
            let watching = if self.args.watch { " Watching for changes." } else { "" };
            remarks.push(format!(
                "No switch port {} needs a change{}.{watching}",
                session.scope.place(),
                inventory.caveat()
            ));
        }
        self.remark(session, remarks);
        Ok(())
    }
}
