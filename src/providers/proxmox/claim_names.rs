//! The names, labels and annotations of a ProxmoxMachine's IPAddressClaims.

use super::pools::ZONE_LABEL;
use crate::inventory::{ClaimNames, MachineView, Nic, Pool};
use crate::net::Family;
use crate::providers::ClaimMarks;

pub const COUNTER: &str = "ipam.capmox.cluster.x-k8s.io/pool-ref-counter";
const DEFAULT_GATEWAY: &str = "ipam.capmox.cluster.x-k8s.io/default-gateway";
/// The pool index of a claim that no NIC refers to in this CAPMOX release.
const NO_POOL_INDEX: usize = usize::MAX;

/// `<machine>-<net>-<NN>-inet`, from v0.8.
pub const NUMBERED: ClaimNames = ClaimNames {
    name: |machine, nic, index| Some(format!("{}-{index:02}-inet", stem(machine, nic)?)),
    slot: |machine, claim| {
        let (nic, name) = nic_of(machine, claim)?;
        Some((nic, name.number.unwrap_or(NO_POOL_INDEX)))
    },
};

/// `<machine>-<net>-inet` and `-inet6`, up to v0.7.
pub const BY_FAMILY: ClaimNames = ClaimNames {
    name: |machine, nic, index| {
        let family = *places(machine.nics.get(nic)?).get(index)?;
        Some(format!("{}-inet{}", stem(machine, nic)?, if family == Family::V6 { "6" } else { "" }))
    },
    slot: |machine, claim| {
        let (nic, name) = nic_of(machine, claim).filter(|(_, name)| name.number.is_none())?;
        let place = places(machine.nics.get(nic)?).iter().position(|family| *family == name.family);
        Some((nic, place.unwrap_or(NO_POOL_INDEX)))
    },
};

pub struct ClaimName<'a> {
    pub machine: &'a str,
    net: &'a str,
    pub number: Option<usize>,
    family: Family,
}

pub fn parse(claim: &str) -> Option<ClaimName<'_>> {
    let (rest, family) = match claim.rsplit_once('-')? {
        (rest, "inet") => (rest, Family::V4),
        (rest, "inet6") => (rest, Family::V6),
        _ => return None,
    };
    let numbered = rest.rsplit_once('-').and_then(|(rest, number)| Some((rest, number.parse().ok()?)));
    let (machine, net) = numbered.map_or(rest, |(rest, _)| rest).rsplit_once('-')?;
    net.starts_with("net").then_some(ClaimName { machine, net, number: numbered.map(|it| it.1), family })
}

/// The family of each pool of a NIC, followed by the family for which the NIC could gain a pool.
fn places(nic: &Nic) -> Vec<Family> {
    let present = nic.pool_families.clone().unwrap_or_default();
    let absent = Family::BOTH.into_iter().filter(|family| !present.is_empty() && !present.contains(family));
    present.iter().copied().chain(absent).collect()
}

fn stem(machine: &MachineView, nic: usize) -> Option<String> {
    Some(format!("{}-{}", machine.key().name, machine.nics.get(nic)?.aliases.first()?))
}

fn nic_of<'c>(machine: &MachineView, claim: &'c str) -> Option<(usize, ClaimName<'c>)> {
    let name = parse(claim).filter(|name| name.machine == machine.key().name)?;
    let nic = machine.nics.iter().position(|nic| nic.aliases.first().is_some_and(|net| net == name.net))?;
    Some((nic, name))
}

pub fn marks(machine: &MachineView, claim: &str, pool: Option<&Pool>) -> Option<ClaimMarks> {
    let (nic, name) = nic_of(machine, claim)?;
    let mut marks = ClaimMarks::default();
    let Some(number) = name.number else { return Some(marks) };
    marks.annotations.insert(COUNTER.into(), number.to_string());
    if number < machine.nics.get(nic)?.fixed_pools() {
        marks.annotations.insert(DEFAULT_GATEWAY.into(), "true".into());
    }
    let zone = pool.and_then(|pool| pool.object.label(ZONE_LABEL));
    marks.labels.extend(zone.map(|zone| (ZONE_LABEL.into(), zone.into())));
    Some(marks)
}
