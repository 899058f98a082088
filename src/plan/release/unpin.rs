//! Removes pins from their pools.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::advice::{Result, refusal, words};
use crate::inventory::{Ledger, MachineView, Pool};
use crate::model::{Pools, servers};
use crate::object::Edit;
use crate::plan::{Job, Step};
use crate::providers;

/// One job for each pool, since two patches of one would conflict. A pin is its pool and its claim's name.
pub(super) fn jobs<'a>(ledger: &'a Ledger<'a>, pins: Vec<(&'a Pool, &'a str)>) -> Result<Vec<Job>> {
    let mut by_pool: BTreeMap<_, (_, BTreeMap<_, _>)> = BTreeMap::new();
    for (pool, claim) in pins {
        let (_, own) = by_pool.entry(pool.key()).or_insert((pool, BTreeMap::new()));
        own.extend(pool.pinned.get(claim).map(|address| (claim, *address)));
    }
    by_pool.into_values().map(|(pool, pins)| job(ledger, pool, &pins)).collect()
}

fn job<'a>(ledger: &'a Ledger<'a>, pool: &Pool, pins: &BTreeMap<&str, IpAddr>) -> Result<Job> {
    let inventory = ledger.inventory();
    let key = pool.key();
    let pinning = providers::ipam(&key.kind).and_then(|ipam| ipam.pinning());
    let pinning = pinning.filter(|_| Pools::new(ledger).free_count(pool).is_some()).ok_or_else(|| {
        refusal!("the records of {key} cannot be read").hint("the role netplan-viewer allows that")
    })?;
    let mut job = Job::new(key, format!("pool {}", key.name), "");
    let mut described = Vec::new();
    for (claim, &address) in pins {
        let host = inventory.pinned_host(pool, claim);
        check_unneeded(
            ledger,
            pool,
            address,
            host.and_then(|host| ledger.fleet.on_host(&key.namespace, host)),
        )?;
        described.push(format!(
            "{address} for {}",
            host.map_or(format!("claim {claim}"), |it| format!("host {it}"))
        ));
        job.effect(match ledger.at(address).iter().find(|holding| ledger.record_of(holding).is_some()) {
            Some(record) => format!("{address} stays {record}, and is free once that is gone."),
            None => {
                "The pool may give the address to any machine. Nothing outside Kubernetes was checked.".into()
            }
        });
    }
    job.summary = format!("no longer pins {}", words::some_of(described, 3));
    let claims = Vec::from_iter(pins.keys().map(|claim| claim.to_string()));
    let edit = Edit::new(&pool.object, move |pool| {
        claims.iter().for_each(|claim| (pinning.write)(pool, claim, None))
    })?;
    job.steps.extend(Step::edit(edit));
    Ok(job)
}

/// Refuses to drop a pin that is all that keeps the pool from handing out an address in use.
pub fn check_unneeded(
    ledger: &Ledger,
    pool: &Pool,
    address: IpAddr,
    user: Option<&MachineView>,
) -> Result<()> {
    let holdings = ledger.at(address);
    let is_recorded =
        holdings.iter().filter_map(|it| ledger.record_of(it)).any(|record| record.pool == *pool.key());
    if is_recorded || !pool.can_allocate(address) {
        return Ok(());
    }
    if let Some(user) = holdings.iter().find(|it| it.entry.is_none() && ledger.blocks(it, pool)) {
        return Err(refusal!(
            "{address} is {user}, and only its pin keeps {} from handing it out",
            pool.key()
        )
        .hint("give that another address, or restore its record, first"));
    }
    let is_lost = |view: &&MachineView| {
        servers::lost_claims(&ledger.fleet, view).iter().any(|it| it.pool == *pool.key())
    };
    let Some(view) = user.filter(is_lost) else { return Ok(()) };
    Err(refusal!("machine {} may run on {address}, and its claim is gone", view.name())
        .hints(servers::restore_hints(ledger.inventory(), view, pool.key())))
}
