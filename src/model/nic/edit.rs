//! Builds a changed NIC, and refuses one that its provider would reject or ignore.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::settings::{self, PoolFacts, PoolReference};
use super::{Intent, IpConfiguration, WaitReason, limits, slot_wait_reason};
use crate::advice::{Command, Result, refusal, unusable, words};
use crate::inventory::{Assignment, ClusterContext, MachineGroup, MachineView, Nic, Pool, PoolSlot};
use crate::model::templates::FailureDomainNics;
use crate::model::{PoolState, Pools, grow_command};
use crate::net::Family;
use crate::object::Key;
use crate::providers;

/// One NIC, and what the user wants for it. It borrows nothing, because a NIC whose static address comes
/// from a pool is built again once that address is certain.
#[derive(Clone)]
pub struct NicEdit {
    /// The infrastructure machine or template that has the NIC.
    subject: Key,
    index: usize,
    before: Nic,
    /// What is known about each of the NIC's present pools.
    references: Vec<PoolReference>,
    /// The failure domains that the NIC is used in.
    sites: Vec<FailureDomainNics>,
    infra_cluster: Option<Key>,
    /// Whether IPAddressClaims are named after the positions of the NIC's pools.
    has_numbered_claims: bool,
    /// For each pool that the NIC's cluster generates, the command that adds addresses to it.
    grow_commands: Vec<Command>,
    intent: Intent,
}

/// The pools or addresses that the intent's names and ranges resolve to.
#[derive(Clone, Copy)]
pub enum Addressing<'a> {
    /// Empty for DHCP, for no IP, and if the NIC keeps its IP configuration.
    Pools(&'a [&'a Pool]),
    Static {
        hosts: &'a [IpNet],
        /// The gateways and name servers that the NIC takes over from the pools of its addresses.
        defaults: &'a [Assignment],
    },
}

impl NicEdit {
    pub fn of_machine(pools: &Pools, view: &MachineView, index: usize, intent: &Intent) -> Result<Self> {
        let before = view.nics.get(index).ok_or_else(|| refusal!("the Machine has no NIC {index}"))?;
        let reference = |slot: &PoolSlot| {
            let wait_reason = slot_wait_reason(pools, view, slot);
            let facts = PoolFacts::of(pools.inventory, &slot.pool);
            PoolReference {
                facts,
                is_stuck: wait_reason == Some(WaitReason::Stuck),
                is_bound: wait_reason.is_none(),
            }
        };
        let slots = pools.known_addresses.fleet.slots(view);
        let site = FailureDomainNics {
            failure_domain: view.failure_domain().map(str::to_owned),
            overrides: view.overrides.clone(),
        };
        Ok(Self {
            references: slots.iter().filter(|slot| slot.nic == index).map(reference).collect(),
            sites: vec![site],
            has_numbered_claims: view.names_claims(),
            ..Self::new(view.setting(pools.inventory), view.key(), index, before, intent)?
        })
    }

    /// `before` is the NIC in the present machine template.
    pub fn of_template(
        pools: &Pools,
        group: &MachineGroup,
        template: &Key,
        index: usize,
        before: &Nic,
        intent: &Intent,
    ) -> Result<Self> {
        let reference = |pool: &Key| {
            let state = pools.state(pool, None);
            let is_stuck = matches!(state, PoolState::Missing | PoolState::NoApi | PoolState::Invalid(_));
            PoolReference { facts: PoolFacts::of(pools.inventory, pool), is_stuck, is_bound: false }
        };
        Ok(Self {
            references: before.pools.iter().map(reference).collect(),
            sites: FailureDomainNics::all(&pools.known_addresses.fleet, group),
            ..Self::new(pools.inventory.setting_of(group), template, index, before, intent)?
        })
    }

