//! Refuses settings that a Machine's infrastructure provider does not support.

use super::{Intent, IpConfiguration};
use crate::advice::{Command, Result, refusal};
use crate::inventory::{Inventory, Nic, Pool};
use crate::model::pool_argument;
use crate::object::{Key, Kind};
use crate::providers;

/// The flags that give an IP configuration to a NIC in this kind of template.
pub fn ip_configuration_flags(kind: &Kind) -> &'static str {
    if providers::takes_only_pools(kind) { "--pool POOL" } else { "--pool POOL, --dhcp or --no-ip" }
}

/// Refuses an intent that the provider of `subject`, an infrastructure machine or template, does not support.
pub fn check_intent(inventory: &Inventory, subject: &Key, nic: &Nic, intent: &Intent) -> Result<()> {
    if !providers::takes_only_pools(&subject.kind) {
        return Ok(());
    }
    let kind = &subject.kind;
    let namespace = &subject.namespace;
    let name = |pool: &Key| pool_argument(inventory, namespace, pool);
    let own = nic.pools.first().map_or("POOL".into(), name);
    let (unsupported, hint) = match &intent.source {
        IpConfiguration::Static(specs) => {
            let address = specs.first().map(|spec| spec.range().first());
            let pools =
                nic.pools.iter().filter_map(|it| inventory.pool(it)).chain(inventory.pools_for(namespace));
            let mut pools = pools.filter(|pool| address.is_some_and(|it| pool.can_allocate(it)));
            let hint = match pools.next().map(Pool::key).zip(address) {
                Some((pool, address)) => {
                    format!(
                        "Allocate the address from its pool, with --pool {} --address {address}.",
                        name(pool)
                    )
                }
                None => {
                    format!(
                        "Add the address to a pool with `grow-pool`, and then use --pool {own} --address IP."
                    )
                }
            };
            ("static addresses", hint)
        }
        _ if intent.dhcp().is_some() => {
            ("DHCP", "Give the NIC a pool with --pool. The `pools` command lists the pools.".into())
        }
        _ if !intent.gateways.is_empty() => {
            ("a gateway on the NIC", "Set the gateway on the pool, or add a route with --route.".into())
        }
        _ if !intent.search_domains.is_empty() => ("search domains", "Remove --search.".into()),
        _ => return Ok(()),
    };
    Err(refusal!("a {kind} does not support {unsupported}, because its NICs are configured from pools")
        .hint(hint))
}

/// Refuses a pool that has not been generated yet, or that is generated for another cluster.
pub fn check_pool(pool: &Pool, cluster: Option<&Key>) -> Result<()> {
    let key = pool.key();
    match (pool.generator.as_ref(), cluster) {
        (Some(generator), Some(own)) if generator.key != *own => Err(refusal!(
            "{key} is generated for the Machines of {}, and is deleted with that cluster",
            generator.key
        )
        .hint("Choose another pool.")),
        _ => pool.awaited_generator().map_or(Ok(()), |generator| {
            Err(refusal!("{} has not generated {key} yet", generator.key)
                .suggest("To see why, run", Command::new("status").namespace(&key.namespace)))
        }),
    }
}
