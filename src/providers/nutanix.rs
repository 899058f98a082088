//! Cluster API Provider Nutanix: its endpoint, which its cloud controller's configuration also contains.

use serde_json::Value;

use super::contract::INFRASTRUCTURE;
use super::copies::OldEndpoint;
use super::endpoint::{EndpointSpec, OnPremises};
use super::vip::spliced;
use super::{KindGroup, Provider, Reader, other_clusters};
use crate::inventory::Host;
use crate::object::{Kind, fields, json};

const CLUSTER: Kind = Kind::known(INFRASTRUCTURE, "NutanixCluster");
const VARIABLES: &[&str] = &["CONTROL_PLANE_ENDPOINT_IP", "CONTROL_PLANE_ENDPOINT_PORT"];
/// The ConfigMap from which every cluster of a namespace gets its cloud controller.
const STOCK_ADD_ON: &str = "nutanix-ccm";

pub(super) static PROVIDER: Provider = Provider {
    endpoints: &[(CLUSTER, &OnPremises { name: "nutanix", variables: VARIABLES })],
    edit_add_on: Some(ignore_vip),
    ..Provider::reading(&READERS)
};
static READERS: [Reader; 1] = [Reader::new(CLUSTER, KindGroup::OtherClusters, other_clusters::decode)];

/// Adds the VIP to `ignoredNodeIPs`. Otherwise the cloud controller treats it as the announcing node's own
/// address.
fn ignore_vip(config_map: &mut Value, infra: Option<&Kind>, to: &EndpointSpec, previous: &OldEndpoint) {
    if infra.is_some_and(|it| *it != CLUSTER) {
        return;
    }
    let Some(new) = to.address.map(Host::Address) else { return };
    let is_stock = infra.is_some() && json::text(config_map, "/metadata/name") == Some(STOCK_ADD_ON);
    let original = config_map.clone();
    for field in fields::texts_below(&original, &["/data"]) {
        let Some((_, list)) = field.text.split_once("\"ignoredNodeIPs\"").and_then(|it| it.1.split_once('['))
        else {
            continue;
        };
        let start = field.text.len() - list.len();
        let Some((list, _)) = list.split_once(']') else { continue };
        let is_stale = |old: &&Host| **old != new && old.is_in(list);
        let stale = previous.hosts.iter().filter(is_stale).flat_map(|old| old.places_in(list));
        let mut changes = Vec::from_iter(stale.map(|it| (start + it.start..start + it.end, new.to_string())));
        if changes.is_empty() && is_stock && !new.is_in(list) {
            let end = start + list.trim_end().len();
            let comma = if list.trim().is_empty() { "" } else { ", " };
            let unset = list.find("\"\"").map(|at| (start + at + 1..start + at + 1, new.to_string()));
            changes.push(unset.unwrap_or((end..end, format!("{comma}\"{new}\""))));
        }
        json::set_at(config_map, &field.pointer, spliced(&field.text, changes));
    }
}
