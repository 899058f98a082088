//! `claim` for a bare-metal Machine. Its networks are defined in an immutable data template, so `claim` can
//! only allocate IPAddresses for its pending claims, or restore lost claims.

use std::net::IpAddr;

use super::work::MachinePlanner;
use crate::advice::{Command, Failure, Result, refusal};
use crate::inventory::{BareMetalMachine, BareMetalPoolUse, MachineView};
use crate::model::bare_metal::{self, BareMetalBlocker, LostAddress};
use crate::model::nic::{Intent, IpConfiguration, NicName};
use crate::net::AddressSpec;
use crate::object::{Key, Name, marks};
use crate::plan::fulfil;

/// The pools that an intent names, each with the addresses that may be meant for it.
pub(super) fn pool_uses(
    view: &MachineView,
    nic: Option<&NicName>,
    intent: &Intent,
) -> Result<Vec<(Name, Vec<IpAddr>)>> {
    let is_single = |spec: &AddressSpec| !matches!(spec, AddressSpec::Range(..));
    match &intent.source {
        IpConfiguration::Pools(pools, specs)
            if *intent == intent.source.clone().into() && specs.iter().all(is_single) =>
        {
            let addresses = Vec::from_iter(specs.iter().map(|spec| spec.range().first()));
            Ok(pools.iter().map(|pool| (pool.clone(), addresses.clone())).collect())
        }
        _ => {
            let failure = refusal!(
                "`claim` cannot change the network settings of a bare-metal Machine, because they come \
                 from an immutable data template"
            );
            Err(unchangeable(view, failure, nic, "POOL"))
        }
    }
}

fn unchangeable(view: &MachineView, failure: Failure, nic: Option<&NicName>, pool: &str) -> Failure {
    let links = Vec::from_iter(
        view.metal_machine.iter().flat_map(|it| &it.pool_uses).filter_map(|pool_use| pool_use.link),
    );
    let link = nic.map(NicName::to_string).or(if let [link] = links[..] { Some(link.into()) } else { None });
    let failure = failure.hint(bare_metal::change_pool_hint(view, link.as_deref(), pool));
    let Some(host) = view.host_name() else { return failure };
    let preallocation = Command::new("claim").target(format!("host/{host}")).namespace(&view.key().namespace);
    failure.suggest(
        "To give the BareMetalHost a fixed address, replace POOL and IP and run",
        preallocation.option("--pool", "POOL").option("--address", "IP"),
    )
}

pub(super) fn allocate_for_pending_claims<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    metal_machine: &'a BareMetalMachine<'a>,
    named: &[(Name, Vec<IpAddr>)],
) -> Result<()> {
    let view = work.view;
    let fleet = work.fleet;
    let inventory = work.fleet.inventory;
    let claims = Vec::from_iter(fleet.claims_of(view).iter().filter_map(|key| inventory.claims.get(key)));
    let own_pools = Vec::from_iter(
        claims.iter().map(|it| &it.pool).chain(metal_machine.pool_uses.iter().map(|it| &it.pool)),
    );
    if let Some((name, _)) = named.iter().find(|(name, _)| !own_pools.iter().any(|pool| name.matches(pool))) {
        let failure = refusal!(
            "the Machine does not get addresses from pool {name}, and the data template that names its \
             pools is immutable"
        );
        return Err(unchangeable(view, failure, None, &name.to_string()));
    }
    // With one pool, an address outside the pool must be refused and not ignored.
    let wish = |pool: &Key| match named.iter().find(|(name, _)| name.matches(pool)) {
        None => named.is_empty().then_some(None),
        Some((_, addresses)) => {
            let inside =
                addresses.iter().find(|it| inventory.pool(pool).is_some_and(|pool| pool.can_allocate(**it)));
            let fallback = if named.len() <= addresses.len() { addresses.first() } else { None };
            Some(inside.or(fallback).copied())
        }
    };
    let blockers = bare_metal::blockers(inventory, view);
    let needs_restoring = |pool_use: &&BareMetalPoolUse| {
        let was_restored = match inventory.claims.get(&pool_use.claim) {
            Some(claim) => marks::is_ours(&claim.object),
            None => fleet.claim_or_ip_address(&pool_use.claim).is_some_and(marks::is_ours),
        };
        match bare_metal::loss(fleet, view, pool_use) {
            Some(LostAddress::Claim | LostAddress::Replaced(_)) => true,
            Some(LostAddress::Address(claim)) => was_restored || claim.object.is_deleting(),
            None => was_restored,
        }
    };
    let restored = Vec::from_iter(metal_machine.pool_uses.iter().filter(needs_restoring));
    let mut jobs = Vec::new();
    for claim in claims.iter().filter(|claim| restored.iter().all(|pool_use| pool_use.pool != claim.pool)) {
        let is_stale = blockers
            .iter()
            .any(|it| matches!(it, BareMetalBlocker::StaleClaim(old, _) if std::ptr::eq(*old, *claim)));
        let is_due = fleet.bound_ip_address(claim).is_none() || !named.is_empty();
        if !is_due || is_stale || marks::is_ours(&claim.object) {
            continue;
        }
        let Some(address) = wish(&claim.pool) else { continue };
        jobs.push(fulfil::job(work.allocator, claim, address)?);
        work.kept.insert(fulfil::temporary_claim_of(&claim.object.key));
    }
    for pool_use in restored {
        if let Some(address) = wish(&pool_use.pool) {
            jobs.push(fulfil::restore::job(work.allocator, view, pool_use, address)?);
        }
    }
    let mut summaries = Vec::new();
    for job in jobs {
        work.last.extend(job.steps);
        work.job.notes.extend(job.notes);
        work.job.already_allocated.extend(job.already_allocated);
        summaries.push(job.summary);
    }
    if work.last.is_empty()
        && named.is_empty()
        && let Some(blocker) = blockers.first()
    {
        let status = Command::new("status").namespace(&view.key().namespace);
        return Err(refusal!("allocating an address would not let the Machine boot: {blocker}")
            .suggest("To see how to fix that, run", status));
    }
    work.job.summary = summaries.join(", ");
    Ok(())
}
