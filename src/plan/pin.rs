//! Plans `claim host/NAME`: has a pool set an address aside for whichever machine runs on the host.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use super::release::unpin;
use super::{Allocator, Consumer, Ground, Job, Release, Step, grow};
use crate::advice::{Note, Result, refusal, unusable, words};
use crate::inventory::{Check, Inventory, MachineView, Pool, Source, claim_name};
use crate::model::{ClaimRecords, lookup, pins};
use crate::net::AddressSpec;
use crate::object::marks::Purpose;
use crate::object::{Edit, Key, Kind, Name};
use crate::providers::{self, Ipam, KindGroup, Pinning};

#[derive(Clone)]
pub struct PinRequest {
    pub host: Key,
    /// Absent where the address is to tell it.
    pub pool: Option<Name>,
    pub address: Option<AddressSpec>,
    /// The line of the sheet that it comes from.
    pub line: Option<u64>,
}

struct Pin<'a> {
    host: &'a str,
    address: IpAddr,
    line: Option<u64>,
    /// The names of the claims that may have a record of the address.
    own_claims: Vec<String>,
    /// What the host's machine has from the pool.
    present: Option<IpAddr>,
    /// Those whose reason is the host's name, which the pin takes over.
    reservations: Vec<ClaimRecords<'a>>,
    risks: Vec<Note>,
}

/// One job for each pool, so that any number of pins is one patch. A request that is refused gets its own.
pub fn plan<'a>(allocator: &mut Allocator<'a>, requests: &[PinRequest]) -> Result<Vec<Job>> {
    requests.iter().filter_map(|it| it.address).for_each(|spec| allocator.set_aside(spec.range().first()));
    let mut by_pool: BTreeMap<&Key, (&Pool, BTreeMap<String, Pin>)> = BTreeMap::new();
    let mut jobs = Vec::new();
    for request in requests {
        let added = pool_for(allocator.inventory, request).and_then(|pool| {
            let (_, pins) = by_pool.entry(pool.key()).or_insert_with(|| (pool, BTreeMap::new()));
            let name = claim_name(&request.host.name, pool.key());
            let named = request.address.map(|spec| spec.range().first());
            match pins.get(&name) {
                Some(earlier) if named.is_none_or(|it| it == earlier.address) => Ok(()),
                Some(Pin { line, .. }) => {
                    let first = line.map_or(String::new(), |line| format!(", first on line {line}"));
                    Err(refusal!("it is given two addresses of {}{first}", pool.key())
                        .hint("keep one for each pool"))
                }
                None => choose(allocator, pool, request).map(|pin| drop(pins.insert(name, pin))),
            }
        });
        if let Err(failure) = added {
            let origin = request.line.map_or(String::new(), |line| format!("line {line}: "));
            let job = Job::new(&request.host, format!("{origin}host {}", request.host.name), "");
            jobs.push(job.refused(failure.at_line(request.line)));
        }
    }
    allocator.check_supply()?;
    for (pool, pins) in by_pool.into_values().filter(|(_, pins)| !pins.is_empty()) {
        jobs.push(job(allocator, pool, &pins)?);
    }
    Ok(jobs)
}

fn pinning(pool: &Pool) -> Result<(&'static dyn Ipam, &'static Pinning)> {
    let ipam = providers::ipam(&pool.key().kind);
    ipam.and_then(|ipam| Some((ipam, ipam.pinning()?))).ok_or_else(|| {
        refusal!("{} cannot set an address aside for a host", pool.key())
            .hint("only a pool with preAllocations can")
    })
}

/// The pool as the files have it, if they do: that is the one to edit.
fn pool_for<'a>(inventory: &'a Inventory, request: &PinRequest) -> Result<&'a Pool> {
    let namespace = &request.host.namespace;
    if let Some(name) = &request.pool {
        let pool = lookup::pool(inventory, namespace, name)?;
        return pinning(pool).map(|_| inventory.pools.get(pool.key()).unwrap_or(pool));
    }
    let address = request.address.ok_or_else(|| unusable!("it has no pool").hint("name one with --pool"))?;
    let address = address.range().first();
    let pools =
        inventory.pools.in_namespace(namespace).filter(|it| it.can_allocate(address) && pinning(it).is_ok());
    match Vec::from_iter(pools)[..] {
        [pool] => Ok(pool),
        [] => Err(refusal!("{address} is in no pool of namespace {namespace} that can pin it")
            .hint("add it to one with grow-pool")),
        _ => Err(unusable!("{address} is in several pools").hint("name one with --pool")),
    }
}

