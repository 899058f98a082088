//! What CAPMOX rejects in a network, or makes something else of, routes apart.

use super::devices::admits;
use super::network::Network;
use super::pools::DEFAULT_ZONE;
use crate::advice::words;
use crate::inventory::{Fault, FaultKind, Gravity, Nic, Pool, Setting};
use crate::net::Family;

pub fn all(network: &Network, setting: &Setting, nics: &[Nic]) -> Vec<Fault> {
    let mut faults = Vec::from_iter(unknown_zone(network, setting));
    let mut invalid =
        |nic, problem: String, cure| faults.push(Fault::fatal(FaultKind::Invalid, nic, problem, cure));
    if nics.is_empty() {
        invalid(None, "it has no NIC".into(), "Add net0 to spec.network.networkDevices.");
    }
    let names = Vec::from_iter(nics.iter().filter_map(|nic| nic.aliases.first()));
    let is_gapless = (0..names.len()).all(|number| names.contains(&&format!("net{number}")));
    if !is_gapless && !network.is_legacy(setting.inventory) {
        let problem = format!("its NICs are named {}", words::join(names, ", "));
        invalid(None, problem, "Name them net0, net1 and so on, without a gap.");
    }
    for family in Family::BOTH {
        let flagged = network.devices.iter().enumerate().filter(|(_, it)| it.flags.contains(&(family, true)));
        if let Some((index, _)) = flagged.skip(1).last() {
            let problem =
                format!("NICs {} and {index} are both the default for {family}", network.default_nic(family));
            invalid(Some(index), problem, "Keep the flag on one.");
        }
    }
    for (index, nic) in nics.iter().enumerate() {
        if let Some(pool) = nic.pools.iter().find(|pool| !admits(pool)) {
            let problem = format!("NIC {index} names a {}", pool.kind.qualified());
            invalid(Some(index), problem, "Name an InClusterIPPool or a GlobalInClusterIPPool.");
        } else if network.is_v1alpha1 && nic.has_no_ip() && index > 0 {
            invalid(Some(index), format!("NIC {index} names no pool"), "Give it one, or remove it.");
        }
        let family_of = |pool| setting.inventory.pool(pool).and_then(Pool::family);
        let mut named = nic.pools.iter().zip(nic.pool_families.iter().flatten());
        let misfit = named.find(|(pool, family)| family_of(pool).is_some_and(|it| it != **family));
        if let Some((pool, family)) = misfit.filter(|_| network.is_legacy(setting.inventory)) {
            let problem =
                format!("NIC {index} takes its {family} address from pool {}, which has none", pool.name);
            invalid(Some(index), problem, "Name that pool in the other family's field.");
        }
    }
    faults.extend(
        nics.iter().enumerate().filter_map(|(index, nic)| second_address(network, setting, index, nic)),
    );
    faults
}

fn unknown_zone(network: &Network, setting: &Setting) -> Option<Fault> {
    let cluster = setting.cluster.filter(|it| !setting.inventory.unfilled.contains(&it.object.key))?;
    let zone = network.zone.as_deref().unwrap_or(DEFAULT_ZONE);
    if network.generated(setting).is_some() {
        return None;
    }
    let definers = cluster.pools.iter().filter_map(Pool::definer);
    let mut zones = Vec::from_iter(definers.map(|it| it.zone.as_deref().unwrap_or(DEFAULT_ZONE)));
    zones.dedup();
    let guess = words::did_you_mean(zone, zones.iter().copied());
    let problem = format!("{} has no addresses for zone {zone}{guess}", cluster.object.key);
    let cure = match (&network.zone, words::some_of(zones, 6)) {
        (None, _) => "Give it an ipv4Config or an ipv6Config.".into(),
        (_, zones) => {
            format!("Add the zone to its zoneConfig, or set spec.network.zone to one that it has: {zones}.")
        }
    };
    Some(Fault::fatal(FaultKind::UnknownZone, Some(network.default_nic(Family::V4)), problem, cure))
}

fn second_address(network: &Network, setting: &Setting, index: usize, nic: &Nic) -> Option<Fault> {
    let (generated, own) = nic.pools.split_at_checked(nic.fixed_pools())?;
    let family_of = |pool| setting.inventory.pool(pool).and_then(Pool::family);
    let flags = &network.devices.get(index)?.flags;
    generated.iter().find_map(|first| {
        let family = family_of(first)?;
let name = &first.name;
        let second = own.iter().find(|pool| family_of(pool) == Some(family));
        let (gravity, why) = match second {
            _ if flags.contains(&(family, false)) => (Gravity::Surprising, "no other NIC is flagged as the default"),
            Some(_) if network.is_v1alpha1 => (Gravity::Surprising, "from v0.8, a reference no longer replaces it"),
            Some(_) => (Gravity::Notable, "a reference does not replace it"),
            None => return None,
        };
        let beside = second.map(|pool| format!(", beside that from {}", pool.name)).unwrap_or_default();
        Some(Fault {
            kind: FaultKind::SecondAddress,
            gravity,
            nic: Some(index),
            problem: format!("NIC {index} gets an {family} address from the generated pool {name}{beside}: {why}"),
            cure: "For another range in its place, add a zone to the ProxmoxCluster and name it in spec.network.zone."
                .into(),
        })
    })
}
