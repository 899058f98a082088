//! From an intent and an inventory to ordered steps, or a refusal. Does no I/O.

mod allocation;
mod allocator;
mod answer;
mod boot;
pub mod claim;
pub mod create_pool;
pub mod endpoint;
pub mod grow;
pub mod ownership;
pub mod pin;
pub mod ports;
mod proof;
pub mod release;
pub mod reserve;
mod shown;
mod step;
pub mod template;
#[cfg(test)]
pub mod tests;

pub use allocation::{AddressChoice, Allocation, Assignments, expected_assignments};
pub use allocator::{Allocator, Consumer};
pub use proof::Ground;
pub use step::{HandOver, Release, Step};

use crate::advice::{Code, Command, Failure, Hint, Note, Result, Risk, refusal, unusable, words};
use crate::inventory::{Check, Files, Group};
use crate::model::guest::changes::LinkIntent;
use crate::object::{Draft, Key, json};

/// Everything to do for one machine, claim, cluster or host. Jobs succeed or fail on their own.
#[derive(Default)]
pub struct Job {
    /// Gets the Event.
    pub subject: Key,
    /// Such as "machine edge-0".
    pub name: String,
    /// Such as "NIC 0 takes DHCP".
    pub summary: String,
    /// Ordered so that stopping anywhere is safe and a rerun finishes. Empty when it is already so.
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    /// For the summary of a long preview, each with how many it befalls.
    pub impacts: Vec<(Impact, usize)>,
    /// The addresses that earlier runs have allocated for it.
    pub held: Assignments,
    /// What the user has asked for on the NICs or links that it changes.
    pub intents: Vec<LinkIntent>,
    /// The groups whose machines it replaces.
    pub rollouts: Vec<StartedRollout>,
    /// It copies the settings of the running machines into their template.
    pub copies_machines: bool,
    /// What `--wait` waits for.
    pub follow: Vec<Check>,
    /// Why that cannot happen, however long it waits.
    pub obstacle: Option<String>,
    /// Objects whose creation is only tried, to see whether their controller would act.
    pub probes: Vec<Draft>,
    /// Together they restore what it replaces, for a command that offers that.
    pub undo: Option<Vec<Command>>,
    /// Set for a member of a selection that cannot be changed, which does not stop the others.
    pub refusal: Option<Failure>,
}

/// A MachineDeployment or control plane that a job makes replace its machines.
pub struct StartedRollout {
    pub group: Key,
    /// How messages name the group, which a ClusterClass may have yet to make.
    pub name: String,
    /// The pools that its template did not use before.
    pub new_pools: Vec<Key>,
    /// The machine template that it has now, with the patches of its class.
    pub old_template: Draft,
    pub topology: Option<TopologyChange>,
}

/// What Cluster API will make of a change to a Cluster's topology or its ClusterClass.
pub struct TopologyChange {
    pub cluster: Key,
    /// Stands for the group in findings about the topology.
    pub member: Key,
    /// As it is now, or as it will first be made.
    pub group: Group,
    /// The machine template that the group will be given.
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

    /// Blocks the job until `--allow` names the code, also if the job has no steps. So a job that finds
    /// everything already done must not raise one.
    pub fn risk(&mut self, code: Code, problem: impl Into<String>, cure: impl Into<Hint>) {
        self.notes.push(Note::risk(code, problem, cure));
    }

    pub fn risks(&self) -> impl Iterator<Item = &Risk> {
        self.notes.iter().filter_map(|note| if let Note::Risk(risk) = note { Some(risk) } else { None })
    }

    pub fn estimate(&mut self, text: impl Into<Hint>) {
        self.notes.push(Note::Estimate(text.into()));
    }

    /// Refuses an edit that would write over text which it has taken for an empty list or map.
    pub fn check_lossless(&self) -> Result<()> {
        for step in self.expected_steps()?.0 {
            if let Step::Edit(edit) = step
                && let Some(path) = json::overwritten_text(&edit.before, &edit.after())
            {
                let field = path.trim_start_matches('.');
                return Err(refusal!("{field} of {} is text, not a list or map", edit.key)
                    .hint("fill in its variable first"));
            }
        }
        Ok(())
    }

    /// The steps as they will be if every address turns out to be the one that is free now.
    pub fn expected_steps(&self) -> Result<(Vec<Step>, Assignments)> {
        self.expand(self.held.clone())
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
                Step::Answered(claim, given) => drop(assignments.insert(claim.clone(), given.clone())),
                _ => {}
            }
            steps.push(step);
        }
        Ok((steps, assignments))
    }
}

/// Refuses to edit, or draw on, an object that the files define in more than one way.
pub fn check_unambiguous(jobs: &[Job], files: &Files) -> Result<()> {
    for job in jobs.iter().filter(|job| !files.conflicts.is_empty() && job.refusal.is_none()) {
        let (steps, _) = job.expected_steps()?;
        let touches = |key: &&Key| {
            let draws = |step: &Step| matches!(step, Step::Allocate(all) if all.iter().any(|it| it.pool.key() == *key));
            job.subject == **key || steps.iter().any(|step| step.written_object() == Some(key) || draws(step))
        };
        if let Some(key) = files.conflicts.iter().find(touches) {
            let places = words::some_of(files.places(key), 3);
            return Err(unusable!("{key} is defined differently at {places}")
                .hint("name only the files of one site with -f"));
        }
    }
    Ok(())
}

/// Each with the name of its job.
pub fn refusals(jobs: &[Job]) -> Vec<Failure> {
    jobs.iter().filter_map(|job| Some(job.refusal.clone()?.about(&job.name))).collect()
}
