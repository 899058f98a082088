//! A NIC with static addresses. An address that a pool could assign is first allocated in that pool.

use std::net::IpAddr;

use ipnet::IpNet;

use super::pooled::{self, PoolAddress};
use super::work::{MachinePlanner, NicBuilder};
use super::{own_claims, range};
use crate::advice::{Code, Failure, Result, unusable};
use crate::inventory::{Assignment, Nic, Pool};
use crate::model::nic::{Addressing, GatewayChoice, Intent, NicEdit};
use crate::net::{AddressSpec, Family, check_host};
use crate::object::Key;
use crate::object::marks::Purpose;
use crate::plan::Consumer;
use crate::providers::{self, claims};

pub(super) fn named(
    work: &mut MachinePlanner,
    index: usize,
    edit: &NicEdit,
    specs: &[AddressSpec],
    intent: &Intent,
) -> Result<Nic> {
    let before = edit.before();
    let gateways = Vec::from_iter(before.gateway_addresses().chain(intent.gateways.iter().copied()));
    let mut hosts: Vec<IpNet> = Vec::new();
    let mut defaults = Vec::new();
    for spec in specs {
        let address = range::choose_from_range(work, index, *spec, None, &gateways)?;
        let host = spec.prefix().and_then(|prefix| IpNet::new(address, prefix).ok()).ok_or_else(|| {
            unusable!("{spec} has no prefix length")
                .hint(format!("Write it as {spec}/PREFIX, or name its pool with --pool."))
        })?;
        if hosts.iter().any(|other| other.addr() == address) {
            return Err(unusable!("{address} is given twice").hint("Give each address only once."));
        }
        defaults.extend(check_and_allocate(work, index, before, host)?);
        hosts.push(host);
    }
    let withheld = withheld_gateways(work, index, intent);
    for assignment in &mut defaults {
        let family = Family::of(assignment.address());
        if before.gateway(family).is_some() || withheld.has_other_default_route(assignment.host) {
            assignment.gateway = None;
        }
    }
    edit.build(Addressing::Static { hosts: &hosts, defaults: &defaults })
}

fn withheld_gateways(work: &MachinePlanner, index: usize, intent: &Intent) -> GatewayChoice {
    GatewayChoice::new(work.fleet, work.view, &work.nics, index, intent)
}

/// Checks a static address, and allocates it in each pool that could assign it. Returns the pool's settings
/// for the address.
fn check_and_allocate(
    work: &mut MachinePlanner,
    index: usize,
    before: &Nic,
    host: IpNet,
) -> Result<Option<Assignment>> {
    let address = host.addr();
    let consumer = static_consumer(work, index);

    if !before.addresses.contains(&host) {
        check_host(host)
            .map_err(|problem| Failure::refused(problem).hint("Choose another address of the subnet."))?;
        work.allocator.take(address, &consumer, None)?;
        work.job.notes.extend(work.allocator.risks_of(address, &consumer, None));
    } else if let Err(conflict) = work.allocator.check(address, &consumer, None) {
        // The NIC already has the address, and this command cannot fix the conflict.
        let is_own = work
            .allocator
            .known_addresses
            .at(address)
            .iter()
            .all(|address_use| address_use.used_by == work.view.key() && address_use.site().is_none());
        work.job.warn_of_all((!is_own).then(|| format!("{conflict}.")));
        let static_claims: Vec<_> = own_claims::static_address_claims(work, index).cloned().collect();
        work.kept.extend(static_claims);
        return Ok(None);
    }
    let pools = work.allocator.pools_containing(address, &consumer);
    let mut found = None;
    for pool in if before.addresses.contains(&host) { pools.unwrap_or_default() } else { pools? } {
        allocate_static_address(work, index, pool, Some(address))?;
        match pool.assignment(address) {
            Some(assignment) if assignment.host == host => found = Some(assignment),
            Some(assignment) if !before.addresses.contains(&host) => {
                let prefix = assignment.host.prefix_len();
                work.job.risk(
                    Code::PrefixMismatch,
                    format!(
                        "{} would get {host}, but {} uses /{prefix} for that subnet",
                        work.view.machine_or_infra().key,
                        pool.key()
                    ),
                    format!("Use --address {address}/{prefix}."),
                );
            }
            _ => {}
        }
    }
    Ok(found)
}

fn static_consumer(work: &MachinePlanner, index: usize) -> Consumer {
    let mut consumer = own_claims::consumer(work, index);
    consumer.own_claims.extend(own_claims::static_address_claims(work, index).map(|key| key.name.clone()));
    consumer
}

