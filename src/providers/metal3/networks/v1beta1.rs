//! Converts a Metal3DataTemplate from v1beta2 to v1beta1.
//!
//! The schema of v1beta2 requires `parameters` on every bond, with objects as their values. A real bond has
//! none, or values such as `100`. It can be created only as v1beta1, although it is then read as v1beta2.

use serde_json::{Map, Value};

use super::{LISTS, NETWORKS};
use crate::object::json;
use crate::providers::metal3::POOL;
use crate::providers::metal3::data_template::{ADDRESS_FIELD, is_pool_list};

const V1BETA1: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const V1BETA2: &str = "infrastructure.cluster.x-k8s.io/v1beta2";
const BONDS: &str = "/spec/networkData/links/bonds";

pub(super) fn is_version_of(template: &Value) -> bool {
    json::text(template, "/apiVersion") == Some(V1BETA1)
}

/// Whether a template of v1beta2 has a bond that the schema of v1beta2 rejects.
pub(super) fn is_needed_for(template: &Value) -> bool {
    let is_rejected = |bond: &Value| {
        let parameters = json::items(bond, "/parameters");
        parameters.is_empty() || parameters.iter().filter_map(|it| it.get("value")).any(|it| !it.is_object())
    };
    json::text(template, "/apiVersion") == Some(V1BETA2)
        && json::items(template, BONDS).iter().any(is_rejected)
}

pub(super) fn convert(template: &Value) -> Value {
    let mut template = template.clone();
    json::set(&mut template, &["apiVersion"], V1BETA1);
    for bond in items_mut(&mut template, BONDS) {
        convert_parameters(bond);
    }
    if let Some(metadata) = template.pointer_mut("/spec/metaData").and_then(Value::as_object_mut) {
        convert_metadata(metadata);
    }
    for list in LISTS {
        for network in items_mut(&mut template, &format!("{NETWORKS}/{list}")) {
            network.get_mut("fromPoolRef").into_iter().for_each(add_pool_kind);
            for route in items_mut(network, "/routes") {
                route.pointer_mut("/gateway/fromPoolRef").into_iter().for_each(add_pool_kind);
            }
        }
    }
    add_required_pool_names(&mut template);
    template
}

/// v1beta1 requires `ipAddressFromIPPool` on an IPv6 network, also where another field names the pool.
pub(super) fn add_required_pool_names(template: &mut Value) {
    for network in items_mut(template, &format!("{NETWORKS}/ipv6")) {
        if network.get(ADDRESS_FIELD).is_none() {
            json::set(network, &[ADDRESS_FIELD], "");
        }
    }
}

/// v1beta2 has a list of names and values where v1beta1 has a map.
fn convert_parameters(bond: &mut Value) {
    let Some(parameters) = bond.get("parameters").and_then(Value::as_array) else { return };
    let entry = |it: &Value| Some((json::text(it, "/name")?.to_owned(), it.get("value")?.clone()));
    let parameters = Map::from_iter(parameters.iter().filter_map(entry));
    json::set(bond, &["parameters"], parameters);
}

/// A list such as `gatewaysFromPool` is `gatewaysFromIPPool` in v1beta1.
fn convert_metadata(metadata: &mut Map<String, Value>) {
    for (mut list, mut entries) in std::mem::take(metadata) {
        if is_pool_list(&list) {
            items_mut(&mut entries, "").for_each(add_pool_kind);
            list = list.replace("FromPool", "FromIPPool");
        }
        metadata.insert(list, entries);
    }
}

/// v1beta1 requires the fields of a pool reference that have defaults in v1beta2.
fn add_pool_kind(reference: &mut Value) {
    for (field, default) in [("apiGroup", POOL.group()), ("kind", POOL.name())] {
        if reference.get(field).is_none() {
            json::set(reference, &[field], default);
        }
    }
}

fn items_mut<'a>(document: &'a mut Value, pointer: &str) -> std::slice::IterMut<'a, Value> {
    let items = document.pointer_mut(pointer).and_then(Value::as_array_mut);
    items.map(|items| items.iter_mut()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_bond(bond: Value) -> Value {
        json!({"apiVersion": V1BETA2, "spec": {"networkData": {"links": {"bonds": [bond]}}}})
    }

    #[test]
    fn only_a_bond_that_v1beta2_rejects_needs_v1beta1() {
        let with_value =
            |value: Value| with_bond(json!({"parameters": [{"name": "miimon", "value": value}]}));
        assert!(is_needed_for(&with_bond(json!({"id": "bond0"}))));
        assert!(is_needed_for(&with_value(json!(100))));
        assert!(!is_needed_for(&with_value(json!({"ms": 100}))));
        assert!(!is_needed_for(&json!({"apiVersion": V1BETA2, "spec": {}})));
        assert!(!is_needed_for(&convert(&with_value(json!(100)))));
    }

    #[test]
    fn every_field_that_differs_between_the_versions_is_converted() {
        let parameters = json!([{"name": "lacp_rate", "value": "fast"}, {"name": "miimon", "value": 100}]);
        let mut template = with_bond(json!({"id": "bond0", "parameters": parameters}));
        let reference = json!({"name": "nodes"});
        template["spec"]["networkData"]["networks"] = json!({"ipv6": [{"fromPoolRef": reference, "routes": [{"gateway": {"fromPoolRef": reference}}]}]});
        template["spec"]["metaData"] = json!({"prefixesFromPool": [{"key": "k", "name": "nodes"}], "strings": [{"key": "a", "value": "b"}]});

        let reference = json!({"name": "nodes", "apiGroup": "ipam.metal3.io", "kind": "IPPool"});
        let routes = json!([{"gateway": {"fromPoolRef": reference}}]);
        let expected = json!({
            "apiVersion": V1BETA1,
            "spec": {
                "networkData": {
                    "links": {"bonds": [{"id": "bond0", "parameters": {"lacp_rate": "fast", "miimon": 100}}]},
                    "networks": {"ipv6": [{"fromPoolRef": reference, "ipAddressFromIPPool": "", "routes": routes}]},
                },
                "metaData": {
                    "prefixesFromIPPool": [{"key": "k", "name": "nodes", "apiGroup": "ipam.metal3.io", "kind": "IPPool"}],
                    "strings": [{"key": "a", "value": "b"}],
                },
            },
        });
        assert_eq!(convert(&template), expected);
    }
}
