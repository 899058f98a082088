//! Turns a request and an inventory into ordered steps, or into a refusal. Does no I/O.

mod allocation;
mod allocator;
mod boot;
pub mod claim;
pub mod create_pool;
pub mod endpoint;
mod fulfil;
pub mod grow;
pub mod ownership;
pub mod ports;
pub mod preallocation;
mod proof;
pub mod release;
mod replan;
pub mod reserve;
mod step;
mod stored_reason;
pub mod template;
#[cfg(test)]
pub mod tests;

pub use allocation::{AddressChoice, Allocation, Assignments, expected_assignments};
pub use allocator::{Allocator, Consumer};
pub use proof::DeletionReason;
pub use step::{HandOver, Release, Step};

use crate::advice::{Code, Command, Failure, Hint, Note, Result, Risk, refusal, unusable, words};
use crate::inventory::{Check, Files, MachineGroup};
use crate::model::guest::changes::LinkIntent;
use crate::object::{Draft, Edit, Key, json};

/// Everything to do for one Machine, claim, Cluster, pool or host. Each job succeeds or fails on its own.
#[derive(Default)]
pub struct Job {
    /// The object that the job is about, and that gets the Event.
    pub subject: Key,
    /// How messages name the job, such as "Machine prod/edge-0".
    pub name: String,
    /// The change in a few words, such as "NIC 0 uses DHCP". Both the preview and the result show it.
    pub summary: String,
    /// The steps, in an order that makes it safe to stop anywhere and lets a rerun finish. Empty if there is
    /// nothing to change.
    pub steps: Vec<Step>,
    /// Whether stopping between two steps would do harm, so that the first Ctrl-C lets a started job finish.
    pub must_finish: bool,
    /// The objects whose edits are taken back if a later step fails.
    pub all_or_none: Vec<Key>,
    pub notes: Vec<Note>,
    /// The impacts for the summary of a long preview, each with the number of objects that it affects.
    pub impacts: Vec<(Impact, usize)>,
    /// The addresses that earlier runs have allocated for the subject.
    pub already_allocated: Assignments,
    /// What the user has asked for on the NICs or links that the job changes.
    pub intents: Vec<LinkIntent>,
    /// The MachineDeployments and control planes whose Machines the job replaces.
    pub rollouts: Vec<StartedRollout>,
    /// Whether the job copies the settings of the running Machines into their template.
    pub copies_machines: bool,
    /// What `--wait` waits for.
    pub follow: Vec<Check>,
    /// Why the conditions in `follow` cannot be met, however long `--wait` waits.
    pub obstacle: Option<String>,
    /// Objects that are created only as a dry run, to see whether their controller would act.
    pub probes: Vec<Draft>,
    /// The commands that restore the previous setting, if the command offers an undo.
    pub undo: Option<Vec<Command>>,
    /// Why this member of a selection cannot be changed. The other jobs still run.
    pub refusal: Option<Failure>,
}

/// A rolling update of a MachineDeployment or control plane that a job starts.
pub struct StartedRollout {
    pub group: Key,
    /// How messages name the MachineDeployment or control plane, which may not have been created from its
    /// ClusterClass yet.
    pub name: String,
    /// The pools that the machine template did not use before.
    pub new_pools: Vec<Key>,
    /// The current machine template, with the patches of the ClusterClass applied.
    pub old_template: Draft,
    pub topology: Option<TopologyChange>,
}

/// What Cluster API will make of a change to a Cluster's topology or its ClusterClass.
pub struct TopologyChange {
    pub cluster: Key,
    /// The key that stands for the MachineDeployment or control plane in findings about the topology.
    pub member: Key,
    /// The MachineDeployment or control plane as it is now, or as it will first be created.
    pub group: MachineGroup,
    /// The machine template that the MachineDeployment or control plane will get.
    pub template: Draft,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Boot,
    Replacement,
    ControlPlaneStart,
    TrafficDrop,
}

impl Job {
    pub fn new(subject: &Key, name: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { subject: subject.clone(), name: name.into(), summary: summary.into(), ..Self::default() }
    }

    pub fn refused(self, failure: Failure) -> Self {
        Self { refusal: Some(failure), ..self }
    }

