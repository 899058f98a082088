//! The network configuration of bare-metal machines: links, the networks on them, and their pools.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::item;
use super::switching::NicId;
use crate::net::Family;
use crate::net::vlan::Vlan;
use crate::object::{Key, Kind, Object};

pub struct DataTemplate {
    pub object: Object,
    pub links: Vec<DataLink>,
    /// A variable stands in for a VLAN's number, or for whole links.
    pub has_unfilled_links: bool,
    pub networks: Vec<DataNetwork>,
    /// Every pool that the template names. Each gets a claim, even if only its gateway or name servers are
    /// wanted.
    pub pools: Vec<PoolSource>,
    /// The pools whose address goes into the metadata, from where the guest OS may set it on any NIC.
    pub metadata_pools: Vec<PoolSource>,
    /// The metadata has a pool's gateway or name servers, which the guest's own scripts may use.
    pub has_scripted_routing: bool,
    pub services: Services,
}
item!(DataTemplate in data_templates);

/// The name servers of a data template, or of one of its routes.
pub struct Services {
    pub nameservers: Vec<IpAddr>,
    /// The pool whose name servers are added to `nameservers`.
    pub pool: Option<PoolSource>,
}

pub struct DataLink {
    pub id: String,
    pub mtu: Option<u32>,
    pub kind: LinkKind,
}

pub enum LinkKind {
    Ethernet(MacSource),
    Bond { members: Vec<String>, needs_aggregation: bool },
    Vlan { id: Vlan, parent: String },
}

pub enum MacSource {
    Nic(NicId),
    Annotation(Annotation),
}

/// Where a template looks for a value that differs from host to host.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Annotation {
    /// The lower-case kind of the host, the Machine or the infrastructure machine.
    pub object: String,
    pub annotation: String,
}

pub struct DataNetwork {
    pub link: String,
    pub family: Family,
    /// Absent where the address comes from DHCP or SLAAC.
    pub pool: Option<PoolSource>,
    pub is_slaac: bool,
    pub routes: Vec<DataRoute>,
}

pub struct DataRoute {
    pub to: IpNet,
    pub via: Option<NextHop>,
    pub services: Services,
}

pub enum NextHop {
    Address(IpAddr),
    GatewayOf(PoolSource),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolSource {
    /// The pool. The key's name is empty where an annotation gives the name.
    pub key: Key,
    pub annotation: Option<Annotation>,
    pub claim: Kind,
    /// The claims are of the provider's own kind. They may be named after the host, and only the data object that
    /// owns one can use it.
    pub is_native: bool,
}

impl Annotation {
    pub fn annotated_object<'a>(&self, objects: &[&'a Object]) -> Option<&'a Object> {
        objects.iter().copied().find(|it| it.key.kind.name().eq_ignore_ascii_case(&self.object))
    }

    pub fn value<'a>(&self, objects: &[&'a Object]) -> Option<&'a str> {
        self.annotated_object(objects)?.annotation(&self.annotation).filter(|value| !value.is_empty())
    }
}

impl DataLink {
    /// The ids of a bond's members, or of a VLAN's parent.
    pub fn parents(&self) -> &[String] {
        match &self.kind {
            LinkKind::Ethernet(_) => &[],
            LinkKind::Bond { members, .. } => members,
            LinkKind::Vlan { parent, .. } => std::slice::from_ref(parent),
        }
    }
}

impl MacSource {
    /// `objects` are the host and those of its machine.
    pub fn nic(&self, objects: &[&Object]) -> Option<NicId> {
        match self {
            Self::Nic(id) => Some(id.clone()),
            Self::Annotation(annotation) => Some(NicId::new("", annotation.value(objects)?)),
        }
    }
}

impl PoolSource {
    /// The pool, where it is the same for every host.
    pub fn fixed(&self) -> Option<&Key> {
        self.annotation.is_none().then_some(&self.key)
    }
}

impl DataTemplate {
    pub fn link(&self, id: &str) -> Option<&DataLink> {
        self.links.iter().find(|link| link.id == id)
    }

    pub fn networks_on(&self, link: &str) -> impl Iterator<Item = &DataNetwork> {
        self.networks.iter().filter(move |network| network.link == link)
    }

    /// The ids of a link and of all the links below it, and whether any link below it is a VLAN.
    pub fn below<'a>(&'a self, top: &'a DataLink) -> (BTreeSet<&'a str>, bool) {
        let mut seen = BTreeSet::new();
        let mut pending = vec![top];
        let mut crosses_vlan = false;
        while let Some(link) = pending.pop() {
            if !seen.insert(link.id.as_str()) {
                continue;
            }
            crosses_vlan |= matches!(link.kind, LinkKind::Vlan { .. }) && link.id != top.id;
            pending.extend(self.links.iter().filter(|other| link.parents().contains(&other.id)));
        }
        (seen, crosses_vlan)
    }

    /// The index in the name of a data object of this template, which is `<template>-<index>`.
    pub fn index_in(&self, data: &str) -> Option<u32> {
        data.strip_prefix(self.object.name())?.strip_prefix('-')?.parse().ok()
    }
}
