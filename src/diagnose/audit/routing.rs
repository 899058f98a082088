//! Addresses that break routing although they are unique, and routes that an infrastructure provider rejects.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::Audit;
use crate::advice::words;
use crate::diagnose::{Code, Finding, faults};
use crate::inventory::{Cluster, Holding, Network, Pool, Source};
use crate::model::routes::{OffLinkGateway, off_link_gateway};
use crate::object::Key;

pub(super) fn findings(audit: &Audit) -> Vec<Finding> {
    let mut found = cidr_overlaps(audit);
    let pools = audit.inventory.pools.iter().filter(|pool| audit.covers_pool(pool));
    found.extend(pools.filter_map(gateway_outside_subnet));
    for view in audit.fleet.views().filter(|it| !it.is_deleting() && it.is_in(audit.scope)) {
        let who = format!("Machine {}", view.machine_or_infra().key.path());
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
            others => format!(" (along with {})", words::count(others, "more address")),
        };
        let message =
            format!("{address} is {first}, but is inside the {role} CIDR {cidr} of {cluster}{others}");
        Finding { object: cluster.clone(), ..Finding::of_holding(Code::CidrOverlap, first, message) }
            .warning()
            .address(address)
            .affecting(all.into_values())
            .hint(
                "Pods may be unable to reach such an address. Use addresses outside that CIDR, or recreate \
                 the Cluster with another CIDR.",
            )
    });
    findings.collect()
}

fn is_node_address<'a>(audit: &Audit<'a>, cluster: &Cluster, address: IpAddr, holding: &Holding<'a>) -> bool {
    match holding.source {
        // A cloud's CNI may give pods addresses of the nodes' own subnet.
        _ if Network::of_cloud(cluster, address).is_some() => false,
        Source::Static | Source::Endpoint => true,
        Source::Pool | Source::Claim => holding.machine.is_some(),
        // A guest also reports its CNI's addresses, but never only those.
        Source::Reported => {
            audit.reports.of_guest(holding).iter().all(|other| cluster.internal_cidr(*other).is_some())
        }
        _ => false,
    }
}

fn gateway_outside_subnet(pool: &Pool) -> Option<Finding> {
    let key = pool.key();
    let OffLinkGateway { gateway, subnet } = off_link_gateway(pool)?;
    let message = format!("the gateway {gateway} of {key} is outside its subnet {subnet}");
    let finding = Finding::new(Code::GatewayOutsideSubnet, key, message).warning().address(gateway);
    Some(finding.pool(key).affecting([key]).hint(
        "Correct the pool's gateway or prefix length. A Machine can reach a gateway only in its own \
         subnet.",
    ))
}
