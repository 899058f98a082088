//! What has an address without being a machine, an endpoint or a record: servers, load balancers and hardware.

use std::collections::BTreeMap;

use super::{CLUSTER_LABEL, Entry, Source};
use crate::net::AddressRange;
use crate::object::{Key, Kind, Object, marks};

#[derive(Clone)]
pub struct Holder {
    /// The one that says so.
    pub object: Object,
    /// One address, unless its source is [`Source::Range`].
    pub range: AddressRange,
    pub source: Source,
    /// For a server, such as "name server". For a range, what it is unless a load balancer's.
    pub role: &'static str,
}

/// The role of a server of which nothing is known but that a URL names it.
pub const IN_URL: &str = "host in a URL";

#[derive(Clone, Default)]
pub struct Holders(BTreeMap<(AddressRange, Source, bool, Key), Holder>);

impl Holder {
    /// Keeps only what places the object, since every machine of a fleet names the same servers.
    pub fn new(object: &Object, range: impl Into<AddressRange>, source: Source, role: &'static str) -> Self {
        let mut light = object.offspring(object.key.clone());
        light.labels.extend(object.label(CLUSTER_LABEL).map(|it| (CLUSTER_LABEL.into(), it.into())));
        light
            .annotations
            .extend(object.annotation(marks::NETWORK).map(|it| (marks::NETWORK.into(), it.into())));
        Self { object: light, range: range.into(), source, role }
    }
}

impl Holders {
    /// One mention of a server stands for all of its cluster's.
    fn insert(&mut self, holder: Holder) {
        let object = &holder.object;
        let speaker = match holder.source {
            Source::Server => {
                object.key.sibling(Kind::default(), object.label(CLUSTER_LABEL).unwrap_or_default())
            }
            _ => object.key.clone(),
        };
        let key = (holder.range, holder.source, !object.is_from_file(), speaker);
        if self.0.get(&key).is_none_or(|known| known.object.key > object.key) {
            self.0.insert(key, holder);
        }
    }

    /// Forgets what the objects that pass the test have said.
    pub fn remove_of(&mut self, is_gone: impl Fn(&Object) -> bool) {
        self.0.retain(|_, holder| !is_gone(&holder.object));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Holder> {
        self.0.values()
    }
}

impl Entry {
    pub fn with_holders(self, holders: Vec<Holder>) -> Self {
        if holders.is_empty() {
            return self;
        }
        self.and(|inventory| holders.into_iter().for_each(|holder| inventory.holders.insert(holder)))
    }
}
