//! Addresses in use that a pool could still hand out: `unrecorded-address`, and what a bare-metal machine
//! has lost.

use super::Audit;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::Pool;
use crate::model::servers::Loss;
use crate::model::{Unrecorded, find_unrecorded, record_command, servers};
use crate::providers::{KindGroup, is_of};

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    // The cluster may have records that manifests know nothing of.
    let is_certain = audit.inventory.coverage.is_live || !audit.inventory.records.is_empty();
    let finding = |Unrecorded { address, pool, holding, namespace, .. }: Unrecorded| {
        let unless = if is_certain { "" } else { " unless the cluster has a record of it" };
        let message = format!("{address} is {holding}, and {} could hand it out{unless}", pool.key());
        let reserve = record_command(
            if holding.abroad.is_some() || holding.source.is_outside() && pool.scope().is_some() {
                &namespace
            } else {
                holding.namespace()
            },
        );
        Finding::of_holding(Code::UnrecordedAddress, holding, message)
            .severity(if is_certain { Severity::Error } else { Severity::Warning })
            .address(address)
            .pool(pool.key())
            .fixes((pool.invalid.is_none() && !pool.is_unfilled).then_some(reserve))
    };
    let all = find_unrecorded(audit.ledger, audit.scope).into_iter();
    // An IPAddress in an unknown API version may be the very record that seems to be missing.
    let mut undecoded = audit.inventory.coverage.unknown_versions.keys();
    let has_undecoded_record = undecoded.any(|key| is_of(&key.kind, &[KindGroup::Records]));
    let is_known =
        |pool: &Pool| !has_undecoded_record && (pool.is_unfilled || audit.pools.free_count(pool).is_some());
    all.filter(|one| !one.is_begun && is_known(one.pool)).map(finding).collect()
}

pub(super) fn lost_claims(audit: &Audit) -> Vec<Finding> {
    let mut found = Vec::new();
    for view in audit.fleet.views().filter(|view| view.is_in(audit.scope)) {
        for draw in view.server.iter().flat_map(|server| &server.draws) {
            let Some(loss) = servers::loss(audit.fleet, view, draw) else { continue };
            let machine = view.machine_or_infra().key.path();
            let message = format!(
                "machine {machine} runs on an address of {}, but {loss}. The pool can give the machine's address to another",
                draw.pool
            );
            let finding = match loss {
                Loss::Claim => Finding::new(Code::ClaimMissing, view.key(), message),
                Loss::Address(claim) => Finding::new(Code::AddressMissing, &claim.object.key, message),
                Loss::Replaced(record) => {
                    Finding::new(Code::AddressDrift, view.key(), message).address(record.address)
                }
            };
            let hints = servers::restore_hints(audit.inventory, view, &draw.pool);
            found.push(finding.machine(view, None).pool(&draw.pool).link(draw.link).hints(hints));
        }
    }
    found
}
