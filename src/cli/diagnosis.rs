//! Explains, as `status` would, why a command's `--wait` did not succeed.

use std::collections::BTreeSet;

use super::session::Session;
use crate::apply::Run;
use crate::diagnose::{self, Finding};
use crate::inventory::KnownAddresses;
use crate::load::{Access, Need};
use crate::object::Scope;
use crate::providers::capi;

const MOST_CAUSES: usize = 3;

pub async fn add(session: &Session<'_>, runs: &mut [Run]) {
    let unfulfilled = runs.iter().filter(|run| run.wait_has_failed);
    let namespaces: BTreeSet<_> = unfulfilled.map(|run| run.job.subject.namespace.clone()).collect();
    for namespace in namespaces {
        let scope = Scope::of(&namespace);
        let inventory = match session.load_in(&scope, Access::Read, &[Need::Waiting]).await {
            Ok(inventory) => inventory,
            Err(failure) => {
                return session
                    .ui
                    .warn(format!("The plugin could not find out why the wait failed: {failure}."));
            }
        };
        let known_addresses = KnownAddresses::new(&inventory);
        let findings = diagnose::waiting::findings_at_any_age(&known_addresses, &scope);
        for run in runs.iter_mut().filter(|run| run.wait_has_failed && run.job.subject.namespace == namespace)
        {
            let subject = &run.job.subject;
            let of_claim = || Some(known_addresses.fleet.user_of(&inventory.claims.get(subject)?.object)?.0);
            let machine = known_addresses.fleet.view(subject).or_else(of_claim).map(|view| view.name());
            let group_of =
                |name: &str| capi::group_key(&inventory.machines.named(&namespace, name).next()?.object);
            let concerns = |finding: &&Finding| {
                finding.object == *subject
                    || finding.machine.as_deref().and_then(group_of).as_ref() == Some(subject)
                    || machine.is_some() && finding.machine.as_deref() == machine
                    || inventory.pools.get(subject).is_some() && finding.pool.as_ref() == Some(&subject.name)
            };
            let causes: Vec<_> = findings.iter().filter(concerns).take(MOST_CAUSES).collect();
            if causes.is_empty() {
                continue;
            }
            let Some(failure) = &mut run.failure else { continue };
            failure
                .details
                .extend(causes.iter().map(|cause| format!("{} [{}]", cause.message, cause.code).into()));
            failure.hints = causes.iter().flat_map(|cause| cause.fix_and_advice()).collect();
        }
    }
}
