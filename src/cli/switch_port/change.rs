//! What `set` and `clear` share: their flags, and carrying out their plans.

use serde_json::Value;

use crate::advice::{Exit, Failure, Result, refusal};
use crate::apply::Run;
use crate::cli::flags::{DryRun, Files, Selection, Writing};
use crate::cli::session::Session;
use crate::cli::write;
use crate::inventory::Inventory;
use crate::inventory::switching::{Api, NicId};
use crate::object::json;
use crate::plan::ports::{Plan, Request, Target};
use crate::plan::{Check, Step};
use crate::providers::switching;
use crate::store::Commit;
use crate::ui::results::Report;
use crate::ui::{Format, plain};

#[derive(clap::Args)]
pub struct Common {
    /// A NIC, by name or MAC (repeatable, or separated by commas)
    #[arg(long, value_name = "NAME|MAC", value_delimiter = ',')]
    pub nic: Vec<NicId>,
    /// The API to use where both fit
    #[arg(long, value_name = "API")]
    pub api: Option<Api>,
    /// Store the change of a provisioned host for its next use (baremetal-operator)
    #[arg(long)]
    stage: bool,
    /// Go on although the host's network data needs other VLANs
    #[arg(long)]
    ignore_network_data: bool,
    /// Follow the change until the controller reports it
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub writing: Writing,
    #[command(flatten)]
    pub files: Files,
}

impl Common {
    pub fn request(&self) -> Request {
        Request {
            nics: self.nic.iter().map(|nic| (nic.clone(), None)).collect(),
            api: self.api,
            stage: self.stage,
            ignore_network_data: self.ignore_network_data,
        }
    }

    pub fn selects_many(&self) -> bool {
        self.selection.selector.is_some() || self.selection.cluster_name.is_some()
    }
}

/// A refusal of one member of a selection does not stop the others.
pub fn or_refused(target: Target, plan: Result<Plan>) -> Plan {
    plan.unwrap_or_else(|failure| {
        let mut job = target.job("refused");
        job.refusal = Some(failure);
        Plan::new(job)
    })
}

pub async fn execute(
    session: &Session<'_>,
    inventory: &Inventory,
    mut plans: Vec<Plan>,
    common: &Common,
    replan: impl AsyncFn() -> Result<Vec<Plan>>,
) -> Result<Exit> {
    let writing = &common.writing;
    let is_live = session.manifests.is_none();
    if is_live && writing.dry_run != Some(DryRun::Client) {
        probe_feature_gate(session, inventory, &plans).await?;
    }
    if !is_live {
        // Files have nothing to read again, and no controller to wait for.
        let is_write = |step: &Step| !matches!(step, Step::Require(_) | Step::Await(_));
        plans.iter_mut().for_each(|plan| plan.job.steps.retain(is_write));
    }
    let (jobs, rest): (Vec<_>, Vec<_>) = plans.into_iter().map(|it| (it.job, (it.undo, it.verdicts))).unzip();
    let replan = async || Ok(replan().await?.into_iter().map(|plan| plan.job).collect());
    let options = write::Options { wait: common.wait, ..Default::default() };
    let mut runs = write::carry_out(session, inventory, jobs, replan, writing, options).await?;
    if !is_live {
        return write::report(session, &runs, writing);
    }
    let mut undos = Vec::new();
    for (run, (undo, verdicts)) in runs.iter_mut().zip(rest) {
        if common.wait && !writing.is_dry_run() && run.failure.is_none() {
            run.failure = judge(session, &verdicts).await.err();
        }
        let applies = !run.done.is_empty() || writing.is_dry_run() && run.failure.is_none();
        undos.push(if applies { undo } else { Vec::new() });
    }
    report(session, &runs, &undos, writing)
}

/// With its feature gate off, baremetal-operator refuses new attachments but admits references to
/// old ones, and then does nothing. So where one is reused, creating it is tried all the same.
async fn probe_feature_gate(session: &Session<'_>, inventory: &Inventory, plans: &[Plan]) -> Result<()> {
    let reused = plans.iter().find_map(|plan| inventory.switching.attachments.get(plan.reused.as_ref()?));
    let Some((api, reused)) = session.api.as_ref().zip(reused) else { return Ok(()) };
    let (key, version) = (reused.object.key.clone(), Some(reused.object.api_version.as_str()));
    let draft = switching::attachment_draft(Api::Bmo, key, version, &reused.setting);
    match api.create(&draft.key, &draft.document, Commit::DryRun).await {
        Ok(_) => Ok(()),
        // Someone who may only reuse attachments cannot be told.
        Err(error) if error.already_exists() || error.is_forbidden() => Ok(()),
        Err(error) if switching::is_feature_gate_denial(&error.to_string()) => {
            Err(refusal!("baremetal-operator would not act on {}: {error}", draft.key)
                .hint("see whether its IronicNetworking feature gate is on"))
        }
        Err(error) => Err(Failure::from(error)
            .about(format!("cannot tell whether baremetal-operator would act on {}", draft.key))),
    }
}

/// The wait also ends when a controller reports an error, which this turns into a failure.
async fn judge(session: &Session<'_>, verdicts: &[Check]) -> Result<()> {
    let Some(api) = &session.api else { return Ok(()) };
    for check in verdicts {
        let document = api.get(&check.key).await?;
        if let Some(objection) = (check.objection)(&crate::load::single(&check.key, document.as_ref())) {
            return Err(Failure::refused(objection));
        }
    }
    Ok(())
}

fn report(
    session: &Session,
    runs: &[Run],
    undos: &[Vec<crate::advice::Command>],
    writing: &Writing,
) -> Result<Exit> {
    let (ui, report) = (session.ui, Report::new(runs, writing.is_dry_run()));
    if matches!(writing.output, Some(Format::Json | Format::Yaml)) {
        let mut value = serde_json::to_value(&report).map_err(Failure::unusable)?;
        let changes = value.get_mut("changes").and_then(Value::as_array_mut).into_iter().flatten();
        changes.zip(undos).for_each(|(change, undo)| {
            json::set(change, &["undo"], Vec::from_iter(undo.iter().map(|it| ui.command_line(it))))
        });
        ui.structured(writing.output, &value);
    } else {
        ui.data(&report.lines());
        let commands: String =
            undos.iter().flatten().map(|undo| format!("  {}\n", plain(ui.command_line(undo)))).collect();
        if !commands.is_empty() && !writing.is_dry_run() {
            ui.data(&format!("To restore the previous setting:\n{commands}"));
        }
    }
    report.explain(ui);
    Ok(report.exit())
}
