//! Chooses and checks the addresses of one plan, so that no two of its jobs get the same address.

mod earlier;
mod from_pool;
mod risks;

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::rc::Rc;

use crate::advice::{Command, Result, refusal};
use crate::inventory::{Cluster, ExternalRole, Fleet, Holding, Inventory, Ledger, Network, Pool, Source};
use crate::model::{Pools, UseChecker};
use crate::net::{AddressRange, AddressSet};
use crate::object::{Key, Kind, Object, Owner, marks};
use crate::providers::capi;

/// The object that an address is for.
#[derive(Clone)]
pub struct Consumer {
    /// The key under which the address's user is known: an infrastructure machine, a Cluster, or a claim.
    pub key: Key,
    pub owner: Option<Owner>,
    pub cluster: Option<String>,
    pub nic: Option<usize>,
    /// The names of the consumer's own claims. Their addresses are no conflict, because the claims are reused
    /// or deleted first.
    pub own_claims: Vec<String>,
}

pub struct Allocator<'a> {
    pub ledger: &'a Ledger<'a>,
    pub fleet: &'a Fleet<'a>,
    pub inventory: &'a Inventory,
    pub pools: Pools<'a>,
    pub checker: UseChecker<'a>,
    pub may_skip_controller: bool,
    stocks: HashMap<&'a Key, PoolSupply>,
    /// The addresses that the plan names anywhere. They are never chosen as the next free address.
    named: AddressSet,
    /// A range from `--address` that ran out of free addresses.
    exhausted_range: Cell<Option<AddressRange>>,
    given: HashMap<IpAddr, Vec<(Network<'a>, Key, Option<usize>)>>,
    /// The gateways that the plan sets.
    gateways: HashMap<(IpAddr, Network<'a>), Key>,
}

struct PoolSupply {
    pool: Rc<Pool>,
    taken: Rc<AddressSet>,
    free: AddressSet,
    /// The isolated networks whose addresses `taken` and `free` already take into account.
    networks: BTreeSet<String>,
    served: u128,
    unserved: u128,
    needs_matching_address: HashMap<Kind, bool>,
}

impl Consumer {
    /// `live` is the consumer as it exists in the cluster, if it does.
    pub fn new(key: &Key, live: Option<&Object>, cluster: Option<&str>) -> Self {
        Self {
            key: key.clone(),
            owner: live.and_then(Object::as_owner),
            cluster: cluster.map(str::to_owned),
            nic: None,
            own_claims: Vec::new(),
        }
    }

    fn owns(&self, holding: &Holding) -> bool {
        match holding.entry_anywhere() {
            _ if holding.site().is_some() => false,
            Some((_, claim)) => {
                holding.source_object.namespace() == self.key.namespace
                    && self.own_claims.iter().any(|own| own == claim)
            }
            None => {
                let is_same_nic = holding.nic.is_none() || self.nic.is_none() || holding.nic == self.nic;
                !matches!(holding.source, Source::Gateway | Source::Server)
                    && *holding.holder == self.key
                    && is_same_nic
            }
        }
    }
}

impl<'a> Allocator<'a> {
    pub fn new(ledger: &'a Ledger<'a>, may_skip_controller: bool) -> Self {
        Self {
            ledger,
            fleet: &ledger.fleet,
            inventory: ledger.inventory(),
            pools: Pools::new(ledger),
            checker: UseChecker::new(ledger),
            may_skip_controller,
            stocks: HashMap::new(),
            named: AddressSet::default(),
            given: HashMap::new(),
            gateways: HashMap::new(),
            exhausted_range: Cell::new(None),
        }
    }

    /// Keeps an address that a later job names from being chosen for an earlier job.
    pub fn set_aside(&mut self, address: IpAddr) {
        self.named.insert(address);
        self.stocks.values_mut().for_each(|stock| stock.free.remove(address));
    }

    fn stock(&mut self, pool: &'a Pool, consumer: &Consumer) -> &mut PoolSupply {
        let declared = self.cluster(consumer).and_then(|cluster| cluster.object.annotation(marks::NETWORK));
        let stock = self.stocks.entry(pool.key()).or_insert_with(|| PoolSupply {
            pool: Rc::new(pool.clone()),
            taken: Rc::new(self.ledger.used_without_ip_address(pool)),
            free: self.ledger.free(pool).without(&self.named),
            networks: BTreeSet::new(),
            served: 0,
            unserved: 0,
            needs_matching_address: HashMap::new(),
        });
        // The address will be used on the consumer's network, whatever the pool declares.
        if let Some(name) = declared.filter(|name| stock.networks.insert((*name).to_owned())) {
            let held = self.ledger.held_in(pool, |holding| holding.network == Network::Declared(name));
            stock.free = stock.free.without(&held);
            stock.taken = Rc::new(stock.taken.ranges().chain(held.ranges()).collect());
        }
        stock
    }

    fn cluster(&self, consumer: &Consumer) -> Option<&'a Cluster> {
        self.inventory.cluster(&consumer.key.namespace, consumer.cluster.as_ref()?)
    }

    fn network(&self, consumer: &Consumer, address: IpAddr) -> Network<'a> {
        Network::of_use(self.inventory, &consumer.key.namespace, self.cluster(consumer), address)
    }

    /// Whether the consumer already has the address, and does not merely request it.
    fn has_already(&self, address: IpAddr, consumer: &Consumer) -> bool {
        self.ledger.at(address).iter().any(|holding| consumer.owns(holding) && !holding.is_request)
    }

    /// The uses of an address by other objects that would conflict with the consumer's use.
    fn rivals(&self, address: IpAddr, consumer: &Consumer, pool: Option<&Pool>) -> Vec<&'a Holding<'a>> {
        let network = self.network(consumer, address);
        let is_in_the_way = |holding: &&Holding| {
            let is_same_cluster = holding.cluster.is_some()
                && holding.cluster == consumer.cluster.as_deref()
                && holding.namespace() == consumer.key.namespace
                && holding.site().is_none();
            is_same_cluster
                || holding.network.meets(network)
                || pool.is_some_and(|pool| self.ledger.blocks(holding, pool))
        };
        let is_rival = |it: &&Holding| {
            let is_too_late = it.is_request && self.has_already(address, consumer);
            !is_too_late && !consumer.owns(it) && !self.may_serve_endpoint(it, address, consumer)
        };
        self.ledger.covering(address).filter(is_in_the_way).filter(is_rival).collect()
    }

    /// Refuses an address that something else uses, and names that user. A DHCP lease is only a risk: see
    /// [`Self::risks_of`].
    pub fn check(&self, address: IpAddr, consumer: &Consumer, pool: Option<&Pool>) -> Result<()> {
        let network = self.network(consumer, address);
        let holdings =
            self.rivals(address, consumer, pool).into_iter().filter(|it| it.source != Source::Dhcp);
        if let Some(holding) = holdings.min_by_key(|holding| holding.source) {
            let failure = refusal!("{address} is {holding}");
            let show = Command::new("addresses").target(address).flag("-A");
            return Err(failure
                .suggest("Choose another address. To see everything that uses this address, run", show));
        }
        if let Some(key) = self.gateways.get(&(address, network)) {
            return Err(refusal!("this command also sets {address} as the gateway of {key}")
                .hint("Correct the address or the gateway."));
        }
        let mut earlier = self.given.get(&address).into_iter().flatten();
        let rival =
            earlier.find(|(it, key, nic)| it.meets(network) && (key, *nic) != (&consumer.key, consumer.nic));
        let Some((_, key, _)) = rival else { return Ok(()) };
        Err(refusal!("this command also assigns {address} to {key}").hint("Give each NIC its own address."))
    }

    /// Whether an address's user may be what serves the control-plane endpoint, such as an external load
    /// balancer. That is ruled out if the nodes are to announce the endpoint themselves.
    pub fn may_serve_endpoint(&self, holding: &Holding, address: IpAddr, consumer: &Consumer) -> bool {
        let is_announced = |cluster: &Cluster| {
            self.inventory.nodes_announce_endpoint(cluster)
                && self.inventory.endpoint_address(cluster) != Some(address)
        };
        let may_be_copy = holding.role == Some(ExternalRole::InUrl);
        holding.source.is_outside_clusters()
            && holding.source != Source::Bmc
            && consumer.key.kind == capi::CLUSTER
            && (may_be_copy || !self.cluster(consumer).is_some_and(is_announced))
    }

    /// Whether an address of a range can be assigned: nothing uses it, and no job names it.
    pub fn is_open(&self, address: IpAddr, consumer: &Consumer, pool: Option<&Pool>) -> bool {
        !self.named.contains(address)
            && self.check(address, consumer, pool).is_ok()
            && self.lease_at(address, consumer, pool).is_none()
    }

    /// Checks an address, and counts it as the consumer's for the rest of the plan.
    pub fn take(&mut self, address: IpAddr, consumer: &Consumer, pool: Option<&Pool>) -> Result<()> {
        self.check(address, consumer, pool)?;
        self.note_given(address, consumer);
        Ok(())
    }

    /// Refuses a gateway that is a Machine's address, and keeps the rest of the plan from assigning the
    /// gateway's address.
    pub fn route_via(&mut self, gateway: IpAddr, consumer: &Consumer) -> Result<()> {
        let network = self.network(consumer, gateway);
        let held = self.ledger.at(gateway).iter().find(|holding| {
            let is_machines = matches!(holding.source, Source::Static | Source::Pool | Source::Claim)
                && holding.machine.is_some();
            is_machines && holding.network == network && !consumer.owns(holding)
        });
        let given = self.given.get(&gateway).into_iter().flatten().find(|(other, ..)| *other == network);
        let clash = held
            .map(Holding::to_string)
            .or(given.map(|(_, key, _)| format!("also the address that this command assigns to {key}")));
        if let Some(clash) = clash {
            return Err(refusal!("gateway {gateway} is {clash}")
                .hint("Correct the gateway. To route through a Machine on purpose, use --route."));
        }
        self.gateways.insert((gateway, network), consumer.key.clone());
        Ok(())
    }

    fn note_given(&mut self, address: IpAddr, consumer: &Consumer) {
        let network = self.network(consumer, address);
        self.given.entry(address).or_default().push((network, consumer.key.clone(), consumer.nic));
        self.set_aside(address);
    }

    /// The pools that could assign an address that is about to be used as a static address or an endpoint.
    pub fn pools_containing(&self, address: IpAddr, consumer: &Consumer) -> Result<Vec<&'a Pool>> {
        let inventory = self.inventory;
        let network = self.network(consumer, address);
        let pools = inventory.pools.iter().filter_map(|pool| inventory.pools.get_live(pool.key()));
        let pools = pools.filter(|pool| {
            pool.can_allocate(address)
                && (Network::of_pool(pool).meets(network) || self.ledger.serves(pool, network))
        });
        let (own, foreign): (Vec<_>, Vec<_>) =
            pools.partition(|pool| pool.scope().is_none_or(|namespace| namespace == consumer.key.namespace));
        let is_unprotected = own.is_empty() && !matches!(network, Network::Cloud(_));
        let is_open = |pool: &Pool| pool.can_allocate(address) && Network::of_pool(pool).meets(network);
        let abroad = self.ledger.pools_abroad().find(|(_, pool)| is_open(pool));
        if is_unprotected && let Some((peer, pool)) = abroad {
            return Err(refusal!(
                "{address} is in {} of another management cluster (context {}), which could assign the \
                 address to something else",
                pool.key(),
                peer.context
            )
            .hint("Choose an address outside that pool."));
        }
        let pool = match foreign.first() {
            Some(pool) if is_unprotected => pool.key(),
            _ => return Ok(own),
        };
        let namespace = &consumer.key.namespace;
        Err(refusal!(
            "{address} is in {pool}, which could assign the address to something else, and a claim in \
             namespace {namespace} cannot reserve it there"
        )
        .hint(format!(
            "Choose an address outside that pool. If the pool is on an isolated network, annotate the pool \
             with {}=NAME.",
            marks::NETWORK
        )))
    }
}
