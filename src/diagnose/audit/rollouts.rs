//! Problems for rolling updates that are about to start, and for Machines that are about to get an address
//! from a pool. `check` cannot know of either, so only the guard runs these rules.

use std::collections::BTreeMap;

use super::headroom;
use crate::advice::words;
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{KnownAddresses, MachineGroup, Pool, UseKind};
use crate::model::hosts::HostSupply;
use crate::model::{Demand, PoolNeed, Pools, allocate_command};
use crate::object::Key;

/// A MachineDeployment or control plane that is about to replace its machines.
pub struct PlannedRollout<'a> {
    pub group: &'a MachineGroup,
    /// How messages name it.
    pub name: &'a str,
    /// The object that its findings are about: itself, or its Cluster if it is yet to be generated.
    pub subject: &'a Key,
}

#[derive(Default)]
pub struct RolloutForecast {
    pub findings: Vec<Finding>,
    /// Sentences that say which resources are sufficient, or could not be counted.
    pub estimates: Vec<String>,
}

pub fn prospects<'a>(
    known_addresses: &'a KnownAddresses<'a>,
    rollouts: &[PlannedRollout],
) -> RolloutForecast {
    let pools = Pools::new(known_addresses);
    let by_group = BTreeMap::from_iter(rollouts.iter().map(|it| (&it.group.object.key, it)));
    let mut prospects = RolloutForecast::default();
    rollouts.iter().for_each(|rolling| prospects.add_hosts(known_addresses, rolling));
    for (key, demand) in pools.demands() {
        let pool_uses = demand
            .pool_uses
            .iter()
            .filter_map(|pool_need| Some((pool_need, *by_group.get(&pool_need.group.object.key)?)));
        let pool_uses = Vec::from_iter(pool_uses);
        if !pool_uses.is_empty()
            && let Some(pool) = known_addresses.inventory().pool(key)
        {
            prospects.add_pool(&pools, pool, demand, &pool_uses);
        }
    }
    prospects
}

impl RolloutForecast {
    fn add_hosts(&mut self, known_addresses: &KnownAddresses, rolling: &PlannedRollout) {
        match HostSupply::of(&known_addresses.fleet, rolling.group) {
            Some(supply) if supply.is_short() => {
                self.findings.push(rolling.file(headroom::short_of_hosts(rolling, supply)))
            }
            Some(HostSupply { spare, needs, .. }) => self.estimates.push(format!(
                "There are enough BareMetalHosts: the rolling update needs {needs} of the {spare} \
                 available."
            )),
            None if known_addresses.inventory().placement_of(rolling.group).is_some() => self.estimates.push(
                "The plugin cannot tell whether there are enough BareMetalHosts for the rolling update."
                    .into(),
            ),
            None => {}
        }
    }

    fn add_pool(
        &mut self,
        pools: &Pools,
        pool: &Pool,
        demand: &Demand,
        pool_uses: &[(&PoolNeed, &PlannedRollout)],
    ) {
        let name = pool.object.name();
        let is_counted = pool_uses.iter().all(|(pool_need, _)| !pool_need.group.is_unfilled);
        let free = if is_counted { pools.free_count(pool) } else { None };
        let Some(free) = free else {
            self.estimates.push(format!(
                "The plugin cannot tell whether pool {name} has enough free addresses for the rolling \
                 update."
            ));
            return;
        };
        let stalls = pool_uses.iter().filter_map(|(pool_need, rolling)| {
            Some(rolling.file(headroom::stall(pools, pool, demand, pool_need, rolling)?))
        });
        let stalls = Vec::from_iter(stalls);
        // The rolling updates can take turns with the extra addresses for their surge.
        let surge = pool_uses.iter().map(|(pool_need, _)| pool_need.surge()).max().unwrap_or(0);
        let needs = pool_uses.iter().map(|(pool_need, _)| pool_need.growth).sum::<u128>() + surge;
        let namespace = pool_uses.first().map_or("", |(pool_need, _)| pool_need.group.object.namespace());
        if !stalls.is_empty() {
            self.findings.extend(stalls);
        } else if needs > 0 {
            let spare = words::amount(demand.spare(free));
            self.estimates.push(format!(
                "Pool {name} has enough free addresses: the rolling update needs {needs} of the {spare} \
                 available."
            ));
        }

        // A pool may delay the reuse of a freed address, so every new Machine may get a fresh address.
        let replacements = pool_uses
            .iter()
            .map(|(pool_need, _)| u128::from(pool_need.group.replicas) * pool_need.per_machine);
        let most_new = replacements
            .sum::<u128>()
            .max(demand.growth + pool_uses.iter().map(|(it, _)| it.surge()).sum::<u128>());
        self.findings.extend(next_address_in_use(pools, pool, demand.waiting + most_new, namespace));
    }
}

impl PlannedRollout<'_> {
    fn file(&self, finding: Finding) -> Finding {
        Finding { object: self.subject.clone(), ..finding }
    }
}

/// An address in use that the IPAM controller believes to be free. It is a risk if it is among the next
/// `count` that the controller assigns, and otherwise a note.
pub fn next_address_in_use(pools: &Pools, pool: &Pool, count: u128, namespace: &str) -> Option<Finding> {
    let known_addresses = pools.known_addresses;
    pools.free_count(pool)?;
    let exposed = pools.exposed_address(pool)?;
    let address_use =
        known_addresses.covering(exposed.address).min_by_key(|address_use| address_use.source)?;
    let is_next = exposed.addresses_before < count;
    let outcome = if is_next { "will assign it to a new Machine" } else { "may assign it again later" };
    let message = format!(
        "{} is {address_use}, but {} has no IPAddress for it and {outcome}",
        exposed.address,
        pool.key()
    );
    let finding = Finding::new(Code::UnrecordedAddress, pool.key(), message)
        .severity(if is_next { Severity::Error } else { Severity::Info })
        .address(exposed.address)
        .pool(pool.key());
    Some(match address_use.source {
        UseKind::Static | UseKind::Endpoint => {
            finding.fixes([allocate_command(pool.scope().unwrap_or(namespace))])
        }
        _ => finding.hint("Run the `check` command, and first fix what it reports about this address."),
    })
}