fn choose<'a>(allocator: &mut Allocator<'a>, pool: &'a Pool, request: &PinRequest) -> Result<Pin<'a>> {
    let fleet = allocator.fleet;
    let ledger = allocator.ledger;
    let inventory = allocator.inventory;
    let host =
        inventory.switching.hosts.get_live(&request.host).ok_or_else(|| refusal!("it has been deleted"))?;
    let name = host.object.name();
    let view = fleet.on_host(&request.host.namespace, &request.host.name);
    let claim = request.host.sibling(pinning(pool)?.1.claim.clone(), claim_name(name, pool.key()));
    if !allocator.can_choose_from(pool) {
        return Err(allocator.unreadable_records(pool));
    }
    let is_known = view.is_none_or(|view| allocator.loss_in(view, pool).is_none());
    let of_machine = view.and_then(|view| fleet.address_of(view, pool.key()));
    let present = of_machine.or(fleet.address_in(&claim, pool.key())).filter(|_| is_known);
    let mut consumer =
        Consumer::new(view.map_or(&claim, MachineView::key), None, view.and_then(|it| it.cluster_name()));
    let of_machine = view.iter().flat_map(|view| fleet.claims_of(view)).filter(|claim| {
        fleet.claim_or_record(claim).is_some_and(|it| matches!(Purpose::of(it), None | Some(Purpose::Nic)))
    });
    consumer.own_claims = of_machine.map(|it| it.name.clone()).chain([claim.name.clone()]).collect();

    let reserved_for_it = || {
        let mut all = pool.layout.iter().flat_map(|layout| ledger.within(&layout.allocatable));
        all.find(|(_, it)| it.source == Source::Reservation && it.reason == Some(name) && it.abroad.is_none())
            .map(|(address, _)| address)
    };
    let named = request.address.map(|spec| spec.range().first());
    let address = named.or(pool.pin_of(name)).or(present).or_else(reserved_for_it);
    let mut reservations =
        address.map(|address| ClaimRecords::reservations_at(ledger, address, pool.key())).unwrap_or_default();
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
        return Err(refusal!("{} gives {given}, not /{prefix}", pool.key())
            .hint("correct the prefix, or leave it out"));
    }
    let mut risks = Vec::new();
    if pool.pin_of(name) != Some(address) {
        risks = allocator.risks_of(address, &consumer, Some(pool));
        allocator.check_name_is_free(pool, address, present == Some(address))?;
        allocator.check_serves(pool, &claim)?;
        pool.pin_of(name).map_or(Ok(()), |old| unpin::check_unneeded(ledger, pool, old, view))?;
    }
    Ok(Pin {
        host: name,
        address,
        line: request.line,
        own_claims: consumer.own_claims,
        present,
        reservations,
        risks,
    })
}

/// Refuses to choose for a host whose machine could not be read, and so may have an address.
fn check_has_none(
    inventory: &Inventory,
    view: Option<&MachineView>,
    consumer: Option<&Key>,
    pool: &Pool,
) -> Result<()> {
    let is_traceable = providers::kinds_of(KindGroup::Links)
        .chain([&pinning(pool)?.1.claim])
        .all(|kind| !inventory.coverage.is_unread(kind, pool.object.namespace()));
    match consumer.filter(|_| view.is_none() || !is_traceable) {
        Some(key) => {
            Err(refusal!("cannot tell which address its {key} has").hint("name the address with --address"))
        }
        None => Ok(()),
    }
}