    /// Adds an edit to the job's edit of the same object, or else as the first step.
    pub fn edit_first(&mut self, edit: Edit) {
        let same_object = self.steps.iter_mut().find_map(|step| match step {
            Step::Edit(other) if other.key == edit.key => Some(other),
            _ => None,
        });
        match same_object {
            Some(other) => *other = other.clone().merged_with(edit),
            None => drop(self.steps.splice(0..0, Step::edit(edit))),
        }
    }

    pub fn effect(&mut self, text: impl Into<Hint>) {
        self.notes.push(Note::Effect(text.into()));
    }

    pub fn warn(&mut self, text: impl Into<Hint>) {
        self.notes.push(Note::Warning(text.into()));
    }

    pub fn warn_of_all(&mut self, texts: impl IntoIterator<Item: Into<Hint>>) {
        texts.into_iter().for_each(|text| self.warn(text));
    }

    pub fn suggest(&mut self, text: impl Into<String>, command: Command) {
        self.warn(Hint::run(text, command));
    }

    /// Blocks the job until `--allow` names the code, even if the job has no steps. So a job that has nothing
    /// to change must not add a risk.
    pub fn risk(&mut self, code: Code, problem: impl Into<String>, advice: impl Into<Hint>) {
        self.notes.push(Note::risk(code, problem, advice));
    }

    pub fn risks(&self) -> impl Iterator<Item = &Risk> {
        self.notes.iter().filter_map(|note| if let Note::Risk(risk) = note { Some(risk) } else { None })
    }

    pub fn estimate(&mut self, text: impl Into<Hint>) {
        self.notes.push(Note::Estimate(text.into()));
    }

    /// Refuses an edit that would overwrite a string, such as a variable, that was read as an empty list or
    /// map.
    pub fn ensure_no_string_is_overwritten(&self) -> Result<()> {
        for step in self.expected_steps()?.0 {
            if let Step::Edit(edit) = step
                && let Some(path) = json::overwritten_text(&edit.before, &edit.after())
            {
                let field = path.trim_start_matches('.');
                return Err(refusal!(
                    "{field} of {} is a string where a list or map is expected, and the change would \
                     overwrite it",
                    edit.key
                )
                .hint("If the string is a variable, replace it with its value first."));
            }
        }
        Ok(())
    }

    /// The steps as they will be if each next free address is still free when the job runs.
    pub fn expected_steps(&self) -> Result<(Vec<Step>, Assignments)> {
        self.expand(self.already_allocated.clone())
    }

    /// The steps as they were with the addresses that a run allocated.
    pub fn steps_given(&self, assignments: &Assignments) -> Result<Vec<Step>> {
        Ok(self.expand(assignments.clone())?.0)
    }

    fn expand(&self, mut assignments: Assignments) -> Result<(Vec<Step>, Assignments)> {
        let mut steps = Vec::new();
        let mut pending: Vec<_> = self.steps.iter().rev().cloned().collect();
        while let Some(step) = pending.pop() {
            match &step {
                Step::WithAssignments(build) => {
                    pending.extend(build(&assignments)?.into_iter().rev());
                    continue;
                }
                Step::Allocate(allocations) => {
                    assignments = expected_assignments(allocations).into_iter().chain(assignments).collect()
                }
                Step::Bound(claim, given) => drop(assignments.insert(claim.clone(), given.clone())),
                _ => {}
            }
            steps.push(step);
        }
        Ok((steps, assignments))
    }
}

/// Refuses to edit an object, or to allocate from a pool, that the files define in more than one way.
pub fn check_unambiguous(jobs: &[Job], files: &Files) -> Result<()> {
    for job in jobs.iter().filter(|job| !files.conflicts.is_empty() && job.refusal.is_none()) {
        let (steps, _) = job.expected_steps()?;
        let touches = |key: &&Key| {
            let pool_uses = |step: &Step| match step {
                Step::Allocate(all) => all.iter().any(|it| it.pool.key() == *key),
                _ => false,
            };
            job.subject == **key
                || steps.iter().any(|step| step.written_object() == Some(key) || pool_uses(step))
        };
        if let Some(key) = files.conflicts.iter().find(touches) {
            let places = words::some_of(files.places(key), 3);
            return Err(unusable!("{key} has conflicting definitions at {places}")
                .hint("Use -f to select only the files of one management cluster."));
        }
    }
    Ok(())
}

/// The refusals of the jobs, each prefixed with its job's name.
pub fn refusals(jobs: &[Job]) -> Vec<Failure> {
    jobs.iter().filter_map(|job| Some(job.refusal.clone()?.about(&job.name))).collect()
}
