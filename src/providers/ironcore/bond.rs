//! The Interfaces that must change together: an Aggregate, its members, and the same on the other switches.

use std::collections::{BTreeSet, HashMap};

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
    /// The Aggregates of each Device, by their multichassis IDs.
    by_device: HashMap<(Key, u16), Vec<Key>>,
    /// The domain ID of each Device that has a VPCDomain.
    vpc_domains: HashMap<Key, u32>,
    /// The Devices whose VPCDomains have the same domain ID and the mirrored keepalive addresses.
    vpc_peers: HashMap<Key, Vec<Key>>,
    /// The Aggregates that list each Interface as a member.
    bonds_of_member: HashMap<Key, BTreeSet<Key>>,
    /// The EthernetSegment of each Aggregate that has one, with its ESI.
    segments: HashMap<Key, (Key, Option<String>)>,
}

impl BondIndex {
    pub fn new(inventory: &Inventory) -> Self {
        let mut index = Self::default();
        for port in Interface::all(inventory).iter() {
            let is_on_same_switch =
                |key: &Key| Interface::all(inventory).get(key).is_some_and(|it| it.device == port.device);
            for member in port.members().filter(is_on_same_switch) {
                index.bonds_of_member.entry(member).or_default().insert(port.key().clone());
            }
            if let Some(id) = port.multichassis_id() {
                index.add(port.key(), Tie::Multichassis(id));
                index.by_device.entry((port.device.clone(), id)).or_default().push(port.key().clone());
            }
        }
        let mut by_keepalive: HashMap<_, Vec<Key>> = HashMap::new();
        for vpc in VpcDomain::all(inventory).iter() {
            index.vpc_domains.insert(vpc.device.clone(), vpc.domain);
            let end = (vpc.object.namespace(), vpc.domain, vpc.keepalive);
            by_keepalive.entry(end).or_default().push(vpc.device.clone());
        }
        for vpc in VpcDomain::all(inventory).iter() {
            let mirrored = vpc.keepalive.map(|(source, peer)| (peer, source));
            let peers = by_keepalive.get(&(vpc.object.namespace(), vpc.domain, mirrored));
            index.vpc_peers.insert(vpc.device.clone(), peers.cloned().unwrap_or_default());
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

    fn is_in_several_bonds(inventory: &Inventory, port: &Interface) -> bool {
        let bonds = inventory.private.get::<Self>().and_then(|index| index.bonds_of_member.get(port.key()));
        bonds.is_some_and(|bonds| bonds.len() > 1)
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
                Some(it) if BondIndex::is_in_several_bonds(fabric.inventory, it) => "is in another bond too",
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
    let other_aggregates = vpc_candidates(fabric, own, id);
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

/// The Aggregates with the same multichassis ID that could be the other half, by the best evidence that there is.
fn vpc_candidates<'a>(fabric: &Fabric<'a>, own: &'a Interface, id: u16) -> Vec<&'a Interface> {
    /// Enough to show that the other half is ambiguous.
    const MOST_GUESSES: usize = 4;
    let inventory = fabric.inventory;
    let Some(index) = inventory.private.get::<BondIndex>() else { return Vec::new() };
    let aggregate = |key: &Key| {
        Interface::all(inventory)
            .get(key)
            .filter(|it| it.multichassis_id() == Some(id) && it.device != own.device)
    };
    let peers = index.vpc_peers.get(&own.device).into_iter().flatten();
    let on_peers = peers.filter_map(|peer| index.by_device.get(&(peer.clone(), id))).flatten();
    let on_peers = Vec::from_iter(on_peers.filter_map(aggregate));
    if !on_peers.is_empty() {
        return on_peers;
    }
    let domain_of = |port: &Interface| index.vpc_domains.get(&port.device);
    let host = own.members().find_map(|key| fabric.host(&fabric.port(&key)?.host?.object.key));
    let bonds_of_host =
        host.iter().flat_map(|host| &host.ports).filter_map(|port| port.config()?.bond.as_ref());
    let mut of_host = Vec::from_iter(BTreeSet::from_iter(bonds_of_host).into_iter().filter_map(aggregate));
    of_host.retain(|other| {
        other.object.namespace() == own.object.namespace()
            && domain_of(own).zip(domain_of(other)).is_none_or(|(own, theirs)| own == theirs)
    });
    if !of_host.is_empty() || domain_of(own).is_some() {
        return of_host;
    }
    let anywhere = BondIndex::others(inventory, own, Tie::Multichassis(id)).filter_map(aggregate);
    anywhere.filter(|other| domain_of(other).is_none()).take(MOST_GUESSES).collect()
}
