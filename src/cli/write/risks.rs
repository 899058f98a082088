//! Keeps a job from running while it has a risk that nobody has accepted.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use crate::advice::{Code, Result};
use crate::apply::Run;
use crate::cli::session::Session;
use crate::guard::{self, Forecast, NumberedJob, PredictedRisk};
use crate::inventory::KnownAddresses;
use crate::object::Key;

/// The risks that the user has accepted.
pub struct AcceptedRisks {
    /// The codes given with `--allow`.
    codes: Vec<Code>,
    /// The risks accepted at the prompt, which covers only the risks that it showed.
    accepted_at_prompt: HashSet<(Code, Key)>,
}

impl AcceptedRisks {
    pub fn new(codes: Vec<Code>) -> Self {
        Self { codes, accepted_at_prompt: HashSet::new() }
    }

    pub fn accept<'a>(&mut self, risks: impl IntoIterator<Item = &'a PredictedRisk>) {
        self.accepted_at_prompt
            .extend(risks.into_iter().map(|risk| (risk.finding.code, risk.finding.object.clone())));
    }

    pub fn covers(&self, risk: &PredictedRisk) -> bool {
        let was_accepted_at_prompt =
            self.accepted_at_prompt.contains(&(risk.finding.code, risk.finding.object.clone()));
        risk.can_be_allowed() && (was_accepted_at_prompt || self.codes.contains(&risk.finding.code))
    }
}

/// Whether a run would write something, or tell the user something on which it is risky to act.
pub fn is_pending(run: &Run) -> bool {
    run.has_work() || run.failure.is_none() && run.job.risks().next().is_some()
}

fn pending_jobs(runs: &[Run]) -> Vec<NumberedJob<'_>> {
    let due = runs.iter().enumerate().filter(|(_, run)| is_pending(run));
    due.map(|(number, run)| (number, &run.job)).collect()
}

/// Predicts the result of the runs that are due.
pub fn forecast(session: &Session, known_addresses: &KnownAddresses, runs: &[Run]) -> Result<Forecast> {
    let started = Instant::now();
    let forecast = guard::forecast(known_addresses, &pending_jobs(runs), session.manifests.is_some());
    session.trace(format!("judged the result in {} ms", started.elapsed().as_millis()));
    forecast
}

/// Makes `--wait` give up at once on a rolling update whose first new Machine can never boot.
pub fn note_obstacles(runs: &mut [Run], forecast: &Forecast) {
    for risk in forecast.risks.iter().filter(|risk| risk.finding.code == Code::TemplateUnaddressed) {
        for number in &risk.jobs {
            if let Some(run) = runs.get_mut(*number) {
                run.job.obstacle.get_or_insert_with(|| risk.finding.sentence());
            }
        }
    }
}

/// Fails each run that has a risk which `is_accepted` rejects. The remaining runs are then judged again,
/// because one job's result may have relied on a job that is now left out. The forecast is updated.
pub fn skip_risky_runs(
    session: &Session,
    known_addresses: &KnownAddresses,
    runs: &mut [Run],
    forecast: &mut Forecast,
    is_accepted: impl Fn(&PredictedRisk) -> bool,
) -> Result<()> {
    loop {
        let is_open = |risk: &&mut PredictedRisk| {
            !is_accepted(risk) && risk.jobs.iter().all(|number| runs.get(*number).is_some_and(is_pending))
        };
        let open = forecast.risks.iter_mut().filter(is_open);
        guard::narrow_shortages(known_addresses, &pending_jobs(runs), session.manifests.is_some(), open)?;
        let mut by_run: BTreeMap<usize, Vec<&PredictedRisk>> = BTreeMap::new();
        for risk in forecast.risks.iter().filter(|risk| !is_accepted(risk)) {
            for number in risk.jobs.iter().filter(|number| runs.get(**number).is_some_and(is_pending)) {
                by_run.entry(*number).or_default().push(risk);
            }
        }
        if by_run.is_empty() {
            return Ok(());
        }
        for (number, risks) in by_run {
            if let Some(run) = runs.get_mut(number) {
                run.failure = Some(guard::refusal(&risks));
            }
        }
        if !runs.iter().any(is_pending) {
            return Ok(());
        }
        let rest = self::forecast(session, known_addresses, runs)?;
        let is_of_left_out = |number: &usize| !runs.get(*number).is_some_and(is_pending);
        forecast.risks.retain(|risk| !is_accepted(risk) && risk.jobs.iter().any(is_of_left_out));
        forecast.risks.extend(rest.risks);
        forecast.findings = rest.findings;
        forecast.estimates = rest.estimates;
    }
}
