//! Holds the plan that was made after a question against the one that the user was shown.

use serde_json::{Value, json};

use super::{Grant, Job, Leases, Step, Wish};
use crate::advice::{Failure, Note, Result};

impl Job {
    /// Refuses unless it makes the writes that `shown` made, with nothing new following from them.
    /// Only the next free address may differ.
    pub fn check_is_as(&self, shown: &Job) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        if self.steps.is_empty() {
            return Ok(());
        }
        let (shown_steps, shown_leases) = shown.expected_steps()?;
        let leases = self.leases_at(&shown_leases)?;
        let (before, now) =
            (writes(&shown_steps, &shown_leases), writes(&self.steps_given(&leases)?, &leases));
        let mut others = now.iter().chain(&before).filter(|it| !before.contains(it) || !now.contains(it));
        if before != now {
            let subject = others.next().map_or("the order of the steps", |(subject, _)| subject);
            return Err(Failure::overtaken(format!("{subject} has changed, so nothing was written")));
        }
        match self.notes.iter().find(|note| !matches!(note, Note::Estimate(_)) && !shown.notes.contains(note))
        {
            Some(Note::Effect(text) | Note::Warning(text)) => {
                Err(Failure::overtaken("something else would follow from the change, so nothing was written")
                    .details([text.clone()]))
            }
            _ => Ok(()),
        }
    }

    /// What this job would secure if the next free addresses were still those of `shown`.
    fn leases_at(&self, shown: &Leases) -> Result<Leases> {
        let (steps, mut leases) = self.expected_steps()?;
        for step in &steps {
            let Step::Secure(grants) = step else { continue };
            for grant in grants.iter().filter(|grant| matches!(grant.wish, Wish::Next(_))) {
                let lease = shown.get(&grant.claim).and_then(|lease| grant.pool.lease(lease.address()));
                leases.extend(lease.map(|lease| (grant.claim.clone(), lease)));
            }
        }
        Ok(leases)
    }
}

/// Each write as its subject and all that the preview says of it, or relies on.
fn writes(steps: &[Step], leases: &Leases) -> Vec<(String, Value)> {
    let of_grant = |grant: &Grant| {
        let lease = leases.get(&grant.claim).map(|lease| {
            json!([lease.host, lease.gateway.as_ref().map(|gateway| gateway.address), lease.nameservers])
        });
        let named = grant.wish.named();
        let owner = grant.owner.as_ref().map(|owner| &owner.uid);
        let terms = json!([grant.pool.key(), named, lease, owner, grant.cluster, grant.annotations]);
        (format!("the address for claim {}", grant.claim.name), terms)
    };
    let of_step = |step: &Step| match step {
        Step::Create(draft) => vec![(draft.key.to_string(), draft.document.clone())],
        Step::Edit(edit) | Step::Announce(edit) => {
            let basis = edit.basis.iter().map(String::as_str).chain(["/metadata/uid"]);
            let basis: Vec<_> = basis.map(|pointer| edit.before.pointer(pointer)).collect();
            vec![(edit.key.to_string(), json!([json_patch::diff(&edit.before, &edit.after()), basis]))]
        }
        Step::Secure(grants) => grants.iter().map(of_grant).collect(),
        Step::HandOver(handover) => vec![of_grant(&handover.target)],
        Step::Release(release) => {
            vec![(release.claim.to_string(), json!([release.uid, release.records, release.stale_finalizers]))]
        }
        Step::Touch(_) | Step::Require(_) | Step::Await(_) | Step::WithLeases(_) => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}
