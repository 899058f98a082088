//! Gathers the uses of addresses from every place where an address can be written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::IpAddr;

use super::{Holding, Network, Source};
use crate::inventory::{
    CLUSTER_LABEL, Claim, Cluster, ControlPlane, Endpoint, ExternalUse, Fleet, IpAddress, MachineView, Nic,
    Pool,
};
use crate::net::{AddressRange, is_local_only};
use crate::object::marks::{self, Purpose};
use crate::object::{Key, Object};

pub(super) fn holdings<'a>(fleet: &Fleet<'a>) -> BTreeMap<IpAddr, Vec<Holding<'a>>> {
    let mut collector = AddressUseCollector::new(fleet);
    fleet
        .inventory
        .ip_addresses
        .iter_with_shadowed()
        .for_each(|ip_address| collector.add_ip_address(ip_address));
    fleet.inventory.pools.iter_with_shadowed().for_each(|pool| collector.add_pool(pool));
    for claim in fleet.inventory.claims.iter_with_shadowed() {
        collector.add_lost_ip_address(claim);
        collector.add_request(claim);
    }
    collector.add_endpoints();
    collector.add_bmcs();
    collector.add_holders();
    collector.add_machines();
    collector.add_dhcp_leases();
    collector.holdings
}

pub(super) fn ranges<'a>(fleet: &Fleet<'a>) -> Vec<(AddressRange, Holding<'a>)> {
    let collector = AddressUseCollector::new(fleet);
    let ranges = fleet.inventory.holders.iter().filter(|holder| holder.source == Source::Range);
    ranges.map(|holder| (holder.range, collector.of_holder(holder).0)).collect()
}

pub(super) fn leases<'a>(fleet: &Fleet<'a>) -> BTreeMap<IpAddr, Vec<Holding<'a>>> {
    let mut collector = AddressUseCollector::new(fleet);
    for view in fleet.views() {
        let in_use = fleet.dhcp_leases(view);
        let all = view.server.iter().flat_map(|server| &server.own.leases);
        for &address in all.filter(|address| !in_use.contains(address)) {
            collector.add(address, collector.holding(Source::Lease, &view.infra.object, Some(view), address));
        }
    }
    collector.holdings
}

/// An address of a pool, and the claim that has it or asks for it.
struct Claimed<'a> {
    address: IpAddr,
    pool: &'a Key,
    claim: &'a Key,
    /// The claim, or its IPAddress if the claim is gone.
    marked: &'a Object,
    consumer_cluster: Option<&'a str>,
}

struct AddressUseCollector<'f, 'a> {
    fleet: &'f Fleet<'a>,
    holdings: BTreeMap<IpAddr, Vec<Holding<'a>>>,
    /// The Clusters by their own keys, and by those of their infrastructure and control planes.
    owners: HashMap<&'a Key, &'a Cluster>,
}

impl<'f, 'a> AddressUseCollector<'f, 'a> {
    fn new(fleet: &'f Fleet<'a>) -> Self {
        let mut owners = HashMap::new();
        for cluster in fleet.inventory.clusters.iter_with_shadowed() {
            let parts = cluster.infrastructure.iter().chain(&cluster.control_plane);
            owners.extend(parts.chain([&cluster.object.key]).map(|part| (part, cluster)));
        }
        Self { fleet, holdings: BTreeMap::new(), owners }
    }

