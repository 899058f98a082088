//! The Interfaces that must change together: an Aggregate, its members, and the same on the other switches.

use std::collections::HashMap;

use super::interface::Interface;
use super::objects::{EthernetSegment, VpcDomain};
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::Fabric;
use crate::inventory::{Inventory, Item};
use crate::object::Key;

const FIX_BOND_HINT: &str =
    "Ask the switch's administrator to correct the members of the bond's Aggregate Interface.";

/// What ties the Aggregates of one bond together, within their namespace.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Tie {
    Multichassis(u16),
    Esi(String),
}

/// Finds the Aggregates of a bond without a search of the whole fabric for each port.
#[derive(Clone, Default)]
pub struct BondIndex {
    aggregates: HashMap<(String, Tie), Vec<Key>>,
    /// The EthernetSegment of each Aggregate that has one, with its ESI.
    segments: HashMap<Key, (Key, Option<String>)>,
}

impl BondIndex {
    pub fn new(inventory: &Inventory) -> Self {
        let mut index = Self::default();
        for port in Interface::all(inventory).iter() {
            if let Some(id) = port.multichassis_id() {
                index.add(port.key(), Tie::Multichassis(id));
            }
        }
        let segments = EthernetSegment::all(inventory);
        for segment in segments.iter() {
            let key = &segment.object.key;
            // A manifest has no status, which is where a derived ESI is.
            let esi = segment.esi.clone().or_else(|| segments.get_live(key)?.esi.clone());
            if let Some(esi) = &esi {
                index.add(&segment.aggregate, Tie::Esi(esi.clone()));
            }
            index.segments.insert(segment.aggregate.clone(), (key.clone(), esi));
        }
        index
    }

    fn add(&mut self, aggregate: &Key, tie: Tie) {
        self.aggregates.entry((aggregate.namespace.clone(), tie)).or_default().push(aggregate.clone());
    }

    fn others<'a>(inventory: &'a Inventory, own: &'a Interface, tie: Tie) -> impl Iterator<Item = &'a Key> {
        let key = (own.object.namespace().to_owned(), tie);
        let all = inventory.private.get::<Self>().and_then(|index| index.aggregates.get(&key));
        all.into_iter().flatten().filter(|other| *other != own.key())
    }
}