fn job<'a>(allocator: &Allocator<'a>, pool: &'a Pool, pins: &BTreeMap<String, Pin<'a>>) -> Result<Job> {
    let key = pool.key();
    let (ipam, pinning) = pinning(pool)?;
    let mut job = match Vec::from_iter(pins.values())[..] {
        [pin] => Job::new(
            key,
            format!("host {}", pin.host),
            format!("pinned to {} in pool {}", pin.address, key.name),
        ),
        _ => {
            Job::new(key, format!("pool {}", key.name), format!("pins {}", words::count(pins.len(), "host")))
        }
    };
    let entries = Vec::from_iter(pins.iter().map(|(claim, pin)| (claim.clone(), pin.address)));
    let write = move |pool: &mut _| {
        entries.iter().for_each(|(claim, address)| (pinning.write)(pool, claim, Some(*address)))
    };
    if let Some(edit) = Step::edit(Edit::new(&pool.object, write)?) {
        // Each side writes before it reads, so a rival for an address is seen here, or sees the pin.
        let checks = |after| {
            ipam.record_kinds().iter().map(move |kind| Step::Require(unrivalled(kind, pool, pins, after)))
        };
        job.steps.extend(checks(false).chain([edit]).chain(checks(true)));
        explain(&mut job, allocator, pinning, pins);
        job.notes.extend(pins.values().flat_map(|pin| pin.risks.clone()));
    }
    for entry in pins.values().flat_map(|pin| &pin.reservations) {
        if pool.object.is_from_file() {
            let advice =
                format!("{} stays reserved. Once the manifest is applied, release it", entry.label());
            job.suggest(advice, entry.release_command(allocator.ledger));
            continue;
        }
        // The pin now keeps the address, and the controller may be stuck on it until the reservation is gone.
        let release =
            Release::proven(&allocator.checker, entry, Ground::Request { without_controller: true });
        job.steps.push(Step::Release(
            release.map_err(|kept| refusal!("{} stays reserved, as {kept}", entry.label()))?,
        ));
        job.effect(format!(
            "The pin takes over the reservation of {} ({}).",
            entry.label(),
            entry.reason().unwrap_or_default()
        ));
    }
    let claims = pins.keys().flat_map(|name| allocator.inventory.claims.named(&key.namespace, name));
    for claim in claims.filter(|it| it.pool == *key && it.answer.is_none() && !pool.object.is_from_file()) {
        if claim.error.is_some() && ipam.errors_stick() {
            job.steps.extend(grow::retry(claim)?);
        }
        job.follow.push(grow::answered(&claim.object.key));
    }
    Ok(job)
}

fn unrivalled(kind: &Kind, pool: &Pool, pins: &BTreeMap<String, Pin>, is_written: bool) -> Check {
    let wanted: HashMap<_, _> =
        pins.values().map(|it| (it.address, (it.host.to_owned(), it.own_claims.clone()))).collect();
    let key = pool.key().clone();
    Check::of_all(kind, pool.object.namespace(), "the addresses are free", move |seen| {
        seen.records.iter().filter(|record| record.pool == key).find_map(|record| {
            let (host, _) =
                wanted.get(&record.address).filter(|(_, own)| !own.contains(&record.claim.name))?;
            let outcome = if is_written {
                format!("pin another address for host {host}")
            } else {
                "nothing was written".into()
            };
            Some(format!("{} has just been given to claim {}; {outcome}", record.address, record.claim.name))
        })
    })
}

fn explain(job: &mut Job, allocator: &Allocator, pinning: &Pinning, pins: &BTreeMap<String, Pin>) {
    let moving = pins.values().filter_map(|pin| {
        let present = pin.present.filter(|present| *present != pin.address)?;
        Some(format!("{} keeps {present}", pin.host))
    });
    let moving = words::some_of(moving, 3);
    job.effect("A host gets its pinned address whenever it is provisioned. No running machine changes.");
    if !moving.is_empty() {
        job.effect(format!("Until its machine is replaced, host {moving}."));
    }
    let requirement = pinning.requirement;
    match pins::not_named_by_host(allocator.fleet) {
        Some(claim) => job.warn(format!(
            "{requirement}, and did not when it made its newest claim, {}. Without that, hosts get other addresses and pins lie idle.",
            claim.object.key.path()
        )),
        None => job.effect(format!("For that, {requirement}.")),
    }
}
