//! Plans `claim host/NAME`: preallocates an address of a pool for whichever Machine runs on the
//! BareMetalHost.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use super::release::preallocated;
use super::{Allocator, Consumer, DeletionReason, Job, Release, Step, grow};
use crate::advice::{Note, Result, refusal, unusable, words};
use crate::inventory::{Check, Inventory, MachineView, Pool, UseKind, claim_name};
use crate::model::{ClaimEntry, lookup, preallocations};
use crate::net::AddressSpec;
use crate::object::marks::Purpose;
use crate::object::{Edit, Key, Kind, Name};
use crate::providers::{self, Ipam, KindGroup, PreallocationSupport};

#[derive(Clone)]
pub struct PreallocationRequest {
    pub host: Key,
    /// `None` if the pool is to be found from the address.
    pub pool: Option<Name>,
    pub address: Option<AddressSpec>,
    /// The line of the CSV file that the request comes from.
    pub line: Option<u64>,
}

struct Preallocation<'a> {
    host: &'a str,
    address: IpAddr,
    line: Option<u64>,
    /// The names of the claims that may already have an IPAddress for the address.
    own_claims: Vec<String>,
    /// The address that the host's Machine has from the pool now.
    present: Option<IpAddr>,
    /// The reservations whose reason is the host's name. The preallocation replaces them.
    reservations: Vec<ClaimEntry<'a>>,
    risks: Vec<Note>,
}

/// Plans one job for each pool, so that any number of preallocations is one patch. A refused request gets its
/// own job.
pub fn plan<'a>(allocator: &mut Allocator<'a>, requests: &[PreallocationRequest]) -> Result<Vec<Job>> {
    requests.iter().filter_map(|it| it.address).for_each(|spec| allocator.set_aside(spec.range().first()));
    let mut by_pool: BTreeMap<&Key, (&Pool, BTreeMap<String, Preallocation>)> = BTreeMap::new();
    let mut jobs = Vec::new();
    for request in requests {
        let added = pool_for(allocator.inventory, request).and_then(|pool| {
            let (_, preallocations) = by_pool.entry(pool.key()).or_insert_with(|| (pool, BTreeMap::new()));
            let name = claim_name(&request.host.name, pool.key());
            let named = request.address.map(|spec| spec.range().first());
            match preallocations.get(&name) {
                Some(earlier) if named.is_none_or(|it| it == earlier.address) => Ok(()),
                Some(Preallocation { line, .. }) => {
                    let first = line.map_or(String::new(), |line| format!(" (the first on line {line})"));
                    Err(refusal!("the host is given two addresses from {}{first}", pool.key())
                        .hint("Give each host only one address from each pool."))
                }
                None => choose(allocator, pool, request)
                    .map(|preallocation| drop(preallocations.insert(name, preallocation))),
            }
        });
        if let Err(failure) = added {
            let origin = request.line.map_or(String::new(), |line| format!("line {line}: "));
            let job = Job::new(&request.host, format!("{origin}{}", request.host), "");
            jobs.push(job.refused(failure.at_line(request.line)));
        }
    }
    allocator.ensure_enough_free_addresses()?;
    for (pool, preallocations) in
        by_pool.into_values().filter(|(_, preallocations)| !preallocations.is_empty())
    {
        jobs.push(job(allocator, pool, &preallocations)?);
    }
    Ok(jobs)
}

fn preallocation_support(pool: &Pool) -> Result<(&'static dyn Ipam, &'static PreallocationSupport)> {
    let ipam = providers::ipam(&pool.key().kind);
    ipam.and_then(|ipam| Some((ipam, ipam.preallocation_support()?))).ok_or_else(|| {
        refusal!("{} does not support preallocating an address for a BareMetalHost", pool.key())
            .hint("Choose a pool of a kind that has preAllocations.")
    })
}

/// The request's pool. If the files contain the pool, that version is returned, because it is the one to
/// edit.
fn pool_for<'a>(inventory: &'a Inventory, request: &PreallocationRequest) -> Result<&'a Pool> {
    let namespace = &request.host.namespace;
    if let Some(name) = &request.pool {
        let pool = lookup::pool(inventory, namespace, name)?;
        return preallocation_support(pool).map(|_| inventory.pools.get(pool.key()).unwrap_or(pool));
    }
    let address = request.address.ok_or_else(|| {
        unusable!("neither a pool nor an address is given for the host").hint("Name the pool with --pool.")
    })?;
    let address = address.range().first();
    let pools = inventory
        .pools
        .in_namespace(namespace)
        .filter(|it| it.can_allocate(address) && preallocation_support(it).is_ok());
    match Vec::from_iter(pools)[..] {
        [pool] => Ok(pool),
        [] => {
            Err(refusal!("{address} is not in any pool of namespace {namespace} that supports preallocation")
                .hint("Choose another address, or add this address to a pool with `grow-pool`."))
        }
        _ => Err(unusable!("{address} is in several pools").hint("Name the pool with --pool.")),
    }
}

