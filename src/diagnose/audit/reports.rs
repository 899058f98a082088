//! Decides which of the addresses that a guest OS reports are its own, and finds `address-drift`.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use super::Audit;
use crate::advice::Command;
use crate::diagnose::{Code, Finding};
use crate::inventory::{AddressUse, Completeness, KnownAddresses, Network, Pool, UseKind, UserId};
use crate::net::Family;
use crate::object::{Object, marks};
use crate::providers;

/// An address that this many guests report beside their own belongs to a bridge or a CNI.
const MANY_GUESTS: usize = 3;

pub(super) struct Reports<'a> {
    known_addresses: &'a KnownAddresses<'a>,
    by_guest: HashMap<UserId<'a>, Vec<IpAddr>>,
    common: HashSet<(IpAddr, Option<&'a str>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReportRole {
    /// The guest has no other address of that family, apart from those of bridges and pod networks.
    Primary,
    /// The guest has other addresses, so this may be a Service's, which moves between the cluster's Machines.
    Secondary,
}

impl<'a> Reports<'a> {
    pub fn new(known_addresses: &'a KnownAddresses<'a>) -> Self {
        let mut reports = Self { known_addresses, by_guest: HashMap::new(), common: HashSet::new() };
        for (address, address_uses) in known_addresses.iter() {
            let reported = address_uses.iter().filter(|address_use| address_use.source == UseKind::Reported);
            let mut guests: Vec<_> =
                reported.map(|address_use| (address_use.network, address_use.who())).collect();
            guests.sort();
            guests.dedup();
            guests.iter().for_each(|(_, guest)| reports.by_guest.entry(*guest).or_default().push(address));
            // Docker, libvirt and Podman give their bridges the first address of a subnet.
            let is_first = matches!(address, IpAddr::V4(address) if address.octets()[3] == 1);
            let many = if is_first { 2 } else { MANY_GUESTS };
            for crowd in guests.chunk_by(|a, b| a.0 == b.0).filter(|crowd| crowd.len() >= many) {
                reports.common.extend(crowd.first().map(|(network, _)| (address, network.declared())));
            }
        }
        reports
    }

    pub fn of_guest(&self, address_use: &AddressUse<'a>) -> &[IpAddr] {
        self.by_guest.get(&address_use.who()).map_or(&[], Vec::as_slice)
    }

    /// The role of a reported address. `None` if the report says nothing about the site's network.
    pub fn role(&self, address: IpAddr, report: &AddressUse<'a>) -> Option<ReportRole> {
        let counts = !self.is_not_own_address(address, report) && !report.source_object.is_deleting();
        counts.then(|| self.role_among_others(address, report))?
    }

    pub fn is_not_own_address(&self, address: IpAddr, report: &AddressUse<'a>) -> bool {
        self.known_addresses
            .cluster_of(report)
            .is_some_and(|cluster| cluster.internal_cidr(address).is_some())
            || self.is_own_endpoint(address, report)
            || self.is_of_service(address, report)
    }

    /// The role that a reported address would have if it were the guest's own.
    pub fn role_among_others(&self, address: IpAddr, report: &AddressUse<'a>) -> Option<ReportRole> {
        let is_common = |address: IpAddr| self.common.contains(&(address, report.network.declared()));
        let others = self.of_guest(report).iter().copied();
        let others: Vec<_> =
            others.filter(|other| *other != address && Family::of(*other) == Family::of(address)).collect();
        if is_common(address) && !others.is_empty() {
            None
        } else if others.into_iter().all(|other| is_common(other) || self.is_not_own_address(other, report)) {
            Some(ReportRole::Primary)
        } else {
            Some(ReportRole::Secondary)
        }
    }

    /// A node that announces a Service's address reports it beside its own.
    fn is_of_service(&self, address: IpAddr, report: &AddressUse<'a>) -> bool {
        let mut settings =
            self.known_addresses.at(address).iter().take_while(|other| other.source != UseKind::Reported);
        self.of_guest(report).len() > 1
            && (settings.any(|other| other.source == UseKind::Service)
                || self.known_addresses.ranges.iter().any(|(range, _)| range.contains(address)))
    }

