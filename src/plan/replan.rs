//! Compares the plan that is made after a prompt with the plan that the user was shown.

use serde_json::{Value, json};

use super::{AddressChoice, Allocation, Assignments, Job, Step};
use crate::advice::{Failure, Note, Result};

impl Job {
    /// Refuses unless this job makes the same writes as `shown`, and has no new effects or warnings. Only the
    /// next free address may differ.
    pub fn ensure_matches_preview(&self, shown: &Job) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        if self.steps.is_empty() {
            return Ok(());
        }
        let (shown_steps, shown_assignments) = shown.expected_steps()?;
        let assignments = self.assignments_at(&shown_assignments)?;
        let before = writes(&shown_steps, &shown_assignments);
        let now = writes(&self.steps_given(&assignments)?, &assignments);
        let mut others = now.iter().chain(&before).filter(|it| !before.contains(it) || !now.contains(it));
        if before != now {
            let subject = others.next().map_or("the order of the steps", |(subject, _)| subject);
            return Err(Failure::overtaken(format!(
                "{subject} has changed since the preview, so nothing was written"
            )));
        }
        match self
            .notes
            .iter()
            .find(|note| matches!(note, Note::Effect(_) | Note::Warning(_)) && !shown.notes.contains(note))
        {
            Some(Note::Effect(text) | Note::Warning(text)) => Err(Failure::overtaken(
                "the change has gained a new effect since the preview, so nothing was written",
            )
            .details([text.clone()])),
            _ => Ok(()),
        }
    }

    /// What this job would allocate if the next free addresses were still those of `shown`.
    fn assignments_at(&self, shown: &Assignments) -> Result<Assignments> {
        let (steps, mut assignments) = self.expected_steps()?;
        for step in &steps {
            let Step::Allocate(allocations) = step else { continue };
            for allocation in allocations.iter().filter(|it| matches!(it.choice, AddressChoice::Next(_))) {
                let assignment =
                    shown.get(&allocation.claim).and_then(|it| allocation.pool.assignment(it.address()));
                assignments.extend(assignment.map(|it| (allocation.claim.clone(), it)));
            }
        }
        Ok(assignments)
    }
}

/// Each write as its subject, with everything that the preview shows about the write or relies on.
fn writes(steps: &[Step], assignments: &Assignments) -> Vec<(String, Value)> {
    let of_allocation = |allocation: &Allocation| {
        let assignment = assignments.get(&allocation.claim).map(|assignment| {
            json!([
                assignment.host,
                assignment.gateway.as_ref().map(|gateway| gateway.address),
                assignment.nameservers
            ])
        });
        let named = allocation.choice.named();
        let owner = allocation.owner.as_ref().map(|owner| &owner.uid);
        let terms = json!([
            allocation.pool.key(),
            named,
            assignment,
            owner,
            allocation.cluster,
            allocation.annotations
        ]);
        (format!("the address for {}", allocation.claim), terms)
    };
    let of_step = |step: &Step| match step {
        Step::Create(draft) => vec![(draft.key.to_string(), draft.document.clone())],
        Step::Edit(edit) | Step::Announce(edit) => {
            let basis = edit.basis.iter().map(String::as_str).chain(["/metadata/uid"]);
            let basis: Vec<_> = basis.map(|pointer| edit.before.pointer(pointer)).collect();
            vec![(edit.key.to_string(), json!([json_patch::diff(&edit.before, &edit.after()), basis]))]
        }
        Step::Allocate(allocations) => allocations.iter().map(of_allocation).collect(),
        Step::HandOver(handover) => vec![of_allocation(&handover.target)],
        Step::Release(release) => {
            vec![(
                release.claim.to_string(),
                json!([release.uid, release.ip_addresses, release.stale_finalizers]),
            )]
        }
        Step::Bound(..)
        | Step::Touch(_)
        | Step::Require(_)
        | Step::Verify(_)
        | Step::Await(_)
        | Step::WithAssignments(_) => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}
