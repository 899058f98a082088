//! A NIC that refers to pools. Its claims are made under the names that the VM's controller adopts.

use std::net::IpAddr;

use super::claim_steps::{answer_exposed, leave_to_controller, record, replaced};
use super::work::Work;
use super::{own_claims, range, repoint, tidy};
use crate::advice::{Result, refusal, unusable};
use crate::inventory::{Nic, Pool};
use crate::model::adoption::is_unadopted;
use crate::model::claim_command;
use crate::model::nic::limits;
use crate::net::AddressSpec;
use crate::object::{Key, marks};
use crate::plan::{answer, ownership};
use crate::providers::{self, claims};

/// A pool, and the address in it if one was named.
pub(super) type PoolAddress<'a> = (&'a Pool, Option<IpAddr>);

/// Pairs each named address with its pool.
pub(super) fn draws<'a>(
    work: &Work<'_, 'a>,
    nic: usize,
    pools: &[&'a Pool],
    specs: &[AddressSpec],
) -> Result<Vec<PoolAddress<'a>>> {
    let mut draws: Vec<PoolAddress> = pools.iter().map(|pool| (*pool, None)).collect();
    for spec in specs {
        let range = spec.range();
        let open = draws.iter_mut().filter(|(_, address)| address.is_none());
        let misfit = |pool: &Pool| (!pool.can_allocate(range.first()), pool.family() != Some(range.family()));
        let Some((pool, address)) = open.min_by_key(|(pool, _)| misfit(pool)) else {
            return Err(
                unusable!("there are more addresses than pools").hint("give one --address for each --pool")
            );
        };
        let chosen = range::deal(work, nic, *spec, Some(pool), &[])?;
        let prefix = pool.assignment(chosen).map(|it| it.host.prefix_len());
        if let Some((typed, actual)) = spec.prefix().zip(prefix).filter(|(typed, actual)| typed != actual) {
            return Err(refusal!("{} gives out /{actual} addresses, not /{typed}", pool.key())
                .hint("leave the prefix length out"));
        }
        *address = Some(chosen);
    }
    Ok(draws)
}

pub(super) fn plan<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    after: &Nic,
    draws: &[PoolAddress<'a>],
) -> Result<()> {
    for (index, reference) in after.pools.iter().enumerate() {
        if let Some((pool, address)) = draws.iter().find(|(pool, _)| pool.key() == reference) {
            plan_slot(work, nic, index, pool, *address)?;
        }
    }
    Ok(())
}

