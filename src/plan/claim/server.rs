//! `claim` for a bare-metal machine. Its networks are in a data template that cannot be changed, so its
//! claims can only be answered, or restored.

use std::net::IpAddr;

use super::machine::Work;
use super::{AddressSource, Intent, NicName};
use crate::advice::{Command, Failure, Result, refusal};
use crate::inventory::{MachineView, Server, ServerDraw, claim_name};
use crate::model::servers::{self, ServerHold};
use crate::net::AddressSpec;
use crate::object::marks::{self, Purpose};
use crate::object::{Key, Name};
use crate::plan::{Consumer, answer};

/// The pools that an intent names, each with the addresses that may be meant for it.
pub(super) fn draws(
    view: &MachineView,
    nic: Option<&NicName>,
    intent: &Intent,
) -> Result<Vec<(Name, Vec<IpAddr>)>> {
    let is_single = |spec: &AddressSpec| !matches!(spec, AddressSpec::Range(..));
    match &intent.source {
        AddressSource::Pools(pools, specs)
            if *intent == intent.source.clone().into() && specs.iter().all(is_single) =>
        {
            let addresses = Vec::from_iter(specs.iter().map(|spec| spec.range().first()));
            Ok(pools.iter().map(|pool| (pool.clone(), addresses.clone())).collect())
        }
        _ => Err(unchangeable(view, refusal!("its networks come from its data template"), nic, "POOL")),
    }
}

fn unchangeable(view: &MachineView, failure: Failure, nic: Option<&NicName>, pool: &str) -> Failure {
    let links = Vec::from_iter(view.server.iter().flat_map(|it| &it.draws).filter_map(|draw| draw.link));
    let link = nic.map(NicName::to_string).or(if let [link] = links[..] { Some(link.into()) } else { None });
    let failure = failure.hint(servers::repoint_hint(view, link.as_deref(), pool));
    let Some(host) = view.host_name() else { return failure };
    let pin = Command::new("claim").target(format!("host/{host}")).namespace(&view.key().namespace);
    failure
        .suggest("To keep one address with its host", pin.option("--pool", "POOL").option("--address", "IP"))
}

pub(super) fn answer_claims<'a>(
    work: &mut Work<'_, 'a>,
    server: &'a Server<'a>,
    named: &[(Name, Vec<IpAddr>)],
) -> Result<()> {
    let (view, fleet, inventory) = (work.view, work.fleet, work.fleet.inventory);
    let claims = Vec::from_iter(fleet.claims_of(view).iter().filter_map(|key| inventory.claims.get(key)));
    let own_pools =
        Vec::from_iter(claims.iter().map(|it| &it.pool).chain(server.draws.iter().map(|it| &it.pool)));
    if let Some((name, _)) = named.iter().find(|(name, _)| !own_pools.iter().any(|pool| name.matches(pool))) {
        let failure = refusal!("it does not draw on pool {name}, and its data template cannot be changed");
        return Err(unchangeable(view, failure, None, &name.to_string()));
    }
    // With one pool, an address that lies outside it must be refused rather than left out.
    let wish = |pool: &Key| match named.iter().find(|(name, _)| name.matches(pool)) {
        None => named.is_empty().then_some(None),
        Some((_, addresses)) => {
            let inside =
                addresses.iter().find(|it| inventory.pool(pool).is_some_and(|pool| pool.can_allocate(**it)));
            Some(inside.or(addresses.first().filter(|_| named.len() <= addresses.len())).copied())
        }
    };
    let holds = servers::holds(inventory, view);
    let mut summaries = Vec::new();
    for claim in &claims {
        let is_stale =
            holds.iter().any(|it| matches!(it, ServerHold::StaleClaim(old, _) if std::ptr::eq(*old, *claim)));
        let is_due = fleet.answer_of(claim).is_none() || !named.is_empty();
        let Some(address) =
            wish(&claim.pool).filter(|_| is_due && !is_stale && !marks::is_ours(&claim.object))
        else {
            continue;
        };
        let job = answer::job(work.allocator, claim, address)?;
        work.kept.insert(answer::holder_of(&claim.object.key));
        work.last.extend(job.steps);
        work.job.notes.extend(job.notes);
        work.job.held.extend(job.held);
        summaries.push(job.summary);
    }
    let lost = servers::lost_claims(fleet, view);
    for draw in &server.draws {
        let is_restored =
            inventory.claims.get(&draw.claim).is_some_and(|claim| marks::is_ours(&claim.object));
        let is_lost = lost.iter().any(|it| it.pool == draw.pool);
        if let Some(address) = wish(&draw.pool).filter(|_| is_lost || is_restored) {
            summaries.push(restore(work, server, draw, address)?);
        }
    }
    if let Some(hold) = holds.first().filter(|_| work.last.is_empty() && named.is_empty()) {
        let status = Command::new("status").namespace(&view.key().namespace);
        return Err(refusal!("no address can release it: {hold}").suggest("for the cure, see", status));
    }
    work.job.summary = summaries.join(", ");
    Ok(())
}

/// Makes a claim again, under a name and an owner with which it goes when the machine does.
fn restore<'a>(
    work: &mut Work<'_, 'a>,
    server: &Server,
    draw: &ServerDraw,
    named: Option<IpAddr>,
) -> Result<String> {
    let (view, inventory) = (work.view, work.fleet.inventory);
    let pool = answer::pool_of(work.allocator, &draw.pool, None)?;
    let earlier = work.allocator.address_of(&draw.claim, pool);
    let Some(address) = named.or(earlier) else {
        let failure = refusal!("its claim on {} is gone, and no object tells its address", draw.pool);
        return Err(failure.hints(servers::restore_hints(inventory, view, &draw.pool)));
    };
    if let Some(earlier) = earlier.filter(|earlier| *earlier != address) {
        return Err(refusal!("it already has a claim for {earlier}, so it cannot have {address}")
            .suggest("if that was a mistake, delete the claim", Command::kubectl("delete", &draw.claim)));
    }
    let pinned_host =
        server.host_name().filter(|host| earlier.is_none() && pool.pin_of(host) == Some(address));
    let claim = pinned_host
        .map_or(draw.claim.clone(), |host| Key { name: claim_name(host, &draw.pool), ..draw.claim.clone() });
    let data = server.data.and_then(|data| inventory.live_object(&data.object.key));
    let consumer = Consumer::new(view.key(), data, view.cluster_name());
    if work.allocator.is_committed(&claim, &consumer) {
        work.job.held.extend(work.allocator.allocated(&claim));
    } else {
        work.allocations.push(work.allocator.allocate(
            pool,
            claim,
            Some(address),
            &consumer,
            Purpose::Nic,
        )?);
        work.job.effect(
            "The machine's network data is not changed, or checked: be sure that it has this address.",
        );
    }
    Ok(format!("has {address} from pool {}", draw.pool.name))
}
