//! The Interfaces that must change together: an Aggregate, its members, and the same on the peer switch.

use super::interface::Interface;
use super::objects::Pairing;
use crate::advice::{Result, refusal, words};
use crate::inventory::Item;
use crate::inventory::switching::Fabric;
use crate::object::Key;

const MEND: &str = "the fabric's administrator has to mend the bond first";

/// Each Aggregate before its members. A port that is in no bond stands alone.
pub fn whole<'a>(fabric: &Fabric<'a>, port: &'a Interface) -> Result<Vec<&'a Interface>> {
    let all = Interface::all(fabric.inventory);
    let config = fabric.switching().ports.get(port.key()).and_then(|it| it.config.as_ref());
    let Some(own) = config.and_then(|it| all.get(it.bond.as_ref()?)) else { return Ok(vec![port]) };
    let mut halves = Vec::from_iter([own].into_iter().chain(twin(fabric, own)?));
    halves.sort_by_key(|half| half.key());
    let mut whole = Vec::new();
    for half in halves {
        whole.push(half);
        for key in half.members() {
            let problem = match all.get(&key) {
                None => "does not exist",
                Some(it) if it.device != half.device || !it.is_physical() => {
                    "is not a physical port of its switch"
                }
                Some(it) if siblings(fabric, half).filter(|other| other.has_member(it)).count() > 1 => {
                    "is in another bond too"
                }
                Some(it) => {
                    whole.push(it);
                    continue;
                }
            };
            return Err(refusal!("bond {} has the member {}, which {problem}", half.object.name(), key.name)
                .hint(MEND));
        }
    }
    Ok(whole)
}

fn siblings<'a>(fabric: &Fabric<'a>, port: &'a Interface) -> impl Iterator<Item = &'a Interface> + use<'a> {
    let all = Interface::all(fabric.inventory);
    let switch = fabric.switching().switches.get(&port.device);
    let names = switch.into_iter().flat_map(|switch| switch.ports.keys());
    names.filter_map(|name| all.named(port.object.namespace(), name).next())
}

/// Nothing refers to a twin, and other pairs of switches may use the same number.
fn twin<'a>(fabric: &Fabric<'a>, own: &'a Interface) -> Result<Option<&'a Interface>> {
    let Some(id) = own.multichassis_id() else { return Ok(None) };
    let name = own.object.name();
    let namespace = own.object.namespace();
    let pairings = Vec::from_iter(Pairing::all(fabric.inventory).in_namespace(namespace));
    let pairing_of = |device: &Key| pairings.iter().find(|it| it.device == *device);
    let pairing = pairing_of(&own.device);
    let mut twins = Vec::from_iter(
        Interface::all(fabric.inventory)
            .in_namespace(namespace)
            .filter(|it| it.multichassis_id() == Some(id) && it.device != own.device),
    );
    let is_peer = |other: &&Interface| {
        pairing.zip(pairing_of(&other.device)).is_some_and(|(own, theirs)| {
            own.domain == theirs.domain
                && own.keepalive == theirs.keepalive.map(|(source, peer)| (peer, source))
        })
    };
    if twins.iter().any(is_peer) {
        twins.retain(is_peer);
    } else {
        twins.retain(|other| {
            pairing.zip(pairing_of(&other.device)).is_none_or(|(own, theirs)| own.domain == theirs.domain)
        });
        // Without a pair that proves it, only a host that is cabled to both does, or there being no other.
        let host_of =
            |bond: &Interface| bond.members().find_map(|key| Some(&fabric.port(&key)?.host?.object.key));
        let host = host_of(own);
        if twins.iter().any(|other| host.is_some() && host_of(other) == host) {
            twins.retain(|other| host_of(other) == host);
        } else {
            twins.retain(|other| pairing.is_none() && pairing_of(&other.device).is_none());
        }
    }
    match twins[..] {
        [twin] => Ok(Some(twin)),
        [] => Err(refusal!("bond {name} spans two switches, but its twin (multichassis ID {id}) was not found, and half a bond would drop traffic")
            .hint("the peer switch needs its Aggregate, in the same namespace")),
        _ => {
            let names = words::some_of(twins.iter().map(|it| it.object.name()), 4);
            Err(refusal!("the twin of bond {name} (multichassis ID {id}) could be any of {names}")
                .hint("VPCDomains would tell which switches are a pair; so would the wiring of the host's NICs"))
        }
    }
}