/// Makes the claim behind one pool reference exist and be answered.
pub(super) fn plan_slot<'a>(
    work: &mut Work<'_, 'a>,
    nic: usize,
    index: usize,
    pool: &'a Pool,
    address: Option<IpAddr>,
) -> Result<()> {
    let view = work.view;
    let fleet = work.fleet;
    limits::check_pool(pool, view.setting(fleet.inventory).cluster.map(|infra| &infra.object.key))?;
    let Some(name) = view.claim_name(nic, index) else {
        return leave_to_controller(work, pool, view.key(), address);
    };
    let key = view.key().sibling(claims::CLAIM, name);
    work.kept.insert(key.clone());
    let reference = view.nics.get(nic).and_then(|nic| nic.pools.get(index));
    let is_published = reference.is_some()
        || view.vm.and_then(|vm| vm.nics.get(nic)).is_some_and(|nic| index < nic.pools.len());
    let claim = fleet.inventory.claims.get(&key);
    let records = fleet.records_of(&key);
    let present = work.allocator.address_of(&key, pool);
    let is_other_address = address.is_some() && !records.is_empty() && present != address;
    let is_in_the_way = claim.is_some_and(|claim| claim.pool != *pool.key())
        || records.iter().any(|record| record.pool != *pool.key())
        || work.allocator.is_going(&key);
    let is_answered = claim.is_some_and(|claim| fleet.answer_of(claim).is_some());

    let is_exact_in_files = address.is_some() && work.is_from_file() && work.has_no_vm();
    if needs_later_owner(work, &key) && claim.is_none() && records.is_empty() {
        if address.is_none() {
            return if reference == Some(pool.key()) {
                Ok(())
            } else {
                leave_to_controller(work, pool, &key, None)
            };
        }
        let warning = "Its controller uses only a claim that the machine owns, which no manifest can say. So it is held until you run";
        work.job.suggest(warning, claim_command(view).live());
    }
    if let Some(claim) =
        claim.filter(|it| is_unadopted(view, it) && !is_in_the_way && reference == Some(pool.key()))
    {
        work.before_patch.extend(ownership::adopt(work.allocator.ledger, view, claim)?);
    }
    if reference == Some(pool.key()) && !is_in_the_way {
        return match present.filter(|_| is_answered) {
            Some(present) if is_other_address => Err(refusal!(
                "NIC {nic} already has {present} from pool {}, and the VM may boot with it at any moment",
                pool.object.name()
            )
            .hint("replace the machine to change the address")),
            Some(_) => {
                work.job.held.extend(work.allocator.allocated(&key));
                Ok(())
            }
            None if is_exact_in_files && claim.is_none_or(|it| marks::is_ours(&it.object)) => {
                record(work, nic, pool, &key, address)
            }
            None if is_exact_in_files && fleet.inventory.coverage.is_live => Err(answer::not_from_files()),
            None if work.is_from_file() && fleet.inventory.coverage.is_live => Ok(()),
            None => answer_exposed(work, nic, pool, &key, address),
        };
    }
    if is_published && work.is_from_file() && is_in_the_way {
        let name = &key.name;
        let warning =
            format!("Claim {name} is bound to its old pool. Once the manifest is applied, replace the claim");
        work.job.suggest(warning, claim_command(view).live());
        return leave_to_controller(work, pool, &key, address);
    }
    if is_published && (is_in_the_way || is_other_address) {
        return repoint::plan(work, nic, index, pool, &key, address);
    }
    // Its controller may use a record of that name before it is verified.
    if is_published && claim.is_none() && work.has_no_vm() && !work.is_from_file() {
        return repoint::before_patch(work, nic, pool, &key, address);
    }
    let is_foreign = claim.is_some_and(|claim| !marks::is_ours(&claim.object));
    // Unpublished, so whatever is there and does not suit can go.
    let mut consumer = own_claims::consumer(work, nic);
    consumer.own_claims.push(key.name.clone());
    let is_unusable = present.is_some_and(|it| work.allocator.check(it, &consumer, Some(pool)).is_err());
    if is_in_the_way || is_other_address || is_unusable && !is_published || is_foreign && !is_published {
        work.first.extend(replaced(work, &key)?);
    } else if is_foreign {
        return if is_answered { Ok(()) } else { answer_exposed(work, nic, pool, &key, address) };
    }
    record(work, nic, pool, &key, address)
}

/// Whether a claim made now would lack the owner without which it is never used.
fn needs_later_owner(work: &Work, claim: &Key) -> bool {
    let provider = providers::machines(&work.view.key().kind);
    provider.is_some_and(|it| it.requires_owner(&claim.name)) && own_claims::consumer(work, 0).owner.is_none()
}

/// Whether an earlier run's record has the name of the NIC's claim, and must stay for another user.
pub(super) fn is_blocked(work: &Work, nic: usize, before: &Nic) -> bool {
    let Some(name) = work.view.claim_name(nic, 0).filter(|_| before.pools.is_empty()) else { return false };
    let claim = work.view.key().sibling(claims::CLAIM, name);
    let entry = work.allocator.entry(&claim).filter(|_| tidy::release(work, &claim, true).is_err());
    entry.is_some_and(|entry| work.allocator.checker.user_of_address(&entry, Some(work.view.key())).is_some())
}