/// Whether addresses from pools must be set on the NIC as static addresses. That is so if there is no VM yet,
/// because the names of its claims are then unknown, or if the NIC must not get the pool's gateway, which a
/// pool reference always brings. It is also so if an earlier run has set them that way.
pub(super) fn must_be_static(
    work: &MachinePlanner,
    index: usize,
    before: &Nic,
    pool_uses: &[PoolAddress],
    intent: &Intent,
) -> bool {
    if providers::takes_only_pools(&work.view.key().kind) {
        return false;
    }
    let gateways = withheld_gateways(work, index, intent);
    let is_blocked = pooled::is_blocked(work, index, before)
        || pool_uses.iter().any(|(pool, _)| gateways.withheld_from(pool).is_some());
    pool_uses.iter().all(|(pool, _)| {
        let mut static_claims = own_claims::static_address_claims(work, index)
            .filter_map(|own_claim| work.allocator.address_of(own_claim, pool));
        let was_published =
            static_claims.any(|address| before.addresses.iter().any(|host| host.addr() == address));
        was_published
            || (!work.view.names_claims() || is_blocked)
                && !before.pools.contains(pool.key())
                && work.allocator.can_choose_from(pool)
                && fits_nic(work, pool)
    }) || !work.view.names_claims()
        && pool_uses.iter().all(|(pool, address)| address.is_some() && pool.layout.is_some())
}

/// Whether the provider accepts the pool's next address as a static address. An IPAddress can contain longer
/// addresses than the provider's field does.
fn fits_nic(work: &MachinePlanner, pool: &Pool) -> bool {
    let assignment = pool.layout.as_ref().and_then(|layout| pool.assignment(layout.preferred.highest()?));
    let nic = Nic { addresses: assignment.iter().map(|it| it.host).collect(), ..Nic::default() };
    providers::machines(&work.view.key().kind)
        .is_none_or(|provider| provider.check(&Nic::default(), &nic).is_ok())
}

pub(super) fn from_pools<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    index: usize,
    edit: NicEdit,
    pool_uses: &[PoolAddress<'a>],
    intent: &Intent,
) -> Result<NicBuilder> {
    let mut static_claims = Vec::new();
    for (pool, address) in pool_uses {
        if let Some(named) = address {
            let risks = work.allocator.risks_of(*named, &static_consumer(work, index), Some(pool));
            work.job.notes.extend(risks);
        }
        let own_claim = allocate_static_address(work, index, pool, *address)?;
        let present =
            work.allocator.address_of(&own_claim, pool).and_then(|address| pool.assignment(address));
        static_claims.push((own_claim, present));
    }
    let gateways = withheld_gateways(work, index, intent);
    let withheld = Vec::from_iter(pool_uses.iter().filter_map(|(pool, _)| gateways.withheld_from(pool)));
    if !work.allocations.is_empty() {
        explain_static(work, index, &withheld);
    }
    Ok(Box::new(move |allocated| {
        let assignments = static_claims
            .iter()
            .filter_map(|(own_claim, present)| allocated.get(own_claim).or(present.as_ref()));
        let defaults = Vec::from_iter(assignments.map(|assignment| gateways.applied_to(assignment.clone())));
        let hosts = Vec::from_iter(defaults.iter().map(|assignment| assignment.host));
        edit.build(Addressing::Static { hosts: &hosts, defaults: &defaults })
    }))
}

/// Says in the preview why an address from a pool is set as a static address.
fn explain_static(work: &mut MachinePlanner, index: usize, withheld_gateways: &[IpAddr]) {
    for gateway in withheld_gateways {
        work.job.effect(format!(
            "An earlier NIC provides the default route, so NIC {index} gets the pool's address as a static \
             address, without the pool's gateway. To give NIC {index} the default route, add --gateway \
             {gateway}."
        ));
    }
    if withheld_gateways.is_empty() {
        let why = if work.view.names_claims() {
            "another IPAddressClaim has the name that the infrastructure provider would use for this NIC"
        } else {
            "the infrastructure provider names its own IPAddressClaim after a VM object that does not exist yet"
        };
        work.job.effect(format!(
            "The address is allocated in the pool, but set on the NIC as a static address. The NIC cannot refer \
             to the pool, because {why}."
        ));
    }
}

/// Allocates a NIC's static address in a pool, and returns the claim. Reuses the claim of an earlier run.
fn allocate_static_address<'a>(
    work: &mut MachinePlanner<'_, 'a>,
    index: usize,
    pool: &'a Pool,
    address: Option<IpAddr>,
) -> Result<Key> {
    let consumer = static_consumer(work, index);
    let fleet = work.fleet;

    let reuse = |own_claim: &Key| {
        let present = work.allocator.address_of(own_claim, pool)?;
        let is_published = own_claims::is_published(work, own_claim);
        let is_usable = is_published || work.allocator.check(present, &consumer, Some(pool)).is_ok();
        let fits = address.is_none_or(|address| address == present) && !work.allocator.is_going(own_claim);
        (is_usable && fits).then(|| (own_claim.clone(), is_published.then_some(present)))
    };
    let reusable = own_claims::static_address_claims(work, index).find_map(reuse);
    let (own_claim, published) = reusable.unwrap_or_else(|| {
        let is_free = |key: &Key| fleet.claim_or_ip_address(key).is_none() && !work.kept.contains(key);
        (claims::numbered(work.view.key(), &format!("nic{index}"), is_free), None)
    });
    work.kept.insert(own_claim.clone());
    if published.is_none() || !work.allocator.is_committed(&own_claim, &consumer) {
        let allocation = work.allocator.allocate(
            pool,
            own_claim.clone(),
            address.or(published),
            &consumer,
            Purpose::Static,
        )?;
        work.allocations.push(allocation);
    } else {
        work.job.already_allocated.extend(work.allocator.allocated(&own_claim));
    }
    Ok(own_claim)
}
