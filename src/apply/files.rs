//! Steps whose target is a manifest.

use serde_json::Value;

use super::{Run, Runner};
use crate::advice::{Failure, Result, refusal};
use crate::inventory::Lease;
use crate::object::marks::{self, Purpose};
use crate::object::{Key, Object, Origin};
use crate::plan::{Grant, Step};
use crate::providers::claims;

impl Runner<'_> {
    pub(super) fn write_to_files(&self, step: &Step, run: &mut Run) -> Result<()> {
        match step {
            Step::Create(draft) => self.append(&draft.document),
            Step::Edit(edit) => self.replace(edit.origin, &edit.key, &edit.after())?,
            Step::HandOver(handover) => {
                let held = run.leases.remove(&handover.holder);
                if let Some(lease) = held.or_else(|| handover.target.expected_lease()) {
                    self.answer_in_files(&handover.target, &lease)?;
                    run.leases.insert(handover.target.claim.clone(), lease);
                }
            }
            // There is no controller to wait for, and a manifest cannot express a deletion.
            _ => {}
        }
        Ok(())
    }

    /// With `--local`, a grant's objects are printed rather than created.
    pub(super) fn grant_in_files(&self, grant: &Grant) -> Result<Option<Lease>> {
        let (order, lease) = (grant.final_order(self.coverage()), grant.expected_lease());
        let is_holder = grant.annotations.get(marks::PURPOSE) == Some(&Purpose::Handover.to_string());
        let drafts = match grant.ipam().zip(lease.as_ref()) {
            _ if is_holder => Vec::new(),
            Some((_, lease)) if grant.is_exposed => {
                return self.answer_in_files(grant, lease).map(|()| Some(lease.clone()));
            }
            Some((ipam, lease)) => ipam.request(&order, lease),
            None => vec![claims::claim_draft(&order)],
        };
        let is_new =
            |key| self.inventory.claims.get(key).is_none() && self.inventory.records.get(key).is_none();
        drafts.iter().filter(|draft| is_new(&draft.key)).for_each(|draft| self.append(&draft.document));
        Ok(lease)
    }

    fn answer_in_files(&self, grant: &Grant, lease: &Lease) -> Result<()> {
        let Some(ipam) = grant.ipam() else { return Ok(()) };
        let order = grant.final_order(self.coverage());
        let record = ipam.record(&order, lease);
        if self.inventory.records.get(&record.key).is_none() {
            self.append(&record.document);
        }
        let existing: Option<&Object> = self.inventory.claims.get(&grant.claim).map(|claim| &claim.object);
        let mut claim =
            existing.map_or_else(|| Ok(claims::claim_draft(&order).document), Object::document)?;
        ipam.amend(&mut claim, &grant.pool, lease);
        let Some(object) = existing else {
            self.append(&claim);
            return Ok(());
        };
        ipam.answer(&mut claim, &record.key);
        self.replace(object.origin, &object.key, &claim)
    }

    fn append(&self, document: &Value) {
        self.manifests.iter().for_each(|manifests| manifests.borrow_mut().append(document.clone()));
    }

    fn replace(&self, origin: Origin, key: &Key, document: &Value) -> Result<()> {
        match (origin, self.manifests) {
            (Origin::File(id), Some(manifests)) => {
                manifests.borrow_mut().replace(id, document).map_err(Failure::unusable)
            }
            _ => Err(refusal!("{key} must change too, but is not in the files")
                .hint("add it with another -f, or leave -f out to change the cluster")),
        }
    }
}
