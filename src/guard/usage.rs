//! The addresses and pools that a change puts to use.

use std::collections::HashSet;
use std::net::IpAddr;

use super::outcome::Outcome;
use crate::advice::{Code, words};
use crate::diagnose::Finding;
use crate::inventory::{Holding, Ledger, Network, Pool, Source};
use crate::model::blind_spots::{BlindSpots, Wanted};
use crate::net::AddressSet;
use crate::object::Key;

pub(super) struct Usage<'a> {
    /// The addresses that nothing was known to use, each with its new user.
    given_out: Vec<(IpAddr, &'a Holding<'a>)>,
    /// The addresses that each pool can hand out, and could not before.
    gained: Vec<(&'a Pool, AddressSet)>,
    /// The pools and templates that get new machines.
    sources: HashSet<Key>,
}

impl<'a> Usage<'a> {
    pub fn new(before: &Ledger, after: &'a Ledger<'a>, outcome: &Outcome) -> Self {
        let mut usage = Self { given_out: Vec::new(), gained: Vec::new(), sources: HashSet::new() };
        for (address, holdings) in after.iter() {
            let Some(user) = holdings.iter().find(|holding| is_given_out(holding)) else { continue };
            if !before.covering(address).any(|earlier| earlier.network.meets(user.network)) {
                usage.given_out.push((address, user));
            }
        }
        for pool in after.inventory().pools.iter().filter(|it| outcome.touched.contains_key(it.defined_by()))
        {
            let earlier = before.inventory().pools.get(pool.key()).map(Pool::reach).unwrap_or_default();
            usage.gained.push((pool, pool.reach().without(&earlier)));
        }
        usage
    }

    /// Whether the change puts more machines in the way of a problem that was there before it.
    pub fn exposes_more_to(&self, finding: &Finding) -> bool {
        finding.affected.iter().any(|key| self.sources.contains(key))
    }

    /// One risk for each new use of addresses that something unread could have already.
    pub fn unverified_addresses(&self, after: &Ledger) -> Vec<Finding> {
        let blind_spots = BlindSpots::new(after.inventory());
        let risk = |wanted: Wanted| {
            let spot = blind_spots.hiding(&wanted)?;
            let addresses = words::some_of(wanted.addresses.ranges(), 3);
            let message = format!("{addresses} may be in use already, because {}", spot.reason);
            let finding = Finding::new(Code::AddressUnverified, wanted.user, message);
            Some(finding.cluster(wanted.cluster).hint(spot.cure.clone()))
        };
        let mut found = Vec::new();
        for (address, holding) in &self.given_out {
            let addresses = &AddressSet::from_iter([*address]);
            let wanted = Wanted {
                addresses,
                network: holding.network,
                user: holding.holder,
                cluster: holding.cluster,
            };
            found.extend(risk(wanted).map(|finding| finding.address(*address)));
        }
        for (pool, addresses) in self.gained.iter().filter(|(_, addresses)| !addresses.is_empty()) {
            let wanted = Wanted {
                addresses,
                network: Network::of_pool(pool),
                user: pool.defined_by(),
                cluster: pool.cluster.as_deref(),
            };
            found.extend(risk(wanted).map(|finding| finding.pool(pool.key())));
        }
        found
    }
}

/// A gateway, a server or a guest's report only names an address that something else has given out.
fn is_given_out(holding: &Holding) -> bool {
    let is_only_named =
        matches!(holding.source, Source::Gateway | Source::Reported) || holding.source.is_outside();
    !is_only_named && holding.abroad.is_none()
}
