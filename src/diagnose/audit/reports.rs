//! Which of the addresses that guests report are their own, and `address-drift`.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use super::Audit;
use crate::diagnose::{Code, Finding};
use crate::inventory::{Completeness, Holding, Ledger, Network, Pool, Source, Who};
use crate::net::Family;
use crate::object::{Object, marks};
use crate::providers;

/// An address that this many guests report beside their own belongs to a bridge or a CNI.
const MANY_GUESTS: usize = 3;

pub(super) struct Reports<'a> {
    ledger: &'a Ledger<'a>,
    by_guest: HashMap<Who<'a>, Vec<IpAddr>>,
    common: HashSet<(IpAddr, Option<&'a str>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ReportRole {
    /// The guest has no other of that family, bridges and pod networks aside.
    Primary,
    /// It may be a service's, which moves between the cluster's machines.
    Secondary,
}

impl<'a> Reports<'a> {
    pub fn new(ledger: &'a Ledger<'a>) -> Self {
        let mut reports = Self { ledger, by_guest: HashMap::new(), common: HashSet::new() };
        for (address, holdings) in ledger.iter() {
            let reported = holdings.iter().filter(|holding| holding.source == Source::Reported);
            let mut guests: Vec<_> = reported.map(|holding| (holding.network, holding.who())).collect();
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

    pub fn of_guest(&self, holding: &Holding<'a>) -> &[IpAddr] {
        self.by_guest.get(&holding.who()).map_or(&[], Vec::as_slice)
    }

    /// Absent for a report that says nothing about the site's network.
    pub fn role(&self, address: IpAddr, report: &Holding<'a>) -> Option<ReportRole> {
        let counts = !self.is_borrowed(address, report) && !report.source_object.is_deleting();
        counts.then(|| self.role_among_others(address, report))?
    }

    pub fn is_borrowed(&self, address: IpAddr, report: &Holding<'a>) -> bool {
        self.ledger.cluster_of(report).is_some_and(|cluster| cluster.internal_cidr(address).is_some())
            || self.is_own_endpoint(address, report)
            || self.is_of_service(address, report)
    }

    /// The part that it would play if it were the guest's own.
    pub fn role_among_others(&self, address: IpAddr, report: &Holding<'a>) -> Option<ReportRole> {
        let is_common = |address: IpAddr| self.common.contains(&(address, report.network.declared()));
        let others = self.of_guest(report).iter().copied();
        let others: Vec<_> =
            others.filter(|other| *other != address && Family::of(*other) == Family::of(address)).collect();
        if is_common(address) && !others.is_empty() {
            None
        } else if others.into_iter().all(|other| is_common(other) || self.is_borrowed(other, report)) {
            Some(ReportRole::Primary)
        } else {
            Some(ReportRole::Secondary)
        }
    }

    /// A node that announces a Service's address reports it beside its own.
    fn is_of_service(&self, address: IpAddr, report: &Holding<'a>) -> bool {
        let mut settings =
            self.ledger.at(address).iter().take_while(|other| other.source != Source::Reported);
        self.of_guest(report).len() > 1
            && (settings.any(|other| other.source == Source::Service)
                || self.ledger.ranges.iter().any(|(range, _)| range.contains(address)))
    }

    /// Endpoints come before reports in the ledger, which keeps this short for a bridge's address.
    fn is_own_endpoint(&self, address: IpAddr, report: &Holding) -> bool {
        let mut settings =
            self.ledger.at(address).iter().take_while(|other| other.source != Source::Reported);
        settings.any(|other| other.source == Source::Endpoint && other.shares_cluster_with(report))
    }
}

pub(super) fn drift(audit: &Audit) -> Vec<Finding> {
    // A record that the plugin has added to some files says nothing of those that their cluster has.
    let is_added = |record: &Object| marks::is_ours(record) && record.uid.is_none();
    let mut records = audit.inventory.records.iter().peekable();
    let are_all_added = records.peek().is_some() && records.all(|record| is_added(&record.object));
    if are_all_added && !audit.inventory.coverage.is_live {
        return Vec::new();
    }
    let has_records = |pool: &&Pool| {
        let kinds = providers::ipam(&pool.key().kind).map_or(&[][..], |ipam| ipam.record_kinds());
        let mut known =
            kinds.iter().map(|kind| audit.inventory.coverage.knows(kind, pool.object.namespace()));
        audit.pools.free_count(pool).is_some() && known.any(|known| known == Completeness::Wholly)
    };
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for pool in audit.inventory.pools.iter().filter(has_records) {
        for (address, report) in pool.layout.iter().flat_map(|it| audit.ledger.within(&it.allocatable)) {
            let is_report = report.source == Source::Reported && report.network == Network::of_pool(pool);
            if is_report && seen.insert((address, report.who())) {
                found.extend(drifted(audit, pool, address, report));
            }
        }
    }
    found
}

fn drifted<'a>(audit: &Audit<'a>, pool: &Pool, address: IpAddr, report: &Holding<'a>) -> Option<Finding> {
    let ledger = audit.ledger;
    let fleet = audit.fleet;
    let settings = ledger.at(address).iter().take_while(|other| other.source != Source::Reported);
    if settings.clone().any(|other| other.who() == report.who()) {
        return None;
    }
    audit.reports.role(address, report)?;
    let is_setting = |it: &&Holding| {
        !matches!(it.source, Source::Reported | Source::Server) && it.network == report.network
    };
    let mut others = ledger.at(address).iter().filter(is_setting);
    let other = others.clone().next();
    // A reservation, or a record whose user cannot be traced, may well be for this machine.
    let is_explained =
        others.any(|other| other.who() == report.who() || other.entry.is_some() && other.machine.is_none());
    let own = fleet.view(report.holder).and_then(|view| fleet.address_of(view, pool.key()));
    // Taking another's address is a duplicate, and drift too only if the machine has one of its own.
    if is_explained || other.is_some() && own.is_none() || !audit.covers(report) {
        return None;
    }
    let state = other.map_or_else(|| format!("{} counts as free", pool.key()), |other| format!("is {other}"));
    let instead = own.map_or(String::new(), |own| format!("; its own record says {own}"));
    let message = format!("{address} is {report}, but {state}{instead}");
    let finding = Finding::of_holding(Code::AddressDrift, report, message).address(address).pool(pool.key());
    let namespace = pool.scope().unwrap_or(report.namespace());
    let reason = format!("used by {}", report.who().1);
    let reserve = audit.reserve(pool, namespace, address).flag("--in-use").option("--reason", reason);
    let finding = finding.fixes(other.is_none().then_some(reserve));
    Some(finding.hint("Replacing the machine brings it back in line with its record."))
}
