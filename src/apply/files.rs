//! Steps whose target is a manifest.

use serde_json::Value;

use super::{Run, Runner};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::{Assignment, Pool};
use crate::object::marks::{self, Purpose};
use crate::object::{ItemId, Key, Object, Origin};
use crate::plan::{Allocation, Step};
use crate::providers::claims;

impl Runner<'_> {
    pub(super) fn write_to_files(&self, step: &Step, run: &mut Run) -> Result<()> {
        match step {
            Step::Create(draft) => self.append(&draft.document, self.neighbour(None, &run.job.subject)),
            Step::Edit(edit) => self.replace(edit.origin, &edit.key, &edit.after())?,
            Step::HandOver(handover) => {
                let held = run.assignments.remove(&handover.holder);
                if let Some(assignment) = held.or_else(|| handover.target.expected_assignment()) {
                    self.answer_in_files(&handover.target, &assignment, &run.job.subject)?;
                    run.assignments.insert(handover.target.claim.clone(), assignment);
                }
            }
            // There is no controller to wait for, and a manifest cannot express a deletion.
            _ => {}
        }
        Ok(())
    }

    /// With `--local`, an allocation's objects are printed rather than created.
    pub(super) fn allocate_in_files(
        &self,
        allocation: &Allocation,
        user: &Key,
    ) -> Result<Option<Assignment>> {
        let (order, assignment) = (allocation.final_order(self.coverage()), allocation.expected_assignment());
        let is_holder = allocation.annotations.get(marks::PURPOSE) == Some(&Purpose::Handover.to_string());
        let drafts = match allocation.ipam().zip(assignment.as_ref()) {
            _ if is_holder => Vec::new(),
            Some((_, assignment)) if allocation.is_exposed => {
                return self.answer_in_files(allocation, assignment, user).map(|()| Some(assignment.clone()));
            }
            Some((ipam, assignment)) => ipam.request(&order, assignment),
            None => vec![claims::claim_draft(&order)],
        };
        let is_new =
            |key| self.inventory.claims.get(key).is_none() && self.inventory.records.get(key).is_none();
        let neighbour = self.neighbour(Some(&allocation.pool), user);
        drafts.iter().filter(|draft| is_new(&draft.key)).for_each(|it| self.append(&it.document, neighbour));
        Ok(assignment)
    }

    fn answer_in_files(&self, allocation: &Allocation, assignment: &Assignment, user: &Key) -> Result<()> {
        let neighbour = self.neighbour(Some(&allocation.pool), user);
        let Some(ipam) = allocation.ipam() else { return Ok(()) };
        let order = allocation.final_order(self.coverage());
        let record = ipam.record(&order, assignment);
        if self.inventory.records.get(&record.key).is_none() {
            self.append(&record.document, neighbour);
        }
        let existing: Option<&Object> =
            self.inventory.claims.get(&allocation.claim).map(|claim| &claim.object);
        let mut claim =
            existing.map_or_else(|| Ok(claims::claim_draft(&order).document), Object::document)?;
        ipam.amend(&mut claim, &allocation.pool, assignment);
        let Some(object) = existing else {
            self.append(&claim, neighbour);
            return Ok(());
        };
        ipam.answer(&mut claim, &record.key);
        self.replace(object.origin, &object.key, &claim)
    }

    /// A record goes with its pool, unless that is global, and so applied apart from the record's namespace.
    fn neighbour(&self, pool: Option<&Pool>, user: &Key) -> Option<ItemId> {
        let item = |key| self.inventory.files.items(key).next();
        let of_pool = pool.and_then(|pool| item(pool.defined_by()));
        of_pool.filter(|_| pool.is_some_and(|pool| pool.scope().is_some())).or(item(user)).or(of_pool)
    }

    fn append(&self, document: &Value, neighbour: Option<ItemId>) {
        self.manifests
            .iter()
            .for_each(|manifests| manifests.borrow_mut().append(document.clone(), neighbour));
    }

    /// Copies that were the same stay so.
    fn replace(&self, origin: Origin, key: &Key, document: &Value) -> Result<()> {
        match (origin, self.manifests) {
            (Origin::File(id), Some(manifests)) => {
                let mut manifests = manifests.borrow_mut();
                let copies =
                    self.inventory.files.items(key).filter(|it| *it != id && manifests.are_same(*it, id));
                let all = Vec::from_iter(copies.chain([id]));
                all.into_iter().try_for_each(|id| manifests.replace(id, document)).map_err(Failure::unusable)
            }
            _ => Err(refusal!("{key} must change too, but is not in the files")
                .hint("add it with another -f, or leave -f out to change the cluster")),
        }
    }
}
