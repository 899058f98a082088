//! Removes preallocations from their pools.

use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::advice::{Result, refusal, words};
use crate::inventory::{KnownAddresses, MachineView, Pool};
use crate::model::{Pools, bare_metal};
use crate::object::Edit;
use crate::plan::{Job, Step};
use crate::providers;

/// Plans one job for each pool, because two patches of one pool would conflict. Each preallocation is given
/// as its pool and its claim's name.
pub(super) fn jobs<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    preallocations: Vec<(&'a Pool, &'a str)>,
) -> Result<Vec<Job>> {
    let mut by_pool: BTreeMap<_, (_, BTreeMap<_, _>)> = BTreeMap::new();
    for (pool, claim) in preallocations {
        let (_, own) = by_pool.entry(pool.key()).or_insert((pool, BTreeMap::new()));
        own.extend(pool.preallocated.get(claim).map(|address| (claim, *address)));
    }
    by_pool.into_values().map(|(pool, preallocations)| job(known_addresses, pool, &preallocations)).collect()
}

fn job<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    pool: &Pool,
    preallocations: &BTreeMap<&str, IpAddr>,
) -> Result<Job> {
    let inventory = known_addresses.inventory();
    let key = pool.key();
    let preallocation_support = providers::ipam(&key.kind).and_then(|ipam| ipam.preallocation_support());
    let is_readable = Pools::new(known_addresses).free_count(pool).is_some();
    let preallocation_support = match preallocation_support {
        Some(preallocation_support) if is_readable => preallocation_support,
        _ => {
            return Err(refusal!(
                "cannot tell whether the preallocation is still needed, because the IPAddresses of {key} \
                 cannot be read"
            )
            .hint("Ask for the role netplan-viewer, which can read these objects."));
        }
    };
    let mut job = Job::new(key, key.to_string(), "");
    let mut described = Vec::new();
    for (claim, &address) in preallocations {
        let host = inventory.preallocated_host(pool, claim);
        check_unneeded(
            known_addresses,
            pool,
            address,
            host.and_then(|host| known_addresses.fleet.on_host(&key.namespace, host)),
        )?;
        described.push(format!(
            "{address} for {}",
            host.map_or(format!("claim {claim}"), |it| format!("BareMetalHost {it}"))
        ));
        job.effect(match known_addresses.at(address).iter().find(|address_use| known_addresses.ip_address_of(address_use).is_some()) {
            Some(ip_address) => {
                format!(
                    "{address} is still {ip_address}, and becomes free only when that IPAddress is deleted."
                )
            }
            None => "The pool may then assign the address to any Machine. Make sure that nothing \
                 outside Kubernetes uses the address, because the plugin cannot see that."
                .into(),
        });
    }
    job.summary = format!("remove the preallocation of {}", words::some_of(described, 3));
    let claims = Vec::from_iter(preallocations.keys().map(|claim| claim.to_string()));
    let edit = Edit::new(&pool.object, move |pool| {
        claims.iter().for_each(|claim| (preallocation_support.write)(pool, claim, None))
    })?;
    job.steps.extend(Step::edit(edit));
    Ok(job)
}

/// Refuses to remove a preallocation if nothing else keeps the pool from assigning an address that is in use.
pub fn check_unneeded(
    known_addresses: &KnownAddresses,
    pool: &Pool,
    address: IpAddr,
    user: Option<&MachineView>,
) -> Result<()> {
    let address_uses = known_addresses.at(address);
    let is_allocated = address_uses
        .iter()
        .filter_map(|it| known_addresses.ip_address_of(it))
        .any(|ip_address| ip_address.pool == *pool.key());
    if is_allocated || !pool.can_allocate(address) {
        return Ok(());
    }
    if let Some(user) = address_uses.iter().find(|it| it.entry.is_none() && known_addresses.blocks(it, pool))
    {
        return Err(refusal!(
            "{address} is {user}, and only the preallocation keeps {} from assigning the address again",
            pool.key()
        )
        .hint("First give the address's user another address, or restore its IPAddress."));
    }
    let is_lost = |view: &&MachineView| {
        bare_metal::lost_claims(&known_addresses.fleet, view).iter().any(|it| it.pool == *pool.key())
    };
    let Some(view) = user.filter(is_lost) else { return Ok(()) };
    Err(refusal!(
        "{} may be using {address}, and its claim is gone, so the preallocation is still needed",
        view.machine_or_infra().key
    )
    .hints(bare_metal::restore_hints(known_addresses.inventory(), view, pool.key())))
}
