//! `duplicate-address`: two users of one address on one network.

use std::collections::HashSet;
use std::net::IpAddr;

use super::Audit;
use super::reports::ReportRole;
use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{Cluster, ExternalRole, Holding, InfraCluster, Source};
use crate::model::{ClaimEntry, claim_command};
use crate::object::marks::{NETWORK, Purpose};
use crate::providers::capi;
use crate::providers::endpoint::DEFAULT_PORT;

/// Each user is compared with at most this many others, so that an address with thousands of users is cheap.
const MOST_COMPARISONS: usize = 16;
const MOST_NAMED: usize = 3;

/// The kind of use of an address, which decides what other uses it conflicts with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Participant {
    /// A Machine's IPAddress or static address.
    Machine,
    Endpoint,
    /// An IPAddress that belongs to a Cluster.
    ClusterRecord,
    /// A reservation, or an IPAddress whose user is not known. Either may exist to protect another user.
    Placeholder,
    Gateway,
    /// Hosts may share a BMC address, behind a chassis manager or an emulator.
    Bmc,
    Hardware,
    /// A name server or the like. A Machine may be that server on purpose, but not at an address that a
    /// pool happened to assign.
    Server,
    Guest(ReportRole),
}

type AddressUser<'a> = (Participant, &'a Holding<'a>);

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = Vec::new();
    for (address, holdings) in audit.ledger.iter() {
        if holdings.windows(2).all(|pair| matches!(pair, [a, b] if is_same_use(a, b))) {
            continue;
        }
        let mut holders: Vec<_> = holdings
            .iter()
            .filter_map(|holding| Some((participant(audit, address, holding)?, holding)))
            .collect();
        holders.sort_by_key(|(_, holding)| (holding.network, holding.source));
        let networks = holders.chunk_by(|(_, a), (_, b)| a.network == b.network);
        let known = found.len();
        found.extend(networks.filter_map(|holders| finding(audit, address, holders)));
        // The nodes of one cluster need different addresses even if they are on isolated networks.
        if found.len() == known
            && holders.windows(2).any(|pair| matches!(pair, [a, b] if a.1.network != b.1.network))
        {
            holders.sort_by_key(|(_, holding)| {
                (holding.site(), holding.namespace(), holding.cluster, holding.source)
            });
            let clusters = holders.chunk_by(|(_, a), (_, b)| a.shares_cluster_with(b));
            found.extend(clusters.filter_map(|holders| finding(audit, address, holders)));
        }
    }
    found
}

/// Whether `b` is only the Machine's own report of the address that `a` gives it, which is the usual case.
fn is_same_use(a: &Holding, b: &Holding) -> bool {
    a.holder == b.holder && a.site() == b.site() && b.source == Source::Reported
}

fn participant<'a>(audit: &Audit<'a>, address: IpAddr, holding: &Holding<'a>) -> Option<Participant> {
    if let Some(claim) = audit.ledger.claim_of(holding) {
        let entry = ClaimEntry::of(audit.fleet, claim)?;
        let is_twin = audit.ledger.ip_address_of(holding).is_some_and(|ip_address| ip_address.is_twin);
        // The claim never gets the address, which `request-conflict` explains.
        let is_refused = holding.is_request && entry.claim.is_some_and(|claim| claim.error.is_some());
        if is_twin || is_refused || entry.is_interrupted() || entry.purpose() == Some(Purpose::Handover) {
            return None;
        }
    }
    Some(match holding.source {
        Source::Static => Participant::Machine,
        Source::Claim if !holding.is_request => Participant::Machine,
        Source::Pool | Source::Claim if holding.machine.is_some() => Participant::Machine,
        Source::Pool | Source::Claim if holding.holder.kind == capi::CLUSTER => Participant::ClusterRecord,
        Source::Pool | Source::Claim | Source::Reservation => Participant::Placeholder,
        Source::Endpoint => Participant::Endpoint,
        Source::Gateway => Participant::Gateway,
        Source::Bmc => Participant::Bmc,
        Source::Hardware => Participant::Hardware,
        Source::Server if holding.role != Some(ExternalRole::InUrl) => Participant::Server,
        // Services share addresses with each other, with nodes and with endpoints.
        Source::Server | Source::Service | Source::Range => return None,
        // No guest has confirmed a lease.
        Source::Dhcp | Source::Lease => return None,
        Source::Reported => Participant::Guest(audit.reports.role(address, holding)?),
    })
}