fn choose<'a>(
    allocator: &mut Allocator<'a>,
    pool: &'a Pool,
    request: &PreallocationRequest,
) -> Result<Preallocation<'a>> {
    let fleet = allocator.fleet;
    let known_addresses = allocator.known_addresses;
    let inventory = allocator.inventory;
    let host = inventory
        .switching
        .hosts
        .get_live(&request.host)
        .ok_or_else(|| refusal!("the BareMetalHost has been deleted"))?;
    let name = host.object.name();
    let view = fleet.on_host(&request.host.namespace, &request.host.name);
    let claim =
        request.host.sibling(preallocation_support(pool)?.1.claim.clone(), claim_name(name, pool.key()));
    if !allocator.can_choose_from(pool) {
        return Err(allocator.unreadable_ip_addresses(pool));
    }
    let is_known = view.is_none_or(|view| allocator.loss_in(view, pool).is_none());
    let of_machine = view.and_then(|view| fleet.address_of(view, pool.key()));
    let present = if is_known { of_machine.or(fleet.address_in(&claim, pool.key())) } else { None };
    let mut consumer =
        Consumer::new(view.map_or(&claim, MachineView::key), None, view.and_then(|it| it.cluster_name()));
    let of_machine = view.iter().flat_map(|view| fleet.claims_of(view)).filter(|claim| {
        fleet
            .claim_or_ip_address(claim)
            .is_some_and(|it| matches!(Purpose::of(it), None | Some(Purpose::Nic)))
    });
    consumer.own_claims = of_machine.map(|it| it.name.clone()).chain([claim.name.clone()]).collect();

    let reserved_for_it = || {
        let mut all = pool.layout.iter().flat_map(|layout| known_addresses.within(&layout.allocatable));
        all.find(|(_, it)| {
            it.source == UseKind::Reservation && it.reason == Some(name) && it.in_other_cluster.is_none()
        })
        .map(|(address, _)| address)
    };
    let named = request.address.map(|spec| spec.range().first());
    let address = named.or(pool.preallocation_of(name)).or(present).or_else(reserved_for_it);
    let mut reservations = address
        .map(|address| ClaimEntry::reservations_at(known_addresses, address, pool.key()))
        .unwrap_or_default();
    reservations.retain(|entry| entry.reason() == Some(name));
    consumer.own_claims.extend(reservations.iter().map(|entry| entry.key.name.clone()));
    let address = match address {
        Some(address) => allocator.take_from(pool, address, &consumer).map(|()| address)?,
        None => {
            check_has_none(inventory, view, host.consumer.as_ref(), pool)?;
            allocator.take_next(pool, None, &consumer)?
        }
    };
    let given = pool.assignment(address).map(|assignment| assignment.host);
    if let Some((prefix, given)) =
        request.address.and_then(|it| it.prefix()).zip(given).filter(|(a, b)| *a != b.prefix_len())
    {
        return Err(refusal!("{} assigns this address as {given}, not with /{prefix}", pool.key())
            .hint("Correct the prefix length, or omit it."));
    }
    let mut risks = Vec::new();
    if pool.preallocation_of(name) != Some(address) {
        risks = allocator.risks_of(address, &consumer, Some(pool));
        allocator.check_name_is_free(pool, address, present == Some(address))?;
        allocator.ensure_pool_can_allocate(pool, &claim)?;
        pool.preallocation_of(name)
            .map_or(Ok(()), |old| preallocated::check_unneeded(known_addresses, pool, old, view))?;
    }
    Ok(Preallocation {
        host: name,
        address,
        line: request.line,
        own_claims: consumer.own_claims,
        present,
        reservations,
        risks,
    })
}

/// Refuses to choose an address for a host whose Machine could not be read, and so may already have an
/// address.
fn check_has_none(
    inventory: &Inventory,
    view: Option<&MachineView>,
    consumer: Option<&Key>,
    pool: &Pool,
) -> Result<()> {
    let is_traceable = providers::kinds_of(KindGroup::Links)
        .chain([&preallocation_support(pool)?.1.claim])
        .all(|kind| !inventory.coverage.is_unread(kind, pool.object.namespace()));
    match consumer {
        Some(key) if view.is_none() || !is_traceable => {
            Err(refusal!("cannot tell which address {key}, which runs on the host, has now")
                .hint("Find out the address, and pass it with --address."))
        }
        _ => Ok(()),
    }
}