    /// Whether the address is the endpoint of the reporting Machine's Cluster. Endpoints are sorted before
    /// reports, so the search is short even for a bridge's address that many guests report.
    fn is_own_endpoint(&self, address: IpAddr, report: &AddressUse) -> bool {
        let mut settings =
            self.known_addresses.at(address).iter().take_while(|other| other.source != UseKind::Reported);
        settings.any(|other| other.source == UseKind::Endpoint && other.shares_cluster_with(report))
    }
}

pub(super) fn drift(audit: &Audit) -> Vec<Finding> {
    // IPAddresses that the plugin added to the files do not show which IPAddresses the cluster has.
    let is_added = |ip_address: &Object| marks::is_ours(ip_address) && ip_address.uid.is_none();
    let mut ip_addresses = audit.inventory.ip_addresses.iter().peekable();
    let are_all_added =
        ip_addresses.peek().is_some() && ip_addresses.all(|ip_address| is_added(&ip_address.object));
    if are_all_added && !audit.inventory.coverage.is_live {
        return Vec::new();
    }
    let has_ip_addresses = |pool: &&Pool| {
        let kinds = providers::ipam(&pool.key().kind).map_or(&[][..], |ipam| ipam.ip_address_kinds());
        let mut known =
            kinds.iter().map(|kind| audit.inventory.coverage.knows(kind, pool.object.namespace()));
        audit.pools.free_count(pool).is_some() && known.any(|known| known == Completeness::Complete)
    };
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for pool in audit.inventory.pools.iter().filter(has_ip_addresses) {
        for (address, report) in
            pool.layout.iter().flat_map(|it| audit.known_addresses.within(&it.allocatable))
        {
            let is_report = report.source == UseKind::Reported && report.network == Network::of_pool(pool);
            if is_report && seen.insert((address, report.who())) {
                found.extend(drifted(audit, pool, address, report));
            }
        }
    }
    found
}

fn drifted<'a>(audit: &Audit<'a>, pool: &Pool, address: IpAddr, report: &AddressUse<'a>) -> Option<Finding> {
    let known_addresses = audit.known_addresses;
    let fleet = audit.fleet;
    let settings = known_addresses.at(address).iter().take_while(|other| other.source != UseKind::Reported);
    if settings.clone().any(|other| other.who() == report.who()) {
        return None;
    }
    audit.reports.role(address, report)?;
    let is_setting = |it: &&AddressUse| {
        !matches!(it.source, UseKind::Reported | UseKind::Server) && it.network == report.network
    };
    let mut others = known_addresses.at(address).iter().filter(is_setting);
    let other = others.clone().next();
    // A reservation, or an IPAddress whose user cannot be traced, may well be for this Machine.
    let is_explained =
        others.any(|other| other.who() == report.who() || other.entry.is_some() && other.machine.is_none());
    let own = fleet.view(report.used_by).and_then(|view| fleet.address_of(view, pool.key()));
    // Using someone else's address is a duplicate. It is also drift only if the Machine has its own
    // IPAddress.
    if is_explained || other.is_some() && own.is_none() || !audit.covers(report) {
        return None;
    }
    let state = match other {
        Some(other) => format!("it is {other}"),
        None => format!("{} has no IPAddress for it and may assign it again", pool.key()),
    };
    let instead = own.map_or(String::new(), |own| {
        format!(". The Machine that reports the address was allocated {own} instead")
    });
    let message = format!("{address} is {report}, but {state}{instead}");
    let finding =
        Finding::of_address_use(Code::AddressDrift, report, message).address(address).pool(pool.key());
    if other.is_some() {
        return Some(finding.hint(
            "Replace the Machine that reports the address. Its replacement will use the address that the \
             pool allocates for it.",
        ));
    }
    let namespace = pool.scope().unwrap_or(report.namespace());
    let reason = format!("used by {}", report.who().1);
    let reserve = audit.reserve(pool, namespace, address).flag("--in-use").option("--reason", reason);
    let release = Command::new("release").live().target(address).namespace(namespace);
    let advice = "Reserve the address first, and then replace the Machine. When the old Machine is gone, \
                  free the reservation by running";
    Some(finding.fixes([reserve]).suggest(advice, release))
}