fn finding<'a>(audit: &Audit<'a>, address: IpAddr, holders: &[AddressUser<'a>]) -> Option<Finding> {
    let mut seen = HashSet::new();
    let is_new = |(_, holding): &&AddressUser<'a>| {
        seen.insert((holding.source, holding.who(), holding.nic, holding.entry_anywhere()))
    };
    let holders: Vec<_> = holders.iter().filter(is_new).copied().collect();
    let gravest = |holder: AddressUser<'a>| {
        let others = holders.iter().take(MOST_COMPARISONS).filter(|other| !std::ptr::eq(other.1, holder.1));
        others.filter_map(|other| clash(audit, address, holder, *other)).min()
    };
    let mut involved: Vec<_> =
        holders.iter().filter_map(|holder| Some((gravest(*holder)?, holder.1))).collect();
    let severity = involved.iter().map(|(severity, _)| *severity).min()?;
    let in_scope = involved.iter().map(|(_, holding)| *holding).filter(|holding| audit.covers(holding));
    let subject = in_scope.min_by_key(|holding| holding.machine.is_none())?;
    // A Machine's report of its own configured address is not worth a second mention.
    let mut named = HashSet::new();
    involved.retain(|(_, holding)| named.insert(holding.who()) || holding.source != Source::Reported);
    let shown = words::join(involved.iter().take(MOST_NAMED).map(|(_, holding)| holding), ", and also ");
    let rest = involved.len().saturating_sub(MOST_NAMED);
    let rest =
        if rest > 0 { format!(", and has {}", words::count(rest, "more user")) } else { String::new() };
    let finding = Finding::of_holding(Code::DuplicateAddress, subject, format!("{address} is {shown}{rest}"));
    let show = Command::new("addresses").target(address);
    let users = involved.iter().filter(|(_, holding)| holding.source != Source::Reservation);
    let advice =
        advice(audit, address, severity, &Vec::from_iter(involved.iter().map(|(_, holding)| *holding)));
    let finding = finding
        .affecting(users.map(|(_, holding)| holding.holder))
        .severity(severity)
        .context(involved.iter().find_map(|(_, holding)| holding.context()))
        .address(address)
        .hint(advice)
        .suggest("To see every object that uses the address, run", show);
    Some(if involved.iter().all(|(_, it)| it.namespace() == subject.namespace() && it.abroad.is_none()) {
        finding
    } else {
        finding.hint(format!(
            "If the users are on isolated networks, annotate the Clusters and pools of each network with \
             {NETWORK}=NAME instead."
        ))
    })
}

/// How to end a duplicate. `claim` refuses a Machine that has booted, so such a Machine can only be replaced.
fn advice<'a>(audit: &Audit<'a>, address: IpAddr, severity: Severity, users: &[&Holding<'a>]) -> Hint {
    let mut machines = Vec::from_iter(users.iter().filter(|user| user.machine.is_some()));
    if machines.is_empty() {
        return "Change the address of all but one of these users.".into();
    }
    let in_general = "Change the address of all but one of these users. A Machine that has booted cannot \
                      change its address, and must be replaced.";
    // A Machine that has an IPAddress has the better right to the address.
    machines
        .retain(|machine| !users.iter().any(|it| it.entry_anywhere().is_some() && it.who() == machine.who()));
    let [machine] = machines[..] else { return in_general.into() };
    if machine.abroad.is_some() {
        return in_general.into();
    }
    let Some(view) = audit.fleet.view(machine.holder) else { return in_general.into() };
    let name = format!("Machine {}", view.machine_or_infra().key.path());
    if !view.is_configured() && machine.source == Source::Static {
        let text =
            format!("{name} has not booted yet. To give it another address, replace IP/PREFIX and run");
        return Hint::run(
            text,
            claim_command(view).options("--nic", machine.nic).option("--address", "IP/PREFIX"),
        );
    }
    // Deleting is safe advice only for a worker that will be created again.
    match capi::group_key(view.machine_or_infra()) {
        Some(group) if severity == Severity::Error && !capi::is_control_plane(&group.kind) => {
            format!("Delete {name}, which has no IPAddress for {address}. {group} will replace it.").into()
        }
        _ => in_general.into(),
    }
}

