//! Addresses that are unique, yet break routing: `cidr-overlap` and `multiple-default-routes`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding, faults};
use crate::inventory::{Cluster, Holding, MachineView, Network, Slot, Source};
use crate::net::Family;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = cidr_overlaps(audit);
    let machines = audit.fleet.views().filter(|view| view.nics.len() > 1 && !view.is_deleting());
    for view in machines.filter(|view| view.is_in(audit.scope) && view.infra.rules.is_none()) {
        found.extend(Family::BOTH.into_iter().filter_map(|family| default_routes(audit, view, family)));
    }
    for view in audit
        .fleet
        .views()
        .filter(|it| it.infra.rules.is_some() && !it.is_deleting() && it.is_in(audit.scope))
    {
        let who = format!("machine {}", view.machine_or_infra().key.path());
        found.extend(faults::of_machine(audit.inventory, view, &who).into_iter().map(|it| it.cause("")));
    }
    found
}

/// One finding for each CIDR of a cluster, however many nodes lie in it.
fn cidr_overlaps(audit: &Audit) -> Vec<Finding> {
    let mut inside: BTreeMap<_, (&Holding, IpAddr, BTreeSet<IpAddr>)> = BTreeMap::new();
    for (address, holdings) in audit.ledger.iter() {
        for holding in holdings {
            let Some(cluster) = audit.ledger.cluster_of(holding) else { continue };
            let Some(cidr) = cluster.internal_cidr(address) else { continue };
            if is_node_address(audit, cluster, address, holding) && audit.covers(holding) {
                let group = inside.entry((&cluster.object.key, cidr));
                group.or_insert_with(|| (holding, address, BTreeSet::new())).2.insert(address);
            }
        }
    }
    let findings = inside.into_iter().map(|((cluster, (role, cidr)), (first, address, all))| {
        let others = match all.len() - 1 {
            0 => String::new(),
            others => format!(", with {}", words::count(others, "more address")),
        };
        let message =
            format!("{address} is {first}, and lies in the {role} CIDR {cidr} of {cluster}{others}");
        Finding { object: cluster.clone(), ..Finding::of_holding(Code::CidrOverlap, first, message) }
            .warning()
            .address(address)
            .hint("Move the addresses out of that CIDR, or rebuild the cluster with another.")
    });
    findings.collect()
}

fn is_node_address<'a>(audit: &Audit<'a>, cluster: &Cluster, address: IpAddr, holding: &Holding<'a>) -> bool {
    match holding.source {
        // A cloud's CNI may give pods addresses of the nodes' own subnet.
        _ if Network::of_cloud(cluster, address).is_some() => false,
        Source::Static | Source::Endpoint => true,
        Source::Record | Source::Claim => holding.machine.is_some(),
        // Guests report their CNI's addresses too, but never those alone.
        Source::Reported => {
            audit.reports.of_guest(holding).iter().all(|other| cluster.internal_cidr(*other).is_some())
        }
        _ => false,
    }
}

/// What DHCP offers is not known, so only gateways of NICs and their pools count.
fn default_routes(audit: &Audit, view: &MachineView, family: Family) -> Option<Finding> {
    let fleet = audit.fleet;
    let of_slot = |slot: &Slot| match slot.claim.and_then(|claim| fleet.answer_of(claim)) {
        Some(record) => record.gateway.as_ref().map(|gateway| gateway.address),
        None => audit.inventory.pool(&slot.pool)?.gateways().next(),
    };
    let slots = fleet.slots(view);
    let pooled = slots.iter().filter_map(|slot| Some((slot.nic, of_slot(slot)?)));
    let own =
        view.nics.iter().enumerate().filter_map(|(index, nic)| Some((index, nic.gateway(family)?.address)));
    let gateways: BTreeMap<_, _> =
        pooled.chain(own).filter(|(_, gateway)| Family::of(*gateway) == family).collect();
    let second = *gateways.keys().nth(1)?;
    let routes = gateways.iter().map(|(nic, gateway)| format!("{gateway} on NIC {nic}"));
    let (name, routes) = (view.machine_or_infra().key.path(), words::join(routes, ", "));
    let message = format!("machine {name} has competing {family} default routes: {routes}");
    let finding = Finding::new(Code::MultipleDefaultRoutes, view.key(), message).warning();
    Some(finding.machine(view, Some(second)).hint(
        "Keep the gateway on one NIC. Give the others a pool or address without one, and --route for their networks.",
    ))
}
