//! Has the API server check every step that it can, as a dry run, before the first real write.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::OnceCell;

use super::writer::{Writer, infallible, rejection};
use super::{Run, Runner, each};
use crate::advice::Result;
use crate::object::{Draft, Edit, Key, Kind, Part};
use crate::plan::{Allocation, Step};
use crate::providers::claims;
use crate::store::Commit;

/// The kinds of claim and IPAddress that have been tried, by pool and namespace. In a batch they differ only
/// in name and address, so one dry run of each kind is enough.
type Tried = RefCell<HashMap<(Key, String, Kind), Rc<OnceCell<()>>>>;

impl Runner<'_> {
    pub async fn dry_run(&self, runs: &mut [Run]) {
        let Some(writer) = self.writer() else { return };
        let tried = Tried::default();
        let due = runs.iter_mut().filter(|run| run.has_work()).collect();
        let check = async |run: &mut Run| run.failure = self.dry_run_job(&writer, run, &tried).await.err();
        each(self.observer, "Checking the changes with a server-side dry run", due, check).await;
    }

    async fn dry_run_job(&self, writer: &Writer<'_>, run: &Run, tried: &Tried) -> Result<()> {
        let probes = if self.manifests.is_none() { run.job.probes.as_slice() } else { &[] };
        for draft in probes {
            match writer.api.create(&draft.key, &draft.document, Commit::DryRun).await {
                // A user who may not create such objects can still reuse them, so "forbidden" proves nothing.
                Err(error) if !error.already_exists() && !error.is_forbidden() => {
                    return Err(rejection("tell whether a controller would act on", &draft.key, error));
                }
                _ => {}
            }
        }
        let mut edits: HashMap<Key, Edit> = HashMap::new();
        // After a step that deletes a claim, a dry run that reuses the name would conflict with the existing
        // claim.
        let mut frees_names = false;
        for step in run.job.expected_steps()?.0 {
            match step {
                Step::Allocate(allocations) if !frees_names => {
                    for allocation in &allocations {
                        self.dry_run_allocation(writer, allocation, tried).await?;
                    }
                }
                Step::Release(release) => {
                    frees_names = true;
                    writer.api.delete(&release.claim, release.uid.as_deref(), Commit::DryRun).await?;
                    for publisher in &release.publishers {
                        writer.touch(&publisher.key, Commit::DryRun, |_| None).await?;
                    }
                }
                _ if self.manifests.is_some() && !step.is_live() => {}
                Step::Create(draft) => try_create(writer, &draft).await?,
                Step::Edit(edit) if edit.needs_earlier_steps => {
                    writer.touch(&edit.key, Commit::DryRun, |_| None).await?;
                }
                Step::Edit(edit) => {
                    // A later edit of the same object is tried together with the earlier edits.
                    let so_far = match edits.remove(&edit.key) {
                        Some(earlier) => earlier.merged_with(edit),
                        None => edit,
                    };
                    writer.dry_run(&so_far).await?;
                    edits.insert(so_far.key.clone(), so_far);
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn dry_run_allocation(
        &self,
        writer: &Writer<'_>,
        allocation: &Allocation,
        tried: &Tried,
    ) -> Result<()> {
        let order = allocation.order(self.coverage());
        let drafts = match allocation.ipam().zip(allocation.expected_assignment()) {
            Some((ipam, assignment)) if allocation.has_waiting_consumer => {
                let Some(claim) = writer.api.get(&allocation.claim).await? else { return Ok(()) };
                let amend = infallible(|claim| ipam.amend(claim, &allocation.pool, &assignment));
                return writer
                    .try_modify(&allocation.claim, Part::Main, &claim, Commit::DryRun, amend)
                    .await
                    .map(drop);
            }
            Some((ipam, assignment)) => ipam.request(&order, &assignment),
            None if allocation.has_waiting_consumer => Vec::new(),
            None => vec![claims::claim_draft(&order)],
        };
        for draft in drafts {
            let shape = (allocation.pool.key().clone(), draft.key.namespace.clone(), draft.key.kind.clone());
            let passed = Rc::clone(tried.borrow_mut().entry(shape).or_default());
            passed.get_or_try_init(|| try_create(writer, &draft)).await?;
        }
        Ok(())
    }
}

async fn try_create(writer: &Writer<'_>, draft: &Draft) -> Result<()> {
    match writer.send(draft, Commit::DryRun).await {
        Err(error) if error.code() != Some(409) => Err(rejection("create", &draft.key, error)),
        _ => Ok(()),
    }
}