/// How severe it is that both users have the address. `None` if they may share it.
fn clash<'a>(
    audit: &Audit<'a>,
    address: IpAddr,
    one: AddressUser<'a>,
    other: AddressUser<'a>,
) -> Option<Severity> {
    // Sorted by source, so that each pair of parties needs one rule.
    let ((first, a), (second, b)) = if one.1.source <= other.1.source { (one, other) } else { (other, one) };
    let error = |is_clash: bool| is_clash.then_some(Severity::Error);
    let is_same_machine = a.who() == b.who() && (a.nic == b.nic || a.nic.is_none() || b.nic.is_none());
    let awaits = |pin: &Holding, it: &Holding| {
        pin.is_pin_for(it) || pin.is_pinned() && audit.ledger.is_being_garbage_collected(it)
    };
    if awaits(a, b) || awaits(b, a) || a.takes_over(b) || b.takes_over(a) {
        return None;
    }
    // One management cluster reserves an address that another uses, so that it does not assign it too.
    if a.context() != b.context() && [a.source, b.source].contains(&Source::Reservation) {
        return None;
    }
    if let Some(((pool, claim), (other_pool, other_claim))) = a.entry_anywhere().zip(b.entry_anywhere()) {
        let is_same_claim = claim == other_claim
            && a.namespace() == b.namespace()
            && pool == other_pool
            && (a.site() == b.site() || a.machine.is_none() || b.machine.is_none());
        let is_same_user = first == second && first != Participant::Placeholder && is_same_machine;
        return error(!is_same_claim && !is_same_user);
    }
    // A hosted control plane is reached on a node of the management cluster, or on a VIP of such a node.
    match (first, second) {
        (Participant::Machine, Participant::Endpoint)
            if host_of(audit, b).is_some_and(|it| it.borrows_address) =>
        {
            None
        }
        (Participant::Endpoint, Participant::Guest(role))
            if host_of(audit, a).is_some_and(|it| it.borrows_address || role == ReportRole::Secondary) =>
        {
            None
        }
        (Participant::Machine, Participant::Machine) => error(!is_same_machine),
        (Participant::Machine, Participant::Endpoint) => {
            error(!(a.shares_cluster_with(b) && is_control_plane(audit, a)))
        }
        (Participant::Machine, Participant::Gateway | Participant::Bmc | Participant::Hardware) => {
            Some(Severity::Error)
        }
        (Participant::Gateway | Participant::Bmc, Participant::Hardware) => Some(Severity::Error),
        (Participant::Hardware, Participant::Hardware) => error(a.who() != b.who()),
        (Participant::Endpoint, Participant::Hardware) => error(is_announced(audit, a)),
        // A Machine whose NICs the plugin does not read may be the one that runs on this hardware.
        (Participant::Hardware, Participant::Guest(_)) => error(audit.fleet.view(b.holder).is_some()),
        (Participant::Machine, Participant::Server) => {
            (a.source == Source::Pool && !is_static(audit, address, a)).then_some(Severity::Warning)
        }
        (Participant::Placeholder, Participant::Machine)
            if a.source != Source::Reservation && b.source == Source::Claim =>
        {
            Some(Severity::Error)
        }
        (Participant::Placeholder, Participant::Bmc) => {
            (a.is_pinned() && a.host.is_some()).then_some(Severity::Warning)
        }
        (Participant::Endpoint, Participant::Bmc) => Some(Severity::Warning),
        (Participant::Machine, Participant::Guest(_)) => {
            error(!is_same_machine && !has_drifted(audit, address, a))
        }
        (
            Participant::ClusterRecord,
            Participant::Machine | Participant::Endpoint | Participant::Guest(_),
        ) => error(!a.shares_cluster_with(b)),
        // The address is reserved for something else, unless the reservation protects this very Machine.
        (Participant::Placeholder, Participant::Machine) => {
            let is_for_another =
                a.source == Source::Reservation && (a.is_pinned() || a.namespace() == b.namespace());
            is_for_another.then_some(Severity::Warning)
        }
        (Participant::Endpoint, Participant::Endpoint) => {
            let is_same = a.who() == b.who()
                || a.shares_cluster_with(b)
                || may_be_part(audit, a, b)
                || may_be_part(audit, b, a);
            // One load balancer can serve many clusters, each on its own port.
            error(!is_same && port(audit, a).zip(port(audit, b)).is_none_or(|(a, b)| a == b))
        }
        (Participant::Endpoint, Participant::Guest(_)) => error(!a.shares_cluster_with(b)),
        (Participant::Guest(ReportRole::Primary), Participant::Guest(_))
        | (Participant::Guest(_), Participant::Guest(ReportRole::Primary)) => error(!is_same_machine),
        _ => None,
    }
}

