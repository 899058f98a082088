//! The network settings, apart from routes, that CAPMOX rejects or treats in an unexpected way.

use super::devices::admits;
use super::network::Network;
use super::pools::DEFAULT_ZONE;
use crate::advice::words;
use crate::inventory::{ClusterContext, Fault, FaultKind, FaultSeverity, Nic, Pool};
use crate::net::Family;

pub fn all(network: &Network, setting: &ClusterContext, nics: &[Nic]) -> Vec<Fault> {
    let mut faults = Vec::from_iter(unknown_zone(network, setting));
    let mut invalid =
        |nic, problem: String, advice| faults.push(Fault::fatal(FaultKind::Invalid, nic, problem, advice));
    if nics.is_empty() {
        invalid(
            None,
            "spec.network has no NIC".into(),
            "Add a NIC named net0 to spec.network.networkDevices.",
        );
    }
    let names = Vec::from_iter(nics.iter().filter_map(|nic| nic.aliases.first()));
    let is_gapless = (0..names.len()).all(|number| names.contains(&&format!("net{number}")));
    if !is_gapless && !network.is_legacy(setting.inventory) {
        let problem = format!(
            "the NICs are named {}, but CAPMOX requires consecutive names from net0",
            words::join(names, ", ")
        );
        invalid(None, problem, "Name the NICs net0, net1 and so on, without skipping a number.");
    }
    for family in Family::BOTH {
        let flagged = network.devices.iter().enumerate().filter(|(_, it)| it.flags.contains(&(family, true)));
        if let Some((index, _)) = flagged.skip(1).last() {
            let problem =
                format!("NICs {} and {index} are both the default for {family}", network.default_nic(family));
            invalid(
                Some(index),
                problem,
                "Set defaultIPv4 to true on at most one NIC, and likewise defaultIPv6.",
            );
        }
    }
    for (index, nic) in nics.iter().enumerate() {
        if let Some(pool) = nic.pools.iter().find(|pool| !admits(pool)) {
            let problem = format!(
                "NIC {index} refers to a pool of kind {}, which CAPMOX does not support",
                pool.kind.qualified()
            );
            invalid(Some(index), problem, "Use an InClusterIPPool or a GlobalInClusterIPPool.");
        } else if network.is_v1alpha1 && nic.has_no_ip() && index > 0 {
            let problem = format!("NIC {index} has no pool, which API version v1alpha1 requires");
            invalid(
                Some(index),
                problem,
                "Give the NIC an ipv4PoolRef or an ipv6PoolRef, or remove the NIC.",
            );
        }
        let family_of = |pool| setting.inventory.pool(pool).and_then(Pool::family);
        let mut named = nic.pools.iter().zip(nic.pool_families.iter().flatten());
        let misfit = named.find(|(pool, family)| family_of(pool).is_some_and(|it| it != **family));
        if let Some((pool, family)) = misfit
            && network.is_legacy(setting.inventory)
        {
            let problem = format!(
                "NIC {index} gets its {family} address from pool {}, which has no {family} addresses",
                pool.name
            );
            invalid(
                Some(index),
                problem,
                "Put an IPv4 pool in ipv4PoolRef, and an IPv6 pool in ipv6PoolRef.",
            );
        }
    }
    faults.extend(
        nics.iter().enumerate().filter_map(|(index, nic)| second_address(network, setting, index, nic)),
    );
    faults
}

fn unknown_zone(network: &Network, setting: &ClusterContext) -> Option<Fault> {
    let cluster = setting.cluster.filter(|it| !setting.inventory.unfilled.contains(&it.object.key))?;
    let zone = network.zone.as_deref().unwrap_or(DEFAULT_ZONE);
    if network.generated(setting).is_some() {
        return None;
    }
    let definers = cluster.pools.iter().filter_map(Pool::definition);
    let mut zones = Vec::from_iter(definers.map(|it| it.zone.as_deref().unwrap_or(DEFAULT_ZONE)));
    zones.dedup();
    let guess = words::did_you_mean(zone, zones.iter().copied());
    let problem = format!("{} has no addresses for zone {zone}{guess}", cluster.object.key);
    let advice = match (&network.zone, words::some_of(zones, 6)) {
        (None, _) => "Add an ipv4Config or an ipv6Config to the ProxmoxCluster.".into(),
        (_, zones) => {
            format!(
                "Add the zone to the ProxmoxCluster's zoneConfig, or set spec.network.zone to one of its \
                 zones: {zones}."
            )
        }
    };
    Some(Fault::fatal(FaultKind::UnknownZone, Some(network.default_nic(Family::V4)), problem, advice))
}

fn second_address(network: &Network, setting: &ClusterContext, index: usize, nic: &Nic) -> Option<Fault> {
    let (generated, own) = nic.pools.split_at_checked(nic.fixed_pools())?;
    let family_of = |pool| setting.inventory.pool(pool).and_then(Pool::family);
    let flags = &network.devices.get(index)?.flags;
    generated.iter().find_map(|first| {
        let family = family_of(first)?;
        let name = &first.name;
        let second = own.iter().find(|pool| family_of(pool) == Some(family));
        let (gravity, why) = match second {
            _ if flags.contains(&(family, false)) => {
                (FaultSeverity::Surprising, format!("no other NIC has default{family} set to true"))
            }
            Some(_) if network.is_v1alpha1 => (
                FaultSeverity::Surprising,
                "from CAPMOX v0.8 a pool reference no longer replaces the generated pool".into(),
            ),
            Some(_) => {
                (FaultSeverity::Notable, "a pool reference does not replace the generated pool".into())
            }
            None => return None,
        };
        let beside =
            second.map(|pool| format!(" as well as one from pool {}", pool.name)).unwrap_or_default();
        Some(Fault {
            kind: FaultKind::SecondAddress,
            gravity,
            nic: Some(index),
            problem: format!(
                "NIC {index} gets an {family} address from the generated pool {name}{beside}, because {why}"
            ),
            advice: "To use another range instead of the generated pool, add a zone with that range to the \
                   ProxmoxCluster, and set spec.network.zone to the new zone."
                .into(),
        })
    })
}
