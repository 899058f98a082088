//! Whether a pool can serve, and which pools to suggest in place of one that cannot.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::servers;
use crate::advice::{Command, words};
use crate::inventory::{Completeness, Inventory, Ledger, MachineView, Pool};
use crate::object::Key;
use crate::providers;

const MOST_SUGGESTIONS: usize = 2;

/// Answers questions about pools once, however many machines ask.
pub struct Pools<'a> {
    pub ledger: &'a Ledger<'a>,
    pub inventory: &'a Inventory,
    free: RefCell<HashMap<Key, u128>>,
    /// The pools that NICs use, by namespace and network name.
    usage: OnceCell<HashMap<(&'a str, &'a str), BTreeSet<&'a Key>>>,
    unrecorded_users: OnceCell<HashMap<&'a Key, &'a MachineView<'a>>>,
}

#[derive(Clone, Copy)]
pub enum PoolState<'a> {
    NoApi,
    Missing,
    /// It, or its records, could not be read.
    Unknown,
    Invalid(&'a str),
    Exhausted(&'a Pool),
    Serving(&'a Pool),
}

impl PoolState<'_> {
    /// Whether a claim on it would wait until someone acts.
    pub fn is_stuck(self) -> bool {
        !matches!(self, Self::Serving(_) | Self::Unknown)
    }
}

impl<'a> Pools<'a> {
    pub fn new(ledger: &'a Ledger<'a>) -> Self {
        let (free, usage, unrecorded_users) = Default::default();
        Self { ledger, inventory: ledger.inventory(), free, usage, unrecorded_users }
    }

    /// A machine that runs on some address of the pool, of which no object tells which.
    pub fn unrecorded_user(&self, pool: &Pool) -> Option<&'a MachineView<'a>> {
        let fleet = &self.ledger.fleet;
        let lost = |view| servers::lost_claims(fleet, view).into_iter().map(move |draw| (&draw.pool, view));
        self.unrecorded_users.get_or_init(|| fleet.views().flat_map(lost).collect()).get(pool.key()).copied()
    }

    /// Absent where the records are in another system, or cannot all be read.
    pub fn free_count(&self, pool: &Pool) -> Option<u128> {
        let coverage = &self.inventory.coverage;
        let kinds = providers::ipam(&pool.key().kind)?.record_kinds();
        let is_known =
            kinds.iter().all(|kind| coverage.knows(kind, pool.object.namespace()) != Completeness::Unread);
        is_known.then(|| {
            *self.free.borrow_mut().entry(pool.key().clone()).or_insert_with(|| self.ledger.free(pool).size())
        })
    }

    /// The state of a pool for the claim of this name, which may have an address set aside.
    pub fn state(&self, reference: &Key, claim: Option<&Key>) -> PoolState<'a> {
        let inventory = self.inventory;
        let Some(pool) = inventory.pool(reference) else {
            let is_unread = inventory.coverage.is_unread(&reference.kind, &reference.namespace);
            return match inventory.malformed.get(reference) {
                Some(malformed) => PoolState::Invalid(&malformed.problem),
                None if inventory.coverage.lacks_api(&reference.kind) => PoolState::NoApi,
                None if is_unread => PoolState::Unknown,
                None => PoolState::Missing,
            };
        };
        let has_own = claim.is_some_and(|claim| {
            let fleet = &self.ledger.fleet;
            pool.pinned.contains_key(&claim.name)
                || !fleet.records_of(claim).is_empty()
                || inventory.claims.get(claim).is_some_and(|claim| fleet.lost_address(claim).is_some())
        });
        match (&pool.invalid, self.free_count(pool)) {
            (Some(problem), _) => PoolState::Invalid(problem),
            (None, Some(0)) if !has_own => PoolState::Exhausted(pool),
            (None, None) if pool.layout.is_some() => PoolState::Unknown,
            _ => PoolState::Serving(pool),
        }
    }

    /// The pools of a namespace that could give an address now.
    pub fn serving(&self, namespace: &str) -> impl Iterator<Item = &'a Pool> {
        let pools = self.inventory.pools_for(namespace);
        pools
            .filter(|it| !it.is_paused && !it.object.is_deleting())
            .filter(|pool| !self.state(pool.key(), None).is_stuck())
    }

    /// Serving pools whose name could be what was meant.
    pub fn named_like(&self, namespace: &str, reference: &Key) -> Vec<&'a Pool> {
        let near = words::near(&reference.name, self.serving(namespace).map(|pool| pool.object.name()));
        near.into_iter()
            .flat_map(|name| self.serving(namespace).filter(move |pool| pool.object.name() == name))
            .collect()
    }

    /// Serving pools that suit a NIC: those that others on its network use, or else those named
    /// like the network, or else any that is not known to belong to another network.
    pub fn for_network(&self, namespace: &str, network: &str) -> Vec<&'a Pool> {
        let usage = self.usage.get_or_init(|| {
            let mut usage: HashMap<_, BTreeSet<_>> = HashMap::new();
            for machine in self.inventory.infra_machines.iter() {
                for nic in &machine.nics {
                    let place = (machine.object.namespace(), nic.network.as_str());
                    usage.entry(place).or_default().extend(&nic.pools);
                }
            }
            usage
        });
        let is_used_on = |pool: &Pool, here: bool| {
            usage.iter().any(|((space, name), pools)| {
                *space == namespace && (*name == network) == here && pools.contains(pool.key())
            })
        };
        let mut pools: Vec<_> = self.serving(namespace).filter(|pool| is_used_on(pool, true)).collect();
        if pools.is_empty() {
            pools.extend(self.serving(namespace).filter(|pool| !is_used_on(pool, false)));
            let is_namesake = |pool: &&Pool| {
                pool.object.name().eq_ignore_ascii_case(network.rsplit('/').next().unwrap_or(network))
            };
            if pools.iter().any(is_namesake) {
                pools.retain(is_namesake);
            }
        }
        pools.truncate(MOST_SUGGESTIONS);
        pools
    }
}

/// The shortest value of `--pool` that means this pool.
pub fn pool_argument(inventory: &Inventory, namespace: &str, pool: &Key) -> String {
    match inventory.pools_for(namespace).filter(|other| other.object.name() == pool.name).count() {
        0 | 1 => pool.name.clone(),
        _ => format!("{}/{}", pool.kind, pool.name),
    }
}

/// With a placeholder for the addresses, which a person must choose.
pub fn grow_command(inventory: &Inventory, namespace: &str, pool: &Key) -> Command {
    let name = pool_argument(inventory, namespace, pool);
    Command::new("grow-pool").target(name).target("FIRST-LAST").namespace(namespace)
}

pub fn claim_command(view: &MachineView) -> Command {
    Command::new("claim").target(view.name()).namespace(&view.key().namespace)
}