    fn new(
        setting: ClusterContext,
        subject: &Key,
        index: usize,
        before: &Nic,
        intent: &Intent,
    ) -> Result<Self> {
        let inventory = setting.inventory;
        limits::check_intent(inventory, subject, before, intent)?;
        let generated = before.pools.iter().take(before.fixed_pools());
        Ok(Self {
            subject: subject.clone(),
            index,
            before: before.clone(),
            references: Vec::new(),
            sites: Vec::new(),
            infra_cluster: setting.cluster.map(|infra| infra.object.key.clone()),
            has_numbered_claims: false,
            grow_commands: generated.map(|pool| grow_command(inventory, &subject.namespace, pool)).collect(),
            intent: intent.clone(),
        })
    }

    pub fn before(&self) -> &Nic {
        &self.before
    }

    /// The NIC after the change.
    pub fn build(&self, addressing: Addressing) -> Result<Nic> {
        let Self { before, references, intent, .. } = self;
        let mut named: &[&Pool] = &[];
        let mut nic = match (addressing, &intent.source) {
            (Addressing::Static { hosts, defaults }, _) => {
                settings::statics(before, references, hosts, defaults)
            }
            (Addressing::Pools(pools), IpConfiguration::Pools(..)) => {
                self.check_pools(pools)?;
                named = pools;
                settings::pools(&self.subject.kind, before, references, pools)
            }
            (_, IpConfiguration::Dhcp(dhcp)) => settings::dhcp(before, references, *dhcp),
            (_, IpConfiguration::NoIp) => settings::no_ip(before),
            (_, IpConfiguration::Present) => before.clone(),
            (_, IpConfiguration::Static(_)) => {
                return Err(unusable!(
                    "a template cannot have a static address, because all of its Machines would share it"
                )
                .hint("Use --pool instead."));
            }
        };
        let pools = Vec::from_iter(nic.pools.iter().map(|key| self.facts(key, named)));
        settings::check_families(&nic, &pools, intent)?;
        settings::add_options(&mut nic, before, &pools, intent)?;
        let provider = providers::machines(&self.subject.kind);
        if let Some(provider) = provider {
            provider.complete(before, &mut nic);
        }
        self.check_failure_domains(&nic)?;
        self.check_claim_numbers(&nic)?;
        if let Some(provider) = provider {
            provider.check(before, &nic)?;
        }
        self.check_single_address(&nic, &pools)?;
        Ok(nic)
    }

    fn facts(&self, key: &Key, named: &[&Pool]) -> PoolFacts {
        if let Some(pool) = named.iter().find(|pool| pool.key() == key) {
            return PoolFacts::from(*pool);
        }
        let mut present = self.before.pools.iter().zip(&self.references);
        present.find(|(pool, _)| *pool == key).map(|(_, it)| it.facts.clone()).unwrap_or_default()
    }

    pub fn check_pools(&self, pools: &[&Pool]) -> Result<()> {
        let gateways = |pool: &Pool| pool.gateways().collect::<BTreeSet<IpAddr>>();
        let has_one_gateway = !providers::takes_only_pools(&self.subject.kind);
        for (position, pool) in pools.iter().enumerate() {
            if !self.before.pools.contains(pool.key()) {
                limits::check_pool(pool, self.infra_cluster.as_ref())?;
            }
            for earlier in pools.iter().take(position) {
                let first = earlier.object.name();
                let second = pool.object.name();
                if earlier.key() == pool.key() {
                    return Err(unusable!("pool {first} is named twice for the same NIC")
                        .hint("Pass each pool only once."));
                }
                let both_route = !gateways(earlier).is_empty() && !gateways(pool).is_empty();
                let compete =
                    both_route && earlier.family() == pool.family() && gateways(earlier) != gateways(pool);
                if has_one_gateway && compete {
                    return Err(refusal!(
                        "pools {first} and {second} have different gateways, and a NIC can have only one \
                         gateway for each address family"
                    )
                    .hint("Put each pool on its own NIC, with --nic."));
                }
            }
        }
        Ok(())
    }