pub(super) fn is_control_plane(audit: &Audit, holding: &Holding) -> bool {
    let objects = audit.fleet.view(holding.holder).into_iter().flat_map(|view| view.objects());
    objects.chain([holding.source_object]).any(|object| object.labels.contains_key(capi::CONTROL_PLANE_LABEL))
}

/// Whether `part`, a manifest for which no Cluster was found, may belong to the Cluster of `other` once
/// variables and namespaces are filled in.
fn may_be_part<'a>(audit: &Audit<'a>, part: &Holding<'a>, other: &Holding<'a>) -> bool {
    let key = &part.source_object.key;
    let could_own = |cluster: &Cluster| {
        let mut parts = cluster.infrastructure.iter().chain(&cluster.control_plane);
        cluster.has_unfilled_parts || parts.any(|it| (&it.kind, &it.name) == (&key.kind, &key.name))
    };
    part.source_object.is_from_file()
        && audit.ledger.cluster_of(part).is_none()
        && match audit.ledger.cluster_of(other) {
            Some(cluster) => could_own(cluster),
            None => {
                other.source_object.key.kind != key.kind && audit.inventory.clusters.iter().any(could_own)
            }
        }
}

/// Whether the cluster's own nodes announce the endpoint, as they do with kube-vip.
pub(super) fn is_announced<'a>(audit: &Audit<'a>, endpoint: &Holding<'a>) -> bool {
    audit.ledger.cluster_of(endpoint).is_some_and(|cluster| audit.inventory.nodes_announce_endpoint(cluster))
}

fn is_static(audit: &Audit, address: IpAddr, ip_address: &Holding) -> bool {
    audit.ledger.at(address).iter().any(|it| it.source == Source::Static && it.holder == ip_address.holder)
}

/// Whether the IPAddress's Machine runs on another address of the pool, and so does not really use this one.
fn has_drifted<'a>(audit: &Audit<'a>, address: IpAddr, ip_address: &Holding<'a>) -> bool {
    let reported = audit.reports.of_guest(ip_address);
    let pool = ip_address.entry.and_then(|(pool, _)| audit.inventory.pool(pool));
    !reported.contains(&address)
        && pool.is_some_and(|pool| reported.iter().any(|other| pool.can_allocate(*other)))
}

/// The hosted control plane of an endpoint's cluster.
fn host_of<'a>(audit: &Audit<'a>, holding: &Holding<'a>) -> Option<&'a InfraCluster> {
    audit.inventory.infra_clusters.get(audit.ledger.cluster_of(holding)?.control_plane.as_ref()?)
}

fn port<'a>(audit: &Audit<'a>, holding: &Holding<'a>) -> Option<u16> {
    let cluster = audit.ledger.cluster_of(holding);
    let of_source =
        || audit.inventory.infra_clusters.get(&holding.source_object.key)?.endpoint.as_ref()?.port;
    let of_host = || host_of(audit, holding).and(Some(cluster?.api_server_port.unwrap_or(DEFAULT_PORT)));
    cluster.and_then(|it| it.endpoint.as_ref()?.port).or_else(of_source).or_else(of_host)
}
