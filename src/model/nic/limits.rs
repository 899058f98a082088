//! Refuses what a machine's provider has no place for.

use super::{AddressSource, Intent};
use crate::advice::{Command, Result, refusal};
use crate::inventory::{Inventory, Nic, Pool};
use crate::model::pool_argument;
use crate::object::{Key, Kind};
use crate::providers;

/// The flags that give a NIC of this kind of template a source.
pub fn source_flags(kind: &Kind) -> &'static str {
    if providers::takes_only_pools(kind) { "--pool" } else { "--pool, --dhcp or --no-ip" }
}

/// `subject` is the machine or template.
pub fn check_intent(inventory: &Inventory, subject: &Key, nic: &Nic, intent: &Intent) -> Result<()> {
    if !providers::takes_only_pools(&subject.kind) {
        return Ok(());
    }
    let kind = &subject.kind;
    let namespace = &subject.namespace;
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
        _ if intent.dhcp().is_some() => {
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
