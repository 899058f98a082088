//! The way of every writing command: check, show, ask, apply, report.

use std::collections::HashMap;

use super::flags::{DryRun, Recording, Writing};
use super::session::Session;
use crate::advice::{Exit, Failure, Note, Result, words};
use crate::apply::{Observer, Run, Runner};
use crate::inventory::Inventory;
use crate::manifest;
use crate::object::Key;
use crate::plan::{Job, Step};
use crate::store::timeouts::Timeouts;
use crate::ui::results::Report;
use crate::ui::{Format, Ui, preview, prompt};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub wait: bool,
    pub recording: Recording,
}

/// For a command that asks nothing of its own, and so reads and plans the same way both times.
pub async fn plan_and_execute(
    session: &Session<'_>,
    plan: impl AsyncFn() -> Result<(Inventory, Vec<Job>)>,
    writing: &Writing,
    options: Options,
) -> Result<Exit> {
    let (inventory, jobs) = plan().await?;
    execute(session, &inventory, jobs, async || Ok(plan().await?.1), writing, options).await
}

/// Carries out the jobs, and prints the result. `plan_again` reads the cluster and plans afresh.
pub async fn execute(
    session: &Session<'_>,
    inventory: &Inventory,
    jobs: Vec<Job>,
    plan_again: impl AsyncFn() -> Result<Vec<Job>>,
    writing: &Writing,
    options: Options,
) -> Result<Exit> {
    let runs = carry_out(session, inventory, jobs, plan_again, writing, options).await?;
    report(session, &runs, writing)
}

/// Everything but the result, for a command that prints its own.
pub async fn carry_out(
    session: &Session<'_>,
    inventory: &Inventory,
    jobs: Vec<Job>,
    plan_again: impl AsyncFn() -> Result<Vec<Job>>,
    writing: &Writing,
    options: Options,
) -> Result<Vec<Run>> {
    if options.wait && session.manifests.is_some() {
        return Err(Failure::unusable("--wait has nothing to follow with -f, which only prints the change")
            .hint("leave it out; once the manifests are applied, `status -w` follows them"));
    }
    let ui = session.ui;
    let without_controller = options.recording.without_controller;
    let observer = Terminal { ui, without_controller, may_ask: !writing.yes && ui.can_prompt() };
    let runner = Runner {
        api: session.api.as_ref(),
        inventory,
        manifests: session.manifests.as_ref(),
        observer: &observer,
        interrupt: session.interrupt,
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
            ui.warn(text.clone())
        }
    });
    check_whole(session, &runs)?;
    if runs.iter().any(Run::has_work) {
        show_and_ask(session, inventory, &runs, writing)?;
        // A question may stay open for minutes, in which anything can change.
        if ui.has_asked() && session.api.is_some() && !writing.is_dry_run() {
            let since = |failure: Failure| failure.about("since the preview");
            renew(&mut runs, plan_again().await.map_err(since)?, since);
            ui.end();
            check_whole(session, &runs)?;
        }
    }
    if !writing.is_dry_run() {
        session.interrupt.defer(true);
        runner.apply(&mut runs).await;
        if options.wait {
            runner.follow(&mut runs).await;
            super::diagnosis::add(session, &mut runs).await;
        }
        session.interrupt.defer(false);
        ui.end();
    }
    Ok(runs)
}

/// A filter's output is all or nothing.
fn check_whole(session: &Session, runs: &[Run]) -> Result<()> {
    let failures = runs.iter().filter_map(|run| Some(run.failure.clone()?.about(&run.job.name)));
    Failure::unless_empty(failures.filter(|_| session.manifests.is_some()).collect())
}

/// Puts in the place of each job that was shown its successor, if that does the same.
fn renew(runs: &mut [Run], jobs: Vec<Job>, since: impl Fn(Failure) -> Failure) {
    let mut by_subject: HashMap<Key, Vec<Job>> = HashMap::new();
    jobs.into_iter().for_each(|job| by_subject.entry(job.subject.clone()).or_default().push(job));
    for run in runs.iter_mut().filter(|run| run.has_work()) {
        let successor = by_subject
            .get_mut(&run.job.subject)
            .filter(|jobs| !jobs.is_empty())
            .map(|jobs| jobs.remove(jobs.iter().position(|job| job.summary == run.job.summary).unwrap_or(0)));
        let successor =
            successor.ok_or_else(|| Failure::overtaken("it has changed, and is no longer selected"));
        match successor.and_then(|job| job.check_is_as(&run.job).map(|()| job)) {
            Ok(job) => *run = Run::new(job),
            Err(failure) => run.failure = Some(since(failure)),
        }
    }
}

fn show_and_ask(session: &Session, inventory: &Inventory, runs: &[Run], writing: &Writing) -> Result<()> {
    let ui = session.ui;
    let jobs: Vec<_> = runs.iter().filter(|run| run.has_work()).map(|run| &run.job).collect();
    let records = jobs
        .iter()
        .flat_map(|job| &job.steps)
        .any(|step| step.is_live() || matches!(step, Step::HandOver(_)));
    let place = match (&session.api, &session.manifests) {
        (Some(api), None) => format!("in context {}", api.context),
        (Some(api), Some(_)) if records => format!("to the files, with records in context {}", api.context),
        _ => "to the files".to_owned(),
    };
    preview::show(ui, &jobs, &place, writing.output == Some(Format::Wide))?;
    session.warn_of_blind_spots(inventory);
    let left_out = runs.iter().filter(|run| run.failure.is_some()).map(|run| &run.job.name);
    if left_out.clone().next().is_some() {
        ui.warn(format!("Left out, for reasons given at the end: {}", words::some_of(left_out, 3)));
    }
    if session.api.is_none() && records {
        ui.warn("Nothing is reserved yet: the new records count only once they are applied, and nothing checks them then.");
    }
    let writes_live = session.api.is_some() && (session.manifests.is_none() || records);
    match (writes_live && !writing.yes && !writing.is_dry_run(), ui.can_prompt()) {
        (false, _) => Ok(()),
        (true, true) => ui.confirm("Apply these changes?")?.then_some(()).ok_or_else(prompt::declined),
        (true, false) => Err(Failure::refused("there is no terminal to ask on, so nothing was written")
            .hint("pass -y (--yes) to apply these changes")),
    }
}

pub fn report(session: &Session, runs: &[Run], writing: &Writing) -> Result<Exit> {
    let (ui, report) = (session.ui, Report::new(runs, writing.is_dry_run()));
    match &session.manifests {
        Some(_) if report.exit() != Exit::Done => {
            report.explain_withheld(ui);
            return Ok(report.exit());
        }
        Some(manifests) => {
            let format = match writing.output {
                Some(Format::Json) => manifest::Format::Json,
                Some(Format::Yaml) => manifest::Format::Yaml,
                Some(Format::Wide) | None => manifest::Format::AsRead,
            };
            let output = if writing.is_dry_run() {
                Vec::new()
            } else {
                manifests.borrow().render(format).map_err(Failure::unusable)?
            };
            ui.show(&report.lines());
            ui.bytes(&output);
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
            self.ui.warn(format!(
                "The controller of {} has not answered. Answering in its place is safe only if it is stopped; if it is merely slow, it could give out the same address.",
                words::some_of(pools, 3)
            ));
        }
        Ok(self.without_controller || self.may_ask && self.ui.confirm("Answer in its place?")?)
    }
}