/// All Interfaces of the port's bond, with each Aggregate before its members. For a port that is in no
/// bond, only the port itself.
pub fn whole<'a>(fabric: &Fabric<'a>, port: &'a Interface) -> Result<Vec<&'a Interface>> {
    let all = Interface::all(fabric.inventory);
    let config = fabric.switching().ports.get(port.key()).and_then(|it| it.config.as_ref());
    let Some(own) = config.and_then(|it| all.get(it.bond.as_ref()?)) else { return Ok(vec![port]) };
    let mut halves = Vec::from_iter([own].into_iter().chain(other_aggregate(fabric, own)?));
    halves.extend(same_segment(fabric.inventory, own)?);
    halves.sort_by_key(|half| half.key());
    halves.dedup_by_key(|half| half.key());
    let mut whole = Vec::new();
    for half in halves {
        whole.push(half);
        for key in half.members() {
            let problem = match all.get(&key) {
                None => "does not exist",
                Some(it) if it.device != half.device || !it.is_physical() => {
                    "is not a physical port of the same switch"
                }
                Some(it) if siblings(fabric, half).filter(|other| other.has_member(it)).count() > 1 => {
                    "is in another bond too"
                }
                Some(it) => {
                    whole.push(it);
                    continue;
                }
            };
            return Err(refusal!(
                "bond {} lists the member Interface {}, which {problem}",
                half.object.name(),
                key.name
            )
            .hint(FIX_BOND_HINT));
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

/// The Aggregates on the other switches of an EVPN-multihomed bond.
fn same_segment<'a>(inventory: &'a Inventory, own: &'a Interface) -> Result<Vec<&'a Interface>> {
    let segment = inventory.private.get::<BondIndex>().and_then(|index| index.segments.get(own.key()));
    let Some((segment, esi)) = segment else { return Ok(Vec::new()) };
    let partner_unknown = |why: String| {
        refusal!(
            "bond {} spans several switches, but {why}, and changing only part of a bond would drop traffic",
            own.object.name()
        )
        .hint(
            "Ask the switch's administrator for the other switch's Aggregate Interface and EthernetSegment, \
             in the same namespace and with the same ESI. If you work on files, add them with -f.",
        )
    };
    let esi =
        esi.as_ref().ok_or_else(|| partner_unknown(format!("the ESI of {segment} is not known yet")))?;
    let aggregate = |key| {
        let found = Interface::all(inventory).get(key).filter(|it| it.is_bond());
        found.ok_or_else(|| partner_unknown(format!("its Aggregate {key} was not found")))
    };
    let others: Vec<_> =
        BondIndex::others(inventory, own, Tie::Esi(esi.clone())).map(aggregate).collect::<Result<_>>()?;
    if others.iter().all(|other| other.device == own.device) {
        return Err(partner_unknown(format!("no EthernetSegment on another switch has its ESI {esi}")));
    }
    Ok(others)
}

/// The Aggregate on the other switch of a multichassis bond. No field refers to that Aggregate, and other
/// pairs of switches may use the same multichassis ID.
fn other_aggregate<'a>(fabric: &Fabric<'a>, own: &'a Interface) -> Result<Option<&'a Interface>> {
    let Some(id) = own.multichassis_id() else { return Ok(None) };
    let name = own.object.name();
    let namespace = own.object.namespace();
    let domains = VpcDomain::all(fabric.inventory).in_namespace(namespace);
    let pairings = HashMap::<_, _>::from_iter(domains.map(|it| (&it.device, it)));
    let pairing_of = |device: &Key| pairings.get(device);
    let pairing = pairing_of(&own.device);
    let mut other_aggregates = Vec::from_iter(
        BondIndex::others(fabric.inventory, own, Tie::Multichassis(id))
            .filter_map(|key| Interface::all(fabric.inventory).get(key))
            .filter(|it| it.device != own.device),
    );
    let is_peer = |other: &&Interface| {
        pairing.zip(pairing_of(&other.device)).is_some_and(|(own, theirs)| {
            own.domain == theirs.domain
                && own.keepalive == theirs.keepalive.map(|(source, peer)| (peer, source))
        })
    };
    if other_aggregates.iter().any(is_peer) {
        other_aggregates.retain(is_peer);
    } else {
        other_aggregates.retain(|other| {
            pairing.zip(pairing_of(&other.device)).is_none_or(|(own, theirs)| own.domain == theirs.domain)
        });
        // No pair of VPCDomains identifies the other switch. Accept an Aggregate that the same host is
        // cabled to, or else the only candidate on a fabric without VPCDomains.
        let host_of =
            |bond: &Interface| bond.members().find_map(|key| Some(&fabric.port(&key)?.host?.object.key));
        let host = host_of(own);
        if other_aggregates.iter().any(|other| host.is_some() && host_of(other) == host) {
            other_aggregates.retain(|other| host_of(other) == host);
        } else {
            other_aggregates.retain(|other| pairing.is_none() && pairing_of(&other.device).is_none());
        }
    }
    match other_aggregates[..] {
        [other_aggregate] => Ok(Some(other_aggregate)),
        [] => Err(refusal!(
            "bond {name} spans two switches, but its Aggregate Interface on the other switch \
             (multichassis ID {id}) was not found, and changing only part of a bond would drop \
             traffic"
        )
        .hint(
            "Ask the switch's administrator to add the other switch's Aggregate Interface in the \
             same namespace. If you work on files, add it with -f.",
        )),
        _ => {
            let names = words::some_of(other_aggregates.iter().map(|it| it.object.name()), 4);
            Err(refusal!(
                "bond {name} spans two switches, but its Aggregate Interface on the other switch \
                 (multichassis ID {id}) could be any of {names}"
            )
            .hint(
                "Give the cabling of all the bond's NICs with --switch and --port, or ask the \
                 switch's administrator for VPCDomains that show which two switches are a pair.",
            ))
        }
    }
}
