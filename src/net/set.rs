//! Sets of addresses, stored as ranges so that a /48 costs no more than a /30.

use std::net::IpAddr;

use rangemap::RangeInclusiveSet;

use super::address::number;
use super::{AddressRange, Family};

/// A set of addresses, with one set of ranges for each family.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressSet([RangeInclusiveSet<u128>; 2]);

impl AddressSet {
    pub fn insert(&mut self, range: impl Into<AddressRange>) {
        let range = range.into();
        self.0[range.family() as usize].insert(number(range.first)..=number(range.last));
    }

    pub fn remove(&mut self, range: impl Into<AddressRange>) {
        let range = range.into();
        self.0[range.family() as usize].remove(number(range.first)..=number(range.last));
    }

    pub fn without(&self, other: &AddressSet) -> AddressSet {
        let mut rest = self.clone();
        other.ranges().for_each(|range| rest.remove(range));
        rest
    }

    pub fn intersection(&self, other: &AddressSet) -> AddressSet {
        Self([0, 1].map(|family| self.0[family].intersection(&other.0[family]).collect()))
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0[Family::of(address) as usize].contains(&number(address))
    }

    pub fn overlaps(&self, range: AddressRange) -> bool {
        self.0[range.family() as usize].overlaps(&(number(range.first)..=number(range.last)))
    }

    pub fn is_empty(&self) -> bool {
        self.lowest().is_none()
    }

    /// The number of addresses, saturating.
    pub fn size(&self) -> u128 {
        self.ranges().map(AddressRange::size).fold(0, u128::saturating_add)
    }

    /// The set's ranges in ascending order, IPv4 first.
    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = AddressRange> + '_ {
        Family::BOTH.into_iter().flat_map(|family| {
            self.0[family as usize].iter().map(move |numbers| AddressRange {
                first: family.address(*numbers.start()),
                last: family.address(*numbers.end()),
            })
        })
    }

    pub fn lowest(&self) -> Option<IpAddr> {
        self.ranges().next().map(AddressRange::first)
    }

    pub fn highest(&self) -> Option<IpAddr> {
        self.ranges().next_back().map(AddressRange::last)
    }

    /// The address with `rank` members above it.
    pub fn nth_highest(&self, mut rank: u128) -> Option<IpAddr> {
        for range in self.ranges().rev() {
            if rank < range.size() {
                return Some(range.family().address(number(range.last) - rank));
            }
            rank -= range.size();
        }
        None
    }
}

impl<R: Into<AddressRange>> FromIterator<R> for AddressSet {
    fn from_iter<I: IntoIterator<Item = R>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::net::{AddressSpec, DnsName, Route};

    /// Short ranges at both ends of both families, where overflow would show.
    fn short_range() -> impl Strategy<Value = AddressRange> {
        let bases =
            [(Family::V4, 0), (Family::V4, 0xffff_ffc0), (Family::V6, 0), (Family::V6, u128::MAX - 63)];
        (prop::sample::select(bases.to_vec()), 0..64u128, 0..64u128).prop_map(|((family, base), a, b)| {
            AddressRange::new(family.address(base + a.min(b)), family.address(base + a.max(b))).unwrap()
        })
    }

    fn members(ranges: impl IntoIterator<Item = AddressRange>) -> BTreeSet<IpAddr> {
        ranges.into_iter().flat_map(AddressRange::addresses).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn behaves_like_a_set_of_single_addresses(
            left in prop::collection::vec(short_range(), 0..6),
            right in prop::collection::vec(short_range(), 0..6),
        ) {
            let a: AddressSet = left.iter().copied().collect();
            let b: AddressSet = right.iter().copied().collect();
            let left = members(left);
            let right = members(right);
            prop_assert_eq!(a.size(), left.len() as u128);
            prop_assert_eq!(members(a.without(&b).ranges()), &left - &right);
            prop_assert_eq!(members(a.intersection(&b).ranges()), &left & &right);
            let descending: Vec<_> = (0..).map_while(|rank| a.nth_highest(rank)).collect();
            prop_assert_eq!(descending, left.iter().rev().copied().collect::<Vec<_>>());
        }

        #[test]
        fn a_huge_subnet_costs_one_range_per_hole(
            prefix in prop::sample::select(vec![48u32, 64]),
            holes in prop::collection::btree_set(any::<u64>(), 0..50),
        ) {
            let subnet: AddressRange = format!("2001:db8::/{prefix}").parse().unwrap();
            let mut set: AddressSet = [subnet].into_iter().collect();
            holes.iter().for_each(|hole| set.remove(subnet.nth((*hole).into()).unwrap()));
            prop_assert_eq!(set.size(), (1 << (128 - prefix)) - holes.len() as u128);
            prop_assert!(set.ranges().count() <= holes.len() + 1);
            prop_assert_eq!(set.nth_highest(set.size() - 1), set.lowest());
        }

        #[test]
        fn parsers_reject_or_round_trip(text in "[0-9a-f:./, -]{0,40}|[0-9.]{7,9}(-[0-9.]{7,9})?(/[0-9]{1,3})?|\\PC{0,20}") {
            if let Ok(spec) = text.parse::<AddressSpec>() {
                prop_assert_eq!(spec.to_string().parse::<AddressSpec>().map(AddressSpec::range), Ok(spec.range()));
            }
            if let Ok(route) = text.parse::<Route>() {
                prop_assert_eq!(route.to_string().parse(), Ok(route));
            }
            if let Ok(name) = text.parse::<DnsName>() {
                prop_assert!(name.to_string().is_ascii());
            }
        }
    }

    #[test]
    fn the_whole_ipv6_space_does_not_overflow() {
        let all: AddressSet = ["::/0".parse::<AddressRange>().unwrap()].into_iter().collect();
        assert_eq!(all.size(), u128::MAX);
        assert_eq!(all.nth_highest(0), Some(Family::V6.last_address()));
    }
}
