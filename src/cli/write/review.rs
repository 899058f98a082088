//! Shows a plan and its predicted result, and asks the user to accept the plan and its risks.

use super::risks::{self, AcceptedRisks, is_pending};
use crate::advice::{Result, refusal, words};
use crate::apply::Run;
use crate::cli::flags::Writing;
use crate::cli::session::Session;
use crate::guard::{self, Forecast, PredictedRisk};
use crate::inventory::KnownAddresses;
use crate::plan::{Job, Step};
use crate::ui::preview::{self, Destination};
use crate::ui::{self, Format, prompt};

pub struct Review<'a> {
    pub session: &'a Session<'a>,
    pub known_addresses: &'a KnownAddresses<'a>,
    pub writing: &'a Writing,
}

impl Review<'_> {
    /// Shows the preview and asks. Afterwards, the user has accepted each run that is still due, with its
    /// risks.
    pub fn show_and_ask(
        &self,
        runs: &mut [Run],
        forecast: &mut Forecast,
        consent: &mut AcceptedRisks,
    ) -> Result<()> {
        let Self { session, known_addresses, writing } = *self;
        let ui = session.ui;
        let in_full = writing.output == Some(Format::Wide);
        let steps = || runs.iter().filter(|run| is_pending(run)).flat_map(|run| &run.job.steps);
        let allocates = steps().any(|step| step.is_live() || matches!(step, Step::HandOver(_)));
        let has_steps = steps().next().is_some();
        let writes_live = has_steps && session.api.is_some() && (session.manifests.is_none() || allocates);
        let may_ask = session.api.is_some() && !writing.yes && !writing.is_dry_run() && ui.can_prompt();

        let destination = self.destination(allocates);
        let is_long = has_steps && preview::show(ui, &jobs_with_work(runs), forecast, destination, in_full)?;
        let is_open = |risk: &PredictedRisk| may_ask && risk.can_be_allowed();
        risks::skip_risky_runs(session, known_addresses, runs, forecast, |risk| {
            consent.covers(risk) || is_open(risk)
        })?;
        ui::forecast::show_findings(ui, &forecast.findings, in_full);
        session.warn_of_blind_spots(known_addresses.inventory());
        ui::forecast::show_allowed(ui, forecast.risks.iter().filter(|risk| consent.covers(risk)), in_full);
        if !runs.iter().any(is_pending) {
            return Ok(());
        }
        let left_out =
            Vec::from_iter(runs.iter().filter(|run| run.failure.is_some()).map(|run| &run.job.name));
        if !left_out.is_empty() {
            ui.warn(format!(
                "The changes to {} will be skipped. The errors at the end say why.",
                words::some_of(left_out, 3)
            ));
        }
        if session.api.is_none() && allocates {
            ui.warn(
                "The addresses are allocated only in these files. Until you apply the files, the cluster can \
                 assign the same addresses to something else, and `kubectl apply` does not detect that. \
                 Just before you apply the files, compare them with the cluster: run `check` with the same -f \
                 flags and without --local.",
            );
        }
        let remaining = jobs_with_work(runs);
        if is_long && !remaining.is_empty() {
            preview::summary(ui, &remaining, destination)?;
        }

        let is_of_due_run =
            |risk: &PredictedRisk| risk.jobs.iter().any(|it| runs.get(*it).is_some_and(is_pending));
        let open =
            Vec::from_iter(forecast.risks.iter().filter(|it| !consent.covers(it) && is_of_due_run(it)));
        if !open.is_empty() {
            ui::forecast::show_risks(ui, open.iter().copied(), in_full);
            let codes = words::list(guard::codes(open.iter().copied()));
            let risks = if open.len() == 1 { "risk" } else { "risks" };
            if ui.confirm(&format!("Accept the {risks} above ({codes}) and apply these changes?"))? {
                consent.accept(open);
                return Ok(());
            }
            risks::skip_risky_runs(session, known_addresses, runs, forecast, |risk| consent.covers(risk))?;
            let rest = runs.iter().filter(|run| is_pending(run)).count();
            if rest == 0 || session.manifests.is_some() {
                return Err(prompt::declined());
            }
            return self.ask(&format!("Apply only the {} without a risk?", words::count(rest, "change")));
        }
        if writes_live && !writing.yes && !writing.is_dry_run() {
            return self.ask("Apply these changes?");
        }
        Ok(())
    }

    fn destination(&self, allocates: bool) -> Destination<'_> {
        match (&self.session.api, &self.session.manifests) {
            (Some(api), None) => Destination::Cluster { context: &api.context },
            (Some(api), Some(_)) if allocates => Destination::FilesAndCluster { context: &api.context },
            _ => Destination::Files,
        }
    }

    fn ask(&self, question: &str) -> Result<()> {
        let ui = self.session.ui;
        if !ui.can_prompt() {
            return Err(refusal!("there is no terminal to ask for confirmation, so nothing was written")
                .hint("To apply these changes without confirmation, pass -y (--yes)."));
        }
        ui.confirm(question)?.then_some(()).ok_or_else(prompt::declined)
    }
}

fn jobs_with_work(runs: &[Run]) -> Vec<&Job> {
    runs.iter().filter(|run| run.has_work()).map(|run| &run.job).collect()
}
