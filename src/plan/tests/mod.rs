//! Plans for bare metal.

mod links;
mod pins;
mod restoring;

use serde_json::{Value, json};

use super::*;
use crate::fixture::metal3::*;
use crate::fixture::*;
use crate::inventory::Ledger;

fn jobs(rack: &Rack, plan: impl FnOnce(&mut Allocator) -> Result<Vec<Job>>) -> Result<Vec<Job>> {
    let inventory = rack.inventory();
    let jobs = plan(&mut Allocator::new(&Ledger::new(&inventory), false))?;
    Failure::unless_empty(refusals(&jobs)).map(|()| jobs)
}

#[track_caller]
fn assert_refused(result: Result<Vec<Job>>, why: &str) {
    let Err(failure) = result else { panic!("it was not refused for {why:?}") };
    assert_has(format!("{failure}\n{}", sentences(failure.details.iter().chain(&failure.hints))), why);
}

fn steps(jobs: &[Job]) -> Vec<Step> {
    jobs.iter().flat_map(|job| job.expected_steps().unwrap().0).collect()
}

/// The objects that are created or edited, as they will be.
fn written(jobs: &[Job]) -> Vec<Value> {
    let document = |step| match step {
        Step::Create(draft) => Some(draft.document),
        Step::Edit(edit) => Some(edit.after()),
        _ => None,
    };
    steps(jobs).into_iter().filter_map(document).collect()
}

fn warnings(jobs: &[Job]) -> String {
    let notes = jobs.iter().flat_map(|job| &job.notes);
    sentences(notes.filter_map(|note| if let Note::Warning(hint) = note { Some(hint) } else { None }))
}
