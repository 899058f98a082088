//! VLAN IDs, and sets of them written like `100-110,200`.

use std::str::FromStr;

use derive_more::Display;
use rangemap::RangeInclusiveSet;

use super::Invalid;

const FIRST: u16 = 1;
const LAST: u16 = 4094;

/// A VLAN ID. Parsing accepts only 1 to 4094, but an ID read from an object may be anything that its schema
/// allows.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize, Display,
)]
pub struct Vlan(pub u16);

impl FromStr for Vlan {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let id = number(text).filter(|id| (FIRST..=LAST).contains(id));
        id.map(Self).ok_or_else(|| Invalid(format!("{text:?} is not a VLAN ID; use a number from 1 to 4094")))
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim();
    if text.starts_with('+') {
        return None;
    }
    text.parse().ok()
}

/// The number of a VXLAN segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, Display)]
pub struct Vni(pub u32);

impl FromStr for Vni {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let id = number(text).filter(|id| (1..=16_777_214).contains(id));
        id.map(Self).ok_or_else(|| Invalid(format!("{text:?} is not a VNI; use a number from 1 to 16777214")))
    }
}

/// A VLAN that is stretched over a VXLAN segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Display)]
#[display("{vlan}={vni}")]
pub struct Mapping {
    pub vlan: Vlan,
    pub vni: Vni,
}

impl Mapping {
    /// Whether two mappings contradict each other. A VLAN has only one VNI, and a VNI only one VLAN.
    pub fn clashes_with(self, other: Self) -> bool {
        (self.vlan == other.vlan) != (self.vni == other.vni)
    }
}

/// A set of VLAN IDs, stored as sorted and merged ranges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Display)]
#[display("{}", Vec::from_iter(self.parts()).join(","))]
pub struct VlanSet(RangeInclusiveSet<u16>);

impl VlanSet {
    pub fn all() -> Self {
        Self([FIRST..=LAST].into_iter().collect())
    }

    /// Reads a list from an object, where it may be empty, and where `1-4096` is a default.
    pub fn read(text: &str) -> Result<Self, Invalid> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut set = RangeInclusiveSet::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match number::<u16>(first).zip(number(last)) {
                Some((first, last)) if first <= last => set.insert(first..=last),
                Some((first, last)) => {
                    return Err(Invalid(format!("{first}-{last} is reversed; write {last}-{first}")));
                }
                None => {
                    let advice = "use numbers from 1 to 4094, like 100-110,200";
                    return Err(Invalid(format!("{text:?} is not a list of VLANs; {advice}")));
                }
            }
        }
        Ok(Self(set))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|range| usize::from(range.end() - range.start()) + 1).sum()
    }

    pub fn contains(&self, Vlan(id): Vlan) -> bool {
        self.0.contains(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = Vlan> {
        self.0.iter().cloned().flatten().map(Vlan)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(other.0.iter()).cloned().collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.0.clone();
        other.0.iter().for_each(|range| rest.remove(range.clone()));
        Self(rest)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.0.iter().any(|range| self.0.overlaps(range))
    }

    /// The set's ranges, each as `N` or `N-M`. It never writes `N-N`, which baremetal-operator refuses.
    pub fn parts(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|range| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        })
    }

    /// "VLAN 5" or "VLANs 5-7".
    pub fn phrase(&self) -> String {
        match self.len() {
            0 => "no VLAN".into(),
            1 => format!("VLAN {self}"),
            _ => format!("VLANs {self}"),
        }
    }

    /// Completes "the limit allows …".
    pub fn only(&self) -> String {
        if self.is_empty() { self.phrase() } else { format!("only {}", self.phrase()) }
    }
}

impl FromStr for VlanSet {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let set = Self::read(text)?;
        let outside = set.without(&Self::all());
        if set.is_empty() {
            Err(Invalid("the list of VLANs is empty; write it like 100-110,200".into()))
        } else if outside.is_empty() {
            Ok(set)
        } else {
            Err(Invalid(format!("VLAN IDs go from 1 to 4094, so {outside} cannot be used")))
        }
    }
}

impl FromIterator<Vlan> for VlanSet {
    fn from_iter<I: IntoIterator<Item = Vlan>>(vlans: I) -> Self {
        Self(vlans.into_iter().map(|Vlan(id)| id..=id).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_are_sorted_and_merged() {
        let set: VlanSet = "200, 105-110,100-104,7-7,108".parse().unwrap();
        assert_eq!((set.to_string().as_str(), set.len()), ("7,100-110,200", 13));
    }

    #[test]
    fn what_is_no_list_of_vlans_is_refused() {
        for text in ["", "0", "4095", "1-4096", "20-10", "1,,2", "1-2-3", "-5", "+5", "ten", "99999999999"] {
            assert!(text.parse::<VlanSet>().is_err(), "{text}");
        }
        assert_eq!(VlanSet::read("1-4096").unwrap().intersection(&VlanSet::all()), VlanSet::all());
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn parsing_never_panics_and_round_trips(text in r"\PC{0,12}|[0-9, -]{0,16}|((0|65535|[0-9]{1,5})[,-]?){1,4}") {
            for set in [text.parse(), VlanSet::read(&text)].into_iter().flatten() {
                prop_assert_eq!(&VlanSet::read(&set.to_string()).unwrap(), &set);
                prop_assert_eq!(set.without(&VlanSet::all()).len() + set.intersection(&VlanSet::all()).len(), set.len());
            }
        }

        #[test]
        fn a_list_means_the_ids_that_it_names(ranges in prop::collection::vec((1..=4000u16, 0..=94u16), 1..8)) {
            let text = Vec::from_iter(ranges.iter().map(|(first, more)| format!("{first}-{}", first + more))).join(",");
            let ids: BTreeSet<_> = ranges.iter().flat_map(|(first, more)| *first..=first + more).collect();
            let set: VlanSet = text.parse().unwrap();
            prop_assert_eq!(set.len(), ids.len());
            prop_assert_eq!(set.to_string().parse::<VlanSet>().unwrap(), ids.into_iter().map(Vlan).collect());
        }
    }
}
