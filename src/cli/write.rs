//! The way of every writing command: check, show, ask, apply, report.

use futures::future::LocalBoxFuture;

use super::flags::{DryRun, Recording, Writing};
use super::session::Session;
use crate::apply::{Observer, Run, Runner};
use crate::failure::{Exit, Failure, Result};
use crate::inventory::{Inventory, Ledger};
use crate::object::Key;
use crate::plan::{Job, Note, Step};
use crate::timeouts::Timeouts;
use crate::ui::results::Report;
use crate::ui::{Format, Ui, preview, prompt};
use crate::{interrupt, manifest, words};

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub wait: bool,
    pub recording: Recording,
    /// For jobs whose refusals rest on other objects than those that they change.
    pub replan: Option<Replan<'a>>,
}

/// Reads the cluster again, and plans the same request.
pub type Replan<'a> = &'a dyn Fn() -> LocalBoxFuture<'a, Result<Vec<Job>>>;

/// Carries out the jobs, and prints the result.
pub async fn execute(
    session: &Session<'_>,
    inventory: &Inventory,
    jobs: Vec<Job>,
    writing: &Writing,
    options: Options<'_>,
) -> Result<Exit> {
    let runs = carry_out(session, inventory, jobs, writing, options).await?;
    report(session, &runs, writing)
}

/// Everything but the result, for a command that prints its own.
pub async fn carry_out(
    session: &Session<'_>,
    inventory: &Inventory,
    jobs: Vec<Job>,
    writing: &Writing,
    options: Options<'_>,
) -> Result<Vec<Run>> {
    let ui = session.ui;
    let without_controller = options.recording.without_controller;
    let observer = Terminal { ui, without_controller, may_ask: !writing.yes && ui.can_prompt() };
    let runner = Runner {
        api: session.api.as_ref(),
        inventory,
        manifests: session.manifests.as_ref(),
        observer: &observer,
        timeouts: Timeouts::new(writing.timeout, without_controller),
    };
    let mut runs: Vec<_> = jobs.into_iter().map(Run::new).collect();
    if writing.dry_run != Some(DryRun::Client) {
        runner.rehearse(&mut runs).await;
        ui.end();
    }
    let idle =
        runs.iter().filter(|run| run.failure.is_none() && !run.has_work()).flat_map(|run| &run.job.notes);
    idle.for_each(|note| {
        if let Note::Warning(text) = note {
            ui.warn(text)
        }
    });
    // A filter's output is all or nothing.
    let is_doomed = session.manifests.is_some() && runs.iter().any(|run| run.failure.is_some());
    if is_doomed {
        Failure::unless_empty(
            runs.iter().filter_map(|run| Some(run.failure.clone()?.about(&run.job.name))).collect(),
        )?;
    }
    if runs.iter().any(Run::has_work) && show_and_ask(session, inventory, &runs, writing)? {
        check_still_free(session, inventory, &mut runs).await?;
        if let Some(replan) = options.replan {
            check_still_planned(replan, &mut runs).await?;
            ui.end();
        }
    }
    if !writing.is_dry_run() {
        interrupt::defer(true);
        runner.apply(&mut runs).await;
        if options.wait && interrupt::check().is_ok() {
            runner.follow(&mut runs).await;
        }
        interrupt::defer(false);
        ui.end();
    }
    Ok(runs)
}

/// A question may stay open for minutes, in which somebody else can start to use an address.
async fn check_still_free(session: &Session<'_>, planned: &Inventory, runs: &mut [Run]) -> Result<()> {
    let takes_addresses = |run: &Run| {
        !run.job.new_addresses.is_empty() || run.job.steps.iter().any(|step| matches!(step, Step::Secure(_)))
    };
    if runs.iter().any(takes_addresses) {
        let current = session.load_for_write(&[], &[]).await?;
        let (planned, current) = (Ledger::new(planned), Ledger::new(&current));
        for run in runs.iter_mut().filter(|run| run.has_work()) {
            run.failure = run.job.check_still_free(&planned, &current).err();
        }
    }
    Ok(())
}