    fn owner(&self, part: &Object) -> Option<&'a Cluster> {
        self.owners.get(&part.key).copied().or_else(|| self.fleet.inventory.cluster_of(part))
    }

    fn add(&mut self, address: IpAddr, holding: Holding<'a>) {
        if is_local_only(address) {
            return;
        }
        let known = self.holdings.entry(address).or_insert_with(|| Vec::with_capacity(1));
        let repeats = |other: &Holding| match holding.source {
            // A gateway is kept once for each namespace, so that a listing of any namespace shows it.
            Source::Gateway => {
                other.source == Source::Gateway
                    && other.network == holding.network
                    && other.namespace() == holding.namespace()
            }
            source => {
                (other.source, other.holder, other.nic, other.entry)
                    == (source, holding.holder, holding.nic, holding.entry)
            }
        };
        // Bounded, because thousands of guests may report one bridge address.
        if !known.iter().rev().take(64).any(repeats) {
            known.push(holding);
        }
    }

    /// A use of an address by a machine, or by `source_object` itself if there is no machine.
    fn holding(
        &self,
        source: Source,
        source_object: &'a Object,
        view: Option<&MachineView<'a>>,
        address: IpAddr,
    ) -> Holding<'a> {
        let inventory = self.fleet.inventory;
        let cluster = view.and_then(MachineView::cluster_name).or(source_object.label(CLUSTER_LABEL));
        let namespace = source_object.namespace();
        let found = cluster.and_then(|name| inventory.cluster(namespace, name));
        Holding {
            source,
            source_object,
            holder: view.map_or(&source_object.key, MachineView::key),
            machine: view.map(MachineView::name),
            cluster,
            nic: None,
            host: view.and_then(MachineView::host_name),
            link: None,
            entry: None,
            is_request: false,
            reason: source_object.annotation(marks::REASON),
            role: None,
            network: Network::of_use(inventory, namespace, found, address),
            is_in_reuse_grace_period: false,
            abroad: None,
        }
    }

    /// A cloud chooses its clusters' addresses, so one that also lies in a pool does so by chance.
    fn network_of(&self, cluster: &'a Cluster, address: IpAddr) -> Network<'a> {
        Network::of_cloud(cluster, address).unwrap_or_else(|| {
            Network::of_use(self.fleet.inventory, cluster.object.namespace(), Some(cluster), address)
        })
    }

    /// `source` applies unless the claim is a reservation.
    fn of_claim(&self, source: Source, claimed: Claimed<'a>) -> Holding<'a> {
        let Claimed { address, claim, marked, consumer_cluster, .. } = claimed;
        let inventory = self.fleet.inventory;
        let user = self.fleet.user_of(marked);
        let pool = inventory.pool(claimed.pool);
        let is_reserved = Purpose::of(marked) == Some(Purpose::Reservation);
        let source = if is_reserved { Source::Reservation } else { source };
        let mut holding = self.holding(source, marked, user.map(|(view, _)| view), address);
        holding.nic = user.and_then(|(_, nic)| nic);
        holding.link = user.and_then(|(view, _)| view.link_on(claimed.pool));
        holding.entry = Some((pool.map_or(claimed.pool, Pool::key), &claim.name));
        holding.is_in_reuse_grace_period =
            marked.is_deleting() && pool.is_some_and(|pool| !pool.reuse_grace().is_zero());
        if user.is_none() {
            holding.holder = claim;
            holding.cluster = holding.cluster.or(consumer_cluster);
            if let Some(cluster) =
                consumer_cluster.and_then(|name| inventory.cluster(marked.namespace(), name))
            {
                holding.holder = &cluster.object.key;
                holding.network = Network::of_use(inventory, marked.namespace(), Some(cluster), address);
            }
        }
        if let Some(name) = pool.and_then(Pool::network) {
            holding.network = Network::Declared(name);
        }
        holding
    }

    fn add_ip_address(&mut self, ip_address: &'a IpAddress) {
        let claim = self.fleet.inventory.claims.get(&ip_address.claim);
        let claimed = Claimed {
            address: ip_address.address,
            pool: &ip_address.pool,
            claim: &ip_address.claim,
            marked: claim.map_or(&ip_address.object, |claim| &claim.object),
            consumer_cluster: claim
                .map_or(&ip_address.consumer_cluster, |it| &it.consumer_cluster)
                .as_deref(),
        };
        let holding = self.of_claim(Source::Pool, claimed);
        self.add(ip_address.address, Holding { source_object: &ip_address.object, ..holding });
    }

    fn add_request(&mut self, claim: &'a Claim) {
        let Some(address) = self.fleet.requested_address(claim) else { return };
        let claimed = Claimed {
            address,
            pool: &claim.pool,
            claim: &claim.object.key,
            marked: &claim.object,
            consumer_cluster: claim.consumer_cluster.as_deref(),
        };
        let holding = self.of_claim(Source::Claim, claimed);
        self.add(address, Holding { is_request: true, ..holding });
    }

    fn add_pool(&mut self, pool: &'a Pool) {
        let network = Network::of_pool(pool);
        for address in pool.gateways() {
            let holding = self.holding(Source::Gateway, &pool.object, None, address);
            self.add(address, Holding { network, ..holding });
        }
        for (claim, &address) in &pool.pinned {
            let holding = self.holding(Source::Reservation, &pool.object, None, address);
            let host = self.fleet.inventory.pinned_host(pool, claim);
            self.add(address, Holding { network, host, entry: Some((pool.key(), claim)), ..holding });
        }
    }

    fn add_lost_ip_address(&mut self, claim: &'a Claim) {
        let Some(address) = self.fleet.lost_address(claim) else { return };
        let user = self.fleet.user_of(&claim.object);
        let mut holding = self.holding(Source::Claim, &claim.object, user.map(|(view, _)| view), address);
        holding.nic = user.and_then(|(_, nic)| nic);
        holding.link = user.and_then(|(view, _)| view.link_on(&claim.pool));
        if let Some(name) = self.fleet.inventory.pool(&claim.pool).and_then(Pool::network) {
            holding.network = Network::Declared(name);
        }
        self.add(address, holding);
    }

    fn add_bmcs(&mut self) {
        for host in self.fleet.inventory.switching.hosts.iter_with_shadowed() {
            if let Some(address) = host.bmc {
                let holding = self.holding(Source::Bmc, &host.object, None, address);
                self.add(address, Holding { host: Some(host.object.name()), ..holding });
            }
        }
    }

    fn of_holder(&self, holder: &'a ExternalUse) -> (Holding<'a>, Option<&'a Cluster>) {
        let address = holder.range.first();
        let cluster = self.owner(&holder.object);
        let mut holding = self.holding(holder.source, &holder.object, None, address);
        let declared = holder.object.annotation(marks::NETWORK).map(Network::Declared);
        holding.network =
            declared.or(cluster.map(|it| self.network_of(it, address))).unwrap_or(holding.network);
        holding.cluster = cluster.map(|it| it.object.name()).or(holding.cluster);
        (Holding { role: holder.role, reason: None, ..holding }, cluster)
    }

    fn add_holders(&mut self) {
        for holder in self.fleet.inventory.holders.iter().filter(|holder| holder.source != Source::Range) {
            let address = holder.range.first();
            let (holding, cluster) = self.of_holder(holder);
            // A router that is also a name server, or an endpoint in a URL, is not a second user of the address.
            let is_it = |other: &Holding| {
                matches!(other.source, Source::Gateway | Source::Endpoint | Source::Bmc)
                    && other.network.meets(holding.network)
            };
            let is_known = self.holdings.get(&address).is_some_and(|all| all.iter().any(is_it))
                || cluster.is_some_and(|cluster| cluster.internal_cidr(address).is_some());
            if holder.source != Source::Server || !is_known {
                self.add(address, holding);
            }
        }
    }

    fn add_endpoints(&mut self) {
        let inventory = self.fleet.inventory;
        for cluster in inventory.clusters.iter_with_shadowed() {
            for address in cluster.address().into_iter().chain(inventory.addresses_for_class(cluster)) {
                self.add_endpoint(address, &cluster.object, Some(cluster));
            }
        }
        for infra in inventory.infra_clusters.iter_with_shadowed() {
            let endpoint = infra.endpoint.as_ref().and_then(Endpoint::address);
            for &address in endpoint.iter().chain(&infra.other_addresses) {
                self.add_endpoint(address, &infra.object, self.owner(&infra.object));
            }
        }
        for group in inventory.groups.iter_with_shadowed() {
            for address in group.control_plane.iter().flat_map(ControlPlane::addresses) {
                self.add_endpoint(address, &group.object, self.owner(&group.object));
            }
        }
    }

    fn add_endpoint(&mut self, address: IpAddr, source_object: &'a Object, cluster: Option<&'a Cluster>) {
        let mut holding = self.holding(Source::Endpoint, source_object, None, address);
        if let Some(cluster) = cluster {
            holding.holder = &cluster.object.key;
            holding.cluster = Some(cluster.object.name());
            holding.network = self.network_of(cluster, address);
        }
        self.add(address, holding);
    }

    fn add_machines(&mut self) {
        let fleet = self.fleet;
        let inventory = self.fleet.inventory;
        for infra in inventory.infra_machines.iter_with_shadowed() {
            let view = fleet.view(&infra.object.key);
            self.add_guest(&infra.object, view, &infra.nics, &infra.reported);
        }
        for vm in inventory.vms.iter_with_shadowed() {
            let view = fleet.user_of(&vm.object).map(|(view, _)| view);
            self.add_guest(&vm.object, view, &vm.nics, &vm.reported);
        }
        let mut joined = HashSet::new();
        for machine in inventory.machines.iter_with_shadowed() {
            let view = machine.infrastructure.as_ref().and_then(|infra| fleet.view(infra));
            let other = machine.infrastructure.as_ref().and_then(|infra| inventory.other_machines.get(infra));
            joined.extend(other.map(|other| &other.object.key));
            for &address in machine.reported.iter().chain(other.iter().flat_map(|other| &other.reported)) {
                let mut holding = self.holding(Source::Reported, &machine.object, view, address);
                let cluster = inventory.cluster(machine.object.namespace(), &machine.cluster);
                holding.machine = Some(machine.object.name());
                holding.cluster = Some(&machine.cluster);
                holding.network =
                    cluster.map_or(holding.network, |cluster| self.network_of(cluster, address));
                self.add(address, holding);
            }
        }
        for other in inventory.other_machines.iter().filter(|other| !joined.contains(&other.object.key)) {
            self.add_guest(&other.object, None, &[], &other.reported);
        }
    }

    fn add_dhcp_leases(&mut self) {
        let fleet = self.fleet;
        for view in fleet.views() {
            for address in fleet.dhcp_leases(view) {
                self.add(address, self.holding(Source::Dhcp, &view.infra.object, Some(view), address));
            }
        }
    }

    fn add_guest(
        &mut self,
        source_object: &'a Object,
        view: Option<&MachineView<'a>>,
        nics: &[Nic],
        reported: &[IpAddr],
    ) {
        for (index, nic) in nics.iter().enumerate() {
            let statics = nic.addresses.iter().map(|host| (Source::Static, host.addr()));
            for (source, address) in statics.chain(nic.gateway_addresses().map(|it| (Source::Gateway, it))) {
                let holding = self.holding(source, source_object, view, address);
                self.add(address, Holding { nic: Some(index), ..holding });
            }
        }
        for &address in reported {
            self.add(address, self.holding(Source::Reported, source_object, view, address));
        }
    }
}
