//! Refuses what a machine's provider has no place for, or would fail on.

use super::{AddressSource, Intent};
use crate::advice::{Command, Result, refusal};
use crate::inventory::{Fault, Inventory, Nic, Pool};
use crate::model::{grow_command, pool_argument, sources};
use crate::object::Key;
use crate::plan::Job;
use crate::providers;

/// `subject` is the machine or template.
pub fn check_intent(inventory: &Inventory, subject: &Key, nic: &Nic, intent: &Intent) -> Result<()> {
    if !providers::takes_only_pools(&subject.kind) {
        return Ok(());
    }
    let (kind, namespace) = (&subject.kind, &subject.namespace);
    let name = |pool: &Key| pool_argument(inventory, namespace, pool);
    let own = nic.pools.first().map_or("POOL".into(), name);
    let (lack, way) = match &intent.source {
        AddressSource::Static(specs) => {
            let address = specs.first().map(|spec| spec.range().first());
            let pools =
                nic.pools.iter().filter_map(|it| inventory.pool(it)).chain(inventory.pools_for(namespace));
            let mut pools = pools.filter(|pool| address.is_some_and(|it| pool.can_allocate(it)));
            let way = match pools.next().map(Pool::key).zip(address) {
                Some((pool, address)) => {
                    format!("record it in its pool: --pool {} --address {address}", name(pool))
                }
                None => {
                    format!("add the address to a pool with `grow-pool`, then use --pool {own} --address IP")
                }
            };
            ("static addresses", way)
        }
        source if matches!(source, AddressSource::Dhcp(_)) || intent.dhcp_beside.is_some() => {
            ("DHCP", "give the NIC a pool with --pool; `pools` lists them".into())
        }
        _ if !intent.gateways.is_empty() => {
            ("gateway of its own", "set it on the pool, or use --route".into())
        }
        _ if !intent.search_domains.is_empty() => ("search domains", "leave --search out".into()),
        _ => return Ok(()),
    };
    Err(refusal!("a {kind} has no {lack}: its NICs take their addresses from pools").hint(way))
}

pub fn check_nic(inventory: &Inventory, subject: &Key, before: &Nic, after: &Nic) -> Result<()> {
    providers::machines(&subject.kind).map_or(Ok(()), |provider| provider.check(before, after))?;
    let Some((pool, generated)) = sources::second_address(inventory, before, after) else { return Ok(()) };
    let (pool, name) = (&pool.name, &generated.name);
    Err(refusal!(
        "the NIC always draws on the generated pool {name}, so {pool} would give it a second address"
    )
    .hint(format!("for a certain address, use --pool {name} --address IP"))
    .hint("for another range in its place, give the infrastructure cluster a zone, and the machine that zone")
    .suggest("for more room", grow_command(inventory, &subject.namespace, generated)))
}

/// Refuses the fatal ones among the faults that a change brings, and warns of the others.
pub fn weigh(job: &mut Job, faults: Vec<Fault>) -> Result<()> {
    if let Some(Fault { problem, cure, .. }) = faults.iter().find(|fault| fault.is_fatal()) {
        return Err(refusal!("its controller would fail the machine: {problem}").hint(cure.clone()));
    }
    job.warn_of_all(faults.iter().map(|it| format!("After this, {}. {}", it.problem, it.cure)));
    Ok(())
}

/// Refuses a pool that is yet to be made, or that goes with another cluster.
pub fn check_pool(pool: &Pool, cluster: Option<&Key>) -> Result<()> {
    let key = pool.key();
    match (pool.generator.as_ref(), cluster) {
        (Some(generator), Some(own)) if generator.key != *own => {
            Err(refusal!("{key} is for the machines of {}, and goes with it", generator.key)
                .hint("choose another pool"))
        }
        _ => pool.awaited_generator().map_or(Ok(()), |generator| {
            Err(refusal!("{} has not generated {key} yet", generator.key)
                .suggest("see why", Command::new("status").namespace(&key.namespace)))
        }),
    }
}
