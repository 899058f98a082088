//! The way of every write: load, plan, dry run, preview, ask, load and plan again, apply, wait, report.

use std::collections::HashMap;

use super::flags::{DryRun, Writing};
use super::session::Session;
use crate::advice::{Exit, Failure, Note, Result, refusal, unusable, words};
use crate::apply::{self, Observer, Run, Runner};
use crate::inventory::Inventory;
use crate::load::{Access, Need};
use crate::manifest;
use crate::object::Key;
use crate::plan::{self, Job, Step};
use crate::store::timeouts::Timeouts;
use crate::ui::results::Report;
use crate::ui::{Format, Ui, plain, preview, prompt};

/// The flags that the pipeline acts on.
pub struct Flags<'a> {
    pub writing: &'a Writing,
    pub waits: bool,
    pub without_controller: bool,
}

pub trait WriteCommand {
    fn flags(&self) -> Flags<'_>;

    fn needs(&self) -> Vec<Need<'_>>;

    /// Is asked again after any question, of the cluster as it is then.
    fn plan(&self, session: &Session, inventory: &Inventory) -> Result<Vec<Job>>;

    /// Sees the first plan before anything else does, to refuse it whole or say why it is empty.
    fn review(&self, _: &Session, _: &Inventory, _: &[Job]) -> Result<()> {
        Ok(())
    }

    fn report(&self, session: &Session, _: &Inventory, runs: &[Run]) -> Result<()> {
        report(session, runs, self.flags().writing)
    }
}

pub async fn run(session: &Session<'_>, command: &impl WriteCommand) -> Result<Exit> {
    run_on(session, &load(session, command).await?, command).await
}

pub async fn load(session: &Session<'_>, command: &impl WriteCommand) -> Result<Inventory> {
    session.load(Access::Write, &command.needs()).await
}

/// For a command that has loaded already, to ask questions of its own.
pub async fn run_on(
    session: &Session<'_>,
    inventory: &Inventory,
    command: &impl WriteCommand,
) -> Result<Exit> {
    let Flags { writing, waits, without_controller } = command.flags();
    let jobs = command.plan(session, inventory)?;
    plan::check_unambiguous(&jobs, &inventory.files)?;
    command.review(session, inventory, &jobs)?;
    if waits && session.manifests.is_some() {
        return Err(unusable!("--wait has nothing to follow with -f, which changes only manifests")
            .hint("leave it out; once the manifests are applied, `status -w` follows them"));
    }
    let ui = session.ui;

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
        runner.dry_run(&mut runs).await;
        ui.end();
    }
    for note in runs.iter().filter(|it| it.failure.is_none() && !it.has_work()).flat_map(|it| &it.job.notes) {
        if let Note::Warning(text) = note {
            ui.warn(text.clone());
        }
    }
    check_whole(session, &runs)?;
    if runs.iter().any(Run::has_work) {
        show_and_ask(session, inventory, &runs, writing)?;
        // A question may stay open for minutes, in which anything can change.
        if ui.has_asked() && session.api.is_some() && !writing.is_dry_run() {
            let since = |failure: Failure| failure.about("since the preview");
            let jobs = load(session, command).await.and_then(|inventory| command.plan(session, &inventory));
            renew(&mut runs, jobs.map_err(since)?, since);
            ui.end();
            check_whole(session, &runs)?;
        }
    }
    if !writing.is_dry_run() {
        session.interrupt.defer(true);
        runner.apply(&mut runs).await;
        if waits {
            runner.follow(&mut runs).await;
            super::diagnosis::add(session, &mut runs).await;
        }
        session.interrupt.defer(false);
        ui.end();
    }
    command.report(session, inventory, &runs)?;
    Ok(apply::exit(&runs))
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
        let jobs = by_subject.entry(run.job.subject.clone()).or_default();
        let position = jobs.iter().position(|job| job.summary == run.job.summary).unwrap_or(0);
        let successor = (!jobs.is_empty()).then(|| jobs.remove(position));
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
    let records =
        jobs.iter().flat_map(|job| &job.steps).any(|it| it.is_live() || matches!(it, Step::HandOver(_)));
    let place = match (&session.api, &session.manifests) {
        (Some(api), None) => format!("in context {}", api.context),
        (Some(api), Some(_)) if records => format!("to the files, with records in context {}", api.context),
        _ => "to the files".to_owned(),
    };
    let summary = preview::show(ui, &jobs, &place, writing.output == Some(Format::Wide))?;
    session.warn_of_blind_spots(inventory);
    let left_out = runs.iter().filter(|run| run.failure.is_some()).map(|run| &run.job.name);
    if left_out.clone().next().is_some() {
        ui.warn(format!("Left out, for reasons given at the end: {}", words::some_of(left_out, 3)));
    }
    if session.api.is_none() && records {
        ui.warn("Nothing is reserved yet: the new records count only once they are applied, and nothing checks them then.");
    }
    summary.iter().for_each(|summary| ui.show(summary));
    let writes_live = session.api.is_some() && (session.manifests.is_none() || records);
    match (writes_live && !writing.yes && !writing.is_dry_run(), ui.can_prompt()) {
        (false, _) => Ok(()),
        (true, true) => ui.confirm("Apply these changes?")?.then_some(()).ok_or_else(prompt::declined),
        (true, false) => Err(refusal!("there is no terminal to ask on, so nothing was written")
            .hint("pass -y (--yes) to apply these changes")),
    }
}

fn report(session: &Session, runs: &[Run], writing: &Writing) -> Result<()> {
    let (ui, report) = (session.ui, Report::new(session.ui, runs, writing.is_dry_run()));
    match &session.manifests {
        Some(_) if apply::exit(runs) != Exit::Done => {
            report.explain_withheld(
                ui,
                if session.is_in_place { "file was changed" } else { "manifest was printed" },
            );
            return Ok(());
        }
        Some(manifests) if session.is_in_place => {
            let manifests = manifests.borrow();
            let written = (!writing.is_dry_run()).then(|| manifests.write_in_place());
            let written = written.transpose().map_err(Failure::unusable)?.unwrap_or_default();
            if !ui.structured(writing.output, &report.with_files(&written)) {
                ui.data(
                    &(report.lines()
                        + &String::from_iter(written.iter().map(|it| format!("{} rewritten\n", plain(it))))),
                );
            }
        }
        Some(manifests) => {
            let format = match writing.output {
                Some(Format::Json) => manifest::Format::Json,
                Some(Format::Yaml) => manifest::Format::Yaml,
                _ => manifest::Format::AsRead,
            };
            let output = (!writing.is_dry_run()).then(|| manifests.borrow().render(format));
            let output = output.transpose().map_err(Failure::unusable)?;
            ui.show(&report.lines());
            ui.bytes(&output.unwrap_or_default());
        }
        None if ui.structured(writing.output, &report) => {}
        None => ui.data(&(report.lines() + &report.undo_lines())),
    }
    report.explain(ui);
    Ok(())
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