fn job<'a>(
    allocator: &Allocator<'a>,
    pool: &'a Pool,
    preallocations: &BTreeMap<String, Preallocation<'a>>,
) -> Result<Job> {
    let key = pool.key();
    let (ipam, preallocation_support) = preallocation_support(pool)?;
    let mut job = match Vec::from_iter(preallocations.values())[..] {
        [preallocation] => Job::new(
            key,
            format!("BareMetalHost {}/{}", key.namespace, preallocation.host),
            format!("preallocate {} in pool {}", preallocation.address, key.name),
        ),
        _ => Job::new(
            key,
            key.to_string(),
            format!("preallocate addresses for {}", words::count(preallocations.len(), "BareMetalHost")),
        ),
    };
    let entries = Vec::from_iter(
        preallocations.iter().map(|(claim, preallocation)| (claim.clone(), preallocation.address)),
    );
    let write = move |pool: &mut _| {
        entries.iter().for_each(|(claim, address)| (preallocation_support.write)(pool, claim, Some(*address)))
    };
    if let Some(edit) = Step::edit(Edit::new(&pool.object, write)?) {
        // Each side writes before it reads. So either this run sees another claim for the address, or the
        // other run sees the preallocation.
        let checks = |after| {
            ipam.ip_address_kinds()
                .iter()
                .map(move |kind| Step::Require(no_other_claim_check(kind, pool, preallocations, after)))
        };
        job.steps.extend(checks(false).chain([edit]).chain(checks(true)));
        explain(&mut job, allocator, preallocation_support, preallocations);
        job.notes.extend(preallocations.values().flat_map(|preallocation| preallocation.risks.clone()));
    }
    for entry in preallocations.values().flat_map(|preallocation| &preallocation.reservations) {
        if pool.object.is_from_file() {
            let advice = format!(
                "{} stays reserved. To delete the reservation after you apply the manifest, run",
                entry.label()
            );
            job.suggest(advice, entry.release_command(allocator.known_addresses));
            continue;
        }
        // The preallocation now keeps the address, and the IPAM controller may be stuck until the reservation
        // is gone.
        let release = Release::if_proven_unused(
            &allocator.checker,
            entry,
            DeletionReason::Request { without_controller: true },
        );
        job.steps.push(Step::Release(release.map_err(|kept| {
            refusal!("the reservation of {} cannot be deleted, because {kept}", entry.label())
        })?));
        job.effect(format!(
            "The preallocation replaces the reservation of {}, whose reason is {}.",
            entry.label(),
            entry.reason().unwrap_or_default()
        ));
    }
    let claims =
        preallocations.keys().flat_map(|name| allocator.inventory.claims.named(&key.namespace, name));
    for claim in
        claims.filter(|it| it.pool == *key && it.address_ref.is_none() && !pool.object.is_from_file())
    {
        if claim.error.is_some() && ipam.never_retries_failed_claims() {
            job.steps.extend(grow::retry(claim)?);
        }
        job.follow.push(grow::bound(&claim.object.key));
    }
    Ok(job)
}

fn no_other_claim_check(
    kind: &Kind,
    pool: &Pool,
    preallocations: &BTreeMap<String, Preallocation>,
    is_written: bool,
) -> Check {
    let wanted: HashMap<_, _> =
        preallocations.values().map(|it| (it.address, (it.host.to_owned(), it.own_claims.clone()))).collect();
    let key = pool.key().clone();
    Check::of_all(kind, pool.object.namespace(), "the addresses are free", move |seen| {
        seen.ip_addresses.iter().filter(|ip_address| ip_address.pool == key).find_map(|ip_address| {
            let (host, _) =
                wanted.get(&ip_address.address).filter(|(_, own)| !own.contains(&ip_address.claim.name))?;
            let outcome = if is_written {
                format!(
                    "the preallocation is already written, so preallocate another address for \
                     BareMetalHost {host}"
                )
            } else {
                "nothing was written".into()
            };
            Some(format!(
                "{} has just been allocated for {}; {outcome}",
                ip_address.address, ip_address.claim
            ))
        })
    })
}

fn explain(
    job: &mut Job,
    allocator: &Allocator,
    preallocation_support: &PreallocationSupport,
    preallocations: &BTreeMap<String, Preallocation>,
) {
    let moving = preallocations.values().filter_map(|preallocation| {
        let present = preallocation.present.filter(|present| *present != preallocation.address)?;
        Some(format!("{} keeps {present}", preallocation.host))
    });
    let moving = words::some_of(moving, 3);
    job.effect(
        "A BareMetalHost gets its preallocated address each time it is provisioned. Running Machines do \
         not change.",
    );
    if !moving.is_empty() {
        job.effect(format!("Until its Machine is replaced, BareMetalHost {moving}."));
    }
    let requirement = preallocation_support.requirement;
    match preallocations::not_named_by_host(allocator.fleet) {
        Some(claim) => job.warn(format!(
            "For preallocations to work, {requirement}. It did not run that way when it created its newest \
             claim, {}. Without that setting, hosts get other addresses and the preallocations stay \
             unused.",
            claim.object.key.path()
        )),
        None => job.effect(format!("For preallocations to work, {requirement}.")),
    }
}
