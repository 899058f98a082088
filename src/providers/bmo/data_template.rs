//! Reads the links of a Metal3DataTemplate, which are alike in every version.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::inventory::Entry;
use crate::inventory::switching::{DataLink, DataTemplate, LinkKind, MacSource, NicId};
use crate::net::vlan::Vlan;
use crate::object::{Body, Object};
use crate::providers::Decoded;

#[derive(Default, Deserialize)]
#[serde(default)]
struct NetworkData {
    links: Links,
    /// By the way in which they get addresses.
    networks: BTreeMap<String, Vec<Link>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Links {
    ethernets: Vec<Link>,
    bonds: Vec<Link>,
    vlans: Vec<Link>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    id: String,
    /// Of a network.
    link: String,
    mtu: Option<u32>,
    mac_address: MacAddress,
    bond_mode: String,
    bond_links: Vec<String>,
    #[serde(rename = "vlanID")]
    vlan_id: u16,
    vlan_link: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MacAddress {
    string: String,
    from_host_interface: String,
    from_annotation: Annotation,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotation {
    object: String,
    annotation: String,
}

pub fn decode(object: Object, body: Body) -> Decoded {
    let NetworkData { links, networks } = body.field("spec.networkData")?;
    let ethernets = links.ethernets.into_iter().map(|Link { id, mtu, mac_address: mac, .. }| {
        let source = match mac.from_annotation {
            Annotation { object, annotation: key } if !key.is_empty() => {
                MacSource::Annotation { object, key }
            }
            _ => MacSource::Nic(NicId::new(&mac.from_host_interface, &mac.string)),
        };
        DataLink { id, mtu, kind: LinkKind::Ethernet(source) }
    });
    let bonds = links.bonds.into_iter().map(|Link { id, mtu, bond_mode, bond_links, .. }| {
        let needs_aggregation = matches!(bond_mode.as_str(), "802.3ad" | "balance-rr" | "balance-xor");
        DataLink { id, mtu, kind: LinkKind::Bond { members: bond_links, needs_aggregation } }
    });
    let vlans = links.vlans.into_iter().map(|Link { id, mtu, vlan_id, vlan_link, .. }| DataLink {
        id,
        mtu,
        kind: LinkKind::Vlan { id: Vlan(vlan_id), parent: vlan_link },
    });
    let addressed = networks.into_values().flatten().map(|network| network.link).collect();
    Ok(Entry::new(DataTemplate { object, links: ethernets.chain(bonds).chain(vlans).collect(), addressed }))
}