async fn check_still_planned(replan: Replan<'_>, runs: &mut [Run]) -> Result<()> {
    let since = |failure: Failure| failure.about("since the preview");
    let jobs = replan().await.map_err(since)?;
    for run in runs.iter_mut().filter(|run| run.has_work()) {
        run.failure = match jobs.iter().find(|job| job.subject == run.job.subject) {
            Some(job) => job.refusal.clone().map(since),
            None => Some(since(Failure::refused("it has changed, and is no longer selected"))),
        };
    }
    Ok(())
}

/// Returns whether the user was asked.
fn show_and_ask(session: &Session, inventory: &Inventory, runs: &[Run], writing: &Writing) -> Result<bool> {
    let ui = session.ui;
    let jobs: Vec<_> = runs.iter().filter(|run| run.has_work()).map(|run| &run.job).collect();
    let records = jobs
        .iter()
        .flat_map(|job| &job.steps)
        .any(|step| matches!(step, Step::Secure(_) | Step::Release(_) | Step::HandOver(_)));
    let place = match (&session.api, &session.manifests) {
        (Some(api), None) => format!("in context {}", api.context),
        (Some(api), Some(_)) if records => format!("to the files, with records in context {}", api.context),
        _ => "to the files".to_owned(),
    };
    preview::show(ui, &jobs, &place, writing.output == Some(Format::Wide))?;
    session.warn_of_blind_spots(inventory);
    let left_out = runs.iter().filter(|run| run.failure.is_some()).map(|run| &run.job.name);
    if left_out.clone().next().is_some() {
        ui.warn(&format!("Left out, for reasons given at the end: {}", words::some_of(left_out, 3)));
    }
    if session.api.is_none() && records {
        ui.warn("Nothing is reserved yet: the new records count only once they are applied, and nothing checks them then.");
    }
    let writes_live = session.api.is_some() && (session.manifests.is_none() || records);
    match (writes_live && !writing.yes && !writing.is_dry_run(), ui.can_prompt()) {
        (false, _) => Ok(false),
        (true, true) => ui.confirm("Apply these changes?")?.then_some(true).ok_or_else(prompt::declined),
        (true, false) => Err(Failure::refused("there is no terminal to ask on, so nothing was written")
            .hint("pass -y (--yes) to apply these changes")),
    }
}

pub fn report(session: &Session, runs: &[Run], writing: &Writing) -> Result<Exit> {
    let (ui, report) = (session.ui, Report::new(runs, writing.is_dry_run()));
    match &session.manifests {
        Some(manifests) => {
            ui.show(&report.lines());
            if report.exit() == Exit::Done && !writing.is_dry_run() {
                let format = match writing.output {
                    Some(Format::Json) => manifest::Format::Json,
                    Some(Format::Yaml) => manifest::Format::Yaml,
                    Some(Format::Wide) | None => manifest::Format::AsRead,
                };
                ui.bytes(&manifests.borrow().render(format)?);
            }
        }
        None if ui.structured(writing.output, &report) => {}
        None => ui.data(&report.lines()),
    }
    report.explain(ui);
    Ok(report.exit())
}

struct Terminal<'a> {
    ui: &'a Ui,
    without_controller: bool,
    may_ask: bool,
}

impl Observer for Terminal<'_> {
    fn begin(&self, activity: &str, total: usize) {
        self.ui.begin(activity, total);
    }

    fn advance(&self) {
        self.ui.advance();
    }

    fn warn(&self, text: &str) {
        self.ui.warn(text);
    }

    fn may_answer(&self, pools: &[&Key]) -> Result<bool> {
        if self.without_controller || self.may_ask {
            self.ui.warn(&format!(
                "The controller of {} has not answered. Answering in its place is safe only if it is stopped; if it is merely slow, it could give out the same address.",
                words::some_of(pools, 3)
            ));
        }
        Ok(self.without_controller || self.may_ask && self.ui.confirm("Answer in its place?")?)
    }
}
