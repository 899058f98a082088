//! Plans, as pure functions.

mod classes;
mod consequences;
mod links;
mod preallocations;
mod restoring;
mod rollouts;

use serde_json::{Value, json};

use super::*;
use crate::diagnose::Finding;
use crate::fixture::metal3::*;
use crate::fixture::*;
use crate::guard;
use crate::inventory::{Inventory, KnownAddresses};
use crate::object::{Name, Scope};

fn jobs(rack: &Rack, plan: impl FnOnce(&mut Allocator) -> Result<Vec<Job>>) -> Result<Vec<Job>> {
    let inventory = rack.inventory();
    let jobs = plan(&mut Allocator::new(&KnownAddresses::new(&inventory), false))?;
    Failure::unless_empty(refusals(&jobs)).map(|()| jobs)
}

#[track_caller]
pub fn assert_refused(result: Result<Vec<Job>>, why: &str) {
    let Err(failure) = result else { panic!("it was not refused for {why:?}") };
    assert_has(format!("{failure}\n{}", sentences(failure.details.iter().chain(&failure.hints))), why);
}

pub fn steps(jobs: &[Job]) -> Vec<Step> {
    jobs.iter().flat_map(|job| job.expected_steps().unwrap().0).collect()
}

/// The objects that are created or edited, as they will be.
pub fn written(jobs: &[Job]) -> Vec<Value> {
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

/// `template KIND/NAME` in namespace `t`, with a pool or else DHCP for each NIC.
pub fn set_template(
    objects: &[Value],
    group: &str,
    nics: &[(usize, &str)],
    whole_class: bool,
) -> Result<Vec<Job>> {
    let setting = |&(index, source): &(usize, &str)| {
        let source = match source {
            "dhcp" => claim::IpConfiguration::Dhcp(claim::Dhcp::V4),
            pool => claim::IpConfiguration::Pools(vec![Name::bare(pool)], Vec::new()),
        };
        (Some(claim::NicName::Index(index)), source.into())
    };
    let settings = nics.iter().map(setting).collect();
    let request = template::TemplateRequest {
        from_machines: false,
        group: group.parse().unwrap(),
        settings,
        whole_class,
    };
    let inventory = inventory(objects);
    let scope = Scope { cluster: Some("c".into()), ..Scope::of("t") };
    Ok(vec![template::plan(&Allocator::new(&KnownAddresses::new(&inventory), false), &scope, &request)?])
}

/// The risks of some jobs with their codes and hints, then the other findings, then the estimates.
pub fn forecast_text(inventory: &Inventory, jobs: &[Job]) -> String {
    let numbered = Vec::from_iter(jobs.iter().enumerate());
    let forecast = guard::forecast(&KnownAddresses::new(inventory), &numbered, false).unwrap();
    let line =
        |label: &str, it: &Finding| format!("{label} {}: {} {}\n", it.code, it.message, sentences(&it.hints));
    let risks = forecast.risks.iter().map(|risk| line("risk", &risk.finding));
    let findings = forecast.findings.iter().map(|finding| line("finding", finding));
    risks.chain(findings).chain(forecast.estimates).collect()
}

/// The objects once the jobs are done.
fn applied(objects: &[Value], jobs: &[Job]) -> Vec<Value> {
    let written = written(jobs);
    let mut all = objects.to_vec();
    all.retain(|object| written.iter().all(|new| key(new) != key(object)));
    [all, written].concat()
}

pub fn notes(jobs: &[Job]) -> String {
    let notes = jobs.iter().flat_map(|job| &job.notes);
    let hints = notes.map(|note| match note {
        Note::Effect(hint) | Note::Estimate(hint) | Note::Warning(hint) => hint.clone(),
        Note::Risk(risk) => format!("{} [{}]", risk.problem, risk.code).into(),
    });
    sentences(&Vec::from_iter(hints))
}