    /// Refuses a setting that a failure domain would replace.
    fn check_failure_domains(&self, nic: &Nic) -> Result<()> {
        let Self { index, intent, .. } = self;
        if *nic == self.before {
            return Ok(());
        }
        let sets_source = intent.source != IpConfiguration::Present;
        for site in &self.sites {
            let Some(overrides) = site.overrides.get(*index) else { continue };
            let effective = nic.clone().overridden(overrides);
            let keeps_dhcp =
                Family::BOTH.into_iter().all(|family| effective.dhcp(family) == nic.dhcp(family));
            let fields = [
                ("pools", sets_source && effective.pools != nic.pools),
                ("DHCP setting", sets_source && !keeps_dhcp),
                ("name servers", overrides.nameservers.is_some() && !intent.nameservers.is_empty()),
                ("search domains", overrides.search_domains.is_some() && !intent.search_domains.is_empty()),
                ("network", intent.network.is_some() && effective.network != nic.network),
            ];
            if let Some((field, _)) = fields.into_iter().find(|(_, is_overridden)| *is_overridden) {
                let domain = site.failure_domain.as_deref().unwrap_or_default();
                return Err(refusal!(
                    "failure domain {domain} overrides the {field} of NIC {index}, so the change would \
                     have no effect"
                )
                .hint("Change the network settings of the failure domain, or use another failure domain."));
            }
        }
        Ok(())
    }

    fn check_claim_numbers(&self, nic: &Nic) -> Result<()> {
        let old = &self.before.pools;
        let is_moved = |(place, pool): &(usize, &Key)| old.contains(pool) && old.get(*place) != Some(pool);
        match nic.pools.iter().enumerate().find(is_moved) {
            Some((_, pool)) if self.has_numbered_claims => Err(refusal!(
                "NIC {} would lose its address from {pool}: the change would move the pool to another \
                 position in the NIC's list of pools, and that position is part of the IPAddressClaim's name",
                self.index
            )
            .hint(
                "Instead of removing a pool from the NIC, replace that pool with --pool. Or change both \
                 address families in one command.",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses an added pool if the NIC already has a generated pool of the same address family.
    fn check_single_address(&self, nic: &Nic, pools: &[PoolFacts]) -> Result<()> {
        if nic.pools.len() <= self.before.pools.len() {
            return Ok(());
        }
        let all = || nic.pools.iter().zip(pools);
        for (added, facts) in
            all().skip(nic.fixed_pools()).filter(|(key, _)| !self.before.pools.contains(key))
        {
            let mut generated = all().zip(&self.grow_commands);
            let Some(((key, _), grow)) = generated.find(|((_, it), _)| it.family == facts.family) else {
                continue;
            };
            let name = &key.name;
            return Err(refusal!(
                "the NIC always gets an address from the generated pool {name}, so pool {} would give it a \
                 second address",
                added.name
            )
            .hint(format!("To choose a specific address, use --pool {name} --address IP."))
            .hint(
                "To use another range instead, define a zone with that range in the infrastructure \
                 cluster, and put the Machine in that zone.",
            )
            .suggest("To add addresses to the generated pool, replace FIRST-LAST and run", grow.clone()));
        }
        Ok(())
    }
}

/// Refuses a change after which no NIC has an address.
pub fn check_has_address(nics: &[Nic]) -> Result<()> {
    if nics.iter().all(Nic::has_no_ip) {
        return Err(refusal!(
            "no NIC would be left with an IP address, so the Machine could never join its cluster"
        )
        .hint("Give at least one NIC a pool, a static address or DHCP."));
    }
    Ok(())
}

/// A warning for each changed NIC that keeps values which could not be read.
pub fn unread_values(before: &[Nic], after: &[Nic]) -> Vec<String> {
    let changed = before.iter().zip(after).enumerate().filter(|(_, (old, new))| old != new);
    let unread = changed.filter(|(_, (_, nic))| !nic.unreadable.is_empty()).map(|(index, (_, nic))| {
        let values = words::join(nic.unreadable.iter().map(|(_, text)| format!("{text:?}")), " and ");
        format!("The settings of NIC {index} contain {values}, which this plugin cannot interpret and leaves unchanged.")
    });
    unread.collect()
}
