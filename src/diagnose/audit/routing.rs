//! Addresses that are unique, yet break routing: `cidr-overlap` and `multiple-default-routes`.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::{Audit, reach};
use crate::advice::words;
use crate::diagnose::{Code, Finding, faults};
use crate::inventory::{Assignment, Cluster, Holding, MachineView, Network, Nic, Source};
use crate::model::routes::default_gateways;
use crate::net::Family;
use crate::object::Key;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = cidr_overlaps(audit);
    let machines = audit.fleet.views().filter(|view| view.nics.len() > 1 && !view.is_deleting());
    for view in machines.filter(|view| view.is_in(audit.scope) && view.infra.rules.is_none()) {
        found.extend(of_machine(audit, view));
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
    let mut inside: BTreeMap<_, (&Holding, IpAddr, BTreeMap<IpAddr, &Key>)> = BTreeMap::new();
    for (address, holdings) in audit.ledger.iter() {
        for holding in holdings {
            let Some(cluster) = audit.ledger.cluster_of(holding) else { continue };
            let Some(cidr) = cluster.internal_cidr(address) else { continue };
            if is_node_address(audit, cluster, address, holding) && audit.covers(holding) {
                let group = inside.entry((&cluster.object.key, cidr));
                group
                    .or_insert_with(|| (holding, address, BTreeMap::new()))
                    .2
                    .entry(address)
                    .or_insert(holding.holder);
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
            .affecting(all.into_values())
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

fn of_machine(audit: &Audit, view: &MachineView) -> Vec<Finding> {
    let who = format!("machine {}", view.machine_or_infra().key.path());
    let slots = audit.fleet.slots(view);
    let given = |nic, pool: &Key| reach::given_address(audit, &slots, nic, pool);
    let found = competing_routes(audit, view.key(), &who, &view.nics, given);
    let on_machine = |finding: Finding| {
        let nic = finding.nic;
        finding.machine(view, nic)
    };
    found.into_iter().map(on_machine).collect()
}

/// One finding for each family of which several NICs have a gateway.
pub(super) fn competing_routes(
    audit: &Audit,
    key: &Key,
    who: &str,
    nics: &[Nic],
    given: impl Fn(usize, &Key) -> Option<Assignment>,
) -> Vec<Finding> {
    let of_family = |family| {
        let gateways = default_gateways(audit.inventory, nics, family, &given);
        let second = *gateways.keys().nth(1)?;
        let routes =
            words::join(gateways.iter().map(|(nic, gateway)| format!("{gateway} on NIC {nic}")), ", ");
        let message = format!("{who} has competing {family} default routes: {routes}");
        let finding = Finding::new(Code::MultipleDefaultRoutes, key, message).warning().hint(
            "Keep the gateway on one NIC. Give the others a pool or address without one, and --route for their networks.",
        );
        Some(Finding { nic: Some(second), ..finding })
    };
    Family::BOTH.into_iter().filter_map(of_family).collect()
}
